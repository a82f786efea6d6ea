"""Lists the gates of a circuit whose measurements all give 0, or what they postselect.

A loop takes a time that grows with the period of its gates, and not with its length.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from ketjit_mlir.arithmetic import compute
from ketjit_mlir.dialects.attributes import Integer, Ref, Value
from ketjit_mlir.dialects.logic import Compute, Lookup
from ketjit_mlir.dialects.quantum import Check, Gate, Measure
from ketjit_mlir.export import periods
from ketjit_mlir.export.flat import ClosedProgram, FlatGate, Flattener, NeedsRuntime
from ketjit_mlir.export.liveness import without_idle_integers
from ketjit_mlir.export.tapes import Tape, backwards
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While, descend
from ketjit_mlir.spans import BeginAdjoint, EndAdjoint, Mark

_MOST_STEPS = 2_000_000  # Of Python's, beyond a few for each item.
_ENDLESS = 2**62  # The steps of a loop that only its test can end.
_LONGEST_PERIOD = 50_000
_SHORT = 4  # A range of so few steps is sooner run than surveyed.


class Counter:
    def __init__(self, program: ClosedProgram) -> None:
        self._program = dataclasses.replace(program, items=without_idle_integers(program.items))

    def tape(self, banks: Sequence[np.ndarray]) -> Tape:
        """Its gates have no parameters but an angle of 0."""
        run = _Run(self._program, banks)
        run.items(self._program.items)
        return Tape(tuple(run.entries))


class _Run:
    def __init__(self, program: ClosedProgram, banks: Sequence[np.ndarray]) -> None:
        self.entries: list[FlatGate | Tape] = []
        self._flat = Flattener(program, banks, self._number)
        self._numbers: dict[Integer, int] = {}
        self._adjoints: list[int] = []
        self._steps_left = _MOST_STEPS + 16 * sum(1 for _ in descend(program.items))

    def _number(self, integer: Integer) -> int:
        if isinstance(integer, Value):
            return self._numbers[integer]
        return self._flat.integer_at(integer) if isinstance(integer, Ref) else integer

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise NeedsRuntime

    def items(self, items: Sequence[Item]) -> None:
        self._spend(len(items) + 1)
        for item in items:
            if isinstance(item, Gate):
                self.entries += self._flat.gates(item, with_parameters=False)
            elif isinstance(item, Assign):
                self._numbers[item.result] = self._evaluate(item.op)
            elif isinstance(item, If):
                block = item.then if self._number(item.condition) else item.otherwise
                self._numbers.update(zip(item.results, self._block(block, ())))
            elif isinstance(item, Repeat | While):
                self._numbers.update(zip(item.results, self._loop(item)))
            elif isinstance(item, Check):
                self._flat.check(item)
            elif isinstance(item, Mark):
                self._mark(item)

    def _mark(self, mark: Mark) -> None:
        self._flat.follow(mark)
        if isinstance(mark, BeginAdjoint):
            self._adjoints.append(len(self.entries))
        elif isinstance(mark, EndAdjoint):
            start = self._adjoints.pop()
            self.entries[start:] = backwards(self.entries[start:])

    def _evaluate(self, op: Compute | Lookup | Measure) -> int:
        if isinstance(op, Compute):
            return compute(op.function, *map(self._number, op.inputs))
        if isinstance(op, Lookup):
            return self._flat.integer_at(op.start, min(max(self._number(op.index), 0), op.size - 1))
        self.entries.append(FlatGate("MidMeasure", self._flat.wires([op.wire])))
        return max(op.postselect, 0)

    def _block(self, block: Block, arguments: Iterable[int]) -> list[int]:
        self._numbers.update(zip(block.arguments, arguments))
        self.items(block.items)
        return list(map(self._number, block.yields))

    def _loop(self, loop: Repeat | While) -> list[int]:
        """It takes the longest ranges of steps in which it finds a period."""
        count = self._number(loop.count) if isinstance(loop, Repeat) else _ENDLESS
        steps = _Steps(loop, count, self._flat.iteration, list(map(self._number, loop.initial)))
        slopes = self._slopes(loop)
        survey, size = periods.Survey(self._flat.banks, self._number), len([*descend([loop])])
        length = count
        while steps.goes_on:
            length, period = min(length, count - steps.done), 0
            if length > _SHORT:
                self._spend(2 * size)
                courses = [
                    periods.linear(x, slopes[k], length) if k in slopes else periods.Course()
                    for k, x in enumerate(steps.carry)
                ]
                index = [periods.linear(steps.done, 1, length)] * isinstance(loop, Repeat)
                carried = [x for k, x in enumerate(loop.body.yields) if k not in slopes]
                period = survey.period(loop.body, [*index, *courses], carried)
                if not 0 < period <= _LONGEST_PERIOD:
                    length //= 2
                    continue
            self._run_range(steps, steps.done + length, period or length, slopes)
            length *= 2
        self._flat.iteration = steps.outer
        if steps.done == _ENDLESS:
            raise NeedsRuntime
        return steps.carry

    def _slopes(self, loop: Repeat | While) -> dict[int, int]:
        """For the places of the carry that grow evenly, by how much."""
        ops = {item.result: item.op for item in loop.body.items if isinstance(item, Assign)}
        found = {}
        carry = loop.body.arguments[isinstance(loop, Repeat) :]
        for k, (before, after) in enumerate(zip(carry, loop.body.yields)):
            op = ops.get(after) if isinstance(after, Value) else None
            if not isinstance(op, Compute) or op.function not in ("add", "subtract"):
                continue
            first, step = op.inputs[:: -1 if op.function == "add" and op.inputs[1] == before else 1]
            if first == before and isinstance(step, int):
                found[k] = step if op.function == "add" else -step
        return found

    def _run_range(self, steps: _Steps, end: int, period: int, slopes: dict[int, int]) -> None:
        """Once a period starts from a carry that it has seen, it skips all the whole cycles."""
        seen: dict[tuple[int, ...], tuple[int, int]] = {}
        while steps.goes_on and steps.done < end:
            state = tuple(x for k, x in enumerate(steps.carry) if k not in slopes)
            done, start = seen.setdefault(state, (steps.done, len(self.entries)))
            if cycles := done < steps.done and (end - steps.done) // (steps.done - done):
                skipped = cycles * (steps.done - done)
                self.entries[start:] = [Tape(tuple(self.entries[start:]), 1 + cycles)]
                steps.done += skipped
                for k, slope in slopes.items():
                    steps.carry[k] = compute("add", steps.carry[k], slope * skipped)
                seen.clear()
                continue
            stop = min(steps.done + period, end)
            while steps.goes_on and steps.done < stop:
                self._step(steps)

    def _step(self, steps: _Steps) -> None:
        loop = steps.loop
        index = [steps.done] if isinstance(loop, Repeat) else []
        if isinstance(loop, Repeat) and loop.moves_places:
            self._flat.iteration = steps.outer * steps.count + steps.done
        steps.carry = self._block(loop.body, [*index, *steps.carry])
        steps.done += 1


@dataclasses.dataclass
class _Steps:
    """How far a loop has come."""

    loop: Repeat | While
    count: int
    outer: int  # The iteration of the loops around it.
    carry: list[int]
    done: int = 0

    @property
    def goes_on(self) -> bool:
        return self.done < self.count and (isinstance(self.loop, Repeat) or self.carry[0] != 0)
