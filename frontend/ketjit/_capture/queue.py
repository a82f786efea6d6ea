"""The queue of a circuit, of a loop's body, or of the classical code around them.

A queue is read only when its body has ended, since any later call may take an operator out of it.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, NamedTuple

import pennylane as qml
from jax.extend.core import get_opaque_trace_state
from pennylane.queuing import AnnotatedQueue, QueuingManager

from ketjit._base.errors import CompileError, located, user_frame, user_site
from ketjit._base.tracing_state import is_tracing
from ketjit._capture.target import CaptureTarget
from ketjit._compat.bytecode import drops_the_result
from ketjit._compat.frames import module_called_by
from ketjit._compat.pennylane_internals import own_queues

# The modules of `qml.RX(...)`, `adjoint` and `ctrl`. Others make operators for their own use.
_MAKERS_OF_OPERATORS = "capture_meta", "op_math.adjoint", "op_math.controlled", "modifiers"
_ALLOCATIONS = qml.allocation.Allocate, qml.allocation.Deallocate
_suspended = contextvars.ContextVar("suspended", default=False)
_inside_a_queue = contextvars.ContextVar("inside_a_queue", default=False)


class Entry(NamedTuple):
    op: Any
    site: str


def handles_pennylane_calls() -> bool:
    return is_tracing() and not _suspended.get()


@contextlib.contextmanager
def pennylane_calls_stay_plain() -> Iterator[None]:
    """Lets PennyLane's own `adjoint`, `cond` and the like do their work, and not call ours."""
    token = _suspended.set(True)
    try:
        yield
    finally:
        _suspended.reset(token)


@contextlib.contextmanager
def plain_pennylane() -> Iterator[None]:
    """For decompositions and transforms, which expect no compiler and must queue nothing."""
    with pennylane_calls_stay_plain(), own_queues(), QueuingManager.stop_recording():
        yield


class Queue(AnnotatedQueue):
    """`target` is None outside a QNode, where a `strict` queue refuses gates."""

    def __init__(self, target: CaptureTarget | None, strict: bool = True) -> None:
        super().__init__()
        self.target = target
        self.refuses_gates = strict and target is None
        self._parent = QueuingManager.active_context()
        self._trace = get_opaque_trace_state()

    # The base class holds a global lock meanwhile, which queues of one thread do not need.
    def __enter__(self) -> Queue:
        QueuingManager.add_active_queue(self)
        self._tokens = _suspended.set(False), _inside_a_queue.set(True)
        return self

    def __exit__(self, *exception: object) -> None:
        for token in self._tokens:
            token.var.reset(token)
        QueuingManager.remove_active_queue()

    def append(self, obj: Any, **info: Any) -> None:
        if self.refuses_gates and _is_bare_statement():
            raise outside_a_qnode(obj)
        if self.target and isinstance(obj, _ALLOCATIONS):
            self.target.allocator.note_queued(obj)
        super().append(obj, site=user_site(), foreign=get_opaque_trace_state() != self._trace)

    def remove(self, obj: Any) -> None:
        if obj in self:
            super().remove(obj)
        elif self._parent is not None:
            self._parent.remove(obj)

    def operators(self) -> list[Entry]:
        if self.target:
            self.target.allocator.lent()
        entries = []
        for op, info in self.items():
            if isinstance(op, qml.measurements.MeasurementProcess):
                continue
            if info["foreign"]:
                raise CompileError(
                    located(
                        f"{_name(op)} is inside a JAX transform such as lax.scan, lax.cond, "
                        "jax.vmap or jax.jit, which would apply it exactly once. Use "
                        "ketjit.for_loop, ketjit.while_loop or ketjit.cond, or a plain function.",
                        info["site"],
                    )
                )
            entries.append(Entry(op, info["site"]))
        return entries


def outside_a_qnode(op: Any) -> CompileError:
    problem = f"{_name(op)} is outside a QNode, where it does nothing."
    return CompileError(
        located(f"{problem} Put it in a function that is decorated with qml.qnode.")
    )


def _name(obj: Any) -> str:
    return str(getattr(obj, "name", type(obj).__name__))


def _is_bare_statement() -> bool:
    """Whether the user's code makes an operator and drops it. One that it keeps may be of use."""
    user = user_frame()
    if user is None or not module_called_by(user).endswith(_MAKERS_OF_OPERATORS):
        return False
    return drops_the_result(user)


def current_target() -> CaptureTarget | None:
    """The QNode whose gates are being queued, unless PennyLane is queuing them for itself."""
    return getattr(QueuingManager.active_context(), "target", None)


def pennylane_is_queuing() -> bool:
    return QueuingManager.recording() and not isinstance(QueuingManager.active_context(), Queue)


def recording_is_stopped() -> bool:
    """Whether PennyLane has set aside the queue of the function that is being traced."""
    return _inside_a_queue.get() and not QueuingManager.recording()
