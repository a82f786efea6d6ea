"""Turns the faults of a running program into the exceptions that users see."""

from __future__ import annotations

import atexit
import re

import jax

import ketjit_runtime
from ketjit._base.memory import in_gibibytes
from ketjit._compat import jax_internals

_XLA_STATUS = re.compile("INVALID_ARGUMENT: |INTERNAL: |RESOURCE_EXHAUSTED: |UNKNOWN: ")

# For the faults that reached the program through an outer `jax.jit`.
atexit.register(jax_internals.forget_failed_runs)


def translate(error: Exception) -> None:
    """Raises what users should see, if this is a fault at run time. Otherwise it does nothing."""
    text = str(error)
    if not _XLA_STATUS.match(text):
        return
    if not jax_internals.inside_callback():
        if "callback" in text:
            ketjit_runtime.abandon_last_run()  # XLA does not tell the runtime of the failure.
        jax_internals.forget_failed_runs()
    if "The circuit was interrupted." in text or re.search(r"^KeyboardInterrupt\b", text, re.M):
        raise KeyboardInterrupt from None
    # After the first call, JAX's fast path reports the same faults as ValueError.
    raise jax.errors.JaxRuntimeError(in_gibibytes(text)) from None
