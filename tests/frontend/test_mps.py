"""The matrix product state is exact unless it truncates, and then it says so."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import scipy.stats

import ketjit
from ketjit import TruncationWarning, discarded_weight, qjit

pytestmark = pytest.mark.filterwarnings("error::ketjit_runtime.TruncationWarning")


def assert_close(found, expected, atol=1e-10):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, atol=atol, rtol=0)


def tensor_device(wires, **options):
    pytest.importorskip("quimb")
    return qml.device("default.tensor", wires=wires, **options)


def heisenberg(wires):
    return qml.sum(*(p(w) @ p(w + 1) for w in range(wires - 1) for p in (qml.X, qml.Y, qml.Z)))


def brickwork(x, entangle=lambda angle, pair: qml.CNOT(pair)):
    for layer, angles in enumerate(x):
        for wire, (first, second) in enumerate(angles):
            qml.RY(first, wire)
            qml.RZ(second, wire)
        for wire in range(layer % 2, len(angles) - 1, 2):
            entangle(angles[wire][0], [wire, wire + 1])


def every_kind_of_gate(x):
    qml.StatePrep(jnp.array([0.6, 0, 0, 0.8j]) * jnp.exp(1j * x[0] * np.arange(4)), [5, 1])
    qml.RY(x[1], 0)
    qml.IsingXX(x[2], [3, 2])
    qml.CNOT([0, 6])
    qml.CRY(x[3], [5, 2])
    qml.DoubleExcitation(x[4], [1, 5, 0, 3])
    qml.PauliRot(x[5], "YXZ", [6, 3, 4])
    qml.ctrl(qml.RX, [4, 1], [0, 1])(x[6], 3)
    qml.ctrl(qml.GlobalPhase, 1)(x[7])
    qml.GlobalPhase(x[0])
    unitary = scipy.stats.unitary_group.rvs(4, random_state=1)
    qml.adjoint(qml.QubitUnitary)(unitary * jnp.exp(1j * x[8] * np.arange(4)), [4, 0])
    qml.DiagonalQubitUnitary(jnp.exp(1j * x[9] * np.arange(4) ** 2), [2, 1])
    qml.adjoint(qml.SISWAP)([5, 6])
    qml.Toffoli([5, 0, 2])


@pytest.mark.parametrize("whole_state", [False, True])
def test_gates_on_any_wires_with_their_derivatives(whole_state):
    @qml.qnode(qml.device("default.qubit", wires=7 if whole_state else 30))
    def circuit(x):
        every_kind_of_gate(x)
        if whole_state:
            return qml.state(), qml.probs([4, 1])
        energy = qml.expval(x[1] * heisenberg(7) + qml.Y(6) @ qml.X(0))
        return energy, qml.probs([4, 1]), qml.density_matrix([5, 0]), qml.var(qml.X(2))

    def loss(x):
        flat = jnp.hstack([jnp.ravel(one) for one in circuit(x)])
        return jnp.real(flat @ np.exp(1j * np.arange(len(flat))))

    x = np.random.default_rng(0).normal(size=10)
    points = jnp.array([x, 0 * x, 1e-9 * x, 1e-4 * x, x * (np.arange(10) % 2), x * 0 + np.pi / 2])
    both = jax.vmap(jax.value_and_grad(loss))
    assert_close(qjit(both, simulator="mps")(points), qjit(both)(points), 1e-8)


def test_feedback_snapshots_and_second_derivatives():
    @qml.qnode(qml.device("default.qubit", wires=4), diff_method="adjoint")
    def circuit(x):
        brickwork(x)
        qml.cond(qml.measure(1, reset=True), qml.CRX)(x[0, 0, 0], [0, 3])
        qml.measure(2, postselect=1)
        qml.Snapshot("early", qml.expval(qml.X(0) @ qml.Y(3)))
        qml.IsingYY(x[1, 0, 1], [3, 1])
        return qml.expval(heisenberg(4))

    def everything(x):
        total = jax.value_and_grad(lambda x: sum(qml.snapshots(circuit)(x).values()))
        return total(x), jax.jvp(total, [x], [x])

    x = jnp.array(np.random.default_rng(1).normal(size=(2, 4, 2)))
    assert_close(qjit(everything, simulator="mps")(x), qjit(everything)(x))


@pytest.mark.parametrize("scale", [0, 0.01, 1])
def test_a_wide_chain_has_the_gradient_of_its_light_cones(scale, compiled={}):  # noqa: B006
    def circuit(x):
        brickwork(x, qml.IsingXY)
        return qml.expval(heisenberg(40) + qml.X(20) @ qml.Y(21))

    if not compiled:
        devices = tensor_device(40, max_bond_dim=16), qml.device("default.qubit", wires=40)
        compiled["both"] = [qjit(ketjit.value_and_grad(qml.QNode(circuit, d))) for d in devices]
    x = scale * np.random.default_rng(2).normal(size=(4, 40, 2))
    assert_close(*(one(x) for one in compiled["both"]), 1e-8)


def test_zero_angles_keep_their_gradient_at_the_bond_one_or_warn():
    @qml.qnode(tensor_device(4, max_bond_dim=1))
    def circuit(x):
        qml.IsingXX(x, [0, 3])
        return qml.expval(qml.X(0) @ qml.Y(3)), discarded_weight()

    (_, weight), slope = qjit(jax.value_and_grad(circuit, has_aux=True))(0.0)
    assert weight == 0 and np.isclose(slope, -1)
    by_differences = jax.grad(circuit.update(diff_method="finite-diff"), has_aux=True)
    for derivative in (jax.jacfwd(circuit, has_aux=True), by_differences):
        with pytest.raises(TruncationWarning, match="shifted parameters"):
            qjit(derivative)(0.0)


def test_a_cut_is_the_best_one_and_tells_what_it_drops():
    """Only the last of four gates across the middle overfills a bond. Some weights are equal."""

    def circuit(x):
        brickwork(x, qml.IsingXX)
        return qml.state(), discarded_weight()

    x = np.random.default_rng(4).normal(size=(8, 8, 2))
    points = np.pi / 2 * np.sign(x) + np.multiply.outer([0.5, 1e-3, 1e-9, 0], x)
    devices = tensor_device(8, max_bond_dim=8), qml.device("default.qubit", wires=8)
    (found, weights), (exact, _) = (qjit(jax.vmap(qml.QNode(circuit, d)))(points) for d in devices)
    least = np.sum(np.linalg.svd(exact.reshape(-1, 16, 16), compute_uv=False)[:, 8:] ** 2, 1)
    assert least.min() > 1e-4
    assert_close([weights, 1 - abs(np.sum(found.conj() * exact, 1)) ** 2], [least, least], 1e-12)


def test_large_bonds_are_exact():
    @qml.qnode(qml.device("default.qubit", wires=16))
    def circuit(x):
        brickwork(x)
        return qml.expval(heisenberg(16))

    x = np.random.default_rng(5).normal(size=(17, 16, 2))
    assert_close(qjit(circuit, simulator="mps")(x), qjit(circuit)(x))


def test_a_truncated_gradient_is_that_of_the_truncated_value():
    @qml.qnode(tensor_device(10, max_bond_dim=5))
    def circuit(x):
        brickwork(x)
        qml.CRZ(x[0, 0, 0], [7, 2])
        return qml.expval(heisenberg(10)), discarded_weight()

    x, direction = np.random.default_rng(3).normal(size=(2, 7, 10, 2))
    compiled = qjit(jax.value_and_grad(circuit, has_aux=True))
    (_, weight), gradient = compiled(x)
    above, below = (compiled(x + step * direction)[0][0] for step in (1e-6, -1e-6))
    assert weight > 1e-3
    assert np.isclose(np.vdot(gradient, direction), (above - below) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("options", [{"max_bond_dim": 1}, {"cutoff": 0.05}])
def test_truncation_is_never_silent(options):
    def pair(x, *more):
        qml.RY(x, 0)
        qml.CNOT([0, 2])
        return qml.probs([0, 2]), *(measurement() for measurement in more)

    qnode = qml.QNode(pair, tensor_device(3, **options))
    told = qjit(lambda x: qnode(x, discarded_weight))
    assert_close(told(0.2), [np.eye(4)[0], np.sin(0.1) ** 2])
    assert_close(qjit(lambda: qml.set_shots(qnode, 10)(0.2, discarded_weight))(), told(0.2))
    assert told.resources(0.2).simulator == "mps"
    assert qjit(lambda: qnode(0.2, discarded_weight), simulator="statevector")()[1] == 0
    with pytest.raises(Exception, match="discarded_weight has no derivative"):
        jax.block_until_ready(jax.grad(lambda x: told(x)[1])(0.2))

    silent = qjit(qnode)
    silent(1e-3)
    with pytest.raises(TruncationWarning, match=r"test_mps.py:\d+: .* 0.01 of the weight"):
        silent(0.2)
    for call in (silent, jax.jit(silent), jax.grad(lambda x: silent(x)[0][0])):
        with pytest.warns(TruncationWarning):
            jax.block_until_ready(call(0.2))


def test_samples_of_many_wires():
    @qml.set_shots(3000)
    @qml.qnode(qml.device("default.qubit", wires=80, seed=0))
    def circuit(x):
        qml.RY(x, 0)
        for wire in range(68):
            qml.CNOT([wire, wire + 1])
        for wire in range(69, 80):
            qml.RY(2 * x, wire)
        return qml.sample(), qml.expval(qml.prod(*map(qml.X, range(69))))

    bits, parity = qjit(circuit, simulator="mps")(1.0)
    assert (bits[:, :69] == bits[:, :1]).all() and abs(parity - np.sin(1)) < 0.04
    assert_close(bits[:, 68:].mean(0), np.sin([0.5, *[1] * 11]) ** 2, 0.04)
    assert abs(np.corrcoef(bits[:, 68:].T) - np.eye(12)).max() < 0.08


def test_a_nan_reaches_the_value_and_the_gradient():
    circuit = qml.QNode(lambda x: (brickwork(x), qml.expval(heisenberg(3)))[1], tensor_device(3))
    value, gradient = qjit(ketjit.value_and_grad(circuit))(jnp.ones((2, 3, 2)).at[0, 1].set(np.nan))
    assert np.isnan(value) and np.isnan(gradient[0, 0, 0])


def test_a_whole_network_is_still_contracted_by_its_device():
    qnode = qml.QNode(lambda: qml.expval(qml.Z(0)), tensor_device(2, method="tn"))
    assert qjit(qnode).resources().simulator == "device"


@pytest.mark.parametrize(
    ("partner", "advice"), [(1, "only neighbours, so try"), (7, "little entanglement")]
)
def test_a_state_that_does_not_fit_suggests_what_would(partner, advice):
    @qml.qnode(qml.device("default.qubit", wires=60))
    def circuit(x):
        for wire in range(60 - partner):
            qml.RY(x, wire)
            qml.CNOT([wire, wire + partner])
            qml.RY(x, wire)
        return qml.expval(qml.prod(*map(qml.Z, range(60))))

    message = rf'test_mps.py:\d+: .* 60 wires .* hold \d+ wires.*{advice}.* simulator="mps"'
    with pytest.raises(ketjit.CompileError, match=message):
        qjit(circuit)(0.3)
