"""Operators that keep the number of particles, as gates that show it.

PennyLane decomposes them into gates that leave the sector and come back.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._operators import equal_wires, exponentials
from ketjit._operators.monomials import Monomial, monomial
from ketjit._operators.operators import Modifiers, add_all, add_other, angle_place, decompose, gate
from ketjit_mlir.gates import PAULI_LETTERS, Ladder
from ketjit_mlir.simulators import Feature


def _takes_excitations(builder: Builder) -> bool:
    return not builder.target.obstacle_to(Feature.EXCITATIONS)


def _string(first: Ladder, length: int, last: Ladder) -> tuple[int, ...]:
    return tuple(map(int, (first, *[Ladder.SIGN] * (length - 2), last)))


@add_other.register(qml.FermionicSingleExcitation)
def _single(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not _takes_excitations(builder):
        return decompose(op, builder, mods)
    digits = _string(Ladder.LOWER, len(op.wires), Ladder.RAISE)
    angle = angle_place(builder, op.data[0])
    gate(builder, mods, "FermionicSingleExcitation", op.wires, (angle,), digits)


@add_other.register(qml.FermionicDoubleExcitation)
def _double(op: Any, builder: Builder, mods: Modifiers) -> None:
    first, second = op.hyperparameters["wires1"], op.hyperparameters["wires2"]
    if not _takes_excitations(builder) or len(op.wires) < len(first) + len(second):
        return decompose(op, builder, mods)
    digits = _string(Ladder.RAISE, len(first), Ladder.RAISE)
    digits += _string(Ladder.LOWER, len(second), Ladder.LOWER)
    angle = angle_place(builder, op.data[0])
    gate(builder, mods, "FermionicDoubleExcitation", [*first, *second], (angle,), digits)


@add_other.register(qml.OrbitalRotation)
def _orbital_rotation(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not _takes_excitations(builder):
        return decompose(op, builder, mods)
    angle, digits = angle_place(builder, op.data[0]), _string(Ladder.RAISE, 3, Ladder.LOWER)
    for wires in (op.wires[:3], op.wires[1:]):
        gate(builder, mods, "FermionicSingleExcitation", wires, (angle,), digits)


@add_other.register(qml.ParticleConservingU1)
def _exchanges(op: Any, builder: Builder, mods: Modifiers) -> None:
    if not _takes_excitations(builder):
        return decompose(op, builder, mods)
    weights, wires = as_array(op.data[0]), op.wires
    starts = [*range(0, len(wires) - 1, 2), *range(1, len(wires) - 1, 2)]
    ops = [qml.BasisState(op.hyperparameters["init_state"], wires)]
    for layer in range(len(weights)):
        for k, start in enumerate(starts):
            pair, phase = wires[start : start + 2], weights[layer, k, 0]
            ops += [
                qml.CPhaseShift10(np.pi - phase, pair),
                qml.SingleExcitation(2.0 * weights[layer, k, 1], pair),
                qml.CPhaseShift10(phase, pair),
            ]
    add_all(ops, builder, mods)


def add_exponential(op: Any, builder: Builder, mods: Modifiers) -> bool:
    """Adds the exponential of a traced number times constant words that commute, if it is one.

    All its rotations read one place, so that the compiler sees which of them cancel.
    """
    if not _takes_excitations(builder):
        return False
    parts = factorised(op)
    if parts is None or parts.real is None:
        return False
    if (sentence := subclasses.pauli_rep(parts.base)) is None:
        return False
    if any(is_traced(weight) or np.ndim(weight) for weight in sentence.values()):
        return False
    scales = 2j * parts.constant * np.array(list(sentence.values()), complex)
    moves_pairs = any(sum(letter != "Z" for letter in word.values()) > 1 for word in sentence)
    is_unitary = np.isfinite(scales).all() and np.allclose(scales.imag, 0, atol=1e-14)
    if not (moves_pairs and is_unitary and exponentials.all_commute(sentence)):
        return False
    equal_wires.require_commuting(sentence, builder)
    angle = (angle_place(builder, parts.real),)
    for word, scale in zip(sentence, map(float, scales.real)):
        digits = tuple(map(PAULI_LETTERS.index, word.values()))
        name, scale = ("PauliRot", scale) if word else ("GlobalPhase", scale / 2)
        gate(builder, mods, name, word, angle, digits, scales=(scale,))
    return True


class Exponent(NamedTuple):
    """The product of a traced real if there is one, a constant and an operator."""

    real: Any
    constant: complex
    base: qml.operation.Operator


def factorised(op: qml.ops.Exp) -> Exponent | None:
    """None unless the equations show the phase of each traced factor, as in `1j * t`."""
    base = op.base
    pending: list[Any] = [-1j, op.param] if isinstance(op, qml.ops.Evolution) else [op.coeff]
    while type(base) is qml.ops.SProd:
        base, pending = base.base, [*pending, base.scalar]
    whole = Monomial()
    for value in pending:
        if (found := monomial(value)) is None or np.ndim(found.constant):
            return None
        whole = whole.times(found)
    return Exponent(whole.traced_part(), complex(whole.constant), base)
