"""Refuses an exact walk whose IR shows that it has too many branches.

A wire that constant gates of its own take from a basis state to an even enough superposition is a
coin, independent of all others. Gates that only read it leave it one. Each coin that is measured
doubles the branches at least. The runtime forecasts the cases that depend on numbers.
"""

from __future__ import annotations

import numpy as np
from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.choice.cliffords import constant_matrix
from ketjit_mlir.contract import MOST_BRANCHES
from ketjit_mlir.dialects.attributes import Integer, is_computed
from ketjit_mlir.dialects.base import read
from ketjit_mlir.dialects.quantum import Bind, Gate, Measure
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.errors import IRError
from ketjit_mlir.passes.coherence import disturbed_by
from ketjit_mlir.simulators import STABILIZER

_MOST_COINS = MOST_BRANCHES.bit_length() - 1
_LEAST_CHANCE = 0.1
_MOST_VISITS = 20_000


def refuse_certain_branches(circuit: ir.Operation, device: Device) -> None:
    # A stabilizer circuit may not need its branches at all.
    if device.shots or device.one_branch or device.number or device.simulator == STABILIZER.name:
        return
    ops = circuits.whole_chain(circuits.body(circuit))
    measurements = [read(op) for op in ops if op.name == Measure.op_name]
    if measurements and all(isinstance(x, Measure) and x.postselect < 0 for x in measurements):
        _Coins(device.wires).follow(circuits.body(circuit))


class _Coins:
    def __init__(self, wires: int) -> None:
        # What each wire's own gates have done since it was in a basis state, where that is known.
        self._turns: dict[Integer, np.ndarray] = dict.fromkeys(range(wires), np.eye(2))
        self._entangled: set[Integer] = set()
        self._constants = np.zeros(0)
        self._count = self._visits = 0

    def follow(self, block: ir.Block) -> None:
        for op in circuits.chain(block):
            self._visits += 1
            if op.name == "scf.for" and (trips := circuits.trip_count(op)) is not None:
                for _ in range(min(trips, _MOST_COINS + 2)):
                    if self._visits < _MOST_VISITS:
                        self.follow(circuits.body(op))
                if trips > _MOST_COINS + 2 or self._visits >= _MOST_VISITS:
                    self._turns.clear()
            elif op.regions:
                for inner in circuits.blocks(op):
                    self._forget(inner)
            else:
                self._take(op)

    def _forget(self, block: ir.Block) -> None:
        for op in circuits.whole_chain(block):
            if op.name not in circuits.CONTROL_FLOW:
                item = read(op)
                own = (item.wire,) if isinstance(item, Measure) else getattr(item, "wires", ())
                self._lose({*own, *getattr(item, "controls", ())})
        self._entangled.update(w for w, turn in self._turns.items() if abs(turn[0, 1]) > 0)

    def _lose(self, wires: set[Integer]) -> None:
        if any(map(is_computed, wires)):
            self._turns.clear()
        for wire in wires:
            self._turns.pop(wire, None)

    def _take(self, op: ir.Operation) -> None:
        item = read(op)
        if isinstance(item, Bind):
            self._constants = circuits.constants_of(op)
        elif isinstance(item, Measure):
            self._measure(item)
        elif isinstance(item, Gate):
            self._apply(item)

    def _apply(self, gate: Gate) -> None:
        wires = gate.wires + gate.controls
        is_own = len(wires) == len(gate.wires) == 1 and wires[0] not in self._entangled
        matrix = constant_matrix(gate, self._constants) if is_own else None
        if matrix is not None and wires[0] in self._turns:
            matrix = matrix.conj().T if gate.inverted else matrix
            self._turns[wires[0]] = matrix @ self._turns[wires[0]]
            return
        self._lose({*disturbed_by(gate), *filter(is_computed, wires)})
        # A wire in a basis state stays in it.
        self._entangled.update(w for w in wires if w in self._turns and self._turns[w][0, 1])

    def _measure(self, measure: Measure) -> None:
        if is_computed(measure.wire):
            return self._turns.clear()
        turn = self._turns.get(measure.wire)
        self._count += turn is not None and bool(np.min(abs(turn) ** 2) > _LEAST_CHANCE)
        self._turns[measure.wire] = np.eye(2)
        self._entangled.discard(measure.wire)
        if self._count > _MOST_COINS:
            raise IRError(
                f"the mid-circuit measurements have more than {MOST_BRANCHES:,} branches, too "
                "many for exact results. Use shots.",
                measure.site,
            )
