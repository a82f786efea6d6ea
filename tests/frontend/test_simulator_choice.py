"""`qjit(simulator=...)`, and one body of tests for every simulator that declares a feature."""

import jax
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from ketjit_mlir.simulators import BUILT_IN, Feature
from support import assert_same, qnode, scramble

GENERAL = {name: simulator for name, simulator in BUILT_IN.items() if simulator.is_general}


def having(feature):
    names = [name for name, simulator in GENERAL.items() if feature in simulator.features]
    return pytest.mark.parametrize("simulator", names)


def noisy(x, p=0.2):
    qml.RX(x, 0)
    qml.CNOT([0, 1])
    qml.BitFlip(p, 1)
    qml.AmplitudeDamping(0.3, 2)
    return qml.expval(qml.Z(1))


@having(Feature.ADJOINT_SWEEP)
def test_values_and_derivatives(simulator):
    @qnode(3, "default.mixed")
    def circuit(x):
        scramble(range(3))
        qml.IsingXY(x, [0, 2])
        return qml.expval(qml.Y(0) @ qml.X(2)), qml.probs([2, 1]), qml.state()

    both = lambda x: jax.jvp(circuit, [x], [1.0])  # noqa: E731
    compiled = qjit(both, simulator=simulator)
    assert_same(compiled(0.4), both(0.4))
    assert compiled.resources(0.4).simulator == simulator


@having(Feature.CHANNELS)
@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_noise(simulator, device):
    found = qjit(qnode(3, device, shots=100_000)(noisy), simulator=simulator, seed=1)(0.4)
    assert abs(found - 0.6 * np.cos(0.4)) < 0.012


@having(Feature.SNAPSHOTS)
def test_feedback(simulator):
    @qnode(2)
    def circuit(x):
        qml.RX(x, 0)
        qml.cond(qml.measure(0), qml.RY)(0.9, 1)
        return qml.expval(qml.X(1))

    assert_same(qjit(circuit, simulator=simulator)(0.4), np.sin(0.2) ** 2 * np.sin(0.9))


@having(Feature(0))
def test_the_state_is_what_the_device_gives(simulator):
    for device in ("default.qubit", "default.mixed"):
        circuit = qnode(2, device)(lambda: (scramble(range(2)), qml.state())[1])
        if device == "default.mixed" or Feature.AMPLITUDES in BUILT_IN[simulator].features:
            assert_same(qjit(circuit, simulator=simulator)(), circuit())
        else:
            with pytest.raises(ketjit.CompileError, match=r"choice.py:\d+: .*cannot run qml.state"):
                qjit(circuit, simulator=simulator)()


def test_a_density_matrix_is_chosen_only_for_noise():
    found = qjit(qnode(3, "default.mixed")(noisy)).resources(0.4)
    assert found.simulator == "density" and "BitFlip at" in found.reason
    assert found.gates["BitFlip"] == 1
    clean = qnode(20, "default.mixed")(lambda: (scramble(range(20)), qml.expval(qml.Z(19)))[1])
    found = qjit(clean).resources()
    assert (found.simulator, found.state_bytes) == ("statevector", 16 << 20)


def test_a_forced_simulator_names_what_it_cannot_run():
    with pytest.raises(ketjit.CompileError, match=r"choice.py:\d+: .*channel BitFlip.*'density'"):
        qjit(qnode(3, "default.mixed")(noisy), simulator="statevector")(0.4)
    with pytest.raises(ValueError, match=r"statevector.*density"):
        qjit(noisy, simulator="abacus")
    with pytest.raises(ketjit.CompileError, match=r"reference\.qubit"):
        qjit(qnode(1, "reference.qubit")(qml.probs), simulator="density")()
