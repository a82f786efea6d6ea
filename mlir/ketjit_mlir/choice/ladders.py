"""Finds the excitations among gates that each change the number of ones, such as XX and YY.

Only angles at the same places cancel. So the gates that come out equal those that went in for every
value of the parameters, and have the same derivatives.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ketjit_mlir.choice.charges import Transition
from ketjit_mlir.dialects.attributes import Integer, Ref, is_computed
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.gates import PAULI_LETTERS, Kind, Ladder

_REACH = 256  # How many gates back a partner is sought.
_MOST_FLIPS = 8
_ROUNDING = 1e-14
_X, _Y, _Z = map(PAULI_LETTERS.index, "XYZ")
_WORDS = {"IsingXX": (_X, _X), "IsingYY": (_Y, _Y), "IsingZZ": (_Z, _Z), "RZ": (_Z,)}
_BETWEEN_CNOTS = {"RX": "Hopping", "CRX": "Hopping", "RY": "Excitation", "CRY": "Excitation"}
_CNOTS = "PauliX", "CNOT", "Toffoli"

Word = dict[Integer, Integer]


@dataclass
class _Group:
    """A gate, or Pauli rotations that commute and join the same pairs of basis states."""

    gates: list[Gate]
    word: Word | None  # That of the first.
    key: Hashable
    wires: frozenset[Integer]

    @classmethod
    def of(cls, gate: Gate) -> _Group:
        word, key = _word(gate), None
        letters = list(word.values()) if word else []
        if word and 0 < letters.count(_X) + letters.count(_Y) <= _MOST_FLIPS:
            shape = frozenset((wire, letter == _Z) for wire, letter in word.items())
            key = shape, letters.count(_Y) % 2, gate.controls, gate.control_values
        return cls([gate], word, key, frozenset(gate.wires + gate.controls))

    def lets_pass(self, other: _Group) -> bool:
        if self.wires != other.wires and any(map(is_computed, self.wires | other.wires)):
            return False
        if self.wires.isdisjoint(other.wires):
            return True
        first, second = self.gates[0], other.gates[0]
        if first.controls != second.controls or other.word is None:
            return False
        words = [self.word, *map(_word, self.gates[1:])]
        return all(word is not None and _commute(word, other.word) for word in words)


def _word(gate: Gate) -> Word | None:
    letters = gate.digits if gate.info.kind is Kind.PAULI else _WORDS.get(gate.name)
    if letters is None or any(map(is_computed, letters)):
        return None
    return {wire: letter for wire, letter in zip(gate.wires, letters) if letter}


def _commute(first: Word, second: Word) -> bool:
    return sum(first.get(wire, letter) != letter for wire, letter in second.items()) % 2 == 0


def fused(gates: Iterable[Gate], constants: np.ndarray) -> Iterator[Gate]:
    """It reads only a little ahead, so that a search for the first obstacle ends early."""
    window: collections.deque[_Group] = collections.deque()
    for gate in gates:
        group = _Group.of(gate)
        if not _join(window, group) and not _close_sandwich(window, gate):
            window.append(group)
        if len(window) > _REACH:
            yield from _excitations(window.popleft(), constants)
    for group in window:
        yield from _excitations(group, constants)


def _join(window: collections.deque[_Group], group: _Group) -> bool:
    for earlier in reversed(window) if group.key else ():
        if earlier.key == group.key:
            earlier.gates += group.gates
            return True
        if not earlier.lets_pass(group):
            break
    return False


def _close_sandwich(window: collections.deque[_Group], last: Gate) -> bool:
    """A rotation of the control between two CNOTs turns 01 into 10."""
    if last.name not in _CNOTS or len(window) < 2:
        return False
    first, middle = window[-2].gates[0], window[-1].gates[0]
    if middle.name not in _BETWEEN_CNOTS or first != last.replace(inverted=first.inverted):
        return False
    flipped, turned = last.wires[-1], middle.wires[-1]
    outer, inner = _conditions(last), _conditions(middle)
    if outer.pop(turned, None) != 1 or inner.pop(flipped, None) != 1:
        return False
    if not outer.items() <= inner.items():  # Further controls must be the rotation's too.
        return False
    window.pop()
    window[-1] = _Group.of(
        middle.replace(
            name=_BETWEEN_CNOTS[middle.name],
            wires=(flipped, turned),
            digits=(int(Ladder.LOWER), int(Ladder.RAISE)),
            controls=tuple(inner),
            control_values=tuple(inner.values()),
        )
    )
    return True


def _conditions(gate: Gate) -> dict[Integer, Integer]:
    """Those of a controlled gate on its last wire."""
    return dict.fromkeys(gate.wires[:-1], 1) | dict(zip(gate.controls, gate.control_values))


def _excitations(group: _Group, constants: np.ndarray) -> list[Gate]:
    """The group's gates as they are, unless together they keep the number of ones."""
    if len(group.gates) == 1 or group.word is None:
        return group.gates
    flips = [wire for wire, letter in group.word.items() if letter != _Z]
    words = [_word(gate) or {} for gate in group.gates]
    is_y = np.array([[word[wire] == _Y for wire in flips] for word in words], int)
    places = list(dict.fromkeys(ref for gate in group.gates for ref in gate.params))
    scales = np.zeros((len(words), len(places)))
    for row, gate in zip(scales, group.gates):
        for scale, ref in gate.terms:
            row[places.index(ref)] += -scale if gate.inverted else scale

    sources, angles = _by_source(is_y, scales)
    is_constant = np.array([not (ref.bank or ref.stride) for ref in places])
    known = np.array([constants[ref.offset] for ref in itertools.compress(places, is_constant)])
    cancels = abs(angles[:, is_constant] @ known) <= _ROUNDING * (
        abs(scales[:, is_constant]).sum(0) @ abs(known)
    )
    angles[np.ix_(cancels, is_constant)] = 0
    moves = angles.any(1)
    if np.any(2 * sources[moves].sum(1) != len(flips)):
        return group.gates
    name = "Excitation" if is_y[0].sum() % 2 else "Hopping"
    return [
        _excitation(
            group.gates[0], name, dict(zip(flips, bits)), group.word, dict(zip(places, row))
        )
        for bits, row in zip(sources[moves], angles[moves])
    ]


def _by_source(is_y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For words that flip the same wires: one of each two complements, and the weight between them.

    A word takes the bits x to their complement, times i^(its Ys) (-1)^(x on its Ys).
    """
    sources = np.array([(1, *bits) for bits in itertools.product((0, 1), repeat=is_y.shape[1] - 1)])
    sums = (-1.0) ** (sources @ is_y.T + is_y.sum(1) // 2) @ weights
    return sources, np.where(abs(sums) <= _ROUNDING * abs(weights).sum(0), 0, sums)


def transitions_of(words: Sequence[str], weights: Sequence[float]) -> set[Transition] | None:
    """Those of a sum of words, by the positions of the wires, unless one loses ones."""
    alike = collections.defaultdict(list)
    for word, weight in zip(words, weights):
        alike[word.replace("Y", "X"), word.count("Y") % 2].append((word, weight))
    found = set()
    for (shape, _), terms in alike.items():
        flips = np.flatnonzero([letter == "X" for letter in shape])
        if len(flips) > _MOST_FLIPS:
            return None
        if len(flips):
            is_y = np.array([[word[k] == "Y" for k in flips] for word, _ in terms], int)
            sources, sums = _by_source(is_y, np.array([weight for _, weight in terms]))
            found |= {(tuple(flips[x == 1]), tuple(flips[x == 0])) for x in sources[sums != 0]}
    return found if all(len(lowered) == len(raised) for lowered, raised in found) else None


def _excitation(
    first: Gate, name: str, bits: dict[Integer, int], word: Word, angle: dict[Ref, float]
) -> Gate:
    ladders = {wire: Ladder.LOWER if bit else Ladder.RAISE for wire, bit in bits.items()}
    digits = [ladders.get(w, Ladder.SIGN if w in word else Ladder.IDLE) for w in first.wires]
    params, scales = zip(*((ref, scale) for ref, scale in angle.items() if scale))
    return first.replace(
        name=name, digits=tuple(map(int, digits)), params=params, scales=scales, inverted=False
    )
