"""Brings saved IR up to the current format version."""

from __future__ import annotations

from dataclasses import dataclass

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import scf

from ketjit_mlir import circuits, spans
from ketjit_mlir.dialects.attributes import Ref, to_attribute
from ketjit_mlir.dialects.base import FORMAT_VERSION, Op, read, site_of, state_type
from ketjit_mlir.dialects.logic import Test
from ketjit_mlir.errors import IRError
from ketjit_mlir.simulators import DENSITY, DEVICE

VERSION = "ketjit.version"


@dataclass(frozen=True)
class _BeginIf(Op):
    op_name = "quantum.begin_if"
    condition: Ref


def stamp(module: ir.Module) -> None:
    module.operation.attributes[VERSION] = to_attribute(FORMAT_VERSION)


def migrate(module: ir.Module) -> None:
    """IR that names no version may be of any."""
    attributes = module.operation.attributes
    version = getattr(attributes[VERSION], "value", None) if VERSION in attributes else 1
    if version not in range(1, FORMAT_VERSION + 1):
        raise IRError(
            f"the IR has format version {version}, "
            f"but this release of ketjit reads the versions 1 to {FORMAT_VERSION}",
            site_of(module.operation),
        )
    for circuit in circuits.circuits(module).values() if version == 1 else ():
        _from_version_1(circuit)
    if VERSION in attributes:
        stamp(module)


def _from_version_1(circuit: ir.Operation) -> None:
    """It has marks for spans and for small branches, and a flag for a density matrix."""
    for block in circuits.blocks(circuit):
        spans.enclose(block)
        _enclose_branches(block)
    device = circuit.attributes[circuits.DEVICE]
    fields = {x.name: x.attr for x in device} if isinstance(device, ir.DictAttr) else {}
    if isinstance(fields.get("mixed"), ir.BoolAttr):
        if fields.pop("mixed").value:
            is_other = getattr(fields.get("number"), "value", 0)
            fields["simulator"] = to_attribute((DEVICE if is_other else DENSITY).name)
        circuit.attributes[circuits.DEVICE] = ir.DictAttr.get(fields)


def _enclose_branches(block: ir.Block) -> None:
    for op in circuits.chain(block):
        for inner in circuits.blocks(op):
            _enclose_branches(inner)
    for begin, end in spans.pairs(block, {_BeginIf.op_name: "quantum.end_if"}):
        mark, state = read(begin), begin.operands[0]
        assert isinstance(mark, _BeginIf)
        steps = set(circuits.chain(block))
        inside = [op for op in spans.between(begin, end) if op in steps]
        with ir.InsertionPoint(end), begin.location:
            holds = Test(mark.condition, site=mark.site).build([], [ir.IntegerType.get_signless(1)])
            choice = scf.IfOp(holds.result, [state_type()], has_else=True)
        circuits.replace(begin, [state])
        for op in inside:
            choice.then_block.append(op)
        for case, last in ((choice.then_block, end.operands[0]), (choice.else_block, state)):
            with ir.InsertionPoint(case), end.location:
                scf.yield_([last])
        circuits.replace(end, list(choice.results))
