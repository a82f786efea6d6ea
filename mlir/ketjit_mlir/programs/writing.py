"""Writes a tree as ops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, scf

from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import Integer, Ref, Value, substitute
from ketjit_mlir.dialects.base import Op, index_type, integer_type, state_type
from ketjit_mlir.dialects.logic import Compute, Test
from ketjit_mlir.dialects.quantum import Measure
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While

_Op = TypeVar("_Op", bound=Op)


class Writer:
    """It leaves the marks of spans, for `spans.enclose`."""

    def __init__(self) -> None:
        self._values: dict[Value, ir.Value] = {}
        self._state = [state_type()]
        self.outcome: ir.Value | None = None  # Of a measurement whose bit goes to classical code.

    def write(self, items: Iterable[Item], state: ir.Value) -> ir.Value:
        for item in items:
            if isinstance(item, Assign):
                given = [state] if isinstance(item.op, Measure) else []
                types = [*(value.type for value in given), integer_type()]
                *after, self._values[item.result] = self._named(item.op).build(given, types).results
                state = after[0] if after else state
            elif isinstance(item, Measure):
                state, self.outcome = item.build([state], [*self._state, index_type()]).results
            elif isinstance(item, If | Repeat | While):
                state, *results = self._control_flow(item, state).results
                self._values.update(zip(item.results, results))
            else:
                state = self._named(item).build([state], self._state).result
        return state

    def _named(self, op: _Op) -> _Op:
        if not self._values:
            return op
        return substitute(op, lambda value: Value(self._values[value]), Value)

    def _operand(self, integer: Integer) -> ir.Value:
        if isinstance(integer, Value):
            return self._values[integer]
        if isinstance(integer, Ref):
            return Compute("copy", (integer,)).build([], [integer_type()]).result
        return arith.constant(integer_type(), integer)

    def _control_flow(self, item: If | Repeat | While, state: ir.Value) -> ir.OpView:
        types = [*self._state, *[integer_type()] * len(item.results)]
        if isinstance(item, If):
            choice = scf.IfOp(_test(self._named(Test(item.condition))), types, has_else=True)
            self._block(item.then, choice.then_block, state, [])
            self._block(item.otherwise, choice.else_block, state, [])
            return choice
        carry = [state, *map(self._operand, item.initial)]
        if isinstance(item, Repeat):
            loop = scf.ForOp(*map(self._operand, (0, item.count, 1)), carry)
            if not item.moves_places:
                loop.attributes[circuits.IN_PLACE] = ir.UnitAttr.get()
            index, state, *rest = loop.body.arguments
            self._block(item.body, loop.body, state, [index, *rest])
            return loop
        loop = scf.WhileOp(types, carry)
        before, after = (region.blocks.append(*types) for region in loop.regions)
        with ir.InsertionPoint(before):
            scf.condition(_test(Test(Value(before.arguments[1]))), list(before.arguments))
        state, *rest = after.arguments
        self._block(item.body, after, state, rest)
        return loop

    def _block(
        self, block: Block, target: ir.Block, state: ir.Value, arguments: Sequence[ir.Value]
    ) -> None:
        self._values.update(zip(block.arguments, arguments))
        with ir.InsertionPoint(target):
            scf.yield_([self.write(block.items, state), *map(self._operand, block.yields)])


def _test(op: Test) -> ir.Value:
    return op.build([], [ir.IntegerType.get_signless(1)]).result
