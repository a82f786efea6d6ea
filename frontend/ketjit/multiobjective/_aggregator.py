"""The kinds of aggregator. Each takes the Jacobian as blocks of columns, one for each leaf."""

from __future__ import annotations

import abc
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

_T = TypeVar("_T")
_STRIP_ENTRIES = 2**15


@dataclass_transform(frozen_default=True)
def aggregator_class(cls: type[_T]) -> type[_T]:
    """Makes a frozen dataclass that is a pytree, so that a compiled function can take it."""
    made: Any = dataclasses.dataclass(frozen=True, eq=False)(cls)
    static = [field.name for field in dataclasses.fields(made) if field.metadata.get("static")]
    traced = [field.name for field in dataclasses.fields(made) if field.name not in static]

    def flatten(node: _T) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
        children = [(jax.tree_util.GetAttrKey(name), getattr(node, name)) for name in traced]
        return children, tuple(getattr(node, name) for name in static)

    def unflatten(fixed: Iterable[Any], children: Iterable[Any]) -> Any:
        return made(**dict(zip(static, fixed)), **dict(zip(traced, children)))

    # `register_dataclass` makes trees of different classes equal, and `jax.jit` then confuses them.
    jax.tree_util.register_pytree_with_keys(made, flatten, unflatten)
    return made


def inexact(array: ArrayLike) -> jax.Array:
    array = jnp.asarray(array)
    return array if jnp.issubdtype(array.dtype, jnp.inexact) else array.astype(float)


@jax.jit
def _gramian(block: jax.Array) -> jax.Array:
    def product(columns: jax.Array) -> jax.Array:
        # Squares overflow in half precision.
        dtype = jnp.promote_types(block.dtype, jnp.float32)
        return jnp.inner(
            columns, columns.conj(), precision="highest", preferred_element_type=dtype
        ).real

    # In double precision, XLA multiplies 16 long rows four times as fast in cache-sized strips.
    width = max(_STRIP_ENTRIES // len(block), 256)
    strips = block.shape[1] // width
    if strips < 2:
        return product(block)

    def add_strip(i: jax.Array, total: jax.Array) -> jax.Array:
        return total + product(lax.dynamic_slice_in_dim(block, i * width, width, axis=1))

    return lax.fori_loop(0, strips, add_strip, product(block[:, strips * width :]))


def sum_of_gramians(blocks: Sequence[jax.Array]) -> jax.Array:
    """J J^T, in which a complex entry counts as two reals."""
    return sum(map(_gramian, blocks[1:]), _gramian(blocks[0]))


def per_objective(owner: object, name: str, vector: ArrayLike | None, count: int) -> jax.Array:
    """A vector with a real number for each objective: 1 / count each, if none is given."""
    if vector is None:
        return jnp.full(count, 1 / count)
    vector = inexact(vector)
    if vector.shape != (count,) or jnp.iscomplexobj(vector):
        raise ValueError(
            f"{type(owner).__name__}: the {name} must be {count} real numbers, one for each "
            f"objective, but got {vector.dtype} of shape {vector.shape}."
        )
    return vector


class Aggregator(abc.ABC):
    """Turns a matrix, whose rows are the gradients of the objectives, into one update."""

    def __call__(self, matrix: ArrayLike) -> jax.Array:
        matrix = inexact(matrix)
        if matrix.ndim != 2 or len(matrix) == 0:
            raise ValueError(
                f"{type(self).__name__}: expected a matrix with a row for each objective, "
                f"but got shape {matrix.shape}."
            )
        return self._combine([matrix])[0]

    @abc.abstractmethod
    def _combine(self, blocks: Sequence[jax.Array]) -> list[jax.Array]:
        """The update for each block of columns, in that block's dtype."""


class Weighting(Aggregator):
    """An aggregator whose update is a weighted sum of the gradients."""

    def weights(self, gramian: ArrayLike) -> jax.Array:
        """The weight of each objective, given the Gramian of their gradients."""
        matrix = inexact(gramian)
        if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1] or jnp.iscomplexobj(matrix):
            raise ValueError(
                f"{type(self).__name__}: a Gramian is a real square matrix, "
                f"but got {matrix.dtype} of shape {matrix.shape}."
            )
        matrix = matrix.astype(jnp.promote_types(matrix.dtype, jnp.float32))
        return self._weigh(len(matrix), lambda: matrix).astype(matrix.dtype)

    @abc.abstractmethod
    def _weigh(self, count: int, gramian: Callable[[], jax.Array]) -> jax.Array:
        """The weights. The Gramian is computed only if it is asked for."""

    def _combine(self, blocks: Sequence[jax.Array]) -> list[jax.Array]:
        weights = self._weigh(len(blocks[0]), lambda: sum_of_gramians(blocks))
        return [jnp.dot(weights.astype(b.dtype), b, precision="highest") for b in blocks]


class GramianWeighting(Weighting):
    """A weighting that depends on the Gramian."""

    @abc.abstractmethod
    def _solve(self, gramian: jax.Array) -> jax.Array:
        """The weights for a finite Gramian."""

    def _weigh(self, count: int, gramian: Callable[[], jax.Array]) -> jax.Array:
        matrix = gramian()
        # A comparison with NaN is false, so a solver could turn one into plausible weights.
        finite = jnp.isfinite(matrix).all()
        weights = self._solve(jnp.where(finite, matrix, jnp.eye(count, dtype=matrix.dtype)))
        return jnp.where(finite, weights, jnp.nan)


@aggregator_class
class FromGramian(GramianWeighting):
    """Your own aggregator, from a function that maps the m by m Gramian to m weights."""

    fn: Callable[[jax.Array], Any] = dataclasses.field(metadata={"static": True})

    def _solve(self, gramian: jax.Array) -> jax.Array:
        return per_objective(self, "weights", jnp.asarray(self.fn(gramian)), len(gramian))


@aggregator_class
class FromMatrix(Aggregator):
    """Your own aggregator, from a function that maps the m by n Jacobian to n numbers.

    The leaves are joined into one matrix for it, which doubles the peak memory.
    """

    fn: Callable[[jax.Array], Any] = dataclasses.field(metadata={"static": True})

    def _combine(self, blocks: Sequence[jax.Array]) -> list[jax.Array]:
        matrix = jnp.concatenate(blocks, axis=1)
        update = jnp.asarray(self.fn(matrix))
        if update.shape != matrix.shape[1:]:
            raise ValueError(
                f"The aggregator maps a Jacobian of shape {matrix.shape} to shape {update.shape}, "
                f"but the update has shape {matrix.shape[1:]}. If it maps the Gramian to weights, "
                "wrap it in FromGramian."
            )
        ends = list(itertools.accumulate(block.shape[1] for block in blocks))
        return [
            (part if jnp.iscomplexobj(block) else part.real).astype(block.dtype)
            for part, block in zip(jnp.split(update, ends[:-1]), blocks)
        ]


def as_aggregator(caller: str, aggregator: object) -> Aggregator:
    """The aggregator itself. A bare function is called as they all are, on the matrix."""
    if isinstance(aggregator, Aggregator):
        return aggregator
    if isinstance(aggregator, type):
        name = aggregator.__name__
        raise TypeError(f"{caller}: expected an aggregator such as {name}(), but got the class.")
    if not callable(aggregator):
        raise TypeError(f"{caller}: expected an aggregator such as UPGrad(), not {aggregator!r}.")
    return FromMatrix(aggregator)
