"""QIR as `qirrunner` runs it, and OpenQASM as Qiskit reads it."""

import collections
import math
import re

import numpy as np
import pennylane as qml
import pyqir
import pytest
import qirrunner
import qiskit.qasm3
from qiskit.quantum_info import Operator, Statevector

import ketjit
from support import qnode, scramble
from support.targets import IONS, assert_fits, compiled, line, statements

_SHOTS = 2000


def run(text, tmp_path, shots=_SHOTS):
    """How often each record came."""
    assert pyqir.Module.from_ir(pyqir.Context(), text).verify() is None
    (path := tmp_path / "program.ll").write_text(text)
    handler = qirrunner.OutputHandler()
    qirrunner.run(str(path), shots=shots, rng_seed=1, output_fn=handler.handle)
    records = handler.get_output().split("START")[1:]
    values = (re.findall(r"OUTPUT\t(?:RESULT|INT)\t(-?\d+)", record) for record in records)
    return collections.Counter(tuple(map(int, found)) for found in values)


def assert_distributed(counts, probabilities):
    size = len(probabilities).bit_length() - 1
    found = np.array([counts[bits] for bits in np.ndindex(*[2] * size)]) / _SHOTS
    assert found.sum() == pytest.approx(1)
    assert (abs(found - probabilities) <= 4.5 * np.sqrt(probabilities / _SHOTS) + 1e-9).all()


def entangled(x):
    scramble(range(4))
    qml.DoubleExcitation(x, [0, 2, 1, 3])
    qml.ctrl(qml.SX(0), [3, 1], [1, 0])
    qml.Barrier([0, 3])
    qml.adjoint(qml.T(2))
    qml.CRX(-x, [2, 0])


@pytest.mark.parametrize("target", [None, ketjit.Target(IONS, line([5, 2, 0, 3]))])
def test_the_base_profile_gives_the_distribution(target, tmp_path):
    sampled = qnode(4, shots=10)(lambda x: [entangled(x), qml.sample(wires=[3, 0, 2])][1])
    text = ketjit.qjit(sampled, target=target).to_qir(0.9)
    assert '"qir_profiles"="base_profile"' in text and ("rxx" in text) == bool(target)
    exact = qnode(4)(lambda x: [entangled(x), qml.probs([3, 0, 2])][1])
    assert_distributed(run(text, tmp_path), exact(0.9))


@pytest.mark.parametrize("target", [None, ketjit.Target(["RZ", "SX", "CZ"], line([1, 0, 2]))])
@pytest.mark.parametrize("by_angle", [False, True])
def test_teleportation_has_the_adaptive_profile(target, by_angle, tmp_path):
    @qnode(3, shots=10)
    def teleport(x):
        qml.RY(x, 0)
        qml.Hadamard(1)
        qml.CNOT([1, 2])
        qml.CNOT([0, 1])
        qml.Hadamard(0)
        first, second = ketjit.measure(0), ketjit.measure(1, reset=True)
        qml.RX(np.pi * second, 2) if by_angle else qml.cond(second, qml.X)(2)
        qml.cond(first, qml.Z)(2)
        qml.RY(0.5, 2)
        return qml.sample(second), qml.sample(wires=2), qml.counts([first ^ second])

    text = ketjit.qjit(teleport, target=target).to_qir(0.6)
    assert '"qir_profiles"="adaptive_profile"' in text
    one = np.sin(0.55) ** 2
    assert_distributed(run(text, tmp_path), np.kron(np.kron([0.5] * 2, [1 - one, one]), [0.5] * 2))


def test_a_condition_on_many_bits(tmp_path):
    @qnode(15, shots=10)
    def parity():
        for wire in range(14):
            qml.Hadamard(wire)
        total = sum(ketjit.measure(wire) for wire in range(14))
        qml.cond(total % 2 == 1, qml.X)(14)
        return qml.sample(total - 7), qml.sample(wires=14)

    counts = run(ketjit.qjit(parity).to_qir(), tmp_path, 100)
    assert len(counts) > 4 and all(bit != total % 2 and abs(total) <= 7 for total, bit in counts)


def test_a_measurement_that_nothing_follows_keeps_the_base_profile(tmp_path):
    @qnode(2, shots=10)
    def circuit():
        qml.X(0)
        bit = ketjit.measure(0)
        qml.Z(1)
        return qml.sample(wires=[1, 0]), qml.sample(bit)

    text = ketjit.qjit(circuit).to_qir()
    assert "base_profile" in text and run(text, tmp_path, 3) == {(0, 1, 1): 3}


@pytest.mark.parametrize(
    ("gates", "names"),
    [
        ("RZ SX X CZ", "rz sx x cz"),
        ("RX RY IsingXX", "rx ry rxx"),
        ("Rot ECR", "u3 ecr"),
        ("RZ SX CRY", "rz sx cry"),
        ("RX RZ IsingXY", "rx rz ising_xy"),
    ],
)
def test_openqasm_has_only_native_gates_on_coupled_qubits(gates, names):
    @qnode(3)
    def circuit(x):
        scramble(range(3))
        qml.Barrier([0, 1])
        qml.CRY(-x, [2, 0])
        qml.Hadamard(2)
        return qml.probs()

    text = compiled(circuit, gates.split(), line(4)).to_openqasm(0.9)
    assert_fits(text, names.split(), line(4))
    assert [len(qubits) for name, qubits in statements(text) if name == "barrier"] == [2]
    order = [qubits[0] for name, qubits in statements(text) if name == "measure"]
    for reading in {text, reduced(text)}:
        exported = qiskit.qasm3.loads(reading).remove_final_measurements(inplace=False)
        assert np.allclose(Statevector(exported).probabilities(order[::-1]), circuit(0.9))


def reduced(text):
    """As a reader takes it whose angles are from 0 to 2 pi."""
    return re.sub(r"\((-?[\d.e-]+)\)", lambda x: f"({float(x[1]) % (2 * math.pi)!r})", text)


@pytest.mark.parametrize("angle", [-1e-17, -0.4, 7.0, -9.0])
def test_controlled_rotations_mean_the_same_with_reduced_angles(angle):
    def gates(x):
        for gate in (qml.CRX, qml.CRY, qml.CRZ):
            gate(x, [0, 1])
            qml.Hadamard(0)
        qml.ctrl(qml.RY(x, 0), [1, 2], [1, 0])
        qml.ctrl(qml.CRX(x, [2, 1]), 0, 0)
        qml.ctrl(qml.IsingXX(x, [0, 1]), 2)

    text = ketjit.qjit(qnode(3)(lambda x: [gates(x), qml.state()][1])).to_openqasm(angle)
    expected = Operator(qml.matrix(gates, wire_order=[2, 1, 0])(angle))
    assert Operator(qiskit.qasm3.loads(text)) == expected
    assert Operator(qiskit.qasm3.loads(reduced(text))) == expected


def test_only_a_native_device_takes_any_gate_with_controls():
    circuit = qnode(3)(lambda: [qml.H(2), qml.ctrl(qml.IsingXX(0.7, [0, 1]), 2), qml.probs()][2])
    text = compiled(circuit, [*IONS, "Controlled"], passes=[]).to_openqasm()
    exported = qiskit.qasm3.loads(text).remove_final_measurements(inplace=False)
    assert np.allclose(Statevector(exported).probabilities([2, 1, 0]), circuit())


def test_barriers_stay_in_a_circuit_that_needs_classical_code():
    @qnode(3)
    def circuit(x):
        qml.RX(x * ketjit.measure(0), 1)
        qml.Barrier([1, 2])
        qml.Barrier()
        return qml.probs(1)

    found = statements(compiled(circuit).to_openqasm(0.3))
    assert [qubits for name, qubits in found if name == "barrier"] == [(1, 2), (0, 1, 2)]


def test_resources_have_a_two_qubit_depth_and_print_as_a_table():
    @qnode(4)
    def circuit(x):
        @ketjit.for_loop(0, 1000, 1)
        def layer(i):
            for pair in ([0, 1], [2, 3], [1, 2]):
                qml.CZ(pair)
                qml.SX(pair[0])
                qml.RZ(x, pair[1])

        layer()
        return qml.expval(qml.Z(0))

    found = compiled(circuit, coupling=line(4)).resources(0.3)
    assert (found.two_qubit_gates, found.two_qubit_depth) == (3000, 2000)
    rows = [re.split(r"\s{2,}", row) for row in str(found).splitlines()]
    assert ["CZ", "3,000"] in rows and ["two-qubit depth", "2,000"] in rows
    assert len(set(map(len, str(found).splitlines()))) == 1
