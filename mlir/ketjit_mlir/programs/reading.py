"""Reads valid ops as a tree, whose values are numbered from 0."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

from jaxlib.mlir import ir

from ketjit_mlir import circuits, spans
from ketjit_mlir.dialects.attributes import Integer, Value, substitute
from ketjit_mlir.dialects.base import Op, integer_type, read, state_type
from ketjit_mlir.dialects.logic import Compute, Logic, Lookup, Test
from ketjit_mlir.dialects.quantum import Adjoint, Bind, Control, Instruction, Measure
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While

# Gives what stands for one of our ops, or None to leave it out.
ReadOp = Callable[[ir.Operation], Op | None]


def is_in_program(op: ir.Operation) -> bool:
    """Whether the op is on the way of the state, or computes an integer for one that is."""
    if op.name in (Compute.op_name, Lookup.op_name, Test.op_name):
        return True
    return bool(len(op.results)) and op.results[0].type == state_type()


def groups_of(block: ir.Block) -> list[list[ir.Operation]]:
    """Each bind with the ops after it, and by itself each op that classical code steers."""
    groups: list[list[ir.Operation]] = []
    for op in filter(is_in_program, [view.operation for view in block.operations]):
        if op.name != Measure.op_name and circuits.needs_classical_code(op):
            groups.append([])
        groups[-1].append(op)
    return groups


def read_program(ops: Iterable[ir.Operation], read_op: ReadOp = read) -> tuple[Item, ...]:
    """The ops after one bind. The classical code among them is left out."""
    return tuple(_Reader(read_op).items(ops))


def program_of(circuit: ir.Operation) -> tuple[ir.Operation, tuple[Item, ...]]:
    """The bind of a closed circuit, and all that follows it."""
    ops = [view.operation for view in circuits.body(circuit).operations]
    return next(op for op in ops if op.name == Bind.op_name), read_program(ops)


class _Reader:
    def __init__(self, read_op: ReadOp) -> None:
        self._read_op = read_op
        self._integers: dict[ir.Value, Integer] = {}
        self._numbers = itertools.count()

    def _define(self, values: Iterable[ir.Value]) -> tuple[Value, ...]:
        new = {value: Value(next(self._numbers)) for value in values}
        self._integers.update(new)
        return tuple(new.values())

    def _integer(self, value: ir.Value) -> Integer:
        if value in self._integers:
            return self._integers[value]
        return int(getattr(circuits.constant(value), "value", 0))

    def items(self, ops: Iterable[ir.Operation]) -> Iterator[Item]:
        for op in ops:
            name = op.name
            if name in circuits.CONTROL_FLOW:
                yield from [self._control_flow(op)] if is_in_program(op) else ()
            elif name.startswith("quantum."):
                yield from self._own(op)

    def _own(self, op: ir.Operation) -> Iterator[Item]:
        item = self._read_op(op)
        if item is None:
            return
        if len(op.operands) > 1 or isinstance(item, Logic):
            item = substitute(item, lambda value: self._integer(value.name), Value)
        if isinstance(item, Test):
            self._integers[op.result] = item.value
        elif isinstance(item, Compute | Lookup):
            yield Assign(self._define(op.results)[0], item)
        elif isinstance(item, Measure) and op.results[1].type == integer_type():
            yield Assign(self._define([op.results[1]])[0], item)
        elif isinstance(item, Adjoint | Control):
            begin, end = spans.marks_of(item)
            block = self._block(circuits.body(op), [])
            self._integers.update(zip(list(op.results)[1:], block.yields))
            yield from (begin, *block.items, end)
        elif isinstance(item, Instruction):
            yield item

    def _block(self, block: ir.Block, arguments: Iterable[ir.Value]) -> Block:
        names = self._define(arguments)
        *ops, last = (view.operation for view in block.operations)
        items = tuple(self.items(ops))
        return Block(items, names, tuple(map(self._integer, list(last.operands)[1:])))

    def _control_flow(self, op: ir.Operation) -> If | Repeat | While:
        blocks, results = circuits.blocks(op), list(op.results)[1:]
        if op.name == "scf.if":
            then, otherwise = (self._block(block, []) for block in blocks)
            return If(self._integer(op.operands[0]), then, otherwise, self._define(results))
        if op.name == "scf.while":
            initial = tuple(map(self._integer, list(op.operands)[1:]))
            body = self._block(blocks[1], list(blocks[1].arguments)[1:])
            return While(body, initial, self._define(results))
        index, _, *carry = blocks[0].arguments
        body = self._block(blocks[0], [index, *carry] if carry or any(index.uses) else [])
        count, initial = (
            self._integer(op.operands[1]),
            tuple(map(self._integer, list(op.operands)[4:])),
        )
        return Repeat(count, body, initial, self._define(results), circuits.moves_places(op))
