"""Operations that would silently mean something else in a traced block."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ketjit._autograph import session
from ketjit._autograph.running.values import is_traced
from ketjit._callbacks import debug_assert
from ketjit._errors import CompileError, located


def text(value: Any) -> Any:
    """A value that is about to be written into a string, such as a wire's label."""
    if session.can_unroll():
        parts = value.values() if type(value) is dict else value
        if any(map(is_traced, parts if type(value) in (dict, list, tuple) else [value])):
            session.prefer_python("A traced value has no text.")
    return value


def check_operands(left: Any, symbol: str, right: Any) -> None:
    if symbol == "Mod" and isinstance(left, str):
        text(right)
    elif symbol in ("Pow", "LShift") and _is_integer(left) and is_traced(right):
        alternates = symbol == "Pow" and not isinstance(left, jax.Array) and abs(left) == 1
        if _is_integer(right) and not alternates:
            # Python's 2 ** -1 is 0.5 and its 2 ** 64 is exact, but JAX gives 0 for both.
            session.prefer_python("A power of traced integers is not Python's.")


def binary(left: Any, symbol: str, right: Any) -> Any:
    check_operands(left, symbol, right)
    return getattr(operator, symbol.lower())(left, right)


def _is_integer(value: Any) -> bool:
    if hasattr(value, "dtype"):
        return value.shape == () and jnp.issubdtype(value.dtype, jnp.integer)
    return isinstance(value, int)


def holds(condition: Any, message: Callable[[], Any]) -> bool:
    """The test of an `assert`. What tracing cannot decide is checked at run time."""
    if is_traced(condition) or (not condition and session.current.blocks and session.active()):
        with session.using(blocks=()):
            debug_assert(condition, str(message()))
        return True
    return condition


def raising(exception: Any) -> Any:
    if not (session.current.blocks and session.active()):
        return exception
    return CompileError(
        located(
            f"{exception!r} is raised under a traced condition, whose value is not known yet. "
            "Use assert or ketjit.debug_assert to fail at run time."
        )
    )


def handling() -> None:
    session.prefer_python("The exception may come from tracing the loop.")
