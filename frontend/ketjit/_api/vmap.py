"""Batching."""

from __future__ import annotations

import functools
from typing import Any

import jax

from ketjit._base import tracing_state
from ketjit._base.wrappers import Function, require_callable, wraps


def vmap(
    fn: Function | None = None,
    *,
    in_axes: Any = 0,
    out_axes: Any = 0,
    axis_size: int | None = None,
) -> Function:
    """Returns a function that maps `fn` over an axis of its positional arguments.

    Args:
        fn: any function of pytrees, a QNode or a `QJIT`. Without it, returns a decorator.
        in_axes: the axis to map, or `None` for an argument that the batch shares: one for all
            the arguments, or a pytree of them as in `jax.vmap`. Keyword arguments are shared.
        out_axes: where the mapped axis goes in each result.
        axis_size: the size of the batch, which is needed only if no argument is mapped.
    """
    if fn is None:
        return functools.partial(vmap, in_axes=in_axes, out_axes=out_axes, axis_size=axis_size)
    require_callable("vmap", fn)

    @wraps(fn)
    def batched(*args: Any, **kwargs: Any) -> Any:
        with tracing_state.tracing():
            return jax.vmap(
                wraps(fn)(lambda *args: fn(*args, **kwargs)), in_axes, out_axes, axis_size=axis_size
            )(*args)

    vars(batched)["_ketjit_batched"] = True
    return batched
