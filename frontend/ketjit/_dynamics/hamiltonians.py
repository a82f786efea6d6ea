"""A weighted sum of operators, as the Pauli words of an evolution and their coefficients."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from pennylane.operation import Operator
from scipy.sparse import coo_matrix

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder, as_array
from ketjit._measurements import observables
from ketjit._measurements.paulis import PauliSum
from ketjit._operators import matrices
from ketjit._operators.operators import Modifiers, gate
from ketjit._primitives import guards
from ketjit_mlir.gates import EVOLUTION

Numbers: TypeAlias = np.ndarray | jax.Array

# A matrix on more wires has too many words, and so has a longer product.
_MOST_WIRES_OF_A_TERM, _MOST_WORDS_OF_A_TERM = 5, 1 << 14
_MOST_SPARSE_WIRES, _MOST_SPARSE_ENTRIES = 24, 1 << 28
_ROUNDING = 64


@dataclass(frozen=True)
class Hamiltonian:
    """Each entry adds its value, times the weight of its operator, to its word's coefficient."""

    wires: list[Hashable]
    words: tuple[str, ...]
    entry_words: np.ndarray
    entry_operators: np.ndarray
    entry_values: Numbers

    @staticmethod
    def of(operators: Sequence[Operator], builder: Builder) -> Hamiltonian | None:
        """None if one of them has no short form in Pauli words."""
        sums, scales, owners = [], [], []
        for owner, op in enumerate(operators):
            # Apart from its traced scale, a term can be seen to be Hermitian.
            for scale, term in [(1.0, op)] if matrices.is_constant(op) else observables.terms(op):
                if (paulis := _words_of(term, builder)) is None:
                    return None
                sums.append(paulis)
                scales.append(builder.row(scale, 0))
                owners.append(owner)
        total = PauliSum.total(sums)
        terms = np.repeat(np.arange(len(sums)), [len(paulis.letters) for paulis in sums])
        letters, rows = np.unique(total.letters, axis=0, return_inverse=True)
        values = real_if_close(total.coefficients) * stack(scales)[terms]
        words = PauliSum(total.wires, letters, None).words()
        return Hamiltonian(total.wires, words, rows.ravel(), np.array(owners)[terms], values)

    def coefficients(self, weights: Numbers) -> Numbers:
        """The first axis of the weights is that of the operators, and becomes that of the words."""
        parts = (weights[self.entry_operators].T * self.entry_values).T
        if is_traced(parts):
            return jax.ops.segment_sum(parts, self.entry_words, len(self.words))
        sums = np.zeros((len(self.words), *parts.shape[1:]), parts.dtype)
        np.add.at(sums, self.entry_words, parts)
        return real_if_close(sums)

    def sizes(self, operators: int) -> jax.Array:
        """A bound on the norm of each operator. One that is 0 may still have a derivative."""
        sums = jax.ops.segment_sum(abs(self.entry_values), self.entry_operators, operators)
        return jnp.where(sums == 0, 1, sums) if is_traced(self.entry_values) else sums

    def add_evolution(
        self,
        coefficients: Numbers,
        builder: Builder,
        mods: Modifiers,
        proportions: tuple[float, ...] = (),
    ) -> None:
        """The identity, which sorts first, would only make the series longer."""
        words = self.words
        if words and not words[0].strip("I"):
            gate(builder, mods, "GlobalPhase", (), (builder.real(coefficients[0]),))
            words, coefficients, proportions = words[1:], coefficients[1:], proportions[1:]
        if words:
            place = builder.real(coefficients)
            gate(
                builder,
                mods,
                EVOLUTION.name,
                self.wires,
                (place,),
                words=words,
                proportions=proportions,
            )


def _words_of(op: Operator, builder: Builder) -> PauliSum | None:
    paulis = observables.pauli_sum(op, builder, _MOST_WIRES_OF_A_TERM, _MOST_WORDS_OF_A_TERM)
    fits = len(op.wires) <= _MOST_SPARSE_WIRES
    if paulis is None and fits and matrices.is_constant(op) and op.has_sparse_matrix:
        return _words_of_sparse(op.sparse_matrix(wire_order=op.wires).tocoo(), list(op.wires))
    return paulis


def _words_of_sparse(matrix: coo_matrix, wires: list[Hashable]) -> PauliSum | None:
    """The entries that flip the same bits are the Walsh-Hadamard transform of their words."""
    flips, size = matrix.row ^ matrix.col, 2 ** len(wires)
    distinct, places = np.unique([0, *np.unique(flips)]), np.arange(len(wires))[::-1]
    if len(distinct) * size > _MOST_SPARSE_ENTRIES:
        return None
    rounding = 8 * np.finfo(float).eps * abs(matrix.data).max(initial=0)
    letters: list[np.ndarray] = []
    coefficients = []
    for flip in distinct:
        weights = np.zeros(size, matrix.dtype) / size
        np.add.at(weights, matrix.col[flips == flip], matrix.data[flips == flip] / size)
        for place in places:
            zero, one = weights.reshape(-1, 2, 1 << place).swapaxes(0, 1)
            zero[:], one[:] = zero + one, zero - one
        (signs,) = np.nonzero(abs(weights) > rounding)
        if len(signs) + sum(len(rows) for rows in letters) > _MOST_WORDS_OF_A_TERM:
            return None
        letters.append(np.array([[0, 3], [1, 2]])[flip >> places & 1, signs[:, None] >> places & 1])
        coefficients.append(
            weights[signs] * np.array([1, -1j, -1, 1j])[(letters[-1] == 2).sum(1) % 4]
        )
    return PauliSum(wires, np.concatenate(letters).astype(np.uint8), np.concatenate(coefficients))


def stack(scalars: Sequence[Numbers | complex]) -> Numbers:
    """As one vector. Only those that are traced cost an op."""
    traced = [k for k, scalar in enumerate(scalars) if is_traced(scalar)]
    known = real_if_close(np.array([0.0 if is_traced(x) else x for x in scalars]))
    if not traced:
        return known
    values = jnp.stack([scalars[k] for k in traced])
    if len(traced) == len(scalars):
        return values
    return jnp.asarray(known, jnp.result_type(known, values)).at[np.array(traced)].set(values)


def _is_not_real(values: Numbers) -> Numbers:
    rounding = _ROUNDING * jnp.finfo(values.dtype).eps
    return (abs(values.imag) > rounding * abs(values).max(initial=0)).any()


def real_if_close(values: Numbers) -> Numbers:
    values = as_array(values)
    stays = is_traced(values) or not jnp.iscomplexobj(values) or _is_not_real(values)
    return values if stays else values.real


def required_real(values: Numbers, name: str, site: str) -> Numbers:
    """An imaginary part is an error at run time."""
    if not jnp.iscomplexobj(values):
        return values
    message = f"{name} is not unitary here. On so many wires, its Hamiltonian must be Hermitian."
    return guards.refuse(values.real, _is_not_real(values), located(message, site))
