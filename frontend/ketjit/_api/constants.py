"""The arguments that are constants of a compilation, and what tells two of them apart."""

from __future__ import annotations

import collections
import enum
import functools
import itertools
import types
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from ketjit._api import bridges
from ketjit._base.errors import is_library

_BY_VALUE = str, bytes, int, float, complex, range, enum.Enum, np.generic, np.dtype, types.NoneType
_WITHOUT_STATE = type, types.FunctionType, types.ModuleType, jax.Array


class Constant:
    """A leaf that JAX's caches compare by its key. It is `declared` if the user made it static."""

    __slots__ = ("declared", "key", "value")

    def __init__(self, value: Any, declared: bool = False) -> None:
        self.value, self.declared = value, declared
        self.key = _declared_key(value) if declared else _key(value, {})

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


def _declared_key(value: Any) -> object:
    """Its own equality, but for numbers that are equal and compute otherwise, as 1 and 1.0 do."""
    if isinstance(value, tuple):
        return type(value), value, *map(_declared_key, value)
    return type(value), repr(value) if isinstance(value, float | complex) else value


def _key(value: Any, seen: dict[int, object]) -> object:
    """It covers an object's attributes, so that a change to one is not silently missed."""
    kind = type(value)
    if isinstance(value, _BY_VALUE):
        return _declared_key(value)
    if isinstance(value, _WITHOUT_STATE) or id(value) in seen:
        return _Identity(value)
    seen[id(value)] = value  # It must not be freed, or another would get its id.
    if bridges.is_tensor(value):
        return _Identity(value), _key(bridges.without_framework(value), seen)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return kind, value.dtype, value.shape, value.tobytes()
    state = None if is_library(kind.__module__) else object.__getstate__(value)
    if (contents := _contents(value)) is not None:
        return kind, *(_key(item, seen) for item in contents), _key_of_state(state, seen)
    is_value = kind.__eq__ is not object.__eq__
    if is_value and state is not None:
        return kind, _key_of_state(state, seen)
    if is_value and kind.__hash__ is not None:
        return kind, value
    return _Identity(value), _key_of_state(state, seen)


def _contents(value: Any) -> Iterable[object] | None:
    """What an object holds other than as attributes. A library's attributes are mostly caches."""
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, np.ndarray):
        return value.shape, *value.flat
    if isinstance(value, dict):
        return itertools.chain(*value.items())
    if isinstance(value, list | tuple | set | frozenset | collections.deque | bytearray):
        return value
    if is_library(type(value).__module__):
        return jax.tree_util.default_registry.flatten_one_level(value)
    return None


def _key_of_state(state: Any, seen: dict[int, object]) -> object:
    """A state is the attributes, or a pair of those and the slots, in dicts made for the asking."""
    parts = state if isinstance(state, tuple) else [state]
    return tuple((name, _key(item, seen)) for part in parts for name, item in (part or {}).items())
