"""Leaves gates whose kind is known when compiling: no `ctrl` around them, and no computed bits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ketjit_mlir.dialects.attributes import Integer, Ref, Value, is_computed
from ketjit_mlir.dialects.logic import Compute
from ketjit_mlir.dialects.quantum import Check, Gate
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import Kind
from ketjit_mlir.hardware.segments import Fork, Segment, segments_in, with_bodies
from ketjit_mlir.programs.tree import Assign, Block, If, Item
from ketjit_mlir.spans import BeginControl, EndControl


def is_guard(gate: Gate) -> bool:
    """Whether it is there to fail. It runs only if its bit is neither 0 nor 1."""
    return any(map(is_computed, gate.control_values + gate.digits))


def make_plain(parts: Iterable[Segment | Fork], stays: Callable[[Gate], bool]) -> None:
    spans: list[tuple[Segment, BeginControl]] = []
    for segment in segments_in(parts):
        segment.items = tuple(_Plain(segment, spans, stays).items(segment.items))


class _Plain:
    def __init__(
        self,
        segment: Segment,
        spans: list[tuple[Segment, BeginControl]],
        stays: Callable[[Gate], bool],
    ) -> None:
        self._segment, self._spans, self._stays = segment, spans, stays

    def items(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, BeginControl):
                yield from self._begin(item)
            elif isinstance(item, EndControl):
                self._spans.pop()
            elif isinstance(item, Check):
                wires = self._distinct(item.wires + self._controls()[0], item.gate, item.site)
                yield Check(wires, item.gate, site=item.site)
            elif isinstance(item, Gate):
                gate = self._under_controls(item) if self._spans else item
                yield from [gate] if self._stays(gate) else self._with_known_bits(gate)
            else:
                yield with_bodies(item, self.items)

    def _begin(self, mark: BeginControl) -> Iterator[Item]:
        """A place that moves would mean another one inside a further loop, so it is read now."""
        places = [x for x in mark.steering if isinstance(x, Ref) and x.stride]
        copies: dict[Integer, Value] = {place: Value(object()) for place in places}
        yield from (Assign(value, Compute("copy", (place,))) for place, value in copies.items())
        wires, values = (tuple(copies.get(x, x) for x in xs) for xs in (mark.wires, mark.values))
        self._spans.append((self._segment, BeginControl(wires, values)))

    def _controls(self) -> tuple[tuple[Integer, ...], tuple[Integer, ...]]:
        borrow = self._segment.borrow
        wires = tuple(borrow(x, owner) for owner, mark in self._spans for x in mark.wires)
        return wires, tuple(borrow(x, owner) for owner, mark in self._spans for x in mark.values)

    def _distinct(self, wires: tuple[Integer, ...], name: str, site: str) -> tuple[Integer, ...]:
        known = [wire for wire in wires if not is_computed(wire)]
        if len(set(known)) < len(known):
            problem = "has a wire both as a control and as a target, but its wires must differ."
            raise IRError(f"{name or 'a gate'} {problem}", site)
        return wires

    def _under_controls(self, gate: Gate) -> Gate:
        if not gate.info.is_unitary:
            raise IRError(f"{gate.name} is not unitary, so it cannot be inside ctrl.", gate.site)
        wires, values = self._controls()
        self._distinct(gate.wires + gate.controls + wires, gate.name, gate.site)
        controls, values = wires + gate.controls, values + gate.control_values
        return gate.replace(controls=controls, control_values=values)

    def _with_known_bits(self, gate: Gate) -> Iterator[Item]:
        site, flips = gate.site, list[Item]()
        for wire, value in zip(gate.controls, gate.control_values):
            if is_computed(value):
                nothing = Gate("GlobalPhase", (), (self._segment.pool.add(0.0),), site=site)
                yield from _guard(value, nothing.replace(controls=(wire,), control_values=(value,)))
                flips.append(If(value, Block(), Block((Gate("PauliX", (wire,), site=site),))))
        if flips:
            values = tuple(1 if is_computed(x) else x for x in gate.control_values)
            gate = gate.replace(control_values=values)
        yield from flips
        if gate.info.kind is Kind.BASIS:
            yield from _basis_state(gate)
        elif is_guard(gate) and gate.info.is_unitary:
            problem = "has a computed Pauli word, but a target needs to know its gates."
            raise IRError(f"{gate.name} {problem}", site)
        else:
            yield gate
        yield from flips


def _basis_state(gate: Gate) -> Iterator[Item]:
    if any(map(is_computed, wires := gate.wires + gate.controls)):
        yield Check(wires, gate.name, site=gate.site)
    for wire, digit in zip(gate.wires, gate.digits):
        flip = gate.replace(name="PauliX", wires=(wire,), digits=(), inverted=False)
        if is_computed(digit):
            yield from _guard(digit, Gate(gate.name, (wire,), digits=(digit,), site=gate.site))
            yield If(digit, Block((flip,)))
        elif digit:
            yield flip


def _guard(bit: Integer, failing: Gate) -> Iterator[Item]:
    is_wrong = Value(object())
    yield Assign(is_wrong, Compute("shift_right", (bit, 1)))
    yield If(is_wrong, Block((failing,)))
