"""What is taken from PennyLane: rules for gates, and algorithms for matrices and for T gates.

PennyLane is imported when it is first needed, since that takes seconds and other passes do without.
"""

from __future__ import annotations

import contextlib
import importlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ketjit_mlir.gates import GATES, PAULI_LETTERS, Kind
from ketjit_mlir.hardware import steps
from ketjit_mlir.hardware.steps import Rule, Shape, Step

_PROBES = 0.25, 0.75


class _NoGates(Exception):
    """An operator is no product of the table's gates, as a measurement or a work wire is not."""


@contextlib.contextmanager
def _pennylane() -> Iterator[Any]:
    qml = importlib.import_module("pennylane")
    with qml.QueuingManager.stop_recording(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield qml


def _steps_of(qml: Any, ops: Iterable[Any]) -> Rule:
    return tuple(one for op in ops for one in _steps_of_one(qml, op))


def _steps_of_one(qml: Any, op: Any) -> Rule:
    info = GATES.get(op.name) if type(op) is getattr(qml, op.name, None) else None
    if info and (info.has_angle or info.kind is Kind.FIXED):
        wires = tuple(op.wires) if info.wires != 0 else ()
        word = op.hyperparameters.get("pauli_word", "Z" * len(wires)) if info.has_digits else ""
        shape = Shape(op.name, len(wires), tuple(map(PAULI_LETTERS.index, word)))
        return (Step(shape, wires, 0.0, float(op.data[0]) if info.has_angle else 0.0),)
    if isinstance(op, qml.ops.Adjoint):
        return steps.inverse(_steps_of_one(qml, op.base))
    if isinstance(op, qml.QubitUnitary) and len(op.wires) == 1:
        return steps.one_wire_steps(np.asarray(op.matrix()), op.wires[0])
    if not getattr(op, "has_decomposition", False):
        raise _NoGates
    return _steps_of(qml, op.decomposition())


def rules_for(shape: Shape) -> Iterator[Rule]:
    """Those that need no more wires. The angles of two calls give the slopes and the offsets."""
    with _pennylane() as qml:
        kind, wires = getattr(qml, shape.name), range(shape.size)
        if GATES[shape.name].has_angle:
            ops = [kind(angle, wires=wires) for angle in _PROBES]
        else:
            ops = [kind(wires=wires)]
        found = []
        for rule in qml.list_decomps(kind):
            given = ops[0].resource_params
            if rule.is_applicable(**given) and not rule.get_work_wire_spec(**given).total:
                with contextlib.suppress(_NoGates):
                    found.append([_steps_of(qml, _queued(qml, rule, op)) for op in ops])
    for first, *others in found:
        second = others[0] if others else first
        if [x[:2] for x in first] == [x[:2] for x in second]:
            yield tuple(map(_line_through, first, second))


def _queued(qml: Any, rule: Any, op: Any) -> list[Any]:
    with qml.queuing.AnnotatedQueue() as queue:
        rule(*op.data, wires=op.wires, **op.hyperparameters)
    return list(queue.queue)


def _line_through(first: Step, second: Step) -> Step:
    slope = round((second.offset - first.offset) / (_PROBES[1] - _PROBES[0]), 12)
    return first._replace(slope=slope, offset=first.offset - slope * _PROBES[0])


def flip(controls: Sequence[int], wire: int, spare: Sequence[int]) -> Rule:
    """X under many controls. The spare wires may be in any state, and get it back."""
    with _pennylane() as qml:
        op = qml.MultiControlledX([*controls, wire], work_wires=spare, work_wire_type="borrowed")
        return _steps_of(qml, op.decomposition())


def synthesise(matrix: np.ndarray, size: int) -> Rule:
    """Gates for a constant matrix. Near a special one they may be wrong."""
    with _pennylane() as qml, np.errstate(all="ignore"):
        return _steps_of_one(qml, qml.QubitUnitary(matrix, range(size)))


def ross_selinger(angle: float, precision: float) -> Rule:
    """Clifford and T gates for RZ, up to a phase. Where the search fails, they are wrong."""
    with _pennylane() as qml:
        found = qml.ops.rs_decomposition(qml.RZ(angle, 0), precision, max_search_trials=60)
        return tuple(one for one in _steps_of(qml, found) if one.wires)
