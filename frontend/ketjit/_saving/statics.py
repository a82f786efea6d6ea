"""Text for the values that a program was compiled for, by which another process can know them."""

from __future__ import annotations

import ast
import dataclasses
import enum
import functools
import hashlib
import types
from collections.abc import Mapping

import jax
import numpy as np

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
    if is_literal(value):
        return repr(value)
    entered: list[object] = []

    def named(name: str, *parts: object) -> str:
        return f"{name}({', '.join(map(describe, parts))})" if parts else name

    def describe(x: object) -> str:
        if type(x) in _PLAIN or isinstance(x, np.generic | np.dtype):
            return repr(x.item() if isinstance(x, np.generic) else x)
        if any(x is outer for outer in entered):
            return "..."
        entered.append(x)
        try:
            return compound(x)
        finally:
            entered.pop()

    def compound(x: object) -> str:
        kind = type(x).__name__
        if isinstance(x, enum.Enum):
            return f"{kind}.{x.name}"
        if isinstance(x, np.ndarray | jax.Array):
            is_key = jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)
            entries = np.asarray(jax.random.key_data(x) if is_key else x).tobytes()
            return f"{x.dtype}{list(x.shape)}:{hashlib.sha256(entries).hexdigest()[:16]}"
        if isinstance(x, tuple | list):
            return named(kind, *x)
        if isinstance(x, set | frozenset | Mapping):
            members = x.items() if isinstance(x, Mapping) else x
            return f"{{{', '.join(sorted(map(describe, members)))}}}"
        if isinstance(x, functools.partial):
            return named(kind, x.func, x.args, x.keywords)
        if isinstance(x, types.MethodType):
            return named(x.__name__, x.__self__)
        if isinstance(x, types.FunctionType):
            return named(x.__name__, *_held_by(x))
        if isinstance(name := getattr(x, "__name__", None), str):
            return name
        return named(kind, _fields_of(x))

    return describe(value)


def _held_by(function: types.FunctionType) -> list[object]:
    held = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    if function.__name__ != "<lambda>":
        return held
    code = function.__code__
    return [code.co_names, [x for x in code.co_consts if is_literal(x) and x is not None], *held]


def _fields_of(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {x.name: getattr(value, x.name, None) for x in dataclasses.fields(value)}
    if isinstance(value, jax.tree_util.PyTreeDef):
        return value.node_data(), value.children()
    return object.__getstate__(value) or (repr(value) if isinstance(value, range | slice) else {})
