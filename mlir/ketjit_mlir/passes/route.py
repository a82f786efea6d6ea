"""Puts each wire on a qubit of the coupling graph, and adds SWAPs until every gate fits it.

The register keeps its size. On a built-in simulator, each of its wires stands for the qubit on
which that wire of the user's ends, so the readouts stay as they are.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.commutation import axes_of
from ketjit_mlir.dialects.attributes import Integer, is_computed
from ketjit_mlir.dialects.base import Op, site_of
from ketjit_mlir.dialects.quantum import Barrier, Check, Gate, Instruction, Measure, Snapshot
from ketjit_mlir.dialects.readouts import Readout, State
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import GATES
from ketjit_mlir.hardware.layouts import Planner, Role, Routing, Stage
from ketjit_mlir.hardware.machine import Machine, parts_of, set_machine
from ketjit_mlir.hardware.segments import Fork, Segment, rewriting, segments_in, with_bodies
from ketjit_mlir.hardware.swaps import Region, Use, in_full
from ketjit_mlir.passes.decompose import TargetPass, compile_runs, reads_state
from ketjit_mlir.programs.tree import Assign, If, Item, Repeat, descend
from ketjit_mlir.spans import BeginAdjoint, EndAdjoint

_UNKNOWN_TRIPS = 4  # What a loop of unknown length is taken to run.
_MOST_TRIPS = 1e6


@dataclass(frozen=True)
class Route(TargetPass):
    def compile(self, circuit: ir.Operation, machine: Machine) -> None:
        if not machine.coupling or machine.qubits:
            return
        device = circuits.device_of(circuit)
        homes = machine.homes or [k if k in machine.nodes else -1 for k in range(device.wires)]
        with rewriting(circuit) as parts:
            used = range(device.wires) if reads_state(parts) else ()
            wires = sorted({*used, *_wires_in(parts)})
            whole = _usable(machine, homes if device.number else None, len(wires), site_of(circuit))
            compile_runs(parts, machine, wires, narrow=True)
            survey = _Survey(wires)
            survey.parts(parts)
            own = [homes[wire] for wire in wires]
            routing = Planner(survey.stages, whole, own, bool(device.number)).best()
            layouts = _layouts(survey.stages, routing)
            ends = dict(zip(wires, (routing.region.qubits[k] for k in layouts[-1])))
            read = dict(zip(wires, (routing.region.qubits[k] for k in routing.state or ()))) or ends
            qubits = homes if device.number else [read.get(k, -1) for k in range(device.wires)]
            placer = _Placer(survey, routing, layouts, qubits)
            for segment in segments_in(parts):
                segment.items = tuple(placer.items(segment.items))
        last = tuple(ends.get(wire, -1) for wire in range(device.wires))
        set_machine(circuit, dataclasses.replace(machine, qubits=tuple(qubits), ends=last))


def _usable(machine: Machine, homes: Sequence[int] | None, needed: int, site: str) -> Region:
    """A device that is not built in has only the qubits that are its wires."""
    qubits = machine.nodes if homes is None else sorted(set(homes) - {-1})
    among = "" if homes is None else " among the device's wires"
    if len(qubits) < needed:
        problem = f"the circuit uses {needed} wires, but the graph has {len(qubits)} qubits{among}."
        raise IRError(f"the target's coupling graph is too small: {problem}", site)
    region = Region(qubits, machine.coupling)
    parts = parts_of(tuple(region.graph.edge_list()))
    if len(qubits) > 1 and list(map(len, parts)) != [len(qubits)]:
        raise IRError(f"the target's coupling graph is not connected{among}.", site)
    return region


def _op_of(item: Item) -> Op | None:
    return item.op if isinstance(item, Assign) else item if isinstance(item, Op) else None


def _wires_of(op: Op | None) -> tuple[Integer, ...]:
    if isinstance(op, Measure):
        return (op.wire,)
    return getattr(op, "wires", ()) + getattr(op, "controls", ())


def _wires_in(parts: Iterable[Segment | Fork]) -> Iterator[int]:
    for op in (_op_of(item) for x in segments_in(parts) for item in descend(x.items)):
        if isinstance(op, Snapshot):
            raise IRError("a snapshot cannot be routed: it needs a circuit of its own.", op.site)
        for wire in _wires_of(op):
            if op and is_computed(wire):
                user = op.name if isinstance(op, Gate) else getattr(op, "gate", "") or "an operator"
                raise IRError(
                    f"{user} acts on a computed wire, but routing onto a coupling graph needs to "
                    "know every wire when it compiles. Use a Python loop over the wires, or make "
                    "the argument static.",
                    op.site,
                )
            yield from [wire] if isinstance(wire, int) else ()


@dataclass(frozen=True)
class _Slot(Instruction):
    """Holds the place of a stage."""

    number: int


class _Survey:
    """Lists the stages in the order of the text, and leaves a slot for each."""

    def __init__(self, wires: Sequence[int]) -> None:
        self.numbers: dict[Integer, int] = {wire: k for k, wire in enumerate(wires)}
        self.stages: list[Stage] = []
        self.contents: list[Sequence[Item]] = []

    def _slot(self, stage: Stage, contents: Sequence[Item] = ()) -> _Slot:
        self.stages.append(stage)
        self.contents.append(contents)
        return _Slot(len(self.stages) - 1)

    def parts(self, parts: Sequence[Segment | Fork], times: float | None = None) -> None:
        """A block goes back in its last segment, since SWAPs can only stand after a bind."""
        segments = [part for part in parts if isinstance(part, Segment)] if times else []
        if segments:
            self._slot(Stage(Role.BEGIN, times=times or 1))
        for part in parts:
            if isinstance(part, Fork):
                for block in part.blocks:
                    self.parts(block, _UNKNOWN_TRIPS if part.is_loop else 0.5)
                continue
            cut = len(part.items) - any(isinstance(x, Measure) for x in part.items[-1:])
            items = list(self._items(part.items[:cut]))
            items += [self._slot(Stage(Role.END))] if part in segments[-1:] else []
            part.items = (*items, *self._items(part.items[cut:]))

    def _items(self, items: Iterable[Item]) -> Iterator[Item]:
        for kind, grouped in itertools.groupby(items, _kind_of):
            group = list(grouped)
            if kind is Gate:
                gates = [gate for gate in group if isinstance(gate, Gate)]
                yield self._slot(Stage(Role.GATES, list(map(self._use, gates))), gates)
            elif kind is Readout:
                role = Role.STATE if any(isinstance(x, State) for x in group) else Role.GATES
                yield self._slot(Stage(role), group)
            else:
                yield from (slot for item in group for slot in self._other(item))

    def _use(self, gate: Gate) -> Use:
        pairs = axes_of(gate)
        wires, axes = tuple(self.numbers[wire] for wire, _ in pairs), tuple(x for _, x in pairs)
        return Use(wires, axes, gate.name == "SWAP")

    def _other(self, item: Item) -> Iterator[Item]:
        times = 0.5 if isinstance(item, If) else _UNKNOWN_TRIPS
        if isinstance(item, Repeat) and isinstance(item.count, int):
            times = min(item.count, _MOST_TRIPS)

        def body(items: Iterable[Item]) -> list[Item]:
            self._slot(Stage(Role.BEGIN, times=times))
            return [*self._items(items), self._slot(Stage(Role.END))]

        if isinstance(item, BeginAdjoint):
            self._slot(Stage(Role.BEGIN))
        elif isinstance(item, EndAdjoint):
            yield self._slot(Stage(Role.END))
        has_wires = isinstance(item, Barrier) or _wires_of(_op_of(item))
        yield self._slot(Stage(Role.GATES), [item]) if has_wires else with_bodies(item, body)


def _kind_of(item: Item) -> type | None:
    """A channel on several wires need not fit the graph. A check of known wires cannot fail."""
    if isinstance(item, Gate):
        is_plain = item.name in GATES and len(item.wires + item.controls) <= 2
        return Gate if is_plain or len(item.wires) == 1 else None
    return Gate if isinstance(item, Check) else Readout if isinstance(item, Readout) else None


def _layouts(stages: Sequence[Stage], routing: Routing) -> list[list[int]]:
    """That before each stage, and the last."""
    found = [routing.first]
    for number in range(len(stages)):
        layout = found[-1]
        if routing.runs and (routing.moves[number] or stages[number].uses):
            holders = dict(zip(layout, range(len(layout))))
            for p, q in (move for move in routing.moves[number] if not isinstance(move, int)):
                holders[p], holders[q] = holders[q], holders[p]
            layout = sorted(holders, key=holders.__getitem__)
            layout = [layout[name] for name in routing.runs[number].names] or layout
        found.append(layout)
    return found


class _Placer:
    """Fills the slots. `qubits` are those that the wires of the register stand for."""

    def __init__(
        self, survey: _Survey, routing: Routing, layouts: list[list[int]], qubits: Sequence[int]
    ) -> None:
        self._survey, self._routing, self._layouts = survey, routing, layouts
        positions = {qubit: wire for wire, qubit in enumerate(qubits)}
        self._positions = [positions.get(qubit, -1) for qubit in routing.region.qubits]
        self._site = ""

    def items(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, _Slot):
                yield from self._stage(item.number)
            else:
                yield with_bodies(item, self.items)

    def _stage(self, number: int) -> Iterator[Item]:
        contents, routing = self._survey.contents[number], self._routing
        places = [self._positions[k] for k in self._layouts[number]]
        moves = routing.moves[number] if routing.runs else ()
        if routing.runs and self._survey.stages[number].uses:
            moves = in_full(routing.runs[number], moves)
        for move in moves:
            if isinstance(move, int):
                gate = contents[move]
                assert isinstance(gate, Gate)
                self._site = gate.site
                yield _on_wires(gate, [places[k] for k in routing.runs[number].wires[move]])
                continue
            p, q = (self._positions[k] for k in move)
            a, b = places.index(p), places.index(q)
            places[a], places[b] = q, p
            yield Gate("SWAP", (p, q), site=self._site)
        if not (routing.runs and self._survey.stages[number].uses):
            yield from (self._renamed(item, places) for item in contents)

    def _renamed(self, item: Item, places: Sequence[int]) -> Item:
        numbers = self._survey.numbers
        if isinstance(item, Assign):
            op = self._renamed(item.op, places) if isinstance(item.op, Measure) else item.op
            assert isinstance(op, Measure)
            return Assign(item.result, op)
        if isinstance(item, Barrier):
            across = tuple(places[numbers[wire]] for wire in item.across if wire in numbers)
            return dataclasses.replace(item, across=across)
        assert isinstance(item, Instruction)
        return _on_wires(item, [places[numbers[wire]] for wire in _wires_of(item)])


def _on_wires(op: Instruction, wires: Sequence[int]) -> Instruction:
    """The controls come last."""
    if isinstance(op, Measure):
        return dataclasses.replace(op, wire=wires[0])
    count = len(getattr(op, "wires", ()))
    fields: dict[str, Any] = {"wires": tuple(wires[:count]), "controls": tuple(wires[count:])}
    return dataclasses.replace(op, **{name: x for name, x in fields.items() if x})
