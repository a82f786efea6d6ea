"""Checks at run time that travel with a value or with its derivative.

They have no effect in JAX's sense, so they may stand in derivative rules and in code that runs
twice, and they vanish with a value that nobody reads.
"""

from __future__ import annotations

import enum
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.interpreters import ad, batching, mlir

import ketjit_runtime
from ketjit._compat import jax_internals


class _When(enum.Enum):
    """When a guard whose flag is set raises its error."""

    EVALUATED = enum.auto()
    DIFFERENTIATED = enum.auto()
    # These two stand on a tangent, and are linear.
    PASSED = enum.auto()
    NONZERO = enum.auto()


# (value, flags of the same shape) -> value
guard_p = core.Primitive("ketjit_guard")


def refuse(value: Any, fault: Any, message: str) -> Any:
    """The value, or an error if a flag is set."""
    return _bind(value, fault, message, _When.EVALUATED)


def refuse_derivative(value: Any, singular: Any, message: str) -> Any:
    """The value, whose derivative is an error if a flag is set."""
    return _bind(value, singular, message, _When.DIFFERENTIATED)


def refuse_change(tangent: Any, singular: Any, message: str) -> Any:
    """The tangent, or an error where a flag is set and it, or its cotangent, is not zero."""
    return _bind(tangent, singular, message, _When.NONZERO)


def _bind(value: Any, flags: Any, message: str, when: _When) -> Any:
    value, flags = jnp.asarray(value), jnp.asarray(flags)
    flags = jnp.broadcast_to(flags if flags.shape == value.shape else flags.any(), value.shape)
    axes = jax_internals.varying_axes([value, flags])
    return guard_p.bind(
        jax_internals.vary(value, axes), jax_internals.vary(flags, axes), message=message, when=when
    )


def _evaluate(value: Any, flags: Any, *, message: str, when: _When) -> Any:
    if when is _When.DIFFERENTIATED:
        return value
    if when is _When.NONZERO:
        flags &= value != 0
    ketjit_runtime.register()
    result = jax.ShapeDtypeStruct((), np.int32)

    def in_python(fault: Any) -> Any:
        if fault:
            raise RuntimeError(message)
        return np.int32(0)

    zero = jax.lax.platform_dependent(
        flags.any().astype(np.int32),
        cpu=lambda fault: jax.ffi.ffi_call("ketjit_check", result)(fault, message=message),
        default=lambda fault: jax.pure_callback(in_python, result, fault),
    )
    return value - zero.astype(value.dtype)  # XLA cannot tell that it is zero.


def _lower(ctx: Any, *operands: Any, **params: Any) -> Any:
    plain = ctx.replace(avals_in=[jax_internals.with_varying(aval, ()) for aval in ctx.avals_in])
    with jax_internals.unchecked_varying():
        return mlir.lower_fun(_evaluate, multiple_results=False)(plain, *operands, **params)


def _run_eagerly(*operands: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return _compiled(*operands, **params)


def _jvp(tangent: Any, value: Any, flags: Any, *, message: str, when: _When) -> Any:
    if when is _When.EVALUATED:
        return tangent
    linear = _When.PASSED if when is _When.DIFFERENTIATED else when
    return guard_p.bind(tangent, flags, message=message, when=linear)


def _transpose(cotangent: Any, value: Any, flags: Any, **params: Any) -> Any:
    if type(cotangent) is ad.Zero:
        return [None, None]
    return [guard_p.bind(cotangent, flags, **params), None]


def _batch(operands: Any, axes: Any, **params: Any) -> Any:
    size = next(x.shape[axis] for x, axis in zip(operands, axes) if axis is not None)
    moved = (batching.bdim_at_front(x, axis, size) for x, axis in zip(operands, axes))
    return guard_p.bind(*moved, **params), 0


_compiled = jax.jit(
    lambda *x, **params: guard_p.bind(*x, **params), static_argnames=("message", "when")
)
guard_p.def_impl(_run_eagerly)
guard_p.def_abstract_eval(lambda value, flags, **_: value)
mlir.register_lowering(guard_p, _lower)
ad.defjvp(guard_p, _jvp, None)
ad.primitive_transposes[guard_p] = _transpose
batching.primitive_batchers[guard_p] = _batch
