"""Finds the user's functions inside a callable, and replaces them with rewritten ones."""

from __future__ import annotations

import copy
import functools
import importlib
import operator
import weakref
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import pennylane as qml

from ketjit._autograph import names, rewriting, session
from ketjit._compat.pennylane_internals import qnode_of_snapshots

_DEEPEST = 3  # `jax.grad(f)` reaches `f` through so many more closures.

# By file as well, since code objects from different files can be equal.
_rewritten: weakref.WeakKeyDictionary[CodeType, dict[str, rewriting.Rewritten]]
_rewritten = weakref.WeakKeyDictionary()


def converted(fn: Any) -> Any:
    """A callable like `fn` whose own code is rewritten. Anything else is returned as it is."""
    if isinstance(fn, FunctionType):
        return _wrapper(fn) if is_library_function(fn) else _function(fn)
    if isinstance(fn, MethodType):
        inner = converted(fn.__func__)
        return fn if inner is fn.__func__ else MethodType(inner, fn.__self__)
    if type(fn) is functools.partial:
        inner = converted(fn.func)
        return fn if inner is fn.func else functools.partial(inner, *fn.args, **fn.keywords)
    if isinstance(fn, type) or not callable(fn):
        return fn
    if isinstance(fn, qml.QNode) and not hasattr(fn, "user_function"):
        return _holder(fn, fn.func)
    if not session.is_library(type(fn).__module__):
        return converted(fn.__call__)
    # ketjit's own objects decide for themselves: a callback stays Python, a `QJIT` has an option.
    is_own = type(fn).__module__.startswith("ketjit.")
    return (
        fn
        if is_own and not hasattr(type(fn), "_converts_its_function")
        else _holder(fn, wrapped(fn))
    )


def is_library_function(fn: FunctionType) -> bool:
    # `__module__` would name the function that this one wraps.
    return session.is_library(fn.__globals__.get("__name__"))


def wrapped(fn: Any) -> Any:
    return getattr(fn, "__dict__", {}).get("__wrapped__", qnode_of_snapshots(fn))


def rewritten(fn: FunctionType) -> rewriting.Rewritten:
    code = fn.__code__
    versions = _rewritten.setdefault(code, {})
    if code.co_filename not in versions:
        versions[code.co_filename] = rewriting.rewrite(code, fn.__globals__)
    return versions[code.co_filename]


def _function(fn: FunctionType) -> FunctionType:
    if names.OPERATORS in fn.__code__.co_freevars:
        return fn
    result = rewritten(fn)
    if result.limitation and result.limitation not in session.current.skipped:
        session.current.skipped += (result.limitation,)
    if result.code is None:
        return fn
    # The operators convert what they call, so they import this module.
    operators = importlib.import_module("ketjit._autograph.running")
    cells = dict(zip(fn.__code__.co_freevars, fn.__closure__ or ()))
    cells[names.OPERATORS] = CellType(operators)
    return _like(fn, result.code, [cells[name] for name in result.code.co_freevars])


def _wrapper(fn: FunctionType) -> FunctionType:
    """A library's wrapper, such as `grad(f)` or `qml.adjoint(f)`, around the converted `f`."""
    inner = wrapped(fn)
    replacement = converted(inner)
    if replacement is inner:
        return fn

    def renewed(value: Any, depth: int) -> Any:
        if value is inner:
            return replacement
        if not (depth and isinstance(value, FunctionType) and is_library_function(value)):
            return value
        old = value.__closure__ or ()
        new = [renewed_cell(cell, depth - 1) for cell in old]
        return value if all(map(operator.is_, old, new)) else _like(value, value.__code__, new)

    def renewed_cell(cell: CellType, depth: int) -> CellType:
        try:
            held = cell.cell_contents
        except ValueError:
            return cell
        return cell if (new := renewed(held, depth)) is held else CellType(new)

    wrapper = _like(fn, fn.__code__, [renewed_cell(c, _DEEPEST) for c in fn.__closure__ or ()])
    wrapper.__dict__ = {**fn.__dict__, "__wrapped__": replacement}
    return wrapper


def _holder(holder: Any, inner: Any) -> Any:
    """The same for an object, such as a QNode, that keeps the function in an attribute."""
    replacement = converted(inner)
    attributes = [name for name, value in getattr(holder, "__dict__", {}).items() if value is inner]
    if replacement is inner or attributes == ["__wrapped__"]:
        return holder
    duplicate = copy.copy(holder)
    if duplicate is not holder:
        vars(duplicate).update(dict.fromkeys(attributes, replacement))
    return duplicate


def _like(fn: FunctionType, code: CodeType, cells: list[CellType]) -> FunctionType:
    twin = FunctionType(code, fn.__globals__, fn.__name__, fn.__defaults__, tuple(cells))
    for attribute in (*functools.WRAPPER_ASSIGNMENTS, "__kwdefaults__", "__dict__"):
        setattr(twin, attribute, getattr(fn, attribute))
    return twin


def as_argument(value: Any) -> Any:
    """Like `converted`, but a callable object of the user's may be data, and stays what it is."""
    if callable(value) and not session.is_library(type(value).__module__):
        return value
    return converted(value)
