"""Makes any gate on one wire from those that a machine has."""

from __future__ import annotations

import functools
import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ketjit_mlir.gates import GATES, PAULI_MATRICES, Kind
from ketjit_mlir.hardware import steps
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.hardware.steps import HAVE_INVERSES, Shape

_ROUNDING = 1e-13
_EIGHTH = math.pi / 4
_X, _Y, _Z = 1, 2, 3
_AXES = {"RX": _X, "RY": _Y, "RZ": _Z, "PhaseShift": _Z}
_RZ, _T = Shape("RZ", 1), Shape("T", 1)
_MATRIX = Shape("QubitUnitary", 1)


class Turn(NamedTuple):
    """A constant gate on one wire."""

    shape: Shape
    angle: float = 0.0
    entries: tuple[complex, ...] = ()  # Of a matrix or a diagonal.

    @staticmethod
    def of(matrix: np.ndarray) -> Turn:
        return Turn(_MATRIX, 0.0, tuple(matrix.ravel().tolist()))


Word = tuple[Turn, ...]


@functools.lru_cache(maxsize=4096)
def _matrix(turn: Turn) -> np.ndarray:
    if len(turn.entries) == 2:
        return np.diag(turn.entries)
    return np.reshape(turn.entries, (2, 2)) if turn.entries else steps.matrix_of(*turn[:2])


def matrix_of(word: Iterable[Turn]) -> np.ndarray:
    return functools.reduce(lambda total, x: _matrix(x) @ total, word, np.eye(2, dtype=complex))


def axis_of(shape: Shape) -> int:
    """The Pauli letter about which a rotation turns, or 0."""
    return shape.letters[0] if shape.letters else _AXES.get(shape.name, 0)


def _rotation_of(matrix: np.ndarray) -> np.ndarray:
    """Column k is where it takes the Pauli letter k + 1."""
    paulis = PAULI_MATRICES[1:]
    return np.einsum("aij,bji->ab", paulis, matrix @ paulis @ matrix.conj().T).real / 2


def _clifford_key(matrix: np.ndarray) -> tuple[int, ...] | None:
    rotation = _rotation_of(matrix).ravel()
    whole = rotation.round()
    return tuple(whole.astype(int).tolist()) if abs(rotation - whole).max() < _ROUNDING else None


def _shortest_words(generators: Sequence[Word]) -> dict[tuple[int, ...] | None, Word]:
    """For each Clifford gate that they make."""
    found: dict[tuple[int, ...] | None, Word] = {}
    heap: list[tuple[float, Word]] = [(0, ())]
    while heap:
        word = heapq.heappop(heap)[1]
        if (key := _clifford_key(matrix_of(word))) not in found:
            found[key] = word
            for more in generators:
                heapq.heappush(heap, (cost_of(word + more), word + more))
    return found


def cost_of(word: Iterable[Turn]) -> float:
    return sum(1 + (turn.shape.name == "T") for turn in word)


@functools.cache
def _cliffords() -> list[tuple[np.ndarray, np.ndarray]]:
    words = _shortest_words([(Turn(Shape(name, 1)),) for name in ("Hadamard", "S")])
    return [(matrix_of(word), np.reshape(key or (), (3, 3))) for key, word in words.items()]


@functools.cache
def _frame(as_z: int, as_y: int = 0) -> np.ndarray:
    """A Clifford gate that takes these letters to Z and to Y."""
    fits = (
        m for m, to in _cliffords() if to[2, as_z - 1] == 1 and (not as_y or to[1, as_y - 1] == 1)
    )
    return next(fits)


def _angles_in(frame: np.ndarray, matrix: np.ndarray) -> tuple[float, float, float]:
    return steps.euler_angles(frame @ matrix @ frame.conj().T)


def _is_multiple(angle: float, unit: float) -> bool:
    return abs(math.remainder(angle, unit)) < _ROUNDING


class Conjugation(NamedTuple):
    """A rotation is `before`, then the `native` one by `sign` times its angle, then `after`."""

    before: Turn
    native: Shape
    sign: int
    after: Turn


class OneQubitGates:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        rotations = [Shape(name, 1) for name in _AXES]
        rotations += [Shape("MultiRZ", 1, (_Z,)), *(Shape("PauliRot", 1, (k,)) for k in (1, 2, 3))]
        named = sorted(filter(self.has, rotations), key=lambda x: x.name not in machine.gates)
        self.axes = {axis_of(shape): shape for shape in reversed(named)}
        fixed = [Shape(n, 1) for n, x in GATES.items() if x.kind is Kind.FIXED and x.wires == 1]
        fixed += [shape._replace(inverted=True) for shape in fixed if shape.name in HAVE_INVERSES]
        turns = [Turn(shape) for shape in fixed if self.has(shape)]
        self._eighths = {-1 if x.shape.inverted else 1: x for x in turns if x.shape.name == "T"}
        self._words = _shortest_words([(x,) * (1 + (x.shape.name == "T")) for x in turns])
        # Its rotations stay as RZ, until Clifford and T gates approximate them.
        self.approximates = not (self.axes or self.has(_MATRIX) or machine.lenient) and (
            bool(self._eighths) and len(self._words) == len(_cliffords())
        )
        self._tilts = {axis: self._tilts_of(axis) for axis in self.axes}
        self.shortest = functools.lru_cache(maxsize=1 << 14)(self._shortest)
        self.conjugation = functools.cache(self._conjugation)

    def has(self, shape: Shape) -> bool:
        return self._machine.spelling(shape.label, 1) is not None

    def _tilts_of(self, axis: int) -> dict[int, tuple[Word, float, float]]:
        """The shortest words that tilt the axis by 1 and 2 right angles, and their outer angles."""
        found: dict[int, tuple[Word, float, float]] = {}
        for word in self._words.values():
            first, tilt, last = _angles_in(_frame(axis), matrix_of(word))
            found.setdefault(round(tilt / (2 * _EIGHTH)), (word, first, last))
        return found

    def _shortest(self, run: Word) -> tuple[Word, float] | None:
        """Native gates for the run, and the angle of the `GlobalPhase` that they leave."""
        matrix = matrix_of(run)
        words = [run] if all(self.has(turn.shape) for turn in run) else []
        if self.axes or self.has(_MATRIX):
            words += self._continuous(matrix)
        else:
            words += self._discrete(run, matrix)
        best = min(words, key=self.cost, default=None)
        if best is None:
            return None
        return best, 0.0 if best == run else steps.phase_between(matrix_of(best), matrix)

    def cost(self, word: Word) -> float:
        if self.axes or self.has(_MATRIX):
            return len(word)
        return cost_of(word) + 100 * sum(turn.shape == _RZ for turn in word)

    def _continuous(self, matrix: np.ndarray) -> Iterator[Word]:
        if (word := self._words.get(_clifford_key(matrix))) is not None:
            yield word
        for axis in self.axes:
            yield from self._between_turns(axis, matrix)
        for outer, inner in itertools.permutations(self.axes, 2):
            for first, tilt, last in _both_ways(*_angles_in(_frame(outer, inner), matrix)):
                yield self._turn(outer, first) + self._turn(inner, tilt) + self._turn(outer, last)
        if self.has(_MATRIX):
            yield (Turn.of(matrix),)

    def _turn(self, axis: int, angle: float) -> Word:
        angle = math.remainder(angle, 2 * math.pi)
        if _is_multiple(angle, _EIGHTH):
            angle = round(angle / _EIGHTH) * _EIGHTH
        return (Turn(self.axes[axis], math.pi if angle == -math.pi else angle),) if angle else ()

    def _between_turns(self, axis: int, matrix: np.ndarray) -> Iterator[Word]:
        """Rotations about one axis, with fixed gates between them."""
        turn, tilts = functools.partial(self._turn, axis), self._tilts[axis]
        first, tilt, last = _angles_in(_frame(axis), matrix)
        right_angles = round(tilt / (2 * _EIGHTH))
        if _is_multiple(tilt, 2 * _EIGHTH) and right_angles in tilts:
            word, a, b = tilts[right_angles]
            if right_angles == 1:
                yield turn(first - a) + word + turn(last - b)
            else:
                yield word + turn(last - b + (1 - right_angles) * (first - a))
        if 1 in tilts:
            word, a, b = tilts[1]
            for x, y, z in _both_ways(first, tilt, last):
                middle = word + turn(y - math.pi - a - b) + word
                yield turn(x + math.pi / 2 - a) + middle + turn(z + math.pi / 2 - b)

    def _discrete(self, run: Word, matrix: np.ndarray) -> Iterator[Word]:
        sequence = _Sequence(tuple(self._eighths) or (1,), run)
        if sum(abs(angle) != _EIGHTH for angle in sequence.angles) > 3:
            sequence = _Sequence(tuple(self._eighths) or (1,), (Turn.of(matrix),))
        words = [self._words.get(_clifford_key(x)) for x in sequence.cliffords]
        between = list(map(self._rotation, sequence.angles))
        parts = [x for pair in zip(words, [*between, ()]) for x in pair]
        if None not in parts:
            yield tuple(turn for part in parts for turn in part or ())
        elif (word := self._words.get(_clifford_key(matrix))) is not None:
            yield word

    def _rotation(self, angle: float) -> Word | None:
        if abs(angle) == _EIGHTH:
            found = self._eighths.get(round(angle / _EIGHTH))
            return (found,) if found else None
        return (Turn(_RZ, angle),) if self.approximates else None

    def _conjugation(self, axis: int) -> Conjugation | None:
        options = []
        for (matrix, to), (own, native) in itertools.product(_cliffords(), self.axes.items()):
            before, after = Turn.of(matrix.conj().T), Turn.of(matrix)
            sign = int(to[axis - 1, own - 1])
            if sign and (first := self.shortest((before,))) and (last := self.shortest((after,))):
                # A constant rotation that is next to the native one joins it.
                joined = sum(x.shape == native for x in (*first[0][-1:], *last[0][:1]))
                length = len(first[0]) + len(last[0])
                options.append(
                    ((length - joined, length), Conjugation(before, native, sign, after))
                )
        return min(options, key=lambda option: option[0])[1] if options else None


def _both_ways(first: float, tilt: float, last: float) -> list[tuple[float, float, float]]:
    return [(first, tilt, last), (first - math.pi, -tilt, last + math.pi)]


class _Sequence:
    """Clifford gates, with a rotation about Z between each two. No two rotations can be joined."""

    def __init__(self, signs: tuple[int, ...], run: Word) -> None:
        self.cliffords, self.angles = [np.eye(2, dtype=complex)], list[float]()
        self._signs = signs  # Of the T gates at hand.
        for turn in run:
            self._add(turn)

    def _add(self, turn: Turn) -> None:
        shape, axis = turn.shape, axis_of(turn.shape)
        if turn.entries:
            for name, angle in zip(("RZ", "RY", "RZ"), steps.euler_angles(_matrix(turn))):
                self._add(Turn(Shape(name, 1), angle))
        elif shape.name == _T.name:
            self._rotate(-_EIGHTH if shape.inverted else _EIGHTH)
        elif axis:
            frame = _frame(axis)
            self._apply(frame)
            self._rotate(turn.angle)
            self._apply(frame.conj().T)
        else:
            self._apply(_matrix(turn))

    def _apply(self, clifford: np.ndarray) -> None:
        self.cliffords[-1] = clifford @ self.cliffords[-1]

    def _rotate(self, angle: float) -> None:
        keeps_z = abs(self.cliffords[-1][0, 0]) ** 2
        if self.angles and abs(keeps_z - 0.5) > 0.25:
            last = self.cliffords.pop()
            self._rotate(self.angles.pop() + (angle if keeps_z > 0.5 else -angle))
            return self._apply(last)
        rest = 0.0
        if _is_multiple(angle, _EIGHTH):
            eighths = round(angle / _EIGHTH)
            sign = min(self._signs, key=lambda x: (eighths - x) % 8) if eighths % 2 else 0
            angle, rest = sign * _EIGHTH, (eighths - sign) % 8 * _EIGHTH
        if angle:
            self.angles.append(angle)
            self.cliffords.append(np.eye(2, dtype=complex))
        self._apply(_matrix(Turn(_RZ, rest)))
