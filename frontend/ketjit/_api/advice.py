"""Turns the errors that JAX and PennyLane raise while tracing into ones that name the cause."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

import jax
import pennylane as qml

from ketjit._base.errors import NeedsTruth, NeedsValue, asking_library, located, traceback_site
from ketjit._base.jaxpr_tools import NEEDS_A_VALUE

_OF_A_SHAPE = re.compile(
    "Shapes must be|concrete values of integer type|static start/stop/step|Slice entries must be "
    "static|jnp.arange argument|jnp.linspace|`size` argument|size argument"
)
_OF_A_TRACER = re.compile(r"Tracer[(<'\]]|Traced<")
_CONSTANT = "Close over it, or pass it as a number or a tuple that static_argnums names."
_TRUTH = (
    "Python's `if`, `while`, `and`, `or` or `not` needs a value here that is known only at run "
    "time. Use ketjit.cond or ketjit.while_loop"
)
_SIZE = (
    "a size here is computed from array data, or changes within a loop, but shapes are static. "
    "Pass the size as an integer argument, or use the largest size and mask with jnp.where."
)


@contextlib.contextmanager
def advice(autograph: bool) -> Iterator[None]:
    """Gives the errors of tracing the user's line and a remedy."""
    try:
        yield
    except (qml.exceptions.WireError, TypeError, IndexError, ValueError) as error:
        if message := _message(error, autograph):
            kind = NeedsTruth if message.startswith(_TRUTH) else NeedsValue
            raise kind(located(message, traceback_site(error))) from error
        raise


def _message(error: Exception, autograph: bool) -> str | None:
    text, library = str(error), asking_library(error)
    if isinstance(error, qml.exceptions.WireError):
        if "hashable" not in text or "Tracer" not in text:
            return None
        return (
            "this wire is a traced value from outside the QNode, which PennyLane cannot take as "
            "it is. Pass it to the QNode as an argument, or write wire + 0."
        )
    if isinstance(error, jax.errors.NonConcreteBooleanIndexError):
        return (
            "an array is indexed by a traced bool, which JAX takes as a mask. For a measured bit, "
            "write bit.astype(int); for a mask, use jnp.where."
        )
    needs_a_value = isinstance(error, NEEDS_A_VALUE)
    if _OF_A_SHAPE.search(text) and (needs_a_value or _OF_A_TRACER.search(text)):
        return _SIZE
    if not (needs_a_value or (library == "pennylane" and _OF_A_TRACER.search(text))):
        return None
    if library not in (None, "ketjit", "numpy"):
        return f"{library} needs a value here that is known only at run time. {_CONSTANT}"
    if isinstance(error, jax.errors.TracerBoolConversionError):
        return _TRUTH + ("." if autograph else ", or compile with qjit(autograph=True).")
    return (
        "Python or NumPy needs a value here that is known only at run time. For a loop, use "
        f"ketjit.for_loop{'' if autograph else ' or qjit(autograph=True)'}; in place of a list, "
        "NumPy, math, int or float, use jax.numpy or ketjit.pure_callback. If the value "
        "never changes, close over it, or name its argument in static_argnums."
    )
