"""Runs steps, and loops of steps, in one loop of XLA's. Tables tell the steps apart.

So XLA compiles each kind of step once, however many there are.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from ketjit._arrays.values import Addresses, Values
from ketjit_mlir.arrays import moves
from ketjit_mlir.arrays.moves import Loop, Place

T = TypeVar("T")
Carry = TypeVar("Carry")


class Stream(Generic[T]):
    def __init__(self, items: Sequence[T | Loop[T]], addresses: Addresses) -> None:
        self._items, self._addresses = items, addresses
        self.steps: list[T] = list(moves.leaves(items))
        self.depth = moves.depth(items)

    def run(
        self,
        step: Callable[[jax.Array, jax.Array, jax.Array, Carry], Carry],
        carry: Carry,
        values: Values,
        backwards: bool = False,
    ) -> Carry:
        """`step` takes the time, the step's number, the counters of its loops, and the carry."""

        def count_at(place: Place) -> jax.Array:
            vector = values.whole if place.bank in self._addresses.per_row else values.shared
            return jnp.maximum(vector[self._addresses.of([place])[0]].astype(int), 0)

        length_of = functools.partial(moves.executed, traced=count_at)
        length = length_of(self._items)

        def body(count: jax.Array, carry: Carry) -> Carry:
            time = length - 1 - count if backwards else count
            return step(time, *_locate(self._items, time, self.depth, length_of), carry)

        return lax.fori_loop(0, length, body, carry) if self.steps else carry


def _locate(
    items: Sequence[object],
    time: jax.Array,
    depth: int,
    length_of: Callable[[Sequence[object]], jax.Array | int],
) -> tuple[jax.Array, jax.Array]:
    number, counters = time, jnp.zeros(depth, time.dtype)
    if not moves.depth(items):
        return number, counters
    start: jax.Array | int = 0
    first = 0
    for _, group in itertools.groupby(items, lambda x: id(x) if isinstance(x, Loop) else None):
        members, passed = list(group), time - start
        own, inner, length = passed, jnp.zeros(depth, time.dtype), length_of(members)
        if isinstance(loop := members[0], Loop):
            period = jnp.maximum(length_of(loop.body), 1)
            own, inner = _locate(loop.body, passed % period, depth - 1, length_of)
            inner = jnp.append((length - 1 - passed if loop.backwards else passed) // period, inner)
        number = jnp.where(time >= start, first + own, number)
        counters = jnp.where(time >= start, inner, counters)
        start += length
        first += sum(1 for _ in moves.leaves(members))
    return number, counters
