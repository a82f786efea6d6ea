"""What counting and unrolling share: a program, its banks, and gates with plain numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import Integer, Ref, is_computed
from ketjit_mlir.dialects.quantum import Check, Gate
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.gates import ALL_ROWS, Kind
from ketjit_mlir.hardware.steps import Shape
from ketjit_mlir.programs.reading import program_of
from ketjit_mlir.programs.tree import Item
from ketjit_mlir.spans import BeginAdjoint, BeginControl, Mark

BARRIER = "Barrier"  # As a gate, it has no wires where it is across all.
_OWN_INVERSES = {name for name, info in ALL_ROWS.items() if info.is_own_inverse}


class NeedsRuntime(Exception):
    """The circuit has a fault, which the runtime can name, or only it is quick enough."""


@dataclass(frozen=True, eq=False)
class ClosedProgram:
    """All of a closed circuit but its arguments. It holds on to no IR."""

    device: Device
    items: tuple[Item, ...]
    constants: np.ndarray
    banks: int

    @staticmethod
    def of(circuit: ir.Operation) -> ClosedProgram:
        bind, items = program_of(circuit)
        banks = bind.attributes["banks"].value if "banks" in bind.attributes else 0
        return ClosedProgram(circuits.device_of(circuit), items, circuits.constants_of(bind), banks)


class FlatGate(NamedTuple):
    """A gate as a device gets it: an inverted rotation has the opposite angle."""

    name: str
    wires: tuple[int, ...]
    parameters: tuple[float, ...] = ()
    letters: tuple[int, ...] = ()
    inverted: bool = False
    controls: tuple[int, ...] = ()
    control_values: tuple[int, ...] = ()

    @property
    def shape(self) -> Shape:
        """Without its controls."""
        letters = (3,) * len(self.wires) if self.name == "MultiRZ" else self.letters
        return Shape(self.name, len(self.wires), letters, self.inverted)


class _Span(NamedTuple):
    inverted: bool
    controls: tuple[int, ...]
    values: tuple[int, ...]


class Flattener:
    """Follows the spans of a program, and reads its places. `number` gives any other integer."""

    def __init__(
        self, program: ClosedProgram, banks: Sequence[np.ndarray], number: Callable[[Integer], int]
    ) -> None:
        self.banks = [program.constants, *banks]
        self.iteration = 0  # Of all the enclosing loops along which places move, together.
        self._number = number
        labels = program.device.labels or range(program.device.wires)
        self._positions = {label: k for k, label in enumerate(labels)}
        self._spans = [_Span(False, (), ())]

    def integer_at(self, ref: Ref, further: int = 0) -> int:
        bank = self.banks[ref.bank]
        return int(bank[(ref.offset + ref.stride * self.iteration + further) % len(bank)])

    def wires(self, wires: Sequence[Integer]) -> tuple[int, ...]:
        try:
            return tuple(
                self._positions[self._number(w)] if is_computed(w) else self._number(w)
                for w in wires
            )
        except KeyError:
            raise NeedsRuntime from None

    def _digits(self, digits: Sequence[Integer], limit: int) -> tuple[int, ...]:
        found = tuple(map(self._number, digits))
        if any(not 0 <= digit < limit for digit in found):
            raise NeedsRuntime
        return found

    def follow(self, mark: Mark) -> None:
        span = self._spans[-1]
        if isinstance(mark, BeginAdjoint):
            self._spans.append(span._replace(inverted=not span.inverted))
        elif isinstance(mark, BeginControl):
            controls, values = self.wires(mark.wires), self._digits(mark.values, 2)
            self._spans.append(_Span(span.inverted, span.controls + controls, span.values + values))
        else:
            self._spans.pop()

    def check(self, check: Check) -> None:
        require_distinct(self.wires(check.wires) + self._spans[-1].controls)

    def gates(self, gate: Gate, with_parameters: bool) -> Iterator[FlatGate]:
        info, span = gate.info, self._spans[-1]
        wires, controls = self.wires(gate.wires), self.wires(gate.controls) + span.controls
        values = self._digits(gate.control_values, 2) + span.values
        digits = self._digits(gate.digits, 2 if info.kind is Kind.BASIS else 4)
        require_distinct(wires + controls)
        is_modified = span.inverted or span.controls
        if len(self._spans) > 1 and (
            info.kind is Kind.PREPARE or (is_modified and not info.is_unitary)
        ):
            raise NeedsRuntime
        if info.kind is Kind.BASIS:
            for wire in (wire for wire, digit in zip(wires, digits) if digit):
                yield FlatGate("PauliX", (wire,), controls=controls, control_values=values)
            return
        inverted, reals = gate.inverted != span.inverted, []
        size = info.reals(len(wires))
        for scale, ref in gate.terms if with_parameters else ():
            start = ref.offset + ref.stride * self.iteration
            reals += [scale * x for x in self.banks[ref.bank][start : start + size].tolist()]
        if info.has_angle:
            reals, inverted = [sum((-x if inverted else x for x in reals), 0.0)], False
        inverted = inverted and gate.name not in _OWN_INVERSES
        letters = digits if gate.name != "MultiRZ" else ()
        yield FlatGate(gate.name, wires, tuple(reals), letters, inverted, controls, values)


def require_distinct(wires: Sequence[int]) -> None:
    if len(set(wires)) < len(wires):
        raise NeedsRuntime
