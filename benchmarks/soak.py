"""Makes many calls, a quarter of which fail, and checks that the process does not grow.

python benchmarks/soak.py [CALLS]
"""

from __future__ import annotations

import gc
import logging
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import memory
import numpy as np
import pennylane as qml

import ketjit

ALLOWED_BYTES = 10e6
DEVICE = qml.device("default.qubit", wires=6)


@ketjit.qjit
@ketjit.value_and_grad
@qml.qnode(DEVICE)
def trained(angle: Any, wire: Any) -> Any:
    ketjit.for_loop(0, 6, 1)(lambda i: qml.RY(angle, i))()
    qml.CNOT([0, wire])
    return qml.expval(qml.Z(0))


@ketjit.qjit
@qml.qnode(DEVICE)
def postselected(angle: Any) -> Any:
    qml.RX(angle, 0)
    qml.CNOT([0, 1])
    ketjit.measure(0, postselect=1)
    return qml.expval(qml.Z(1))


@ketjit.qjit
@qml.qnode(DEVICE, shots=20)
def sampled(state: Any) -> Any:
    qml.StatePrep(state, wires=[0])
    ketjit.cond(ketjit.measure(0))(lambda: qml.X(1))()
    return qml.sample(wires=[1])


@ketjit.qjit
def called_back(angle: Any) -> Any:
    def root(x: Any) -> Any:
        if x < 0:
            raise ValueError("a negative number has no root")
        return np.sqrt(x)

    return ketjit.pure_callback(root, float)(angle)


@ketjit.qjit
@qml.qnode(DEVICE)
def checked(angle: Any, allowed: Any) -> Any:
    """Fails in a callback while its circuit is open."""
    qml.RY(angle, 0)
    bit = ketjit.measure(0)
    ketjit.debug_assert(bit | allowed, "this outcome is forbidden")
    ketjit.cond(bit)(lambda: qml.X(1))()
    return qml.expval(qml.Z(1))


def _calls() -> list[tuple[Callable, tuple, Any, tuple, str]]:
    """Each function, good arguments with their result, and bad ones with a word of their error."""
    return [
        (trained, (0.4, 3), (np.cos(0.4), -np.sin(0.4)), (0.4, 9), "wire"),
        (postselected, (0.4,), -1, (0.0,), "postselect"),
        (sampled, (jnp.array([0.0, 1]),), 1, (jnp.array([1.0, 1]),), "norm"),
        (called_back, (4.0,), 2, (-1.0,), "negative"),
        (checked, (0.4, True), np.cos(0.4), (0.4, False), "forbidden"),
    ]


def _run(count: int) -> None:
    calls = _calls()
    for i in range(count // 4):
        function, good, expected, bad, word = calls[i % len(calls)]
        try:
            jax.block_until_ready(function(*bad))
        except Exception as error:
            if word not in str(error).lower():
                raise
        else:
            raise AssertionError(f"{function.__name__}{bad} did not fail.")
        for _ in range(3):
            if not np.abs(np.asarray(function(*good)) - expected).max() < 1e-12:
                raise AssertionError(f"{function.__name__}{good} is wrong after a failed call.")
    gc.collect()


def growth(calls: int) -> int:
    """The bytes that the process gains over so many calls, after a twentieth as many."""
    # JAX logs the traceback of each failed callback.
    logging.getLogger("jax").setLevel(logging.CRITICAL)
    _run(max(calls // 20, 16))
    before = memory.resident()
    _run(calls)
    return memory.resident() - before


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    gained = growth(count)
    print(f"{count:,} calls grew the process by {gained / 1e6:.2f} MB.")
    sys.exit(gained >= ALLOWED_BYTES)
