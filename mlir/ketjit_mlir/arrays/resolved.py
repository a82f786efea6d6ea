"""A program whose integers are all known: its moves, its readouts and what it must check."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ketjit_mlir.arrays.moves import Loop, Move, Place
from ketjit_mlir.dialects import readouts

Moves = list[Move | Loop[Move]]


class Demand(NamedTuple):
    """Numbers that may be invalid: a move's entries, or a traced bit at its place."""

    move: Move
    counts: tuple[int, ...]  # Of the enclosing loops.
    is_bit: bool = False


class Measurement(NamedTuple):
    """A readout, with its wires and the places of its numbers."""

    readout: readouts.Readout
    wires: tuple[int, ...]
    places: tuple[Place, ...]


@dataclass
class Resolved:
    wires: int  # With one more for each mid-circuit measurement.
    constants: list[float]  # Bank 0.
    preparations: list[Move] = field(default_factory=list)  # They come before all the moves.
    moves: Moves = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    demands: list[Demand] = field(default_factory=list)

    def constant(self, *values: float) -> Place:
        self.constants += values
        return Place(0, len(self.constants) - len(values))
