"""What a transform is shown in place of the operators that it cannot take as they are."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Marker
from ketjit._compat import pennylane_internals
from ketjit._operators import orbitals, requests
from ketjit._operators.markers import Group
from ketjit._qnode.transform_calls import on_gates, script


class Shield(qml.operation.Operator):
    """Keeps an operator from a transform that would decompose it for nothing."""

    def __init__(self, op: Any) -> None:
        self.op = op
        super().__init__(wires=op.wires)


def shielded(op: Any) -> Any:
    is_start = isinstance(op, qml.operation.StatePrepBase)
    return Shield(op) if requests.has_general_gates(op) and not is_start else op


def unshielded(op: Any) -> Any:
    return op.op if isinstance(op, Shield) else op


def draws_noise(bound: Any, gate: Any) -> bool:
    """A noise transform also decomposes templates and adjoints, which is no noise."""
    quiet = qml.add_noise.tape_transform(script([gate]), qml.NoiseModel({}))[0][0].operations
    found = on_gates(bound, [gate])
    return len(found) > 1 and found != quiet


def with_complex_orbitals(op: Any) -> Any:
    """PennyLane's decomposition of `BasisRotation` is wrong for a traced real matrix."""
    real = [
        part.data[0]
        for part in subclasses.parts_of(op)
        if isinstance(part, qml.BasisRotation) and is_traced(part.data[0])
        if part.data[0].dtype.kind != "c"
    ]
    return copies.with_parameters(
        op,
        lambda x: any(x is matrix for matrix in real),
        lambda x: orbitals.with_signs(x).astype(complex),
    )


def has_traced_wires(op: Any) -> bool:
    return any(map(is_traced, op.wires))


def is_marker(op: Any) -> bool:
    return any(isinstance(part, Marker) for part in subclasses.parts_of(op))


def holds_gates(op: Any) -> bool:
    return any(isinstance(part, Marker) and part.inner for part in subclasses.parts_of(op))


def is_modified(op: Any) -> bool:
    """Whether it is an `adjoint` or a `ctrl` that the runtime applies."""
    if isinstance(op, Marker) and not isinstance(op, Group):
        return False
    return is_marker(op)


def stand_ins(ops: Sequence[Any]) -> Iterator[Any]:
    """Every gate, also of the loops and branches, with numbers for its traced parameters."""
    for op in ops:
        if isinstance(op, qml.ops.Adjoint) and holds_gates(op):
            yield from map(qml.ops.Adjoint, stand_ins([op.base]))
        elif isinstance(op, Group) and op.controls:
            values = [is_traced(value) or bool(value) for value in op.values]
            for gate in stand_ins(op.inner):
                yield pennylane_internals.plain_ctrl(gate, op.controls, values)
        elif holds_gates(op):
            yield from stand_ins(op.inner if isinstance(op, Marker) else [op.base])
        else:
            yield copies.with_parameters(
                copy.copy(op), is_traced, lambda x: np.full(x.shape, 0.3, x.dtype)
            )
