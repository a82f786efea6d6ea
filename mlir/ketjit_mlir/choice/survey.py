"""The ops of a circuit, each with what the regions around it do to it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects.base import Op, read
from ketjit_mlir.dialects.quantum import Bind, Control, Gate, Measure
from ketjit_mlir.dialects.readouts import IntegerMean, Mean, Readout
from ketjit_mlir.gates import Kind

# Stands in for the length of a loop that only the run decides.
_SOME_ITERATIONS = 8


@dataclass(frozen=True)
class Surroundings:
    controls: int = 0
    times: int = 1
    is_conditional: bool = False
    is_unbounded: bool = False  # In a loop whose length is not known.


@dataclass(frozen=True)
class Sighting:
    op: ir.Operation
    item: Op
    around: Surroundings
    constants: np.ndarray
    active: tuple[int, ...]  # The banks that have a derivative.

    @property
    def is_channel(self) -> bool:
        return isinstance(self.item, Gate) and self.item.info.kind is Kind.CHANNEL

    @property
    def reads_state(self) -> bool:
        """Whether it is a readout of more than classical values."""
        return isinstance(self.item, Readout) and not isinstance(self.item, Mean | IntegerMean)

    @property
    def is_read(self) -> bool:
        """For a measurement, whether its outcome matters."""
        assert isinstance(self.item, Measure)
        return self.item.postselect >= 0 or any(self.op.results[1].uses)


def survey(circuit: ir.Operation) -> Iterator[Sighting]:
    constants, active = np.zeros(0), tuple[int, ...]()

    def visit(block: ir.Block, around: Surroundings) -> Iterator[Sighting]:
        nonlocal constants, active
        for op in circuits.chain(block):
            item = None if op.name in circuits.CONTROL_FLOW else read(op)
            if isinstance(item, Bind):
                is_known = circuits.constant(op.operands[1]) is not None
                constants = circuits.constants_of(op) if is_known else np.zeros(0)
                active = item.active
            elif item and op.name not in circuits.SPANS:
                yield Sighting(op, item, around, constants, active)
            else:
                for inner in circuits.blocks(op):
                    yield from visit(inner, _inside(op, item, around))

    return visit(circuits.body(circuit), Surroundings())


def _inside(op: ir.Operation, item: Op | None, around: Surroundings) -> Surroundings:
    if item:
        more = len(item.wires) if isinstance(item, Control) else 0
        return dataclasses.replace(around, controls=around.controls + more)
    if op.name == "scf.if":
        return dataclasses.replace(around, is_conditional=True)
    trips = circuits.trip_count(op) if op.name == "scf.for" else None
    if trips is None:
        return dataclasses.replace(around, times=around.times * _SOME_ITERATIONS, is_unbounded=True)
    return dataclasses.replace(around, times=around.times * trips)
