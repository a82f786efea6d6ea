"""All the numbers of one run as a vector, and tables of their addresses."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from ketjit_mlir.arrays.moves import Condition, Place

Array: TypeAlias = jax.Array | np.ndarray

_ALWAYS = Condition(Place(0, 0), 0)


class Values(NamedTuple):
    """`shared` is the start of `whole` that all rows of a batch have in common.

    What reads only that is computed once for the batch.
    """

    shared: jax.Array
    whole: jax.Array

    def moved(self, address: Array, amount: jax.Array) -> Values:
        return Values(*(vector.at[address].add(amount, mode="drop") for vector in self))


class Addresses:
    """Where each bank lies among the values. Integers lie there as reals."""

    def __init__(
        self, sizes: Mapping[int, int], per_row: Collection[int], active: Collection[int]
    ) -> None:
        self.sizes, self.per_row, self.active = sizes, per_row, active
        self._banks = sorted(sizes, key=per_row.__contains__)
        ends = np.cumsum([sizes[bank] for bank in self._banks])
        self._starts = {bank: int(end) - sizes[bank] for bank, end in zip(self._banks, ends)}

    def pack(self, banks: Mapping[int, Array]) -> Values:
        """A bank that is left out is zero."""
        parts = [jnp.asarray(banks.get(k, np.zeros(self.sizes[k])), float) for k in self._banks]
        shared = jnp.concatenate(parts[: len(parts) - len(self.per_row)])
        return Values(shared, jnp.concatenate([shared, *parts[len(parts) - len(self.per_row) :]]))

    def part(self, vector: jax.Array, bank: int) -> jax.Array:
        return vector[self._starts[bank] : self._starts[bank] + self.sizes[bank]]

    def of(self, places: Iterable[Place]) -> np.ndarray:
        """For places outside any loop."""
        return np.array([self._starts[place.bank] + place.offset for place in places], np.int64)

    def row(self, place: Place, depth: int) -> list[int]:
        """What `address` takes, within so many loops."""
        slopes = [*place.slopes, *[0] * (depth - len(place.slopes))]
        return [self._starts[place.bank], self.sizes[place.bank], place.offset, *slopes]

    def tests(self, conditions: Sequence[Condition], count: int, depth: int) -> list[list[int]]:
        """What `all_hold` takes. Rows that always hold fill it up to `count`."""
        rows = [[c.value, c.equal, *self.row(c.place, depth)] for c in conditions]
        return rows + [[0, -1, *self.row(_ALWAYS.place, depth)]] * (count - len(rows))


def address(rows: jax.Array, counters: jax.Array) -> jax.Array:
    """Banks of integers are read cyclically, and no other place leaves its bank."""
    if not counters.size:
        return rows[..., 0] + rows[..., 2]
    return rows[..., 0] + jax.lax.rem(
        rows[..., 2] + (rows[..., 3:] * counters).sum(-1), rows[..., 1]
    )


def take(vector: jax.Array, indices: Array) -> jax.Array:
    """For indices that are within bounds."""
    return (
        jnp.asarray(vector).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
    )


def row_of(table: Array, index: jax.Array) -> jax.Array:
    return jax.lax.dynamic_index_in_dim(table, index, keepdims=False, allow_negative_indices=False)


def all_hold(tests: jax.Array, vector: jax.Array, counters: jax.Array) -> jax.Array:
    """Reduces the last axis of tests."""
    equal = take(vector, address(tests[..., 2:], counters)) == tests[..., 0]
    return ((equal == tests[..., 1]) | (tests[..., 1] < 0)).all(-1)


def deposit(index: jax.Array, bits: Sequence[int]) -> jax.Array:
    """Moves the bits of an index, highest first, to these places."""
    parts = ((index >> k & 1) << bit for k, bit in enumerate(reversed(bits)))
    return sum(parts, jnp.zeros_like(index))


def extract(index: jax.Array, bits: Sequence[int]) -> jax.Array:
    """The inverse of `deposit`."""
    parts = ((index >> bit & 1) << k for k, bit in enumerate(reversed(bits)))
    return sum(parts, jnp.zeros_like(index))


def sign_of(bits: jax.Array) -> jax.Array:
    """-1 for an odd number of bits that are set, and otherwise 1."""
    return 1 - 2 * (jax.lax.population_count(bits) & 1)
