"""ketjit beside the rest of a program: other threads and processes, JAX's settings, and imports."""

import contextlib
import subprocess
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from support import assert_compiles_faithfully, assert_same, qnode

SCRIPT = """
import multiprocessing, warnings
import jax, numpy as np, pennylane as qml, ketjit

@ketjit.qjit
@qml.qnode(qml.device("default.qubit"))
def loaded():
    qml.from_qasm('OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; rx(0.3) q[0];')()
    return qml.expval(qml.Z(0))
assert np.isclose(loaded(), np.cos(0.3))

def coin(**options):
    device = qml.device("default.qubit", wires=1, **options)
    return ketjit.qjit(qml.QNode(lambda: (qml.H(0), qml.sample())[1], device, shots=64))
coins = coin(), coin(seed=3)
warnings.simplefilter("ignore")
context = multiprocessing.get_context("fork")
drawn = context.Queue()
draw = lambda: [np.asarray(toss()).tobytes() for toss in coins]
draws = draw()
for _ in range(2):
    context.Process(target=lambda: drawn.put(draw()), daemon=True).start()
draws += drawn.get(timeout=60) + drawn.get(timeout=60) + draw()
assert len(set(draws)) == 8

@ketjit.qjit
@qml.qnode(qml.device("default.qubit", wires=2), shots=10)
def failing(wire):
    qml.X(wire)
    return qml.sample()
for call in (failing, jax.jit(failing)):
    try:
        call(5).block_until_ready()
    except (RuntimeError, ValueError):
        print("caught")
    if call is failing:
        jax.effects_barrier()
"""


# One process, since the imports take most of the time.
def test_a_first_import_forked_workers_and_a_caught_fault_at_exit():
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=200
    )
    assert run.returncode == 0 and "Traceback" not in run.stderr, run.stderr
    assert run.stdout.split() == ["caught", "caught"]


def test_a_device_from_another_process_draws_its_own_samples(monkeypatch):
    def draw():
        device = qml.device("default.qubit", wires=1, seed=3)
        monkeypatch.setattr(device, "_ketjit_process", -1)
        return qjit(qml.QNode(lambda: (qml.H(0), qml.sample())[1], device, shots=64))()

    assert (draw() != draw()).any()


def test_plain_pennylane_keeps_one_queue_for_all_threads():
    @qnode(1)
    def circuit():
        for work in (lambda: qml.X(0), qjit(qnode(1)(lambda: (qml.H(0), qml.probs())[1]))):
            thread = threading.Thread(target=work)
            thread.start(), thread.join()
        return qml.expval(qml.Z(0))

    assert circuit() == -1


@contextlib.contextmanager
def strict():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        yield


def broad(name, **options):
    @qnode(2, name, **options)
    def circuit(x, n):
        qml.AmplitudeEmbedding(x, range(2), pad_with=0.0)
        ketjit.for_loop(0, 2, 1)(lambda i: qml.Rot(*x, i))()
        ketjit.for_loop(0, n, 1)(lambda i: qml.CRX(x[0], [0, 1]))()
        ketjit.cond(ketjit.measure(0))(qml.RY)(x[1], 1)
        if name == "default.mixed":
            qml.AmplitudeDamping(x[2], 1)
        return qml.var(qml.Hermitian(np.array([[1, 1j], [-1j, 0]]), 1))

    return circuit


def program(x, n):
    pure, mixed = broad("default.qubit"), broad("default.mixed")
    entropy = qnode(2)(lambda x: (qml.IsingXX(x[0], [0, 1]), qml.vn_entropy(0))[1])
    sampled = qnode(1, shots=20)(lambda x: (qml.RX(x[0], 0), qml.expval(qml.Z(0)))[1])
    repeated = ketjit.for_loop(0, n, 1)(lambda i, total: total + entropy(x))
    return (
        ketjit.value_and_grad(pure)(x, n),
        ketjit.jacobian(mixed)(x, n),
        ketjit.hessian(entropy)(x),
        ketjit.grad(entropy, method="fd")(x),
        ketjit.jvp(entropy, [x], [x], method="fd"),
        ketjit.vmap(ketjit.grad(sampled))(jnp.stack([x, x])).shape,
        repeated(0.0),
    )


def test_the_settings_of_jax_change_no_result():
    x = jnp.array([0.3, 0.5, 0.2])
    expected = qjit(program)(x, 2)
    with strict():
        assert_same(qjit(program)(x, 2), expected)
    with jax.disable_jit():
        assert_same(qjit(program)(x, 2), expected, 1e-8)
        assert qjit(qnode(1, shots=10)(lambda: qml.expval(qml.Z(0))))() == 1


@pytest.mark.parametrize(
    "source",
    [
        "for int i in [0:3] { rx(0.2 * i) a; }",
        "for int i in {1, 4} { for int j in [0:2] { ry(0.1 * i) a; } }",
        "int n = 0; while (n < 5) { n += 1; if (n == 4) { break; } rx(0.3) a; }",
        "h a; bit m; for int i in [0:2] { m = measure a; if (m) { rx(0.4) a; } }",
    ],
)
def test_the_loops_of_openqasm_3(source):
    load = qml.from_qasm3(f"OPENQASM 3.0; qubit a; {source}")
    assert_compiles_faithfully(qnode(None)(lambda: (load(), qml.expval(qml.Z("a")))[1]))
