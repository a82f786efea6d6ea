"""Every method, at every order, against JAX's derivatives of a density matrix."""

import functools

import jax
import numpy as np
import pytest

from ketjit_mlir.simulators import Feature
from runtime.reference import reference
from runtime.tables import (
    ADJOINT,
    DIFFERENCE,
    ON_ROUTES,
    SHIFT,
    execute,
    on_methods,
    on_simulators,
)

RANDOM = np.random.default_rng(5)
X, U, V, UV = RANDOM.normal(size=(4, 9))
X[6:] = 0, 0.2, 0.1


def straight(c):
    c.gate("Hadamard", [2])
    c.gate("RY", [0], 0, (-1, 1), 0.3)
    c.gate("CRX", [0, 1], (0.75, 1), (-0.5, 2))
    c.gate("RX", [1], (-1.25, 0), controls={2: 0}, inverted=True)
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
    c.gate("RX", [0], 3, (-0.3, 2))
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


def noisy(c):
    """The strengths stand at the end of the parameters. The first is 0."""
    c.gate("BitFlip", [0], 6)
    c.gate("RY", [1], 0)
    c.gate("RX", [2], 1 + c.measure(0))
    c.gate("PauliError", [2, 1], 7, digits=[1, 2])
    c.gate("ResetError", [1], 7, 8)
    c.gate("DepolarizingChannel", [2], 8)
    c.gate("PhaseFlip", [1], 0.15)
    c.expectation((4, {1: "X"}), (1.0, {2: "Y"}))
    c.probabilities([1, 2])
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


def check(route, program, order, pull, tolerance, **options):
    value, jacobian, hessian = map(np.asarray, expected(program))
    tangents = [(), (U,), (U, V, UV)][order]
    results, gradients = route(program, 3, X, tangents, COTANGENTS if pull else None, **options)
    wanted = [value, jacobian @ U, hessian @ U @ V + jacobian @ UV][order]
    np.testing.assert_allclose(np.concatenate(results), wanted, atol=tolerance)
    cotangent = np.concatenate(COTANGENTS)
    components = [cotangent @ jacobian, cotangent @ (hessian @ U)][: order + 1]
    for gradient, wanted in zip(gradients[::-1] if pull else (), components[::-1]):
        np.testing.assert_allclose(gradient, wanted, atol=tolerance)


ORDERS = pytest.mark.parametrize(("order", "pull"), [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1)])
PROGRAMS = pytest.mark.parametrize("program", [straight, feedback, never_one])


TOLERANCES = {ADJOINT: 1e-12, SHIFT: 1e-12, DIFFERENCE: 2e-6}


@ON_ROUTES
@PROGRAMS
@ORDERS
@on_methods()
def test_exact_derivatives(route, program, order, pull, simulator, method):
    check(route, program, order, pull, TOLERANCES[method], simulator=simulator, method=method)


@ON_ROUTES
@ORDERS
@on_methods(Feature.CHANNELS | Feature.ENTRY_DERIVATIVES)
def test_strengths_of_noise_have_derivatives(route, order, pull, simulator, method):
    check(route, noisy, order, pull, TOLERANCES[method], simulator=simulator, method=method)


@ON_ROUTES
@on_simulators(Feature.CHANNELS)
def test_named_channels(route, simulator):
    check(route, noisy, 0, 0, 1e-12, simulator=simulator)


@on_simulators(Feature.CHANNELS | Feature.ADJOINT_SWEEP)
@pytest.mark.parametrize("rows", [1, 3])
def test_a_batch_has_its_own_strengths_and_their_gradients(simulator, rows):
    def program(c):
        c.gate("RY", [0], 0)
        c.gate("BitFlip", [0], 1)
        c.gate("BitFlip", [0], 0.25)
        c.gate("AmplitudeDamping", [0], 2, 0.3)
        c.expectation((1.0, {0: "Z"}))

    angle, flip, down = x = np.linspace(0, 0.8, 3 * rows).reshape(3, rows).squeeze() + 0.03
    (value,), gradient, _ = execute(program, 1, x.T, (), [[1.0]], simulator=simulator)
    z = np.cos(angle) * (1 - 2 * flip) / 2
    np.testing.assert_allclose(value.ravel(), z + down * (1 - z))
    slopes = [-np.tan(angle) * z * (1 - down), -np.cos(angle) * (1 - down), 1 - z]
    np.testing.assert_allclose(gradient.T, slopes)


@ON_ROUTES
@PROGRAMS
@ORDERS
@on_simulators(Feature.SNAPSHOTS)
def test_shots_converge_to_the_derivative(route, program, order, pull, simulator):
    check(route, program, order, pull, 0.02, simulator=simulator, method=SHIFT, shots=10**6)


@ON_ROUTES
@on_simulators()
def test_shots_converge_to_the_gradient_of_feedback(route, simulator):
    check(route, never_one, 0, 1, 0.08, simulator=simulator, method=SHIFT, shots=20_000)


@ON_ROUTES
@on_simulators(Feature.ADJOINT_SWEEP)
@pytest.mark.parametrize("method", [ADJOINT, SHIFT])
def test_single_precision(route, simulator, method):
    check(route, feedback, 1, 1, 2e-5, simulator=simulator, method=method, single=1)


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


@on_methods(Feature.ENTRY_DERIVATIVES)
def test_matrix_entries_have_derivatives(simulator, method):
    x, u, cotangent = RANDOM.normal(size=(3, 9)) / 2
    gradient = jax.grad(lambda x: reference(with_matrix, 2, x)[0] @ cotangent[:8])
    _, found, _ = execute(
        with_matrix, 2, x, [u], [cotangent[:8]], simulator=simulator, method=method
    )
    np.testing.assert_allclose(
        found, jax.jit(lambda x: jax.jvp(gradient, [x], [u])[1])(x), atol=1e-6
    )


def superoperator(*kraus):
    return sum(np.kron(k, np.conj(k)) for k in np.array(kraus, complex)).ravel().view(float)


@ON_ROUTES
@on_methods(Feature.CHANNELS | Feature.ENTRY_DERIVATIVES)
def test_a_quiet_channel_has_a_gradient_through_an_impossible_outcome(route, simulator, method):
    def program(c):
        c.gate("QubitChannel", [0], 0)
        c.gate("Hadamard", [1])
        c.gate("RY", [1], 0.2 + c.measure(0))
        c.expectation((1.0, {1: "Z"}))

    quiet = superoperator(np.eye(2))
    _, (gradient,) = route(program, 2, quiet, (), [[1.0]], simulator=simulator, method=method)
    towards_flip = superoperator([[0, 1], [1, 0]]) - quiet
    assert gradient @ towards_flip == pytest.approx(np.sin(0.2) - np.sin(1.2))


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


@ON_ROUTES
def test_one_random_branch_has_no_derivative(route):
    with pytest.raises(Exception, match="one random branch"):
        route(feedback, 3, X, [U], one_branch=1)
