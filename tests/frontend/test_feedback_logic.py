"""Feedback that the runtime executes by itself, against the same program with XLA in the loop."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import cond, for_loop, measure, qjit, switch, while_loop
from support import assert_same, qnode, uneven

TABLE = np.array([2, 0, 1, 1, 0, 2, 2, 1])
ANGLES = np.array([0.7, 1.3, 2.1])

# Each gives an integer, from an array of three bits.
LOGIC = {
    "parity": lambda b: b[0] ^ b[1] ^ b[2],
    "sum": lambda b: b.sum(),
    "majority": lambda b: b.sum() >= 2,
    "remainder": lambda b: (b[0] - 2 * b[1] - 4 * b[2]) % 3,
    "quotient": lambda b: (b[0] - 3 * b[1] + 5 * b[2]) // 2,
    "shifts": lambda b: ((b[0] << 3) | (b[1] << 1)) >> (b[2] + 1),
    "table": lambda b: jnp.asarray(TABLE)[b @ jnp.array([4, 2, 1])],
    "where": lambda b: jnp.where(b[0] > b[1], 7, -b[2]),
    "boolean": lambda b: ~b[0].astype(bool) & (b[1].astype(bool) | (b[2] == 0)),
    "all": lambda b: jnp.all(b == jnp.array([1, 0, 1])) + 2 * jnp.any(b[1:]),
    "overflow": lambda b: (100 * b.astype(jnp.int8)).sum(dtype=jnp.int8),
    "unsigned": lambda b: b[0].astype(jnp.uint8) - b[1].astype(jnp.uint8),
    "update": lambda b: jnp.zeros(3, int).at[b[0] + b[1]].add(b[2] + 1) @ jnp.arange(3),
    "index": lambda b: b[b[0] + 1] + abs(b[1] - 2 * b[2]),
    "extremes": lambda b: jnp.clip(3 * b[0] - b[1], 0, 2) + b.max() - b.min(),
    "matrix": lambda b: ((jnp.array([[1, 1, 0], [0, 1, 1]]) @ b) % 2) @ jnp.array([1, 2]),
}


def three_bits(x):
    for wire in range(3):
        qml.RY(x[wire], wire)
    return jnp.array([measure(wire) for wire in range(3)], int)


def over_outcomes(value, x):
    """The mean of a function of the three bits."""
    ones = jnp.sin(x / 2) ** 2
    rows = map(jnp.array, itertools.product((0, 1), repeat=3))
    return sum(jnp.where(bits, ones, 1 - ones).prod() * value(bits) for bits in rows)


def is_one_call(compiled):
    return "ketjit_execute" in compiled.mlir_opt and "ketjit_open" not in compiled.mlir_opt


@pytest.mark.parametrize("name", LOGIC)
def test_logic_on_bits_gives_what_jax_computes(name):
    @qnode(4)
    def circuit(x):
        number = jnp.asarray(LOGIC[name](three_bits(x)), int)
        for_loop(0, number % 11, 1)(lambda _: qml.RX(0.2 * x[0], 3))()
        return qml.expval(qml.Z(3))

    def expected(x):
        return over_outcomes(lambda b: jnp.cos(0.2 * x[0] * (int(LOGIC[name](b)) % 11)), x)

    compiled = qjit(jax.value_and_grad(circuit))
    assert_same(compiled(ANGLES), jax.value_and_grad(expected)(ANGLES))
    assert is_one_call(compiled)


def test_other_code_on_outcomes_still_runs():
    @qnode(4)
    def circuit(x):
        qml.RX(jnp.sin(three_bits(x) @ x), 3)
        return qml.expval(qml.Z(3))

    compiled = qjit(jax.value_and_grad(circuit))
    expected = jax.value_and_grad(lambda x: over_outcomes(lambda b: jnp.cos(jnp.sin(b @ x)), x))
    assert_same(compiled(ANGLES), expected(ANGLES))
    assert not is_one_call(compiled)


def rounds(x, opaque):
    """`opaque` hides an integer from the compiler, so that XLA has to compute it."""

    @for_loop(0, len(x), 1)
    def step(i, ones):
        qml.RY(x[i, 0], i % 2)
        qml.CRX(x[i, 1], [i % 2, 2])
        bit = opaque(measure(i % 2, reset=True).astype(int))
        choice = switch(ones + bit)(lambda: qml.RZ(x[i, 1], 2))
        choice.branch(0)(lambda: qml.Hadamard(bit))
        choice.branch(1)(lambda: ketjit.adjoint(lambda: (qml.S(2), qml.RX(x[0, 0], 2)))())
        choice()
        return ones + bit

    ones = step(0)

    @while_loop(lambda tries, bit: (tries < 2) & ~bit)
    def retry(tries, _):
        qml.RX(x[1, 1], 0)
        return tries + 1, measure(0)

    tries, _ = retry(0, ones > 2)
    cond(tries == 1)(lambda: qml.RY(x[2, 0], 2))()
    return qml.expval(qml.Y(2) + qml.Z(0))


def through_a_float(number):
    return jnp.round(jnp.sqrt(number**2 + 0.01)).astype(int)


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
@pytest.mark.parametrize(
    ("transform", "method"),
    [
        (lambda f: f, "best"),
        (jax.value_and_grad, "best"),
        (jax.value_and_grad, "parameter-shift"),
        (jax.grad, "finite-diff"),
        (jax.jacfwd, "best"),
        (jax.hessian, "best"),
        (lambda f: lambda x: jax.vmap(jax.grad(f))(jnp.stack([x, -2 * x])), "best"),
    ],
)
def test_both_routes_agree(transform, method, device):
    circuit = qnode(3, device, diff_method=method)(rounds)
    closed, other = (
        qjit(transform(lambda x, hide=hide: circuit(x, hide)))
        for hide in (lambda number: number, through_a_float)
    )
    assert_same(closed(uneven(3, 2)), other(uneven(3, 2)), 1e-7)
    assert is_one_call(closed) and not is_one_call(other)


def test_shots_follow_the_exact_distribution():
    exact = qjit(qnode(3)(rounds), static_argnums=1)(uneven(3, 2), through_a_float)
    sampled = qjit(lambda x: qnode(3, shots=100_000)(rounds)(x, lambda bit: bit), seed=3)
    assert abs(sampled(uneven(3, 2)) - exact) < 0.02
    assert is_one_call(sampled)


def test_sampled_bits_belong_to_the_shot_of_the_sampled_wires():
    @qnode(2, shots=500)
    def circuit():
        qml.Hadamard(0)
        bit = qml.measure(0, reset=True)
        qml.cond(bit, qml.X)(1)
        return qml.sample(bit), qml.sample(wires=1)

    compiled = qjit(circuit, seed=0)
    bits, wires = compiled()
    assert np.array_equal(np.ravel(bits), np.ravel(wires)) and 200 < bits.sum() < 300
    assert is_one_call(compiled)


def test_a_wire_from_a_bit_is_checked_only_where_that_outcome_is_possible():
    @qjit
    @qnode(2)
    def circuit(x):
        qml.RX(x, 0)
        qml.X(1 + 5 * measure(0))
        return qml.expval(qml.Z(1))

    assert_same(circuit(0.0), -1.0)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"logic.py:\d+: .*acts on wire 6"):
        circuit(1.0)
