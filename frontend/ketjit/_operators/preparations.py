"""Operators that prepare a state, and channels."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder, as_array
from ketjit._compat import jax_internals
from ketjit._operators import amplitudes, channels, requests
from ketjit._operators.operators import (
    Modifiers,
    add,
    add_all,
    add_other,
    decompose,
    gate,
    require_unitary,
)
from ketjit._operators.traced_matrices import needs_angles
from ketjit._primitives import guards
from ketjit_mlir.gates import NORM_TOLERANCE


@add_other.register(qml.BasisState)
def _basis_state(op: Any, builder: Builder, mods: Modifiers) -> None:
    given = jax_internals.before_casts(op.data[0])  # PennyLane has cut off any fractions.
    if is_traced(given) and given.dtype.kind == "f":
        builder.require(given == jnp.round(given), "each digit of BasisState must be 0 or 1.")
    gate(builder, mods, "BasisState", op.wires, digits=builder.integers(builder.row(op.data[0], 1)))


@add_other.register(qml.StatePrep)
def _state_preparation(op: Any, builder: Builder, mods: Modifiers) -> None:
    state = op.data[0].toarray()[0] if op.is_sparse else builder.row(op.data[0], 1)
    if op.hyperparameters["normalize"] or op.hyperparameters["pad_with"] is not None:
        _require_a_norm(op, builder)
    if not (mods or needs_angles("StatePrep", state, op, builder, mods)) and builder.are_fresh(
        op.wires
    ):
        gate(builder, mods, "StatePrep", op.wires, (builder.complex(state),))
    else:
        # On wires that may be in use, it is the unitary that PennyLane defines.
        given = state if op.is_sparse else as_array(op.data[0])
        add(qml.MottonenStatePreparation(given, op.wires), builder, mods)


def _require_a_norm(op: Any, builder: Builder) -> None:
    """PennyLane has divided the amplitudes by it already."""
    if quotient := jax_internals.quotient_of(op.data[0]):
        message = located(f"{op.name} cannot normalise amplitudes that are all zero.", builder.site)
        builder.keep(guards.refuse(0.0, quotient[1] == 0, message))


def _require_normalised(norm: Any, builder: Builder, name: str) -> None:
    is_off = abs(norm - 1) > NORM_TOLERANCE  # Not so for NaN, which is no fault.
    message = f"{name} needs a normalised state."
    if is_traced(is_off):
        builder.require(~is_off, message)
    elif np.any(is_off):
        raise builder.error(message)


@add_other.register(qml.MottonenStatePreparation)
def _mottonen(op: Any, builder: Builder, mods: Modifiers) -> None:
    norm = (abs(as_array(op.data[0])) ** 2).sum(-1) ** 0.5
    _require_normalised(norm, builder, "StatePrep or MottonenStatePreparation")
    _amplitudes(op, builder, mods)


# Its gates make the same unitary as Mottonen's.
@add_other.register(qml.MultiplexerStatePreparation)
def _amplitudes(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not is_traced(op.data[0]):
        return decompose(op, builder, mods)
    if not builder.target.built_in:
        requests.warn_of_general_gates(op, builder.site)
    add_all(amplitudes.decomposition(op, builder), builder, mods)


@add_other.register(qml.operation.Channel)
@add_other.register(qml.QubitDensityMatrix)
def _channel(op: Any, builder: Builder, mods: Modifiers) -> None:
    require_unitary(op, builder, mods)
    if isinstance(op, qml.QubitDensityMatrix):
        _require_normalised(as_array(op.data[0]).trace(axis1=-2, axis2=-1), builder, op.name)
    name, params, digits = channels.row_of(op, builder)
    gate(builder, mods, name, op.wires, params, digits)
