"""Finding circuits, calls and instructions in a module."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from jaxlib.mlir import ir

from ketjit_mlir.dialects import calls, readouts
from ketjit_mlir.dialects.attributes import read_fields, write_fields
from ketjit_mlir.dialects.base import integer_type, read, require, state_type
from ketjit_mlir.dialects.logic import Test
from ketjit_mlir.dialects.quantum import Adjoint, Bind, Control, Measure
from ketjit_mlir.dialects.scope import Device

DEVICE = "quantum.device"
CONTROL_FLOW = ("scf.for", "scf.while", "scf.if")
SPANS = (Adjoint.op_name, Control.op_name)
# On a loop along which places do not move.
IN_PLACE = "quantum.in_place"


def functions(module: ir.Module) -> dict[str, ir.Operation]:
    found = (op.operation for op in module.body.operations)
    return {op.attributes["sym_name"].value: op for op in found if op.name == "func.func"}


def circuits(module: ir.Module) -> dict[str, ir.Operation]:
    return {name: op for name, op in functions(module).items() if DEVICE in op.attributes}


def body(function: ir.Operation) -> ir.Block:
    return function.regions[0].blocks[0]


def blocks(operation: ir.Operation) -> list[ir.Block]:
    return [block for region in operation.regions for block in region.blocks]


def device_of(circuit: ir.Operation) -> Device:
    attribute = circuit.attributes[DEVICE]
    require(isinstance(attribute, ir.DictAttr), f"needs a dictionary as '{DEVICE}'")
    return read_fields(Device, [(named.name, named.attr) for named in attribute])


def set_device(circuit: ir.Operation, device: Device) -> None:
    circuit.attributes[DEVICE] = ir.DictAttr.get(write_fields(device))


def nested(operation: ir.Operation) -> Iterator[ir.Operation]:
    """Every op inside this one, outermost first."""
    for block in blocks(operation):
        for op in list(block.operations):
            yield op.operation
            yield from nested(op.operation)


def calls_in(module: ir.Module) -> list[ir.Operation]:
    """The ops that run a circuit. Circuits may hold them too, in their classical code."""
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if op.name.startswith(("gradient.", calls.Execute.op_name)):
            found.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def chain(block: ir.Block) -> list[ir.Operation]:
    """The ops of a block through which the state passes, in order."""
    state, found = state_type(), []
    for view in block.operations:
        op = view.operation
        results = op.results
        if len(results) and results[0].type == state:
            found.append(op)
    return found


def whole_chain(block: ir.Block) -> Iterator[ir.Operation]:
    """The chain, and after each op with regions the chains inside it."""
    for op in chain(block):
        yield op
        if op.name in CONTROL_FLOW or op.name in SPANS:
            for inner in blocks(op):
                yield from whole_chain(inner)


def readouts_of(circuit: ir.Operation) -> list[readouts.Readout]:
    found: list[readouts.Readout] = []
    for op in reversed(chain(body(circuit))):
        if op.name in CONTROL_FLOW or not isinstance(readout := read(op), readouts.Readout):
            break
        found.append(readout)
    return found[::-1]


def condition_of(op: ir.Operation) -> ir.Value:
    """That of an `scf.if` or an `scf.while`."""
    return (op if op.name == "scf.if" else body(op).operations[-1]).operands[0]


def needs_classical_code(op: ir.Operation) -> bool:
    """Whether this op of the chain takes a value from StableHLO, or gives it one."""
    name = op.name
    if name == Measure.op_name:
        return op.results[1].type != integer_type()
    if name in ("scf.if", "scf.while"):
        owner = condition_of(op).owner
        return isinstance(owner, ir.Block) or owner.operation.name != Test.op_name
    return name == Bind.op_name


def is_closed(circuit: ir.Operation) -> bool:
    """Whether the circuit is a whole program over its arguments, which the runtime runs alone."""
    block = body(circuit)
    ops = whole_chain(block)
    first = next(ops, None)
    return (
        first is not None
        and first.name == Bind.op_name
        and list(first.operands)[2:] == list(block.arguments)[1:]
        and constant(first.operands[1]) is not None
        and not any(map(needs_classical_code, ops))
    )


def constant(value: ir.Value) -> ir.Attribute | None:
    owner = value.owner
    if isinstance(owner, ir.Block):
        return None
    is_constant = owner.operation.name in ("stablehlo.constant", "arith.constant")
    return owner.attributes["value"] if is_constant else None


def constants_of(bind: ir.Operation) -> np.ndarray:
    value = constant(bind.operands[1])
    assert value is not None
    return np.array(value).ravel() if bind.operands[1].type.shape[1] else np.zeros(0)


def trip_count(loop: ir.Operation) -> int | None:
    """That of an `scf.for`, or None if the circuit computes it."""
    lower, upper, step = (getattr(constant(b), "value", None) for b in list(loop.operands)[:3])
    require((lower, step) == (0, 1), "must count from 0 in steps of 1")
    return upper


def moves_places(loop: ir.Operation) -> bool:
    return IN_PLACE not in loop.attributes and trip_count(loop) is not None


def state_before(operation: ir.Operation) -> ir.Value:
    if operation.name != "scf.if":
        return operation.operands[3 if operation.name == "scf.for" else 0]
    block = body(operation)
    first = next(iter(chain(block)), None)
    return block.operations[-1].operands[0] if first is None else state_before(first)


def remove(operation: ir.Operation) -> None:
    """Takes an op that gives only the state out of its chain."""
    operation.results[0].replace_all_uses_with(state_before(operation))
    operation.erase()


def replace(old: ir.Operation, values: list[ir.Value]) -> None:
    for result, value in zip(old.results, values, strict=True):
        result.replace_all_uses_with(value)
    old.erase()
