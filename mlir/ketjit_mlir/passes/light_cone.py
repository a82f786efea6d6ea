"""Removes the gates that no readout can see, and the wires that are then idle.

It also notes where the terms and readouts are cheaper on cones of their own, for `lower`.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.choice.subspace import keeps_a_sector, needs_partners
from ketjit_mlir.cones.cone import Cone, renumbered
from ketjit_mlir.cones.parts import Splitter
from ketjit_mlir.cones.steps import Steps, wires_of
from ketjit_mlir.dialects.attributes import Integer, is_computed
from ketjit_mlir.dialects.base import Op, read
from ketjit_mlir.dialects.quantum import Check, Gate
from ketjit_mlir.dialects.readouts import DiscardedWeight, State
from ketjit_mlir.passes.base import Pass


@dataclass(frozen=True)
class LightCone(Pass):
    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            _prune(circuit)


def _prune(circuit: ir.Operation) -> None:
    ops, device = circuits.chain(circuits.body(circuit)), circuits.device_of(circuit)
    ends = circuits.readouts_of(circuit)
    start, end = len(ops), len(ops) - len(ends)
    while start and not any(map(_sees_all, _items_in(ops[start - 1]))):
        start -= 1
    # By itself, the discarded weight is a question about the whole circuit.
    asks_for_weight = any(isinstance(readout, DiscardedWeight) for readout in ends)
    if start > end or (asks_for_weight and not any(readout.wires for readout in ends)):
        return
    is_closed = circuits.is_closed(circuit)
    steps = Steps(ops[start:end], ends, ops[0] if is_closed else None)
    cone = Cone(steps, steps.observed[0])
    if (partners := _partners(steps, cone)) and keeps_a_sector(circuit):
        cone.entries.update(partners)
    kept = [steps.entries[number] for number in sorted(cone.entries)]
    shrinks = not (start or device.number or any(isinstance(x.item, Check) for x in kept))
    is_whole = len(cone.axes) == device.wires
    if shrinks and not is_whole:
        device = dataclasses.replace(device, wires=len(cone.axes) or 1, labels=())
    parts = Splitter(steps, ops[end:], device).parts() if shrinks and is_closed else []
    cones = tuple(len(part.wires) for part in parts)
    circuits.set_device(circuit, dataclasses.replace(device, cones=cones))

    for number, (op, _, parent) in reversed(list(enumerate(steps.entries))):
        if number not in cone.entries and (parent is None or parent in cone.entries):
            circuits.remove(op)
    numbers: dict[Integer, int] = {wire: k for k, wire in enumerate(sorted(cone.axes))}
    if shrinks and not is_whole:
        for op in (*(entry.op for entry in kept if wires_of(entry.item)), *ops[end:]):
            _renumber(op, numbers)


def _partners(steps: Steps, cone: Cone) -> list[int]:
    """The dropped gates without which those that stay might leave a sector, as half a pair does."""
    return [
        number
        for number, (_, item, parent) in enumerate(steps.entries)
        if number not in cone.entries
        and (parent is None or parent in cone.entries)
        and isinstance(item, Gate)
        and all(wire in cone.axes for wire in wires_of(item))
        and needs_partners(item)
    ]


def _items_in(op: ir.Operation) -> list[Op]:
    inner = (x for block in circuits.blocks(op) for x in circuits.whole_chain(block))
    return [read(x) for x in (op, *inner) if x.name not in circuits.CONTROL_FLOW]


def _sees_all(item: Op) -> bool:
    """A computed wire may be any wire, so all that comes before it stays."""
    if isinstance(item, Check):
        return False
    return isinstance(item, State) or any(map(is_computed, wires_of(item)))


def _renumber(op: ir.Operation, numbers: dict[Integer, int]) -> None:
    item = read(op)  # Anew, since its operands may have been replaced.
    if not wires_of(item):
        return
    with ir.InsertionPoint(op):
        changed = renumbered(item, numbers)
        new = changed.build([op.operands[0]], list(op.results.types), len(op.regions))
    for block, region in zip(circuits.blocks(op), new.regions):
        block.append_to(region)
    circuits.replace(op, list(new.results))
