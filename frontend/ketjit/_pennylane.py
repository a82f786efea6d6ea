"""Every private name of PennyLane that ketjit uses, and the two places where it is patched."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import pennylane as qml
from pennylane.ops.mid_measure.mid_measure import _measure_impl
from pennylane.ops.op_math.adjoint import create_adjoint_op
from pennylane.ops.op_math.controlled import create_controlled_op

plain_adjoint, plain_ctrl, plain_measure = create_adjoint_op, create_controlled_op, _measure_impl


def shots_of(qnode: Any, kwargs: dict[str, Any]) -> Any:
    """Takes the keyword `shots` out of a call, unless it is the circuit's own."""
    return qnode._get_shots(kwargs)


def wire_order(tape: Any) -> list[Hashable]:
    """The order of the wires on a device that names none."""
    mapping = tape._get_standard_wire_map()
    return sorted(tape.wires) if mapping is None else list(mapping)


def sample_dtype(measurement: Any) -> Any:
    return measurement._dtype


def takes_snapshots(device: Any) -> bool:
    return bool(getattr(getattr(device, "_debugger", None), "active", False))


def intercept_qnode_calls(active: Callable[[], bool], call: Callable[..., Any]) -> None:
    """PennyLane hands its loops and derivatives to a compiler, but not the call of a QNode."""
    original = qml.QNode.__call__

    @functools.wraps(original)
    def intercepted(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call(self, args, kwargs) if active() else original(self, *args, **kwargs)

    qml.QNode.__call__ = intercepted


class _Queues(threading.local):
    def __init__(self) -> None:
        self.stack: list[Any] = []


def _stop_recording(cls: Any) -> Iterator[None]:
    previous, cls._queues.stack = cls._queues.stack, []
    try:
        yield
    finally:
        cls._queues.stack = previous


def make_queuing_thread_local() -> None:
    """PennyLane keeps one stack of queues, which would mix the gates of several threads."""
    manager = qml.QueuingManager
    queues = manager._queues = _Queues()
    queues.stack = manager._active_contexts
    manager.add_active_queue = staticmethod(lambda queue: queues.stack.append(queue))
    manager.remove_active_queue = staticmethod(lambda: queues.stack.pop())
    manager.recording = staticmethod(lambda: bool(queues.stack))
    manager.active_context = staticmethod(lambda: queues.stack[-1] if queues.stack else None)
    # Many of PennyLane's functions are decorated with it already, and hold on to this function.
    manager.stop_recording.__wrapped__.__code__ = _stop_recording.__code__
