"""Wires that are folded while tracing, and branches that join the table around them."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import cond, for_loop, qjit, switch
from support import assert_compiles_faithfully, assert_same, qnode, scramble, uneven

PAIRS = [[2, 0], [1, 4], [3, 2], [0, 1]]


@pytest.mark.parametrize(
    "wire",
    [
        lambda k, i: (i - 3 * k) % 5,
        lambda k, i: abs((i - 2) // 2 - k) % 5,
        lambda k, i: jax.lax.rem(i - 2, 2) + 1 + jax.lax.div(k - 1, 2),
        lambda k, i: jnp.where((i > k) & ~(i == 3), i ^ k, 4 - i),
        lambda k, i: jnp.array(PAIRS)[i, k % 2],
        lambda k, i: jnp.array(PAIRS).T[1, ::-1][i],
        lambda k, i: jnp.clip(jnp.asarray(50 * i + k).astype(jnp.int8), 1, 4),  # It overflows.
        lambda k, i: jax.lax.div(i + 0 * k, k - k) + 2,  # XLA gives -1 for a division by zero.
        lambda k, i: jnp.floor(0.7 * (i + k)).astype(int),
    ],
)
def test_wires_from_loop_counters_are_those_that_jax_computes(wire):
    @qnode(5)
    def circuit(w, wire):
        @for_loop(0, 3, 1)
        def layer(k):
            for_loop(0, 4, 1)(lambda i: qml.RY(w[k, i], wire(k, i)))()
            qml.CNOT([k, 4])

        layer()
        return qml.state()

    table = jax.vmap(lambda k: jax.vmap(lambda i: wire(k, i))(jnp.arange(4)))(jnp.arange(3))
    expected = circuit(uneven(3, 4), lambda k, i: int(table[k, i]))
    assert_same(qjit(circuit, static_argnums=1)(uneven(3, 4), wire), expected)


def test_periodic_wires_need_no_kernel_and_do_not_grow():
    def lengths(layers):
        @qnode()
        def circuit(x):
            ring = for_loop(0, 3, 1)(lambda i: qml.CRX(0.3, [i, (i + 1) % 3]))
            qml.RY(x, 0)
            for_loop(0, layers, 1)(lambda k: ring())()
            return qml.probs()

        compiled = qjit(circuit)
        assert_same(compiled(0.9), circuit(0.9))
        assert "remainder" not in compiled.mlir
        return len(compiled.mlir)

    assert lengths(100) - lengths(2) < 10


def guarded(x):
    scramble(range(3))

    @for_loop(0, len(x), 1)
    def step(i):
        @cond(x[i] > 0.5)
        def branch():
            qml.RX(jnp.log(x[i]) * x[0], i % 3)

        @branch.else_if(x[i] < 0)
        def branch():
            for_loop(0, 2, 1)(lambda j: qml.CRY(jnp.sqrt(-x[i]) + j, [j, 2]))()

        @branch.otherwise
        def branch():
            qml.RY(2 * x[i], 1)

        branch()

    step()
    return qml.expval(qml.Y(0) @ qml.Z(1) + qml.X(2))


@pytest.mark.parametrize(
    "transform",
    [
        jax.value_and_grad,
        jax.jacfwd,
        jax.hessian,
        lambda f: jax.jacrev(jax.jacrev(f)),
        lambda f: jax.jacrev(jax.jacfwd(f)),
        lambda f: lambda x: jax.linearize(f, x)[1](x + 1),
    ],
)
def test_the_nans_of_a_branch_not_taken_reach_no_derivative(transform):
    circuit, x = qnode()(guarded), jnp.array([0.8, 0.0, -0.7, 1.9])
    loss = transform(lambda x: jnp.sin(circuit(x)))
    compiled = qjit(loss)
    assert_same(compiled(x), loss(x), 1e-9)
    assert "quantum.test" in compiled.mlir and "ketjit_open" not in compiled.mlir_opt


def test_each_element_of_a_batch_takes_its_own_branches():
    circuit, rows = qnode()(guarded), jnp.array(uneven(5, 4) - 0.7)
    expected = np.stack([jax.grad(circuit)(row) for row in rows])
    assert_same(qjit(ketjit.vmap(ketjit.grad(circuit)))(rows), expected)


@pytest.mark.parametrize("case", [0, 1, 5])
def test_branches_inside_adjoint_and_ctrl(case):
    def body(x, case):
        choice = switch(case)(lambda: qml.RX(x, 0))
        choice.branch(0)(lambda: (qml.T(0), qml.CRY(x**2, [0, 1])))
        choice.branch(1)(lambda: qml.GlobalPhase(x))
        choice()
        qml.Hadamard(0)

    @qnode()
    def circuit(x, case):
        scramble(range(3))
        ketjit.ctrl(ketjit.adjoint(body), 2)(x, case)
        return qml.state()

    assert_compiles_faithfully(circuit, 0.4, case)


def test_a_bad_wire_fails_only_in_a_branch_that_is_taken():
    @qjit
    @qnode(2)
    def circuit(wire, limit):
        cond(wire < limit)(lambda: qml.X(wire))()
        return qml.probs()

    assert_same(circuit(7, 2), np.array([1.0, 0, 0, 0]))
    with pytest.raises(jax.errors.JaxRuntimeError, match="acts on wire 7"):
        circuit(7, 8)


def test_on_a_wide_device_short_loops_are_unrolled_for_the_light_cone_and_long_ones_are_not():
    @qnode(30)
    def circuit(x, repeats):
        for_loop(0, 30, 1)(lambda i: qml.RY(x * i, i))()
        for_loop(0, repeats, 1)(lambda _: qml.RX(x, 0))()
        return qml.expval(qml.Z(7))

    compiled = qjit(circuit, static_argnums=1)
    for repeats in (3, 10**6):
        assert_same(compiled(0.1, repeats), np.cos(0.7))
        assert compiled.resources(0.1, repeats).wires == 1


def test_a_mapped_wire_from_outside_the_qnode_gets_advice():
    def outer(wire, prepare):
        return qnode(2)(lambda: (qml.X(prepare(wire)), qml.expval(qml.Z(0)))[1])()

    with pytest.raises(ketjit.CompileError, match=r"test_staging.py:\d+: .*wire \+ 0"):
        qjit(jax.vmap(lambda w: outer(w, lambda w: w)))(jnp.arange(2))
    found = qjit(jax.vmap(lambda w: outer(w, lambda w: w + 0)))(jnp.arange(2))
    assert_same(found, np.array([-1.0, 1.0]))


@pytest.mark.parametrize("label", [lambda i: ("q", i), lambda i: f"q{i}"])
def test_a_label_made_from_a_loop_counter(label):
    @qnode(None)
    def circuit(x, count=2):
        for_loop(0, count, 1)(lambda i: qml.RX(x, [label(i)]))()
        return qml.expval(qml.Z([label(1)]))

    assert_same(qjit(circuit)(1.0), np.cos(1.0))
    with pytest.raises(ketjit.CompileError, match="made from a traced value"):
        qjit(circuit)(1.0, 2)
