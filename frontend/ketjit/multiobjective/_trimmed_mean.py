"""The trimmed mean of each column."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from ketjit.multiobjective._aggregator import Aggregator, aggregator_class


@aggregator_class
class TrimmedMean(Aggregator):
    """For each parameter, the mean of its derivatives without the `trim` least and greatest.

    The real and imaginary parts of a complex parameter are trimmed separately.
    """

    trim: int = dataclasses.field(default=1, metadata={"static": True})

    def __post_init__(self) -> None:
        if operator.index(self.trim) < 0:
            raise ValueError(f"TrimmedMean: trim must not be negative, but is {self.trim}.")

    def _combine(self, blocks: Sequence[jax.Array]) -> list[jax.Array]:
        if len(blocks[0]) <= 2 * self.trim:
            raise ValueError(
                f"TrimmedMean: trimming {self.trim} from each end needs at least "
                f"{2 * self.trim + 1} objectives, but got {len(blocks[0])}."
            )
        return [self._mean(block) for block in blocks]

    def _mean(self, block: jax.Array) -> jax.Array:
        if jnp.iscomplexobj(block):
            return self._mean(block.real) + 1j * self._mean(block.imag)
        kept = jnp.sort(block, axis=0)[self.trim : len(block) - self.trim]
        # NaN sorts last, where it would be trimmed away.
        return jnp.where(jnp.isnan(block).any(axis=0), jnp.nan, kept.mean(axis=0))
