"""Orders a straight run of gates, with SWAPs that make the wires of each one neighbours.

The search follows SABRE (Li, Ding and Xie, 2019): it takes the SWAP that most shortens the
distances of the gates that are ready, and of a few after them. Gates that commute are ready
together.
"""

from __future__ import annotations

import heapq
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import rustworkx as rx

from ketjit_mlir.commutation import NONE, Axes

Pair = tuple[int, int]
Move = int | Pair  # The number of a gate on two wires, or the qubits of a SWAP.

# In CNOTs. Two of a SWAP's three are saved where it follows a gate on the same qubits.
SWAP_COST, _JOINED_COST = 3, 1
WINDOW = 20  # The widest.


class Region:
    """A connected part of the coupling graph, whose qubits are numbered from 0."""

    def __init__(self, qubits: Sequence[int], coupling: Iterable[Sequence[int]]) -> None:
        self.qubits, numbers = qubits, {qubit: k for k, qubit in enumerate(qubits)}
        self.graph = rx.PyGraph(multigraph=False)
        self.graph.add_nodes_from(qubits)
        pairs = [(numbers[a], numbers[b]) for a, b in coupling if a in numbers and b in numbers]
        self.graph.add_edges_from_no_data(pairs)
        self.neighbours = [sorted(self.graph.neighbors(k)) for k in range(len(qubits))]
        self.distances: list[list[float]] = []

    def distance_matrix(self) -> np.ndarray:
        return rx.distance_matrix(self.graph, parallel_threshold=1 << 30)

    def measured(self) -> Region:
        self.distances = self.distance_matrix().tolist()
        return self

    def swaps_between(self, layout: Sequence[int], wanted: Sequence[int]) -> list[Pair]:
        if layout == wanted:
            return []
        found = rx.graph_token_swapper(self.graph, dict(zip(layout, wanted)), 4, 0, 1 << 30)
        return [(a, b) for a, b in found]


class Use(NamedTuple):
    """What a router knows of a gate: for each wire, the Pauli letters with which it commutes."""

    wires: tuple[int, ...]
    axes: tuple[Axes, ...]
    is_swap: bool = False


class Run:
    """The gates on each wire fall into groups. One group ends before the next begins.

    A SWAP among them only renames its wires, so `wires` has the names from before the run.
    """

    def __init__(self, uses: Sequence[Use], size: int, commutes: bool) -> None:
        self.names = list(range(size))  # For each wire after the run, its name before.
        self.wires: dict[int, tuple[int, ...]] = {}
        self.pairs: list[int] = []
        self.groups: list[list[list[int]]] = [[] for _ in range(size)]
        shared = [NONE] * size
        for number, (wires, axes, is_swap) in enumerate(uses):
            if is_swap:
                a, b = wires
                self.names[a], self.names[b] = self.names[b], self.names[a]
                continue
            self.wires[number] = tuple(self.names[wire] for wire in wires)
            self.pairs += [number] * (len(wires) == 2)
            for wire, own in zip(self.wires[number], axes):
                shared[wire] &= own
                if not (commutes and shared[wire]):
                    shared[wire] = own
                    self.groups[wire].append([])
                self.groups[wire][-1].append(number)
        self.stages = [
            [pairs for group in groups if (pairs := [k for k in group if len(self.wires[k]) == 2])]
            for groups in self.groups
        ]


@dataclass(frozen=True)
class Style:
    """How one attempt weighs its choices."""

    commutes: bool
    window: int  # How many later gates count.
    fading: float  # Each later gate counts so much less than the one before it.
    foresight: float  # What the later gates count together, against those that are ready.
    bonus: float  # For a SWAP that joins a gate.


class Search:
    """Routes one run. `layout` gives the qubit of each wire, and moves along."""

    def __init__(
        self, run: Run, region: Region, layout: list[int], style: Style, later: Sequence[Pair] = ()
    ) -> None:
        self._run, self._region, self._layout, self._style = run, region, layout, style
        self._later = [(run.names[a], run.names[b]) for a, b in later]
        self._holders = sorted(range(len(layout)), key=layout.__getitem__)
        self._stage, self._left = [-1] * len(layout), [0] * len(layout)
        self._waits = dict.fromkeys(run.pairs, 2)  # For the gates that have yet to run.
        self._first = 0  # No pair before this one is left.
        self._blocked: list[set[int]] = [set() for _ in layout]
        self._front: set[int] = set()
        self._ready: list[int] = []
        self._last = [-1] * len(layout)  # The latest gate on each qubit, unless a SWAP followed.
        self.moves: list[Move] = []
        self.cost = 0
        self.work = len(layout) + len(run.pairs)  # Of the search itself: a gate or a choice is 1.

    def finish(self, rng: random.Random) -> Search:
        for wire in range(len(self._layout)):
            self._open_stage(wire)
        while self._advance():
            self._unblock(rng)
        self._layout[:] = [self._layout[name] for name in self._run.names]
        return self

    def _open_stage(self, wire: int) -> None:
        self._stage[wire] += 1
        for stage in self._run.stages[wire][self._stage[wire] : self._stage[wire] + 1]:
            self._left[wire] = len(stage)
            for gate in stage:
                self._waits[gate] -= 1
                if not self._waits[gate]:
                    heapq.heappush(self._ready, gate)

    def _distance(self, gate: int) -> float:
        a, b = self._run.wires[gate]
        return self._region.distances[self._layout[a]][self._layout[b]]

    def _advance(self) -> bool:
        """Runs all the gates that can, and tells whether any are left."""
        while self._ready:
            gate = heapq.heappop(self._ready)
            wires = self._run.wires[gate]
            if self._distance(gate) > 1:
                for gates in (self._front, *(self._blocked[wire] for wire in wires)):
                    gates.add(gate)
                continue
            self.moves.append(gate)
            del self._waits[gate]
            for wire in wires:
                self._last[self._layout[wire]] = gate
                self._left[wire] -= 1
                if not self._left[wire]:
                    self._open_stage(wire)
        return bool(self._front)

    def _unblock(self, rng: random.Random) -> None:
        """Swaps until a gate can run. If that takes long, it walks straight to the nearest."""
        front = heapq.nsmallest(2 * WINDOW, self._front)
        pulls, nearest = self._pulls(front), min(front, key=self._distance)
        patience, previous = 2 * self._distance(nearest) + 2, None
        while not self._ready:
            options = self._approaches(front if patience > 0 else [nearest])
            options = [x for x in options if x != previous] or options
            previous = min(options, key=lambda x: self._score(x, pulls) + 1e-9 * rng.random())
            self._swap(*previous)
            patience -= 1
            self.work += len(options) + WINDOW

    def _pulls(self, front: Sequence[int]) -> dict[int, list[tuple[int, float]]]:
        """For each wire, those that it will soon meet, and how much each counts."""
        pairs, wires = self._run.pairs, self._run.wires
        while pairs[self._first] not in self._waits:
            self._first += 1
        coming = pairs[self._first : self._first + 8 * WINDOW]
        ahead = [wires[k] for k in coming if self._waits.get(k)][: self._style.window]
        ahead += self._later[: self._style.window - len(ahead)]
        weights = [self._style.fading**k for k in range(len(ahead))]
        share = self._style.foresight * len(front) / (sum(weights) or 1)
        weighted = [*((wires[k], 1.0) for k in front), *zip(ahead, (share * x for x in weights))]
        pulls: dict[int, list[tuple[int, float]]] = {}
        for (a, b), weight in weighted:
            pulls.setdefault(a, []).append((b, weight))
            pulls.setdefault(b, []).append((a, weight))
        return pulls

    def _approaches(self, gates: Iterable[int]) -> list[Pair]:
        """The SWAPs that bring the wires of one of these gates nearer."""
        found: dict[Pair, None] = {}
        for gate in gates:
            p, q = (self._layout[wire] for wire in self._run.wires[gate])
            for here, distances in ((p, self._region.distances[q]), (q, self._region.distances[p])):
                for there in self._region.neighbours[here]:
                    if distances[there] < distances[here]:
                        found[(here, there) if here < there else (there, here)] = None
        return list(found)

    def _joins(self, p: int, q: int) -> bool:
        return self._last[p] == self._last[q] >= 0

    def _score(self, swap: Pair, pulls: dict[int, list[tuple[int, float]]]) -> float:
        total, distances = -self._style.bonus * self._joins(*swap), self._region.distances
        for here, there in (swap, swap[::-1]):
            before, after = distances[here], distances[there]
            for other, weight in pulls.get(self._holders[here], ()):
                if (place := self._layout[other]) != there:
                    total += weight * (after[place] - before[place])
        return total

    def _swap(self, p: int, q: int) -> None:
        self.moves.append((p, q))
        self.cost += _JOINED_COST if self._joins(p, q) else SWAP_COST
        a, b = self._holders[p], self._holders[q]
        self._holders[p], self._holders[q], self._layout[a], self._layout[b] = b, a, q, p
        self._last[p] = self._last[q] = -1
        for gate in [k for k in self._blocked[a] | self._blocked[b] if self._distance(k) == 1]:
            for gates in (self._front, *(self._blocked[wire] for wire in self._run.wires[gate])):
                gates.remove(gate)
            heapq.heappush(self._ready, gate)


def in_full(run: Run, moves: Iterable[Move]) -> list[Move]:
    """With the gates on one wire. Each waits while it can, so that a SWAP may join a gate."""
    lanes = [[k for group in groups for k in group][::-1] for groups in run.groups]
    starts = {(w, k): group[0] for w, gs in enumerate(run.groups) for group in gs for k in group}
    found: list[Move] = []
    for move in moves:
        for wire in run.wires[move] if isinstance(move, int) else ():
            assert isinstance(move, int)
            while lanes[wire][-1] < starts[wire, move]:
                gate = lanes[wire].pop()
                found += [gate] if len(run.wires[gate]) == 1 else ()
        found.append(move)
    rest = [k for lane in lanes for k in lane if len(run.wires[k]) == 1]
    return found + sorted(rest + [k for k, wires in run.wires.items() if not wires])
