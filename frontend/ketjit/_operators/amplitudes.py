"""`MottonenStatePreparation` of traced amplitudes, with derivatives that hold at zeros.

Its angles are the phases and ratios of amplitudes, so they are singular where one is zero, although
the state that it prepares is not. Here such amplitudes are held still in the angles. A correction
that is the identity in value, and linear in the amplitudes, gives the state its derivative.
"""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import scipy.linalg
from jax.lax import stop_gradient

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder
from ketjit._operators.padding import constant_zeros
from ketjit._primitives import guards
from ketjit._staging.watches import Probe, generic


def decomposition(op: Any, builder: Builder) -> list[Any]:
    """PennyLane's gates, in its order, after the correction if that is needed."""
    target, wires = builder.target, list(op.wires)
    padding = constant_zeros(op.data[0]).reshape(-1, 2 ** len(wires)).all(0)
    state = builder.row(op.data[0], 1)
    state = state.astype(jnp.result_type(state, float))
    # Below this, the derivative of a phase is mostly magnified rounding.
    smallest = 1e-4 if target.single or jnp.finfo(state.dtype).bits < 64 else 1e-7
    is_singular = _SmallAmplitudes(smallest, padding)
    small = is_singular(state)
    name = f"StatePrep or {op.name}" if isinstance(op, qml.MottonenStatePreparation) else op.name
    message = located(
        f"{name} has no derivative here: an amplitude is zero, "
        "where its gates change by a jump, and the result depends on more than the prepared state.",
        builder.site,
    )
    if not target.takes_any_matrix or target.options.watcher:
        state = guards.refuse_derivative(state, small.any(), message)
        return _gates(*_angles(state, small | padding), wires)
    target.edges.note(message, op.data[0], is_singular)
    offsets = generic(state.shape) * np.resize([0.3, -0.3, -0.3], len(state))
    offsets = offsets * (np.exp(1j * generic(state.shape, 1)) if jnp.iscomplexobj(state) else 1)
    displaced = small & target.edges.is_on(Probe.DISPLACED)
    wanted = jnp.where(displaced, target.edges.displaced(state, offsets), state)
    held = small & ~target.edges.is_on(Probe.TRUE_FORMULA)
    turns, phases = _angles(jnp.where(held, state, wanted), held | padding)
    mixers = [qml.Hadamard(wire) for wire in wires]
    diagonal = _hadamard_transform(_undo(turns, phases, wanted / jnp.linalg.norm(wanted)))
    correction = [*mixers, qml.DiagonalQubitUnitary(diagonal, wires), *mixers]
    return [*correction, *_gates(turns, phases, wires)]


def unpreparation(state: Any, wires: list[Any]) -> list[Any]:
    """A few gates for each wire, with as many entries as the state, that take it to |0...0>."""
    numbers = jnp if is_traced(state) else np
    gates, norms = (
        [qml.DiagonalQubitUnitary(numbers.exp(-1j * numbers.angle(state)), wires)],
        abs(state),
    )
    for count in range(len(wires), 0, -1):
        zero, one = norms.reshape(-1, 2).T
        norms, wire = numbers.hypot(zero, one), wires[count - 1]
        phases = numbers.exp(numbers.arctan2(one, zero)[:, None] * np.array([1j, -1j])).ravel()
        turn = qml.DiagonalQubitUnitary(phases, wires[:count])
        gates += [qml.RX(np.pi / 2, wire), turn, qml.RX(-np.pi / 2, wire)]
    return gates


class _SmallAmplitudes:
    def __init__(self, smallest: float, padding: Any) -> None:
        self._smallest, self._padding = smallest, padding

    def __call__(self, state: Any) -> Any:
        return (abs(state) < self._smallest) & ~self._padding


def _holding(fn: Any, held: Any, value: Any, regular: Any) -> Any:
    """`fn(value)`, with no derivative where it is held."""
    return jnp.where(held, fn(stop_gradient(value)), fn(jnp.where(held, regular, value)))


def _angles(state: Any, held: Any) -> tuple[list[Any], Any]:
    """For each wire, its turn about Y for each value of those before it; and all the phases."""
    phases = _holding(jnp.angle, held, state, 1)
    weights = jnp.where(held, stop_gradient(abs(state) ** 2), (state * state.conj()).real)
    turns = []
    while len(weights) > 1:
        norms = _holding(jnp.sqrt, held, weights, 1).reshape(-1, 2)
        weights, held = weights.reshape(-1, 2).sum(1), held.reshape(-1, 2).all(1)
        turns.append(2 * _holding(lambda x: jnp.arctan2(x[1], x[0]), held, norms.T, 1))
    return turns[::-1], phases


def _undo(turns: list[Any], phases: Any, state: Any) -> Any:
    """The inverse of the gates, applied to a state."""
    state = state * jnp.exp(-1j * phases)
    for angles in reversed(turns):
        zero, one = jnp.unstack(state.reshape(len(angles), 2, -1), axis=1)
        cos, sin = jnp.cos(angles / 2)[:, None], jnp.sin(angles / 2)[:, None]
        state = jnp.stack([cos * zero + sin * one, cos * one - sin * zero], 1).ravel()
    return state


@functools.cache
def _signs(size: int) -> np.ndarray:
    return scipy.linalg.hadamard(size, float)


def _hadamard_transform(vector: Any) -> Any:
    """Not normalised. Two products with small matrices, so that XLA sees few ops."""
    rows = 1 << (len(vector).bit_length() - 1) // 2
    return (_signs(rows) @ vector.reshape(rows, -1) @ _signs(len(vector) // rows)).ravel()


def _multiplexed(rotation: Any, angles: Any, wires: list[Any]) -> list[Any]:
    """Turns the last wire by the angle that the others select, in the order of a Gray code."""
    *controls, wire = wires
    codes = np.arange(len(angles)) ^ np.arange(len(angles)) >> 1
    steps = jnp.unstack(_hadamard_transform(angles)[codes] / len(angles))
    gates = []
    for step, flipped in zip(steps, codes ^ np.roll(codes, -1)):
        gates.append(rotation(step, wire))
        gates += [qml.CNOT([controls[-int(flipped).bit_length()], wire])] if controls else []
    return gates


def _gates(turns: list[Any], phases: Any, wires: list[Any]) -> list[Any]:
    gates = [g for k, x in enumerate(turns) for g in _multiplexed(qml.RY, x, wires[: k + 1])]
    return [*gates, *phase_gates(phases, wires)]


def phase_gates(phases: Any, wires: list[Any]) -> list[Any]:
    """They give each basis state its phase."""
    gates = []
    for k in range(len(wires)):
        means = phases.reshape(2**k, 2, -1).mean(2)
        gates += _multiplexed(qml.RZ, means[:, 1] - means[:, 0], wires[: k + 1])
    return [*gates, qml.GlobalPhase(-phases.mean())]
