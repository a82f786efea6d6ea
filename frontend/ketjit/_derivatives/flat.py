"""One call of a user's function, seen as a function from a list of arrays to a list of arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import PyTreeDef

from ketjit._base import tracing_state
from ketjit._base.errors import DifferentiableCompileError, located
from ketjit._base.jaxpr_tools import is_inexact
from ketjit._base.wrappers import Function
from ketjit._derivatives import argnums as _argnums
from ketjit._derivatives import sparse

Arrays = list[jax.Array]
# The second result passes through a derivative untouched.
FlatFunction = Callable[[Arrays], tuple[Arrays, Any]]


class NotDifferentiableError(DifferentiableCompileError, TypeError):
    """A value's type has no derivative. Code written for JAX expects a `TypeError` here."""

    def __init__(self, message: str) -> None:
        super().__init__(located(message))


def is_complex(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jnp.complexfloating)


@dataclass(frozen=True)
class Leaves:
    """A flattened pytree, in which a sparse array is one leaf."""

    tree: PyTreeDef
    leaves: list[Any]
    # Names the tree, given the key path of a leaf.
    describe: Callable[[tuple[Any, ...]], str]

    @classmethod
    def of(cls, value: Any, describe: Callable[[tuple[Any, ...]], str]) -> Leaves:
        leaves, tree = jax.tree.flatten(value, is_leaf=sparse.is_sparse)
        return cls(tree, leaves, describe)

    def path(self, index: int) -> tuple[Any, ...]:
        value = self.tree.unflatten(self.leaves)
        return jax.tree.leaves_with_path(value, is_leaf=sparse.is_sparse)[index][0]

    def name(self, index: int) -> str:
        """A leaf's name in an error, such as `argument 0 at ['angles']`."""
        return self.describe(self.path(index))

    def array(self, transform: str, index: int) -> jax.Array:
        """The numbers of one leaf."""
        values = sparse.values(self.leaves[index])
        if isinstance(values, jax.Array):
            return values
        if isinstance(values, np.ndarray | np.generic | int | float | complex):
            return jnp.asarray(values)
        raise TypeError(
            f"{transform}: {self.name(index)} is of type {type(values).__name__}, "
            "not a number or an array."
        )

    def arrays(self, transform: str) -> Arrays:
        return [self.array(transform, index) for index in range(len(self.leaves))]

    def like(self, arrays: Sequence[jax.Array]) -> list[Any]:
        """These leaves with other numbers."""
        return [sparse.with_values(leaf, array) for leaf, array in zip(self.leaves, arrays)]

    def rebuild(self, arrays: Sequence[jax.Array]) -> Any:
        """This tree with other numbers."""
        return self.tree.unflatten(self.like(arrays))


def at(subject: str, path: Sequence[Any]) -> str:
    return f"{subject} at {jax.tree_util.keystr(tuple(path))}" if path else subject


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class FlatResult:
    """What a call returned. As a pytree it can leave a JAX transform as an auxiliary result."""

    result: Any
    aux: Any

    @property
    def results(self) -> Leaves:
        return Leaves.of(self.result, lambda path: at("the result", path))

    def tree_flatten(self) -> tuple[list[Any], Any]:
        leaves, tree = jax.tree.flatten((self.result, self.aux))
        # Only arrays travel through JAX, so that strings and the like may be auxiliary results.
        static = {i: leaf for i, leaf in enumerate(leaves) if not isinstance(leaf, jax.Array)}
        return [leaf for leaf in leaves if isinstance(leaf, jax.Array)], (tree, static)

    @classmethod
    def tree_unflatten(cls, layout: Any, arrays: Sequence[Any]) -> FlatResult:
        tree, static = layout
        rest = iter(arrays)
        leaves = (static[i] if i in static else next(rest) for i in range(tree.num_leaves))
        return cls(*tree.unflatten(leaves))


class FlatCall:
    """A function with all its arguments. Calling it replaces the differentiated leaves."""

    def __init__(
        self,
        transform: str,
        fn: Function,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        argnums: int | tuple[int, ...],
        has_aux: bool = False,
    ) -> None:
        self.transform = transform
        self._fn, self._args, self._kwargs, self._has_aux = fn, args, kwargs, has_aux
        # An int and a tuple are both pytrees, and the derivative is shaped like the one given.
        selection = _argnums.resolve(transform, argnums, len(args))
        self.positions, self.selection = jax.tree.flatten(selection)
        self.arguments = Leaves.of(jax.tree.map(args.__getitem__, selection), self._describe)
        self.inputs = self.arguments.arrays(transform)
        for index, array in enumerate(self.inputs):
            if not is_inexact(array):
                raise NotDifferentiableError(
                    f"{transform}: {self.arguments.name(index)} has dtype {array.dtype}, and an "
                    "integer has no derivative. Pass a float, or leave it out of argnums."
                )

    def _describe(self, path: tuple[Any, ...]) -> str:
        if jax.tree_util.treedef_is_leaf(self.selection):
            return at(f"argument {self.positions[0]}", path)
        return at(f"argument {self.positions[path[0].idx]}", path[1:])

    def __call__(self, inputs: Arrays) -> tuple[Arrays, FlatResult]:
        args = list(self._args)
        selected = self.selection.flatten_up_to(self.arguments.rebuild(inputs))
        for position, argument in zip(self.positions, selected):
            args[position] = argument
        with tracing_state.tracing():
            returned = self._fn(*args, **self._kwargs)
        if self._has_aux and not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise TypeError(
                f"{self.transform}: with has_aux=True the function must return a pair "
                f"(result, aux), but it returned {jax.tree.structure(returned)}."
            )
        outcome = FlatResult(*returned) if self._has_aux else FlatResult(returned, None)
        return outcome.results.arrays(self.transform), outcome
