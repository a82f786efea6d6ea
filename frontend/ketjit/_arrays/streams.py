"""Runs steps, and loops of steps, in one loop of XLA's. Tables tell the steps apart.

So XLA compiles each kind of step once, however many there are.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from ketjit_mlir.arrays import moves
from ketjit_mlir.arrays.moves import Loop

T = TypeVar("T")
Carry = TypeVar("Carry")


class Stream(Generic[T]):
    def __init__(self, items: Sequence[T | Loop[T]]) -> None:
        self._items = items
        self.steps: list[T] = list(moves.leaves(items))
        self.depth = moves.depth(items)

    def run(
        self,
        step: Callable[[jax.Array, jax.Array, jax.Array, Carry], Carry],
        carry: Carry,
        backwards: bool = False,
    ) -> Carry:
        """`step` takes the time, the step's number, the counters of its loops, and the carry."""
        length = moves.executed(self._items)

        def body(count: jax.Array, carry: Carry) -> Carry:
            time = length - 1 - count if backwards else count
            return step(time, *_locate(self._items, time, self.depth), carry)

        return lax.fori_loop(0, length, body, carry) if length else carry


def _locate(items: Sequence[object], time: jax.Array, depth: int) -> tuple[jax.Array, jax.Array]:
    number, counters = time, jnp.zeros(depth, time.dtype)
    if not moves.depth(items):
        return number, counters
    start = first = 0
    for loop, group in itertools.groupby(items, lambda x: id(x) if isinstance(x, Loop) else None):
        members, passed = list(group), time - start
        own, inner = passed, jnp.zeros(depth, time.dtype)
        if loop is not None:
            (item,) = members
            assert isinstance(item, Loop)
            count, passed = divmod(passed, max(moves.executed(item.body), 1))
            own, inner = _locate(item.body, passed, depth - 1)
            inner = jnp.append(item.count - 1 - count if item.backwards else count, inner)
        number = jnp.where(time >= start, first + own, number)
        counters = jnp.where(time >= start, inner, counters)
        start += moves.executed(members)
        first += sum(1 for _ in moves.leaves(members))
    return number, counters
