"""Queued objects that are no gates: control flow, and mid-circuit measurements."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._capture import subclasses
from ketjit._capture.builder import Builder, Facts, Marker
from ketjit._capture.queue import Entry
from ketjit._operators.operators import (
    Modifiers,
    add,
    add_other,
    require_unitary,
)
from ketjit._staging.nodes import Outcome
from ketjit_mlir import spans


@contextlib.contextmanager
def _span(builder: Builder, mods: Modifiers) -> Iterator[None]:
    """Leaves the modifiers to the runtime, which sees the gates of loops and branches."""
    before, builder.facts = builder.facts, Facts()
    builder.forget_freshness()
    site = builder.site
    if mods.controls:
        values = tuple(v for value in mods.values for v in builder.integers(value))
        builder.add(spans.BeginControl(builder.wires(mods.controls, "ctrl"), values, site=site))
    if mods.inverted:
        builder.add(spans.BeginAdjoint(site=site))
    yield
    if builder.facts.random or builder.facts.postselects:
        raise builder.error("a mid-circuit measurement cannot be inside adjoint or ctrl.")
    if mods.inverted:
        builder.add(spans.EndAdjoint(site=site))
    if mods.controls:
        builder.add(spans.EndControl(site=site))
    builder.note(before)


@add_other.register(Marker)
def _marker(op: Any, builder: Builder, mods: Modifiers) -> None:
    with _span(builder, mods) if mods else contextlib.nullcontext():
        op.emit(builder)


class Group(Marker):
    """Operators that PennyLane cannot invert or control itself."""

    def __init__(
        self, entries: list[Entry], controls: Iterable[Any] = (), values: Iterable[Any] = ()
    ) -> None:
        self.entries, self.controls, self.values = entries, tuple(controls), tuple(values)
        inner = [op for op, _ in entries]
        wires = [*self.controls, *(wire for op in inner for wire in op.wires)]
        super().__init__("function", wires, lambda builder: None, inner)


@add_other.register(Group)
def _group(op: Any, builder: Builder, mods: Modifiers) -> None:
    mods = replace(mods, controls=mods.controls + op.controls, values=mods.values + op.values)
    # A later gate may need what a loop computes, so the runtime does the reversing.
    with _span(builder, mods):
        for inner, builder.site in op.entries:
            add(inner, builder, Modifiers(depth=mods.depth))


def new_outcome() -> tuple[Outcome, Any]:
    outcome = Outcome(random=True)
    return outcome, outcome.bind([], [jax.core.ShapedArray((), np.bool_)])[0]


@add_other.register(qml.ops.MidMeasure)
def _mid_measure(op: Any, builder: Builder, mods: Modifiers) -> None:
    require_unitary(op, builder, mods)
    outcome, builder.outcomes[op.hash] = new_outcome()
    builder.measure(op.wires[0], op.reset, op.postselect, outcome)


@add_other.register(qml.ops.qubit.observables.BasisStateProjector)
def _projector(op: Any, builder: Builder, mods: Modifiers) -> None:
    require_unitary(op, builder, mods)
    for wire, bit in zip(op.wires, op.data[0]):
        builder.measure(wire, False, int(bit), new_outcome()[0])


def value_of(measured: Any, builder: Builder) -> Any:
    """The traced value of one of PennyLane's own measurement values."""
    if not isinstance(measured, qml.ops.MeasurementValue):
        return measured
    if any(m.hash not in builder.outcomes for m in measured.measurements):
        raise builder.error("a measurement value is used outside the body that measured it.")
    bits = [builder.outcomes[m.hash] for m in measured.measurements]
    if not measured.has_processing:
        return bits[0]
    return jnp.asarray(measured.processing_fn(*(bit.astype(int) for bit in bits)))


def gates_within(ops: Iterable[Any]) -> Iterator[Any]:
    """The operators with their parts, and those in the bodies of their loops and branches."""
    for op in ops:
        for part in subclasses.parts_of(op):
            yield part
            if isinstance(part, Marker):
                yield from gates_within(part.inner)
