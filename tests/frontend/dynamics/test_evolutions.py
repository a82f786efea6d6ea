"""`qml.evolve` of terms that do not commute, against SciPy."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import scipy.sparse.linalg

import ketjit
from ketjit import CompileError, qjit
from support import (
    assert_compiles_faithfully,
    assert_derivatives,
    assert_same,
    qnode,
    scramble,
    uneven,
    with_two_derivatives,
)


def words(wires):
    pairs = [p(a) @ p(b) for a, b in itertools.pairwise(wires) for p in (qml.X, qml.Y, qml.Z)]
    return [*pairs, qml.Y(wires[0]), qml.X(wires[1]) @ qml.Y(wires[-1]), qml.I(wires[0])]


def chain(wires, weights=None):
    terms = words(list(wires))
    return qml.dot(uneven(len(terms)) - 1 if weights is None else weights, terms)


def evolved(count, hamiltonian, time):
    start = qnode(count, "lightning.qubit")(lambda: (scramble(range(count)), qml.state())[1])()
    matrix = hamiltonian.pauli_rep.to_mat(range(count), "csr")
    return scipy.sparse.linalg.expm_multiply(-1j * time * matrix, start)


@pytest.mark.parametrize(
    "count, times, precision, atol",
    [
        (6, [0, 1e-9, -0.7, 250], "double", 2e-12),
        (12, [0.4], "double", 1e-14),
        (7, [2], "single", 1e-6),
    ],
)
def test_the_state(count, times, precision, atol):
    hamiltonian = chain(np.roll(range(count), 2).tolist())

    @qjit(precision=precision)
    @qnode(count)
    def circuit(time):
        scramble(range(count))
        qml.evolve(hamiltonian, time)
        return qml.state()

    for time in map(float, times):
        assert_same(circuit(time), evolved(count, hamiltonian, time), atol)
    assert circuit.resources(1.0).gates["Evolution"] == 1


def as_matrix(hamiltonian, time):
    matrix = scipy.linalg.expm(-1j * time * qml.matrix(hamiltonian))
    return qml.QubitUnitary(matrix, hamiltonian.wires)


def modified(evolve, x, noise):
    """Its Hamiltonians are 0 at x = 0, or its times, or neither."""
    weights = uneven(12) - 1
    scramble(range(5))
    evolve(chain([3, 0, 1, 2], weights + x * weights[::-1]), 0.6 + x)
    qml.ctrl(evolve, 4, 0)(chain(range(4), x * weights), 2.0)
    if noise:
        qml.DepolarizingChannel(0.1, 2)
    qml.adjoint(evolve)(chain(range(1, 5), weights + x), x)
    qml.adjoint(evolve)(chain(range(1, 5), weights + x), 0.3)
    return qml.expval(qml.X(0) @ qml.Y(4) + qml.Z(2))


@pytest.mark.parametrize("name", ["default.qubit", "default.mixed"])
def test_two_derivatives_by_the_time_and_the_coefficients(name):
    noise = name == "default.mixed"
    circuit = qnode(5, name)(lambda x: modified(qml.evolve, x, noise))
    reference = qnode(5, name)(lambda x: modified(as_matrix, x, noise))
    assert_derivatives(with_two_derivatives(circuit)(0.0), reference)


@pytest.fixture(scope="module")
def slope():
    """A circuit of 14 wires, which has many blocks, and the gradient of its exact value."""

    def circuit(weights):
        scramble(range(14))
        qml.evolve(chain([0, 13, 6, 1, 9, 12], weights), 0.5)
        return qml.expval(qml.X(0) + qml.Z(6))

    weights, direction = uneven(18), uneven(18, seed=1)
    value = qjit(qnode(14)(circuit))
    ends = [value(weights + step * direction) for step in (1e-5, -1e-5)]
    return circuit, weights, direction, (ends[0] - ends[1]) / 2e-5


@pytest.mark.parametrize(
    "options, atol",
    [
        ({"diff_method": "adjoint"}, 1e-8),
        ({"diff_method": "parameter-shift"}, 1e-8),
        ({"diff_method": "finite-diff"}, 1e-6),
        ({"shots": 10**10}, 2e-3),
    ],
)
def test_each_method_gives_the_gradient(slope, options, atol):
    circuit, weights, direction, expected = slope
    found = qjit(ketjit.grad(qnode(14, **options)(circuit)), seed=0)(weights)
    assert_same(found @ direction, expected, atol)


def test_a_long_evolution_has_a_gradient():
    hamiltonian = chain(range(6))
    circuit = qnode(6)(
        lambda t: (scramble(range(6)), qml.evolve(hamiltonian, t), qml.expval(qml.Z(0)))[2]
    )
    state, z = evolved(6, hamiltonian, 300.0), qml.matrix(qml.Z(0), range(6))
    expected = 2 * np.vdot(z @ state, -1j * qml.matrix(hamiltonian, range(6)) @ state).real
    assert_same(qjit(ketjit.grad(circuit))(300.0), expected)


def test_in_a_batch_of_loops_with_measurements():
    hamiltonian = chain(range(6))

    def circuit(time, evolve):
        @qml.for_loop(2)
        def layer(i):
            qml.RY(0.4 + i, 0)
            evolve(hamiltonian, time * (i + 1))

        layer()
        qml.cond(qml.measure(0), evolve)(hamiltonian, time)
        return qml.probs([1, 4])

    times = np.array([0.0, 0.3, 2.0, 0.5])
    expected = [qnode(7)(circuit)(time, as_matrix) for time in times]
    assert_same(
        qjit(jax.vmap(lambda t: qnode(7)(circuit)(t, qml.evolve)))(times), np.array(expected)
    )
    broadcast = qnode(6)(lambda t: (qml.evolve(hamiltonian, t), qml.probs([0, 1]))[1])
    expected = [abs(as_matrix(hamiltonian, t).matrix()[:, 0].reshape(4, -1)) ** 2 for t in times]
    assert_same(qjit(broadcast)(times), np.sum(expected, -1))


def test_terms_that_are_no_pauli_words_and_an_imaginary_exponent():
    def hamiltonian(x):
        blockade = sum(qml.Projector([1], k) @ qml.Projector([1], k + 1) for k in range(6))
        matrix = qml.Hermitian(np.array([[1, 2j], [-2j, 0.5]]), 3)
        return x * blockade + sum(qml.Hadamard(k) for k in range(7)) + matrix

    circuit = qjit(qnode(7)(lambda x: (qml.exp(hamiltonian(x), -1j * x / 2), qml.state())[1]))
    matrix = scipy.linalg.expm(-0.35j * qml.matrix(hamiltonian(0.7), range(7)))
    assert_same(circuit(0.7), matrix[:, 0])
    assert "Evolution" in circuit.resources(0.7).gates


def test_a_sparse_hamiltonian():
    hamiltonian = chain(range(13))
    sparse = qml.SparseHamiltonian(hamiltonian.sparse_matrix(range(13)), range(13))
    circuit = qnode(13)(lambda t: (scramble(range(13)), qml.evolve(sparse, t), qml.state())[2])
    assert_same(qjit(circuit)(0.3), evolved(13, hamiltonian, 0.3))


def test_what_cannot_evolve_its_state_gets_a_matrix():
    hamiltonian = chain(range(6))
    circuit = qnode(6)(lambda t: (qml.evolve(hamiltonian, t), qml.probs())[1])
    assert_compiles_faithfully(circuit, 0.4, builtin_devices=False)
    imaginary_time = qnode(6)(lambda t: (qml.exp(hamiltonian, -t), qml.state())[1])
    expected = scipy.linalg.expm(-0.2 * qml.matrix(hamiltonian))[:, 0]
    assert_same(qjit(imaginary_time)(0.2), expected)
    assert qjit(lambda: circuit(1e8)).resources().gates == {"QubitUnitary": 1}


def test_refusals_name_their_cause():
    hamiltonian = chain(range(13))
    circuit = qnode(13)(lambda c: (qml.exp(hamiltonian, c), qml.probs(0))[1])
    here = r"test_evolutions.py:\d+: "
    with pytest.raises(CompileError, match=here + "Exp .* an export cannot"):
        qjit(circuit).to_openqasm(1j)
    with pytest.raises(CompileError, match=here + "Exp .* not built in cannot"):
        qjit(circuit, builtin_devices=False)(1j)
    with pytest.raises(CompileError, match=here + "Exp is not unitary"):
        qjit(lambda: circuit(0.5))()
    compiled = qjit(circuit)
    with pytest.raises(RuntimeError, match=here + "Exp is not unitary"):
        compiled(0.5 + 1j)
    with pytest.raises(RuntimeError, match=here + "Evolution is too long"):
        compiled(1e12j)
    assert jnp.isnan(compiled(complex(0, np.nan))).all()


def test_traced_wires_that_are_computed_alike_are_one_wire():
    @qnode(4)
    def circuit(x):
        scramble(range(4))

        @qml.for_loop(3)
        def bond(i):
            qml.evolve(qml.X(i) @ qml.X(i + 1) + qml.Z(i + 1), x)
            qml.exp(qml.X(i) @ qml.X((i + 2) % 4) + qml.Y(i) @ qml.Y((i + 2) % 4), 1j * x)
            qml.evolve(qml.dot([x, 0.4], [qml.Y(i + 1) @ qml.X(i) @ qml.Y(i + 1), qml.Z(i)]), 0.3)
            qml.pow(qml.RX(x, i + 1) @ qml.CNOT([i, i + 1]), 70)

        bond()
        return qml.state()

    compiled = qjit(circuit)
    assert_same(compiled(0.7), circuit(0.7))
    assert "scf.for" in compiled.mlir


def test_words_that_commute_only_on_different_wires_check_them():
    @qnode(3)
    def circuit(i, j):
        scramble(range(3))
        qml.evolve(qml.Z(i) + 2 * qml.Z(2), 0.4)
        qml.evolve(qml.X(i) + qml.Z(j), 0.7)
        return qml.state()

    compiled = qjit(lambda wires: circuit(*wires))
    assert_same(compiled(np.array([2, 1])), circuit(2, 1))
    with pytest.raises(RuntimeError, match=r"test_evolutions.py:\d+: Evolution has wire 1 rep"):
        compiled(np.array([1, 1]))


def test_small_evolutions_of_a_wide_circuit_keep_its_sector_and_its_light_cone():
    def circuit(time, starts, term):
        qml.X(1)
        for k in starts:
            qml.evolve(qml.X(k) @ qml.X(k + 1) + qml.Y(k) @ qml.Y(k + 1) + term(k), time)
        return qml.expval(qml.Z(2))

    for starts, term in ([*range(39), *range(38, 1, -1)], qml.Z), (range(0, 40, 2), qml.X):
        compiled = qjit(lambda time: qnode(40)(circuit)(time, starts, term))  # noqa: B023
        if term is qml.X:
            expected = qnode(4)(circuit)(0.6, [0, 2], term)
        else:
            particle = np.eye(40, dtype=complex)[1]
            for k in starts:  # Z(k) is 1 unless the particle is on k.
                step = scipy.linalg.expm(-0.6j * np.array([[-2, 2], [2, 0]]))
                particle[k : k + 2] = step @ particle[k : k + 2]
            expected = 1 - 2 * abs(particle[2]) ** 2
        assert_same(compiled(0.6), expected)


@pytest.mark.parametrize(
    ("exponent", "is_unitary"),
    [
        (lambda x, n: -1j * x / 2, True),
        (lambda x, n: x * (1j * x) / n, True),
        (lambda x, n: -(n * x) / 2j, True),
        (lambda x, n: 1j * (n // 2) * jnp.floor(2 * x), True),
        (lambda x, n: jax.lax.complex(x, x * n) / 9, False),
        (lambda x, n: 1j * x * (0.1j * n), False),
    ],
)
def test_an_exponent_is_imaginary_where_its_equations_show_it(exponent, is_unitary):
    words = qml.sum(*(qml.X(k) @ qml.X(k + 1) + qml.Y(k) @ qml.Y(k + 1) for k in range(5)))

    @qnode(6)
    def circuit(x, n):
        qml.X(2)
        qml.exp(words, exponent(x, n))
        return qml.state()

    compiled = qjit(circuit)
    expected = scipy.linalg.expm(complex(exponent(0.7, 3)) * qml.matrix(words, range(6)))[:, 8]
    assert_same(compiled(0.7, 3), expected)
    assert ("Evolution" in compiled.resources(0.7, 3).gates) == is_unitary
