"""Keeps circuits on the CPU where JAX's default back end is another one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend import core
from jax.interpreters import mlir

from ketjit._base.jaxpr_tools import equations, is_traced
from ketjit._primitives.opaque import Opaque, Request, opaque_p


def is_off_host(ctx: Any) -> bool:
    """Whether this lowering is for a platform on which the runtime cannot be called."""
    return any(platform != "cpu" for platform in ctx.platforms or ctx.module_context.platforms)


def lower_callback(fn: Opaque, request: Request, ctx: Any, operands: Sequence[Any]) -> Any:
    """Lowers a circuit in another platform's program as a callback to a program for the CPU."""
    compiled = jax.jit(functools.partial(opaque_p.bind, fn=fn, request=request))
    shapes = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in request.avals]

    def on_host(*values: Any) -> list[Any]:
        return list(call_on_cpu(compiled, values, {}))

    return mlir.lower_fun(functools.partial(jax.pure_callback, on_host, shapes))(ctx, *operands)


def call(jitted: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Calls a jitted function, all of it on the CPU if it has a QNode and nothing encloses it."""
    if jax.default_backend() == "cpu":
        return jitted(*args, **kwargs)
    enclosed = any(is_traced(x) for x in jax.tree.leaves((args, kwargs)))
    with jax.default_device(_cpu()):
        moves = not enclosed and _has_circuit(jitted.trace(*args, **kwargs).jaxpr.jaxpr)
    return call_on_cpu(jitted, args, kwargs) if moves else jitted(*args, **kwargs)


def _cpu() -> Any:
    return jax.local_devices(backend="cpu")[0]


def call_on_cpu(fn: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    def move(leaf: Any) -> Any:
        elsewhere = isinstance(leaf, jax.Array) and any(d.platform != "cpu" for d in leaf.devices())
        return jax.device_put(leaf, _cpu()) if elsewhere else leaf

    args, kwargs = jax.tree.map(move, (args, kwargs))
    with jax.default_device(_cpu()):
        return fn(*args, **kwargs)


@functools.lru_cache(maxsize=64)
def _has_circuit(jaxpr: core.Jaxpr) -> bool:
    return any(eqn.primitive is opaque_p and eqn.params["fn"].needs_cpu for eqn in equations(jaxpr))
