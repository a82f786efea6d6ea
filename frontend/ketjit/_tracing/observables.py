"""The moments of an observable, as functions of readouts that are linear in the density matrix."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._jaxprs import is_traced
from ketjit._tracing.builder import Builder, as_array
from ketjit._tracing.matrices import matrix_of
from ketjit._tracing.paulis import PauliSum
from ketjit._tracing.readouts import Later, Readouts

# A matrix on k wires has 4^k Pauli words. On more wires, its density matrix is read out instead.
_FEW_WIRES, _MOST_EXPANDED_WIRES = 2, 5
_BasisProjector = qml.ops.qubit.observables.BasisStateProjector


def expectation(obs: Any, out: Readouts) -> Later:
    """The expectation value. Pauli terms are summed in the runtime, and other terms outside it."""
    paulis = pauli_sum(obs, out.builder, _FEW_WIRES)
    if paulis is not None:
        return out.pauli_expectation(paulis)
    parts = [(weight, _term(term, out)) for weight, term in _terms(obs, 1.0, out.builder)]
    return lambda: sum(jnp.real(weight) * value() for weight, value in parts)


def second_moment(obs: Any, out: Readouts) -> Later:
    if isinstance(obs, qml.Projector):
        return _term(obs, out)
    paulis = pauli_sum(obs, out.builder, _FEW_WIRES if _suits_density(obs, out) else None)
    if paulis is not None:
        return out.pauli_expectation(paulis @ paulis)
    if _is_sparse(obs):
        matrix = obs.sparse_matrix(wire_order=obs.wires)
        return out.sparse_expectation(matrix @ matrix, obs.wires)
    matrix = out.builder.row(matrix_of(obs), 2)
    return _dense(matrix @ matrix, obs, out)


def _terms(obs: Any, weight: Any, builder: Builder) -> Iterator[tuple[Any, Any]]:
    if isinstance(obs, qml.ops.SProd):
        yield from _terms(obs.base, weight * as_array(obs.scalar), builder)
    elif isinstance(obs, qml.ops.Sum):
        for term in obs.operands:
            yield from _terms(term, weight, builder)
    else:
        if np.ndim(weight):
            builder.row(weight, 0)  # Notes the size of the batch, which the results then have too.
        yield weight, obs


def _term(obs: Any, out: Readouts) -> Later:
    constant = not any(map(is_traced, obs.data))
    if isinstance(obs, _BasisProjector):
        _require_bits(obs, out.builder)
        index = as_array(obs.data[0]) @ (1 << np.arange(len(obs.wires))[::-1])
        probabilities = out.probabilities(obs.wires)
        return lambda: probabilities()[..., index]
    if out.builder.target.exact and _is_sparse(obs) and constant:
        return out.sparse_expectation(obs.sparse_matrix(wire_order=obs.wires), obs.wires)
    paulis = pauli_sum(obs, out.builder, _FEW_WIRES if _suits_density(obs, out) else None)
    if paulis is not None:
        return out.pauli_expectation(paulis)
    return _dense(matrix_of(obs), obs, out)


def _require_bits(projector: Any, builder: Builder) -> None:
    if is_traced(bits := projector.data[0]):
        builder.require((bits == 0) | (bits == 1), "each digit of Projector must be 0 or 1.")


def _is_sparse(obs: Any) -> bool:
    inner = getattr(obs, "operands", None) or ([obs.base] if hasattr(obs, "base") else [])
    return isinstance(obs, qml.SparseHamiltonian) or any(map(_is_sparse, inner))


def _suits_density(obs: Any, out: Readouts) -> bool:
    target, facts = out.builder.target, out.builder.facts
    # After a mid-circuit measurement, the matrix may differ from branch to branch.
    varies = facts.random and any(map(is_traced, obs.data))
    return target.exact and not target.readout_error and not varies and len(obs.wires) <= 8


def _dense(matrix: Any, obs: Any, out: Readouts) -> Later:
    if not out.builder.target.exact:
        raise out.builder.error(
            f"{obs.name} acts on too many wires to be measured through its Pauli words. "
            "Write it as a sum of Pauli words."
        )
    density = out.density(obs.wires)
    return lambda: jnp.real(jnp.sum(jnp.swapaxes(matrix, -1, -2) * density(), (-1, -2)))


def pauli_sum(obs: Any, builder: Builder, most_wires: int | None) -> PauliSum | None:
    """The observable as Pauli words, unless it holds a matrix on more than so many wires."""
    if obs.pauli_rep is not None:
        paulis = PauliSum.of_sentence(obs.pauli_rep)
        scalars = [c if np.isscalar(c) else builder.row(c, 0) for c in paulis.coefficients]
        return PauliSum(paulis.wires, paulis.letters, scalars)
    if isinstance(obs, qml.ops.SProd):
        base = pauli_sum(obs.base, builder, most_wires)
        return base and base.scaled(builder.row(obs.scalar, 0))
    if isinstance(obs, qml.ops.Sum | qml.ops.Prod):
        parts = [pauli_sum(part, builder, most_wires) for part in obs.operands]
        join = operator.add if isinstance(obs, qml.ops.Sum) else operator.matmul
        return None if None in parts else functools.reduce(join, parts)
    if len(obs.wires) > (most_wires or _MOST_EXPANDED_WIRES):
        return None
    if isinstance(obs, _BasisProjector):
        _require_bits(obs, builder)
    if not (obs.has_matrix or obs.has_sparse_matrix or obs.has_decomposition):
        raise builder.error(f"{obs.name} has no matrix, so it cannot be measured.")
    return PauliSum.of_matrix(builder.row(matrix_of(obs), 2), obs.wires)
