"""What a simulator is asked about a circuit, and what it may answer."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Protocol

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects.base import Op, read
from ketjit_mlir.dialects.scope import Device


@dataclass(frozen=True)
class Candidate:
    """A circuit that needs a simulator."""

    circuit: ir.Operation
    device: Device

    @functools.cached_property
    def ops(self) -> list[Op]:
        """The quantum ops at any depth, each once, in order."""
        chain = circuits.whole_chain(circuits.body(self.circuit))
        return [read(op) for op in chain if op.name not in circuits.CONTROL_FLOW]


@dataclass(frozen=True)
class Offer:
    cost: float  # log2 of the work for each gate. Updating one dense amplitude is the unit.
    reason: str  # The sentence for `resources`, if this offer is the cheapest.
    options: tuple[int, ...] = ()  # What the runtime's simulator has to know.


@dataclass(frozen=True)
class Obstacle:
    """The first thing that the simulator cannot run, such as "the channel BitFlip"."""

    what: str
    site: str
    is_notable: bool = False  # Whether the reason for another simulator should name it.


class Assessor(Protocol):
    def assess(self, candidate: Candidate) -> Offer | Obstacle:
        """The simulator has the features that the circuit needs."""

    def state_bytes(self, device: Device) -> int: ...
