"""The superoperators of channels: the sum of kron(K, conj(K)) over the Kraus matrices K.

PennyLane's Kraus matrices hold the square roots of probabilities, which have no derivative at 0.
The closed forms here hold the probabilities themselves.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._operators import formulas
from ketjit._primitives import guards
from ketjit._staging.watches import Probe
from ketjit_mlir.gates import PAULI_LETTERS, PAULI_MATRICES

_MOST_WIRES = 5
_ROUNDING = 1e-7
# An exact result is a polynomial in a probability, so differences may step this far outside.
_ROOM_FOR_DIFFERENCES = 5e-4


def superoperator(op: Any, builder: Builder) -> Any:
    size = 2 ** len(op.wires)
    if len(op.wires) > _MOST_WIRES:
        raise builder.error(f"{op.name} acts on more than {_MOST_WIRES} wires.")
    for value in op.data:
        builder.target.edges.noise.add(value, builder.target.edges.bodies)
    if isinstance(op, qml.QubitDensityMatrix):
        return builder.row(op.data[0], 2).reshape(-1, 1) * np.eye(size).ravel()
    form = _CLOSED_FORMS.get(subclasses.library_class(op))
    if form is None or subclasses.overrides(op, "kraus_matrices", "compute_kraus_matrices"):
        op = copies.with_numpy_constants(op)
        kraus = as_array(list(map(as_array, formulas.checked(op.kraus_matrices, op, builder))))
        builder.require_qubits(op, kraus)
        products = kraus[:, :, None, :, None] * kraus.conj()[:, None, :, None, :]
        return products.sum(0).reshape(size**2, size**2)
    # One strength mostly serves many channels. The entry keeps the tracers, and so their ids.
    data = [builder.row(value, 0) for value in op.data]
    identities = [id(x) if is_traced(x) else complex(x) for x in data]
    key = form, builder.site, tuple(op.hyperparameters.get("operators", ())), *identities
    if key not in builder.channels:
        builder.channels[key] = data, form(_Channel(op, builder), *data)
    return builder.channels[key][1]


class _Channel:
    def __init__(self, op: Any, builder: Builder) -> None:
        self.op, self._builder = op, builder

    def require(self, value: Any, fault: Any, wanted: str) -> Any:
        """The value, unless there is a fault. NaN is none."""
        message = located(f"{self.op.name} needs {wanted}.", self._builder.site)
        if is_traced(fault):
            return guards.refuse(value, fault, message)
        if fault:
            raise ValueError(message)
        return value

    def probability(self, value: Any, name: str = "a strength") -> Any:
        slack = _ROOM_FOR_DIFFERENCES if self._builder.target.exact else _ROUNDING
        slack *= is_traced(value)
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
        target.edges.note(located(message, self._builder.site), gamma, _is_full)
        probed = jnp.where(target.edges.is_on(Probe.TRUE_FORMULA), target.edges.displaced(rest), 0)
        return jnp.where(at_edge, probed, root)


def _is_full(gamma: Any) -> Any:
    return gamma.real >= 1


_DOWN, _UP = np.outer([1, 0, 0, -1], [0, 0, 0, 1]), np.outer([-1, 0, 0, 1], [1, 0, 0, 0])


def _relaxation(down: Any, up: Any, coherence: Any) -> Any:
    """1 turns into 0 with the probability `down`, and 0 into 1 with `up`."""
    return np.diag([1.0, 0, 0, 1]) + down * _DOWN + up * _UP + coherence * np.diag([0.0, 1, 1, 0])


@functools.lru_cache(maxsize=64)
def _mixture(*words: str) -> np.ndarray:
    matrices = [
        functools.reduce(np.kron, PAULI_MATRICES[list(map(PAULI_LETTERS.index, word))])
        for word in words
    ]
    return np.mean([np.kron(matrix, matrix.conj()).real for matrix in matrices], 0)


def _pauli_errors(channel: _Channel, p: Any, words: tuple[str, ...] = ()) -> Any:
    mixture = _mixture(*(words or ["".join(channel.op.hyperparameters["operators"])]))
    identity = np.eye(len(mixture))
    return identity + channel.probability(p) * (mixture - identity)


def _damping(channel: _Channel, gamma: Any, p: Any = np.zeros(())) -> Any:  # noqa: B008
    rate, excited = channel.probability(gamma), channel.probability(p, "a probability p")
    return _relaxation((1 - excited) * rate, excited * rate, channel.coherence(gamma))


def _phase_damping(channel: _Channel, gamma: Any) -> Any:
    return _relaxation(0 * channel.probability(gamma), 0, channel.coherence(gamma))


def _reset(channel: _Channel, p0: Any, p1: Any) -> Any:
    p0, p1 = channel.probability(p0), channel.probability(p1)
    return _relaxation(p0, p1, 1 - channel.probability(as_array(p0 + p1), "p0 + p1"))


def _thermal(channel: _Channel, pe: Any, t1: Any, t2: Any, tg: Any) -> Any:
    pe = channel.probability(pe, "a population pe")
    slack = _ROOM_FOR_DIFFERENCES * any(map(is_traced, (t1, t2, tg)))
    fault = (t1 <= 0) | (t2 <= 0) | (t2 > 2 * t1 * (1 + slack)) | (tg / t2 < -slack)
    tg = channel.require(1.0 * tg, fault, "times with 0 < t2 <= 2 t1 and tg >= 0")
    numbers = jnp if any(map(is_traced, (t1, t2, tg))) else np
    reset = -numbers.expm1(-tg / t1)
    return _relaxation((1 - pe) * reset, pe * reset, numbers.exp(-tg / t2))


_CLOSED_FORMS: dict[type, Callable[..., Any]] = {
    qml.BitFlip: functools.partial(_pauli_errors, words=("X",)),
    qml.PhaseFlip: functools.partial(_pauli_errors, words=("Z",)),
    qml.DepolarizingChannel: functools.partial(_pauli_errors, words=("X", "Y", "Z")),
    qml.PauliError: _pauli_errors,
    qml.AmplitudeDamping: _damping,
    qml.GeneralizedAmplitudeDamping: _damping,
    qml.PhaseDamping: _phase_damping,
    qml.ResetError: _reset,
    qml.ThermalRelaxationError: _thermal,
}
