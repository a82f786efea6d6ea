"""PennyLane devices and devices in shared libraries, against default.qubit."""

import gc
import pickle
import shutil
import subprocess
import weakref
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from scipy.stats import unitary_group

import ketjit

X = jnp.array([0.3, -1.1, 2.0])
SOURCE = Path(__file__).parents[2] / "runtime" / "examples" / "toy_device.c"
UNITARY = unitary_group.rvs(4, random_state=1)


def build(folder, text):
    (folder / "device.c").write_text(text)
    compiler = shutil.which("cc") or shutil.which("gcc") or "clang"
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    include = f"-I{ketjit.NativeDevice.include_folder()}"
    subprocess.run([compiler, *flags, include, "device.c", "-o", "device.so", "-lm"], cwd=folder)
    return folder / "device.so"


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("toy"), SOURCE.read_text())


@pytest.fixture(params=["reference.qubit", "default.qubit", "default.mixed", "toy", "qiskit.aer"])
def make_device(request, toy):
    if request.param == "toy":
        return lambda wires: ketjit.NativeDevice(toy, wires)
    if request.param == "qiskit.aer":
        options = {"backend": "aer_simulator_statevector"}
        return lambda wires: qml.device("qiskit.aer", wires=wires, **options)
    return lambda wires: qml.device(request.param, wires=wires)


def compile_(fn):
    return ketjit.qjit(fn, builtin_devices=False, seed=1)


def assert_close(found, wanted, tolerance=1e-9):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=tolerance), found, wanted)


def layers(x):
    @ketjit.for_loop(0, 3, 1)
    def rotate(i):
        qml.RX(x[i], i)

    rotate()
    qml.CRY(x[0], [2, 0])
    qml.ctrl(qml.adjoint(qml.S(1)), 0, control_values=[0])
    qml.QubitUnitary(UNITARY, [1, 2])
    return qml.expval(0.5 * qml.Y(0) @ qml.Z(2) - qml.X(1) + 2 * qml.I(0)), qml.probs([2, 0])


def test_values_and_shift_rule(make_device):
    def loss(device, x):
        energy, probabilities = qml.QNode(layers, device)(x)
        return energy * probabilities[1]

    device = make_device(3)
    found = compile_(ketjit.value_and_grad(lambda x: loss(device, x)))(X)
    plain = qml.device("default.qubit", wires=3)
    assert_close(found, jax.value_and_grad(lambda x: loss(plain, x))(X))


def teleport(x):
    qml.RY(x[0], 0)
    qml.Hadamard(1)
    qml.CNOT([1, 2])
    qml.CNOT([0, 1])
    qml.Hadamard(0)
    first, second = qml.measure(0), qml.measure(1, reset=True)
    qml.cond(second, qml.X)(2)
    qml.cond(first, qml.Z)(2)
    qml.RY(x[1], 0)
    return qml.expval(qml.X(2) + 3 * qml.X(0) @ qml.Z(1) + qml.Z(0)), qml.probs([2, 1])


@pytest.mark.parametrize("shots", [None, 20_000])
@pytest.mark.parametrize("name", ["default.qubit", "toy"])
def test_feedback(name, shots, toy):
    device = ketjit.NativeDevice(toy, 4) if name == "toy" else qml.device(name)
    circuit = qml.QNode(teleport, device, shots=shots)
    (energy, probabilities), slope = compile_(
        lambda x: (circuit(x), ketjit.grad(lambda x: circuit(x)[0])(x))
    )(X)
    tolerance = 0.12 if shots else 1e-12
    assert_close(energy, np.sin(0.3), tolerance)
    assert_close(probabilities, np.array([np.cos(0.15), 0, np.sin(0.15), 0]) ** 2, tolerance / 10)
    assert_close(slope, np.array([np.cos(0.3), 0, 0]), tolerance)


def test_one_branch_and_postselection_on_a_device():
    @qml.qnode(qml.device("reference.qubit", wires=3))
    def circuit(x):
        qml.RY(x[0], 0)
        qml.CRY(x[1], [0, 1])
        qml.Hadamard(2)
        ketjit.measure(0, postselect=1)
        return ketjit.measure(2), qml.state()

    bit, state = compile_(circuit)(X)
    assert_close(state, np.kron([0, 0, np.cos(0.55), -np.sin(0.55)], np.eye(2)[int(bit)]))


def test_feedback_that_a_device_cannot_do_is_refused(toy):
    with pytest.raises(Exception, match=r"test_devices.py:\d+: The device toy needs a spare wire"):
        compile_(qml.QNode(teleport, ketjit.NativeDevice(toy, 3)))(X)

    @qml.qnode(qml.device("reference.qubit"), shots=5)
    def postselected():
        qml.Hadamard(0)
        qml.measure(0, postselect=1)
        return qml.sample(wires=0)

    with pytest.raises(Exception, match="cannot postselect"):
        compile_(postselected)()


@pytest.mark.parametrize("wires", [["b", 7, "a"], None])
@pytest.mark.parametrize("name", ["default.qubit", "toy"])
def test_states_keep_their_order_and_phase(name, wires, toy):
    def program(x):
        qml.RX(x[0], "b")
        qml.IsingXY(x[1], [7, "b"])
        qml.T("b")
        qml.CRZ(x[2], [7, "a"])
        return qml.state(), qml.density_matrix([7, "b"])

    labels = ["b", 7, "a"]
    device = ketjit.NativeDevice(toy, labels) if name == "toy" else qml.device(name, wires=wires)
    wanted = qml.QNode(program, qml.device("default.qubit", wires=labels))(X)
    assert_close(compile_(qml.QNode(program, device))(X), wanted)


def test_channels_reach_a_device():
    @qml.qnode(qml.device("default.mixed", wires=2))
    def circuit(x):
        qml.RX(x[0], 0)
        qml.CNOT([0, 1])
        qml.AmplitudeDamping(0.2, 0)
        qml.DepolarizingChannel(0.1, 1)
        return qml.density_matrix([0, 1])

    assert_close(compile_(circuit)(X), circuit(X))


def test_a_hundred_clifford_qubits():
    def ghz():
        qml.Hadamard(0)
        ketjit.for_loop(0, 99, 1)(lambda i: qml.CNOT([i, i + 1]))()
        qml.X(70)

    device = qml.device("default.clifford", wires=100)
    parity = qml.QNode(lambda: (ghz(), qml.expval(qml.Z(3) @ qml.Z(70)))[1], device)
    samples = qml.QNode(lambda: (ghz(), qml.sample())[1], device, shots=64)
    value, rows = compile_(lambda: (parity(), samples()))()
    assert value == -1
    assert 0 < rows[:, 0].sum() < 64
    np.testing.assert_array_equal(rows ^ rows[:, :1], np.tile(np.arange(100) == 70, (64, 1)))


def simple(x):
    qml.RY(x[0], 0)
    qml.RY(x[1], 1)
    qml.CNOT([0, 1])
    return qml.expval(qml.Z(1))


def test_the_shifted_circuits_of_a_gradient_are_one_batch():
    device = qml.device("reference.qubit", wires=2)
    with qml.Tracker(device) as tracker:
        compile_(ketjit.value_and_grad(qml.QNode(simple, device, shots=10)))(X)
    assert (tracker.totals["batches"], tracker.totals["executions"]) == (1, 5)


def test_an_exception_reaches_the_caller_and_the_device_is_freed():
    class Broken(qml.devices.Device):
        def execute(self, circuits, execution_config=None):
            raise OSError("the fridge is warm")

    device = Broken(wires=2)
    with pytest.raises(Exception, match="Broken failed: OSError: the fridge is warm"):
        compile_(qml.QNode(simple, device))(X)
    alive = weakref.ref(device)
    del device
    jax.clear_caches()
    gc.collect()
    assert alive() is None


def test_a_native_device_gets_other_gates_without_python(toy, monkeypatch):
    def circuit(x, measure):
        ketjit.for_loop(0, 2, 1)(lambda i: qml.CRX(x, [i, i + 1]) and qml.SX(i))()
        qml.Toffoli([0, 1, 2])
        return measure()

    device = ketjit.NativeDevice(toy, 3)
    monkeypatch.setattr(device, "execute", None)
    for measure, shots in ((qml.state, None), (lambda: qml.expval(qml.Y(1)), 20_000)):
        expected = qml.QNode(circuit, qml.device("default.qubit", wires=3))(0.8, measure)
        found = ketjit.qjit(qml.QNode(circuit, device, shots=shots), static_argnums=1)(0.8, measure)
        np.testing.assert_allclose(found, expected, atol=0.04 if shots else 1e-12)


def test_a_native_device_gets_traced_matrices_and_states_without_python(toy, monkeypatch):
    def circuit(state, matrix):
        qml.StatePrep(state, [0, 2])
        qml.QubitUnitary(matrix, [2, 1])
        qml.DiagonalQubitUnitary(matrix[0, :2] / abs(matrix[0, :2]), 0)
        return qml.state()

    device = ketjit.NativeDevice(toy, 3)
    monkeypatch.setattr(device, "execute", None)
    with pytest.warns(UserWarning, match="gates that serve any value"):
        found = compile_(qml.QNode(circuit, device))(UNITARY[1], UNITARY)
    assert_close(found, qml.QNode(circuit, qml.device("default.qubit", 3))(UNITARY[1], UNITARY))


def test_a_native_device_gets_a_wider_traced_matrix_from_python(toy):
    matrix = np.kron(qml.IsingXX.compute_matrix(1e-3), qml.RY.compute_matrix(0.3))
    circuit = qml.QNode(
        lambda x: (qml.QubitUnitary(x, range(3)), qml.state())[1], ketjit.NativeDevice(toy, 3)
    )
    assert_close(compile_(circuit)(matrix), matrix[:, 0], 1e-11)


def test_a_native_device_needs_no_python_for_its_own_gates(toy):
    device = pickle.loads(pickle.dumps(ketjit.NativeDevice(toy, 2)))
    with qml.Tracker(device) as tracker:
        found = compile_(ketjit.grad(qml.QNode(simple, device)))(X)
    assert_close(found, jax.grad(lambda x: jnp.cos(x[0]) * jnp.cos(x[1]))(X))
    assert not tracker.totals


@pytest.mark.parametrize("shots", [None, 40_000])
def test_a_native_device_works_without_qjit(toy, shots):
    wanted = qml.QNode(layers, qml.device("default.qubit", wires=3))(X)
    found = qml.QNode(layers, ketjit.NativeDevice(toy, 3), shots=shots)(np.asarray(X))
    assert_close(found, wanted, 0.03 if shots else 1e-9)


def test_a_native_device_reports_its_failures(toy):
    with pytest.raises(RuntimeError, match="toy could not be opened: it has at most 20 wires"):
        ketjit.NativeDevice(toy, 21)
    device = ketjit.NativeDevice(toy, 2)
    with pytest.raises(Exception, match="toy failed: it takes at most a million shots"):
        compile_(qml.QNode(simple, device, shots=1_000_001))(X)
    noisy = qml.QNode(lambda: (qml.BitFlip(0.1, 0), qml.expval(qml.Z(0)))[1], device)
    with pytest.raises(Exception, match="BitFlip cannot be decomposed into the gates of toy"):
        compile_(noisy)()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ketjit_device(void)", "other(void)", "lacks the symbol ketjit_device"),
        ("= KETJIT_DEVICE_VERSION", "= 7", "version 7 of ketjit_device.h.* has version 1"),
        (".gates = gates", ".gates = sizeof gates ? NULL : gates", "`gates` is NULL"),
    ],
)
def test_a_wrong_library_is_refused(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        ketjit.NativeDevice(build(tmp_path, SOURCE.read_text().replace(old, new)), 2)
