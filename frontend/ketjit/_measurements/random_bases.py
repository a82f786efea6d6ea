"""Samples a known state in another basis for each shot, as classical shadows need.

Measuring a wire removes it from the state. The first few wires have so few pairs of a basis and
an outcome that all shots share one table of what is left. Each shot then goes on by itself.
"""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp
import numpy as np

# The bras of the outcomes 0 and 1 of X, of Y and of Z.
_BRAS = np.array([[1, 1], [1, -1], [1, -1j], [1, 1j], [2**0.5, 0], [0, 2**0.5]]) / 2**0.5
_EFFECTS = np.einsum("oa,ob->oab", _BRAS, _BRAS.conj()).reshape(6, 4)
_MOST_IN_THE_TABLE = 1 << 24
_MOST_AT_ONCE = 1 << 18  # The entries of the shots that are worked on together.


@functools.partial(jax.jit, static_argnames="is_density")
def outcomes(state: jax.Array, recipes: jax.Array, noise: jax.Array, is_density: bool) -> jax.Array:
    """A bit for each recipe. Those have a row for each shot, and a column for each first wire.

    `noise` has a random integer for each.
    """
    shots, width = recipes.shape
    if is_density:  # Each wire gets an axis of 4, for its row and its column.
        axes = np.arange(2 * width).reshape(2, width).T.ravel()
        state = state.reshape([2] * 2 * width).transpose(axes)
    effects = jnp.asarray(_EFFECTS if is_density else _BRAS, state.dtype)
    weigh = _traces if is_density else _norms
    size = effects.shape[1]

    def split(parts: jax.Array, rows: jax.Array) -> jax.Array:
        """`parts[n, size * m]` and `rows[n, outcomes, size]` give `[n, outcomes, m]`."""
        return (rows[..., None] * parts.reshape(len(parts), 1, size, -1)).sum(2)

    steps = 2 ** min(jnp.finfo(state.dtype).nmant, jnp.iinfo(noise.dtype).bits - 2)
    draws = (noise % steps).astype(state.real.dtype) / steps
    table, place = state.reshape(1, -1), jnp.zeros(shots, int)
    bits: list[jax.Array] = []
    while len(bits) < width and 3 * len(table) <= shots:
        if table.size * 6 // size > _MOST_IN_THE_TABLE:
            break
        table = split(table, effects[None]).reshape(6 * len(table), -1)
        place = 6 * place + 2 * recipes[:, len(bits)]
        bits.append(_draw(weigh(table)[place[:, None] + np.arange(2)], draws[:, len(bits)]))
        place += bits[-1]
    shared = len(bits)

    def alone(shot: tuple[jax.Array, jax.Array, jax.Array]) -> jax.Array:
        place, bases, draws = shot
        part, found = table[place], []
        for wire in range(width - shared):
            both = split(part[None], effects.reshape(3, 2, size)[bases[wire]][None])[0]
            weights = weigh(both)
            found.append(_draw(weights, draws[wire]))
            part = jnp.where(found[-1], both[1], both[0])
        return jnp.stack(found)

    columns = [jnp.stack(bits, 1)] if bits else []
    if shared < width:
        # Chunks of one size, since a remainder would be compiled by itself.
        chunks = -(-shots // max(_MOST_AT_ONCE // table.shape[1], 1))
        rows = np.resize(np.arange(shots), (chunks, -(-shots // chunks)))
        given = place[rows], recipes[rows, shared:], draws[rows, shared:]
        columns.append(jax.lax.map(jax.vmap(alone), given).reshape(rows.size, -1)[:shots])
    return jnp.concatenate(columns, 1).astype(np.int8)


def _draw(weights: jax.Array, uniform: jax.Array) -> jax.Array:
    return uniform * weights.sum(-1) < weights[..., 1]


def _norms(parts: jax.Array) -> jax.Array:
    return (parts.real**2 + parts.imag**2).sum(-1)


def _traces(parts: jax.Array) -> jax.Array:
    diagonal = np.zeros(1, int)
    while len(diagonal) ** 2 < parts.shape[-1]:
        diagonal = (4 * diagonal[:, None] + np.array([0, 3])).ravel()
    return parts[..., diagonal].real.sum(-1)
