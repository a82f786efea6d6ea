"""Python functions whose results a compiled program uses."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._base.errors import DifferentiableCompileError, located, user_site
from ketjit._base.wrappers import Function, require_callable, wraps
from ketjit._callbacks.host import host_call, is_array, is_plain_call, separate


def pure_callback(fn: Function | None = None, result_type: Any = None) -> Function:
    """Returns a function that calls `fn` in Python at run time, and gives its result.

    `fn` must have no side effects, since a call may be dropped or repeated. To differentiate it,
    give the returned function both rules, which are traced and may use other callbacks:
    `.fwd(rule)`, where `rule(*args)` returns `(result, residuals)`, and `.bwd(rule)`, where
    `rule(residuals, cotangent)` returns a tuple with a cotangent for each argument, or the bare
    cotangent of a single one. Outside any trace, the returned function just calls `fn`. If it was
    given a JAX array, the numbers of the result become JAX arrays.

    Args:
        fn: any Python function. Without it, returns a decorator.
        result_type: a pytree of types such as `float`, of `jax.ShapeDtypeStruct`s or of example
            arrays. The default is the return annotation of `fn`.
    """
    if fn is None:
        return functools.partial(pure_callback, result_type=result_type)
    require_callable("pure_callback", fn)
    return PureCallback(fn, result_type)


def accelerate(fn: Function | None = None, *, dev: Any = None) -> Function:
    """Returns `fn`, since XLA already compiles all JAX code. `dev` is ignored."""
    if fn is None:
        return accelerate
    require_callable("accelerate", fn)
    return fn


def _as_jax_array(leaf: Any) -> Any:
    is_numeric = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "biufc"
    return jnp.asarray(leaf) if is_numeric or isinstance(leaf, int | float | complex) else leaf


class PureCallback:
    """What `pure_callback` returns."""

    def __init__(self, fn: Function, result_type: Any) -> None:
        wraps(fn)(self)
        self._fn = fn
        self._name = getattr(fn, "__name__", type(fn).__name__)
        self._results = self._shapes(self._annotation() if result_type is None else result_type)
        self._forward: Function | None = None
        self._backward: Function | None = None

    def fwd(self, rule: Function) -> Function:
        """Sets the forward rule of the derivative."""
        require_callable("pure_callback.fwd", rule)
        self._forward = rule
        return rule

    def bwd(self, rule: Function) -> Function:
        """Sets the backward rule of the derivative."""
        require_callable("pure_callback.bwd", rule)
        self._backward = rule
        return rule

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_plain_call():
            result = self._fn(*args, **kwargs)
            if not any(isinstance(x, jax.Array) for x in jax.tree.leaves((args, kwargs))):
                return result
            return jax.tree.map(_as_jax_array, result)
        if kwargs:
            bound = inspect.signature(self._fn).bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        if self._forward and self._backward:
            return self._with_rules(self._forward, self._backward, args, kwargs)
        if not any(jnp.issubdtype(x.dtype, jnp.inexact) for x in jax.tree.leaves(self._results)):
            # Integers are constant wherever they have a derivative.
            arrays, rebuild = separate((args, kwargs))
            return self._call(*rebuild(jax.lax.stop_gradient(arrays)))
        missing = " and ".join(
            name for name, rule in ((".fwd", self._forward), (".bwd", self._backward)) if not rule
        )
        remedy = f"it lacks {missing}. Give it both rules, or use stop_gradient or method='fd'"
        return self._call(*self._constant((args, kwargs), remedy))

    def _call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        run = functools.update_wrapper(functools.partial(self._run), self._fn, updated=())
        return host_call(run, args, kwargs, kind="pure", results=self._results)

    def _with_rules(
        self, forward: Function, backward: Function, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        # Strings and the like cannot pass through JAX, so the rules close over their arguments.
        moving = [i for i, arg in enumerate(args) if all(map(is_array, jax.tree.leaves(arg)))]
        fixed, kwargs = self._constant(
            ({i: arg for i, arg in enumerate(args) if i not in moving}, kwargs),
            "its rules cover only positional arguments that hold nothing but numbers",
        )
        count, trees = len(args), list(map(jax.tree.structure, args))

        def merge(values: Sequence[Any]) -> list[Any]:
            given = {**fixed, **dict(zip(moving, values))}
            return [given[index] for index in range(count)]

        def pull(residuals: Any, cotangent: Any) -> tuple[Any, ...]:
            pulled = backward(residuals, cotangent)
            if [jax.tree.structure(pulled)] == trees:
                pulled = (pulled,)
            if not isinstance(pulled, tuple | list) or len(pulled) != count:
                raise TypeError(
                    f"pure_callback: the .bwd rule of {self._name} must return a tuple with one "
                    f"cotangent for each of its {count} arguments, but it returned "
                    f"{jax.tree.structure(pulled)}."
                )
            return tuple(pulled[index] for index in moving)

        call = jax.custom_vjp(lambda *values: self._call(merge(values), kwargs))
        call.defvjp(lambda *values: forward(*merge(values), **kwargs), pull)
        return call(*(args[index] for index in moving))

    def _constant(self, tree: Any, reason: str) -> Any:
        """The same values, of which a derivative is an error."""
        arrays, rebuild = separate(tree)
        site = user_site()
        guard = jax.custom_jvp(lambda array: array)

        @guard.defjvp
        def refuse(primals: Any, tangents: Any) -> Any:
            message = f"The pure_callback {self._name} has no derivative: {reason}."
            raise DifferentiableCompileError(located(message, site))

        return rebuild([guard(x) if jnp.issubdtype(x.dtype, jnp.inexact) else x for x in arrays])

    def _annotation(self) -> Any:
        try:
            annotation = inspect.signature(self._fn).return_annotation
        except ValueError:
            annotation = None
        if isinstance(annotation, str):
            annotation = eval(annotation, getattr(inspect.unwrap(self._fn), "__globals__", {}))
        if annotation is None or annotation is inspect.Signature.empty:
            raise TypeError(
                f"pure_callback: {self._name} needs a result_type or a return annotation. "
                "For a function that returns nothing, use debug.callback."
            )
        return annotation

    def _shapes(self, result_type: Any) -> Any:
        def shape(leaf: Any) -> Any:
            if typing.get_origin(leaf) is tuple:
                return self._shapes(typing.get_args(leaf))
            if not isinstance(leaf, type) and hasattr(leaf, "shape") and hasattr(leaf, "dtype"):
                return jax.ShapeDtypeStruct(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype))
            if is_array(leaf) or isinstance(leaf, type | np.dtype):
                dtype = np.result_type(leaf)
                if dtype.kind in "biufc":
                    return jax.ShapeDtypeStruct((), jax.dtypes.canonicalize_dtype(dtype))
            raise TypeError(
                f"pure_callback: the result type {leaf!r} of {self._name} gives no shape and "
                "dtype. Use a type such as float, or a jax.ShapeDtypeStruct."
            )

        return jax.tree.map(shape, result_type)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        """Runs at run time, and holds the result to its declared type."""
        result = self._fn(*args, **kwargs)
        declared, tree = jax.tree.flatten_with_path(self._results)
        try:
            leaves = tree.flatten_up_to(result)
        except ValueError:
            raise TypeError(
                f"pure_callback: {self._name} returned {jax.tree.structure(result)}, "
                f"but its result type is {tree}."
            ) from None
        arrays = []
        for (path, wanted), array in zip(declared, map(np.asarray, leaves)):
            castable = np.can_cast(array.dtype, wanted.dtype, "same_kind")
            if array.shape != wanted.shape or not castable:
                place = f" at {jax.tree_util.keystr(path)}" if path else ""
                raise TypeError(
                    f"pure_callback: {self._name} returned {array.dtype}{list(array.shape)}"
                    f"{place}, but its result type is {wanted.dtype}{list(wanted.shape)}."
                )
            arrays.append(array.astype(wanted.dtype))
        return tree.unflatten(arrays)
