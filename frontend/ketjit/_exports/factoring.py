"""Joins the branches of a circuit into one program with `if` statements."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ketjit_mlir.export import outcomes
from ketjit_mlir.export.unrolling import Choice, Statement

Block = tuple[Statement, ...]


class Branch(NamedTuple):
    outcomes: tuple[int, ...]
    stretches: list[Block]  # The statements up to each measurement, and those after the last.
    wires: tuple[tuple[int, ...], ...]  # Of each readout.
    values: Sequence[float]  # The classical ones that it reads.


def _halves(branches: Sequence[Branch], depth: int) -> list[list[Branch]]:
    return [[branch for branch in branches if branch.outcomes[depth] == k] for k in (0, 1)]


def join(branches: Sequence[Branch], depth: int = 0) -> Block:
    """The statements from stretch `depth` on, of branches that agree on the outcomes before it."""
    shared = branches[0].stretches[depth]
    if depth == len(branches[0].outcomes):
        return shared
    zero, one = (join(half, depth + 1) for half in _halves(branches, depth))
    return (*shared, *_merge(depth, zero, one))


def value_of(branches: Sequence[Branch], place: int, depth: int = 0) -> outcomes.Number:
    """One of their values, as a function of the bits."""
    if depth == len(branches[0].outcomes):
        return round(branches[0].values[place])
    zero, one = (value_of(half, place, depth + 1) for half in _halves(branches, depth))
    return outcomes.apply("select", outcomes.measured(depth), one, zero)


def _merge(bit: int, zero: Block, one: Block) -> Iterator[Statement]:
    """Statements that are those of `zero` where the bit is 0, and those of `one` where it is 1."""
    # Matching takes quadratic time, and most of a circuit follows its feedback.
    same = 0
    while same < min(len(zero), len(one)) and zero[-1 - same] == one[-1 - same]:
        same += 1
    matcher = difflib.SequenceMatcher(None, zero[: len(zero) - same], one[: len(one) - same])
    for tag, a, b, c, d in matcher.get_opcodes():
        yield from zero[a:b] if tag == "equal" else [Choice(bit, one[c:d], zero[a:b])]
    yield from zero[len(zero) - same :]
