"""The stabilizer simulator, against Stim, the density matrix and closed forms."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import stim

import ketjit
from ketjit import qjit
from support import assert_same, qnode
from support.statistics import follows, histogram, means_agree

TURN = np.pi / 2
PAULIS = [np.eye(2), *(qml.matrix(op(0)) for op in (qml.X, qml.Y, qml.Z))]
GATES = [
    *(lambda w, op=op: op(w[0]) for op in (qml.X, qml.Y, qml.Z, qml.H, qml.H, qml.S, qml.SX)),
    *(
        lambda w, op=op: op(w[:2])
        for op in (qml.CNOT, qml.CY, qml.CZ, qml.SWAP, qml.ISWAP, qml.ECR)
    ),
    lambda w: qml.adjoint(qml.S(w[0])),
    lambda w: qml.RX(TURN, w[0]),
    lambda w: qml.RY(-3 * TURN, w[0]),
    lambda w: qml.PhaseShift(TURN, w[0]),
    lambda w: qml.CRY(np.pi, w[:2]),
    lambda w: qml.IsingYY(TURN, w[:2]),
    lambda w: qml.PauliRot(-TURN, "YXZ", w[:3]),
    lambda w: qml.PauliRot(np.pi, "ZIY", w[:3]),
    lambda w: qml.ctrl(qml.Y(w[0]), w[1], control_values=0),
    lambda w: qml.QubitUnitary(qml.matrix(qml.S(0) @ qml.CNOT([1, 0]), [0, 1]), w[:2]),
]


def two_qubit_noise(p, wires):
    words = itertools.starmap(np.kron, itertools.product(PAULIS, repeat=2))
    weights = [1 - p, *(p * np.arange(1, 16) / 120)]
    qml.QubitChannel([np.sqrt(x) * word for x, word in zip(weights, words)], wires)


def random_gates(seed, count=40, p=None):
    rng = np.random.default_rng(seed)
    for k in range(count):
        wires = rng.permutation(4).tolist()
        GATES[rng.integers(len(GATES))](wires)
        if p is not None and k % 8 == 4:
            [qml.BitFlip, qml.PhaseFlip, qml.DepolarizingChannel][k % 3](p, wires[0])
            qml.PauliError("YZ", 0.03, wires[1:3])
    if p is not None:
        two_qubit_noise(0.1, [2, 0])


def both(circuit, *args):
    return [qjit(circuit, simulator=name)(*args) for name in ("stabilizer", "density")]


@pytest.mark.parametrize("p", [None, 0.05])
def test_exact_readouts_equal_the_density_matrix(p):
    words = [qml.X(0) @ qml.Y(2), qml.Z(1), qml.Y(3) @ qml.Z(0)]
    sparse = qml.SparseHamiltonian(qml.dot([1, 2, 3], words).sparse_matrix(range(4)), range(4))

    @qnode(4, "default.mixed")
    def circuit(seed):
        random_gates(seed, 60, p)
        return qml.density_matrix([2, 0, 3, 1]), qml.probs([3, 1]), qml.expval(sparse)

    assert_same(*both(lambda: [circuit(seed) for seed in range(4)]))


def pauli_feedback(a, b, c):
    qml.cond((a & ~b) | c, qml.Y)(1)
    qml.cond(a + b + c >= 2, qml.X, qml.Z)(2)
    qml.X(jnp.array([3, 0, 1, 2])[2 * a + b])
    qml.cond(a ^ c, qml.BitFlip)(0.3, 0)


def clifford_feedback(a, b, c):
    qml.cond(a ^ b, qml.H)(2)
    qml.cond(c & a, qml.CNOT)([1, 3])


def repeating_feedback(a, b, c):
    ketjit.while_loop(lambda bit, k: bit & (k < 3))(
        lambda bit, k: (qml.H(2), qml.CNOT([2, 1]), (qml.measure(2), k + 1))[2]
    )(a, 0)


def feedback_in_xla(a, b, c):
    qml.cond(jnp.sin(a + 2.0 * b) > 0.5, qml.X)(1)


def postselection(a, b, c):
    qml.H(3)
    qml.CNOT([3, 0])
    qml.measure(0, postselect=1)


FEEDBACK = pauli_feedback, clifford_feedback, repeating_feedback, feedback_in_xla, postselection


@pytest.mark.parametrize("feedback", FEEDBACK)
def test_feedback_has_the_distribution_of_the_density_matrix(feedback):
    def body(p):
        random_gates(1, 24, p)
        bits = [qml.measure(0, reset=True), qml.measure(1), qml.measure(3, reset=True)]
        feedback(*bits)
        random_gates(2, 8, p)
        return bits

    def joint(p):
        return qml.probs(op=body(p)[:2] + [qml.measure(wire) for wire in range(4)])

    def sampled(p):
        return qml.sample(body(p)[:2]), qml.sample(wires=range(4))

    exact, expected = both(qnode(4, "default.mixed")(joint), 0.04)
    assert_same(exact, expected)
    compiled = qjit(qnode(4, "default.clifford", shots=20_000)(sampled), seed=1)
    assert follows(histogram(np.hstack(compiled(0.04))), expected)
    assert not follows(histogram(np.hstack(compiled(0.0))), expected)


def test_a_surface_code_has_the_statistics_of_stim():
    theirs = stim.Circuit.generated(
        "surface_code:rotated_memory_x", distance=5, rounds=2, after_clifford_depolarization=0.01
    ).flattened()
    words = [np.kron(a, b) for a in PAULIS for b in PAULIS]

    @qnode(theirs.num_qubits, shots=40_000)
    def circuit(p):
        bits = []
        for line in theirs:
            wires = [target.value for target in line.targets_copy()]
            for pair in zip(wires[::2], wires[1::2]) if line.name == "CX" else ():
                qml.CNOT(pair)
            for pair in zip(wires[::2], wires[1::2]) if line.name == "DEPOLARIZE2" else ():
                roots = np.sqrt([0.99, *[0.01 / 15] * 15])
                qml.QubitChannel([root * word for root, word in zip(roots, words)], pair)
            for wire in wires:
                if line.name in ("H", "RX", "MX"):
                    qml.H(wire)
                if line.name == "DEPOLARIZE1":
                    qml.DepolarizingChannel(p, wire)
                if line.name in ("MR", "MX"):
                    bits.append(qml.measure(wire, reset=line.name == "MR"))
        return qml.sample(bits, dtype=bool)

    def features(bits):
        events = theirs.compile_m2d_converter().convert(measurements=bits, append_observables=True)
        return np.hstack([bits, events, events[:, 1:] & events[:, :-1]])

    compiled = qjit(circuit, seed=3)
    expected = features(theirs.compile_sampler(seed=0).sample(40_000))
    assert means_agree(features(np.asarray(compiled(0.01))), expected)
    assert not means_agree(features(np.asarray(compiled(0.02))), expected)


def ghz(wires):
    qml.H(0)
    ketjit.for_loop(0, wires - 1, 1)(lambda i: (qml.CNOT([i, i + 1]), None)[1])()


def test_thousands_of_wires_with_traced_noise_and_a_decoder():
    device = qml.device("default.clifford", wires=2000)

    def noisy(p):
        ghz(2000)
        ketjit.for_loop(0, 2000, 1)(lambda i: (qml.DepolarizingChannel(p, i), None)[1])()

    word = qml.pauli.PauliWord(dict.fromkeys(range(2000), "X")).operation()
    exact = qml.QNode(lambda p: (noisy(p), qml.expval(word))[1], device)
    rows = qml.QNode(lambda p: (noisy(p), qml.sample())[1], device, shots=300)
    flips = ketjit.pure_callback(
        lambda bits: np.mean(bits != np.median(bits, axis=1, keepdims=True)), float
    )
    p = np.array([0, 3e-4, 0.03])
    found = qjit(lambda p: (jax.vmap(exact)(p), flips(rows(p[2]))), seed=0)(p)
    assert_same(found[0], (1 - 4 * p / 3) ** 2000)
    assert abs(found[1] - 0.02) < 1e-3


def test_teleportation_along_many_wires_is_exact_and_has_a_derivative():
    def circuit(p, hops):
        qml.SX(0)
        for k in range(0, 2 * hops, 2):
            qml.H(k + 1)
            qml.CNOT([k + 1, k + 2])
            qml.CNOT([k, k + 1])
            qml.H(k)
            qml.cond(qml.measure(k + 1), qml.X)(k + 2)
            qml.cond(qml.measure(k), qml.Z)(k + 2)
            qml.PhaseFlip(p, k + 2)
        return qml.expval(qml.Y(2 * hops))

    far = qjit(qnode(61, "lightning.qubit")(lambda p: circuit(p, 30)))
    assert_same(far(0.01), -(0.98**30))
    assert far.resources(0.01).simulator == "stabilizer"
    slope = qjit(jax.grad(qnode(40, "default.clifford")(lambda p: circuit(p, 2))))
    assert_same([slope(0.0), slope(0.1)], [4.0, 3.2])


def test_each_basis_has_shots_of_its_own():
    @qnode(2, "default.clifford", shots=1)
    def circuit(_):
        qml.BitFlip(0.1, 1)
        return qml.expval(qml.X(0) + qml.Y(0) + qml.Z(1))

    values = qjit(jax.vmap(circuit), seed=0)(np.zeros(2000))
    counts = [np.sum(values == x) for x in (-3, -1, 1, 3)]
    assert follows(counts, np.convolve([0.25, 0.5, 0.25], [0.1, 0.9]))


def test_one_run_gives_its_raw_outcomes():
    @qnode(1200, "default.clifford")
    def circuit(p):
        def toss(i, total):
            qml.H(i)
            return total + qml.measure(i, reset=True)

        total = ketjit.for_loop(0, 1200, 1)(toss)(0)
        qml.BitFlip(p, 0)
        return total, qml.measure(0)

    compiled = qjit(circuit, seed=0)
    for p in (0.0, 1.0):
        total, bit = compiled(p)
        assert abs(total - 600) < 90 and bit == p


def test_one_branch_is_normalised_when_noise_follows_its_outcomes():
    @qnode(41, "default.clifford")
    def circuit(p):
        def toss(i, _):
            qml.H(i)
            return qml.measure(i)

        bit = ketjit.for_loop(0, 40, 1)(toss)(False)
        qml.CNOT([39, 40])
        qml.BitFlip(p, 40)
        return bit, qml.expval(qml.Z(40)), qml.expval(2 * qml.I(0))

    bit, mean, constant = qjit(jax.vmap(circuit), seed=0)(jnp.full(20, 0.1))
    assert 0 < bit.sum() < 20
    assert_same([mean, constant], [0.8 - 1.6 * bit, jnp.full(20, 2.0)])


@pytest.mark.parametrize("simulator", ["stabilizer", "trajectories"])
def test_one_noisy_run_is_repeated_until_postselection_accepts_it(simulator):
    @qnode(2, "default.mixed")
    def circuit(p):
        qml.BitFlip(p, 0)
        qml.CNOT([0, 1])
        qml.measure(0, postselect=1)
        qml.BitFlip(0.25, 1)
        return qml.measure(1) + 4.0

    found = qjit(jax.vmap(circuit), simulator=simulator, seed=0)(jnp.full(200, 0.02))
    assert follows([np.sum(found == 4), np.sum(found == 5)], [0.25, 0.75])
    assert np.isin(found, [4, 5]).all()


def test_a_wide_projector_is_estimated_from_the_shots_that_show_its_state():
    @qnode(70, "default.clifford", shots=2000)
    def circuit(bits):
        ghz(70)
        qml.BitFlip(0.2, 69)
        kinds = qml.sample, qml.expval, qml.var
        return [kind(qml.Projector(bits, range(70))) for kind in kinds]

    samples, mean, variance = qjit(circuit, seed=0)(np.arange(70) // 69)
    assert follows(histogram(samples), [0.9, 0.1])
    assert_same([mean, variance], [samples.mean(), samples.var()])
    total = qnode(70, "default.clifford", shots=2)(
        lambda: qml.sample(qml.sum(*map(qml.Z, range(70))))
    )
    with pytest.raises(ketjit.CompileError, match=r"test_stabilizer.py:\d+: .* GiB"):
        qjit(total)()


@pytest.mark.parametrize("simulator", ["stabilizer", "trajectories"])
def test_noise_that_loses_weight_cannot_be_drawn(simulator):
    @qnode(1, "default.mixed", shots=10)
    def circuit(scale):
        qml.QubitChannel([scale * PAULIS[0], scale * PAULIS[1]], 0)
        return qml.probs(0)

    with pytest.raises(Exception, match="does not preserve the trace"):
        qjit(circuit, simulator=simulator)(0.5)


def test_what_ran_on_the_device_itself_still_runs():
    device = qml.device("default.clifford", wires=3, tableau=False)
    state = np.array([0, 1, 1j, 0, -1j, 0, 0, -1]) / 2

    def body(bits):
        qml.StatePrep(state, [2, 0, 1])
        qml.BasisState(bits, [1])
        qml.S(2)

    def circuit(bits):
        body(bits)
        return qml.density_matrix([0, 1, 2]), qml.vn_entropy([0]), qml.var(qml.X(0) + qml.Z(1))

    bits = np.array([1])
    compiled = qjit(qml.QNode(circuit, device))
    assert_same(compiled(bits), qjit(qnode(3)(circuit))(bits))
    assert compiled.resources(bits).simulator == "stabilizer"
    vector = qml.QNode(lambda: (qml.Y(0), qml.H(1), qml.state())[2], device)
    assert_same(qjit(vector)(), vector(), 1e-7)

    parity = qjit(qml.QNode(lambda: (ghz(3), qml.expval(qml.Z(0) @ qml.Z(2)))[1], device))
    assert parity() == 1
    with qml.Tracker(device) as tracker:
        assert parity() == parity() == 1
    assert parity() == 1 and tracker.totals["executions"] == 2


@pytest.mark.parametrize(
    ("gate", "name"),
    [
        (lambda x: qml.T(0), "T"),
        (lambda x: qml.RY(x, 0), "RY with a traced angle"),
        (lambda x: qml.RY(TURN + 1e-7, 0), "RY"),
        (lambda x: qml.ctrl(lambda: ghz(2), 2)(), "controlled"),
        (lambda x: qml.AmplitudeDamping(x, 0), "AmplitudeDamping"),
    ],
)
def test_forcing_it_names_the_gate_that_is_no_clifford(gate, name):
    circuit = qnode(3)(lambda x: (qml.H(0), gate(x), qml.expval(qml.X(0)))[2])
    with pytest.raises(ketjit.CompileError, match=rf"test_stabilizer.py:\d+: .*{name}"):
        qjit(circuit, simulator="stabilizer")(0.5)


@pytest.mark.parametrize(
    ("wires", "shots", "is_noisy"),
    [(50, None, False), (300, 10, False), (50, 10, True), (24, None, True)],
)
def test_the_gate_that_makes_a_wide_circuit_too_large_is_named(wires, shots, is_noisy):
    def spoil():
        qml.T(0)

    @qnode(wires, "default.clifford", shots=shots)
    def circuit():
        qml.Hadamard(0)
        spoil()
        for wire in range(wires - 1):
            qml.CNOT([wire, wire + 1])
            if is_noisy:
                qml.DepolarizingChannel(0.1, wire)
        return qml.expval(qml.prod(*map(qml.X, range(wires))))

    line = spoil.__code__.co_firstlineno + 1
    named = rf"T, which is not a Clifford gate \(\S*test_stabilizer.py:{line}\)"
    with pytest.raises(Exception, match=named) as caught:
        qjit(circuit)()
    assert ("With shots" in str(caught.value)) == (is_noisy and not shots)
