"""Gathers, scatters and slices keep their derivatives before a circuit, inside it and after it."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from frontend.derivatives.programs import on_default_qubit
from frontend.derivatives.trees import assert_same

# All its axes differ in length, so that a wrong permutation shows.
X = np.random.default_rng(0).normal(size=(2, 3, 4))
PAIR, DEEP = np.array([1, 1]), np.array([[[[0, -1]], [[2, 2]]]])

# Each takes the array and a traced index.
INDEXING = {
    "take": lambda x, k: jnp.take(x, DEEP, axis=1)[..., k],
    "take_along_axis": lambda x, k: jnp.take_along_axis(x, (X > 0)[..., :1] + k, axis=2),
    "leading": lambda x, k: x[PAIR - k, PAIR],
    "middle": lambda x, k: x[:, np.array([2, 0, 2]), k],
    "trailing": lambda x, k: x[1, ..., -k - PAIR],
    "apart": lambda x, k: x[np.array([1, 0]), :, PAIR + k],
    "scalars": lambda x, k: [x[1, 2, 3], x[0, k, 1], 2 * x[1, 2, 3], 3 * x[0, 0, -1], x[0].T[3, 1]],
    "set": lambda x, k: x.at[k, :, np.array([0, 2])].set(x[0, :, :2].T ** 2)[1, 1:],
    "add": lambda x, k: x.at[:, PAIR].add(x[:, :2] * k)[:, 1],
    "multiply": lambda x, k: x.at[k, 2].multiply(x[0, 0], unique_indices=True)[:, 2],
    "columns": lambda x, k: [jnp.linalg.norm(c) for i, c in enumerate(x[1].T) if i != 2],
    "unstack": lambda x, k: jnp.unstack(x, axis=1)[2][::-1, 1::2],
    "split": lambda x, k: [part.sum() for part in jnp.split(x, [1, 2], axis=2)[::-2]],
    "map": lambda x, k: jax.lax.map(jnp.prod, x[0]) + jax.vmap(jnp.sum, 1)(x),
}


def entries(indexed):
    return indexed if isinstance(indexed, list) else list(jnp.ravel(indexed))


def weighted(angles):
    return sum(angle / (1 + i) for i, angle in enumerate(angles))


@pytest.mark.parametrize("index", INDEXING.values(), ids=INDEXING)
def test_indexing_before_inside_and_after_a_circuit(index):
    @on_default_qubit()
    def circuit(angles, x, k):
        for i, angle in enumerate(angles):
            qml.RX(angle / (1 + i), 0)
        for i, angle in enumerate(entries(index(x, k))):
            qml.RX(angle / (1 + i), 1)
        return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))

    @on_default_qubit()
    def cosine(x):
        qml.RY(x, 2)
        return qml.expval(qml.Z(2))

    def ours(x, k):
        after = index(cosine(x.ravel()).reshape(x.shape), k)
        return *circuit(entries(index(x, k)), x, k), weighted(entries(after))

    def closed_form(x, k):
        energy = jnp.cos(weighted(entries(index(x, k))))
        return energy, energy, weighted(entries(index(jnp.cos(x), k)))

    assert_same(ketjit.qjit(ketjit.jacobian(ours))(X, 1), jax.jit(jax.jacrev(closed_form))(X, 1))


def test_a_circuit_for_some_slices_and_a_norm_for_others():
    @on_default_qubit()
    def circuit(column):
        qml.RX(jnp.linalg.norm(column), 0)
        return qml.expval(qml.Z(0)), qml.probs([0])

    def loss(x):
        unused, first, _, second = x.T
        return circuit(first)[0] + jnp.linalg.norm(second), circuit(unused)

    gradient, _ = ketjit.qjit(ketjit.grad(loss, has_aux=True))(np.ones((3, 4)))
    assert_same(gradient, np.tile([0, -np.sin(3**0.5), 0, 1], (3, 1)) / 3**0.5)
