"""Carries an observable back through a circuit, to find the steps with which it does not commute.

The other steps leave it as it is, so any of them may be dropped, whichever others stay.
"""

from __future__ import annotations

import bisect
import dataclasses
import heapq
from collections.abc import Mapping
from typing import Any, TypeVar

from ketjit_mlir.commutation import ALL, Axes
from ketjit_mlir.cones.steps import Run, Step, Steps, WireAxes, wires_of
from ketjit_mlir.dialects.attributes import Integer
from ketjit_mlir.dialects.base import Op
from ketjit_mlir.dialects.quantum import Gate, Measure

_Op = TypeVar("_Op", bound=Op)


class Cone:
    def __init__(self, steps: Steps, observed: WireAxes) -> None:
        # For each wire of the cone, the letters that commute with the observable so far.
        self.axes: dict[int, Axes] = {}
        self.entries: set[int] = set()
        self.visits = 0  # A measure of the work.
        self._changes = 0
        self._widen(observed)
        self._walk(steps.run)
        for number in list(self.entries):
            parent = steps.entries[number].parent
            while parent is not None and parent not in self.entries:
                self.entries.add(parent)
                parent = steps.entries[parent].parent

    def _widen(self, axes: WireAxes) -> None:
        for wire, own in axes:
            before = self.axes.get(wire)
            self.axes[wire] = after = own if before is None else own & before
            self._changes += after != before

    def _walk(self, run: Run) -> None:
        done = 0
        while done < run.count:
            before, done = self._changes, done + 1
            self._walk_once(run)
            if self._changes == before:
                return

    def _walk_once(self, run: Run) -> None:
        """It visits only the steps on the cone's wires. The heap holds their negated positions."""
        lanes, axes = run.lanes, self.axes
        heap = [-position for position in run.stays]
        heap += [-lanes[wire][-1] for wire in axes if wire in lanes]
        heapq.heapify(heap)
        last = -1
        while heap:
            if (position := -heapq.heappop(heap)) == last:
                continue
            last, step = position, run.steps[position]
            self.visits += 1
            if isinstance(step, Step):
                self._pass(step)
            else:
                self._walk(step)
            for wire in step.wires if isinstance(step, Run) else (w for w, _ in step.axes):
                if wire in axes and (place := bisect.bisect_left(lanes[wire], position)):
                    heapq.heappush(heap, -lanes[wire][place - 1])

    def _pass(self, step: Step) -> None:
        if not step.stays:
            for wire, own in step.axes:
                if (seen := self.axes.get(wire, ALL)) != ALL and not own & seen:
                    break
            else:
                return
        self.entries.update(step.entries)
        self._widen(step.axes)


def renumbered(item: _Op, numbers: Mapping[Integer, int]) -> _Op:
    """The op on the wires of a cone. It loses those that it only flips, or leaves alone."""
    if not wires_of(item):
        return item
    if isinstance(item, Measure):
        return dataclasses.replace(item, wire=numbers[item.wire])
    changes = {name: getattr(item, name) for name in ("wires", "controls") if hasattr(item, name)}
    if isinstance(item, Gate) and item.digits:
        kept = [(wire, digit) for wire, digit in zip(item.wires, item.digits) if wire in numbers]
        changes["wires"] = [wire for wire, _ in kept]
        item = dataclasses.replace(item, digits=tuple(digit for _, digit in kept))
    new: dict[str, Any] = {
        name: tuple(numbers[wire] for wire in wires) for name, wires in changes.items()
    }
    return dataclasses.replace(item, **new)
