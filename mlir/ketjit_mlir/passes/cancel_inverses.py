"""Removes each gate that meets its inverse."""

from __future__ import annotations

from dataclasses import dataclass

from ketjit_mlir.dialects.attributes import is_computed
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.gates import Kind
from ketjit_mlir.passes.base import Constants, GatePass
from ketjit_mlir.passes.peephole import combine, signed_terms


@dataclass(frozen=True)
class CancelInverses(GatePass):
    def rewrite(self, gates: list[Gate], constants: Constants) -> list[Gate]:
        return combine(gates, lambda a, b: [] if _are_inverses(a, b, constants) else None)


def _are_inverses(a: Gate, b: Gate, constants: Constants) -> bool:
    if any(is_computed(value) for value in a.control_values):
        return False  # The runtime still has to check these.
    if (angle := constants.angle(a)) is not None:
        return constants.angle(b) == -angle
    if a.info.has_angle:
        # One place in a bank has one derivative. Two places do not, even if their values are equal.
        return sorted(signed_terms(a)) == sorted((-sign, ref) for sign, ref in signed_terms(b))
    # A user's matrix need not be unitary, least of all in the direction of its derivative.
    return a.info.kind is Kind.FIXED and (a.inverted != b.inverted or a.info.is_own_inverse)
