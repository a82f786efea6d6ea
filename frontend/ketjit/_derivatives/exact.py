"""`method="auto"`: JAX's derivatives, which reach each QNode's own method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from ketjit._base.jaxpr_tools import equations
from ketjit._base.wrappers import Function
from ketjit._derivatives.coordinates import Coordinates
from ketjit._derivatives.flat import Arrays, FlatFunction


@dataclass(frozen=True)
class Exact:
    """Each method returns flat derivatives, and the function's second result."""

    # Forward mode is preferred where there are this many outputs for each input.
    forward_ratio: float = 2

    def gradient(self, fn: FlatFunction, inputs: Arrays) -> tuple[Arrays, Any]:
        def scalar(inputs: Arrays) -> tuple[jax.Array, Any]:
            (output,), extra = fn(inputs)
            return output, extra

        return jax.grad(scalar, has_aux=True)(inputs)

    def jvp(self, fn: FlatFunction, inputs: Arrays, tangents: Arrays) -> tuple[Arrays, Any]:
        _, pushed, extra = jax.jvp(fn, (inputs,), (tangents,), has_aux=True)
        return pushed, extra

    def vjp(self, fn: FlatFunction, inputs: Arrays, cotangents: Function) -> tuple[Arrays, Any]:
        outputs, pull, extra = jax.vjp(fn, inputs, has_aux=True)
        return pull(cotangents(outputs, extra))[0], extra

    def jacobian(self, fn: FlatFunction, inputs: Arrays) -> tuple[Arrays, Any]:
        # The linear map serves both modes, so the function and its effects run once.
        outputs, linear, extra = jax.linearize(fn, inputs, has_aux=True)
        tall = Coordinates(outputs).size >= self.forward_ratio * Coordinates(inputs).size
        if tall and _has_forward_mode(linear, inputs):
            rows = _by_columns(linear, inputs)
        else:
            try:
                rows = _by_rows(linear, inputs, outputs)
            except ValueError:
                # JAX's own `while_loop` has no reverse mode. Any other error is raised again.
                if not _has_forward_mode(linear, inputs):
                    raise
                rows = _by_columns(linear, inputs)
        return [block for row in rows for block in row], extra

    def hessian(self, fn: FlatFunction, inputs: Arrays) -> tuple[Arrays, Any]:
        return Exact(forward_ratio=1).jacobian(lambda x: self.jacobian(fn, x), inputs)


def _has_forward_mode(linear: Function, inputs: Arrays) -> bool:
    """A `custom_vjp` has none, and inside a QNode it would say so only when it is too late."""
    names = {eqn.primitive.name for eqn in equations(jax.make_jaxpr(linear)(inputs).jaxpr)}
    return names.isdisjoint({"custom_lin", "custom_vjp_call"})


def _by_columns(linear: Function, inputs: Arrays) -> list[Arrays]:
    space = Coordinates(inputs)
    columns = jax.vmap(linear, axis_size=space.size)(space.basis())
    return [space.derivatives(column) for column in columns]


def _by_rows(linear: Function, inputs: Arrays, outputs: Arrays) -> list[Arrays]:
    space = Coordinates(outputs)
    (rows,) = jax.vmap(jax.linear_transpose(linear, inputs), axis_size=space.size)(space.basis())
    # The pullback of i is minus the derivative of the imaginary part, so the same sum applies.
    transposed = [space.derivatives(row) for row in rows]

    def output_first(block: jax.Array, rank: int) -> jax.Array:
        return jnp.transpose(block, (*range(rank, block.ndim), *range(rank)))

    return [
        [output_first(blocks[index], x.ndim) for blocks, x in zip(transposed, inputs)]
        for index in range(len(outputs))
    ]
