"""What the function transforms share: their checks and the look of the functions they return."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def require_callable(transform: str, fn: object) -> None:
    if not callable(fn):
        raise TypeError(f"{transform}: expected a function, but got {type(fn).__name__}.")


def wraps(fn: Function) -> Callable[[Function], Function]:
    """Like `functools.wraps`, but leaves behind the state of a QNode or another callable object."""
    return functools.wraps(fn, updated=())
