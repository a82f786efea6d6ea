"""Gates whose wires are known, and the loops that repeat them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ketjit_mlir.gates import ALL_ROWS, PAULI_LETTERS, GateInfo

T = TypeVar("T")

X, Y, Z = map(PAULI_LETTERS.index, "XYZ")
RANK = -1  # The bank that holds the bits of a shard's number, highest first.


class Place(NamedTuple):
    """It moves on by a slope with each step of an enclosing `Loop`, outermost first."""

    bank: int
    offset: int
    slopes: tuple[int, ...] = ()


class Condition(NamedTuple):
    """Whether an integer that only the running program knows has a value, or has another."""

    place: Place
    value: int
    equal: bool = True

    def negated(self) -> Condition:
        return self._replace(equal=not self.equal)


@dataclass(frozen=True)
class Move:
    """A row of the gate table. An angle is the real at its place times its scale."""

    name: str
    wires: tuple[int, ...] = ()
    letters: tuple[int, ...] = ()
    controls: tuple[tuple[int, int], ...] = ()  # Each wire with its value.
    inverted: bool = False
    place: Place | None = None
    scale: float = 1.0
    conditions: tuple[Condition, ...] = ()
    site: str = ""

    @property
    def info(self) -> GateInfo:
        return ALL_ROWS[self.name]

    @property
    def support(self) -> tuple[int, ...]:
        return self.wires + tuple(wire for wire, _ in self.controls)

    @property
    def reals(self) -> int:
        return self.info.reals(len(self.wires))

    def replace(self, **changes: Any) -> Move:
        return dataclasses.replace(self, **changes)

    def inverse(self) -> Move:
        if self.info.has_angle:
            return self.replace(scale=-self.scale)
        return self.replace(inverted=not self.inverted)


@dataclass(frozen=True)
class Exchange:
    """The global wires change places with as many of the first local ones."""


@dataclass(frozen=True)
class Loop(Generic[T]):
    count: int | Place  # A place holds one that is traced.
    body: tuple[T | Loop[T], ...]
    backwards: bool = False  # Whether its counter runs down.

    def around(self, body: Iterable[Any]) -> Loop[Any]:
        return Loop(self.count, tuple(body), self.backwards)


def leaves(items: Iterable[T | Loop[T]]) -> Iterator[T]:
    for item in items:
        if isinstance(item, Loop):
            inner: Iterator[T] = leaves(item.body)
            yield from inner
        else:
            yield item


def executed(
    items: Iterable[object], kind: type = object, traced: Callable[[Place], Any] = lambda _: 1
) -> Any:
    """How often steps of this kind run. `traced` gives the counts that only a run knows."""
    total = 0
    for item in items:
        if isinstance(item, Loop):
            count = item.count if isinstance(item.count, int) else traced(item.count)
            total += count * executed(item.body, kind, traced)
        else:
            total += isinstance(item, kind)
    return total


def depth(items: Iterable[Any]) -> int:
    return max((1 + depth(item.body) for item in items if isinstance(item, Loop)), default=0)


def inverse(items: Sequence[Move | Loop[Move]]) -> list[Move | Loop[Move]]:
    return [
        Loop(item.count, tuple(inverse(item.body)), not item.backwards)
        if isinstance(item, Loop)
        else item.inverse()
        for item in reversed(items)
    ]


def turn_to_z(wires: Iterable[int], letters: Iterable[int]) -> list[Move]:
    """The gates after which Z stands for each of these Pauli letters."""
    moves = []
    for wire, letter in zip(wires, letters):
        if letter == Y:
            moves.append(Move("S", (wire,), inverted=True))
        if letter in (X, Y):
            moves.append(Move("Hadamard", (wire,)))
    return moves


def conjugated(outer: Sequence[Move], inner: Iterable[Move]) -> list[Move]:
    return [*outer, *inner, *(move.inverse() for move in reversed(outer))]
