"""Matrices of the operators that are not decomposed."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import scipy.linalg

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._operators import block_encoding, formulas, spectral
from ketjit._operators.spectral import dagger
from ketjit._primitives import guards

MOST_WIRES = 12


def is_constant(op: Any) -> bool:
    return not any(map(is_traced, copies.parameters_of(op)))


def is_unitary(matrix: np.ndarray) -> bool:
    return np.allclose(matrix @ dagger(matrix), np.eye(matrix.shape[-1]))


def matrix_of(op: Any, builder: Builder) -> Any:
    """The matrix on the operator's own wires, in their order."""
    if any(map(is_traced, op.wires)):
        op = copies.renumbered(op)
    op = copies.with_numpy_constants(op)
    rule = _matrix.dispatch(object) if subclasses.overrides(op, *subclasses.MATRIX) else _matrix
    matrix = rule(op, builder)
    builder.require_qubits(op, matrix)
    return matrix


@functools.singledispatch
def _matrix(op: Any, builder: Builder) -> Any:
    def compute() -> Any:
        if op.has_matrix:
            return as_array(op.matrix(wire_order=op.wires))
        if op.has_sparse_matrix:
            return op.sparse_matrix(wire_order=op.wires).toarray()
        return as_array(qml.matrix(op, wire_order=op.wires))

    return formulas.checked(compute, op, builder)


def _has_own_rule(op: Any) -> bool:
    ruled = qml.ops.Exp, qml.ops.Pow, qml.BlockEncode, qml.SpecialUnitary
    return any(isinstance(x, ruled) or subclasses.is_redefined(x) for x in subclasses.parts_of(op))


@_matrix.register(qml.ops.CompositeOp)
@_matrix.register(qml.ops.SProd)
@_matrix.register(qml.ops.Adjoint)
def _combined(op: Any, builder: Builder) -> Any:
    """PennyLane would take its own formulas for the parts, or their Pauli words."""
    if not _has_own_rule(op) or isinstance(op, qml.ops.ChangeOpBasis):
        return _matrix.dispatch(object)(op, builder)
    if isinstance(op, qml.ops.Adjoint):
        return dagger(matrix_of(op.base, builder))
    if isinstance(op, qml.ops.SProd):
        return as_array(op.scalar)[..., None, None] * matrix_of(op.base, builder)
    parts = [qml.math.expand_matrix(matrix_of(x, builder), x.wires, op.wires) for x in op.operands]
    return (
        functools.reduce(lambda a, b: a @ b, parts) if isinstance(op, qml.ops.Prod) else sum(parts)
    )


@_matrix.register(qml.ops.Exp)
def _exponential(op: Any, builder: Builder) -> Any:
    base, factor = matrix_of(op.base, builder), as_array(op.coeff)[..., None, None]
    if not is_traced(base) and np.array_equal(base, dagger(base)):
        values, vectors = np.linalg.eigh(base)
        exp = jnp.exp if is_traced(factor) else np.exp
        return (vectors * exp(factor * values[..., None, :])) @ dagger(vectors)
    exponent = factor * base
    if not is_traced(exponent):
        return scipy.linalg.expm(exponent)
    matrix = spectral.exponential(exponent)
    fault = jnp.isfinite(exponent).all() & ~jnp.isfinite(matrix).all()
    message = located(f"the exponent of {op.name} is too large.", builder.site)
    return guards.refuse(matrix, fault, message)


@_matrix.register(qml.SpecialUnitary)
def _special_unitary(op: Any, builder: Builder) -> Any:
    if is_constant(op):
        return _matrix.dispatch(object)(op, builder)
    words = qml.ops.qubit.special_unitary.pauli_basis_strings(len(op.wires))
    wires = {k: k for k in range(len(op.wires))}
    basis = [
        qml.pauli.string_to_pauli_word(word, wires).sparse_matrix(list(wires)) for word in words
    ]
    entries = [matrix.tocoo() for matrix in basis]
    rows, columns, values = (
        np.array([getattr(x, k) for x in entries]) for k in ("row", "col", "data")
    )
    terms = 1j * builder.row(op.data[0], 1)[:, None] * values
    size = 2 ** len(op.wires)
    return spectral.exponential(jnp.zeros((size, size), terms.dtype).at[rows, columns].add(terms))


@_matrix.register(qml.ops.Pow)
def _power(op: Any, builder: Builder) -> Any:
    base, z = builder.row(matrix_of(op.base, builder), 2), builder.row(op.z, 0)
    if not is_traced(z) and z == np.round(z):
        return (jnp if is_traced(base) else np).linalg.matrix_power(base, int(z.real))
    if not is_traced(base) and not is_traced(z):
        return scipy.linalg.fractional_matrix_power(base, z.item())
    if not is_traced(base):
        triangle, vectors = scipy.linalg.schur(base, "complex")
        if np.allclose(np.triu(triangle, 1), 0):
            values, inverse = np.diag(triangle), dagger(vectors)
        else:
            values, vectors = np.linalg.eig(base.astype(complex))
            inverse = np.linalg.inv(vectors)
        is_zero = abs(values) < 1e-14
        logs = np.log(abs(values) + is_zero) + 1j * spectral.principal_angle(values)
        return (vectors * jnp.where(is_zero & (z != 0), 0, jnp.exp(z * logs))) @ inverse
    values, vectors, is_not_normal = spectral.eigensystem(base)
    message = f"a fractional power of a traced {op.base.name} needs a unitary or Hermitian matrix."
    base = guards.refuse(base.astype(complex), is_not_normal, located(message, builder.site))
    on_cut = (spectral.principal_angle(values) == np.pi) | (abs(values) < 1e-14)
    base = refuse_branch_cut(op, base, on_cut.any(), builder)
    return spectral.power(base, z * jnp.ones(()), values, vectors)


def refuse_branch_cut(power: Any, value: Any, on_cut: Any, builder: Builder) -> Any:
    message = (
        f"the fractional power {power.name} has no derivative here: an eigenvalue of its base is "
        "negative or zero, where the power jumps."
    )
    return guards.refuse_derivative(value, on_cut, located(message, builder.site))


@_matrix.register(qml.BlockEncode)
def _block_encoding(op: Any, builder: Builder) -> Any:
    if is_constant(op):
        return _matrix.dispatch(object)(op, builder)
    return block_encoding.matrix(op, builder)
