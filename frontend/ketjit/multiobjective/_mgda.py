"""The multiple-gradient descent algorithm."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import lax

from ketjit.multiobjective._aggregator import GramianWeighting, aggregator_class
from ketjit.multiobjective._quadratic import minimize_nonnegative


@aggregator_class
class MGDA(GramianWeighting):
    """The shortest vector in the convex hull of the gradients."""

    def _solve(self, gramian: jax.Array) -> jax.Array:
        # For any s > 0, the z >= 0 that minimises z^T G z + s^2 (sum(z) - 1)^2 is a multiple of
        # the weights. With s the least norm and z = ratios * y, the program in y has entries of
        # order 1, however much the gradients differ in length.
        ridge = len(gramian) * jnp.finfo(gramian.dtype).eps
        gramian = gramian.astype(float)
        norms = jnp.sqrt(jnp.maximum(lax.stop_gradient(jnp.diag(gramian)), 0))
        divisors = jnp.where(norms > 0, norms, 1)
        ratios = jnp.where(norms > 0, norms.min() / divisors, 1)
        hessian = gramian / divisors / divisors[:, None] + jnp.outer(ratios, ratios)
        # Rounding can leave a Gramian indefinite by this much.
        hessian += ridge * jnp.eye(len(gramian))
        weights = ratios * minimize_nonnegative(hessian, ratios, singular=True)
        return weights / weights.sum()
