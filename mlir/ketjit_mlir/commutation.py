"""With which Pauli letters a gate commutes, wire by wire.

Two operators commute if they share such a letter on each wire that both act on, since they are then
block diagonal in one basis of those wires.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable

import numpy as np

from ketjit_mlir.dialects.attributes import Integer
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.gates import ALL_ROWS, PAULI_ERROR, PAULI_LETTERS, PAULI_MATRICES, Kind

# A set of letters, with a bit for each. Only the identity commutes with more than one.
Axes = int
NONE, X, Y, Z, ALL = 0, 1, 2, 4, 7
OF_DIGIT = ALL, X, Y, Z

_OF_CHANNEL = {"BitFlip": X, "PhaseFlip": Z, "PhaseDamping": Z}  # Those of its Kraus matrices.


def axes_of_matrix(matrix: np.ndarray) -> list[Axes]:
    count = len(matrix).bit_length() - 1

    def commutes(wire: int, digit: int) -> bool:
        rest = np.eye(2 ** (count - wire - 1))
        pauli = np.kron(np.kron(np.eye(2**wire), PAULI_MATRICES[digit]), rest)
        return bool(abs(pauli @ matrix - matrix @ pauli).max() < 1e-15)

    return [sum(OF_DIGIT[d] for d in (1, 2, 3) if commutes(wire, d)) for wire in range(count)]


def axes_of_words(words: Iterable[str]) -> list[Axes]:
    columns = (set(column) for column in zip(*words))
    of_letter = dict(zip(PAULI_LETTERS, OF_DIGIT))
    return [functools.reduce(operator.and_, map(of_letter.__getitem__, x)) for x in columns]


@functools.cache
def _axes_of_row(name: str) -> list[Axes]:
    matrix = ALL_ROWS[name].matrix
    assert matrix is not None
    return axes_of_matrix(matrix)


def axes_of(gate: Gate) -> list[tuple[Integer, Axes]]:
    """For each wire and each control, whatever the gate's parameters are."""
    info = gate.info
    if info.matrix is not None:
        axes = _axes_of_row(gate.name)
    elif gate.words:
        axes = axes_of_words(gate.words)
    elif gate.name in ("MultiRZ", "PauliRot", PAULI_ERROR.name):
        axes = [OF_DIGIT[digit] if isinstance(digit, int) else NONE for digit in gate.digits]
    else:
        usual = Z if info.is_diagonal else X if info.kind is Kind.BASIS else NONE
        axes = [_OF_CHANNEL.get(gate.name, usual)] * len(gate.wires)
    return [*zip(gate.wires, axes), *((control, Z) for control in gate.controls)]
