"""Sums of Pauli words whose coefficients may be traced."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import as_array
from ketjit_mlir.gates import PAULI_LETTERS, PAULI_MATRICES

# With the letters numbered as in PAULI_LETTERS, a b is the letter a ^ b times this power of i.
_PHASES = np.array([[0, 0, 0, 0], [0, 0, 1, 3], [0, 3, 0, 1], [0, 1, 3, 0]], np.uint8)


def kron(factors: Any) -> Any:
    return functools.reduce(np.kron, factors, np.ones(1))  # type: ignore[arg-type]


@dataclass(frozen=True)
class PauliSum:
    wires: list[Any]
    letters: np.ndarray  # A row for each word, and a column for each wire.
    coefficients: Any  # An array, or a list of scalars, which stay apart until they are packed.

    @classmethod
    def of_sentence(cls, sentence: Any) -> PauliSum:
        columns: dict[Any, int] = {}
        for word in sentence:
            for wire in word:
                columns.setdefault(wire, len(columns))
        letters = np.zeros((len(sentence), len(columns)), np.uint8)
        for row, word in zip(letters, sentence):
            for wire, letter in word.items():
                row[columns[wire]] = PAULI_LETTERS.index(letter)
        return cls(list(columns), letters, list(sentence.values()))

    @classmethod
    def of_matrix(cls, matrix: Any, wires: Sequence[Any]) -> PauliSum:
        letters = np.array(list(np.ndindex(*[4] * len(wires))), np.uint8)
        basis = [kron(PAULI_MATRICES[row]) for row in letters]
        coefficients = (matrix.reshape(-1) @ np.reshape(basis, (len(basis), -1)).conj().T) / len(
            matrix
        )
        return cls(list(wires), letters, coefficients)._without_zeros()

    @classmethod
    def of_diagonal(cls, values: np.ndarray, wires: Sequence[Any]) -> PauliSum:
        letters = 3 * np.array(list(np.ndindex(*[2] * len(wires))), np.uint8)
        weights = scipy.linalg.hadamard(len(values)) @ values / len(values)
        weights[abs(weights) < 1e-15 * abs(values).max()] = 0
        return cls(list(wires), letters, weights)._without_zeros()

    def _without_zeros(self) -> PauliSum:
        if is_traced(self.coefficients):
            return self
        kept = self.coefficients != 0
        return PauliSum(self.wires, self.letters[kept], self.coefficients[kept])

    def _on(self, wires: list[Any]) -> np.ndarray:
        columns = {wire: k for k, wire in enumerate(wires)}
        letters = np.zeros((len(self.letters), len(wires)), np.uint8)
        letters[:, [columns[wire] for wire in self.wires]] = self.letters
        return letters

    def scaled(self, factors: Any) -> PauliSum:
        return PauliSum(self.wires, self.letters, as_array(self.coefficients) * factors)

    @classmethod
    def total(cls, sums: Sequence[PauliSum]) -> PauliSum:
        wires = list(dict.fromkeys(wire for part in sums for wire in part.wires))
        parts = [as_array(part.coefficients) for part in sums]
        coefficients = (jnp if any(map(is_traced, parts)) else np).concatenate(parts)
        return cls(wires, np.concatenate([part._on(wires) for part in sums]), coefficients)

    def __matmul__(self, other: PauliSum) -> PauliSum:
        wires = list(dict.fromkeys([*self.wires, *other.wires]))
        left, right = self._on(wires)[:, None], other._on(wires)[None]
        phases = np.array([1, 1j, -1, -1j])[_PHASES[left, right].sum(-1) % 4]
        products = as_array(self.coefficients)[:, None] * as_array(other.coefficients) * phases
        words = (left ^ right).reshape(phases.size, len(wires))
        return PauliSum(wires, words, products.ravel()).merged()

    def merged(self) -> PauliSum:
        """The same sum, with each word once."""
        letters, rows = np.unique(self.letters, axis=0, return_inverse=True)
        weights = as_array(self.coefficients)
        if is_traced(weights):
            sums: Any = jax.ops.segment_sum(weights, rows.ravel(), len(letters))
        else:
            sums = np.zeros(len(letters), complex)
            np.add.at(sums, rows.ravel(), weights)
        return PauliSum(self.wires, letters, sums)._without_zeros()

    def words(self) -> tuple[str, ...]:
        text = np.frombuffer(PAULI_LETTERS.encode(), np.uint8)[self.letters]
        return tuple(row.tobytes().decode() for row in text)
