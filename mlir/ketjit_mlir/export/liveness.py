"""Takes out of a program the integers on which no gate, and no choice of gates, depends."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TypeVar

from ketjit_mlir.dialects.attributes import Integer, Nested, Value, substitute
from ketjit_mlir.dialects.quantum import Measure
from ketjit_mlir.dialects.readouts import IntegerMean
from ketjit_mlir.programs.tree import Assign, Block, If, Item, Repeat, While, blocks_of, descend

_T = TypeVar("_T")


def values_in(record: Nested) -> list[Value]:
    found: list[Value] = []
    substitute(record, found.append, Value)
    return found


def without_idle_integers(items: Sequence[Item], reads: bool = False) -> tuple[Item, ...]:
    """The readouts of integers go too, unless it `reads` them."""
    items = [item for item in items if reads or not isinstance(item, IntegerMean)]
    sources: dict[Integer, Iterable[Integer]] = {}
    pending: list[Integer] = []
    for item in descend(items):
        if isinstance(item, Assign):
            sources[item.result] = values_in(item.op)
            pending += values_in(item.op) if isinstance(item.op, Measure) else ()
        elif isinstance(item, If):
            pending.append(item.condition)
            sources.update(zip(item.results, zip(item.then.yields, item.otherwise.yields)))
        elif isinstance(item, Repeat | While):
            carry = item.body.arguments[isinstance(item, Repeat) :]
            pending.append(item.count if isinstance(item, Repeat) else carry[0])
            sources.update(zip(carry, zip(item.initial, item.body.yields)))
            sources.update(zip(item.results, zip(carry)))
        else:
            pending += values_in(item)
    live: set[Integer] = set()
    while pending:
        if (integer := pending.pop()) not in live:
            live.add(integer)
            pending += sources.get(integer, ())
    return _thinned(items, live)


def _thinned(items: Iterable[Item], live: set[Integer]) -> tuple[Item, ...]:
    kept: list[Item] = []
    for item in items:
        if isinstance(item, If | Repeat | While):
            kept.append(_thinned_control_flow(item, live))
        elif isinstance(item, Assign):
            kept += [item] if item.result in live or isinstance(item.op, Measure) else ()
        else:
            kept.append(item)
    return tuple(kept)


def _thinned_control_flow(item: If | Repeat | While, live: set[Integer]) -> Item:
    index = int(isinstance(item, Repeat))
    carry = item.results if isinstance(item, If) else item.body.arguments[index:]

    def select(values: Sequence[_T]) -> tuple[_T, ...]:
        return tuple(value for value, name in zip(values, carry) if name in live)

    blocks = [
        Block(
            _thinned(block.items, live),
            block.arguments[:index] + select(block.arguments[index:]),
            select(block.yields),
        )
        for block in blocks_of(item)
    ]
    if isinstance(item, If):
        return If(item.condition, blocks[0], blocks[1], select(item.results))
    initial, results = select(item.initial), select(item.results)
    return dataclasses.replace(item, body=blocks[0], initial=initial, results=results)
