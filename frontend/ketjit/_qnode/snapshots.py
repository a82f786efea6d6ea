"""`qml.snapshots`: which snapshots share a run, and the dictionary of their results."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import pennylane as qml
from pennylane.measurements import CountsMP, MeasurementProcess, SampleMP, StateMP
from pennylane.operation import Operator

from ketjit._base.errors import located
from ketjit._base.tracing_state import is_tracing
from ketjit._capture import subclasses
from ketjit._capture.builder import Marker
from ketjit._compat import pennylane_internals
from ketjit._qnode.shadows import is_shadow

Tag = str | int
_MEASURING = qml.ops.MidMeasure, qml.Projector, qml.allocation.Allocate


class Run(NamedTuple):
    """Snapshots share a run if these agree."""

    shots: int
    copy: int  # The position in a vector of shots.
    measurements: int  # How many operators that measure come before them.
    kinds: frozenset[str]  # What their results would impose on any others.


@dataclass(frozen=True, eq=False)
class Snapshot:
    tag: Tag
    measurement: MeasurementProcess
    shots: qml.measurements.Shots
    position: int  # How many operators come before it.
    measurements: int
    site: str


@dataclass(frozen=True)
class SnapshotTape:
    """A tape's snapshots, and the tape without them."""

    tape: qml.tape.QuantumScript
    snapshots: list[Snapshot]
    measurements: int
    shifts: bool  # Whether derivatives come from the shift rule.

    @staticmethod
    def of(tape: qml.tape.QuantumScript, sites: Sequence[str], shifts: bool) -> SnapshotTape:
        others: list[Operator] = []
        found: list[Snapshot] = []
        measurements = 0
        for op, site in zip(tape.operations, sites):
            base = op
            while isinstance(base, qml.ops.Adjoint | qml.ops.Controlled):
                base = base.base
            if not isinstance(base, qml.Snapshot):
                others.append(op)
                measurements += _measures(op)
                continue
            if isinstance(base.tag, int):
                raise ValueError(located("the tag of a Snapshot must be a string.", site))
            measurement, shots = (base.hyperparameters[x] for x in ("measurement", "shots"))
            tag = len(found) if base.tag is None else base.tag
            shots = tape.shots if shots == "workflow" else shots
            found.append(Snapshot(tag, measurement, shots, len(others), measurements, site))
        return SnapshotTape(tape.copy(operations=others), found, measurements, shifts)

    def _run(self, measured: Iterable[MeasurementProcess], shots: int, copy: int, n: int) -> Run:
        return Run(shots, copy, n, frozenset(self._kind(m, n) for m in measured))

    def _kind(self, measurement: MeasurementProcess, measurements: int) -> str:
        """Samples have no derivative. Nor has a state by shifts, and it follows only one branch."""
        if is_shadow(measurement):
            return "shadow"
        if isinstance(measurement, SampleMP | CountsMP):
            return "samples"
        return "state" if type(measurement) is StateMP and (self.shifts or measurements) else ""

    def runs_of(self, snapshot: Snapshot) -> list[Run]:
        counts = enumerate(list(snapshot.shots) or [0])
        return [self._run([snapshot.measurement], n, k, snapshot.measurements) for k, n in counts]

    def final_runs(self) -> list[Run]:
        counts = enumerate(list(self.tape.shots) or [0])
        return [self._run(self.tape.measurements, n, k, self.measurements) for k, n in counts]

    def until(self, snapshot: Snapshot, shots: int) -> qml.tape.QuantumScript:
        """The circuit that ends in the snapshot's measurement."""
        before = self.tape.operations[: snapshot.position]
        return self.tape.copy(
            operations=before, measurements=[snapshot.measurement], shots=shots or None
        )


def _measures(op: Operator) -> bool:
    return any(
        not part.inner or any(map(_measures, part.inner))
        if isinstance(part, Marker)
        else isinstance(part, _MEASURING)
        for part in subclasses.parts_of(op)
    )


class Snapshots(dict[Tag, Any]):
    """A dictionary that keeps its order through JAX, which would sort the keys of a plain one."""


def _can_be_plain(tags: Iterable[Tag]) -> bool:
    """JAX cannot sort numbers among strings."""
    return all(isinstance(tag, str) for tag in tags)


def _order_of_leaves(tags: Iterable[Tag]) -> list[Tag]:
    """That of a plain dictionary, which may be flattened in its place."""
    return sorted(tags) if _can_be_plain(tags) else list(tags)


def _take_apart(found: Snapshots) -> tuple[list[tuple[Any, Any]], tuple[Tag, ...]]:
    return [(jax.tree_util.DictKey(x), found[x]) for x in _order_of_leaves(found)], tuple(found)


def _rebuild(tags: tuple[Tag, ...], values: Iterable[Any]) -> dict[Tag, Any]:
    """What leaves a compiled function is a plain dictionary if it can be, as PennyLane's is."""
    found = dict(zip(_order_of_leaves(tags), values))
    kind = dict if _can_be_plain(tags) and not is_tracing() else Snapshots
    return kind((tag, found[tag]) for tag in tags)


jax.tree_util.register_pytree_with_keys(Snapshots, _take_apart, _rebuild)
jax.export.register_pytree_node_serialization(
    Snapshots,
    serialized_name="ketjit.Snapshots",
    serialize_auxdata=lambda tags: json.dumps(tags).encode(),
    deserialize_auxdata=lambda text: tuple(json.loads(text)),
)


def are_asked_for(qnode: qml.QNode) -> bool:
    return _is_transformed(qnode) or pennylane_internals.debugger_of(qnode.device) is not None


def _is_transformed(qnode: qml.QNode) -> bool:
    """On a device without a debugger, `qml.snapshots` is a transform of the tape."""
    return any(b.tape_transform is qml.snapshots.tape_transform for b in qnode.compile_pipeline)


def delivered(qnode: qml.QNode, result: Any, taken: Iterable[tuple[Tag, Any]]) -> Any:
    """What the QNode returns. A debugger gets the snapshots, with a list for a shared tag."""
    if _is_transformed(qnode):
        return Snapshots([*taken, ("execution_results", result)])
    by_tag: dict[Tag, list[Any]] = {}
    for tag, value in taken:
        by_tag.setdefault(tag, []).append(value)
    keeps_all = qnode.device.name != "default.mixed"  # That one keeps only the last.
    found = Snapshots({tag: x if keeps_all and x[1:] else x[-1] for tag, x in by_tag.items()})
    pennylane_internals.debugger_of(qnode.device).snapshots = found
    return result
