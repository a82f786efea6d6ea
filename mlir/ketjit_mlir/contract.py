"""The numbers that the compiler and the runtime share. The build writes them out as C++.

doc/tables.md and doc/runtime.md explain them.
"""

from __future__ import annotations

import enum

MOST_WIRES = 1 << 16
MOST_REGISTERS = 1 << 22
MOST_NESTED_BLOCKS = 64
MOST_SECTOR_WIRES = 128
MOST_SECTOR_MATRIX_WIRES = 6  # A diagonal may have twice as many.
MOST_BRANCHES = 100_000  # Of a walk without shots.
BITS_PER_REAL = 16  # In a packed sample. Single precision holds them too.

# An integer in a table is a number that is not negative, or starts with one of these.
FROM_BANK, FROM_REGISTER = -1, -2
# In place of the sign of a part of an angle: the two halves of a real scale follow.
SCALED = 0


class Opcode(enum.IntEnum):
    GATE = 1
    REPEAT = 2
    END_REPEAT = 3
    ADJOINT = 4
    END_ADJOINT = 5
    CONTROL = 6
    END_CONTROL = 7
    MEASURE = 8
    CHECK = 9
    MEASURE_INTO = 10
    COMPUTE = 11
    IF = 12
    ELSE = 13
    END_IF = 14
    EXPECTATION = 16
    SPARSE = 17
    PROBABILITIES = 18
    DENSITY = 19
    STATE = 20
    MEAN = 21
    SAMPLES = 22
    VALUE_SAMPLES = 23
    INTEGER_MEAN = 24
    INTEGER_SAMPLES = 25
    WHILE = 32
    END_WHILE = 33
    CONSTANT = 34
    LOOKUP = 35
    SNAPSHOT = 48
    AT_SNAPSHOT = 49
    BIT_SAMPLES = 56
    INTEGER_BIT_SAMPLES = 57
    DISCARDED_WEIGHT = 64


class Arithmetic(enum.IntEnum):
    """The functions of `COMPUTE`, on 64-bit integers that wrap around."""

    COPY = 0
    ADD = 1
    SUBTRACT = 2
    MULTIPLY = 3
    DIVIDE = 4  # It rounds down, as Python's // does. A divisor of 0 gives 0.
    MODULO = 5  # As Python's %. A divisor of 0 gives 0.
    AND = 6
    OR = 7
    XOR = 8
    SHIFT_LEFT = 9  # An amount outside 0 to 63 shifts every bit out.
    SHIFT_RIGHT = 10  # It keeps the sign.
    MIN = 11
    MAX = 12
    EQUAL = 13
    UNEQUAL = 14
    LESS = 15
    AT_MOST = 16
    SELECT = 17  # The second input if the first is not 0, and otherwise the third.

    @property
    def arity(self) -> int:
        return {Arithmetic.COPY: 1, Arithmetic.SELECT: 3}.get(self, 2)


class Method(enum.IntEnum):
    ADJOINT = 0
    SHIFT = 1
    DIFFERENCE = 2


class Action(enum.IntEnum):
    """What the runtime asks of a program that records its circuit."""

    DONE = 0
    RUN = 1
    REPLAY = 2


class ShardTask(enum.IntEnum):
    """What `ketjit_shard` does to its share of a state."""

    START = 0
    APPLY = 1
    REWIND = 2
    READ = 3
    PULL = 4
    LOCATE = 5


class Role(enum.IntEnum):
    """What the runtime asks of a device. One that only sees gets all the branches at once."""

    RUNS = 0
    SEES_ZEROS = 1
    SEES_ALL = 2


class Fault(enum.IntEnum):
    """Why a run has failed. The value is the status code with which XLA reports it."""

    INTERRUPTED = 1  # By Ctrl-C.
    REFUSED = 3  # The circuit, or one of its numbers, is at fault.
    MEMORY = 8
    MALFORMED = 9  # A call breaks the contract, which no user's program should cause.
    DEVICE = 10  # A device has failed.
    EXPORT_LIMIT = 11  # A device that only sees has been shown too much.
    TRUNCATED = 15  # The program takes a `TruncationWarning` for an error.
