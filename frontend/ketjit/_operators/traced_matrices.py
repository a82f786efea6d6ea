"""Rotations for a matrix with traced entries, since a target's passes can only scale angles."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.errors import located
from ketjit._capture.builder import Builder
from ketjit._operators import amplitudes, matrices
from ketjit._primitives import guards


def _tolerance(entries: Any) -> float:
    return 1e-3 if jnp.finfo(entries.dtype).bits < 64 else 1e-6


def of_diagonal(entries: Any, wires: list[Any], builder: Builder) -> list[Any]:
    entries = entries.astype(jnp.result_type(entries, 1j))
    is_off = (abs(abs(entries) - 1) > _tolerance(entries)).any()
    builder.require(
        ~is_off, "DiagonalQubitUnitary is not unitary, so no gates of the target make it."
    )
    return amplitudes.phase_gates(jnp.angle(entries), wires)


def of_evolution(op: Any, builder: Builder) -> list[Any]:
    """Only the time is traced, and in the Hamiltonian's eigenbasis it only turns phases."""
    hamiltonian, wires = np.asarray(matrices.matrix_of(op.base, builder)), list(op.wires)
    if not np.allclose(hamiltonian, hamiltonian.conj().T):
        raise builder.error(f"{op.name} is not unitary, so no gates of the target make it.")
    energies, vectors = np.linalg.eigh(hamiltonian)
    turns = amplitudes.phase_gates(-builder.row(op.param, 0) * energies, wires)
    return [qml.QubitUnitary(vectors.conj().T, wires), *turns, qml.QubitUnitary(vectors, wires)]


def of_matrix(matrix: Any, name: str, wires: list[Any], builder: Builder) -> list[Any]:
    if len(wires) > 2:
        raise builder.error(
            f"{name} has a traced matrix on {len(wires)} wires, but a target takes one only on one "
            "or two. Make it a constant, or use gates whose angles are the parameters."
        )
    matrix = matrix.astype(jnp.result_type(matrix, 1j))
    singular = abs(matrix).min() < _tolerance(matrix) if len(wires) == 1 else True
    where = "where an entry is zero" if len(wires) == 1 else "on two wires"
    message = (
        f"the angles that make a traced {name} from the target's gates have no derivative {where}. "
        "Use gates whose angles are the parameters."
    )
    matrix = guards.refuse_derivative(matrix, singular, located(message, builder.site))
    ops = _euler(matrix) if len(wires) == 1 else qml.ops.two_qubit_decomposition(matrix, [0, 1])
    made = qml.matrix(qml.tape.QuantumScript(ops), wire_order=range(len(wires)))
    is_off = abs(jax.lax.stop_gradient(made - matrix)).max() > _tolerance(matrix)
    problem = "is not unitary, or PennyLane's decomposition fails for it"
    builder.require(~is_off, f"the target's gates cannot make this traced {name}: it {problem}.")
    return [qml.map_wires(op, dict(enumerate(wires))) for op in ops]


def _euler(matrix: Any) -> list[Any]:
    phase = jnp.angle(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) / 2
    keep, flip = jnp.angle(matrix[1, 1]) - phase, jnp.angle(matrix[1, 0]) - phase
    tilt = 2 * jnp.arctan2(abs(matrix[1, 0]), abs(matrix[1, 1]))
    return [
        qml.RZ(keep - flip, 0),
        qml.RY(tilt, 0),
        qml.RZ(keep + flip, 0),
        qml.GlobalPhase(-phase),
    ]
