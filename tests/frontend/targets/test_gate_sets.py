"""Gate sets, against uncompiled PennyLane."""

import functools
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from scipy.stats import unitary_group

import ketjit
from ketjit._devices.operators import to_operator
from ketjit._devices.substitutes import substitute_for
from ketjit_mlir.gates import GATES
from ketjit_mlir.hardware import borrowed, rules
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.hardware.steps import Shape
from ketjit_runtime.circuits import Gate
from support import assert_same, differences, qnode, scramble
from support.targets import CLIFFORD_T, IONS, SUPERCONDUCTING, compiled, line


@qnode(5)
def every_gate(x):
    scramble(range(5))
    for k, (name, info) in enumerate(GATES.items()):
        if info.wires is not None:
            wires = [(k + 2 * j) % 5 for j in range(info.wires)]
            op = getattr(qml, name)(*[x * (k + 1) / 9] * info.has_angle, wires=wires)
            qml.adjoint(op) if k % 3 == 0 else None
    qml.PauliRot(x, "XIYZ", [0, 2, 1, 4])
    qml.MultiRZ(x, [1, 3, 0])
    return qml.state()


expected_of_every_gate = functools.cache(lambda: every_gate(0.4))


@pytest.mark.parametrize(
    "gates",
    [
        "RZ SX PauliX CZ",
        "RX RY IsingXX",
        "RZ SX ECR",
        "Rot CNOT",
        "U3 CH",
        "RX RZ ISWAP",
        "PhaseShift Hadamard SISWAP",
        "RY S CRX",
        "RX T IsingXY",
        "PauliRot",
    ],
)
def test_every_gate_reaches_a_universal_set_with_its_phase(gates):
    fn = compiled(every_gate, gates.split())
    assert_same(fn(0.4), expected_of_every_gate())
    assert set(fn.resources(0.4).gates) <= set(gates.split())


def test_every_rule_of_our_own_passes_the_comparison_with_its_matrix():
    for name, own in rules._OWN.items():
        assert all(rules._with_phase(rule, Shape(name, 2)) for rule in own), name


@pytest.mark.parametrize(
    "entangler", ["FermionicSWAP", "SingleExcitationPlus", "Adjoint(ISWAP)", "Adjoint(SISWAP)"]
)
def test_each_entangler_of_the_table_makes_cnot(entangler):
    found = substitute_for(Gate("CNOT", (0, 1)), Machine(("RY", "RZ", entangler)))
    ops = [to_operator(gate, [0, 1]) for gate in found]
    assert {op.name for op in ops} <= {"RY", "RZ", "GlobalPhase", entangler}
    assert_same(qml.matrix(qml.tape.QuantumScript(ops), [0, 1]), qml.CNOT.compute_matrix())


def test_many_controls_borrow_a_wire_in_use_but_no_idle_one():
    @qnode(12)
    def circuit():
        scramble(range(9))
        qml.MultiControlledX(range(8), [1, 0, 1, 1, 0, 1, 1])
        return qml.probs(range(9))

    fn = compiled(circuit)
    found = fn.resources()
    assert found.two_qubit_gates < 2**7 + 2 * 8 and "q[9]" not in fn.to_openqasm()
    assert_same(fn(), circuit())


def test_the_passes_leave_the_queue_of_another_thread_alone(monkeypatch):
    def synthesise(*args):
        with borrowed._pennylane():
            (other := threading.Thread(target=qml.X, args=[0])).start()
            other.join()
        return original(*args)

    original = borrowed.synthesise
    monkeypatch.setattr(borrowed, "synthesise", synthesise)
    matrix = unitary_group.rvs(4, random_state=0)
    fn = compiled(qnode(2)(lambda: [qml.QubitUnitary(matrix, [0, 1]), qml.state()][1]))
    with qml.queuing.AnnotatedQueue() as queue:
        found = fn()
    assert queue.queue == [qml.X(0)]
    assert_same(found, matrix[:, 0])


def test_controls_matrices_and_states():
    matrices = [unitary_group.rvs(2**size, random_state=size) for size in (1, 2, 3)]
    near_cnot = qml.matrix(qml.CNOT([0, 1]) @ qml.IsingXY(1e-7, [0, 1]))

    @qnode(8)
    def circuit(x):
        qml.StatePrep(matrices[2][0], [4, 1, 2])
        scramble(range(8))
        for k, (name, info) in enumerate(GATES.items()):
            if info.wires is not None:
                op = getattr(qml, name)(*[x] * info.has_angle, wires=range(3, 3 + info.wires))
                qml.ctrl(
                    qml.adjoint(op) if k % 2 else op,
                    [2, 0, 1][: 1 + k % 3],
                    [k % 2, 1, 0][: 1 + k % 3],
                )
        for matrix in (*matrices, near_cnot):
            wires = [5, 3, 6][: len(matrix).bit_length() - 1]
            qml.QubitUnitary(matrix, wires)
            qml.ctrl(qml.adjoint(qml.QubitUnitary(matrix, wires)), [0, 7], [1, 0])
        qml.ctrl(qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4.0) ** 2), [0, 4]), 2)
        qml.MultiControlledX(range(8))
        return qml.state()

    assert_same(compiled(circuit)(0.7), circuit(0.7))


@pytest.mark.parametrize(
    ("gate", "gates", "expected"),
    [
        (lambda x: qml.CRZ(x, [0, 1]), SUPERCONDUCTING, 2),
        (lambda x: qml.CRZ(x, [0, 1]), IONS, 1),
        (lambda x: qml.PauliRot(x, "XYZ", [0, 1, 2]), IONS, 3),
        (lambda x: qml.Toffoli([0, 1, 2]), SUPERCONDUCTING, 6),
        (lambda x: qml.ctrl(qml.RY(x, 0), [1, 2]), SUPERCONDUCTING, 4),
        (lambda x: [qml.CZ([0, 1]), qml.RX(x, 0), qml.SWAP([0, 1])], SUPERCONDUCTING, 2),
        (lambda x: [qml.IsingZZ(x, [0, 1]), qml.CNOT([0, 1])], SUPERCONDUCTING, 1),
    ],
)
def test_the_rule_with_the_fewest_two_qubit_gates_is_taken(gate, gates, expected):
    circuit = qnode(3)(lambda x: [gate(x), qml.probs()][1])
    assert compiled(circuit, gates).resources(0.3).two_qubit_gates == expected


def test_constant_gates_fuse_unless_a_barrier_or_the_passes_forbid_it():
    @qnode(1)
    def circuit(x, barrier):
        for k in range(6):
            qml.Rot(0.1 * k, 0.4, 0.2, 0)
            qml.Barrier() if barrier else None
        qml.RZ(x, 0)
        return qml.probs()

    def count(barrier, **options):
        return compiled(circuit, static_argnums=1, **options).resources(0.3, barrier).gates

    assert count(False) == {"RZ": 3, "SX": 2}
    assert count(True)["SX"] == count(False, passes=[])["SX"] == 12


def test_computed_wires_and_bits_in_and_around_loops():
    @qnode(4)
    def circuit(x, bits, control):
        qml.BasisState(bits, [0, 1, 2])
        scramble(range(4))

        @ketjit.while_loop(lambda angle: angle < 2)
        def grow(angle):
            ketjit.for_loop(0, 2, 1)(lambda i: qml.CRX(angle, [i, i + 1]))()
            return angle * 1.7

        ketjit.ctrl(ketjit.adjoint(lambda: grow(x)), [control], [bits[0]])()
        return qml.expval(qml.X(0) @ qml.Y(2) + qml.X(3))

    native, plain = compiled(jax.value_and_grad(circuit)), ketjit.qjit(jax.value_and_grad(circuit))
    for bits in ([0, 1, 1], [1, 0, 1]):
        assert_same(native(0.5, np.array(bits), 3), plain(0.5, np.array(bits), 3))
    with pytest.raises(jax.errors.JaxRuntimeError, match="BasisState"):
        native(0.5, np.array([0, 2, 0]), 3)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"sets.py:\d+: CRX .* must differ"):
        native(0.5, np.array([0, 1, 0]), 1)


def test_traced_matrices_become_rotations():
    @qnode(3)
    def circuit(x):
        qml.AmplitudeEmbedding(jnp.cos(x * jnp.arange(1, 3)), [0], normalize=True)
        qml.QubitUnitary(jnp.cos(x) * np.eye(2) + 1j * jnp.sin(x) * qml.H.compute_matrix(), 1)
        qml.evolve(qml.X(0) @ qml.Y(1) + 0.6 * qml.Z(1) @ qml.X(2), x)
        return qml.expval(qml.X(0) @ qml.Y(1) + qml.Y(2))

    both = compiled(jax.value_and_grad(circuit))
    assert_same(both(0.7), (circuit(0.7), differences(lambda t: circuit(0.7 + t))[0]), 1e-8)
    with pytest.raises(jax.errors.JaxRuntimeError, match="no derivative where an entry is zero"):
        both(0.0)


def test_a_traced_matrix_on_two_wires_has_a_value_at_special_points_too():
    @qnode(4)
    def entries(matrix):
        for wire in (0, 1):
            qml.Hadamard(wire)
            qml.CNOT([wire, wire + 2])
        qml.QubitUnitary(matrix, [0, 1])
        return qml.state()

    special = [qml.matrix(gate([0, 1])) for gate in (qml.I, qml.CNOT, qml.SWAP, qml.ISWAP, qml.QFT)]
    nudges = [qml.matrix(qml.PauliRot(x, "XY", [0, 1])) for x in (0, 1e-12, 1e-8, 1e-3)]
    matrices = np.array([phase * a @ b for a in special for b in nudges for phase in (1, 1j)])
    matrices = np.concatenate([matrices, unitary_group.rvs(4, 20, random_state=1)])
    fn = compiled(jax.vmap(entries))
    assert_same(2 * fn(matrices).reshape(-1, 4, 4), matrices, 1e-13)
    with pytest.raises(jax.errors.JaxRuntimeError, match="not unitary"):
        fn(2 * matrices)


def test_a_traced_matrix_on_two_wires_has_derivatives():
    word = qml.matrix(qml.X(0) @ qml.Y(1))

    @qnode(2)
    def circuit(t, start):
        scramble(range(2))
        qml.QubitUnitary(start @ (jnp.cos(t) * np.eye(4) + 1j * jnp.sin(t) * word), [1, 0])
        return qml.expval(qml.X(0) @ qml.Y(1) + qml.Z(1))

    start = unitary_group.rvs(4, random_state=2)
    fn = compiled(lambda t, start: jax.jvp(jax.grad(circuit), (t, start), (1.0, 0 * start)))
    assert_same(fn(0.0, start), differences(lambda t: circuit(t, start)), 1e-7)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"sets.py:\d+: .* no derivative where"):
        fn(0.0, np.eye(4, dtype=complex))


def test_what_jax_computes_from_constants_is_constant():
    angles, matrix = jnp.array([0.3, 1.1]), jnp.array(unitary_group.rvs(8, random_state=0))

    @qnode(3)
    def rotations():
        ketjit.for_loop(0, 2, 1)(lambda i: qml.RY(2 * angles[1], i))()
        return qml.probs()

    assert_same(compiled(rotations, CLIFFORD_T, precision=1e-2)(), ketjit.qjit(rotations)(), 4e-2)
    wide = qnode(3)(lambda: [qml.QubitUnitary(matrix.T, range(3)), qml.state()][1])
    assert_same(compiled(wide)(), matrix[0])
    by_outcome = qnode(1)(lambda: [qml.RX(0.3 * ketjit.measure(0), 0), qml.probs()][1])
    with pytest.raises(ketjit.CompileError, match="traced angle"):
        compiled(by_outcome, CLIFFORD_T)()


@pytest.mark.parametrize("precision", [1e-2, 1e-6, 1e-10])
def test_a_rotation_costs_three_t_gates_for_each_bit(precision):
    for angle in (0.3, -2.2):

        @qnode(2)
        def circuit(angle=angle):
            qml.Hadamard(0)
            qml.CNOT([0, 1])
            qml.RY(angle, 0)
            return qml.state()

        fn = compiled(circuit, CLIFFORD_T, precision=precision)
        assert 0 < np.linalg.norm(fn() - circuit()) <= precision
        gates = fn.resources().gates
        assert set(gates) <= set(CLIFFORD_T)
        assert abs(gates["T"] - 3 * np.log2(1 / precision)) < 12


def test_exact_clifford_and_t_gates_stay_exact():
    @qnode(5)
    def circuit():
        for wire in range(5):
            qml.RY(np.pi / 4, wire)
        qml.Toffoli([0, 1, 2])
        qml.MultiControlledX([3, 1, 2, 0])
        qml.PhaseShift(np.pi / 2, 1)
        qml.adjoint(qml.T(3))
        return qml.state()

    for gates in (CLIFFORD_T, ["Hadamard", "T", "CZ"], qml.gate_sets.CLIFFORD_T):
        assert_same(compiled(circuit, gates)(), circuit(), 1e-13)
    toffoli = qnode(3)(lambda: [qml.Toffoli([0, 1, 2]), qml.probs()][1])
    assert compiled(toffoli, CLIFFORD_T).resources().gates["T"] == 7


def test_what_a_gate_set_cannot_make_is_refused_with_its_line():
    @qnode(2)
    def circuit(x):
        qml.RY(x, 0)
        qml.CNOT([0, 1])
        return qml.expval(qml.Z(1))

    place = rf"test_gate_sets.py:{circuit.func.__code__.co_firstlineno + 2}: "
    assert_same(compiled(circuit, ["RY", "CNOT"])(0.3), np.cos(0.3))
    with pytest.raises(ketjit.CompileError, match=place + ".*traced angle"):
        compiled(circuit, CLIFFORD_T)(0.3)
    with pytest.raises(ketjit.CompileError, match=place + ".*not universal.*RY"):
        compiled(circuit, ["RZ", "CNOT"])(0.3)
    with pytest.raises(ketjit.CompileError, match=place + ".*not universal"):
        compiled(circuit, ["H", "S", "CNOT"], static_argnums=0)(0.3)
    with pytest.raises(ketjit.CompileError, match=r"not universal.*CNOT"):
        compiled(circuit, ["RX", "RY", "SWAP"])(0.3)
    with pytest.raises(ketjit.CompileError, match="no rules that lead to PSWAP"):
        compiled(circuit, ["RX", "RY", "PSWAP"])(0.3)
    doubled = qnode(1)(lambda: [qml.QubitUnitary(2 * np.eye(2), 0), qml.probs()][1])
    with pytest.raises(ketjit.CompileError, match="not unitary"):
        compiled(doubled, ["Rot"])()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([["RZ", "cx"]], "unknown gate name 'cx'. Did you mean 'CNOT'"),
        ([["expval"]], "unknown gate name"),
        ([[]], "not universal"),
        ([IONS, [(0, 1), (2, 3)]], "not connected"),
        ([IONS, [(0, 0)]], "two different wires"),
        ([IONS, line(3), 0], "precision"),
    ],
)
def test_a_bad_target_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ketjit.Target(*arguments)
