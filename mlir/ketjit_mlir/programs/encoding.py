"""Writes a tree as one of the runtime's instruction tables (doc/tables.md)."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Sequence

from ketjit_mlir.contract import MOST_NESTED_BLOCKS, MOST_REGISTERS, Opcode
from ketjit_mlir.dialects.attributes import Integer, Value, substitute
from ketjit_mlir.dialects.base import require
from ketjit_mlir.dialects.logic import FUNCTIONS, Compute, Lookup
from ketjit_mlir.dialects.quantum import Instruction, encode_integer, encode_integers
from ketjit_mlir.dialects.readouts import Readout
from ketjit_mlir.gates import TABLE_STAMP
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While


class Encoding:
    def __init__(self, items: Iterable[Item], before: Encoding | None = None) -> None:
        """It adds to the sites of the table `before` it, so that one call can take both."""
        self.words = [TABLE_STAMP]
        self._sites: dict[str, int] = before._sites if before else {"": 0}
        self._registers: dict[Value, Value] = {}
        self._numbers = itertools.count()
        self._depth = 0
        self._add_items(items)
        fits = min(self.words) >= -(2**31) and max(self.words) < 2**31
        require(fits, "a circuit has a number that does not fit in 32 bits")
        problem = f"a circuit computes more than {MOST_REGISTERS:,} integers"
        require(next(self._numbers) <= MOST_REGISTERS, problem)

    @property
    def sites(self) -> str:
        return "\n".join(self._sites)

    def _add(self, opcode: Opcode, *words: int, site: str = "") -> None:
        line = self._sites.setdefault(site.replace("\n", " "), len(self._sites))
        self.words += (opcode, line, *words)

    def _new(self, *names: Value) -> tuple[Value, int]:
        """A register, and its number."""
        number = next(self._numbers)
        self._registers.update(dict.fromkeys(names, Value(number)))
        return Value(number), number

    def _field(self, integer: Integer) -> Integer:
        """The integer in a form that a table can hold."""
        if isinstance(integer, Value):
            return self._registers[integer]
        if not isinstance(integer, int) or 0 <= integer < 2**31:
            return integer
        register, number = self._new()
        self._add(Opcode.CONSTANT, number, *struct.unpack("<ii", struct.pack("<q", integer)))
        return register

    def _set(self, register: Value, function: str, *fields: Integer) -> None:
        number = encode_integer(register)[1]
        self._add(Opcode.COMPUTE, FUNCTIONS[function], number, *encode_integers(fields))

    def _copy(self, registers: Sequence[Value], integers: Sequence[Integer]) -> None:
        """All at once, though one may be another's source."""
        moves = [(r, x) for r, x in zip(registers, map(self._field, integers)) if r != x]
        targets = {register for register, _ in moves}
        saved: dict[Integer, Value] = {x: self._new()[0] for _, x in moves if x in targets}
        for source, spare in saved.items():
            self._set(spare, "copy", source)
        for register, source in moves:
            self._set(register, "copy", saved.get(source, source))

    def _add_items(self, items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, Instruction):
                item = substitute(item, self._field, Value) if self._registers else item
                self._add(item.opcode, *item.encode(), site=item.site)
                if isinstance(item, Readout) and item.snapshot:
                    self._add(Opcode.AT_SNAPSHOT, item.snapshot)
            elif isinstance(item, Assign):
                self._assign(item)
            else:
                self._depth += 1
                problem = f"loops and branches nest more than {MOST_NESTED_BLOCKS} deep"
                require(self._depth <= MOST_NESTED_BLOCKS, problem)
                self._branch(item) if isinstance(item, If) else self._loop(item)
                self._depth -= 1

    def _assign(self, item: Assign) -> None:
        op, (register, number) = item.op, self._new(item.result)
        if isinstance(op, Compute):
            self._set(register, op.function, *map(self._field, op.inputs))
        elif isinstance(op, Lookup):
            index = encode_integer(self._field(op.index))
            self._add(Opcode.LOOKUP, number, *op.start, op.size, *index)
        else:
            fields = substitute(op, self._field, Value).encode()
            self._add(Opcode.MEASURE_INTO, *fields, number, site=op.site)

    def _block(self, block: Block, registers: Sequence[Value]) -> None:
        self._add_items(block.items)
        self._copy(registers, block.yields)

    def _branch(self, item: If) -> None:
        results = [self._new(result)[0] for result in item.results]
        self._add(Opcode.IF, *encode_integer(self._field(item.condition)))
        self._block(item.then, results)
        if item.otherwise.items or results:
            self._add(Opcode.ELSE)
            self._block(item.otherwise, results)
        self._add(Opcode.END_IF)

    def _loop(self, item: Repeat | While) -> None:
        arguments = item.body.arguments[isinstance(item, Repeat) :]
        carry = [self._new(*names)[0] for names in zip(arguments, item.results)]
        self._copy(carry, item.initial)
        if isinstance(item, While):
            self._add(Opcode.WHILE, *encode_integer(carry[0]))
            self._block(item.body, carry)
            return self._add(Opcode.END_WHILE)
        count = self._field(item.count)
        if item.moves_places and not item.body.arguments:
            self._add(Opcode.REPEAT, *encode_integer(count))
            self._add_items(item.body.items)
            return self._add(Opcode.END_REPEAT)
        index, goes_on = self._new(*item.body.arguments[:1])[0], self._new()[0]
        self._set(index, "copy", 0)
        if item.moves_places:
            self._add(Opcode.REPEAT, *encode_integer(count))
        else:
            self._set(goes_on, "less", index, count)
            self._add(Opcode.WHILE, *encode_integer(goes_on))
        self._block(item.body, carry)
        self._set(index, "add", index, 1)
        if not item.moves_places:
            self._set(goes_on, "less", index, count)
        self._add(Opcode.END_REPEAT if item.moves_places else Opcode.END_WHILE)
