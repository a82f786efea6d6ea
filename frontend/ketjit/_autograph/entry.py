"""The ways into AutoGraph, and out of it."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from types import FunctionType
from typing import Any

import jax

from ketjit._autograph import conversion, session
from ketjit._autograph.running.heap import Heap
from ketjit._base.errors import CompileError
from ketjit._base.wrappers import Function, require_callable, wraps


def convert(fn: Function, include: Iterable[str] = ()) -> Function:
    """The function that `qjit(fn, autograph=True, autograph_include=include)` traces."""
    run = run_autograph(fn, *include)

    @wraps(fn)
    def traced(*args: Any, **kwargs: Any) -> Any:
        heap = Heap(fn, args, kwargs)
        with session.using(traced_python_value=False):
            try:
                # In a trace of its own, so that a failed attempt leaves no effects behind.
                return jax.jit(wraps(fn)(lambda: run(*args, **kwargs)), inline=True)()
            except (TypeError, IndexError, CompileError) as error:
                if not (session.current.traced_python_value and _wants_a_value(error)):
                    raise
        # What a loop computed from plain numbers may be needed as one, for instance as a shape.
        heap.restore()
        heap.rewind()
        with session.using(keep_python_values=True):
            return run(*args, **kwargs)

    return traced


def _wants_a_value(error: Exception) -> bool:
    return isinstance(error, CompileError) or "trace" in str(error).lower()


def run_autograph(fn: Function, *modules: str) -> Function:
    """Returns `fn` with AutoGraph applied to it and to the functions that it calls.

    Installed packages are left as they are, apart from the one that holds `fn` and the named
    `modules`. Outside `qjit` the result runs as plain Python.
    """
    require_callable("run_autograph", fn)
    if not all(isinstance(module, str) for module in modules):
        raise TypeError(f"AutoGraph takes the names of modules to include, but got {modules}.")
    home = (getattr(fn, "__module__", None) or "").partition(".")[0]
    included = (*modules, *([home] if isinstance(_innermost(fn), FunctionType) else []))

    @wraps(fn)
    def run(*args: Any, **kwargs: Any) -> Any:
        with session.using(included=(*session.current.included, *included), skipped=()):
            try:
                return conversion.converted(fn)(*args, **kwargs)
            except (jax.errors.JAXTypeError, CompileError) as error:
                for limitation in session.current.skipped:
                    error.add_note(limitation)
                raise

    return run


def autograph_source(fn: Function) -> str:
    """Returns the code into which AutoGraph turns a function, a QNode or a `QJIT`."""
    inner = _innermost(fn)
    if not isinstance(inner, FunctionType):
        raise TypeError(f"autograph_source: {fn!r} is not a Python function.")
    result = conversion.rewritten(inner)
    if result.code is None:
        raise CompileError(result.limitation)
    return result.source()


def _innermost(fn: Function) -> Any:
    inner = inspect.unwrap(getattr(fn, "user_function", fn))
    return getattr(inner, "__func__", inner)


class _Disabled:
    """Leaves Python as it is: in a `with disable_autograph:` block, or in a decorated function."""

    def __enter__(self) -> None:
        session.current.disabled += 1

    def __exit__(self, *exception: object) -> None:
        session.current.disabled -= 1

    def __call__(self, fn: Function) -> Function:
        require_callable("disable_autograph", fn)

        @wraps(fn)
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return fn(*args, **kwargs)

        return plain


disable_autograph = _Disabled()
