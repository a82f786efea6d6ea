"""All the rules for a gate on several wires: PennyLane's, and those that lead to other entanglers.

PennyLane's rules end in CNOT, CZ or `PauliRot`. The ones here go on from there. Each rule for a
small gate is compared with the gate's matrix, which also supplies its global phase.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from ketjit_mlir.gates import GATES, Kind
from ketjit_mlir.hardware import borrowed, steps
from ketjit_mlir.hardware.controlled import controlled_rules
from ketjit_mlir.hardware.steps import Rule, Shape, Step, conjugated, inverse, step, to_z

_MOST_CHECKED_WIRES = 4
_X, _Y = 1, 2
_QUARTER = np.pi / 2


def _turn(name: str, *wires: int, by: float = 1) -> Step:
    return step(name, *wires, slope=by)


def _via(letter: int, wires: tuple[int, ...], *middle: Step) -> Rule:
    """The gates act on that letter of these wires, and the whole on Z."""
    return conjugated(inverse([x for wire in wires for x in to_z(letter, wire)]), *middle)


def _around(name: str, wires: tuple[int, ...], *middle: Step) -> Rule:
    return conjugated([step(name, wire) for wire in wires], *middle)


_CNOT, _ISWAP, _SISWAP = (step(name, 0, 1) for name in ("CNOT", "ISWAP", "SISWAP"))
_FLIP = step("PauliX", 0)

# Each holds up to a phase.
_OWN: dict[str, list[Rule]] = {
    "CNOT": [
        _around("S", (1,), step("CY", 0, 1)),
        (*inverse([step("S", 0), step("SX", 1)]), step("ECR", 0, 1), _FLIP),
    ],
    "CZ": [conjugated([step("RY", 1, offset=_QUARTER / 2)], step("CH", 0, 1))],
    "SWAP": [
        (_ISWAP, step("CZ", 0, 1), *inverse([step("S", 0), step("S", 1)])),
        (step("SX", 0), step("SX", 1), step("CZ", 0, 1)) * 3,
    ],
    "ISWAP": [
        (_SISWAP, _SISWAP),
        (step("IsingXY", 0, 1, offset=np.pi),),
        _around("PauliZ", (0,), *inverse([_ISWAP])),
    ],
    "SISWAP": [
        (step("IsingXY", 0, 1, offset=_QUARTER),),
        _around("PauliZ", (0,), *inverse([_SISWAP])),
    ],
    "IsingZZ": [
        (_turn("MultiRZ", 0, 1),),
        _via(_X, (0, 1), _turn("IsingXX", 0, 1)),
        _via(_Y, (0, 1), _turn("IsingYY", 0, 1)),
        (_turn("CRZ", 0, 1, by=-2), _turn("RZ", 1)),
        _via(_Y, (0,), *conjugated([_ISWAP], _turn("RX", 1, by=-1))),
        (_turn("SingleExcitationPlus", 0, 1, by=-1), step("PauliZ", 0)) * 2,
        (_turn("SingleExcitationMinus", 0, 1), step("PauliZ", 0)) * 2,
    ],
    "IsingXX": [(*[_turn("IsingXY", 0, 1, by=-1), _FLIP] * 2,)],
    "IsingXY": [
        _around("S", (0,), _turn("SingleExcitation", 0, 1, by=-1)),
        (_turn("FermionicSWAP", 0, 1, by=-1), _turn("RZ", 0, by=0.5), _turn("RZ", 1, by=0.5)),
    ],
    "SingleExcitation": [conjugated(inverse([step("S", 0)]), _turn("IsingXY", 0, 1, by=-1))],
    "CRZ": [
        _via(_X, (1,), _turn("CRX", 0, 1)),
        _via(_Y, (1,), _turn("CRY", 0, 1)),
        (_turn("ControlledPhaseShift", 0, 1), _turn("RZ", 0, by=-0.5)),
    ],
    "ControlledPhaseShift": [
        _around("PauliX", wires, _turn(f"CPhaseShift{bits}", 0, 1))
        for bits, wires in {"00": (0, 1), "01": (0,), "10": (1,)}.items()
    ],
}
_OWN["CZ"].append(
    (*_via(_X, (0, 1), _SISWAP, _FLIP, _SISWAP, _FLIP), step("S", 0), step("S", 1)),
)


@functools.lru_cache(maxsize=1 << 14)
def rules_for(shape: Shape) -> tuple[Rule, ...]:
    """Each is exact, global phase included."""
    if shape.controls:
        return tuple(controlled_rules(shape, rules_for))
    if shape.name == "PauliRot":
        return tuple(_pauli_rules(shape.letters))
    if shape.inverted:
        plain = Step(shape._replace(inverted=False), tuple(range(shape.size)))
        found = [*map(inverse, rules_for(plain.shape)), _around("PauliZ", (0,), plain)]
    elif shape.name == "MultiRZ" and shape.size < 2:
        return tuple(_pauli_rules(shape.letters))
    else:
        found = [*borrowed.rules_for(shape), *_own_rules(shape)]
    if shape.size > _MOST_CHECKED_WIRES:
        return tuple(found)
    return tuple(rule for given in found if (rule := _with_phase(given, shape)) is not None)


def _own_rules(shape: Shape) -> Iterator[Rule]:
    yield from _OWN.get(shape.name, ())
    wires = range(shape.size)
    if shape.name == "MultiRZ":
        ladder = [step("CNOT", k, k - 1) for k in reversed(wires[2:])]
        yield conjugated(ladder, _turn("IsingZZ", 0, 1))
        yield (steps.pauli_step(shape.letters, wires, 1),)
    elif GATES[shape.name].kind is Kind.ROTATION:
        yield tuple(_terms_of_generator(shape))


def _terms_of_generator(shape: Shape) -> Iterator[Step]:
    """A rotation for each Pauli word. They make the gate if they commute."""
    generator = GATES[shape.name].matrix
    assert generator is not None
    for letters in itertools.product(range(4), repeat=shape.size):
        weight = np.vdot(steps.pauli_matrix(letters), generator).real / len(generator)
        if abs(weight) > 1e-12:
            yield steps.pauli_step(letters, range(shape.size), float(-2 * weight))


def _pauli_rules(letters: tuple[int, ...]) -> Iterator[Rule]:
    wires = [wire for wire, letter in enumerate(letters) if letter]
    word = {letters[wire] for wire in wires}
    if len(wires) < 2:
        names = [f"R{' XYZ'[letter]}" for letter in word]
        yield (_turn(names[0], *wires) if wires else _turn("GlobalPhase", by=0.5),)
        return
    if len(wires) == 2 and len(word) == 1:
        yield (_turn(f"Ising{' XYZ'[letters[wires[0]]] * 2}", *wires),)
    yield conjugated([x for w in wires for x in to_z(letters[w], w)], _turn("MultiRZ", *wires))


def _with_phase(rule: Rule, shape: Shape) -> Rule | None:
    """None if it is not the gate."""
    rule = tuple(one for one in rule if one.wires)
    angles = [0.0, 0.125, 1.9] if GATES[shape.name].has_angle else [0.0]
    pairs = [(steps.product(rule, shape.size, x), steps.matrix_of(shape, x)) for x in angles]
    offset, slope = steps.phase_between(*pairs[0]), 0.0
    if len(pairs) > 1:
        rise = steps.phase_between(pairs[1][0] * np.exp(-1j * offset), pairs[1][1])
        slope = round(rise / angles[1], 10)
    for angle, (found, wanted) in zip(angles, pairs):
        if abs(found * np.exp(-1j * (slope * angle + offset)) - wanted).max() > 1e-12:
            return None
    offset = offset if abs(offset) > 1e-14 else 0.0
    return (*rule, step("GlobalPhase", slope=slope, offset=offset)) if slope or offset else rule
