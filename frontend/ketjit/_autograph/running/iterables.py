"""What a compiled `for` loop can run over: ranges, arrays, and `zip` and its kin of those."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._autograph import session
from ketjit._autograph.running.calls import TracedRange, callee
from ketjit._autograph.running.indexing import as_view
from ketjit._autograph.running.values import is_traced
from ketjit._base.wrappers import Function
from ketjit._callbacks.effects import check_here


@dataclass(frozen=True)
class Indexed:
    """Items that can be fetched by a traced position."""

    length: Any
    item: Callable[[Any], Any]
    python: Callable[[], Iterable[Any]]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.python())


def indexed(items: Any) -> Indexed | None:
    if isinstance(items, Indexed):
        return items
    if isinstance(items, range | TracedRange):
        return Indexed(_length(items), lambda k: _affine(items.start, items.step, k), lambda: items)
    numeric = isinstance(items, np.ndarray) and items.dtype.kind in "biufc"
    if (numeric or isinstance(items, jax.Array)) and items.ndim:

        def row(position: Any) -> Any:
            part = jax.lax.dynamic_index_in_dim(
                jnp.asarray(items), position, keepdims=False, allow_negative_indices=False
            )
            return as_view(part) if numeric else part

        return Indexed(len(items), row, lambda: items)
    return None


def _length(items: range | TracedRange) -> Any:
    if isinstance(items, range):
        return len(items)
    if is_traced(items.step):
        check_here(items.step != 0, "The step of a range must not be zero.")
    return jnp.maximum(-((items.start - items.stop) // items.step), 0)


def _affine(start: Any, step: Any, position: Any) -> Any:
    offset = position if not is_traced(step) and step == 1 else position * step
    return offset if not is_traced(start) and start == 0 else start + offset


def over(fn: Function) -> Function:
    """`enumerate`, `reversed` or `zip`, as the head of a `for` loop calls it."""
    combine = {enumerate: _enumerate, reversed: _reversed, zip: _zip}.get(fn)  # type: ignore[call-overload]
    if combine is None or not session.active():
        return callee(fn)

    def combined(*args: Any, **kwargs: Any) -> Any:
        return combine(*args, **kwargs) or fn(*args, **kwargs)

    return combined


def _enumerate(iterable: Any, start: Any = 0) -> Indexed | None:
    source = indexed(iterable)
    return source and Indexed(
        source.length,
        lambda k: (_affine(start, 1, k), source.item(k)),
        lambda: ((start + k, item) for k, item in enumerate(source)),
    )


def _reversed(sequence: Any) -> Indexed | None:
    source = indexed(sequence)
    return source and Indexed(
        source.length, lambda k: source.item(source.length - 1 - k), lambda: reversed(list(source))
    )


def _zip(*iterables: Any, strict: bool = False) -> Indexed | None:
    sources = [source for source in map(indexed, iterables) if source]
    if not sources or len(sources) < len(iterables):
        return None
    lengths = [source.length for source in sources]
    if not any(map(is_traced, lengths)):
        if strict and len(set(lengths)) > 1:
            return None
        length = min(lengths)
    else:
        length = functools.reduce(jnp.minimum, lengths)
        if strict:
            check_here(jnp.array(lengths) == length, "The arguments of zip differ in length.")
    return Indexed(length, lambda k: tuple(s.item(k) for s in sources), lambda: zip(*sources))
