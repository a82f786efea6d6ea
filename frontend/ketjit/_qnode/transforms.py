"""PennyLane's transforms of a QNode whose tape may hold compiled loops and branches.

A transform cannot see inside those. So loops of known length are unrolled, or the transform is
applied to each body by itself, or it is refused. An optimisation that nothing can observe is left
out instead, and so are its formulas where they would spoil a derivative.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pennylane as qml

from ketjit._base.errors import CompileError, located, warn
from ketjit._base.jaxpr_tools import NEEDS_A_VALUE, is_traced
from ketjit._base.tracing_state import current_options
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder
from ketjit._capture.queue import Entry, plain_pennylane
from ketjit._compat import pennylane_internals
from ketjit._operators import formulas, requests
from ketjit._qnode import hybrid, noise_scaling, transform_kinds
from ketjit._qnode.readout_noise import without_gate_noise
from ketjit._qnode.stand_ins import (
    Shield,
    draws_noise,
    has_traced_wires,
    holds_gates,
    is_marker,
    is_modified,
    shielded,
    stand_ins,
    unshielded,
    with_complex_orbitals,
)
from ketjit._qnode.transform_calls import (
    bind,
    call,
    confuses_observables,
    on_gates,
    script,
    unchanged,
)
from ketjit._qnode.transform_kinds import TransformKind, kind_of, name_of

_MOST_ITERATIONS_TO_OPTIMISE = 2_000
_KEEP_RESULTS = (
    TransformKind.OF_MEASUREMENTS,
    TransformKind.DECOMPOSITION,
    TransformKind.OPTIMISATION,
)
_AT_THE_END = TransformKind.OF_MEASUREMENTS, TransformKind.READOUT_NOISE
_OF_WHOLE_CIRCUITS = *_AT_THE_END, TransformKind.OTHER

Keep = Callable[[Any], None]  # Makes a guard part of the circuit.


def without_transforms(device: Any) -> tuple[Any, list[Any]]:
    """The device inside one such as `qml.add_noise(device, model)`, and its transforms."""
    added: list[Any] = []
    while pennylane_internals.is_transformed(device):
        added[:0] = device.transform(qml.CompilePipeline(), *device.targs, **device.tkwargs)
        device = device.original_device
    if not added:
        return device, []
    steps = [b for b in device.preprocess_transforms() if kind_of(b) is TransformKind.DECOMPOSITION]

    def decompose_as_the_device_does(tape: Any) -> Any:
        ops = tape.operations
        for step in steps:
            ops = [new for op in ops for new in on_gates(step, [op])]
        return unchanged(tape.copy(operations=ops))

    decompose_as_the_device_does.ketjit_kind = TransformKind.DECOMPOSITION  # type: ignore[attr-defined]
    return device, [bind(decompose_as_the_device_does), *added]


@dataclass(frozen=True, eq=False)
class _Step:
    bound: Any
    kind: TransformKind
    is_hidden: bool  # It keeps the results, and nothing after it sees its gates.
    is_last_seen: bool  # Nothing after it sees its gates.
    meets_noise: bool  # Its gates may each draw noise.
    in_bodies: bool  # It comes before any transform that needs the whole circuit.


class Transforms:
    """`has_noise` tells that the device may add noise to each gate, and `is_counted` that a count
    or an export sees them. With a target, the noise of gates waits for the compiled ones."""

    def __init__(
        self,
        qnode: Any,
        of_device: list[Any],
        has_noise: bool,
        is_counted: bool,
        has_target: bool,
        site: str,
    ) -> None:
        self._site, gates_show = site, has_noise or is_counted or has_target
        own = [b for b in qnode.compile_pipeline if kind_of(b) is not TransformKind.NEEDLESS]
        last = own[-1] if own else None
        # The last transform, if its result is by the QNode's arguments and not by its gates.
        wanted = last and last.classical_cotransform and last.kwargs.get("hybrid", True)
        self.hybrid = last if wanted else None
        self.is_informative = bool(last and last.is_informative)  # It reads tapes, and runs none.
        bounds = own + of_device
        self.native_noise = [b for b in bounds if has_target and kind_of(b) is TransformKind.NOISE]
        if self.native_noise:
            own = [new for bound in own for new in without_gate_noise(bound)]
            bounds = own + [new for bound in of_device for new in without_gate_noise(bound)]
        kinds = list(map(kind_of, bounds))
        options = current_options()
        self._folds = options.folds if options else ()
        # Folds multiply the gates that noise follows, so they come before it.
        noisy = (k for k, bound in enumerate(own) if transform_kinds.adds_noise(bound))
        self._before_folds = next(noisy, len(own))
        shows = [
            k not in _KEEP_RESULTS or transform_kinds.is_lossy(b) for k, b in zip(kinds, bounds)
        ]
        self._steps = [
            _Step(
                bound,
                kinds[k],
                not gates_show and not any(shows[k:]),
                not gates_show and not any(shows[k + 1 :]),
                has_noise or TransformKind.NOISE in kinds[k:],
                TransformKind.OTHER not in kinds[:k],
            )
            for k, bound in enumerate(bounds)
        ]

    def __bool__(self) -> bool:
        return bool(self._steps)

    @property
    def unrolling(self) -> float:
        """How many iterations of loops of known length should run in Python."""
        if any(step.kind not in _KEEP_RESULTS + _AT_THE_END for step in self._steps):
            return math.inf
        optimises = any(
            s.kind is TransformKind.OPTIMISATION and not s.is_hidden for s in self._steps
        )
        return _MOST_ITERATIONS_TO_OPTIMISE if optimises else 0

    def _refusal(self, bound: Any, reason: str) -> CompileError:
        return CompileError(located(f"the transform {name_of(bound)} {reason}", self._site))

    def rewrite_body(self, entries: list[Entry], builder: Builder) -> list[Entry]:
        """Applies the transforms inside the body of a loop or a branch."""
        steps = [
            step if step.in_bodies and step.kind not in _OF_WHOLE_CIRCUITS else None
            for step in self._steps
        ]
        # Noise follows the gates that `adjoint` or `ctrl` will make of these, and not these.
        if builder.target.open_modifiers and any(
            s.kind is TransformKind.NOISE for s in self._steps
        ):
            steps = []
        with plain_pennylane():
            for step in filter(None, steps[: self._before_folds]):
                entries = self._piecewise(step, entries, builder.keep)
            for fold in self._folds:
                entries = noise_scaling.locally(entries, fold) if fold.is_local else entries
            for step in filter(None, steps[self._before_folds :]):
                entries = self._piecewise(step, entries, builder.keep)
        return entries

    def folded(self, tape: Any, site_of: Callable[[Any], str]) -> Any:
        """The tape as `mitigate_with_zne` asks for it."""
        if not self._folds:
            return tape
        entries = [Entry(op, site_of(op)) for op in tape.operations]
        meets_noise = any(step.kind is TransformKind.NOISE for step in self._steps)
        for fold in self._folds:
            if fold.is_local:
                entries = noise_scaling.locally(entries, fold)
            else:
                entries = noise_scaling.globally(entries, fold, meets_noise)
        return tape.copy(operations=[entry.op for entry in entries])

    def apply(
        self,
        tape: Any,
        record: hybrid.Record,
        args: Sequence[Any],
        site_of: Callable[[Any], str],
        keep: Keep,
    ) -> tuple[Sequence[Any], Callable[[Any], Any]]:
        """The tapes to run, and the function of their results that gives the QNode's."""
        hybrid.mark_traced_as_trainable(tape)
        if not self.hybrid:
            adapted = [self._adapt(step, tape, site_of, keep) for step in self._steps]
            if self._folds:
                fold = bind(lambda tape: unchanged(self.folded(tape, site_of)))
                adapted.insert(self._before_folds, fold)
            tapes, finish = qml.CompilePipeline(adapted)((tape,))
            return tapes, lambda results: finish(results)[0]
        for op in tape.operations:
            requests.warn_if_drawn_once(op, site_of(op))
        if any(map(is_marker, tape.operations)) or any(map(has_traced_wires, tape.operations)):
            reason = "cannot follow measurements, branches or loops of unknown length."
            raise self._refusal(self.hybrid, f"{reason} Use ketjit.jacobian.")
        bounds = [step.bound for step in self._steps]
        until = next(k for k, bound in enumerate(bounds) if bound is self.hybrid)
        pipeline = qml.CompilePipeline(bounds)
        pipeline.cotransform_cache = hybrid.ClassicalJacobian(bounds[: until + 1], record, args)
        tapes, finish = pipeline((tape,))
        return [self.folded(tape, site_of) for tape in tapes], lambda results: finish(results)[0]

    def _adapt(self, step: _Step, tape: Any, site_of: Callable[[Any], str], keep: Keep) -> Any:
        bound = step.bound
        if step.kind is TransformKind.OF_MEASUREMENTS and confuses_observables(tape):
            return bind(unchanged)  # It changes no result.
        if step.kind in _AT_THE_END or bound.is_informative:
            return bound
        opaque = any(holds_gates(op) or has_traced_wires(op) for op in tape.operations)
        measures = step.kind is TransformKind.DECOMPOSITION and any(map(is_marker, tape.operations))

        # The pipeline itself reads some arguments of the transforms that differentiate.
        differentiates = bound.tape_transform.__module__.startswith("pennylane.gradients.")
        whole = bound if differentiates else bind(lambda t: self._guarded(step, t, site_of, keep))

        def piecewise(tape: Any) -> Any:
            entries = [Entry(op, site_of(op)) for op in tape.operations]
            ops = [entry.op for entry in self._piecewise(step, entries, keep)]
            if step.kind is not TransformKind.NOISE:
                return unchanged(tape.copy(operations=ops))
            tails, finish = call(bound, tape.copy(operations=[]))
            return [tail.copy(operations=ops + tail.operations) for tail in tails], finish

        if not opaque and not measures:
            return whole
        if step.kind in _KEEP_RESULTS:
            if opaque and not step.in_bodies:
                self._warn_of_misses(step, "a branch or a loop, after a transform of another kind")
            return bind(piecewise)
        if step.kind is TransformKind.NOISE and step.in_bodies:
            return bind(piecewise)
        if not self._leaves_gates_alone(step, tape):
            raise self._refusal(
                bound,
                "changes gates, but it cannot see those with traced wires, or those inside a "
                "branch or a loop of unknown length. Apply it to a function of plain gates.",
            )
        return whole

    def _warn_of_misses(self, step: _Step, place: str) -> None:
        if not step.is_hidden:
            warn(f"the transform {name_of(step.bound)} misses the gates in {place}.", self._site)

    def _piecewise(self, step: _Step, entries: list[Entry], keep: Keep) -> list[Entry]:
        """Applies the transform to each run of plain gates, or to each gate."""
        left_out = step.is_hidden or transform_kinds.needs_the_whole_circuit(step.bound)
        if step.kind is TransformKind.OPTIMISATION and left_out:
            self._warn_of_misses(step, "a circuit with traced wires or control flow")
            return entries
        if step.kind is TransformKind.OPTIMISATION and any(holds_gates(op) for op, _ in entries):
            message = "does not join gates across the ends of a branch, or of a loop's steps."
            warn(f"the transform {name_of(step.bound)} {message}", self._site)

        def joins_others(entry: Entry) -> bool:
            plain = not is_marker(entry.op) and not has_traced_wires(entry.op)
            return plain and step.kind is TransformKind.OPTIMISATION

        result: list[Entry] = []
        for joined, group in itertools.groupby(entries, joins_others):
            for run in [list(group)] if joined else [[entry] for entry in group]:
                sites = {id(op): site for op, site in run}
                ops = self._on_run(step, [op for op, _ in run], run[0].site, keep)
                result += [Entry(op, sites.get(id(op), run[0].site)) for op in ops]
        return result

    def _on_run(self, step: _Step, ops: list[Any], site: str, keep: Keep) -> list[Any]:
        first, labels = ops[0], {}
        if holds_gates(first) or (is_marker(first) and step.kind is not TransformKind.NOISE):
            self._check_modified(step, first)
            return ops
        if has_traced_wires(first):
            if step.kind is TransformKind.NOISE:
                reason = f"needs to know the wires of {first.name}, but one is traced."
                raise self._refusal(step.bound, reason)
            if step.is_hidden:
                return ops
            labels = {object(): wire for wire in first.wires if is_traced(wire)}
            ops = [copies.with_wires(first, {wire: label for label, wire in labels.items()})]
        (tape,), _ = self._guarded(step, script(ops), lambda op: site, keep)
        return [copies.with_wires(op, labels) if labels else op for op in tape.operations]

    def _check_modified(self, step: _Step, op: Any) -> None:
        """The gates that `adjoint` or `ctrl` makes of a compiled body exist only at run time."""
        if not is_modified(op):
            return
        place = "an adjoint or a ctrl that has a loop, a branch or a traced wire"
        if step.kind is not TransformKind.NOISE:
            self._warn_of_misses(step, place)
            return
        for gate in self._stand_ins_before(step, [op]):
            if has_traced_wires(gate) or draws_noise(step.bound, gate):
                raise self._refusal(step.bound, f"cannot reach the gates in {place}.")

    def _stand_ins_before(self, step: _Step, ops: Sequence[Any]) -> list[Any]:
        """The gates that the transform would meet in PennyLane."""
        found = []
        for op in ops:
            gates = list(stand_ins([op]))
            for earlier in self._steps[: self._steps.index(step)] if is_modified(op) else ():
                if earlier.kind in (TransformKind.DECOMPOSITION, TransformKind.OPTIMISATION):
                    runs = (
                        [g] if has_traced_wires(g) else on_gates(earlier.bound, [g]) for g in gates
                    )
                    gates = list(itertools.chain(*runs))
            found += gates
        return found

    def _leaves_gates_alone(self, step: _Step, tape: Any) -> bool:
        """Whether the transform adds gates only before and after the others, on a trial tape."""
        try:
            ops = [op for _ in range(2) for op in self._stand_ins_before(step, tape.operations)]
            tapes, _ = call(step.bound, tape.copy(operations=ops))
        except Exception:
            return False
        wanted = list(map(id, ops))
        for result in tapes:
            found = list(map(id, result.operations))
            start = found.index(wanted[0]) if wanted[0] in found else 0
            if found[start : start + len(wanted)] != wanted:
                return False
        return True

    def _guarded(self, step: _Step, tape: Any, site_of: Callable[[Any], str], keep: Keep) -> Any:
        """Calls the transform. Its formulas for traced parameters may have singular points."""
        given = list(map(with_complex_orbitals, tape.operations))
        if step.is_last_seen and transform_kinds.adds_only_at_the_ends(step.bound):
            given = list(map(shielded, tape.operations))
        # Some transforms use up the list of gates that they are given.
        trial = tape.copy(operations=list(given), trainable_params=tape.trainable_params)
        try:
            (tapes, finish), formula = formulas.record(lambda: call(step.bound, trial))
        except NEEDS_A_VALUE:
            if step.kind is not TransformKind.OPTIMISATION and not step.is_hidden:
                raise
            self._warn_of_misses(step, "a circuit with these traced parameters")
            return unchanged(tape)
        if formula and step.is_hidden:
            return unchanged(tape)
        left = {id(op) for result in tapes for op in result.operations}
        gone = [op for op, x in zip(tape.operations, given) if id(x) not in left]
        for op in gone:
            for part in subclasses.parts_of(op):
                requests.warn_if_drawn_once(part, site_of(op))
            if step.meets_noise and formula and requests.has_general_gates(op):
                requests.warn_of_general_gates(op, site_of(op))
        if formula:
            gone = list(filter(formulas.traced_parameters, gone))
            names = ", ".join(list(dict.fromkeys(op.name for op in gone))[:4])
            subject = f"the transform {name_of(step.bound)}" + (f" for {names}" if names else "")
            strict = step.bound.tape_transform.__module__.startswith(("pennylane.", "ketjit."))
            site = site_of(gone[0]) if gone else self._site
            keep(formula.guards(formulas.traced_parameters(tape), subject, site, strict))
        if any(isinstance(op, Shield) for op in given):
            tapes = [t.copy(operations=list(map(unshielded, t.operations))) for t in tapes]
        return tapes, finish
