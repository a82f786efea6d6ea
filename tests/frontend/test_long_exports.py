"""`resources` and `to_openqasm` on programs that are too long, or branch too often, to be run."""

import collections
import functools
import operator

import jax.numpy as jnp
import numpy as np
import openqasm3
import pennylane as qml
import pytest
import qiskit.qasm3
from qiskit_aer import AerSimulator

import ketjit
from ketjit import cond, for_loop, measure, qjit, while_loop
from support import qnode


def nested(counts, body):
    def level(*indices):
        if len(indices) == len(counts):
            return body(*indices)
        for_loop(0, counts[len(indices)], 1)(lambda i: level(*indices, i))()

    level()


@pytest.mark.parametrize("counts", [[10**12], [10**6] * 2, [10**3] * 4, [10] * 12])
def test_a_trillion_gates_are_counted(counts):
    @qjit
    @qnode(2)
    def circuit(x):
        nested(counts, lambda *i: (qml.RX(x * i[-1], 0), qml.CNOT([0, 1]), qml.T(1)))
        return qml.expval(qml.Z(1))

    found = circuit.resources(0.3)
    assert found.gates == dict.fromkeys(["RX", "CNOT", "T"], 10**12)
    assert found.depth == 2 * 10**12 + 1


def counted_by_hand(gates):
    levels = collections.defaultdict(int)
    for _, wires in gates:
        levels.update(dict.fromkeys(wires, 1 + max(levels[wire] for wire in wires)))
    return dict(collections.Counter(name for name, _ in gates)), max(levels.values())


def ring(n):
    nested([n, 7], lambda i, j: qml.CNOT([(i + j) % 5, (i + j + 1) % 5]))


def sometimes(n):
    def body(i):
        cond((i % 7 == 3) | (i < 11) | (i == n - 2))(lambda: qml.CZ([i // 3 % 4, 4]))()
        qml.Hadamard(i * i % 5)

    nested([n], body)


def carried(n):
    def body(i, wire, total):
        qml.CNOT([wire, 4])
        qml.T(total % 3)
        return (3 * wire + i % 2 + 1) % 4, total + 5

    for_loop(0, n, 1)(body)(0, 2)


def waiting(n):
    while_loop(lambda k: k < n)(lambda k: (qml.SWAP([k & 3, 4]), qml.S(0), k + 2)[2])(0)


def triangle(n):
    nested([min(n, 60)], lambda i: for_loop(0, i, 1)(lambda j: qml.CY([j % 4, 4]))())


def backwards(n):
    qml.Hadamard(0)
    ketjit.adjoint(lambda: nested([n, 4], lambda i, j: qml.CNOT([j, j + 1])))()
    nested([9], lambda _: qml.T(0))


@pytest.mark.parametrize("body", [ring, sometimes, carried, waiting, triangle, backwards])
def test_counts_and_depth_are_those_of_the_unrolled_circuit(body):
    compiled = qjit(qnode(5)(lambda n: (body(n), qml.state())[1]), static_argnums=0, passes=[])
    for n in (3, 503):
        tape = qml.tape.make_qscript(lambda n=n: body(n))()
        ops = [op.simplify() if op.name.startswith("Adjoint") else op for op in tape.operations]
        gates = [(getattr(op, "base", op).name, [int(w) for w in op.wires]) for op in ops]
        names = [(op.name.replace("Adjoint(CNOT)", "CNOT"), x[1]) for op, x in zip(ops, gates)]
        found = compiled.resources(n)
        assert (found.gates, found.depth) == counted_by_hand(names)
    if body is not triangle:
        assert sum(compiled.resources(10**9).gates.values()) >= 10**9


def test_a_traced_length_and_a_batch_are_counted():
    @qnode(2)
    def circuit(x, n):
        nested([n], lambda i: qml.RX(x, i % 2))
        return qml.probs()

    found = qjit(ketjit.vmap(circuit)).resources(jnp.ones(3), jnp.array([10**10, 2, 2]))
    assert (found.gates, found.depth) == ({"RX": 10**10 + 4}, 5 * 10**9)


def test_millions_of_measurements_are_counted():
    @qjit
    @qnode(2, shots=1)
    def circuit():
        def body(_):
            cond(measure(0))(lambda: qml.X(0)).otherwise(lambda: qml.CNOT([0, 1]))()

        nested([10**7], body)
        return qml.sample()

    assert circuit.resources().gates == {"MidMeasure": 10**7, "CNOT": 10**7}


def test_a_loop_that_waits_for_a_one_is_refused():
    @qjit
    @qnode(1, shots=1)
    def circuit():
        while_loop(lambda bit: ~bit)(lambda _: (qml.Hadamard(0), measure(0))[1])(jnp.array(False))
        return qml.sample()

    with pytest.raises(ketjit.CompileError, match="loop that waits"):
        circuit.resources()


@pytest.mark.parametrize("looped", [False, True])
def test_forty_rounds_of_correction_are_forty_branches(looped):
    @qjit
    @qnode(2, shots=1)
    def circuit(x):
        def correct(i):
            qml.RY(x + i, 0)
            cond(measure(0))(lambda: qml.X(0))()

        nested([40], correct) if looped else [correct(i) for i in range(40)]
        return qml.sample()

    text = circuit.to_openqasm(0.5)
    assert text.count("if (") == 40 and "ry(39.5) q[0];\nm[39] = measure q[0];\nif (m[39])" in text
    counts = AerSimulator().run(qiskit.qasm3.loads(text), shots=50).result().get_counts()
    assert {outcome.split()[0] for outcome in counts} == {"00"}


def test_exported_feedback_gives_the_distribution_of_the_program():
    def program():
        for wire in range(3):
            qml.RY(1.0 + wire / 2, wire)
        a, b = measure(0).astype(int), measure(1, reset=True).astype(int)
        qml.Hadamard(a + b)
        for_loop(0, a + 2 * b, 1)(lambda i: qml.RX(0.6, 2))()

        @cond(a != b)
        def inner():
            return measure(2)

        c = inner.otherwise(lambda: a == 1)()
        ketjit.adjoint(lambda: cond(c)(lambda: (qml.SX(1), qml.CRY(1.1, [1, 0])))())()

        @while_loop(lambda tries, bit: (tries < 3) & ~bit)
        def retry(tries, _):
            qml.RX(1.0, 1)
            return tries + 1, measure(1)

        cond(retry(0, c)[0] == 2)(lambda: qml.X(2))()
        return qml.probs()

    compiled = qjit(qnode(3)(program))
    circuit = qiskit.qasm3.loads(compiled.to_openqasm())
    counts = AerSimulator(seed_simulator=1).run(circuit, shots=20_000).result().get_counts()
    found = np.zeros(8)
    for outcome, count in counts.items():
        found[int(outcome.split()[0][::-1], 2)] += count / 20_000
    np.testing.assert_allclose(found, compiled(), atol=0.012)


def test_a_condition_on_many_bits_is_an_expression():
    @qjit
    @qnode(2, shots=1)
    def circuit():
        bits = [(qml.Hadamard(0), measure(0))[1] for _ in range(30)]
        cond(functools.reduce(operator.xor, bits))(lambda: qml.X(1))()
        return qml.sample(wires=1)

    text = circuit.to_openqasm()
    openqasm3.parse(text)
    (line,) = (line for line in text.splitlines() if line.startswith("if"))
    for m in np.random.default_rng(0).integers(2, size=(8, 30)):
        assert eval(line[3:-2], {"m": m}) == m.sum() % 2


def test_an_angle_from_an_outcome_is_exported_too():
    @qjit
    @qnode(2)
    def circuit(x):
        qml.RX(jnp.where(measure(0), x, 2 * x), 1)
        return qml.expval(qml.Z(1))

    assert "if (m[0]) {\n  rx(0.5) q[1];\n} else {\n  rx(1.0) q[1];\n}" in circuit.to_openqasm(0.5)
    assert circuit.resources(0.5).gates == {"MidMeasure": 1, "RX": 1}


def test_a_circuit_too_long_to_write_is_refused_with_its_size():
    circuit = qjit(qnode(1)(lambda: (nested([10**5] * 2, lambda *_: qml.T(0)), qml.probs())[1]))
    with pytest.raises(ketjit.CompileError, match="10,000,000,000 gates"):
        circuit.to_openqasm()


@pytest.mark.parametrize("export", ["resources", "to_openqasm"])
def test_a_bad_computed_wire_is_named(export):
    circuit = qjit(qnode(2)(lambda n: (nested([n], lambda i: qml.T(i)), qml.probs())[1]))
    with pytest.raises(Exception, match=r"exports.py:\d+: T acts on wire 2"):
        getattr(circuit, export)(3)
