"""The devices that share a state, as one of them sees them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax

# A collective copies, so it gets a chunk at a time. On a CPU the copies then stay in the cache.
_CPU_CHUNK_BYTES, _CHUNK_BYTES = 1 << 21, 1 << 26


@dataclass(frozen=True)
class Shards:
    count: int
    axes: tuple[Hashable, ...]
    rank: jax.Array
    on_cpu: bool

    def total(self, value: jax.Array) -> jax.Array:
        return lax.psum(value, self.axes) if self.count > 1 else value

    def in_chunks(self, state: jax.ShapeDtypeStruct) -> tuple[int, int, int]:
        """The shape in which a state is exchanged: by piece, and then by chunk."""
        most = (_CPU_CHUNK_BYTES if self.on_cpu else _CHUNK_BYTES) // state.dtype.itemsize
        size = max(min(most, state.size) // self.count, 1)
        return self.count, state.size // (self.count * size), size

    def exchange(self, state: jax.Array, wanted: jax.Array | bool = True) -> jax.Array:
        """Piece k of shard j, in the order of memory, changes places with piece j of shard k."""
        pieces = state.reshape(self.in_chunks(jax.ShapeDtypeStruct(state.shape, state.dtype)))
        size = pieces.shape[2]

        def send(chunk: jax.Array, pieces: jax.Array) -> jax.Array:
            if self.count == 2:  # The half that stays is not even read.
                start = 1 - self.rank, chunk, 0
                leaving = lax.dynamic_slice(pieces, start, (1, 1, size))
                arriving = lax.ppermute(leaving, self.axes, [(0, 1), (1, 0)])
            else:
                start = 0, chunk, 0
                leaving = lax.dynamic_slice(pieces, start, (self.count, 1, size))
                arriving = lax.all_to_all(leaving, self.axes, 0, 0, tiled=True)
            return lax.dynamic_update_slice(pieces, arriving, start)

        chunks = jnp.where(wanted, pieces.shape[1], 0)
        return lax.fori_loop(0, chunks, send, pieces).reshape(state.shape)
