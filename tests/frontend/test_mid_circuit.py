import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import DifferentiableCompileError, cond, measure, qjit
from support import assert_compiles_faithfully, assert_same, differences, qnode, scramble


def teleport(x):
    qml.Rot(*x, wires=0)
    qml.H(1)
    qml.CNOT([1, 2])
    qml.CNOT([0, 1])
    qml.H(0)
    first, second = measure(0), measure(1)
    cond(second)(qml.X)(2)
    cond(first)(qml.Z)(2)
    return qml.density_matrix([2])


def test_teleportation_and_its_derivative():
    def sent(x):
        state = qml.Rot.compute_matrix(*x)[:, 0]
        return jnp.outer(state, state.conj())

    x = jnp.array([0.3, 1.1, -0.6])
    assert_same(qjit(qnode()(teleport))(x), sent(x))
    assert_same(qjit(jax.jacfwd(qnode()(teleport)))(x), jax.jacfwd(sent)(x))


@pytest.mark.parametrize("shots", [None, 100_000])
def test_repetition_code_fails_only_when_two_bits_flip(shots):
    @qnode(5, shots=shots)
    def circuit(x):
        @ketjit.for_loop(0, 2, 1)
        def rounds(_):
            for wire in range(3):
                qml.RX(x, wire)
                measure(wire)
            for pair in [(0, 3), (1, 3), (1, 4), (2, 4)]:
                qml.CNOT(pair)
            syndrome = 2 * measure(3, reset=True) + measure(4, reset=True)
            cond(syndrome > 0)(lambda: qml.X(jnp.array([0, 2, 0, 1])[syndrome]))()

        rounds()
        return qml.expval(qml.Z(0))

    def exact(x):
        p = jnp.sin(x / 2) ** 2
        return (1 - 2 * (3 * p**2 - 2 * p**3)) ** 2

    assert_same(qjit(circuit, seed=0)(0.9), exact(0.9), 0.015 if shots else 1e-10)
    if not shots:
        assert_same(qjit(jax.grad(circuit))(0.9), jax.grad(exact)(0.9))


def test_statistics_and_arithmetic_of_measured_bits():
    @qnode(6)
    def circuit(x):
        scramble(range(3))
        qml.RX(x, 1)
        a, b, c = qml.measure(0), qml.measure(1, reset=True), qml.measure(2, postselect=1)
        qml.cond(a + b == 2, qml.RY)(x, 1)
        qml.cond(~a & c, qml.H)(1)
        sums = qml.expval(a + b), qml.var(a - 2 * b), qml.expval(3 * ~a + b)
        return *sums, qml.probs(op=[b, a]), qml.probs(op=a), qml.expval(qml.X(1))

    assert_compiles_faithfully(circuit, 0.4)
    slopes, _ = differences(lambda t: np.hstack(circuit(0.4 + t)))
    assert_same(np.hstack(qjit(jax.jacrev(circuit))(0.4)), slopes)


def test_samples_of_bits_stay_in_step_with_samples_of_wires():
    @qnode(2, shots=400)
    def circuit():
        qml.H(0)
        bit = measure(0)
        cond(bit)(qml.X)(1)
        return qml.sample(bit), qml.sample(wires=1), qml.counts(bit), qml.sample([bit, bit])

    bits, wires, (_, counts), pairs = qjit(circuit)()
    assert_same(bits, wires[:, 0])
    assert_same(pairs, np.stack([bits, bits], 1))
    assert counts[1] == bits.sum() and 130 < counts[1] < 270
    assert 130 < np.count_nonzero(np.diff(bits)) < 270  # The shots are not sorted by branch.


def test_repeat_until_success_is_exact():
    @qnode(2)
    def circuit(x):
        @ketjit.while_loop(lambda done, tries: ~done)
        def attempt(done, tries):
            qml.RX(x, 0)
            return measure(0, reset=True), tries + 1

        return qml.expval(attempt(False, 0)[1])

    def exact(x):
        return 1 / jnp.sin(x / 2) ** 2

    assert_same(qjit(jax.value_and_grad(circuit))(1.3), jax.value_and_grad(exact)(1.3), 1e-9)


def test_a_branch_of_probability_zero_has_curvature():
    @qnode(2)
    def circuit(x):
        qml.RX(x, 0)
        cond(measure(0))(qml.X)(1)
        return qml.expval(qml.Z(1))

    assert_same(qjit(jax.hessian(circuit))(0.0), -1.0)


def test_too_many_branches_are_refused_with_advice():
    @qnode(1)
    def circuit():
        ketjit.for_loop(0, 60, 1)(lambda i: [qml.H(0), qml.cond(measure(0), qml.T)(0), None][2])()
        return qml.expval(qml.Z(0))

    with pytest.raises(Exception, match="shots"):
        qjit(circuit)()


def test_postselection_gives_a_normalised_state_or_an_error():
    @qnode(2)
    def circuit(x):
        qml.RY(x, 0)
        qml.CRY(x, [0, 1])
        measure(0, postselect=1)
        return qml.state()

    def exact(x):
        return jnp.array([0, 0, jnp.cos(x / 2), jnp.sin(x / 2)], complex)

    compiled = qjit(circuit)
    with pytest.raises(Exception, match="Postselection"):
        compiled(0.0)
    assert_same(compiled(0.8), exact(0.8))
    assert_same(qjit(jax.jacfwd(circuit))(0.8), jax.jacfwd(exact)(0.8))


def test_a_raw_outcome_follows_one_branch_and_has_no_derivative():
    @qnode(2)
    def circuit(x):
        qml.RY(x, 0)
        qml.CNOT([0, 1])
        return measure(0), qml.expval(qml.Z(1)), qml.state()

    bits, values, states = qjit(jax.vmap(circuit), seed=0)(jnp.full(200, 1.0))
    assert bits.dtype == bool and abs(bits.mean() - np.sin(0.5) ** 2) < 0.1
    assert_same((values, abs(states[:, 3])), (1.0 - 2 * bits, 1.0 * bits))
    with pytest.raises(DifferentiableCompileError, match="one random branch"):
        qjit(jax.grad(lambda x: circuit(x)[1]))(1.0)


def test_single_branch_statistics():
    @qnode(1, mcm_method="single-branch-statistics")
    def circuit():
        qml.H(0)
        measure(0)
        return qml.expval(qml.Z(0))

    values = qjit(lambda: jax.lax.map(lambda _: circuit(), jnp.arange(40)))()
    assert set(np.round(values, 9).tolist()) == {-1, 1}


def test_a_circuit_loaded_from_openqasm():
    pytest.importorskip("openqasm3")
    source = "qubit a; qubit b; bit c; rx(0.7) a; c = measure a; if (c) { ry(0.4) b; } cx a, b;"
    loaded = qml.from_qasm3(source, {"a": 0, "b": 1})

    @qnode(3)
    def circuit():
        loaded()
        return qml.probs([0, 1])

    assert_compiles_faithfully(circuit)


@pytest.mark.parametrize("is_open", [False, True])
def test_long_integers_from_outcomes_are_exact_or_refused(is_open):
    def total():
        def step(_, number):
            qml.RX(np.pi, 0)
            qml.RY(0.3, 1)
            bit = qml.measure(0, reset=True)
            return 2 * number + (jnp.sin(1.0 * bit) > 0.5 if is_open else bit)

        return ketjit.for_loop(0, 62, 1)(step)(0)

    raw = qnode(2)(lambda: (lambda x: (x, jnp.stack([-x, x >> 31]), qml.probs(1)))(total()))
    whole, parts, _ = qjit(raw, precision="single")()
    assert [whole.item(), *parts.tolist()] == [2**62 - 1, 1 - 2**62, 2**31 - 1]
    with pytest.raises(Exception, match=r"2\^53"):
        qjit(qnode(2, shots=2)(lambda: qml.sample(total())))()


def test_complex_values_and_wide_observables_may_depend_on_outcomes():
    def circuit(measure):
        qml.RY(1.0, 3)
        qml.CNOT([3, 0])
        return measure(qml.measure(3))

    def statistics(bit):
        matrix = qml.Hermitian(np.diag(np.arange(8.0)), [0, 1, 2])
        projector = qml.Projector(jnp.array([0, bit, 0], int), [0, 1, 2])
        observed = qml.expval(qml.s_prod(1.0 + bit, matrix)), qml.var(projector)
        return qml.expval(2j * bit), qml.var(2j * bit), *observed

    p = np.sin(0.5) ** 2
    assert_same(
        qjit(qnode(4)(lambda: circuit(statistics)))(), (2j * p, 4 * p * (1 - p), 8 * p, p * (1 - p))
    )
    both = qnode(4, shots=50)(lambda: circuit(lambda bit: (qml.sample(1j * bit), qml.sample(bit))))
    values, bits = qjit(both, seed=0)()
    assert bits.any() and np.array_equal(values, 1j * bits)


def test_an_angle_from_an_outcome_may_use_any_function_of_jax():
    @ketjit.qjit
    @qnode(2)
    def circuit(edges):
        qml.Hadamard(0)
        bit = ketjit.measure(0)
        first = jnp.nonzero(edges > bit, size=1)[0][0]
        qml.RX(jnp.searchsorted(edges, bit + 0.6) + 0.5 * first + sum(edges[:0]), 1)
        return qml.expval(qml.Z(1))

    assert_same(circuit(jnp.array([0.5, 1.5, 2.5])), (np.cos(1) + np.cos(2.5)) / 2)
