"""Callbacks that are run for their effect: printing, the user's own, and assertions."""

from __future__ import annotations

import builtins
import functools
import string
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.tracing_state import current_options
from ketjit._base.wrappers import Function, require_callable, wraps
from ketjit._callbacks.host import host_call, is_plain_call, separate


def callback(fn: Function) -> Function:
    """Returns a function that calls `fn` at run time, in program order, and returns nothing.

    `fn` receives the values of traced arguments. Under `vmap` it is called for each element.
    """
    require_callable("debug.callback", fn)
    return _Callback(fn)


class _Callback:
    # Not a closure, since AutoGraph would convert the function inside one.
    def __init__(self, fn: Function) -> None:
        self._fn = fn
        wraps(fn)(self)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        if is_plain_call():
            self._fn(*args, **kwargs)
        else:
            host_call(self._fn, args, kwargs, kind="ordered")

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        return self if instance is None else functools.partial(self, instance)


def print(fmt: Any, /, *args: Any, **kwargs: Any) -> None:
    """Prints at run time, in program order.

    `debug.print("step {i}: {0:.3f}", loss, i=i)` formats as `str.format` does. Without a format
    string, as in `debug.print("loss", loss)`, it prints as Python's `print` does.
    """
    formatted = isinstance(fmt, str) and bool(args or kwargs) and _has_fields(fmt)

    def show(fmt: Any, *args: Any, **kwargs: Any) -> None:
        fmt, args, kwargs = _map_arrays(lambda x: np.asarray(x)[()], (fmt, args, kwargs))
        if formatted:
            builtins.print(fmt.format(*args, **kwargs))
        else:
            builtins.print(fmt, *args, **kwargs)

    show.__name__ = "debug.print"
    if formatted:
        # A mistake in the format is reported from the user's line, not from inside a run.
        try:
            blanks, named = _map_arrays(_blank, (args, kwargs))
            fmt.format(*blanks, **named)
        except (LookupError, TypeError, ValueError) as error:
            message = f"debug.print: {fmt!r} does not fit its arguments: {error!r}."
            raise ValueError(located(message)) from None
    elif unused := kwargs.keys() - {"sep", "end", "flush", "file"}:
        raise ValueError(located(f"debug.print: no format string uses {sorted(unused)}."))
    host_call(show, (fmt, *args), kwargs, kind="ordered")


def _has_fields(fmt: str) -> bool:
    return any(field is not None for _, field, _, _ in string.Formatter().parse(fmt))


def _blank(array: jax.Array) -> Any:
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)[()]


def _map_arrays(fn: Function, tree: Any) -> Any:
    arrays, rebuild = separate(tree)
    return rebuild([fn(array) for array in arrays])


def debug_assert(condition: Any, error: str) -> None:
    """Raises a `RuntimeError` with the message `error` unless all of `condition` holds at run time.

    No Python runs while it holds.
    """
    if not isinstance(error, str):
        raise TypeError(f"debug_assert: the message must be a str, not {type(error).__name__}.")
    options = current_options()
    if not (options and options.disable_assertions):
        check_here(condition, error)


def check_here(condition: Any, message: str) -> None:
    """A check of ketjit's own, which `disable_assertions` leaves in."""
    check_at(condition, located(message))


@dataclass(frozen=True)
class Failure:
    """The callback of an assertion. A saved program has the runtime raise its message instead."""

    message: str

    def __call__(self) -> None:
        raise RuntimeError(self.message)


def check_at(condition: Any, message: str) -> None:
    """`debug_assert`, for a message that starts with its line already."""

    fail = Failure(message)

    @custom_vmap
    def check(holds: jax.Array) -> None:
        jax.lax.cond(holds, lambda: None, lambda: host_call(fail, (), {}, kind="unordered"))

    @check.def_vmap
    def check_batch(size: int, batched: Any, holds: jax.Array) -> tuple[None, None]:
        # A batched `cond` would run both of its branches.
        return check(jnp.all(holds)), None

    holds = jnp.all(jnp.asarray(condition))
    if is_traced(holds):
        check(holds)
    elif not holds:
        fail()
