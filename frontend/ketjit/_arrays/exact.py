"""One exact run on one shard, and its adjoint sweep.

Results and gradients are this shard's contributions, whose sum over the shards is the answer. Only
the state itself is a result of which each shard gives a piece.
"""

from __future__ import annotations

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ketjit._arrays.kernels import Kernels, LocalReadout, Sweep
from ketjit._arrays.shards import Shards
from ketjit._arrays.values import Addresses, Values, deposit, extract, sign_of, take
from ketjit_mlir.arrays.moves import Place
from ketjit_mlir.arrays.resolved import Resolved
from ketjit_mlir.arrays.stages import CLASSICAL_READOUTS, Plan, Reading, Stage
from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.scope import Device

Results = dict[int, jax.Array]  # By the number of the measurement.


class _Readings:
    """A stage's readings as one shard takes them. A Z on a global wire is a sign."""

    def __init__(self, stage: Stage, plan: Plan, addresses: Addresses, rank: jax.Array) -> None:
        self._readings, self._plan, self._rank = stage.readings, plan, rank
        self.local: list[LocalReadout] = []
        places: list[Place] = []
        masks, count = [], plan.globals
        for reading in stage.readings:
            readout = reading.measurement.readout
            wires = tuple(at - count for at in reading.positions if at >= count)
            words = tuple(
                {at - count: x for at, x in term.letters.items() if at >= count}
                for term in reading.terms
            )
            size = readout.size(Device(plan.local))
            if isinstance(readout, readouts.Probabilities):
                size = 2 ** len(wires)
            self.local.append(LocalReadout(readout, size, wires, words, len(places)))
            for term in reading.terms:
                places.append(term.coefficient)
                masks.append(sum(1 << (count - 1 - at) for at in term.letters if at < count))
            if isinstance(readout, readouts.SparseExpectation):
                (first,), reals = reading.measurement.places, range(2 * len(readout.rows))
                places += (first._replace(offset=first.offset + k) for k in reals)
                masks += [0] * len(reals)
        self._where = addresses.of(places)
        self._signs = sign_of(np.array(masks, np.int64) & rank)
        self.wanted = [place.bank in addresses.active for place in places]

    def numbers(self, values: Values) -> jax.Array:
        return take(values.whole, self._where) * self._signs

    def pull_numbers(self, gradient: jax.Array, part: jax.Array) -> jax.Array:
        return gradient.at[self._where].add(part * self._signs) if any(self.wanted) else gradient

    def _share(self, reading: Reading) -> jax.Array | None:
        """Where this shard's probabilities stand among all, if some of their wires are global."""
        count, positions = self._plan.globals, reading.positions
        if all(at >= count for at in positions):
            return None
        bits = {at: len(positions) - 1 - k for k, at in enumerate(positions)}
        own = extract(self._rank, [count - 1 - at for at in positions if at < count])
        local = [bit for at, bit in bits.items() if at >= count]
        start = deposit(own, [bit for at, bit in bits.items() if at < count])
        return start + deposit(jnp.arange(2 ** len(local)), local)

    def add(self, results: Results, local: list[jax.Array]) -> None:
        for reading, part in zip(self._readings, local):
            if (share := self._share(reading)) is not None:
                zeros = jnp.zeros(2 ** len(reading.positions))
                part = zeros.at[share].set(part, unique_indices=True)
            results[reading.number] = results.get(reading.number, 0) + part

    def cotangents(self, given: Mapping[int, jax.Array]) -> list[jax.Array]:
        found = []
        for reading, local in zip(self._readings, self.local):
            share, cotangent = self._share(reading), given.get(reading.number)
            if cotangent is None:
                found.append(jnp.zeros(local.size))
            else:
                found.append(cotangent if share is None else take(cotangent, share))
        return found


class ExactRun:
    def __init__(
        self, circuit: Resolved, plan: Plan, addresses: Addresses, kernels: Kernels, shards: Shards
    ) -> None:
        self.circuit, self.plan, self.addresses = circuit, plan, addresses
        self.kernels, self.shards = kernels, shards

    def _prepared(self, vector: jax.Array) -> jax.Array:
        """The first amplitudes of the shard, before any gate."""
        plan, preparations = self.plan, self.circuit.preparations
        index = (self.shards.rank << plan.local) + jnp.arange(2**plan.local if preparations else 1)
        product, unprepared = jnp.ones((), complex), 2**plan.wires - 1
        for move in preparations:
            bits = [plan.wires - 1 - plan.start.index(wire) for wire in move.wires]
            assert move.place
            (start,) = self.addresses.of([move.place])
            amplitudes = lax.complex(*vector[start : start + move.reals].reshape(-1, 2).T)
            product *= take(amplitudes, extract(index, bits))
            unprepared -= sum(1 << bit for bit in bits)
        product = jnp.where(index & unprepared, 0, product)
        return jnp.stack([product.real, product.imag], -1)

    def first_stage(self, values: Values) -> jax.Array:
        """The state after all the gates."""
        state = self.kernels.start(self._prepared(values.whole))
        fresh = not self.circuit.preparations
        return self.kernels.apply(self.plan.stages[0].steps, state, values, fresh)

    def classical(self, vector: jax.Array) -> Results:
        """The results that are only numbers of the program, for one shot."""
        results = {}
        for number, (readout, _, places) in enumerate(self.circuit.measurements):
            if isinstance(readout, CLASSICAL_READOUTS):
                length = readout.length if isinstance(readout, readouts.Mean) else 1
                where = np.add.outer(self.addresses.of(places), np.arange(length)).ravel()
                results[number] = jnp.where(self.shards.rank == 0, take(vector, where), 0)
        return results

    def _readings(self, stage: Stage) -> _Readings:
        return _Readings(stage, self.plan, self.addresses, self.shards.rank)

    def results(self, values: Values) -> Results:
        state, results = self.first_stage(values), self.classical(values.whole)
        for number, stage in enumerate(self.plan.stages):
            if number:
                state = self.kernels.apply(stage.steps, state, values, False)
            if stage.readings:
                readings = self._readings(stage)
                state, local = self.kernels.read(readings.local, state, readings.numbers(values))
                readings.add(results, local)
        return results

    def pull(self, values: Values, cotangents: Results) -> tuple[Results, jax.Array]:
        """The results, and the gradient of the values."""
        kernels, stages = self.kernels, self.plan.stages
        state = self.first_stage(values)
        for stage in stages[1:]:
            state = kernels.apply(stage.steps, state, values, False)
        results, pull = jax.vjp(self.classical, values.whole)
        (gradient,) = pull({k: cotangents.get(k, jnp.zeros_like(x)) for k, x in results.items()})
        sweep = Sweep(state, kernels.start(jnp.zeros((1, 2))), gradient)
        places = (move.place for move in self.circuit.preparations)
        prepares = any(place and place.bank in self.addresses.active for place in places)
        for stage in reversed(stages):
            if stage.readings:
                sweep = self._pull_readings(stage, sweep, values, cotangents, results)
            sweep = kernels.rewind(stage.steps, sweep, values, stage is stages[0] and not prepares)
        if not prepares:
            return results, sweep.gradient
        whole = LocalReadout(readouts.State(), 2 << self.plan.local)
        _, (costate,) = kernels.read([whole], sweep.costate, jnp.zeros(0))
        (part,) = jax.vjp(self._prepared, values.whole)[1](costate.reshape(-1, 2))
        return results, sweep.gradient + part

    def _pull_readings(
        self, stage: Stage, sweep: Sweep, values: Values, cotangents: Results, results: Results
    ) -> Sweep:
        readings = self._readings(stage)
        numbers = readings.numbers(values)
        own = sweep._replace(gradient=jnp.zeros_like(numbers))
        given = readings.cotangents(cotangents)
        own, local = self.kernels.pull(readings.local, own, numbers, readings.wanted, given)
        readings.add(results, local)
        return own._replace(gradient=readings.pull_numbers(sweep.gradient, own.gradient))
