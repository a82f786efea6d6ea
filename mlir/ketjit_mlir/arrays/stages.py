"""Orders the gates and the readouts of a circuit, so that each finds its wires local."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ketjit_mlir.arrays.cutting import Cutter, Steps, targets_of
from ketjit_mlir.arrays.moves import (
    Exchange,
    Loop,
    Move,
    Place,
    X,
    Y,
    Z,
    conjugated,
    executed,
    leaves,
    turn_to_z,
)
from ketjit_mlir.arrays.resolved import Measurement, Resolved
from ketjit_mlir.arrays.resolving import refusal
from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.gates import PAULI_LETTERS, Kind

_LANE_WIRES = 4  # The engine's vectors hold the last wires, which an exchange cannot split.
_MOST_PADDED_WIRES = 14
_MOST_LOCAL_WIRES, _MOST_WIRES = 40, 58
_LOCAL_READOUTS = readouts.Density, readouts.SparseExpectation
CLASSICAL_READOUTS = readouts.Mean, readouts.IntegerMean
_READOUTS = (
    *_LOCAL_READOUTS,
    *CLASSICAL_READOUTS,
    *(readouts.Expectation, readouts.Probabilities, readouts.Samples, readouts.State),
)
_A_SUM = Measurement(readouts.Expectation(), (), ())


class Term(NamedTuple):
    """A Pauli word of the measurement with that number. It has a letter for some wires."""

    number: int
    coefficient: Place
    letters: dict[int, int]

    @property
    def flips(self) -> dict[int, int]:
        return {wire: letter for wire, letter in self.letters.items() if letter != Z}


@dataclass(frozen=True)
class Reading:
    """A measurement, or some of its terms. Its wires are positions, the global ones first."""

    number: int
    measurement: Measurement
    positions: tuple[int, ...] = ()
    terms: tuple[Term, ...] = ()


@dataclass(frozen=True)
class Stage:
    steps: Steps
    order: tuple[int, ...]  # The wire at each position after them.
    readings: list[Reading] = field(default_factory=list)


@dataclass(frozen=True)
class Bases:
    """For shots: the terms that need a turn, in groups that share their samples."""

    turn: Stage
    angles: np.ndarray  # A row for each group, which goes to `place`.
    place: Place
    groups: list[list[Term]]


@dataclass(frozen=True)
class Plan:
    wires: int  # With those that pad the state.
    globals: int
    start: tuple[int, ...]  # The wire at each position before the first stage.
    stages: list[Stage]
    bases: Bases | None = None

    @property
    def local(self) -> int:
        return self.wires - self.globals

    @property
    def exchanges(self) -> int:
        """Those of one run forwards."""
        count = sum(executed(stage.steps, Exchange) for stage in self.stages)
        bases = self.bases
        return count + (len(bases.groups) * executed(bases.turn.steps, Exchange) if bases else 0)


def plan(circuit: Resolved, device: Device, wanted: Iterable[int], site: str) -> Plan:
    """`wanted` are the numbers of the measurements to take. It adds to the constants."""
    measurements = {number: circuit.measurements[number] for number in wanted}
    for readout in (m.readout for m in measurements.values()):
        if not isinstance(readout, _READOUTS):
            raise refusal(device, f"'{readout.op_name}'.", readout.site)
    count = max(device.shards, 1).bit_length() - 1
    local = _local_wires(circuit, device, count, measurements.values()) if device.shards else 0
    wires = max(count + local, circuit.wires)
    if wires - count > _MOST_LOCAL_WIRES or wires > _MOST_WIRES:
        size = f"{wires - count} wires on each device" if count else f"{wires} wires"
        raise refusal(device, f"a state of {size}, which no memory holds.", site)
    room = wires - 2 * count  # So many wires can always be made local at once.
    moves = _with_few_targets(circuit.moves, room)
    cutter = Cutter(wires, circuit.wires, count, circuit.constant(1.0))
    cutter.start(leaves(moves))
    start = tuple(cutter.order)
    terms = [term for number, m in measurements.items() for term in _terms(number, m)]
    others = {
        number: m
        for number, m in measurements.items()
        if not isinstance(m.readout, (readouts.Expectation, *CLASSICAL_READOUTS))
    }
    if not device.shots:
        return Plan(wires, count, start, list(_exact_stages(cutter, moves, terms, others, room)))
    stage = Stage(cutter.cut(moves), tuple(cutter.order))
    stage.readings.extend(_readings(stage, [t for t in terms if not t.flips], others))
    return Plan(wires, count, start, [stage], _bases(cutter, circuit, terms))


def _local_wires(
    circuit: Resolved, device: Device, count: int, measurements: Iterable[Measurement]
) -> int:
    """An exchange sends `count` local wires away, and must leave all that a gate needs."""
    needs = [
        (len(targets_of(move)), move.name, move.site)
        for move in leaves(circuit.moves)
        if move.info.kind is not Kind.PAULI
    ]
    needs += [
        (len(m.wires), "a density matrix, or a matrix as an observable,", m.readout.site)
        for m in measurements
        if isinstance(m.readout, _LOCAL_READOUTS)
    ]
    width, what, site = max(needs, default=(0, "", ""))
    if count + width > max(circuit.wires - count, _MOST_PADDED_WIRES, count + _LANE_WIRES):
        most = f"Over {device.shards} devices it may have {max(circuit.wires - 2 * count, 0)}."
        raise refusal(device, f"{what} on {width} wires. {most}", site)
    return count + max(width, count, _LANE_WIRES)


def _with_few_targets(items: Iterable[Move | Loop[Move]], room: int) -> list[Move | Loop[Move]]:
    """A rotation by more X and Y than can be local at once is one by Z, between turns."""
    found: list[Move | Loop[Move]] = []
    for item in items:
        if isinstance(item, Loop):
            found.append(item.around(_with_few_targets(item.body, room)))
        elif item.info.kind is Kind.PAULI and len(targets_of(item)) > room:
            about_z = item.replace(letters=(Z,) * len(item.wires))
            found += conjugated(turn_to_z(item.wires, item.letters), [about_z])
        else:
            found.append(item)
    return found


def _terms(number: int, measurement: Measurement) -> Iterator[Term]:
    for word, place in zip(getattr(measurement.readout, "words", ()), measurement.places):
        letters = zip(measurement.wires, map(PAULI_LETTERS.index, word))
        yield Term(number, place, {wire: letter for wire, letter in letters if letter})


def _readings(
    stage: Stage, terms: Iterable[Term], others: dict[int, Measurement]
) -> Iterator[Reading]:
    sums: dict[int, list[Term]] = {}
    for term in terms:
        sums.setdefault(term.number, []).append(at_positions(term, stage.order))
    for number, own in sums.items():
        yield Reading(number, _A_SUM, terms=tuple(own))
    for number, measurement in others.items():
        yield Reading(number, measurement, tuple(map(stage.order.index, measurement.wires)))


def at_positions(term: Term, order: Sequence[int]) -> Term:
    return term._replace(letters={order.index(wire): x for wire, x in term.letters.items()})


def _exact_stages(
    cutter: Cutter,
    moves: Sequence[Move | Loop[Move]],
    terms: list[Term],
    others: dict[int, Measurement],
    room: int,
) -> Iterator[Stage]:
    def local_wires(m: Measurement) -> tuple[int, ...]:
        return m.wires if isinstance(m.readout, _LOCAL_READOUTS) else ()

    def needs() -> list[Sequence[int]]:
        flips = (tuple(term.flips) for term in terms if len(term.flips) <= room)
        return [*filter(None, map(local_wires, others.values())), *filter(None, flips)]

    def stage_after(steps: Steps) -> Stage:
        stage = Stage(steps, tuple(cutter.order))
        in_order = cutter.order == sorted(cutter.order)
        taken = {
            number: others.pop(number)
            for number, m in list(others.items())
            if (in_order if type(m.readout) is readouts.State else cutter.is_local(local_wires(m)))
        }
        stage.readings.extend(
            _readings(stage, [t for t in terms if cutter.is_local(t.flips)], taken)
        )
        terms[:] = [term for term in terms if not cutter.is_local(term.flips)]
        return stage

    yield stage_after(cutter.cut(moves, needs()))
    while wanted := needs():
        yield stage_after(cutter.bring(wanted))
    if others:
        yield stage_after(cutter.restore(sorted(cutter.order)))
    # What is left flips too many wires. It is measured as Z, and the next stage turns back.
    back: list[Move] = []
    while terms:
        basis = terms[0].flips
        turn = turn_to_z(basis, basis.values())
        stage = Stage(cutter.cut([*back, *turn]), tuple(cutter.order))
        same = (t._replace(letters=dict.fromkeys(t.letters, Z)) for t in terms if t.flips == basis)
        stage.readings.extend(_readings(stage, same, {}))
        terms[:] = [term for term in terms if term.flips != basis]
        back = [move.inverse() for move in reversed(turn)]
        yield stage


def _bases(cutter: Cutter, circuit: Resolved, terms: Iterable[Term]) -> Bases | None:
    bases: list[dict[int, int]] = []
    groups: list[list[Term]] = []
    for term in (term for term in terms if term.flips):
        fits = (all(basis.get(w, x) == x for w, x in term.letters.items()) for basis in bases)
        number = next((k for k, fit in enumerate(fits) if fit), len(bases))
        if number == len(bases):
            bases.append({})
            groups.append([])
        bases[number].update(term.letters)
        groups[number].append(term)
    wires = sorted({wire for basis in bases for wire, letter in basis.items() if letter != Z})
    if not wires:
        return None
    # One list of rotations serves all the bases, and only its angles differ.
    turns = {X: (0, -np.pi / 2), Y: (-np.pi / 2, -np.pi / 2), Z: (0, 0)}
    angles = np.array([[turns[basis.get(wire, Z)] for wire in wires] for basis in bases])
    place = circuit.constant(*[0.0] * (2 * len(wires)))
    moves = [
        Move(name, (wire,), place=Place(0, place.offset + 2 * k + second))
        for k, wire in enumerate(wires)
        for second, name in enumerate(("RZ", "RY"))
    ]
    turn = Stage(cutter.cut(moves), tuple(cutter.order))
    placed = [[at_positions(term, turn.order) for term in group] for group in groups]
    return Bases(turn, angles.reshape(len(bases), -1), place, placed)
