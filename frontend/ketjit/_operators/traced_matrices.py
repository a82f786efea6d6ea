"""Rotations for a matrix with traced entries, since a machine's passes can only scale angles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base import jaxpr_tools
from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import copies
from ketjit._capture.builder import Builder
from ketjit._capture.subclasses import parts_of
from ketjit._compat import jax_internals
from ketjit._devices.machines import machine_of_qnode
from ketjit._operators import amplitudes, euler_angles, matrices
from ketjit._primitives import guards
from ketjit_mlir.gates import Kind
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.hardware.matrices import MOST_WIRES
from ketjit_mlir.hardware.native import native_gates

_WITH_ENTRIES = qml.QubitUnitary, qml.DiagonalQubitUnitary, qml.StatePrep
_MOST_TRACED_WIRES = 2


class _NotConstant(Exception):
    """The value comes from a circuit, a callback or a check, so the program must compute it."""


def _bind_if_plain(eqn: Any, args: list[Any]) -> Sequence[Any]:
    names = (inner.primitive.name for inner in jaxpr_tools.equations_within(eqn))
    if any(name.startswith("ketjit") or "callback" in name for name in names):
        raise _NotConstant
    return jaxpr_tools.bind(eqn, args)


def _constant_of(value: Any) -> np.ndarray | None:
    try:
        found = jax_internals.computed_now(value, _bind_if_plain) if is_traced(value) else None
    except _NotConstant:
        return None
    return None if found is None else np.asarray(found)


def with_constants(op: Any, builder: Builder) -> Any:
    """JAX traces even what it computes from constants. A target may need those as numbers."""
    target = builder.target.options.target
    if target is None or not isinstance(op, qml.operation.Operator):
        return op
    takes_angles = native_gates(Machine(target.gates)).on_one_wire.axes
    if takes_angles and not any(isinstance(part, _WITH_ENTRIES) for part in parts_of(op)):
        return op
    known = {id(x): _constant_of(x) for x in copies.parameters_of(op)}
    return copies.with_parameters(
        op, lambda x: known.get(id(x)) is not None, lambda x: known[id(x)]
    )


def needs_angles(name: str, entries: Any, op: Any, builder: Builder, mods: object) -> bool:
    """Whether the machine needs rotations in place of a gate with these entries."""
    if not is_traced(entries) or (machine := machine_of_qnode(builder.target)) is None:
        return False
    is_native = machine.spelling(name, len(op.wires)) == name
    if not machine.lenient:
        return bool(mods or builder.target.open_modifiers) or not is_native
    # A native device gets the rest decomposed by Python, which sees the numbers.
    most = MOST_WIRES[Kind.MATRIX] if is_evolution(op) else _MOST_TRACED_WIRES
    is_too_wide = name == "QubitUnitary" and len(op.wires) > most
    return not (is_native or is_too_wide) and native_gates(machine).take_any_angle


def is_evolution(op: Any) -> bool:
    return isinstance(op, qml.ops.Evolution) and matrices.is_constant(op.base)


def _is_single(entries: Any) -> bool:
    return bool(jnp.finfo(entries.dtype).bits < 64)


def _tolerance(entries: Any) -> float:
    return 1e-3 if _is_single(entries) else 1e-6


def of_diagonal(entries: Any, wires: list[Any], builder: Builder) -> list[Any]:
    entries = entries.astype(jnp.result_type(entries, 1j))
    is_off = (abs(abs(entries) - 1) > _tolerance(entries)).any()
    builder.require(~is_off, "DiagonalQubitUnitary is not unitary, so no gates make it.")
    return amplitudes.phase_gates(jnp.angle(entries), wires)


def of_evolution(op: Any, builder: Builder) -> list[Any]:
    """Only the time is traced, and in the Hamiltonian's eigenbasis it only turns phases."""
    if len(op.wires) > (most := MOST_WIRES[Kind.MATRIX]):
        problem = f"has more than {most} wires, too many to decompose exactly"
        raise builder.error(f"{op.name} {problem}. Use TrotterProduct.")
    hamiltonian, wires = np.asarray(matrices.matrix_of(op.base, builder)), list(op.wires)
    if not np.allclose(hamiltonian, hamiltonian.conj().T):
        raise builder.error(f"{op.name} is not unitary, so no gates make it.")
    energies, vectors = np.linalg.eigh(hamiltonian)
    turns = amplitudes.phase_gates(-builder.row(op.param, 0) * energies, wires)
    return [qml.QubitUnitary(vectors.conj().T, wires), *turns, qml.QubitUnitary(vectors, wires)]


def of_matrix(matrix: Any, name: str, wires: list[Any], builder: Builder) -> list[Any]:
    if len(wires) > _MOST_TRACED_WIRES:
        raise builder.error(
            f"{name} has a traced matrix on {len(wires)} wires, but a target takes one only on one "
            "or two. Make it a constant, or use gates whose angles are the parameters."
        )
    matrix = matrix.astype(jnp.result_type(matrix, 1j))
    errors = jax.lax.stop_gradient(matrix @ matrix.conj().T) - np.eye(len(matrix))
    is_off = abs(errors).max() > _tolerance(matrix)
    builder.require(~is_off, f"this traced {name} is not unitary, so no gates make it.")
    where = "an entry is zero" if len(wires) == 1 else "it is special, as the identity or CNOT is"
    refusal = located(
        f"the angles that make a traced {name} from native gates have no derivative where {where}. "
        "Start elsewhere, or use gates whose angles are the parameters.",
        builder.site,
    )
    if len(wires) == 1:
        singular = abs(matrix).min() < _tolerance(matrix)
        angles = euler_angles.of_one_wire(guards.refuse_derivative(matrix, singular, refusal))
    else:
        # Beyond this, a derivative is mostly magnified rounding.
        steepest = 1e3 if builder.target.single or _is_single(matrix) else 1e4
        angles = euler_angles.of_two_wires(matrix, steepest, refusal)
    return list(euler_angles.gates_of(angles, wires))
