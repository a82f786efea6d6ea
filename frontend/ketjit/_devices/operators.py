"""The runtime's gates as PennyLane's operators, and back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._capture import copies
from ketjit._compat import pennylane_internals
from ketjit_mlir.gates import (
    DEVICE_NUMBER,
    DEVICE_OPERATOR,
    GATES,
    PAULI_LETTERS,
    PAULI_MATRICES,
    Kind,
)
from ketjit_mlir.hardware.steps import Shape, euler_angles
from ketjit_runtime.circuits import Gate


@dataclass(frozen=True, eq=False)
class WholeOperator:
    """An operator that the table lacks, on the wires from 0 on, which a device gets as it is."""

    template: Any
    scales: dict[int, float]  # For each traced parameter, the factor with which a row carries it.
    is_users: bool


def to_operators(
    gates: Sequence[Gate],
    labels: Sequence[Hashable],
    whole: Sequence[WholeOperator],
    convert: Callable[[Gate], Any],
) -> Iterator[Any]:
    """`convert` gives the operator for a gate of the table."""
    for place, gate in enumerate(gates):
        if gate.name in GATES:
            yield convert(gate)
        elif gate.name == DEVICE_OPERATOR.name:
            # Inside an adjoint the rows come in reverse, and their angles are negated.
            sign = 1 if gate.parameters[0] > 0 else -1
            found = whole[round(abs(gate.parameters[0])) - 1]
            rows = [gates[place + sign * (k + 1)] for k in range(len(found.scales))]
            op = _rebuilt(found, rows, sign, [labels[wire] for wire in gate.wires])
            if gate.controls and found.is_users and rows:
                raise NotImplementedError(
                    f"{op.name} has no shift rule under a control that surrounds a loop or a "
                    "branch. Control the operator itself."
                )
            yield _modified(op, gate._replace(inverted=sign < 0), labels)


def _rebuilt(found: WholeOperator, rows: Sequence[Gate], sign: int, wires: list[Hashable]) -> Any:
    op, data = found.template, list(found.template.data)
    for (k, scale), row in zip(found.scales.items(), rows):
        data[k] = row.parameters[0] * (1 if row.name == DEVICE_NUMBER.name else sign / scale)
    if rows:
        op = copies.with_data(op, data)
    return copies.with_wires(op, dict(enumerate(wires)))


def to_operator(gate: Gate, labels: Sequence[Hashable]) -> Any:
    return _modified(_plain_operator(gate, [labels[wire] for wire in gate.wires]), gate, labels)


def _modified(op: Any, gate: Gate, labels: Sequence[Hashable]) -> Any:
    if gate.inverted:
        op = pennylane_internals.plain_adjoint(op, lazy=False)
    if gate.controls:
        op = pennylane_internals.plain_ctrl(
            op, [labels[wire] for wire in gate.controls], gate.control_values
        )
    return op


def _plain_operator(gate: Gate, wires: list[Hashable]) -> Any:
    kind = GATES[gate.name].kind
    if kind is Kind.PAULI and not wires:
        return qml.GlobalPhase(gate.parameters[0] / 2)
    if gate.name == "PauliRot":
        return qml.PauliRot(
            *gate.parameters, "".join(PAULI_LETTERS[k] for k in gate.letters), wires
        )
    if kind is Kind.MATRIX:
        return qml.QubitUnitary(gate.entries.reshape(2 ** len(wires), -1), wires)
    if kind is Kind.DIAGONAL:
        return qml.DiagonalQubitUnitary(gate.entries, wires)
    if kind is Kind.PREPARE:
        return qml.StatePrep(gate.entries, wires, normalize=True)
    if kind is Kind.CHANNEL:
        return _channel(gate.entries, wires)
    return getattr(qml, gate.name)(*gate.parameters, wires=wires)


def native_operator(name: str, shape: Shape, numbers: Sequence[Any], wires: list[Hashable]) -> Any:
    """A gate of the table under its name in a target. The numbers are its angle, or its entries."""
    if name != shape.label:
        return getattr(qml, name)(*euler_form(name, shape, numbers), wires=wires)
    reals = numbers if GATES[shape.name].has_angle else np.array(numbers, complex).view(float)
    gate = Gate(shape.name, tuple(range(len(wires))), tuple(reals), shape.letters)
    op = _plain_operator(gate, wires)
    return qml.ops.Adjoint(op) if shape.inverted else op


def euler_form(name: str, shape: Shape, numbers: Sequence[Any]) -> tuple[Any, ...]:
    """The angles of the `U1`, `U3` or `Rot` that a gate on one wire is, up to a phase."""
    if shape.name == "QubitUnitary":
        first, tilt, last = euler_angles(np.reshape(numbers, (2, 2)))
    else:
        ends = np.pi / 2 if shape.name == "RX" else 0.0
        is_tilt = shape.name in ("RX", "RY")
        first, tilt, last = (ends, numbers[0], 0.0 - ends) if is_tilt else (numbers[0], 0.0, 0.0)
    return {"U1": (first,), "U3": (tilt, last, first), "Rot": (first, tilt, last)}[name]


def _channel(superoperator: np.ndarray, wires: list[Hashable]) -> Any:
    size = 2 ** len(wires)
    choi = superoperator.reshape([size] * 4).swapaxes(1, 2).reshape(size**2, -1)
    if size == 2:
        # Stabiliser simulators know these by name only.
        paulis = PAULI_MATRICES.reshape(4, 4)
        chi = paulis.conj() @ choi @ paulis.T / 4
        p = float(np.clip(1 - chi[0, 0].real, 0, 1))
        for channel, flips in (
            (qml.BitFlip, [p, 0, 0]),
            (qml.PhaseFlip, [0, 0, p]),
            (qml.DepolarizingChannel, [p / 3] * 3),
        ):
            if np.allclose(chi, np.diag([1 - p, *flips]), rtol=0, atol=1e-12):
                return channel(p, wires)
    weights, vectors = np.linalg.eigh(choi)
    kraus = [np.sqrt(w) * v.reshape(size, size) for w, v in zip(weights, vectors.T) if w > 1e-15]
    return qml.QubitChannel(kraus, wires)


def to_gate(op: Any, indices: Mapping[Hashable, int]) -> Gate | None:
    """The gate of the table that the operator is, perhaps inverted or controlled, if any."""
    info = GATES.get(op.name)
    if info is None or type(op) is not getattr(qml, op.name):
        return _modified_gate(op, indices)
    if info.kind in (Kind.BASIS, Kind.PREPARE) or (op.name == "Identity" and len(op.wires) != 1):
        return None  # A preparation is one only while its wires are fresh.
    wires = tuple(indices[label] for label in op.wires) if info.wires != 0 else ()
    if info.kind is Kind.CHANNEL:
        data: Any = sum(np.kron(k, k.conj()) for k in map(np.asarray, op.kraus_matrices()))
    else:
        data = op.data
    reals = np.array(data, float if info.has_angle else complex).ravel().view(float)
    word = op.hyperparameters.get("pauli_word", "Z" * len(wires)) if info.has_digits else ""
    return Gate(op.name, wires, tuple(reals.tolist()), tuple(map(PAULI_LETTERS.index, word)))


def _modified_gate(op: Any, indices: Mapping[Hashable, int]) -> Gate | None:
    if isinstance(op, qml.operation.Channel):
        return to_gate(qml.QubitChannel(op.kraus_matrices(), op.wires), indices)
    if not isinstance(op, qml.ops.Adjoint | qml.ops.Controlled):
        return None
    base = to_gate(op.base, indices)
    if base is None:
        return None
    if isinstance(op, qml.ops.Controlled):
        controls = (*(indices[label] for label in op.control_wires), *base.controls)
        values = (*map(int, op.control_values), *base.control_values)
        return base._replace(controls=controls, control_values=values)
    if GATES[base.name].has_angle:
        return base._replace(parameters=(-base.parameters[0],))
    return base._replace(inverted=not base.inverted and not GATES[base.name].is_own_inverse)
