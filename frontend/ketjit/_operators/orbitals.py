"""`BasisRotation` of a traced matrix, with derivatives that hold at the identity.

Any choice of Givens rotations is singular for some matrices, and the usual one is so wherever
entries are zero. So a fixed matrix without any pattern is split off first, which moves the singular
points to where no program goes. That takes twice the gates.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder


def decomposition(op: Any, builder: Builder) -> list[Any]:
    matrix, wires = op.data[0], list(op.wires)
    matrix = with_signs(matrix.astype(jnp.result_type(matrix, float)))
    if builder.target.options.watcher:  # It takes no derivative.
        return _givens(matrix.T, wires)
    real, imaginary = np.random.default_rng(0).normal(size=(2, *matrix.shape))
    fixed, _ = np.linalg.qr(real + 1j * imaginary if jnp.iscomplexobj(matrix) else real)
    first = qml.BasisRotation(wires[: len(fixed)], with_signs(fixed))
    return [first, *_givens(matrix.T @ fixed.conj(), wires)]


def with_signs(matrix: Any) -> Any:
    """The matrix whose transpose PennyLane applies to one particle. It is its own inverse.

    That is a complex matrix itself. With a real one, PennyLane flips the signs of some orbitals.
    """
    if jnp.iscomplexobj(matrix):
        return matrix
    numbers = jnp if is_traced(matrix) else np
    places = np.arange(len(matrix))
    signs = numbers.where((places == 0) & (numbers.linalg.det(matrix) < 0), -1, (-1) ** places)
    return signs[:, None] * matrix * signs


def _givens(matrix: Any, wires: list[Any]) -> list[Any]:
    """The gates that act on one particle as this matrix does.

    Rotations of neighbouring rows make it diagonal, and the gates undo them in turn.
    """
    size, is_complex = len(matrix), jnp.iscomplexobj(matrix)
    places = [(row, column) for column in range(size) for row in range(size - 2, column - 1, -1)]

    def eliminate(matrix: Any, place: Any) -> Any:
        upper, lower = jax.lax.dynamic_slice_in_dim(matrix, place[0], 2)
        a, b, phase = upper[place[1]], lower[place[1]], jnp.zeros(())
        if is_complex:
            a, b, phase = abs(a), abs(b), jnp.angle(a) - jnp.angle(b)
            upper *= jnp.exp(-1j * phase)
        turn = jnp.arctan2(b, a)
        cos, sin = jnp.cos(turn), jnp.sin(turn)
        rows = jnp.stack([cos * upper + sin * lower, cos * lower - sin * upper])
        return jax.lax.dynamic_update_slice_in_dim(matrix, rows, place[0], 0), (-2 * turn, phase)

    diagonal, (turns, phases) = jax.lax.scan(eliminate, matrix, np.array(places))
    rest = jnp.angle(jnp.diagonal(diagonal))
    # Of a real matrix, only the last entry can be left negative.
    gates = [qml.PhaseShift(rest[k], wires[k]) for k in range(0 if is_complex else size - 1, size)]
    for k, (row, _) in reversed(list(enumerate(places))):
        gates.append(qml.SingleExcitation(turns[k], wires[row : row + 2]))
        gates += [qml.PhaseShift(phases[k], wires[row])] if is_complex else []
    return gates
