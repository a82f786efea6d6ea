"""Removes `Identity`, and rotations by a constant zero."""

from __future__ import annotations

from dataclasses import dataclass

from ketjit_mlir.dialects.attributes import Ref
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.passes.base import Constants, GatePass


@dataclass(frozen=True)
class DropIdentities(GatePass):
    def rewrite(self, gates: list[Gate], constants: Constants) -> list[Gate]:
        return [
            gate
            for gate in gates
            if (gate.name != "Identity" and constants.angle(gate) != 0)
            or any(isinstance(value, Ref) for value in gate.control_values)
        ]
