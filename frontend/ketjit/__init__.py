"""A just-in-time compiler for programs that mix PennyLane circuits with JAX code."""

import jax

from ketjit import debug
from ketjit._callbacks import accelerate, debug_assert, pure_callback
from ketjit._derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from ketjit._errors import CompileError, DifferentiableCompileError
from ketjit._vmap import vmap

jax.config.update("jax_enable_x64", True)

__all__ = [
    "CompileError",
    "DifferentiableCompileError",
    "accelerate",
    "debug",
    "debug_assert",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "pure_callback",
    "value_and_grad",
    "vjp",
    "vmap",
]
