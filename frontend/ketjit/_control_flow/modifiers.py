"""`adjoint` and `ctrl`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import pennylane as qml

from ketjit._base.errors import located, user_site
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.wrappers import Function, wraps
from ketjit._capture.builder import Marker
from ketjit._capture.queue import Entry, Queue, current_target, pennylane_calls_stay_plain
from ketjit._capture.target import CaptureTarget
from ketjit._compat import pennylane_internals
from ketjit._control_flow.bodies import is_operator
from ketjit._control_flow.operations import StandIn
from ketjit._operators.markers import Group


def adjoint(f: Any, lazy: bool = True) -> Any:
    """The inverse of an operator, or a function that applies the inverse of what `f` applies.

    The classical code of `f` runs forwards, so its loops may carry values and have traced lengths.
    """

    def invert(entries: list[Entry]) -> list[Any]:
        with pennylane_calls_stay_plain():
            if _has_markers(entries):
                return [qml.ops.Adjoint(Group(entries))]
            return [pennylane_internals.plain_adjoint(op, lazy) for op, _ in reversed(entries)]

    return _modify("adjoint", f, invert)


def ctrl(
    f: Any,
    control: Any,
    control_values: Any = None,
    work_wires: Any = None,
    work_wire_type: str = "borrowed",
) -> Any:
    """An operator or a function that acts only where each control has its value, by default 1.

    The wires and the values may be traced.
    """
    controls = list(qml.wires.Wires(control))
    if control_values is None:
        values = [True] * len(controls)
    else:
        listed = isinstance(control_values, list | tuple) or np.ndim(control_values)
        values = list(control_values) if listed else [control_values]
    if len(values) != len(controls):
        message = f"ctrl has {len(controls)} control wires, but {len(values)} control values."
        raise ValueError(located(message))

    def control_all(entries: list[Entry]) -> list[Any]:
        wires = [wire for op, _ in entries for wire in op.wires]
        traced = any(map(is_traced, (*controls, *values, *wires)))
        if traced or _has_markers(entries):
            return [Group(entries, controls, values)]
        bits = list(map(bool, values))
        with pennylane_calls_stay_plain():
            return [
                pennylane_internals.plain_ctrl(op, controls, bits, work_wires, work_wire_type)
                for op, _ in entries
            ]

    return _modify("ctrl", f, control_all)


def _modify(name: str, f: Any, change: Callable[[list[Entry]], list[Any]]) -> Any:
    if isinstance(f, StandIn):
        for op, _ in f.entries:
            qml.QueuingManager.remove(op)
        return StandIn([Entry(op, user_site()) for op in change(f.entries)])
    if isinstance(f, qml.operation.Operator):
        qml.QueuingManager.remove(f)
        return change([Entry(f, user_site())])[0]
    if not callable(f):
        raise TypeError(located(f"{name} takes an operator or a function, not {type(f).__name__}."))
    fn: Function = f

    @wraps(fn)
    def modified(*args: Any, **kwargs: Any) -> Any:
        target = current_target()
        with _modified_queue(target) if target else qml.queuing.AnnotatedQueue() as queue:
            fn(*args, **kwargs)
        if any(isinstance(op, qml.measurements.MeasurementProcess) for op in queue.queue):
            raise ValueError(located(f"a measurement such as qml.expval cannot be inside {name}."))
        for leaf in jax.tree.leaves((args, kwargs), is_leaf=is_operator):
            if is_operator(leaf):
                qml.QueuingManager.remove(leaf)
        ops = change(queue.operators() if target else [Entry(op, "") for op in queue.queue])
        return ops[0] if len(ops) == 1 else ops

    return modified


@contextlib.contextmanager
def _modified_queue(target: CaptureTarget) -> Iterator[Queue]:
    target.open_modifiers += 1
    try:
        with Queue(target) as queue:
            yield queue
    finally:
        target.open_modifiers -= 1


def _has_markers(entries: list[Entry]) -> bool:
    return any(isinstance(getattr(op, "base", op), Marker) for op, _ in entries)
