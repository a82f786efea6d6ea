"""Turns the errors that JAX and PennyLane raise while tracing into ones that name the cause."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

import jax
import pennylane as qml

from ketjit._base.errors import (
    CompileError,
    NeedsTruth,
    NeedsValue,
    UnfitType,
    asking_library,
    located,
    traceback_site,
)
from ketjit._base.jaxpr_tools import NEEDS_A_VALUE, is_traced
from ketjit._compat.frames import locals_where_raised

_OF_ARRAYS = "autograd", "numpy", "scipy", "torch"
_OF_A_SHAPE = re.compile(
    "Shapes must be|concrete values of integer type|static start/stop/step|Slice entries must be "
    "static|jnp.arange argument|jnp.linspace|`size` argument|size argument"
)
_OF_A_TRACER = re.compile(r"Tracer[(<'\]]|Traced<")
_OF_A_FRAMEWORK = re.compile(r"\b(Tensor|ArrayBox)\b.*Tracer|Tracer.*\b(Tensor|ArrayBox)\b")
_CONSTANT = "Close over it, or pass it as a number or a tuple that static_argnums names."
_TRUTH = (
    "Python's `if`, `while`, `and`, `or` or `not` needs a value here that is known only at run "
    "time. Use ketjit.cond or ketjit.while_loop"
)
_SIZE = (
    "a size here is computed from array data, or changes within a loop, but shapes are static. "
    "Pass the size as an integer argument, or use the largest size and mask with jnp.where."
)


class NeedsNumber(NeedsValue, TypeError, ValueError):
    """A library has checked the type of a traced value. Its own error is one of these two."""


@contextlib.contextmanager
def advice(autograph: bool) -> Iterator[None]:
    """Gives the errors of tracing the user's line and a remedy."""
    try:
        yield
    except CompileError:
        raise
    except (qml.exceptions.WireError, TypeError, IndexError, ValueError) as error:
        if found := _explained(error, autograph):
            raise found[0](located(found[1], traceback_site(error))) from error
        raise


def _explained(error: Exception, autograph: bool) -> tuple[type[CompileError], str] | None:
    text, library = str(error), asking_library(error)
    if isinstance(error, qml.exceptions.WireError):
        if "hashable" not in text or "Tracer" not in text:
            return None
        return NeedsValue, (
            "this wire is a traced value from outside the QNode, which PennyLane cannot take as "
            "it is. Pass it to the QNode as an argument, or write wire + 0."
        )
    if isinstance(error, jax.errors.NonConcreteBooleanIndexError):
        return NeedsValue, (
            "an array is indexed by a traced bool, which JAX takes as a mask. For a measured bit, "
            "write bit.astype(int); for a mask, use jnp.where."
        )
    if "JAX arrays are immutable" in text:
        remedy = "." if autograph else ", or compile with qjit(autograph=True)."
        return UnfitType, f"JAX arrays are immutable. Write x = x.at[index].set(value){remedy}"
    if _OF_A_FRAMEWORK.search(text) or (library == "autograd" and "Tracer" in text):
        return UnfitType, (
            "Autograd or PyTorch meets a traced value here. Inside a compiled function, compute "
            "with jax.numpy or qml.math, and take their tensors as arguments."
        )
    needs_a_value = isinstance(error, NEEDS_A_VALUE) or isinstance(error.__cause__, NEEDS_A_VALUE)
    if _OF_A_SHAPE.search(text) and (needs_a_value or _OF_A_TRACER.search(text)):
        return NeedsNumber, _SIZE
    if not needs_a_value:
        if library != "pennylane" or not _has_refused_a_tracer(error):
            return None
        return NeedsNumber, f"PennyLane cannot take a traced value here ({text}). {_CONSTANT}"
    if library not in (None, "ketjit", *_OF_ARRAYS):
        return (
            NeedsValue,
            f"{library} needs a value here that is known only at run time. {_CONSTANT}",
        )
    if isinstance(error, jax.errors.TracerBoolConversionError):
        return NeedsTruth, _TRUTH + (
            "." if autograph else ", or compile with qjit(autograph=True)."
        )
    return NeedsValue, (
        "Python or NumPy needs a value here that is known only at run time. For a loop, use "
        f"ketjit.for_loop{'' if autograph else ' or qjit(autograph=True)'}; in place of a list, "
        "NumPy, pennylane.numpy, SciPy, math, int or float, use jax.numpy or ketjit.pure_callback. "
        "If the value never changes, close over it, or name its argument in static_argnums."
    )


def _has_refused_a_tracer(error: Exception) -> bool:
    if _OF_A_TRACER.search(str(error)):
        return True
    values = locals_where_raised(error)
    return bool(re.search(r"\bint(eger)?s?\b", str(error))) and any(map(is_traced, values))
