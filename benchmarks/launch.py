"""Starts the processes of one measurement, each under a time limit."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cases import REQUIREMENTS
from results import Record
from setups import Case, Setup

Run = tuple[str, Case, Setup]  # led by the Python that runs it

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build" / "bench"

# A worker enforces its case's limit on its calls. It has this long for its inputs too.
SETUP_SECONDS = 90


def own_environment(peer: str) -> str:
    """The Python of the peer's environment under build/, which is made on first use."""
    folder = BUILD / peer
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        print(f"Installing {peer} in {folder}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "numpy", *REQUIREMENTS[peer]], check=True
        )
        ready.touch()
    return str(python)


def available_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


@functools.cache
def has_gpu() -> bool:
    command = [sys.executable, "-c", "import jax; print(jax.default_backend())"]
    variables = os.environ | {"JAX_PLATFORMS": ""}
    return subprocess.run(command, env=variables, capture_output=True, text=True).stdout == "gpu\n"


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _variables(case: Case, setup: Setup, folder: Path) -> dict[str, str]:
    variables = os.environ | {
        "JAX_PLATFORMS": "cpu",
        "JAX_ENABLE_COMPILATION_CACHE": str(case.cached),
        "OMP_NUM_THREADS": str(setup.threads or case.cores or len(available_cores())),
    }
    # Without cached bytecode, every lazy import would count as compile time.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    if setup.contender in REQUIREMENTS:
        variables.pop("PYTHONPATH", None)
    if setup.contender == "ketjit-avx2":
        variables["KETJIT_ISA"] = "avx2"
    if case.gpu:
        variables |= {"JAX_PLATFORMS": "", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if case.cached:
        variables["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache")
        variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    return variables


@contextlib.contextmanager
def _running(command: list[str], **options: Any) -> Iterator[subprocess.Popen]:
    # A group of its own lets a peer's compiler end together with it.
    process = subprocess.Popen(command, process_group=0, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _spawn(
    stack: contextlib.ExitStack,
    python: str,
    case: Case,
    setup: Setup,
    job: dict[str, Any],
    folder: Path,
) -> list[subprocess.Popen]:
    """Starts workers, which import their libraries and then wait for their input to close."""
    cores, share = available_cores(), case.cores or 0
    options = {
        "env": _variables(case, setup, folder),
        "cwd": folder,
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": stack.enter_context((folder / "log").open("w")),
    }
    workers = []
    for rank in range(case.processes):
        own = {
            "rank": rank,
            "cores": cores[rank * share : (rank + 1) * share],
            "output": str(folder / f"{rank}.json"),
        }
        command = [python, str(HERE / "worker.py"), json.dumps(job | own)]
        workers.append(stack.enter_context(_running(command, **options)))
    return workers


def _await_imports(workers: list[Any]) -> None:
    for worker in workers:
        with worker.stdout:
            worker.stdout.readline()


def _finish(workers: list[Any], case: Case, limit: float, folder: Path) -> Record:
    with contextlib.ExitStack() as stack:
        if case.busy:
            spin = (
                f"import os\nos.sched_setaffinity(0, {available_cores()[: case.cores]})\nwhile 1: 0"
            )
            stack.enter_context(_running([sys.executable, "-c", spin]))
        for worker in workers:
            worker.stdin.close()
        try:
            codes = [worker.wait(limit + SETUP_SECONDS) for worker in workers]
        except subprocess.TimeoutExpired:
            return {"timeout": limit}
    if -signal.SIGALRM in codes:
        return {"timeout": limit}
    if any(codes):
        output = (folder / "log").read_text(errors="replace")
        (BUILD / "failure.log").write_text(output)
        errors = [line for line in output.splitlines() if "Error" in line and line[0] != " "]
        return {"error": errors[-1][:200] if errors else f"exit status {codes}"}
    return json.loads((folder / "0.json").read_text())


def measure(runs: Sequence[Run], small: bool, patience: float) -> Iterator[Record]:
    """A record for each run: the worker's, or one with only `timeout`, `error` or `skipped`.

    Imports take longer than most measurements, so the runs import side by side. Each is then
    measured while the others sleep.
    """
    BUILD.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as whole:
        started: list[Any] = []
        for python, case, setup in runs:
            needed = (case.cores or 0) * case.processes
            can_pin = needed <= len(available_cores()) and hasattr(os, "sched_setaffinity")
            if (needed and not can_pin) or (case.gpu and not has_gpu()):
                started.append(([], None, None, None))
                continue
            job = {
                "case": case.name,
                "setup": dataclasses.asdict(setup),
                "size": case.size | case.small if small else case.size,
                "steady": 0.02 if small else 0.6 * patience,
                "limit": case.limit * patience,
                "port": _free_port() if case.processes > 1 else None,
            }
            folder = Path(whole.enter_context(tempfile.TemporaryDirectory()))
            own = whole.enter_context(contextlib.ExitStack())
            spawn = functools.partial(_spawn, own, python, case, setup, job, folder)
            started.append((spawn(), spawn, own, folder))
        for workers, *_ in started:
            _await_imports(workers)
        for (_, case, _), (workers, spawn, own, folder) in zip(runs, started):
            if not workers:
                lacking = "a GPU" if case.gpu else "more cores, or a way to pin processes to them"
                yield {"skipped": f"needs {lacking}"}
                continue
            with own:
                record = _finish(workers, case, case.limit * patience, folder)
                if case.cached:
                    workers = spawn()
                    _await_imports(workers)
                    record = _finish(workers, case, case.limit * patience, folder)
            yield record
