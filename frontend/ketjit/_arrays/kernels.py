"""What works on one device's share of a state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax

from ketjit._arrays.values import Values
from ketjit_mlir.arrays.cutting import Steps
from ketjit_mlir.dialects.readouts import Readout


@dataclass(frozen=True)
class LocalReadout:
    """A readout of local wires. Its coefficients, or entries, start at the number `first`."""

    readout: Readout
    size: int
    wires: tuple[int, ...] = ()
    words: tuple[dict[int, int], ...] = ()
    first: int = 0


class Sweep(NamedTuple):
    """The costate is the gradient by the state's real and imaginary parts."""

    state: jax.Array
    costate: jax.Array
    gradient: jax.Array


class Kernels(Protocol):
    """A method gives back each state that it takes, so that XLA never has to copy one."""

    def start(self, amplitudes: jax.Array) -> jax.Array:
        """A state from all its amplitudes, each a pair of reals, or from the first and zeros."""

    def apply(self, steps: Steps, state: jax.Array, values: Values, fresh: bool) -> jax.Array:
        """`fresh` promises that only the first amplitude differs from zero."""

    def rewind(self, steps: Steps, sweep: Sweep, values: Values, last: bool) -> Sweep:
        """Undoes the steps, and adds to the values' gradient. If `last`, only that is wanted."""

    def read(
        self, readouts: Sequence[LocalReadout], state: jax.Array, numbers: jax.Array
    ) -> tuple[jax.Array, list[jax.Array]]:
        """The state, and the results."""

    def pull(
        self,
        readouts: Sequence[LocalReadout],
        sweep: Sweep,
        numbers: jax.Array,
        wanted: Sequence[bool],
        cotangents: Sequence[jax.Array],
    ) -> tuple[Sweep, list[jax.Array]]:
        """As `read`, but it adds to the costate, and to the gradient of the wanted numbers."""

    def locate(self, state: jax.Array, points: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The state, and where its normalised cumulative probability passes points in [0, 1)."""
