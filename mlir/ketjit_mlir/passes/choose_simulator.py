"""Chooses the simulator of each circuit, or checks the one that was asked for."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects.base import read
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.dialects.readouts import State
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import Kind
from ketjit_mlir.passes.base import Pass
from ketjit_mlir.simulators import BUILT_IN, DEVICE, SIMULATORS, Feature, Simulator


@dataclass(frozen=True)
class ChooseSimulator(Pass):
    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            simulator, reason = _choose(circuit)
            device = circuits.device_of(circuit)
            chosen = dataclasses.replace(device, simulator=simulator.name, reason=reason)
            circuits.set_device(circuit, chosen)


def simulator_of(circuit: ir.Operation) -> Simulator:
    """The one that was chosen, or that would be."""
    return SIMULATORS.get(circuits.device_of(circuit).simulator) or _choose(circuit)[0]


class _Need(NamedTuple):
    feature: Feature
    user: str
    site: str


def _needs(circuit: ir.Operation) -> list[_Need]:
    """The first op that needs each feature."""
    found: dict[Feature, _Need] = {}
    for op in circuits.whole_chain(circuits.body(circuit)):
        item = read(op) if op.name in (Gate.op_name, State.op_name) else None
        if isinstance(item, State):
            found.setdefault(Feature.AMPLITUDES, _Need(Feature.AMPLITUDES, "qml.state", item.site))
        elif isinstance(item, Gate) and item.info.kind is Kind.CHANNEL:
            need = _Need(Feature.CHANNELS, f"the channel {item.name}", item.site)
            found.setdefault(Feature.CHANNELS, need)
    return list(found.values())


def _unmet(simulator: Simulator, needs: list[_Need]) -> _Need | None:
    return next((need for need in needs if need.feature not in simulator.features), None)


def _choose(circuit: ir.Operation) -> tuple[Simulator, str]:
    device = circuits.device_of(circuit)
    if device.number:
        return DEVICE, "The QNode's device is not built in, so it runs the circuit itself."
    needs = _needs(circuit)
    by_cost = sorted(BUILT_IN.values(), key=lambda s: s.state_bytes(device.wires, device.single))
    able = [simulator for simulator in by_cost if not _unmet(simulator, needs)]
    if device.simulator == DEVICE.name:
        raise IRError("a circuit for another device needs that device's number")
    chosen = BUILT_IN.get(device.simulator) or (able or by_cost)[0]
    if need := _unmet(chosen, needs):
        advice = f"Use simulator='{able[0].name}'." if able else "No simulator can do all of it."
        problem = (
            f"the simulator '{chosen.name}' holds {chosen.noun}, so it cannot run {need.user}."
        )
        raise IRError(f"{problem} {advice}", need.site)
    if device.simulator:
        return chosen, device.reason or f"The simulator '{chosen.name}' was asked for."
    if need := _unmet(by_cost[0], needs):
        where = f" at {need.site}" if need.site else ""
        return chosen, f"It takes {chosen.noun} to run {need.user}{where}."
    return chosen, f"The cheapest exact method for these operators is {chosen.noun}."
