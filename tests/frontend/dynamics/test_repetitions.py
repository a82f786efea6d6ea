"""Templates and powers that compile as loops."""

import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from support import assert_compiles_faithfully, assert_same, differences, qnode, scramble


def hamiltonian(x):
    return x * qml.X(0) @ qml.Y(1) + 0.5 * qml.Z(1) + qml.Y(0) @ qml.Z(2) + 0.2 * qml.I(0)


def slices(time, x, wires):
    qml.RX(time * x, wires[0])
    qml.CRY(time, wires)


TEMPLATES = {
    "TrotterProduct": lambda x, n: qml.TrotterProduct(hamiltonian(x), 2 * x, n, order=2),
    "ApproxTimeEvolution": lambda x, n: qml.ApproxTimeEvolution(hamiltonian(x), 2 * x, n),
    "trotterize": lambda x, n: qml.trotterize(slices, n)(2 * x, x, wires=[0, 1]),
    "pow": lambda x, n: qml.pow(
        qml.BasicEntanglerLayers(x * np.array([[0.1, 0.02, 0.03]]), range(3)), n
    ),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_program_does_not_grow_with_the_steps(name):
    def circuit(steps):
        return qjit(qnode(3)(lambda x: (TEMPLATES[name](x, steps), qml.probs())[1]))

    few, many = circuit(100), circuit(10**8)
    assert min(many.resources(0.3).gates.values()) >= 10**8
    more = circuit(1000)
    few(0.3), more(0.3)
    assert few.mlir.count("\n") == more.mlir.count("\n")


@pytest.mark.parametrize("name", TEMPLATES)
def test_inverted_and_controlled_inside_a_loop(name):
    @qnode(4)
    def circuit(x):
        scramble(range(4))

        @qml.for_loop(2)
        def layer(i):
            qml.ctrl(qml.adjoint(TEMPLATES[name](x + i, 23)), 3)
            qml.RY(x * i, 3)

        layer()
        return qml.expval(qml.X(3) @ qml.Z(0) + qml.Y(1))

    compiled = qjit(ketjit.value_and_grad(circuit))
    plain = qml.transforms.decompose(circuit, max_expansion=2) if name == "pow" else circuit
    value, slope = compiled(0.4)
    assert_same(value, plain(0.4))
    assert_same(slope, differences(lambda h: compiled(0.4 + h)[0])[0], 1e-7)
    assert compiled.mlir.count("scf.for") == 2


def test_modular_exponentiation():
    def circuit(start):
        start()
        qml.ModExp(range(4), range(4, 8), 7, 15, range(8, 14))
        return qml.probs(range(8))

    def superposition():
        for wire in range(4):
            qml.Hadamard(wire)
        qml.X(7)

    compiled = qjit(lambda: qnode(14)(circuit)(superposition))
    expected = np.zeros((16, 16))
    expected[range(16), [pow(7, x, 15) for x in range(16)]] = 1 / 16
    assert_same(compiled(), expected.ravel())
    assert compiled.mlir.count("quantum.gate") < 4000


def test_a_controlled_sequence_on_any_state():
    @qnode(6)
    def circuit(x):
        scramble(range(6))
        qml.ControlledSequence(qml.PhaseAdder(2, [3, 4], 3, [5]), [2, 0, 1])
        qml.adjoint(qml.ControlledSequence(qml.RX(x, 0), [4, 1]))
        qml.pow(qml.evolve(qml.X(0) + qml.Z(0) @ qml.Y(1), x), -3)
        return qml.state()

    assert_compiles_faithfully(circuit, 0.7)
