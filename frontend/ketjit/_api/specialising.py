"""`jax.jit`, but each argument that cannot be traced is static by itself."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from ketjit._api import bridges, layouts, signatures
from ketjit._api.bridges.programs import Programs, Untraceable, finished
from ketjit._api.constants import Constant
from ketjit._api.layouts import PLAIN_TYPES, Layout
from ketjit._base.errors import CompileError, NeedsTruth, NeedsValue, warn
from ketjit._base.wrappers import Function

_T = TypeVar("_T")
_flatten = jax.tree_util.default_registry.flatten

_OFTEN = 8  # So many compilations for values that the user did not declare static draw a warning.
_MOST_TRIALS = 24  # The traces spent on finding which integers can stay traced.


class Specialiser:
    """`on_trace` is told of each trace. With `shapes_vary`, new shapes can draw the warning."""

    def __init__(
        self,
        fn: Function,
        name: str,
        static: signatures.Static,
        on_trace: Callable[[signatures.Signature], None],
        shapes_vary: bool,
    ) -> None:
        def flat(layout: Layout, *arrays: Any) -> Any:
            try:
                args, kwargs = layout.rebuild(arrays)
                result = layouts.packed(fn(*args, **kwargs), layout)
            except Exception as error:
                raise Untraceable(error) from None
            on_trace(signatures.Signature(layout, arrays))
            return result

        flat.__name__ = flat.__qualname__ = self._name = name
        self.flat = jax.jit(flat, static_argnums=0)
        self._programs = Programs(self.flat)
        self._static, self._shapes_vary = static, shapes_vary
        self._fixed: dict[Any, frozenset[int]] = {}  # For each pytree, the scalars to keep static.
        self._variants: set[tuple[Hashable, Hashable]] = set()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return layouts.unpacked(self._specialised(self._call, args, kwargs))

    def trace(self, /, *args: Any, **kwargs: Any) -> Any:
        """As `trace` of a jitted function, whose arguments are the arrays among these."""
        return self._specialised(self._trace, args, kwargs)

    def detached(self, /, *args: Any, **kwargs: Any) -> Any:
        """The arrays that a call gives, whichever framework the arguments belong to."""

        def call(layout: Layout, arrays: Sequence[Any]) -> Any:
            return self.flat(layout, *map(bridges.without_framework, arrays))

        return self._specialised(call, args, kwargs)

    def static_leaves(self, args: Any, kwargs: Any) -> list[bool]:
        """Whether each leaf of `(args, kwargs)` is a constant of their compilation."""

        def flags(layout: Layout, arrays: Sequence[Any]) -> list[bool]:
            self._trace(layout, arrays)
            constants, found = dict(layout.constants), []
            for k in range(layout.tree.num_leaves):
                found += (
                    [True] * len(_flatten(constants[k].value)[0]) if k in constants else [False]
                )
            return found

        return self._specialised(flags, args, kwargs)

    def clear_cache(self) -> None:
        for jitted in (self.flat, self._programs.value, self._programs.forward):
            jitted.clear_cache()

    def _call(self, layout: Layout, arrays: Sequence[Any]) -> Any:
        if PLAIN_TYPES.issuperset(map(type, arrays)):
            result = finished(self.flat, layout, *arrays)
        else:
            result = bridges.call(self._programs, layout, arrays)
        if (layout.constants or self._shapes_vary) and len(self._variants) < _OFTEN:
            self._count(layout, arrays)
        return result

    def _trace(self, layout: Layout, arrays: Sequence[Any]) -> Any:
        return self.flat.trace(layout, *map(bridges.without_framework, arrays))

    def _specialised(
        self, action: Callable[[Layout, Sequence[Any]], _T], args: Any, kwargs: Any
    ) -> _T:
        given = self._static.marked(args, kwargs) if self._static else (args, kwargs)
        leaves, tree = _flatten(given)
        is_plain = PLAIN_TYPES.issuperset(map(type, leaves))
        if not is_plain and any(map(bridges.is_container, leaves)):
            leaves, tree = _flatten(jax.tree.map(bridges.opened, given))
        fixed = self._fixed.get(tree, frozenset()) if self._fixed else frozenset()
        try:
            if is_plain and not fixed:
                return action(Layout(tree), leaves)
            return action(*layouts.split(tree, leaves, fixed))
        except Untraceable as failure:
            error = failure.error
        self._fixed[tree] = fixed = self._search(tree, leaves, fixed, error)
        return action(*layouts.split(tree, leaves, fixed))

    def _search(
        self, tree: Any, leaves: Sequence[Any], fixed: frozenset[int], error: Exception
    ) -> frozenset[int]:
        """The fewest scalars whose values let the function be traced.

        Only trying tells: libraries ask for a value in many ways, and some by `isinstance`.
        """
        if isinstance(error, CompileError) and not isinstance(error, NeedsValue):
            raise error
        settings = layouts.settings_of_layers(tree, leaves) - fixed
        fixed |= settings
        integers = [
            k for k, x in enumerate(leaves) if k not in fixed and layouts.is_known_integer(x)
        ]
        steers = integers and isinstance(error, NeedsTruth)
        if steers and not self._has_size(tree, leaves, fixed, integers):
            integers = [k for k in integers if np.asarray(leaves[k]).dtype.kind == "b"]
        if not integers and not settings:
            raise error
        trials, errors = itertools.count(), []

        def suffices(chosen: Sequence[int]) -> bool:
            if next(trials) >= _MOST_TRIALS or not (chosen or settings):
                return False
            try:
                self._trace(*layouts.split(tree, leaves, fixed.union(chosen)))
            except Untraceable as failure:
                errors.append(failure.error)
                return False
            return True

        if not suffices(integers):
            # Another integer may be used in a way that only an array allows.
            is_other = isinstance(errors[0], AttributeError | ArithmeticError) and len(integers) > 1
            places = integers if is_other else []
            alone, all_but = ([k] for k in places), ([x for x in places if x != k] for k in places)
            integers = next(filter(suffices, itertools.chain(alone, all_but)), [])
            if not integers:
                raise errors[0]
        pending = [integers] if integers else []
        while pending:
            part = pending.pop(0)
            if suffices(rest := sorted(set(integers).difference(part))):
                integers = rest
            elif half := len(part) // 2:
                pending += [part[:half], part[half:]]
        return fixed.union(integers)

    def _has_size(
        self, tree: Any, leaves: Sequence[Any], fixed: frozenset[int], integers: Sequence[int]
    ) -> bool:
        """Whether an integer does more than steer branches, which `cond` does without it."""
        uses = []

        class Watched(np.ndarray):
            def __index__(self) -> int:
                uses.append(self)
                return super().__index__()

        given = {k: Constant(np.asarray(leaves[k]).view(Watched)) for k in integers}
        try:
            self._trace(*layouts.split(tree, [given.get(*x) for x in enumerate(leaves)], fixed))
        except Untraceable as failure:
            return not isinstance(failure.error, NeedsTruth)
        return bool(uses)

    def _count(self, layout: Layout, arrays: Sequence[Any]) -> None:
        found = tuple(constant for _, constant in layout.constants if not constant.declared)
        shapes = tuple(getattr(x, "shape", ()) for x in arrays) if self._shapes_vary else ()
        self._variants.add((found, shapes))
        if len(self._variants) < _OFTEN:
            return
        if len({shapes for _, shapes in self._variants}) > _OFTEN // 2:
            cause, remedy = "shapes of its arguments", "Pad the arrays to a few sizes."
        else:
            cause = "values of arguments that are no arrays, or that decide a shape, shots or wires"
            remedy = "Reuse a few values, or name the argument in static_argnums if this is meant."
        warn(f"{self._name} has been compiled {_OFTEN} times, for different {cause}. {remedy}")
