"""How one execution of a QNode is to be compiled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from jax.sharding import Mesh
from jaxlib.mlir import ir

from ketjit._primitives.random_keys import Seed
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.passes import Pass
from ketjit_runtime.devices import Registration


class Observer(Protocol):
    """Sees a circuit in place of its device, and gives zeros for its results."""

    @property
    def only_counts(self) -> bool:
        """Whether it has no use for the values of parameters."""

    def take(self, module: ir.Module) -> Callable[[int, Sequence[np.ndarray]], None] | None:
        """For a closed circuit, the function that gets the rows and the banks of each run."""


@dataclass(frozen=True)
class RunSettings:
    name: str
    site: str
    device: Device
    method: str
    step: float
    passes: tuple[Pass, ...]
    no_derivative: str = ""  # Why there is none.
    registration: Registration | None = None  # Keeps a device that is not built in alive.
    workspace: Path | None = None
    seed: Seed | None = None  # That of the device.
    observer: Observer | None = None
    machine: Machine | None = None
    mesh: Mesh | None = None  # The devices that share the state.

    @property
    def on_arrays(self) -> bool:
        """Whether the circuit is lowered for a state that XLA holds."""
        return self.device.is_array and self.observer is None
