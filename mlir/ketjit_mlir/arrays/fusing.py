"""Fuses moves into blocks on a few wires, each of which is one product with a matrix."""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ketjit_mlir.arrays.cutting import Step
from ketjit_mlir.arrays.moves import Exchange, Loop, Move, conjugated, turn_to_z
from ketjit_mlir.gates import Kind

WIDTH = 4
# Each row of a batch multiplies its own matrices, which must cost less than applying them.
_NARROW_WIDTH, _FEWEST_WIRES_FOR_WIDE_ROWS = 2, 10


@dataclass(frozen=True)
class Fused:
    """Moves on these wires, of which the first is the highest bit, where the controls hold."""

    wires: tuple[int, ...]
    moves: tuple[Move, ...]
    per_row: bool  # Whether the rows of a batch have different matrices.
    controls: tuple[tuple[int, int], ...] = ()

    @property
    def has_entries(self) -> bool:
        """Whether it is one move that reads its matrix from a bank."""
        return _has_entries(self.moves[0])


Pass = Fused | Exchange


def _has_entries(move: Move) -> bool:
    return move.info.kind in (Kind.MATRIX, Kind.DIAGONAL)


@dataclass
class _Bundle:
    """Moves that stay together. `per_row` is None while they read no number."""

    moves: list[Move]
    wires: set[int]
    per_row: bool | None
    alone: bool = False

    def suits(self, other: _Bundle) -> bool:
        return not (self.alone or other.alone) and {self.per_row, other.per_row} != {True, False}

    def take(self, other: _Bundle) -> None:
        self.moves += other.moves
        self.wires |= other.wires
        self.per_row = other.per_row if self.per_row is None else self.per_row


class Fuser:
    def __init__(self, wires: int, is_per_row: Callable[[int], bool]) -> None:
        """`is_per_row` tells whether a bank differs between the rows of a batch."""
        self._wires, self._is_per_row = wires, is_per_row

    def fuse(self, items: Iterable[Step | Loop[Step]]) -> list[Pass | Loop[Pass]]:
        passes: list[Pass | Loop[Pass]] = []
        for are_moves, group in itertools.groupby(items, lambda item: isinstance(item, Move)):
            members = list(group)
            if are_moves:
                moves = (x for move in members if isinstance(move, Move) for x in _narrowed(move))
                passes += map(self._finish, self._blocks(self._bundles(moves)))
            for item in members:
                if isinstance(item, Loop):
                    passes.append(item.around(self.fuse(item.body)))
                elif isinstance(item, Exchange):
                    passes.append(item)
        return passes

    def _width(self, per_row: bool | None) -> int:
        narrow = per_row and self._wires < _FEWEST_WIRES_FOR_WIDE_ROWS
        return min(_NARROW_WIDTH if narrow else WIDTH, self._wires)

    def _bundles(self, moves: Iterable[Move]) -> list[_Bundle]:
        """A gate on one wire goes with the next larger gate there, so that it fills no block."""
        bundles: list[_Bundle] = []
        waiting: dict[int, _Bundle] = {}
        for move in moves:
            places = [*filter(None, [move.place]), *(test.place for test in move.conditions)]
            per_row = any(self._is_per_row(x.bank) for x in places) if places else None
            wires = set(move.support) or {0}
            own = _Bundle([move], wires, per_row, _has_entries(move) or len(wires) > WIDTH)
            joined = _Bundle([], set(), per_row, own.alone)
            for earlier in [waiting.pop(wire) for wire in sorted(wires) if wire in waiting]:
                joined.take(earlier) if joined.suits(earlier) else bundles.append(earlier)
            joined.take(own)
            if len(wires) == 1 and not own.alone:
                waiting[min(wires)] = joined
            else:
                bundles.append(joined)
        return [*bundles, *waiting.values()]

    def _blocks(self, bundles: Sequence[_Bundle]) -> Iterator[_Bundle]:
        queues: dict[int, deque[int]] = defaultdict(deque)
        for number, bundle in enumerate(bundles):
            for wire in bundle.wires:
                queues[wire].append(number)

        def is_ready(number: int) -> bool:
            return all(queues[wire][0] == number for wire in bundles[number].wires)

        def pop(number: int) -> _Bundle:
            ready.remove(number)
            waiting = [queues[wire] for wire in bundles[number].wires]
            for queue in waiting:
                queue.popleft()
            ready.update(queue[0] for queue in waiting if queue and is_ready(queue[0]))
            return bundles[number]

        ready = {queue[0] for queue in queues.values() if is_ready(queue[0])}
        while ready:
            block = pop(min(ready))
            while options := [
                (len(other.wires - block.wires), block.wires.isdisjoint(other.wires), number)
                for number in ready
                if block.suits(other := bundles[number])
                if len(block.wires | other.wires)
                <= max(self._width(block.per_row or other.per_row), len(block.wires))
            ]:
                block.take(pop(min(options)[-1]))
            yield block

    def _finish(self, block: _Bundle) -> Fused:
        per_row, (move, *_) = bool(block.per_row), block.moves
        if block.alone and _has_entries(move):
            return Fused(move.wires, (move.replace(controls=()),), per_row, move.controls)
        moves, wires, controls = tuple(block.moves), block.wires, move.controls[:0]
        if block.alone:
            moves, wires, controls = (move.replace(controls=()),), set(move.wires), move.controls
        # Blocks of one width share their code.
        idle = set(range(self._wires)) - wires - {wire for wire, _ in controls}
        filling = heapq.nlargest(self._width(per_row) - len(wires), idle)
        return Fused(tuple(sorted([*wires, *filling])), moves, per_row, controls)


def _narrowed(move: Move) -> list[Move]:
    """A long Pauli rotation is a rotation of one wire, on which CNOTs gather the parity."""
    if move.info.kind is not Kind.PAULI or len(move.wires) <= WIDTH:
        return [move]
    ladder = [Move("CNOT", pair) for pair in itertools.pairwise(move.wires)]
    rotation = move.replace(name="RZ", wires=move.wires[-1:], letters=())
    return conjugated([*turn_to_z(move.wires, move.letters), *ladder], [rotation])
