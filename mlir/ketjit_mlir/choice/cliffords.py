"""Which gates are Clifford gates, and which channels are Pauli noise."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from ketjit_mlir.choice.offers import Obstacle
from ketjit_mlir.choice.survey import Sighting
from ketjit_mlir.dialects.attributes import is_computed
from ketjit_mlir.dialects.quantum import Barrier, Check, Gate, Measure
from ketjit_mlir.dialects.readouts import (
    Density,
    Expectation,
    IntegerMean,
    Mean,
    Probabilities,
    Samples,
    SparseExpectation,
)
from ketjit_mlir.gates import ALL_ROWS, PAULI_MATRICES, Kind

# The runtime checks again, and allows more.
_TOLERANCE, _NOISE_TOLERANCE = 1e-12, 1e-14
_PAULI_NOISE = {"BitFlip", "PhaseFlip", "DepolarizingChannel", "PauliError", "PhaseDamping"}
_READOUTS = Density, Expectation, IntegerMean, Mean, Probabilities, Samples, SparseExpectation


def obstacle_in(seen: Sighting, trusts: bool) -> Obstacle | None:
    """With `trusts`, it leaves prepared states and traced Kraus matrices for the run to check."""
    item = seen.item
    if isinstance(item, (Barrier, Check, Measure, *_READOUTS)):
        return None
    if not isinstance(item, Gate):
        return Obstacle(f"the op {item.op_name}", item.site)
    has_derivative = any(ref.bank in seen.active for ref in item.params)
    if seen.is_channel:
        if _is_pauli_noise(item, seen.constants, trusts and not has_derivative):
            return None
        return Obstacle(f"the channel {item.name}, which is not Pauli noise", item.site)
    if item.info.kind is Kind.PREPARE and trusts and not has_derivative:
        return None
    controls = seen.around.controls + len(item.controls)
    if item.info.kind is Kind.BASIS and controls <= 1:
        return None
    if item.name == "GlobalPhase" and not controls:
        return None
    name = f"a controlled {item.name}" if controls else item.name
    if any(ref.bank for ref in item.params):
        what = "a traced angle" if item.info.has_angle else "traced entries"
        return Obstacle(f"{name} with {what}", item.site)
    if _is_clifford(item, controls, seen.constants):
        return None
    return Obstacle(f"{name}, which is not a Clifford gate", item.site)


def _numbers(gate: Gate, constants: np.ndarray) -> tuple[float, ...]:
    """Those of a gate whose parameters are constants: its angle, or its entries."""
    if gate.info.has_angle:
        return (sum(scale * constants[ref.offset] for scale, ref in gate.terms),)
    size = gate.info.reals(len(gate.wires))
    return tuple(x for ref in gate.params for x in constants[ref.offset : ref.offset + size])


def constant_matrix(gate: Gate, constants: np.ndarray) -> np.ndarray | None:
    """Without its controls and its inversion, if it is known. For gates of a few wires."""
    if any(ref.bank for ref in gate.params) or any(map(is_computed, gate.digits)):
        return None
    return _matrix(gate.name, gate.digits, _numbers(gate, constants))


def _matrix(name: str, digits: tuple[object, ...], numbers: tuple[float, ...]) -> np.ndarray | None:
    info = ALL_ROWS[name]
    if not np.isfinite(numbers).all():
        return None
    if info.kind is Kind.FIXED:
        return info.matrix
    if info.kind in (Kind.MATRIX, Kind.DIAGONAL):
        entries = np.array(numbers).view(complex)
        size = round(len(entries) ** 0.5)
        return np.diag(entries) if info.kind is Kind.DIAGONAL else entries.reshape(size, size)
    generator = _word(digits) / -2 if info.kind is Kind.PAULI else info.matrix
    if generator is None or not info.has_angle:
        return None
    values, vectors = np.linalg.eigh(generator)
    return (vectors * np.exp(1j * numbers[0] * values)) @ vectors.conj().T


def _word(digits: tuple[object, ...]) -> np.ndarray:
    return functools.reduce(np.kron, PAULI_MATRICES[np.array(digits, int)], np.eye(1))


@functools.cache
def _words(wires: int) -> np.ndarray:
    return np.array(list(map(_word, itertools.product(range(4), repeat=wires))))


def _is_clifford(gate: Gate, controls: int, constants: np.ndarray) -> bool:
    if gate.info.kind is Kind.PAULI and not controls:
        return bool(abs(np.sin(2 * _numbers(gate, constants)[0])) < _TOLERANCE)
    if len(gate.wires) + controls > 2 or any(map(is_computed, gate.digits)):
        return False
    return _keeps_words(gate.name, gate.digits, _numbers(gate, constants), controls)


@functools.lru_cache(maxsize=1024)
def _keeps_words(
    name: str, digits: tuple[object, ...], numbers: tuple[float, ...], controls: int
) -> bool:
    """Whether the gate turns each Pauli word into one."""
    own = _matrix(name, digits, numbers)
    if own is None:
        return False
    matrix = np.eye(len(own) << controls, dtype=complex)
    matrix[-len(own) :, -len(own) :] = own
    words = _words(len(matrix).bit_length() - 1)
    parts = abs(np.einsum("aij,bji->ab", matrix @ words @ matrix.conj().T, words)) / len(matrix)
    is_whole = np.allclose(parts, np.round(parts), rtol=0, atol=_TOLERANCE)
    return is_whole and bool((np.round(parts).sum(1) == 1).all())


def _is_pauli_noise(gate: Gate, constants: np.ndarray, trusts: bool) -> bool:
    if gate.name != "QubitChannel":
        return gate.name in _PAULI_NOISE
    (place,), wires = gate.params, len(gate.wires)
    entries = constants[place.offset : place.offset + gate.info.reals(wires)]
    return trusts if place.bank else _only_scales_words(entries.tobytes(), wires)


@functools.lru_cache(maxsize=16)
def _only_scales_words(superoperator: bytes, wires: int) -> bool:
    words = _words(wires).reshape(4**wires, -1)
    images = words @ np.frombuffer(superoperator, complex).reshape(words.shape).T
    scales = (words.conj() * images).sum(1, keepdims=True).real / 2**wires
    return np.allclose(images, scales * words, rtol=0, atol=_NOISE_TOLERANCE)
