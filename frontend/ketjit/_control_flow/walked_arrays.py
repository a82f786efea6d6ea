"""Finds the arrays that a loop only walks along, as in `weights[layer, i, 0]`.

Their rows become arguments of the body. Indexed by the counter, they would become a gather and, in
the derivative, a scatter, which together take longer to compile than all the rest of a circuit.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.nodes import Program, node_p

# An axis this short is taken whole despite a constant index, so that its uses share one array.
_SHORT_AXIS = 16


class _Line(NamedTuple):
    """The integer `start + step * counter`."""

    start: int
    step: int = 0


class _WalkedArrays:
    def __init__(self, program: Program, consts: Sequence[Any], trips: int) -> None:
        invars = program.jaxpr.invars
        self.rows: dict[Hashable, Any] = {}
        self.uses: dict[core.Var, tuple[Hashable, list[int], list[int]]] = {}
        self._trips, self._shapes = trips, program.shapes
        self._outside = Evaluator(program, dict(zip(invars, consts)))
        self._varying = set(invars[len(consts) :])
        self._lines = {invars[len(consts)]: _Line(0, 1)}
        for eqn in program.jaxpr.eqns:
            if eqn.primitive.name == "dynamic_slice":
                self._add_slice(eqn)
            elif (line := self._line_of(eqn)) is not None and self._fits(line, eqn.outvars[0].aval):
                self._lines[eqn.outvars[0]] = line
            if eqn.effects or eqn.primitive is node_p or any(map(self._varies, eqn.invars)):
                self._varying.update(eqn.outvars)

    def _varies(self, atom: Any) -> bool:
        return isinstance(atom, core.Var) and atom in self._varying

    def _line(self, atom: Any) -> _Line | None:
        if isinstance(atom, core.Var):
            return self._lines.get(atom)
        return (
            None if atom.aval.shape or jaxpr_tools.is_inexact(atom.aval) else _Line(int(atom.val))
        )

    def _ends(self, line: _Line) -> tuple[int, int]:
        return line.start, line.start + line.step * (self._trips - 1)

    def _fits(self, line: _Line, aval: Any) -> bool:
        if aval.shape or jaxpr_tools.is_inexact(aval):
            return False
        if aval.dtype == bool:
            return line in (_Line(0), _Line(1))
        return all(
            jnp.iinfo(aval.dtype).min <= n <= jnp.iinfo(aval.dtype).max for n in self._ends(line)
        )

    def _line_of(self, eqn: core.JaxprEqn) -> _Line | None:
        """Follows the arithmetic of an index, and JAX's test for a negative one."""
        name, lines = eqn.primitive.name, [line for a in eqn.invars if (line := self._line(a))]
        if len(lines) != len(eqn.invars) or not lines:
            return None
        a, b = lines[0], lines[-1]
        if name == "convert_element_type":
            return a
        if name in ("add", "sub"):
            sign = 1 if name == "add" else -1
            return _Line(a.start + sign * b.start, a.step + sign * b.step)
        if name == "mul" and not (a.step and b.step):
            return _Line(a.start * b.start, a.start * b.step + a.step * b.start)
        if name == "lt" and len(answers := set(map(int.__lt__, self._ends(a), self._ends(b)))) == 1:
            return _Line(int(answers.pop()))
        return lines[1 + a.start] if name == "select_n" and a in (_Line(0), _Line(1)) else None

    def _add_slice(self, eqn: core.JaxprEqn) -> None:
        array, *indices = eqn.invars
        lines, sizes = list(map(self._line, indices)), list(eqn.params["slice_sizes"])
        moving = [axis for axis, line in enumerate(lines) if line and line.step]
        unknown = [index for index, line in zip(indices, lines) if line is None]
        if len(moving) != 1 or any(map(self._varies, (array, *unknown))):
            return
        (axis,), shape = moving, array.aval.shape
        for line, size, length in zip(lines, sizes, shape):
            if line and not all(0 <= end <= length - size for end in self._ends(line)):
                return
        walk = lines[axis]
        if walk is None or walk.step < 0 or sizes[axis] != 1:
            return
        starts: list[Any] = [
            self._shapes.first(i) if n is None else n.start for i, n in zip(indices, lines)
        ]
        offsets, taken = [0] * len(shape), list(sizes)
        for k, line in enumerate(lines):
            if line and k != axis and shape[k] <= _SHORT_AXIS:
                offsets[k], starts[k], taken[k] = line.start, 0, shape[k]
        taken[axis] = walk.step * (self._trips - 1) + 1
        key = self._shapes.first(array), axis, walk.step, tuple(starts), tuple(taken)
        if key not in self.rows:
            values = [
                self._outside.value(s).astype(int) if isinstance(s, core.Var) else s for s in starts
            ]
            block = self._outside.value(array)
            if unknown:
                block = jax.lax.dynamic_slice(block, values, taken, allow_negative_indices=False)
            else:
                block = _slice(block, values, [s + n for s, n in zip(values, taken)])
            if walk.step > 1:
                block = jax.lax.slice_in_dim(block, 0, None, walk.step, axis)
            self.rows[key] = jnp.expand_dims(jnp.moveaxis(block, axis, 0), axis + 1)
        self.uses[eqn.outvars[0]] = key, offsets, [o + n for o, n in zip(offsets, sizes)]


def _slice(array: Any, starts: Sequence[int], limits: Sequence[int]) -> Any:
    whole = not any(starts) and tuple(limits) == array.shape
    return array if whole else jax.lax.slice(array, starts, limits)


def take_rows(
    program: Program, consts: Sequence[Any], trips: int
) -> tuple[Program, list[Any], list[Any]]:
    """A body that takes a row of some arrays after its carry, its constants, and those arrays."""
    walks = _WalkedArrays(program, consts, trips)
    jaxpr = program.jaxpr
    if not walks.rows:
        return program, list(consts), []

    def body(*args: Any) -> list[Any]:
        evaluator = Evaluator(program, dict(zip(jaxpr.invars, args)))
        rows = dict(zip(walks.rows, args[len(jaxpr.invars) :]))
        for var, (key, starts, limits) in walks.uses.items():
            evaluator.values[var] = _slice(rows[key], starts, limits)
        evaluator.run_effects()
        for step in program.steps:
            step.bind(evaluator.inputs(step))
        return list(map(evaluator.value, jaxpr.outvars))

    row_avals = [core.mapped_aval(len(x), 0, jax.typeof(x)) for x in walks.rows.values()]
    new, more = jaxpr_tools.trace(body, [*(var.aval for var in jaxpr.invars), *row_avals])
    return Program(new, program.steps), [*more, *consts], list(walks.rows.values())
