"""A sparse leaf has a sparse derivative, equal to JAX's with respect to its data."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.sparse import BCOO, BCSR

import ketjit
from frontend.derivatives.trees import assert_same

DENSE = np.array([[0.0, 0.7, 0.0], [0.2, 0.0, -0.4]])
formats = pytest.mark.parametrize("sparse", [BCOO, BCSR])


def with_data(matrix, data):
    return jax.tree.unflatten(jax.tree.structure(matrix), [data, *jax.tree.leaves(matrix)[1:]])


def model(params):
    return jnp.sin(params["layers"][0] @ params["x"]) * (params["layers"][1] @ params["x"])


def parameters(first, second, x):
    return {"layers": [first, second], "x": x}


@pytest.mark.parametrize("method", ["auto", "fd"])
def test_gradients_keep_class_and_indices_beside_dense_leaves(method):
    a, b, x = BCOO.fromdense(DENSE), BCSR.fromdense(DENSE[::-1]), np.array([0.3, 0.5, -1.1])

    def of_data(a_data, b_data, x):
        return model(parameters(with_data(a, a_data), with_data(b, b_data), x)).sum()

    value, (da, db, dx) = jax.jit(jax.value_and_grad(of_data, (0, 1, 2)))(a.data, b.data, x)
    ours = jax.jit(ketjit.value_and_grad(lambda p: model(p).sum(), method=method))
    expected = value, parameters(with_data(a, da), with_data(b, db), dx)
    assert_same(ours(parameters(a, b, x)), expected, 1e-8)


@formats
def test_a_jacobian_has_the_results_axes_as_batch_axes(sparse):
    x = np.arange(12.0).reshape(3, 4) / 7

    def fn(matrix):
        return jnp.sin(matrix @ x)

    jacobian = jax.jit(ketjit.jacobian(fn))(sparse.fromdense(DENSE))
    assert type(jacobian) is sparse and jacobian.n_batch == 2
    assert_same(jacobian.todense(), jax.jacobian(fn)(DENSE) * (DENSE != 0))


@formats
def test_a_huge_matrix_stays_sparse(sparse):
    rng, size = np.random.default_rng(0), 10**6
    rows, columns = np.sort(rng.choice(size, 1000, replace=False)), rng.integers(size, size=1000)
    data, x = rng.normal(size=1000), rng.normal(size=size)
    if sparse is BCOO:
        matrix = BCOO((data, np.stack([rows, columns], 1)), shape=(size, size))
    else:
        matrix = BCSR(
            (data, columns, np.searchsorted(rows, np.arange(size + 1))), shape=(size, size)
        )

    def losses(matrix, x):
        return jnp.stack([jnp.sum((matrix @ x) ** 2), jnp.sum(matrix @ x)])

    gradient = jax.jit(ketjit.grad(lambda *args: losses(*args)[0]))(matrix, x)
    assert_same(gradient, with_data(matrix, 2 * data * x[columns] ** 2))
    jacobian = jax.jit(ketjit.jacobian(losses))(matrix, x)
    assert jacobian.shape == (2, size, size)
    assert_same(jacobian.data, np.stack([gradient.data, x[columns]]))


@formats
def test_jvp_vjp_and_hessian(sparse):
    matrix, x = sparse.fromdense(DENSE), np.array([0.3, 0.5, -1.1])

    def fn(matrix):
        return (matrix @ x) ** 2

    tangent = jax.jit(lambda m, t: ketjit.jvp(fn, [m], [t])[1])(matrix, sparse.fromdense(DENSE**2))
    assert_same(tangent, 2 * (DENSE @ x) * (DENSE**2 @ x))
    pulled = ketjit.vjp(fn, [matrix], np.array([1.0, 2.0]))[1]
    assert_same(pulled.todense(), np.outer(2 * (DENSE @ x) * [1, 2], x) * (DENSE != 0))
    hessian = jax.jit(ketjit.hessian(fn))(matrix)
    assert_same(hessian.data, jax.hessian(lambda data: fn(with_data(matrix, data)))(matrix.data))
    with pytest.raises(ValueError, match="must have the indices"):
        ketjit.jvp(fn, [matrix], [sparse.fromdense(DENSE[::-1])])
