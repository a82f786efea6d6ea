"""`qml.classical_shadow` and `qml.shadow_expval`, as tapes with plainer measurements.

Where the exact state is within reach, one run gives it, and all the shots are drawn from it.
Otherwise the circuit runs as a batch, with one element for each choice of bases.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from pennylane.measurements import ClassicalShadowMP, ShadowExpvalMP
from pennylane.tape import QuantumScript

from ketjit._base.errors import CompileError, located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import subclasses
from ketjit._capture.builder import Builder, Facts, Marker
from ketjit._capture.queue import Entry
from ketjit._capture.target import CaptureTarget
from ketjit._compat.pennylane_internals import DrawnSeed
from ketjit._measurements import random_bases
from ketjit._operators.markers import gates_within
from ketjit._operators.operators import add_operators
from ketjit._primitives import random_keys
from ketjit._qnode.seeds import Keys, seed_of
from ketjit._staging.nodes import Loop
from ketjit._staging.settings import RunSettings
from ketjit_mlir.simulators import DENSITY, STATE_VECTOR

_MOST_BITS_OF_A_STATE = 26
_MOST_WIRES_OF_A_DENSITY = 11
_FEW_WIRES = 4  # Their density matrix is cheaper than the state, and has a light cone.
_MOST_STEPS = 10  # Each may be a measurement, which doubles the branches of an exact run.
_NO_DERIVATIVE = "the shots of a classical shadow have no derivative. Measure qml.expval instead."


class Runs(Protocol):
    target: CaptureTarget
    settings: RunSettings
    keys: Keys | None
    native_noise: Sequence[Any]

    @property
    def site_of(self) -> Callable[[Any], str]: ...

    def run(self, tape: Any, values: Sequence[Any] = ()) -> list[list[Any]]: ...


def is_shadow(measurement: Any) -> bool:
    return type(measurement) in (ClassicalShadowMP, ShadowExpvalMP)


def run(runner: Runs, tape: QuantumScript, values: Sequence[Any]) -> list[list[Any]]:
    """What `runner.run` gives, for a tape that has such a measurement."""
    others = [m for m in tape.measurements if not is_shadow(m)]
    rest = runner.run(tape.copy(measurements=others), values)
    columns = {
        k: _Shadow(runner, tape, m).results()
        for k, m in enumerate(tape.measurements)
        if is_shadow(m)
    }
    for copy, row in enumerate(rest):
        for k, column in columns.items():
            row.insert(k, column[copy])
    return rest


class _Shadow:
    def __init__(self, runner: Runs, tape: QuantumScript, measurement: Any) -> None:
        self._runner, self._tape, self._measurement = runner, tape, measurement
        self._site, self._wires = runner.site_of(measurement), list(measurement.wires)
        if not tape.shots:
            raise self._error("a classical shadow needs shots. Set them with qml.set_shots.")
        if not self._wires or any(map(is_traced, self._wires)):
            raise self._error("a classical shadow needs wires, and they cannot be traced.")
        runner.target.allocator.tapes.append(tape)
        trial = Builder(runner.target, fresh=True)
        add_operators(trial, (Entry(op, runner.site_of(op)) for op in tape.operations))
        steps = trial.finish()
        self._batch, self._is_random = trial.facts.batch, trial.facts.random
        loops = any(isinstance(step, Loop) and step.random for step in steps)
        self._has_few_branches = not self._is_random or not (loops or len(steps) > _MOST_STEPS)

    def _error(self, message: str) -> CompileError:
        return CompileError(located(message, self._site))

    def results(self) -> list[Any]:
        """One for each shot count."""
        exact = self._exact_measurement()
        is_estimate = isinstance(self._measurement, ShadowExpvalMP)
        refusal = "" if is_estimate and exact is not None else _NO_DERIVATIVE
        settings = self._runner.settings
        settings = dataclasses.replace(
            settings, method="best", no_derivative=settings.no_derivative or refusal
        )
        runner = dataclasses.replace(self._runner, settings=settings)  # type: ignore[type-var]
        if exact is not None:
            ops = [*self._tape.operations, *map(qml.Identity, self._wires)]
            whole, target = QuantumScript(ops, [exact]), runner.target
            ((state,),) = runner.run(whole)
            order = list(dict.fromkeys([*target.wire_order(whole), *target.indices]))
            state = jax.lax.stop_gradient(state)

        shadows = []
        for shots in self._tape.shots:
            recipes = self._recipes(shots)
            if exact is None:
                bits = self._from_runs(runner, recipes)
            else:
                bits = self._from_state(state, recipes, None if exact.wires else order)
            shadows.append(jnp.stack([bits, recipes], -3).astype(np.int8))
        return self._estimates(shadows, not refusal) if is_estimate else shadows

    def _noise(self, shape: tuple[int, ...]) -> jax.Array:
        """Random integers. The runtime draws them, since JAX's generator is slow to compile."""
        runner = self._runner
        if runner.keys:
            return random_keys.derive(runner.keys.next(), 0, shape)
        is_seeded = runner.target.built_in and not runner.target.options.watcher
        seed = seed_of(runner.target.device) if is_seeded else None
        return jax.vmap(lambda: random_keys.draw(seed), axis_size=math.prod(shape))().reshape(shape)

    def _recipes(self, shots: int) -> jax.Array:
        """Those of a seed are PennyLane's. Without one, they are fresh in each call."""
        seed, shape = self._measurement.seed, (shots, len(self._wires))
        batch = () if self._batch is None else (self._batch,)
        if seed is None or isinstance(seed, DrawnSeed):
            return (self._noise(batch + shape) % 3).astype(np.int8)
        recipes = np.random.RandomState(seed).randint(0, 3, shape).astype(np.int8)
        return jnp.broadcast_to(recipes, batch + shape)

    def _exact_measurement(self) -> Any:
        target, width = self._runner.target, len(self._wires)
        channels = qml.operation.Channel, qml.QubitDensityMatrix
        is_noisy = any(isinstance(op, channels) for op in gates_within(self._tape.operations))
        is_noisy |= bool(self._runner.native_noise)
        # A state vector takes noise only shot by shot.
        is_dense = target.simulator in ((DENSITY,) if is_noisy else (STATE_VECTOR, DENSITY))
        fits = len(target.indices) * (1 + is_noisy) <= _MOST_BITS_OF_A_STATE
        if not (is_dense and fits and self._has_few_branches) or target.readout_error:
            return None
        is_pure = not (
            is_noisy or self._is_random or target.gives_density or target.allocator.wires
        )
        if is_pure and target.simulator is STATE_VECTOR and width > _FEW_WIRES:
            return qml.state()
        return qml.density_matrix(self._wires) if width <= _MOST_WIRES_OF_A_DENSITY else None

    def _from_state(
        self, state: jax.Array, recipes: jax.Array, order: list[Any] | None
    ) -> jax.Array:
        """`order` has the wires of a state vector, and is None for a density matrix."""

        def sample(state: jax.Array, recipes: jax.Array, noise: jax.Array) -> jax.Array:
            if order is not None:
                first = [order.index(wire) for wire in self._wires]
                state = jnp.moveaxis(state.reshape([2] * len(order)), first, range(len(first)))
            return random_bases.outcomes(state, recipes, noise, is_density=order is None)

        given = state, recipes, self._noise(recipes.shape)
        return sample(*given) if self._batch is None else jax.lax.map(lambda x: sample(*x), given)

    def _from_runs(self, runner: Runs, recipes: jax.Array) -> jax.Array:
        if self._batch is not None:
            raise self._error(
                "this classical shadow takes a batch of runs itself, so its parameters cannot be "
                "broadcast. Use ketjit.vmap."
            )
        shots, width = recipes.shape
        bases, run, row, each = recipes, jnp.arange(shots), jnp.zeros(shots, int), 1
        if 3**width < shots:
            bases = jnp.array(list(itertools.product(range(3), repeat=width)))
            run = recipes.astype(int) @ 3 ** np.arange(width)[::-1]
            order = jnp.argsort(run)
            row = row.at[order].set(jnp.arange(shots) - jnp.searchsorted(run[order], run[order]))
            # The chance that a choice of bases comes up more often is below 1e-20.
            mean = shots / len(bases)
            each = min(shots, math.ceil(mean + 10 * mean**0.5 + 40))
        chosen = jnp.unstack(bases[runner.target.batch_index])
        ops = [Marker("shadow", [], lambda builder: builder.note(Facts(batch=len(bases))))]
        for wire, basis in zip(self._wires, chosen):
            ops.append(qml.ops.Conditional(basis == 1, qml.adjoint(qml.S(wire))))
            ops.append(qml.ops.Conditional(basis != 2, qml.Hadamard(wire)))
        tape = QuantumScript([*self._tape.operations, *ops], [qml.sample(wires=self._wires)], each)
        ((samples,),) = runner.run(tape)
        return samples[run, row].astype(np.int8)

    def _estimates(self, shadows: list[jax.Array], has_derivative: bool) -> list[jax.Array]:
        given, groups = self._measurement.H, self._measurement.k
        observables = list(given) if isinstance(given, list | tuple) else [given]
        sentences = list(map(subclasses.pauli_rep, observables))
        if any(sentence is None for sentence in sentences):
            raise self._error("qml.shadow_expval takes only sums of Pauli words.")
        if not all(groups > 0 and (groups - 1) * -(-n // groups) < n for n in self._tape.shots):
            raise self._error(f"qml.shadow_expval cannot divide the shots into k={groups} groups.")
        words = [word for sentence in sentences for word in sentence]
        letters = np.array([["XYZI".index(word[w]) for w in self._wires] for word in words])
        weights = jnp.real(jnp.array([x for sentence in sentences for x in sentence.values()]))
        owners = np.repeat(np.eye(len(sentences)), list(map(len, sentences)), axis=0)
        found = [(_medians(x, letters, groups) * weights) @ owners for x in shadows]
        if has_derivative:
            # The estimate is that of the expectation value, whose derivative it therefore takes.
            means = self._runner.run(self._tape.copy(measurements=map(qml.expval, observables)))
            found = [_with_derivative_of(x, jnp.stack(row, -1)) for x, row in zip(found, means)]
        return [x[..., 0] if len(observables) == 1 else x for x in found]


def _medians(shadow: jax.Array, letters: np.ndarray, groups: int) -> jax.Array:
    """For each word, the median of its means in the groups of shots. Letter 3 is the identity."""
    bits, recipes = jnp.unstack(shadow, axis=-3)
    shots, acts = bits.shape[-2], letters < 3
    size = -(-shots // groups)
    group = np.arange(shots) // size
    shares = 1 / np.bincount(group)

    def median(word: jax.Array) -> jax.Array:
        factors = jnp.where(word < 3, (recipes == word) * (1 - 2 * bits), 1)
        values = jnp.moveaxis(factors.prod(-1, np.int8), -1, 0).astype(float)
        sums = jax.ops.segment_sum(values, group, groups, indices_are_sorted=True)
        return jnp.median(jnp.moveaxis(sums, 0, -1) * shares, -1)

    medians = jax.lax.map(median, letters.astype(np.int8))
    return jnp.moveaxis(medians, 0, -1) * 3.0 ** acts.sum(1)


@jax.custom_jvp
def _with_derivative_of(value: jax.Array, model: jax.Array) -> jax.Array:
    return value


_with_derivative_of.defjvp(lambda both, tangents: (_with_derivative_of(*both), tangents[1]))
