"""Chooses how each derivative is computed, and refuses those that the method cannot give."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects import calls
from ketjit_mlir.dialects.base import read
from ketjit_mlir.dialects.quantum import Bind, Gate
from ketjit_mlir.dialects.readouts import State
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.errors import NoDerivativeError
from ketjit_mlir.passes.base import Pass
from ketjit_mlir.passes.choose_simulator import simulator_of
from ketjit_mlir.simulators import Feature

# The frontend refuses with this too, since the derivative of an integer result never gets here.
ONE_BRANCH = (
    "this QNode follows one random branch of its mid-circuit measurements, which has no "
    "derivative. Return statistics such as qml.expval, not a raw outcome or the state, and do not "
    "ask for mcm_method='single-branch-statistics'."
)
_INSTEAD = {"StatePrep": " Use qml.MottonenStatePreparation, whose angles have one."}


@dataclass(frozen=True)
class Gradient(Pass):
    def apply(self, module: ir.Module) -> None:
        functions = circuits.circuits(module)
        for op in circuits.calls_in(module):
            request = read(op)
            if isinstance(request, calls.Derivative):
                chosen = _choose(request, functions[request.circuit])
                with ir.InsertionPoint(op):
                    new = chosen.build(list(op.operands), list(op.results.types))
                circuits.replace(op, list(new.results))


def _choose(request: calls.Derivative, circuit: ir.Operation) -> calls.Call:
    device, simulator = circuits.device_of(circuit), simulator_of(circuit)
    features = Feature(0) if device.shots else simulator.features
    reverses = Feature.REVERSE_SWEEP in features and not request.order
    sweeps = Feature.ADJOINT_SWEEP in features or reverses
    reason = "with shots" if device.shots else f"on {simulator.noun}"
    method = request.method
    # Without shots, the shift rule is as exact as the sweep.
    if method == "best" or (method == "adjoint" and not device.shots and not device.number):
        method = "adjoint" if sweeps else "parameter-shift"
    _check_readouts(circuit, method, request.site)
    if device.one_branch:
        raise NoDerivativeError(ONE_BRANCH, request.site)
    if method == "adjoint" and not sweeps:
        raise NoDerivativeError(
            f"the adjoint method cannot work {reason}. Use diff_method='parameter-shift'.",
            request.site,
        )
    if Feature.ENTRY_DERIVATIVES not in features:
        _check_gates(circuit, reason)
    fields = {field.name: getattr(request, field.name) for field in dataclasses.fields(calls.Call)}
    if method == "finite-diff":
        step = request.step or _default_step(device, request.order + request.pull)
        return calls.FiniteDifference(**fields, step=step)
    return calls.AdjointSweep(**fields) if method == "adjoint" else calls.ParameterShift(**fields)


def _default_step(device: Device, order: int) -> float:
    """Balances the error of a central difference against that of the values."""
    noise = device.shots**-0.5 if device.shots else 1e-7 if device.single else 1e-16
    return float(f"{noise ** (1 / (order + 2)):.1g}")


def _check_readouts(circuit: ir.Operation, method: str, site: str) -> None:
    for readout in circuits.readouts_of(circuit):
        if readout.is_random:
            raise NoDerivativeError(
                "samples have no derivative. Measure qml.expval or qml.probs instead.", site
            )
        if isinstance(readout, State) and method == "parameter-shift":
            raise NoDerivativeError(
                "the parameter-shift rule does not hold for qml.state. Use diff_method='adjoint' "
                "or 'finite-diff', or measure qml.density_matrix.",
                site,
            )


def _check_gates(circuit: ir.Operation, reason: str) -> None:
    active: tuple[int, ...] = ()
    for op in circuits.whole_chain(circuits.body(circuit)):
        item = None if op.name in circuits.CONTROL_FLOW else read(op)
        if isinstance(item, Bind):
            active = item.active
        elif isinstance(item, Gate) and any(ref.bank in active for ref in item.params):
            if item.info.has_angle or item.words:
                continue
            raise NoDerivativeError(
                f"the entries of {item.name} have no shift rule, so they cannot be "
                f"differentiated {reason}." + _INSTEAD.get(item.name, ""),
                item.site,
            )
