"""Each operator and template that PennyLane lists, at a general point and where users start.

The reference is uncompiled PennyLane on NumPy arrays, and the differences of its values.
"""

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from support import (
    assert_derivatives,
    assert_same,
    differences,
    qnode,
    scramble,
    uneven,
    with_two_derivatives,
)
from support.operators import CASES

UNITARIES = {"QubitUnitary", "ControlledQubitUnitary", "BasisRotation", "QuantumPhaseEstimation"}
STATES = {"StatePrep", "StatePrep late", "MottonenStatePreparation", "Superposition"}
STATES |= {"MultiplexerStatePreparation"}
# Their entries must keep a form that no straight line does, or are no parameters at all.
LEFT_OUT = {"Hermitian", "MPSPrep"}
# PennyLane itself fails on a basis state, and gives NaN near the complex identity.
NO_REFERENCE = {"MultiplexerStatePreparation", "BasisRotation"}
# At the special point these have no derivative, and say so. Each has its reason beside it.
REFUSED = {
    "StatePrep late": "the gates jump where an amplitude is zero, and the wires are in use",
    "MottonenStatePreparation": "the same",
    "Superposition": "the same",
    "PrepSelPrep": "the absolute value of a coefficient has a kink at zero",
    "Qubitization": "the same",
}


def is_swept(name):
    _, params, traced, _ = CASES[name]
    floats = [x for x in params if np.asarray(x).dtype.kind in "fc" and np.size(x)]
    return traced and floats and name not in LEFT_OUT


def along(name, start, t, numbers):
    """A curve through `start` that keeps the kind of the parameter."""
    direction = uneven(*np.shape(start), seed=7) - 1
    if name in UNITARIES:
        values, vectors = np.linalg.eigh((1 + 1j) * direction + (1 - 1j) * direction.T)
        return start @ (vectors * numbers.exp(1j * t * values)) @ vectors.conj().T
    if name == "DiagonalQubitUnitary":
        return start * numbers.exp(1j * t * direction)
    moved = start + t * direction
    return moved / numbers.linalg.norm(moved) if name in STATES else moved


def special(name, general):
    if name in UNITARIES:
        return np.eye(len(general), dtype=complex)
    if name == "DiagonalQubitUnitary":
        return np.ones_like(general)
    if name in STATES | {"AmplitudeEmbedding", "PrepSelPrep", "Qubitization"}:
        return np.eye(len(general), dtype=general.dtype)[0]
    return np.zeros_like(general)


@pytest.mark.parametrize("name", list(filter(is_swept, CASES)))
def test_values_and_two_derivatives(name):
    make, general, _, fresh = CASES[name]
    weights = uneven(64, seed=3)

    @qnode(6)
    def circuit(*params):
        if not fresh:
            scramble(range(6))
        make(*params)
        scramble([3, 0, 4], seed=1)
        return qml.probs()

    def loss(t, start, numbers=jnp):
        return circuit(*(along(name, x, t, numbers) for x in start)) @ weights

    general = [np.asarray(x) for x in general]
    compiled = with_two_derivatives(loss)
    assert_derivatives(compiled(0.0, general), lambda t: loss(t, general, np))

    if name in NO_REFERENCE:
        return
    start = [special(name, x) for x in general]
    reference = lambda t: loss(t, start, np)  # noqa: E731
    if name not in REFUSED:
        assert_derivatives(compiled(0.0, start), reference)
        return
    left, right = (differences(reference, side=side)[0] for side in (-1, 1))
    assert abs(left - right) > 1e-3
    assert_same(ketjit.qjit(loss)(0.0, start), reference(0.0), 1e-7)
    with pytest.raises(RuntimeError, match=r"operators.py:\d+: .*Prep.*derivative"):
        compiled(0.0, start)


# Their constructors branch on what they compute from the array, which JAX then traces.
NEED_NUMPY = {"BasisState number", "FABLE", "Superposition", "QROMStatePreparation"}
NEED_NUMPY |= {"MultiplexerStatePreparation"}
WITH_PARAMETERS = [name for name in CASES if any(map(np.size, CASES[name][1]))]


@pytest.mark.parametrize("name", [name for name in WITH_PARAMETERS if name not in NEED_NUMPY])
def test_constant_jax_arrays_are_constants(name):
    make, params, _, fresh = CASES[name]
    constants = list(map(jnp.asarray, params))

    @qnode(6)
    def circuit(*params):
        if not fresh:
            scramble([3, 0])
        make(*params)
        return qml.probs()

    assert_same(ketjit.qjit(lambda: circuit(*constants))(), circuit(*params), 1e-7)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: qml.ControlledQubitUnitary(qml.RY.compute_matrix(x), [0, 1], [0]),
        lambda x: qml.evolve(x * qml.X(0) + qml.Z(0) @ qml.Z(1), 0.3),
        lambda x: qml.exp(qml.X(0), 1j * x) @ qml.pow(qml.SWAP([0, 1]), x),
    ],
)
def test_a_root_keeps_every_part_of_its_base(make):
    circuit = qnode(2)(lambda x: (scramble([0, 1]), qml.pow(make(x), 0.5), qml.state())[2])
    root = qml.pow(make(jnp.asarray(0.4)), 0.5)
    applied = qnode(2)(lambda: (scramble([0, 1]), qml.apply(root), qml.state())[2])
    assert_same(ketjit.qjit(circuit)(0.4), circuit(0.4), 1e-7)
    assert_same(ketjit.qjit(applied)(), circuit(0.4), 1e-7)
