"""A fixed gate in the gates of a machine, for one that is added after the passes have run."""

from __future__ import annotations

from typing import cast

import numpy as np

from ketjit._capture.queue import plain_pennylane
from ketjit_mlir.dialects import quantum
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.export.flat import ClosedProgram, Flattener
from ketjit_mlir.hardware.angles import Pool
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.passes.native_runs import RunCompiler
from ketjit_runtime.circuits import Gate


def substitute_for(fixed: Gate, machine: Machine) -> list[Gate]:
    """With the global phase that they leave."""
    pool, gate = Pool(), quantum.Gate(fixed.name, fixed.wires, inverted=fixed.inverted)
    with plain_pennylane():
        parts = RunCompiler(machine, pool, keeps_phase=True).compile([gate])
    program = ClosedProgram(Device(1 + max(fixed.wires)), (), np.array(pool.values), 0)
    flattener = Flattener(program, (), lambda integer: cast(int, integer))
    found = (flat for part in parts for flat in flattener.gates(part, with_parameters=True))
    return [Gate(*flat._replace(letters=flat.shape.letters)) for flat in found]
