"""Random programs against `default.qubit`, and against JAX's derivatives through it."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import ketjit
from ketjit_mlir.passes import OPTIMISATIONS
from support import assert_same
from support.random_programs import RandomProgram, seeds


def flat(circuit, *rest):
    return lambda x: ravel_pytree(circuit(x, *rest))[0]


@pytest.mark.parametrize("seed", seeds(16))
def test_results_equal_default_qubit(seed):
    program = RandomProgram(seed)
    compiled = ketjit.qjit(program.compiled("state"))
    assert_same(compiled(program.x, program.n), program.reference("state")(program.x))


@pytest.mark.parametrize("seed", seeds(3))
def test_density_matrices_and_single_precision_give_the_same_results(seed):
    program = RandomProgram(100 + seed, length=6)
    expected = program.reference()(program.x)
    mixed = ketjit.qjit(program.compiled(device="default.mixed"))
    assert_same(mixed(program.x, program.n), expected)
    single = ketjit.qjit(program.compiled(), precision="single")
    assert_same(single(program.x, program.n), expected, atol=2e-4)


@pytest.mark.parametrize("seed", seeds(4))
def test_every_method_gives_the_derivative_of_default_qubit(seed):
    program = RandomProgram(200 + seed, length=6)
    rng = np.random.default_rng(seed)
    u, v = rng.normal(size=6), rng.normal(size=program.x.shape)
    (expected,) = jax.vjp(flat(program.reference()), jnp.array(program.x))[1](u)
    for method, atol in [("adjoint", 1e-10), ("parameter-shift", 1e-10), ("finite-diff", 1e-6)]:
        circuit = program.compiled(diff_method=method)

        def both(x, n, circuit=circuit):
            fn = flat(circuit, n)
            return ketjit.jvp(fn, [x], [v])[1], jax.vjp(fn, x)[1](u)[0]

        pushed, pulled = ketjit.qjit(both)(program.x, program.n)
        assert_same(pulled, expected, atol)
        assert_same(u @ pushed, pulled @ v, atol)


@pytest.mark.parametrize("seed", seeds(3))
def test_hessian_vector_products_are_exact(seed):
    program = RandomProgram(300 + seed, length=5)
    x, v = jnp.array(program.x), jnp.cos(program.x)
    expected = jax.jvp(jax.grad(program.reference("energy")), [x], [v])[1]
    circuit = program.compiled("energy", diff_method=["adjoint", "parameter-shift"][seed % 2])

    @ketjit.qjit
    def products(x, n):
        def slope(x):
            return jax.jvp(lambda x: circuit(x, n), [x], [v])[1]

        return jax.jvp(jax.grad(lambda x: circuit(x, n)), [x], [v])[1], jax.jvp(slope, [x], [v])[1]

    assert_same(products(x, program.n), (expected, expected @ v), 1e-9)


@pytest.mark.parametrize("seed", seeds(3))
def test_no_pass_changes_a_value_or_a_gradient(seed):
    program = RandomProgram(400 + seed, wires=6, control_flow=bool(seed % 2), length=8)
    expected = jax.value_and_grad(program.reference("local"))(jnp.array(program.x))
    fn = ketjit.value_and_grad(program.compiled("local"))
    for passes in [[], *([item.name] for item in OPTIMISATIONS), None]:
        # A static `n` makes the wires outside loops known, which the passes need.
        compiled = ketjit.qjit(fn, passes=passes, static_argnums=1)
        assert_same(compiled(program.x, program.n), expected)


@pytest.mark.parametrize("seed", seeds(3))
def test_batches_equal_single_runs(seed):
    program = RandomProgram(500 + seed, control_flow=seed == 0, measurements=seed == 0)
    xs = program.x + 0.01 * np.arange(9)[:, None]
    fn = ketjit.value_and_grad(program.compiled("energy"))
    single = ketjit.qjit(fn)
    expected = jax.tree.map(lambda *rows: np.stack(rows), *(single(x, program.n) for x in xs))
    assert_same(ketjit.qjit(jax.vmap(fn, (0, None)))(xs, program.n), expected)


_CHILD = """
import sys, numpy as np, ketjit
from support.random_programs import RandomProgram
found = []
for seed, wires in enumerate([4, 9, 17]):
    program = RandomProgram(600 + seed, wires, control_flow=False, measurements=False, length=40)
    fn = ketjit.value_and_grad(program.compiled("energy"))
    found.append(np.hstack(ketjit.qjit(fn, passes=[], static_argnums=1)(program.x, program.n)))
np.save(sys.argv[1], found)
"""


@pytest.fixture(scope="module")
def run_with(tmp_path_factory):
    def run(**variables):
        path = tmp_path_factory.mktemp("results") / "found.npy"
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **variables}
        done = subprocess.run([sys.executable, "-c", _CHILD, path], env=env, capture_output=True)
        if done.returncode and b"KETJIT_ISA" in done.stderr:
            return None
        assert done.returncode == 0, done.stderr.decode()
        return np.load(path)

    return run


def test_every_instruction_set_with_its_fast_paths_equals_the_plain_one(run_with):
    plain = run_with(KETJIT_ISA="baseline", KETJIT_FUSION="0", KETJIT_THREADS="1")
    results = [run_with(KETJIT_ISA=name) for name in ("baseline", "avx2", "avx512")]
    assert results[0] is not None and np.abs(plain).max() > 0.1
    for found in results:
        if found is not None:  # Otherwise this machine lacks the instruction set.
            assert_same(found, plain)
