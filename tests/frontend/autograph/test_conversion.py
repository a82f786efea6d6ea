"""Which functions are converted, and what becomes of their loops and effects."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ketjit
from frontend.autograph.test_python import a_loop_computes_a_shape
from frontend.derivatives.trees import assert_same


def sums(length):
    def fn(x):
        out, total, count = jnp.zeros(length), 0, 0
        for i, weight in enumerate(np.linspace(0, 1, length)):
            out[i] = weight * x
        for i in range(length):
            total += out[i] * (-1) ** i
            last = total
        while count < length:
            x, count = jnp.sin(x), count + 1
        return last + x

    return fn


def test_loops_stay_loops():
    short, long = (ketjit.qjit(sums(length), autograph=True) for length in (100, 1000))
    short(0.3)
    x = functools.reduce(lambda x, _: math.sin(x), range(1000), 0.3)
    assert_same(long(0.3), 0.3 * np.linspace(0, 1, 1000) @ (-1.0) ** np.arange(1000) + x)
    assert str(short.jaxpr).count("=") == str(long.jaxpr).count("=")


def test_a_second_trace_repeats_no_effect(capsys):
    notes = []

    @ketjit.qjit(autograph=True)
    def fn(x):
        notes.append("traced")
        ketjit.debug.print("start")
        for i in range(2):
            ketjit.debug.print("step {}", i)
            x += [1, 2][i]
        return a_loop_computes_a_shape(0, x)

    assert_same(fn(1.0), np.full(6, 4.0))
    assert notes == ["traced"]
    assert capsys.readouterr().out == "start\nstep 0\nstep 1\n"


def power(x):
    while x < 10:
        x = x * x
    return x


SLOPE = ketjit.grad(power)


@pytest.mark.parametrize(
    "fn",
    [
        SLOPE,
        jax.grad(power),
        jax.jacfwd(power),
        lambda x: SLOPE(x),
        lambda x: jax.grad(power)(x),
        lambda x: ketjit.vmap(SLOPE)(x[None])[0],
        lambda x: ketjit.jvp(power, [x], [1.0])[1],
        lambda x: ketjit.cond(x > 0)(SLOPE).otherwise(power)(x),
    ],
)
def test_functions_that_are_passed_to_transforms_are_converted(fn):
    assert_same(ketjit.qjit(fn, autograph=True)(1.5), 8 * 1.5**7)


def test_a_compiled_method_is_converted():
    class Scaler:
        scale = 3.0

        @ketjit.qjit(autograph=True)
        def apply(self, x):
            return self.scale * x if x > 0 else x

    assert [Scaler().apply(x) for x in (2.0, -2.0)] == [6, -2]


def test_autograph_can_be_disabled():
    def count():
        kinds = 0
        for i in range(3):
            kinds += type(i) is int
        return kinds

    def fn():
        with ketjit.disable_autograph:
            inside = count()
        return count(), inside, ketjit.disable_autograph(count)()

    assert ketjit.qjit(fn, autograph=True)() == (0, 3, 3)
    assert "ag__.for_(" in ketjit.autograph_source(ketjit.qjit(count, autograph=True))


def test_installed_modules_are_converted_only_on_request():
    import colorsys

    def fn(x):
        return colorsys.hls_to_rgb(x, 0.3, x)

    with pytest.raises(ketjit.CompileError, match="only at run time"):
        ketjit.qjit(fn, autograph=True)(0.4)
    assert_same(ketjit.qjit(fn, autograph=True, autograph_include=["colorsys"])(0.4), fn(0.4))
