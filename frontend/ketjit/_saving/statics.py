"""Text for the values that a program was compiled for, by which another process can know them.

A file holds such texts, so each value must keep its text in later releases.
"""

from __future__ import annotations

import ast
import dataclasses
import enum
import functools
import hashlib
import os
import types
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from ketjit._base.errors import is_library
from ketjit._base.jaxpr_tools import is_traced
from ketjit._compat import code_terms

_LONGEST = 200  # A longer text is cut, and ends in a digest of all of it.
_PLAIN = bool, int, float, complex, str, bytes, type(None)


def is_literal(value: object) -> bool:
    """Whether `ast.literal_eval` makes this value of its text."""
    if type(value) in (tuple, list):
        assert isinstance(value, tuple | list)
        return all(map(is_literal, value))
    try:
        return type(value) in _PLAIN and ast.literal_eval(repr(value)) == value
    except ValueError:  # Infinities and NaN.
        return False


def text_of(value: object) -> str:
    """A literal is itself. Code goes by its name and what it holds, and an object by its fields.

    No module is named, since a script's `__main__` has another name when it is imported.
    """
    value = _unwrapped(value)
    return repr(value) if is_literal(value) else _Describer().text(value)


def _unwrapped(x: object) -> object:
    if not isinstance(x, np.ndarray | np.generic | jax.Array) or is_traced(x):
        return x
    is_number = not x.shape and isinstance(x.dtype, np.dtype)
    return x.tolist() if is_number or x.dtype == object else x


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


class _Describer:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, str]] = {}  # It keeps each object, and so its id.

    def text(self, x: object) -> str:
        x = _unwrapped(x)
        if type(x) is float and x.is_integer():  # Some closures convert theirs at the first call.
            return repr(int(x))
        if type(x) in _PLAIN or isinstance(x, np.dtype | range | slice):
            return repr(x)
        if id(x) not in self._seen:
            self._seen[id(x)] = x, "..."
            text = self._compound(x)
            if len(text) > _LONGEST:
                text = f"{text[: _LONGEST // 2]}...{_digest(ascii(text).encode())}"
            self._seen[id(x)] = x, text
        return self._seen[id(x)][1]

    def _named(self, name: str, *parts: object) -> str:
        return f"{name}({', '.join(map(self.text, parts))})" if parts else name

    def _compound(self, x: object) -> str:
        kind = type(x).__name__
        if isinstance(x, enum.Enum):
            return f"{kind}.{x.name}"
        if isinstance(x, np.ndarray | jax.Array):
            if is_traced(x):
                return f"a traced {x.dtype}{list(x.shape)}"
            is_key = jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)
            data = np.asarray(jax.random.key_data(x) if is_key else x).tobytes()
            return f"{x.dtype}{list(x.shape)}:{_digest(data)}"
        if isinstance(x, str | os.PathLike):
            return self._named(kind, str(x))
        if isinstance(x, Sequence):
            return self._named(kind, *x)
        if isinstance(x, set | frozenset):
            return f"{{{', '.join(sorted(map(self.text, x)))}}}"
        if isinstance(x, Mapping):
            entries = sorted(f"{self.text(key)}: {self.text(value)}" for key, value in x.items())
            return f"{{{', '.join(entries)}}}"
        if isinstance(x, functools.partial):
            return self._named(kind, x.func, x.args, x.keywords)
        if isinstance(x, types.MethodType):
            return self._named(x.__name__, x.__self__)
        if isinstance(x, types.FunctionType):
            return self._named(x.__name__, *_held_by(x))
        if isinstance(name := getattr(x, "__name__", None), str):
            return name
        return self._named(kind, _fields_of(x))


def _held_by(function: types.FunctionType) -> list[object]:
    """The values that tell apart the functions which one piece of code makes."""
    is_inner = "<" in function.__qualname__
    if is_library(function.__module__ or "") and not is_inner:
        return []  # Its decorators change with releases.
    held = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    if is_inner:
        held += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    is_nameless = function.__name__ == "<lambda>"
    return [code_terms.terms_of(function.__code__), *held] if is_nameless else held


def _fields_of(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {x.name: getattr(value, x.name, None) for x in dataclasses.fields(value)}
    if isinstance(value, jax.tree_util.PyTreeDef):
        return value.node_data(), value.children()
    if flat := jax.tree_util.default_registry.flatten_one_level(value):  # That omits its caches.
        return list(flat[0]), flat[1]
    if state := object.__getstate__(value):
        return state
    return {} if " at 0x" in repr(value) else repr(value)
