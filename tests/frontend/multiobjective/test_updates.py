"""`jac_to_grad` and the function transforms, against the aggregator called on JAX's Jacobian."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import sparse
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

import ketjit
from ketjit import multiobjective as mo

RNG = np.random.default_rng(0)
JACOBIAN = {"a": RNG.normal(size=(4, 2, 3)), "b": [RNG.normal(size=4), np.ones((4, 0)), None]}
PARAMS = {"w": RNG.normal(size=(2, 3)), "b": 0.3}
both_modes = pytest.mark.parametrize("low_memory", [False, True])


def losses(params, scale=1.0):
    hidden = jnp.sin(scale * params["w"] + params["b"])
    return {"rows": hidden.sum(axis=1), "size": -jnp.sum(hidden**3)}


def matrix_of(fn, argument):
    flat, unravel = ravel_pytree(argument)
    return jax.jacobian(lambda x: ravel_pytree(fn(unravel(x)))[0])(flat)


def assert_update(update, like, expected):
    assert jax.tree.map(np.shape, update) == jax.tree.map(np.shape, like)
    assert_allclose(ravel_pytree(update)[0], expected, atol=1e-10)


@pytest.mark.parametrize(
    "aggregator",
    [
        *(kind() for kind in (mo.Mean, mo.Sum, mo.UPGrad, mo.DualProj, mo.MGDA, mo.PCGrad)),
        *(mo.IMTLG(), mo.AlignedMTL(), mo.TrimmedMean(1), mo.Constant([1, 2, 3, 4])),
        mo.FromGramian(lambda g: 1 / jnp.diag(g)),
        lambda j: j[0] / jnp.linalg.norm(j),
    ],
    ids=lambda a: type(a).__name__,
)
def test_leaves_give_the_update_of_the_whole_matrix(aggregator):
    matrix = np.column_stack([JACOBIAN["a"].reshape(4, 6), JACOBIAN["b"][0]])
    compiled = jax.jit(lambda j: (mo.jac_to_grad(j, aggregator), aggregator(matrix)))
    update, expected = compiled(JACOBIAN)
    assert_update(update, jax.tree.map(lambda leaf: leaf[0], JACOBIAN), expected)
    assert "callback" not in compiled.lower(JACOBIAN).as_text()


def test_a_users_weights_multiply_the_gradients():
    j = np.array([[3.0, 4], [0, -2]])
    assert_allclose(mo.FromGramian(lambda g: jnp.diag(g) ** -0.5)(j), [0.6, -0.2])


def test_each_leaf_keeps_its_dtype():
    j = [jnp.array([[300, 2], [-300, 1]], dtype) for dtype in ("float16", "float32", "complex64")]
    update = jax.jit(mo.jac_to_grad)(j, mo.MGDA())
    assert [leaf.dtype for leaf in update] == [leaf.dtype for leaf in j]
    assert_allclose(np.real(update), [[0, 1.5]] * 3, atol=0.01)


def test_every_column_of_a_long_leaf_counts():
    j = RNG.normal(size=(3, 50_001))
    squares = jax.jit(mo.FromGramian(lambda g: g[0]))(j)
    assert_allclose(squares, j @ j[0] @ j, atol=1e-6)


def peak_bytes(fn, *args):
    stats = jax.jit(fn).lower(*args).compile().memory_analysis()
    return stats.argument_size_in_bytes + stats.output_size_in_bytes + stats.temp_size_in_bytes


def test_no_leaf_is_copied():
    leaves = [jax.ShapeDtypeStruct((16, 50, 100, 100), float)] * 20
    jacobian_bytes = 16 * 10**7 * 8
    assert peak_bytes(lambda j: mo.jac_to_grad(j, mo.UPGrad()), leaves) < 1.1 * jacobian_bytes


def test_low_memory_does_not_grow_with_the_objectives():
    def needed(m, low_memory):
        update = mo.aggregated_grad(
            lambda w, x: jnp.tanh(x @ w).sum(axis=1), mo.MGDA(), low_memory=low_memory
        )
        return peak_bytes(update, *(jax.ShapeDtypeStruct((k, 2000), float) for k in (2000, m)))

    assert needed(32, True) < 1.05 * needed(2, True) < 0.2 * needed(32, False)


@both_modes
def test_gramian(low_memory):
    j = matrix_of(losses, PARAMS)
    assert_allclose(mo.gramian(losses, low_memory=low_memory)(PARAMS), j @ j.T, atol=1e-12)


@both_modes
@pytest.mark.parametrize("aggregator", [mo.UPGrad(), mo.Constant([1, -2, 3])])
def test_the_update_has_the_structure_of_a_gradient(aggregator, low_memory):
    update = mo.aggregated_grad(losses, aggregator, argnums=[-1, 0], low_memory=low_memory)
    expected = aggregator(matrix_of(lambda a: losses(a[1], a[0]), (0.7, PARAMS)))
    assert_update(jax.jit(update)(PARAMS, 0.7), (0.7, PARAMS), expected)


def test_values_aux_and_keywords():
    def with_aux(params, *, scale):
        return losses(params, scale), {"note": "text"}

    both = mo.value_and_aggregated_grad(with_aux, mo.TrimmedMean(1), has_aux=True)
    (value, aux), update = both(PARAMS, scale=2.0)
    jax.tree.map(assert_allclose, value, losses(PARAMS, 2.0))
    assert aux == {"note": "text"}
    assert_update(update, PARAMS, np.median(matrix_of(lambda p: losses(p, 2.0), PARAMS), axis=0))
    assert mo.aggregated_grad(with_aux, mo.Sum(), has_aux=True)(PARAMS, scale=2.0)[1] == aux


@both_modes
def test_a_complex_parameter_counts_as_two_reals(low_memory):
    def fn(z):
        return jnp.array([jnp.abs(z[0] * z[1]) ** 2, -(z[0] ** 3).imag, z[1].real])

    z = np.array([0.3 + 1j, -0.8 + 0.2j])
    x, y = mo.MGDA()(matrix_of(lambda p: fn(p[0] + 1j * p[1]), (z.real, z.imag))).reshape(2, 2)
    update = jax.jit(mo.aggregated_grad(fn, mo.MGDA(), low_memory=low_memory))(z)
    assert_allclose(update, x - 1j * y, atol=1e-12)


@both_modes
def test_custom_vjp_and_scan_are_honoured(low_memory):
    @jax.custom_vjp
    def tripled(x):
        return x

    tripled.defvjp(lambda x: (x, None), lambda _, cotangent: (3 * cotangent,))

    def fn(x):
        return jax.lax.scan(lambda total, y: (total * y, total * y), 1.0, tripled(x))[1]

    j = 3 * np.array([[1, 0], [5, 2]])
    assert_allclose(mo.gramian(fn, low_memory=low_memory)(jnp.array([2.0, 5])), j @ j.T)


@pytest.mark.parametrize("kind", [sparse.BCOO, sparse.BCSR])
def test_sparse_leaves_stay_sparse(kind):
    leaf = kind.fromdense(jnp.array([[0, 1.0, 0], [2, 0, -3]]))

    def of_data(data):
        return jnp.array([data[0] * data[1], -jnp.sum(data**2)])

    def fn(matrix):
        return of_data(matrix.data)

    for update in (
        mo.aggregated_grad(fn, mo.UPGrad())(leaf),
        mo.jac_to_grad(ketjit.jacobian(fn)(leaf), mo.UPGrad()),
    ):
        assert jax.tree.structure(update) == jax.tree.structure(leaf)
        assert_allclose(update.indices, leaf.indices)
        assert_allclose(update.data, mo.UPGrad()(jax.jacobian(of_data)(leaf.data)))


def test_no_leaves_give_no_update():
    assert mo.jac_to_grad({"a": None}, mo.UPGrad()) == {"a": None}
    assert mo.aggregated_grad(lambda _: jnp.ones(2), mo.UPGrad())({}) == {}


@pytest.mark.parametrize(
    ("jacobian", "message"),
    [
        ({"a": np.ones((2, 3)), "b": [np.ones(3)]}, r"\['b'\]\[0\] has 3 objectives, .*'a'.* 2"),
        ({"a": 1.0}, r"\['a'\] has shape \(\)"),
        (sparse.BCOO.fromdense(jnp.eye(2)), "must be a batch axis"),
        (sparse.BCOO.fromdense(jnp.eye(2), n_batch=1), "the same indices for every objective"),
    ],
)
def test_a_bad_jacobian_is_refused_with_its_path(jacobian, message):
    with pytest.raises(ValueError, match=message):
        mo.jac_to_grad(jacobian, mo.Mean())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mo.aggregated_grad(losses, mo.UPGrad), TypeError, "but got the class"),
        (lambda: mo.aggregated_grad(losses, "mean"), TypeError, "expected an aggregator"),
        (
            lambda: mo.aggregated_grad(losses, mo.TrimmedMean(), low_memory=True),
            ValueError,
            "entries",
        ),
        (lambda: mo.gramian(lambda x: [x, 1j * x])(1.0), TypeError, r"\[1\] is complex"),
        (lambda: mo.gramian(lambda x: x > 0)(1.0), TypeError, "no derivative"),
        (lambda: mo.gramian(lambda x: ())(1.0), ValueError, "returns no loss"),
    ],
)
def test_wrong_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
