"""Inputs whose naive forms are far larger than they are. Any such form would exhaust the memory."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import CompileError, grad, qjit
from support import (
    assert_derivatives,
    assert_same,
    qnode,
    scramble,
    uneven,
    with_two_derivatives,
)


def random_sum(terms, wires, letters="IXYZ"):
    rng = np.random.default_rng(0)
    words = [
        qml.pauli.PauliWord(dict(enumerate(row)))
        for row in rng.choice(list(letters), (terms, wires)).tolist()
    ]
    return qml.pauli.PauliSentence(zip(words, rng.normal(size=terms) / terms**0.5))


def ansatz(x, wires):
    scramble(range(wires))
    qml.IsingXY(x, [0, wires - 1])


def state_of(x, wires):
    return qnode(wires)(lambda: (ansatz(x, wires), qml.state())[1])()


def variance(matrix, state):
    image = matrix @ state
    return np.vdot(image, image).real - np.vdot(state, image).real ** 2


@pytest.mark.parametrize(
    ("terms", "wires", "name"), [(3000, 8, "default.qubit"), (300, 5, "default.mixed")]
)
def test_the_variance_of_many_terms(terms, wires, name):
    sentence = random_sum(terms, wires)
    observable, matrix = sentence.operation(), sentence.to_mat(range(wires))
    circuit = qnode(wires, name)(lambda x: (ansatz(x, wires), qml.var(observable))[1])
    found = with_two_derivatives(circuit)(0.4)
    assert_derivatives(found, lambda t: variance(matrix, state_of(0.4 + t, wires)))


def test_the_variance_of_many_terms_in_a_batch_and_after_a_measurement():
    observable = random_sum(100, 4).operation()

    @qnode(["a", 2, 0, 3, 1])
    def circuit(x, measures=False):
        ansatz(x, 4)
        if measures:
            qml.cond(qml.measure(0), qml.X)(1)
        return qml.var(observable)

    assert_same(qjit(circuit)(uneven(3)), np.array([circuit(x) for x in uneven(3)]))
    branching = qnode(5)(circuit.func)
    assert_same(qjit(lambda: branching(0.4, True))(), branching(0.4, True))


def test_the_variance_of_too_many_terms_for_shots_is_refused():
    observable = random_sum(2100, 12).operation()
    with pytest.raises(CompileError, match="the variance of 2,100 Pauli words"):
        qjit(qnode(12, shots=10)(lambda: qml.var(observable)))()


def test_a_projector_on_a_wide_state():
    order, wanted = [3, *range(4, 16), 0], uneven(2**14) * np.exp(1j * uneven(2**14, seed=1))
    wanted /= np.linalg.norm(wanted)

    @qnode(16)
    def circuit(x, state):
        ansatz(x, 16)
        projector = qml.Projector(state, order)
        return qml.expval(projector), qml.var(projector), qml.expval(2 * projector + qml.Z(1))

    rows = np.moveaxis(state_of(0.4, 16).reshape([2] * 16), order, range(14)).reshape(2**14, 4)
    p = np.linalg.norm(wanted.conj() @ rows) ** 2
    z = np.sum(abs(rows[:, :2]) ** 2 - abs(rows[:, 2:]) ** 2)
    assert_same(qjit(circuit)(0.4, wanted), (p, p - p**2, 2 * p + z))
    with pytest.raises(CompileError, match="too many"):
        qjit(lambda: qml.set_shots(circuit, 10)(0.4, wanted))()


@pytest.mark.parametrize("wires", [9, 14])
def test_a_projector_on_a_wide_state_is_real_and_takes_shots(wires):
    wanted = state_of(1.9, wires)
    p = abs(np.vdot(wanted, state_of(0.4, wires))) ** 2

    @qnode(wires)
    def circuit(x):
        ansatz(x, wires)
        projector = qml.Projector(wanted, range(wires))
        return qml.expval(2 * projector), qml.var(projector)

    exact = qjit(circuit)(0.4)
    assert exact[1].dtype == float
    assert_same(exact, (2 * p, p - p**2))
    assert_same(qjit(qml.set_shots(circuit, 10**5), seed=0)(0.4), exact, 0.02)


@pytest.mark.parametrize("shots", [None, 10**5])
def test_a_product_of_many_hadamards(shots):
    count = 20 if shots is None else 12

    @qnode(count, shots=shots)
    def circuit(x):
        for wire in range(count):
            qml.RY(x, wire)
        product = qml.prod(*map(qml.H, range(count)))
        return qml.expval(product), qml.var(product), qml.expval(0.5 * product + qml.X(0))

    def exact(x):
        mean = jnp.cos(x - np.pi / 4) ** count
        return mean, 1 - mean**2, 0.5 * mean + jnp.sin(x)

    atol = 0.05 if shots else 1e-10
    assert_same(qjit(circuit, seed=0)(0.6), exact(0.6), atol)
    if shots is None:
        assert_same(qjit(jax.jacfwd(circuit))(0.6), jax.jacfwd(exact)(0.6))


@pytest.mark.parametrize("traced", [False, True])
def test_a_product_of_many_matrices(traced):
    matrix = np.array([[1.0, 0.3 - 0.2j], [0.3 + 0.2j, -0.4]])

    @qnode(14)
    def circuit(matrix):
        for wire in range(14):
            qml.RX(0.1 * wire, wire)
        return qml.expval(qml.prod(*(qml.Hermitian(matrix, wire) for wire in range(14))))

    columns = [qml.RX.compute_matrix(0.1 * wire)[:, 0] for wire in range(14)]
    expected = np.prod([np.vdot(column, matrix @ column).real for column in columns])
    assert_same(qjit(circuit)(matrix) if traced else qjit(lambda: circuit(matrix))(), expected)


def test_an_evolution_under_many_terms():
    sentence = random_sum(2000, 14, "IZ")
    commuting, others = sentence.operation(), random_sum(2000, 14).operation()

    @qnode(14)
    def circuit(hamiltonian):
        ansatz(0.4, 14)
        qml.evolve(hamiltonian, 0.3)
        return qml.state()

    phases = np.exp(-0.3j * sentence.to_mat(range(14), "csr").diagonal())
    assert_same(qjit(lambda: circuit(commuting))(), phases * state_of(0.4, 14))
    assert "Evolution" in qjit(lambda: circuit(others)).resources().gates


def test_words_commute_exactly_when_all_pairs_do():
    rng = np.random.default_rng(0)
    for _ in range(40):
        words = rng.choice(list("IIIXYZ"), (3, 3)).tolist()
        sentence = qml.pauli.PauliSentence(
            {qml.pauli.PauliWord(dict(enumerate(w))): 0.3 for w in words}
        )
        circuit = qnode(3)(lambda s=sentence: (qml.evolve(s.operation(), 0.7), qml.state())[1])
        commutes = all(a.commutes_with(b) for a in sentence for b in sentence)
        assert ("QubitUnitary" not in qjit(circuit).resources().gates) == commutes


@pytest.mark.parametrize(
    "make",
    [
        qml.T,
        lambda w: qml.RX(0.3, w),
        lambda w: qml.Rot(0.1, 0.2, 0.3, w),
        lambda w: qml.QFT([w, 1]),
    ],
)
def test_a_high_power_of_a_constant(make):
    circuit = qnode(2)(lambda apply: (scramble(range(2)), apply(), qml.state())[2])
    matrix = np.linalg.matrix_power(make(0).matrix(), 10**9 + 3)
    expected = circuit(lambda: qml.QubitUnitary(matrix, range(len(matrix) // 2)))
    assert_same(qjit(lambda: circuit(lambda: qml.pow(make(0), 10**9 + 3)))(), expected, 1e-5)


def test_a_high_power_of_a_pauli_word_is_an_observable():
    word = lambda: qml.prod(*map(qml.Z, range(16)))  # noqa: E731
    odd = qnode(16)(lambda x: (qml.RX(x, 3), qml.expval(qml.pow(word(), 10**9 + 1)))[1])
    assert_same(qjit(odd)(0.4), np.cos(0.4))


def test_a_high_power_of_a_traced_operator():
    @qnode(1)
    def circuit(x):
        qml.pow(qml.Rot(0.0, x, 0.0, 0), 10**9)
        return qml.expval(qml.Z(0))

    value, slope = qjit(ketjit.value_and_grad(circuit))(1e-9)
    np.testing.assert_allclose([value, slope / 1e9], [np.cos(1), -np.sin(1)], 1e-6)


def test_a_high_power_without_a_matrix_is_a_loop():
    circuit = qnode(2)(lambda x: (qml.pow(qml.AngleEmbedding(x, range(2)), 10**9), qml.probs())[1])
    assert qjit(circuit).resources(uneven(2)).gates == {"RX": 2 * 10**9}
    cubed = qnode(2)(
        lambda x: (qml.pow(qml.AngleEmbedding(x, range(2)), 3), qml.expval(qml.Z(1)))[1]
    )
    assert_same(qjit(grad(cubed))(uneven(2))[1], -3 * np.sin(3 * uneven(2)[1]))


@pytest.mark.parametrize(
    "apply",
    [
        lambda x: qml.pow(qml.Rot(0.1, x, 0.3, 0), 10**18),
        lambda x: qml.SpecialUnitary(1e14 * x * np.array([1, 0.3, 0.2]), 0),
        lambda x: qml.exp(qml.X(0) + (x + 1e-20j) * qml.Z(0), 1e14j),
    ],
)
def test_an_exponent_that_rounding_spoils_is_refused(apply):
    circuit = qnode(1)(lambda x: (apply(x), qml.probs())[1])
    for call in lambda: qjit(circuit)(0.7), qjit(lambda: circuit(0.7)):
        with pytest.raises((CompileError, RuntimeError), match=r"inputs.py:\d+: the exponent"):
            call()
