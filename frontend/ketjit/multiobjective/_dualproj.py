"""The projection of the mean gradient onto the dual cone."""

from __future__ import annotations

import jax
from jax.typing import ArrayLike

from ketjit.multiobjective._aggregator import GramianWeighting, aggregator_class, per_objective
from ketjit.multiobjective._quadratic import project, regularized


@aggregator_class
class DualProj(GramianWeighting):
    """Averages the gradients, then moves to the nearest update that conflicts with none of them.

    `preference` weights the average, and is 1/m for each of m objectives by default.
    """

    preference: ArrayLike | None = None

    def _solve(self, gramian: jax.Array) -> jax.Array:
        preference = per_objective(self, "preference", self.preference, len(gramian))
        return project(regularized(gramian), preference)
