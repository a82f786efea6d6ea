"""What a pass is."""

from __future__ import annotations

import abc
import re
from collections.abc import Iterable, Iterator

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import Integer, Ref, is_computed
from ketjit_mlir.dialects.base import read, state_type
from ketjit_mlir.dialects.quantum import Bind, Check, Control, Gate
from ketjit_mlir.gates import GATES


class Pass(abc.ABC):
    """Rewrites a module in place."""

    @property
    def name(self) -> str:
        """The name for `ketjit-opt --pass`: `cancel-inverses` for the class `CancelInverses`."""
        return re.sub(r"(?<=.)(?=[A-Z])", "-", type(self).__name__).lower()

    @abc.abstractmethod
    def apply(self, module: ir.Module) -> None: ...


def is_users_own(item: Pass) -> bool:
    return type(item).__module__.partition(".")[0] not in ("ketjit", "ketjit_mlir")


class Constants:
    """The real numbers that are known when compiling."""

    def __init__(self, bind: ir.Operation) -> None:
        self._bind = bind
        self._values = circuits.constants_of(bind)

    @property
    def values(self) -> np.ndarray:
        return self._values

    def angle(self, gate: Gate) -> float | None:
        """The gate's angle, if it has one and all its parts are constants."""
        if not gate.info.has_angle or any(ref.bank or ref.stride for ref in gate.params):
            return None
        angle = sum(scale * self._values[ref.offset] for scale, ref in gate.terms)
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
    """A pass that rewrites each straight run of gates, also in the bodies of loops and branches.

    It gets only gates of the gate table. An evolution or a named channel ends a run.
    """

    @abc.abstractmethod
    def rewrite(self, gates: list[Gate], constants: Constants) -> list[Gate]:
        """Gates with the same effect, global phase included."""

    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            self.apply_to(circuit)

    def apply_to(self, circuit: ir.Operation) -> None:
        runs = _Runs(only_of_the_table=is_users_own(self))
        for ops, constants, controlled in runs.of(circuits.body(circuit), False):
            old = [gate for op in ops if isinstance(gate := read(op), Gate)]
            new = self.rewrite(list(old), constants)
            if len(new) != len(old) or any(a is not b for a, b in zip(old, new)):
                _write_back(ops, old, new, controlled)


class _Runs:
    """Finds each run of gates, with its constants and whether a computed wire controls it."""

    _constants: Constants  # Those of the latest bind, which may be inside an earlier span.

    def __init__(self, only_of_the_table: bool) -> None:
        self._only_of_the_table = only_of_the_table

    def _takes(self, op: ir.Operation) -> bool:
        return not self._only_of_the_table or (
            isinstance(gate := read(op), Gate) and gate.name in GATES
        )

    def of(
        self, block: ir.Block, controlled: bool
    ) -> Iterator[tuple[list[ir.Operation], Constants, bool]]:
        run: list[ir.Operation] = []
        for op in circuits.chain(block):
            name = op.name
            if name == Gate.op_name and self._takes(op):
                run.append(op)
            elif name != Check.op_name:
                if run:
                    yield run, self._constants, controlled
                run = []
                if name == Bind.op_name:
                    self._constants = Constants(op)
                span = read(op) if name == Control.op_name else None
                computed = isinstance(span, Control) and _is_computed(span.wires)
                for inner in circuits.blocks(op):
                    yield from self.of(inner, controlled or computed)
        if run:
            yield run, self._constants, controlled


def _is_computed(wires: Iterable[Integer]) -> bool:
    return any(map(is_computed, wires))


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
