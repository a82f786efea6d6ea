"""Operations that would silently mean something else in a traced block."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Mapping, Set
from typing import Any

import jax
import jax.numpy as jnp

from ketjit._autograph import session
from ketjit._autograph.running.values import is_traced
from ketjit._base.errors import CompileError, located
from ketjit._callbacks import debug_assert
from ketjit._capture.hashing import refuse_lookup


def text(value: Any) -> Any:
    """A value that is about to be written into a string, such as a wire's label."""
    if session.can_unroll():
        parts = value.values() if type(value) is dict else value
        if any(map(is_traced, parts if type(value) in (dict, list, tuple) else [value])):
            session.prefer_python("A traced value has no text.")
    return value


def operands(left: Any, symbol: str, right: Any) -> tuple[Any, Any]:
    """The operands of an arithmetic operator, made to act as Python's numbers do."""
    if symbol in ("Add", "Sub") and _is_bool(left) and _is_bool(right):
        # JAX takes the sum of two bools for their `or`.
        return (left * 1, right * 1) if is_traced(left) or is_traced(right) else (left, right)
    if symbol == "Mod" and isinstance(left, str):
        text(right)
    elif symbol in ("Pow", "LShift") and _is_integer(left) and is_traced(right):
        alternates = symbol == "Pow" and not isinstance(left, jax.Array) and abs(left) == 1
        if _is_integer(right) and not alternates:
            # Python's 2 ** -1 is 0.5 and its 2 ** 64 is exact, but JAX gives 0 for both.
            session.prefer_python("A power of traced integers is not Python's.")
    return left, right


def binary(left: Any, symbol: str, right: Any) -> Any:
    return getattr(operator, symbol.lower())(*operands(left, symbol, right))


def check_growth(target: Any, symbol: str, value: Any) -> None:
    """A running product of integers soon outgrows 64 bits, which Python's integers may."""
    if symbol in ("Mult", "Pow", "LShift") and is_traced(target):
        flips = symbol == "Mult" and isinstance(value, int) and abs(value) == 1
        if _is_integer(target) and _is_integer(value) and not flips:
            session.prefer_python("A product of traced integers may overflow.")


def contains(item: Any, container: Any) -> Any:
    """`item in container`, also for traced numbers and tuples of them."""
    parts = _parts(item)
    if isinstance(container, list | tuple | Set | Mapping):
        traced = any(map(is_traced, parts))
        if all(map(_is_scalar, parts)) and (traced or isinstance(container, list | tuple)):
            # A number equals no tuple, and no string.
            alike = (x for x in container if isinstance(x, tuple) == isinstance(item, tuple))
            rows = [row for row in map(_parts, alike) if len(row) == len(parts)]
            numeric = [row for row in rows if all(map(_is_scalar, row))]
            if traced or any(is_traced(x) for row in numeric for x in row):
                table = jnp.asarray(numeric).reshape(len(numeric), len(parts))
                return (table == jnp.asarray(parts)).all(1).any()
    if isinstance(container, Set | Mapping) and any(map(is_traced, jax.tree.leaves(item))):
        refuse_lookup()
    return item in container


def _parts(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, numbers.Number) or (isinstance(value, jax.Array) and not value.shape)


def _is_bool(value: Any) -> bool:
    return type(value) is bool or (is_traced(value) and value.dtype == bool and not value.shape)


def _is_integer(value: Any) -> bool:
    if isinstance(value, jax.Array):
        return value.shape == () and jnp.issubdtype(value.dtype, jnp.integer)
    return isinstance(value, numbers.Integral)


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
