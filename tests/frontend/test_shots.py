import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from support import assert_same, qnode


def bell():
    qml.H(0)
    qml.CNOT([0, 2])


@qnode(shots=64)
def coins():
    qml.H(0)
    return qml.sample(qml.Z(0))


def all_differ(rows):
    return len({np.asarray(row).tobytes() for row in rows}) == len(rows)


def test_shapes_and_types_are_pennylanes():
    @qnode(shots=[5, (7, 2)])
    def circuit():
        bell()
        samples = qml.sample(), qml.sample(wires=1), qml.sample(qml.X(0) @ qml.Y(1))
        return *samples, qml.probs([2]), qml.expval(qml.H(0)), qml.var(qml.Z(1))

    def describe(result):
        return jax.tree.map(lambda x: (np.shape(x), np.asarray(x).dtype), result)

    assert describe(qjit(circuit)()) == describe(circuit())


def test_measurements_that_commute_share_their_shots():
    @qnode(shots=500)
    def circuit():
        bell()
        in_z = qml.sample(wires=[2, 1, 0]), qml.counts(wires=[0, 1]), qml.expval(qml.Z(2))
        return in_z, (qml.sample(qml.X(0)), qml.sample(qml.X(2)), qml.expval(qml.X(2)))

    (bits, (states, counts), mean), (first, second, x_mean) = qjit(circuit)()
    ones = int(bits[:, 0].sum())
    assert 180 < ones < 320
    assert_same(bits[:, 0], bits[:, 2])
    assert_same((states, counts), (np.arange(4), np.array([500 - ones, 0, ones, 0])))
    assert_same(mean, 1 - ones / 250)
    assert_same((first, x_mean), (second, second.mean()))
    assert abs(x_mean) < 0.3


def test_samples_of_a_matrix_are_its_eigenvalues():
    matrix = np.array([[2.0, 1], [1, 2]])
    samples = qjit(qnode(1, shots=200)(lambda: qml.sample(qml.Hermitian(matrix, 0))))()
    assert_same(np.unique(samples.round(9)), np.array([1.0, 3.0]))


@pytest.mark.filterwarnings("ignore::pennylane.exceptions.PennyLaneDeprecationWarning")
def test_shots_from_the_device_the_qnode_or_set_shots():
    plain = qml.QNode(coins.func, qml.device("default.qubit", wires=1, shots=3))
    found = qjit(lambda: (plain(), coins(), qml.set_shots(coins, 5)()))()
    assert [len(samples) for samples in found] == [3, 64, 5]


def test_each_call_draws_afresh_unless_there_is_a_seed():
    fresh = qjit(coins)
    outer = jax.jit(fresh)
    assert all_differ([fresh(), fresh(), outer(), outer()])
    seeded = qjit(coins, seed=7)
    assert_same([seeded(), seeded()], [qjit(coins, seed=7)()] * 2)
    assert all_differ([seeded(), qjit(coins, seed=8)()])


def filled(n):
    return ketjit.for_loop(0, n, 1)(lambda i, rows: rows.at[i].set(coins()))(jnp.zeros((3, 64)))


def scanned_under_grad(wrap=lambda fn: fn):
    def loss(weights):
        return jax.lax.scan(lambda total, w: (total + w @ coins(), None), 0.0, weights)[0]

    return jax.grad(wrap(loss))(jnp.ones((3, 64)))


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize(
    "many",
    [
        lambda: [coins(), coins(), coins()],
        lambda: jax.vmap(lambda _: coins())(jnp.arange(3)),
        lambda: jax.lax.map(lambda _: coins(), jnp.arange(3)),
        lambda: filled(3),
        lambda: filled(jnp.int64(3)),
        scanned_under_grad,
        lambda: scanned_under_grad(jax.checkpoint),
    ],
)
def test_runs_in_one_call_are_independent(many, seed):
    compiled = qjit(many, seed=seed)
    rows = compiled()
    assert all_differ(rows)
    assert np.array_equal(rows, compiled()) == (seed is not None)


def test_the_reverse_pass_of_a_while_loop_sees_the_samples_of_the_forward_pass():
    def product(x, n):
        return ketjit.for_loop(0, n, 1)(lambda i, y: y * (2 + coins().mean()))(x)

    value, slope = qjit(jax.value_and_grad(product))(1.0, 5)
    assert_same(slope, value)


def test_shots_from_array_data_are_refused():
    with pytest.raises(ketjit.CompileError, match="static"):
        qjit(lambda n: qml.set_shots(coins, n[0])())(np.array([5]))


def test_forward_jacobians_share_one_run_but_a_batch_does_not():
    @qnode(2, shots=20_000)
    def circuit(x):
        qml.RX(x[0], 0), qml.RY(x[1], 1)
        return qml.expval(qml.Z(0) @ qml.Z(1))

    def exact(x):
        return jax.numpy.cos(x).prod()

    x = np.array([0.4, 1.1])
    for transform in (jax.jacfwd, jax.hessian):
        assert_same(qjit(transform(circuit), seed=1)(x), transform(exact)(x), 0.03)
    assert_same(jax.jacfwd(qjit(circuit, seed=1))(x), jax.grad(exact)(x), 0.03)
    rows = qjit(jax.vmap(lambda _: jax.jacfwd(circuit)(x)), seed=1)(np.zeros(4))
    assert len(set(np.asarray(rows[:, 0]))) > 2
