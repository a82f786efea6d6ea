"""Arguments that cannot be traced are static by themselves, and no others are."""

import collections
import dataclasses
import functools
import types
import warnings

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from support import assert_same, qnode


def ghz(n, shots=None):
    @qml.qnode(qml.device("default.qubit", wires=n), shots=shots)
    def circuit():
        qml.H(0)
        ketjit.for_loop(1, n, 1)(lambda i: qml.CNOT([0, i]))()
        return qml.sample() if shots is not None else qml.probs()

    return circuit()


def checked(n):
    if n < 1:
        raise ValueError("n must be positive")
    return jnp.ones(n)


@pytest.mark.parametrize(
    "fn",
    [
        ghz,
        checked,
        lambda n: ghz(2, n) * 0,
        lambda n: jnp.arange(2 * n + 1),
        lambda n: jnp.arange(9.0)[:n],
        lambda n: np.ones((n, 2)),
        lambda n: qjit(jnp.eye)(n),
        qnode(3)(lambda n: [qml.X(1), qml.probs(range(n))][1]),
    ],
)
def test_an_integer_that_decides_a_shape(fn):
    compiled = qjit(fn)
    for n in (2, np.int32(3), jnp.array(2)):
        assert_same(compiled(n), fn(int(n)))


def test_only_the_integers_that_need_it_are_static():
    traces = []

    @qjit
    def fill(first: int, size: int, rest: int):
        traces.append(size)
        return jnp.full(size, first + rest)

    fill(1, 2, 3), fill(1, 3, 3)
    traces.clear()
    assert [fill(k, 2 + k % 2, 2 * k).tolist() for k in (4, 5)] == [[12] * 2, [15] * 3]
    assert not traces and "tensor<3xi64>" in fill.mlir


def test_a_flag_is_static_but_a_branch_on_a_number_is_not():
    assert [qjit(lambda x, flag: x if flag else -x)(2.0, f) for f in (True, False)] == [2, -2]
    with pytest.raises(ketjit.CompileError, match="Use ketjit"):
        qjit(lambda n: n if n > 0 else -n)(2)


def test_a_size_inside_a_circuit_that_calls_a_compiled_function():
    flip = qjit(lambda n: [qml.X(wire) for wire in range(n)] and None)
    assert_same(qjit(qnode(2)(lambda: [flip(2), qml.probs()][1]))(), np.eye(4)[3])


@pytest.mark.parametrize(
    ("options", "argument"), [({}, lambda n: n), ({"abstracted_axes": ("n",)}, np.ones)]
)
def test_many_compilations_draw_one_warning(options, argument):
    compiled = qjit(lambda x: x if options else jnp.ones(x), **options)
    with warnings.catch_warnings(action="error"):
        for n in [1, 2, 3] * 5:
            assert compiled(argument(n)).shape == (n,)
    with pytest.warns(UserWarning, match=r"test_static_arguments.py:\d+: .*compiled 8") as caught:
        for n in range(12):
            compiled(argument(n))
    assert len(caught) == 1


def growing(x, n):
    loop = ketjit.for_loop(0, n, 1, allow_array_resizing=True)
    return loop(lambda i, x: jnp.concatenate([x, x]))(x)


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda x, n: jnp.zeros(n + (x > 0).sum()), "computed from array data"),
        (lambda x, n: jnp.nonzero(x), "computed from array data"),
        (lambda x, n: x[: x[0]], "computed from array data"),
        (lambda x, n: ketjit.for_loop(0, n, 1)(lambda i, s: jnp.ones(i).sum())(0.0), "a loop"),
        (lambda x, n: ghz(x[0]), "device's wires"),
        (lambda x, n: ghz(n, x[0]), "shots"),
        (growing, "has the shape"),
        (lambda x, n: eqx.nn.Dropout()(x, inference=x[0] > 0), "equinox needs a value"),
        (lambda x, n: float(x[0]), "jax.numpy"),
    ],
)
def test_other_sizes_are_refused_at_the_users_line(fn, message):
    with pytest.raises(ketjit.CompileError, match=rf"^test_static_arguments.py:\d+: .*{message}"):
        qjit(fn)(np.array([1, 2]), 2)


def test_leaves_that_are_no_arrays():
    class Plain:
        scale = 1

    @dataclasses.dataclass
    class Record:
        scale: int

    apply = qjit(lambda x, how: how["fn"](x) * how["of"].scale * len(how["name"]))
    for settings in (Plain(), Record(1)):
        for settings.scale, fn, name in [(2, jnp.sin, "a"), (3, jnp.sin, "a"), (3, jnp.cos, "ab")]:
            found = apply(0.5, {"fn": fn, "of": settings, "name": name})
            assert_same(found, fn(0.5) * settings.scale * len(name))


class Table(dict):
    pass


def holders():
    """Each object, how to read its number, and how to set that to 2."""
    inner, table, queue = types.SimpleNamespace(x=1), Table(), collections.deque([1])
    gate, mixed, table.x = qml.RX(1, 0), np.array([1, None]), 1
    yield functools.partial(vars, inner), lambda o: o()["x"], lambda: setattr(inner, "x", 2)
    yield table, lambda o: o.x, lambda: setattr(table, "x", 2)
    yield queue, lambda o: o[0], lambda: queue.appendleft(2)
    yield gate, lambda o: o.data[0], lambda: setattr(gate, "data", (2,))
    yield mixed, lambda o: o[0], lambda: mixed.put(0, 2)


@pytest.mark.parametrize(("held", "read", "change"), list(holders()))
def test_a_change_deep_within_an_object_compiles_anew_and_nothing_else_does(held, read, change):
    traces, owner = [], types.SimpleNamespace(held=held)
    compiled = qjit(lambda owner: [traces.append(0), read(owner.held)][1])
    assert compiled(owner) == compiled(owner) == 1
    change()
    assert compiled(owner) == 2 and len(traces) == 2


def test_static_numbers_that_are_equal_but_compute_otherwise():
    compiled = qjit(lambda n, factors: n * factors[0], static_argnums=1)
    assert [compiled(1, (x,)).dtype for x in (1, 1.0)] == [int, float]
    assert [1 / compiled(1, (x,)) for x in (0.0, -0.0)] == [np.inf, -np.inf]


def test_sizes_beside_an_integer_that_must_stay_traced():
    compiled = qjit(lambda rows, columns, k: jnp.ones((rows, columns), k.dtype) * k)
    assert_same(compiled(2, 3, 4), np.full((2, 3), 4))
    assert_same(qjit(lambda n, k: jnp.full(n, jnp.where(k, 6 // k, 7)))(2, 0), np.full(2, 7))


def test_an_equinox_model_goes_in_and_comes_out():
    key, optimiser = jax.random.key(0), optax.sgd(0.1)
    model = eqx.nn.Sequential([eqx.nn.MLP(2, 4, 3, 1, key=key), eqx.nn.Dropout(0.25)])

    def step(model):
        gradient = eqx.filter_grad(lambda m: m(jnp.ones(2), key=key).sum())(model)
        return eqx.apply_updates(model, optimiser.update(gradient, optimiser.init(gradient))[0])

    compiled = qjit(step)
    found = compiled(compiled(model))
    assert type(found[1].p) is float and found[0].activation is model[0].activation
    assert_same(*(eqx.filter(m, eqx.is_array) for m in (found, step(step(model)))))
