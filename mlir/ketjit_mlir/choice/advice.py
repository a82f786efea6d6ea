"""What to try when a dense state does not fit. Only the runtime knows whether it does."""

from __future__ import annotations

import dataclasses

from jaxlib.mlir import ir

from ketjit_mlir.choice.offers import Candidate, Obstacle
from ketjit_mlir.choice.stabilizer import Stabilizer
from ketjit_mlir.choice.survey import survey
from ketjit_mlir.cones.steps import wires_of
from ketjit_mlir.dialects.attributes import is_computed
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.dialects.readouts import State
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.gates import Kind
from ketjit_mlir.simulators import DENSITY, MPS, STABILIZER, STATE_VECTOR, TRAJECTORIES

_BITS_THAT_FIT = 22  # On any machine.
_BITS_OF_A_LARGE_MACHINE = 30
_LIMIT = 'On qml.device("default.tensor", max_bond_dim=64) it may also truncate.'


def texts_for_messages(circuit: ir.Operation, device: Device, site: str) -> dict[str, str]:
    """The attributes `site` and `advice`, for the calls that may need them."""
    dense = STATE_VECTOR, DENSITY, TRAJECTORIES
    bits = {x.name: x.bits_per_wire for x in dense}.get(device.simulator, 0)
    if bits * device.widest > _BITS_THAT_FIT:
        candidate = Candidate(circuit, device)
        return {"site": site, "advice": _why_not_stabilizer(candidate) + _advice(candidate)}
    return {"site": site} if device.simulator == MPS.name else {}


def _why_not_stabilizer(candidate: Candidate) -> str:
    """For the device that promises any number of wires."""
    if candidate.device.prefers != STABILIZER.name:
        return ""
    unsettled = dataclasses.replace(candidate.device, simulator="")
    found = Stabilizer().assess(Candidate(candidate.circuit, unsettled))
    if not isinstance(found, Obstacle):
        return ""
    where = f" ({found.site})" if found.site else ""
    return f"The simulator '{STABILIZER.name}' would fit, but cannot run {found.what}{where}. "


def _advice(candidate: Candidate) -> str:
    ops, device = candidate.ops, candidate.device
    gates = [op for op in ops if isinstance(op, Gate)]
    if any(isinstance(op, State) for op in ops):
        return "qml.state needs every amplitude. Return expectation values or samples instead."
    if any(gate.info.kind is Kind.CHANNEL for gate in gates):
        if device.one_branch and any(x.reads_state for x in survey(candidate.circuit)):
            return (
                "The noisy state of one random branch needs a density matrix. Return only raw "
                "outcomes, or take them from qml.sample with shots."
            )
        if device.wires <= _BITS_OF_A_LARGE_MACHINE and device.simulator == DENSITY.name:
            return 'With shots, simulator="trajectories" needs only a state vector.'
        return (
            "With noise, so many wires need a Clifford circuit with shots, or a local observable."
        )
    if device.simulator == DENSITY.name and device.wires <= _BITS_OF_A_LARGE_MACHINE:
        return 'The circuit has no noise, so simulator="statevector" is enough.'
    if any(gate.info.kind is Kind.EVOLUTION for gate in gates):
        return 'Write the evolution as a qml.TrotterProduct, and try simulator="mps".'
    if any(is_computed(wire) for op in ops for wire in wires_of(op)):
        cause = "A traced wire may be any wire, so the circuit has no light cone."
        return f'{cause} Make it static, or try simulator="mps". {_LIMIT}'
    sides = ([w for w in wires_of(gate) if isinstance(w, int)] for gate in gates)
    if all(max(wires) - min(wires) < len(wires) for wires in sides if wires):
        return f'Its gates join only neighbours, so try simulator="mps". {_LIMIT}'
    return (
        f'If it has little entanglement along the order of its wires, try simulator="mps". {_LIMIT}'
    )
