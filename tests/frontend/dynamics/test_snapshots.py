"""`qml.snapshots`, against uncompiled PennyLane."""

import jax
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import CompileError, qjit
from support import assert_derivatives, assert_same, qnode, scramble, with_two_derivatives


def assert_same_snapshots(actual, expected, atol=1e-10):
    assert isinstance(actual, dict) and list(actual) == list(expected)
    assert_same(list(actual.values()), list(expected.values()), atol)


def runs(compiled):
    return compiled.mlir_opt.count("@ketjit_execute")


def series(x, noise=False):
    qml.Snapshot("first", qml.expval(x * qml.Z(0)))
    scramble(range(3))
    qml.Snapshot(measurement=qml.expval(x**2 * qml.Y(0)))

    @qml.for_loop(3)
    def step(i):
        qml.RX(x * (i + 1), i)
        qml.RX(x, i)
        qml.Snapshot("z", qml.expval(qml.Z(0) + x * qml.X(1) @ qml.Y(2)))
        qml.RX(-x, i)
        qml.GlobalPhase(x)
        qml.Snapshot(f"x{i}", qml.probs(op=qml.X(0) @ qml.Y(1)))
        qml.CRY(0.4 + x, [0, 2])
        if noise:
            qml.AmplitudeDamping(0.2 + x / 9, 1)

    step()
    qml.Snapshot("variance", qml.var(qml.X(2)))
    qml.Snapshot("purity", qml.purity([1]))
    qml.RY(x, 1)
    return qml.expval(qml.Z(1)), qml.probs(2)


@pytest.mark.parametrize("name", ["default.qubit", "default.mixed", "lightning.qubit"])
@pytest.mark.filterwarnings("ignore:Snapshots are not supported")
def test_the_structure_and_values_come_from_one_run(name):
    @qnode(3, name)
    def circuit(x):
        qml.Snapshot()
        qml.Hadamard(1)
        qml.Snapshot("entropy", qml.vn_entropy([0]))
        qml.Snapshot()
        return series(x, name == "default.mixed")

    compiled = qjit(qml.snapshots(circuit))
    assert_same_snapshots(compiled(0.3), qml.snapshots(circuit)(0.3))
    assert runs(compiled) == 1
    assert_same(qjit(circuit)(0.3), circuit(0.3))


@pytest.mark.parametrize(
    "name, method",
    [
        ("default.qubit", "adjoint"),
        ("default.mixed", "best"),
        ("default.qubit", "parameter-shift"),
    ],
)
def test_two_derivatives(name, method):
    def loss(x, method="best"):
        found = qml.snapshots(qnode(3, name, diff_method=method)(series))(x + 0.3, "mixed" in name)
        leaves = jax.tree.leaves(list(found.values()))
        return sum((k + 1) * (leaf**2).sum() for k, leaf in enumerate(leaves))

    assert_derivatives(with_two_derivatives(lambda x: loss(x, method))(0.0), loss)


def test_jacobians_of_a_large_state_keep_the_structure():
    @qml.snapshots
    @qnode(14)
    def circuit(x):
        for wire in range(14):
            qml.RX(x, wire)
            qml.Snapshot(measurement=qml.expval(qml.Z(0) @ qml.Z(13)))
        return qml.expval(qml.Z(3))

    expected = dict.fromkeys(range(13), -np.sin(0.4))
    expected |= {13: -np.sin(0.8), "execution_results": -np.sin(0.4)}
    assert_same_snapshots(qjit(ketjit.jacobian(circuit))(0.4), expected)
    assert_same_snapshots(jax.jacrev(qjit(circuit))(0.4), expected)


def test_names_keep_their_values_through_any_transform():
    @qml.snapshots
    @qnode(1)
    def circuit(x):
        for tag in "za":
            qml.RX(x, 0)
            qml.Snapshot(tag, qml.expval(qml.Z(0)))
        return qml.expval(qml.Y(0))

    assert_same(qjit(circuit)(0.3), circuit(0.3))
    slopes = {"z": -np.sin(0.3), "a": -2 * np.sin(0.6), "execution_results": -2 * np.cos(0.6)}
    jacobian = ketjit.jacobian(circuit)
    for found in jacobian, qjit(jacobian), jax.jacfwd(qjit(circuit)):
        assert_same(found(0.3), slopes)


def test_shots_of_the_circuit_and_of_a_snapshot():
    @qml.snapshots
    @qnode(2, shots=4000)
    def circuit(x):
        qml.RY(x, 0)
        qml.Snapshot("state")
        qml.Snapshot("mean", qml.expval(qml.X(0)))
        qml.Snapshot("exact", qml.expval(qml.X(0)), shots=None)
        qml.CNOT([0, 1])
        qml.Snapshot("pairs", qml.sample(qml.Z(0) @ qml.Z(1)), shots=[5, 7])
        qml.Snapshot("bits", qml.sample())
        return qml.expval(qml.Z(1))

    found = qjit(circuit, seed=0)(0.9)
    assert type(found) is dict and list(found) == list(circuit(0.9))
    assert_same(found["state"], np.array([np.cos(0.45), 0, np.sin(0.45), 0]))
    assert_same(found["exact"], np.sin(0.9))
    assert_same(found["pairs"], (np.ones(5), np.ones(7)))
    assert 1e-6 < abs(found["mean"] - np.sin(0.9)) < 0.05
    assert_same(1 - 2 * found["bits"].mean(0), np.full(2, np.cos(0.9)), 0.05)
    assert_same(found["execution_results"], np.cos(0.9), 0.05)


def test_a_gradient_with_shots():
    @qml.snapshots
    @qnode(1, shots=10**8)
    def circuit(x):
        qml.RY(x, 0)
        qml.Snapshot("state")
        qml.Snapshot("mean", qml.expval(x * qml.X(0)))
        qml.RY(x, 0)
        return qml.expval(qml.Z(0))

    slope = qjit(ketjit.grad(lambda x: circuit(x)["mean"]), seed=0)(0.9)
    assert_same(slope, np.sin(0.9) + 0.9 * np.cos(0.9), 1e-3)


def test_classical_shadows():
    @qml.snapshots
    @qnode(2, shots=3000)
    def circuit():
        qml.Hadamard(0)
        qml.Snapshot("shadow", qml.classical_shadow([0, 1]))
        qml.Snapshot("mean", qml.expval(qml.X(0)))
        qml.Z(0)
        return qml.shadow_expval(qml.X(0))

    found = qjit(lambda: circuit(), seed=0)()
    bits, recipes = found["shadow"]
    assert not bits[recipes[:, 0] == 0, 0].any() and bits[recipes[:, 0] == 2, 0].any()
    assert_same([found["mean"], found["execution_results"]], [1, -1], 0.1)


def test_measurements_after_a_snapshot_leave_it_alone():
    @qml.snapshots
    @qnode(2)
    def circuit(x, follows_a_branch):
        qml.RY(x, 0)
        qml.Snapshot("before", qml.expval(qml.X(0)))
        qml.cond(qml.measure(0), qml.X)(1)
        qml.Snapshot("between", qml.expval(qml.Z(1) + qml.X(0)))
        if follows_a_branch:
            qml.Snapshot("branch")
        qml.measure(1, postselect=1)
        qml.Snapshot("after", qml.expval(qml.Z(0)))
        qml.RY(x, 0)
        return qml.expval(qml.Z(0))

    def statistics(x, follows_a_branch=False):
        return [value for tag, value in circuit(x, follows_a_branch).items() if tag != "branch"]

    sin, cos = np.sin(0.7), np.cos(0.7)
    assert_same(qjit(lambda x: statistics(x, True))(0.7), [sin, cos, -1, -cos])
    assert_same(qjit(ketjit.jacobian(statistics))(0.7), [cos, -sin, 0, sin])


def test_broadcasting_readout_errors_and_other_devices():
    def circuit(x):
        qml.RX(0.2, 0)
        qml.Snapshot("plain", qml.expval(qml.Z(0)))
        qml.RX(x, 0)
        qml.Snapshot("batch", qml.probs(0))
        return qml.expval(qml.Z(0))

    x = np.array([0.1, 0.5, 0.9])
    plain = qml.snapshots(qnode(1)(circuit))
    noisy = qml.snapshots(
        qml.QNode(circuit, qml.device("default.mixed", wires=1, readout_prob=0.1))
    )
    assert_same_snapshots(qjit(plain)(x), plain(x))
    assert_same_snapshots(qjit(plain, builtin_devices=False)(x), plain(x))
    expected = plain(0.3)
    expected["execution_results"] *= 0.8
    assert_same_snapshots(qjit(noisy)(0.3), expected)


def test_only_the_loops_around_a_snapshot_are_unrolled():
    @qml.snapshots
    @qnode(1)
    def circuit(x):
        for _ in range(3):
            for _ in range(5000):
                qml.RX(x, 0)
            qml.Snapshot("z", qml.expval(qml.Z(0)))
        return qml.probs()

    compiled = qjit(circuit, autograph=True)
    assert_same(compiled(1e-4)["z"], list(np.cos([0.5, 1, 1.5])))
    assert compiled.mlir.count('name = "RX"') == 3 and runs(compiled) == 1


def test_each_snapshot_of_a_wide_circuit_has_its_own_light_cone():
    @qml.snapshots
    @qnode(60)
    def circuit(x):
        for wire in range(60):
            qml.RX(x, wire)
        for wire in 0, 59:
            qml.Snapshot("z", qml.expval(qml.Z(wire)))
        return qml.expval(qml.Y(9))

    expected = {"z": [np.cos(0.3)] * 2, "execution_results": -np.sin(0.3)}
    assert_same_snapshots(qjit(circuit)(0.3), expected)


def test_a_snapshot_that_may_not_be_taken_is_refused():
    @qml.snapshots
    @qnode(1)
    def circuit(count):
        qml.for_loop(count)(lambda i: qml.Snapshot())()
        return qml.probs()

    with pytest.raises(CompileError, match=r"test_snapshots.py:\d+: .* unknown length"):
        qjit(circuit)(2)
