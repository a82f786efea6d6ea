"""A just-in-time compiler for programs that mix PennyLane circuits with JAX code."""

import jax

from ketjit._errors import CompileError, DifferentiableCompileError

jax.config.update("jax_enable_x64", True)

__all__ = ["CompileError", "DifferentiableCompileError"]
