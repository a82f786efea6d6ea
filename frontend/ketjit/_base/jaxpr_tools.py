"""Small tools for jaxprs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core
from jax.interpreters import batching

from ketjit._compat import jax_internals

NEEDS_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
_NOT_VECTORISED = {"pure_callback", "ffi_call", "while", "scan", "cond", "ketjit", "ketjit_node"}


def is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def is_inexact(aval: Any) -> bool:
    return bool(jax.dtypes.issubdtype(aval.dtype, jnp.inexact))


def trace(fn: Callable[..., Sequence[Any]], avals: Sequence[Any]) -> tuple[core.Jaxpr, list[Any]]:
    """The jaxpr of a function of flat lists. What it closes over becomes its first arguments."""
    jaxpr, consts = jax_internals.trace_to_jaxpr(fn, avals)
    return jax_internals.convert_constvars_jaxpr(jaxpr), list(consts)


def call(jaxpr: core.Jaxpr, *args: Any) -> list[Any]:
    return jax.core.eval_jaxpr(jaxpr, (), *args)


def bind(eqn: core.JaxprEqn, args: Sequence[Any]) -> list[Any]:
    """Applies an equation to other arguments, under its own source line."""
    with jax_internals.user_context(eqn.source_info.traceback), eqn.ctx.manager:
        result = eqn.primitive.bind(*args, **eqn.primitive.get_bind_params(eqn.params))
    return list(result) if eqn.primitive.multiple_results else [result]


def equations(jaxpr: core.Jaxpr) -> Iterator[core.JaxprEqn]:
    """All the equations at any depth, those inside QNodes and loops of unknown length included."""
    for eqn in jaxpr.eqns:
        yield from equations_within(eqn)


def equations_within(eqn: core.JaxprEqn) -> Iterator[core.JaxprEqn]:
    yield eqn
    hidden = eqn.params["fn"].jaxprs() if eqn.primitive.name == "ketjit" else ()
    for inner in (*core.jaxprs_in_params(eqn.params), *hidden):
        yield from equations(inner)


def is_vectorisable(eqn: core.JaxprEqn) -> bool:
    """Whether `vmap` of the equation does just what running it many times does."""
    if eqn.effects or eqn.primitive.name in _NOT_VECTORISED:
        return False
    inner = list(core.jaxprs_in_params(eqn.params))
    if inner:
        plain = eqn.primitive.name in ("jit", "custom_jvp_call")
        return plain and all(is_vectorisable(e) for jaxpr in inner for e in jaxpr.eqns)
    return not eqn.invars or eqn.primitive in batching.fancy_primitive_batchers


def spread_activity(eqns: Iterable[core.JaxprEqn], active: set[core.Var]) -> None:
    """Adds the variables whose derivative may depend on those in `active`."""
    for eqn in eqns:
        if eqn.primitive.name == "stop_gradient":
            continue
        if any(isinstance(v, core.Var) and v in active for v in eqn.invars):
            active.update(v for v in eqn.outvars if is_inexact(v.aval))


def active_carry(body: core.Jaxpr, active: Sequence[bool]) -> list[bool]:
    """Which arguments of a loop's body are active in some step. It returns its last arguments."""
    found = list(active)
    start = len(body.invars) - len(body.outvars)
    while True:
        variables = {v for v, flag in zip(body.invars, found) if flag}
        spread_activity(body.eqns, variables)
        outputs = [isinstance(v, core.Var) and v in variables for v in body.outvars]
        grown = found[:start] + [a or b for a, b in zip(found[start:], outputs)]
        if grown == found:
            return found
        found = grown


def silence(jaxpr: core.Jaxpr) -> core.Jaxpr:
    """The jaxpr without its prints and checks, for running it a second time."""
    if not jaxpr.effects:
        return jaxpr

    def silence_param(param: Any) -> Any:
        if isinstance(param, core.ClosedJaxpr):
            return param.replace(jaxpr=silence(param.jaxpr))
        if isinstance(param, core.Jaxpr):
            return silence(param)
        if type(param) is tuple:
            return tuple(map(silence_param, param))
        return param.silenced() if hasattr(param, "silenced") else param

    eqns = []
    for eqn in jaxpr.eqns:
        if eqn.effects and not eqn.outvars:
            continue
        if eqn.effects:
            params = {name: silence_param(value) for name, value in eqn.params.items()}
            inner = list(core.jaxprs_in_params(params))
            effects = eqn.effects
            if inner or "fn" in params:
                effects = frozenset().union(*(j.effects for j in inner or [params["fn"]]))
            eqn = eqn.replace(params=params, effects=effects & eqn.effects)
        eqns.append(eqn)
    return jaxpr.replace(eqns=eqns, effects=frozenset().union(*(eqn.effects for eqn in eqns)))
