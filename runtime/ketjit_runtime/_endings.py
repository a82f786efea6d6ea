"""Runs that end early: by Ctrl-C, by a failing callback, and with the interpreter."""

from __future__ import annotations

import _signal
import atexit
import contextlib
import ctypes
import functools
import signal
import threading
import time
from collections.abc import Iterator

import jax

from ketjit_runtime._library import library

# No line of Python runs in this call. Any line would raise the pending KeyboardInterrupt, and
# ctypes would swallow it.
_current_handler = ctypes.CFUNCTYPE(ctypes.py_object)(
    functools.partial(_signal.getsignal, int(signal.SIGINT))
)


def watch_interrupts() -> None:
    library().ketjit_watch_interrupts(_current_handler, id(signal.default_int_handler))


# It runs after the handlers that a program registers later, which may still call compiled
# functions, and before those of JAX, which wait for them.
@atexit.register
def _stop_runs() -> None:
    """Nobody can see the results of what still runs, once its effects have happened."""
    if not library.cache_info().currsize:
        return
    with contextlib.suppress(Exception):
        jax.effects_barrier()
    daemons = [t for t in threading.enumerate() if t.daemon and _is_pythons(t)]
    waits = bool(daemons) and _is_busy()
    threading.excepthook = lambda _: None
    library().ketjit_stop_all_runs()
    # A thread that returns from JAX once the interpreter is being torn down aborts the process.
    deadline = time.monotonic() + 2
    for thread in daemons if waits else ():
        thread.join(max(deadline - time.monotonic(), 0))


def _is_busy() -> bool:
    """A program goes in and out of the runtime, so one look is too few."""
    for _ in range(20):
        if library().ketjit_is_busy():
            return True
        time.sleep(0.001)
    return False


def _is_pythons(thread: threading.Thread) -> bool:
    """Whether Python started the thread."""
    return type(thread).__name__ != "_DummyThread"


def abandon_last_run() -> None:
    """Frees the open circuits of the run for which this thread last entered the runtime."""
    run = (ctypes.c_int64 * 2)()
    library().ketjit_enter_callback(run)
    library().ketjit_leave_callback(run, True)


@contextlib.contextmanager
def callback_scope() -> Iterator[None]:
    """Surrounds a callback of a compiled program. If it fails, the run's open circuits are freed.

    XLA does not tell a callback its run. But a thread that Python started waits for each program
    with callbacks, so the last run for which it entered the runtime is this one, or is over.
    """
    run, failed = (ctypes.c_int64 * 2)(), False
    library().ketjit_enter_callback(run)
    try:
        yield
    except BaseException:
        failed = _is_pythons(threading.current_thread())
        raise
    finally:
        library().ketjit_leave_callback(run, failed)
