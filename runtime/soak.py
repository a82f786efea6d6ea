"""Makes many calls, a quarter of them failing, and fails if the process grows by 10 MB.

Usage: soak.py [CALLS]
"""

import contextlib
import gc
import logging
import resource
import sys
from pathlib import Path
from typing import Any

import jax
import pennylane as qml

import ketjit
import ketjit_runtime

DEVICE = qml.device("default.qubit", wires=10)


def straight(x: Any, wire: Any) -> Any:
    qml.RY(x, 0)
    qml.CNOT([0, wire])
    return qml.probs([1])


def feedback(x: Any, wire: Any) -> Any:
    qml.RY(x, 0)
    bit = ketjit.measure(0)
    ketjit.debug_assert(bit | (wire != 11), "a failing callback")
    ketjit.cond(bit)(lambda: qml.X(wire))()
    return qml.expval(qml.Z(1))


def resident_megabytes() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main(calls: int) -> None:
    logging.disable(logging.ERROR)  # JAX logs each failing callback.
    functions = [
        ketjit.qjit(ketjit.grad(lambda x, wire: qml.QNode(straight, DEVICE)(x, wire)[0])),
        ketjit.qjit(ketjit.grad(qml.QNode(feedback, DEVICE))),
        ketjit.qjit(qml.QNode(feedback, DEVICE, shots=100), seed=1),
    ]

    def run(count: int) -> int:
        failures = count
        for k in range(count):
            wire = 1 + k % 9 if k % 4 else 10 + k // 4 % 2
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                functions[k % 3](1 + k / count, wire)
                failures -= 1
        return failures

    run(calls // 10)
    before = resident_megabytes()
    failures = run(calls)
    growth, sessions = resident_megabytes() - before, ketjit_runtime.live_sessions()
    print(f"{calls} calls, {failures} failed: {growth:+.1f} MB, {sessions} circuits left open.")
    sys.exit(growth >= 10)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
