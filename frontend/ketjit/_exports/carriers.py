"""A device that records sees only gates. So barriers and classical values travel as gates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxlib.mlir import ir

from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.quantum import Barrier, Gate
from ketjit_mlir.export.flat import BARRIER, FlatGate
from ketjit_mlir.gates import DEVICE_ANGLES
from ketjit_mlir.hardware.segments import Segment, rewriting, segments_in, with_bodies
from ketjit_mlir.programs.tree import Item
from ketjit_runtime import circuits


class ValueForm(NamedTuple):
    size: int
    are_samples: bool


class Carriers:
    VALUE, _BARRIER = DEVICE_ANGLES[1].name, DEVICE_ANGLES[2].name

    def __init__(self) -> None:
        self.readouts: list[ValueForm | None] = []  # None for one that measures wires.
        self.has_missed_values = False
        self._barriers: list[Barrier] = []

    def add_to(self, circuit: ir.Operation, with_values: bool) -> None:
        with rewriting(circuit) as parts:
            for segment in segments_in(parts):
                items = list(self._with_barriers(segment.items, segment))
                read = [item for item in items if isinstance(item, readouts.Readout)]
                values = [gate for readout in read for gate in self._note(readout, with_values)]
                segment.items = (*items[: len(items) - len(read)], *values, *read)

    def _with_barriers(self, items: Iterable[Item], segment: Segment) -> Iterator[Item]:
        for item in items:
            if isinstance(item, Barrier):
                self._barriers.append(item)
                item = Gate(self._BARRIER, (), (segment.pool.add(float(len(self._barriers))),))
            yield with_bodies(item, lambda inner: self._with_barriers(inner, segment))

    def _note(self, readout: readouts.Readout, with_values: bool) -> Iterator[Gate]:
        if isinstance(readout, readouts.Probabilities | readouts.Samples):
            self.readouts.append(None)
        elif with_values and isinstance(readout, readouts.IntegerMean):
            self.has_missed_values = True
        elif with_values and isinstance(readout, readouts.Mean) and readout.values.bank:
            self.readouts.append(ValueForm(readout.length, readout.is_random))
            first = readout.values
            for k in range(readout.length):
                yield Gate(self.VALUE, (), (first._replace(offset=first.offset + k),))

    def barrier(self, gate: circuits.Gate) -> FlatGate | None:
        """In an adjoint its number is negated."""
        if gate.name != self._BARRIER:
            return None
        return FlatGate(BARRIER, self._barriers[round(abs(gate.parameters[0])) - 1].across)
