"""Turns the regions of `quantum.adjoint` and `quantum.ctrl` into pairs of marks, and back.

The runtime's tables hold marks, since a span may cover several tables. Valid IR never does.
"""

from __future__ import annotations

from dataclasses import dataclass

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.contract import Opcode
from ketjit_mlir.dialects.attributes import Integer
from ketjit_mlir.dialects.base import read, site_of, state_type
from ketjit_mlir.dialects.quantum import Adjoint, Control, Instruction, Yield, encode_integers
from ketjit_mlir.errors import IRError


@dataclass(frozen=True)
class Mark(Instruction):
    pass


@dataclass(frozen=True)
class BeginAdjoint(Mark):
    op_name = "quantum.begin_adjoint"
    opcode = Opcode.ADJOINT


@dataclass(frozen=True)
class EndAdjoint(Mark):
    op_name = "quantum.end_adjoint"
    opcode = Opcode.END_ADJOINT


@dataclass(frozen=True)
class BeginControl(Mark):
    op_name = "quantum.begin_control"
    opcode = Opcode.CONTROL
    wires: tuple[Integer, ...]
    values: tuple[Integer, ...]

    @property
    def steering(self) -> tuple[Integer, ...]:
        return self.wires + self.values

    def encode(self) -> list[int]:
        return encode_integers(self.wires) + encode_integers(self.values)


@dataclass(frozen=True)
class EndControl(Mark):
    op_name = "quantum.end_control"
    opcode = Opcode.END_CONTROL


_ENDS = {BeginAdjoint.op_name: EndAdjoint.op_name, BeginControl.op_name: EndControl.op_name}


def marks_of(span: Adjoint | Control) -> tuple[Mark, Mark]:
    if isinstance(span, Adjoint):
        return BeginAdjoint(site=span.site), EndAdjoint(site=span.site)
    return BeginControl(span.wires, span.values, site=span.site), EndControl(site=span.site)


def pairs(block: ir.Block, ends: dict[str, str]) -> list[tuple[ir.Operation, ir.Operation]]:
    """The ops of a block that begin and end something, inner pairs first."""
    found, begun = [], []
    for op in circuits.chain(block):
        name = op.name
        if name not in ends and name not in ends.values():
            continue
        if len(op.results) != 1 or not len(op.operands) or op.operands[0].type != state_type():
            raise IRError(f"'{name}' must take and give the state", site_of(op))
        if name in ends:
            begun.append(op)
        elif begun and ends[begun[-1].name] == name:
            found.append((begun.pop(), op))
        else:
            raise IRError(f"'{name}' ends nothing that has begun", site_of(op))
    if begun:
        raise IRError(f"'{begun[-1].name}' has not ended with its block", site_of(begun[-1]))
    return found


def between(begin: ir.Operation, end: ir.Operation) -> list[ir.Operation]:
    ops = [view.operation for view in begin.block.operations]
    return ops[ops.index(begin) + 1 : ops.index(end)]


def enclose(block: ir.Block) -> None:
    """Replaces the marks of a block, at any depth, with regions."""
    for op in circuits.chain(block):
        for inner in circuits.blocks(op):
            enclose(inner)
    for begin, end in pairs(block, _ENDS):
        _enclose(begin, end)


def _enclose(begin: ir.Operation, end: ir.Operation) -> None:
    mark, ops = read(begin), between(begin, end)
    inside = {*ops, *(inner for op in ops for inner in circuits.nested(op))}
    escaping = [
        result
        for op in ops
        for result in op.results
        if result.type != state_type()
        and any(use.owner.operation not in inside for use in result.uses)
    ]
    span: Adjoint | Control = Adjoint(site=mark.site)
    if isinstance(mark, BeginControl):
        span = Control(mark.wires, mark.values, site=mark.site)
    with ir.InsertionPoint(end):
        types = [state_type(), *(value.type for value in escaping)]
        new = span.build([begin.operands[0]], types, regions=2)
    for value, result in zip(escaping, list(new.results)[1:]):
        for use in [use for use in value.uses if use.owner.operation not in inside]:
            use.owner.operands[use.operand_number] = result
    body = new.regions[0].blocks.append(state_type())
    circuits.replace(begin, [body.arguments[0]])
    for op in ops:
        body.append(op)
    with ir.InsertionPoint(body):
        Yield(site=mark.site).build([end.operands[0], *escaping], [])
    circuits.replace(end, [new.results[0]])


def dissolve(block: ir.Block) -> None:
    """Replaces the regions of the spans of a block with marks."""
    for op in circuits.chain(block):
        if op.name not in circuits.SPANS:
            continue
        span, body = read(op), circuits.body(op)
        assert isinstance(span, Adjoint | Control)
        dissolve(body)
        begin, end = marks_of(span)
        *inner, last = (view.operation for view in body.operations)
        with ir.InsertionPoint(op):
            state = begin.build([op.operands[0]], [state_type()]).result
            body.arguments[0].replace_all_uses_with(state)
            for moved in inner:
                moved.move_before(op)
            state, *values = last.operands
            circuits.replace(op, [end.build([state], [state_type()]).result, *values])
