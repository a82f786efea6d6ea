"""Impartial multi-task learning, on the gradients."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from ketjit.multiobjective._aggregator import GramianWeighting, aggregator_class
from ketjit.multiobjective._spectrum import rounding, spectrum


@aggregator_class
class IMTLG(GramianWeighting):
    """The combination of the gradients that makes the same angle with each of them.

    The weights are pinv(G) times the gradients' norms, scaled to sum to 1. They are zero where
    that sum vanishes.
    """

    def _solve(self, gramian: jax.Array) -> jax.Array:
        values, vectors = spectrum(gramian)
        norms = jnp.sqrt(jnp.maximum(jnp.diag(gramian), 0).astype(float))
        norms_along, ones_along = norms @ vectors, vectors.sum(axis=0)
        weights = vectors @ (norms_along / values)
        # The sum is that of norms_along * ones_along / values, and each of the first two factors
        # carries a rounding error in proportion to its whole vector.
        errors = jnp.abs(norms_along) * len(norms) ** 0.5 + jnp.abs(ones_along) * norms.sum()
        vanishes = jnp.abs(weights.sum()) <= rounding(gramian) * jnp.sum(errors / values)
        return jnp.where(vanishes, 0, weights / jnp.where(vanishes, 1, weights.sum()))
