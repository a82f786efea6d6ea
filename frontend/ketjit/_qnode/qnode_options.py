"""Reads the options of a QNode and of its device, and names those that are not honoured."""

from __future__ import annotations

from typing import Any

import pennylane as qml

from ketjit._base.errors import CompileError, located, warn
from ketjit._capture.target import CaptureTarget
from ketjit._compat import pennylane_internals
from ketjit._staging.settings import RunSettings
from ketjit_mlir.simulators import STATE_VECTOR, XLA

_BY_TRANSFORM = [
    (qml.gradients.param_shift, "parameter-shift"),
    (qml.gradients.finite_diff, "finite-diff"),
    (qml.gradients.hadamard_grad, "hadamard"),
]
_OWN_METHODS = "adjoint", "parameter-shift", "finite-diff"
# These are exact too, so any other exact method gives their result.
_EXACT_METHODS = "best", "backprop", "device", "hadamard"
# These change how PennyLane computes a derivative, and not its value.
_HARMLESS = {"aux_wire", "broadcast", "device_wires", "f0", "mode", "validate_params"}
_CENTRAL_DIFFERENCES = {"approx_order": 2, "strategy": "center", "n": 1}


def method_of(qnode: Any, target: CaptureTarget, site: str) -> str:
    """The method for the gradient pass."""
    asked = qnode.diff_method
    name = next((name for transform, name in _BY_TRANSFORM if asked is transform), asked)
    if name == "adjoint" and not target.built_in and not target.shots:
        return "best"  # The shift rule is as exact, and needs nothing of the device.
    if name in _OWN_METHODS:
        return str(name)
    if name is not None and not (isinstance(name, str) and name.endswith(_EXACT_METHODS)):
        shown = repr(name) if isinstance(name, str) else getattr(name, "__name__", repr(name))
        warn(f"diff_method={shown} is not used. Derivatives are computed by an exact method.", site)
    return "best"


def step_of(qnode: Any, method: str, shots: Any, site: str) -> float:
    """The step of finite differences, or 0 for the default."""
    given = dict(qnode.gradient_kwargs)
    step = 0.0
    if method == "finite-diff":
        step = float(given.pop("h", 0.0))
        given = {k: x for k, x in given.items() if _CENTRAL_DIFFERENCES.get(k, ...) != x}
    if dropped := sorted(given.keys() - _HARMLESS):
        how = "central differences" if method == "finite-diff" else "an exact method"
        warn(f"the gradient_kwargs {dropped} are not used. Derivatives come from {how}.", site)
    if shots and 0 < step < min(shots) ** -0.5:
        message = f"the step h={step:g} is so small that differences give the noise of the shots."
        warn(f"{message} Leave it out, or use diff_method='parameter-shift'.", site)
    return step


def warn_of_device_options(target: CaptureTarget, site: str) -> None:
    if not target.built_in:
        return
    device = target.device
    if target.shots and getattr(device, "device_kwargs", {}).get("mcmc"):
        warn("the device's mcmc=True is not used. Samples are drawn independently.", site)
    if getattr(device.tracker, "active", False):
        message = "qml.Tracker records nothing on a built-in simulator."
        warn(f"{message} Compile with builtin_devices=False to track the device.", site)


def bond_limits_of(target: CaptureTarget, site: str) -> tuple[int, float]:
    """The most states on a bond, and the cutoff. 0 stands for none."""
    most, cutoff = pennylane_internals.bond_limits_of(target.device if target.built_in else None)
    # As in quimb, a negative number is no limit.
    if most is not None and (most == 0 or most != int(most)):
        raise CompileError(located(f"max_bond_dim must be a positive integer, not {most}.", site))
    return min(max(int(most or 0), 0), 2**31), max(0.0, float(cutoff or 0))


def warn_of_postselect_mode(mode: str | None, site: str) -> None:
    """For a circuit that postselects with shots."""
    if mode not in (None, "fill-shots"):
        message = f"postselect_mode={mode!r} is not used, since the number of samples is static."
        warn(f"{message} All the shots are accepted ones, as with 'fill-shots'.", site)


def simulator_of(target: CaptureTarget, settings: RunSettings) -> tuple[str, str]:
    """The simulator and the reason for it, or empty strings if the compiler is to choose."""
    asked = target.options.simulator
    if target.options.shard_state is not None:
        return _sharded_simulator(target, settings)
    if asked and not target.built_in:
        message = f"simulator={asked!r} cannot stand in for the device {target.device.name}."
        raise CompileError(located(f"{message} Use a built-in device.", settings.site))
    if asked:
        return asked, f"qjit was given simulator={asked!r}."
    if target.simulator.only_on_request:
        own = target.simulator
        return own.name, f"The device {target.device.name} asks for {own.noun}."
    if target.built_in and not settings.passes:
        own = target.simulator
        return own.name, f"Without passes, a circuit keeps its device's own method, {own.noun}."
    return "", ""


def _sharded_simulator(target: CaptureTarget, settings: RunSettings) -> tuple[str, str]:
    name = target.options.simulator or STATE_VECTOR.name
    if not target.built_in:
        message = f"shard_state cannot split the state of the device {target.device.name}."
        raise CompileError(located(f"{message} Use a built-in device.", settings.site))
    if name not in (STATE_VECTOR.name, XLA.name):
        message = f"shard_state splits a state vector, so it cannot go with simulator={name!r}."
        raise CompileError(located(message, settings.site))
    return name, "qjit was given shard_state, which splits a state vector."
