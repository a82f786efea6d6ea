"""Splits the arguments and the results of a call into arrays and everything else."""

from __future__ import annotations

import enum
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core

from ketjit._api import bridges
from ketjit._api.constants import Constant
from ketjit._base.errors import UnfitType, located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._callbacks.host import is_array
from ketjit._compat import jax_internals

# Most calls hold nothing else.
PLAIN_TYPES = frozenset({jax_internals.Array, np.ndarray, np.float64, bool, int, float, complex})


class Layout(NamedTuple):
    """A pytree without its arrays. `constants` has its other leaves, with their positions."""

    tree: Any
    constants: tuple[tuple[int, Constant], ...] = ()

    def rebuild(self, arrays: Sequence[Any]) -> Any:
        leaves = list(arrays)
        for place, constant in self.constants:
            leaves.insert(place, constant.value)
        return self.tree.unflatten(leaves)


def split(tree: Any, leaves: Sequence[Any], fixed: Collection[int]) -> tuple[Layout, list[Any]]:
    """The layout and the arrays. The scalars at the `fixed` positions become constants too."""
    constants, arrays = [], []
    for place, leaf in enumerate(leaves):
        if place in fixed and (type(leaf) is float or is_known_integer(leaf)):
            constants.append((place, Constant(leaf.item() if hasattr(leaf, "item") else leaf)))
        elif _is_data(leaf):
            arrays.append(leaf)
        else:
            constants.append((place, leaf if isinstance(leaf, Constant) else Constant(leaf)))
    return Layout(tree, tuple(constants)), arrays


def _is_data(leaf: Any) -> bool:
    if isinstance(leaf, str | bytes | Constant):
        return False
    if is_array(leaf) or bridges.is_tensor(leaf) or isinstance(leaf, jax.ShapeDtypeStruct):
        return True
    return not callable(leaf) and core.valid_jaxtype(leaf)


def is_known_integer(leaf: Any) -> bool:
    if isinstance(leaf, int):
        return True
    if bridges.is_tensor(leaf):
        return not leaf.shape and "int" in str(leaf.dtype)
    is_scalar = is_array(leaf) and not is_traced(leaf) and getattr(leaf, "shape", None) == ()
    return is_scalar and isinstance(leaf.dtype, np.dtype) and leaf.dtype.kind in "biu"


def settings_of_layers(tree: Any, leaves: Sequence[Any]) -> set[int]:
    """The Python numbers in Equinox's own layers, such as the rate of a dropout.

    As arrays, they would be taken for weights and trained.
    """

    def owners(node: Any, owner: type) -> Iterator[type]:
        if node.node_data() is None:
            yield owner
        for child in node.children():
            yield from owners(child, node.node_data()[0])

    numbers = {k for k, leaf in enumerate(leaves) if type(leaf) in (bool, int, float)}
    found = enumerate(owners(tree, object) if numbers else ())
    return {k for k, owner in found if k in numbers and owner.__module__.startswith("equinox.")}


@jax.tree_util.register_dataclass
@dataclass
class Mixed:
    """A result that holds more than arrays, on its way out of `jax.jit`."""

    arrays: list[Any]
    layout: Layout = field(metadata={"static": True})


def packed(result: Any, given: Layout) -> Any:
    """The result in a form that JAX can return. Any other object might hold a traced value."""
    leaves, tree = jax.tree.flatten(result)
    layout, arrays = split(tree, leaves, settings_of_layers(tree, leaves))
    arguments = {id(constant.value) for _, constant in given.constants}

    def is_harmless(value: Any) -> bool:
        plain = isinstance(value, str | bytes | enum.Enum | int | float)
        return plain or callable(value) or id(value) in arguments

    for _, constant in layout.constants:
        if not is_harmless(constant.value):
            kind = type(constant.value).__name__
            message = f"the function returns a {kind}. Return arrays, or register it as a pytree."
            raise UnfitType(located(message))
    return Mixed(arrays, layout) if layout.constants else result


def unpacked(result: Any) -> Any:
    return result.layout.rebuild(result.arrays) if type(result) is Mixed else result
