"""A traced circuit: a jaxpr of its classical code, and its quantum steps in their order.

Each step is an equation of `node_p`. Only our own interpreters walk such a jaxpr: its order is that
of the list of steps, so JAX's dead-code elimination and transforms must never see it.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jax.extend import core

from ketjit._compat import jax_internals
from ketjit._staging.settings import RunSettings
from ketjit._staging.shapes import Shapes
from ketjit_mlir.programs.tree import Item

node_p = core.Primitive("ketjit_node")
node_p.multiple_results = True
node_p.def_abstract_eval(lambda *inputs, node, avals: avals)


class Form(enum.Enum):
    """How an array enters a bank."""

    REAL = enum.auto()
    COMPLEX = enum.auto()
    INTEGER = enum.auto()
    BANK = enum.auto()  # It is a loop's bank already, and its strides need it to stay alone.


@jax_internals.cache_weakly
@dataclass(frozen=True, eq=False)
class Table:
    """Instructions, with the constants in their bank 0."""

    items: tuple[Item, ...]
    constants: np.ndarray


@dataclass(eq=False)
class Node:
    random: bool = field(default=False, kw_only=True)  # Whether measurements decide its outputs.

    def __init_subclass__(cls) -> None:
        jax_internals.cache_weakly(cls)

    def bind(self, inputs: Sequence[Any], avals: Sequence[Any] = ()) -> list[Any]:
        return list(node_p.bind(*inputs, node=self, avals=tuple(avals)))


@dataclass(eq=False)
class Outcome(Node):
    """Gives the bit of the measurement that ends some stretch."""


@dataclass(eq=False)
class BatchIndex(Node):
    """Gives the element of PennyLane's parameter broadcasting that is being run."""


@dataclass(eq=False)
class Stretch(Node):
    """A straight piece of circuit. Bank k of its table is input k - 1, in its form."""

    table: Table
    forms: list[Form]
    outcome: Outcome | None = None


@dataclass(eq=False)
class Loop(Node):
    """Its inputs are the constants of the test, those of the body, and the carry."""

    test: core.Jaxpr
    body: Program
    trips: int | None
    # Its first carry counts the steps from 0, up to `trips` or else to the test's one constant.
    counts: bool


@dataclass(eq=False)
class Branch(Node):
    """Its inputs are the number of the case, then the arguments of each case in turn."""

    cases: list[Program]


@dataclass(eq=False)
class Execution(Node):
    """Runs the steps on a device, and gives a vector for each readout. It may take its key."""

    steps: list[Node]
    settings: RunSettings
    sizes: list[int]
    batch: int | None


class Steep(enum.IntEnum):
    """Whether results may hold the root of a number that is zero, which feels any motion of it."""

    NO = 0
    IN_A_CAUSE = 1
    IN_A_BODY = 2  # A loop or a branch computes the number from the causes.


@dataclass(eq=False)
class Watch(Node):
    """Gives zeros whose derivative is an error where that of the results cannot be trusted.

    Its inputs are those of its witness, a flag for each message that tells whether the point is
    suspect, and the values whose derivative alone can be at fault.
    """

    messages: tuple[str, ...]
    probed: bool  # Whether the inputs are results that the probes change, or the witness itself.
    any_cause: bool
    tolerance: float
    steep: Steep = Steep.NO


@dataclass(eq=False)
class Program:
    jaxpr: core.Jaxpr
    steps: list[Node] = field(default_factory=list)

    @functools.cached_property
    def places(self) -> dict[Any, int]:
        """The position of the equation of each node, and of the one that defines each variable."""
        places: dict[Any, int] = {}
        for place, eqn in enumerate(self.jaxpr.eqns):
            places.update(dict.fromkeys(eqn.outvars, place))
            if eqn.primitive is node_p:
                places[eqn.params["node"]] = place
        return places

    @functools.cached_property
    def following(self) -> dict[core.Var, Any]:
        """For the body of a loop, the next value of each carry. Those are its last arguments."""
        return dict(zip(self.jaxpr.invars[::-1], self.jaxpr.outvars[::-1]))

    @functools.cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.jaxpr)

    def equation(self, node: Node) -> core.JaxprEqn:
        return self.jaxpr.eqns[self.places[node]]

    def jaxprs(self) -> Iterator[core.Jaxpr]:
        """Its classical code, and that of its loops and branches."""
        yield self.jaxpr
        for node in self.places:
            for inner in [node.body] if isinstance(node, Loop) else getattr(node, "cases", []):
                yield from inner.jaxprs()


def effects_of(node: Node) -> frozenset[Any]:
    """The effects of the classical code inside a loop or a branch."""
    if isinstance(node, Loop):
        programs, found = [node.body], frozenset(node.test.effects)
    else:
        programs, found = getattr(node, "cases", []), frozenset()
    for program in programs:
        found = found.union(program.jaxpr.effects, *map(effects_of, program.steps))
    return found


def nodes_behind(*values: Any) -> list[Node]:
    """The measurements, loops and branches of the circuit on which classical values depend."""
    return [params["node"] for params in jax_internals.upstream_params(values, node_p)]
