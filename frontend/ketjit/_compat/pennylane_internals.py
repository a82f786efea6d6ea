"""The private names of PennyLane that ketjit uses."""

from __future__ import annotations

import contextlib
import copy
import os
import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import pennylane as qml
from pennylane.debugging.snapshot import _add_snapshot_tags
from pennylane.ops.mid_measure.mid_measure import _measure_impl
from pennylane.ops.op_math.adjoint import create_adjoint_op
from pennylane.ops.op_math.controlled import create_controlled_op

plain_adjoint, plain_ctrl, plain_measure = create_adjoint_op, create_controlled_op, _measure_impl
add_snapshot_tags = _add_snapshot_tags


class DrawnSeed(int):
    """The seed that PennyLane draws for a classical shadow that is given none."""


def shots_of(qnode: Any, kwargs: dict[str, Any]) -> Any:
    """Takes the keyword `shots` out of a call, unless it is the circuit's own."""
    return qnode._get_shots(kwargs)


def with_argnums(qnode: Any, argnums: Any) -> Any:
    """The QNode, with these `argnums` for its last transform."""
    changed = copy.copy(qnode)
    last = changed.compile_pipeline.pop()
    return last._transform(changed, *last.args, **{**last.kwargs, "argnums": argnums})


def wire_order(tape: Any) -> list[Hashable]:
    """The order of the wires on a device that names none."""
    # A list of traced bits has no wires to ask for. Their measurements are among the operations.
    tape = tape.copy(measurements=[m for m in tape.measurements if not isinstance(m.mv, list)])
    mapping = tape._get_standard_wire_map()
    return sorted(tape.wires) if mapping is None else list(mapping)


def sample_dtype(measurement: Any) -> Any:
    return measurement._dtype


def debugger_of(device: Any) -> Any:
    """What collects the device's snapshots, while `qml.snapshots` calls a QNode."""
    debugger = getattr(device, "_debugger", None)
    return debugger if getattr(debugger, "active", False) else None


def qnode_of_snapshots(fn: Any) -> Any:
    """The QNode inside a function that `qml.snapshots` has made, or None for any other."""
    if getattr(fn, "__qualname__", None) != "snapshots_qnode.<locals>.get_snapshots":
        return None
    return fn.__closure__[fn.__code__.co_freevars.index("qnode")].cell_contents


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


class _Queues(threading.local):
    """PennyLane's one stack of queues, or this thread's own while it works for ketjit."""

    own: list[Any] | None = None

    @property
    def stack(self) -> list[Any]:
        return qml.QueuingManager._active_contexts if self.own is None else self.own

    @stack.setter
    def stack(self, stack: list[Any]) -> None:
        if self.own is None:
            qml.QueuingManager._active_contexts = stack
        else:
            self.own = stack


queues = _Queues()


@contextlib.contextmanager
def own_queues() -> Iterator[None]:
    """Keeps this thread's gates apart from those of the others."""
    if queues.own is not None:
        yield
        return
    queues.own = []
    try:
        yield
    finally:
        queues.own = None


_IMPORTING_PROCESS = os.getpid()


def is_unseeded(device: qml.devices.Device) -> bool:
    return getattr(device, "_ketjit_unseeded", False)


def is_from_another_process(device: Any) -> bool:
    return getattr(device, "_ketjit_process", _IMPORTING_PROCESS) != os.getpid()


def generator_of(device: Any) -> Any:
    """It is None for a device that takes no seed."""
    return getattr(device, "_rng", None)


def bond_limits_of(device: Any) -> tuple[Any, Any]:
    """The `max_bond_dim` and the `cutoff` of `default.tensor`. Each is None if it has none."""
    if getattr(device, "method", None) != "mps":
        return None, None
    return getattr(device, "_max_bond_dim", None), getattr(device, "_cutoff", None)


def key_of(device: Any) -> Any:
    """The JAX key that a built-in device was given as its seed, or None."""
    return getattr(device, "_prng_key", None)


def with_pipeline(qnode: qml.QNode, transforms: Sequence[Any]) -> qml.QNode:
    changed = copy.copy(qnode)
    changed._compile_pipeline = qml.CompilePipeline(list(transforms))
    return changed
