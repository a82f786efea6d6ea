"""Gives each use of a parameter a place of its own, so that a shifted run can move just that."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ketjit_mlir.arrays.moves import Move, Place, leaves
from ketjit_mlir.arrays.resolved import Resolved
from ketjit_mlir.dialects.readouts import Mean

# Results are at most quadratic in an entry or a coefficient, so this difference is exact.
_CENTRAL = ((1.0, 0.5), (-1.0, -0.5))


class ShiftedRun(NamedTuple):
    """The derivative by a place is the sum of `weight` times the results, moved by `shift`."""

    place: Place
    weight: float
    shift: float
    stream: int  # Runs of one stream draw the same samples.


@dataclass(frozen=True)
class Shifting:
    copies: dict[int, list[int]]  # For each bank, the offsets whose copies are appended to it.
    runs: list[ShiftedRun]


def separate(
    circuit: Resolved, sizes: Mapping[int, int], active: Collection[int], step: float
) -> Shifting:
    """Rewrites a circuit without loops. With a `step`, angles get central differences."""
    shifting = Shifting({bank: [] for bank in active}, [])

    def add(place: Place, rule: Sequence[tuple[float, float]], alike: bool = False) -> None:
        first = len(shifting.runs)
        shifting.runs.extend(
            ShiftedRun(place, *term, first + k * (not alike)) for k, term in enumerate(rule)
        )

    def separated(move: Move) -> Move:
        if not move.place or (bank := move.place.bank) not in active or not move.scale:
            return move
        own = Place(bank, sizes[bank] + len(shifting.copies[bank]))
        shifting.copies[bank] += range(move.place.offset, move.place.offset + move.reals)
        if move.info.has_angle:
            rule = move.info.shift_rule(bool(move.controls))
            rule = [(0.5 / step, step), (-0.5 / step, -step)] if step else rule
            add(own, [(weight * move.scale, shift / move.scale) for weight, shift in rule])
        else:
            for k in range(move.reals):
                add(Place(bank, own.offset + k), _CENTRAL)
        return move.replace(place=own)

    circuit.preparations = list(map(separated, circuit.preparations))
    circuit.moves = list(map(separated, leaves(circuit.moves)))
    linear = {
        Place(place.bank, place.offset + k): None
        for readout, _, places in circuit.measurements
        for place in places
        for k in range(readout.length if isinstance(readout, Mean) else 1)
    }
    for place in linear:
        add(place, _CENTRAL if place.bank in active else (), alike=True)
    return shifting
