"""PennyLane's transforms of a QNode whose tape may hold compiled loops and branches.

A transform cannot see inside those. So for most transforms, loops of known length are unrolled; and
with other loops or with branches, a transform that would change their gates is refused.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._errors import CompileError, located
from ketjit._jaxprs import is_traced
from ketjit._tracing import hybrid
from ketjit._tracing.builder import Marker
from ketjit._tracing.queue import Entry, plain_pennylane

# The branch walk does the work of these.
_NEEDLESS = {"defer_measurements", "dynamic_one_shot"}
# These keep the circuit's effect, so that leaving them out changes no result.
_OPTIMISATIONS = set(
    "cancel_inverses combine_global_phases commute_controlled compile decompose "
    "merge_rotations merge_amplitude_embedding pattern_matching_optimization "
    "remove_barrier single_qubit_fusion undo_swaps unitary_to_rot".split()
)
_OF_MEASUREMENTS = {"diagonalize_measurements", "split_non_commuting", "split_to_single_terms"}


def _name(bound: Any) -> str:
    return str(getattr(bound.tape_transform, "__name__", bound))


def _is_one_of(bound: Any, names: set[str]) -> bool:
    module = getattr(bound.tape_transform, "__module__", "")
    return module.startswith("pennylane.") and _name(bound) in names


def _is_local(bound: Any) -> bool:
    """Whether the transform treats each gate by itself."""
    if getattr(bound.tape_transform, "__name__", "") == "decompose_as_the_device_does":
        return True
    position = bound.kwargs.get("position", bound.args[2] if len(bound.args) > 2 else None)
    return _is_one_of(bound, {"add_noise"}) or (
        _is_one_of(bound, {"insert"}) and not (isinstance(position, str) and position != "all")
    )


def _has_traced_wires(ops: Sequence[Any]) -> bool:
    return any(is_traced(wire) for op in ops for wire in op.wires)


def _without_transforms(device: Any) -> tuple[Any, list[Any]]:
    """The device inside one such as `qml.add_noise(device, model)`, and its transforms."""
    added: list[Any] = []
    while type(device).__name__ == "TransformedDevice":
        added[:0] = device.transform(qml.CompilePipeline(), *device.targs, **device.tkwargs)
        device = device.original_device
    if not added:
        return device, []
    steps = [b for b in device.preprocess_transforms() if _is_one_of(b, {"decompose"})]

    def decompose_as_the_device_does(tape: Any) -> Any:
        ops = tape.operations
        for step in steps:
            ops = [new for op in ops for new in _decomposed(step, op)]
        return [tape.copy(operations=ops)], lambda results: results[0]

    return device, [_bind(decompose_as_the_device_does), *added]


def _decomposed(step: Any, op: Any) -> list[Any]:
    if isinstance(op, Marker) or _holds_gates(op):
        return [op]
    return list(_call(step, qml.tape.QuantumScript([op]))[0][0].operations)


def _bind(tape_transform: Callable[[Any], Any]) -> Any:
    return qml.transforms.core.BoundTransform(qml.transform(tape_transform))


class Transforms:
    def __init__(self, qnode: Any, site: str) -> None:
        self._site = site
        self.device, of_device = _without_transforms(qnode.device)
        own = [b for b in qnode.compile_pipeline if not _is_one_of(b, _NEEDLESS)]
        self._all = own + of_device
        last = own[-1] if own else None
        # The last transform, if its result is by the QNode's arguments and not by its gates.
        wanted = last and last.classical_cotransform and last.kwargs.get("hybrid", True)
        self.hybrid = last if wanted else None
        self.is_informative = bool(last and last.is_informative)  # It reads tapes, and runs none.
        self._local = list(itertools.takewhile(_is_local, self._all))

    def __bool__(self) -> bool:
        return bool(self._all)

    @property
    def need_unrolling(self) -> bool:
        return not all(_is_one_of(b, _OPTIMISATIONS | _OF_MEASUREMENTS) for b in self._all)

    def _refusal(self, bound: Any, reason: str) -> CompileError:
        return CompileError(located(f"the transform {_name(bound)} {reason}", self._site))

    def rewrite_body(self, entries: list[Entry]) -> list[Entry]:
        """Applies the leading gate-by-gate transforms inside the body of a loop or a branch."""
        for bound in self._local:
            entries = [Entry(new, site) for op, site in entries for new in self._on_gate(bound, op)]
        return entries

    def _on_gate(self, bound: Any, op: Any) -> list[Any]:
        if _holds_gates(op):
            return [op]
        if _has_traced_wires([op]):
            raise self._refusal(bound, f"needs to know the wires of {op.name}, but one is traced.")
        with plain_pennylane():
            (tape,), _ = _call(bound, qml.tape.QuantumScript([op]))
        return list(tape.operations)

    def apply(
        self, tape: Any, record: hybrid.Record, args: Sequence[Any]
    ) -> tuple[Sequence[Any], Callable[[Any], Any]]:
        """The tapes to run, and the function of their results that gives the QNode's."""
        if not any(map(_holds_gates, tape.operations)) and not _has_traced_wires(tape.operations):
            chosen = self._all
        else:
            chosen = [self._adapt(b, tape) for b in self._all if not _is_one_of(b, _OPTIMISATIONS)]
        pipeline = qml.CompilePipeline(chosen)
        hybrid.mark_traced_as_trainable(tape)
        if self.hybrid:
            if any(isinstance(getattr(op, "base", op), Marker) for op in tape.operations):
                reason = "cannot follow measurements, branches or loops of unknown length."
                raise self._refusal(self.hybrid, f"{reason} Use ketjit.jacobian.")
            until = next(k for k, bound in enumerate(chosen) if bound is self.hybrid)
            pipeline.cotransform_cache = hybrid.ClassicalJacobian(chosen[: until + 1], record, args)
        tapes, finish = pipeline((tape,))
        return tapes, lambda results: finish(results)[0]

    def _adapt(self, bound: Any, tape: Any) -> Any:
        if _is_one_of(bound, _OF_MEASUREMENTS):
            return bound
        if any(bound is local for local in self._local):

            def around_markers(tape: Any) -> Any:
                ops = [new for op in tape.operations for new in self._on_gate(bound, op)]
                tails, finish = _call(bound, tape.copy(operations=[]))
                return [tail.copy(operations=ops + tail.operations) for tail in tails], finish

            return _bind(around_markers)
        if not _leaves_gates_alone(bound, tape):
            raise self._refusal(
                bound,
                "changes gates, but it cannot see those with traced wires, or those inside a "
                "branch or a loop of unknown length. Apply it to a function of plain gates.",
            )
        return bound


def _call(bound: Any, tape: Any) -> Any:
    return bound.tape_transform(tape, *bound.args, **bound.kwargs)


def _holds_gates(op: Any) -> bool:
    return (
        bool(op.inner) if isinstance(op, Marker) else hasattr(op, "base") and _holds_gates(op.base)
    )


def _stand_ins(ops: Sequence[Any]) -> Iterator[Any]:
    """Every gate, also of the loops and branches, with numbers for its traced parameters."""
    for op in ops:
        if _holds_gates(op):
            yield from _stand_ins(op.inner if isinstance(op, Marker) else [op.base])
        elif any(map(is_traced, op.data)):
            data = [np.full(x.shape, 0.3, x.dtype) if is_traced(x) else x for x in op.data]
            yield qml.ops.functions.bind_new_parameters(op, data)
        else:
            yield copy.copy(op)


def _leaves_gates_alone(bound: Any, tape: Any) -> bool:
    """Whether the transform adds gates only before and after the others, on a trial tape."""
    try:
        ops = [*_stand_ins(tape.operations), *_stand_ins(tape.operations)]
        tapes, _ = _call(bound, tape.copy(operations=ops))
    except Exception:
        return False
    wanted = list(map(id, ops))
    for result in tapes:
        found = list(map(id, result.operations))
        start = found.index(wanted[0]) if wanted[0] in found else 0
        if found[start : start + len(wanted)] != wanted:
            return False
    return True
