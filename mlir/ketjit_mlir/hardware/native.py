"""The gates of a machine, and the cheapest way to make each other gate from them."""

from __future__ import annotations

import dataclasses
import functools
import math
import threading

from ketjit_mlir.gates import GATES, Kind
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.hardware.one_qubit import OneQubitGates, Turn, axis_of
from ketjit_mlir.hardware.rules import rules_for
from ketjit_mlir.hardware.steps import Rule, Shape, Step

# Gates on one wire count 1, so they only choose among rules with equally many on two.
_TWO_WIRES = 1e4
_LACKING = 1e9  # For a gate on one wire that the machine cannot make, or only at some angles.


class NativeGates:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.on_one_wire = OneQubitGates(machine)
        self._costs: dict[Shape, float] = {}
        self._rules: dict[Shape, Rule] = {}
        self._lock = threading.Lock()

    def has(self, shape: Shape) -> bool:
        return self.machine.spelling(shape.label, shape.width) is not None

    @functools.cached_property
    def take_any_angle(self) -> bool:
        """Whether they make CNOT, and every rotation by a traced angle."""
        cnot, turns = Shape("CNOT", 2), map(self.on_one_wire.conjugation, (1, 2, 3))
        return all(turns) and (self.has(cnot) or self.rule(cnot) is not None)

    def is_final(self, shape: Shape) -> bool:
        """Whether it needs no rule."""
        is_plain = not shape.controls and GATES[shape.name].kind is not Kind.PAULI
        return (is_plain and shape.size < 2) or (self.has(shape) and not shape.controls)

    def rule(self, shape: Shape) -> Rule | None:
        with self._lock:
            if shape not in self._costs:
                self._solve(shape)
        return self._rules.get(shape)

    def _solve(self, wanted: Shape) -> None:
        """Rules go round in circles, so the costs are lowered until none changes."""
        shapes, costs, chosen = [wanted], {wanted: math.inf}, {}
        options: list[tuple[Shape, Rule, float, list[Shape]]] = []
        for shape in shapes:
            for rule in reversed(rules_for(shape)):  # The first wins a tie.
                needed = [one.shape for one in rule if not self.is_final(one.shape)]
                own = sum(self._cost(one) for one in rule if self.is_final(one.shape))
                options.append((shape, rule, own, needed))
                for other in needed:
                    if other not in costs:
                        costs[other] = self._costs.get(other, math.inf)
                        shapes += [other] if other not in self._costs else ()
        has_changed = True
        while has_changed:
            has_changed = False
            for shape, rule, own, needed in reversed(options):
                if (cost := own + sum(map(costs.__getitem__, needed))) < costs[shape]:
                    costs[shape], chosen[shape], has_changed = cost, rule, True
        self._rules.update(chosen)
        self._costs.update(costs)

    def _cost(self, one: Step) -> float:
        if one.shape.size != 1:
            return _TWO_WIRES * max(one.shape.size - 1, 0)
        gates = self.on_one_wire
        if not one.slope:
            found = gates.shortest((Turn(one.shape, one.offset),))
            return gates.cost(found[0]) if found else _LACKING
        if axis_of(one.shape) in gates.axes:
            return 1
        return 3 if gates.conjugation(axis_of(one.shape)) else 100 * gates.approximates or _LACKING


def native_gates(machine: Machine) -> NativeGates:
    """One object serves all machines with these gates, so each rule is chosen once."""
    plain = Machine(machine.gates, ((0, 1),) if machine.coupling else ())
    return _native_gates(dataclasses.replace(plain, lenient=machine.lenient))


_native_gates = functools.lru_cache(maxsize=16)(NativeGates)
