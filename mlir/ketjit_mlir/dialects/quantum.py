"""The ops of the `quantum` dialect that act on the state.

Each takes the `!quantum.state` and gives the next one. `quantum.bind` hands the runtime its
numbers, and so fixes their numbering for derivatives; the *instructions* after it only refer to
them. A pass may therefore remove or merge instructions freely, and never touches the operands of a
bind.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.base import Op, require
from ketjit_mlir.dialects.scope import Scope
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import ALL_ROWS, GATE_IDS, GateInfo, Kind

REPEAT, END_REPEAT = 2, 3  # The opcodes of an `scf.for`.


def encode_integer(value: Integer) -> list[int]:
    return [-1, *value] if isinstance(value, Ref) else [value]


def encode_integers(values: Sequence[Integer]) -> list[int]:
    return [len(values), *(word for value in values for word in encode_integer(value))]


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
    """An op that becomes an entry of the runtime's table (doc/runtime.md)."""

    opcode: ClassVar[int]

    def verify(self, scope: Scope) -> None:
        pass

    def encode(self) -> list[int]:
        """The fields after the opcode and the site."""
        return []

    def relocate(self, move: Callable[[Ref], Ref]) -> Self:
        def moved(value: Any) -> Any:
            if isinstance(value, Ref):
                return move(value)
            return tuple(map(moved, value)) if isinstance(value, tuple) and value else value

        return type(self)(**{name: moved(value) for name, value in vars(self).items()})


@dataclass(frozen=True)
class Gate(Instruction):
    """A gate of the table, applied where each of `controls` has its value.

    An angle is the sum of `params`, each times its sign (1 if `signs` is empty).
    """

    op_name = "quantum.gate"
    opcode = 1
    name: str
    wires: tuple[Integer, ...] = ()
    params: tuple[Ref, ...] = ()
    signs: tuple[int, ...] = ()
    digits: tuple[Integer, ...] = ()
    inverted: bool = False
    controls: tuple[Integer, ...] = ()
    control_values: tuple[Integer, ...] = ()

    @property
    def info(self) -> GateInfo:
        return ALL_ROWS[self.name]

    @property
    def terms(self) -> list[tuple[int, Ref]]:
        return list(zip(self.signs or [1] * len(self.params), self.params))

    def replace(self, **changes: Any) -> Gate:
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
        scope.check_integers(self.digits, 4 if info.kind is Kind.PAULI else 2, "digit")
        reals = info.reals(count)
        if len(self.params) != bool(reals) and not (info.has_angle and self.params):
            raise IRError(f"gives {self.name} {len(self.params)} parameters")
        for ref in self.params:
            scope.check_ref(ref, reals)
        if self.signs:
            valid = len(self.signs) == len(self.params) and set(self.signs) <= {1, -1}
            require(valid and info.has_angle, "needs a sign, 1 or -1, for each part of an angle")
        require(info.is_unitary or not (self.inverted or self.controls), "is not unitary")
        pure = not (scope.device.mixed or scope.device.number)
        require(not (pure and info.kind is Kind.CHANNEL), "needs a density matrix")

    def encode(self) -> list[int]:
        words = [GATE_IDS[self.name], int(self.inverted)]
        for values in (self.wires, self.digits, self.controls, self.control_values):
            words += encode_integers(values)
        words.append(len(self.params))
        for sign, ref in self.terms:
            words += (sign, *ref)
        return words


@dataclass(frozen=True)
class Check(Instruction):
    """Fails unless the wires exist and differ. It stays behind when a pass removes their gate."""

    op_name = "quantum.check"
    opcode = 9
    wires: tuple[Integer, ...]
    gate: str = ""  # The one to blame, or none for a measurement.

    def verify(self, scope: Scope) -> None:
        require(not self.gate or self.gate in ALL_ROWS, f"names the unknown gate '{self.gate}'")
        scope.check_wires(self.wires)

    def encode(self) -> list[int]:
        return [GATE_IDS.get(self.gate, -1), *encode_integers(self.wires)]


@dataclass(frozen=True)
class Barrier(Instruction):
    """Does nothing, but no pass brings two gates together across it."""

    op_name = "quantum.barrier"
    opcode = Check.opcode

    def encode(self) -> list[int]:
        return Check(()).encode()


@dataclass(frozen=True)
class BeginAdjoint(Instruction):
    """The gates up to the matching end run backwards, inverted."""

    op_name = "quantum.begin_adjoint"
    opcode = 4


@dataclass(frozen=True)
class EndAdjoint(Instruction):
    op_name = "quantum.end_adjoint"
    opcode = 5


@dataclass(frozen=True)
class BeginControl(Instruction):
    """The gates up to the matching end get these controls."""

    op_name = "quantum.begin_control"
    opcode = 6
    wires: tuple[Integer, ...]
    values: tuple[Integer, ...]

    def verify(self, scope: Scope) -> None:
        scope.check_wires(self.wires)
        scope.check_controls(self.wires, self.values)

    def encode(self) -> list[int]:
        return encode_integers(self.wires) + encode_integers(self.values)


@dataclass(frozen=True)
class EndControl(Instruction):
    op_name = "quantum.end_control"
    opcode = 7


@dataclass(frozen=True)
class BeginIf(Instruction):
    """The gates up to the matching end, which has the same bind, act only if the condition is 1."""

    op_name = "quantum.begin_if"
    opcode = REPEAT
    condition: Ref

    def verify(self, scope: Scope) -> None:
        scope.check_ref(self.condition, real=False)

    def encode(self) -> list[int]:
        return encode_integer(self.condition)


@dataclass(frozen=True)
class EndIf(Instruction):
    op_name = "quantum.end_if"
    opcode = END_REPEAT


SPAN_ENDS: dict[type, type] = {BeginAdjoint: EndAdjoint, BeginControl: EndControl, BeginIf: EndIf}


@dataclass(frozen=True)
class Measure(Instruction):
    """Also gives the outcome. Any instruction after it needs a new bind."""

    op_name = "quantum.measure"
    opcode = 8
    wire: Integer
    reset: bool = False
    postselect: int = -1

    def verify(self, scope: Scope) -> None:
        scope.check_wires([self.wire])
        require(self.postselect in (-1, 0, 1), "can postselect only on 0 or 1")

    def encode(self) -> list[int]:
        return [*encode_integer(self.wire), int(self.reset), self.postselect]
