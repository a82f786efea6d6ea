"""Computes integers that depend on no argument, such as the wires of a loop, while tracing.

XLA would compile a kernel for each such array, which takes longer than all the rest of a circuit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from ketjit._base.jaxpr_tools import is_traced
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.shapes import moved, only_moves

_LONGEST_PERIOD = 4096


class _Unknown(Exception):
    """Only the compiled program can compute the value."""


def fold(evaluator: Evaluator, atoms: Sequence[Any]) -> list[np.ndarray] | None:
    """The values of arrays of integers or bools, if NumPy can give just what XLA would."""
    if not all(_is_integer(atom.aval) for atom in atoms):
        return None
    places, known = evaluator.missing(atoms)
    eqns = [evaluator.program.jaxpr.eqns[place] for place in sorted(places)]
    try:
        return _evaluate(eqns, {var: evaluator.values[var] for var in known}, atoms)
    except _Unknown:
        return None


def one_period(values: np.ndarray) -> np.ndarray:
    """The shortest start of a vector that the rest only repeats, or else all of it."""
    head = values[: 2 * _LONGEST_PERIOD]
    for period in np.flatnonzero(head[1 : _LONGEST_PERIOD + 1] == head[:1]) + 1:
        if all(np.array_equal(part[period:], part[:-period]) for part in (head, values)):
            return values[:period]
    return values


def _concrete(value: Any) -> np.ndarray:
    unknown = value is None or is_traced(value)
    if unknown or (isinstance(value, jax.Array) and not value.is_fully_addressable):
        raise _Unknown
    return np.asarray(value)


def _evaluate(eqns: Sequence[Any], inputs: dict[Any, Any], outputs: Sequence[Any]) -> list[Any]:
    if not all(_is_integer(var.aval) for var in inputs):
        raise _Unknown
    values = {var: _concrete(value) for var, value in inputs.items()}

    def read(atom: Any) -> np.ndarray:
        if not _is_integer(atom.aval):
            raise _Unknown
        return np.asarray(
            atom.val if isinstance(atom, core.Literal) else values[atom], atom.aval.dtype
        )

    for eqn in eqns:
        if eqn.effects or not all(_is_integer(var.aval) for var in eqn.outvars):
            raise _Unknown
        with np.errstate(over="ignore"):
            results = _apply(eqn, list(map(read, eqn.invars)))
        for var, result in zip(eqn.outvars, results, strict=True):
            values[var] = np.broadcast_to(np.asarray(result).astype(var.aval.dtype), var.aval.shape)
    return list(map(read, outputs))


def _is_integer(aval: Any) -> bool:
    return isinstance(aval.dtype, np.dtype) and aval.dtype.kind in "biu"


def _apply(eqn: core.JaxprEqn, args: list[np.ndarray]) -> Sequence[Any]:
    name, params = eqn.primitive.name, eqn.params
    if name == "jit":
        inner = params["jaxpr"].jaxpr
        given = dict(zip((*inner.constvars, *inner.invars), (*params["jaxpr"].consts, *args)))
        return _evaluate(inner.eqns, given, inner.outvars)
    if name in _ELEMENTWISE:
        return [_ELEMENTWISE[name](*args)]
    if name in STRUCTURAL:
        return [STRUCTURAL[name](*args, **params)]
    if only_moves(eqn):
        return moved(eqn, args[0])
    raise _Unknown


def _remainder(a: np.ndarray, b: np.ndarray) -> Any:
    if not (b > 0).all():  # XLA has its own answers for a zero, and for an overflow.
        raise _Unknown
    return np.fmod(a, b)


def _broadcast(x: np.ndarray, *, shape: Any, broadcast_dimensions: Any, **_: Any) -> Any:
    lengths = dict(zip(broadcast_dimensions, x.shape))
    return x.reshape([lengths.get(axis, 1) for axis in range(len(shape))])


def _iota(*, shape: Any, dimension: int, **_: Any) -> Any:
    return _broadcast(np.arange(shape[dimension]), shape=shape, broadcast_dimensions=[dimension])


# Results are cast to the equation's type, and broadcast to its shape.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "sign": np.sign,
    "min": np.minimum,
    "max": np.maximum,
    "rem": _remainder,
    "div": lambda a, b: (a - _remainder(a, b)) // b,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "select_n": lambda which, *cases: np.choose(which.astype(int), cases, mode="clip"),
    **dict.fromkeys(["convert_element_type", "copy", "stage"], np.asarray),
}
STRUCTURAL: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "iota": _iota,
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "stack": lambda *parts, axis: np.stack(parts, axis),
}
