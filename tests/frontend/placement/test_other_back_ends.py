"""Where JAX's default back end is a GPU. These tests imitate one, and need none."""

import jax
import numpy as np
import pennylane as qml
import pytest
from numpy.testing import assert_allclose

import ketjit
from ketjit._primitives import host


def circuit(x):
    qml.RX(x, 0)
    qml.cond(qml.measure(0), qml.X)(1)
    return qml.expval(qml.Z(1))


def qnode(shots=None):
    return qml.QNode(circuit, qml.device("default.qubit", wires=2), shots=shots)


def test_a_seed_is_refused_in_a_program_for_a_gpu():
    traced = jax.jit(ketjit.qjit(qnode(10), seed=1)).trace(0.3)
    with pytest.raises(ketjit.CompileError, match="a seed needs the whole program on the CPU"):
        traced.lower(lowering_platforms=("cuda",))


@pytest.mark.parametrize(("shots", "tolerance"), [(None, 1e-12), (1_000_000, 0.01)])
def test_the_callbacks_give_values_and_gradients(monkeypatch, shots, tolerance):
    with monkeypatch.context() as patch:
        patch.setattr(host, "is_off_host", lambda ctx: True)
        lowered = jax.jit(ketjit.value_and_grad(qnode(shots))).lower(0.3)
    assert "custom_call @ketjit" not in lowered.as_text()
    assert_allclose(lowered.compile()(0.3), [np.cos(0.3), -np.sin(0.3)], atol=tolerance)


def test_only_a_function_with_a_qnode_moves_to_the_cpu(monkeypatch):
    moved, move = [], host.call_on_cpu
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(host, "call_on_cpu", lambda *args: moved.append(args) or move(*args))

    def repeated(fn):
        return ketjit.qjit(lambda x, n: ketjit.for_loop(0, n, 1)(lambda _, y: fn(y))(x))(0.3, 2)

    assert_allclose(repeated(jax.numpy.cos), np.cos(np.cos(0.3)))
    assert not moved
    assert_allclose(repeated(qnode()), np.cos(np.cos(0.3)))
    assert len(moved) == 1
