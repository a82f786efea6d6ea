"""Powers and exponentials of operators."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder, as_array
from ketjit._operators import (
    exponentials,
    matrices,
)
from ketjit._operators.operators import (
    IN_TABLE,
    Modifiers,
    add,
    add_all,
    add_matrix,
    add_other,
    decompose,
    with_controls,
)

_MOST_COPIED_GATES = 1 << 22
_FIXED_ORDER = 8  # So many of any gate without parameters make the identity.


@add_other.register(qml.ops.Pow)
def _power(op: Any, builder: Builder, mods: Modifiers) -> None:
    base, z = op.base, as_array(op.z)
    is_whole = not is_traced(z) and not z.ndim and z == np.round(z)
    if (rotation := exponentials.rotation_power(op, builder)) is not None:
        return add(rotation, builder, mods)
    if not is_whole and matrices.is_constant(op) and base.has_matrix and len(op.wires) <= 8:
        return add_matrix(op, builder, mods)
    if type(base) in (qml.ops.Controlled, qml.ops.ControlledOp):
        return add(qml.ops.Pow(base.base, op.z), builder, with_controls(base, mods))
    if is_whole:
        return _whole_power(op, int(z.real), builder, mods)
    # A decomposition only scales angles, and so may take another branch than the matrix does.
    (add_matrix if base.has_matrix else decompose)(op, builder, mods)


def _whole_power(op: Any, count: int, builder: Builder, mods: Modifiers) -> None:
    base = op.base
    is_small = type(base) in IN_TABLE and 0 < count <= _FIXED_ORDER
    if is_small and builder.target.takes_whole_operators and op.has_decomposition:
        return decompose(op, builder, mods)  # The device itself would make these gates of it.
    if type(base) in IN_TABLE and abs(count) > _FIXED_ORDER:
        count %= _FIXED_ORDER
    elif base.has_matrix and len(op.wires) <= (6 if abs(count) < 1024 else 10):
        constant = matrices.is_constant(op)
        many = abs(count) > (8 if constant else 64 if builder.target.exact else 1 << 16)
        inverts = (
            count < 0 and constant and not matrices.is_unitary(matrices.matrix_of(base, builder))
        )
        if many or inverts:
            return add_matrix(op, builder, mods)
    once = functools.partial(
        add, base, builder, replace(mods, inverted=mods.inverted != (count < 0))
    )
    if count and not builder.add_copies(once, abs(count), _MOST_COPIED_GATES):
        raise builder.error(
            f"{op.name} would take more than {_MOST_COPIED_GATES:,} gates, and its base has no "
            "small matrix to raise to that power. Repeat it with ketjit.for_loop."
        )


@add_other.register(qml.ops.Exp)
def _exponential(op: Any, builder: Builder, mods: Modifiers) -> None:
    rotations = exponentials.pauli_rotations(op, builder)
    if rotations is None:
        return add_matrix(op, builder, mods)
    add_all(rotations, builder, mods)
