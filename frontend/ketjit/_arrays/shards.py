"""The devices that share a state, as one of them sees them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax

from ketjit._primitives.meshes import Devices

# A collective copies, so a shard goes in eight chunks, within these bounds. Between processes on
# CPUs each takes milliseconds, however small it is.
_CHUNKS, _LEAST_CHUNK_BYTES = 8, 1 << 16
_MOST_CPU_CHUNK_BYTES, _MOST_CHUNK_BYTES = 1 << 24, 1 << 27


@dataclass(frozen=True)
class Placement:
    """Where the program runs. `devices` share the state, if it is split."""

    devices: Devices
    on_cpu: bool
    is_spread: bool  # Whether the program has several devices at all.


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
        most = _MOST_CPU_CHUNK_BYTES if self.on_cpu else _MOST_CHUNK_BYTES
        chunk = min(max(state.size * state.dtype.itemsize // _CHUNKS, _LEAST_CHUNK_BYTES), most)
        size = max(min(chunk // state.dtype.itemsize, state.size) // self.count, 1)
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
