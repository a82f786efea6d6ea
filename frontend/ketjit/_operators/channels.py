"""Turns channels into rows of the gate table.

PennyLane's Kraus matrices hold the square roots of probabilities, which have no derivative at 0.
The rows with closed forms take the probabilities themselves. Any other channel is its
superoperator: the sum of kron(K, conj(K)) over its Kraus matrices K.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.tracing_state import room_for_differences
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._operators import formulas
from ketjit._primitives import guards
from ketjit._staging.watches import Probe
from ketjit_mlir.dialects.attributes import Ref
from ketjit_mlir.gates import MOST_CHANNEL_WIRES, PAULI_LETTERS

_ROUNDING = 1e-7


def row_of(op: Any, builder: Builder) -> tuple[str, tuple[Ref, ...], tuple[int, ...]]:
    """The name of the row, its parameters and its digits."""
    size = 2 ** len(op.wires)
    if len(op.wires) > MOST_CHANNEL_WIRES:
        raise builder.error(f"{op.name} acts on more than {MOST_CHANNEL_WIRES} wires.")
    for value in op.data:
        builder.target.edges.noise.add(value, builder.target.edges.bodies)
    if isinstance(op, qml.QubitDensityMatrix):
        entries = builder.row(op.data[0], 2).reshape(-1, 1) * np.eye(size).ravel()
        return "QubitDensityMatrix", (builder.complex(entries),), ()
    form = _CLOSED_FORMS.get(subclasses.library_class(op))
    if form is None or subclasses.overrides(op, "kraus_matrices", "compute_kraus_matrices"):
        op = copies.with_numpy_constants(op)
        if isinstance(op, qml.QubitChannel):
            formulas.check_origins(op, builder)
        kraus = as_array(list(map(as_array, formulas.checked(op.kraus_matrices, op, builder))))
        builder.require_qubits(op, kraus)
        products = kraus[:, :, None, :, None] * kraus.conj()[:, None, :, None, :]
        return "QubitChannel", (builder.complex(products.sum(0).reshape(size**2, size**2)),), ()
    # One strength mostly serves many channels. The entry keeps the tracers, and so their ids.
    data = [builder.row(value, 0) for value in op.data]
    identities = [id(x) if is_traced(x) else complex(x) for x in data]
    key = form, builder.site, *identities
    if key not in builder.channels:
        builder.channels[key] = data, form(_Channel(op, builder), *data)
    digits = tuple(map(PAULI_LETTERS.index, "".join(op.hyperparameters.get("operators", ""))))
    strengths = tuple(map(builder.real, builder.channels[key][1]))
    return subclasses.library_class(op).__name__, strengths, digits


class _Channel:
    def __init__(self, op: Any, builder: Builder) -> None:
        self.op, self._builder = op, builder

    @property
    def slack(self) -> float:
        """An exact result is a polynomial in a probability, so differences may step outside."""
        target = self._builder.target
        return _ROUNDING + (room_for_differences(target.single) if target.exact else 0)

    def require(self, value: Any, fault: Any, wanted: str) -> Any:
        """The value, unless there is a fault. NaN is none."""
        message = located(f"{self.op.name} needs {wanted}.", self._builder.site)
        if is_traced(fault):
            return guards.refuse(value, fault, message)
        if fault:
            raise ValueError(message)
        return value

    def probability(self, value: Any, name: str = "a strength") -> Any:
        slack = self.slack if is_traced(value) else 0
        value = value.real.astype(float)
        return self.require(value, (value < -slack) | (value > 1 + slack), f"{name} in [0, 1]")

    def coherence(self, gamma: Any) -> Any:
        """sqrt(1 - gamma)."""
        if not is_traced(gamma):
            return np.sqrt(1 - gamma.real)
        rest = self.require(1.0 - gamma.real, gamma.real > 1 + _ROUNDING, "a strength in [0, 1]")
        at_edge, target = _is_full(gamma), self._builder.target
        root = jnp.sqrt(jnp.where(at_edge, 1, rest))
        if not target.exact:  # No strength has a derivative there.
            return jnp.where(at_edge, 0, root)
        message = (
            f"{self.op.name} leaves sqrt(1 - gamma) of a coherence on which the result depends, so "
            "the derivative cannot be taken at strength 1."
        )
        target.edges.note(located(message, self._builder.site), gamma, _is_full, is_steep=True)
        probed = jnp.where(target.edges.is_on(Probe.TRUE_FORMULA), target.edges.displaced(rest), 0)
        return jnp.where(at_edge, probed, root)


def _is_full(gamma: Any) -> Any:
    return gamma.real >= 1


# Each gives the strengths of its row.
def _flip(channel: _Channel, p: Any) -> list[Any]:
    return [channel.probability(p)]


def _damping(channel: _Channel, gamma: Any) -> list[Any]:
    return [channel.probability(gamma), channel.coherence(gamma)]


def _generalised_damping(channel: _Channel, gamma: Any, p: Any) -> list[Any]:
    rate, excited = channel.probability(gamma), channel.probability(p, "a probability p")
    return [(1 - excited) * rate, excited * rate, channel.coherence(gamma)]


def _phase_damping(channel: _Channel, gamma: Any) -> list[Any]:
    return [0 * channel.probability(gamma) + channel.coherence(gamma)]


def _reset(channel: _Channel, p0: Any, p1: Any) -> list[Any]:
    p0, p1 = channel.probability(p0), channel.probability(p1)
    return [p0 + 0 * channel.probability(as_array(p0 + p1), "p0 + p1"), p1]


def _thermal(channel: _Channel, pe: Any, t1: Any, t2: Any, tg: Any) -> list[Any]:
    pe = channel.probability(pe, "a population pe")
    slack = channel.slack if any(map(is_traced, (t1, t2, tg))) else 0
    fault = (t1 <= 0) | (t2 <= 0) | (t2 > 2 * t1 * (1 + slack)) | (tg / t2 < -slack)
    tg = channel.require(1.0 * tg, fault, "times with 0 < t2 <= 2 t1 and tg >= 0")
    numbers = jnp if any(map(is_traced, (t1, t2, tg))) else np
    reset = -numbers.expm1(-tg / t1)
    return [(1 - pe) * reset, pe * reset, numbers.exp(-tg / t2)]


_CLOSED_FORMS: dict[type, Callable[..., list[Any]]] = {
    **dict.fromkeys([qml.BitFlip, qml.PhaseFlip, qml.DepolarizingChannel, qml.PauliError], _flip),
    qml.AmplitudeDamping: _damping,
    qml.GeneralizedAmplitudeDamping: _generalised_damping,
    qml.PhaseDamping: _phase_damping,
    qml.ResetError: _reset,
    qml.ThermalRelaxationError: _thermal,
}
