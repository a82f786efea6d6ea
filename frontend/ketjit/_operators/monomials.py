"""Finds the phase of a traced number, such as `-1j * t / 2`, from the equations that made it."""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._base.jaxpr_tools import is_traced

_DEEPEST = 16


class Monomial(NamedTuple):
    """A constant, times traced reals and over others."""

    constant: Any = 1.0
    factors: tuple[Any, ...] = ()
    divisors: tuple[Any, ...] = ()

    def times(self, other: Monomial) -> Monomial:
        factors, divisors = self.factors + other.factors, self.divisors + other.divisors
        return Monomial(self.constant * other.constant, factors, divisors)

    def inverse(self) -> Monomial:
        with np.errstate(all="ignore"):
            return Monomial(np.divide(1, self.constant), self.divisors, self.factors)

    def traced_part(self) -> Any:
        """All but the constant, or None."""
        if not self.divisors and len(self.factors) < 2:
            return next(iter(self.factors), None)
        above, below = (
            functools.reduce(operator.mul, (jnp.asarray(x, float) for x in side), 1.0)
            for side in (self.factors, self.divisors)
        )
        return above / below if self.divisors else above


_Known = dict[tuple[int, bool], Monomial | None]


def monomial(value: Any) -> Monomial | None:
    """None if its phase may depend on a traced value."""
    return _monomial(value, {}, 0, is_part=False)


def _monomial(value: Any, known: _Known, depth: int, is_part: bool) -> Monomial | None:
    """Takes a real apart only if it is part of a complex number: newer JAX scales each part."""
    if not is_traced(value):
        return Monomial(np.asarray(value))
    if isinstance(literal := getattr(value, "val", None), core.Literal):
        return Monomial(np.asarray(literal.val))
    is_real, key = not jnp.iscomplexobj(value), (id(value), is_part)
    if key not in known:
        eqn = getattr(value, "parent", None) if is_part or not is_real else None
        is_whole = eqn is None or depth > _DEEPEST or not jnp.issubdtype(value.dtype, jnp.inexact)
        found = None if is_whole else _of_equation(eqn, known, depth + 1, is_real)
        known[key] = Monomial(factors=(value,)) if found is None and is_real else found
    return known[key]


def _of_equation(eqn: Any, known: _Known, depth: int, is_real: bool) -> Monomial | None:
    name = eqn.primitive.name
    if name not in ("mul", "div", "neg", "real", "imag", "complex", "convert_element_type"):
        return None
    if name == "convert_element_type" and is_real:
        return None
    inputs = [_monomial(x, known, depth, is_real or name == "complex") for x in eqn.in_tracers]
    found = [x for x in inputs if x is not None]
    if len(found) < len(inputs):
        return None
    first, last = found[0], found[-1]
    if name in ("mul", "div"):
        return first.times(last if name == "mul" else last.inverse())
    if name == "complex":
        is_alike = all(list(map(id, a)) == list(map(id, b)) for a, b in zip(first[1:], last[1:]))
        return first._replace(constant=first.constant + 1j * last.constant) if is_alike else None
    constant = first.constant
    changed = {"neg": -1 * constant, "real": np.real(constant), "imag": np.imag(constant)}
    return first._replace(constant=changed.get(name, constant))
