"""Templates that repeat their gates, which become loops."""

from __future__ import annotations

import copy
import functools

import pennylane as qml

from ketjit._capture.builder import Builder
from ketjit._operators.operators import Modifiers, add_all, add_other, decompose
from ketjit._operators.powers import add_repeated


@add_other.register(qml.ApproxTimeEvolution)
@add_other.register(qml.TrotterProduct)
@add_other.register(qml.templates.TrotterizedQfunc)
def _product_formula(op: qml.operation.Operator, builder: Builder, mods: Modifiers) -> None:
    steps = op.hyperparameters["n"]
    if steps <= 1:
        return decompose(op, builder, mods)
    step, data = copy.copy(op), list(op.data)
    time = 0 if isinstance(op, qml.templates.TrotterizedQfunc) else -1
    data[time] = data[time] / steps
    step.data, step.hyperparameters["n"] = tuple(data), 1
    add_repeated(op, functools.partial(decompose, step, builder, mods), steps, builder)


@add_other.register(qml.ControlledSequence)
def _controlled_sequence(op: qml.ControlledSequence, builder: Builder, mods: Modifiers) -> None:
    """PennyLane would multiply out the powers of a base that has no formula for them."""
    base = op.base
    while isinstance(base, qml.ops.Controlled):
        base = base.base
    if type(base).pow is not qml.operation.Operator.pow or builder.target.takes_whole_operators:
        return decompose(op, builder, mods)
    powers = [
        qml.ops.Controlled(qml.ops.Pow(op.base, 2**k), [wire])
        for k, wire in enumerate(op.control[::-1])
    ]
    add_all(reversed(powers), builder, mods)
