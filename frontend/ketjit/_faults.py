"""Turns the errors of JAX, XLA and PennyLane into ones that name the cause."""

from __future__ import annotations

import atexit
import contextlib
import re
from collections.abc import Iterator

import jax
import pennylane as qml

import ketjit_runtime
from ketjit import _jax
from ketjit._errors import CompileError, located, traceback_site
from ketjit._memory import in_gibibytes

_XLA_STATUS = re.compile("INVALID_ARGUMENT: |INTERNAL: |RESOURCE_EXHAUSTED: |UNKNOWN: ")

# For the faults that reached the program through an outer `jax.jit`.
atexit.register(_jax.forget_failed_runs)


def translate(error: Exception) -> None:
    """Raises what users should see, if this is a fault at run time. Otherwise it does nothing."""
    text = str(error)
    if not _XLA_STATUS.match(text):
        return
    if not _jax.inside_callback():
        if "callback" in text:
            ketjit_runtime.abandon_last_run()  # XLA does not tell the runtime of the failure.
        _jax.forget_failed_runs()
    if "The circuit was interrupted." in text or re.search(r"^KeyboardInterrupt\b", text, re.M):
        raise KeyboardInterrupt from None
    # After the first call, JAX's fast path reports the same faults as ValueError.
    raise jax.errors.JaxRuntimeError(in_gibibytes(text)) from None


@contextlib.contextmanager
def advice() -> Iterator[None]:
    """Gives the errors of tracing the user's line and a remedy."""
    try:
        yield
    except jax.errors.TracerBoolConversionError as error:
        message = (
            "Python's `if`, `while`, `and`, `or` or `not` needs a value here that is known only at "
            "run time. Use ketjit.cond or ketjit.while_loop, or compile with qjit(autograph=True)."
        )
        raise CompileError(located(message, traceback_site(error))) from error
    except qml.exceptions.WireError as error:
        if "hashable" not in str(error) or "Tracer" not in str(error):
            raise
        message = (
            "this wire is a traced value from outside the QNode, which PennyLane cannot take as "
            "it is. Pass it to the QNode as an argument, or write wire + 0."
        )
        raise CompileError(located(message, traceback_site(error))) from error
    except jax.errors.NonConcreteBooleanIndexError as error:
        message = (
            "an array is indexed by a traced bool, which JAX takes as a mask. For a measured bit, "
            "write bit.astype(int); for a mask, use jnp.where."
        )
        raise CompileError(located(message, traceback_site(error))) from error
    except (
        jax.errors.TracerIntegerConversionError,
        jax.errors.TracerArrayConversionError,
    ) as error:
        message = (
            "Python or NumPy needs a value here that is known only at run time. For a loop, use "
            "ketjit.for_loop or qjit(autograph=True); in place of a list or NumPy, use "
            "jax.numpy; or name the argument in static_argnums."
        )
        raise CompileError(located(message, traceback_site(error))) from error
