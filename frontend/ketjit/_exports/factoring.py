"""Joins the branches of a circuit into one program with `if` statements."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class If(NamedTuple):
    condition: str
    one: Block
    zero: Block


Block = tuple["str | If", ...]


class Branch(NamedTuple):
    outcomes: tuple[int, ...]
    stretches: list[Block]  # The statements up to each measurement, and those after the last.
    results: int  # How many wires it measures at the end.


def join(branches: Sequence[Branch], depth: int = 0) -> Block:
    """The statements from stretch `depth` on, of branches that agree on the outcomes before it."""
    shared = branches[0].stretches[depth]
    if depth == len(branches[0].outcomes):
        return shared
    zero, one = (join([b for b in branches if b.outcomes[depth] == k], depth + 1) for k in (0, 1))
    return (*shared, *_merge(depth, zero, one))


def _merge(bit: int, zero: Block, one: Block) -> Iterator[str | If]:
    """Statements that are those of `zero` where the bit is 0, and those of `one` where it is 1."""
    # Matching takes quadratic time, and most of a circuit follows its feedback.
    same = 0
    while same < min(len(zero), len(one)) and zero[-1 - same] == one[-1 - same]:
        same += 1
    matcher = difflib.SequenceMatcher(None, zero[: len(zero) - same], one[: len(one) - same])
    for tag, a, b, c, d in matcher.get_opcodes():
        yield from zero[a:b] if tag == "equal" else [If(f"m[{bit}]", one[c:d], zero[a:b])]
    yield from zero[len(zero) - same :]
