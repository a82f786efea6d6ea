"""Chooses the simulator of each circuit, or checks the one that was asked for."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.choice import ASSESSORS
from ketjit_mlir.choice.dense import Dense
from ketjit_mlir.choice.offers import Candidate, Obstacle, Offer
from ketjit_mlir.dialects.quantum import Gate, Snapshot
from ketjit_mlir.dialects.readouts import FinalState, State
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import Kind
from ketjit_mlir.passes.base import Pass
from ketjit_mlir.simulators import (
    ALL_SIMULATORS,
    BUILT_IN,
    DENSITY,
    DEVICE,
    STATE_VECTOR,
    Feature,
    Simulator,
)

_UNASKED = [name for name, simulator in BUILT_IN.items() if not simulator.only_on_request]


@dataclass(frozen=True)
class ChooseSimulator(Pass):
    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            circuits.set_device(circuit, _choose(circuit))


def settled_device(circuit: ir.Operation) -> Device:
    """With the simulator that was chosen, or that would be."""
    device = circuits.device_of(circuit)
    return device if device.simulator else _choose(circuit)


def simulator_of(circuit: ir.Operation) -> Simulator:
    return ALL_SIMULATORS[settled_device(circuit).simulator]


def _needs(candidate: Candidate) -> dict[Feature, Obstacle]:
    """The first op that needs each feature."""
    found: dict[Feature, Obstacle] = {}
    for op in candidate.ops:
        if isinstance(op, State):
            found.setdefault(Feature.AMPLITUDES, Obstacle("qml.state", op.site))
        elif isinstance(op, Gate) and op.info.kind is Kind.CHANNEL:
            found.setdefault(Feature.CHANNELS, Obstacle(f"the channel {op.name}", op.site))
        elif isinstance(op, Gate) and op.info.kind is Kind.EVOLUTION:
            found.setdefault(Feature.EVOLUTION, Obstacle(op.name, op.site))
        elif isinstance(op, Snapshot):
            found.setdefault(Feature.EARLY_READOUTS, Obstacle("qml.Snapshot", op.site))
        elif isinstance(op, Gate) and op.info.has_ladders:
            found.setdefault(Feature.EXCITATIONS, Obstacle(f"the gate {op.name}", op.site))
        if isinstance(op, FinalState):
            found.setdefault(Feature.TANGENT_STATES, Obstacle("a metric tensor", op.site))
    return found


def _choose(circuit: ir.Operation) -> Device:
    device = circuits.device_of(circuit)
    candidate = Candidate(circuit, device)
    needs = _needs(candidate)
    if device.number:
        for need in (need for feature, need in needs.items() if feature not in DEVICE.features):
            raise IRError(f"{DEVICE.noun} cannot run {need.what}.", need.site)
        reason = "The QNode's device is not built in, so it runs the circuit itself."
        return dataclasses.replace(device, simulator=DEVICE.name, reason=reason)
    if device.simulator == DEVICE.name:
        raise IRError("a circuit for another device needs that device's number")

    @functools.cache
    def answer(name: str) -> Offer | Obstacle:
        unmet = (need for feature, need in needs.items() if feature not in BUILT_IN[name].features)
        return next(unmet, None) or ASSESSORS[name].assess(candidate)

    def cheapest() -> str | None:
        costs = {name: x.cost for name in _UNASKED if isinstance(x := answer(name), Offer)}
        return min(costs, key=costs.__getitem__, default=None)

    name = device.simulator or cheapest() or STATE_VECTOR.name
    noun, offer = BUILT_IN[name].noun, answer(name)
    if isinstance(offer, Obstacle) and device.shards:
        raise IRError(f"shard_state splits {noun}, so it cannot run {offer.what}.", offer.site)
    if isinstance(offer, Obstacle):
        advice = f"Use simulator='{x}'." if (x := cheapest()) else "No simulator can do all of it."
        problem = f"the simulator '{name}' holds {noun}, so it cannot run {offer.what}."
        raise IRError(f"{problem} {advice}", offer.site)
    if not device.simulator and name == DENSITY.name:
        _check_noise_is_meant(device, needs.get(Feature.CHANNELS))
    if device.simulator:
        reason = device.reason or f"The simulator '{name}' was asked for."
    else:
        reason = _reason(name, offer, [answer(other) for other in _UNASKED])
    if name not in (STATE_VECTOR.name, DENSITY.name):
        device = dataclasses.replace(device, cones=())
    return dataclasses.replace(device, simulator=name, reason=reason, options=offer.options)


def _check_noise_is_meant(device: Device, channel: Obstacle | None) -> None:
    """As in PennyLane, the exact results of a device of pure states never take a density matrix."""
    if channel and device.prefers == STATE_VECTOR.name and not device.shots:
        raise IRError(
            f"{channel.what} needs a density matrix here, but the device has a state vector. "
            "Use the device 'default.mixed', or shots.",
            channel.site,
        )


def _reason(name: str, offer: Offer, answers: list[Offer | Obstacle]) -> str:
    """A dense simulator is the last resort, so its reason is what stood in the way of others."""
    usual = answers[_UNASKED.index(STATE_VECTOR.name)]
    obstacles = (x for x in answers if isinstance(x, Obstacle) and (x is usual or x.is_notable))
    if not isinstance(ASSESSORS[name], Dense) or not (obstacle := next(obstacles, None)):
        return offer.reason
    where = f" at {obstacle.site}" if obstacle.site else ""
    return f"It takes {BUILT_IN[name].noun} to run {obstacle.what}{where}."
