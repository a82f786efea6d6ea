"""Matrices of the operators that are not decomposed."""

from __future__ import annotations

import functools
from typing import Any

import jax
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
_WORST_NORM = 1e-5
_HARMLESS_POWER = 1 << 10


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


def _rounding(matrix: Any) -> float:
    return float(64 * matrix.shape[-1] * jnp.finfo(jnp.result_type(matrix, float)).eps)


def _is_skew(matrix: Any) -> Any:
    return abs(matrix + dagger(matrix)).max() <= _rounding(matrix) * abs(matrix).max()


def _distance_from_unitary(matrix: Any) -> Any:
    matrix = jax.lax.stop_gradient(matrix) if is_traced(matrix) else matrix
    return abs(matrix @ dagger(matrix) - np.eye(matrix.shape[-1])).max()


def _keeping_the_norm(op: Any, matrix: Any, is_meant_unitary: Any, builder: Builder) -> Any:
    """Each squaring doubles the rounding errors, in the norm as in the phases."""
    distance = _distance_from_unitary(matrix)
    tolerance = max(_WORST_NORM, 64 * _rounding(matrix))
    fault = is_meant_unitary & ~(distance <= tolerance)
    name = op.base.name if isinstance(op, qml.ops.Pow) else op.name
    message = f"the exponent of {name} is so large that rounding errors spoil its matrix."
    if is_traced(fault):
        return guards.refuse(matrix, fault, located(message, builder.site))
    if fault:
        raise builder.error(message)
    return matrix


@_matrix.register(qml.ops.Exp)
def _exponential(op: Any, builder: Builder) -> Any:
    base, factor = matrix_of(op.base, builder), as_array(op.coeff)[..., None, None]
    if not is_traced(base) and np.array_equal(base, dagger(base)):
        values, vectors = np.linalg.eigh(base)
        exp = jnp.exp if is_traced(factor) else np.exp
        return (vectors * exp(factor * values[..., None, :])) @ dagger(vectors)
    exponent = factor * base
    if not is_traced(exponent):
        return _keeping_the_norm(op, scipy.linalg.expm(exponent), _is_skew(exponent), builder)
    matrix = _keeping_the_norm(op, spectral.exponential(exponent), _is_skew(exponent), builder)
    fault = jnp.isfinite(exponent).all() & ~jnp.isfinite(matrix).all()
    message = located(f"the exponent of {op.name} is too large.", builder.site)
    return guards.refuse(matrix, fault, message)


@_matrix.register(qml.SpecialUnitary)
def _special_unitary(op: Any, builder: Builder) -> Any:
    if is_constant(op):
        matrix = _matrix.dispatch(object)(op, builder)
        return _keeping_the_norm(op, matrix, _are_real_numbers(as_array(op.data[0])), builder)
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
    exponent = jnp.zeros((size, size), terms.dtype).at[rows, columns].add(terms)
    return _keeping_the_norm(op, spectral.exponential(exponent), _is_skew(exponent), builder)


def _are_real_numbers(values: Any) -> Any:
    return (abs(values) < np.inf).all() & (values.imag == 0).all()


@_matrix.register(qml.ops.Pow)
def _power(op: Any, builder: Builder) -> Any:
    base, z = builder.row(matrix_of(op.base, builder), 2), builder.row(op.z, 0)
    matrix = _raised(op, base, z, builder)
    if not is_traced(z) and abs(z) <= _HARMLESS_POWER:
        return matrix
    is_meant_unitary = (_distance_from_unitary(base) <= _rounding(base)) & _are_real_numbers(z)
    return _keeping_the_norm(op, matrix, is_meant_unitary, builder)


def _raised(op: Any, base: Any, z: Any, builder: Builder) -> Any:
    if not is_traced(z) and z == np.round(z):
        with np.errstate(over="ignore", invalid="ignore"):
            return (jnp if is_traced(base) else np).linalg.matrix_power(base, int(z.real))
    if not is_traced(base):
        return _power_of_a_constant(base, z)
    if z.dtype.kind in "iub":
        return spectral.integer_power(base, z)
    values, vectors, is_not_normal = spectral.eigensystem(base)
    message = f"a fractional power of a traced {op.base.name} needs a unitary or Hermitian matrix."
    base = guards.refuse(base.astype(complex), is_not_normal, located(message, builder.site))
    on_cut = (spectral.principal_angle(values) == np.pi) | (abs(values) < 1e-14)
    base = refuse_branch_cut(op, base, on_cut.any(), builder)
    return spectral.power(base, z * jnp.ones(()), values, vectors)


def _power_of_a_constant(base: np.ndarray, z: Any) -> Any:
    if not is_traced(z):
        matrix = scipy.linalg.fractional_matrix_power(base, z.item())
        # SciPy's is far off where rounding puts equal eigenvalues on both sides of the cut.
        if z.imag or not is_unitary(base) or is_unitary(matrix):
            return matrix
    triangle, vectors = scipy.linalg.schur(base, "complex")
    if np.allclose(np.triu(triangle, 1), 0):
        values, inverse = np.diag(triangle), dagger(vectors)
    else:
        values, vectors = np.linalg.eig(base.astype(complex))
        inverse = np.linalg.inv(vectors)
    is_zero, numbers = abs(values) < 1e-14, jnp if is_traced(z) else np
    logs = np.log(abs(values) + is_zero) + 1j * spectral.principal_angle(values)
    return (vectors * numbers.where(is_zero & (z != 0), 0, numbers.exp(z * logs))) @ inverse


def refuse_branch_cut(power: Any, value: Any, on_cut: Any, builder: Builder) -> Any:
    message = (
        f"the fractional power of {power.base.name} has no derivative here: an eigenvalue of its "
        "base is negative or zero, where the power jumps."
    )
    return guards.refuse_derivative(value, on_cut, located(message, builder.site))


@_matrix.register(qml.BlockEncode)
def _block_encoding(op: Any, builder: Builder) -> Any:
    if is_constant(op):
        return _matrix.dispatch(object)(op, builder)
    return block_encoding.matrix(op, builder)
