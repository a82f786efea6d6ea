"""What a pass is."""

from __future__ import annotations

import abc
import re
from collections.abc import Iterable, Iterator

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.base import read, state_type
from ketjit_mlir.dialects.quantum import BeginControl, Bind, Check, EndControl, Gate


class Pass(abc.ABC):
    """Rewrites a module in place."""

    @property
    def name(self) -> str:
        """The name for `ketjit-opt --pass`: `cancel-inverses` for the class `CancelInverses`."""
        return re.sub(r"(?<=.)(?=[A-Z])", "-", type(self).__name__).lower()

    @abc.abstractmethod
    def apply(self, module: ir.Module) -> None: ...


class Constants:
    """The real numbers that are known when compiling."""

    def __init__(self, bind: ir.Operation) -> None:
        self._bind = bind
        self._values = circuits.constants_of(bind)

    def angle(self, gate: Gate) -> float | None:
        """The gate's angle, if it has one and all its parts are constants."""
        if not gate.info.has_angle or any(ref.bank or ref.stride for ref in gate.params):
            return None
        angle = sum(sign * self._values[ref.offset] for sign, ref in gate.terms)
        return float(-angle if gate.inverted else angle)

    def add(self, value: float) -> Ref:
        """A new constant, for the `params` of a gate."""
        self._values = np.append(self._values, value)
        with ir.InsertionPoint(self._bind):
            self._bind.operands[1] = stablehlo.constant(
                ir.DenseElementsAttr.get(self._values[None])
            )
        return Ref(0, len(self._values) - 1)


class GatePass(Pass):
    """A pass that rewrites each straight run of gates, also in the bodies of loops and branches."""

    @abc.abstractmethod
    def rewrite(self, gates: list[Gate], constants: Constants) -> list[Gate]:
        """Gates with the same effect, global phase included."""

    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            for ops, constants, controlled in _runs(circuits.body(circuit), None, False):
                old = [gate for op in ops if isinstance(gate := read(op), Gate)]
                new = self.rewrite(list(old), constants)
                if len(new) != len(old) or any(a is not b for a, b in zip(old, new)):
                    _write_back(ops, old, new, controlled)


def _runs(
    block: ir.Block, constants: Constants | None, controlled: bool
) -> Iterator[tuple[list[ir.Operation], Constants, bool]]:
    """Each run of gates, with its constants and whether a computed wire controls it."""
    run: list[ir.Operation] = []
    controls = [controlled]
    for op in circuits.chain(block):
        name = op.name
        if name == Gate.op_name:
            run.append(op)
        elif name != Check.op_name:
            if run and constants:
                yield run, constants, controls[-1]
            run = []
            if name == Bind.op_name:
                constants = Constants(op)
            elif name == BeginControl.op_name and isinstance(span := read(op), BeginControl):
                controls.append(controls[-1] or _is_computed(span.wires))
            elif name == EndControl.op_name:
                controls.pop()
            for inner in circuits.blocks(op):
                yield from _runs(inner, constants, controls[-1])
    if run and constants:
        yield run, constants, controls[-1]


def _is_computed(wires: Iterable[Integer]) -> bool:
    return any(isinstance(wire, Ref) for wire in wires)


def _write_back(
    ops: list[ir.Operation], old: list[Gate], new: list[Gate], controlled: bool
) -> None:
    """Replaces the ops, and keeps checking the computed wires of the gates that are gone."""
    checked = {gate.wires + gate.controls for gate in new}
    checks = []
    for gate in old:
        wires = gate.wires + gate.controls
        if wires not in checked and (controlled or _is_computed(wires)):
            checked.add(wires)
            checks.append(Check(wires, gate.name, site=gate.site))
    state, types = ops[-1].operands[0], [state_type()]
    with ir.InsertionPoint(ops[-1]):
        for item in (*checks, *new):
            state = item.build([state], types).result
    circuits.replace(ops[-1], [state])
    for op in ops[:-1]:
        circuits.remove(op)
