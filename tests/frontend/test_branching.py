"""Measurements at which a simulation need not split, and walks that would split too often."""

import itertools

import jax
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from support import assert_same, qnode, scramble, uneven
from support.statistics import follows, histogram


def controls(x):
    a, b = qml.measure(0), qml.measure(1, reset=True)
    qml.cond(a & ~b, qml.RY, qml.RX)(x, 2)
    qml.CRX(x, [0, 3])

    @ketjit.cond(a)
    def nested():
        ketjit.for_loop(0, 2, 1)(lambda i: (qml.IsingXX(x * i, [2, 3]), None)[1])()
        qml.cond(b, qml.H)(3)

    nested()
    return qml.probs([0, 2, 3]), qml.expval(qml.Z(0) @ qml.Y(2))


def coherences(x):
    for wire in range(4):
        qml.cond(qml.measure(wire, reset=wire == 1), qml.RZ)(x, 3)
    qml.RY(x, 2)
    return qml.expval(qml.X(0) + qml.Z(1) + qml.Z(2)), qml.density_matrix([3])


def shared_bits(x):
    a, b, c = qml.measure(0), qml.measure(1), qml.measure(1)
    qml.cond(a ^ b, qml.RY)(x, 2)
    qml.cond(b & c, qml.RX)(x, 3)
    return qml.expval(a + b), qml.probs([2, 3])


def unread(x):
    def step(_):
        qml.CRY(x, [1, 0])
        qml.measure(0, reset=True)
        qml.RX(x, 1)
        qml.measure(1)

    ketjit.for_loop(0, 4, 1)(step)()
    return qml.probs([0, 1]), qml.expval(qml.X(2))


def closing(x):
    qml.RX(x, 2)
    bits = [qml.measure(wire) for wire in (2, 0, 3)]
    return qml.probs(op=bits[::-1]), qml.expval(bits[0]), qml.expval(qml.X(1))


@pytest.mark.parametrize("body", [controls, coherences, shared_bits, unread, closing])
def test_the_pass_changes_no_value_and_no_derivative(body):
    circuit = qnode(4)(lambda x: (scramble(range(4)), body(x))[1])
    both = lambda x: jax.jvp(circuit, [x], [1.0])  # noqa: E731
    assert_same(qjit(both)(0.7), qjit(both, passes=[])(0.7))


def test_closing_bits_are_those_of_pennylane():
    circuit = qml.QNode(lambda x: (scramble(range(4)), closing(x))[1], qml.device("default.qubit"))
    assert_same(qjit(circuit)(0.7), circuit(0.7))


def test_the_closing_measurements_of_an_imported_fourier_transform():
    lines = ['OPENQASM 2.0; include "qelib1.inc"; qreg q[18]; creg c[18]; h q[0];']
    for j in range(18):
        lines += [
            f"h q[{j}];",
            *(f"cu1(pi/{2 ** (k - j)}) q[{k}],q[{j}];" for k in range(j + 1, 18)),
        ]
    imported = qml.from_qasm("\n".join([*lines, "measure q -> c;"]))
    expected = np.repeat([2.0**-17, 0], 2**17)
    assert_same(qjit(qnode(18)(lambda: (imported(), qml.probs())[1]))(), expected)
    assert_same(qjit(qnode(18)(lambda: qml.probs(op=imported())))(), expected)
    rows = qjit(qnode(18, shots=4000)(lambda: qml.sample(imported())), seed=0)()
    assert follows(histogram(rows[:, :4]), np.repeat([1 / 8, 0], 8))


def test_a_network_that_pools_by_measuring():
    def network(weights, pool):
        wires, angles = list(range(14)), iter(weights)
        while len(wires) > 1:
            for wire, other in itertools.pairwise(wires):
                qml.RY(next(angles), wire)
                qml.IsingXY(next(angles), [wire, other])
            for kept, measured in zip(wires[::2], wires[1::2]):
                pool(measured, next(angles), kept)
            wires = wires[::2]
        return qml.expval(qml.Z(0))

    def gradient(pool):
        return qjit(jax.value_and_grad(qnode(14)(lambda w: network(w, pool))))(uneven(60))

    measuring = gradient(lambda wire, x, kept: qml.cond(qml.measure(wire), qml.RX)(x, kept))
    assert_same(measuring, gradient(lambda wire, x, kept: qml.CRX(x, [wire, kept])))


def test_too_many_branches_are_refused_before_they_run():
    def circuit(first, x):
        for wire in range(18):
            first(wire)
        for wire in range(18):
            qml.cond(qml.measure(wire), qml.RX)(x, wire)
        return qml.expval(qml.Z(0))

    message = r"test_branching.py:\d+: .* 100,?000 branches.* Use shots"
    with pytest.raises(ketjit.CompileError, match=message):
        qjit(qnode(18)(lambda x: circuit(qml.H, x)))(0.3)
    turned = qjit(qnode(18)(lambda x: circuit(lambda wire: qml.RY(x, wire), x)))
    assert turned(0.0) == 1
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        turned(1.0)
