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


def differences(fn, step=2e-3, side=0):
    """The first two derivatives of a function of one number at 0, from its values alone.

    With `side` 1 or -1, it is called only on that side of 0.
    """
    points = side * np.arange(7.0) if side else np.arange(-3.0, 4)
    values = np.array([np.asarray(fn(float(step * t))) for t in points])
    weights = np.linalg.inv(np.vander(points, increasing=True))
    return np.tensordot(weights[1], values, 1) / step, 2 * np.tensordot(
        weights[2], values, 1
    ) / step**2


def with_two_derivatives(fn, **options):
    """A compiled function for a scalar's value, and its derivatives by the first argument."""

    def orders(t, *args):
        first = lambda t: jax.value_and_grad(fn)(t, *args)  # noqa: E731
        (value, slope), (_, curvature) = jax.jvp(first, [t], [1.0])
        return value, slope, curvature

    return ketjit.qjit(orders, **options)


def assert_derivatives(found, reference, side=0, step=2e-3):
    """`found` are a value and two derivatives of what `reference` computes, at 0."""
    expected = reference(0.0), *differences(reference, step, side)
    for actual, wanted, atol in zip(found, expected, (2e-7, 1e-6, 1e-4)):
        np.testing.assert_allclose(actual, wanted, rtol=1e-6, atol=atol, equal_nan=False)
