"""Gates for a constant matrix, diagonal or state."""

from __future__ import annotations

import itertools

import numpy as np
import scipy.linalg

from ketjit_mlir.gates import NORM_TOLERANCE, Kind
from ketjit_mlir.hardware import borrowed, steps
from ketjit_mlir.hardware.steps import Rule, Step, step

# The gates of a matrix number 4^n, and those of a diagonal or a state 2^n.
MOST_WIRES = {Kind.MATRIX: 7, Kind.DIAGONAL: 14, Kind.PREPARE: 14}
_TOLERANCE = 1e-11
_UNITARY_TOLERANCE = 1e-6


class CannotMake(Exception):
    """Its text ends a sentence that begins with a gate's name."""


def is_unitary(entries: np.ndarray, size: int) -> bool:
    """For a matrix or a diagonal."""
    rows = entries.reshape(2**size, -1)
    errors = rows @ rows.conj().T - np.eye(2**size) if rows.shape[1] > 1 else abs(rows) - 1
    return bool(abs(errors).max() < _UNITARY_TOLERANCE)


def require_unitary(entries: np.ndarray, size: int) -> None:
    if not is_unitary(entries, size):
        raise CannotMake("is not unitary, so no gates make it")


def steps_for(kind: Kind, entries: np.ndarray, size: int, controls: int, inverted: bool) -> Rule:
    """On the wires 0, 1 and so on, with the controls first."""
    if size + controls * (kind is Kind.DIAGONAL) > MOST_WIRES[kind]:
        raise CannotMake(f"has more than {MOST_WIRES[kind]} wires, too many to decompose")
    if kind is Kind.PREPARE:
        norm = np.linalg.norm(entries)
        if not abs(norm - 1) <= NORM_TOLERANCE:
            raise CannotMake("needs a normalised state")
        return _preparation(entries / norm, size)
    require_unitary(entries, size)
    if kind is Kind.DIAGONAL:
        phases = np.pad(np.angle(entries), (2 ** (size + controls) - 2**size, 0))
        found = _diagonal(phases, size + controls)
    else:
        found = steps_of_unitary(entries.reshape(2**size, -1), size, controls)
    return steps.inverse(found) if inverted else found


def _diagonal(phases: np.ndarray, size: int) -> Rule:
    found: list[Step] = []
    for wire in reversed(range(size)):
        zero, one = phases.reshape(-1, 2).T
        found, phases = [*found, *_multiplexed("RZ", one - zero, wire)], (zero + one) / 2
    return (*found, step("GlobalPhase", offset=-float(phases[0])))


def _preparation(state: np.ndarray, size: int) -> Rule:
    """Möttönen's gates. They are found by arctangents, which keep the smallest amplitudes."""
    is_real = not state.imag.any()
    norms, found = state.real if is_real else abs(state), list[Step]()
    for wire in reversed(range(size)):
        zero, one = norms.reshape(-1, 2).T
        found[:0] = _multiplexed("RY", 2 * np.arctan2(one, zero), wire)
        norms = np.hypot(zero, one)
    return (*found, *(() if is_real else _diagonal(np.angle(state), size)))


def _multiplexed(name: str, angles: np.ndarray, wire: int) -> list[Step]:
    """Turns the wire by the angle that those before it select. It leaves out what cancels."""
    weights = np.array(angles, float).reshape([2] * wire)
    for axis in range(wire):
        zero, one = np.split(weights, 2, axis)
        weights = np.concatenate([zero + one, zero - one], axis) / 2
    codes = (k ^ k >> 1 for k in range(2**wire))
    found, held = list[Step](), 0
    for code in (*(code for code in codes if abs(weights.flat[code]) > 1e-15), None):
        changed, held = held ^ (code or 0), code or 0
        found += [step("CNOT", wire - 1 - k, wire) for k in range(wire) if changed >> k & 1]
        found += [] if code is None else [step(name, wire, offset=float(weights.flat[code]))]
    return found


def steps_of_unitary(matrix: np.ndarray, size: int, controls: int) -> Rule:
    """For the nearest unitary matrix."""
    matrix = scipy.linalg.polar(matrix)[0]
    if not controls:
        return _matrix(matrix, size)
    # Only the eigenvalues need the controls.
    values, vectors = scipy.linalg.schur(matrix, output="complex")
    wires, phases = range(controls, controls + size), np.angle(np.diag(values))
    middle = steps.placed(_diagonal(phases, size), wires)
    middle = tuple(
        x if x.shape.name == "CNOT" else steps.controlled(x, range(controls)) for x in middle
    )
    return steps.conjugated(steps.placed(_matrix(vectors.conj().T, size), wires), *middle)


def _matrix(matrix: np.ndarray, size: int) -> Rule:
    """Where PennyLane loses precision, a few gates first move the matrix off its special point."""
    if abs(matrix - np.diag(np.diag(matrix))).max() < 1e-15:
        return _diagonal(np.angle(np.diag(matrix)), size)
    rng = np.random.default_rng(0)
    # An error shows on a few random states, which cost far less than all the columns.
    states = np.random.default_rng(1).normal(size=(len(matrix), 8)).view(complex)
    wanted = matrix @ states
    for rounds in (0, 1, 1, 2, 2, 3):
        detour: list[Step] = []
        for _, wire in itertools.product(range(rounds), range(size)):
            detour += [step(name, wire, offset=rng.uniform(0.5, 2.5)) for name in ("RY", "RZ")]
            detour += [step("IsingZZ", wire - 1, wire, offset=rng.uniform(0.3, 1))] * bool(wire)
        rest = matrix @ steps.product(detour, size).conj().T
        found = (*detour, *borrowed.synthesise(rest, size))
        made = steps.product(found, size, states=states)
        phase = steps.phase_between(made, wanted)
        if abs(made * np.exp(-1j * phase) - wanted).max() < _TOLERANCE * len(matrix) ** 0.5:
            return (*found, step("GlobalPhase", offset=phase))
    raise CannotMake("has a matrix that PennyLane cannot decompose precisely")
