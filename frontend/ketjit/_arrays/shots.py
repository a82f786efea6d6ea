"""One run with shots. All shards draw the same points, and each counts those that fall to it."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ketjit._arrays.exact import ExactRun, Results
from ketjit._arrays.kernels import LocalReadout
from ketjit._arrays.values import Values, extract, row_of, sign_of, take
from ketjit_mlir.arrays.stages import Bases, Term
from ketjit_mlir.dialects import readouts

_NORM = LocalReadout(readouts.Probabilities(), 1)


class SampledRun:
    def __init__(self, run: ExactRun, shots: int) -> None:
        self._run, self._shots = run, shots

    def results(self, values: Values, key: jax.Array) -> Results:
        run, (stage,) = self._run, self._run.plan.stages
        results = {
            number: jnp.tile(x, self._shots)
            if run.circuit.measurements[number].readout.is_random
            else x
            for number, x in run.classical(values.whole).items()
        }
        terms: list[Term] = []
        state, means = run.first_stage(values), []
        if stage.readings:
            state, indices, weights = self._draw(state, jax.random.fold_in(key, 0))
            terms += (term for reading in stage.readings for term in reading.terms)
            means.append(self._means(terms, 0, len(terms), indices, weights))
            for reading in (reading for reading in stage.readings if not reading.terms):
                bits = [run.plan.wires - 1 - at for at in reading.positions]
                if isinstance(reading.measurement.readout, readouts.Samples):
                    rows = indices[:, None] >> np.array(bits, np.int64) & 1
                    results[reading.number] = (rows * weights[:, None]).ravel()
                else:
                    counts = jnp.zeros(2 ** len(bits)).at[extract(indices, bits)].add(weights)
                    results[reading.number] = counts / self._shots
        if bases := run.plan.bases:
            terms += (term for group in bases.groups for term in group)
            means.append(self._turned(bases, state, values, key))
        if terms:
            coefficients = take(values.whole, run.addresses.of(t.coefficient for t in terms))
            numbers = np.array([term.number for term in terms])
            sums = jax.ops.segment_sum(
                coefficients * jnp.concatenate(means), numbers, numbers.max() + 1
            )
            results |= {int(number): sums[number, None] for number in np.unique(numbers)}
        return results

    def _draw(self, state: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The state, each shot's index in the whole, and 1 for a shot of this shard or else 0."""
        kernels, shards = self._run.kernels, self._run.shards
        state, (norm,) = kernels.read([_NORM], state, jnp.zeros(0))
        norms = lax.all_gather(norm[0], shards.axes) if shards.count > 1 else norm
        ends = jnp.cumsum(norms)
        points = jax.random.uniform(key, (self._shots,), float) * ends[-1]
        mine = jnp.minimum((points[:, None] >= ends).sum(1), shards.count - 1) == shards.rank
        local = jnp.clip((points - (ends[shards.rank] - norm)) / norm, 0, np.nextafter(1, 0))
        state, indices = kernels.locate(state, local)
        weights = jnp.where(jnp.isfinite(ends[-1]) & (ends[-1] > 0), mine, np.nan)
        return state, (shards.rank << self._run.plan.local) + indices, weights

    def _means(
        self,
        terms: Sequence[Term],
        first: jax.Array | int,
        end: jax.Array | int,
        indices: jax.Array,
        weights: jax.Array,
    ) -> jax.Array:
        """Those of the terms from `first` to before `end`, and zeros for the others."""
        wires = self._run.plan.wires
        masks = np.array([sum(1 << (wires - 1 - at) for at in t.letters) for t in terms], np.int64)

        def add(k: jax.Array, means: jax.Array) -> jax.Array:
            return means.at[k].set(jnp.mean(weights * sign_of(indices & row_of(masks, k))))

        zeros = jnp.zeros(len(terms))
        return lax.fori_loop(first, end, add, zeros) if terms else zeros

    def _turned(self, bases: Bases, state: jax.Array, values: Values, key: jax.Array) -> jax.Array:
        terms = [term for group in bases.groups for term in group]
        bounds = np.cumsum([0, *map(len, bases.groups)])
        where = self._run.addresses.of([bases.place]) + np.arange(bases.angles.shape[1])

        def add(k: jax.Array, means: jax.Array) -> jax.Array:
            angles = values.moved(where, row_of(bases.angles, k))
            turned = self._run.kernels.apply(bases.turn.steps, state, angles, False)
            _, *shots = self._draw(turned, jax.random.fold_in(key, k + 1))
            return means + self._means(terms, row_of(bounds, k), row_of(bounds, k + 1), *shots)

        return lax.fori_loop(0, len(bases.groups), add, jnp.zeros(len(terms)))
