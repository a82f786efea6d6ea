"""Jacobian descent on circuits, against JAX's Jacobian through `default.qubit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from numpy.testing import assert_allclose

import ketjit
from ketjit import multiobjective as mo

ANGLES = np.array([0.4, -1.1, 2.3])


def circuit(angles, layers=2):
    @ketjit.for_loop(0, layers, 1)
    def repeated(_):
        qml.RY(angles[0], 0)
        qml.CRX(angles[1], [0, 1])
        qml.IsingXY(angles[2], [1, 0])

    repeated()
    return {"energy": qml.expval(qml.X(0) + qml.Y(1)), "probs": qml.probs(1)}


DEVICE = qml.device("default.qubit", wires=2)


@pytest.fixture(scope="module")
def jacobian():
    rows = jax.jit(jax.jacobian(qml.QNode(circuit, DEVICE)))(ANGLES)
    return np.vstack([rows["energy"], rows["probs"]])


@pytest.mark.parametrize("low_memory", [False, True])
@pytest.mark.parametrize(("method", "layers"), [("adjoint", ()), ("parameter-shift", (2,))])
def test_the_update_is_that_of_the_jacobian(jacobian, method, layers, low_memory):
    losses = qml.QNode(circuit, DEVICE, diff_method=method)
    update = mo.aggregated_grad(losses, mo.UPGrad(), low_memory=low_memory)
    expected = jax.jit(mo.UPGrad())(jacobian)
    assert_allclose(ketjit.qjit(update)(ANGLES, *layers), expected, atol=1e-9)


@pytest.mark.parametrize("low_memory", [False, True])
def test_the_function_runs_once_for_all_objectives(low_memory):
    runs = []

    def losses(angles):
        ketjit.debug.callback(runs.append)(angles)
        return qml.QNode(circuit, DEVICE)(angles)

    update = ketjit.qjit(mo.aggregated_grad(losses, mo.MGDA(), low_memory=low_memory))
    assert jnp.isfinite(update(ANGLES)).all()
    jax.effects_barrier()
    assert len(runs) == 1
