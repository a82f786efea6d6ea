"""Cuts moves into segments that act on local wires only, with an exchange between them.

A wire has a position. The first positions are global: they are the bits of a shard's number. The
moves that come out count only the local positions, and test the global ones as conditions.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ketjit_mlir.arrays.moves import RANK, Condition, Exchange, Loop, Move, Place, Z
from ketjit_mlir.gates import Kind

Step = Move | Exchange
Steps = list[Step | Loop[Step]]

# The gate that each of these applies where its other wires are 1.
_CONTROLLED = {
    "CNOT": ("PauliX", 1),
    "CY": ("PauliY", 1),
    "CH": ("Hadamard", 1),
    "CSWAP": ("SWAP", 1),
    "Toffoli": ("PauliX", 2),
    "CRX": ("RX", 1),
    "CRY": ("RY", 1),
}
_LOOKAHEAD = 4096
# So many first wires of a list of diagonal entries may be global. Each doubles the moves.
_MOST_SPLITS = 8


class _Pending(NamedTuple):
    move: Move
    targets: frozenset[int]  # These must be local.
    readers: frozenset[int]  # On these it is diagonal.


def targets_of(move: Move) -> tuple[int, ...]:
    """The wires that must be local."""
    kind = move.info.kind
    if kind is Kind.PAULI:
        return tuple(wire for wire, letter in zip(move.wires, move.letters) if letter != Z)
    if kind is Kind.DIAGONAL:
        return move.wires[_MOST_SPLITS:]
    if move.name in _CONTROLLED:
        return move.wires[_CONTROLLED[move.name][1] :]
    return () if move.info.is_diagonal else move.wires


def _pending(move: Move) -> _Pending:
    targets = frozenset(targets_of(move))
    return _Pending(move, targets, frozenset(move.support) - targets)


class Cutter:
    """The wires from `used` on only pad the state. `one` is the place of the constant 1."""

    def __init__(self, wires: int, used: int, globals_: int, one: Place) -> None:
        self.order = list(range(wires))  # The wire at each position.
        self._used, self._globals, self._one = used, globals_, one

    def start(self, moves: Iterable[Move]) -> None:
        """The state is still |0...0>, so any wires can be the global ones."""
        first = self._least_needed(map(targets_of, itertools.islice(moves, _LOOKAHEAD)), self.order)
        self.order = [*first, *(wire for wire in self.order if wire not in first)]

    def is_local(self, wires: Collection[int]) -> bool:
        return not any(wire in wires for wire in self.order[: self._globals])

    def cut(self, items: Sequence[Move | Loop[Move]], later: Sequence[Sequence[int]] = ()) -> Steps:
        """`later` are the sets of wires that will have to be local afterwards."""
        if not self._globals:
            return list(items)  # type: ignore[arg-type]
        steps: Steps = []
        for is_loop, group in itertools.groupby(items, lambda item: isinstance(item, Loop)):
            if not is_loop:
                steps += self._straight([x for x in group if isinstance(x, Move)], later)
            for loop in (x for x in group if is_loop and isinstance(x, Loop)):
                before = list(self.order)
                steps.append(loop.around([*self.cut(loop.body), *self.restore(before)]))
        return steps

    def _straight(self, moves: Iterable[Move], later: Sequence[Sequence[int]]) -> Steps:
        steps: Steps = []
        pending = deque(map(_pending, moves))
        while True:
            steps += (part for move in self._runnable(pending) for part in self._localised(move))
            if not pending:
                return steps
            needs = [item.targets for item in itertools.islice(pending, _LOOKAHEAD)]
            steps += self.bring([*needs, *later])

    def _runnable(self, pending: deque[_Pending]) -> list[Move]:
        """Takes every move that can run now. It may pass those with which it commutes."""
        taken: list[Move] = []
        skipped: list[_Pending] = []
        changed: set[int] = set()
        unavailable = set(self.order[: self._globals])
        while pending and len(skipped) < _LOOKAHEAD and len(changed) < self._used:
            item = pending.popleft()
            if unavailable.isdisjoint(item.targets) and changed.isdisjoint(item.readers):
                taken.append(item.move)
            else:
                skipped.append(item)
                changed |= item.targets
                unavailable |= item.targets | item.readers
        pending.extendleft(reversed(skipped))
        return taken

    def _least_needed(self, needs: Iterable[Iterable[int]], wires: Sequence[int]) -> list[int]:
        """The wires to make global: those that are needed last, and of these no padding."""
        soonest: dict[int, int] = {}
        for time, needed in enumerate(needs):
            for wire in needed:
                soonest.setdefault(wire, time)

        def rank(wire: int) -> tuple[bool, bool, float]:
            return soonest.get(wire) == 0, wire >= self._used, -soonest.get(wire, np.inf)

        return sorted(wires, key=rank)[: self._globals]

    def bring(self, needs: Iterable[Iterable[int]]) -> Steps:
        """One exchange, after which the first of these sets of wires is local, and many more."""
        return self._exchange(self._least_needed(needs, self.order[self._globals :]))

    def restore(self, order: Sequence[int]) -> Steps:
        count, steps = self._globals, []
        if self.order[:count] != order[:count]:
            if not self.is_local(order[:count]):
                steps += self.bring([order[:count]])
            steps += self._exchange(order[:count])
        return [*steps, *self._arrange(order[count:])]

    def _exchange(self, leaving: Sequence[int]) -> Steps:
        swaps, count, order = self._arrange(leaving), self._globals, self.order
        order[:count], order[count : 2 * count] = order[count : 2 * count], order[:count]
        return [*swaps, Exchange()]

    def _arrange(self, wires: Iterable[int]) -> list[Move]:
        """Brings these wires to the first local positions."""
        swaps, order = [], self.order
        for to, wire in enumerate(wires, self._globals):
            if (at := order.index(wire)) != to:
                order[at], order[to] = order[to], wire
                swaps.append(Move("SWAP", (to - self._globals, at - self._globals)))
        return swaps

    def _localised(self, move: Move) -> Iterator[Move]:
        order, count = self.order, self._globals
        for part in [move] if self.is_local(move.wires) else self._as_controlled(move):
            controls = [(order.index(wire), value) for wire, value in part.controls]
            tests = (Condition(Place(RANK, at), value) for at, value in controls if at < count)
            yield part.replace(
                wires=tuple(order.index(wire) - count for wire in part.wires),
                controls=tuple((at - count, value) for at, value in controls if at >= count),
                conditions=(*part.conditions, *tests),
            )

    def _as_controlled(self, move: Move) -> Iterator[Move]:
        """The same gate, as moves for which its global wires are controls."""
        info, wires = move.info, move.wires
        outside = [k for k, wire in enumerate(wires) if not self.is_local([wire])]

        def cases(chosen: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Move]]:
            rest = tuple(wire for wire in wires if wire not in chosen)
            for bits in itertools.product((0, 1), repeat=len(chosen)):
                yield bits, move.replace(wires=rest, controls=(*move.controls, *zip(chosen, bits)))

        if move.name in _CONTROLLED:
            name, count = _CONTROLLED[move.name]
            yield list(cases(wires[:count]))[-1][1].replace(name=name)
        elif info.kind is Kind.PAULI:
            letters = tuple(x for k, x in enumerate(move.letters) if k not in outside)
            for bits, part in cases([wires[k] for k in outside]):
                scale = (-1) ** sum(bits) * move.scale
                part = part.replace(letters=letters, scale=scale)
                yield part if letters else part.replace(name="GlobalPhase", scale=scale / 2)
        elif info.kind is Kind.DIAGONAL:
            assert move.place
            for number, (_, part) in enumerate(cases(wires[: outside[-1] + 1])):
                offset = move.place.offset + number * part.reals
                yield part.replace(place=move.place._replace(offset=offset))
        else:
            assert info.matrix is not None
            entries = np.diag(info.matrix)
            phases = move.scale * entries.real if info.has_angle else np.angle(entries)
            for phase, (_, part) in zip(-phases if move.inverted else phases, cases(wires)):
                place = move.place or self._one
                if phase:
                    yield part.replace(
                        name="GlobalPhase", inverted=False, place=place, scale=-float(phase)
                    )
