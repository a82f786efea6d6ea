"""Removes the gates that no readout can see, and the wires that are then idle."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.base import read, state_type
from ketjit_mlir.dialects.quantum import SPAN_ENDS, BeginControl, Bind, Check, Gate, Measure
from ketjit_mlir.dialects.readouts import Readout, State
from ketjit_mlir.gates import Kind
from ketjit_mlir.passes.base import Pass

_Entry = tuple[ir.Operation, Any]  # An op, with its attributes if it is ours.


@dataclass(frozen=True)
class LightCone(Pass):
    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            if not any(isinstance(readout, State) for readout in circuits.readouts_of(circuit)):
                _prune(circuit)


def _prune(circuit: ir.Operation) -> None:
    cone: set[Integer] = set()
    kept: list[_Entry] = []
    for unit in reversed(list(_units(circuits.body(circuit)))):
        items = [item for _, item in unit if item is not None]
        wires = {wire for item in items for wire in _wires(item)}
        if any(isinstance(wire, Ref) for wire in wires):
            if all(isinstance(item, Check) for item in items):
                kept += unit
                continue
            return  # A computed wire may be any wire.
        if cone.isdisjoint(wires) and all(map(_preserves_trace, items)):
            _erase(unit)
        elif len(unit) == 1 or any(isinstance(item, BeginControl) for item in items):
            cone |= wires
            kept += unit
        else:
            kept += _thin(unit, cone)
    device = circuits.device_of(circuit)
    checks = any(isinstance(item, Check) for _, item in kept)
    if len(cone) < device.wires and not checks and not device.number:
        _renumber(kept, {wire: index for index, wire in enumerate(sorted(cone))})
        circuits.set_device(circuit, dataclasses.replace(device, wires=len(cone) or 1, labels=()))


def _thin(unit: list[_Entry], cone: set[Integer]) -> list[_Entry]:
    """Widens the cone by all that is linked to it in any order, and removes the other gates."""
    items = [item for _, item in unit if item is not None]
    cone.update(wire for item in items if not _preserves_trace(item) for wire in _wires(item))
    links = {frozenset(_wires(item)) for item in items}
    while joined := {link for link in links if not cone.isdisjoint(link)}:
        cone.update(*joined)
        links -= joined
    kept = []
    for op, item in unit:
        if (
            isinstance(item, Gate | Check)
            and cone.isdisjoint(_wires(item))
            and _preserves_trace(item)
        ):
            circuits.remove(op)
        else:
            kept.append((op, item))
    return kept


def _units(block: ir.Block) -> Iterator[list[_Entry]]:
    """The pieces that keep their order: an instruction, a loop, a branch or a span."""
    unit: list[_Entry] = []
    depth = 0
    for op in circuits.chain(block):
        inner = [o for b in circuits.blocks(op) for o in circuits.whole_chain(b)]
        entries = [(o, None if o.name in circuits.CONTROL_FLOW else read(o)) for o in (op, *inner)]
        kind = type(entries[0][1])
        depth += (kind in SPAN_ENDS) - (kind in SPAN_ENDS.values())
        unit += entries
        if not depth:
            yield unit
            unit = []


def _wires(item: Any) -> tuple[Integer, ...]:
    if isinstance(item, Measure):
        return (item.wire,)
    return getattr(item, "wires", ()) + getattr(item, "controls", ())


def _preserves_trace(item: Any) -> bool:
    """Whether it, and its derivatives, leave all other wires alone, and it cannot fail."""
    if isinstance(item, Gate):
        known = not any(isinstance(value, Ref) for value in item.digits + item.control_values)
        return known and item.info.kind in (Kind.FIXED, Kind.ROTATION, Kind.PAULI, Kind.BASIS)
    computed = any(isinstance(value, Ref) for value in getattr(item, "values", ()))
    return not (computed or isinstance(item, Bind | Measure | Readout))


def _erase(unit: list[_Entry]) -> None:
    # A loop or a branch of run-time shape holds a bind, unless it is empty, and so stays.
    for op, _ in reversed(unit):
        if op.name not in circuits.CONTROL_FLOW[1:]:
            circuits.remove(op)


def _renumber(entries: list[_Entry], numbers: dict[Integer, int]) -> None:
    for op, item in entries:
        if not (item and _wires(item)):
            continue
        if isinstance(item, Measure):
            changes: dict[str, Any] = {"wire": numbers[item.wire]}
        else:
            fields = [name for name in ("wires", "controls") if hasattr(item, name)]
            changes = {name: tuple(numbers[w] for w in getattr(item, name)) for name in fields}
        with ir.InsertionPoint(op):
            types = [state_type(), *list(op.results.types)[1:]]
            new = dataclasses.replace(item, **changes).build(list(op.operands), types)
        circuits.replace(op, list(new.results))
