"""The moments of an observable, as functions of readouts."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._measurements import actions
from ketjit._measurements.paulis import PauliSum
from ketjit._measurements.readouts import Later, Readouts
from ketjit._operators import matrices
from ketjit._operators.spectral import dagger
from ketjit._staging.nodes import nodes_behind

# A matrix on k wires has 4^k Pauli words. On more wires, its density matrix is read out instead.
_FEW_WIRES, _MOST_EXPANDED_WIRES, _MOST_DENSITY_WIRES = 2, 5, 8
_MOST_DENSE_WIRES = 13
# Above the first, a product of sums of words is avoided if it can be. Above the second, refused.
_FEW_PAIRS, _MOST_PAIRS = 1 << 12, 1 << 22
_MOST_EXPANDED_WORDS = 1 << 17
_BasisProjector = qml.ops.qubit.observables.BasisStateProjector
_StateProjector = qml.ops.qubit.observables.StateVectorProjector


def expectation(obs: Any, out: Readouts) -> Later:
    """The expectation value. Pauli terms are summed in the runtime, and other terms outside it."""
    paulis = pauli_sum(obs, out.builder, _FEW_WIRES, _FEW_PAIRS)
    if paulis is None and nodes_behind(*filter(is_traced, obs.data)):
        # Only the runtime knows these numbers, which may differ from branch to branch.
        paulis = pauli_sum(obs, out.builder, _MOST_EXPANDED_WIRES, _MOST_EXPANDED_WORDS)
    if paulis is not None:
        return out.pauli_expectation(paulis)
    parts = [(weight, _term(term, out)) for weight, term in terms(obs)]
    for weight, _ in parts:
        out.builder.row(weight, 0)  # Notes the size of a batch, which the results then have too.
    return lambda: sum(jnp.real(weight * value()) for weight, value in parts)


def second_moment(obs: Any, out: Readouts) -> Later:
    if isinstance(obs, qml.Projector) and not subclasses.is_redefined(obs):
        return expectation(obs, out)
    builder = out.builder
    suits_density = _suits_density(obs, out, _MOST_DENSITY_WIRES)
    few_wires = _FEW_WIRES if suits_density else _MOST_EXPANDED_WIRES
    paulis = pauli_sum(obs, builder, few_wires, _FEW_PAIRS)
    if paulis is not None and len(paulis.letters) ** 2 <= _FEW_PAIRS:
        return out.pauli_expectation(paulis @ paulis)
    if actions.is_possible(obs, out) and actions.is_preferable(obs, out):
        return actions.second_moment(obs, out)
    if not _suits_density(obs, out, _MOST_DENSITY_WIRES + 2):
        paulis = paulis or pauli_sum(obs, builder, few_wires, _MOST_EXPANDED_WORDS)
        if paulis is not None and len(paulis.letters) ** 2 <= _MOST_PAIRS:
            return out.pauli_expectation(paulis @ paulis)
        if actions.is_possible(obs, out):
            return actions.second_moment(obs, out)
        if paulis is not None:
            raise builder.error(
                f"the variance of {len(paulis.letters):,} Pauli words needs all their pairs here. "
                "It is quick only on a state vector, without shots or mid-circuit measurements."
            )
    if _is_sparse(obs):
        matrix = obs.sparse_matrix(wire_order=obs.wires)
        return out.sparse_expectation(matrix @ matrix, obs.wires)
    density = _density(obs, out)
    matrix = matrix_of(obs, builder)
    square = matrix @ matrix
    return lambda: _trace(square, density()).real


def terms(obs: Any, weight: Any = 1.0) -> Iterator[tuple[Any, Any]]:
    if subclasses.is_redefined(obs):
        yield as_array(weight), obs
    elif isinstance(obs, qml.ops.SProd):
        yield from terms(obs.base, weight * as_array(obs.scalar))
    elif isinstance(obs, qml.ops.Sum):
        for term in obs.operands:
            yield from terms(term, weight)
    else:
        yield as_array(weight), obs


def _term(obs: Any, out: Readouts) -> Later:
    """Its value is complex if it is a term of a Hermitian sum that is not Hermitian itself."""
    builder, plain = out.builder, not subclasses.is_redefined(obs)
    if plain and isinstance(obs, _BasisProjector):
        require_bits(obs, builder)
        index = as_array(obs.data[0]) @ (1 << np.arange(len(obs.wires))[::-1])
        probabilities = out.probabilities(obs.wires)
        return lambda: probabilities()[..., index]
    if builder.target.exact and _is_sparse(obs) and matrices.is_constant(obs):
        return out.sparse_expectation(obs.sparse_matrix(wire_order=obs.wires), obs.wires)
    few_wires = (
        _FEW_WIRES if _suits_density(obs, out, _MOST_DENSITY_WIRES) else _MOST_EXPANDED_WIRES
    )
    paulis = pauli_sum(obs, builder, few_wires, _FEW_PAIRS)
    is_large = paulis is None and len(obs.wires) > _MOST_DENSITY_WIRES
    if is_large and actions.is_possible(obs, out) and actions.is_preferable(obs, out):
        return actions.expectation(obs, out)
    if paulis is None and few_wires != _FEW_WIRES:
        paulis = pauli_sum(obs, builder, few_wires, _MOST_EXPANDED_WORDS)
    if paulis is not None:
        return out.pauli_expectation(paulis)
    if is_large and actions.is_possible(obs, out) and len(obs.wires) > _MOST_DENSE_WIRES:
        return actions.expectation(obs, out)
    if plain and isinstance(obs, _StateProjector) and builder.target.exact:
        state, reduced = as_array(obs.data[0]), out.density(obs.wires)
        return lambda: ((reduced() @ state) @ state.conj()).real
    density = _density(obs, out)
    matrix = matrix_of(obs, builder)
    builder.row(matrix, 2)
    return lambda: _trace(matrix, density())


def require_bits(projector: Any, builder: Builder) -> None:
    if is_traced(bits := projector.data[0]):
        builder.require((bits == 0) | (bits == 1), "each digit of Projector must be 0 or 1.")


def _is_sparse(obs: Any) -> bool:
    return any(isinstance(part, qml.SparseHamiltonian) for part in subclasses.parts_of(obs))


def _suits_density(obs: Any, out: Readouts, most_wires: int) -> bool:
    target, facts = out.builder.target, out.builder.facts
    # After a mid-circuit measurement, the matrix may differ from branch to branch.
    varies = facts.random and not matrices.is_constant(obs)
    return target.exact and not target.readout_error and not varies and len(obs.wires) <= most_wires


def _density(obs: Any, out: Readouts) -> Later:
    if not out.builder.target.exact or len(obs.wires) > _MOST_DENSE_WIRES:
        raise out.builder.error(
            f"{obs.name} acts on too many wires to be measured through its Pauli words or its "
            "matrix. Write it as a sum of Pauli words."
        )
    return out.density(obs.wires)


def _trace(matrix: Any, density: Any) -> Any:
    return jnp.sum(jnp.swapaxes(matrix, -1, -2) * density, (-1, -2))


def matrix_of(obs: Any, builder: Builder) -> Any:
    """As on `default.qubit`, eigenvalues or a basis of a subclass's own come before its matrix."""
    if subclasses.overrides(obs, *subclasses.SPECTRUM) and obs.has_diagonalizing_gates:
        wires = range(len(obs.wires))
        obs = copies.renumbered(obs)
        basis = as_array(qml.matrix(qml.tape.QuantumScript(obs.diagonalizing_gates()), wires))
        return (dagger(basis) * as_array(obs.eigvals())) @ basis
    if not (obs.has_matrix or obs.has_sparse_matrix or obs.has_decomposition):
        raise builder.error(f"{obs.name} has no matrix, so it cannot be measured.")
    return matrices.matrix_of(obs, builder)


def pauli_sum(obs: Any, builder: Builder, most_wires: int, most_words: int) -> PauliSum | None:
    """The observable as Pauli words, unless a matrix in it or a product would be too large."""
    if (sentence := subclasses.pauli_rep(obs)) is not None:
        paulis = PauliSum.of_sentence(sentence)
        scalars = [c if np.isscalar(c) else builder.row(c, 0) for c in paulis.coefficients]
        return PauliSum(paulis.wires, paulis.letters, scalars)
    plain = not subclasses.is_redefined(obs)
    if plain and isinstance(obs, qml.ops.SProd):
        base = pauli_sum(obs.base, builder, most_wires, most_words)
        return base and base.scaled(builder.row(obs.scalar, 0))
    if plain and isinstance(obs, qml.ops.Sum | qml.ops.Prod):
        found = [pauli_sum(part, builder, most_wires, most_words) for part in obs.operands]
        parts = [part for part in found if part is not None]
        if len(parts) < len(found):
            return None
        if isinstance(obs, qml.ops.Sum):
            return PauliSum.total(parts)
        words = min(
            functools.reduce(operator.mul, (len(x.letters) for x in parts)), 4 ** len(obs.wires)
        )
        return functools.reduce(operator.matmul, parts) if words <= most_words else None
    if len(obs.wires) > most_wires:
        return None
    if isinstance(obs, _BasisProjector):
        require_bits(obs, builder)
    return PauliSum.of_matrix(builder.row(matrix_of(obs, builder), 2), obs.wires)
