"""Aggregators whose weights do not depend on the gradients."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from ketjit.multiobjective._aggregator import Weighting, aggregator_class, per_objective


@aggregator_class
class Mean(Weighting):
    """The mean of the gradients."""

    def _weigh(self, count: int, gramian: Callable[[], jax.Array]) -> jax.Array:
        return jnp.full(count, 1 / count)


@aggregator_class
class Sum(Weighting):
    """The sum of the gradients."""

    def _weigh(self, count: int, gramian: Callable[[], jax.Array]) -> jax.Array:
        return jnp.ones(count)


@aggregator_class
class Constant(Weighting):
    """The sum of the gradients, each times its own entry of `coefficients`."""

    coefficients: ArrayLike

    def _weigh(self, count: int, gramian: Callable[[], jax.Array]) -> jax.Array:
        return per_objective(self, "coefficients", self.coefficients, count)
