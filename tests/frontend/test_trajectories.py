"""Noise and feedback with shots on state vectors, against exact results."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import scipy.stats

import ketjit
import ketjit_runtime
from ketjit import qjit
from support import assert_same, qnode, scramble
from support.statistics import follows, histogram

KRAUS = list(scipy.stats.unitary_group.rvs(12, random_state=0)[:, :4].reshape(3, 4, 4))
# Idle wires take a circuit out of the vector lanes, once no light cone removes them.
ON_ROUTES = pytest.mark.parametrize("wires", [4, 11], ids=["lanes", "walk"])


def every_channel(p):
    scramble(range(4))
    qml.AmplitudeDamping(3 * p, 0)
    qml.DepolarizingChannel(p, 1)
    qml.ThermalRelaxationError(0.2, 1.0, 1.5, 2 * p, 2)
    qml.GeneralizedAmplitudeDamping(2 * p, 0.3, 3)
    scramble([2, 0, 1], seed=1)
    qml.QubitChannel(KRAUS, [3, 1])
    qml.ResetError(p, p / 2, 0)
    qml.PhaseDamping(4 * p, 2)
    qml.PauliError("XY", p, [2, 0])
    scramble([3, 2], seed=2)


def feedback(p):
    every_channel(p)
    a, b = qml.measure(1, reset=True), qml.measure(2)
    qml.cond(a ^ b, qml.RY, qml.RX)(0.8, 0)
    qml.cond(a, qml.AmplitudeDamping)(0.5, 3)
    c = ketjit.cond(b)(lambda: qml.measure(0, reset=True)).otherwise(lambda: a)()
    qml.IsingXY(0.7, [1, 3])
    qml.BitFlip(p, 1)
    return [a, b, c]


def postselected(p):
    every_channel(p)
    qml.measure(0, postselect=1)
    qml.AmplitudeDamping(p, 1)
    return [qml.measure(1)]


def angle_from_an_outcome(p):
    every_channel(p)
    bit = qml.measure(0)
    qml.RX(0.3 + 0.9 * bit, 1)
    qml.AmplitudeDamping(p, 1)
    return [bit]


@functools.cache
def distribution(body):
    def joint(p):
        bits = body(p) or []
        return qml.probs(op=bits + [qml.measure(wire) for wire in range(4)])

    return qjit(qnode(4, "default.mixed")(joint), simulator="density")(0.1)


def compare(body, wires, shots):
    def sampled(p):
        bits = body(p)
        return [qml.sample(bits)] * bool(bits) + [qml.sample(wires=range(4))]

    options = {"simulator": "trajectories", "passes": [], "seed": 2}
    compiled = qjit(qnode(wires, shots=shots)(sampled), **options)
    samples = compiled(0.1)
    assert follows(histogram(np.hstack(samples)), distribution(body))
    assert not follows(histogram(np.hstack(compiled(0.15))), distribution(body))
    return compiled, samples


@ON_ROUTES
@pytest.mark.parametrize("body", [every_channel, feedback])
def test_samples_follow_the_density_matrix(body, wires):
    compiled, first = compare(body, wires, 30_000)
    threads = ketjit_runtime.thread_count()
    assert follows(histogram(first[-1][:2000]), histogram(first[-1]) / 30_000)
    try:
        ketjit_runtime.set_thread_count(3)
        assert_same(compiled(0.1), first)
    finally:
        ketjit_runtime.set_thread_count(threads)


@ON_ROUTES
def test_an_angle_that_is_no_number_gives_none(wires):
    compiled = qjit(qnode(wires, shots=20)(noisy_mean), simulator="trajectories", passes=[])
    assert np.isnan(compiled(np.nan))


@pytest.mark.parametrize("body", [postselected, angle_from_an_outcome])
def test_circuits_that_take_the_walk(body):
    compare(body, 4, 30_000)


@pytest.mark.parametrize("damps_first", [False, True])
def test_an_outcome_decides_the_chance_of_a_jump_on_another_wire(damps_first):
    @qnode(11, shots=5000)
    def circuit():
        qml.Hadamard(0)
        qml.CNOT([0, 1])
        if damps_first:
            qml.AmplitudeDamping(0.5, 1)
        qml.measure(0)
        qml.AmplitudeDamping(0.5, 1)
        return qml.counts(wires=[0, 1])

    _, counts = qjit(circuit, simulator="trajectories", passes=[], seed=0)()
    kept = 0.125 if damps_first else 0.25
    assert follows(counts, [0.5, 0, 0.5 - kept, kept])


def noisy_mean(x):
    qml.RY(x, 0)
    qml.CNOT([0, 1])
    qml.AmplitudeDamping(0.3, 1)
    qml.cond(qml.measure(1), qml.RX)(2 * x, 0)
    qml.DepolarizingChannel(0.1, 0)
    return qml.expval(qml.Y(0) + 0.5 * qml.Z(1))


def test_angles_have_shift_rules():
    sampled = qnode(2, shots=40_000)(noisy_mean)
    options = {"simulator": "trajectories", "passes": [], "seed": 0}
    found = qjit(jax.value_and_grad(sampled), **options)(0.9)
    assert_same(found, qjit(jax.value_and_grad(qnode(2, "default.mixed")(noisy_mean)))(0.9), 0.03)
    assert found[0] == qjit(sampled, **options)(0.9)


@pytest.mark.parametrize(
    ("simulator", "wires", "postselects"),
    [
        ("density", 4, False),
        ("trajectories", 4, False),
        ("trajectories", 11, False),
        ("density", 4, True),
        ("trajectories", 4, True),
        ("stabilizer", 4, True),
        ("statevector", 4, False),
        ("statevector", 11, False),
        ("statevector", 4, True),
    ],
)
def test_each_basis_has_noise_and_outcomes_of_its_own(simulator, wires, postselects):
    shots, runs = 16, 600

    @qnode(wires, "default.mixed", shots=shots)
    def circuit(p):
        # Within a shot, Z(0), X(1) and Y(2) agree: an outcome and an unseen flip decide them.
        qml.Hadamard(3)
        bit = qml.measure(3)
        if simulator == "statevector":
            qml.RX(2 * jnp.arcsin(p**0.5), 0)
            qml.measure(0)
        else:
            qml.BitFlip(p, 0)
        qml.cond(bit, qml.X)(0)
        qml.CNOT([0, 1])
        qml.CNOT([0, 2])
        qml.Hadamard(1)
        qml.adjoint(qml.SX(2))
        qml.Hadamard(3)
        qml.measure(3, postselect=1 if postselects else None)
        terms = qml.Z(0) + 1.0, qml.X(1), qml.Y(2) @ qml.Z(0) @ qml.X(1), qml.X(2) @ qml.X(1)
        return [qml.expval(term) for term in terms], qml.sample(bit)

    compiled = qjit(jax.vmap(circuit), simulator=simulator, passes=[], seed=0)
    means, bits = compiled(jnp.full(runs, 0.25))
    z, x, word, _ = np.array(means)
    assert np.allclose(np.mean(means, 1), [1, 0, 0, 0], atol=0.05)
    assert np.allclose(np.var(means, 1) * shots, 1, atol=0.25)
    # The second and third terms share a basis, and the outcomes come with the computational one.
    found = np.corrcoef([z, np.reshape(bits, (runs, shots)).mean(1), x, word, means[3]])
    expected = [[1, -0.5, 0, 0, 0], [-0.5, 1, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 1, 1, 0]]
    assert np.allclose(found[:4], expected, atol=0.16)


@pytest.mark.parametrize("shots", [1, 50, 10**9])
def test_bases_that_walk_together_get_all_their_shots_and_share_none(shots):
    @qnode(3, shots=shots)
    def circuit(x):
        qml.RY(x, 0)
        bit = qml.measure(0)
        qml.Hadamard(0)
        qml.measure(0, postselect=0)
        qml.cond(bit, qml.X)(1)
        qml.Hadamard(1)
        qml.CNOT([1, 2])  # A Bell state, in which X X and Y Y tell the outcome.
        qml.Hadamard(0)
        pair = qml.X(1) @ qml.X(2), -qml.Y(1) @ qml.Y(2)
        return [qml.expval(x) for x in (qml.Z(1), *pair, qml.X(0))]

    runs = 500
    _, xx, yy, certain = qjit(jax.vmap(circuit), passes=[], seed=0)(jnp.full(runs, 1.0))
    assert_same(certain, jnp.ones(runs))
    scaled = (np.array([xx, yy]) - np.cos(1.0)) * shots**0.5 / np.sin(1.0)
    assert np.allclose(scaled.mean(1), 0, atol=0.2)
    assert np.allclose(np.cov(scaled), np.eye(2), atol=0.25)


@pytest.mark.parametrize("derivative", [jax.grad, jax.jacfwd])
def test_derivatives_add_up_over_the_bases(derivative):
    def circuit(x):
        qml.RY(x[0], 0)
        qml.CNOT([0, 1])
        qml.AmplitudeDamping(0.3, 1)
        qml.cond(qml.measure(1), qml.RX)(2 * x[0], 0)
        qml.RY(x[0], 1)
        qml.measure(1, postselect=0)
        return qml.expval(x[1] * qml.Y(0) + x[1] * qml.Z(0) + qml.X(0) + x[1] * qml.I(0))

    x = jnp.array([0.9, 0.7])
    expected = qjit(derivative(qnode(2, "default.mixed")(circuit)))(x)
    options = {"simulator": "density", "passes": [], "seed": 0}
    found = qjit(derivative(qnode(2, "default.mixed", shots=10**6)(circuit)), **options)(x)
    assert_same(found, expected, 0.02)


def test_twenty_noisy_wires_with_a_noise_model_and_readout_error():
    def circuit(x):
        qml.RY(x, 0)
        for wire in range(19):
            qml.CNOT([wire, wire + 1])
        return qml.expval(qml.Z(19))

    model = qml.NoiseModel(
        {qml.noise.op_eq(qml.CNOT): lambda op, **_: qml.AmplitudeDamping(0.002, op.wires[1])}
    )
    device = qml.device("default.mixed", wires=20, readout_prob=0.002)
    noisy = qml.add_noise(qml.QNode(circuit, device), model)
    compiled = qjit(qml.set_shots(noisy, 200), seed=0)
    one = np.sin(1.2) ** 2 * 0.998**19
    assert abs(compiled(2.4) - 0.996 * (1 - 2 * one)) < 0.2
    found = compiled.resources(2.4)
    assert (found.simulator, found.state_bytes) == ("trajectories", 16 << 20)
    with pytest.raises(Exception, match="With shots"):
        qjit(noisy)(2.4)


@pytest.mark.parametrize("is_clifford", [False, True])
@pytest.mark.parametrize("is_raw", [True, False], ids=["raw", "single-branch-statistics"])
def test_noise_in_one_branch_stays_on_the_density_matrix(is_raw, is_clifford):
    def circuit(follows_one):
        qml.Hadamard(0) if is_clifford else qml.RY(1.5, 0)
        for wire in range(7):
            qml.CNOT([wire, wire + 1])
            qml.BitFlip(0.1, wire + 1) if is_clifford else qml.AmplitudeDamping(0.1, wire + 1)
        bit = qml.measure(0)
        qml.cond(bit, qml.X)(0)
        return [qml.sample(wires=range(8))] + [bit] * (follows_one and is_raw)

    def compiled(follows_one, **options):
        method = "single-branch-statistics" if follows_one and not is_raw else None
        device = qml.device("default.mixed", wires=8)
        node = qml.QNode(lambda: circuit(follows_one), device, shots=20, mcm_method=method)
        return qjit(node, seed=0, **options)

    assert compiled(False).resources().simulator != "density"
    assert compiled(True).resources().simulator == "density"
    samples = compiled(True)()[0]
    assert samples.shape == (20, 8) and not samples[:, 0].any()
    with pytest.raises(ketjit.CompileError, match=r"one random branch. Use simulator='density'"):
        compiled(True, simulator="trajectories")()


@pytest.mark.parametrize("shots", [None, 5])
def test_raw_outcomes_of_a_wide_noisy_circuit_come_from_one_trajectory(shots):
    def circuit(x, reads_state):
        qml.RY(x, 0)
        for wire in range(19 if reads_state else 11):
            qml.CNOT([wire, wire + 1])
        first = qml.measure(0)
        qml.AmplitudeDamping(0.3, 11)
        return [first, qml.measure(11)] + ([qml.probs(wires=range(20))] if reads_state else [])

    node = qnode(20, "default.mixed", shots=shots)(lambda x: circuit(x, True))
    with pytest.raises(Exception, match="Return only raw outcomes") as caught:
        qjit(node)(2.0)
    assert "simulator=" not in str(caught.value) and "With shots" not in str(caught.value)
    node = qnode(12, "default.mixed", shots=shots)(lambda x: circuit(x, False))
    bits = qjit(jax.vmap(node), seed=0)(jnp.full(500, 2.0))
    one = np.sin(1.0) ** 2
    assert follows(histogram(np.transpose(bits)), [1 - one, 0, 0.3 * one, 0.7 * one])


def test_what_it_cannot_run_is_named():
    with pytest.raises(ketjit.CompileError, match=r"trajectories.py:\d+: .*without shots"):
        qjit(qnode(2)(noisy_mean), simulator="trajectories")(0.3)
    with pytest.raises(ketjit.CompileError, match=r"AmplitudeDamping.*default.mixed.*shots"):
        qjit(qnode(2)(lambda x: (qml.H(0), qml.measure(0), noisy_mean(x))[2]))(0.3)


@pytest.mark.parametrize("shots", [30_000, 10**10])
def test_feedback_in_lanes_follows_the_exact_walk(shots):
    def circuit(x):
        def step(k, total):
            qml.RX(x[k], k)
            qml.DoubleExcitation(0.9, [2, 0, 3, 1])
            qml.ctrl(qml.PauliRot(0.4, "YZ", [3, 0]), 2, control_values=0)
            qml.CRZ(1.1, [0, 3])
            a, b = qml.measure(3, reset=True), qml.measure(1)
            qml.cond(a | b, qml.Toffoli, qml.CSWAP)([0, 1, 2])
            qml.RY(0.7, (total + a) % 3)
            return total + a + 2 * b

        qml.StatePrep(np.array([0.1, 0.7j, -0.5, 0.5]), [2, 1])
        total = ketjit.for_loop(0, 3, 1)(step)(0)
        return qml.probs(op=[total > 3, total % 2 == 1]), qml.probs([2, 0]), qml.expval(qml.Y(0))

    x = jnp.array([0.4, 1.3, 2.1])
    expected = qjit(qnode(4)(circuit))(x)
    found = qjit(qnode(4, shots=shots)(circuit), seed=0)(x)
    assert all(follows(np.round(a * shots), b) for a, b in zip(found[:2], expected))
    assert abs(found[2] - expected[2]) < 5 / shots**0.5
