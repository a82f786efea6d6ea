"""The simulators that hold every amplitude."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ketjit_mlir.choice.offers import Candidate, Offer
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.simulators import Simulator


@dataclass(frozen=True)
class Dense:
    simulator: Simulator

    def assess(self, candidate: Candidate) -> Offer:
        device, bits = candidate.device, self.simulator.bits_per_wire
        reason = f"The cheapest exact method for these operators is {self.simulator.noun}"
        if not device.cones:
            return Offer(bits * device.wires, f"{reason}.")
        cost = math.log2(sum(2 ** (bits * wires) * wires for wires in device.cones) or 1)
        reason += (
            f", for each of {len(device.cones):,} light cones of at most {device.widest} wires."
        )
        return Offer(cost - math.log2(device.wires), reason)

    def state_bytes(self, device: Device) -> int:
        return (8 if device.single else 16) << self.simulator.bits_per_wire * device.widest
