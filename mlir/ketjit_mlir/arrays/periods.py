"""Finds after how many steps the wires of a loop repeat, so that it can stay a loop."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from ketjit_mlir import spans
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.logic import Compute, Lookup
from ketjit_mlir.dialects.quantum import Check, Gate, Measure
from ketjit_mlir.programs.tree import Assign, Block, If, Repeat, While, blocks_of, descend


def period_of(loop: Repeat, known: Mapping[int, Sequence[int]], body_size: float) -> int:
    """A multiple of the period that has about `body_size` gates, or 0 if there is none."""
    measures = any(isinstance(getattr(x, "op", None), Measure) for x in descend([loop]))
    if loop.body.arguments or measures or math.isinf(body_size):
        return 0
    period = 1
    for ref, inner in _integer_reads(loop.body, 1) if loop.moves_places else ():
        if size := len(known.get(ref.bank, ())):
            period = math.lcm(period, size // math.gcd(size, ref.stride * inner))
    return period * max(int(body_size) // (period * _size(loop.body)), 1)


def _integer_reads(block: Block, inner: int) -> Iterator[tuple[Ref, int]]:
    """Each place of an integer, with the iterations that pass there in one run of the block."""
    integers: list[Integer] = list(block.yields)
    for item in block.items:
        steps = 1
        if isinstance(item, Gate | Check | spans.BeginControl):
            integers += item.steering
        elif isinstance(item, Assign) and isinstance(item.op, Compute):
            integers += item.op.inputs
        elif isinstance(item, Assign) and isinstance(item.op, Lookup):
            integers += (item.op.start, item.op.index)
        elif isinstance(item, If):
            integers.append(item.condition)
        elif isinstance(item, Repeat | While):
            integers += item.initial
        if isinstance(item, Repeat):
            integers.append(item.count)
            steps = item.count if item.moves_places and isinstance(item.count, int) else 1
        for nested in blocks_of(item):
            yield from _integer_reads(nested, inner * steps)
    yield from ((x, inner) for x in integers if isinstance(x, Ref))


def _size(block: Block) -> int:
    """About how many gates it applies, and at least 1."""
    total = 0
    for item in block.items:
        count = item.count if isinstance(item, Repeat) and isinstance(item.count, int) else 1
        total += count * sum(map(_size, blocks_of(item))) or 1
    return max(total, 1)
