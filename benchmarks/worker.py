"""Measures one contender on one case, in this process, and writes the record to a file."""

from __future__ import annotations

import importlib
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

import memory
from cases import CASES, REQUIREMENTS
from setups import Case, Setup
from suites import suites


def uses_jax(case: Case, contender: str) -> bool:
    """The environment of a suite's own peer need not have it."""
    return not case.suite or contender not in REQUIREMENTS


def fingerprint(leaves: list[Any]) -> list[float]:
    """A few numbers that depend on every number of the answer."""
    import numpy as np

    numbers = []
    for leaf in leaves:
        flat = np.asarray(leaf, float).ravel()
        if flat.size > 1:
            mixtures = np.random.default_rng(0).standard_normal((3, flat.size))
            flat = mixtures @ flat / flat.size**0.5
        numbers += flat.tolist()
    return numbers


def load(job: dict[str, Any]) -> None:
    """Imports the contender. Other workers may be doing so too, so nothing is timed yet."""
    if job["cores"]:
        # Libraries size their thread pools when they load.
        os.sched_setaffinity(0, job["cores"])
    if not uses_jax(CASES[job["case"]], job["setup"]["contender"]):
        return
    import jax

    jax.config.update("jax_enable_x64", True)
    importlib.import_module("contenders")
    package = job["setup"]["contender"].removesuffix("-avx2")
    if package in ("ketjit", "catalyst", "qsimcirq"):
        importlib.import_module(package)
    if (processes := CASES[job["case"]].processes) > 1:
        sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
        from two_processes import join_on_loopback

        join_on_loopback(job["rank"], processes, job["port"])


def measure(job: dict[str, Any]) -> dict[str, Any]:
    case, setup = CASES[job["case"]], Setup(**job["setup"])
    prepare = (suites()[case.suite] if case.suite else sys.modules["contenders"]).prepare
    events: list[str] = []
    wait = leaves = lambda answer: answer
    if uses_jax(case, setup.contender):
        import jax

        jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
        wait, leaves = jax.block_until_ready, jax.tree.leaves
    if case.warm:
        wait(prepare(case, setup, job["size"] | case.small).call())
    program = prepare(case, setup, job["size"])

    def timed() -> tuple[float, Any]:
        start = time.perf_counter()
        answer = wait(program.call())
        return time.perf_counter() - start, answer

    idle = memory.resident()
    events.clear()
    # The signal's default action ends the process even inside native code.
    signal.setitimer(signal.ITIMER_REAL, job["limit"])
    first, answer = timed()
    record: dict[str, Any] = {"first": first}
    if not case.once:
        times = [timed()[0]]
        if case.processes > 1:
            # The processes meet in every call, so all must make the same number of them.
            times += [timed()[0] for _ in range(5)]
        else:
            while sum(times) < job["steady"] or (len(times) < 3 and sum(times) < 3 * job["steady"]):
                times.append(timed()[0])
                if len(times) == 2000:
                    break
        record |= {"run": min(times), "compile": max(first - min(times), 0), "calls": len(times)}
    signal.setitimer(signal.ITIMER_REAL, 0)
    record["memory"] = memory.peak() - idle
    if case.cached:
        record["cache_hits"] = sum(event.endswith("/cache_hits") for event in events)
        record["cache_misses"] = sum(event.endswith("/cache_misses") for event in events)
    return record | program.facts() | {"answer": fingerprint(leaves(program.summary(answer)))}


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    # Libraries may print, so the launcher's pipe is kept apart from standard output.
    with os.fdopen(os.dup(1), "w") as launcher:
        os.dup2(2, 1)
        load(job)
        print("ready", file=launcher)
    sys.stdin.read()
    Path(job["output"]).write_text(json.dumps(measure(job)))
