"""Projecting conflicting gradients."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import lax

from ketjit.multiobjective._aggregator import GramianWeighting, aggregator_class


@aggregator_class
class PCGrad(GramianWeighting):
    """Projects each gradient off each other one that conflicts with it, and adds the results.

    The others are taken in the order of the objectives. With a `jax.random` key, each gradient
    takes them in a random order of its own.
    """

    key: jax.Array | None = None

    def _solve(self, gramian: jax.Array) -> jax.Array:
        count = len(gramian)
        orders = jnp.tile(jnp.arange(count), (count, 1))
        if self.key is not None:
            orders = jax.random.permutation(self.key, orders, axis=1, independent=True)
        return _sum_of_projections(gramian, orders)


@jax.jit
def _sum_of_projections(gramian: jax.Array, orders: jax.Array) -> jax.Array:
    def projected(own: jax.Array, order: jax.Array) -> jax.Array:
        def project_off(weights: jax.Array, other: jax.Array) -> tuple[jax.Array, None]:
            overlap, square = gramian[other] @ weights, gramian[other, other]
            conflicts = (other != own) & (overlap < 0) & (square > 0)
            share = jnp.where(conflicts, overlap, 0) / jnp.where(conflicts, square, 1)
            return weights.at[other].subtract(share), None

        return lax.scan(project_off, jnp.zeros_like(gramian[0]).at[own].set(1), order)[0]

    return jax.vmap(projected)(jnp.arange(len(gramian)), orders).sum(axis=0)
