"""What a case of the benchmark is, and the configurations in which a contender can run it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Setup:
    """One contender in one configuration."""

    contender: str
    loops: bool = False
    method: str | None = None  # diff_method
    mcm: str | None = None  # mcm_method
    device_vjp: bool = False
    broadcast: bool = False  # PennyLane's broadcasting in place of vmap
    eager: bool = False  # without jax.jit, for methods that it cannot trace
    threads: int | None = None  # OMP_NUM_THREADS; None means every core
    fuse: int | None = None  # the widest gate that qsim fuses
    variant: str | None = None  # anything else, in a suite's own words

    @property
    def label(self) -> str:
        words = ["loops" if self.loops else "unrolled"]
        for option in dataclasses.fields(self)[2:]:
            if value := getattr(self, option.name):
                words.append(option.name if value is True else f"{option.name}={value}")
        return ", ".join(words)


@dataclass(frozen=True)
class Case:
    """One computation, and everyone who runs it."""

    name: str
    title: str
    workload: str  # a function of workloads.py, or of programs.py if the task is "program"
    size: dict[str, Any]
    small: dict[str, Any]  # what a smoke test changes in the size
    setups: tuple[Setup, ...]
    slower: tuple[Setup, ...] = field(default=(), kw_only=True)  # run with --thorough
    suite: str | None = field(default=None, kw_only=True)  # the module of suites/ that runs it
    task: str = "gradient"  # or "value", "hvp", "program"
    limit: float = 30  # seconds for all the calls of one process
    same_as: str | None = None  # another case that has the same answer
    tolerance: float = 1e-8
    single: bool = False
    dense: bool = False  # without the passes, whose light cones would shrink the state
    cores: int | None = None  # for each process
    processes: int = 1
    gpu: bool = False  # JAX uses one, and without one the case is skipped
    busy: bool = False  # beside a process that never sleeps
    cached: bool = False  # in the second of two processes that share a compilation cache
    warm: bool = False  # "idle" is after the small size has run, so without the compiler's memory
    once: bool = False  # only the first call


@dataclass(frozen=True)
class Program:
    """The call to time, and a function that gives any further figures afterwards."""

    call: Callable[[], Any]
    facts: Callable[[], dict[str, float]] = dict
    # What all contenders must agree on. Without JAX, it must be a list of arrays.
    summary: Callable[[Any], Any] = lambda answer: answer
