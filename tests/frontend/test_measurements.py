import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import scipy.sparse

import ketjit
from ketjit import CompileError, qjit
from support import assert_compiles_faithfully, assert_same, qnode, scramble, uneven


def hermitian(wires, seed=0):
    a = uneven(2**wires, 2**wires, seed=seed) + 1j * uneven(2**wires, 2**wires, seed=seed + 9)
    return (a + a.conj().T) / 2**wires


def sparse(wires):
    return qml.SparseHamiltonian(scipy.sparse.csr_matrix(hermitian(len(wires))), wires)


OBSERVABLES = {
    "word": lambda: qml.Y(3) @ qml.X(0) @ qml.Z(1),
    "identity": lambda: qml.I(1),
    "hadamard": lambda: qml.H(2),
    "sum": lambda: 0.3 * qml.X(0) - qml.Y(0) @ qml.Z(3) + 2 * qml.I(1),
    "hermitian": lambda: qml.Hermitian(hermitian(2), [3, 1]),
    "wide hermitian": lambda: qml.Hermitian(hermitian(3), [3, 0, 1]),
    "product": lambda: qml.Hermitian(hermitian(1), 2) @ qml.Y(0),
    "wide product": lambda: qml.Hermitian(hermitian(3), [2, 3, 1]) @ qml.Y(0),
    "mixed sum": lambda: 0.5 * qml.Hermitian(hermitian(3), [2, 3, 1]) + qml.X(2),
    "projector": lambda: qml.Projector([1, 0, 0], [3, 0, 1]),
    "state projector": lambda: qml.Projector(np.array([0.6, 0, 0.8j, 0]), [3, 0]),
    "sparse": lambda: sparse([3, 0, 2]),
    "sparse sum": lambda: 2 * sparse([3, 0, 2]) + qml.Z(1),
    "square": lambda: (qml.X(0) + qml.Z(0) @ qml.Y(1)) ** 2,
}


def moments(observable):
    state = qnode(4)(lambda: [scramble(range(4)), qml.state()][1])()
    applied = (
        observable.sparse_matrix(wire_order=range(4)) if "Sparse" in repr(observable) else None
    )
    applied = (qml.matrix(observable, range(4)) if applied is None else applied) @ state
    mean = np.vdot(state, applied).real
    return mean, np.vdot(applied, applied).real - mean**2


@pytest.mark.parametrize("name", OBSERVABLES)
@pytest.mark.parametrize(
    ("device", "shots"),
    [("default.qubit", None), ("default.mixed", None), ("default.qubit", 10**6)],
)
def test_expectation_and_variance_of_any_observable(name, device, shots):
    observable = OBSERVABLES[name]()

    @qnode(4, device, shots=shots)
    def circuit():
        scramble(range(4))
        return qml.expval(observable), qml.var(observable)

    assert_same(qjit(circuit, seed=1)(), moments(observable), 0.04 if shots else 1e-10)


def test_traced_observables_and_their_derivatives():
    @qnode(4)
    def circuit(c, a, b):
        scramble(range(4))
        energy = qml.Hamiltonian(c, [qml.X(0) @ qml.Z(1), qml.Y(0), qml.Z(3)])
        matrices = qml.Hermitian(a + a.T, 1) @ qml.X(3), qml.Hermitian(b + b.T, [2, 0, 3])
        return [qml.expval(energy), *map(qml.expval, matrices), qml.var(c[0] * qml.Y(2))]

    args = [jnp.array(uneven(*shape)) for shape in [(3,), (2, 2), (8, 8)]]
    assert_compiles_faithfully(circuit, *args)

    # default.qubit gives zero for the derivative of a matrix in a product, but right differences.
    def differences(k):
        step = [0.5 * jnp.cos(x) * (j == k) for j, x in enumerate(args)]
        ends = [np.array(circuit(*(x + s * d for x, d in zip(args, step)))) for s in (1, -1)]
        return step, list((ends[0] - ends[1]) / 2)

    for k in range(3):
        step, expected = differences(k)
        jacobians = qjit(jax.jacrev(circuit, k))(*args)
        assert_same([np.sum(j * step[k]) for j in jacobians], expected)


@pytest.mark.parametrize("device", ["default.qubit", "lightning.qubit", "default.mixed"])
def test_several_measurements_in_a_pytree(device):
    @qnode(4, device)
    def circuit():
        scramble(range(4))
        return {
            "a": [qml.probs([3, 0, 2]), qml.probs(op=qml.X(1) @ qml.Y(0)), qml.probs()],
            "b": (qml.state(), qml.density_matrix([2, 0]), qml.purity([1, 3])),
            "c": (qml.vn_entropy([1], log_base=2), qml.mutual_info([3], [0, 1])),
        }

    reference = circuit.update(device=qml.device(device.replace("lightning", "default"), wires=4))
    assert_same(qjit(circuit)(), reference())


def test_entropy_has_derivatives_where_eigenvalues_repeat_or_vanish():
    @qnode(3)
    def circuit(x):
        qml.RY(x, 0)
        qml.CNOT([0, 1])
        qml.CRY(x, [1, 2])
        return qml.vn_entropy([1, 2])

    def exact(x):
        p = jnp.array([jnp.cos(x / 2), jnp.sin(x / 2)]) ** 2
        return -p @ jnp.log(p)

    for x in (0.7, np.pi / 2):
        found = qjit(lambda x: (jax.grad(circuit)(x), jax.hessian(circuit)(x)))(x)
        assert_same(found, (jax.grad(exact)(x), jax.hessian(exact)(x)), 1e-8)


@pytest.mark.parametrize("labels", [["b", ("a", 1), 7, 2.5], [5, 2, 9, 0], None])
def test_wires_with_any_labels(labels):
    used = labels or [2, "x", 0, 1]

    @qnode(labels)
    def circuit(x):
        for k in (2, 0, 3):
            qml.RX(x * (k + 1), [used[k]])
        ketjit.cond(x > 0)(lambda: qml.CNOT([used[3], used[1]]))()
        return qml.state(), qml.probs(), qml.expval(qml.Z([used[1]]))

    assert_compiles_faithfully(circuit, 0.4)


@pytest.mark.parametrize("labels", [[5, 2, 1, 0], None, ["a", 1, 0, 2]])
def test_a_loop_over_wires_on_any_device_that_has_them(labels):
    @qnode(labels)
    def circuit(x):
        ketjit.for_loop(0, 3, 1)(lambda i: qml.RX(x * (i + 1), i))()
        return qml.probs()

    assert_compiles_faithfully(circuit, 0.4)


def test_traced_wires_in_measurements():
    @qnode(4)
    def circuit(i):
        scramble(range(4))
        return qml.expval(qml.X(i) @ qml.Z(i + 2)), qml.probs([i + 1, i]), qml.var(qml.Y(i))

    assert_compiles_faithfully(circuit, 1)


@pytest.mark.parametrize("wires", [(0, 3), (-1, 0), (1, 1)])
def test_a_bad_computed_wire_is_an_error_and_the_next_call_works(wires):
    @qjit
    @qnode(3)
    def circuit(a, b):
        qml.X(0)
        qml.CNOT([a, b])
        return qml.probs([2])

    with pytest.raises(Exception, match=r"test_measurements.py:\d+: CNOT"):
        circuit(*wires)
    assert_same(circuit(0, 2), np.array([0.0, 1.0]))


def test_classical_values_beside_measurements():
    @qnode(1)
    def circuit(x, n):
        total = ketjit.for_loop(0, n, 1)(lambda i, a: [qml.RX(a, 0), a + x][1])(0.0)
        return qml.expval(qml.Z(0)), 2 * x, total

    assert_same(qjit(circuit)(0.2, 3), (np.cos(0.6), 0.4, 0.6))
    assert_same(qjit(jax.jacrev(circuit))(0.2, 3), (-3 * np.sin(0.6), 2.0, 3.0))


@pytest.mark.parametrize(
    ("result", "shots", "message"),
    [
        (lambda: None, None, "returns no measurement"),
        (lambda: [qml.probs(), qml.X(0)][0], None, "PauliX comes after a measurement"),
        (qml.sample, None, "needs shots"),
        (qml.state, 10, "takes no shots"),
        (lambda: qml.shadow_expval(qml.H(0)), 10, "only sums of Pauli words"),
        (lambda: qml.expval(qml.Z(4)), None, "wire 4"),
    ],
)
def test_what_cannot_be_measured(result, shots, message):
    with pytest.raises(CompileError, match=message):
        qjit(qnode(2, shots=shots)(lambda: result()))()


def test_a_result_that_cannot_fit_is_refused():
    with pytest.raises(CompileError, match=r"GiB.*GiB are available"):
        qjit(qnode(45)(lambda: qml.probs()))()
