"""The matrix of a traced `BlockEncode`, with derivatives that hold at equal singular values."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder
from ketjit._compat import jax_internals
from ketjit._operators import spectral
from ketjit._operators.spectral import dagger
from ketjit._staging.watches import Probe, generic

_AT_A_ROOT = (
    "BlockEncode has no derivative here: a singular value of its matrix is 1, and the result "
    "depends on the root of 1 minus its square."
)
_AT_A_KINK = (
    "BlockEncode has no derivative here: the norm by which it divides its matrix has a kink. "
    "Scale the matrix to a norm below 1."
)


def matrix(op: Any, builder: Builder) -> Any:
    (block, norm), edges, exact = (
        _normalised(op),
        builder.target.edges,
        builder.target.takes_any_matrix,
    )

    def complement(part: Any) -> Any:
        rest = _deficit(part)
        root = spectral.square_root(rest)
        if not exact:  # No matrix has a derivative there.
            return root
        null = jax.lax.stop_gradient(spectral.null_space(rest))
        probed = null * edges.displaced(spectral.null_weight(rest))
        return root + jnp.where(edges.is_on(Probe.TRUE_FORMULA), probed, 0)

    unitary = jnp.block([[block, complement(block)], [complement(dagger(block)), -dagger(block)]])
    if exact:
        kink = _kink(block, norm)
        edges.note(located(_AT_A_KINK, builder.site), kink, _is_at_kink)
        edges.note(located(_AT_A_ROOT, builder.site), block, _has_singular_value_one)
        is_probed = edges.is_on(Probe.TRUE_FORMULA) & _is_at_kink(kink)
        unitary *= 1 + jnp.where(is_probed, edges.displaced(kink[0]), 0)
    return jax.scipy.linalg.block_diag(unitary, np.eye(2 ** len(op.wires) - len(unitary)))


def _normalised(op: Any) -> tuple[Any, Any]:
    """The block and its norm. PennyLane's norm has NaN for a second derivative at a zero entry."""
    given, _ = jax_internals.quotient_of(op.data[0]) or (None, None)
    if given is None or not is_traced(op.hyperparameters["norm"]):
        return op.data[0], jnp.max(op.hyperparameters["norm"])
    norm = jnp.stack([_sizes(gram).sum(1).max() for gram in _grams(given)]).max()
    return given / jnp.maximum(norm, 1), norm


def _grams(block: Any) -> list[Any]:
    return [block] if block.size == 1 else [block @ dagger(block), dagger(block) @ block]


def _sizes(entries: Any) -> Any:
    return jnp.where(entries == 0, 0, abs(jnp.where(entries == 0, 1, entries)))


def _deficit(block: Any) -> Any:
    return np.eye(len(block)) - block @ dagger(block)


def _has_singular_value_one(block: Any) -> Any:
    rest = _deficit(block)
    return jnp.linalg.eigvalsh(rest) < 4 * spectral.null_tolerance(rest)


def _kink(block: Any, norm: Any) -> Any:
    """A zero that moves if the matrix crosses a kink of its divisor, and whether it is on one.

    The divisor is the largest of 1 and the absolute sums of the rows of the two Gram matrices.
    """
    divisor = jnp.maximum(norm, 1)
    given, near = block * divisor, spectral.null_tolerance(block) * divisor
    moves, ties = jnp.zeros(()), (divisor < 1 + near).astype(int)
    for seed, gram in enumerate(_grams(given)):
        excess = _sizes(gram).sum(1) - divisor
        is_top = excess > -near
        is_zero = is_top[:, None] & (abs(gram) < near)
        entries = jnp.where(is_zero, gram.real + 0.7 * gram.imag, 0) * generic(gram.shape, seed)
        moves += entries.sum() + jnp.where(is_top, excess, 0) @ generic(excess.shape, seed + 2)
        ties += is_top.sum() + is_zero.sum()
    return jnp.stack([moves, ties > 1])


def _is_at_kink(kink: Any) -> Any:
    return kink[1] > 0
