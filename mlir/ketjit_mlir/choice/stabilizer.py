"""The simulator for Clifford gates, Pauli noise, measurements and resets."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ketjit_mlir import circuits
from ketjit_mlir.choice.cliffords import obstacle_in
from ketjit_mlir.choice.offers import Candidate, Obstacle, Offer
from ketjit_mlir.choice.survey import Sighting, survey
from ketjit_mlir.choice.trajectories import MIXED_BRANCH
from ketjit_mlir.dialects.quantum import Gate, Measure
from ketjit_mlir.dialects.readouts import Density, Probabilities, SparseExpectation
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.simulators import STABILIZER

_REASON = "All its gates are Clifford gates, and any noise is Pauli noise."
_PAULI_GATES = {"PauliX", "PauliY", "PauliZ", "BasisState", "Identity", "GlobalPhase"}
# Costs. A gate on a tableau takes as long as one on a state vector of about 11 wires. The others
# are for work whose cost the IR does not show, and lose to density matrices of 10 and 13 wires.
_TABLEAU, _SLOW, _LAST_RESORT = 11.5, 20.5, 26.5
_SHOTS_IN_A_WORD = 6  # log2


@dataclass(frozen=True)
class Stabilizer:
    def assess(self, candidate: Candidate) -> Offer | Obstacle:
        device = candidate.device
        is_wanted = (device.simulator or device.prefers) == STABILIZER.name
        seen = []
        for sighting in survey(candidate.circuit):
            if obstacle := obstacle_in(sighting, trusts=is_wanted):
                return Obstacle(obstacle.what, obstacle.site, is_notable=is_wanted)
            seen.append(sighting)
        channels = [x for x in seen if x.is_channel]
        reads_state = any(x.reads_state for x in seen)
        draws_noise = device.one_branch and bool(channels) and not reads_state
        if device.one_branch and channels and reads_state and device.shots:
            return Obstacle(MIXED_BRANCH, channels[0].item.site)
        is_closed = circuits.is_closed(candidate.circuit)
        if is_wanted:
            cost = -1.0
        elif device.shots or draws_noise:
            cost = _cost_of_shots(seen, max(device.shots, 1), is_closed)
        else:
            cost = _exact_cost(seen, is_closed and not device.one_branch)
        return Offer(cost, _REASON, (1,) if draws_noise else ())

    def state_bytes(self, device: Device) -> int:
        return 2 * device.wires * (16 * -(-device.wires // 64) + 1)


def _measurements(seen: list[Sighting]) -> list[Sighting]:
    return [x for x in seen if isinstance(x.item, Measure)]


def _cost_of_shots(seen: list[Sighting], shots: int, is_closed: bool) -> float:
    measurements, is_noisy = _measurements(seen), any(x.is_channel for x in seen)
    each_shot = math.log2(shots)
    if is_noisy and any(isinstance(x.item, Measure) and x.item.postselect >= 0 for x in seen):
        return _SLOW  # A density matrix fills the shots however rarely it succeeds.
    if not measurements and not is_noisy:
        return min(max(_TABLEAU, each_shot - _SHOTS_IN_A_WORD), _LAST_RESORT)
    if not (is_closed and all(map(_suits_frames, seen))):
        return min(_TABLEAU + is_noisy * each_shot, _SLOW)
    # A dense simulator pays for each branch, and frames do not.
    branches = min(sum(x.around.times for x in measurements), each_shot)
    return min(each_shot - _SHOTS_IN_A_WORD - branches, _LAST_RESORT) if shots > 1 else _TABLEAU


def _suits_frames(seen: Sighting) -> bool:
    is_pauli = isinstance(seen.item, Gate) and seen.item.name in _PAULI_GATES
    if seen.around.is_unbounded and isinstance(seen.item, Measure):
        return False
    return not seen.around.is_conditional or is_pauli or seen.is_channel


def _exact_cost(seen: list[Sighting], is_whole: bool) -> float:
    measurements, channels = _measurements(seen), [x for x in seen if x.is_channel]
    strengths = [(x, ref) for x in channels if isinstance(x.item, Gate) for ref in x.item.params]
    if channels and measurements and (not is_whole or any(x.is_read for x in measurements)):
        return _LAST_RESORT  # The observable may grow into too long a sum.
    if any(ref.bank in x.active for x, ref in strengths):
        return _LAST_RESORT if measurements else _SLOW  # Each channel takes two more runs.
    # Each of these readouts takes the expectation of so many Pauli words.
    words = [
        (1 if isinstance(x.item, Probabilities) else 2) * len(x.item.wires) + 2
        for x in seen
        if isinstance(x.item, Probabilities | Density | SparseExpectation)
    ]
    saved = min(sum(x.around.times for x in measurements), 32) if is_whole else 0
    return max([_TABLEAU, *words]) - saved
