"""A sparse leaf is differentiated as its `.data`, with its indices held fixed."""

from __future__ import annotations

import sys
from typing import Any

import jax
import jax.numpy as jnp


def is_sparse(leaf: Any) -> bool:
    # Whoever has a sparse array has imported the module, and nobody else pays for importing it.
    sparse = sys.modules.get("jax.experimental.sparse")
    return sparse is not None and isinstance(leaf, sparse.BCOO | sparse.BCSR)


def values(leaf: Any) -> Any:
    """The numbers of a leaf."""
    return leaf.data if is_sparse(leaf) else leaf


def indices(leaf: Any) -> list[jax.Array]:
    """The index arrays of a leaf: none if it is dense."""
    return jax.tree.leaves(leaf)[1:]


def with_values(leaf: Any, data: jax.Array) -> Any:
    """A leaf like this one that holds `data`, whose extra leading axes become batch axes."""
    if not is_sparse(leaf):
        return data
    batch = data.shape[: data.ndim - leaf.data.ndim]
    return type(leaf)(
        (data, *(jnp.broadcast_to(index, batch + index.shape) for index in indices(leaf))),
        shape=batch + leaf.shape,
        indices_sorted=leaf.indices_sorted,
        unique_indices=leaf.unique_indices,
    )
