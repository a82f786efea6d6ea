"""The Python state that a block can reach.

Tracing runs a block once, however often it runs in the end. Whatever it changes in Python must
therefore be found and undone, and then be carried as a traced value or refused.
"""

from __future__ import annotations

import collections
import functools
import io
import operator
import random
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
import pennylane as qml

from ketjit._autograph import conversion, names, session

MISSING: Any = object()

_IMMUTABLE = (int, float, complex, str, bytes, range, type(None), np.generic, jax.Array)
# Assignments to larger arrays are still seen, by `set_item` and `update`.
_LARGEST_COPY = 1 << 16


@dataclass(frozen=True)
class Place:
    """Where a value is kept: a cell, an item of a dict or of a list, or an attribute."""

    identity: int
    key: Any
    owner: Any = field(compare=False)
    name: str = field(compare=False)

    @classmethod
    def of(cls, owner: Any, key: Any, name: str) -> Place:
        return cls(id(owner), key, owner, name)

    @classmethod
    def cell(cls, cell: types.CellType, name: str) -> Place:
        return cls.of(cell, "cell_contents", name)

    def get(self) -> Any:
        if isinstance(self.owner, dict):
            return self.owner.get(self.key, MISSING)
        if isinstance(self.owner, list):
            return self.owner[self.key]
        try:
            return getattr(self.owner, self.key)
        except (AttributeError, ValueError):
            return MISSING

    def set(self, value: Any) -> None:
        if self.get() is not value:
            item = isinstance(self.owner, dict | list)
            if value is MISSING:
                (operator.delitem if item else delattr)(self.owner, self.key)
            else:
                (operator.setitem if item else setattr)(self.owner, self.key, value)


def variables(fn: Any) -> dict[str, Place]:
    """The variables that a function shares with the scopes around it."""
    cells = zip(fn.__code__.co_freevars, fn.__closure__ or ())
    return {name: Place.cell(cell, name) for name, cell in cells}


class Heap:
    """A shallow copy of everything of the user's that can be reached from some roots."""

    def __init__(self, *roots: Any) -> None:
        self.iterators: dict[int, Any] = {}
        self._places: dict[Place, Any] = {}
        self._containers: list[tuple[Any, Any, str]] = []
        self._generators: list[tuple[Callable[[], Any], Callable[[Any], Any], Any]] = []
        self._watch(np.random.get_state, np.random.set_state)
        self._watch(random.getstate, random.setstate)
        # It holds the objects too, so that no id is used again.
        seen: dict[int, Any] = {}
        pending = collections.deque((root, "an argument") for root in roots)
        while pending:
            value, name = pending.popleft()
            if not isinstance(value, _IMMUTABLE) and id(value) not in seen:
                seen[id(value)] = value
                pending.extend(self._visit(value, name))

    def track(self, place: Place) -> tuple[Any, str]:
        return self._places.setdefault(place, place.get()), place.name

    def _watch(self, get: Callable[[], Any], put: Callable[[Any], Any]) -> None:
        self._generators.append((get, put, get()))

    def _visit(self, value: Any, name: str) -> Iterator[tuple[Any, str]]:
        """Records one object, and yields those that it refers to."""
        if isinstance(value, dict):
            self._containers.append((value, dict(value), name))
            yield from ((item, _item(name, key)) for key, item in value.items())
        elif isinstance(value, list | set | collections.deque | tuple):
            if not isinstance(value, tuple):
                self._containers.append((value, list(value), name))
            yield from ((item, name) for item in value)
        elif isinstance(value, np.ndarray):
            if value.flags.writeable and value.size <= _LARGEST_COPY:
                self._containers.append((value, np.array(value), name))
        elif isinstance(value, types.FunctionType) and not conversion.is_library_function(value):
            yield from self._visit_function(value)
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            yield from ((value.__self__, name), (getattr(value, "__func__", None), name))
        elif isinstance(value, functools.partial):
            yield (value.func, value.args, value.keywords), name
        elif isinstance(value, staticmethod | classmethod | property):
            yield getattr(value, "fget", None) or value.__func__, name  # type: ignore[union-attr]
        elif isinstance(value, np.random.Generator):
            bits = value.bit_generator
            self._watch(lambda: bits.state, functools.partial(setattr, bits, "state"))
        elif isinstance(value, np.random.RandomState):
            self._watch(value.get_state, value.set_state)
        elif isinstance(value, type):
            if not session.is_library(value.__module__):
                own = [key for key in vars(value) if key == "__call__" or not key.startswith("__")]
                yield from ((vars(value)[key], f"{value.__name__}.{key}") for key in own)
                for key in own:
                    if not hasattr(type(vars(value)[key]), "__get__"):
                        self.track(Place.of(value, key, f"{value.__name__}.{key}"))
                yield value.__bases__, name
        elif _is_users(value):
            yield from ((getattr(value, "__dict__", None), f"{name}."), (type(value), name))
            slots = (s for base in type(value).__mro__ for s in vars(base).values())
            for slot in slots:
                if isinstance(slot, types.MemberDescriptorType) and slot.__name__ != "__dict__":
                    yield self.track(Place.of(value, slot.__name__, f"{name}.{slot.__name__}"))
        elif isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            self.iterators[id(value)] = value
        else:
            yield conversion.wrapped(value), name

    def _visit_function(self, fn: types.FunctionType) -> Iterator[tuple[Any, str]]:
        yield from (self.track(p) for name, p in variables(fn).items() if name != names.OPERATORS)
        yield (fn.__defaults__, fn.__kwdefaults__), f"a default of {fn.__name__}"
        yield fn.__dict__, f"{fn.__name__}."
        used = _names(fn.__code__)
        namespaces = [fn.__globals__]
        for namespace in namespaces:
            for name in used:
                value, _ = self.track(Place.of(namespace, name, name))
                if not isinstance(value, types.ModuleType):
                    yield value, name
                elif not session.is_library(value.__name__) and not any(
                    vars(value) is known for known in namespaces
                ):
                    namespaces.append(vars(value))

    def changes(self) -> dict[Place, Any]:
        """The places that hold something else by now, with what they held."""
        changed = {place: old for place, old in self._places.items() if place.get() is not old}
        for container, old, name in self._containers:
            if isinstance(container, dict):
                for key in {**old, **container}:
                    if container.get(key, MISSING) is not old.get(key, MISSING):
                        changed[Place.of(container, key, _item(name, key))] = old.get(key, MISSING)
            elif isinstance(container, list) and len(container) == len(old):
                for key, (now, before) in enumerate(zip(container, old)):
                    if now is not before:
                        changed[Place.of(container, key, _item(name, key))] = before
        return changed

    def reshaped(self) -> str | None:
        """The name of a container that has changed in a way that no traced value can follow."""
        for container, old, name in self._containers:
            if isinstance(container, list):
                if len(container) != len(old):
                    return name
            elif not isinstance(container, dict) and not _same(container, old):
                return name
        return None

    def restore(self) -> None:
        for place, value in self._places.items():
            place.set(value)
        for container, old, _ in self._containers:
            if _same(container, old):
                continue
            if isinstance(container, np.ndarray):
                container[...] = old
                continue
            container.clear()
            if isinstance(container, dict):
                for key, value in old.items():
                    container[key] = value
            else:
                (container.update if isinstance(container, set) else container.extend)(old)

    def drew(self) -> bool:
        """Whether one of Python's or NumPy's random generators has moved on."""
        return any(
            not np.array_equal(now, before)
            for get, _, state in self._generators
            for now, before in zip(*map(_parts, (get(), state)))
        )

    def rewind(self) -> None:
        for _, put, state in self._generators:
            put(state)


def _parts(state: Any) -> Any:
    return jax.tree.leaves(state) if isinstance(state, dict) else state


def _same(container: Any, old: Any) -> bool:
    if isinstance(container, np.ndarray):
        return container.tobytes() == old.tobytes()
    if isinstance(container, dict):
        container, old = [*container, *container.values()], [*old, *old.values()]
    return len(container) == len(old) and all(map(operator.is_, container, old))


def _item(name: str, key: Any) -> str:
    return f"{name}{key}" if name.endswith(".") else f"{name}[{key!r}]"


def _is_users(value: Any) -> bool:
    if isinstance(value, qml.operation.Operator):
        return False  # It fills caches of its own as it is used.
    return type(value) is types.SimpleNamespace or not session.is_library(type(value).__module__)


def _names(code: types.CodeType) -> set[str]:
    """The globals and attributes that some code mentions."""
    inner = (_names(const) for const in code.co_consts if isinstance(const, types.CodeType))
    return set(code.co_names).union(*inner)
