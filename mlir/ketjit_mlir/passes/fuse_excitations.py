"""Writes the gates that keep a sector only together as excitations, for `subspace`."""

from __future__ import annotations

from dataclasses import dataclass

from ketjit_mlir.choice.ladders import fused
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.passes.base import Constants, GatePass


@dataclass(frozen=True)
class FuseExcitations(GatePass):
    def rewrite(self, gates: list[Gate], constants: Constants) -> list[Gate]:
        return list(fused(gates, constants.values))
