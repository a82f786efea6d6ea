"""Turns circuits and the ops that run them into StableHLO with calls to the runtime."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from ketjit_mlir import circuits, spans
from ketjit_mlir.choice.advice import texts_for_messages
from ketjit_mlir.cones.parts import splitter_of
from ketjit_mlir.contract import Action, Method
from ketjit_mlir.dialects import calls
from ketjit_mlir.dialects.base import index_type, read, state_type
from ketjit_mlir.dialects.quantum import Bind, Measure
from ketjit_mlir.errors import IRError
from ketjit_mlir.hardware.machine import TARGET
from ketjit_mlir.passes.base import Pass
from ketjit_mlir.passes.certain_branches import refuse_certain_branches
from ketjit_mlir.passes.choose_simulator import settled_device
from ketjit_mlir.passes.fuse_excitations import FuseExcitations
from ketjit_mlir.passes.runtime_calls import runtime_call, table_constant
from ketjit_mlir.programs.encoding import Encoding
from ketjit_mlir.programs.reading import groups_of, program_of, read_program
from ketjit_mlir.simulators import SIMULATORS, SUBSPACE


@dataclass(frozen=True)
class Lower(Pass):
    def apply(self, module: ir.Module) -> None:
        functions = circuits.circuits(module)
        for circuit in functions.values():
            circuits.set_device(circuit, device := settled_device(circuit))
            if device.simulator == SUBSPACE.name:
                FuseExcitations().apply_to(circuit)
        closed = {name for name, circuit in functions.items() if circuits.is_closed(circuit)}
        for op in circuits.calls_in(module):
            call = read(op)
            assert isinstance(call, calls.Call)
            if isinstance(call, calls.Derivative):
                raise IRError(f"'{op.name}' needs the gradient pass before lowering", call.site)
            lower = _call_closed if call.circuit in closed else _call_in_session
            with ir.InsertionPoint(op), op.location:
                circuits.replace(op, lower(op, call, functions[call.circuit]))
        for name, circuit in functions.items():
            if name in closed:
                circuit.erase()
            else:
                _lower_circuit(circuit)


def _setup(call: calls.Call, circuit: ir.Operation) -> dict[str, Any]:
    device = settled_device(circuit)
    if device.is_array:
        raise IRError("a state that is an array is lowered through JAX, by qjit", call.site)
    refuse_certain_branches(circuit, device)
    return {
        **{x: getattr(device, x) for x in ("wires", "labels", "options", "single", "shots")},
        "simulator": list(SIMULATORS).index(device.simulator),
        "device": device.number,
        "one_branch": device.one_branch,
        "method": calls.METHODS.get(type(call), Method.ADJOINT),
        "step": getattr(call, "step", 0.0),
        "order": call.order,
        "pull": call.pull,
        **texts_for_messages(circuit, device, call.site),
    }


def _table_of(circuit: ir.Operation) -> tuple[Encoding, tuple[int, ...]]:
    """The table, or those of its cones one after another, and the attribute that lists them."""
    device = settled_device(circuit)
    splitter = splitter_of(circuit) if device.cones and not device.number else None
    table, words, cones = None, [], []
    for wires, results, items in splitter.programs(circuit) if splitter else ():
        table = Encoding(items, table)
        words += table.words
        cones += [wires, len(table.words), len(results), *results]
    if table is None:
        return Encoding(program_of(circuit)[1]), ()
    table.words = words
    return table, tuple(cones)


def _call_closed(op: ir.Operation, call: calls.Call, circuit: ir.Operation) -> list[ir.Value]:
    table, cones = _table_of(circuit)
    bind = circuits.chain(circuits.body(circuit))[0]
    key, ticket, *rest = op.operands
    constants = stablehlo.constant(circuits.constant(bind.operands[1]))
    if isinstance(call, calls.Metric):
        fields = {name: getattr(call, name) for name in ("active", "blocks", "budget")}
        fields |= {"sites": table.sites, "banks": _read_bind(bind).banks + 1}
        operands, types = [table_constant(table), constants, *rest], [op.results[1].type]
        return [ticket, *runtime_call("metric", operands, types, **fields, **_setup(call, circuit))]
    return runtime_call(
        "execute",
        [key, ticket, table_constant(table), constants, *rest],
        list(op.results.types),
        sites=table.sites,
        banks=_read_bind(bind).banks + 1,
        readouts=len(circuits.readouts_of(circuit)),
        keep=call.keep,
        **({"cones": cones} if cones else {}),
        **_setup(call, circuit),
    )


def _call_in_session(op: ir.Operation, call: calls.Call, circuit: ir.Operation) -> list[ir.Value]:
    """Runs the circuit, or its replay, for as long as the runtime asks."""
    index = index_type()
    key, ticket, *rest = op.operands
    count = len(circuits.body(circuit).arguments) - 1
    arguments, cotangents = rest[:count], rest[count:]
    types, readouts = list(op.results.types)[1:], len(circuits.readouts_of(circuit))
    result_types, total_types = types[:readouts], types[readouts:]

    start = runtime_call("open", [key, *cotangents], [index, index], **_setup(call, circuit))
    carried = [index, index, *total_types]
    loop = stablehlo.WhileOp(carried, [*start, *map(_zeros, total_types)])
    condition, body = (region.blocks.append(*carried) for region in loop.regions)
    with ir.InsertionPoint(condition):
        stablehlo.return_([_compare(condition.arguments[1], "NE", Action.DONE)])
    with ir.InsertionPoint(body):
        handle, action, *totals = body.arguments
        if call.replay is None:
            step = list(func.CallOp([index], call.circuit, [handle, *arguments]).results)
        else:
            choice = stablehlo.IfOp([index, *total_types], _compare(action, "EQ", Action.RUN))
            with ir.InsertionPoint(choice.true_branch.blocks.append()):
                ran = func.CallOp([index], call.circuit, [handle, *arguments]).result
                stablehlo.return_([ran, *totals])
            with ir.InsertionPoint(choice.false_branch.blocks.append()):
                parts = func.CallOp(total_types, call.replay, [handle, *arguments]).results
                stablehlo.return_([handle, *map(stablehlo.add, totals, parts)])
            step = list(choice.results)
        stablehlo.return_([*runtime_call("advance", step, [index, index]), *step[1:]])
    handle, _, *totals = loop.results
    return [ticket, *runtime_call("close", [handle], result_types), *totals]


def _zeros(tensor: ir.Type) -> ir.Value:
    element = tensor.element_type
    if isinstance(element, ir.ComplexType):
        part = _zeros(ir.RankedTensorType.get(tensor.shape, element.element_type))
        return stablehlo.complex(part, part)
    zero = ir.FloatAttr.get(element, 0.0)
    return stablehlo.constant(ir.DenseElementsAttr.get_splat(tensor, zero))


def _compare(value: ir.Value, direction: str, number: int) -> ir.Value:
    other = stablehlo.constant(ir.DenseElementsAttr.get(np.array(number, np.int64)))
    return stablehlo.compare(value, other, stablehlo.ComparisonDirectionAttr.get(direction))


def _read_bind(op: ir.Operation) -> Bind:
    bind = read(op)
    assert isinstance(bind, Bind)
    return bind


def _lower_circuit(circuit: ir.Operation) -> None:
    """The state becomes the runtime's handle."""
    block = circuits.body(circuit)
    _lower_block(block)
    block.arguments[0].set_type(index_type())
    signature = ir.FunctionType.get(list(block.arguments.types), [index_type()])
    circuit.attributes["function_type"] = ir.TypeAttr.get(signature)
    for name in {circuits.DEVICE, TARGET}.intersection(circuit.attributes):
        del circuit.attributes[name]
    for op in list(circuits.nested(circuit)):
        if op.name == "arith.constant" and not any(op.result.uses):
            op.erase()


def _lower_block(block: ir.Block) -> None:
    spans.dissolve(block)
    for first, *rest in groups_of(block):
        with ir.InsertionPoint((first, *rest)[-1]), first.location:
            if first.name == Bind.op_name:
                _record(first, rest)
            else:
                _lower_control_flow(first)


def _record(op: ir.Operation, instructions: list[ir.Operation]) -> None:
    bind, table, index = _read_bind(op), Encoding(read_program(instructions)), index_type()
    state, *banks = op.operands
    last = next(o for o in reversed([op, *instructions]) if o.results[0].type == state_type())
    state.set_type(index)
    measures = last.name == Measure.op_name
    handle, bit = runtime_call(
        "record",
        [state, table_constant(table), *banks],
        [index, index],
        sites=table.sites,
        banks=bind.banks + 1,
        measures=measures,
        active=tuple(int(bank + 1 in bind.active) for bank in range(bind.banks)),
    )
    for result, value in zip(last.results, [handle, bit] if measures else [handle]):
        result.replace_all_uses_with(value)
    for dead in reversed([op, *instructions]):
        dead.erase()


def _lower_control_flow(op: ir.Operation) -> None:
    blocks = circuits.blocks(op)
    types = [index_type(), *list(op.results.types)[1:]]
    is_loop = op.name == "scf.while"
    cast = circuits.condition_of(op).owner
    predicate = cast.operands[0]
    new = (
        stablehlo.WhileOp(types, list(op.operands)) if is_loop else stablehlo.IfOp(types, predicate)
    )
    for block, region in zip(blocks, new.regions):
        _lower_block(block)
        if is_loop:
            block.arguments[0].set_type(types[0])
        end = block.operations[-1].operation
        with ir.InsertionPoint(end):
            stablehlo.return_([predicate] if end.name == "scf.condition" else list(end.operands))
        end.erase()
        block.append_to(region)
    circuits.replace(op, list(new.results))
    if not list(cast.results[0].uses):
        cast.operation.erase()
