"""`vmap`'s arguments."""

import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as pnp

import ketjit

X = np.arange(6.0).reshape(2, 3)


def test_axes_follow_the_trees():
    @ketjit.vmap(in_axes=[{"x": 1, "y": None}], out_axes={"product": 1})
    def fn(values):
        return {"product": values["x"] * values["y"]}

    np.testing.assert_array_equal(fn({"x": pnp.array(X), "y": 2.0})["product"], 2 * X)


def test_keyword_arguments_are_shared():
    shifted = ketjit.vmap(lambda x, *, shift, name: x + shift)(X, shift=X[1], name="text")
    np.testing.assert_array_equal(shifted, X + X[1])


def test_axis_size_repeats_or_must_agree():
    np.testing.assert_array_equal(ketjit.vmap(abs, in_axes=None, axis_size=3)(-2.0), [2, 2, 2])
    with pytest.raises(ValueError, match="inconsistent sizes"):
        ketjit.vmap(abs, axis_size=3)(X)


def test_a_mapped_argument_may_be_a_wire():
    @qml.qnode(qml.device("default.qubit", wires=3))
    def flip(wire):
        qml.X(wire)
        return qml.expval(qml.Z(1))

    assert ketjit.qjit(ketjit.vmap(flip))(np.arange(3)).tolist() == [1, -1, 1]
