"""The arguments that are constants of a compilation, and what tells two of them apart."""

from __future__ import annotations

import enum
import types
from typing import Any

import jax
import numpy as np

from ketjit._base.errors import is_library

_BY_VALUE = str, bytes, int, float, complex, range, enum.Enum, np.generic, np.dtype, types.NoneType
_WITHOUT_STATE = type, types.FunctionType, types.ModuleType, jax.Array


class Constant:
    """A leaf that JAX's caches compare by its key. It is `declared` if the user made it static."""

    __slots__ = ("declared", "key", "value")

    def __init__(self, value: Any, declared: bool = False) -> None:
        self.value, self.declared = value, declared
        self.key = (type(value), value) if declared else _key(value, set())

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self.key == other.key


class _Identity:
    """Equal only for one object, which it keeps alive."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self._value is other._value


def _key(value: Any, seen: set[int]) -> object:
    """It covers an object's attributes, so that a change to one is not silently missed."""
    kind = type(value)
    if isinstance(value, _BY_VALUE):
        return kind, value
    if isinstance(value, _WITHOUT_STATE) or id(value) in seen:
        return _Identity(value)
    seen.add(id(value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, types.MethodType):
        return value.__func__, _key(value.__self__, seen)
    if isinstance(value, dict):
        return kind, *((name, _key(item, seen)) for name, item in value.items())
    if isinstance(value, list | tuple | set | frozenset):
        return kind, *(_key(item, seen) for item in value)
    state = None if is_library(kind.__module__) else object.__getstate__(value)
    is_value = kind.__eq__ is not object.__eq__
    if is_value and state is not None:
        return kind, _key_of_state(state, seen)
    if is_value and kind.__hash__ is not None:
        return kind, value
    return _Identity(value), _key_of_state(state, seen)


def _key_of_state(state: Any, seen: set[int]) -> object:
    """A state is the attributes, or a pair of those and the slots, in dicts made for the asking."""
    parts = state if isinstance(state, tuple) else [state]
    return tuple((name, _key(item, seen)) for part in parts for name, item in (part or {}).items())
