"""Finds the measurements whose wire can stand in for their bit, and rewrites a program so."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

from ketjit_mlir import spans
from ketjit_mlir.arithmetic import compute
from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.attributes import Integer, Ref, Value, is_computed, substitute
from ketjit_mlir.dialects.logic import Compute
from ketjit_mlir.dialects.quantum import Barrier, Check, Gate, Measure
from ketjit_mlir.passes.coherence import disturbed_by
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While, blocks_of, descend

# A condition on so many bits takes up to 2^n controlled copies of its arms.
_MOST_BITS = 4
_ANY_WIRE = Ref(-1)
_DIAGONAL = readouts.Probabilities, readouts.Samples, readouts.Mean, readouts.IntegerMean


def _wires_of(item: Item) -> tuple[Sequence[Integer], Sequence[Integer]]:
    """Those that it acts on, and those of them on which it tells coherence from a mixture."""
    if isinstance(item, Assign) and isinstance(item.op, Measure):
        return [item.op.wire], [item.op.wire] if item.op.reset else []
    if isinstance(item, Gate):
        return item.wires + item.controls, disturbed_by(item)
    if isinstance(item, spans.BeginControl):
        return item.wires, item.wires  # No gate inside it can take them as controls again.
    if isinstance(item, readouts.Expectation):
        letters = zip(item.wires, zip(*item.words))
        return item.wires, [wire for wire, own in letters if not {*own} <= {"I", "Z"}]
    if isinstance(item, _DIAGONAL):
        return item.wires, []
    if isinstance(item, readouts.Density | readouts.SparseExpectation):
        return item.wires, item.wires
    if isinstance(item, Assign | If | Repeat | While | Barrier | Check | spans.Mark):
        return [], []
    return [_ANY_WIRE], [_ANY_WIRE]


class _Wires:
    """A set in which a computed wire may be any."""

    def __init__(self, wires: Iterable[Integer] = ()) -> None:
        self._wires = {_ANY_WIRE if is_computed(wire) else wire for wire in wires}

    def add(self, wires: Iterable[Integer]) -> None:
        self._wires |= _Wires(wires)._wires

    def may_hold(self, wire: Integer) -> bool:
        return bool(self._wires if is_computed(wire) else self._wires & {wire, _ANY_WIRE})


def _values_in(record: object) -> list[Value]:
    found: list[Value] = []
    substitute(record, found.append, Value)
    return found


def _values_read_by(item: Item) -> list[Value]:
    """Apart from those that the items of its blocks read."""
    if isinstance(item, Assign):
        return _values_in(item.op)
    if not isinstance(item, If | Repeat | While):
        return _values_in(item)
    steering = item.condition if isinstance(item, If) else getattr(item, "count", 0)
    yields = (x for block in blocks_of(item) for x in block.yields)
    return [x for x in (steering, *getattr(item, "initial", ()), *yields) if isinstance(x, Value)]


class Deferral:
    """With `controls` false, it only drops measurements whose bits are not read."""

    def __init__(self, items: Sequence[Item], controls: bool) -> None:
        self._items = items
        self._formulas: dict[Value, Compute] = {}
        self._bits: dict[Value, frozenset[Value]] = {}  # For the values that only bits decide.
        self.wires = self._last_measurements()
        self._trace_logic()
        self._keep_what_is_needed(controls)

    def _last_measurements(self) -> dict[Value, Integer]:
        """Those after which nothing can tell whether they took place, but through their bits."""
        found: dict[Value, Integer] = {}
        touched, disturbed = _Wires(), _Wires()
        read = {value for item in descend(self._items) for value in _values_read_by(item)}
        for outer in reversed(self._items):
            inner = list(descend([outer]))
            is_single = len(inner) == 1
            for item in [] if is_single else inner:
                for own, wires in zip((touched, disturbed), _wires_of(item)):
                    own.add(wires)
            for item in inner:
                if not (isinstance(item, Assign) and isinstance(measure := item.op, Measure)):
                    continue
                can_control = is_single and not is_computed(measure.wire)
                is_seen = (touched if measure.reset else disturbed).may_hold(measure.wire)
                if (
                    measure.postselect < 0
                    and not is_seen
                    and (can_control or item.result not in read)
                ):
                    found[item.result] = measure.wire
            for own, wires in zip((touched, disturbed), _wires_of(outer)):
                own.add(wires)
        return found

    def _trace_logic(self) -> None:
        self._bits = {bit: frozenset([bit]) for bit in self.wires}
        for item in descend(self._items):
            if not (isinstance(item, Assign) and isinstance(item.op, Compute)):
                continue
            inputs = [self._bits.get(x) for x in item.op.inputs if not isinstance(x, int)]  # type: ignore[arg-type]
            bits = frozenset().union(*(x for x in inputs if x))
            if None not in inputs and len(bits) <= _MOST_BITS:
                self._formulas[item.result], self._bits[item.result] = item.op, bits

    def _keep_what_is_needed(self, controls: bool) -> None:
        kept: set[Value] = set()
        together: list[frozenset[Value]] = []  # Each set is deferred as a whole, or not at all.
        for item in descend(self._items):
            if isinstance(item, Assign) and item.result in self._formulas:
                continue
            bits = frozenset().union(*(self._bits.get(x, ()) for x in _values_read_by(item)))
            if controls and bits and self._can_use_wires(item, bits):
                together.append(bits)
            else:
                kept |= bits
        while spread := [bits for bits in together if bits & kept and not bits <= kept]:
            kept = kept.union(*spread)
        self.wires = {bit: wire for bit, wire in self.wires.items() if bit not in kept}

    def _can_use_wires(self, item: Item, bits: frozenset[Value]) -> bool:
        wires = [self.wires[bit] for bit in bits]
        if len(set(wires)) < len(wires):
            return False
        if type(item) is readouts.IntegerSamples:
            return len(bits) == len(item.values) and bits == set(item.values)
        if not isinstance(item, If) or item.results or item.condition not in self._bits:
            return False
        inner = list(descend([*item.then.items, *item.otherwise.items]))
        touched = _Wires(wire for x in inner for wire in _wires_of(x)[0])
        others = {b for x in inner for v in _values_read_by(x) for b in self._bits.get(v, ())}
        touched.add(self.wires[bit] for bit in others - bits)
        return all(map(_can_be_controlled, inner)) and not any(map(touched.may_hold, wires))

    def rewritten(self) -> tuple[Item, ...]:
        return tuple(self._rewrite(self._items, {}))

    def _is_deferred(self, value: Integer) -> bool:
        return isinstance(value, Value) and not self.wires.keys().isdisjoint(
            self._bits.get(value, ())
        )

    def _rewrite(self, items: Iterable[Item], known: dict[Value, int]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, Assign) and self._is_deferred(item.result):
                if isinstance(item.op, Measure) and is_computed(item.op.wire):
                    yield Check((item.op.wire,), site=item.op.site)
            elif isinstance(item, If) and self._is_deferred(item.condition):
                yield from self._controlled(item, known)
            elif isinstance(item, If):
                then, otherwise = (self._block(block, known) for block in blocks_of(item))
                yield dataclasses.replace(item, then=then, otherwise=otherwise)
            elif isinstance(item, Repeat | While):
                yield dataclasses.replace(item, body=self._block(item.body, known))
            elif isinstance(item, readouts.IntegerSamples) and any(
                map(self._is_deferred, item.values)
            ):
                yield readouts.Samples(
                    tuple(self.wires[x] for x in _values_in(item)),
                    snapshot=item.snapshot,
                    site=item.site,
                )
            else:
                yield item

    def _block(self, block: Block, known: dict[Value, int]) -> Block:
        return dataclasses.replace(block, items=tuple(self._rewrite(block.items, known)))

    def _controlled(self, item: If, known: dict[Value, int]) -> Iterator[Item]:
        assert isinstance(item.condition, Value)
        bits = sorted(self._bits[item.condition] - known.keys(), key=lambda b: str(self.wires[b]))
        wires = tuple(self.wires[bit] for bit in bits)
        for values in itertools.product((0, 1), repeat=len(bits)):
            row = known | dict(zip(bits, values))
            arm = item.then if self._evaluate(item.condition, row) else item.otherwise
            inner = list(self._rewrite(arm.items, row))
            gates = [x for x in inner if isinstance(x, Gate)]
            if not bits:
                yield from inner
            elif len(gates) < len(inner):
                yield from (spans.BeginControl(wires, values), *inner, spans.EndControl())
            else:
                for gate in gates:
                    yield gate.replace(
                        controls=gate.controls + wires, control_values=gate.control_values + values
                    )

    def _evaluate(self, value: Value, bits: dict[Value, int]) -> int:
        found, pending = dict(bits), [value]
        while value not in found:
            formula = self._formulas[pending[-1]]
            missing = [x for x in formula.inputs if isinstance(x, Value) and x not in found]
            pending += missing
            if not missing:
                inputs = (x if isinstance(x, int) else found[x] for x in formula.inputs)  # type: ignore[index]
                found[pending.pop()] = compute(formula.function, *inputs)
        return found[value]


def _can_be_controlled(item: Item) -> bool:
    if isinstance(item, Gate):
        return item.info.is_unitary
    if isinstance(item, Assign):
        return not isinstance(item.op, Measure)
    # A loop of unknown length might never end where its arm cannot be taken.
    return isinstance(item, If | Repeat | Barrier | spans.Mark)
