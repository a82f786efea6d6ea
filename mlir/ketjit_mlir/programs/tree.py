"""The nodes of a program. A span is a pair of marks among the items of a block."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ketjit_mlir.dialects.attributes import Integer, Nested, Value
from ketjit_mlir.dialects.logic import Compute, Lookup
from ketjit_mlir.dialects.quantum import Instruction, Measure


@dataclass(frozen=True)
class Assign(Nested):
    result: Value
    op: Compute | Lookup | Measure


@dataclass(frozen=True)
class Block(Nested):
    items: tuple[Item, ...] = ()
    arguments: tuple[Value, ...] = ()
    yields: tuple[Integer, ...] = ()


@dataclass(frozen=True)
class If(Nested):
    condition: Integer
    then: Block
    otherwise: Block = Block()
    results: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Repeat(Nested):
    """Its body takes the index, if it takes anything, and then the carry."""

    count: Integer
    body: Block
    initial: tuple[Integer, ...] = ()
    results: tuple[Value, ...] = ()
    moves_places: bool = True


@dataclass(frozen=True)
class While(Nested):
    """It runs for as long as the first integer of its carry is not 0."""

    body: Block
    initial: tuple[Integer, ...]
    results: tuple[Value, ...]


Item = Instruction | Assign | If | Repeat | While


def blocks_of(item: Item) -> tuple[Block, ...]:
    if isinstance(item, If):
        return item.then, item.otherwise
    return (item.body,) if isinstance(item, Repeat | While) else ()


def descend(items: Iterable[Item]) -> Iterator[Item]:
    """Every item at any depth."""
    for item in items:
        yield item
        for block in blocks_of(item):
            yield from descend(block.items)
