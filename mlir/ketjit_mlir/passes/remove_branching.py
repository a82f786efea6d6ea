"""Removes the measurements at which a simulation need not split."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from jaxlib.mlir import ir

from ketjit_mlir import circuits, spans
from ketjit_mlir.choice.cliffords import obstacle_in
from ketjit_mlir.choice.survey import Sighting, survey
from ketjit_mlir.contract import MOST_BRANCHES
from ketjit_mlir.dialects.base import state_type
from ketjit_mlir.dialects.quantum import Bind, Gate, Measure
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.passes.base import Constants, Pass
from ketjit_mlir.passes.deferral import Deferral
from ketjit_mlir.programs.reading import is_in_program, program_of
from ketjit_mlir.programs.writing import Writer
from ketjit_mlir.simulators import DENSITY, STABILIZER, STATE_VECTOR

# A measurement may well be certain, and cost nothing. So a state vector gives way to a density
# matrix only where that is small, or where the branches might be refused.
_SMALL_DENSITY, _LARGEST_DENSITY = 8, 11


@dataclass(frozen=True)
class RemoveBranching(Pass):
    """A measured wire that nothing disturbs again controls the gates that its bit has steered.

    Any other measurement whose bit nothing reads becomes a channel, if a density matrix suits.
    """

    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            device, ops = circuits.device_of(circuit), circuits.whole_chain(circuits.body(circuit))
            if device.one_branch or device.number or all(x.name != Measure.op_name for x in ops):
                continue
            if not circuits.is_closed(circuit):
                continue
            # Controls would spoil a Clifford circuit, whose simulator has no need of them.
            is_clifford = device.simulator == STABILIZER.name or (
                not device.simulator
                and not any(
                    obstacle_in(x, device.prefers == STABILIZER.name) for x in survey(circuit)
                )
            )
            _defer(circuit, controls=not is_clifford)
            if not is_clifford and not device.shots:
                _dephase(circuit, device)


def _defer(circuit: ir.Operation, controls: bool) -> None:
    if not controls and all(x.is_read for x in survey(circuit) if isinstance(x.item, Measure)):
        return
    bind, items = program_of(circuit)
    deferral = Deferral(items, controls)
    if not deferral.wires:
        return
    block = circuits.body(circuit)
    *old, end = (view.operation for view in block.operations)
    with ir.InsertionPoint(end):
        end.operands[0] = Writer().write(deferral.rewritten(), bind.result)
    for op in reversed(old):
        if op.name != Bind.op_name and (is_in_program(op) or op.name == "arith.constant"):
            op.erase()
    spans.enclose(block)


def _dephase(circuit: ir.Operation, device: Device) -> None:
    seen = list(survey(circuit))
    unread = [x for x in seen if isinstance(x.item, Measure) and not x.is_read]
    is_noisy = any(x.is_channel for x in seen)
    if not unread or not _suits_density(device, is_noisy, unread):
        return
    bind = next(op for op in circuits.chain(circuits.body(circuit)) if op.name == Bind.op_name)
    half, one, zero = map(Constants(bind).add, (0.5, 1.0, 0.0))
    for sighting in unread:
        op, measure = sighting.op, sighting.item
        assert isinstance(measure, Measure)
        name, strengths = ("ResetError", (one, zero)) if measure.reset else ("PhaseFlip", (half,))
        channel = Gate(name, (measure.wire,), strengths, site=measure.site)
        with ir.InsertionPoint(op):
            state = channel.build([op.operands[0]], [state_type()]).result
        op.results[0].replace_all_uses_with(state)
        op.erase()
    if not is_noisy:
        circuits.set_device(circuit, dataclasses.replace(device, prefers=DENSITY.name))


def _suits_density(device: Device, is_noisy: bool, unread: list[Sighting]) -> bool:
    if device.simulator:
        return device.simulator == DENSITY.name
    if is_noisy:  # On a device of pure states, the error is to name the user's own channel.
        return device.prefers != STATE_VECTOR.name
    count = sum(x.around.times for x in unread)
    if device.wires <= _SMALL_DENSITY:
        return count > device.wires + 2
    return device.wires <= _LARGEST_DENSITY and count >= MOST_BRANCHES.bit_length()
