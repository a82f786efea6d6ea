"""Functions of a matrix, with first and second derivatives that hold where eigenvalues repeat.

JAX's rule for `eigh` divides by the gaps between eigenvalues. Here the eigenvectors are constants,
and each step of Newton's method from them makes one more order of derivatives exact.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from ketjit._base.tracing_state import usual_jax

# Enough for any norm whose phases a double can still resolve.
_MOST_SQUARINGS = 56


def dagger(matrix: Any) -> Any:
    return matrix.swapaxes(-1, -2).conj()


def with_derivatives_of(model: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Decorates a function whose derivatives are to be those of a costlier one of equal value."""

    def decorate(fn: Callable[..., Any]) -> Any:
        function = jax.custom_jvp(fn)
        function.defjvp(usual_jax()(functools.partial(jax.jvp, model)))
        return function

    return decorate


def exponential(matrix: Any) -> Any:
    return jax.scipy.linalg.expm(matrix, max_squarings=_MOST_SQUARINGS)


def integer_power(matrix: Any, count: Any) -> Any:
    """For a traced integer. Unlike any other power, it has no cut."""
    count, matrix = count.astype(int), matrix.astype(jnp.result_type(matrix, float))
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    inverse = jnp.linalg.inv(jnp.where(count < 0, matrix, identity))

    def step(carry: tuple[Any, Any], rest: Any) -> tuple[tuple[Any, Any], None]:
        result, square = carry
        result = result @ jnp.where(rest & 1 == 1, square, identity)
        square = jnp.where(rest > 1, square, identity)  # One that is not needed might overflow.
        return (result, square @ square), None

    rests = abs(count) >> jnp.arange(jnp.iinfo(count.dtype).bits - 1)
    return jax.lax.scan(step, (identity, jnp.where(count < 0, inverse, matrix)), rests)[0][0]


def _moved(value: Any) -> Any:
    """Zero, with the derivatives of the value."""
    return value - stop_gradient(value)


def _invert(
    forward: Callable[[Any], Any], matrix: Any, start: Any, vectors: Any, slopes: Any
) -> Any:
    """The X near `start` with forward(X) = matrix, from the inverse's divided differences."""

    def step(residual: Any) -> Any:
        return vectors @ (slopes * (dagger(vectors) @ _moved(residual) @ vectors)) @ dagger(vectors)

    first = start + step(matrix)
    return first + step(matrix - forward(first))


def null_tolerance(matrix: Any) -> Any:
    """Eigenvalues below this, of a matrix whose norm is about 1, are rounding errors."""
    return 16 * matrix.shape[-1] ** 0.5 * jnp.finfo(matrix.dtype).eps


def _root_parts(matrix: Any) -> tuple[Any, Any]:
    values, vectors = jnp.linalg.eigh(stop_gradient(matrix))
    return jnp.sqrt(jnp.where(values < null_tolerance(matrix), 0, values)), vectors


def _root_model(matrix: Any) -> Any:
    roots, vectors = _root_parts(matrix)
    sums = roots[:, None] + roots
    slopes = jnp.where(sums > 0, 1 / sums, 0)
    return _invert(lambda x: x @ x, matrix, (vectors * roots) @ dagger(vectors), vectors, slopes)


@with_derivatives_of(_root_model)
def square_root(matrix: Any) -> Any:
    """Of a positive semidefinite matrix. Its derivatives take the rank to stay the same."""
    roots, vectors = _root_parts(matrix)
    return (vectors * roots) @ dagger(vectors)


def null_space(matrix: Any) -> Any:
    """The projector on the eigenvalues that are zero, with its first derivative."""
    values, vectors = jnp.linalg.eigh(stop_gradient(matrix))
    null = (values < null_tolerance(matrix)).astype(values.dtype)
    jumps, gaps = (x[..., :, None] - x[..., None, :] for x in (null, values))
    slopes = jnp.where(jumps != 0, jumps / gaps, 0)
    inner = null[..., None] * jnp.eye(null.shape[-1])
    return (
        vectors @ (inner + slopes * (dagger(vectors) @ _moved(matrix) @ vectors)) @ dagger(vectors)
    )


def null_weight(matrix: Any) -> Any:
    """The sum of the eigenvalues that are zero. Its two derivatives tell whether they stay so."""
    projector = null_space(matrix)
    mean = stop_gradient(projector) + _moved(projector) / 2
    return jnp.sum(mean.conj() * _moved(matrix), (-1, -2)).real


def eigensystem(matrix: Any) -> tuple[Any, Any, Any]:
    """The eigenvalues and unitary eigenvectors of a normal matrix, and whether it is not normal."""
    triangle, vectors = jax.scipy.linalg.schur(stop_gradient(matrix).astype(complex), "complex")
    rest = abs(jnp.triu(triangle, 1)).max()
    tolerance = jnp.finfo(matrix.dtype).eps ** 0.5 * abs(triangle).max()
    return jnp.diagonal(triangle), vectors, rest > tolerance


def principal_angle(values: Any) -> Any:
    """In (-pi, pi]. A number that only rounding has moved off the negative axis counts as on it."""
    numbers = values.__array_namespace__()
    on_axis = abs(values.imag) < 64 * jnp.finfo(values.dtype).eps * -values.real
    return numbers.where(on_axis, jnp.pi, numbers.angle(values))


def _power_model(matrix: Any, z: Any, values: Any, vectors: Any) -> Any:
    values, vectors = stop_gradient((values, vectors))
    logs = jnp.log(abs(values)) + 1j * principal_angle(values)
    half = (logs[:, None] - logs) / 2
    middle = jnp.exp(-(logs[:, None] + logs) / 2)
    slopes = middle * jnp.where(half == 0, 1, half / jnp.sinh(half))
    start = (vectors * logs) @ dagger(vectors)
    return exponential(z * _invert(exponential, matrix, start, vectors, slopes))


@with_derivatives_of(_power_model)
def power(matrix: Any, z: Any, values: Any, vectors: Any) -> Any:
    """The principal power of a complex normal matrix with this eigensystem."""
    powers = abs(values) ** z * jnp.exp(1j * z * principal_angle(values))
    return (vectors * powers) @ dagger(vectors)
