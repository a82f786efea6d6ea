"""The passes and the machine of a QNode that has a target, or a native device."""

from __future__ import annotations

import dataclasses

from ketjit._capture.target import CaptureTarget
from ketjit._devices.native import NativeDevice, machine_of_device
from ketjit._devices.target import machine_for
from ketjit._staging.settings import RunSettings
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.passes import (
    FOR_A_TARGET,
    AttachNoise,
    Decompose,
    LightCone,
    Pass,
    RemoveBranching,
)


def _machine_of(capture: CaptureTarget) -> Machine | None:
    if target := capture.options.target:
        return machine_for(target, capture.indices, as_written=capture.options.passes == ())
    if isinstance(capture.device, NativeDevice):
        return machine_of_device(capture.device)
    return None


def compiled_for(
    capture: CaptureTarget, settings: RunSettings, noise: AttachNoise | None
) -> RunSettings:
    """The light cone comes last, so that the machine's circuit does not depend on what is read."""
    if (machine := _machine_of(capture)) is None:
        return settings
    passes: list[Pass] = [*settings.passes, Decompose()]
    if not machine.lenient:
        # A machine makes its measurements, and has their noise.
        own = [item for item in settings.passes if not isinstance(item, RemoveBranching)]
        passes = [*own, *FOR_A_TARGET, *filter(None, [noise])]
        passes.sort(key=lambda item: isinstance(item, LightCone))
    return dataclasses.replace(settings, machine=machine, passes=tuple(passes))
