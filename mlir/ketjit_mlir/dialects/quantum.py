"""The ops of the `quantum` dialect that act on the state.

Each takes the `!quantum.state` and gives the next one. `quantum.bind` hands the runtime its
numbers, and so fixes their numbering for derivatives; the *instructions* after it only refer to
them. A pass may therefore remove or merge instructions freely, and never touches the operands of a
bind.
"""

from __future__ import annotations

import dataclasses
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, cast

from ketjit_mlir.contract import FROM_BANK, FROM_REGISTER, SCALED, Opcode
from ketjit_mlir.dialects.attributes import Integer, Ref, Value
from ketjit_mlir.dialects.base import Op, require
from ketjit_mlir.dialects.scope import Scope
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import ALL_ROWS, GATE_IDS, MOST_CHANNEL_WIRES, PAULI_LETTERS, GateInfo, Kind


def encode_integer(value: Integer) -> list[int]:
    """By now, the name of a value is its register."""
    if isinstance(value, Value):
        return [FROM_REGISTER, cast(int, value.name)]
    return [FROM_BANK, *value] if isinstance(value, Ref) else [value]


def encode_integers(values: Sequence[Integer]) -> list[int]:
    return [len(values), *(word for value in values for word in encode_integer(value))]


def _encode_scale(scale: float) -> Sequence[int]:
    if scale in (1, -1):
        return [int(scale)]
    return [SCALED, *struct.unpack("<ii", struct.pack("<d", scale))]


@dataclass(frozen=True)
class Bind(Op):
    """Its operands are the state, the constants, and `banks` banks; then their tangents, if any.

    `active` lists the banks, counted from 1, whose gradient is wanted.
    """

    op_name = "quantum.bind"
    banks: int = 0
    active: tuple[int, ...] = ()


@dataclass(frozen=True)
class Instruction(Op):
    """An op that becomes an entry of the runtime's table (doc/tables.md)."""

    opcode: ClassVar[Opcode]

    def verify(self, scope: Scope) -> None:
        pass

    def encode(self) -> list[int]:
        """The fields after the opcode and the site."""
        return []


@dataclass(frozen=True)
class Gate(Instruction):
    """A gate of the table, applied where each of `controls` has its value.

    An angle is the sum of `params`, each times its sign or its real scale. Without `signs` and
    `scales`, each counts once.
    """

    op_name = "quantum.gate"
    opcode = Opcode.GATE
    name: str
    wires: tuple[Integer, ...] = ()
    params: tuple[Ref, ...] = ()
    signs: tuple[int, ...] = ()
    digits: tuple[Integer, ...] = ()
    inverted: bool = False
    controls: tuple[Integer, ...] = ()
    control_values: tuple[Integer, ...] = ()
    scales: tuple[float, ...] = ()
    words: tuple[str, ...] = ()  # Of an evolution, each with a Pauli letter for each wire.
    proportions: tuple[float, ...] = ()  # If given, the words' coefficients are a multiple of them.

    @property
    def info(self) -> GateInfo:
        return ALL_ROWS[self.name]

    @property
    def terms(self) -> list[tuple[float, Ref]]:
        """The parts of its angle, as pairs of a factor and one of `params`."""
        return list(zip(self.scales or self.signs or [1] * len(self.params), self.params))

    @property
    def steering(self) -> tuple[Integer, ...]:
        # The integers that decide what it does.
        return self.wires + self.digits + self.controls + self.control_values

    def replace(self, **changes: Any) -> Gate:
        """A copy with other fields."""
        if "scales" in changes:
            changes = {"signs": (), **changes, "scales": tuple(map(float, changes["scales"]))}
        return dataclasses.replace(self, **changes)

    def verify(self, scope: Scope) -> None:
        if self.name not in ALL_ROWS:
            raise IRError(f"names the unknown gate '{self.name}'")
        info, count = self.info, len(self.wires)
        if info.wires not in (None, count):
            raise IRError(f"gives {self.name} {count} wires, but it takes {info.wires}")
        scope.check_wires(self.wires + self.controls)
        scope.check_controls(self.controls, self.control_values)
        require(len(self.digits) == count * info.has_digits, "has the wrong number of digits")
        scope.check_integers(self.digits, 2 if info.kind is Kind.BASIS else 4, "digit")
        require(bool(self.words) == bool(info.polynomials), "has words only if it is an evolution")
        valid = all(0 < len(x) == count and not x.strip(PAULI_LETTERS) for x in self.words)
        require(valid, "needs a Pauli letter for each wire in each word")
        require(len(self.proportions) in (0, len(self.words)), "needs a proportion for each word")
        reals = info.reals(count) + info.polynomials * len(self.words)
        if len(self.params) != (len(info.strengths) or bool(reals)) and not (
            info.has_angle and self.params
        ):
            raise IRError(f"gives {self.name} {len(self.params)} parameters")
        for ref in self.params:
            scope.check_ref(ref, reals)
        if self.signs:
            valid = len(self.signs) == len(self.params) and set(self.signs) <= {1, -1}
            require(valid and info.has_angle, "needs a sign, 1 or -1, for each part of an angle")
        if self.scales:
            valid = len(self.scales) == len(self.params) and all(map(math.isfinite, self.scales))
            valid = valid and info.has_angle and not self.signs
            require(valid, "needs a finite scale, and no sign, for each part of an angle")
        require(info.is_unitary or not (self.inverted or self.controls), "is not unitary")
        if info.kind is Kind.CHANNEL:
            require(0 < count <= MOST_CHANNEL_WIRES, f"takes 1 to {MOST_CHANNEL_WIRES} wires")

    def encode(self) -> list[int]:
        words = [GATE_IDS[self.name], int(self.inverted)]
        digits = (*self.digits, *map(PAULI_LETTERS.index, "".join(self.words)))
        for values in (self.wires, digits, self.controls, self.control_values):
            words += encode_integers(values)
        words.append(len(self.params))
        for scale, ref in self.terms:
            words += (*_encode_scale(scale), *ref)
        return words


@dataclass(frozen=True)
class Check(Instruction):
    """Fails unless the wires exist and differ. It stays behind when a pass removes their gate."""

    op_name = "quantum.check"
    opcode = Opcode.CHECK
    wires: tuple[Integer, ...]
    gate: str = ""  # The one to blame, or none for a measurement.

    @property
    def steering(self) -> tuple[Integer, ...]:
        return self.wires

    def verify(self, scope: Scope) -> None:
        require(not self.gate or self.gate in ALL_ROWS, f"names the unknown gate '{self.gate}'")
        scope.check_wires(self.wires)

    def encode(self) -> list[int]:
        return [GATE_IDS.get(self.gate, -1), *encode_integers(self.wires)]


@dataclass(frozen=True)
class Barrier(Instruction):
    """Does nothing, but no pass brings two gates together across it, on whatever wires.

    An export writes it `across` some wires, or without them across all.
    """

    op_name = "quantum.barrier"
    opcode = Check.opcode
    across: tuple[int, ...] = dataclasses.field(default=(), kw_only=True)

    def encode(self) -> list[int]:
        return Check(()).encode()


@dataclass(frozen=True)
class Snapshot(Barrier):
    """The readouts that name its number read the state that is here. No measurement follows it."""

    op_name = "quantum.snapshot"
    opcode = Opcode.SNAPSHOT
    number: int  # They count from 1.

    def encode(self) -> list[int]:
        return [self.number]


@dataclass(frozen=True)
class Adjoint(Op):
    """The gates of its region run backwards, inverted. Its classical code runs forwards.

    Like `quantum.ctrl`, it has a second region, which is empty. MLIR finds no function from within
    an unregistered op of one region, since that might be a symbol table.
    """

    op_name = "quantum.adjoint"


@dataclass(frozen=True)
class Control(Op):
    """The gates of its region get these controls."""

    op_name = "quantum.ctrl"
    wires: tuple[Integer, ...]
    values: tuple[Integer, ...]

    def verify(self, scope: Scope) -> None:
        scope.check_wires(self.wires)
        scope.check_controls(self.wires, self.values)


@dataclass(frozen=True)
class Yield(Op):
    """Ends such a region, with the state and the values that are needed after it."""

    op_name = "quantum.yield"


@dataclass(frozen=True)
class Measure(Instruction):
    """Also gives the outcome.

    As an `i64`, it stays in the circuit. As a `tensor<i64>`, it goes to classical code, and any
    instruction after it needs a new bind.
    """

    op_name = "quantum.measure"
    opcode = Opcode.MEASURE
    wire: Integer
    reset: bool = False
    postselect: int = -1

    def verify(self, scope: Scope) -> None:
        scope.check_wires([self.wire])
        require(self.postselect in (-1, 0, 1), "can postselect only on 0 or 1")

    def encode(self) -> list[int]:
        return [*encode_integer(self.wire), int(self.reset), self.postselect]
