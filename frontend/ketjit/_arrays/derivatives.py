"""The derivative that a call asks for, by the adjoint sweep or by shifted runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ketjit._arrays.exact import ExactRun, Results
from ketjit._arrays.values import Addresses, Values
from ketjit_mlir.arrays.shifting import ShiftedRun

# The results, and any gradient of the values.
Answer = tuple[Results, jax.Array | None]
Function = Callable[[Values, jax.Array], Answer]  # It also takes a random key.


def by_sweep(run: ExactRun, directions: Sequence[Values], cotangents: Results | None) -> Function:
    def plain(values: Values, _: jax.Array) -> Answer:
        return (run.results(values), None) if cotangents is None else run.pull(values, cotangents)

    def along(fn: Function, direction: Values) -> Function:
        return lambda values, key: jax.jvp(lambda x: fn(x, key), [values], [direction])[1]

    fn: Function = plain
    for direction in directions:
        fn = along(fn, direction)
    return fn


def by_shifts(
    results: Callable[[Values, jax.Array], Results],
    runs: Sequence[ShiftedRun],
    addresses: Addresses,
    directions: Sequence[Values],
    cotangents: Results | None,
) -> Function:
    table = (
        addresses.of(run.place for run in runs),
        np.array([run.weight for run in runs], float),
        np.array([run.shift for run in runs], float),
        np.array([run.stream for run in runs], np.uint32),
    )

    def summed(fn: Function, add: Callable[..., Answer], zero: Callable[..., Answer]) -> Function:
        def total(values: Values, key: jax.Array) -> Answer:
            def step(sums: Answer, row: tuple[jax.Array, ...]) -> tuple[Answer, None]:
                where, weight, shift, stream = row
                own = jax.random.fold_in(jax.random.fold_in(key, np.uint32(2**32 - 1)), stream)
                return add(sums, fn(values.moved(where, shift), own), where, weight), None

            return lax.scan(step, zero(values, key), table)[0]

        return total

    def plain(values: Values, key: jax.Array) -> Answer:
        return results(values, key), None

    def add_gradient(sums: Answer, found: Answer, where: jax.Array, weight: jax.Array) -> Answer:
        assert cotangents is not None and sums[1] is not None
        loss = sum(jnp.vdot(cotangents[k], x) for k, x in found[0].items() if k in cotangents)
        return sums[0], sums[1].at[where].add(weight * loss)

    def along(fn: Function, direction: Values) -> Function:
        def add(sums: Answer, found: Answer, where: jax.Array, weight: jax.Array) -> Answer:
            return jax.tree.map(lambda a, b: a + weight * direction.whole[where] * b, sums, found)

        return summed(fn, add, lambda *x: jax.tree.map(jnp.zeros_like, jax.eval_shape(fn, *x)))

    fn: Function = plain
    if cotangents is not None:
        fn = summed(fn, add_gradient, lambda x, key: (results(x, key), jnp.zeros_like(x.whole)))
    for direction in directions:
        fn = along(fn, direction)
    return fn
