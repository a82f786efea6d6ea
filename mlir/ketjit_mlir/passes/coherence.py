"""Where it makes a difference whether a wire has been measured."""

from __future__ import annotations

import functools

import numpy as np

from ketjit_mlir.dialects.attributes import Integer
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.gates import ALL_ROWS, PAULI_LETTERS, Kind

_Z = PAULI_LETTERS.index("Z")


def disturbed_by(gate: Gate) -> list[Integer]:
    """The wires on which it does not commute with Z."""
    if gate.info.kind is Kind.PAULI:
        return [wire for wire, digit in zip(gate.wires, gate.digits) if digit not in (0, _Z)]
    if gate.info.kind is Kind.DIAGONAL:
        return []
    read = _only_read(gate.name)
    return [wire for k, wire in enumerate(gate.wires) if k not in read]


@functools.cache
def _only_read(name: str) -> frozenset[int]:
    info = ALL_ROWS[name]
    if info.matrix is None or info.kind not in (Kind.FIXED, Kind.ROTATION):
        return frozenset()
    rows, columns = np.nonzero(info.matrix)
    flipped, count = np.bitwise_or.reduce(rows ^ columns), info.wires or 0
    return frozenset(k for k in range(count) if not flipped >> (count - 1 - k) & 1)
