"""Every operator and template of PennyLane, against `default.qubit`'s whole state."""

import jax
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit_mlir.gates import GATES
from support import assert_compiles_faithfully, assert_same, qnode, scramble, uneven
from support.operators import CASES


@pytest.mark.parametrize("name", CASES)
def test_operator_gives_the_state_of_default_qubit(name):
    make, params, traced, fresh = CASES[name]

    @qnode(8)
    def circuit(*params):
        if not fresh:
            scramble(range(8))
        make(*params)
        return qml.state()

    expected = circuit(*params)
    assert_same(ketjit.qjit(lambda: circuit(*params))(), expected)
    if traced and any(map(np.size, params)):
        assert_same(ketjit.qjit(circuit)(*params), expected, atol=1e-9)


@pytest.mark.parametrize("name", [name for name, gate in GATES.items() if gate.has_angle])
@pytest.mark.parametrize("controls", [[], [6]])
def test_shift_rule_equals_backpropagation(name, controls):
    make, (x,), *_ = CASES[name]

    def circuit(x):
        scramble(range(7))
        (qml.ctrl(make, controls) if controls else make)(x)
        scramble(range(7), seed=1)
        return qml.expval(qml.X(6) @ qml.Y(3) + qml.Z(0) @ qml.X(4))

    shifted = ketjit.qjit(ketjit.grad(qnode(7, diff_method="parameter-shift")(circuit)))
    assert_same(shifted(x), qml.grad(qnode(7)(circuit))(qml.numpy.array(x)))


@pytest.mark.parametrize(
    "name", ["StatePrep late", "QubitUnitary", "Evolution", "Prod", "QFT", "Rot", "BasisState"]
)
def test_operator_under_adjoint_and_ctrl(name):
    make, params, *_ = CASES[name]

    @qnode(7)
    def circuit(*params):
        scramble(range(7))
        qml.ctrl(qml.adjoint(make), 6, control_values=[0])(*params)
        return qml.state()

    assert_compiles_faithfully(circuit, *params)


@pytest.mark.parametrize(
    ("prepare", "good", "bad", "message"),
    [
        (qml.StatePrep, [0, 1.0, 0, 0], [0, 1.0, 1, 0], "normalised"),
        (qml.BasisState, [0, 1.0], [0.5, 1], "0 or 1"),
        (qml.BasisEmbedding, [0, 1], [0, 2], "0 or 1"),
    ],
)
@pytest.mark.parametrize("used", [False, True])
def test_a_bad_input_state_is_a_fault(prepare, good, bad, message, used):
    @ketjit.qjit
    @qnode(2)
    def circuit(state):
        if used:
            qml.Z(0)
        prepare(state, [0, 1])
        return qml.probs()

    with pytest.raises(RuntimeError, match=rf"test_operators.py:\d+: .*{message}"):
        circuit(np.array(bad))
    assert_same(circuit(np.array(good)), np.eye(4)[1])


def test_traced_exponent_of_a_gate():
    @qnode(2)
    def circuit(z):
        scramble(range(2))
        qml.pow(qml.X(0), z)
        qml.pow(qml.CZ([0, 1]), z)
        return qml.state()

    assert_compiles_faithfully(circuit, 0.37)


def test_own_operator_with_only_a_matrix_has_a_gradient():
    class Tilt(qml.operation.Operation):
        num_wires = 1

        @staticmethod
        def compute_matrix(x):
            return qml.RY.compute_matrix(3 * x)

    circuit = qnode(1)(lambda x: [Tilt(x, 0), qml.expval(qml.Z(0))][1])
    assert_same(ketjit.qjit(ketjit.grad(circuit))(0.4), -3 * np.sin(1.2))


def test_operator_without_a_decomposition_is_refused_with_its_line():
    class Mystery(qml.operation.Operation):
        pass

    @qnode(1)
    def circuit():
        Mystery(0)
        return qml.state()

    with pytest.raises(ketjit.CompileError, match=r"test_operators.py:\d+: Mystery has no decomp"):
        ketjit.qjit(circuit)()


@pytest.mark.parametrize(
    "apply",
    [
        lambda x: qml.CRX(x[:, 0], [1, 0]),
        lambda x: qml.Rot(x[:, 0], 0.3, x[:, 1], 1),
        lambda x: qml.AngleEmbedding(x[:, :2], [1, 0]),
        lambda x: qml.AmplitudeEmbedding(x, [2, 3], normalize=True),
        lambda x: qml.QubitUnitary(qml.RX.compute_matrix(x[:, 0]), 0),
        lambda x: qml.RX(np.arange(5.0), 0),
        lambda x: ketjit.for_loop(0, 2, 1)(lambda i: qml.RX(x[:, i], i))(),
        lambda x: ketjit.cond(x[0, 0] > 0)(lambda: qml.RX(x[:, 1], 1))(),
    ],
)
def test_parameter_broadcasting(apply):
    @qnode(4)
    def circuit(x):
        scramble(range(2))
        apply(x)
        return qml.expval(qml.Y(0) @ qml.Z(2)), qml.probs([3, 1]), qml.state()

    x = jax.numpy.array(uneven(5, 4))
    assert_compiles_faithfully(circuit, x)
    loss = jax.grad(lambda x: circuit(x)[0] @ np.arange(5.0))
    assert_compiles_faithfully(loss, x)


@pytest.mark.parametrize(
    ("prepare", "state"),
    [(qml.MottonenStatePreparation, np.array([0.6, 0.8])), (qml.QubitDensityMatrix, np.eye(2) / 2)],
)
def test_every_preparation_needs_a_normalised_state(prepare, state):
    circuit = qnode(1, "default.mixed")(lambda state: (prepare(state, 0), qml.probs())[1])
    compiled = ketjit.qjit(circuit)
    assert_same(compiled(state), circuit(state))
    with pytest.raises(jax.errors.JaxRuntimeError, match="needs a normalised state"):
        compiled(2 * state)
