"""Every private name of PennyLane that ketjit uses, and the places where it is patched."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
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


def is_transformed(device: Any) -> bool:
    """PennyLane makes a class for each device with a transform, inside a function."""
    cls = type(device)
    return cls.__module__ == qml.devices.Device.__module__ and hasattr(cls, "original_device")


@contextlib.contextmanager
def without_cached_eigenbases(composites: Sequence[Any]) -> Iterator[None]:
    """PennyLane keeps them by a hash that does not tell large matrices apart."""
    keys = [op.hash for op in composites]

    def forget() -> None:
        for op, key in zip(composites, keys):
            op._eigs.pop(key, None)

    forget()
    try:
        yield
    finally:
        forget()


def intercept_qnode_calls(active: Callable[[], bool], call: Callable[..., Any]) -> None:
    """PennyLane hands its loops and derivatives to a compiler, but not the call of a QNode."""
    original = qml.QNode.__call__

    @functools.wraps(original)
    def intercepted(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call(self, args, kwargs) if active() else original(self, *args, **kwargs)

    qml.QNode.__call__ = intercepted


def quicken_powers(active: Callable[[], bool]) -> None:
    """PennyLane's `Pow` multiplies the Pauli words of its base once for each factor."""
    original = qml.ops.Pow.__init__

    @functools.wraps(original)
    def init(self: Any, /, base: Any = None, z: Any = 1, id: Any = None) -> None:
        if not (isinstance(z, int) and z > 64 and active() and base.pauli_rep):
            return original(self, base, z, id)
        original(self, base, 1, id)
        self.hyperparameters["z"], self.scalar, self._name = z, z, f"{base.name}**{z}"
        for bit in f"{z:b}"[1:] if self._pauli_rep else ():
            self._pauli_rep = self._pauli_rep @ self._pauli_rep
            if bit == "1":
                self._pauli_rep = self._pauli_rep @ base.pauli_rep

    qml.ops.Pow.__init__ = init


class _Queues(threading.local):
    """PennyLane's one stack of queues, or this thread's own while it works for ketjit."""

    own: list[Any] | None = None

    @property
    def stack(self) -> list[Any]:
        return qml.QueuingManager._active_contexts if self.own is None else self.own

    @stack.setter
    def stack(self, queues: list[Any]) -> None:
        if self.own is None:
            qml.QueuingManager._active_contexts = queues
        else:
            self.own = queues


_queues = _Queues()


@contextlib.contextmanager
def own_queues() -> Iterator[None]:
    """Keeps this thread's gates apart from those of the others."""
    if _queues.own is not None:
        yield
        return
    _queues.own = []
    try:
        yield
    finally:
        _queues.own = None


def _stop_recording(cls: Any) -> Iterator[None]:
    previous, cls._queues.stack = cls._queues.stack, []
    try:
        yield
    finally:
        cls._queues.stack = previous


def allow_own_queues() -> None:
    manager = qml.QueuingManager
    queues = manager._queues = _queues
    manager.add_active_queue = staticmethod(lambda queue: queues.stack.append(queue))
    manager.remove_active_queue = staticmethod(lambda: queues.stack.pop())
    manager.recording = staticmethod(lambda: bool(queues.stack))
    manager.active_context = staticmethod(lambda: queues.stack[-1] if queues.stack else None)
    # Many of PennyLane's functions are decorated with it already, and hold on to this function.
    manager.stop_recording.__wrapped__.__code__ = _stop_recording.__code__


_IMPORTING_PROCESS = os.getpid()


def note_processes_of_devices() -> None:
    """Lets a device tell whether its generator is a copy of another process's."""
    original = qml.devices.Device.__init__

    @functools.wraps(original)
    def init(self: Any, /, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self._ketjit_process = os.getpid()

    qml.devices.Device.__init__ = init


def is_from_another_process(device: Any) -> bool:
    return getattr(device, "_ketjit_process", _IMPORTING_PROCESS) != os.getpid()


def generator_of(device: Any) -> Any:
    return device._rng


def key_of(device: Any) -> Any:
    """The JAX key that a built-in device was given as its seed, or None."""
    return getattr(device, "_prng_key", None)
