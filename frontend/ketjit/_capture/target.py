"""The device of a QNode that is being traced, and its wires."""

from __future__ import annotations

import numbers
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pennylane.wires import DynamicWire

from ketjit._base.errors import CompileError, located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.tracing_state import Options
from ketjit._capture.allocation import Allocator
from ketjit._capture.edges import Edges
from ketjit._compat import pennylane_internals
from ketjit_mlir.contract import Role
from ketjit_mlir.simulators import (
    BUILT_IN,
    DENSITY,
    DEVICE,
    MPS,
    STABILIZER,
    STATE_VECTOR,
    XLA,
    Feature,
    Simulator,
)

_BUILT_IN = {
    "default.qubit": STATE_VECTOR,
    "lightning.qubit": STATE_VECTOR,
    "default.mixed": DENSITY,
    "default.clifford": STABILIZER,
    "default.tensor": MPS,
}
# The light cone needs known wires. On a larger state, a gate takes far longer to run than to trace.
_MOST_WIRES_WITH_LOOPS = 26
_MOST_ITERATIONS_FOR_A_CONE = 20_000


class NeedsUnrolling(CompileError):
    """The circuit may compile if its loops run in Python, so that their indices are known."""


class HoldsSnapshot(NeedsUnrolling):
    """Each step of the loops around a snapshot has a result of its own."""


class NeedsOwnDevice(Exception):
    """Only the device itself knows what it gives for this circuit."""


def is_built_in(device: Any, options: Options) -> bool:
    # A subclass may behave otherwise than the device whose name it keeps.
    own = type(device).__module__.startswith(("pennylane.", "pennylane_lightning."))
    # The method "tn" contracts a whole network, which reaches circuits that no simulator here does.
    if own and getattr(device, "method", None) == "tn" and not options.simulator:
        return False
    # The tracker of default.clifford counts what the device itself runs.
    is_tracked = _BUILT_IN.get(device.name) is STABILIZER and device.tracker.active
    return options.builtin_devices and own and device.name in _BUILT_IN and not is_tracked


def _is_made_from_a_tracer(label: Hashable) -> bool:
    """A tuple may hold a traced value, and a string its text, such as `JitTracer(int64[])`."""
    if isinstance(label, tuple):
        return any(is_traced(part) or _is_made_from_a_tracer(part) for part in label)
    return isinstance(label, str) and bool(re.search(r"Tracer[(<]~?\w+\[", label))


@dataclass
class CaptureTarget:
    device: Any
    options: Options
    shots: bool
    unrolling: float  # How many more iterations of loops of known length may run in Python.
    rewrite_body: Callable[[list[Any], Any], list[Any]]  # Applies the transforms, for a builder.
    batch_index: Any = None
    computes_wires: bool = False
    open_modifiers: int = 0  # The calls of `adjoint` and `ctrl` whose functions are being traced.
    indices: dict[Hashable, int] = field(init=False)
    allocator: Allocator = field(default_factory=Allocator)
    unreturned: list[Any] = field(default_factory=list)  # Results that only make a run happen.
    edges: Edges = field(default_factory=Edges)
    guards: list[Any] = field(default_factory=list)  # For each run to keep.
    has_own_pass: bool = (
        False  # It expects the gates of the table, with angles that are not scaled.
    )
    takes_whole_operators: bool = False
    whole_operators: list[Any] = field(default_factory=list)
    # Under `qml.snapshots`, the tag and the result of each one that has been taken.
    snapshots: list[tuple[str | int, Any]] | None = None
    has_readout_error: bool = True  # A snapshot has none.
    supported: dict[tuple[type, str, int], bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.indices = {label: k for k, label in enumerate(self.device.wires or ())}
        if (
            self.built_in
            and len(self.indices) * self.simulator.bits_per_wire > _MOST_WIRES_WITH_LOOPS
        ):
            self.unrolling = max(self.unrolling, _MOST_ITERATIONS_FOR_A_CONE)

    def unrolls(self, iterations: int) -> bool:
        allowed = 0 < self.unrolling >= iterations
        self.unrolling -= allowed * iterations
        return allowed

    @property
    def built_in(self) -> bool:
        return is_built_in(self.device, self.options)

    @property
    def gives_density(self) -> bool:
        """Whether `qml.state` is a density matrix on this device."""
        return _BUILT_IN.get(self.device.name) is DENSITY

    @property
    def simulator(self) -> Simulator:
        """The one that was asked for, or else the costliest that the device may need."""
        if not self.built_in:
            return DEVICE
        if self.options.shard_state is not None:
            return XLA  # Whichever kernels a shard runs, it takes the same circuits.
        return BUILT_IN.get(self.options.simulator or "") or _BUILT_IN[self.device.name]

    @property
    def own_method(self) -> str:
        """The name of the simulator that is like the device, if it is built in."""
        return _BUILT_IN[self.device.name].name if self.built_in else ""

    @property
    def exact(self) -> bool:
        return self.built_in and not self.shots

    @property
    def takes_any_matrix(self) -> bool:
        """Whether a matrix is applied as it is, unitary or not, and has a derivative."""
        return self.exact and not self.options.target

    @property
    def single(self) -> bool:
        if self.options.precision is not None:
            return self.options.precision == "single"
        return np.dtype(getattr(self.device, "c_dtype", complex)) == np.complex64

    @property
    def readout_error(self) -> float:
        applies = self.built_in and self.has_readout_error
        return (getattr(self.device, "readout_err", None) or 0.0) if applies else 0.0

    def obstacle_to(self, feature: Feature) -> str:
        """What will get the circuit and lacks the feature, if anything."""
        if self.options.watcher and self.options.watcher.role == Role.SEES_ALL:
            return "an export"
        if self.options.target:
            return "a target"
        if self.has_own_pass and feature is Feature.EXCITATIONS:
            return "a pass of your own"
        if feature in self.simulator.features:
            return ""
        return f"the simulator '{self.simulator.name}'" if self.built_in else self.simulator.noun

    def wire_order(self, tape: Any) -> list[Hashable]:
        """The wires of a measurement that names none."""
        if self.device.wires is not None:
            return list(self.device.wires)
        return pennylane_internals.wire_order(self.allocator.outline(tape))

    def index(self, label: Hashable, user: str, site: str) -> int:
        if isinstance(label, DynamicWire):
            label = self.allocator.label_of(label, user, site)
        if self.allocator.is_hidden and label in self.allocator.wires:
            return self.indices.setdefault(label, len(self.indices))
        if label not in self.indices and _is_made_from_a_tracer(label):
            message = f"a wire label of {user} is made from a traced value. Use an integer."
            raise NeedsUnrolling(located(message, site))
        if self.device.wires is None:
            return self.indices.setdefault(label, len(self.indices))
        if label not in self.indices:
            labels = list(self.indices)
            counted = labels == list(range(len(labels)))
            wires = f"0 to {len(labels) - 1}" if counted else repr(labels)
            shown = int(label) if isinstance(label, np.integer) else label
            message = f"{user} acts on wire {shown!r}, but the device has wires {wires}."
            raise CompileError(located(message, site))
        return self.indices[label]

    def note_computed_wire(self, user: str, site: str) -> None:
        if self.device.wires is None:
            problem = "the device names no wires. Give it some, as in qml.device(..., wires=4)."
        elif not self.computes_wires and not self._has_integer_labels():
            problem = "the device has labels that are not integers."
        else:
            self.computes_wires = True
            return
        raise NeedsUnrolling(located(f"{user} acts on a traced wire, but {problem}", site))

    def _has_integer_labels(self) -> bool:
        return all(isinstance(label, numbers.Integral) for label in self.indices)

    def integer_labels(self) -> tuple[int, ...]:
        """What computed wires call each wire, unless that is its position."""
        labels: list[Any] = list(self.indices)
        plain = not self.computes_wires or labels == list(range(len(labels)))
        return () if plain else tuple(map(int, labels))
