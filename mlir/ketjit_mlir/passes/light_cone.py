"""Removes the gates that no readout can see, and the wires that are then idle."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import Integer, is_computed
from ketjit_mlir.dialects.base import Op, read
from ketjit_mlir.dialects.quantum import Bind, Check, Control, Gate, Measure, Snapshot
from ketjit_mlir.dialects.readouts import Readout, State
from ketjit_mlir.gates import Kind
from ketjit_mlir.passes.base import Pass


class _Entry(NamedTuple):
    op: ir.Operation
    item: Op | None  # Its attributes, if it is ours.


@dataclass(frozen=True)
class LightCone(Pass):
    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            if not any(isinstance(readout, State) for readout in circuits.readouts_of(circuit)):
                _prune(circuit)


def _prune(circuit: ir.Operation) -> None:
    cone: set[Integer] = set()
    kept: list[_Entry] = []
    for op in reversed(circuits.chain(circuits.body(circuit))):
        unit = _with_contents(op)
        items = [item for _, item in unit if item is not None]
        wires = {wire for item in items for wire in _wires(item)}
        if any(map(is_computed, wires)):
            if all(isinstance(item, Check) for item in items):
                kept += unit
                continue
            return  # A computed wire may be any wire.
        # A loop of unknown length stays, like any op whose integers are needed.
        gives_only_the_state = len(op.results) == 1 and all(o.name != "scf.while" for o, _ in unit)
        if cone.isdisjoint(wires) and gives_only_the_state and all(map(_preserves_trace, items)):
            circuits.remove(op)
        elif len(unit) == 1 or any(isinstance(item, Control) for item in items):
            cone |= wires
            kept += unit
        else:
            kept += _thin(unit, cone)
    device = circuits.device_of(circuit)
    checks = any(isinstance(item, Check) for _, item in kept)
    if len(cone) < device.wires and not checks and not device.number:
        _renumber(
            kept, {wire: k for k, wire in enumerate(w for w in range(device.wires) if w in cone)}
        )
        circuits.set_device(circuit, dataclasses.replace(device, wires=len(cone) or 1, labels=()))


def _with_contents(op: ir.Operation) -> list[_Entry]:
    inner = [o for block in circuits.blocks(op) for o in circuits.whole_chain(block)]
    return [_Entry(o, None if o.name in circuits.CONTROL_FLOW else read(o)) for o in (op, *inner)]


def _thin(unit: list[_Entry], cone: set[Integer]) -> list[_Entry]:
    """Widens the cone by all that is linked to it in any order, and removes the other gates."""
    items = [item for _, item in unit if item is not None]
    cone.update(wire for item in items if not _preserves_trace(item) for wire in _wires(item))
    links = {frozenset(_wires(item)) for item in items}
    while joined := {link for link in links if not cone.isdisjoint(link)}:
        cone.update(*joined)
        links -= joined
    kept = []
    for entry in unit:
        op, item = entry
        is_unseen = isinstance(item, Gate | Check) and cone.isdisjoint(_wires(item))
        if item and is_unseen and _preserves_trace(item):
            circuits.remove(op)
        else:
            kept.append(entry)
    return kept


def _wires(item: Op) -> tuple[Integer, ...]:
    if isinstance(item, Measure):
        return (item.wire,)
    return getattr(item, "wires", ()) + getattr(item, "controls", ())


def _preserves_trace(item: Op) -> bool:
    """Whether it, and its derivatives, leave all other wires alone, and it cannot fail."""
    if isinstance(item, Gate):
        known = not any(map(is_computed, item.digits + item.control_values))
        kinds = Kind.FIXED, Kind.BASIS, Kind.EVOLUTION
        return known and (item.info.has_angle or item.info.kind in kinds)
    if isinstance(item, Control):
        return not any(map(is_computed, item.values))
    return not isinstance(item, Bind | Measure | Readout | Snapshot)


def _renumber(entries: list[_Entry], numbers: dict[Integer, int]) -> None:
    for op, item in entries:
        if not (item and _wires(item)):
            continue
        item = read(op)  # Its operands may have been replaced.
        if isinstance(item, Measure):
            changes: dict[str, Any] = {"wire": numbers[item.wire]}
        else:
            fields = [name for name in ("wires", "controls") if hasattr(item, name)]
            changes = {name: tuple(numbers[w] for w in getattr(item, name)) for name in fields}
        with ir.InsertionPoint(op):
            changed = dataclasses.replace(item, **changes)
            new = changed.build([op.operands[0]], list(op.results.types), len(op.regions))
        for block, region in zip(circuits.blocks(op), new.regions):
            block.append_to(region)
        circuits.replace(op, list(new.results))
