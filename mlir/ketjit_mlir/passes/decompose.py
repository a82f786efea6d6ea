"""Rewrites every gate in the target's gates, and then cancels, merges and fuses them."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from dataclasses import dataclass

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.dialects.readouts import State
from ketjit_mlir.hardware.machine import Machine, machine_of
from ketjit_mlir.hardware.plain import make_plain
from ketjit_mlir.hardware.segments import Fork, Runs, Segment, rewriting, segments_in
from ketjit_mlir.passes.base import Pass
from ketjit_mlir.passes.native_runs import RunCompiler, is_native
from ketjit_mlir.programs.tree import descend


class TargetPass(Pass):
    """Compiles each circuit that has the attribute `quantum.target`."""

    @abc.abstractmethod
    def compile(self, circuit: ir.Operation, machine: Machine) -> None: ...

    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            if machine := machine_of(circuit):
                self.compile(circuit, machine)


@dataclass(frozen=True)
class Decompose(TargetPass):
    def compile(self, circuit: ir.Operation, machine: Machine) -> None:
        with rewriting(circuit) as parts:
            compile_runs(parts, machine, range(circuits.device_of(circuit).wires))


def reads_state(parts: Sequence[Segment | Fork]) -> bool:
    return any(isinstance(item, State) for x in segments_in(parts) for item in descend(x.items))


def keeps_phase(parts: Sequence[Segment | Fork], machine: Machine) -> bool:
    """Once no `ctrl` is left, only a state can show it."""
    return "GlobalPhase" in machine.gates or reads_state(parts)


def compile_runs(
    parts: Sequence[Segment | Fork], machine: Machine, spare: Sequence[int], narrow: bool = False
) -> None:
    """With `narrow`, it stops at gates on two wires."""
    make_plain(parts, lambda gate: machine.lenient and is_native(gate, machine))
    phase = keeps_phase(parts, machine)

    def change(gates: list[Gate], segment: Segment) -> list[Gate]:
        compiler = RunCompiler(machine, segment.pool, phase, spare)
        return compiler.narrow(gates) if narrow else compiler.compile(gates)

    Runs(change).of(parts)
