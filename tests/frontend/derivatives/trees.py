"""Generated pytrees, and their comparison."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np


class Pair(NamedTuple):
    right: Any
    left: Any


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weights: Any
    bias: Any
    name: str = dataclasses.field(default="layer", metadata={"static": True})


def random_tree(rng, depth=2):
    """A pytree of arrays with few, unequal shapes. It may have no leaves."""
    kind = rng.choice(["leaf", "leaf", "dict", "list", "tuple", "pair", "layer", "none"])
    if depth == 0 or kind == "leaf":
        return rng.normal(size=[(), (2,), (3, 1)][rng.integers(3)])
    if kind == "none":
        return None
    count = 2 if kind in ("pair", "layer") else rng.integers(3)
    children = [random_tree(rng, depth - 1) for _ in range(count)]
    return {
        "dict": lambda: dict(zip("zab", children)),
        "list": lambda: children,
        "tuple": lambda: tuple(children),
        "pair": lambda: Pair(*children),
        "layer": lambda: Layer(*children),
    }[kind]()


def assert_same(actual, expected, tolerance=1e-10):
    """The trees have the same structure, shapes and numbers."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected)):
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=False)
