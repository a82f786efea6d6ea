"""The arguments of a compiled function: which are static, and what types they have."""

from __future__ import annotations

import contextlib
import inspect
import operator
import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._api.constants import Constant
from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.wrappers import Function
from ketjit._callbacks.host import is_array
from ketjit._compat.jax_frames import is_made_by_vmap

_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD


def plain_name(fn: Any) -> str:
    return re.sub(r"\W", "_", str(getattr(fn, "__name__", type(fn).__name__)), flags=re.ASCII)


def parameters_of(fn: Function) -> list[inspect.Parameter] | None:
    try:
        return list(inspect.signature(fn).parameters.values())
    except (TypeError, ValueError):
        return None


def positional_names(fn: Function) -> list[str]:
    return [p.name for p in parameters_of(fn) or () if p.kind in _POSITIONAL]


def bind_first(fn: Function, get: Callable[[], Any]) -> Function:
    """`fn` as a method of the object that `get` returns."""

    def method(*args: Any, **kwargs: Any) -> Any:
        return fn(get(), *args, **kwargs)

    method.__name__ = plain_name(fn)
    vars(method)["__wrapped__"] = fn  # AutoGraph finds the user's function by this.
    if parameters := parameters_of(fn):
        method.__signature__ = inspect.Signature(parameters[1:])  # type: ignore[attr-defined]
    return method


class Static:
    """The static arguments, by position and by name, however a call passes them."""

    def __init__(self, fn: Function, numbers: Any, names: Any) -> None:
        numbers = numbers if isinstance(numbers, Iterable) else () if numbers is None else [numbers]
        numbers = set(map(operator.index, numbers))
        names = {names} if isinstance(names, str) else set(names or ())
        parameters = parameters_of(fn)
        if parameters is not None:
            kinds = {p.kind for p in parameters}
            positional = [p.name for p in parameters if p.kind in _POSITIONAL]
            if inspect.Parameter.VAR_POSITIONAL not in kinds:
                if wrong := [k for k in numbers if not -len(positional) <= k < len(positional)]:
                    count = len(positional)
                    raise ValueError(
                        f"qjit: static_argnums has {wrong}, but there are {count} parameters."
                    )
                numbers = {k % len(positional) for k in numbers}
            unknown = names - {p.name for p in parameters}
            if unknown and inspect.Parameter.VAR_KEYWORD not in kinds:
                raise ValueError(
                    f"qjit: static_argnames has {sorted(unknown)}, which are no parameters."
                )
            numbers |= {k for k, name in enumerate(positional) if name in names}
            names |= {name for k, name in enumerate(positional) if k in numbers}
        self.numbers, self.names = tuple(sorted(numbers)), tuple(sorted(names))

    def __bool__(self) -> bool:
        return bool(self.numbers or self.names)

    def _positions(self, args: tuple[Any, ...]) -> set[int]:
        return {k % len(args) for k in self.numbers if -len(args) <= k < len(args)}

    def as_arrays(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """The arguments as `jax.jit` would pass them on, except that integers stay known."""

        def as_array(leaf: Any) -> Any:
            if isinstance(leaf, int | np.integer):
                return np.asarray(leaf)[()]
            return jnp.asarray(leaf) if is_array(leaf) else leaf

        def convert(tree: Any) -> Any:
            return jax.tree.map(as_array, tree, is_leaf=is_operator)

        def is_operator(node: Any) -> bool:
            return hasattr(node, "wires")  # A copy of one would be queued.

        static = self._positions(args)
        return (
            [x if k in static else convert(x) for k, x in enumerate(args)],
            {name: x if name in self.names else convert(x) for name, x in kwargs.items()},
        )

    def marked(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """The arguments, with each static one as a single leaf."""
        static = self._positions(args)
        return (
            [_declared(k, x) if k in static else x for k, x in enumerate(args)],
            {name: _declared(name, x) if name in self.names else x for name, x in kwargs.items()},
        )


def _declared(place: int | str, value: Any) -> Constant:
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            located(
                f"the static argument {place!r} is a {type(value).__name__}, which is not "
                "hashable. Pass a tuple or a frozen dataclass, or do not make it static."
            )
        ) from None
    return Constant(value, declared=True)


def _abstract(leaf: Any) -> Any:
    if not is_traced(leaf):
        return leaf
    return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, weak_type=leaf.weak_type)


class Signature:
    """The arguments of one trace, with types in the place of their tracers."""

    def __init__(self, layout: Hashable, arrays: Iterable[Any]) -> None:
        self.arguments = layout, *map(_abstract, arrays)


def _type_of(annotation: Any) -> Any:
    if annotation in (bool, int, float, complex):
        return _abstract_scalar(jax.typeof(annotation()))
    if isinstance(annotation, jax.ShapeDtypeStruct | jax.core.ShapedArray):
        return jax.ShapeDtypeStruct(annotation.shape, annotation.dtype)
    if isinstance(annotation, type):
        dtype = np.dtype(annotation)
        if dtype.kind in "biufc":
            return jax.ShapeDtypeStruct((), dtype)
    raise TypeError


def _abstract_scalar(aval: Any) -> Any:
    return jax.ShapeDtypeStruct((), aval.dtype, weak_type=aval.weak_type)


def _is_batched(fn: Function) -> bool:
    return is_made_by_vmap(fn) or getattr(fn, "_ketjit_batched", False) is True


def from_annotations(fn: Function) -> list[Any] | None:
    """The types of the arguments, if the function has some and annotations give them all."""
    with contextlib.suppress(Exception):  # An annotation that is a string may raise anything.
        if _is_batched(inspect.unwrap(fn, stop=_is_batched)):
            return None  # They describe one element of the batch.
        parameters = inspect.signature(fn, eval_str=True).parameters.values()
        if parameters and all(p.kind in _POSITIONAL and p.default is p.empty for p in parameters):
            return [jax.tree.map(_type_of, p.annotation) for p in parameters]
    return None
