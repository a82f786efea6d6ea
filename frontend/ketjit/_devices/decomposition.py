"""Decomposes operators into a gate set."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import pennylane as qml

from ketjit._devices.operators import to_gate
from ketjit_mlir.gates import GATES
from ketjit_runtime.circuits import Gate

_DEEPEST = 30  # Plain decompositions that go on for longer go round in a circle.


class Decomposer:
    """Gives gates that `accepts` takes, and global phases. It remembers those of each operator.

    `names` are gates that it takes as they are, and `refuse` makes the error for an operator.
    """

    def __init__(
        self,
        indices: Mapping[Hashable, int],
        accepts: Callable[[Gate], bool],
        names: Iterable[str],
        refuse: Callable[[Any], Exception],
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
        if not op.has_decomposition:
            if len(op.wires) <= 2 or not op.has_matrix or isinstance(op, qml.QubitUnitary):
                return None
            op = qml.QubitUnitary(op.matrix(), op.wires)
        gates = []
        for part in op.decomposition():
            if (found := self._plainly(part, depth - 1)) is None:
                return None
            gates += found
        return gates

    def _by_search(self, op: Any) -> list[Gate]:
        """PennyLane's graph of rules reaches any universal gate set, but takes much longer."""
        with warnings.catch_warnings(), qml.decomposition.toggle_graph_ctx(True):
            warnings.simplefilter("ignore")
            try:
                (tape,), _ = qml.transforms.decompose(
                    qml.tape.QuantumScript([op]), gate_set=self._names
                )
            except (qml.exceptions.DecompositionError, RecursionError):
                raise self._refuse(op) from None
        parts = [self._plainly(part, _DEEPEST) for part in tape.operations]
        if None in parts:
            raise self._refuse(op)
        return [gate for part in parts for gate in part or ()]
