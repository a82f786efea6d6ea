"""From a pytree of Jacobian leaves to a pytree of updates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax

from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.wrappers import Function
from ketjit._callbacks.effects import check_here
from ketjit._derivatives import sparse
from ketjit._derivatives.flat import Arrays, Leaves, at
from ketjit.multiobjective._aggregator import Aggregator, as_aggregator, inexact


def jac_to_grad(jacobians: Any, aggregator: Aggregator | Function) -> Any:
    """Aggregates a Jacobian into one update, without joining its leaves into a matrix.

    It returns the same pytree, without the axis of the objectives.

    Args:
        jacobians: a pytree whose leaves each have the objectives on their first axis, as
            `ketjit.jacobian` gives it for a vector of losses.
        aggregator: such as `UPGrad()`.
    """
    aggregator = as_aggregator("jac_to_grad", aggregator)
    leaves = Leaves.of(jacobians, lambda path: at("the Jacobian", path))
    rows = [inexact(array) for array in leaves.arrays("jac_to_grad")]
    for index, (leaf, array) in enumerate(zip(leaves.leaves, rows)):
        if array.ndim == 0 or len(array) == 0:
            problem = f"has shape {array.shape}, but needs the objectives on its first axis"
        elif sparse.is_sparse(leaf) and leaf.n_batch == 0:
            problem = "is sparse, so the objectives must be a batch axis, but it has n_batch=0"
        elif len(array) != len(rows[0]):
            problem = f"has {len(array)} objectives, but {leaves.name(0)} has {len(rows[0])}"
        else:
            continue
        raise ValueError(f"jac_to_grad: {leaves.name(index)} {problem}.")
    updates = aggregate(aggregator, rows)
    patterns = (_first_row(leaf, leaves, index) for index, leaf in enumerate(leaves.leaves))
    return leaves.tree.unflatten(map(sparse.with_values, patterns, updates))


def as_blocks(rows: Sequence[jax.Array]) -> Arrays:
    # XLA reads a reshaped leaf in place, but copies one that is contracted over several axes.
    return [array.reshape(len(array), math.prod(array.shape[1:])) for array in rows]


def aggregate(aggregator: Aggregator, rows: Sequence[jax.Array]) -> Arrays:
    """The update for each array, whose first axis lists the objectives."""
    updates = aggregator._combine(as_blocks(rows)) if rows else []
    return [update.reshape(array.shape[1:]) for update, array in zip(updates, rows)]


def _first_row(leaf: Any, leaves: Leaves, index: int) -> Any:
    """A leaf with the indices that every objective of a sparse leaf shares."""
    if not sparse.is_sparse(leaf):
        return leaf
    message = f"jac_to_grad: {leaves.name(index)} must have the same indices for every objective."
    for indices in sparse.indices(leaf):
        same = (indices == indices[0]).all()
        if is_traced(same):
            check_here(same, message)
        elif not same:
            raise ValueError(message)
    return type(leaf)(
        tuple(array[0] for array in jax.tree.leaves(leaf)),
        shape=leaf.shape[1:],
        indices_sorted=leaf.indices_sorted,
        unique_indices=leaf.unique_indices,
    )
