"""Sums of Pauli words in plain StableHLO: their values, and their share of the costate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ketjit._arrays.blocks import index_type
from ketjit._arrays.kernels import LocalReadout, Sweep
from ketjit._arrays.values import row_of, sign_of, take
from ketjit_mlir.arrays.moves import X, Y, Z

T = TypeVar("T")

_MOST_WORDS_IN_A_PASS = 4
# A pass over a large state goes part by part, so whatever XLA holds beside it stays small.
_PARTS, _FEWEST_WIRES_FOR_PARTS = 16, 16


class _Part(NamedTuple):
    """One part of one pass. `image` applies its words, with any coefficients, to the state."""

    number: jax.Array  # Of the sum.
    slots: jax.Array
    index: jax.Array
    amplitudes: jax.Array
    image: Callable[[jax.Array], jax.Array]

    def expectation(self, coefficients: jax.Array) -> jax.Array:
        return jnp.sum(self.amplitudes * self.image(coefficients)).astype(float)


class PauliSums:
    """A pass applies a few words of one sum that flip the same bits.

    The part of an amplitude is the lowest bit. A factor i flips it, and gives one part a sign.
    """

    def __init__(self, sums: Sequence[LocalReadout], wires: int) -> None:
        self._count, self._dtype = len(sums), index_type(2 << wires)
        groups: dict[tuple[int, int], list[tuple[int, int, int]]] = {}
        for number, local in enumerate(sums):
            for slot, word in enumerate(local.words, local.first):
                ys = list(word.values()).count(Y)
                flip, signs = (
                    sum(1 << (wires - w) for w, letter in word.items() if letter in (own, Y))
                    | ys & 1
                    for own in (X, Z)
                )
                groups.setdefault((number, flip), []).append((slot, signs, -1 if ys & 2 else 1))
        size = min(max(map(len, groups.values()), default=0), _MOST_WORDS_IN_A_PASS)
        passes = [
            (*key, *zip(*[*words[k : k + size], *[(words[0][0], 0, 0)] * size][:size]))
            for key, words in groups.items()
            for k in range(0, len(words), size)
        ]
        self._tables = [np.array(column, self._dtype) for column in zip(*passes)]
        parts = _PARTS if wires >= _FEWEST_WIRES_FOR_PARTS else 1
        columns = 1 << ((2 << wires) // parts).bit_length() // 2
        self._shape = parts, (2 << wires) // (parts * columns), columns

    def _run(self, state: jax.Array, add: Callable[[_Part, T], T], start: T) -> T:
        (parts, rows, columns), dtype = self._shape, self._dtype
        whole = state.reshape(self._shape)

        def one(count: jax.Array, carry: T) -> T:
            row, index = lax.div(count, parts), lax.rem(count, parts)
            number, flip, slots, masks, factors = (row_of(table, row) for table in self._tables)
            # Signs and indices come from two short tables, for the high bits and the low ones.
            high = (index.astype(dtype) * rows + lax.iota(dtype, rows)) * columns
            low = lax.iota(dtype, columns)
            sources = (high ^ flip & -columns)[:, None] | (low ^ flip & columns - 1)
            flipped = take(whole.ravel(), sources)
            left, right = (sign_of(x & masks[:, None]).astype(state.dtype) for x in (high, low))

            def image(coefficients: jax.Array) -> jax.Array:
                weights = (coefficients * factors).astype(state.dtype)[:, None] * left
                return flipped * sum(x[:, None] * y for x, y in zip(weights, right))

            return add(_Part(number, slots, index, row_of(whole, index), image), carry)

        return lax.fori_loop(0, len(self._tables[0]) * parts, one, start) if self._tables else start

    def values(self, state: jax.Array, numbers: jax.Array) -> jax.Array:
        def add(part: _Part, sums: jax.Array) -> jax.Array:
            return sums.at[part.number].add(part.expectation(take(numbers, part.slots)))

        return self._run(state, add, jnp.zeros(self._count))

    def pull(
        self, sweep: Sweep, numbers: jax.Array, wanted: bool, cotangents: jax.Array
    ) -> tuple[Sweep, jax.Array]:
        def add(part: _Part, carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            (costate, gradient, sums), coefficients = carry, take(numbers, part.slots)
            weight = cotangents[part.number]
            if wanted:
                slopes = jax.grad(part.expectation)(coefficients)
                gradient = gradient.at[part.slots].add(weight * slopes)
            own = row_of(costate, part.index) + part.image(2 * weight * coefficients)
            costate = lax.dynamic_update_index_in_dim(costate, own, part.index, 0)
            return costate, gradient, sums.at[part.number].add(part.expectation(coefficients))

        start = sweep.costate.reshape(self._shape), sweep.gradient, jnp.zeros(self._count)
        costate, gradient, sums = self._run(sweep.state, add, start)
        return Sweep(sweep.state, costate.reshape(sweep.state.shape), gradient), sums
