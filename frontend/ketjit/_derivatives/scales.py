"""How far a step in a function's inputs moves the numbers that it goes on to compute with.

`sin(0.5 + 1e-12 * x)` does not feel a step that suits `x`. So the linear code at the start of a
function is followed, up to the values that other code reads.
"""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.tracing_state import usual_jax
from ketjit._derivatives.flat import Arrays
from ketjit._primitives.opaque import opaque_p

_SUMS = {"add", "sub"}
_LINEAR = _SUMS | set(
    "broadcast_in_dim concatenate convert_element_type copy dynamic_slice gather neg reduce_sum "
    "reshape slice split squeeze stack transpose unstack".split()
)
# A step stays as it is while it moves some value by this much of the share that it should.
_ENOUGH = 1e-3


def _is_linear(eqn: core.JaxprEqn, moving: list[bool]) -> bool:
    name = eqn.primitive.name
    if name in ("mul", "dot_general"):
        return sum(moving) == 1
    is_linear = not moving[1] if name == "div" else name in _LINEAR
    return is_linear and all(jaxpr_tools.is_inexact(var.aval) for var in eqn.outvars)


def _is_call(eqn: core.JaxprEqn) -> bool:
    """Of a compiled function with a QNode. Other calls are mostly of functions like `jnp.sin`."""
    inner = jaxpr_tools.equations_within(eqn)
    return eqn.primitive.name == "jit" and any(x.primitive is opaque_p for x in inner)


def _has_calls(closed: core.ClosedJaxpr) -> bool:
    return any(map(_is_call, closed.eqns))


def _inlined(closed: core.ClosedJaxpr, *args: Any) -> list[Any]:
    values = dict(zip((*closed.jaxpr.constvars, *closed.jaxpr.invars), (*closed.consts, *args)))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, core.Literal) else values[atom]

    for eqn in closed.eqns:
        inputs = list(map(read, eqn.invars))
        outputs = (
            _inlined(eqn.params["jaxpr"], *inputs)
            if _is_call(eqn)
            else jaxpr_tools.bind(eqn, inputs)
        )
        values.update(zip(eqn.outvars, outputs))
    return list(map(read, closed.jaxpr.outvars))


class Scales:
    def __init__(self, closed: core.ClosedJaxpr) -> None:
        closed = (
            jax.make_jaxpr(functools.partial(_inlined, closed))(*closed.in_avals)
            if _has_calls(closed)
            else closed
        )
        jaxpr = closed.jaxpr
        linear, known = set(jaxpr.invars), {*jaxpr.constvars, *jaxpr.invars}
        eqns, read, sums = [], list(jaxpr.outvars), False
        for eqn in jaxpr.eqns:
            variables = [x for x in eqn.invars if isinstance(x, core.Var)]
            moving = [isinstance(x, core.Var) and x in linear for x in eqn.invars]
            is_plain = _is_linear(eqn, moving) if any(moving) else jaxpr_tools.is_vectorisable(eqn)
            if is_plain and known.issuperset(variables):
                eqns.append(eqn)
                known.update(eqn.outvars)
                linear.update(eqn.outvars if any(moving) else ())
                sums |= any(moving) and eqn.primitive.name in _SUMS
            else:
                read += variables
        ends = list(dict.fromkeys(x for x in read if isinstance(x, core.Var) and x in linear))
        self.may_shrink = sums and not set(ends).issuperset(jaxpr.invars)
        info = jaxpr.debug_info._replace(result_paths=None)
        self._start = core.jaxpr_as_fun(
            closed.replace(
                jaxpr=jaxpr.replace(eqns=eqns, outvars=ends, effects=frozenset(), debug_info=info)
            )
        )

    @usual_jax()
    def step(self, inputs: Arrays, direction: Arrays, step: Any, share: float) -> Any:
        """The step, or a larger one if it moves no value by nearly this share of its size.

        No value is moved further than the given step would move an input.
        """
        inputs = list(map(jnp.asarray, inputs))
        tangents = [t.astype(x.dtype) for t, x in zip(direction, inputs)]
        values, slopes = jax.lax.stop_gradient(jax.jvp(self._start, inputs, tangents))
        wanted = jnp.asarray(jnp.inf)
        for value, slope in zip(values, slopes):
            steps = jnp.where(
                slope == 0, jnp.inf, jnp.minimum(share * abs(value), step) / abs(slope)
            )
            wanted = jnp.minimum(wanted, steps.min(initial=jnp.inf))
        wanted = wanted.astype(step.dtype)
        return jnp.where(jnp.isfinite(wanted) & (step < _ENOUGH * wanted), wanted, step)
