"""Tells which classical code may run although its branch or its loop does not."""

from __future__ import annotations

import numpy as np
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._primitives.guards import guard_p
from ketjit._staging.nodes import node_p
from ketjit._staging.shapes import only_moves

_LARGEST_VALUE = 256
_LINEAR = {"add", "sub", "neg", "broadcast_in_dim", "convert_element_type", "dynamic_slice"}
_LINEAR |= {"concatenate", "stack", "iota", "copy"}
_SMOOTH = {"mul", "sin", "cos", "tanh", "square"}


def is_cheap(eqn: core.JaxprEqn) -> bool:
    """Whether it takes little time, and cannot fail."""
    if eqn.primitive is node_p or only_moves(eqn):
        return True
    if any(inner.primitive is guard_p for inner in jaxpr_tools.equations_within(eqn)):
        return False
    sizes = [var.aval.size for var in (*eqn.outvars, *([] if is_linear(eqn) else eqn.invars))]
    return jaxpr_tools.is_vectorisable(eqn) and max(sizes, default=0) <= _LARGEST_VALUE


def is_linear(eqn: core.JaxprEqn) -> bool:
    """Whether a zero cotangent stays zero, whatever the inputs are."""
    name = eqn.primitive.name
    if name == "mul":
        return any(isinstance(x, core.Literal) and np.isfinite(x.val).all() for x in eqn.invars)
    if name == "div":
        divisor = eqn.invars[1]
        return isinstance(divisor, core.Literal) and bool(np.all(abs(divisor.val) > 1e-30))
    return name in _LINEAR or only_moves(eqn)


def is_smooth(eqn: core.JaxprEqn) -> bool:
    """Whether a zero cotangent stays zero for all finite inputs."""
    is_power = eqn.primitive.name == "integer_pow" and eqn.params["y"] >= 0
    return is_power or eqn.primitive.name in _SMOOTH or is_linear(eqn)


def is_harmless(eqn: core.JaxprEqn) -> bool:
    has_derivative = any(jaxpr_tools.is_inexact(var.aval) for var in eqn.outvars)
    return is_linear(eqn) if has_derivative else is_cheap(eqn)
