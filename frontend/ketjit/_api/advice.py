"""Turns the errors that JAX and PennyLane raise while tracing into ones that name the cause."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import jax
import pennylane as qml

from ketjit._base.errors import CompileError, located, traceback_site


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
