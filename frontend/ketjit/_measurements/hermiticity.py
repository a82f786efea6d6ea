"""Refuses an observable that is not Hermitian, whose moments would mean nothing."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.tracing_state import room_for_differences
from ketjit._capture import subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._measurements import observables
from ketjit._operators.spectral import dagger
from ketjit._primitives import guards

_ROUNDING = 1e-6
_SMALLEST_SCALE = 1e-3  # Numbers far below it may be nothing but rounding errors.
_MOST_MATRIX_WIRES = 10


def require_hermitian(measurement: Any, builder: Builder) -> None:
    obs = measurement.obs
    for part in subclasses.one_of_each_class(obs):
        builder.require_qubits(part)
    is_mean = isinstance(measurement, qml.measurements.ExpectationMP)
    if is_mean and not builder.target.shots and _means_its_hermitian_part(obs):
        return
    fault = _fault(obs, builder)
    message = (
        f"the observable {obs.name} is not Hermitian. Measure its Hermitian and anti-Hermitian "
        "parts by themselves."
    )
    if is_traced(fault):
        builder.keep(guards.refuse(0.0, fault, located(message, builder.site)))
    elif fault:
        raise builder.error(message)


def _means_its_hermitian_part(obs: Any) -> bool:
    """PennyLane gives the real part of the expectation of these."""
    if isinstance(obs, qml.ops.LinearCombination):
        return subclasses.pauli_rep(obs) is not None
    is_wide_sum = isinstance(obs, qml.ops.Sum) and len(obs.wires) > 7 and obs.has_overlapping_wires
    return is_wide_sum or isinstance(obs, qml.Hermitian | qml.SparseHamiltonian)


def _is_complex(weights: Any) -> Any:
    """Whether these weights of a sum have an imaginary part that is more than rounding."""
    weights = list(map(as_array, weights))
    imaginary = [x.imag for x in weights if x.dtype.kind == "c"]
    return bool(imaginary) and _largest(imaginary) > _ROUNDING * (
        _SMALLEST_SCALE + _largest(weights)
    )


def _largest(arrays: list[Any]) -> Any:
    known = max((abs(x).max() for x in arrays if not is_traced(x)), default=0.0)
    traced = [x.ravel() for x in arrays if is_traced(x)]
    return jnp.maximum(abs(jnp.concatenate(traced)).max(), known) if traced else known


def _any(flags: list[Any]) -> Any:
    traced = list(filter(is_traced, flags))
    known = any(flag for flag in flags if not is_traced(flag))
    return known or (jnp.stack(traced).any() if traced else False)


def _fault(obs: Any, builder: Builder) -> Any:
    """A bool, which may be traced."""
    if (sentence := subclasses.pauli_rep(obs)) is not None:
        return _is_complex(sentence.values())
    parts = _fault_of_parts(obs, builder)
    if parts is not None and not is_traced(parts) and not parts:
        return False
    # The faults of parts may cancel, as in a commutator.
    if isinstance(obs, qml.SparseHamiltonian):
        matrix = obs.sparse_matrix()
        return abs(matrix - matrix.T.conj()).max() > _ROUNDING * abs(matrix).max()
    is_composite = isinstance(obs, qml.ops.CompositeOp | qml.ops.SProd)
    if is_composite and (paulis := observables.pauli_sum(obs, builder, 3, 1 << 12)):
        weights = as_array(paulis.merged().coefficients)
        return _exceeds(weights.imag, weights, builder)
    if len(obs.wires) > _MOST_MATRIX_WIRES and parts is not None:
        return parts
    if len(obs.wires) > _MOST_MATRIX_WIRES + 3:
        return not obs.is_verified_hermitian
    matrix = observables.matrix_of(obs, builder)
    return _exceeds(matrix - dagger(matrix), matrix, builder)


def _exceeds(rest: Any, whole: Any, builder: Builder) -> Any:
    if is_traced(whole):
        scale, rounding = abs(whole).max(), max(_ROUNDING, 64 * jnp.finfo(1.0 * whole).eps)
        # Differences move one entry of a matrix at a time.
        room = room_for_differences(builder.target.single) * jnp.maximum(scale, 1)
        return abs(rest).max() > rounding * (_SMALLEST_SCALE + scale) + room
    return np.max(abs(rest), initial=0) > _ROUNDING * np.max(abs(whole), initial=0)


def _fault_of_parts(obs: Any, builder: Builder) -> Any:
    """False if the observable is Hermitian by its make, and None if its parts tell nothing."""
    if subclasses.is_redefined(obs):
        return None
    if isinstance(obs, qml.Projector | qml.Hadamard):
        return False
    if isinstance(obs, qml.ops.SProd | qml.ops.Sum):
        weights, terms = zip(*observables.terms(obs))
        return _any([_is_complex(weights), *(_fault(term, builder) for term in terms)])
    if isinstance(obs, qml.ops.Prod) and not obs.has_overlapping_wires:
        return _any([_fault(part, builder) for part in obs.operands])
    return None
