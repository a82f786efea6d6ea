"""The passes and the machine of a QNode that has a target, or a native device."""

from __future__ import annotations

import dataclasses

from jaxlib.mlir import ir

from ketjit._capture.queue import plain_pennylane
from ketjit._capture.target import CaptureTarget
from ketjit._devices.machines import machine_of_qnode
from ketjit._staging.settings import RunSettings
from ketjit_mlir.passes import (
    FOR_A_TARGET,
    AttachNoise,
    Decompose,
    LightCone,
    Pass,
    RemoveBranching,
)


@dataclasses.dataclass(frozen=True)
class _WithOwnQueue(Pass):
    """A pass that calls PennyLane, whose queue would take the gates of other threads."""

    inner: Pass

    @property
    def name(self) -> str:
        return self.inner.name

    def apply(self, module: ir.Module) -> None:
        with plain_pennylane():
            self.inner.apply(module)


def compiled_for(
    capture: CaptureTarget, settings: RunSettings, noise: AttachNoise | None
) -> RunSettings:
    """The light cone comes last, so that the machine's circuit does not depend on what is read."""
    if (machine := machine_of_qnode(capture)) is None:
        return settings
    passes: list[Pass] = [*settings.passes, _WithOwnQueue(Decompose())]
    if not machine.lenient:
        # A machine makes its measurements, and has their noise.
        own = [item for item in settings.passes if not isinstance(item, RemoveBranching)]
        passes = [*own, *map(_WithOwnQueue, FOR_A_TARGET), *filter(None, [noise])]
        passes.sort(key=lambda item: isinstance(item, LightCone))
    return dataclasses.replace(settings, machine=machine, passes=tuple(passes))
