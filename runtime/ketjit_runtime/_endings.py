"""Runs that end early: by Ctrl-C, by a failing callback, and with the interpreter."""

from __future__ import annotations

import _signal
import atexit
import contextlib
import ctypes
import functools
import signal
import threading
from collections.abc import Iterator

from ketjit_runtime._library import library

# No line of Python runs in this call. Any line would raise the pending KeyboardInterrupt, and
# ctypes would swallow it.
_current_handler = ctypes.CFUNCTYPE(ctypes.py_object)(
    functools.partial(_signal.getsignal, int(signal.SIGINT))
)


def watch_for_endings() -> None:
    library().ketjit_watch_interrupts(_current_handler, id(signal.default_int_handler))
    atexit.register(_stop_runs)


def _stop_runs() -> None:
    """Nobody can see the results of what still runs, once its effects have happened."""
    import jax

    # JAX waits for the same effects afterwards, and reports their failures.
    with contextlib.suppress(Exception):
        jax.effects_barrier()
    library().ketjit_interrupt_runs()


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
        failed = type(threading.current_thread()).__name__ != "_DummyThread"
        raise
    finally:
        library().ketjit_leave_callback(run, failed)
