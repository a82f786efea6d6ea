import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from support import assert_compiles_faithfully, assert_same, differences, qnode, scramble

CHANNELS = {
    "AmplitudeDamping": lambda p: qml.AmplitudeDamping(p, 1),
    "GeneralizedAmplitudeDamping": lambda p: qml.GeneralizedAmplitudeDamping(p, 2 * p, 1),
    "PhaseDamping": lambda p: qml.PhaseDamping(p, 1),
    "DepolarizingChannel": lambda p: qml.DepolarizingChannel(p, 1),
    "BitFlip": lambda p: qml.BitFlip(p, 1),
    "PhaseFlip": lambda p: qml.PhaseFlip(p, 1),
    "ResetError": lambda p: qml.ResetError(p, p / 2, 1),
    "PauliError": lambda p: qml.PauliError("XY", p, [2, 0]),
    "ThermalRelaxationError": lambda p: qml.ThermalRelaxationError(p, 1.2, 1.3, p, 1),
    "QubitChannel": lambda p: qml.QubitChannel(
        [0.6 * qml.CY.compute_matrix(), 0.8 * np.eye(4)], [2, 0]
    ),
}


def test_every_channel_of_pennylane_is_covered():
    classes = (cls for _, cls in inspect.getmembers(qml.ops.channel, inspect.isclass))
    assert {c.__name__ for c in classes if c.__module__ == qml.ops.channel.__name__} == set(
        CHANNELS
    )


@pytest.mark.parametrize("name", CHANNELS)
def test_channel_and_its_derivatives_equal_default_mixed(name):
    @qnode(3, "default.mixed")
    def circuit(x, p):
        scramble(range(3))
        qml.RX(x, 1)
        CHANNELS[name](p)
        qml.CRY(x, [1, 0])
        return qml.expval(qml.X(0) @ qml.Y(1) + qml.Z(2)), qml.purity([0, 1])

    values, slopes = ketjit.qjit(lambda *x: (circuit(*x), jax.jacrev(circuit, (0, 1))(*x)))(
        0.4, 0.2
    )
    assert_same(values, circuit(0.4, 0.2))
    by_angle, _ = differences(lambda t: circuit(0.4 + t, 0.2))
    by_strength, _ = differences(lambda t: circuit(0.4, 0.2 + t), step=5e-4)
    assert_same(slopes, tuple(zip(by_angle, by_strength)))


def test_a_mixed_input_state():
    @qnode(3, "default.mixed")
    def circuit(p):
        qml.QubitDensityMatrix(p * np.eye(4) / 4 + (1 - p) * np.full((4, 4), 0.25), [2, 0])
        qml.CRX(0.3, [0, 1])
        return qml.state()

    assert_compiles_faithfully(circuit, 0.3)


def test_readout_error_flips_each_measured_bit():
    @qml.qnode(qml.device("default.mixed", wires=2, readout_prob=0.1))
    def circuit(x):
        qml.RY(x, 0)
        words = qml.expval(qml.X(0) @ qml.Z(1)), qml.var(qml.Z(0)), qml.expval(qml.H(1))
        return *words, qml.probs([1]), qml.probs(op=qml.X(0))

    def exact(x):
        words = 0.64 * jnp.sin(x), 1 - 0.64 * jnp.cos(x) ** 2, 0.8 * 0.5**0.5
        return *words, jnp.array([0.9, 0.1]), 0.5 + 0.4 * jnp.sin(x) * jnp.array([1, -1])

    assert_same(ketjit.qjit(circuit)(0.4), exact(0.4))
    assert_same(ketjit.qjit(jax.jacrev(circuit))(0.4), jax.jacrev(exact)(0.4))
