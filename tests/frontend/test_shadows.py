"""Classical shadows, against the exact distribution of the outcomes in each basis."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from support import assert_same, qnode, scramble


def entangle(x):
    scramble(range(6))
    qml.RX(x, 1)


def measure_midway(x):
    entangle(x)
    qml.cond(qml.measure(2), qml.RY)(1.0, 1)


def damp(x):
    entangle(x)
    qml.AmplitudeDamping(0.4, 3)


@pytest.mark.parametrize(
    ("body", "name", "wires", "shots", "options"),
    [
        (entangle, "default.qubit", [3, 1], 4000, {}),
        (entangle, "lightning.qubit", [5, 0, 2, 3, 1], 3001, {}),
        (measure_midway, "default.qubit", [5, 0, 4, 3, 1], 1000, {}),
        (damp, "default.mixed", [3, 1], 4000, {}),
        (damp, "default.qubit", [3, 1], 3000, {}),
        (entangle, "default.qubit", [3, 1], 3000, {"builtin_devices": False}),
    ],
)
def test_outcomes_follow_the_state(body, name, wires, shots, options):
    device = qml.device(name, wires=7, seed=3)
    circuit = qml.QNode(lambda x: [body(x), qml.classical_shadow(wires, seed=5)][1], device)
    found = qjit(qml.set_shots(circuit, shots), **options)(0.7)
    bits, recipes = np.asarray(found)
    assert found.dtype == np.int8
    assert_same(recipes, np.random.RandomState(5).randint(0, 3, (shots, len(wires))))
    words = [dict(zip(wires[-2:], x)) for x in itertools.product("IXYZ", repeat=2)][1:]
    terms = [qml.pauli.PauliWord(word).operation() for word in words]
    reference = qnode(6, "default.mixed" if body is damp else "default.qubit")
    exact = reference(lambda: [body(0.7), list(map(qml.expval, terms))][1])()
    estimates = qml.ClassicalShadow(bits, recipes, wires).expval(terms)
    assert_same(estimates, np.array(exact), 4 * 3 / shots**0.5)


def test_the_noise_of_a_target_reaches_a_shadow_and_a_key_repeats_it():
    device = qml.device("default.qubit", wires=1, seed=jax.random.key(0))
    circuit = qml.QNode(lambda: [qml.X(0), qml.shadow_expval(qml.Z(0))][1], device, shots=3000)
    noisy = qml.noise.insert(circuit, qml.BitFlip, 0.25, position="start")
    compiled = qjit(noisy, target=ketjit.Target(["RZ", "SX", "CZ"]))
    assert compiled() == compiled() == pytest.approx(-0.5, abs=0.12)


def test_a_wide_circuit_takes_a_batch_of_runs():
    @qjit(seed=1)
    @qnode(40, shots=8)
    def circuit():
        qml.X(30), qml.H(7), qml.S(7)
        return qml.classical_shadow([30, 7], seed=2)

    bits, recipes = circuit()
    assert set(bits[recipes[:, 0] == 2, 0].tolist()) == {1}
    assert set(bits[recipes[:, 1] == 1, 1].tolist()) == {0}


def test_without_a_seed_each_call_and_each_element_has_its_own_bases():
    @qnode(1, shots=(40, 50))
    def circuit(x):
        qml.RX(x, 0)
        return qml.expval(qml.Z(0)), qml.classical_shadow([0])

    for compiled in (qjit(circuit), qjit(jax.vmap(circuit))):
        (means, first), (_, second) = compiled(jnp.array([0, np.pi]))
        assert (first.shape, second.shape, means.tolist()) == (
            (2, 2, 40, 1),
            (2, 2, 50, 1),
            [1, -1],
        )
        assert [set(bits[recipes == 2].tolist()) for bits, recipes in first] == [{0}, {1}]
        assert (first[0, 1] != first[1, 1]).any()
        assert (compiled(jnp.array([0, np.pi]))[0][1][:, 1] != first[:, 1]).any()


def test_estimates_and_their_derivatives():
    def circuit(x):
        qml.RY(x, 0), qml.CNOT([0, 1])
        return qml.shadow_expval([2 * qml.Z(0) + 1.0, qml.Y(0) @ qml.Y(1)], k=3)

    sampled, xs = qnode(2, shots=30_000)(circuit), jnp.array([0.4, 2.0])
    values, slopes = qjit(lambda: (sampled(xs), ketjit.jacobian(sampled)(0.4)), seed=0)()
    assert_same(values, np.stack([2 * np.cos(xs) + 1, -np.sin(xs)], 1), 0.08)
    assert_same(slopes, np.array([-2 * np.sin(0.4), -np.cos(0.4)]), 0.04)


def test_the_median_of_means_is_pennylanes():
    @qnode(2, shots=20)
    def circuit():  # Only the recipes decide the estimate of an eigenstate.
        qml.X(0), qml.H(1)
        return qml.shadow_expval(qml.Z(0) @ qml.X(1) + 0.5 * qml.X(1), k=3, seed=7)

    assert_same(qjit(circuit)(), circuit())


def test_what_a_shadow_refuses():
    circuit = qnode(1)(lambda x: [qml.RX(x, 0), qml.classical_shadow([0])][1])
    with pytest.raises(ketjit.CompileError, match=r"test_shadows.py:\d+: .*needs shots"):
        qjit(circuit)(0.1)
    with pytest.raises(ketjit.DifferentiableCompileError, match="classical shadow"):
        qjit(ketjit.grad(lambda x: qml.set_shots(circuit, 5)(x).mean(dtype=float)))(0.1)


@pytest.mark.parametrize("simulator", [None, "density"])
def test_wires_that_only_the_shadow_names(simulator):
    circuit = qnode(None, shots=12)(lambda: [qml.X(3), qml.classical_shadow(range(5), seed=1)][1])
    bits, recipes = qjit(circuit, simulator=simulator)()
    assert_same(bits[recipes == 2], np.tile(np.eye(5)[3], (12, 1))[recipes == 2])
