"""A list of arrays as one vector of reals, in which a complex number has two coordinates."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ketjit._derivatives.flat import Arrays, is_complex


class Coordinates:
    """The layout of that vector. A complex array lists its real parts, then its imaginary ones."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays = arrays
        sizes = [array.size * (2 if is_complex(array) else 1) for array in arrays]
        self._bounds = list(itertools.pairwise(itertools.accumulate(sizes, initial=0)))
        self.size = sum(sizes)
        self.dtype = jnp.result_type(float, *(jnp.finfo(array.dtype).dtype for array in arrays))

    def join(self, arrays: Arrays) -> jax.Array:
        parts = [part for x in arrays for part in ((x.real, x.imag) if is_complex(x) else (x,))]
        return jnp.concatenate([jnp.zeros(0, self.dtype), *map(jnp.ravel, parts)], dtype=self.dtype)

    def split(self, vector: jax.Array) -> Arrays:
        """The arrays with these coordinates."""
        return [x.astype(array.dtype) for x, array in zip(self._cut(vector, 1j), self._arrays)]

    def basis(self) -> Arrays:
        """Every unit vector, along a new first axis of each array."""
        return self.split(jnp.eye(self.size, dtype=self.dtype))

    def derivatives(self, partials: jax.Array) -> Arrays:
        """The derivative for each array, from those along each coordinate on the first axis.

        For z = x + iy that is d/dx - i d/dy, as in JAX. The array's own axes come last.
        """
        return self._cut(jnp.moveaxis(partials, 0, -1), -1j)

    def _cut(self, vectors: jax.Array, unit: complex) -> Arrays:
        pieces = []
        for array, (start, stop) in zip(self._arrays, self._bounds):
            piece = vectors[..., start:stop]
            if is_complex(array):
                piece = piece[..., : array.size] + unit * piece[..., array.size :]
            pieces.append(piece.reshape(vectors.shape[:-1] + array.shape))
        return pieces
