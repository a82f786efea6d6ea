"""Turns the faults of a running program into the exceptions that users see."""

from __future__ import annotations

import atexit
import re

import jax

import ketjit_runtime
from ketjit._base.errors import CompileError
from ketjit._base.memory import in_gibibytes
from ketjit._compat import jax_internals
from ketjit_mlir.contract import Fault

# XLA's own failures have these statuses. Of a callback's exception it keeps only the traceback.
_XLA_STATUS = re.compile("INTERNAL: |UNKNOWN: ")
_INTERRUPTED_CALLBACK = re.compile(r"^KeyboardInterrupt\b", re.M)

# For the faults that reached the program through an outer `jax.jit`.
atexit.register(jax_internals.forget_failed_runs)


class DoesNotFit(CompileError, jax.errors.JaxRuntimeError):
    """Memory is checked when compiling and when running, and a caller may expect either error."""


def translate(error: Exception) -> None:
    """Raises what users should see, if this is a fault at run time. Otherwise it does nothing."""
    text, fault = str(error), ketjit_runtime.fault_of(error)
    if fault is None and not _XLA_STATUS.match(text):
        return
    if not jax_internals.inside_callback():
        if fault is None:
            ketjit_runtime.abandon_last_run()  # XLA does not tell the runtime of the failure.
        jax_internals.forget_failed_runs()
    if fault == Fault.INTERRUPTED or _INTERRUPTED_CALLBACK.search(text):
        raise KeyboardInterrupt from None
    if fault == Fault.TRUNCATED:
        raise ketjit_runtime.TruncationWarning(text.partition(": ")[2]) from None
    if fault == Fault.MEMORY:
        raise DoesNotFit(in_gibibytes(text)) from None
    # After the first call, JAX's fast path reports the same faults as ValueError.
    raise jax.errors.JaxRuntimeError(in_gibibytes(text)) from None
