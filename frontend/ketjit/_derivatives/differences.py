"""`method="fd"`: central differences of the whole function."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._base.errors import DifferentiableCompileError, located
from ketjit._base.jaxpr_tools import equations, is_inexact
from ketjit._base.tracing_state import differencing, usual_jax
from ketjit._base.wrappers import Function
from ketjit._derivatives.coordinates import Coordinates
from ketjit._derivatives.flat import Arrays, FlatFunction
from ketjit._derivatives.scales import Scales
from ketjit._primitives import guards
from ketjit._primitives.opaque import opaque_p
from ketjit._primitives.random_keys import draw_p

# A step is refused if rounding alone would spoil more than this share of a derivative near 1.
_WORST_ROUNDING = 1e-2
# A second difference, with this share of the step, checks the first. No period fits both steps.
_TRIAL = (3 - 5**0.5) / 2


@dataclass(frozen=True)
class Differences:
    """Has the methods of `Exact`. All the shifted calls are the iterations of one loop."""

    step: float | None = None
    # The order of the derivative that these differences are a part of.
    order: int = 1
    checked: bool = True

    def gradient(self, fn: FlatFunction, inputs: Arrays) -> tuple[Arrays, Any]:
        blocks, extra = self.jacobian(fn, inputs)
        return [block.astype(x.dtype) for block, x in zip(blocks, inputs)], extra

    def jvp(self, fn: FlatFunction, inputs: Arrays, tangents: Arrays) -> tuple[Arrays, Any]:
        traced = _Traced(fn, inputs, self.step)
        space = Coordinates(inputs)
        point, direction = space.join(inputs), space.join(tangents)
        # The step is a distance, however long the tangent is.
        length = jax.lax.stop_gradient(jnp.max(jnp.abs(direction), initial=0))
        length = jnp.where(length > 0, length, 1)
        reach = jnp.max(jnp.where(direction != 0, jnp.abs(point), 0), initial=0)
        step = self._steps(traced, reach)
        step = self._widened(traced, inputs, space.split(direction / length), step)
        slopes = self._slopes(
            traced, lambda x: traced(space.split(x))[0], point, direction / length, step, reach
        )
        return [(x * length).astype(x.dtype) if is_inexact(x) else x for x in slopes], traced(
            inputs
        )[1]

    def vjp(self, fn: FlatFunction, inputs: Arrays, cotangents: Function) -> tuple[Arrays, Any]:
        traced = _Traced(fn, inputs, self.step)
        outputs, extra = traced(inputs)
        weights = cotangents(outputs, extra)

        def overlap(inputs: Arrays) -> Arrays:
            pairs = zip(weights, traced(inputs)[0])
            return [sum((jnp.sum(w * y).real for w, y in pairs if is_inexact(y)), jnp.zeros(()))]

        blocks = self._blocks(traced, overlap, inputs)
        return [block.astype(x.dtype) for block, x in zip(blocks, inputs)], extra

    def jacobian(self, fn: FlatFunction, inputs: Arrays) -> tuple[Arrays, Any]:
        traced = _Traced(fn, inputs, self.step)
        return self._blocks(traced, lambda x: traced(x)[0], inputs), traced(inputs)[1]

    def hessian(self, fn: FlatFunction, inputs: Arrays) -> tuple[Arrays, Any]:
        second = replace(self, order=2)
        inner = replace(second, checked=False)  # A step that spoils these shows in the outer ones.
        return second.jacobian(lambda x: inner.jacobian(fn, x), inputs)

    def _blocks(self, traced: _Traced, fn: Function, inputs: Arrays) -> Arrays:
        space = Coordinates(inputs)
        point = space.join(inputs)

        def partials(place: tuple[jax.Array, ...]) -> Arrays:
            index, step, size = place
            axis = (jnp.arange(space.size) == index).astype(point.dtype)
            step = self._widened(traced, inputs, space.split(axis), step)
            return self._slopes(traced, lambda x: fn(space.split(x)), point, axis, step, size)

        sizes = jax.lax.stop_gradient(jnp.abs(point))
        columns = jax.lax.map(partials, (jnp.arange(space.size), self._steps(traced, point), sizes))
        return [block for column in columns for block in space.derivatives(column)]

    def _steps(self, traced: _Traced, point: jax.Array) -> jax.Array:
        """The step for each coordinate."""
        rounding = traced.rounding()
        size = jax.lax.stop_gradient(jnp.abs(point))
        if self.step is None:
            if traced.draws_samples():
                raise DifferentiableCompileError(
                    located(
                        "method='fd' with its small default step would return the noise of a "
                        "QNode's shots. Use method='auto' for the shift rule, or pass a large h."
                    )
                )
            # This balances truncation against rounding, and grows where a number could not move.
            step = rounding ** (1 / (self.order + 2)) * jnp.maximum(1, size * rounding ** (1 / 6))
        elif rounding > _WORST_ROUNDING * self.step**self.order:
            raise DifferentiableCompileError(
                located(
                    f"method='fd' with h={self.step:g} would return rounding noise, since the "
                    f"function's numbers have a precision of {rounding:.0e}. Leave h out, or use "
                    f"one near {rounding ** (1 / (self.order + 2)):.0e}."
                )
            )
        else:
            step = jnp.full_like(size, self.step)
        # Divide by the step that is really taken.
        taken = jax.lax.optimization_barrier(size + step) - size
        message = "method='fd' has a step that is lost in rounding beside a parameter. Leave h out."
        return guards.refuse(taken, taken == 0, located(message))

    def _widened(self, traced: _Traced, inputs: Arrays, direction: Arrays, step: Any) -> Any:
        """A default step grows where the function scales it down until it is lost in a sum."""
        if self.step is not None or not traced.scales.may_shrink:
            return step
        share = traced.rounding() ** (1 / (self.order + 2) + 1 / 6)
        inputs, direction, step = jax.lax.stop_gradient((inputs, direction, step))
        return traced.scales.step(inputs, direction, step, share)

    def _slopes(
        self, traced: _Traced, fn: Function, point: Any, direction: Any, step: Any, size: Any
    ) -> list[Any]:
        """Central differences along a direction, with one copy of `fn` in the program."""
        checked = self.checked and not traced.draws_samples()
        trial = jax.lax.optimization_barrier(size + _TRIAL * step) - size
        shifts = jnp.stack([step, -step, trial, -trial][: 4 if checked else 2]).astype(point.dtype)
        found = jax.lax.map(lambda shift: fn(point + shift * direction), shifts)
        slopes = [
            ((y[0] - y[1]) / (2 * step).astype(y.dtype))
            if is_inexact(y)
            else np.zeros(y.shape[1:], jax.dtypes.float0)
            for y in found
        ]
        if not checked:
            return slopes
        message = located(
            "method='fd' has a step that is too coarse for the function at this point: a smaller "
            "one gives another derivative. Pass an h that suits the scale of the parameter, or use "
            "method='auto'."
        )
        for k, values in enumerate(map(jax.lax.stop_gradient, found)):
            if is_inexact(values) and values.size:
                fault = self._is_too_coarse(values, step, trial, size, traced.rounding())
                slopes[k] = guards.refuse(slopes[k], fault, message)
        return slopes

    @usual_jax()
    def _is_too_coarse(self, values: Any, step: Any, trial: Any, size: Any, rounding: float) -> Any:
        """Whether the changes over the two steps are out of proportion, by more than noise."""
        change, expected = (values[0] - values[1]) / 2, (values[2] - values[3]) * step / (2 * trial)
        misfit, scale = abs(change - expected).max(), abs(values).max()
        # A large step is asked for with its error, unless the result is mostly error.
        asked = 30 * (self.step or 0)
        share, noise = max(rounding**0.22, min(asked, 0.5)), max(rounding**0.44, min(asked, 0.05))
        # Small results may be rounding errors. But a parameter that the step dwarfs has small
        # units, and then so may they.
        has_small_units = (size > 0) & (size < step / 100)
        floor = noise * jnp.where(has_small_units, scale, jnp.maximum(scale, 1))
        return (trial > 0) & (misfit > share * abs(expected).max()) & (misfit > floor)


class _Traced:
    """A function that has been traced once, so that its program can be inspected and reused."""

    def __init__(self, fn: FlatFunction, inputs: Arrays, step: float | None) -> None:
        def flat(inputs: Arrays) -> Arrays:
            leaves, self._tree = jax.tree.flatten(fn(inputs))
            return leaves

        with differencing(step or 0):
            self._jaxpr = jax.make_jaxpr(flat)(inputs)
        self.scales = Scales(self._jaxpr)

    def __call__(self, inputs: Arrays) -> tuple[Arrays, Any]:
        return self._tree.unflatten(core.jaxpr_as_fun(self._jaxpr)(*inputs))

    def rounding(self) -> float:
        """The coarsest precision among the inputs and the numbers that depend on them."""
        jaxpr = self._jaxpr.jaxpr
        varying = set(jaxpr.invars)
        for eqn in jaxpr.eqns:
            if any(isinstance(var, core.Var) and var in varying for var in eqn.invars):
                varying.update(eqn.outvars)
        dtypes = {var.aval.dtype for var in varying if is_inexact(var.aval)}
        opaque = (eqn.params["fn"] for eqn in equations(jaxpr) if eqn.primitive is opaque_p)
        if any(fn.single_precision for fn in opaque):
            dtypes.add(np.float32)
        return max(float(jnp.finfo(dtype).eps) for dtype in {np.float64, *dtypes})

    def draws_samples(self) -> bool:
        return any(eqn.primitive is draw_p for eqn in equations(self._jaxpr.jaxpr))
