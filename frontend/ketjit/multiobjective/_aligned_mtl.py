"""Aligned multi-task learning."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from ketjit.multiobjective._aggregator import GramianWeighting, aggregator_class, per_objective
from ketjit.multiobjective._spectrum import spectrum


@aggregator_class
class AlignedMTL(GramianWeighting):
    """Lowers each non-zero singular value of the Jacobian to the least, then averages its rows.

    `preference` weights the average, and is 1/m for each of m objectives by default.
    """

    preference: ArrayLike | None = None

    def _solve(self, gramian: jax.Array) -> jax.Array:
        preference = per_objective(self, "preference", self.preference, len(gramian))
        values, vectors = spectrum(gramian)
        return vectors @ (jnp.sqrt(values.min() / values) * (preference @ vectors))
