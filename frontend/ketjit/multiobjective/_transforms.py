"""Gramians and aggregated gradients of a function that returns several losses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from ketjit._base.wrappers import Function, require_callable, wraps
from ketjit._derivatives import checks
from ketjit._derivatives.argnums import Argnums, normalise
from ketjit._derivatives.coordinates import Coordinates
from ketjit._derivatives.flat import (
    Arrays,
    FlatCall,
    FlatResult,
    NotDifferentiableError,
    is_complex,
)
from ketjit.multiobjective._aggregator import (
    Aggregator,
    GramianWeighting,
    Weighting,
    as_aggregator,
    sum_of_gramians,
)
from ketjit.multiobjective._jac_to_grad import aggregate, as_blocks


def gramian(fn: Function, *, argnums: Argnums = None, low_memory: bool = False) -> Function:
    """Returns a function that gives G = J J^T, the inner products of the losses' gradients.

    The parameters are those of `aggregated_grad`.
    """
    return _transform("gramian", fn, argnums, False, lambda losses: losses.gramian(low_memory))


def aggregated_grad(
    fn: Function,
    aggregator: Aggregator | Function,
    *,
    argnums: Argnums = None,
    has_aux: bool = False,
    low_memory: bool = False,
) -> Function:
    """Returns a function that gives one update for all the losses, shaped as `grad` shapes it.

    Args:
        fn: returns a vector or a pytree of real losses. Each entry of each leaf is an objective.
        aggregator: such as `UPGrad()`.
        argnums: the positional arguments to differentiate, as for `ketjit.grad`.
        has_aux: whether `fn` returns `(losses, aux)`. The function then gives `(update, aux)`.
        low_memory: never holds the Jacobian, at the price of a JVP for each objective and one
            more VJP. The aggregator must be one that needs only the Gramian.
    """
    rule = _aggregator("aggregated_grad", aggregator, low_memory)

    def derive(losses: _Losses) -> Any:
        update = losses.update(rule, low_memory)
        return (update, losses.outcome.aux) if has_aux else update

    return _transform("aggregated_grad", fn, argnums, has_aux, derive)


def value_and_aggregated_grad(
    fn: Function,
    aggregator: Aggregator | Function,
    *,
    argnums: Argnums = None,
    has_aux: bool = False,
    low_memory: bool = False,
) -> Function:
    """Like `aggregated_grad`, but gives `(losses, update)`, or `((losses, aux), update)`."""
    rule = _aggregator("value_and_aggregated_grad", aggregator, low_memory)

    def derive(losses: _Losses) -> Any:
        value, aux = losses.outcome.result, losses.outcome.aux
        return ((value, aux) if has_aux else value), losses.update(rule, low_memory)

    return _transform("value_and_aggregated_grad", fn, argnums, has_aux, derive)


class _Losses:
    """One forward pass of the function, which all its objectives share."""

    def __init__(self, call: FlatCall) -> None:
        def vector(inputs: Arrays) -> tuple[jax.Array, FlatResult]:
            outputs, outcome = call(inputs)
            checks.require_inexact(call, outputs, outcome)
            for index, array in enumerate(outputs):
                if is_complex(array):
                    name = outcome.results.name(index)
                    raise NotDifferentiableError(
                        f"{call.transform}: {name} is complex, but a loss must be real."
                    )
            return Coordinates(outputs).join(outputs), outcome

        self._call = call
        self._values, self._vjp, self.outcome = jax.vjp(vector, call.inputs, has_aux=True)
        self._count = len(self._values)
        if self._count == 0:
            raise ValueError(f"{call.transform}: the function returns no loss.")

    def _pull(self, weights: jax.Array) -> Arrays:
        # Under shard_map a cotangent must vary over the mesh as the losses do.
        return self._vjp(jnp.zeros_like(self._values) + weights.astype(self._values.dtype))[0]

    def _gradient(self, objective: jax.Array) -> Arrays:
        return self._pull(jnp.arange(self._count) == objective)

    def _rows(self) -> Arrays:
        return jax.vmap(self._gradient)(jnp.arange(self._count))

    def gramian(self, low_memory: bool) -> jax.Array:
        if not self._call.inputs:
            return jnp.zeros((self._count, self._count))
        if not low_memory:
            return sum_of_gramians(as_blocks(self._rows()))
        # The JVP is taken as the VJP's own pullback, which exists under `custom_vjp` too and
        # does not run the function again.
        _, push = jax.vjp(self._vjp, jnp.zeros_like(self._values))

        def column(objective: jax.Array) -> jax.Array:
            return push(([leaf.conj() for leaf in self._gradient(objective)],))[0]

        columns = lax.map(column, jnp.arange(self._count))
        # The solvers judge rounding by the dtype, which must be that of the gradients.
        dtype = jnp.result_type(jnp.float32, *(jnp.finfo(x.dtype).dtype for x in self._call.inputs))
        return ((columns + columns.T) / 2).astype(dtype)

    def update(self, aggregator: Aggregator, low_memory: bool) -> Any:
        # Fixed weights need no Jacobian in either mode.
        if isinstance(aggregator, Weighting) and (
            low_memory or not isinstance(aggregator, GramianWeighting)
        ):
            leaves = self._pull(aggregator._weigh(self._count, lambda: self.gramian(True)))
        else:
            leaves = aggregate(aggregator, self._rows())
        return self._call.arguments.rebuild(leaves)


def _aggregator(name: str, given: object, low_memory: bool) -> Aggregator:
    aggregator = as_aggregator(name, given)
    if low_memory and not isinstance(aggregator, Weighting):
        raise ValueError(
            f"{name}: low_memory=True never holds the Jacobian, but "
            f"{type(aggregator).__name__} needs its entries."
        )
    return aggregator


def _transform(
    name: str, fn: Function, argnums: Argnums, has_aux: bool, derive: Callable[[_Losses], Any]
) -> Function:
    require_callable(name, fn)
    selection = normalise(name, argnums)

    @wraps(fn)
    def derivative(*args: Any, **kwargs: Any) -> Any:
        return derive(_Losses(FlatCall(name, fn, args, kwargs, selection, has_aux)))

    return derivative
