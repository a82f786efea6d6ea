"""Writes a circuit out without its loops. Whatever depends on measured bits becomes a choice."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.attributes import Integer, Ref, Value
from ketjit_mlir.dialects.logic import Compute, Lookup
from ketjit_mlir.dialects.quantum import Barrier, Check, Gate, Measure
from ketjit_mlir.export import outcomes
from ketjit_mlir.export.flat import BARRIER, ClosedProgram, FlatGate, Flattener, NeedsRuntime
from ketjit_mlir.export.liveness import without_idle_integers
from ketjit_mlir.export.outcomes import Dependent, Number
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While
from ketjit_mlir.spans import BeginAdjoint, EndAdjoint, Mark

MOST_STATEMENTS = 1 << 22
_MOST_NESTED_CHOICES = 100


class Measurement(NamedTuple):
    bit: int
    wire: int
    reset: bool
    postselect: int


class Choice(NamedTuple):
    test: int | Dependent  # A bit, or a number that depends on too many to nest choices.
    one: Sequence[Statement]
    zero: Sequence[Statement]


Statement = FlatGate | Measurement | Choice


class Values(NamedTuple):
    """Integers that are read: as each shot saw them, or only their means."""

    numbers: Sequence[Number]
    are_samples: bool


@dataclass
class Unrolled:
    statements: list[Statement] = dataclasses.field(default_factory=list)
    bits: int = 0  # Each has one measurement on any way through the choices.
    # The wires that each readout measures at the end, or its integers.
    readouts: list[Values | tuple[int, ...]] = dataclasses.field(default_factory=list)


def unroll(program: ClosedProgram, banks: Sequence[np.ndarray], with_values: bool) -> Unrolled:
    run = _Run(program, banks)
    run.items(without_idle_integers(program.items, with_values))
    return run.found


class _Run:
    def __init__(self, program: ClosedProgram, banks: Sequence[np.ndarray]) -> None:
        self.found = Unrolled()
        self._flat = Flattener(program, banks, self._plain)
        self._numbers: dict[Integer, Number] = {}
        self._known: dict[int, int] = {}  # The bits that the enclosing choices have settled.
        self._touched: set[int] = set()
        self._adjoints: list[int] = []
        self._room, self._depth = MOST_STATEMENTS, 0

    def _number(self, integer: Integer) -> Number:
        if isinstance(integer, Value):
            return outcomes.given(self._numbers[integer], self._known)
        return self._flat.integer_at(integer) if isinstance(integer, Ref) else integer

    def _plain(self, integer: Integer) -> int:
        if isinstance(number := self._number(integer), Dependent):
            raise NeedsRuntime
        return number

    def _spend(self, statements: int) -> None:
        self._room -= statements
        if self._room < 0:
            raise NeedsRuntime

    def items(self, items: Iterable[Item]) -> None:
        for item in items:
            results = self._item(item)
            names = [item.result] if isinstance(item, Assign) else getattr(item, "results", ())
            self._numbers.update(zip(names, results))

    def _item(self, item: Item) -> Sequence[Number]:
        """An item that needs plain numbers is written once for each of their values."""
        for number in map(self._number, _steering(item)):
            if isinstance(number, Dependent) and number.bits:
                again = functools.partial(self._item, item)
                return self._choose(outcomes.measured(number.bits[0]), again, again)
        if isinstance(item, Assign):
            return [self._evaluate(item.op)]
        if isinstance(item, If):
            cases = (functools.partial(self._block, x, ()) for x in (item.then, item.otherwise))
            return self._choose(self._number(item.condition), *cases)
        if isinstance(item, Repeat):
            return self._repeat(item)
        if isinstance(item, While):
            return self._while(item.body, list(map(self._number, item.initial)))
        if isinstance(item, Gate):
            self._gate(item)
        elif isinstance(item, Check):
            self._flat.check(item)
        elif isinstance(item, Mark):
            self._mark(item)
        elif isinstance(item, readouts.Probabilities | readouts.Samples):
            self.found.readouts.append(self._flat.wires(item.wires))
        elif isinstance(item, readouts.IntegerMean):
            self.found.readouts.append(Values(list(map(self._number, item.values)), item.is_random))
        elif isinstance(item, Barrier):
            self._spend(1)
            self.found.statements.append(FlatGate(BARRIER, item.across))
        return ()

    def _gate(self, gate: Gate) -> None:
        for flat in self._flat.gates(gate, with_parameters=True):
            if flat.name == "StatePrep" and not self._touched.isdisjoint(flat.wires):
                raise NeedsRuntime
            self._touched.update(flat.wires if flat.name != "Identity" else ())
            self._spend(1)
            self.found.statements.append(flat)

    def _mark(self, mark: Mark) -> None:
        self._flat.follow(mark)
        statements = self.found.statements
        if isinstance(mark, BeginAdjoint):
            self._adjoints.append(len(statements))
        elif isinstance(mark, EndAdjoint):
            start = self._adjoints.pop()
            statements[start:] = _backwards(statements[start:])

    def _evaluate(self, op: Compute | Lookup | Measure) -> Number:
        if isinstance(op, Compute):
            return outcomes.apply(op.function, *map(self._number, op.inputs))
        if isinstance(op, Lookup):
            return outcomes.mapped(
                lambda k: self._flat.integer_at(op.start, min(max(k, 0), op.size - 1)),
                self._number(op.index),
            )
        (wire,), bit = self._flat.wires([op.wire]), self.found.bits
        self._spend(1)
        self.found.statements.append(Measurement(bit, wire, op.reset, op.postselect))
        self.found.bits += 1
        self._touched -= {wire} if op.reset else set()
        return outcomes.measured(bit)

    def _block(self, block: Block, arguments: Iterable[Number]) -> list[Number]:
        self._numbers.update(zip(block.arguments, arguments))
        self.items(block.items)
        return list(map(self._number, block.yields))

    def _repeat(self, loop: Repeat) -> Sequence[Number]:
        count, outer = self._plain(loop.count), self._flat.iteration
        carry = list(map(self._number, loop.initial))
        for step in range(count):
            self._flat.iteration = outer * count + step if loop.moves_places else outer
            carry = self._step(loop.body, [step, *carry])
        self._flat.iteration = outer
        return carry

    def _while(self, body: Block, carry: list[Number]) -> Sequence[Number]:
        while isinstance(carry[0], int) and carry[0]:
            carry = self._step(body, carry)

        def go_on() -> Sequence[Number]:
            return self._while(body, self._step(body, carry))

        return self._choose(carry[0], go_on, lambda: carry)

    def _step(self, body: Block, arguments: Sequence[Number]) -> list[Number]:
        room, carry = self._room, self._block(body, arguments)
        self._spend(room == self._room)  # Even a loop that writes nothing must end.
        return carry

    def _choose(
        self,
        test: Number,
        then: Callable[[], Sequence[Number]],
        otherwise: Callable[[], Sequence[Number]],
    ) -> Sequence[Number]:
        test = outcomes.given(outcomes.apply("unequal", test, 0), self._known)
        if isinstance(test, int):
            return then() if test else otherwise()
        if self._depth >= _MOST_NESTED_CHOICES:
            raise NeedsRuntime
        found, known, touched, first = self.found, self._known, self._touched, self.found.bits
        outer, cases, results, ends = found.statements, [], [], []
        self._depth += 1
        for holds, case in ((1, then), (0, otherwise)):
            found.statements, found.bits, self._touched = [], first, set(touched)
            self._known = known | _settled(test, holds)
            results.append(case())
            cases.append(found.statements)
            ends.append((found.bits, self._touched))
        self._depth -= 1
        found.statements, found.bits = outer, max(ends[0][0], ends[1][0])
        self._known, self._touched = known, ends[0][1] | ends[1][1]
        outer += self._decision(test, cases[0], cases[1])
        return [outcomes.apply("select", test, *pair) for pair in zip(*results)]

    def _decision(
        self, test: Number, one: list[Statement], zero: list[Statement]
    ) -> list[Statement]:
        """Most readers take only a single bit as a condition."""
        if isinstance(test, int) or one == zero:
            self._spend(0 if test else len(zero))
            return one if test else zero
        if not test.bits:
            return [Choice(test, one, zero)]
        bit = test.bits[0]
        self._spend(len(one) * (len(test.bits) > 1))
        cases = [self._decision(outcomes.given(test, {bit: k}), one, zero) for k in (1, 0)]
        return [Choice(bit, cases[0], cases[1])]


def _steering(item: Item) -> Sequence[Integer]:
    if isinstance(item, Assign):
        return [item.op.wire] if isinstance(item.op, Measure) else ()
    if isinstance(item, Repeat):
        return [item.count]
    return item.steering if isinstance(item, Gate | Check) else ()


def _settled(test: Dependent, holds: int) -> dict[int, int]:
    """The bits that have only one value where the test gives this."""
    rows = np.argwhere(test.table == holds).T if test.bits else ()
    return {bit: int(row[0]) for bit, row in zip(test.bits, rows) if (row == row[0]).all()}


def _backwards(statements: Sequence[Statement]) -> list[Statement]:
    return [
        Choice(x.test, _backwards(x.one), _backwards(x.zero)) if isinstance(x, Choice) else x
        for x in reversed(statements)
    ]
