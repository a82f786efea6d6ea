"""The transforms on classical functions: their arguments, conventions and errors."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pennylane import numpy as pnp

import ketjit
from frontend.derivatives.trees import assert_same
from ketjit import DifferentiableCompileError

methods = pytest.mark.parametrize("method", ["auto", "fd"])


@methods
def test_aux_and_keyword_arguments(method):
    def fn(x, *, power, label):
        return x**power, {"twice": 2 * x, "label": label}

    options = {"has_aux": True, "method": method}
    aux = {"twice": 4.0, "label": "run"}
    for transform, expected in (ketjit.grad, 12), (ketjit.jacobian, 12), (ketjit.hessian, 12):
        derivative, actual = transform(**options)(fn)(2.0, power=3, label="run")
        assert derivative == pytest.approx(expected) and actual == aux
    pair, gradient = ketjit.value_and_grad(fn, **options)(2.0, power=3, label="run")
    assert pair == (8.0, aux) and gradient == pytest.approx(12)


@pytest.mark.parametrize(
    "x",
    [np.array([1.0, 2.0]), pnp.array([1.0, 2.0]), np.float32([1, 2]), np.arange(1, 3, 0.5)[::2]],
)
@methods
def test_ordinary_arrays(x, method):
    gradient = ketjit.grad(lambda x: jnp.sum(jnp.sin(x)), method=method)(x)
    assert gradient.dtype == x.dtype
    assert_same(gradient, np.cos([1.0, 2.0]), 1e-4 if x.dtype == np.float32 else 1e-9)


def test_lists_methods_and_python_branches():
    class Model:
        @ketjit.grad(argnums=1)
        def slope(self, x):
            return x[0] * x[1] if x[0] > 0 else 0.0

    assert_same(Model().slope([2.0, 3.0]), [3.0, 2.0])
    assert_same(Model().slope([-2.0, 3.0]), [0.0, 0.0])


@methods
@pytest.mark.parametrize("outputs", [1, 9])
def test_complex_conventions_equal_jax(method, outputs):
    weights = np.arange(1, outputs + 1) * (0.3 + 0.1j)
    z, x = jnp.array([0.3 + 0.4j, -0.2 + 0.9j]), jnp.array([0.3, -0.8])

    def to_complex(z):
        return jnp.exp(weights * z[0]) * jnp.conj(z[1])

    def to_real(z):
        return to_complex(z).imag

    @jax.jit
    def both():
        cotangent = weights**2
        ours = (
            ketjit.grad(lambda z: to_real(z).sum(), method=method)(z),
            ketjit.jacobian(to_real, method=method)(z),
            ketjit.jacobian(to_complex, method=method)(x),
            ketjit.jvp(to_complex, [z], [z[::-1]], method=method),
            ketjit.vjp(to_complex, [z], cotangent, method=method)[1],
        )
        return ours, (
            jax.grad(lambda z: to_real(z).sum())(z),
            jax.jacrev(to_real)(z),
            jax.jacfwd(to_complex)(x),
            jax.jvp(to_complex, [z], [z[::-1]]),
            jax.vjp(to_complex, z)[1](cotangent)[0],
        )

    assert_same(*both(), 1e-8)


def test_jacobian_takes_the_mode_that_exists():
    @jax.custom_vjp
    def sine(x):
        return jnp.sin(x)

    sine.defvjp(lambda x: (sine(x), x), lambda x, g: (g * jnp.cos(x),))
    scales = np.arange(1.0, 6.0)
    assert_same(ketjit.jacobian(lambda x: sine(x * scales))(0.3), scales * np.cos(0.3 * scales))
    assert_same(jax.jit(ketjit.hessian(lambda x: sine(x) ** 2))(0.3), 2 * np.cos(0.6))

    def double_past_ten(x):
        return jax.lax.while_loop(lambda y: y < 10, lambda y: 2 * y, x.sum())

    assert_same(jax.jit(ketjit.jacobian(double_past_ten))(np.ones(3)), np.full(3, 4.0))


def test_a_tall_jacobian_is_built_by_columns():
    # By rows it would need a basis of 10^12 numbers.
    grid = np.linspace(0, 1, 10**6)
    assert_same(jax.jit(ketjit.jacobian(lambda x: x * x * grid))(1.5), 3 * grid)


def test_value_and_grad_adds_nothing_to_jax():
    def fn(params):
        return jnp.sum(jnp.sin(params["w"]) * params["b"])

    params = {"w": np.ones(3), "b": 2.0}
    ours, theirs = (jax.make_jaxpr(m.value_and_grad(fn))(params) for m in (ketjit, jax))
    assert str(ours) == str(theirs)


def test_cotangents_may_be_a_flat_list():
    def fn(x):
        return {"b": x**2, "a": x * jnp.arange(2)}

    assert_same(ketjit.vjp(fn, [3.0], [np.array([5, 7]), 1])[1], 7.0 + 6.0)
    assert_same(ketjit.vjp(jnp.square, (3.0,), [1.0])[1], 6.0)


def test_differences_are_central_and_use_h():
    assert_same(ketjit.grad(lambda x: x**3, method="fd", h=0.5)(1.0), 3 + 0.5**2)


def test_differences_stay_one_loop():
    gradient = ketjit.grad(lambda x: jnp.sum(jnp.sin(x)), method="fd")
    short, long = (str(jax.make_jaxpr(gradient)(np.ones(n))).count("=") for n in (3, 3000))
    assert short == long


def test_differences_suit_the_scale_and_the_precision():
    assert_same(ketjit.grad(jnp.square, method="fd")(1e14), 2e14, 1e-6)
    assert_same(ketjit.grad(jnp.sin, method="fd")(1000.0), np.cos(1000.0), 1e-7)
    single = ketjit.grad(lambda x: jnp.sin(x.astype(np.float32)).astype(float), method="fd")
    assert_same(single(0.3), np.cos(0.3), 1e-4)
    for length in 0.0, 1e-20, 1e20:
        tangent = ketjit.jvp(jnp.sin, [0.3], [length], method="fd")[1]
        np.testing.assert_allclose(tangent, length * np.cos(0.3), rtol=1e-8)


def pair(x, y=1.0):
    return {"a": x * y, "b": jnp.ones(4) * x}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ketjit.grad(pair)(1.0), DifferentiableCompileError, "scalar.*2 values"),
        (lambda: ketjit.grad(jnp.sin)(np.ones(1)), DifferentiableCompileError, r"shape \(1,\)"),
        (lambda: ketjit.grad(lambda x: 1j * x)(1.0), DifferentiableCompileError, "complex"),
        (lambda: ketjit.grad(lambda x: 1)(1.0), DifferentiableCompileError, "integer"),
        (lambda: ketjit.grad(jnp.sin)(1), DifferentiableCompileError, "argument 0 has dtype int"),
        (
            lambda: ketjit.jacobian(pair, argnums=[1])(1.0, {"n": 2}),
            TypeError,
            r"test_transforms.py:\d+: jacobian: argument 1 at \['n'\] has dtype int",
        ),
        (lambda: ketjit.jacobian(lambda x: [x > 0])(1.0), DifferentiableCompileError, r"\[0\]"),
        (lambda: ketjit.jacobian(jnp.conj)(1j), DifferentiableCompileError, "holomorphic"),
        (lambda: ketjit.hessian(jnp.abs)(1j), DifferentiableCompileError, "holomorphic"),
        (lambda: ketjit.grad(jnp.sin)("one"), TypeError, "of type str"),
        (lambda: ketjit.grad(3), TypeError, "expected a function"),
        (lambda: ketjit.grad(pair, argnums=2)(1.0, 2.0), ValueError, "out of range"),
        (lambda: ketjit.grad(pair, argnums=-3)(1.0, 2.0), ValueError, "out of range"),
        (lambda: ketjit.grad(pair)(x=1.0), ValueError, "Keyword arguments"),
        (lambda: ketjit.grad(pair, argnums=[1, -1])(1.0, 2.0), ValueError, "repeats argument 1"),
        (lambda: ketjit.grad(pair, argnums=0.0), TypeError, "argnums takes an integer"),
        (lambda: ketjit.grad(pair, argnums=[True]), TypeError, "argnums takes an integer"),
        (lambda: ketjit.grad(pair, method="adjoint"), ValueError, "diff_method"),
        (lambda: ketjit.grad(pair, method="fd", h=0), ValueError, "positive"),
        (lambda: ketjit.grad(jnp.sin, has_aux=True)(1.0), TypeError, "must return a pair"),
        (
            lambda: ketjit.grad(jnp.sin, method="fd", h=1e-7)(np.float32(1)),
            DifferentiableCompileError,
            "rounding noise",
        ),
        (lambda: ketjit.jvp(pair, 1.0, [1.0]), TypeError, "params must be a list"),
        (lambda: ketjit.jvp(pair, [1.0], 1.0), TypeError, "tangents must be a list"),
        (lambda: ketjit.jvp(pair, [1.0, 2.0], [1.0, 1.0]), TypeError, "got 2 tangents"),
        (lambda: ketjit.jvp(pair, [1.0], [{"x": 1.0}]), TypeError, "has the structure"),
        (lambda: ketjit.jvp(pair, [1.0], [np.ones(2)]), ValueError, r"argument 0 has shape \(2,\)"),
        (lambda: ketjit.jvp(pair, [1.0], [1j]), TypeError, "is complex"),
        (lambda: ketjit.vjp(pair, [1.0], {"a": 1.0}), TypeError, "have the structure"),
        (
            lambda: ketjit.vjp(pair, [1.0], {"a": 1.0, "b": np.ones(2)}),
            ValueError,
            r"cotangent at \['b'\] has shape \(2,\), but that result has shape \(4,\)",
        ),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_check_grads_names_only_the_leaf_that_disagrees():
    def fn(params, count):
        wrong = jax.lax.stop_gradient(params["frozen"]) ** 2
        return {"fine": jnp.exp(1j * params["w"]) * count, "sum": params["w"].sum() + wrong[1]}

    params = {"w": np.array([0.1, 0.2]), "frozen": np.array([1.0, 1.5])}
    with pytest.raises(AssertionError) as failure:
        ketjit.debug.check_grads(fn, (params, 3))
    assert str(failure.value) == (
        "check_grads: the derivative of the result at ['sum'] with respect to argument 0 at "
        "['frozen'], entry [1], is 0, but finite differences give 3."
    )
    ketjit.debug.check_grads(lambda params, count: fn(params, count)["fine"], (params, 3))
    with pytest.raises(AssertionError, match="nan"):
        ketjit.debug.check_grads(jnp.linalg.norm, [np.zeros(2)])
    with pytest.raises(ValueError, match="nothing can be checked"):
        ketjit.debug.check_grads(jnp.sin, [1])
