"""A circuit as the light cone sees it: steps with axes on their wires, and loops of such steps."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.commutation import ALL, NONE, Axes, Z, axes_of, axes_of_matrix, axes_of_words
from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.attributes import Integer, is_computed
from ketjit_mlir.dialects.base import Op, read
from ketjit_mlir.dialects.quantum import Adjoint, Barrier, Check, Control, Gate, Measure, Snapshot
from ketjit_mlir.gates import CARRIERS, Kind

WireAxes = Sequence[tuple[int, Axes]]

_MOST_CHECKED_WIRES = 5  # Of a constant matrix that is tested for being unitary.
_MOST_CONJUGATED = 4  # The diagonal steps that are sought between two equal CNOTs.
_ROUNDING = 1e-13


class Entry(NamedTuple):
    """An op of the circuit. Its number is its position among them all."""

    op: ir.Operation
    item: Op | None  # Its attributes, if it is ours.
    parent: int | None  # The op in whose region it stands.


class Step(NamedTuple):
    """Ops that stay or go together."""

    entries: tuple[int, ...]
    axes: WireAxes
    stays: bool = False  # It may fail, give an integer or change the trace, so every cone has it.


@dataclass(frozen=True)
class Run:
    """Steps in the order in which they act, repeated so often."""

    steps: list[Step | Run]
    count: float = 1

    @functools.cached_property
    def lanes(self) -> dict[int, list[int]]:
        """The positions of the steps on each wire."""
        lanes = defaultdict(list)
        for position, step in enumerate(self.steps):
            for wire in step.wires if isinstance(step, Run) else (w for w, _ in step.axes):
                lanes[wire].append(position)
        return dict(lanes)

    @functools.cached_property
    def stays(self) -> list[int]:
        return [position for position, step in enumerate(self.steps) if step.stays]

    @property
    def wires(self) -> Iterable[int]:
        return self.lanes

    def reversed(self) -> Run:
        return replace(self, steps=_reversed(self.steps))


def _reversed(steps: list[Step | Run]) -> list[Step | Run]:
    return [step.reversed() if isinstance(step, Run) else step for step in steps[::-1]]


def wires_of(item: Op | None) -> tuple[Integer, ...]:
    if isinstance(item, Measure):
        return (item.wire,)
    return getattr(item, "wires", ()) + getattr(item, "controls", ())


def axes_of_readout(readout: readouts.Readout) -> WireAxes:
    wires = cast(tuple[int, ...], readout.wires)
    if isinstance(readout, readouts.Expectation):
        return list(zip(wires, axes_of_words(readout.words) or [ALL] * len(wires)))
    is_diagonal = isinstance(readout, readouts.Probabilities | readouts.Samples)
    return [(wire, Z if is_diagonal else NONE) for wire in wires]


class Steps:
    """Reads some ops of a circuit's chain, in which only a `Check` may have computed wires."""

    def __init__(
        self,
        ops: Iterable[ir.Operation],
        ends: Iterable[readouts.Readout],
        bind: ir.Operation | None,
    ) -> None:
        self.entries: list[Entry] = []
        # What the readouts see at each snapshot, and under 0 at the end.
        self.observed: dict[int, list[tuple[int, Axes]]] = defaultdict(list)
        for readout in ends:
            self.observed[readout.snapshot] += axes_of_readout(readout)
        self._bind = bind  # Without one, the constants are taken to be unknown.
        self._touched: set[Integer] = set()
        self.run = Run(self._read(ops, None, ()))

    @functools.cached_property
    def _constants(self) -> np.ndarray:
        assert self._bind is not None
        return circuits.constants_of(self._bind)

    def _read(
        self, ops: Iterable[ir.Operation], parent: int | None, controls: tuple[int, ...]
    ) -> list[Step | Run]:
        steps: list[Step | Run] = []
        for op in ops:
            number, item = len(self.entries), None if op.name in circuits.CONTROL_FLOW else read(op)
            self.entries.append(Entry(op, item, parent))
            if isinstance(item, Gate):
                self._add_gate(item, number, controls, steps)
            elif item is None or isinstance(item, Adjoint | Control):
                steps += self._region(op, item, number, controls)
            elif isinstance(item, Snapshot):
                steps.append(Step((number,), self.observed[item.number], stays=True))
            elif isinstance(item, Check | Barrier):
                steps.append(Step((number,), (), any(map(is_computed, wires_of(item)))))
            else:
                axes = Z if isinstance(item, Measure) else NONE
                own = [(cast(int, wire), axes) for wire in wires_of(item)]
                steps.append(Step((number,), [*own, *((c, Z) for c in controls)], stays=True))
            self._touched.update(wires_of(item))
        return steps

    def _region(
        self, op: ir.Operation, item: Op | None, number: int, controls: tuple[int, ...]
    ) -> list[Step | Run]:
        """A step only ever widens a cone, so a branch is read as if both its sides ran."""
        own = cast(tuple[int, ...], wires_of(item))
        steps = [
            step
            for block in circuits.blocks(op)
            for step in self._read(circuits.chain(block), number, controls + own)
        ]
        if isinstance(item, Adjoint):
            steps = _reversed(steps)
        elif op.name in ("scf.for", "scf.while"):
            count = circuits.trip_count(op) if op.name == "scf.for" else None
            steps = [Run(steps, math.inf if count is None else max(count, 1))]
        may_fail = isinstance(item, Control) and any(map(is_computed, item.values))
        if len(op.results) > 1 or op.name == "scf.while" or may_fail:
            steps.append(Step((number,), [(wire, ALL) for wire in controls + own], stays=True))
        return steps

    def _add_gate(
        self, gate: Gate, number: int, controls: tuple[int, ...], steps: list[Step | Run]
    ) -> None:
        axes = cast(list[tuple[int, Axes]], axes_of(gate))
        axes += [(wire, Z) for wire in controls]
        info, count = gate.info, len(gate.wires)
        stays = any(map(is_computed, gate.digits + gate.control_values))
        if gate.name in CARRIERS:
            stays = True
        elif info.kind is Kind.CHANNEL:
            stays |= not info.strengths
        elif info.kind in (Kind.MATRIX, Kind.DIAGONAL, Kind.PREPARE):
            entries = self._constant_entries(gate)
            stays |= entries is None or not self._keeps_norm(gate, entries)
            if entries is not None and info.kind is Kind.MATRIX and count <= 2:
                matrix = entries.reshape(2**count, -1)
                axes[:count] = zip((wire for wire, _ in axes), axes_of_matrix(matrix))
        if info.kind is Kind.BASIS and not stays:
            steps += [Step((number,), [flip, *axes[count:]]) for flip in axes[:count]]
            return
        if info.kind is Kind.PAULI and not stays:
            axes = [pair for pair in axes if pair[1] != ALL]
        steps.append(Step((number,), axes, stays))
        if gate.name == "CNOT" and not stays:
            self._join_conjugation(gate, steps)

    def _constant_entries(self, gate: Gate) -> np.ndarray | None:
        ref, count = gate.params[0], len(gate.wires)
        is_large = gate.info.kind is Kind.MATRIX and count > _MOST_CHECKED_WIRES
        if self._bind is None or ref.bank or ref.stride or is_large:
            return None
        return self._constants[ref.offset : ref.offset + gate.info.reals(count)].view(complex)

    def _keeps_norm(self, gate: Gate, entries: np.ndarray) -> bool:
        if gate.info.kind is Kind.DIAGONAL:
            return bool(abs(abs(entries) - 1).max() < _ROUNDING)
        # A preparation fails on a wire that has been used, and so in a loop.
        may_fail = self.entries[-1].parent is not None or not self._touched.isdisjoint(gate.wires)
        if gate.info.kind is Kind.PREPARE and may_fail:
            return False
        columns = entries.reshape(2 ** len(gate.wires), -1)
        return bool(abs(columns.conj().T @ columns - np.eye(columns.shape[1])).max() < _ROUNDING)

    def _join_conjugation(self, cnot: Gate, steps: list[Step | Run]) -> None:
        """Diagonal gates between two equal CNOTs, as in a ZZ rotation, are one diagonal step.

        The CNOTs must stand in one block. Otherwise a branch or a control may let only one act.
        """
        parent = self.entries[-1].parent
        entries: tuple[int, ...] = ()
        wires: set[int] = set()
        for back, step in enumerate(reversed(steps[-_MOST_CONJUGATED - 2 :]), 1):
            if isinstance(step, Run) or step.stays:
                return
            entries += step.entries
            wires.update(wire for wire, _ in step.axes)
            first = self.entries[step.entries[0]]
            if back == 1:
                last = step
            elif step.axes == last.axes and (first.item, first.parent) == (cnot, parent):
                steps[-back:] = [Step(entries, [(wire, Z) for wire in wires])]
                return
            elif not all(axes & Z for _, axes in step.axes):
                return
