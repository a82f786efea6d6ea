"""The simulator that draws each shot's noise, on state vectors."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ketjit_mlir import circuits
from ketjit_mlir.choice.dense import Dense
from ketjit_mlir.choice.offers import Candidate, Obstacle, Offer
from ketjit_mlir.choice.survey import survey
from ketjit_mlir.dialects.quantum import Gate, Measure
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.gates import Kind
from ketjit_mlir.simulators import STATE_VECTOR

_REASON = "With noise and shots, state vectors cost less here than the density matrix."
_ONE_RUN = "Its results are the outcomes of one run, which draws its noise on a state vector."
# Given its outcomes, the state is a mixture of many histories of noise, and not that of one.
MIXED_BRANCH = "a measurement of the noisy state in one random branch"
_LARGEST_DENSITY = 26  # log2 of its entries. A larger one may not fit, whatever the shots cost.
_MOST_LANE_WIRES = 10
_ALONE = 10  # The cost of following a shot by itself, on however few wires.


@dataclass(frozen=True)
class Trajectories:
    def assess(self, candidate: Candidate) -> Offer | Obstacle:
        device = candidate.device
        channels = (x for x in candidate.ops if isinstance(x, Gate) and x.info.kind is Kind.CHANNEL)
        first = next(channels, None)
        if not device.shots and not (first and device.one_branch):
            return Obstacle("a circuit without shots", (first or candidate.ops[-1]).site)
        if not first:
            return Offer(device.wires + 1, _REASON)
        seen = list(survey(candidate.circuit))
        if device.one_branch and any(x.reads_state for x in seen):
            return Obstacle(MIXED_BRANCH, first.site)
        measurements = [x for x in seen if isinstance(x.item, Measure)]
        each_shot = 0.0 if device.one_branch else math.log2(device.shots)
        cost = device.wires + each_shot
        if any(isinstance(x.item, Measure) and x.item.postselect >= 0 for x in measurements):
            cost = math.inf  # A density matrix fills the shots however rarely it succeeds.
        elif device.wires > _MOST_LANE_WIRES or not circuits.is_closed(candidate.circuit):
            cost = max(device.wires, _ALONE) + each_shot
        # The density matrix pays for each branch. Not every measurement makes two.
        cost -= min(sum(x.around.times for x in measurements) / 2, each_shot)
        if 2 * device.wires > _LARGEST_DENSITY:
            cost = min(cost, 2 * device.wires - 0.5)
        return Offer(cost, _ONE_RUN if device.one_branch else _REASON)

    def state_bytes(self, device: Device) -> int:
        return Dense(STATE_VECTOR).state_bytes(device)
