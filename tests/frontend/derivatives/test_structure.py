"""The result's tree is outside and the argument's inside, for generated trees of both."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ketjit
from frontend.derivatives.trees import assert_same, random_tree
from ketjit._derivatives.structure import nest

# Each form of argnums, with the int or tuple that it means for three arguments.
ARGNUMS = [
    (lambda: None, 0),
    (lambda: 1, 1),
    (lambda: -1, 2),
    (lambda: np.int32(2), 2),
    (lambda: np.array(1), 1),
    (lambda: [1], (1,)),
    (lambda: (2, 0), (2, 0)),
    (lambda: [-1, 1], (2, 1)),
    (lambda: range(3), (0, 1, 2)),
    (lambda: (i for i in (1, 0)), (1, 0)),
    (lambda: np.array([0, 2]), (0, 2)),
    (lambda: [np.int64(2)], (2,)),
]


def mixing(results):
    """A function with results like these, in which every pair of entries has its own slope."""

    def fn(*args):
        inputs = jnp.concatenate([jnp.zeros(1), *map(jnp.ravel, jax.tree.leaves(args))])
        return jax.tree.map(
            lambda r: jnp.sin(r[..., None] + np.arange(inputs.size)) @ inputs**3, results
        )

    return fn


def by_the_rule(fn, args, argnums):
    """JAX's Jacobian, which JAX itself refuses to build where either tree has no leaves."""
    selected = jax.tree.map(args.__getitem__, argnums)
    results = jax.eval_shape(fn, *args)
    if jax.tree.leaves(selected) and jax.tree.leaves(results):
        return jax.jit(jax.jacrev(fn, argnums))(*args)
    return jax.tree.map(lambda _: selected, results)


@pytest.mark.parametrize("seed", range(200))
def test_nest_puts_each_derivative_at_its_pair_of_paths(seed):
    rng = np.random.default_rng(seed)
    results, arguments = random_tree(rng, 3), random_tree(rng, 3)
    paths = [[str(path) for path, _ in jax.tree.leaves_with_path(t)] for t in (results, arguments)]
    flat = [outer + inner for outer in paths[0] for inner in paths[1]]
    expected = jax.tree.map_with_path(
        lambda outer, _: jax.tree.map_with_path(lambda inner, _: f"{outer}{inner}", arguments),
        results,
    )
    assert nest(jax.tree.structure(results), jax.tree.structure(arguments), flat) == expected


@pytest.mark.parametrize("seed", range(2 * len(ARGNUMS)))
def test_jacobian_equals_jax(seed):
    rng = np.random.default_rng(seed)
    args = [random_tree(rng) for _ in range(3)]
    fn = mixing(random_tree(rng))
    given, meant = ARGNUMS[seed % len(ARGNUMS)]
    method, tolerance = ("fd", 1e-7) if seed % 5 == 0 else ("auto", 1e-10)
    actual = jax.jit(ketjit.jacobian(fn, argnums=given(), method=method))(*args)
    assert_same(actual, by_the_rule(fn, args, meant), tolerance)


@pytest.mark.parametrize("seed", range(len(ARGNUMS)))
def test_gradient_jvp_and_vjp_equal_jax(seed):
    rng = np.random.default_rng(100 + seed)
    args = [random_tree(rng) for _ in range(3)]
    cotangents = random_tree(rng)
    fn, loss = mixing(cotangents), mixing(np.array(0.3))
    given, meant = ARGNUMS[seed]
    positions = jax.tree.leaves(meant)
    tangents = jax.tree.map(np.cos, args)
    masked = [jax.tree.map(lambda t, i=i: t * (i in positions), x) for i, x in enumerate(tangents)]

    def ours(*args):
        return (
            ketjit.value_and_grad(loss, argnums=given())(*args),
            ketjit.jvp(fn, args, [tangents[i] for i in positions], argnums=given()),
            ketjit.vjp(fn, args, cotangents, argnums=given()),
        )

    def theirs(*args):
        value, pull = jax.vjp(fn, *args)
        return (
            jax.value_and_grad(loss, meant)(*args),
            jax.jvp(fn, list(args), masked),
            (value, jax.tree.map(pull(cotangents).__getitem__, meant)),
        )

    assert_same(*jax.jit(lambda *args: (ours(*args), theirs(*args)))(*args))


@pytest.mark.parametrize(("method", "tolerance"), [("auto", 1e-10), ("fd", 1e-5)])
def test_hessian_equals_jax(method, tolerance):
    args = ({"w": np.array([0.3, -0.7]), "b": 0.4}, None, np.array([[0.2], [0.5], [0.9]]))

    def fn(*args):
        return jax.tree.map(jnp.sin, mixing([np.array(0.1), np.array([1.0, 2.0])])(*args)), args[2]

    actual = jax.jit(ketjit.hessian(fn, argnums=[2, 0], has_aux=True, method=method))(*args)
    assert_same(actual, jax.jit(jax.hessian(fn, (2, 0), has_aux=True))(*args), tolerance)


@pytest.mark.parametrize("method", ["auto", "fd"])
def test_trees_without_leaves_follow_the_rule(method):
    def fn(empty, x):
        return {"y": 2 * x, "nothing": None}

    jacobian = ketjit.jacobian(fn, method=method)
    assert jacobian({"a": []}, 1.0) == {"y": {"a": []}, "nothing": None}
    assert ketjit.jacobian(fn, argnums=[], method=method)(None, 1.0) == {"y": (), "nothing": None}
    assert ketjit.hessian(lambda x: [()], method=method)(1.0) == [()]


def test_a_generator_serves_every_call_and_every_decorated_function():
    decorator = ketjit.grad(argnums=(i for i in (1, 0)))
    for fn in decorator(lambda x, y: x * y), decorator(lambda x, y: y * x):
        for _ in range(2):
            assert_same(fn(2.0, 3.0), (2.0, 3.0))
