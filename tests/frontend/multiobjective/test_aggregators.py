"""Each aggregator against its definition, and the properties that they share."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

from ketjit import multiobjective as mo

DOCUMENTED = np.array([[-4.0, 1, 1], [6, 1, 1]])
M, N = 5, 7
NON_CONFLICTING = [mo.UPGrad(), mo.DualProj(), mo.MGDA()]
SYMMETRIC = [*NON_CONFLICTING, mo.Mean(), mo.Sum(), mo.IMTLG(), mo.AlignedMTL(), mo.TrimmedMean(1)]
ALL = [*SYMMETRIC, mo.PCGrad(), mo.Constant([1, 0, -2, 0.5, 3])]


def each(aggregators):
    return pytest.mark.parametrize("aggregator", aggregators, ids=lambda a: type(a).__name__)


# Most of these tests' time is compilation, so XLA is told not to optimise.
jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


@jit
def apply(aggregator, matrix):
    return aggregator(matrix)


@jit
def weigh(aggregator, gramian):
    return aggregator.weights(gramian)


def random(seed, m=M, n=N):
    return np.random.default_rng(seed).normal(size=(m, n))


def hard_matrices(m=M, n=N, seeds=range(8)):
    """Zero, duplicate, opposite, nearly parallel and badly scaled gradients, and low ranks."""
    yield np.zeros((m, n))
    for seed in seeds:
        j, rng = random(seed, m, n), np.random.default_rng(100 + seed)
        yield j
        yield np.vstack([j[:-1], np.zeros(n)])
        yield np.vstack([j[:-1], j[0]])
        yield np.vstack([j[:-1], -j[0]])
        yield j[0] + 10.0 ** -(3 + seed % 8) * j
        yield j * 10.0 ** rng.uniform(-8, 8, (m, 1))
        yield rng.normal(size=(m, 2)) @ j[:2]
        yield (rng.normal(size=(m, 3)) + 1) @ j[:3]
        yield np.round(j / 2)


def regularized(gramian):
    return gramian / (np.trace(gramian) or 1) + 1e-4 * np.eye(len(gramian))


def projection(gramian, bound):
    root = np.linalg.cholesky(regularized(gramian)).T
    return scipy.optimize.lsq_linear(root, 0 * bound, (bound, np.inf), "bvls", tol=1e-18).x


@pytest.mark.parametrize(
    ("aggregator", "update"),
    [
        (mo.Mean(), [1, 1, 1]),
        (mo.Sum(), [2, 2, 2]),
        (mo.Constant([1, 2]), [8, 3, 3]),
        (mo.DualProj(), [0.5563, 1.1109, 1.1109]),
        (mo.UPGrad(), [0.2929, 1.9004, 1.9004]),
        (mo.MGDA(), [0, 1, 1]),
        (mo.PCGrad(), [0.5848, 3.8012, 3.8012]),
        (mo.IMTLG(), [0.0767, 1, 1]),
    ],
)
def test_known_updates(aggregator, update):
    assert_allclose(apply(aggregator, DOCUMENTED), update, atol=5e-5)


def test_no_cache_can_take_one_aggregator_for_another():
    trees = list(map(jax.tree.structure, ALL))
    assert all(trees.count(tree) == 1 for tree in trees)


def test_a_nested_list_of_integers_is_a_matrix():
    assert_allclose(mo.Mean()([[1, 2], [2, 5]]), [1.5, 3.5])


@pytest.mark.parametrize("rank", [N, 2])
def test_projections_equal_scipys(rank):
    preference = np.random.default_rng(0).uniform(size=M)
    for seed in range(10):
        g = random(seed, n=rank) @ random(seed, n=rank).T
        expected = sum(projection(g, row) for row in np.diag(preference))
        assert_allclose(weigh(mo.UPGrad(preference), g), expected, atol=1e-9)
        assert_allclose(weigh(mo.DualProj(preference), g), projection(g, preference), atol=1e-9)


def test_projections_meet_the_optimality_conditions_on_hard_matrices():
    # SciPy's own solvers lose up to twelve digits on these.
    for j in hard_matrices(24, 10):
        for bound in (np.full(24, 1 / 24), *np.eye(24)[:3]):
            v = np.asarray(weigh(mo.DualProj(bound), j @ j.T))
            slope = regularized(j @ j.T) @ v
            assert np.all(v >= bound)
            assert slope.min() > -1e-13
            assert_allclose(slope[v > bound], 0, atol=1e-13)


@pytest.mark.parametrize("seed", range(5))
def test_mgda_equals_scipys_minimum_on_the_simplex(seed):
    g = random(seed) @ random(seed).T
    reference = scipy.optimize.minimize(
        lambda w: w @ g @ w,
        np.full(M, 1 / M),
        jac=lambda w: 2 * g @ w,
        bounds=[(0, 1)] * M,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-15,
    )
    assert_allclose(weigh(mo.MGDA(), g), reference.x, atol=1e-7)


@pytest.mark.parametrize(("m", "n", "dtype"), [(M, N, "f8"), (24, 10, "f8"), (24, 10, "f4")])
def test_mgda_meets_the_optimality_conditions_at_each_gradients_own_scale(m, n, dtype):
    for j in hard_matrices(m, n):
        j = j.astype(dtype)
        w, norms = np.asarray(weigh(mo.MGDA(), j @ j.T)), np.linalg.norm(j, axis=1)
        assert w.min() >= 0
        assert w.sum() == pytest.approx(1)
        update, slack = w @ j, 20 * m * np.finfo(dtype).eps * norms * (w @ norms)
        assert np.all(j @ update >= update @ update - slack)


@pytest.mark.parametrize("shuffled", [False, True])
def test_pcgrad_projects_one_gradient_after_another(shuffled):
    j, key = random(3, n=3), jax.random.key(1) if shuffled else None
    orders = np.tile(np.arange(M), (M, 1))
    if shuffled:
        orders = np.asarray(jax.random.permutation(key, orders, axis=1, independent=True))
        assert not np.allclose(apply(mo.PCGrad(key), j), apply(mo.PCGrad(), j))
    expected = j.copy()
    for i, order in enumerate(orders):
        for other in j[order[order != i]]:
            expected[i] -= min(expected[i] @ other, 0) / (other @ other) * other
    assert_allclose(apply(mo.PCGrad(key), j), expected.sum(axis=0), atol=1e-12)


@pytest.mark.parametrize("rank", [N, 2])
def test_spectral_aggregators_follow_their_formulas(rank):
    j = random(1, M, rank) @ random(2, rank, N)
    weights = np.linalg.pinv(j @ j.T, rcond=1e-12) @ np.linalg.norm(j, axis=1)
    assert_allclose(apply(mo.IMTLG(), j), weights / weights.sum() @ j, atol=1e-10)

    left, values, right = np.linalg.svd(j, full_matrices=False)
    aligned = values[:rank][-1] * left[:, :rank] @ right[:rank]
    preference = np.arange(1.0, M + 1)
    assert_allclose(apply(mo.AlignedMTL(), j), aligned.mean(axis=0), atol=1e-10)
    assert_allclose(apply(mo.AlignedMTL(preference), j), preference @ aligned, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_imtlg_is_zero_where_its_weights_sum_to_nothing(seed):
    row = random(seed)[0]
    for j in (np.array([row, -row]), np.array([row, 2 * row, -3 * row]), np.zeros((2, N))):
        assert not weigh(mo.IMTLG(), j @ j.T).any()


def test_trimmed_mean_ignores_outliers():
    j = np.array([[1e9, 3], [1, -np.inf], [-1e9, 1e10], [2, 2]])
    assert_allclose(mo.TrimmedMean(1)(j), [1.5, 2.5])
    assert_allclose(mo.TrimmedMean(0)(DOCUMENTED), [1, 1, 1])


@each(SYMMETRIC)
def test_the_order_of_the_objectives_does_not_matter(aggregator):
    for j in (random(0), random(1, M, 2) @ random(2, 2, N)):
        assert_allclose(apply(aggregator, j[[3, 0, 4, 2, 1]]), apply(aggregator, j), atol=1e-10)


@each(NON_CONFLICTING)
def test_the_update_conflicts_with_no_objective(aggregator):
    ridge = 0 if isinstance(aggregator, mo.MGDA) else 1e-4
    for j in hard_matrices():
        w = weigh(aggregator, j @ j.T)
        assert np.all(j @ apply(aggregator, j) >= -np.sum(j**2) * (ridge * w + 1e-13))


@each(ALL)
def test_degenerate_gradients_give_a_finite_update(aggregator):
    for j in hard_matrices():
        assert np.isfinite(apply(aggregator, j)).all()
    assert not apply(aggregator, np.zeros((M, N))).any()


@each([*SYMMETRIC[:-1], mo.PCGrad(), mo.TrimmedMean(0)])
def test_one_objective_gives_its_gradient(aggregator):
    assert_allclose(apply(aggregator, random(0, m=1)), random(0, m=1)[0], atol=1e-12)


@each(ALL)
def test_the_update_scales_with_the_jacobian(aggregator):
    for scale in (1e-60, 1e60):
        assert_allclose(apply(aggregator, scale * random(0)) / scale, apply(aggregator, random(0)))


@each(ALL)
def test_a_nan_shows_in_the_update(aggregator):
    j = random(0)
    j[1, 2] = np.nan
    assert np.isnan(apply(aggregator, j)[2])


@each(NON_CONFLICTING)
def test_a_quadratic_program_batches_and_has_a_derivative(aggregator):
    j, v, step = random(4), random(5), 1e-6
    ahead, behind = jit(jax.vmap(aggregator))(np.array([j + step * v, j - step * v]))
    gradient = jit(jax.grad(lambda j: aggregator(j).sum()))(j)
    assert_allclose(np.sum(gradient * v), np.sum(ahead - behind) / (2 * step), rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mo.UPGrad()(jnp.ones(3)), r"UPGrad: expected a matrix .* shape \(3,\)"),
        (lambda: mo.Mean()(jnp.ones((0, 3))), "a row for each objective"),
        (lambda: mo.MGDA().weights(DOCUMENTED), "a Gramian is a real square matrix"),
        (lambda: mo.DualProj([1, 2, 3])(DOCUMENTED), "preference must be 2 real numbers"),
        (lambda: mo.Constant([1.0])(DOCUMENTED), "coefficients must be 2 real numbers"),
        (lambda: mo.FromGramian(jnp.sin)(DOCUMENTED), "weights must be 2 real numbers"),
        (lambda: mo.FromMatrix(jnp.diag)(DOCUMENTED), "wrap it in FromGramian"),
        (lambda: mo.TrimmedMean(1)(DOCUMENTED), "at least 3 objectives, but got 2"),
        (lambda: mo.TrimmedMean(-1), "must not be negative"),
    ],
)
def test_wrong_sizes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
