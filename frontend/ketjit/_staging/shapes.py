"""Finds the expressions of a jaxpr that are equal, and those that have the same shape.

`2 * w[3]` and `5 * w[7]` have the same shape, so one vector operation can compute both. Derivatives
respect equality here, since `stop_gradient` and custom rules are still equations of their own.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend import core

from ketjit._base.jaxpr_tools import is_vectorisable

_DEEPEST = 40  # Bounds the recursion over an expression.
_LARGEST_VALUE = 4096
_LARGEST_ROOT = 1 << 22


class View(NamedTuple):
    """Elements of another array, by their flat indices."""

    root: core.Var
    indices: np.ndarray


def moved(eqn: core.JaxprEqn, index: np.ndarray) -> Sequence[np.ndarray]:
    """What an equation that only moves elements does to their indices."""
    name, params, shape = eqn.primitive.name, eqn.params, eqn.outvars[0].aval.shape
    if name == "slice":
        bounds = params["start_indices"], params["limit_indices"]
        return [index[tuple(map(slice, *bounds, params["strides"] or [1] * index.ndim))]]
    if name == "dynamic_slice":
        starts = [int(atom.val) for atom in eqn.invars[1:] if isinstance(atom, core.Literal)]
        starts = [min(max(s, 0), whole - n) for s, whole, n in zip(starts, index.shape, shape)]
        return [index[tuple(slice(start, start + n) for start, n in zip(starts, shape))]]
    if name == "transpose":
        return [index.transpose(params["permutation"])]
    if name == "rev":
        return [np.flip(index, params["dimensions"])]
    if name == "split":
        return np.split(index, np.cumsum(params["sizes"])[:-1], params["axis"])
    if name == "unstack":
        return np.unstack(index, axis=params["axis"])
    return [index.reshape(shape)]


def only_moves(eqn: core.JaxprEqn) -> bool:
    name = eqn.primitive.name
    if name == "dynamic_slice":
        moves = all(isinstance(atom, core.Literal) for atom in eqn.invars[1:])
    elif name == "reshape":
        moves = eqn.params["dimensions"] is None
    else:
        moves = name in ("slice", "squeeze", "transpose", "rev", "split", "unstack")
        moves &= bool(eqn.outvars)  # An empty array unstacks into nothing.
    return (
        moves and isinstance(eqn.invars[0], core.Var) and eqn.invars[0].aval.size <= _LARGEST_ROOT
    )


class Shapes:
    def __init__(self, jaxpr: core.Jaxpr) -> None:
        self.views: dict[core.Var, View] = {}
        self.formulas: dict[core.Var, tuple[core.JaxprEqn, int]] = {}  # With the output's position.
        self._first: dict[core.Var, core.Var] = {}
        self._shapes: dict[core.Var, tuple[Hashable, int]] = {}  # With the depth.
        self._seen: dict[Hashable, core.Var] = {}
        self._numbers: dict[Hashable, int] = {}
        self._indices: dict[core.Var, np.ndarray] = {}
        for eqn in jaxpr.eqns:
            if only_moves(eqn):
                self._add_views(eqn)
            elif all(v.aval.size <= _LARGEST_VALUE for v in eqn.outvars) and is_vectorisable(eqn):
                self._add_formula(eqn)

    def first(self, atom: Any) -> Any:
        """The first variable with the same value."""
        return self._first.get(atom, atom) if isinstance(atom, core.Var) else atom

    def identity(self, atom: Any) -> Hashable:
        if isinstance(atom, core.Var):
            return self.first(atom)
        return atom.aval, np.asarray(atom.val).tobytes()

    def shape(self, atom: Any) -> Hashable:
        return self._describe(atom)[0]

    def _describe(self, atom: Any) -> tuple[Hashable, int]:
        if isinstance(atom, core.Literal):
            return ("literal", atom.aval.shape, atom.aval.dtype), 0
        # Stacking scalars is cheap, but copying unrelated arrays is not.
        return self._shapes.get(atom) or (
            atom if atom.aval.shape else ("scalar", atom.aval.dtype),
            0,
        )

    def _add(self, var: core.Var, value: Hashable, shape: Hashable, depth: int) -> None:
        self._first[var] = self._seen.setdefault(value, var)
        self._shapes[var] = self._numbers.setdefault(shape, len(self._numbers)), depth

    def _add_views(self, eqn: core.JaxprEqn) -> None:
        source = self.first(eqn.invars[0])
        if source not in self.views and source not in self._indices:
            self._indices[source] = np.arange(source.aval.size).reshape(source.aval.shape)
        root, index = self.views.get(source) or (source, self._indices[source])
        shape, depth = self._describe(root)
        for var, taken in zip(eqn.outvars, map(np.asarray, moved(eqn, index))):
            self.views[var] = View(root, taken)
            value = (root, taken.shape, taken.tobytes()) if taken.size <= _LARGEST_VALUE else var
            self._add(var, value, ("view", shape, taken.shape), depth + 1)

    def _add_formula(self, eqn: core.JaxprEqn) -> None:
        described = [self._describe(self.first(atom)) for atom in eqn.invars]
        depth = 1 + max((depth for _, depth in described), default=0)
        if depth > _DEEPEST:
            return
        operation = eqn.primitive, tuple(eqn.params.items())
        values = tuple(map(self.identity, eqn.invars))
        shapes = tuple(shape for shape, _ in described)
        for position, var in enumerate(eqn.outvars):
            self.formulas[var] = eqn, position
            self._add(var, (operation, values, position), (operation, shapes, position), depth)
