"""Derivatives of functions of pytrees. JAX differentiates; this package gives the structure."""

from ketjit._derivatives.transforms import grad, hessian, jacobian, jvp, value_and_grad, vjp

__all__ = ["grad", "hessian", "jacobian", "jvp", "value_and_grad", "vjp"]
