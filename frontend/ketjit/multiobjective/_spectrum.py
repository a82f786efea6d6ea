"""The eigenvalues and eigenvectors of a Gramian on its range."""

from __future__ import annotations

import jax
import jax.numpy as jnp


def rounding(gramian: jax.Array) -> float:
    """The relative size below which a quantity computed from the Gramian counts as zero."""
    return 4 * len(gramian) * float(jnp.finfo(gramian.dtype).eps)


def spectrum(gramian: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The eigenvalues divided by the largest, and the eigenvectors as columns.

    Outside the range the eigenvalue is given as 1 and the vector as 0, so that a sum over any
    power of the eigenvalues needs no mask.
    """
    values, vectors = jnp.linalg.eigh(gramian.astype(float))
    values = values / jnp.where(values[-1] > 0, values[-1], 1)
    in_range = values > rounding(gramian)
    return jnp.where(in_range, values, 1), jnp.where(in_range, vectors, 0)
