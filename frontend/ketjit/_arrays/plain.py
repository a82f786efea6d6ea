"""Kernels in plain StableHLO, for any back end."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ketjit._arrays.blocks import Blocks, dot, index_type, plain_order, rearranged
from ketjit._arrays.kernels import LocalReadout, Sweep
from ketjit._arrays.pauli_sums import PauliSums
from ketjit._arrays.shards import Shards
from ketjit._arrays.values import Addresses, Values, take
from ketjit_mlir.arrays.cutting import Steps
from ketjit_mlir.arrays.fusing import Fused, Fuser, Pass
from ketjit_mlir.arrays.moves import Loop, executed, leaves
from ketjit_mlir.dialects import readouts


class PlainKernels:
    def __init__(self, wires: int, single: bool, addresses: Addresses, shards: Shards) -> None:
        self._wires, self._addresses, self._shards = wires, addresses, shards
        self._dtype = np.float32 if single else np.float64
        self._fused: dict[int, list[Pass | Loop[Pass]]] = {}

    def start(self, amplitudes: jax.Array) -> jax.Array:
        size, given = 2**self._wires, amplitudes.astype(self._dtype)
        if len(given) == size:
            return given
        # XLA would fold a padded constant into a literal of the state's size.
        return jnp.where(lax.iota(index_type(size), size)[:, None] == 0, given, 0)

    def _passes(self, steps: Steps) -> list[Pass | Loop[Pass]]:
        if id(steps) not in self._fused:
            fuser = Fuser(self._wires, self._addresses.per_row.__contains__)
            self._fused[id(steps)] = fuser.fuse(steps)
        return self._fused[id(steps)]

    def count_blocks(self, steps: Steps) -> int:
        return executed(self._passes(steps), Fused)

    def _blocks(self, passes: Sequence[Pass | Loop[Pass]]) -> Blocks:
        return Blocks(passes, self._wires, self._addresses, self._shards)

    def apply(self, steps: Steps, state: jax.Array, values: Values, fresh: bool) -> jax.Array:
        return self._blocks(self._passes(steps)).apply(state, values)

    def rewind(self, steps: Steps, sweep: Sweep, values: Values, last: bool) -> Sweep:
        def is_idle(item: Pass | Loop[Pass]) -> bool:
            moves = (m for block in leaves([item]) if isinstance(block, Fused) for m in block.moves)
            return last and not any(
                m.place and m.place.bank in self._addresses.active for m in moves
            )

        return self._blocks(list(itertools.dropwhile(is_idle, self._passes(steps)))).rewind(
            sweep, values
        )

    def read(
        self, readouts: Sequence[LocalReadout], state: jax.Array, numbers: jax.Array
    ) -> tuple[jax.Array, list[jax.Array]]:
        sums = PauliSums(readouts, self._wires).values(state, numbers)
        return state, [
            sums[k, None] if x.words else _value(x, numbers, self._arranged(x, state))
            for k, x in enumerate(readouts)
        ]

    def pull(
        self,
        readouts: Sequence[LocalReadout],
        sweep: Sweep,
        numbers: jax.Array,
        wanted: Sequence[bool],
        cotangents: Sequence[jax.Array],
    ) -> tuple[Sweep, list[jax.Array]]:
        weights = jnp.stack([cotangent[0] for cotangent in cotangents])
        sweep, sums = PauliSums(readouts, self._wires).pull(sweep, numbers, any(wanted), weights)
        results, costate = [], sweep.costate
        for k, (readout, cotangent) in enumerate(zip(readouts, cotangents)):
            result = sums[k, None]
            if not readout.words:
                value = functools.partial(_value, readout, numbers)
                result, pull = jax.vjp(value, self._arranged(readout, sweep.state))
                costate += self._arranged(readout, pull(cotangent)[0], back=True)
            results.append(result)
        return sweep._replace(costate=costate), results

    def _arranged(self, readout: LocalReadout, state: jax.Array, back: bool = False) -> jax.Array:
        """With the readout's wires as the lowest bits."""
        plain = plain_order(self._wires)
        own = np.array([*readout.wires[::-1], *(w for w in plain if w not in readout.wires)])
        if (own == plain).all():
            return state
        return rearranged(state, own, plain) if back else rearranged(state, plain, own)

    def locate(self, state: jax.Array, points: jax.Array) -> tuple[jax.Array, jax.Array]:
        sums = jnp.cumsum(jnp.square(state.astype(float)).sum(1))
        indices = jnp.searchsorted(sums, points * sums[-1], "right")
        return state, jnp.minimum(indices, len(sums) - 1).astype(int)


def _value(local: LocalReadout, numbers: jax.Array, state: jax.Array) -> jax.Array:
    readout, size = local.readout, 2 ** len(local.wires)
    rows = state.reshape(-1, size, 2)
    if isinstance(readout, readouts.Probabilities):
        return jnp.square(rows).sum((0, 2)).astype(float)
    if isinstance(readout, readouts.Density):
        flat = rows.reshape(-1, 2 * size)
        (rr, ri), (ir, ii) = dot(flat.T, flat).reshape(size, 2, size, 2).transpose(1, 3, 0, 2)
        return jnp.stack([rr + ii, ir - ri], -1).ravel().astype(float)
    if isinstance(readout, readouts.SparseExpectation):
        amplitudes = lax.complex(*jnp.unstack(rows, axis=-1)).T
        bras, kets = (take(amplitudes, np.array(x, int)) for x in (readout.rows, readout.columns))
        entries = numbers[local.first : local.first + 2 * len(readout.rows)].reshape(-1, 2)
        return jnp.sum(lax.complex(*entries.T) * (bras.conj() * kets).sum(1)).real[None]
    return state.ravel().astype(float)
