"""Gathers the inputs of a stretch into a few banks, with a few vector operations.

XLA takes milliseconds to compile each op, so it must never see one for each gate.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.folding import fold, one_period
from ketjit._staging.nodes import Form, Stretch, Table
from ketjit_mlir.dialects.attributes import Ref, substitute


def pack(evaluator: Evaluator, stretch: Stretch, as_row: bool = False) -> tuple[Table, list[Any]]:
    """The table and its banks, as vectors. With `as_row`, they are for one iteration of a loop."""
    atoms = evaluator.program.equation(stretch).invars
    move, banks = pack_atoms(evaluator, atoms, stretch.forms, as_row)
    items = tuple(substitute(item, move) for item in stretch.table.items)
    return Table(items, stretch.table.constants), banks


def pack_atoms(
    evaluator: Evaluator, atoms: Sequence[Any], forms: Sequence[Form], as_row: bool
) -> tuple[Callable[[Ref], Ref], list[Any]]:
    """The banks, and the function that moves a place in atom k - 1, as bank k, into them."""
    packer = _Packer(evaluator, slack=1 if as_row else 4)
    shapes = evaluator.program.shapes
    atoms = list(map(shapes.first, atoms))
    groups: dict[tuple[Form, Hashable], list[int]] = defaultdict(list)
    for k, (atom, form) in enumerate(zip(atoms, forms)):
        known = isinstance(atom, core.Literal) or atom in shapes.views or atom in shapes.formulas
        alone = form is Form.BANK or not known
        groups[form, (shapes.identity(atom),) if alone else shapes.shape(atom)].append(k)

    banks: list[Any] = []
    places = {0: (0, 0)}
    periods: dict[int, int] = {}
    for (form, _), members in groups.items():
        group = [atoms[k] for k in members]
        values = fold(evaluator, group) if form in (Form.INTEGER, Form.BANK) else None
        if values is None or not values[0].size:
            vector, offsets = packer.lay_out(group)
        else:
            vector = np.ravel(values).astype(jax.dtypes.canonicalize_dtype(int))
            offsets = np.arange(len(group)) * values[0].size
            if not as_row:
                # Banks of integers are read cyclically, so they need not grow with a loop.
                vector = one_period(vector)
                periods[len(banks) + 1] = len(vector)
        banks.append(_convert(vector, form))
        width = 2 if form is Form.COMPLEX else 1
        places.update({k + 1: (len(banks), width * int(o)) for k, o in zip(members, offsets)})

    def move(ref: Ref) -> Ref:
        bank, start = places[ref.bank]
        offset = start + ref.offset
        return Ref(bank, offset % periods[bank] if bank in periods else offset, ref.stride)

    return move, banks


def _convert(vector: Any, form: Form) -> Any:
    if form is Form.BANK:
        return vector
    if form is Form.INTEGER:
        return vector.astype(jax.dtypes.canonicalize_dtype(int))
    if form is Form.COMPLEX:
        return jnp.stack([jnp.real(vector), jnp.imag(vector)], -1).ravel().astype(float)
    return (jnp.real(vector) if jnp.iscomplexobj(vector) else vector).astype(float)


class _Packer:
    """An array that gates only index is a bank as it stands, unless `slack` times too large."""

    def __init__(self, evaluator: Evaluator, slack: int) -> None:
        self._evaluator = evaluator
        self._shapes = evaluator.program.shapes
        self._slack = slack
        self._stacks: dict[Hashable, tuple[Any, int | None]] = {}

    def lay_out(self, atoms: Sequence[Any]) -> tuple[Any, np.ndarray]:
        """A vector that holds each of these expressions of one shape, and where each starts."""
        size = atoms[0].aval.size
        if isinstance(atoms[0], core.Var) and atoms[0] in self._shapes.views and size:
            vector, index = self._locate(atoms)
            index = index.reshape(len(atoms), size)
            if vector.size <= self._slack * len(set(atoms)) * size and (np.diff(index) == 1).all():
                return vector, index[:, 0]
        return self._join(atoms)

    def _join(self, atoms: Sequence[Any]) -> tuple[Any, np.ndarray]:
        identities = list(map(self._shapes.identity, atoms))
        distinct = dict(zip(identities, atoms))
        stacked, axis = self._stack(list(distinct.values()))
        rows = {identity: row * (axis is not None) for row, identity in enumerate(distinct)}
        starts = np.array([rows[identity] for identity in identities]) * atoms[0].aval.size
        return jnp.ravel(stacked), starts

    def _locate(self, atoms: Sequence[Any]) -> tuple[Any, np.ndarray]:
        views = [self._shapes.views[atom] for atom in atoms]
        vector, starts = self._join([view.root for view in views])
        return vector, np.array([view.indices + start for view, start in zip(views, starts)])

    def _stack(self, atoms: Sequence[Any]) -> tuple[Any, int | None]:
        """The values along axis 0; or the one value, and None, if all are equal."""
        atoms = list(map(self._shapes.first, atoms))
        key = tuple(map(self._shapes.identity, atoms))
        if len(set(key)) == 1:
            return self._evaluator.value(atoms[0]), None
        if key not in self._stacks:
            self._stacks[key] = self._stack_anew(atoms), 0
        return self._stacks[key]

    def _stack_anew(self, atoms: Sequence[Any]) -> Any:
        if isinstance(atoms[0], core.Literal):
            return np.array([atom.val for atom in atoms], atoms[0].aval.dtype)
        if atoms[0] in self._shapes.views:
            return _take(*self._locate(atoms))
        if atoms[0] not in self._shapes.formulas:
            rows = {atom: row for row, atom in enumerate(dict.fromkeys(atoms))}
            distinct = jnp.stack([self._evaluator.value(atom) for atom in rows])
            return _take(distinct, np.array([rows[atom] for atom in atoms]))
        eqn, position = self._shapes.formulas[atoms[0]]
        columns = zip(*(self._shapes.formulas[atom][0].invars for atom in atoms))
        inputs, axes = zip(*map(self._stack, columns))
        return jax.vmap(lambda *args: jaxpr_tools.bind(eqn, args)[position], axes)(*inputs)


def _take(vector: Any, index: np.ndarray) -> Any:
    """`vector[index]`, as a slice where it is one: the transpose of a gather is slow to compile."""
    flat = index.ravel()
    steps = np.diff(flat)
    if len(steps) and steps[0] > 0 and (steps == steps[0]).all():
        bounds = int(flat[0]), int(flat[-1]) + 1, int(steps[0])
        return jax.lax.slice_in_dim(vector, *bounds).reshape(index.shape)
    return vector.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
