"""The von Neumann entropy, with derivatives that hold where eigenvalues repeat or vanish.

JAX's own rule for `eigh` divides by the gaps between eigenvalues, which gives NaN for a maximally
mixed state, and noise for one of low rank. The rules here take the rank to stay the same. Where it
does not, the derivative is infinite, and a watch refuses it.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from ketjit._base.tracing_state import usual_jax
from ketjit._operators.spectral import dagger, null_tolerance


def _safe(values: Any) -> Any:
    return jnp.maximum(values, null_tolerance(values))


def is_singular(density: Any) -> Any:
    return (jnp.linalg.eigvalsh(density) < null_tolerance(density)).any()


@jax.custom_jvp
def von_neumann(density: Any) -> Any:
    values = jnp.linalg.eigvalsh(density)
    return -jnp.sum(jnp.maximum(values, 0) * jnp.log(_safe(values)), -1)


@von_neumann.defjvp
@usual_jax()
def _von_neumann_jvp(primals: Any, tangents: Any) -> Any:
    (density,), (tangent,) = primals, tangents
    slope = _logarithm(density) + jnp.eye(density.shape[-1], dtype=density.dtype)
    return von_neumann(density), -jnp.sum(slope.conj() * tangent, (-1, -2)).real


@jax.custom_jvp
def _logarithm(density: Any) -> Any:
    values, vectors = jnp.linalg.eigh(density)
    return (vectors * jnp.log(_safe(values))[..., None, :]) @ dagger(vectors)


@_logarithm.defjvp
@usual_jax()
def _logarithm_jvp(primals: Any, tangents: Any) -> Any:
    """The Daleckii-Krein formula. Where the rank stays the same, the floor cancels out."""
    (density,), (tangent,) = primals, tangents
    values, vectors = jnp.linalg.eigh(density)
    a, b = _safe(values)[..., :, None], _safe(values)[..., None, :]
    low, high = jnp.minimum(a, b), jnp.maximum(a, b)
    ratio = (high - low) / low
    slopes = jnp.where(ratio > 0, jnp.log1p(ratio) / jnp.where(ratio > 0, ratio, 1), 1) / low
    slopes = jnp.where(high > null_tolerance(values), slopes, 0)
    change = vectors @ (slopes * (dagger(vectors) @ tangent @ vectors)) @ dagger(vectors)
    return _logarithm(density), change
