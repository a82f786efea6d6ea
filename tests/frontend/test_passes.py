"""What the default passes leave of a circuit, which must still give PennyLane's results."""

import pennylane as qml
import pytest

import ketjit
from support import assert_same, qnode


def in_loop(body, count=3):
    ketjit.for_loop(0, count, 1)(lambda i: (body(), None)[1])()


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (lambda x: (qml.H(0), qml.Identity(0), qml.RZ(0.0, 0), qml.H(0)), {}),
        (lambda x: (qml.H(0), qml.RX(0.3, 0), qml.RX(-0.3, 0), qml.H(0)), {}),
        (lambda x: (qml.RY(0.25, 0), qml.RY(0.5, 0), qml.RY(-0.75, 0)), {}),
        (lambda x: (qml.H(0), qml.Barrier(0), qml.H(0)), {"Hadamard": 2}),
        (lambda x: (qml.H(0), qml.Barrier(0, only_visual=True), qml.H(0)), {}),
        (lambda x: (qml.Toffoli([0, 1, 2]), qml.Toffoli([1, 0, 2])), {}),
        (lambda x: (qml.Toffoli([0, 1, 2]), qml.Toffoli([0, 2, 1])), {"Toffoli": 2}),
        (lambda x: (qml.PauliRot(x, "XY", [0, 1]), qml.PauliRot(x, "YX", [1, 0])), {"PauliRot": 1}),
        (lambda x: (qml.PauliRot(x, "XY", [0, 1]), qml.PauliRot(x, "XY", [1, 0])), {"PauliRot": 2}),
        (lambda x: in_loop(lambda: (qml.RX(x, 0), qml.RY(x, 3))), {"RX": 3}),
        (lambda x: in_loop(lambda: (qml.RX(x, 0), qml.RY(x, 3)), (4 * x > 1) * 2), {"RX": 2}),
        # Wire 3 reaches wire 2 only in the next iteration.
        (lambda x: in_loop(lambda: (qml.CZ([2, 3]), qml.RY(x, 3))), {"CZ": 3, "RY": 3}),
    ],
)
def test_the_gates_that_remain(body, left):
    @qnode(4)
    def circuit(x):
        for wire in range(3):
            qml.QubitUnitary(qml.U3.compute_matrix(0.4 + wire, 0.3, 0.2), wire)
        body(x)
        return qml.density_matrix(range(3))

    compiled = ketjit.qjit(circuit)
    assert_same(compiled(0.7), circuit(0.7))
    assert compiled.resources(0.7).gates == {"QubitUnitary": 3, **left}
