"""`resources` and `to_openqasm`."""

import re

import jax.numpy as jnp
import numpy as np
import openqasm3
import pennylane as qml
import pytest
import qiskit.qasm3
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator
from scipy.stats import unitary_group

import ketjit
from ketjit_mlir.gates import GATES, Kind


def compiled(fn, wires, device="default.qubit", shots=None, **options):
    return ketjit.qjit(qml.QNode(fn, qml.device(device, wires=wires), shots=shots), **options)


def test_resources_follow_the_arguments_and_the_optimisations():
    def program(x, layers):
        qml.RX(x, 0)
        qml.RX(2 * x, 0)
        qml.Hadamard(1)
        qml.Hadamard(1)
        qml.RY(x, 3)
        ketjit.for_loop(0, layers, 1)(lambda i: qml.CNOT([0, 1]))()
        qml.adjoint(qml.S(1))
        return qml.expval(qml.X(1))

    found = compiled(program, 5).resources(0.1, layers=4)
    assert found.gates == {"RX": 1, "CNOT": 4, "Adjoint(S)": 1}
    assert (found.depth, found.wires, found["state_bytes"]) == (6, 2, 64)
    plain = compiled(program, 5, "default.mixed", passes=[], precision="single").resources(0.1, 1)
    assert (sum(plain.gates.values()), plain.wires, plain.state_bytes) == (7, 5, 8 * 4**5)


@pytest.mark.parametrize("result", [qml.state, lambda: qml.expval(qml.Z(39))])
def test_resources_simulate_nothing(result):
    def ghz(x):
        qml.RX(x, 0)
        for wire in range(39):
            qml.CNOT([wire, wire + 1])
        return result()

    wanted = {"gates": {"RX": 1, "CNOT": 39}, "depth": 40, "wires": 40, "state_bytes": 16 << 40}
    assert compiled(ghz, 40).resources(0.1) == wanted


def test_resources_count_the_branch_of_zeros_in_every_qnode():
    @qml.qnode(qml.device("default.qubit", wires=2), diff_method="adjoint")
    def circuit(x):
        qml.X(0)
        ketjit.cond(ketjit.measure(0))(lambda: qml.RY(x, 1)).otherwise(lambda: qml.RX(x, 1))()
        return qml.expval(qml.Z(1))

    twice = ketjit.qjit(lambda x: circuit(x) + circuit(2 * x))
    assert twice.resources(0.3).gates == {"PauliX": 2, "MidMeasure": 2, "RX": 2}
    assert twice(0.3) == pytest.approx(np.cos(0.3) + np.cos(0.6))
    assert set(ketjit.qjit(ketjit.grad(circuit)).resources(0.3).gates) == {
        "PauliX",
        "MidMeasure",
        "RX",
    }


def test_each_run_with_shots_in_a_loop_is_counted():
    circuit = compiled(lambda x: (qml.RX(x, 0), qml.expval(qml.Z(0)))[1], 1, shots=10)
    total = ketjit.qjit(lambda x: ketjit.for_loop(0, 5, 1)(lambda _, t: t + circuit(x))(0.0))
    assert total.resources(0.3).gates == {"RX": 5}


def table_operators():
    for name, info in GATES.items():
        if info.matrix is not None:
            yield getattr(qml, name)(*[0.7] * info.has_angle, wires=[3, 0, 2, 1][: info.wires])
        elif info.kind is Kind.MATRIX:
            for wires in ([2], [3, 1], [0, 3, 1]):
                yield qml.QubitUnitary(unitary_group.rvs(2 ** len(wires), random_state=0), wires)
    yield qml.QubitUnitary(qml.IsingXX.compute_matrix(1e-3), [1, 2])  # Nearly needs no CNOT.
    yield qml.PauliRot(0.4, "YIX", [2, 0, 1])
    yield qml.MultiRZ(-0.9, [1, 3])
    yield qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4) ** 2), [3, 2])


def read_quickly(text):
    """Qiskit's native reader is far faster, but takes no phases and no modifiers."""
    phases = re.compile(r"^gphase\((.*)\);$", re.M)
    circuit = qiskit.qasm3.loads_experimental(phases.sub("", text))
    circuit.global_phase = sum(map(float, phases.findall(text)))
    return circuit


@pytest.mark.filterwarnings("ignore:This is an experimental native version")
@pytest.mark.parametrize(
    ("modify", "widest", "read"),
    [
        (qml.apply, 4, read_quickly),
        (lambda op: qml.ctrl(qml.adjoint(op), [4, 5], [1, 0]), 2, qiskit.qasm3.loads),
    ],
)
def test_every_gate_is_exported_with_its_phase(modify, widest, read):
    ops = [op for op in table_operators() if len(op.wires) <= widest]

    def program():
        for op in ops:
            modify(op)
        return qml.expval(qml.X(0))

    text = compiled(program, 6).to_openqasm()
    found = Operator(read(text)).reverse_qargs().data
    np.testing.assert_allclose(found, qml.matrix(program, wire_order=range(6))(), atol=1e-10)


def test_feedback_becomes_compact_branches():
    def teleport(x):
        qml.RY(x[0], "in")
        qml.Hadamard("a\nb")
        qml.CNOT(["a\nb", 2])
        qml.CNOT(["in", "a\nb"])
        qml.Hadamard("in")
        first, second = ketjit.measure("in"), ketjit.measure("a\nb", reset=True)
        ketjit.cond(second)(lambda: qml.X(2))()
        ketjit.cond(first)(lambda: qml.Z(2))()
        qml.RY(x[1], 2)
        ketjit.cond(~first)(lambda: qml.Y("in"))()
        return qml.sample(wires=[2, "a\nb", "in"])

    text = compiled(teleport, ["in", "a\nb", 2], shots=3).to_openqasm(jnp.array([0.8, -0.8]))
    openqasm3.parse(text)
    assert [text.count(word) for word in ("if (", "else", "reset", "measure")] == [3, 0, 1, 5]
    counts = AerSimulator().run(qiskit.qasm3.loads(text), shots=200).result().get_counts()
    assert {outcome.split()[0] for outcome in counts} == {"100"}
    assert len(counts) == 4


def waits():
    ketjit.while_loop(lambda bit: ~bit)(lambda _: (qml.Hadamard(0), ketjit.measure(0))[1])(
        jnp.array(False)
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: qml.BitFlip(0.1, 0), "noise channel.* BitFlip"),
        (lambda: ketjit.measure(0, postselect=0), "postselection"),
        (lambda: qml.RX(np.nan, 0), "RX with a parameter that is not finite"),
        (lambda: qml.QubitUnitary(np.ones((2, 2)), 0), "QubitUnitary that is not unitary"),
        (waits, "loop that waits for an outcome"),
    ],
)
def test_what_openqasm_cannot_express_is_refused(body, message):
    with pytest.raises(ketjit.CompileError, match=message):
        compiled(lambda: (body(), qml.probs())[1], 1, "default.mixed").to_openqasm()


def test_a_tensor_that_wants_a_gradient_is_inspected_by_its_value():
    torch = pytest.importorskip("torch")
    fn = compiled(lambda x: (qml.RX(x, 0), qml.probs())[1], 1)
    assert "rx(0.5)" in fn.to_openqasm(torch.tensor(0.5, requires_grad=True))


def test_several_circuits_are_refused():
    circuit = qml.QNode(lambda x: (qml.RX(x, 0), qml.probs())[1], qml.device("default.qubit", 1))
    with pytest.raises(ketjit.CompileError, match="runs 2 different"):
        ketjit.qjit(lambda x: circuit(x) + circuit(2 * x)).to_openqasm(0.1)
