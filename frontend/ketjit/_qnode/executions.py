"""Runs a tape: one execution for each basis that its measurements need, and for each shot count."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.memory import require_room
from ketjit._capture.builder import Builder
from ketjit._capture.queue import Entry
from ketjit._capture.target import CaptureTarget
from ketjit._devices import register
from ketjit._measurements import measurements
from ketjit._measurements.measurements import Measured
from ketjit._measurements.readouts import Readouts
from ketjit._operators.operators import add_operators
from ketjit._qnode import qnode_options, shadows, targets
from ketjit._qnode.native_noise import NativeNoise
from ketjit._qnode.seeds import Keys, seed_of
from ketjit._qnode.snapshots import Run, Snapshot, SnapshotTape
from ketjit._staging.nodes import Execution
from ketjit._staging.settings import RunSettings
from ketjit_mlir.dialects import quantum
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.passes.gradient import ONE_BRANCH
from ketjit_mlir.simulators import DENSITY, STATE_VECTOR, Feature

_MOST_SHARED_BITS = 28  # Of the index of a state whose snapshots share a run.
_Early = Sequence[tuple[Measured, Snapshot]]


class _Outside(Builder):
    """For what is computed before a measurement has its run. Every run keeps its guards."""

    def keep(self, value: Any) -> None:
        self.target.guards.append(value)


@dataclass
class Runner:
    target: CaptureTarget
    settings: RunSettings
    one_branch: bool
    site_of: Callable[[Any], str]
    postselect_mode: str | None
    keys: Keys | None
    native_noise: Sequence[Any]  # The transforms that add it.

    def run(self, tape: Any, values: Sequence[Any] = ()) -> list[list[Any]]:
        """For each shot count, the results of the measurements, and then the classical values."""
        if self.target.snapshots is not None:
            sites = list(map(self.site_of, tape.operations))
            whole = SnapshotTape.of(tape, sites, self.settings.method == "parameter-shift")
            if whole.snapshots:
                return self._run_with_snapshots(whole, values, self._wires_of(tape))
        if any(map(shadows.is_shadow, tape.measurements)):
            return shadows.run(self, tape, values)
        wires = self._wires_of(tape)
        return [self._run(tape, values, wires, shots) for shots in list(tape.shots) or [0]]

    def _wires_of(self, tape: Any) -> list[Any]:
        self.target.allocator.tapes.append(tape)
        wires = self.target.wire_order(tape)
        for wire in wires:
            if not is_traced(wire):
                self.target.index(wire, "", "")
        return wires

    def _run_with_snapshots(
        self, whole: SnapshotTape, values: Sequence[Any], wires: list[Any]
    ) -> list[list[Any]]:
        target, simulator = self.target, self.target.simulator
        # A larger dense state needs a light cone, or another simulator, for each snapshot.
        is_small = len(target.indices) * simulator.bits_per_wire <= _MOST_SHARED_BITS
        fits = is_small or simulator not in (STATE_VECTOR, DENSITY)
        shares = fits and not target.obstacle_to(Feature.EARLY_READOUTS)
        runs: dict[Run, list[Snapshot]] = {}
        for snapshot in whole.snapshots:
            for run in whole.runs_of(snapshot):
                runs.setdefault(run, []).append(snapshot)

        has_shadows = any(map(shadows.is_shadow, whole.tape.measurements))
        copies = self.run(whole.tape, values) if has_shadows else []
        taken: dict[tuple[Snapshot, Run], Any] = {}
        for run in [] if has_shadows else whole.final_runs():
            early = runs.pop(run, []) if shares and not values and not target.readout_error else []
            results = self._run(whole.tape, values, wires, run.shots, early)
            taken.update(zip(((snapshot, run) for snapshot in early), results))
            copies.append(results[len(early) :])
        for run, members in runs.items():
            is_shadow = shadows.is_shadow(members[0].measurement)
            for *early, last in [members] if shares and not is_shadow else [[x] for x in members]:
                runner, tape = self._for_snapshots(last, run.shots), whole.until(last, run.shots)
                if is_shadow:
                    (results,) = runner.run(tape)
                else:
                    results = runner._run(tape, (), wires, run.shots, early)
                taken.update(zip(((snapshot, run) for snapshot in (*early, last)), results))

        assert target.snapshots is not None
        for snapshot in whole.snapshots:
            found = tuple(taken[snapshot, run] for run in whole.runs_of(snapshot))
            target.snapshots.append((snapshot.tag, found if len(found) > 1 else found[0]))
        return copies

    def _for_snapshots(self, last: Snapshot, shots: int) -> Runner:
        """For a run that ends in a snapshot."""
        target = copy.copy(self.target)
        target.shots, target.has_readout_error = bool(shots), False

        def site_of(op: Any) -> str:
            return last.site if op is last.measurement else self.site_of(op)

        return dataclasses.replace(self, target=target, site_of=site_of)

    def _run(
        self,
        tape: Any,
        values: Sequence[Any],
        wires: list[Any],
        shots: int,
        snapshots: Sequence[Snapshot] = (),
    ) -> list[Any]:
        """The results of the snapshots come first."""
        outside = _Outside(self.target)
        plans, early, parts = [], [], []
        for snapshot in snapshots:
            rotates, outside.site = _rotates([snapshot.measurement]), snapshot.site
            context = measurements.Context(self.target, wires, shots, rotates, outside)
            plans.append(measurements.plan(snapshot.measurement, context))
            early += [(part, snapshot) for part in plans[-1].parts]
        rotates = _rotates(tape.measurements)
        context = measurements.Context(self.target, wires, shots, rotates, outside)
        for measurement in tape.measurements:
            outside.site = self.site_of(measurement)
            plans.append(measurements.plan(measurement, context))
            parts += [(part, outside.site) for part in plans[-1].parts]
        for value in values:
            plans.append(measurements.Plan([measurements.plan_value(value)]))
            parts.append((plans[-1].parts[0], self.settings.site))
        results: dict[int, Any] = {}
        common = [k for k, (part, _) in enumerate(parts) if part.is_worst_of_runs]
        for group in _share_bases([part for part, _ in parts]):
            own, group = [] if results else early, sorted({*group, *common})
            found = self._execute(tape, [parts[k] for k in group], shots, own)
            for k, result in zip([*range(-len(own), 0), *group], found):
                results[k] = jax.numpy.maximum(results[k], result) if k in results else result
        ordered = (results[k] for k in range(-len(early), len(parts)))
        return [plan.combine(*(next(ordered) for _ in plan.parts)) for plan in plans]

    def _add_gates(self, builder: Builder, tape: Any, early: _Early) -> list[bool]:
        """Tells for each snapshot whether it has the axis of a batch."""
        entries = [Entry(op, self.site_of(op)) for op in tape.operations]
        start, batched = 0, []
        for number, (plan, snapshot) in enumerate(early, 1):
            add_operators(builder, entries[start : snapshot.position])
            start, site = snapshot.position, snapshot.site
            turns = [op for ops in plan.rotations.values() for op in ops]
            add_operators(builder, (Entry(op, site) for op in turns))
            builder.add(quantum.Snapshot(number, site=site))
            add_operators(builder, (Entry(qml.ops.Adjoint(op), site) for op in reversed(turns)))
            own = getattr(snapshot.measurement.obs, "batch_size", None)
            batched.append(builder.facts.batch is not None or own is not None)
        add_operators(builder, entries[start:])
        return batched

    def _execute(
        self, tape: Any, plans: list[tuple[Measured, str]], shots: int, early: _Early
    ) -> list[Any]:
        builder = Builder(self.target, fresh=True)
        noise = None
        if self.native_noise:
            model = NativeNoise(self.native_noise, self.target, self.settings.site)
            noise = model.declare(builder, tape.operations)
        batched = self._add_gates(builder, tape, early)
        rotations = {
            key: (ops, site) for plan, site in plans for key, ops in plan.rotations.items()
        }
        add_operators(builder, (Entry(op, site) for ops, site in rotations.values() for op in ops))
        rotated = list(
            dict.fromkeys(w for ops, _ in rotations.values() for op in ops for w in op.wires)
        )
        if len(rotated) > 1 and any(map(is_traced, rotated)):
            builder.add(quantum.Check(builder.wires(rotated, "a measurement"), site=builder.site))

        for guard in self.target.guards:
            builder.keep(guard)
        if shots and builder.facts.postselects:
            qnode_options.warn_of_postselect_mode(self.postselect_mode, self.settings.site)

        out = Readouts(builder, shifts=self.settings.method == "parameter-shift")
        results = []
        for out.snapshot, (plan, snapshot) in enumerate(early, 1):
            builder.site = snapshot.site
            results.append(plan.read(out))
        out.snapshot = 0
        for plan, builder.site in plans:
            results.append(plan.read(out))
        watcher = self.target.options.watcher
        register = Device(len(self.target.indices), shots=shots)
        # A watcher's results are all zeros, so one number can stand in for those of any size.
        stand_in = watcher and sum(readout.size(register) for readout in out.added) > 2**20
        if stand_in:
            out.mean(0.0)
        steps, facts = builder.finish(), builder.facts
        settings = self._settings(shots, facts.random and (out.one_branch or self.one_branch), out)
        settings = targets.compiled_for(self.target, settings, noise)
        sizes = [readout.size(settings.device) for readout in out.added]
        asked = [*[0] * (len(sizes) - 1), 1] if stand_in else sizes
        if watcher:
            settings = watcher.redirect(settings, list(self.target.indices))
        require_room(8 * sum(asked) * (facts.batch or 1), builder.site)
        batch = () if facts.batch is None else (facts.batch,)
        real = jax.dtypes.canonicalize_dtype(np.float64)
        avals = [jax.core.ShapedArray((*batch, size), real) for size in asked]
        key = [self.keys.next()] if self.keys and (shots or settings.device.one_branch) else []
        results_of_run = Execution(steps, settings, asked, facts.batch).bind(key, avals)
        out.results = self.target.edges.watched(results_of_run, self.target.single)
        if stand_in:
            out.results = [jax.numpy.broadcast_to(out.results[-1], (*batch, n)) for n in sizes]
        found = [result() for result in results]
        for k, has_axis in enumerate(batched):
            if batch and not has_axis:
                found[k] = jax.tree.map(lambda rows: rows[0], found[k])
        return found

    def _settings(self, shots: int, one_branch: bool, out: Readouts) -> RunSettings:
        target, registration = self.target, None
        if not target.built_in:
            registration = register(target.device, list(target.indices), target.whole_operators)
        simulator, reason = qnode_options.simulator_of(target, self.settings)
        mesh = target.options.shard_state
        max_bond_dim, cutoff = qnode_options.bond_limits_of(target, self.settings.site)
        device = Device(
            wires=max(len(target.indices), 1),
            labels=target.integer_labels(),
            simulator=simulator,
            prefers=target.own_method,
            reason=reason,
            max_bond_dim=max_bond_dim,
            cutoff=cutoff,
            single=target.single,
            number=registration.number if registration else 0,
            shots=shots,
            one_branch=one_branch,
            shards=mesh.size if mesh is not None else 0,
        )
        problem = (
            self.settings.no_derivative or out.no_derivative or (ONE_BRANCH if one_branch else "")
        )
        draws = target.built_in and (shots or one_branch) and not target.options.watcher
        seed = seed_of(target.device) if draws else None
        return dataclasses.replace(
            self.settings,
            seed=seed,
            mesh=None if target.options.watcher else mesh,
            device=device,
            registration=registration,
            no_derivative=problem,
        )


def _rotates(measured: Sequence[Any]) -> bool:
    single_shots = qml.measurements.SampleMP, qml.measurements.CountsMP
    return any(m.obs is not None and isinstance(m, single_shots) for m in measured)


def _share_bases(plans: Sequence[Measured]) -> list[list[int]]:
    groups: list[list[int]] = []
    bases: list[dict[Any, Any]] = []
    for k, plan in enumerate(plans):
        number = next((n for n, basis in enumerate(bases) if _agree(basis, plan.basis)), len(bases))
        if number == len(bases):
            groups.append([])
            bases.append({})
        groups[number].append(k)
        bases[number].update(plan.basis)
    return groups


def _agree(first: dict[Any, Any], second: dict[Any, Any]) -> bool:
    if any(map(is_traced, (*first, *second))):  # A traced wire may be any wire.
        return not (first and second) or len({*first.values(), *second.values()}) == 1
    return all(first.get(wire, key) == key for wire, key in second.items())
