"""Turns two rotations about one axis into one, whose angle lists the parts of both."""

from __future__ import annotations

from dataclasses import dataclass

from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.passes.base import Constants, GatePass
from ketjit_mlir.passes.drop_identities import is_identity
from ketjit_mlir.passes.peephole import combine, signed_terms

# Each merge copies the list of parts, so an unbounded list would take quadratic time.
_MOST_PARTS = 256


@dataclass(frozen=True)
class MergeRotations(GatePass):
    def rewrite(self, gates: list[Gate], constants: Constants) -> list[Gate]:
        return combine(gates, lambda a, b: _merge(a, b, constants))


def _merge(a: Gate, b: Gate, constants: Constants) -> list[Gate] | None:
    if not a.info.has_angle or len(a.params) + len(b.params) > _MOST_PARTS:
        return None
    factors, params = zip(*signed_terms(a), *signed_terms(b))
    if a.scales or b.scales:
        merged = a.replace(params=params, scales=factors, inverted=False)
    else:
        merged = a.replace(params=params, signs=factors if -1 in factors else (), inverted=False)
    return [] if is_identity(merged, constants) else [merged]
