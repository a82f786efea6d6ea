"""The angles of rotations that make a traced unitary matrix on one or two wires."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax import Array

from ketjit._primitives import guards
from ketjit_mlir.gates import PAULI_MATRICES

# The axis and the wire of each rotation. On two wires, it is the circuit of Vatan and Williams.
_ONE_WIRE = ("Z", 0), ("Y", 0), ("Z", 0)
_BOTH_WIRES = *_ONE_WIRE, *((axis, 1) for axis, _ in _ONE_WIRE)
_CORE = ("CNOT", 1), ("Z", 0), ("Y", 1), ("CNOT", 0), ("Y", 1), ("CNOT", 1)  # By their controls.
_TWO_WIRES = *_BOTH_WIRES, *_CORE, *_BOTH_WIRES
_CNOTS = np.eye(4)[[0, 1, 3, 2]], np.eye(4)[[0, 3, 2, 1]]
_QUARTER_TURN = np.diag(np.exp([-0.25j * np.pi, 0.25j * np.pi]))

# In this basis, gates on single wires are real, and XX, YY and ZZ are diagonal.
_MAGIC = np.array([[1, 1j, 0, 0], [0, 0, 1j, 1], [0, 0, 1j, -1], [1, -1j, 0, 0]]) / np.sqrt(2)
_SIGNS = np.array([np.diag(_MAGIC.conj().T @ np.kron(x, x) @ _MAGIC).real for x in PAULI_MATRICES])


def gates_of(angles: Array, wires: list[object]) -> Iterator[qml.operation.Operator]:
    """The last angle is that of the `GlobalPhase`."""
    rest = iter(jnp.unstack(angles))
    for name, wire in _ONE_WIRE if len(wires) == 1 else _TWO_WIRES:
        if name == "CNOT":
            yield qml.CNOT([wires[wire], wires[1 - wire]])
        else:
            yield getattr(qml, f"R{name}")(next(rest), wires=[wires[wire]])
    yield qml.GlobalPhase(next(rest))


def of_one_wire(matrix: Array) -> Array:
    phase = jnp.angle(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) / 2
    keep, flip = jnp.angle(matrix[1, 1]) - phase, jnp.angle(matrix[1, 0]) - phase
    tilt = 2 * jnp.arctan2(abs(matrix[1, 0]), abs(matrix[1, 1]))
    return jnp.stack([keep - flip, tilt, keep + flip, -phase])


def of_two_wires(matrix: Array, steepest: float, refusal: str) -> Array:
    """The derivative is the inverse of that of the gates' product, so no eigenvector needs one.

    It is refused where an angle moves faster than `steepest` times the matrix.
    """

    @jax.custom_jvp
    def angles_of(matrix: Array) -> Array:
        return _cartan_angles(matrix)

    @angles_of.defjvp
    def along(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        (matrix,), (tangent,) = primals, tangents
        angles = angles_of(matrix)
        inverse = jnp.linalg.inv(jax.vmap(_coordinates, out_axes=1)(_motions(angles)))
        inverse = guards.refuse(inverse, ~(abs(inverse).max() < steepest), refusal)
        return angles, inverse @ _coordinates(matrix.conj().T @ tangent)

    return angles_of(matrix)


def _coordinates(motion: Array) -> Array:
    """The 16 reals of its anti-Hermitian part."""
    part = motion - motion.conj().T
    return (part.real + part.imag).ravel()


def _factors() -> tuple[np.ndarray, np.ndarray]:
    """For each angle, its Pauli word, and the fixed gate before it."""
    words, fixed, pending = [], [], np.eye(4)
    for name, wire in _TWO_WIRES:
        if name == "CNOT":
            pending = _CNOTS[wire]
            continue
        pair = [np.eye(2), np.eye(2)]
        pair[wire] = PAULI_MATRICES["IXYZ".index(name)]
        words.append(np.kron(*pair))
        fixed.append(pending)
        pending = np.eye(4)
    return np.array(words), np.array(fixed)


_WORDS, _FIXED = _factors()


def _motions(angles: Array) -> Array:
    """For each angle, the inverse of the gates' product times its derivative."""
    halves = angles[:-1, None, None] / 2
    kind = jnp.result_type(angles, 1j)
    words, fixed, one = (jnp.asarray(x, kind) for x in (_WORDS, _FIXED, np.eye(4)))
    factors = (jnp.cos(halves) * one - 1j * jnp.sin(halves) * words) @ fixed
    starts = jax.lax.scan(lambda done, factor: (factor @ done,) * 2, one, factors)[1]
    motions = -0.5j * starts.conj().mT @ words @ starts
    return jnp.concatenate([motions, -1j * one[None]])


def _cartan_angles(matrix: Array) -> Array:
    cast: Callable[[np.ndarray], Array] = functools.partial(jnp.asarray, dtype=matrix.dtype)
    magic = cast(_MAGIC)
    turned = magic.conj().T @ matrix @ magic
    vectors, squares = _real_eigenvectors(turned.T @ turned)
    phases = jnp.angle(squares) / 2
    is_mirrored = (jnp.exp(-1j * phases.sum()) * jnp.linalg.det(turned)).real < 0
    phases = phases.at[0].add(jnp.where(is_mirrored, np.pi, 0))
    common, xx, yy, zz = cast(_SIGNS).real @ phases / 2
    core = jnp.stack([np.pi / 2 - zz, xx - np.pi / 2, np.pi / 2 - yy])
    before = cast(np.kron(np.eye(2), _QUARTER_TURN.conj()) @ _MAGIC) @ vectors.T @ magic.conj().T
    after = magic @ (turned @ vectors * jnp.exp(-1j * phases))
    after = after @ cast(_MAGIC.conj().T @ np.kron(_QUARTER_TURN, np.eye(2)))
    first, last = jax.vmap(_local_angles)(jnp.stack([before, after]))
    phase = first[-1] + last[-1] - common / 2 - np.pi / 4
    return jnp.concatenate([first[:-1], core, last[:-1], phase[None]])


def _real_eigenvectors(symmetric: Array) -> tuple[Array, Array]:
    """Of a symmetric unitary matrix, as a rotation; and its eigenvalues.

    They are those of its real part after any phase that keeps different eigenvalues apart. Six
    pairs can spoil six phases, so one of seven serves.
    """
    phases = jnp.asarray(np.exp(1j * np.pi * np.arange(7) / 7), symmetric.dtype)
    vectors = jnp.linalg.eigh((phases[:, None, None] * symmetric).real)[1]
    found = vectors.mT @ symmetric @ vectors
    best = jnp.argmin(abs(jnp.triu(found, 1)).max((1, 2)))
    chosen = vectors[best]
    return chosen.at[:, 0].multiply(jnp.sign(jnp.linalg.det(chosen))), jnp.diag(found[best])


def _local_angles(matrix: Array) -> Array:
    """For a product of gates on each of two wires. The last is that of the `GlobalPhase`."""
    outer = matrix.reshape(2, 2, 2, 2).swapaxes(1, 2).reshape(4, 4)
    row, column = jnp.divmod(jnp.argmax(abs(outer)), 4)
    parts = jnp.stack([outer[:, column], outer[row]]).reshape(2, 2, 2)
    found = jax.vmap(of_one_wire)(parts)
    return jnp.append(found[:, :-1].ravel(), found[:, -1].sum() + jnp.angle(outer[row, column]))
