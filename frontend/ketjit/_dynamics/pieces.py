"""Cuts the time of a pulse into pieces on which each of its functions is a polynomial.

The functions are the user's, and may jump anywhere. They do not depend on the state, so XLA finds
the pieces beforehand: it tries a piece, and where the polynomials miss, it bisects for the longest
piece that they fit. That ends on a jump, a kink or a landmark if there is one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev, legendre

from ketjit_mlir.gates import PULSE

MOST_PIECES = 1 << 17

# The times of a piece, from 0 to 1, at which the polynomials meet the functions.
NODES = (legendre.leggauss(PULSE.polynomials)[0] + 1) / 2
# From the values there to the coefficients of the polynomials.
FIT = np.linalg.inv(chebyshev.chebvander(2 * NODES - 1, PULSE.polynomials - 1))
# The times at which they are compared. A jump on the very edge of a piece is no part of it.
_CHECKS = np.linspace(1e-11, 1 - 1e-11, 52)
_PREDICT = chebyshev.chebvander(2 * _CHECKS - 1, PULSE.polynomials - 1) @ FIT

# So that a narrow peak is noticed, a piece is at most this share of the pulse, and so many radians.
_LONGEST_SHARE, _MOST_RADIANS = 1 / 8, 8
# Each piece has this share of the tolerance, beside that for its length.
_OWN_SHARE = 1e-3
# A piece with this share of the error that it may have could not be twice as long.
_NEARLY_FULL = 2.0**-PULSE.polynomials


class _Search(NamedTuple):
    count: jax.Array
    edges: jax.Array
    start: jax.Array
    trial: jax.Array  # The end to try next.
    fitting: jax.Array  # The latest end that is known to fit.
    failing: jax.Array  # The earliest that is known not to, or infinity.
    stride: jax.Array  # The length of the piece's first trial.
    is_guess: jax.Array
    jumps: tuple[jax.Array, jax.Array]  # The last two, which suggest the next.
    peaks: jax.Array  # The size that each function has reached.


@dataclass(frozen=True)
class Cutter:
    """`functions` gives the values at a time, and then as many that only have to fit as well."""

    functions: Callable[[jax.Array], jax.Array]
    landmark: Callable[[jax.Array], jax.Array]  # It must not change within a piece.
    sizes: jax.Array  # The norm of the operator of each value.
    start: jax.Array
    end: jax.Array
    longest: float  # Of a piece.
    tolerance: float  # In radians, for the whole pulse.
    rounding: float  # That of the functions.

    @property
    def _longest_stride(self) -> jax.Array:
        return jnp.minimum(_LONGEST_SHARE * (self.end - self.start), self.longest)

    def cut(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The number of pieces, their edges, and whether they reach the end."""
        start, stride = self.start, self._longest_stride
        first = _Search(
            count=jnp.zeros((), int),
            edges=jnp.zeros(MOST_PIECES + 1, start.dtype),
            start=start,
            trial=start + stride,
            fitting=start,
            failing=jnp.full_like(start, jnp.inf),
            stride=stride,
            is_guess=jnp.asarray(False),
            jumps=(start, start),
            peaks=jnp.zeros(2 * len(self.sizes), start.dtype),
        )
        last = jax.lax.while_loop(
            lambda search: (search.start < self.end) & (search.count < MOST_PIECES),
            self._advance,
            first,
        )
        return jnp.maximum(last.count, 1), last.edges, ~(last.start < self.end)

    def _assess(self, search: _Search) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The trial's error as a share of what it may have, the norm of H, and the new peaks."""
        length, whole = search.trial - search.start, self.end - self.start
        times = search.start + length * jnp.asarray(np.concatenate([NODES, _CHECKS]), length.dtype)
        values = jax.vmap(self.functions)(times) * jnp.tile(self.sizes, 2)
        misses = abs(values[len(NODES) :] - _PREDICT @ values[: len(NODES)]).max(0)
        heights = abs(values).max(0).astype(length.dtype)
        shifts = _spacing(search.trial) / jnp.maximum(length, _spacing(search.trial))
        misses -= 16 * (self.rounding + shifts) * heights
        peaks = jnp.fmax(search.peaks, heights)
        count = len(self.sizes)
        # The other functions have no natural unit, so large ones are held to their own size.
        units = jnp.maximum(1, peaks * whole * (np.arange(2 * count) >= count))
        allowed = self.tolerance * (length / whole + _OWN_SHARE)
        norm = heights[:count].sum()
        error = (misses / units).max() * length / allowed
        return jnp.maximum(error, (norm * length / _MOST_RADIANS) ** len(NODES)), norm, peaks

    def _advance(self, search: _Search) -> _Search:
        error, norm, peaks = self._assess(search)
        # A jump is placed within this time. The pulse may be 0 on one side, and tall on the other.
        tallest = jnp.maximum(peaks[: len(self.sizes)].sum(), 1 / (self.end - self.start))
        blur = jnp.maximum(_OWN_SHARE * self.tolerance / tallest, 2 * _spacing(search.trial))
        marks = jax.vmap(self.landmark)(
            jnp.stack([search.start + blur / 2, search.trial - blur / 2])
        )
        fits = ~(error > 1) & (marks[0] == marks[1]) | ~jnp.isfinite(norm)  # Results are then NaN.
        fitting = jnp.where(fits, search.trial, search.fitting)
        failing = jnp.where(fits, search.failing, search.trial)
        is_jump = failing - fitting <= blur
        is_first, is_full = jnp.isinf(failing), error > _NEARLY_FULL
        ends = is_jump | (fits & (is_first | (is_full & ~search.is_guess)))

        edge = jnp.where(is_jump, failing, fitting)
        stride = jnp.where(is_jump, search.stride, edge - search.start)
        stride = jnp.where(is_first & ~is_full, 2 * stride, stride)
        stride = jnp.clip(stride, search.stride / 2, self._longest_stride)
        following = jnp.minimum(edge + jnp.maximum(stride, blur), self.end)

        # Jumps mostly come at equal distances.
        expected = 2 * search.jumps[1] - search.jumps[0]
        guess = expected + jnp.where(fitting < expected - 4 * blur, -4, 4) * blur
        is_guess = (fitting < guess) & (guess < failing) & (failing - fitting > 16 * blur)
        count = search.count + ends
        return _Search(
            count=count,
            edges=search.edges.at[search.count + 1].set(edge, mode="promise_in_bounds"),
            start=jnp.where(ends, edge, search.start),
            trial=jnp.where(ends, following, jnp.where(is_guess, guess, (fitting + failing) / 2)),
            fitting=jnp.where(ends, edge, fitting),
            failing=jnp.where(ends, jnp.inf, failing),
            stride=jnp.where(ends, stride, search.stride),
            is_guess=is_guess & ~ends,
            jumps=(
                jnp.where(is_jump, search.jumps[1], search.jumps[0]),
                jnp.where(is_jump, edge, search.jumps[1]),
            ),
            peaks=peaks,
        )


def _spacing(time: jax.Array) -> jax.Array:
    """At least that of the floats near it."""
    return jnp.finfo(time.dtype).eps * abs(time) + jnp.finfo(time.dtype).tiny
