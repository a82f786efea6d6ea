"""What is read from JAX's stack is right, and a rename in JAX gives an error."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from jax.experimental import io_callback

import ketjit
from ketjit._compat import jax_frames, jax_internals
from support import qnode


def sampled(x):
    return qnode(1, shots=10)(lambda x: (qml.RX(x, 0), qml.expval(qml.Z(0)))[1])(x)


@pytest.fixture
def rename(monkeypatch):
    """Makes ketjit look for a name that JAX lacks, in a process that has checked nothing."""
    jax_frames.check_jacfwd.cache_clear()
    jax_frames.check_hoisting.cache_clear()
    return lambda name, value: monkeypatch.setattr(jax_frames, name, value)


@pytest.mark.parametrize("name", ["_VMAP", "_AXIS_IN_VMAP", "_LOCAL_OF_JACFWD"])
def test_a_rename_in_vmap_or_jacfwd_is_an_error(rename, name):
    rename(name, "gone")
    for _ in range(2):
        with pytest.raises(jax_frames.UnsupportedJaxError, match="jacfwd"):
            ketjit.qjit(jax.jacfwd(sampled))(0.3)


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="this JAX hoists nothing from a scan")
@pytest.mark.parametrize("name", jax_frames._HOISTING)
def test_a_rename_in_scan_is_an_error(rename, name):
    rename("_HOISTING", tuple(set(jax_frames._HOISTING) - {name}))

    def loss(xs):
        return jax.lax.map(sampled, xs).sum()

    with pytest.raises(jax_frames.UnsupportedJaxError, match="scan"):
        ketjit.qjit(jax.grad(loss))(jnp.ones(3))


@pytest.mark.parametrize("around", [jax.jit, jax.vmap, jax.jacfwd, jax.jacrev])
def test_the_checks_pass_inside_any_transform(rename, around):
    def checked(x):
        jax_frames.check_jacfwd(), jax_frames.check_hoisting()
        return x

    assert "probe" not in str(jax.make_jaxpr(around(checked))(jnp.ones(2)))


@pytest.mark.parametrize("call", [jax.pure_callback, io_callback])
def test_a_callback_is_noticed(call):
    result = jax.ShapeDtypeStruct((), bool)
    assert jax.jit(lambda: call(lambda: np.bool(jax_internals.inside_callback()), result))()
    assert not jax_internals.inside_callback()
