"""The simulators that hold every amplitude."""

from __future__ import annotations

from dataclasses import dataclass

from ketjit_mlir.choice.offers import Candidate, Offer
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.simulators import Simulator


@dataclass(frozen=True)
class Dense:
    simulator: Simulator

    def assess(self, candidate: Candidate) -> Offer:
        reason = f"The cheapest exact method for these operators is {self.simulator.noun}."
        return Offer(self.simulator.bits_per_wire * candidate.device.wires, reason)

    def state_bytes(self, device: Device) -> int:
        return (8 if device.single else 16) << self.simulator.bits_per_wire * device.wires
