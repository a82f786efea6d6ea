"""Calls: of the user's functions, of libraries that are given one, and of a few built-ins."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp

from ketjit._autograph import conversion, session
from ketjit._autograph.running.guards import text
from ketjit._autograph.running.values import is_traced
from ketjit._base.errors import CompileError, located
from ketjit._base.wrappers import Function

# These trace the functions that they are given.
_HIGHER_ORDER = ("functools", "jax", "ketjit", "optax", "pennylane")
# These give another result at each call.
_UNREPEATABLE = frozenset({"_random", "random", "secrets", "time", "uuid"})


def callee(fn: Any) -> Any:
    """What to call in place of `fn`."""
    if not session.active():
        return fn
    for builtin, replacement in _BUILTINS:
        if fn is builtin:
            return replacement
    owner = getattr(fn, "__self__", None)
    if type(owner) is str and fn.__name__ == "format":
        return _as_text(fn)
    module = str(getattr(fn, "__module__", None) or type(owner).__module__).split(".")
    repeats = any(block.repeats for block in session.current.blocks)
    if repeats and module[0] != "jax" and _UNREPEATABLE.intersection(module):
        raise CompileError(
            located(
                f"A compiled loop would reuse one result of {'.'.join(module)} in every "
                "iteration. Call it before the loop, or use jax.random."
            )
        )
    target = conversion.converted(fn)
    return _with_converted_arguments(target) if module[0] in _HIGHER_ORDER or fn is map else target


def _with_converted_arguments(fn: Function) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        keywords = {name: conversion.as_argument(value) for name, value in kwargs.items()}
        return fn(*map(conversion.as_argument, args), **keywords)

    return call


@dataclass(frozen=True, eq=False)
class TracedRange:
    start: Any
    stop: Any
    step: Any

    def __iter__(self) -> Iterator[int]:
        raise CompileError(
            located(
                "A range with traced bounds can only drive a for statement, by itself or with "
                "other ranges and arrays. A comprehension or a list needs a length that is known."
            )
        )


def _range(*bounds: Any) -> range | TracedRange:
    if not any(map(is_traced, bounds)):
        return range(*bounds)
    # This raises Python's own errors for the bounds that are known.
    range(*(1 if is_traced(bound) else bound for bound in bounds))
    for bound in filter(is_traced, bounds):
        if bound.shape or not jnp.issubdtype(bound.dtype, jnp.integer):
            message = f"range takes integers, but got {bound.dtype}{list(bound.shape)}."
            raise TypeError(located(message))
    signed = [bound.astype(int) if is_traced(bound) else bound for bound in bounds]
    return TracedRange(*{1: (0, *signed, 1), 2: (*signed, 1), 3: signed}[len(bounds)])


def _isinstance(value: Any, classes: Any) -> bool:
    if is_traced(value) and not value.shape and not isinstance(value, classes):
        example = 0 if jnp.issubdtype(value.dtype, jnp.integer) else 0.0
        if isinstance(example, classes) or isinstance(True, classes):
            session.prefer_python("isinstance tells a traced number from a plain one.")
    return isinstance(value, classes)


def _next(iterator: Any, *default: Any) -> Any:
    if any(id(iterator) in block.iterators for block in session.current.blocks):
        raise CompileError(
            located(
                "Traced control flow cannot advance a Python iterator, since its body runs once "
                "in Python. Index an array instead."
            )
        )
    return next(iterator, *default)


def _extreme(fn: Function, beats: Function) -> Function:
    """`min` or `max`. Of equal values the first wins, and takes the whole derivative."""

    def extreme(*args: Any, **kwargs: Any) -> Any:
        items = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
        if kwargs or len(items) < 2 or not any(map(is_traced, items)) or any(map(jnp.ndim, items)):
            return fn(*args, **kwargs)
        return functools.reduce(lambda best, x: jnp.where(beats(x, best), x, best), items)

    return extreme


def _as_text(fn: Function) -> Function:
    return lambda *args, **kwargs: fn(*text(args), **text(kwargs))


_BUILTINS = [
    (range, _range),
    (isinstance, _isinstance),
    (next, _next),
    (max, _extreme(max, operator.gt)),
    (min, _extreme(min, operator.lt)),
    *((fn, _as_text(fn)) for fn in (str, repr, format)),
]
