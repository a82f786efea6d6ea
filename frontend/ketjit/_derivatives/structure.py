"""The rule that gives every derivative its structure."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any

from jax.tree_util import PyTreeDef


def nest(results: PyTreeDef, arguments: PyTreeDef, derivatives: Iterable[Any]) -> Any:
    """The result's tree, with the arguments' tree inside each of its leaves.

    `derivatives` lists, for each leaf of the result in turn, one for each leaf of the arguments.
    """
    remaining = iter(derivatives)
    return results.unflatten(
        arguments.unflatten(islice(remaining, arguments.num_leaves))
        for _ in range(results.num_leaves)
    )
