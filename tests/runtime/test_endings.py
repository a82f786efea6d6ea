"""Runs that fail, are stopped, reach a limit or share the runtime with others."""

import functools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pennylane as qml
import pytest

import ketjit
import ketjit_runtime


def with_feedback(x, between=lambda bit: None):
    qml.RY(x, 0)
    bit = ketjit.measure(0)
    between(bit)
    ketjit.cond(bit)(lambda: qml.X(1))()
    return qml.expval(qml.Z(1))


def _fail_on_one(bit, x):
    if bit and x > 1:
        raise RuntimeError("too far")


@pytest.mark.parametrize(
    "check",
    [
        lambda bit, x: ketjit.debug_assert(~bit | (x < 1), "too far"),
        lambda bit, x: jax.debug.callback(_fail_on_one, bit, x),
    ],
)
def test_a_failing_callback_frees_its_circuit(check):
    @ketjit.qjit
    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit(x):
        return with_feedback(x, lambda bit: check(bit, x))

    before = ketjit_runtime.live_sessions()
    for _ in range(3):
        with pytest.raises(Exception, match="too far"):
            circuit(2.0)
        assert ketjit_runtime.live_sessions() == before
        assert circuit(0.5) == pytest.approx(np.cos(0.5))


@pytest.mark.parametrize(
    "callback", [ketjit.debug.callback, lambda fn: functools.partial(jax.debug.callback, fn)]
)
def test_a_failure_that_a_callback_catches_leaves_the_outer_circuit_open(callback):
    inner = ketjit.qjit(lambda x: callback(_fail_on_one)(1, 2 + x))
    caught = []

    @callback
    def attempt(bit):
        with pytest.raises(Exception, match="too far"):
            inner(int(bit))
        caught.append(int(bit))

    circuit = qml.QNode(lambda x: with_feedback(x, attempt), qml.device("default.qubit", wires=2))
    assert ketjit.qjit(circuit)(0.5) == pytest.approx(np.cos(0.5))
    assert sorted(caught) == [0, 1]


def test_threads_share_tables_tickets_sessions_and_seeds():
    def chain(x):
        for wire in range(10):
            qml.RY(x, wire)
        return qml.probs([3])

    device = qml.device("default.qubit", wires=10)
    flat = ketjit.qjit(ketjit.grad(lambda x: qml.QNode(chain, device)(x)[0]), passes=[])
    walked = ketjit.qjit(ketjit.grad(qml.QNode(with_feedback, device)))
    seeded = ketjit.qjit(qml.QNode(with_feedback, device, shots=1000), seed=3)
    expected = seeded(1.0)
    flat(1.0), walked(1.0)

    def work(x):
        np.testing.assert_allclose([2 * flat(x), walked(x)], -np.sin(x), atol=1e-12)
        assert seeded(1.0) == expected
        if x > 2.9:
            ketjit_runtime.release_caches()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, np.random.default_rng(0).uniform(0, 3, 300).tolist()))


def test_too_many_branches_suggest_shots():
    def coins():
        @ketjit.for_loop(0, 40, 1)
        def toss(i):
            qml.Hadamard(0)
            ketjit.cond(ketjit.measure(0))(qml.T)(0)

        toss()
        return qml.expval(qml.Z(0))

    device = qml.device("default.qubit", wires=1)
    with pytest.raises(Exception, match=r"test_endings.py:\d+: .* branches.* Use shots"):
        ketjit.qjit(qml.QNode(coins, device))()
    assert abs(ketjit.qjit(qml.QNode(coins, device, shots=400), seed=0)()) < 0.2


def long_circuit(x, count):
    @ketjit.for_loop(0, count, 1)
    def step(i):
        @ketjit.for_loop(0, 1000, 1)
        def inner(j):
            qml.RY(x, j % 1)

        inner()

    step()
    return qml.expval(qml.Z(0))


def test_a_long_loop_runs_and_its_derivative_stops_at_the_limit():
    circuit = qml.QNode(long_circuit, qml.device("default.qubit", wires=1))
    assert ketjit.qjit(circuit)(1e-6, 300) == pytest.approx(np.cos(0.3))
    with pytest.raises(jax.errors.JaxRuntimeError, match="too long: with a derivative"):
        ketjit.qjit(ketjit.grad(circuit))(1e-6, 10**9)


SCRIPT = """
import os, resource, signal, threading
import jax, pennylane as qml, ketjit, ketjit_runtime

def spin(wires):
    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(count):
        ketjit.for_loop(0, count, 1)(lambda i: qml.RY(0.1, i % wires))()
        return qml.expval(qml.Z(0))
    return ketjit.qjit(circuit)

def press(*delays):
    for delay in delays:
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()

circuit, seen = spin(12), []
circuit(1)
for handler in (signal.default_int_handler, lambda *_: seen.append(1)):
    signal.signal(signal.SIGINT, handler)
    press(0.3) if handler is signal.default_int_handler else press(0.3, 0.6)
    try:
        circuit(10**15)
    except KeyboardInterrupt:
        print("stopped", ketjit_runtime.live_sessions(), round(float(circuit(1)), 3))

@qml.qnode(qml.device("default.qubit", wires=22))
def branching(x):
    qml.RY(x, 0)
    qml.cond(qml.measure(0, reset=True), qml.RY)(x, 21)
    return qml.expval(qml.measure(21))

big = spin(28)._jitted.trace(1).lower().compile()
branching = ketjit.qjit(branching, passes=[])
ample = branching(1.0)
ketjit_runtime.release_caches()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27, resource.RLIM_INFINITY))
print(ample, branching(1.0))
try:
    big(1).block_until_ready()
except Exception as error:
    print(error)

resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
# This is still running when the interpreter exits.
threading.Thread(target=circuit._jitted, args=(10**15,), daemon=True).start()
threading.Event().wait(0.2)

# And this has not begun.
square = jax.numpy.ones((600, 600))
queued = jax.jit(lambda a, count: circuit(count + (a @ a)[0, 0].astype(int)))
queued(square, 0).block_until_ready()
queued(square @ square @ square * 0, 10**15)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_ctrl_c_ulimit_and_exit():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=90)
    assert run.returncode == 0, run.stderr
    first, second, values, refusal, *_ = run.stdout.splitlines()
    assert first == second == "stopped 0 0.995"
    assert "28 wires needs 4" in refusal
    assert float(refusal.split("but ")[1].split()[0]) < 0.5
    # The second has no room for a snapshot.
    np.testing.assert_allclose(list(map(float, values.split())), np.sin(0.5) ** 4)


@pytest.mark.parametrize(
    ("wires", "transform", "argument"),
    [
        (1100, lambda f: f, 0.1),
        (20, jax.vmap, np.ones(10**6)),
        (20, lambda f: functools.partial(jax.lax.map, f), np.ones(10**7)),
    ],
)
def test_results_that_cannot_fit_are_refused_in_gibibytes(wires, transform, argument):
    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(x):
        qml.RY(x, 0)
        return qml.state()

    with pytest.raises(Exception, match=r"need .* GiB, but .* GiB are available"):
        ketjit.qjit(transform(circuit))(argument)
