"""Refuses the numbers that a circuit cannot take: constants now, and the others when it runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._arrays.shards import Placement
from ketjit._arrays.values import Array
from ketjit._primitives import guards
from ketjit_mlir.arrays.moves import Place
from ketjit_mlir.arrays.resolved import Demand
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import NORM_TOLERANCE, Kind

# As far as the entries of a matrix that was rounded to single precision are from unitary.
_UNITARY_TOLERANCE = 2e-6


class _Group(NamedTuple):
    """Demands that one computation checks. It has the banks that they read, and what they test."""

    name: str
    kind: Kind | None  # None for a bit.
    site: str
    size: int
    bank: int
    conditions: tuple[tuple[int, int, bool], ...]

    @property
    def problem(self) -> str:
        if self.kind is None:
            return f"{self.name} has a bit that is neither 0 nor 1."
        if self.kind is Kind.PREPARE:
            return "StatePrep needs a normalised state. Divide by the norm, or pass normalize=True."
        return (
            f"this {self.name} is not unitary, so the adjoint sweep on an array cannot undo it. "
            "Use diff_method='parameter-shift'."
        )

    def is_invalid(self, reals: Array) -> Array:
        """The last axis has the numbers of one demand."""
        xp = reals.__array_namespace__()
        if self.kind is None:
            return (reals[..., 0] != 0) & (reals[..., 0] != 1)
        entries = reals[..., 0::2] + 1j * reals[..., 1::2]
        if self.kind is Kind.PREPARE:
            return abs(xp.linalg.norm(entries, axis=-1) - 1) > NORM_TOLERANCE
        if self.kind is Kind.DIAGONAL:
            return (abs(abs(entries) - 1) > _UNITARY_TOLERANCE).any(-1)
        side = round(entries.shape[-1] ** 0.5)
        matrices = entries.reshape(*entries.shape[:-1], side, side)
        return (abs(matrices.conj().mT @ matrices - xp.eye(side)) > _UNITARY_TOLERANCE).any(
            (-1, -2)
        )


def _offsets(places: Sequence[Place], counts: Sequence[int]) -> np.ndarray:
    """A row of the places' offsets for each step of the loops along which any of them moves."""
    offsets = np.array([[place.offset for place in places]])
    for depth, count in enumerate(counts):
        slopes = [place.slopes[depth] if depth < len(place.slopes) else 0 for place in places]
        if any(slopes):
            offsets = (offsets + np.outer(np.arange(count), slopes)[:, None]).reshape(
                -1, len(places)
            )
    return offsets


def faults(
    demands: Iterable[Demand], banks: Mapping[int, Array], undoes: bool
) -> Iterator[tuple[jax.Array, str]]:
    """Each flag with its message. Banks have rows. A run that `undoes` gates needs unitaries."""
    groups: dict[_Group, list[np.ndarray]] = {}
    for move, counts, is_bit in demands:
        kind = None if is_bit else move.info.kind
        if move.place and (undoes or kind in (None, Kind.PREPARE)):
            tests = tuple((c.place.bank, c.value, c.equal) for c in move.conditions)
            size = 1 if is_bit else move.reals
            group = _Group(move.name, kind, move.site, size, move.place.bank, tests)
            places = [move.place, *(condition.place for condition in move.conditions)]
            groups.setdefault(group, []).append(_offsets(places, counts))
    for group, tables in groups.items():
        first, *others = np.unique(np.concatenate(tables), axis=0).T
        bank = banks[group.bank]
        invalid = group.is_invalid(
            bank[:, np.add.outer(first, np.arange(group.size)) % bank.shape[1]]
        )
        if isinstance(invalid, np.ndarray) and not invalid.any():
            continue
        for (number, value, equal), offsets in zip(group.conditions, others):
            invalid = invalid & (
                (banks[number][:, offsets % banks[number].shape[1]] == value) == equal
            )
        if isinstance(invalid, np.ndarray):
            raise IRError(group.problem, group.site)
        yield invalid.any(), f"{group.site}: {group.problem}" if group.site else group.problem


def zero_unless(fault: jax.Array, message: str, placement: Placement) -> jax.Array:
    """StableHLO cannot raise an error. So on a GPU a fault, and nothing else, calls Python."""
    if not placement.on_cpu and jax.default_backend() == "cpu":  # It will run without this process.
        return jnp.where(fault, np.nan, 0.0)
    if placement.on_cpu or placement.is_spread:  # Only one process would get a callback.
        return guards.refuse(jnp.zeros(()), fault, message)

    def fail() -> None:
        raise RuntimeError(message)

    zero = jnp.zeros(())
    return jax.lax.cond(fault, lambda: jax.pure_callback(fail, zero), lambda: zero)
