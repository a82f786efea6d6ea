"""What both bridges run: a compiled function and its derivatives, on flat lists of NumPy arrays."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._base import faults
from ketjit._base.jaxpr_tools import is_inexact
from ketjit._base.wrappers import Function
from ketjit._compat import jax_internals
from ketjit._primitives import host

_flatten = jax.tree_util.default_registry.flatten


class Untraceable(Exception):
    """Carries an error of the user's function out of `jax.jit`, apart from all other errors."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


def finished(jitted: Function, *args: Any) -> Any:
    """Waits for the result, so that a fault is an exception of this call, not of a later line."""
    try:
        result = host.call(jitted, args, {})
        for leaf in _flatten(result)[0]:
            if type(leaf) is jax_internals.Array:
                leaf.block_until_ready()
        return result
    except (TypeError, ValueError, jax.errors.JaxRuntimeError) as error:
        faults.translate(error)
        raise


class Pull(NamedTuple):
    """The VJP. It takes the arguments, then a cotangent for each result that has one."""

    count_of_arguments: int
    moving: tuple[int, ...]

    def of(self, fn: Function) -> Function:
        def pulled(*arrays: Any) -> list[Any]:
            count = self.count_of_arguments
            _, pull = _linearise(fn, self.moving, arrays[:count])
            return pull(list(arrays[count:]))[0]

        return pulled


class Push(NamedTuple):
    """The JVP. It takes the arguments, then a tangent for each one that is `moving`."""

    count_of_arguments: int
    moving: tuple[int, ...]

    def of(self, fn: Function) -> Function:
        def pushed(*arrays: Any) -> list[Any]:
            given, tangents = arrays[: self.count_of_arguments], arrays[self.count_of_arguments :]
            values = [given[k] for k in self.moving]
            of_moving = _of_moving(fn, self.moving, given)
            return jax.jvp(of_moving, [values], [list(tangents)], has_aux=True)[1]

        return pushed


class Map(NamedTuple):
    axes: tuple[int | None, ...]

    def of(self, fn: Function) -> Function:
        return jax.vmap(fn, self.axes)


Step = Pull | Push | Map
Steps = tuple[Step, ...]


def _of_moving(fn: Function, moving: Sequence[int], arrays: Sequence[Any]) -> Function:
    """It gives the results that have a derivative, and the whole result."""

    def of_moving(values: list[Any]) -> tuple[list[Any], Any]:
        given = dict(zip(moving, values))
        result = fn(*(given.get(k, x) for k, x in enumerate(arrays)))
        return list(filter(is_inexact, map(jnp.asarray, jax.tree.leaves(result)))), result

    return of_moving


def _linearise(fn: Function, moving: Sequence[int], arrays: Sequence[Any]) -> tuple[Any, Any]:
    values = [arrays[k] for k in moving]
    _, pull, result = jax.vjp(_of_moving(fn, moving, arrays), values, has_aux=True)
    return result, pull


class Programs:
    """The compilations that are made from one jitted function of a layout and arrays."""

    def __init__(self, function: Function) -> None:
        def derived(layout: Hashable, steps: Steps) -> Function:
            plain: Function = functools.partial(function, layout)
            return functools.reduce(lambda fn, step: step.of(fn), steps, plain)

        def value(layout: Hashable, steps: Steps, *arrays: Any) -> Any:
            return derived(layout, steps)(*arrays)

        def forward(layout: Hashable, steps: Steps, moving: Sequence[int], *arrays: Any) -> Any:
            return _linearise(derived(layout, steps), moving, arrays)

        def backward(pull: Callable[[list[Any]], Any], cotangents: list[Any]) -> Any:
            return pull(cotangents)[0]

        self.function = function
        self.value = jax.jit(value, static_argnums=(0, 1))
        self.forward = jax.jit(forward, static_argnums=(0, 1, 2))
        self.backward = jax.jit(backward)
        self.without_derivative: set[Hashable] = set()


class Route(NamedTuple):
    """The function for one layout, or what some steps make of it."""

    programs: Programs
    layout: Hashable
    steps: Steps = ()

    def then(self, step: Step) -> Route:
        return self._replace(steps=(*self.steps, step))


class _Results(NamedTuple):
    """Random keys stay JAX's, since no other framework has their type."""

    tree: jax.tree_util.PyTreeDef
    keys: dict[int, jax.Array]


class Run:
    """One call. If some arguments are `moving`, it keeps what their gradients need."""

    def __init__(self, route: Route, moving: Sequence[int]) -> None:
        self.route, self.moving = route, tuple(moving)
        self.results: _Results | None = None
        self._pull: Any = None

    def forward(self, arrays: Sequence[Any]) -> list[np.ndarray]:
        leaves, tree = _flatten(self._result(arrays))
        keys = {k: x for k, x in enumerate(leaves) if not isinstance(x.dtype, np.dtype)}
        self.results = _Results(tree, keys)
        return [np.array(x) for k, x in enumerate(leaves) if k not in keys]

    def rebuild(self, tensors: Sequence[Any]) -> Any:
        """The result, from the framework's form of what `forward` gave."""
        assert self.results is not None
        leaves = list(tensors)
        for place, key in self.results.keys.items():
            leaves.insert(place, key)
        return self.results.tree.unflatten(leaves)

    def _result(self, arrays: Sequence[Any]) -> Any:
        programs, layout, steps = self.route
        key = layout, steps, self.moving
        # A value needs no derivative. If there is none, the backward pass will say why.
        if self.moving and key not in programs.without_derivative:
            try:
                with contextlib.suppress(jax.errors.JaxRuntimeError):
                    result, self._pull = finished(programs.forward, *key, *arrays)
                    return result
            except Untraceable:
                raise
            except Exception:
                programs.without_derivative.add(key)
        if steps:
            return finished(programs.value, layout, steps, *arrays)
        return finished(programs.function, layout, *arrays)

    def can_pull(self, moving: Sequence[int]) -> bool:
        return self._pull is not None and tuple(moving) == self.moving

    def pull(self, cotangents: list[np.ndarray]) -> list[np.ndarray]:
        return list(map(np.array, finished(self.route.programs.backward, self._pull, cotangents)))
