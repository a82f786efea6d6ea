"""Finds after how many steps the gates of a loop repeat themselves, within a range of its steps."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ketjit_mlir.arithmetic import compute
from ketjit_mlir.dialects.attributes import Integer, Ref, Value
from ketjit_mlir.dialects.logic import Compute, Lookup
from ketjit_mlir.dialects.quantum import Check, Gate, Measure
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While
from ketjit_mlir.spans import BeginControl

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_POLYNOMIAL = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}


class Course(NamedTuple):
    """How an integer goes from step to step, for equal carries and equal steps of inner loops.

    If it is `periodic`, it repeats after `pace` steps. Otherwise its remainder modulo any m does,
    after `pace * m` steps, as that of a polynomial does. A `pace` of 0 promises nothing.
    """

    low: int = _LOWEST
    high: int = _HIGHEST
    pace: int = 1
    periodic: bool = True

    @property
    def constant(self) -> int | None:
        return self.low if self.low == self.high else None

    @property
    def period(self) -> int:
        return self.pace if self.periodic else 0


def _course(ends: Iterable[int], pace: int, periodic: bool = True) -> Course:
    low, *_, high = sorted([*ends] * 2)
    if low < _LOWEST or high > _HIGHEST:  # It may wrap around.
        return Course(pace=pace * periodic)
    return Course(low, high) if low == high else Course(low, high, pace, periodic)


def linear(first: int, slope: int, steps: int) -> Course:
    return _course([first, first + slope * (steps - 1)], 1, periodic=False)


def _compared(function: str, a: Course, b: Course) -> Iterable[int]:
    if function in ("less", "at_most"):
        return compute(function, a.high, b.low), compute(function, a.low, b.high)
    return [int(function == "unequal")] if a.high < b.low or b.high < a.low else (0, 1)


def _course_of(function: str, inputs: Sequence[Course]) -> Course:
    if all(x.constant is not None for x in inputs):
        return _course([compute(function, *(x.low for x in inputs))], 1)
    a, b, period = inputs[0], inputs[-1], math.lcm(*(x.period for x in inputs))
    if function in _POLYNOMIAL:
        ends = itertools.starmap(_POLYNOMIAL[function], itertools.product(a[:2], b[:2]))
        return _course(ends, math.lcm(a.pace, b.pace), a.periodic and b.periodic)
    if function in ("shift_left", "shift_right") and b.constant in range(63):
        scaled = "multiply" if function == "shift_left" else "divide"
        return _course_of(scaled, [a, Course(1 << b.low, 1 << b.low)])
    if function == "divide" and b.constant:
        return _course(
            [a.low // b.low, a.high // b.low], a.period or a.pace * abs(b.low), a.periodic
        )
    if function == "modulo" and b.constant and b.low > 0:
        if a.low // b.low == a.high // b.low:
            return _course([a.low % b.low, a.high % b.low], a.pace, a.periodic)
        return _course([0, b.low - 1], a.period or a.pace * b.low)
    if function == "and" and (masks := [x.low for x in inputs if x.constant and x.low > 0]):
        other = b if a.constant else a
        if 0 <= other.low <= other.high <= masks[0] and not masks[0] & masks[0] + 1:
            return other
        return _course([0, masks[0]], other.period or other.pace << masks[0].bit_length())
    if function in ("and", "or", "xor") and min(a.low, b.low) >= 0:
        return _course([0, (1 << max(a.high, b.high).bit_length()) - 1], period)
    if function in ("min", "max"):
        lower, upper = sorted(inputs)
        if lower.high <= upper.low:
            return lower if function == "min" else upper
        return _course([compute(function, a.low, b.low), compute(function, a.high, b.high)], period)
    if function == "select":
        if a.constant == 0 or not a.low <= 0 <= a.high:
            return b if a.constant == 0 else inputs[1]
        return _either(inputs[1], b, a.period)
    if function in ("equal", "unequal", "less", "at_most"):
        return _course(_compared(function, a, b), period)
    return a if function == "copy" else Course(pace=period)


def _either(a: Course, b: Course, period_of_choice: int) -> Course:
    pace = math.lcm(period_of_choice, a.pace, b.pace)
    return _course([*a[:2], *b[:2]], pace, a.periodic and b.periodic)


class Survey:
    """Of the body of one loop. `known` gives the integers from outside it."""

    def __init__(self, banks: Sequence[np.ndarray], known: Callable[[Integer], int]) -> None:
        self._banks, self._known = banks, known
        self._courses: dict[Integer, Course] = {}
        self._ends = functools.cache(lambda bank: (int(banks[bank].min()), int(banks[bank].max())))
        self._period = 1

    def period(self, body: Block, arguments: Sequence[Course], carried: Iterable[Integer]) -> int:
        """That of the gates, and of the `carried` integers; or 0 if none is found."""
        self._courses, self._period = dict(zip(body.arguments, arguments)), 1
        self._visit(body.items)
        self._need(carried)
        return self._period

    def _course(self, integer: Integer) -> Course:
        if isinstance(integer, Ref) and integer.stride:
            size = len(self._banks[integer.bank])
            return _course(self._ends(integer.bank), size // math.gcd(size, integer.stride))
        return self._courses.get(integer) or _course([self._known(integer)], 1)

    def _need(self, integers: Iterable[Integer]) -> None:
        periods = (self._course(x).period for x in integers if not isinstance(x, int))
        self._period = math.lcm(self._period, *periods)

    def _visit(self, items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, Assign):
                self._courses[item.result] = self._assigned(item.op)
            elif isinstance(item, If):
                self._branch(item)
            elif isinstance(item, Repeat | While):
                self._loop(item)
            elif isinstance(item, Gate | Check | BeginControl):
                self._need(item.steering)

    def _assigned(self, op: Compute | Lookup | Measure) -> Course:
        if isinstance(op, Compute):
            return _course_of(op.function, list(map(self._course, op.inputs)))
        if isinstance(op, Lookup):
            period = math.lcm(self._course(op.start).period, self._course(op.index).period)
            moving = len(self._banks[op.start.bank]) if op.start.stride else 1
            return _course(self._ends(op.start.bank), math.lcm(period, moving))
        self._need([op.wire])
        return _course([max(op.postselect, 0)], 1)

    def _branch(self, item: If) -> None:
        test = self._course(item.condition)
        can_run = test.constant != 0, test.low <= 0 <= test.high
        blocks = list(itertools.compress((item.then, item.otherwise), can_run))
        self._need([item.condition] if len(blocks) > 1 else ())
        for block in blocks:
            self._visit(block.items)
        for result, *given in zip(item.results, *(block.yields for block in blocks)):
            a, b = self._course(given[0]), self._course(given[-1])
            self._courses[result] = a if len(blocks) == 1 else _either(a, b, test.period)

    def _loop(self, item: Repeat | While) -> None:
        names: list[Value] = [*item.body.arguments, *item.results]
        self._courses.update(dict.fromkeys(names, Course()))
        if isinstance(item, Repeat):
            self._need([item.count])
            last = max(self._course(item.count).high - 1, 0)
            self._courses.update(zip(item.body.arguments, [Course(0, last)]))
        self._need(item.initial)
        self._visit(item.body.items)
        self._need(item.body.yields)
