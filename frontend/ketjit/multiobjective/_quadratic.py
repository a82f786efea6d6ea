"""Convex quadratic programs over the non-negative orthant, by an active-set method.

The method ends at the exact minimiser after finitely many linear solves, so there is no step size
and no number of iterations to choose.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

# The regulariser of the projections, as a share of the Gramian's trace.
RIDGE = 1e-4


class _Search(NamedTuple):
    point: jax.Array  # feasible, and zero outside `free`
    free: jax.Array
    done: jax.Array
    steps: jax.Array


def _minimum_on(free: jax.Array, hessian: jax.Array, linear: jax.Array) -> jax.Array:
    """The minimiser where only the free coordinates may differ from zero."""
    system = jnp.where(free[:, None] & free, hessian, jnp.eye(len(free), dtype=hessian.dtype))
    return jnp.linalg.solve(system, jnp.where(free, linear, 0))


def _free_coordinates(hessian: jax.Array, linear: jax.Array, one_by_one: bool) -> _Search:
    size = len(linear)
    index = jnp.arange(size)
    rounding = 4 * size * jnp.finfo(linear.dtype).eps

    def release(search: _Search, target: jax.Array) -> _Search:
        """Moves to the feasible target, and frees coordinates along which the objective falls."""
        slope = linear - hessian @ target
        noise = rounding * (jnp.abs(linear) + jnp.abs(hessian) @ target)
        falling = ~search.free & (slope > noise)
        if one_by_one:
            falling &= index == jnp.argmax(jnp.where(falling, slope, 0))
        return _Search(target, search.free | falling, ~falling.any(), search.steps + 1)

    def advance(search: _Search, target: jax.Array) -> _Search:
        """Moves towards the infeasible target, and fixes the coordinates that reach zero first."""
        gap = search.point - target
        reach = jnp.where(target < 0, search.point / jnp.where(gap > 0, gap, 1), jnp.inf)
        free = search.free & (reach > reach.min())
        point = jnp.where(free, jnp.maximum(search.point - reach.min() * gap, 0), 0)
        return _Search(point, free, search.done, search.steps + 1)

    def step(search: _Search) -> _Search:
        target = _minimum_on(search.free, hessian, linear)
        return lax.cond((target < 0).any(), advance, release, search, target)

    # The start is derived from the operands so that, under shard_map, it varies as they do.
    nothing = (linear + hessian[0]) < -jnp.inf
    start = _Search(nothing.astype(linear.dtype), nothing, nothing[0], nothing[0].astype(int))
    # A search takes about `size` steps. The bound only ends one whose matrix is not convex.
    return lax.while_loop(lambda s: ~s.done & (s.steps < 50 * (size + 1)), step, start)


@functools.partial(jax.jit, static_argnames="singular")
def minimize_nonnegative(hessian: jax.Array, linear: jax.Array, *, singular: bool) -> jax.Array:
    """The z >= 0 that minimises z^T hessian z / 2 - linear^T z, or NaN if there is none.

    A `singular` Hessian must have `linear` in its range. Coordinates are then freed one by one,
    which keeps their columns independent.
    """
    search = _free_coordinates(lax.stop_gradient(hessian), lax.stop_gradient(linear), singular)
    # Solving once more, outside the loop, gives the minimiser its derivative.
    return jnp.where(search.done, _minimum_on(search.free, hessian, linear), jnp.nan)


def regularized(gramian: jax.Array) -> jax.Array:
    """The Gramian divided by its trace, with `RIDGE` added to the diagonal."""
    gramian = gramian.astype(float)
    trace = jnp.trace(gramian)
    return gramian / jnp.where(trace > 0, trace, 1) + RIDGE * jnp.eye(len(gramian))


def project(gramian: jax.Array, bound: jax.Array) -> jax.Array:
    """The v >= bound that minimises v^T gramian v, for a regularized Gramian."""
    return bound + minimize_nonnegative(gramian, -gramian @ bound, singular=False)
