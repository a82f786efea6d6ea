"""Large observables, applied to the final state in JAX code.

The variance of a sum of n words is then n passes over the state, and not n^2 words; and a projector
on k wires needs its 2^k amplitudes, and no matrix. But the state is not linear in the density
matrix, so this serves only a circuit with one branch and no shift rule.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._measurements.paulis import PauliSum
from ketjit._measurements.readouts import Later, Readouts
from ketjit._operators import matrices
from ketjit._staging.nodes import nodes_behind
from ketjit_mlir.simulators import MPS, Feature

_MOST_WIRES, _MOST_MPS_WIRES = 30, 20
_StateProjector = qml.ops.qubit.observables.StateVectorProjector

Action = Callable[[Any], Any]  # On the state of the whole register, as one vector.


def is_possible(obs: Any, out: Readouts) -> bool:
    builder, target = out.builder, out.builder.target
    if (
        not target.exact
        or Feature.AMPLITUDES not in target.simulator.features
        or builder.facts.random
        or len(target.indices) > (_MOST_MPS_WIRES if target.simulator is MPS else _MOST_WIRES)
    ):
        return False
    parts = list(subclasses.parts_of(obs))
    if any(subclasses.overrides(part, *subclasses.SPECTRUM) for part in parts):
        return False
    if any(isinstance(part, qml.SparseHamiltonian) for part in parts) or obs.batch_size is not None:
        return False
    return not any(map(is_traced, obs.wires)) and not nodes_behind(*filter(is_traced, obs.data))


def is_preferable(obs: Any, out: Readouts) -> bool:
    """Otherwise the circuit needs its shift rule, or its light cone."""
    return not out.shifts and len(out.builder.target.indices) <= 2 * len(obs.wires)


def expectation(obs: Any, out: Readouts) -> Later:
    act = _action(obs, out.builder)
    return _of_each_state(lambda state: jnp.vdot(state, act(state)), out)


def second_moment(obs: Any, out: Readouts) -> Later:
    act = _action(obs, out.builder)

    def squared_norm(state: Any) -> Any:
        image = act(state)
        return jnp.vdot(image, image).real

    return _of_each_state(squared_norm, out)


def _of_each_state(fn: Callable[[Any], Any], out: Readouts) -> Later:
    state = out.state()
    return lambda: jnp.vectorize(fn, signature="(n)->()")(state().astype(complex))


def _action(obs: Any, builder: Builder) -> Action:
    places, count = (
        [builder.target.indices[wire] for wire in obs.wires],
        len(builder.target.indices),
    )
    if (sentence := subclasses.pauli_rep(obs)) is not None:
        return _words(PauliSum.of_sentence(sentence), builder)
    plain = not subclasses.is_redefined(obs)
    if plain and isinstance(obs, qml.ops.SProd):
        base = _action(obs.base, builder)
        return lambda state: as_array(obs.scalar) * base(state)
    if plain and isinstance(obs, qml.ops.Sum):
        words = [part for part in obs.operands if subclasses.pauli_rep(part) is not None]
        others = [part for part in obs.operands if subclasses.pauli_rep(part) is None]
        parts = [_action(part, builder) for part in others]
        if words:
            sums = [PauliSum.of_sentence(part.pauli_rep) for part in words]
            parts.append(_words(PauliSum.total(sums), builder))
        return lambda state: sum(part(state) for part in parts)
    if plain and isinstance(obs, qml.ops.Prod):
        factors = [_action(part, builder) for part in reversed(obs.operands)]
        return lambda state: functools.reduce(lambda x, factor: factor(x), factors, state)
    if plain and isinstance(obs, qml.Projector):
        vector = as_array(obs.data[0])
        if not isinstance(obs, _StateProjector):
            vector = jnp.arange(2 ** len(places)) == vector @ (1 << np.arange(len(places))[::-1])
        return _on_wires(lambda rows: vector[:, None] * (vector.conj() @ rows), places, count)
    if len(places) > matrices.MOST_WIRES + 1:
        raise builder.error(f"{obs.name} acts on too many wires to be measured through its matrix.")
    matrix = matrices.matrix_of(obs, builder)
    return _on_wires(lambda rows: matrix @ rows, places, count)


def _on_wires(act: Action, places: Sequence[int], count: int) -> Action:
    """`act` takes a matrix with a row for each value of these wires."""
    order = sorted(places)
    gaps = np.diff([-1, *order, count]) - 1
    shape = [size for gap in gaps for size in (2 ** int(gap), 2)][:-1]
    axes = [2 * order.index(place) + 1 for place in places]

    def apply(state: Any) -> Any:
        moved = jnp.moveaxis(state.reshape(shape), axes, range(len(axes)))
        image = act(moved.reshape(2 ** len(axes), -1)).reshape(moved.shape)
        return jnp.moveaxis(image, range(len(axes)), axes).ravel()

    return apply


def _words(paulis: PauliSum, builder: Builder) -> Action:
    indices = builder.target.indices
    bits = np.array([1 << len(indices) - 1 - indices[wire] for wire in paulis.wires], np.int32)
    flips, signs = (np.isin(paulis.letters, letters) @ bits for letters in ([1, 2], [2, 3]))
    phases = np.array([1, 1j, -1, -1j])[np.count_nonzero(paulis.letters == 2, axis=1) % 4]

    def apply(state: Any) -> Any:
        # The derivative would otherwise keep a state for each word.
        @jax.checkpoint
        def add(total: Any, word: Any) -> Any:
            flip, sign, weight = word
            source = jnp.arange(len(state), dtype=np.int32) ^ flip
            taken = state.at[source].get(mode="promise_in_bounds", unique_indices=True)
            is_odd = jax.lax.population_count(source & sign) & 1 == 1
            return total + jnp.where(is_odd, -weight, weight) * taken, None

        weights = as_array(paulis.coefficients) * phases
        return jax.lax.scan(add, jnp.zeros_like(state), (flips, signs, weights))[0]

    return apply
