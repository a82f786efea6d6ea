"""Folds a circuit: the same effect from several times the gates, and so from more noise.

A channel that the circuit names itself has no inverse. It acts again wherever its gates do.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import pennylane as qml

from ketjit._base.errors import CompileError, NeedsValue, located
from ketjit._base.jaxpr_tools import NEEDS_A_VALUE
from ketjit._base.tracing_state import Fold
from ketjit._capture import subclasses
from ketjit._capture.builder import Marker
from ketjit._capture.queue import Entry
from ketjit._capture.target import NeedsUnrolling
from ketjit._operators.markers import Group, gates_within
from ketjit._operators.operators import add_other, decompose

_ONCE = qml.Barrier, qml.QubitDensityMatrix, qml.Snapshot, qml.WireCut
_ALLOCATIONS = qml.allocation.Allocate, qml.allocation.Deallocate
_MEASUREMENTS = qml.ops.MidMeasure, qml.ops.PauliMeasure, qml.Projector
_LOCAL = "Use folding='local-all'."


class NeedsKnownLength(NeedsUnrolling, NeedsValue):
    """Unrolling may help, if need be after an integer argument has been made static."""


def _measures(op: Any) -> bool:
    return isinstance(op, _MEASUREMENTS) or (isinstance(op, Marker) and not op.inner)


def locally(entries: Sequence[Entry], fold: Fold) -> list[Entry]:
    """Gate by gate. The bodies of loops and branches have been folded by themselves."""
    return [Entry(new, site) for op, site in entries for new in _fold_gate(op, fold)]


def _fold_gate(op: Any, fold: Fold) -> list[Any]:
    parts = list(subclasses.parts_of(op))
    if isinstance(op, Group):
        return [Group(locally(op.entries, fold), op.controls, op.values)]
    if isinstance(op, qml.ops.Adjoint) and any(isinstance(part, Marker) for part in parts):
        return list(map(qml.ops.Adjoint, _fold_gate(op.base, fold)))
    if any(isinstance(part, (Marker, *_ONCE, *_ALLOCATIONS, *_MEASUREMENTS)) for part in parts):
        return [op]
    if isinstance(op, qml.operation.Channel):
        return [op] * fold.factor
    if isinstance(op, qml.ops.Conditional):
        return [qml.ops.Conditional(op.meas_val, new) for new in _fold_gate(op.base, fold)]
    is_template = type(op).__module__.startswith("pennylane.templates.") and op.has_decomposition
    if is_template and add_other.dispatch(type(op)) is decompose:
        with contextlib.suppress(*NEEDS_A_VALUE):
            return [new for part in op.decomposition() for new in _fold_gate(part, fold)]
    return [op, *[qml.ops.Adjoint(op), op] * (fold.factor // 2)]


def globally(entries: Sequence[Entry], fold: Fold, meets_noise: bool) -> list[Entry]:
    """`meets_noise` tells that a transform is yet to add noise to the gates."""
    if fold.factor == 1:
        return list(entries)
    again = [entry for entry in entries if not isinstance(entry.op, _ONCE)]
    back = []
    for op, site in reversed(again):
        inner = list(gates_within([op]))
        if any(map(_measures, inner)):
            message = f"a circuit with a measurement in its middle has no inverse. {_LOCAL}"
            raise CompileError(located(message, site))
        is_noisy = meets_noise or any(isinstance(x, qml.operation.Channel) for x in inner)
        if is_noisy and any(isinstance(part, Marker) for part in subclasses.parts_of(op)):
            message = "noise cannot follow a branch, or a loop of unknown length, backwards."
            raise NeedsKnownLength(located(f"{message} {_LOCAL}", site))
        back.append(
            Entry(op if isinstance(op, qml.operation.Channel) else qml.ops.Adjoint(op), site)
        )
    return [*entries, *(back + again) * (fold.factor // 2)]
