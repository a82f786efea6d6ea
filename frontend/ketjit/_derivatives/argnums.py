"""Which arguments are differentiated."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np

Argnums = SupportsIndex | Iterable[SupportsIndex] | None


def _integer(name: str, number: Any) -> int:
    if not isinstance(number, bool | np.bool_):
        try:
            return operator.index(number)
        except TypeError:
            pass
    raise TypeError(f"{name}: argnums takes an integer or several, but got {number!r}.")


def normalise(name: str, argnums: Argnums) -> int | tuple[int, ...]:
    """An int or a tuple. A generator is read here, once, so that it serves every later call."""
    if argnums is None:
        return 0
    if isinstance(argnums, Iterable) and getattr(argnums, "ndim", 1) > 0:
        return tuple(_integer(name, number) for number in argnums)
    return _integer(name, argnums)


def resolve(name: str, argnums: int | tuple[int, ...], count: int) -> int | tuple[int, ...]:
    """The same selection among `count` positional arguments, without negative numbers."""

    def position(number: int) -> int:
        if not -count <= number < count:
            raise ValueError(
                f"{name}: argnums {number} is out of range for a call with {count} positional "
                f"argument{'' if count == 1 else 's'}. Keyword arguments are not differentiated."
            )
        return number % count

    if isinstance(argnums, int):
        return position(argnums)
    positions = tuple(map(position, argnums))
    for repeated in positions:
        if positions.count(repeated) > 1:
            raise ValueError(f"{name}: argnums {argnums} repeats argument {repeated}.")
    return positions
