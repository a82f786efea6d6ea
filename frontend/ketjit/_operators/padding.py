"""Finds the entries of a traced array that are zero whatever the arguments are, as padding is.

The equations behind the array are run on what is known, with NaN for each float that is not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.jaxpr_tools import is_inexact
from ketjit._compat import jax_internals

# None of these makes a number of a NaN that it reads.
_FOLLOWED = set(
    "add broadcast_in_dim complex concatenate conj convert_element_type copy device_put div "
    "dynamic_slice dynamic_update_slice gather jit mul neg pad reshape rev scatter scatter-add "
    "select_n slice split squeeze stack sub transpose unstack".split()
)
_DEEPEST = 40

Known = np.ndarray | None  # None is for an array of which nothing is known.


def constant_zeros(value: Any) -> np.ndarray:
    found: dict[int, Known] = {}

    def known(value: Any, depth: int) -> Known:
        if (constant := jax_internals.constant_of(value)) is not None:
            return np.asarray(constant) if _is_numeric(value) else None
        eqn = getattr(value, "parent", None)
        if id(value) not in found and eqn and depth < _DEEPEST and _is_followed(eqn):
            outputs = _apply(eqn, [known(x, depth + 1) for x in eqn.in_tracers])
            found[id(value)] = dict(zip(eqn.outvars, outputs)).get(value.val)
        return found.get(id(value))

    entries = known(value, 0)
    return np.broadcast_to(entries is not None and entries == 0, value.shape)


def _is_numeric(value: Any) -> bool:
    return not jax.dtypes.issubdtype(jax.typeof(value).dtype, jax.dtypes.extended)


def _is_followed(eqn: Any) -> bool:
    of_integers = not any(is_inexact(x.aval) for x in (*eqn.invars, *eqn.outvars))
    if eqn.primitive.name == "jit":
        return True
    if eqn.primitive.name in _FOLLOWED:
        return of_integers or all(is_inexact(var.aval) for var in eqn.outvars)
    return of_integers and eqn.primitive.name in ("iota", "lt")


def _apply(eqn: Any, inputs: Sequence[Known]) -> Sequence[Known]:
    name, avals = eqn.primitive.name, [x.aval for x in eqn.invars]
    if name == "jit":
        return _call(eqn.params["jaxpr"], inputs)
    lacks_integers = any(x is None and not is_inexact(aval) for x, aval in zip(inputs, avals))
    if lacks_integers or (inputs and all(x is None for x in inputs)):
        return [None] * len(eqn.outvars)
    arrays = [
        np.full(aval.shape, np.nan, aval.dtype) if x is None else x.astype(aval.dtype)
        for x, aval in zip(inputs, avals)
    ]
    if name in ("mul", "div"):
        is_zero = (arrays[0] == 0) | ((arrays[1] == 0) & (name == "mul"))
        if is_inexact(avals[0]):
            return [np.where(is_zero, 0, np.nan) if is_zero.any() else None]
    with jax.core.eval_context():
        outputs = list(map(np.asarray, jaxpr_tools.bind(eqn, arrays)))
    return [None if np.isnan(x).all() else x for x in outputs]


def _call(closed: core.ClosedJaxpr, inputs: Sequence[Known]) -> Sequence[Known]:
    values = dict(zip(closed.jaxpr.invars, inputs))

    def read(atom: Any) -> Known:
        return np.asarray(atom.val) if isinstance(atom, core.Literal) else values.get(atom)

    for eqn in filter(_is_followed, closed.jaxpr.eqns):
        values.update(zip(eqn.outvars, _apply(eqn, list(map(read, eqn.invars)))))
    return list(map(read, closed.jaxpr.outvars))
