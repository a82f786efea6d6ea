"""Callbacks and checks under JAX's transforms."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import debug


def sine_with_rules():
    @ketjit.pure_callback
    def sine(x, scale, unit="rad") -> float:
        return scale * math.sin(x)

    @sine.fwd
    def _(x, scale, unit="rad"):
        return sine(x, scale, unit), (x, scale)

    @sine.bwd
    def _(residuals, cotangent):
        x, scale = residuals
        return cotangent * scale * jnp.cos(x), cotangent * sine(x, 1.0, "rad"), None

    return sine


@pytest.mark.parametrize(
    ("result_type", "result", "expected"),
    [
        (float, 3, np.float64(3)),
        (jnp.complex64, 1j, np.complex64(1j)),
        (tuple[int, bool], (2, True), (np.int64(2), np.True_)),
        ({"a": jax.ShapeDtypeStruct((2,), float)}, {"a": [1, 2]}, {"a": np.array([1.0, 2.0])}),
        (np.zeros(2, np.float32), np.ones(2), np.ones(2, np.float32)),
    ],
)
def test_result_types(result_type, result, expected):
    actual = jax.jit(ketjit.pure_callback(lambda: result, result_type))()
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), actual, expected)


def test_a_callback_takes_trees_keywords_and_strings():
    @ketjit.pure_callback
    def apply(name, values, *, shift) -> "float":
        return getattr(math, name)(values["x"]) + shift

    batched = jax.jit(ketjit.vmap(lambda x: apply("erf", {"x": x}, shift=x)))
    np.testing.assert_allclose(batched(np.array([0.1, 0.7])), [math.erf(x) + x for x in (0.1, 0.7)])


def test_bad_callbacks_name_their_cause():
    with pytest.raises(TypeError, match="needs a result_type"):
        ketjit.pure_callback(np.sin)
    with pytest.raises(TypeError, match="gives no shape"):
        ketjit.pure_callback(np.sin, np.ndarray)
    with pytest.raises(
        Exception, match=r"returned float64\[2\], but its result type is float64\[\]"
    ):
        jax.jit(ketjit.pure_callback(np.sin, float))(np.ones(2)).block_until_ready()
    with pytest.raises(Exception, match=r"returned float64\[\], but its result type is int64\[\]"):
        jax.jit(ketjit.pure_callback(np.sin, int))(1.0).block_until_ready()


def test_rules_give_every_derivative():
    sine = sine_with_rules()
    scales = np.arange(1.0, 5.0)

    def fn(x):
        return jax.vmap(lambda scale: sine(x, scale=scale * x, unit="rad"))(scales)

    x = 0.4
    np.testing.assert_allclose(
        jax.jit(ketjit.jacobian(fn))(x), scales * (np.sin(x) + x * np.cos(x))
    )
    np.testing.assert_allclose(ketjit.hessian(fn)(x), scales * (2 * np.cos(x) - x * np.sin(x)))


def test_without_rules_a_derivative_is_an_error_only_where_it_is_needed():
    sine = ketjit.pure_callback(math.sin, float)
    with pytest.raises(
        ketjit.DifferentiableCompileError, match=r"test_callbacks.py:\d+.*sin.*\.bwd"
    ):
        ketjit.grad(jax.jit(lambda x: sine(x)))(0.4)
    floor = ketjit.pure_callback(math.floor, int)

    def fn(x, y):
        return x * sine(y) * sine(jax.lax.stop_gradient(x)) * floor(x)

    assert ketjit.grad(jax.jit(fn))(2.5, 0.3) == pytest.approx(2 * np.sin(0.3) * np.sin(2.5))
    assert ketjit.grad(sine, method="fd")(0.4) == pytest.approx(np.cos(0.4))


def test_accelerate_is_differentiable():
    assert ketjit.grad(ketjit.accelerate(dev=None)(jnp.square))(3.0) == 6


def test_print_formats(capsys):
    @jax.jit
    def fn(x):
        debug.print("{0} {name} {1:.2f}", x, x[0], name="text")
        debug.print(x[1])
        debug.print("value", x, sep="=")
        debug.print("{literal}")

    fn(np.array([1.0, 2.5]))
    jax.effects_barrier()
    assert capsys.readouterr().out == "[1.  2.5] text 1.00\n2.5\nvalue=[1.  2.5]\n{literal}\n"
    with pytest.raises(ValueError, match="does not fit"):
        debug.print("{x}", y=1)


def test_callbacks_run_once_and_in_order_under_transforms():
    seen = []
    note = debug.callback(lambda label, x: seen.append((label, float(x))))

    def fn(x):
        note("start", x)

        def step(y, _):
            note("step", y)
            return 2 * y, y

        return jax.lax.scan(step, x, length=2)[1]

    result = jax.jit(ketjit.vmap(ketjit.jacobian(fn)))(np.array([1.0, 3.0]))
    jax.effects_barrier()
    np.testing.assert_allclose(result, [[1, 2], [1, 2]])
    assert seen == [("start", 1), ("start", 3), ("step", 1), ("step", 3), ("step", 2), ("step", 6)]


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: lambda x: f(x[1]),
        lambda f: jax.jit(lambda x: (f(x[1]), x)[1]),
        lambda f: jax.jit(ketjit.vmap(ketjit.grad(f))),
        lambda f: jax.jit(ketjit.hessian(lambda x: jax.lax.map(f, x).sum())),
    ],
)
def test_a_failed_assertion_raises_and_the_next_call_works(transform):
    def root(x):
        ketjit.debug_assert(x > 0, "x must be positive")
        return jnp.sqrt(x)

    fn = transform(root)
    with pytest.raises(RuntimeError, match=r"test_callbacks.py:\d+: x must be positive"):
        fn(np.array([1.0, -1.0]))
    assert np.all(np.isfinite(fn(np.array([1.0, 4.0]))))


def test_an_assertion_in_a_branch_that_is_not_taken_holds():
    def fn(flag):
        return jax.lax.cond(flag, lambda: ketjit.debug_assert(False, "taken"), lambda: None)

    jax.jit(fn)(False)
    with pytest.raises(RuntimeError, match="taken"):
        jax.jit(fn)(True)


def test_under_vmap_only_the_chosen_branch_prints_and_checks(capsys):
    def root(x):
        @ketjit.cond(x > 0)
        def branch():
            ketjit.debug_assert(x > 1, "too small")
            debug.print("root of {}", x)
            return jnp.sqrt(x)

        return branch.otherwise(lambda: -x)()

    slopes = ketjit.qjit(ketjit.vmap(ketjit.grad(root)))
    np.testing.assert_allclose(slopes(np.array([4.0, -1.0, 16.0])), [0.25, -1, 0.125])
    assert capsys.readouterr().out == "root of 4.0\nroot of 16.0\n"
    with pytest.raises(RuntimeError, match="too small"):
        slopes(np.array([4.0, 0.5, 16.0]))


def test_the_call_after_a_failed_callback_works():
    @debug.callback
    def check(x):
        if x < 0:
            raise ValueError("negative")

    fn = jax.jit(lambda x: (check(x), x + 1)[1])
    assert fn(1.0) == 2
    with pytest.raises(Exception, match="negative"):
        fn(-1.0)
    assert fn(2.0) == 3
    jax.effects_barrier()


def test_prints_keep_their_order_around_the_loops_and_branches_of_a_circuit(capsys):
    say = ketjit.debug.print

    @ketjit.qjit
    @qml.qnode(qml.device("default.qubit", wires=1))
    def circuit(count):
        say("start")
        ketjit.for_loop(0, count, 1)(lambda i: (say(i), qml.RX(0.1, 0))[1])()
        say("middle")
        choice = ketjit.cond(count > 1)(lambda: (say("yes"), qml.X(0))[1])
        choice.otherwise(lambda: (say("no"), qml.Z(0))[1])()
        say("end")
        return qml.expval(qml.Z(0))

    circuit(2), circuit(1)
    expected = "start 0 1 middle yes end start 0 middle no end"
    assert capsys.readouterr().out.split() == expected.split()
