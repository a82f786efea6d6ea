"""Approximates each rotation that `decompose` has left, by Clifford and T gates."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from jaxlib.mlir import ir

from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.errors import IRError
from ketjit_mlir.hardware.angles import Angle
from ketjit_mlir.hardware.approximation import NoApproximation, approximate
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.hardware.native import native_gates
from ketjit_mlir.hardware.segments import Runs, Segment, rewriting
from ketjit_mlir.passes.decompose import TargetPass, keeps_phase
from ketjit_mlir.passes.native_runs import RunCompiler


@dataclass(frozen=True)
class CliffordT(TargetPass):
    def compile(self, circuit: ir.Operation, machine: Machine) -> None:
        if native_gates(machine).on_one_wire.approximates:
            with rewriting(circuit) as parts:
                Runs(functools.partial(_change, machine, keeps_phase(parts, machine))).of(parts)


def _change(machine: Machine, phase: bool, gates: list[Gate], segment: Segment) -> list[Gate]:
    pool, groups = segment.pool, []
    for gate in gates:
        if gate.name != "RZ" or gate.controls or (angle := pool.angle(gate)).terms:
            groups.append([gate])
            continue
        try:
            rule = approximate(angle.constant, machine.precision)
        except NoApproximation as problem:
            raise IRError(str(problem), gate.site) from None
        *turns, (shape, _, _, offset) = rule
        word = [pool.gate(one.shape, gate.wires, None, gate.site) for one in turns]
        groups.append([*word, pool.gate(shape, (), Angle(offset), gate.site)])
    compiler = RunCompiler(machine, pool, phase)
    if machine.as_written:
        return [gate for group in groups for gate in compiler.compile_together(group)]
    return compiler.compile_together([gate for group in groups for gate in group])
