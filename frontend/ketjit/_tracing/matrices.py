"""Matrices of the operators that are not decomposed: exponentials, powers and channels."""

from __future__ import annotations

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import scipy.linalg

from ketjit._jaxprs import is_traced
from ketjit._tracing.builder import Builder, as_array

_MOST_CHANNEL_WIRES = 5
# A traced coefficient may have a real part, which only a matrix can apply.
_MOST_WIRES_FOR_ANY_COEFFICIENT = 6


def prefers_matrix(op: Any) -> bool:
    """Whether PennyLane's decomposition of the operator differs from its matrix."""
    if isinstance(op, qml.ops.Pow):
        return op.base.has_matrix and not any(map(is_traced, op.base.data))
    # Its decomposition is made for first derivatives, and has the wrong second ones.
    return isinstance(op, qml.SpecialUnitary)


def is_unitary(op: Any) -> bool:
    matrix = matrix_of(op)
    return np.allclose(matrix @ matrix.conj().T, np.eye(len(matrix)))


def matrix_of(op: Any) -> Any:
    """The matrix on the operator's own wires, in their order."""
    if any(map(is_traced, op.wires)):
        op = op.map_wires({wire: k for k, wire in enumerate(op.wires)})
    if isinstance(op, qml.ops.Exp):
        exponent = as_array(op.coeff)[..., None, None] * matrix_of(op.base)
        return (jax.scipy.linalg if is_traced(exponent) else scipy.linalg).expm(exponent)
    if isinstance(op, qml.ops.Pow) and is_traced(op.z) and not any(map(is_traced, op.base.data)):
        values, vectors = np.linalg.eig(matrix_of(op.base).astype(complex))
        return (vectors * values ** op.z[..., None, None]) @ np.linalg.inv(vectors)
    if op.has_matrix:
        return as_array(op.matrix(wire_order=op.wires))
    if op.has_sparse_matrix:
        return op.sparse_matrix(wire_order=op.wires).toarray()
    return as_array(qml.matrix(op, wire_order=op.wires))


def pauli_rotations(op: Any, builder: Builder) -> list[Any] | None:
    """The rotations that make up an exponential, if it is of Pauli words that commute."""
    sentence = op.base.pauli_rep
    if sentence is None or not all(
        a.commutes_with(b) for a, b in itertools.combinations(sentence, 2)
    ):
        return None
    is_evolution = isinstance(op, qml.ops.Evolution)
    time = as_array(op.param) if is_evolution else 1j * as_array(op.coeff)
    angles = [2.0 * time * as_array(weight) for weight in sentence.values()]
    for angle in filter(jnp.iscomplexobj, angles):
        if not is_traced(angle):
            if not np.allclose(angle.imag, 0, atol=1e-14):
                return None
        elif builder.target.exact and len(op.wires) <= _MOST_WIRES_FOR_ANY_COEFFICIENT:
            return None
        else:
            builder.require(
                ~(abs(angle.imag) > 1e-12), "the exponent of qml.exp must be imaginary."
            )
    return [
        qml.PauliRot(angle.real, "".join(word.values()), list(word))
        if word
        else qml.GlobalPhase(angle.real / 2)
        for word, angle in zip(sentence, angles)
    ]


def superoperator(op: Any, builder: Builder) -> Any:
    """The sum of kron(K, conj(K)) over the Kraus matrices K."""
    size = 2 ** len(op.wires)
    if len(op.wires) > _MOST_CHANNEL_WIRES:
        raise builder.error(f"{op.name} acts on more than {_MOST_CHANNEL_WIRES} wires.")
    if isinstance(op, qml.QubitDensityMatrix):
        return builder.row(op.data[0], 2).reshape(-1, 1) * np.eye(size).ravel()
    key: Any = (
        type(op),
        *(id(x) if is_traced(x) else repr(x) for x in op.data),
        repr(op.hyperparameters),
    )
    if any(np.ndim(x) for x in op.data) or key not in builder.channels:
        kraus = as_array([as_array(matrix) for matrix in op.kraus_matrices()])
        products = kraus[:, :, None, :, None] * kraus.conj()[:, None, :, None, :]
        builder.channels[key] = op, products.sum(0).reshape(size**2, size**2)
    return builder.channels[key][1]
