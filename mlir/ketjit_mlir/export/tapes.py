"""A list of gates in which a repeated part stands once, and its depth."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from ketjit_mlir.export.flat import FlatGate


@dataclass(frozen=True, eq=False)
class Tape:
    """Its entries run in turn, and that so many times."""

    entries: tuple[FlatGate | Tape, ...]
    times: int = 1

    @functools.cached_property
    def counts(self) -> collections.Counter[FlatGate]:
        found = collections.Counter(x for x in self.entries if isinstance(x, FlatGate))
        for entry in self.entries:
            if isinstance(entry, Tape):
                found.update(entry.counts)
        return collections.Counter({gate: n * self.times for gate, n in found.items()})

    @functools.cached_property
    def _leaders(self) -> dict[int, int]:
        """For each wire, one of those to which the gates link it."""
        linked = DisjointSet()
        for wires in {gate.wires + gate.controls for gate in self.counts}:
            for wire in wires:
                linked.add(wire)
                linked.merge(wires[0], wire)
        return {wire: linked[wire] for wire in linked}

    @functools.cached_property
    def _rises(self) -> dict[tuple[int, ...], list[int]]:
        """How far each wire gets in the whole tape, for each profile that it has started from."""
        return {}

    def only(self, keeps: Callable[[FlatGate], bool]) -> Tape:
        inner = (x.only(keeps) if isinstance(x, Tape) else x for x in self.entries)
        return Tape(tuple(x for x in inner if isinstance(x, Tape) or keeps(x)), self.times)

    def depth(self) -> int:
        levels: dict[int, int] = collections.defaultdict(int)
        self._advance(levels)
        return max(levels.values(), default=0)

    def _profile(self, levels: dict[int, int]) -> tuple[int, ...]:
        return tuple(levels[wire] - levels[leader] for wire, leader in self._leaders.items())

    def _advance(self, levels: dict[int, int]) -> None:
        """Linked wires keep pace with each other, so their profile soon repeats itself."""
        wires, first = list(self._leaders), self._profile(levels)
        start = [levels[wire] for wire in wires]
        if first not in self._rises:
            seen: dict[tuple[int, ...], tuple[int, list[int]]] = {}
            left = self.times
            while left:
                now = [levels[wire] for wire in wires]
                earlier, then = seen.setdefault(self._profile(levels), (left, now))
                if cycles := earlier > left and left // (earlier - left):
                    levels.update({w: b + cycles * (b - a) for w, a, b in zip(wires, then, now)})
                    left %= earlier - left
                    seen.clear()
                else:
                    self._pass_once(levels)
                    left -= 1
            self._rises[first] = [levels[wire] - level for wire, level in zip(wires, start)]
        levels.update({w: a + b for w, a, b in zip(wires, start, self._rises[first])})

    def _pass_once(self, levels: dict[int, int]) -> None:
        for entry in self.entries:
            if isinstance(entry, Tape):
                entry._advance(levels)
            elif wires := entry.wires + entry.controls:
                levels.update(dict.fromkeys(wires, 1 + max(map(levels.__getitem__, wires))))


def backwards(entries: Iterable[FlatGate | Tape]) -> list[FlatGate | Tape]:
    found = [
        Tape(tuple(backwards(x.entries)), x.times) if isinstance(x, Tape) else x for x in entries
    ]
    return found[::-1]
