"""Variables, and the form in which their values cross a traced branch or loop."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax.tree_util import PyTreeDef

from ketjit._autograph import names, session
from ketjit._autograph.running import heap
from ketjit._autograph.running.heap import MISSING, Place
from ketjit._base import jaxpr_tools
from ketjit._base.errors import CompileError, located

_NUMBERS = (int, float, complex)


def is_traced(value: Any) -> bool:
    return jaxpr_tools.is_traced(value) and session.active()


def truth(value: Any) -> Any:
    """A Python bool, or a traced one."""
    if not is_traced(value):
        return bool(value)
    if value.size != 1:
        raise CompileError(
            located(
                f"The condition is an array of shape {value.shape}, which is neither true nor "
                "false. Use .any() or .all(), or jnp.where for each element."
            )
        )
    return value.reshape(()).astype(bool)


@dataclass(frozen=True)
class Unavailable:
    """Fills a variable that a traced block left without a value. Only reading it is an error."""

    reason: str


def load(value: Any) -> Any:
    if type(value) is Unavailable:
        raise CompileError(value.reason)
    return value


def is_missing(value: Any) -> bool:
    return value is MISSING or type(value) is Unavailable


def describe(place: Place) -> str:
    return "the returned value" if place.name == names.RESULT else f"'{place.name}'"


class Variables(NamedTuple):
    """The local variables that a block binds, as names with spaces between them."""

    # These two are read later: assigned with `=`, or only updated as in `x += 1` and `x[i] = v`.
    assigned: str = ""
    updated: str = ""
    unused: str = ""

    def places(self, block: Any) -> tuple[list[Place], list[Place]]:
        """The variables that are read later, and the others."""
        cells = heap.variables(block)
        live, dead = (f"{self.assigned} {self.updated}".split(), self.unused.split())
        return [cells[n] for n in live if n in cells], [cells[n] for n in dead if n in cells]

    def will_change(self, place: Place) -> bool:
        """A guess that saves a second trace. A list or a NumPy array is updated where it is."""
        value = place.get()
        if place.name in self.assigned.split():
            return not is_missing(value)
        return isinstance(value, (jax.Array, np.generic, *_NUMBERS))


def forget(places: list[Place], site: str) -> None:
    for place in places:
        reason = (
            f"{describe(place)} is assigned in traced control flow, and is read in a way that "
            "AutoGraph cannot follow."
        )
        place.set(Unavailable(located(reason, site)))


class _Slot(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any


@dataclass(frozen=True, eq=False)
class ValueForm:
    """A pytree whose numbers are traced, and whose other leaves are fixed."""

    tree: PyTreeDef
    leaves: list[Any]
    example: Any

    @classmethod
    def of(cls, value: Any) -> ValueForm:
        leaves, tree = flatten(value)
        return cls(tree, [_slot(leaf) if _is_numeric(leaf) else leaf for leaf in leaves], value)

    def __str__(self) -> str:
        def show(leaf: Any) -> str:
            return f"{leaf.dtype}{list(leaf.shape)}" if isinstance(leaf, _Slot) else repr(leaf)

        if jax.tree_util.treedef_is_leaf(self.tree):
            return show(self.leaves[0]) if self.leaves else repr(self.tree.unflatten([]))
        return f"{self.tree} of {', '.join(map(show, self.leaves))}"

    def shapes(self) -> list[tuple[int, ...]]:
        return [leaf.shape for leaf in self.leaves if isinstance(leaf, _Slot)]

    def matches(self, other: ValueForm) -> bool:
        """Dtypes may differ, since ketjit's loops and branches promote them."""
        return self.tree == other.tree and all(map(_match, self.leaves, other.leaves))

    def pack(self, value: Any) -> list[Any]:
        """The numbers of a value. Zeros stand for a missing one, which is never read."""
        if is_missing(value):
            return [jnp.zeros(*leaf) for leaf in self.leaves if isinstance(leaf, _Slot)]
        return list(filter(_is_numeric, flatten(value)[0]))

    def unpack(self, arrays: Iterator[Any], known: dict[int, Any] | None = None) -> Any:
        """The value with the next arrays for its numbers, apart from the known leaves."""
        leaves = [next(arrays) if isinstance(leaf, _Slot) else leaf for leaf in self.leaves]
        value = self.tree.unflatten((known or {}).get(i, leaf) for i, leaf in enumerate(leaves))
        _order_keys(value, self.example)
        return value


def _order_keys(value: Any, example: Any) -> None:
    """JAX sorts the keys of a dict, but Python code may rely on their order."""
    if isinstance(value, dict) and value.keys() == example.keys():
        for key in example:
            value[key] = value.pop(key)
            _order_keys(value[key], example[key])
    elif isinstance(value, list | tuple):
        for pair in zip(value, example):
            _order_keys(*pair)


def flatten(value: Any) -> tuple[list[Any], PyTreeDef]:
    # Rebuilding an operator from its leaves would queue it again.
    opaque = (qml.operation.Operator, qml.measurements.MeasurementProcess)
    return jax.tree.flatten(value, is_leaf=lambda node: isinstance(node, opaque))


def identical(first: Any, second: Any) -> bool:
    plain = type(first) is type(second) and isinstance(first, (str, range, *_NUMBERS))
    return first is second or (plain and first == second)


def _is_numeric(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray | np.generic):
        return leaf.dtype.kind in "biufc"
    return isinstance(leaf, jax.Array) or type(leaf) in (bool, *_NUMBERS)


def _slot(leaf: Any) -> _Slot:
    return _Slot(np.shape(leaf), jnp.result_type(leaf))


def _match(first: Any, second: Any) -> bool:
    if isinstance(first, _Slot) and isinstance(second, _Slot):
        return first.shape == second.shape
    return identical(first, second)
