"""`qml.allocate`, against uncompiled PennyLane."""

import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from support import assert_compiles_faithfully, assert_same, qnode


def rotate_by_parity(x, first, second):
    with qml.allocate(1, restored=True) as (helper,):
        qml.CNOT([first, helper]), qml.CNOT([second, helper])
        qml.RZ(x, helper)
        qml.CNOT([second, helper]), qml.CNOT([first, helper])


def dephase(x, wire):
    with qml.allocate(1) as (helper,):
        qml.CRY(x, [wire, helper])


class Parity(qml.operation.Operation):
    @staticmethod
    def compute_decomposition(x, wires):
        with qml.queuing.AnnotatedQueue() as queue:
            rotate_by_parity(x, *wires)
        return queue.queue


def reused(x):
    for _ in range(3):
        rotate_by_parity(x, 0, 2)


def in_a_loop_beside_a_live_wire(x):
    with qml.allocate(1) as (held,):
        qml.RX(x, held)

        @qml.for_loop(3)
        def loop(i):
            rotate_by_parity(x * i, held, 0)
            Parity(x, [2, held])

        loop()


def never_released(x):
    qml.CRY(x, [0, *qml.allocate(1)])
    Parity(x, [0, 2])


@pytest.mark.parametrize("wires", [4, None])
@pytest.mark.parametrize("body", [reused, in_a_loop_beside_a_live_wire, never_released])
def test_the_whole_state_is_pennylanes(body, wires):
    @qnode(wires)
    def circuit(x):
        qml.H(0), qml.RY(0.8, 2)
        body(x)
        return qml.state()

    assert_compiles_faithfully(circuit, 0.7)


@pytest.mark.parametrize(("wires", "options"), [(2, {}), (None, {"builtin_devices": False})])
def test_a_wire_that_was_not_restored_is_reset(wires, options):
    @qnode(wires)
    def circuit(x, n):
        qml.H(0)
        dephase(x, 0), dephase(x, 0)
        ketjit.for_loop(0, n, 1)(lambda i: dephase(x, 0))()
        return qml.expval(qml.X(0))

    cos, sin = np.cos(0.3), np.sin(0.3)
    found = qjit(ketjit.value_and_grad(circuit), **options)(0.6, 2)
    assert_same(found, (cos**4, -2 * cos**3 * sin))


def test_beside_traced_wires_and_under_modifiers():
    def build(step):
        @qnode(4)
        def circuit(x, n):
            qml.H(0), qml.H(1), qml.H(2)
            ketjit.for_loop(0, n, 1)(lambda i: step(x, i, i + 1))()
            qml.adjoint(step)(2 * x, 0, 2)
            qml.ctrl(step, 1)(x, 0, 2)
            qml.H(0), qml.H(2)
            return qml.probs()

        return circuit

    expected = build(lambda x, *wires: qml.IsingZZ(x, wires))(0.7, 2)
    for step in (rotate_by_parity, lambda x, *wires: Parity(x, wires)):
        assert_same(qjit(build(step))(0.7, 2), expected)


def test_a_template_of_pennylanes():
    amplitudes, indices = np.array([1, -2, 3, 4j]) / 30**0.5, (0, 3, 9, 14)

    @qjit
    @qnode(None)
    def circuit():
        qml.SumOfSlatersPrep(amplitudes, range(4), indices)
        return qml.probs(range(4))

    assert_same(circuit()[np.array(indices)], abs(amplitudes) ** 2)


def too_many(n):
    qml.CNOT([*qml.allocate(2)])


def too_late(n):
    with qml.allocate(1) as wires:
        pass
    qml.X(wires)


def kept_by_a_loop(n):
    ketjit.for_loop(0, n, 1)(lambda i: qml.X(qml.allocate(1)))()


@pytest.mark.parametrize(
    ("body", "message"),
    [(too_many, "more wires"), (too_late, "deallocated"), (kept_by_a_loop, "deallocated there")],
)
def test_errors(body, message):
    with pytest.raises(ketjit.CompileError, match=rf"test_allocation.py:\d+: .*{message}"):
        qjit(qnode(2)(lambda n: [body(n), qml.expval(qml.Z(0))][1]))(2)
