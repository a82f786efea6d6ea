"""Chooses the qubits of a circuit and its first layout, by routing it in several ways."""

from __future__ import annotations

import enum
import functools
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import rustworkx as rx

from ketjit_mlir.hardware.swaps import (
    SWAP_COST,
    WINDOW,
    Move,
    Pair,
    Region,
    Run,
    Search,
    Style,
    Use,
)

_MOST_VF2_STEPS = 100_000
_MOST_SEEDS = 48
# Beyond the first few attempts, the search stops after so much work. It takes about a second.
_EFFORT = 300_000
_FEWEST_ATTEMPTS, _MOST_ATTEMPTS = 4, 21
_STYLES = (
    Style(commutes=True, window=10, fading=1, foresight=1.5, bonus=0),
    Style(commutes=True, window=20, fading=0.8, foresight=1.5, bonus=0.8),
    Style(commutes=False, window=20, fading=1, foresight=0.5, bonus=0.4),
    Style(commutes=True, window=20, fading=1, foresight=0.5, bonus=1.1),
    Style(commutes=False, window=6, fading=1, foresight=1, bonus=0.1),
    Style(commutes=True, window=20, fading=0.9, foresight=1.5, bonus=0.3),
    Style(commutes=False, window=20, fading=0.7, foresight=1.5, bonus=0),
)


class Role(enum.Enum):
    GATES = enum.auto()
    BEGIN = enum.auto()  # Of a body, a side of a branch, or an adjoint.
    END = enum.auto()  # It goes back to the layout of its BEGIN.
    STATE = enum.auto()  # All of these need one layout, since a state has no wires to rename.


@dataclass
class Stage:
    role: Role
    uses: Sequence[Use] = ()
    times: float = 1  # How often the block that it begins runs.


@dataclass
class Routing:
    """Layouts and SWAPs name the qubits of the region by their numbers in it."""

    region: Region
    first: list[int]
    runs: list[Run] = field(default_factory=list)  # Empty if no gate has to move.
    moves: list[Sequence[Move]] = field(default_factory=list)  # For each stage.
    state: list[int] | None = None  # The layout in which states are read.
    cost: float = 0


class Planner:
    """The wires are numbered from 0. `homes` gives the qubit that each one prefers, or -1.

    With `reads_at_home`, states must be read in that layout.
    """

    def __init__(
        self, stages: Sequence[Stage], whole: Region, homes: Sequence[int], reads_at_home: bool
    ) -> None:
        self._stages, self._whole, self._size = stages, whole, len(homes)
        numbers = {qubit: k for k, qubit in enumerate(whole.qubits)}
        self._homes = [numbers.get(qubit, -1) for qubit in homes]
        self._is_pinned = reads_at_home and any(x.role is Role.STATE for x in stages)
        self._uses = [use for stage in stages for use in stage.uses]
        self._pairs = [(x.wires[0], x.wires[1]) for x in self._uses if len(x.wires) == 2]
        self._rng, self._work = random.Random(0), 0
        self._runs = functools.cache(self._runs_with)

    def best(self) -> Routing:
        edges = self._whole.graph
        if -1 not in self._homes and all(
            edges.has_edge(self._homes[a], self._homes[b]) for a, b in self._pairs
        ):
            return Routing(self._whole, self._homes)
        if not self._is_pinned and (layout := self._embedding(self._pairs)):
            return Routing(self._whole, layout)
        return min(self._attempts(), key=lambda routing: routing.cost)

    def _embedding(self, pairs: Sequence[Pair]) -> list[int] | None:
        """A layout in which each of these pairs is coupled."""
        linked = rx.PyGraph(multigraph=False)
        linked.extend_from_edge_list(list(pairs))
        # Each wire but the first of its part follows a neighbour, which keeps the search short.
        order = list(dict.fromkeys(wire for edge in _walk(linked) for wire in edge))
        pattern = Region(order, pairs).graph
        if pattern.num_edges() > self._whole.graph.num_edges():
            return None
        for mapping in rx.vf2_mapping(
            self._whole.graph, pattern, subgraph=True, induced=False, call_limit=_MOST_VF2_STEPS
        ):
            found = {order[wire]: qubit for qubit, wire in mapping.items()}
            taken = set(found.values())
            for wire, home in enumerate(self._homes):
                if wire not in found and home >= 0 and home not in taken:
                    taken.add(found.setdefault(wire, home))
            free = (k for k in range(len(self._whole.qubits)) if k not in taken)
            return [found[wire] if wire in found else next(free) for wire in range(self._size)]
        return None

    def _regions(self) -> list[Region]:
        """A path, and the most compact parts. Each is listed in the order of a walk through it."""
        whole, size = self._whole, self._size
        pairs = list(whole.graph.edge_list())
        seeds = range(0, len(whole.qubits), 1 + len(whole.qubits) // _MOST_SEEDS)
        balls = {tuple(sorted(_ball(whole, seed, size))) for seed in seeds}
        by_spread: dict[float, Region] = {}
        for ball in sorted(balls):
            region = Region(ball, pairs)
            by_spread.setdefault(region.distance_matrix().sum(), region)
        orders = [_in_walking_order(by_spread[spread]) for spread in sorted(by_spread)[:2]]
        if path := self._embedding(list(itertools.pairwise(range(size)))):
            orders.insert(0, path)
        coupling = [(whole.qubits[a], whole.qubits[b]) for a, b in pairs]
        distinct = {frozenset(order): order for order in reversed(orders)}
        chosen = reversed(distinct.values())
        return [Region([whole.qubits[k] for k in x], coupling).measured() for x in chosen]

    def _attempts(self) -> Iterator[Routing]:
        """The layout in which the reversed circuit ends is a good one to start from."""
        regions, size = self._regions(), self._size
        for k, region, style in zip(
            range(_MOST_ATTEMPTS), *map(itertools.cycle, (regions, _STYLES))
        ):
            if k >= _FEWEST_ATTEMPTS and self._work > _EFFORT:
                return
            layout = list(range(size))
            if k >= _FEWEST_ATTEMPTS and k % 2:
                self._rng.shuffle(layout)
            for left in reversed(range(3)):
                yield (routing := self._route(region, layout, style))
                if not routing.cost:
                    return
                if not left or self._work > _EFFORT:
                    break
                layout = list(layout)
                for run in self._runs(style.commutes)[1]:
                    self._search(run, region, layout, style)

    def _search(
        self, run: Run, region: Region, layout: list[int], style: Style, later: Sequence[Pair] = ()
    ) -> Search:
        search = Search(run, region, layout, style, later).finish(self._rng)
        self._work += search.work
        return search

    def _runs_with(self, commutes: bool) -> tuple[list[Run], list[Run]]:
        """That of each stage; and the whole circuit as one, forwards and backwards."""
        each = [Run(x.uses, self._size * bool(x.uses), commutes) for x in self._stages]
        return each, [Run(uses, self._size, commutes) for uses in (self._uses, self._uses[::-1])]

    def _route(self, region: Region, first: list[int], style: Style) -> Routing:
        found, layout = Routing(region, first, self._runs(style.commutes)[0]), list(first)
        if self._is_pinned:
            found.state = [region.qubits.index(self._whole.qubits[k]) for k in self._homes]
        begun: list[tuple[list[int], float]] = []
        done, weight = 0, 1.0
        for stage, run in zip(self._stages, found.runs):
            moves: Sequence[Move] = ()
            if stage.role is Role.BEGIN:
                begun.append((list(layout), weight))
                weight *= stage.times
            elif stage.uses:
                done += sum(len(use.wires) == 2 for use in stage.uses)
                search = self._search(run, region, layout, style, self._pairs[done : done + WINDOW])
                moves, found.cost = search.moves, found.cost + weight * search.cost
            elif stage.role is not Role.GATES:
                if stage.role is Role.STATE:
                    found.state = found.state or list(layout)
                wanted, after = begun.pop() if stage.role is Role.END else (found.state, weight)
                assert wanted is not None
                moves = region.swaps_between(layout, wanted)
                self._work += 1 + len(moves)
                found.cost += weight * SWAP_COST * len(moves)
                layout, weight = list(wanted), after
            found.moves.append(moves)
        return found


def _walk(graph: rx.PyGraph) -> list[Pair]:
    """The edges of a depth-first walk through every part, from an end where it has one."""
    edges: list[Pair] = []
    for part in sorted(map(sorted, rx.connected_components(graph)), key=len, reverse=True):
        edges += rx.dfs_edges(graph, min(part, key=graph.degree))
    return edges


def _in_walking_order(region: Region) -> list[int]:
    numbers = dict.fromkeys(k for edge in _walk(region.graph) for k in edge)
    return [region.qubits[k] for k in numbers]


def _ball(whole: Region, seed: int, size: int) -> list[int]:
    found = dict.fromkeys([seed])
    for qubit in (queue := [seed]):
        queue += [other for other in whole.neighbours[qubit] if other not in found]
        found.update(dict.fromkeys(whole.neighbours[qubit]))
        if len(queue) >= size:
            break
    return queue[:size]
