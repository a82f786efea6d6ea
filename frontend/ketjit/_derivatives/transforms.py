"""The public derivative transforms."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

from ketjit._base.wrappers import Function, require_callable, wraps
from ketjit._derivatives import checks, sparse
from ketjit._derivatives.argnums import Argnums, normalise
from ketjit._derivatives.differences import Differences
from ketjit._derivatives.exact import Exact
from ketjit._derivatives.flat import Arrays, FlatCall, FlatResult
from ketjit._derivatives.structure import nest

Method = Exact | Differences


def grad(
    fn: Function | None = None,
    *,
    method: str | None = None,
    h: float | None = None,
    argnums: Argnums = None,
    has_aux: bool = False,
) -> Function:
    """Returns a function that gives the gradient of `fn`, whose result is a real scalar.

    Args:
        fn: any function of pytrees, a QNode or a `QJIT`. Without it, returns a decorator.
        method: `"auto"`, the default, uses each QNode's `diff_method` and JAX for the rest.
            `"fd"` takes central differences of the whole function.
        h: the step of `"fd"`. The default suits the precision of the function.
        argnums: the positional arguments to differentiate. An int (`None` means 0) gives that
            argument's bare tree, and any other iterable gives a tuple in the order asked.
        has_aux: whether `fn` returns `(result, aux)`. The function then gives `(gradient, aux)`.
    """

    def derive(rule: Method, call: FlatCall) -> Any:
        gradient, outcome = _gradient(rule, call)
        return (gradient, outcome.aux) if has_aux else gradient

    return _transform("grad", derive, fn, method, h, argnums, has_aux)


def value_and_grad(
    fn: Function | None = None,
    *,
    method: str | None = None,
    h: float | None = None,
    argnums: Argnums = None,
    has_aux: bool = False,
) -> Function:
    """Like `grad`, but gives `(value, gradient)`, or `((value, aux), gradient)` with `has_aux`."""

    def derive(rule: Method, call: FlatCall) -> Any:
        gradient, outcome = _gradient(rule, call)
        value = _value(call, outcome)
        return ((value, outcome.aux) if has_aux else value), gradient

    return _transform("value_and_grad", derive, fn, method, h, argnums, has_aux)


def jacobian(
    fn: Function | None = None,
    *,
    method: str | None = None,
    h: float | None = None,
    argnums: Argnums = None,
    has_aux: bool = False,
) -> Function:
    """Like `grad`, for any pytree of results.

    The result's tree is outside, and the argument's tree is inside each of its leaves. A leaf has
    the shape `result.shape + argument.shape`.
    """

    def derive(rule: Method, call: FlatCall) -> Any:
        blocks, outcome = rule.jacobian(checks.with_jacobian(call), call.inputs)
        derivative = _structured(outcome.results.tree, call, blocks)
        return (derivative, outcome.aux) if has_aux else derivative

    return _transform("jacobian", derive, fn, method, h, argnums, has_aux)


def hessian(
    fn: Function | None = None,
    *,
    method: str | None = None,
    h: float | None = None,
    argnums: Argnums = None,
    has_aux: bool = False,
) -> Function:
    """Like `jacobian`, for second derivatives: the argument's tree and shape appear twice."""

    def derive(rule: Method, call: FlatCall) -> Any:
        blocks, outcome = rule.hessian(checks.with_jacobian(call, order=2), call.inputs)
        derivative = _structured(outcome.results.tree.compose(call.arguments.tree), call, blocks)
        return (derivative, outcome.aux) if has_aux else derivative

    return _transform("hessian", derive, fn, method, h, argnums, has_aux)


def jvp(
    f: Function,
    params: Sequence[Any],
    tangents: Sequence[Any],
    *,
    method: str | None = None,
    h: float | None = None,
    argnums: Argnums = None,
) -> tuple[Any, Any]:
    """Returns `f(*params)` and its derivative along `tangents`, in the same structure.

    `tangents` is a list or a tuple with one entry for each differentiated argument. The other
    parameters are those of `grad`.
    """
    rule, call = _method("jvp", method, h), _call("jvp", f, params, argnums)
    pushed, outcome = rule.jvp(call, call.inputs, checks.tangents(call, tangents))
    return _value(call, outcome), outcome.results.rebuild(pushed)


def vjp(
    f: Function,
    params: Sequence[Any],
    cotangents: Any,
    *,
    method: str | None = None,
    h: float | None = None,
    argnums: Argnums = None,
) -> tuple[Any, Any]:
    """Returns `f(*params)` and the pullback of `cotangents`, in the structure of a gradient.

    `cotangents` has the result's structure, or is the flat list of its leaves. The other
    parameters are those of `grad`.
    """
    rule, call = _method("vjp", method, h), _call("vjp", f, params, argnums)

    def fitted(outputs: Arrays, outcome: FlatResult) -> Arrays:
        return checks.cotangents(outcome.results, outputs, cotangents)

    pulled, outcome = rule.vjp(call, call.inputs, fitted)
    return _value(call, outcome), call.arguments.rebuild(pulled)


def _gradient(rule: Method, call: FlatCall) -> tuple[Any, FlatResult]:
    blocks, outcome = rule.gradient(checks.with_gradient(call), call.inputs)
    return _structured(outcome.results.tree, call, blocks), outcome


def _structured(outer: Any, call: FlatCall, blocks: Arrays) -> Any:
    leaves = call.arguments.leaves * outer.num_leaves
    return nest(outer, call.arguments.tree, map(sparse.with_values, leaves, blocks))


def _value(call: FlatCall, outcome: FlatResult) -> Any:
    results = outcome.results
    return results.rebuild(results.arrays(call.transform))


def _method(name: str, method: str | None, h: float | None) -> Method:
    if h is not None:
        if isinstance(h, bool) or not isinstance(h, numbers.Real):
            raise TypeError(f"{name}: h must be a real number, but got {h!r}.")
        if not 0 < h < math.inf:
            raise ValueError(f"{name}: h must be positive and finite, but got {h!r}.")
    if method is None or method == "auto":
        return Exact()
    if method == "fd":
        return Differences(None if h is None else float(h))
    raise ValueError(
        f"{name}: method must be 'auto' or 'fd', but got {method!r}. "
        "A QNode's own method is its diff_method."
    )


def _call(name: str, fn: Function, params: Sequence[Any], argnums: Argnums) -> FlatCall:
    require_callable(name, fn)
    if not isinstance(params, list | tuple):
        raise TypeError(
            f"{name}: params must be a list or a tuple with one entry for each argument, "
            f"but got {type(params).__name__}."
        )
    return FlatCall(name, fn, params, {}, normalise(name, argnums))


def _transform(
    name: str,
    derive: Callable[[Method, FlatCall], Any],
    fn: Function | None,
    method: str | None,
    h: float | None,
    argnums: Argnums,
    has_aux: bool,
) -> Function:
    rule, selection = _method(name, method, h), normalise(name, argnums)
    if fn is None:
        return functools.partial(
            _transform, name, derive, method=method, h=h, argnums=selection, has_aux=has_aux
        )
    require_callable(name, fn)

    @wraps(fn)
    def derivative(*args: Any, **kwargs: Any) -> Any:
        return derive(rule, FlatCall(name, fn, args, kwargs, selection, has_aux))

    return derivative
