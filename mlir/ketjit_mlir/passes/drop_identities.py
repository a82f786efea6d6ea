"""Removes `Identity`, and rotations by a constant zero."""

from __future__ import annotations

from dataclasses import dataclass

from ketjit_mlir.dialects.attributes import is_computed
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.passes.base import Constants, GatePass


@dataclass(frozen=True)
class DropIdentities(GatePass):
    def rewrite(self, gates: list[Gate], constants: Constants) -> list[Gate]:
        return [gate for gate in gates if not is_identity(gate, constants)]


def is_identity(gate: Gate, constants: Constants) -> bool:
    if any(is_computed(value) for value in gate.control_values):
        return False  # The runtime still has to check these.
    return gate.name == "Identity" or constants.angle(gate) == 0
