"""The one way in which a compiled program calls Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import jax
import numpy as np

import ketjit_runtime
from ketjit._base.tracing_state import is_tracing
from ketjit._base.wrappers import Function
from ketjit._compat import jax_internals


def is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray | np.generic | bool | int | float | complex)


def is_plain_call() -> bool:
    """Whether nothing is being traced, so that a callback is just its function."""
    return not is_tracing() and not jax_internals.is_inside_a_trace()


def separate(tree: Any) -> tuple[list[Any], Callable[[Sequence[Any]], Any]]:
    """The tree's JAX arrays, and a function that builds the tree again around other ones."""
    leaves, structure = jax.tree.flatten(tree)
    places = [index for index, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)]
    # The compiled program keeps `rebuild`, which therefore must not hold a tracer.
    constants = [None if isinstance(leaf, jax.Array) else leaf for leaf in leaves]

    def rebuild(arrays: Sequence[Any]) -> Any:
        given = dict(zip(places, arrays))
        return structure.unflatten(given.get(index, leaf) for index, leaf in enumerate(constants))

    return [leaves[index] for index in places], rebuild


def host_call(
    fn: Function,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    kind: Literal["pure", "ordered", "unordered"],
    results: Any = None,
) -> Any:
    """Calls `fn` at run time, with values for the arrays among its arguments.

    A pure call returns arrays with the shapes in `results`, and may be dropped or repeated. The
    others return nothing and always happen; ordered ones keep the order of the program.
    """
    arrays, rebuild = separate((tuple(args), dict(kwargs)))

    def run(*arrays: Any) -> Any:
        args, kwargs = rebuild(arrays)
        with ketjit_runtime.callback_scope():
            return fn(*args, **kwargs)

    vars(run)["__wrapped__"] = fn  # `QJIT.save` names it.
    if kind == "pure":
        return jax.pure_callback(run, results, *arrays, vmap_method="sequential")
    return jax.debug.callback(run, *arrays, ordered=kind == "ordered")
