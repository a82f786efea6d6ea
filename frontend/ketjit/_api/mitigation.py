"""Zero-noise extrapolation."""

from __future__ import annotations

import dataclasses
import functools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._api import bridges
from ketjit._api.qjit import qjit
from ketjit._base.errors import located
from ketjit._base.tracing_state import Fold, Options, current_options, tracing
from ketjit._base.wrappers import Function, require_callable, wraps
from ketjit._callbacks.host import is_plain_call


def mitigate_with_zne(
    fn: Function | None = None,
    *,
    scale_factors: Sequence[int],
    extrapolate: Function | None = None,
    extrapolate_kwargs: Mapping[str, Any] | None = None,
    folding: str = "global",
) -> Function:
    """Returns a function that runs `fn` with more noise, and extrapolates its results to none.

    Args:
        fn: a QNode, or a function that calls any number of them. Its results are floats, in any
            pytree. Without it, returns a decorator.
        scale_factors: odd integers. For each, `fn` runs with so many times the gates.
        extrapolate: `extrapolate(scale_factors, results, **extrapolate_kwargs)` gives the value
            at 0. It is called for each array of the result, with the factors along axis 0. The
            default fits a polynomial through all the points.
        extrapolate_kwargs: its other arguments.
        folding: `"global"` appends the circuit's inverse and the circuit. `"local-all"` does so
            for each gate.
    """
    factors = _checked(scale_factors)
    if folding not in ("global", "local-all"):
        message = f"folding must be 'global' or 'local-all', not {folding!r}."
        raise ValueError(f"mitigate_with_zne: {message}")
    if extrapolate is None:
        if extrapolate_kwargs:
            raise ValueError("mitigate_with_zne: extrapolate_kwargs need an extrapolate function.")
        if len(set(factors)) < len(factors):
            raise ValueError("mitigate_with_zne: a polynomial needs scale factors that differ.")
    else:
        require_callable("mitigate_with_zne", extrapolate)
    if fn is None:
        return functools.partial(
            mitigate_with_zne,
            scale_factors=factors,
            extrapolate=extrapolate,
            extrapolate_kwargs=extrapolate_kwargs,
            folding=folding,
        )
    require_callable("mitigate_with_zne", fn)

    def at_zero(*results: Any) -> Any:
        stacked = jnp.stack(results)
        if not jnp.issubdtype(stacked.dtype, jnp.inexact):
            message = f"only floats can be extrapolated, but a result has the type {stacked.dtype}."
            raise TypeError(located(f"mitigate_with_zne: {message}"))
        if extrapolate is None:
            return jnp.tensordot(_lagrange_weights(factors), stacked, 1).astype(stacked.dtype)
        return extrapolate(np.array(factors, float), stacked, **(extrapolate_kwargs or {}))

    @wraps(fn)
    def mitigated(*args: Any, **kwargs: Any) -> Any:
        leaves = jax.tree.leaves((args, kwargs)) if is_plain_call() else ()
        if any(bridges.is_tensor(x) or bridges.is_trainable(x) for x in leaves):
            return compiled()(*args, **kwargs)  # The extrapolation needs JAX's arrays.
        options, results = current_options() or Options(), []
        for factor in factors:
            folds = (Fold(factor, folding == "local-all"), *options.folds)
            with tracing(dataclasses.replace(options, folds=folds)):
                results.append(fn(*args, **kwargs))
        return jax.tree.map(at_zero, *results)

    compiled = functools.cache(lambda: qjit(mitigated))
    return mitigated


def _checked(given: Sequence[int]) -> list[int]:
    factors = list(given)
    values = [x.item() if isinstance(x, jax.Array | np.ndarray) else x for x in factors]
    if not values or not all(
        isinstance(x, numbers.Real) and float(x) >= 1 and x % 2 == 1 for x in values
    ):
        message = f"the scale factors must be positive odd integers, but they are {values}."
        raise ValueError(f"mitigate_with_zne: {message}")
    return list(map(int, values))


def _lagrange_weights(points: Sequence[int]) -> np.ndarray:
    """What each value counts in the polynomial through all of them, at 0."""
    return np.array([np.prod([y / (y - x) for y in points if y != x]) for x in points])
