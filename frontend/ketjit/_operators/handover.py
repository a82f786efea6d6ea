"""Hands a PennyLane device the operators that it supports as they were written.

Its noise depends on them. The runtime knows only the gate table, so such an operator travels as a
number, with its wires and its traced parameters, in rows that exist for that purpose.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, Marker
from ketjit._devices.operators import WholeOperator
from ketjit_mlir.dialects import quantum
from ketjit_mlir.gates import DEVICE_ANGLES, DEVICE_NUMBER, DEVICE_OPERATOR, GATES

# These mean something to the compiler, or depend on what came before them.
_NEVER = (
    Marker,
    qml.ops.MidMeasure,
    qml.ops.Conditional,
    qml.Projector,
    qml.Snapshot,
    qml.ops.PauliMeasure,
    qml.allocation.Allocate,
    qml.allocation.Deallocate,
    qml.StatePrep,
)
# The table has these too, but the runtime would give the device other gates for them.
_BY_NAME = {"BasisState", "GlobalPhase", "Identity", "QubitChannel"}
_X = 1  # As a letter, it tells the runtime that the operator may flip a measured wire.


@dataclass(frozen=True)
class _Carrier:
    row: str
    scale: float = 1


def hand_over(op: Any, builder: Builder) -> bool:
    """Adds the operator whole, if the device takes it so."""
    target = builder.target
    if any(isinstance(part, _NEVER) for part in subclasses.parts_of(op)) or op.batch_size:
        return False
    if type(op) is getattr(qml, op.name, None) and op.name in GATES and op.name not in _BY_NAME:
        return False
    traced = [k for k, x in enumerate(op.data) if is_traced(x)]
    if any(op.data[k].shape or op.data[k].dtype.kind != "f" for k in traced):
        return False
    if traced and any(map(_is_a_root, subclasses.parts_of(op))):
        return False
    wires = [*op.wires, *(w for w in getattr(op, "work_wires", ()) if w not in op.wires)]
    if isinstance(op, qml.BasisState) and not builder.are_fresh(wires):
        return False
    template = _template(op, wires)
    if template is None or not _is_supported(template, builder):
        return False
    carriers = _carriers(template, traced)
    if carriers is None:
        return False
    scales = {k: carrier.scale for k, carrier in zip(traced, carriers)}
    is_own = not all(subclasses.is_library_class(type(x)) for x in subclasses.parts_of(op))
    target.whole_operators.append(WholeOperator(template, scales, is_own))
    places, number = builder.wires(wires, op.name), builder.real(len(target.whole_operators))
    letters = (_X,) * len(places)
    builder.add(
        quantum.Gate(DEVICE_OPERATOR.name, places, (number,), (), letters, site=builder.site)
    )
    for k, carrier in zip(traced, carriers):
        place = builder.complex if carrier.row == DEVICE_NUMBER.name else builder.real
        value = op.data[k] if carrier.scale == 1 else carrier.scale * op.data[k]
        builder.add(quantum.Gate(carrier.row, (), (place(value),), site=builder.site))
    return True


def _template(op: Any, wires: list[Any]) -> Any:
    """The operator on the wires 0, 1 and so on, and without traced values, if it can be had."""
    try:
        op = copies.with_numpy_constants(op)
        if any(map(is_traced, op.data)):
            data = [0.1 if is_traced(x) else x for x in op.data]
            op = copies.with_data(op, data)
        op = copies.with_wires(op, {wire: k for k, wire in enumerate(wires)})
    except Exception:  # A user's operator may not survive being copied.
        return None
    hidden = jax.tree.leaves([[*vars(x).values()] for x in subclasses.parts_of(op)], _is_opaque)
    return None if any(map(is_traced, hidden)) else op


def _is_opaque(node: Any) -> bool:
    return isinstance(node, qml.pauli.PauliSentence | qml.wires.Wires)


def _is_supported(op: Any, builder: Builder) -> bool:
    """Whether the operator comes out of the device's own preprocessing."""
    target = builder.target
    key = type(op), op.name, len(op.wires)
    if key not in target.supported:
        labels = target.device.wires or range(max(len(op.wires), 1))
        try:
            trial = copies.with_wires(op, dict(enumerate(labels)))
            shots = 1 if target.shots else None
            tape = qml.tape.QuantumScript([trial], [qml.expval(qml.Z(labels[0]))], shots, [])
            config = target.device.setup_execution_config(qml.devices.ExecutionConfig(), tape)
            (tape, *_), _ = target.device.preprocess_transforms(config)([tape])
            found = [(type(x), x.name, len(x.wires)) for x in tape.operations]
        except Exception:  # Each device refuses in its own way.
            found = []
        target.supported[key] = key in found
    return target.supported[key]


def _carriers(op: Any, traced: list[int]) -> list[_Carrier] | None:
    """A row for each traced parameter, or None where a decomposition has better shift rules."""
    if not traced:
        return []
    if isinstance(op, qml.GlobalPhase):  # Its frequency is 1 under a control.
        return [_Carrier(DEVICE_ANGLES[min(DEVICE_ANGLES)].name)]
    if not isinstance(op, qml.operation.Channel):
        try:
            found = [_angle_carrier(_frequencies(op)[k]) for k in traced]
        except (AttributeError, qml.exceptions.ParameterFrequenciesUndefinedError):
            found = [None]
        if None not in found:
            return [carrier for carrier in found if carrier]
        if op.has_decomposition or isinstance(op, qml.ops.SymbolicOp):
            return None
    return [_Carrier(DEVICE_NUMBER.name)] * len(traced)


def _frequencies(op: Any) -> list[Any]:
    if type(op) in (qml.ops.Prod, qml.ops.ChangeOpBasis):
        return [found for part in op.operands if part.data for found in _frequencies(part)]
    return list(op.parameter_frequencies)


def _is_a_root(op: Any) -> bool:
    """PennyLane gives it the frequencies of a rotation, but it jumps at its cut."""
    return isinstance(op, qml.ops.Pow) and (is_traced(op.z) or bool(np.any(op.z % 1)))


def _angle_carrier(frequencies: Any) -> _Carrier | None:
    lowest = float(min(frequencies, default=1))
    harmonics = np.array(frequencies) / lowest
    if not np.allclose(harmonics, np.round(harmonics), rtol=0, atol=1e-12) or lowest * 64 % 1:
        return None  # PennyLane rounds frequencies, so only round ones are exact.
    rows = (row for count, row in DEVICE_ANGLES.items() if count >= max(harmonics, default=1))
    return next((_Carrier(row.name, lowest) for row in rows), None)
