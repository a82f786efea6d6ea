"""Channels at the ends of their ranges, and entropies where an eigenvalue is zero."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import grad, hessian, qjit
from support import assert_derivatives, assert_same, qnode, scramble, with_two_derivatives

CHANNELS = {
    "AmplitudeDamping": lambda p: qml.AmplitudeDamping(p, 1),
    "GeneralizedAmplitudeDamping": lambda p: qml.GeneralizedAmplitudeDamping(p, p, 1),
    "PhaseDamping": lambda p: qml.PhaseDamping(p, 1),
    "DepolarizingChannel": lambda p: qml.DepolarizingChannel(p, 1),
    "BitFlip": lambda p: qml.BitFlip(p, 1),
    "PhaseFlip": lambda p: qml.PhaseFlip(p, 1),
    "ResetError": lambda p: qml.ResetError(0.75 * p, 0.25 * p, 1),
    "PauliError": lambda p: qml.PauliError("XY", p, [1, 0]),
    "ThermalRelaxationError": lambda p: qml.ThermalRelaxationError(p, 1.2, 1.3, p, 1),
    "ThermalRelaxationError, short t2": lambda p: qml.ThermalRelaxationError(p, 1.2, 1.2, p, 1),
}
WITH_A_ROOT = "AmplitudeDamping", "GeneralizedAmplitudeDamping", "PhaseDamping"


def once(apply, p):
    apply(p)


def in_a_loop(apply, p):
    ketjit.for_loop(0, 2, 1)(lambda i: apply(p))()


def in_a_branch(apply, p):
    ketjit.cond(p > -1)(lambda: apply(p))()


def after_a_measurement(apply, p):
    qml.cond(qml.measure(0), qml.X)(0)
    apply(p)


def noisy(apply, place=once, observable=None):
    @qnode(None, "default.mixed")
    def circuit(p):
        scramble(range(2))
        place(apply, p)
        return qml.expval(observable or qml.X(0) @ qml.Y(1) + qml.Z(1))

    return circuit


@pytest.mark.parametrize("name", CHANNELS)
def test_two_derivatives_at_both_ends(name):
    circuit = noisy(lambda p: [CHANNELS[name](p), qml.RY(0.4, 1), CHANNELS[name](p)])
    compiled = with_two_derivatives(circuit)
    assert_derivatives(compiled(0.0), circuit, side=1)
    if name not in WITH_A_ROOT:
        assert_derivatives(compiled(1.0), lambda t: circuit(1 + t), side=-1)
        return
    assert_same(qjit(circuit)(1.0), circuit(1.0), 1e-6)
    with pytest.raises(RuntimeError, match=rf"test_channels.py:\d+: {name} .* strength 1"):
        compiled(1.0)


# PennyLane's constructor of PauliError takes no such scalar while JAX traces.
@pytest.mark.parametrize("name", [name for name in CHANNELS if name != "PauliError"])
def test_a_constant_jax_scalar_is_a_strength(name):
    rate, circuit = jnp.array(0.1), noisy(CHANNELS[name])
    assert_same(qjit(lambda: circuit(rate))(), circuit(0.1))


@pytest.mark.parametrize("place", [once, in_a_loop, in_a_branch, after_a_measurement])
def test_full_damping_has_derivatives_only_where_coherence_does_not_matter(place):
    populations = noisy(CHANNELS["AmplitudeDamping"], place, qml.Z(0) @ qml.Z(1))
    found = with_two_derivatives(populations)(1.0)
    assert_derivatives(found, lambda t: populations(1 + t), side=-1)
    coherences = noisy(CHANNELS["AmplitudeDamping"], place, qml.Y(1))
    for derivative in (jax.grad, jax.jacfwd):
        with pytest.raises(RuntimeError, match=r"AmplitudeDamping .* strength 1"):
            qjit(derivative(coherences))(1.0)


def test_full_damping_leaves_the_other_parameters_their_derivatives():
    @qnode(1, "default.mixed")
    def circuit(x, gammas):
        qml.RX(x, 0)
        ketjit.for_loop(0, 2, 1)(lambda i: qml.PhaseDamping(gammas[i], 0))()
        return qml.expval(qml.Y(0) + qml.Z(0))

    gammas = jnp.array([0.3, 1.0])
    assert_same(qjit(grad(circuit))(0.5, gammas), -np.sin(0.5))
    with pytest.raises(RuntimeError, match="PhaseDamping"):
        qjit(grad(circuit, argnums=1))(0.5, gammas)
    by_gammas = qjit(jax.vmap(grad(circuit, argnums=1), (None, 0)))
    assert_same(by_gammas(0.5, jnp.zeros((3, 2))), np.full((3, 2), np.sin(0.5) / 2))
    with pytest.raises(RuntimeError, match="PhaseDamping"):
        by_gammas(0.5, jnp.eye(2))


@pytest.mark.parametrize("name", ["BitFlip", "AmplitudeDamping", "ResetError"])
@pytest.mark.parametrize("p", [-0.1, 1.1])
def test_a_strength_outside_its_range_is_refused(name, p):
    circuit = noisy(CHANNELS[name])
    with pytest.raises(RuntimeError, match=rf"test_channels.py:\d+: {name} needs"):
        qjit(circuit)(p)
    with pytest.raises(ValueError, match=f"{name} needs"):
        qjit(lambda: circuit(p))()


def test_an_element_of_a_batch_is_checked_only_in_the_branch_that_it_takes():
    circuit = noisy(CHANNELS["BitFlip"])
    guarded = lambda p: ketjit.cond(p > 0)(circuit).otherwise(lambda p: p)(p)  # noqa: E731
    values, slopes = qjit(jax.vmap(jax.value_and_grad(guarded)))(jnp.array([0.1, -1]))
    assert_same(values, np.array([circuit(0.1), -1]))
    assert_same(slopes, np.array([circuit(1.0) - circuit(0.0), 1]))


@pytest.mark.parametrize(("h", "precision"), [(None, "double"), (1e-3, "double"), (None, "single")])
def test_only_differences_may_step_below_strength_zero(h, precision):
    circuit = noisy(CHANNELS["BitFlip"])
    inner = jax.jit(circuit)
    slope = qjit(grad(inner, method="fd", h=h), precision=precision)(0.0)
    assert_same(slope, circuit(1.0) - circuit(0.0), 1e-8 if precision == "double" else 1e-4)
    with pytest.raises((RuntimeError, ValueError), match="BitFlip needs"):
        qjit(inner, precision=precision)(-4e-4)


@pytest.mark.parametrize("place", [once, in_a_loop])
def test_a_strength_that_only_touches_one_is_named(place):
    def damped(strength):
        return noisy(lambda t: qml.PhaseDamping(strength(t), 1), place)

    with pytest.raises(RuntimeError, match=r"test_channels.py:\d+: PhaseDamping .* strength 1"):
        qjit(grad(damped(lambda t: jnp.cos(t) ** 2)))(np.pi)
    with pytest.raises(RuntimeError, match=r"test_channels.py:\d+: PhaseDamping .* strength 1"):
        qjit(hessian(damped(lambda t: 1 - t**4)))(0.0)


def test_full_damping_is_watched_where_only_forward_mode_works():
    @qnode(1, "default.mixed")
    def circuit(x):
        _, strength = jax.lax.while_loop(
            lambda c: c[0] < 2, lambda c: (c[0] + 1, c[1] * x), (0, 1.0)
        )
        qml.RY(1.0, 0)
        qml.AmplitudeDamping(strength, 0)
        return qml.expval(qml.X(0))

    slope = qjit(jax.jacfwd(circuit))
    assert_same(slope(0.6), -np.sin(1.0) * 0.6 / 0.8)
    with pytest.raises(RuntimeError, match="strength 1"):
        slope(1.0)


def test_a_clipped_strength_has_no_slope():
    circuit = noisy(lambda t: qml.PhaseDamping(jnp.clip(t, 0, 1), 1))
    assert_same(qjit(grad(circuit))(1.2), 0.0)


@pytest.mark.parametrize("place", [once, in_a_loop])
def test_the_root_in_kraus_matrices_is_named(place):
    def flips(root):
        @qnode(1, "default.mixed")
        def circuit(p):
            kraus = [jnp.sqrt(1 - root(p) ** 2) * np.eye(2), root(p) * qml.X.compute_matrix()]
            place(lambda _: qml.QubitChannel(kraus, 0), p)
            return qml.expval(qml.Z(0))

        return qjit(grad(circuit))

    assert_same(flips(jnp.sin)(0.0), 0.0)
    slope = flips(jnp.sqrt)
    assert_same(slope(0.25), -2.0)
    with pytest.raises(RuntimeError, match=r"test_channels.py:\d+: .* QubitChannel is singular"):
        slope(0.0)


def test_an_entropy_has_no_slope_where_faint_noise_begins():
    circuit = qnode(1, "default.mixed")(lambda t: (qml.BitFlip(1e-10 * t, 0), qml.vn_entropy(0))[1])
    with pytest.raises(RuntimeError, match="has an infinite derivative"):
        qjit(grad(circuit))(0.0)


def test_the_root_in_a_users_channel_is_named():
    class Flip(qml.operation.Channel):
        num_wires = 1

        @staticmethod
        def compute_kraus_matrices(p):
            return [jnp.sqrt(1 - p) * np.eye(2), jnp.sqrt(p) * qml.X.compute_matrix()]

    circuit = qnode(1, "default.mixed")(lambda p: (Flip(p, 0), qml.expval(qml.Z(0)))[1])
    slope = qjit(grad(circuit))
    assert_same(slope(0.2), -2.0)
    with pytest.raises(
        RuntimeError, match=r"test_channels.py:\d+: the formula of Flip is singular"
    ):
        slope(0.0)
    with pytest.raises(RuntimeError, match="the formula of Flip has no value"):
        qjit(circuit)(-0.5)


@pytest.mark.parametrize("derivative", [grad, jax.jacfwd])
def test_an_entropy_has_no_slope_where_noise_begins(derivative):
    @qnode(1, "default.mixed")
    def circuit(p, x):
        qml.BitFlip(p, 0)
        qml.RX(x, 0)
        return qml.vn_entropy(0), qml.expval(qml.Z(0))

    slope = qjit(derivative(lambda p: circuit(p, 0.3)[0]))
    assert_same(slope(1e-6), np.log(1e6 - 1), 1e-8)
    with pytest.raises(RuntimeError, match=r"test_channels.py:\d+: qml.vn_entropy has an infinite"):
        slope(0.0)
    assert_same(qjit(derivative(lambda p: circuit(p, 0.3)[1]))(0.0), -2 * np.cos(0.3))
    assert_same(qjit(derivative(lambda x, p: circuit(p, x)[0]))(0.3, 0.0), 0.0)


@pytest.mark.parametrize("measure", [lambda: qml.vn_entropy(0), lambda: qml.mutual_info(0, 1)])
def test_an_entropy_has_no_curvature_at_a_product_state(measure):
    circuit = qnode(2)(lambda x: (qml.RY(x, 0), qml.CNOT([0, 1]), measure())[2])
    assert_same(qjit(grad(circuit))(0.0), 0.0)
    assert_derivatives(with_two_derivatives(circuit)(0.8), lambda t: circuit(0.8 + t))
    with pytest.raises(RuntimeError, match="has an infinite derivative"):
        qjit(hessian(circuit))(0.0)
