"""The mean of the gradients' projections onto the dual cone."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from ketjit.multiobjective._aggregator import GramianWeighting, aggregator_class, per_objective
from ketjit.multiobjective._quadratic import project, regularized


@aggregator_class
class UPGrad(GramianWeighting):
    """Moves each gradient to the nearest direction that conflicts with none, then averages them.

    `preference` weights the average, and is 1/m for each of m objectives by default.
    """

    preference: ArrayLike | None = None

    def _solve(self, gramian: jax.Array) -> jax.Array:
        preference = per_objective(self, "preference", self.preference, len(gramian))
        return _sum_of_projections(regularized(gramian), preference)


@jax.jit
def _sum_of_projections(gramian: jax.Array, preference: jax.Array) -> jax.Array:
    # Under vmap the m programs would hold m^3 numbers, and all wait for the slowest.
    return lax.map(lambda bound: project(gramian, bound), jnp.diag(preference)).sum(axis=0)
