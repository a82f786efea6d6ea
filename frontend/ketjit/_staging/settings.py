"""How one execution of a QNode is to be compiled."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ketjit._primitives.random_keys import Seed
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.passes import Pass
from ketjit_runtime.devices import Registration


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
