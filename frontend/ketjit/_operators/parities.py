"""Operators that act on the joint value of several wires: `FlipSign` and `qml.pauli_measure`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder
from ketjit._operators.markers import new_outcome
from ketjit._operators.operators import (
    Modifiers,
    add_all,
    add_other,
    decompose,
    gate,
    require_unitary,
)
from ketjit._staging.nodes import Outcome


@add_other.register(qml.FlipSign)
def _flip_sign(op: qml.FlipSign, builder: Builder, mods: Modifiers) -> None:
    digits = op.hyperparameters["arr_bin"]
    if not any(map(is_traced, digits)):
        return decompose(op, builder, mods)
    bits = jnp.stack(digits)
    message = f"the state of FlipSign must be {len(digits)} bits, or a number that has so many."
    builder.require((bits == 0) | (bits == 1), message)
    *values, last = jnp.unstack((bits == 1).astype(int))
    *controls, wire = op.wires
    inner = replace(mods, controls=(*mods.controls, *controls), values=(*mods.values, *values))
    flip = builder.integers(1 - last)
    gate(builder, Modifiers(), "BasisState", [wire], digits=flip)
    gate(builder, inner, "PauliZ", [wire])
    gate(builder, Modifiers(), "BasisState", [wire], digits=flip)


def measure_word(
    word: str, wires: Sequence[Any], postselect: int | None, outcome: Outcome, builder: Builder
) -> None:
    """Gathers the word's parity on its last wire, measures that, and spreads it out again."""
    *others, last = wires
    gates = [qml.adjoint(qml.S(wire)) for letter, wire in zip(word, wires) if letter == "Y"]
    gates += [qml.Hadamard(wire) for letter, wire in zip(word, wires) if letter != "Z"]
    gates += [qml.CNOT([wire, last]) for wire in others]
    add_all(gates, builder, Modifiers())
    builder.measure(last, False, postselect, outcome)
    add_all(gates, builder, Modifiers(inverted=True))


@add_other.register(qml.ops.PauliMeasure)
def _pauli_measure(op: qml.ops.PauliMeasure, builder: Builder, mods: Modifiers) -> None:
    require_unitary(op, builder, mods)
    outcome, builder.outcomes[op.hash] = new_outcome()
    measure_word(op.pauli_word, op.wires, op.postselect, outcome, builder)
