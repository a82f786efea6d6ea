"""Powers of operators."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder, as_array
from ketjit._operators import exponentials, matrices
from ketjit._operators.operators import (
    IN_TABLE,
    Modifiers,
    add,
    add_matrix,
    add_other,
    decompose,
    with_controls,
)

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
    if type(base) in IN_TABLE and not base.data and abs(count) > _FIXED_ORDER:
        count %= _FIXED_ORDER
    elif base.has_matrix and len(op.wires) <= (6 if abs(count) < 1024 else 10):
        constant = matrices.is_constant(op)
        many = abs(count) > (8 if constant else 64 if builder.target.takes_any_matrix else 1 << 16)
        inverts = (
            count < 0 and constant and not matrices.is_unitary(matrices.matrix_of(base, builder))
        )
        if many or inverts:
            return add_matrix(op, builder, mods)
    if type(base) is qml.ops.Evolution:
        return add(qml.evolve(base.base, float(count) * as_array(base.param)), builder, mods)
    once = functools.partial(
        add, base, builder, replace(mods, inverted=mods.inverted != (count < 0))
    )
    add_repeated(op, once, abs(count), builder)


def add_repeated(op: Any, once: Callable[[], None], count: int, builder: Builder) -> None:
    """Adds the gates of one step of the operator so many times."""
    if count >= 2**63:
        raise builder.error(f"{op.name} repeats its gates more than 2^63 times.")
    if count > 1:
        builder.wires([wire for wire in op.wires if not is_traced(wire)], op.name)  # Not fresh.
    if count and not builder.add_loop(once, count):
        raise builder.error(
            f"{op.name} repeats a measurement or a pulse too often. Use ketjit.for_loop."
        )
