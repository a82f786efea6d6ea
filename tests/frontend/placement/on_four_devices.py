"""Sharded programs against closed forms. Run it with JAX_NUM_CPU_DEVICES=4."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from jax import P
from jax.sharding import AxisType, NamedSharding
from numpy.testing import assert_allclose

import ketjit
import ketjit_runtime

DEVICE = qml.device("default.qubit", wires=2)
W, X = np.array([0.7, -0.3]), np.linspace(0.2, 2.9, 8)


def straight(w, x):
    qml.RX(w[0] * jnp.sin(x), 0)
    ketjit.for_loop(0, 2, 1)(lambda i: qml.RX(jax.nn.relu(x) * w[i], 0))()
    return qml.expval(qml.Z(0))


def feedback(w, x):
    qml.RX(w[0] * x, 1)

    @ketjit.while_loop(lambda turned: turned < x)
    def turn(turned):
        qml.RY(w[1], 0)
        return turned + 1

    turn(0.0)
    ketjit.cond(ketjit.measure(1))(lambda: qml.X(0))()
    return qml.probs(0)


FORMULAS = {
    straight: lambda w, x: jnp.cos(w[0] * jnp.sin(x) + x * w.sum()),
    feedback: lambda w, x: (
        (1 + jnp.array([1, -1]) * jnp.cos(w[0] * x) * jnp.cos(w[1] * jnp.ceil(x))) / 2
    ),
}
each_circuit = pytest.mark.parametrize("circuit", FORMULAS)
check_vma_or_not = pytest.mark.parametrize("check_vma", [True, False])


def mesh(kind=AxisType.Auto, shape=(4, 1)):
    return jax.make_mesh(shape, ("rows", "other"), (kind, kind))


def sharded(array, mesh):
    return jax.device_put(array, NamedSharding(mesh, P("rows")))


def over_rows(in_specs, out_specs, **options):
    return functools.partial(
        jax.shard_map, mesh=mesh(), in_specs=in_specs, out_specs=out_specs, **options
    )


def loss_of(model):
    return lambda w, x: jnp.sum(ketjit.vmap(model, in_axes=(None, 0))(w, x) ** 3)


def assert_same(found, expected):
    jax.tree.map(functools.partial(assert_allclose, atol=1e-12), found, expected)


def both(loss):
    return ketjit.qjit(ketjit.value_and_grad(loss, argnums=(0, 1)))


@functools.cache
def reference(circuit):
    return jax.jit(jax.value_and_grad(loss_of(FORMULAS[circuit]), (0, 1)))(W, X)


@each_circuit
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_sharded_arguments(circuit, kind):
    step = both(loss_of(qml.QNode(circuit, DEVICE)))
    grid = mesh(kind, (2, 2))
    if kind is AxisType.Auto:
        assert_same(step(W, sharded(X, grid)), reference(circuit))
    with jax.set_mesh(grid):
        assert_same(step(W, sharded(X, grid)), reference(circuit))


@each_circuit
def test_a_batch_that_the_devices_do_not_divide(circuit):
    def of_six(model):
        return both(lambda w, x: loss_of(model)(w, x[1:7]))(W, sharded(X, mesh()))

    assert_same(of_six(qml.QNode(circuit, DEVICE)), of_six(FORMULAS[circuit]))


def test_each_circuit_of_a_batch_runs_on_one_device():
    device = qml.device("reference.qubit", wires=2)
    compiled = ketjit.qjit(loss_of(qml.QNode(straight, device)))
    with qml.Tracker(device) as tracker:
        assert_same(compiled(W, sharded(X, mesh())), reference(straight)[0])
    assert tracker.totals["executions"] == len(X)


@each_circuit
@check_vma_or_not
def test_a_gradient_around_shard_map(circuit, check_vma):
    @over_rows((P(), P("rows")), P(), check_vma=check_vma)
    def loss(w, x):
        return jax.lax.psum(ketjit.qjit(loss_of(qml.QNode(circuit, DEVICE)))(w, x), "rows")

    assert_same(both(loss)(W, X), reference(circuit))


@each_circuit
def test_a_gradient_inside_shard_map_sums_over_the_shards(circuit):
    gradient = ketjit.grad(loss_of(qml.QNode(circuit, DEVICE)), argnums=(0, 1))
    mapped = over_rows((P(), P("rows")), (P(), P("rows")))(gradient)
    assert_same(jax.jit(mapped)(W, X), reference(circuit)[1])


@each_circuit
def test_second_derivatives(circuit):
    loss = loss_of(qml.QNode(circuit, DEVICE))
    mapped = over_rows((P(), P("rows")), P())(lambda w, x: jax.lax.psum(loss(w, x), "rows"))
    expected = jax.jit(jax.hessian(loss_of(FORMULAS[circuit])))(W, X)
    for fn in (loss, mapped):
        assert_same(ketjit.qjit(jax.hessian(fn))(W, sharded(X, mesh())), expected)


def test_the_terms_of_a_hamiltonian_are_spread():
    @qml.qnode(qml.device("default.qubit", wires=4))
    def term(angles, coefficient):
        qml.AngleEmbedding(angles, range(4))
        return qml.expval(coefficient[0] * qml.Z(jax.lax.axis_index("rows")))

    energy = over_rows((P(), P("rows")), P())(lambda a, c: jax.lax.psum(term(a, c), "rows"))
    angles, c = X[:4], X[4:]
    expected = c @ np.cos(angles), (-c * np.sin(angles), np.cos(angles))
    assert_same(both(energy)(angles, c), expected)


def test_a_loop_whose_length_differs_between_shards():
    def loss(model, w, x):
        def body(count, total):
            return count + 1, total + model(w, total)

        return ketjit.while_loop(lambda count, _: count < x)(body)(0, 1.0)[1]

    local = functools.partial(loss, qml.QNode(straight, DEVICE))
    mapped = over_rows((P(), P("rows")), P())(lambda w, x: jax.lax.psum(local(w, x[0]), "rows"))

    def total(model):
        return lambda w, x: ketjit.vmap(functools.partial(loss, model, w))(x).sum()

    expected = both(total(FORMULAS[straight]))(W, X[::2])
    assert_same(both(mapped)(W, X[::2]), expected)
    assert_same(both(total(qml.QNode(straight, DEVICE)))(W, sharded(X[::2], mesh())), expected)


@qml.qnode(DEVICE, shots=64)
def coins(angle):
    qml.RY(angle, 0)
    return qml.sample(wires=0)


def distinct(rows):
    return len(np.unique(np.reshape(rows, (-1, 64)), axis=0))


@check_vma_or_not
@pytest.mark.parametrize("seed", [None, 3])
def test_shards_draw_independent_samples(seed, check_vma):
    mapped = over_rows(P(), P("rows"), check_vma=check_vma)(ketjit.qjit(coins, seed=seed))
    sample = jax.jit(mapped)
    first, second = sample(np.pi / 2), sample(np.pi / 2)
    assert distinct(first) == 4
    assert distinct([first, second]) == (8 if seed is None else 4)


def test_sharded_rows_are_independent_and_replicas_agree():
    sample = ketjit.qjit(lambda x: (ketjit.vmap(coins)(x), coins(x.mean())))
    rows, single = sample(sharded(np.full(8, np.pi / 2), mesh()))
    assert distinct(rows) == 8
    assert distinct([shard.data for shard in single.addressable_shards]) == 1


def test_a_gradient_with_shots_is_unbiased():
    qnode = qml.QNode(straight, DEVICE, shots=1_000_000)

    def gradient(model):
        @over_rows((P(), P("rows")), P())
        def total(w, x):
            return jax.lax.psum(model(w, x[0]), "rows")

        return ketjit.qjit(ketjit.grad(total), seed=0)(W, X[:4])

    assert_allclose(gradient(qnode), gradient(FORMULAS[straight]), atol=0.01)


def test_a_training_loop_of_unknown_length_keeps_its_parameters_shared():
    def train(model, w, x, steps):
        return ketjit.for_loop(0, steps, 1)(lambda _, w: w - 0.1 * jax.grad(loss_of(model))(w, x))(
            w
        )

    mapped = over_rows((P(), P("rows"), P()), P())(
        functools.partial(train, qml.QNode(straight, DEVICE))
    )
    expected = ketjit.qjit(jax.jacrev(functools.partial(train, FORMULAS[straight])))(W, X, 3)
    assert_same(ketjit.qjit(jax.jacrev(mapped))(W, X, 3), expected)


def test_each_shard_takes_a_branch_of_its_own():
    qnode = qml.QNode(straight, DEVICE)

    @over_rows((P(), P("rows")), P())
    def total(w, x):
        branch = ketjit.cond(x[0] > 1)(lambda: qnode(w, x[0])).otherwise(lambda: w[0] ** 2)
        return jax.lax.psum(branch(), "rows")

    def plain(w, x):
        return jnp.where(x > 1, jax.vmap(FORMULAS[straight], (None, 0))(w, x), w[0] ** 2).sum()

    assert_same(both(total)(W, X[::2]), both(plain)(W, X[::2]))


def test_broadcasting_over_an_explicit_axis():
    @qml.qnode(DEVICE)
    def circuit(w, x):
        qml.RX(w * x, 0)
        return qml.expval(x[3] * qml.Z(0))

    grid = mesh(AxisType.Explicit)
    with jax.set_mesh(grid):
        found = both(lambda w, x: circuit(w, x).sum())(0.3, sharded(X, grid))
    assert_same(found, both(lambda w, x: x[3] * jnp.cos(w * x).sum())(0.3, X))


def test_a_scan_inside_a_circuit_may_carry_a_varying_argument():
    @qml.qnode(DEVICE)
    def circuit(w, x):
        qml.RX(jax.lax.scan(lambda total, step: (total + step, None), x, w)[0], 0)
        return qml.expval(qml.Z(0))

    total = over_rows((P(), P("rows")), P())(lambda w, x: jax.lax.psum(circuit(w, x[0]), "rows"))
    assert_same(both(total)(W, X[:4]), both(lambda w, x: jnp.cos(x + w.sum()).sum())(W, X[:4]))


def test_a_callback_between_gates_runs_once():
    seen = []

    @qml.qnode(DEVICE)
    def circuit(x):
        qml.X(0)
        jax.debug.callback(seen.append, ketjit.measure(0))
        qml.RX(x.sum(), 1)
        return qml.expval(qml.Z(1))

    assert_same(ketjit.qjit(circuit)(sharded(X, mesh())), np.cos(X.sum()))
    assert seen == [1]


def test_a_fault_in_a_repeated_circuit_is_an_exception():
    circuit = ketjit.qjit(qml.QNode(lambda wires: qml.expval(qml.Z(wires.sum())), DEVICE))
    with pytest.raises(Exception, match="wire 6"):
        circuit(sharded(np.arange(4), mesh()))


def until_one(wire):
    """An open circuit, whose loop would never end if every outcome after a fault were 0."""

    @ketjit.while_loop(lambda bit, angle: bit == 0)
    def turn(bit, angle):
        qml.RX(angle, wire)
        return ketjit.measure(0), jnp.cos(angle) + np.pi

    turn(False, np.pi)
    return qml.expval(qml.Z(0))


@pytest.mark.parametrize("circuit", [lambda wire: qml.expval(qml.Z(wire)), until_one])
def test_a_fault_in_one_share_of_a_batch_ends_all_devices(circuit):
    total = ketjit.qjit(lambda wires: ketjit.vmap(qml.QNode(circuit, DEVICE))(wires).sum())
    with pytest.raises(Exception, match=r"devices.py:\d+: .* wire 6"):
        total(sharded(np.array([0, 0, 6, 0]), mesh()))
    assert_same(abs(total(sharded(np.zeros(4, int), mesh()))), 4)
    assert ketjit_runtime.live_sessions() == 0
