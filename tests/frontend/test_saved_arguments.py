"""The arguments and results of saved programs."""

import collections
import dataclasses
import decimal
import functools
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import CompileError, qjit
from ketjit._saving.statics import text_of
from support import assert_same
from support.saving import VALUE, X, cosines, saved


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é program.ketjit"


def test_results_belong_to_the_framework_of_the_arguments(path):
    loaded = saved(path, qjit(cosines), qml.numpy.array(X))

    def train(fn):
        np.random.seed(0)
        optimiser = qml.SPSAOptimizer(maxiter=2)
        return optimiser.step(fn, optimiser.step(fn, qml.numpy.array(X)))

    assert_same(train(loaded), train(cosines))
    with pytest.raises(ketjit.DifferentiableCompileError, match="Save the function's gradient"):
        qml.grad(loaded)(qml.numpy.array(X))


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Model:
    weights: jax.Array
    activation: object = dataclasses.field(metadata={"static": True})

    @qjit
    def total(self, x):
        return self.activation(self.weights) @ x


def test_classes_come_back_and_their_static_parts_must_agree(path):
    pair = collections.namedtuple("Pair", "left right")

    @qjit
    def step(model):
        moved = Model(model.activation(model.weights), model.activation)
        return moved, pair(cosines(model.weights), collections.OrderedDict(b=1, a=2))

    loaded = saved(path, step, Model(X, jnp.sin))
    model, (left, right) = loaded(Model(X, jnp.sin))
    assert model.activation is jnp.sin and list(right.items()) == [("b", 1), ("a", 2)]
    assert_same((model.weights, left), (np.sin(X), VALUE))
    with pytest.raises(ValueError, match=r"Model\(float64\[2\], .*sin.*but got .*cos"):
        loaded(Model(X, jnp.cos))
    with pytest.raises(CompileError, match="returns a Model"):
        qjit(lambda x: Model(x, jnp.sin)).save(path, X)
    assert_same(saved(path, model.total, X)(model, X), np.sin(np.sin(X)) @ X)
    model.total.clear_cache()


def test_what_is_no_array_comes_back_from_its_own_argument(path):
    def arguments():  # Nothing but their code tells the two functions apart.
        return [Model(X, lambda x: x[0] - x[1]), Model(X, lambda x: x[1] - x[0])], jnp.sin, 1

    def swap(models, fn, n):
        return models[::-1], fn, jax.grad(lambda n: n * 1.0, allow_int=True)(n)

    models, *rest = arguments()
    swapped, fn, nothing = saved(path, qjit(swap), *arguments())(models, *rest)
    assert [x.activation for x in swapped] == [x.activation for x in models[::-1]]
    assert fn is jnp.sin and nothing.dtype == jax.dtypes.float0
    with pytest.raises(CompileError, match="returns cos, which is neither"):
        qjit(lambda: jnp.cos).save(path)


def scaled(factor):
    def scale(x, factor=factor):
        return factor * x

    return scale


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ((1, 2.0, "a", None), "(1, 2.0, 'a', None)"),
        (jnp.array(3), "3"),
        (np.arange(2, dtype=np.uint8), "uint8[2]:b413f47d13ee2fe6"),
        (signal.SIGINT, "Signals.SIGINT"),
        ({"b": 1.0, "a": {2}}, "{'a': {2}, 'b': 1}"),
        (decimal.Decimal("0.1"), "Decimal(\"Decimal('0.1')\")"),
        (qml.wires.Wires(["a", 0]), "Wires('a', 0)"),
        (Model(0.5, jax.nn.gelu), "Model({'activation': gelu, 'weights': 0.5})"),
        (functools.partial(scaled(2), 3), "partial(scale(2), tuple(3), {})"),
        (lambda x: -jnp.sin(x) + 2, "<lambda>({'+', '-', 'jnp', 'sin', 2})"),
    ],
)
def test_the_texts_by_which_files_know_static_values_stay(value, text):
    assert text_of(value) == text


@pytest.mark.parametrize(
    ("args", "shown"),
    [
        ((np.ones(3), 1.0), "(float64[3], float64[])"),
        ((X.astype(np.float32), 1.0), "(float32[2], float64[])"),
        ((X, 1j), "(float64[2], complex128[])"),
        (({"x": X}, 1.0), "({'x': float64[2]}, float64[])"),
        ((X, "1"), "(float64[2], '1')"),
        ((X,), "(float64[2])"),
    ],
)
def test_other_arguments_get_an_error_that_gives_both(path, args, shown):
    loaded = saved(path, qjit(lambda x, y: x * y), X, 1.0)
    assert_same(loaded(X, 2), 2 * X)
    with pytest.raises(ValueError) as error:
        loaded(*args)
    assert f"{path} was saved for the arguments (float64[2], float64[]), but got {shown}" in str(
        error.value
    )
