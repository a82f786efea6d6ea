"""Derivatives of QNodes equal those through `default.qubit`, by every method and in every order."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from jax.experimental.sparse import BCOO

import ketjit
from frontend.derivatives import programs
from frontend.derivatives.programs import POINT, entangle, on_default_qubit
from frontend.derivatives.trees import assert_same
from ketjit import DifferentiableCompileError, qjit


def loss_of(program, **options):
    """A scalar in which every entry of every result has its own weight and curvature."""

    def loss(x):
        results = jax.tree.leaves(program(on_default_qubit(**options), x))
        entries = jnp.concatenate([jnp.ravel(result) for result in results])
        return jnp.sin(entries.real + 2 * entries.imag) @ np.cos(np.arange(entries.size))

    return loss


@functools.cache
def gradient_of(program):
    if program is programs.custom_rules:
        return jax.grad(loss_of(program))(jnp.asarray(POINT))
    # Differences of fourth order take a tenth of the time of JAX's derivative of `default.qubit`.
    loss, step = loss_of(program, interface=None), 5e-4
    rises = [[loss(POINT + k * d) - loss(POINT - k * d) for k in (1, 2)] for d in step * np.eye(4)]
    return np.array(rises) @ [8, -1] / (12 * step)


@pytest.mark.parametrize("program", programs.ALL)
def test_the_gradient_equals_default_qubits(program):
    assert_same(qjit(ketjit.grad(loss_of(program)))(POINT), gradient_of(program), 1e-8)


@pytest.mark.parametrize("program", [*programs.UNITARY, programs.feedback])
def test_the_shift_rule_in_forward_mode_agrees(program):
    direction = np.array([0.3, 1.0, -0.6, 2.0])
    loss = loss_of(program, diff_method="parameter-shift")
    _, slope = qjit(lambda x: ketjit.jvp(loss, [x], [direction]))(POINT)
    assert_same(slope, gradient_of(program) @ direction, 1e-8)


@pytest.mark.parametrize("program", [programs.state_measurements, programs.feedback])
def test_the_hessian_is_the_slope_of_the_gradient(program):
    gradient, step = qjit(ketjit.grad(loss_of(program))), 1e-5
    rows = [(gradient(POINT + d) - gradient(POINT - d)) / (2 * step) for d in step * np.eye(4)]
    assert_same(qjit(ketjit.hessian(loss_of(program)))(POINT), np.array(rows), 1e-7)


@on_default_qubit()
def rotated(x):
    qml.RX(x[0], 0)
    qml.RY(x[1], 0)
    return qml.expval(qml.Z(0))


def closed_form(x):
    return jnp.cos(x[0]) * jnp.cos(x[1])


def batched(transform):
    return lambda f: lambda x: transform(f)(jnp.stack([x, 2 * x, -x]))


# Each as a user would write it, and in plain JAX.
TRANSFORMS = {
    "jacobian": (ketjit.jacobian, jax.jacrev),
    "jacfwd": (jax.jacfwd, jax.jacfwd),
    "jvp": (
        lambda f: lambda x: ketjit.jvp(f, [x], [x[::-1]])[1],
        lambda f: lambda x: jax.jvp(f, [x], [x[::-1]])[1],
    ),
    "vjp": (
        lambda f: lambda x: ketjit.vjp(f, [x], f(x))[1],
        lambda f: lambda x: jax.vjp(f, x)[1](f(x))[0],
    ),
    "vmap": (batched(ketjit.vmap), batched(jax.vmap)),
}


@pytest.mark.parametrize("outer", TRANSFORMS)
@pytest.mark.parametrize("inner", TRANSFORMS)
def test_transforms_nest_in_any_order(outer, inner):
    (ours, theirs), (our_inner, their_inner) = TRANSFORMS[outer], TRANSFORMS[inner]
    actual = jax.jit(ours(qjit(our_inner(rotated))))(POINT[:2])
    assert_same(actual, jax.jit(theirs(their_inner(closed_form)))(POINT[:2]))


@pytest.mark.parametrize("fn", [rotated, qjit(rotated)], ids=["QNode", "QJIT"])
@pytest.mark.parametrize("method", ["auto", "fd"])
def test_transforms_need_no_qjit_around_them(fn, method):
    x = POINT[:2]
    assert_same(
        ketjit.value_and_grad(fn, method=method)(x), jax.value_and_grad(closed_form)(x), 1e-8
    )


def test_a_coefficient_of_zero_keeps_its_derivative_outside_qjit():
    @on_default_qubit()
    def circuit(weight):
        qml.RX(0.4, 0)
        return qml.expval(qml.simplify(qml.dot([weight, 1.0], [qml.Z(0), qml.Z(1)])))

    assert_same(ketjit.grad(circuit)(0.0), np.cos(0.4))


def test_a_third_derivative_is_refused():
    with pytest.raises(DifferentiableCompileError, match="second order only"):
        ketjit.jacobian(ketjit.hessian(rotated))(POINT[:2])


def test_trees_and_sparse_leaves_pass_through_a_circuit():
    matrix = BCOO.fromdense(np.array([[0.0, 0.7, 0.0], [0.2, 0.0, -0.4]]))

    @on_default_qubit()
    def circuit(params, shift, *, wire):
        angles = params["matrix"] @ params["inputs"][0] + shift
        qml.RX(angles[0], wire)
        qml.RY(angles[1], wire)
        return {"energy": qml.expval(qml.Z(wire)), "probs": [qml.probs([wire])]}

    def expected(params, shift):
        energy = closed_form(params["matrix"] @ params["inputs"][0] + shift)
        return {"energy": energy, "probs": [jnp.stack([1 + energy, 1 - energy]) / 2]}

    params = {"matrix": matrix, "inputs": (POINT[:3], None)}
    actual = qjit(ketjit.jacobian(circuit, argnums=(-1, 0)))(params, 0.3, wire=1)
    dense = jax.jit(jax.jacrev(expected, (1, 0)))({**params, "matrix": matrix.todense()}, 0.3)
    for ours, theirs in (actual["energy"], dense["energy"]), (*actual["probs"], *dense["probs"]):
        ours[1]["matrix"] = ours[1]["matrix"].todense()
        theirs[1]["matrix"] *= matrix.todense() != 0
    assert_same(actual, dense)


def test_custom_vjp_inside_a_loop_of_gates_takes_a_tall_jacobian():
    @on_default_qubit()
    def circuit(x, count):
        ketjit.for_loop(0, count, 1)(lambda i: qml.RX(programs.reversed_gradient(x * i), 0))()
        return qml.probs([0, 1])

    assert_same(qjit(ketjit.jacobian(circuit))(0.3, 3), 1.5 * np.sin(0.9) * np.array([1, 0, -1, 0]))


def test_callbacks_work_inside_a_circuit(capsys):
    square = ketjit.pure_callback(lambda x: float(x) ** 2, float)
    square.fwd(lambda x: (square(x), x))
    square.bwd(lambda x, cotangent: (2 * x * cotangent,))

    @on_default_qubit()
    def circuit(x, count):
        @ketjit.for_loop(0, count, 1)
        def layer(i):
            ketjit.debug.print("layer {}", i)
            ketjit.debug_assert(x > 0, "x must be positive")
            qml.RX(square(x), 0)

        layer()
        return qml.expval(qml.Z(0))

    gradient = qjit(ketjit.grad(circuit))
    assert_same(gradient(0.7, 2), -np.sin(2 * 0.49) * 4 * 0.7)
    assert capsys.readouterr().out == "layer 0\nlayer 1\n"
    with pytest.raises(RuntimeError, match="x must be positive"):
        gradient(-0.7, 2)


def test_gradients_from_a_few_shots_are_unbiased():
    def loss(x, shots):
        @qml.set_shots(shots=shots)
        @on_default_qubit()
        def circuit(x):
            entangle(x)
            return qml.expval(qml.Z(1) + 0.5 * qml.X(0)), qml.probs([2])

        # A product, which would be biased if a value and its slope came from the same shots.
        energy, probabilities = circuit(x)
        return energy**2 + 3 * probabilities[0]

    runs = 4000
    samples = qjit(ketjit.vmap(ketjit.grad(lambda x: loss(x, 2))), seed=1)(
        np.tile(POINT, (runs, 1))
    )
    exact = qjit(ketjit.grad(lambda x: loss(x, None)))(POINT)
    errors = samples.std(0) / np.sqrt(runs)
    assert np.all((errors > 0) & (errors < 0.05))
    assert np.all(np.abs(samples.mean(0) - exact) < 4 * errors)


def test_differences_with_shots_need_a_large_step():
    noisy = qml.set_shots(rotated, shots=10**6)
    with pytest.raises(DifferentiableCompileError, match="noise of a QNode's shots"):
        ketjit.grad(noisy, method="fd")(POINT[:2])
    gradient = qjit(ketjit.grad(noisy, method="fd", h=0.1), seed=0)(POINT[:2])
    assert_same(gradient, jax.grad(closed_form)(POINT[:2]), 0.03)


@pytest.mark.parametrize("by_device", [False, True])
def test_differences_suit_a_single_precision_simulator(by_device):
    options = {"c_dtype": np.complex64} if by_device else {}
    circuit = qml.QNode(rotated.func, qml.device("lightning.qubit", wires=1, **options))
    gradient = qjit(ketjit.grad(circuit, method="fd"), precision=None if by_device else "single")
    assert_same(gradient(POINT[:2]), jax.grad(closed_form)(POINT[:2]), 1e-4)
