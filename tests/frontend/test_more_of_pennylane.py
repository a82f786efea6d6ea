"""Pauli measurements, dictionaries of counts, `FlipSign`, amplitudes with shots, and cuts."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from pennylane import pauli_measure

import ketjit
from ketjit import qjit
from support import assert_same, qnode, scramble, uneven


@pytest.mark.parametrize("postselect", [None, 1])
def test_a_pauli_measurement_projects(postselect):
    word, seen = qml.Y(2) @ qml.X(0) @ qml.Z(1), qml.X(0) @ qml.Z(2) + qml.Y(1)

    @qnode(3)
    def circuit(wire):
        scramble(range(3))
        bit = pauli_measure("YXZ", [wire, 0, 1], postselect)
        qml.cond(bit, qml.S)(1)
        return qml.expval(bit), qml.expval(seen)

    found = qjit(circuit)(2)
    state = qnode(3)(lambda: [scramble(range(3)), qml.state()][1])()
    word, seen, turn = (qml.matrix(op, range(3)) for op in (word, seen, qml.S(1)))
    even, odd = (state + word @ state) / 2 * (not postselect), turn @ (state - word @ state) / 2
    weights = [np.vdot(x, x).real for x in (even, odd)]
    mean = sum(np.vdot(x, seen @ x).real for x in (even, odd))
    assert_same(found, (weights[1] / sum(weights), mean / sum(weights)))


@pytest.mark.parametrize("shots", [3, (20, 30)])
def test_counts_as_pennylanes_dictionaries(shots):
    @qnode(3, shots=shots)
    def circuit(x):
        qml.RX(x, 0), qml.H(2)
        return (
            qml.counts(wires=[1, 0]),
            qml.counts(wires=[0, 1], all_outcomes=True),
            qml.counts(2 * qml.X(2) @ qml.Z(0), all_outcomes=True),
            qml.counts(qml.Hermitian(np.diag([3.0, 5.0]), 0)),
        )

    compiled = qjit(circuit, counts="dict")
    for x in (np.pi, np.array([0, np.pi])):
        assert jax.tree.leaves_with_path(compiled(x)) == jax.tree.leaves_with_path(circuit(x))


def test_counts_of_many_wires_and_of_measured_bits():
    @qnode(70, shots=100)
    def circuit():
        qml.X(0), qml.H(68), qml.CNOT([68, 69])
        bits = [ketjit.measure(wire) for wire in (0, 1)]
        return qml.counts(wires=[0, 68, 69]), qml.counts(bits), qml.counts(3 * bits[0] + bits[1])

    wires, bits, number = qjit(circuit, counts="dict")()
    assert (list(wires), sum(wires.values())) == (["100", "111"], 100)
    assert (bits, number) == ({"10": 100}, {3: 100})
    wide = qnode(20, shots=5)(lambda: [qml.X(1), qml.counts()][1])
    assert qjit(wide, counts="dict")() == {"01" + "0" * 18: 5}


def test_traced_code_sees_counts_as_arrays():
    circuit = qnode(2, shots=3)(lambda: [qml.X(0), qml.counts()][1])
    assert_same(jax.jit(qjit(circuit, counts="dict"))(), (np.arange(4), 3 * np.eye(4)[2]))
    assert qjit(lambda: (circuit()[1].argmax(), qjit(circuit)()), counts="dict")() == (2, {"10": 3})


def test_flip_sign_of_a_traced_state():
    @qnode(3)
    def circuit(states):
        scramble(range(3))
        ketjit.for_loop(0, 2, 1)(lambda i: qml.FlipSign(states[i], [2, 0]))()
        qml.ctrl(qml.FlipSign, 1)(states[0], [0, 2])
        return qml.state()

    compiled, expected = qjit(circuit), circuit([2, 1])
    assert_same(compiled(np.array([2, 1])), expected)
    assert_same(compiled(np.array([[1, 0], [0, 1]])), expected)
    with pytest.raises(RuntimeError, match="FlipSign must be 2 bits"):
        compiled(np.array([4, 1]))


def test_the_gradient_of_amplitudes_with_shots():
    def circuit(features, x):
        qml.AmplitudeEmbedding(features, [1, 0], normalize=True, pad_with=0)
        qml.CRY(x, [0, 1])
        return qml.expval(qml.X(0) @ qml.Z(1) + qml.X(1)), qml.probs([1])

    def loss(fn):
        return lambda *args: (lambda mean, probs: (mean * probs[..., 0]).sum())(*fn(*args))

    features = jnp.array([[0.0, 0.6, 0.3 + 0.2j], uneven(3)])
    expected = jax.grad(loss(qnode(2)(circuit)), (0, 1))(features, 0.9)
    found = qjit(jax.grad(loss(qnode(2, shots=10**6)(circuit)), (0, 1)), seed=0)(features, 0.9)
    assert_same(found, expected, 0.02)


def test_monte_carlo_cuts():
    def gates(x):
        qml.RX(x, 0), qml.RY(0.5, 1), qml.RX(1.3, 2), qml.CNOT([0, 1]), qml.RX(0.8, 1)
        qml.WireCut(1)
        qml.RX(0.4, 1), qml.CNOT([1, 2]), qml.RY(0.7, 1)

    def parity(bits):
        return -1 if bits.sum() % 2 else 1

    circuit = qnode(2, shots=40_000)(lambda x: [gates(x), qml.sample(wires=[0, 2])][1])
    exact = qnode(3)(lambda x: [gates(x), qml.expval(qml.Z(0) @ qml.Z(2))][1])(0.6)
    estimate = qjit(qml.cut_circuit_mc(circuit, classical_processing_fn=parity), seed=1)(0.6)
    assert_same(estimate, exact, 0.07)
    few = qml.cut_circuit_mc(qml.set_shots(circuit, 4))
    assert qjit(few)(0.6).shape == few(0.6).shape


def test_specs_lead_to_resources_where_they_cannot_answer():
    @qjit
    @qnode(1)
    def circuit():
        qml.RX(jnp.sin(ketjit.measure(0)), 0)
        return qml.probs()

    for compiled in (circuit, qjit(lambda: circuit())):
        with pytest.raises(ValueError, match="resources"):
            qml.specs(compiled)()
