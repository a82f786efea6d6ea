"""Evaluates the classical code of a program on demand."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.errors import CompileError, located
from ketjit._staging.nodes import Node, Program, node_p


def unavailable(node: Node) -> Sequence[Any]:
    raise CompileError(
        located(
            "a value from a mid-circuit measurement, or from a loop or a branch with gates, is "
            "needed where it is not known: outside the circuit, or by a step that was not queued."
        )
    )


class Evaluator:
    """`on_node` gives the outputs of a node that is needed before it has any."""

    def __init__(
        self,
        program: Program,
        values: dict[core.Var, Any],
        on_node: Callable[[Node], Sequence[Any]] = unavailable,
    ) -> None:
        self.program = program
        self.values = values
        self._on_node = on_node

    @classmethod
    def called(cls, program: Program, args: Sequence[Any]) -> Evaluator:
        return cls(program, dict(zip(program.jaxpr.invars, args, strict=True)))

    def value(self, atom: Any) -> Any:
        if isinstance(atom, core.Literal):
            return atom.val
        if atom not in self.values:
            for place in sorted(self.missing([atom])[0]):
                self.run(self.program.jaxpr.eqns[place])
        return self.values[atom]

    def inputs(self, node: Node) -> list[Any]:
        return [self.value(atom) for atom in self.program.equation(node).invars]

    def define(self, node: Node, outputs: Sequence[Any]) -> None:
        self.values.update(zip(self.program.equation(node).outvars, outputs, strict=True))

    def run(self, eqn: core.JaxprEqn) -> None:
        if eqn.outvars and eqn.outvars[0] in self.values:
            return
        if eqn.primitive is node_p:
            outputs = self._on_node(eqn.params["node"])
        else:
            outputs = jaxpr_tools.bind(eqn, [self.value(atom) for atom in eqn.invars])
        self.values.update(zip(eqn.outvars, outputs))

    def run_effects(self) -> None:
        for eqn in self.program.jaxpr.eqns:
            if eqn.effects:
                self.run(eqn)

    def missing(self, atoms: Iterable[Any]) -> tuple[set[int], list[core.Var]]:
        """The equations that these values still need, and the known variables that they read."""
        places: set[int] = set()
        known: dict[core.Var, None] = {}
        pending = list(atoms)
        while pending:
            atom = pending.pop()
            if isinstance(atom, core.Literal):
                continue
            if atom in self.values:
                known[atom] = None
            elif (place := self.program.places[atom]) not in places:
                places.add(place)
                pending += self.program.jaxpr.eqns[place].invars
        return places, list(known)
