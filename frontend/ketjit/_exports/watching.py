"""Calls a compiled function so that its circuits are seen, and give zeros for their results.

A closed circuit is read from its IR. Any other needs its classical code, so it runs on a device
that only records.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import numpy as np
from jaxlib.mlir import ir

import ketjit_runtime
from ketjit._base import faults
from ketjit._base.errors import CompileError
from ketjit._base.jaxpr_tools import is_traced
from ketjit._exports.carriers import Carriers
from ketjit._staging.settings import RunSettings
from ketjit_mlir import circuits
from ketjit_mlir.contract import Fault
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.export.flat import ClosedProgram, NeedsRuntime
from ketjit_mlir.hardware.machine import Machine, machine_of
from ketjit_mlir.passes.light_cone import LightCone
from ketjit_mlir.passes.remove_branching import RemoveBranching
from ketjit_mlir.simulators import DEVICE
from ketjit_runtime.circuits import Circuit
from ketjit_runtime.devices import Registration, Role

_T = TypeVar("_T")
_MOST_KEPT_ELEMENTS = 1 << 20
_MOST_RUNS = 100_000
_ENDLESS = (
    f"This call runs more than {_MOST_RUNS:,} circuits. Nothing is simulated and every "
    "result is 0, so a loop that waits for a result may never end. Inspect the QNode by itself."
)


@dataclass(frozen=True)
class Seen:
    """A run of a QNode. The `device` is the one that the passes have left."""

    site: str
    labels: Sequence[Hashable]
    device: Device
    machine: Machine | None


@dataclass(frozen=True)
class Read(Seen):
    program: ClosedProgram
    rows: int
    banks: Sequence[np.ndarray]

    def batch(self) -> Iterator[list[np.ndarray]]:
        for row in range(self.rows):
            yield [bank[row % len(bank)] for bank in self.banks]


@dataclass(frozen=True)
class Recorded(Seen):
    """The first readout of a branch has all the wires, and any others those measured at the end."""

    branches: list[Circuit]
    carriers: Carriers


def inspect_call(
    jit: Callable[..., Any],
    args: Any,
    kwargs: Any,
    role: Role,
    use: Callable[[list[Seen]], _T],
    with_values: bool = False,
) -> _T:
    """What `use` makes of the runs of one call. `jit(**changes)` compiles with other options."""
    if any(is_traced(leaf) for leaf in jax.tree.leaves((args, kwargs))):
        raise TypeError("Circuits can be inspected only for concrete arguments.")
    if any(map(_torch_tracks, jax.tree.leaves((args, kwargs)))):
        args, kwargs = jax.tree.map(lambda x: x.detach() if _torch_tracks(x) else x, (args, kwargs))
    try:
        return use(Watcher(role, with_values, reads=True).watch(jit, args, kwargs))
    except NeedsRuntime:
        pass
    return use(Watcher(role, with_values, reads=False).watch(jit, args, kwargs))


def _torch_tracks(leaf: object) -> bool:
    return hasattr(leaf, "detach") and bool(getattr(leaf, "requires_grad", False))


class Watcher:
    def __init__(self, role: Role, with_values: bool, reads: bool) -> None:
        self.role, self.with_values, self.reads = role, with_values, reads
        self.only_counts = reads and role is Role.SEES_ZEROS
        self._runs: list[Seen] = []

    def redirect(self, settings: RunSettings, labels: Sequence[Hashable]) -> RunSettings:
        observer = _Observer(self, settings.site, labels)
        # The reader of a circuit may measure any wire, so no gate lies outside its light cone.
        # A target's circuit is counted as it is exported.
        has_target = settings.machine and not settings.machine.lenient
        keeps_all = self.role is Role.SEES_ALL or has_target
        # Removing branches serves only a simulation.
        skipped = (RemoveBranching, LightCone) if keeps_all else (RemoveBranching,)
        passes = tuple(item for item in settings.passes if not isinstance(item, skipped))
        return dataclasses.replace(
            settings, passes=passes, registration=observer.recorder, observer=observer
        )

    def add(self, run: Seen) -> None:
        self._runs.append(run)
        if len(self._runs) > _MOST_RUNS:
            raise CompileError(_ENDLESS)

    def watch(self, jit: Callable[..., Any], args: Any, kwargs: Any) -> list[Seen]:
        compiled = jit(watcher=self)
        try:
            # The arguments become constants, so that static ones pass through.
            jax.block_until_ready(jax.jit(lambda: _small(compiled(*args, **kwargs)))())
        except jax.errors.JaxRuntimeError as error:
            if len(self._runs) > _MOST_RUNS:
                raise CompileError(_ENDLESS) from None
            if ketjit_runtime.fault_of(error) == Fault.EXPORT_LIMIT:
                raise CompileError(str(error).partition(": ")[2]) from None
            faults.translate(error)
            raise
        else:
            return list(self._runs)
        finally:
            self._runs.clear()  # JAX's caches may keep the program, and with it this list.


class _Observer:
    """For one QNode in one trace."""

    def __init__(self, watcher: Watcher, site: str, labels: Sequence[Hashable]) -> None:
        self._watcher, self._place, self.only_counts = watcher, (site, labels), watcher.only_counts
        self._compiled: tuple[Device, Machine | None] = Device(0), None
        self._carriers = Carriers()
        self.recorder = Registration("that records circuits", self._record, role=watcher.role)

    def _record(self, branches: list[Circuit]) -> None:
        self._watcher.add(Recorded(*self._place, *self._compiled, branches, self._carriers))

    def take(self, module: ir.Module) -> Callable[[int, Sequence[np.ndarray]], None] | None:
        """The device changes last, so that the passes do what they would do for the real one."""
        (circuit,) = circuits.circuits(module).values()
        self._compiled = device, machine = circuits.device_of(circuit), machine_of(circuit)
        if self._watcher.reads and circuits.is_closed(circuit):
            program = ClosedProgram.of(circuit)
            return lambda rows, banks: self._watcher.add(
                Read(*self._place, device, machine, program, rows, banks[: program.banks])
            )
        if self._watcher.role is Role.SEES_ALL:
            self._carriers = Carriers()
            self._carriers.add_to(circuit, self._watcher.with_values)
        changed = dataclasses.replace(
            device, number=self.recorder.number, simulator=DEVICE.name, shards=0
        )
        circuits.set_device(circuit, changed)
        return None


def _small(results: Any) -> list[Any]:
    """Results that keep the circuits in the program, and need no room for a whole state."""
    leaves = jax.tree.leaves(results)
    return [x[(0,) * x.ndim] if x.size > _MOST_KEPT_ELEMENTS else x for x in leaves]
