"""Converted QNodes equal the same Python on `default.qubit`."""

import numpy as np
import pennylane as qml
import pytest

import ketjit
from frontend.derivatives.trees import assert_same

ANGLES = np.array([[0.3, -0.8, 1.1], [1.4, 0.2, -0.5]])


def ladder(row, count):
    for wire, angle in enumerate(row):
        if angle > 0 and wire < count:
            qml.RX(angle, wire)
        else:
            qml.RY(angle, wire)
    for wire in range(count - 1):
        qml.CNOT([wire, wire + 1])


INVERSE = ketjit.adjoint(ladder)


def layers(angles, count):
    for row in angles:
        ladder(row, count)


def modifiers(angles, count):
    qml.Hadamard(3)
    qml.ctrl(ladder, control=3)(angles[0], count)
    qml.adjoint(ladder)(angles[1], count)
    INVERSE(angles[0] * 2, count)


def falls_back_after_queuing_gates(angles, count):
    gates = [qml.RX, qml.RY, qml.RZ]
    for wire in range(3):
        qml.Hadamard(wire)
        gates[wire](angles[0, wire], wire)


def fourier(angles, count):
    layers(angles, 3)
    for i in range(3):
        for j in range(i + 1, 3):
            qml.ControlledPhaseShift(np.pi * 2 ** (i - j), [j, i])


def jumps(angles, count):
    for angle in angles.ravel():
        if angle < 0:
            continue
        qml.RY(angle, count) if angle < 1 else qml.RX(angle, 0)
        if angle > 1.2:
            return
        qml.CNOT([count, 0])
    qml.X(0)


@pytest.mark.parametrize(
    "gates", [layers, modifiers, falls_back_after_queuing_gates, fourier, jumps]
)
def test_states_and_derivatives_equal_default_qubit(gates):
    @qml.qnode(qml.device("default.qubit", wires=4))
    def circuit(angles, count):
        gates(angles, count)
        return qml.state()

    compiled = ketjit.qjit(lambda *args: ketjit.jvp(circuit, args, [ANGLES**2]), autograph=True)
    for count in 2, 3:
        above, below = (circuit(ANGLES + step * ANGLES**2, count) for step in (1e-5, -1e-5))
        assert_same(compiled(ANGLES, count), (circuit(ANGLES, count), (above - below) / 2e-5), 1e-8)


def test_measurements_and_operators_are_collected_in_python():
    @qml.qnode(qml.device("default.qubit", wires=["q0", "q1", "q2"]))
    def circuit(angles):
        results, energy = [], 0 * qml.Z("q0")
        for i in range(3):
            qml.RX(angles[i], f"q{i}")
        for label in ["q1", "q2"]:
            energy += qml.Y(label)
        for i in range(2):
            results.append(qml.expval(qml.Z(f"q{i}")))
        return [*results, qml.expval(energy)]

    assert_same(ketjit.qjit(circuit, autograph=True)(ANGLES[0]), circuit(ANGLES[0]))


def test_feedback_on_measured_bits():
    @ketjit.qjit(autograph=True)
    @qml.qnode(qml.device("default.qubit", wires=3))
    def circuit(a, b):
        qml.RY(a, 0)
        qml.RY(b, 1)
        if ketjit.measure(0) and not ketjit.measure(1):
            qml.X(2)
        return qml.probs([2])

    assert_same(circuit(0.7, 1.9)[1], np.sin(0.35) ** 2 * np.cos(0.95) ** 2)


def test_repeat_until_success_measures_once_for_each_test():
    @ketjit.qjit(autograph=True)
    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit(angle):
        qml.Hadamard(0)
        while ketjit.measure(0, reset=True):
            qml.RX(angle, 1)
            qml.Hadamard(0)
        return qml.expval(qml.Z(1))

    assert_same(circuit(0.4), (1 / (2 - np.exp(0.4j))).real, 1e-9)


def test_a_loop_of_gates_stays_a_loop():
    def size(count):
        @ketjit.qjit(autograph=True)
        @qml.qnode(qml.device("default.qubit", wires=3))
        def circuit(angle):
            for _ in range(count):
                for wire in range(3):
                    qml.RX(angle * wire, wire)
            return qml.expval(qml.Z(1))

        assert_same(circuit(0.1), np.cos(0.1 * count))
        return circuit.mlir.count("\n")

    assert size(3) == size(300)
