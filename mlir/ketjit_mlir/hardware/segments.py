"""A circuit, open or closed, as trees that a pass changes freely and then writes back."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ketjit_mlir import circuits, spans
from ketjit_mlir.dialects.attributes import Integer, Ref, is_computed
from ketjit_mlir.dialects.base import read, state_type
from ketjit_mlir.dialects.quantum import Bind, Check, Gate, Measure
from ketjit_mlir.gates import Kind
from ketjit_mlir.hardware.angles import Pool
from ketjit_mlir.hardware.steps import HAVE_INVERSES
from ketjit_mlir.programs.reading import groups_of, read_program
from ketjit_mlir.programs.tree import If, Item, Repeat, While, blocks_of
from ketjit_mlir.programs.writing import Writer
from ketjit_mlir.spans import BeginAdjoint, EndAdjoint


class Segment:
    """A bind, and the instructions that refer to it."""

    def __init__(self, bind: ir.Operation, ops: Sequence[ir.Operation]) -> None:
        self.bind, self._ops = bind, ops
        self.items = self._read = read_program(ops)
        self.pool = Pool(circuits.constants_of(bind).tolist())
        attributes = read(bind)
        assert isinstance(attributes, Bind)
        self._attributes, self._own = attributes, attributes.banks
        self._borrowed: dict[tuple[Segment, int], list[ir.Value]] = {}

    def _components(self, bank: int) -> list[ir.Value]:
        return list(self.bind.operands)[1 + bank :: self._own]

    def borrow(self, integer: Integer, owner: Segment) -> Integer:
        """An integer of an earlier segment. Its bank holds no reals, so no gradient moves."""
        if owner is self or not isinstance(integer, Ref):
            return integer
        self._borrowed.setdefault((owner, integer.bank), owner._components(integer.bank))
        number = self._own + 1 + list(self._borrowed).index((owner, integer.bank))
        return integer._replace(bank=number)

    def write(self) -> None:
        if self.items is self._read:
            return
        old = [self.bind, *self._ops]
        last = next(op for op in reversed(old) if op.results[0].type == state_type())
        state = self.bind.operands[0]
        components = [*map(self._components, range(1, self._own + 1)), *self._borrowed.values()]
        given = [value for component in zip(*components) for value in component]
        writer = Writer()
        # What follows a measurement whose bit goes to classical code needs a bind of its own.
        ends = (k + 1 for k, item in enumerate(self.items) if isinstance(item, Measure))
        end = next(ends, len(self.items))
        with ir.InsertionPoint(old[-1]), self.bind.location:
            values = ir.DenseElementsAttr.get(np.array([self.pool.values], float))
            constants, types = stablehlo.constant(values), [state_type()]
            bind = dataclasses.replace(self._attributes, banks=len(components))
            state = bind.build([state, constants, *given], types).result
            state = writer.write(self.items[:end], state)
            if rest := self.items[end:]:
                state = writer.write(rest, Bind().build([state, constants], types).result)
        for result, value in zip(last.results, [state, writer.outcome]):
            result.replace_all_uses_with(value)
        for op in reversed(old):
            op.erase()


@dataclass
class Fork:
    """A loop or a branch that classical code steers."""

    is_loop: bool
    blocks: list[list[Segment | Fork]]


def _parts_of(block: ir.Block) -> list[Segment | Fork]:
    spans.dissolve(block)
    return [
        Segment(first, rest)
        if first.name == Bind.op_name
        else Fork(first.name == "scf.while", list(map(_parts_of, circuits.blocks(first))))
        for first, *rest in groups_of(block)
    ]


def segments_in(parts: Iterable[Segment | Fork]) -> Iterator[Segment]:
    for part in parts:
        if isinstance(part, Segment):
            yield part
        else:
            yield from segments_in(itertools.chain(*part.blocks))


@contextlib.contextmanager
def rewriting(circuit: ir.Operation) -> Iterator[list[Segment | Fork]]:
    """Meanwhile the spans are marks, which may begin in one segment and end in another."""
    block = circuits.body(circuit)
    parts = _parts_of(block)
    yield parts
    for segment in list(segments_in(parts)):
        segment.write()
    spans.enclose(block)
    for op in list(circuits.nested(circuit)):
        if op.name.endswith(".constant") and not any(op.result.uses):
            op.erase()


def with_bodies(item: Item, change: Callable[[tuple[Item, ...]], Iterable[Item]]) -> Item:
    """The item, with that change to each of its blocks."""
    blocks = [dataclasses.replace(x, items=tuple(change(x.items))) for x in blocks_of(item)]
    if isinstance(item, If):
        return dataclasses.replace(item, then=blocks[0], otherwise=blocks[1])
    return dataclasses.replace(item, body=blocks[0]) if isinstance(item, Repeat | While) else item


def _reversed(gates: Iterable[Gate]) -> Iterator[Item]:
    """What an adjoint turns into these gates. A second adjoint leaves a channel as it is."""
    for gate in reversed(list(gates)):
        if not gate.info.is_unitary:
            yield from (BeginAdjoint(site=gate.site), gate, EndAdjoint(site=gate.site))
        elif gate.info.kind in (Kind.FIXED, Kind.BASIS) and gate.name not in HAVE_INVERSES:
            yield gate
        else:
            yield gate.replace(inverted=not gate.inverted)


class Runs:
    """Changes each straight run of gates, which it gives as they will run, also in an adjoint."""

    def __init__(self, change: Callable[[list[Gate], Segment], list[Gate]]) -> None:
        self._change, self._backwards = change, False

    def of(self, parts: Iterable[Segment | Fork]) -> None:
        for segment in segments_in(parts):
            self._segment = segment
            segment.items = tuple(self._items(segment.items))

    def _is_in_run(self, item: Item) -> bool:
        if isinstance(item, Gate):
            return item.info.is_unitary or not self._backwards
        return isinstance(item, Check)

    def _items(self, items: Iterable[Item]) -> Iterator[Item]:
        for is_run, group in itertools.groupby(items, self._is_in_run):
            if is_run:
                yield from self._run(list(group))
                continue
            for item in group:
                self._backwards ^= isinstance(item, BeginAdjoint | EndAdjoint)
                yield with_bodies(item, self._items)

    def _run(self, items: list[Item]) -> Iterator[Item]:
        old = [item for item in items if isinstance(item, Gate)]
        if self._backwards:
            old = [gate for gate in _reversed(old) if isinstance(gate, Gate)]
        new = self._change(old, self._segment)
        # The runtime checks computed wires, and blames the gate that the user wrote.
        checks = {item.wires: item for item in items if isinstance(item, Check)}
        kept = set(map(id, new))
        for gate in old:
            wires = gate.wires + gate.controls
            if id(gate) not in kept and any(map(is_computed, wires)):
                checks.setdefault(wires, Check(wires, gate.name, site=gate.site))
        yield from checks.values()
        yield from _reversed(new) if self._backwards else new
