"""A traced value in a set or a dict gives Python's answer or an error, and never a silent miss."""

import collections

import jax
import networkx as nx
import pennylane as qml
import pytest

import ketjit
from support import assert_same, qnode, scramble

EDGES = {(0, 1): 0.5, (2, 1): 1.5}


@pytest.mark.parametrize(
    "weight",
    [
        lambda i, j: (i, j) in set(EDGES),
        lambda i, j: (i, j) in EDGES.keys(),  # noqa: SIM118
        lambda i, j: (i, j) not in list(EDGES),
        lambda i, j: i in {0, 2, "a", (1, 1)},
        lambda i, j: frozenset((i, j)) in {frozenset((0, 2))},
        lambda i, j: i in nx.Graph([(0, 2)]),
        lambda i, j: EDGES.get((i, j), 0.1),
        lambda i, j: collections.Counter([1, 1, 2])[i],
        lambda i, j: len({i, j}),
        lambda i, j: len({i, i + 1} & {0}),
    ],
)
def test_loop_counters(weight):
    @qnode()
    def circuit(x):
        scramble(range(3))
        for i in range(3):
            for j in range(3):
                qml.RX(x * weight(i, j) * (j + 1), i)
        return qml.expval(qml.Z(0) + 2 * qml.Z(1) + 3 * qml.Z(2))

    compiled = ketjit.qjit(ketjit.value_and_grad(circuit), autograph=True)
    assert_same(compiled(0.3), jax.value_and_grad(circuit)(0.3))


def test_measured_bits():
    @ketjit.qjit(autograph=True)
    @qnode()
    def circuit():
        qml.X(0)
        if (ketjit.measure(0), ketjit.measure(1)) in {(1, 0), (1, 1)}:
            qml.X(2)
        return qml.expval(qml.Z(2))

    assert circuit() == -1


def test_without_autograph_a_loop_of_gates_is_unrolled_and_an_argument_is_refused():
    @qnode()
    def circuit(count=3):
        ketjit.for_loop(0, count, 1)(lambda i: qml.RX({1: 0.4}.get(i, 0.0), i))()
        return qml.expval(qml.Z(1))

    assert_same(ketjit.qjit(circuit)(), circuit())
    with pytest.raises(ketjit.CompileError, match=r"test_lookups.py:\d+: .*set or a dict"):
        ketjit.qjit(circuit)(3)


def test_a_traced_wire_may_be_a_key_of_a_pauli_word():
    circuit = qnode()(lambda w: qml.expval(qml.pauli.PauliWord({w: "Z"}).operation()))
    assert ketjit.qjit(circuit)(1) == 1
