"""What the tests share."""

import jax
import numpy as np
import pennylane as qml

import ketjit


def qnode(wires=3, name="default.qubit", **options):
    return qml.qnode(qml.device(name, wires=wires), **options)


def assert_same(actual, expected, atol=1e-10):
    """Equal tree structures, shapes and values."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected)):
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(a, b, rtol=0, atol=atol)


def assert_compiles_faithfully(fn, *args, atol=1e-10, **options):
    """The compiled function gives what PennyLane's own simulator and plain Python give."""
    assert_same(ketjit.qjit(fn, **options)(*args), fn(*args), atol)


def uneven(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 1.9, shape)


def scramble(wires, seed=0):
    """Prepares an entangled state with no symmetry."""
    wires = list(wires)
    for wire, angles in zip(wires, uneven(len(wires), 2, seed=seed)):
        qml.RY(angles[0], wire)
        qml.RZ(angles[1], wire)
    for k in range(len(wires) - 1):
        qml.CRX(0.7 + k, wires[k : k + 2])
