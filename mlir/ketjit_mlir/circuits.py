"""Finding circuits, calls and instructions in a module."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from jaxlib.mlir import ir

from ketjit_mlir.dialects import calls, readouts
from ketjit_mlir.dialects.attributes import read_fields, write_fields
from ketjit_mlir.dialects.base import read, require, state_type
from ketjit_mlir.dialects.quantum import Bind, Measure
from ketjit_mlir.dialects.scope import Device

DEVICE = "quantum.device"
CONTROL_FLOW = ("scf.for", "scf.while", "scf.if")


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
    """The chain, and after each loop or branch the chains inside it."""
    for op in chain(block):
        yield op
        if op.name in CONTROL_FLOW:
            for inner in blocks(op):
                yield from whole_chain(inner)


def readouts_of(circuit: ir.Operation) -> list[readouts.Readout]:
    found: list[readouts.Readout] = []
    for op in reversed(chain(body(circuit))):
        if op.name in CONTROL_FLOW or not isinstance(readout := read(op), readouts.Readout):
            break
        found.append(readout)
    return found[::-1]


def is_flat(circuit: ir.Operation) -> bool:
    """Whether the circuit is one table over its own arguments, which takes one call to run."""
    block = body(circuit)
    ops = chain(block)
    return (
        bool(ops)
        and ops[0].name == Bind.op_name
        and list(ops[0].operands)[2:] == list(block.arguments)[1:]
        and constant(ops[0].operands[1]) is not None
        and not any(op.name in (Bind.op_name, Measure.op_name, *CONTROL_FLOW[1:]) for op in ops[1:])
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


def trip_count(loop: ir.Operation) -> int:
    bounds = [getattr(constant(bound), "value", None) for bound in list(loop.operands)[:3]]
    lower, upper, step = bounds
    valid = (lower, step) == (0, 1) and isinstance(upper, int) and 0 <= upper < 2**31
    require(valid and len(loop.operands) == 4, "must count from 0 in steps of 1, with only a state")
    assert upper is not None
    return upper


def remove(operation: ir.Operation) -> None:
    """Takes an instruction or an `scf.for` out of its chain."""
    state = operation.operands[3 if operation.name == "scf.for" else 0]
    operation.results[0].replace_all_uses_with(state)
    operation.erase()


def replace(old: ir.Operation, values: list[ir.Value]) -> None:
    for result, value in zip(old.results, values, strict=True):
        result.replace_all_uses_with(value)
    old.erase()
