"""The ops of the `quantum` dialect that end a circuit. Each adds one result to its execution."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from ketjit_mlir.contract import BITS_PER_REAL, Opcode
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.base import require
from ketjit_mlir.dialects.quantum import Check, Instruction, encode_integer, encode_integers
from ketjit_mlir.dialects.scope import Device, Scope
from ketjit_mlir.gates import PAULI_LETTERS


@dataclass(frozen=True)
class Readout(Instruction):
    is_random: ClassVar[bool] = False  # Whether it gives single shots, which have no derivative.
    wires: tuple[Integer, ...] = ()
    snapshot: int = field(default=0, kw_only=True)  # The one that it reads, or 0 for the end.

    def size(self, device: Device) -> int:
        """The number of reals in the result."""
        return 1

    def verify(self, scope: Scope) -> None:
        scope.check_wires(self.wires)
        require(scope.device.shots or not self.is_random, "needs shots")

    def encode(self) -> list[int]:
        return encode_integers(self.wires)


@dataclass(frozen=True)
class Expectation(Readout):
    """A sum of Pauli words. Each has a letter for each of the wires."""

    op_name = "quantum.expval"
    opcode = Opcode.EXPECTATION
    words: tuple[str, ...] = ()
    coefficients: tuple[Ref, ...] = ()

    def verify(self, scope: Scope) -> None:
        super().verify(scope)
        require(len(self.words) == len(self.coefficients), "needs a coefficient for each word")
        for word, ref in zip(self.words, self.coefficients):
            valid = len(word) == len(self.wires) and not word.strip(PAULI_LETTERS)
            require(valid, "needs a Pauli letter for each wire in each word")
            scope.check_ref(ref)

    def encode(self) -> list[int]:
        table = [len(self.words)]
        wires = [encode_integer(wire) for wire in self.wires]
        for word, ref in zip(self.words, self.coefficients):
            table += (*ref, len(word) - word.count("I"))
            for wire, letter in zip(wires, word):
                if letter != "I":
                    table += (*wire, PAULI_LETTERS.index(letter))
        return table


@dataclass(frozen=True)
class SparseExpectation(Readout):
    """A constant Hermitian matrix, given by the rows, columns and values of its entries."""

    op_name = "quantum.sparse_expval"
    opcode = Opcode.SPARSE
    rows: tuple[int, ...] = ()
    columns: tuple[int, ...] = ()
    entries: Ref = Ref(0)

    def verify(self, scope: Scope) -> None:
        super().verify(scope)
        require(len(self.rows) == len(self.columns), "needs a column for each row")
        require(self.entries.bank == 0, "needs constant entries")
        scope.check_integers(self.rows + self.columns, 2 ** len(self.wires), "index")
        scope.check_ref(self.entries, 2 * len(self.rows))

    def encode(self) -> list[int]:
        places = [index for place in zip(self.rows, self.columns) for index in place]
        return [*super().encode(), len(self.rows), *places, *self.entries]


@dataclass(frozen=True)
class Probabilities(Readout):
    op_name = "quantum.probs"
    opcode = Opcode.PROBABILITIES

    def size(self, device: Device) -> int:
        return 2 ** len(self.wires)


@dataclass(frozen=True)
class Density(Readout):
    op_name = "quantum.density_matrix"
    opcode = Opcode.DENSITY

    def size(self, device: Device) -> int:
        return 2 * 4 ** len(self.wires)

    def verify(self, scope: Scope) -> None:
        super().verify(scope)
        require(not scope.device.shots, "cannot be estimated from shots")


@dataclass(frozen=True)
class State(Readout):
    op_name = "quantum.state"
    opcode = Opcode.STATE

    def size(self, device: Device) -> int:
        return 2 * 2**device.wires

    def verify(self, scope: Scope) -> None:
        require(not self.wires, "takes no wires")
        require(not scope.device.shots, "cannot be estimated from shots")

    def encode(self) -> list[int]:
        return []


@dataclass(frozen=True)
class FinalState(State):
    """Leaves the state to `gradient.metric`. Its own result is empty."""

    op_name = "quantum.final_state"
    opcode = Check.opcode

    def size(self, device: Device) -> int:
        return 0

    def encode(self) -> list[int]:
        return Check(()).encode()


@dataclass(frozen=True)
class Samples(Readout):
    op_name = "quantum.sample"
    opcode = Opcode.SAMPLES
    is_random = True

    def size(self, device: Device) -> int:
        return device.shots * len(self.wires)


@dataclass(frozen=True)
class Mean(Readout):
    """Classical values, averaged over the outcomes of the mid-circuit measurements."""

    op_name = "quantum.mean"
    opcode = Opcode.MEAN
    values: Ref = Ref(0)
    length: int = 1

    def size(self, device: Device) -> int:
        return self.length

    def verify(self, scope: Scope) -> None:
        super().verify(scope)
        require(not self.wires and self.length >= 0, "takes no wires, and a length of 0 or more")
        scope.check_ref(self.values, self.length)

    def encode(self) -> list[int]:
        return [self.length, *self.values]


@dataclass(frozen=True)
class DiscardedWeight(Mean):
    """The mean of one value, to which a simulator that truncates adds the weight it dropped."""

    op_name = "quantum.discarded_weight"
    opcode = Opcode.DISCARDED_WEIGHT

    def verify(self, scope: Scope) -> None:
        super().verify(scope)
        require(self.length == 1, "takes one value")


@dataclass(frozen=True)
class ValueSamples(Mean):
    """Classical values, as each shot saw them."""

    op_name = "quantum.sample_values"
    opcode = Opcode.VALUE_SAMPLES
    is_random = True

    def size(self, device: Device) -> int:
        return device.shots * self.length


@dataclass(frozen=True)
class IntegerMean(Readout):
    """As `quantum.mean`, for integers that the circuit has computed."""

    op_name = "quantum.integer_mean"
    opcode = Opcode.INTEGER_MEAN
    values: tuple[Integer, ...] = ()

    def size(self, device: Device) -> int:
        return len(self.values)

    def verify(self, scope: Scope) -> None:
        super().verify(scope)
        require(not self.wires, "takes no wires")
        scope.check_integers(self.values, 2**31, "literal")

    def encode(self) -> list[int]:
        return encode_integers(self.values)


@dataclass(frozen=True)
class IntegerSamples(IntegerMean):
    op_name = "quantum.sample_integers"
    opcode = Opcode.INTEGER_SAMPLES
    is_random = True

    def size(self, device: Device) -> int:
        return device.shots * len(self.values)


@dataclass(frozen=True)
class BitSamples(ValueSamples):
    """Each real of a shot holds several of the values, as bits. The first is the lowest."""

    op_name = "quantum.sample_bits"
    opcode = Opcode.BIT_SAMPLES

    def size(self, device: Device) -> int:
        return device.shots * -(-self.length // BITS_PER_REAL)


@dataclass(frozen=True)
class IntegerBitSamples(IntegerSamples):
    op_name = "quantum.sample_integer_bits"
    opcode = Opcode.INTEGER_BIT_SAMPLES

    def size(self, device: Device) -> int:
        return device.shots * -(-len(self.values) // BITS_PER_REAL)
