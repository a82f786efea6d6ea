"""`qml.allocate` and `qml.deallocate`, which are resets at most."""

from __future__ import annotations

from collections.abc import Hashable

import pennylane as qml
from pennylane.allocation import Allocate, Deallocate

from ketjit._capture.builder import Builder
from ketjit._operators.markers import new_outcome
from ketjit._operators.operators import Modifiers, add_other


@add_other.register(Allocate)
def _allocate(op: Allocate, builder: Builder, mods: Modifiers) -> None:
    if not mods.inverted:
        return _lend(op.wires, op.state == "any", op.restored, builder)
    if not op.restored:
        raise builder.error("qml.allocate can be inverted only with restored=True.")
    _take_back(op.wires, builder)


@add_other.register(Deallocate)
def _deallocate(op: Deallocate, builder: Builder, mods: Modifiers) -> None:
    if mods.inverted:
        _lend(op.wires, False, True, builder)
    else:
        _take_back(op.wires, builder)


def _lend(wires: qml.wires.Wires, any_state: bool, restored: bool, builder: Builder) -> None:
    allocator, ledger = builder.target.allocator, builder.ledger
    for wire in wires:
        label = allocator.labels.get(wire)
        if label is None or label in ledger.lent:
            label = allocator.choose(ledger, any_state)
        if label is None:
            raise allocator.shortage(builder.site)
        allocator.labels[wire] = label
        allocator.released.discard(wire)
        if builder.is_body:
            allocator.in_bodies.add(label)
        if ledger.lend(label, any_state, restored):
            _reset(label, builder)


def _take_back(wires: qml.wires.Wires, builder: Builder) -> None:
    allocator, ledger = builder.target.allocator, builder.ledger
    for wire in wires:
        label = allocator.label_of(wire, "qml.deallocate", builder.site)
        ledger.take_back(label)
        allocator.released.add(wire)
        if label in ledger.dirty and label in allocator.in_bodies:
            ledger.dirty.remove(label)
            _reset(label, builder)


def _reset(label: Hashable, builder: Builder) -> None:
    builder.measure(label, True, None, new_outcome()[0])
