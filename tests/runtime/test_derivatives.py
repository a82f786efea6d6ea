"""Every method, at every order, against JAX's derivatives of a density matrix."""

import functools

import jax
import numpy as np
import pytest

from runtime.tables import ADJOINT, DIFFERENCE, SHIFT, Session, execute, reference

RANDOM = np.random.default_rng(5)
X, U, V, UV = RANDOM.normal(size=(4, 6))


def straight(c):
    c.gate("Hadamard", [2])
    c.gate("RY", [0], 0, (-1, 1), 0.3)
    c.gate("CRX", [0, 1], 1)
    c.gate("RX", [1], 0, controls={2: 0}, inverted=True)
    c.gate("GlobalPhase", [], 2, controls={0: 1})
    c.gate("PauliRot", [2, 0], 3, digits=[2, 1])
    c.expectation((4, {0: "X", 2: "Z"}), (0.7, {1: "Y"}), (0, {}), (5, {1: "Z"}))
    c.probabilities([2, 0])
    c.mean(5)


def feedback(c):
    c.gate("RY", [0], 0)
    c.gate("CRX", [0, 1], 1)
    first = c.measure(0, reset=True)
    c.gate("RX" if first else "RY", [1], 2 + first)
    c.gate("CRY", [1, 0], 0)
    if first:
        c.gate("RX", [2], 1)
        c.measure(2, postselect=1)
    second = c.measure(1)
    c.gate("RX", [0], 3, (-1, 2))
    c.expectation((4 + second, {0: "Y"}), (0.4, {0: "Z", 1: "Z"}))
    c.probabilities([1, 0])
    c.mean(5 if first else 1.0)


def never_one(c):
    """The outcome 1 has no probability, but has curvature, and other gates follow it."""
    c.gate("RX", [0], 0, -X[0])
    c.gate("RY", [1], 1 + c.measure(0))
    c.expectation((4, {1: "X"}))
    c.probabilities([1, 0])
    c.mean(5)


COTANGENTS = [RANDOM.normal(size=size) for size in (1, 4, 1)]


@functools.cache
def expected(program):
    """The results, their Jacobian and their Hessian, with all readouts side by side."""

    def flat(x):
        return jax.numpy.concatenate(reference(program, 3, x))

    def first(x):
        jacobian, value = jax.jacfwd(lambda x: (flat(x),) * 2, has_aux=True)(x)
        return jacobian, (value, jacobian)

    quickly = {"xla_backend_optimization_level": 0}
    hessian, rest = jax.jit(jax.jacfwd(first, has_aux=True), compiler_options=quickly)(X)
    return *rest, hessian


def run(program, tangents, pull, **options):
    cotangents = COTANGENTS if pull else None
    if program is straight:
        results, gradient, _ = execute(program, 3, X, tangents, cotangents, **options)
        return np.concatenate(results), [gradient]
    session = Session(3, X, tangents, cotangents, **options)
    return np.concatenate(session.run(program)), session.gradients


def check(program, order, pull, tolerance, **options):
    value, jacobian, hessian = map(np.asarray, expected(program))
    results, gradients = run(program, [(), (U,), (U, V, UV)][order], pull, **options)
    wanted = [value, jacobian @ U, hessian @ U @ V + jacobian @ UV][order]
    np.testing.assert_allclose(results, wanted, atol=tolerance)
    cotangent = np.concatenate(COTANGENTS)
    components = [cotangent @ jacobian, cotangent @ (hessian @ U)][: order + 1]
    for gradient, wanted in zip(gradients[::-1] if pull else (), components[::-1]):
        np.testing.assert_allclose(gradient, wanted, atol=tolerance)


ORDERS = pytest.mark.parametrize(("order", "pull"), [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1)])
PROGRAMS = pytest.mark.parametrize("program", [straight, feedback, never_one])


@PROGRAMS
@ORDERS
@pytest.mark.parametrize(
    ("method", "mixed", "tolerance"),
    [(ADJOINT, 0, 1e-12), (ADJOINT, 1, 1e-12), (SHIFT, 0, 1e-12), (DIFFERENCE, 0, 1e-6)],
)
def test_exact_derivatives(program, order, pull, method, mixed, tolerance):
    check(program, order, pull, tolerance, method=method, mixed=mixed)


@PROGRAMS
@ORDERS
def test_shots_converge_to_the_derivative(program, order, pull):
    check(program, order, pull, 0.04, method=SHIFT, shots=100_000)


@pytest.mark.parametrize("method", [ADJOINT, SHIFT])
def test_single_precision(method):
    check(feedback, 1, 1, 1e-5, method=method, single=1)


def test_one_shot_is_unbiased_and_independent_of_its_value():
    def program(c):
        c.gate("RY", [0], 0)
        c.expectation((1, {0: "Z"}))

    x = np.tile([0.9, 1.0], (20_000, 1))
    (values,), gradients, _ = execute(program, 1, x, (), [[1.0]], method=SHIFT, shots=1)
    np.testing.assert_allclose(gradients.mean(0), [-np.sin(0.9), np.cos(0.9)], atol=0.02)
    assert np.abs(np.corrcoef(values.T, gradients.T)[0, 1:]).max() < 0.03
    (plain,), _, _ = execute(program, 1, x, shots=1)
    np.testing.assert_array_equal(values, plain)


def with_matrix(c):
    c.gate("RY", [1], 8)
    c.gate("QubitUnitary", [0], 0, controls={1: 1})
    c.gate("QubitUnitary", [1], 0, inverted=True)
    c.density([1])


@pytest.mark.parametrize("method", [ADJOINT, SHIFT, DIFFERENCE])
def test_matrix_entries_have_derivatives(method):
    x, u, cotangent = RANDOM.normal(size=(3, 9)) / 2
    gradient = jax.grad(lambda x: reference(with_matrix, 2, x)[0] @ cotangent[:8])
    _, found, _ = execute(with_matrix, 2, x, [u], [cotangent[:8]], method=method)
    np.testing.assert_allclose(
        found, jax.jit(lambda x: jax.jvp(gradient, [x], [u])[1])(x), atol=1e-6
    )


def superoperator(*kraus):
    return sum(np.kron(k, np.conj(k)) for k in np.array(kraus, complex)).ravel().view(float)


@pytest.mark.parametrize("method", [ADJOINT, SHIFT])
def test_noise_of_strength_zero_has_a_gradient_through_an_impossible_outcome(method):
    def program(c):
        c.gate("QubitChannel", [0], 0)
        c.gate("Hadamard", [1])
        c.gate("RY", [1], 0.2 + c.measure(0))
        c.expectation((1.0, {1: "Z"}))

    quiet = superoperator(np.eye(2))
    session = Session(2, quiet, (), [[1.0]], mixed=1, method=method)
    session.run(program)
    towards_flip = superoperator([[0, 1], [1, 0]]) - quiet
    assert session.gradients[0] @ towards_flip == pytest.approx(np.sin(0.2) - np.sin(1.2))


@pytest.mark.parametrize(
    ("readout", "options", "message"),
    [
        (lambda c: c.state(1), {"method": SHIFT}, "no derivative of the state"),
        (lambda c: c.samples([0], 4), {"method": SHIFT, "shots": 4}, "Samples have no derivative"),
        (lambda c: c.density([0]), {"method": SHIFT, "shots": 4}, "cannot be estimated from shots"),
        (lambda c: c.mean(1.0), {"shots": 4}, "adjoint method needs"),
    ],
)
def test_what_has_no_rule_is_an_error(readout, options, message):
    def program(c):
        c.gate("RX", [0], 0)
        readout(c)

    with pytest.raises(Exception, match=message):
        execute(program, 1, [0.3], [[1.0]], **options)


def test_matrix_entries_have_no_rule_with_shots():
    def program(c):
        c.gate("QubitUnitary", [0], 0)
        c.probabilities([0])

    identity = np.eye(2, dtype=complex).ravel().view(float)
    with pytest.raises(Exception, match=r"train.py:31: The entries of QubitUnitary .* with shots"):
        execute(program, 1, identity, (), [[1.0, 2.0]], method=SHIFT, shots=10)


def test_one_random_branch_has_no_derivative():
    with pytest.raises(Exception, match="one random branch"):
        Session(3, X, [U], one_branch=1).run(feedback)
