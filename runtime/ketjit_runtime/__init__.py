"""Loads ketjit's C++ runtime, and gives its calls to XLA."""

from __future__ import annotations

import functools
import operator
import threading
from pathlib import Path

import jax

from ketjit_runtime._endings import abandon_last_run, callback_scope, watch_interrupts
from ketjit_runtime._faults import FaultError, fault_of
from ketjit_runtime._lapack import lend_lapack
from ketjit_runtime._library import library, package_file
from ketjit_runtime._truncation import TruncationWarning, watch_truncation

__all__ = [
    "FaultError",
    "TruncationWarning",
    "abandon_last_run",
    "available_bytes",
    "callback_scope",
    "fault_of",
    "include_folder",
    "instruction_set",
    "live_sessions",
    "new_sequence",
    "register",
    "register_calls",
    "release_caches",
    "set_thread_count",
    "thread_count",
]

_CALLS = "execute metric open record advance gradient outcome close draw clock check".split()
_CALLS += "shard try catch raise".split()
_lock = threading.Lock()
_registered = False


@functools.cache
def register_calls() -> None:
    """Makes the runtime's custom calls known to XLA's CPU back end."""
    for call in _CALLS:
        handler = jax.ffi.pycapsule(getattr(library(), f"ketjit_{call}"))
        jax.ffi.register_ffi_target(f"ketjit_{call}", handler, platform="cpu")
    lend_lapack()
    watch_truncation()


def register() -> None:
    """Also lets Ctrl-C reach the runtime. Later calls do nothing."""
    global _registered
    with _lock:
        if not _registered:
            register_calls()
            watch_interrupts()
            _registered = True


def include_folder() -> Path:
    """The folder with ketjit_device.h."""
    return package_file("include") or Path(__file__).parents[1] / "include"


def instruction_set() -> str:
    """The instruction set of the kernels in use."""
    return library().ketjit_instruction_set().decode()


def thread_count() -> int:
    """How many threads a large simulation uses."""
    return library().ketjit_thread_count()


def set_thread_count(count: int) -> None:
    """Sets how many threads a large simulation uses. 0 follows the CPU affinity and quota."""
    if not 0 <= operator.index(count) <= 4096:
        raise ValueError(f"The thread count must be from 0 to 4096, and not {count}.")
    library().ketjit_set_thread_count(count)


def new_sequence(seed: int) -> int:
    """The number, for `ketjit_draw`, of a new sequence of calls whose keys follow from the seed."""
    return library().ketjit_new_sequence(seed)


def live_sessions() -> int:
    """How many circuits have been opened and not closed."""
    return library().ketjit_live_sessions()


def release_caches() -> None:
    """Frees the decoded tables, plans, states and buffers that are kept for later calls."""
    library().ketjit_release_caches()


def available_bytes() -> int:
    """How much more memory the machine, its containers and `ulimit` let this process take."""
    return int(library().ketjit_available_bytes())
