"""The machine that a QNode is compiled for: its target, or else its native device."""

from __future__ import annotations

from ketjit._capture.target import CaptureTarget
from ketjit._devices.native import NativeDevice, machine_of_device
from ketjit._devices.target import machine_for
from ketjit_mlir.hardware.machine import Machine


def machine_of_qnode(capture: CaptureTarget) -> Machine | None:
    if target := capture.options.target:
        return machine_for(target, capture.indices, as_written=capture.options.passes == ())
    if isinstance(capture.device, NativeDevice):
        return machine_of_device(capture.device)
    return None
