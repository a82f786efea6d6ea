"""Decomposes operators into a gate set."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._devices.operators import to_gate, to_operator
from ketjit_mlir.gates import GATES
from ketjit_mlir.hardware import matrices, steps
from ketjit_runtime.circuits import Gate

_DEEPEST = 30  # Plain decompositions that go on for longer go round in a circle.
_MOST_MATRIX_WIRES = 10  # That makes millions of gates.
_UNITARY_TOLERANCE = 1e-3


class Decomposer:
    """Gives gates that `accepts` takes, and global phases. It remembers those of each operator.

    `names` are gates that it takes as they are, and `refuse` makes the error from a noun.
    """

    def __init__(
        self,
        indices: Mapping[Hashable, int],
        accepts: Callable[[Gate], bool],
        names: Iterable[str],
        refuse: Callable[[str], Exception],
    ) -> None:
        self._indices, self._accepts, self._refuse = indices, accepts, refuse
        self._names = {"GlobalPhase", "Identity", *(name for name in names if name in GATES)}
        self._known: dict[int, tuple[Any, list[Gate]]] = {}

    def __call__(self, op: Any) -> list[Gate]:
        if id(op) not in self._known:
            gates = self._plainly(op, _DEEPEST)
            self._known[id(op)] = op, self._by_search(op) if gates is None else gates
        return self._known[id(op)][1]

    def _as_it_is(self, op: Any) -> list[Gate] | None:
        if isinstance(op, qml.Identity):
            return []
        gate = to_gate(op, self._indices)
        if gate and (self._accepts(gate) or (gate.name == "GlobalPhase" and not gate.controls)):
            return [gate]
        return None

    def _plainly(self, op: Any, depth: int) -> list[Gate] | None:
        gates = self._as_it_is(op)
        if gates is not None or not depth:
            return gates
        if parts := self._of_matrix(op):
            return [gate for part in parts for gate in self(part)]
        if not op.has_decomposition:
            if len(op.wires) <= 2 or not op.has_matrix or isinstance(op, qml.QubitUnitary):
                return None
            return self._plainly(qml.QubitUnitary(op.matrix(), op.wires), depth - 1)
        gates = []
        for part in op.decomposition():
            if (found := self._plainly(part, depth - 1)) is None:
                return None
            gates += found
        return gates

    def _of_matrix(self, op: Any) -> list[Any]:
        """PennyLane's own gates for a matrix on several wires are wrong near special ones."""
        gate = to_gate(op, self._indices)
        if not gate or gate.name != "QubitUnitary" or len(op.wires) < 2:
            return []
        size, count = len(gate.wires), len(gate.controls)
        matrix = gate.entries.reshape(2**size, -1)
        if size > _MOST_MATRIX_WIRES:
            raise self._refuse(f"{op.name} on more than {_MOST_MATRIX_WIRES} wires")
        if not np.allclose(matrix @ matrix.conj().T, np.eye(2**size), 0, _UNITARY_TOLERANCE):
            raise self._refuse(f"a {op.name} that is not unitary")
        try:
            rule = matrices.steps_of_unitary(matrix, size, count)
        except matrices.CannotMake as problem:
            raise self._refuse(f"a {op.name} that {problem}") from None
        zeros = [steps.step("PauliX", k) for k, x in enumerate(gate.control_values) if not x]
        rule = steps.conjugated(zeros, *(steps.inverse(rule) if gate.inverted else rule))
        labels = {index: label for label, index in self._indices.items()}
        own = [labels[wire] for wire in gate.controls + gate.wires]
        return [to_operator(_gate_of(one), own) for one in rule]

    def _by_search(self, op: Any) -> list[Gate]:
        """PennyLane's graph of rules reaches any universal gate set, but takes much longer."""
        with warnings.catch_warnings(), qml.decomposition.toggle_graph_ctx(True):
            warnings.simplefilter("ignore")
            try:
                (tape,), _ = qml.transforms.decompose(
                    qml.tape.QuantumScript([op]), gate_set=self._names
                )
            except (qml.exceptions.DecompositionError, RecursionError):
                raise self._refuse(op.name) from None
        parts = [self._plainly(part, _DEEPEST) for part in tape.operations]
        if None in parts:
            raise self._refuse(op.name)
        return [gate for part in parts for gate in part or ()]


def _gate_of(one: steps.Step) -> Gate:
    name, _, letters, inverted, count = one.shape
    angles = (one.offset,) * GATES[name].has_angle
    return Gate(name, one.wires[count:], angles, letters, inverted, one.wires[:count], (1,) * count)
