"""Exponentials and powers that are rotations, and so keep their shift rules and need no matrix."""

from __future__ import annotations

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder, as_array
from ketjit._operators import equal_wires, matrices

# A traced coefficient may have a real part, which only a matrix can apply.
_MOST_WIRES_FOR_ANY_COEFFICIENT = 6
_MOST_WIRES_OF_A_GENERATOR = 8


def all_commute(sentence: Any) -> bool:
    """It is enough that a basis does, and a set of commuting words has one word for each wire."""
    columns: dict[Any, int] = {}
    basis: dict[int, int] = {}  # By the highest bit. Each wire has a bit for X, and one for Z.
    for word in sentence:
        bits = 0
        for wire, letter in word.items():
            bits |= "IXZY".index(letter) << 2 * columns.setdefault(wire, len(columns))
        while bits.bit_length() in basis:
            bits ^= basis[bits.bit_length()]
        if bits:
            basis[bits.bit_length()] = bits
    even = (4 ** len(columns) - 1) // 3
    # Only words that share a wire can fail to commute.
    on_wire: dict[int, list[int]] = {}
    for bits in basis.values():
        swapped, met = (bits & even) << 1 | bits >> 1 & even, []
        rest = (bits | swapped) & even
        while rest:
            met.append(on_wire.setdefault(rest.bit_length(), []))
            rest ^= 1 << rest.bit_length() - 1
        if any((swapped & other).bit_count() % 2 for other in set(itertools.chain(*met))):
            return False
        for words in met:
            words.append(bits)
    return True


def pauli_rotations(op: Any, builder: Builder) -> list[Any] | None:
    """The rotations that make up an exponential, if it is of Pauli words that commute."""
    sentence = subclasses.pauli_rep(op.base)
    if sentence is None or not all_commute(sentence):
        return None
    is_evolution = isinstance(op, qml.ops.Evolution)
    time = as_array(op.param) if is_evolution else 1j * as_array(op.coeff)
    angles = [2.0 * time * as_array(weight) for weight in sentence.values()]
    for angle in filter(jnp.iscomplexobj, angles):
        if not is_traced(angle):
            if not np.allclose(angle.imag, 0, atol=1e-14):
                return None
        elif builder.target.takes_any_matrix and len(op.wires) <= _MOST_WIRES_FOR_ANY_COEFFICIENT:
            return None
        else:
            builder.require(
                ~(abs(angle.imag) > 1e-12), "the exponent of qml.exp must be imaginary."
            )
    equal_wires.require_commuting(sentence, builder)
    return [
        qml.PauliRot(angle.real, "".join(word.values()), list(word))
        if word
        else qml.GlobalPhase(angle.real / 2)
        for word, angle in zip(sentence, angles)
    ]


def _rate(op: Any) -> float | None:
    """The g for which the operator's eigenvalues are 1 and exp(+-i g angle), if there is one."""
    if type(op) in (qml.PauliRot, qml.MultiRZ):
        return 0.5
    if type(op) is qml.GlobalPhase:
        return 1
    plain = subclasses.is_library_class(type(op)) and len(op.wires) <= _MOST_WIRES_OF_A_GENERATOR
    has_a_power = any(isinstance(part, qml.ops.Pow) for part in subclasses.parts_of(op))
    if not plain or has_a_power or not op.data:
        return None
    is_evolution = isinstance(op, qml.ops.Evolution)
    if is_evolution and not matrices.is_constant(op.base):
        return None
    if not is_evolution and (
        len(op.data) > 1 or isinstance(op, qml.ops.Exp) or not op.has_generator
    ):
        return None
    generator = copies.renumbered(op.base) if is_evolution else copies.renumbered(op).generator()
    matrix = qml.matrix(copies.with_numpy_constants(generator))
    if not np.allclose(matrix, matrix.conj().T):
        return None
    rates = abs(np.linalg.eigvalsh(matrix))
    rates = rates[rates > 1e-12]
    return float(f"{rates[0]:.15g}") if len(rates) and np.ptp(rates) < 1e-12 else None


def _without_powers(op: Any, builder: Builder) -> Any:
    """The same operator, with each power of a rotation in it written as a rotation."""
    if not isinstance(op, qml.ops.SymbolicOp) or not subclasses.is_library_class(type(op)):
        return op
    if isinstance(op, qml.ops.Pow):
        return rotation_power(op, builder) or op
    if isinstance(op, qml.ops.Adjoint):
        return qml.ops.Adjoint(_without_powers(op.base, builder))
    if type(op) in (qml.ops.Controlled, qml.ops.ControlledOp):
        base = _without_powers(op.base, builder)
        return qml.ops.Controlled(base, op.control_wires, op.control_values)
    return op


def rotation_power(power: Any, builder: Builder) -> Any:
    """The principal power of a rotation, as a rotation, or None for any other base."""
    base, z = _without_powers(power.base, builder), as_array(power.z)
    rate = _rate(base)
    if rate is None or jnp.iscomplexobj(z):
        return None
    angle = as_array(base.data[0]) * 1.0
    is_whole = z.dtype.kind in "iub" or (not is_traced(z) and np.all(z == np.round(z)))
    if not is_whole:
        numbers = jnp if is_traced(angle) else np
        sin, cos = numbers.sin(rate * angle), numbers.cos(rate * angle)
        angle = numbers.arctan2(sin, cos) / rate
        if is_traced(angle):
            on_cut = (cos < 0) & (abs(sin) < 64 * jnp.finfo(sin.dtype).eps) & (z != jnp.round(z))
            angle = matrices.refuse_branch_cut(power, angle, on_cut, builder)
    if isinstance(base, qml.ops.Evolution):
        return qml.evolve(base.base, z * angle)
    return qml.ops.functions.bind_new_parameters(base, [z * angle])
