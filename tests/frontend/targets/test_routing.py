"""Coupling graphs, and the random programs for a target."""

import jax
import numpy as np
import pennylane as qml
import pytest

import ketjit
from support import assert_same, qnode, scramble, uneven
from support.random_programs import RandomProgram, seeds
from support.targets import IONS, SUPERCONDUCTING, assert_fits, compiled, line, statements

_NAMES = "rz", "sx", "x", "cz"
_TREE = [(3, 9), (9, 4), (9, 7), (7, 1), (1, 12), (12, 0)]


@pytest.mark.parametrize("seed", seeds(3))
def test_random_programs_keep_their_values_and_derivatives(seed):
    coupling = [None, line(4), _TREE][seed % 3]
    program = RandomProgram(700 + seed, length=7, moves=0 if coupling else 0.3)
    gates = [SUPERCONDUCTING, IONS][seed % 2]
    method = "parameter-shift" if seed % 4 == 1 else "best"
    both = ketjit.value_and_grad(program.compiled("energy", diff_method=method))
    expected = ketjit.qjit(both)(program.x, program.n)
    assert_same(compiled(both, gates, coupling)(program.x, program.n), expected)
    fn = compiled(program.compiled("state"), gates, coupling)
    assert_same(fn(program.x, program.n), program.reference("state")(program.x))


def _all_pairs(x, wires):
    for k, a in enumerate(wires):
        for b in wires[:k]:
            qml.CRX(x * (k + 1), [a, b])


def test_feedback_and_loops_end_where_they_began():
    @qnode(5)
    def circuit(x):
        scramble(range(5))
        ketjit.for_loop(0, 3, 1)(lambda i: _all_pairs(x[i], range(5)))()
        bit = ketjit.measure(4, reset=True)
        ketjit.cond(bit)(lambda: qml.Toffoli([0, 4, 2])).otherwise(lambda: qml.SWAP([0, 3]))()
        qml.CNOT([4, 0])
        return qml.probs([3, 0, 4]), qml.expval(qml.X(1) @ qml.Y(2))

    x, fn = uneven(3), compiled(circuit, coupling=_TREE)
    assert_same(fn(x), ketjit.qjit(circuit)(x))
    assert_fits(fn.to_openqasm(x), _NAMES, _TREE)
    batch = compiled(jax.vmap(circuit), coupling=_TREE)(np.stack([x, 2 * x]))
    assert_same(jax.tree.map(lambda y: y[1], batch), fn(2 * x))


def test_the_size_of_the_program_does_not_grow_with_a_loop():
    def size(layers):
        @qnode(4)
        def circuit(x):
            ketjit.for_loop(0, layers, 1)(lambda i: _all_pairs(x[i], range(4)))()
            return qml.expval(qml.Z(0))

        fn = compiled(circuit, coupling=line(4))
        fn(uneven(layers))
        return len(fn.mlir_opt), fn.resources(uneven(layers)).two_qubit_gates / layers

    assert np.allclose(size(1000), size(5), rtol=0.05)


def test_a_circuit_that_can_fit_gets_no_swaps_and_one_that_does_stays():
    def ring(order):
        @qnode(6)
        def circuit():
            for k, wire in enumerate(order):
                qml.RX(0.2 + wire, wire)
                qml.CZ([wire, order[k - 1]])
            return qml.probs()

        return circuit

    coupling = [*line(40), (5, 0)]
    shuffled, plain = (compiled(ring(x), coupling=coupling) for x in ([3, 0, 5, 1, 4, 2], range(6)))
    assert shuffled.resources().gates["CZ"] == 6 and shuffled.resources().wires == 6
    assert_same(shuffled(), ring([3, 0, 5, 1, 4, 2])())
    measured = [qubits for name, qubits in statements(plain.to_openqasm()) if name == "measure"]
    assert measured == [(k,) for k in range(6)]


def test_wires_that_meet_no_other_and_barriers_go_to_free_qubits():
    @qnode(3)
    def circuit(x):
        qml.RX(x, 2)
        qml.Barrier([0, 2])
        return qml.probs([2, 1])

    fn = compiled(circuit, coupling=[(5, 8)])
    assert_same(fn(0.3), circuit(0.3))
    assert_fits(fn.to_openqasm(0.3), _NAMES, [])


def test_labels_and_a_device_that_is_not_built_in():
    def circuit(x):
        scramble("abcd")
        _all_pairs(x, "abcd")
        return qml.state(), qml.probs(["d", "a"])

    device = qml.device("default.qubit", wires=list("abcd"))
    fn, coupling = qml.QNode(circuit, device), line("bdxac")
    assert_same(compiled(fn, coupling=coupling)(0.3), fn(0.3))
    with pytest.raises(ketjit.CompileError, match="not connected among the device's wires"):
        compiled(fn, coupling=coupling, builtin_devices=False)(0.3)
    with qml.Tracker(device) as tracker:
        found = compiled(fn, coupling=line("bdac"), builtin_devices=False)(0.3)
    assert_same(found, fn(0.3))
    assert set(tracker.history["resources"][0].gate_types) <= {
        "RZ",
        "SX",
        "PauliX",
        "CZ",
        "GlobalPhase",
    }


def test_a_small_graph_and_a_computed_wire_are_refused():
    @qnode(4)
    def circuit(wire):
        scramble(range(4))
        qml.CNOT([0, wire])
        return qml.probs()

    with pytest.raises(
        ketjit.CompileError, match=r"too small: the circuit uses 4 wires.* 3 qubits"
    ):
        compiled(circuit, coupling=line(3), static_argnums=0)(2)
    with pytest.raises(ketjit.CompileError, match=r"routing.py:\d+: CNOT acts on a computed wire"):
        compiled(circuit, coupling=line(4))(2)
