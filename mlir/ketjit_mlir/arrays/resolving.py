"""Runs a program's integers when compiling, which leaves moves, and loops over their periods."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ketjit_mlir import spans
from ketjit_mlir.arithmetic import compute
from ketjit_mlir.arrays.moves import Condition, Loop, Move, Place, conjugated, inverse, leaves
from ketjit_mlir.arrays.periods import period_of
from ketjit_mlir.arrays.resolved import Demand, Measurement, Moves, Resolved
from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.attributes import Integer, Ref, Value, is_computed
from ketjit_mlir.dialects.logic import Compute, Lookup
from ketjit_mlir.dialects.quantum import Barrier, Check, Gate, Instruction, Measure
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import Kind
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While, blocks_of

MOST_MOVES = 1 << 20
TRACED_LOOP = (
    "this loop, whose length is traced. Give it a fixed length, and use ketjit.cond in its body."
)
FEEDBACK = "a mid-circuit measurement that postselects, or whose outcome anything depends on."
_KINDS = Kind.FIXED, Kind.ROTATION, Kind.PAULI, Kind.MATRIX, Kind.DIAGONAL, Kind.BASIS, Kind.PREPARE

# An integer is known, read from a traced bank, a test of such a one, or beyond all of these.
_Number = int | Place | Condition | None


class _Context(NamedTuple):
    """The runtime's iteration is `first`, plus each weight times the counter of a `Loop`."""

    first: int = 0
    weights: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()
    conditions: tuple[Condition, ...] = ()


def refusal(device: Device, what: str, site: str) -> IRError:
    option = "shard_state" if device.shards else f"simulator='{device.simulator}'"
    return IRError(f"{option} cannot run {what}", site)


def resolve(
    items: Sequence[Item],
    device: Device,
    constants: np.ndarray,
    known: Mapping[int, np.ndarray],
    body_size: float,
) -> Resolved:
    """`known` has the constant banks of integers. A loop's body is unrolled to `body_size`."""
    resolver = _Resolver(device, Resolved(device.wires, list(constants)), known, body_size)
    resolver.resolved.moves = resolver.block(items, _Context())
    return resolver.resolved


class _Resolver:
    def __init__(
        self, device: Device, resolved: Resolved, known: Mapping[int, np.ndarray], body_size: float
    ) -> None:
        self.resolved = resolved
        self._device, self._body_size = device, body_size
        self._known = {bank: values.tolist() for bank, values in known.items()}
        self._wires = {label: k for k, label in enumerate(device.labels or range(device.wires))}
        self._values: dict[Value, _Number] = {}
        self._outcomes: dict[Integer, tuple[int, str]] = {}  # The wire with each, and its site.
        self._controls: list[tuple[int, int | Condition]] = []
        self._used: set[int] = set()
        self._spans = self._work = 0

    def block(self, items: Iterable[Item], context: _Context) -> Moves:
        moves: Moves = []
        starts: list[int] = []
        for item in items:
            self._count(getattr(item, "site", ""))
            if isinstance(item, Gate):
                moves += self._gate(item, context)
            elif isinstance(item, spans.BeginAdjoint):
                starts.append(len(moves))
            elif isinstance(item, spans.EndAdjoint):
                start = starts.pop()
                moves[start:] = inverse(moves[start:])
            elif isinstance(item, spans.BeginControl):
                starts.append(len(self._controls))
                self._controls += self._pairs(item.wires, item.values, "ctrl", item, context)
            elif isinstance(item, spans.EndControl):
                del self._controls[starts.pop() :]
            elif isinstance(item, readouts.Readout):
                self._measure(item, context)
            elif isinstance(item, Check):
                self._distinct(self._resolve_wires(item.wires, item.gate, item, context), item)
            elif isinstance(item, Assign) and isinstance(item.op, Measure):
                moves += self._defer(item.result, item.op, context)
            elif isinstance(item, Assign):
                self._values[item.result] = self._assigned(item, context)
            elif isinstance(item, If):
                moves += self._branch(item, context)
            elif isinstance(item, Repeat):
                moves += self._repeat(item, context)
            elif isinstance(item, While):
                moves += self._while(item, context)
            elif type(item) is not Barrier:
                raise refusal(self._device, f"'{item.op_name}'.", item.site)
            self._spans += isinstance(item, spans.BeginAdjoint | spans.BeginControl)
            self._spans -= isinstance(item, spans.EndAdjoint | spans.EndControl)
        return moves

    def _count(self, site: str) -> None:
        self._work += 1
        if self._work > MOST_MOVES:
            what = f"more than {MOST_MOVES:,} gates whose wires do not repeat."
            raise refusal(self._device, what, site)

    def _place(self, ref: Ref, context: _Context) -> Place:
        slopes = tuple(ref.stride * weight for weight in context.weights) if ref.stride else ()
        return Place(ref.bank, ref.offset + ref.stride * context.first, slopes)

    def _number(self, integer: Integer, context: _Context) -> _Number:
        if integer in self._outcomes:
            raise refusal(self._device, FEEDBACK, self._outcomes[integer][1])
        if isinstance(integer, Value):
            return self._values[integer]
        if not isinstance(integer, Ref):
            return integer
        if (bank := self._known.get(integer.bank)) is None:
            return self._place(integer, context)
        return bank[(integer.offset + integer.stride * context.first) % len(bank)]

    def _assigned(self, item: Assign, context: _Context) -> _Number:
        op = item.op
        if isinstance(op, Lookup):
            index = self._number(op.index, context)
            if not isinstance(index, int):
                return None
            offset = op.start.offset + min(max(index, 0), op.size - 1)
            return self._number(op.start._replace(offset=offset), context)
        assert isinstance(op, Compute)
        inputs = [self._number(x, context) for x in op.inputs]
        if len(literals := [x for x in inputs if isinstance(x, int)]) == len(inputs):
            return compute(op.function, *literals)
        if op.function in ("equal", "unequal") and literals:
            (other,) = (x for x in inputs if not isinstance(x, int))
            if isinstance(other, Place):
                return Condition(other, literals[0], op.function == "equal")
            if other and literals[0] in (0, 1):
                return other if (op.function == "equal") == literals[0] else other.negated()
        return inputs[0] if op.function == "copy" else None

    def _resolve_wires(
        self, wires: Iterable[Integer], user: str, op: Instruction, context: _Context
    ) -> tuple[int, ...]:
        found, user = [], user or "A measurement"
        for wire in wires:
            label = self._number(wire, context)
            if not isinstance(label, int):
                what = "a traced wire. Its wires must be known when compiling."
                raise refusal(self._device, what, op.site)
            if is_computed(wire) and label not in self._wires:
                labels = list(self._wires)
                shown = labels if self._device.labels else f"0 to {len(labels) - 1}"
                problem = f"{user} acts on wire {label}, but the device has wires {shown}."
                raise IRError(problem, op.site)
            found.append(self._wires[label] if is_computed(wire) else label)
        return tuple(found)

    def _distinct(self, wires: Sequence[int], op: Instruction) -> None:
        if len(set(wires)) < len(wires):
            label = list(self._wires)[next(wire for wire in wires if wires.count(wire) > 1)]
            user = getattr(op, "name", "") or getattr(op, "gate", "") or "A measurement"
            raise IRError(f"{user} has wire {label} repeated, but its wires must differ.", op.site)

    def _pairs(
        self,
        wires: Iterable[Integer],
        bits: Iterable[Integer],
        user: str,
        op: Instruction,
        context: _Context,
    ) -> list[tuple[int, int | Condition]]:
        """Each wire with its bit, or with the condition that the bit is 1."""
        found: list[int | Condition] = []
        for bit in (self._number(x, context) for x in bits):
            if bit is None:
                raise refusal(self._device, "a bit that a loop or a branch computes.", op.site)
            if isinstance(bit, int) and bit not in (0, 1):
                raise IRError(f"{user} has the bit {bit}, but each must be 0 or 1.", op.site)
            if isinstance(bit, Place):
                move = Move(user, place=bit, conditions=context.conditions, site=op.site)
                self.resolved.demands.append(Demand(move, context.counts, is_bit=True))
            found.append(Condition(bit, 1) if isinstance(bit, Place) else bit)
        return list(zip(self._resolve_wires(wires, user, op, context), found))

    def _gate(self, gate: Gate, context: _Context) -> list[Move]:
        if gate.info.kind not in _KINDS:
            raise refusal(self._device, f"{gate.name}.", gate.site)
        wires = self._resolve_wires(gate.wires, gate.name, gate, context)
        pairs = self._pairs(gate.controls, gate.control_values, gate.name, gate, context)
        pairs += self._controls
        # A control whose value is traced is a control on 1, between flips if the value is 0.
        flips = [
            Move("PauliX", (wire,), conditions=(bit.negated(),))
            for wire, bit in pairs
            if isinstance(bit, Condition)
        ]
        controls = tuple((wire, bit if isinstance(bit, int) else 1) for wire, bit in pairs)
        move = Move(gate.name, wires, (), controls, conditions=context.conditions, site=gate.site)
        self._distinct(move.support, gate)
        moves = list(self._parts(gate, move, context))
        self._used.update(wire for part in moves for wire in part.support)
        return conjugated(flips, [part.inverse() for part in moves] if gate.inverted else moves)

    def _parts(self, gate: Gate, move: Move, context: _Context) -> Iterator[Move]:
        kind = gate.info.kind
        if kind is Kind.BASIS:
            for wire, bit in self._pairs(gate.wires, gate.digits, gate.name, gate, context):
                more = (bit,) if isinstance(bit, Condition) else ()
                if bit:
                    conditions = move.conditions + more
                    yield move.replace(name="PauliX", wires=(wire,), conditions=conditions)
        elif kind is Kind.FIXED:
            yield from [] if gate.name == "Identity" else [move]
        elif gate.info.has_angle:
            move = self._without_identities(gate, move, context) if kind is Kind.PAULI else move
            for scale, ref in gate.terms:
                yield move.replace(place=self._place(ref, context), scale=scale * move.scale)
        else:
            move = move.replace(place=self._place(gate.params[0], context))
            self.resolved.demands.append(Demand(move, context.counts))
            yield from self._prepare(move, context) if kind is Kind.PREPARE else [move]

    def _without_identities(self, gate: Gate, move: Move, context: _Context) -> Move:
        letters: dict[int, int] = {}
        for wire, letter in zip(move.wires, (self._number(x, context) for x in gate.digits)):
            if not isinstance(letter, int) or not 0 <= letter < 4:
                raise refusal(self._device, "a Pauli word that is not a constant.", gate.site)
            letters |= {wire: letter} if letter else {}
        if not letters:
            return move.replace(name="GlobalPhase", wires=(), scale=0.5)
        return move.replace(name="PauliRot", wires=tuple(letters), letters=tuple(letters.values()))

    def _prepare(self, move: Move, context: _Context) -> list[Move]:
        if self._spans or context.counts or context.conditions:
            what = "StatePrep inside a loop, a traced branch, adjoint or ctrl."
            raise refusal(self._device, what, move.site)
        if used := self._used.intersection(move.wires):
            problem = f"StatePrep must come before any gate on its wires, but wire {min(used)}"
            advice = "Use qml.MottonenStatePreparation."
            raise IRError(f"{problem} has been used. {advice}", move.site)
        self._used.update(move.wires)
        self.resolved.preparations.append(move)
        return []

    def _defer(self, outcome: Value, op: Measure, context: _Context) -> list[Move]:
        """A new wire keeps the outcome."""
        if op.postselect >= 0 or self._device.one_branch or self._spans or context.counts:
            raise refusal(self._device, FEEDBACK, op.site)
        (wire,), keeper = self._resolve_wires([op.wire], "", op, context), self.resolved.wires
        self.resolved.wires += 1
        self._outcomes[outcome] = keeper, op.site
        self._used.add(wire)
        pairs = [(wire, keeper), (keeper, wire)][: 1 + op.reset]
        return [Move("CNOT", pair, conditions=context.conditions, site=op.site) for pair in pairs]

    def _of_outcomes(self, readout: readouts.IntegerMean) -> Measurement | None:
        """The same readout of the wires that keep the outcomes, if there is one."""
        if not readout.values or not all(value in self._outcomes for value in readout.values):
            return None
        wires = tuple(self._outcomes[value][0] for value in readout.values)
        if readout.is_random:
            return Measurement(readouts.Samples(wires, site=readout.site), wires, ())
        places = self.resolved.constant(0.5), self.resolved.constant(-0.5)
        mean = readouts.Expectation(wires, ("I", "Z"), site=readout.site)
        return Measurement(mean, wires, places) if len(wires) == 1 else None

    def _measure(self, readout: readouts.Readout, context: _Context) -> None:
        if isinstance(readout, readouts.IntegerMean) and (found := self._of_outcomes(readout)):
            return self.resolved.measurements.append(found)
        wires = self._resolve_wires(readout.wires, "", readout, context)
        refs: Sequence[Ref] = ()
        if isinstance(readout, readouts.Expectation):
            refs = readout.coefficients
            for word in readout.words if len(set(wires)) < len(wires) else ():
                self._distinct([w for w, letter in zip(wires, word) if letter != "I"], readout)
        else:
            self._distinct(wires, readout)
        if isinstance(readout, readouts.SparseExpectation):
            refs = [readout.entries]
        elif isinstance(readout, readouts.Mean):
            refs = [readout.values]
        places = [self._place(ref, context) for ref in refs]
        for value in readout.values if isinstance(readout, readouts.IntegerMean) else ():
            number = self._number(value, context)
            if not isinstance(number, int | Place):
                what = "a result that a traced branch computes."
                raise refusal(self._device, what, readout.site)
            places.append(self.resolved.constant(number) if isinstance(number, int) else number)
        self.resolved.measurements.append(Measurement(readout, wires, tuple(places)))

    def _call(
        self, block: Block, arguments: Iterable[_Number], context: _Context
    ) -> tuple[Moves, list[_Number]]:
        self._count(_site_of(block))
        self._values.update(zip(block.arguments, arguments))
        return self.block(block.items, context), [self._number(x, context) for x in block.yields]

    def _branch(self, item: If, context: _Context) -> Moves:
        test = self._number(item.condition, context)
        if isinstance(test, int):
            moves, results = self._call(item.then if test else item.otherwise, (), context)
            self._values.update(zip(item.results, results))
            return moves
        if test is None:
            what = "a branch on what a traced loop or branch computes."
            raise refusal(self._device, what, _site_of(item.then))
        holds = Condition(test, 0, equal=False) if isinstance(test, Place) else test
        moves = []
        for block, condition in ((item.then, holds), (item.otherwise, holds.negated())):
            inner = context._replace(conditions=(*context.conditions, condition))
            moves += self._call(block, (), inner)[0]
        self._values.update(dict.fromkeys(item.results))
        return moves

    def _known_length(self, number: _Number, body: Block) -> int:
        if not isinstance(number, int):
            raise refusal(self._device, TRACED_LOOP, _site_of(body))
        return number

    def _while(self, item: While, context: _Context) -> Moves:
        moves: Moves = []
        carry = [self._number(x, context) for x in item.initial]
        while self._known_length(carry[0], item.body):
            more, carry = self._call(item.body, carry, context)
            moves += more
        self._values.update(zip(item.results, carry))
        return moves

    def _repeat(self, item: Repeat, context: _Context) -> Moves:
        length = self._number(item.count, context)
        is_steady = not (item.body.arguments or item.moves_places or math.isinf(self._body_size))
        if isinstance(length, Place) and is_steady and not any(length.slopes):
            inner = context._replace(weights=(*context.weights, 0), counts=(*context.counts, 1))
            body = self.block(item.body.items, inner)
            return [Loop(length, tuple(body))] if body else []
        count = self._known_length(length, item.body)
        carry = [self._number(x, context) for x in item.initial]
        moving = int(item.moves_places)
        factor = count if moving else 1
        weights = tuple(weight * factor for weight in context.weights)
        start = context._replace(first=context.first * factor, weights=weights)

        def unrolled(steps: range, inner: _Context) -> Moves:
            moves: Moves = []
            for k in steps:
                here = inner._replace(first=inner.first + k * moving)
                more, carry[:] = self._call(item.body, [k, *carry], here)
                moves += more
            return moves

        moves, done = [], 0
        if (period := period_of(item, self._known, self._body_size)) and count >= 2 * period:
            repeats, done = count // period, count - count % period
            counts = (*start.counts, repeats)
            inner = start._replace(weights=(*weights, period * moving), counts=counts)
            body = unrolled(range(period), inner)
            moves = [Loop(repeats, tuple(body))] if any(leaves(body)) else []
        rest = unrolled(range(done, count), start)
        self._values.update(zip(item.results, carry))
        return [*moves, *rest]


def _site_of(block: Block) -> str:
    for item in block.items:
        sites = (getattr(item, "site", ""), *map(_site_of, blocks_of(item)))
        if site := next(filter(None, sites), ""):
            return site
    return ""
