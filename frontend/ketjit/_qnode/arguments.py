"""Prepares the arguments of a QNode for PennyLane, which is particular about traced values."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._compat import jax_internals


def is_measurement(leaf: Any) -> bool:
    return isinstance(leaf, qml.measurements.MeasurementProcess)


def is_pennylane_object(leaf: Any) -> bool:
    return is_measurement(leaf) or isinstance(leaf, qml.operation.Operator)


def _replaced(tree: Any, wanted: Callable[[Any], bool], change: Callable[[Any], Any]) -> Any:
    """The tree with the wanted nodes changed, or the very same tree if it has none."""

    def stops(node: Any) -> bool:
        return is_pennylane_object(node) or wanted(node)

    # An argument may hold what JAX cannot flatten, such as a dict with keys of mixed types.
    with contextlib.suppress(ValueError):
        leaves, structure = jax.tree.flatten(tree, stops)
        if any(map(wanted, leaves)):
            return structure.unflatten(change(x) if wanted(x) else x for x in leaves)
    return tree


def prepared(tree: Any) -> Any:
    """Copies into this trace the values that PennyLane would mishandle."""

    def needs_copy(leaf: Any) -> bool:
        if not is_traced(leaf):
            return False
        # A wire must be hashable, which a tracer of `vmap` is not.
        is_wire = not leaf.shape and jax.dtypes.issubdtype(leaf.dtype, np.integer)
        # An eager derivative knows its values, and PennyLane would take short cuts on them.
        is_known = leaf.to_concrete_value() is not None
        return is_known or (is_wire and not isinstance(leaf, jax_internals.Tracer))

    return _replaced(tree, needs_copy, lambda leaf: leaf.copy())


def with_lists_as_arrays(tree: Any) -> Any:
    """PennyLane takes a list of numbers for an array, but often not a list of traced ones."""

    def shape(node: Any) -> tuple[int, ...] | None:
        if type(node) not in (list, tuple):
            return () if is_traced(node) and not node.shape else None
        inner = set(map(shape, node))
        first = inner.pop() if len(inner) == 1 else None
        return None if first is None else (len(node), *first)

    return _replaced(tree, lambda node: bool(shape(node)), jnp.asarray)
