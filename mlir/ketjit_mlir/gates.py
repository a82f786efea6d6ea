"""The gate table: the one description of every gate.

The verifier, the passes, the frontend, the gate reference and the runtime (through a header that
the build generates) all read it. It needs NumPy alone, so that the build can load it.
"""

from __future__ import annotations

import enum
import zlib
from dataclasses import dataclass

import numpy as np


class Kind(enum.IntEnum):
    """What a gate's real parameters mean."""

    FIXED = 0  # None: the table has its matrix.
    ROTATION = 1  # One angle t: exp(i t G), where the table has G.
    PAULI = 2  # One angle t: exp(-i t P / 2) for the Pauli word P in the gate's digits.
    MATRIX = 3  # A complex matrix, row by row.
    DIAGONAL = 4  # The complex diagonal of a matrix.
    BASIS = 5  # None: flips each wire whose digit is 1.
    PREPARE = 6  # Complex amplitudes, for wires that are still in |0>.
    CHANNEL = 7  # The complex superoperator, sum of kron(K, conj(K)) over Kraus matrices K.
    EVOLUTION = 8  # The coefficients of the gate's Pauli words in a Hamiltonian.
    # One angle t, and a `Ladder` for each wire. Their product T takes basis states to others.
    EXCITATION = 9  # exp(t (T - T') / 2), which is RY(t) on each such pair.
    HOPPING = 10  # exp(-i t (T + T') / 2), which is RX(t).


class Ladder(enum.IntEnum):
    """The digits of an excitation. One that neither raises nor lowers any wire does nothing."""

    IDLE = 0
    RAISE = 1  # From 0 to 1.
    LOWER = 2
    SIGN = 3  # A Z of the Jordan-Wigner string.


@dataclass(frozen=True, eq=False)
class GateInfo:
    """One row of the table. Names are PennyLane's, and the first wire is the highest bit."""

    name: str
    kind: Kind
    matrix: np.ndarray | None = None  # The matrix of a fixed gate, or the generator of a rotation.
    spectrum: tuple[float, ...] = ()  # For the shift rule, in place of the generator's own.
    # A channel with a closed form reads one real for each of its `strengths`, not its entries. Its
    # superoperator is the first of the `forms`, plus each strength times one of the others.
    strengths: tuple[str, ...] = ()
    forms: np.ndarray | None = None
    polynomials: int = 0  # How many coefficients an evolution reads for each word.

    @property
    def wires(self) -> int | None:
        """The number of wires, or None where each use chooses it."""
        if self.forms is not None:
            return 1
        return None if self.matrix is None else len(self.matrix).bit_length() - 1

    @property
    def has_angle(self) -> bool:
        return self.kind in (Kind.ROTATION, Kind.PAULI) or self.has_ladders

    @property
    def has_ladders(self) -> bool:
        return self.kind in (Kind.EXCITATION, Kind.HOPPING)

    @property
    def has_digits(self) -> bool:
        """Whether each wire comes with an integer: a Pauli letter, a ladder or a bit."""
        return self.kind in (Kind.PAULI, Kind.BASIS) or self.has_ladders or self is PAULI_ERROR

    @property
    def is_unitary(self) -> bool:
        return self.kind not in (Kind.PREPARE, Kind.CHANNEL)

    @property
    def is_own_inverse(self) -> bool:
        if self.kind is not Kind.FIXED or self.matrix is None:
            return False
        return np.allclose(self.matrix, self.matrix.conj().T)

    @property
    def is_diagonal(self) -> bool:
        if self.matrix is None:
            return self.kind is Kind.DIAGONAL
        return np.allclose(self.matrix, np.diag(np.diag(self.matrix)))

    def reals(self, wires: int) -> int:
        """How many real numbers the gate reads at each of its places, on so many wires."""
        if self.has_angle or self.strengths:
            return 1
        base = {Kind.MATRIX: 4, Kind.DIAGONAL: 2, Kind.PREPARE: 2, Kind.CHANNEL: 16}.get(self.kind)
        return 2 * base**wires if base else 0

    def shift_rule(self, controlled: bool = False) -> list[tuple[float, float]]:
        """Pairs (c, s) with f'(t) = sum of c f(t + s), for any f that is linear in the density.

        Such an f is a trigonometric polynomial whose frequencies are the gaps between the
        generator's eigenvalues. A control adds the eigenvalue 0.
        """
        spectrum = [-0.5, 0.5] if self.matrix is None else list(np.linalg.eigvalsh(self.matrix))
        spectrum = [*(self.spectrum or spectrum), *[0.0] * controlled]
        gaps = np.unique(np.round(np.abs(np.subtract.outer(spectrum, spectrum)), 9))[1:]
        if not len(gaps):
            return []
        shifts = (2 * np.arange(len(gaps)) + 1) * np.pi / (2 * gaps[-1])
        weights = np.linalg.solve(2 * np.sin(np.outer(gaps, shifts)), gaps)
        return [(float(s * w), float(s * t)) for w, t in zip(weights, shifts) for s in (1, -1)]


NORM_TOLERANCE = 1e-4  # How far from 1 the norm of a prepared state may be.
MOST_CHANNEL_WIRES = 5
PAULI_LETTERS = "IXYZ"  # A letter's digit is its position here.

_I = np.eye(2)
_X = np.array([[0, 1], [1, 0]])
_Y = np.array([[0, -1j], [1j, 0]])
_Z = np.diag([1.0, -1.0])
_H = (_X + _Z) / np.sqrt(2)
_ONE = np.diag([0, 1])
_SWAP = np.eye(4)[[0, 2, 1, 3]]
_HOP = (np.kron(_X, _X) + np.kron(_Y, _Y)) / 2
_STAY = np.diag([1, 0, 0, 1])
PAULI_MATRICES = np.array([_I, _X, _Y, _Z])


def _controlled(matrix: np.ndarray) -> np.ndarray:
    return np.kron(_I - _ONE, np.eye(len(matrix))) + np.kron(_ONE, matrix)


def _excitation(wires: int, low: int, high: int, rest: float) -> np.ndarray:
    """Generates a Y rotation between two basis states, and a phase on all the others."""
    generator = rest * np.eye(2**wires, dtype=complex)
    generator[np.ix_([low, high], [low, high])] = -_Y / 2
    return generator


def _fixed(name: str, matrix: np.ndarray) -> GateInfo:
    return GateInfo(name, Kind.FIXED, np.asarray(matrix, complex))


def _rotation(name: str, generator: np.ndarray) -> GateInfo:
    return GateInfo(name, Kind.ROTATION, np.asarray(generator, complex))


_ROWS = [
    _fixed("Identity", _I),
    _fixed("PauliX", _X),
    _fixed("PauliY", _Y),
    _fixed("PauliZ", _Z),
    _fixed("Hadamard", _H),
    _fixed("S", np.diag([1, 1j])),
    _fixed("T", np.diag([1, np.exp(0.25j * np.pi)])),
    _fixed("SX", ((1 + 1j) * _I + (1 - 1j) * _X) / 2),
    _fixed("CNOT", _controlled(_X)),
    _fixed("CY", _controlled(_Y)),
    _fixed("CZ", _controlled(_Z)),
    _fixed("CH", _controlled(_H)),
    _fixed("SWAP", _SWAP),
    _fixed("ISWAP", _STAY + 1j * _HOP),
    _fixed("SISWAP", _STAY + (np.eye(4) - _STAY + 1j * _HOP) / np.sqrt(2)),
    _fixed("ECR", (np.kron(_X, _I) - np.kron(_Y, _X)) / np.sqrt(2)),
    _fixed("CSWAP", _controlled(_SWAP)),
    _fixed("Toffoli", _controlled(_controlled(_X))),
    _fixed("CCZ", _controlled(_controlled(_Z))),
    _rotation("GlobalPhase", np.array([[-1]])),
    _rotation("RX", -_X / 2),
    _rotation("RY", -_Y / 2),
    _rotation("RZ", -_Z / 2),
    _rotation("PhaseShift", _ONE),
    _rotation("CRX", np.kron(_ONE, -_X / 2)),
    _rotation("CRY", np.kron(_ONE, -_Y / 2)),
    _rotation("CRZ", np.kron(_ONE, -_Z / 2)),
    _rotation("ControlledPhaseShift", np.diag([0, 0, 0, 1])),
    _rotation("CPhaseShift00", np.diag([1, 0, 0, 0])),
    _rotation("CPhaseShift01", np.diag([0, 1, 0, 0])),
    _rotation("CPhaseShift10", np.diag([0, 0, 1, 0])),
    _rotation("IsingXX", -np.kron(_X, _X) / 2),
    _rotation("IsingYY", -np.kron(_Y, _Y) / 2),
    _rotation("IsingZZ", np.kron(_Z, _Z) / -2),
    _rotation("IsingXY", _HOP / 2),
    _rotation("FermionicSWAP", (np.eye(4) - _SWAP) / 2 + np.kron(_ONE, _ONE)),
    _rotation("SingleExcitation", _excitation(2, 0b01, 0b10, 0)),
    _rotation("SingleExcitationPlus", _excitation(2, 0b01, 0b10, 0.5)),
    _rotation("SingleExcitationMinus", _excitation(2, 0b01, 0b10, -0.5)),
    _rotation("DoubleExcitation", _excitation(4, 0b0011, 0b1100, 0)),
    _rotation("DoubleExcitationPlus", _excitation(4, 0b0011, 0b1100, 0.5)),
    _rotation("DoubleExcitationMinus", _excitation(4, 0b0011, 0b1100, -0.5)),
    GateInfo("MultiRZ", Kind.PAULI),
    GateInfo("PauliRot", Kind.PAULI),
    GateInfo("QubitUnitary", Kind.MATRIX),
    GateInfo("DiagonalQubitUnitary", Kind.DIAGONAL),
    GateInfo("BasisState", Kind.BASIS),
    GateInfo("StatePrep", Kind.PREPARE),
    GateInfo("QubitChannel", Kind.CHANNEL),
]


def _mixture(*matrices: np.ndarray) -> np.ndarray:
    return np.mean([np.kron(matrix, matrix.conj()).real for matrix in matrices], 0)


def _channel(name: str, constant: np.ndarray, **forms: np.ndarray) -> GateInfo:
    stacked = np.array([constant, *forms.values()], float)
    return GateInfo(name, Kind.CHANNEL, strengths=tuple(forms), forms=stacked)


# With the probability `down`, 1 turns into 0. `coherence` is the share of it that is left.
_DOWN, _UP = np.outer([1, 0, 0, -1], [0, 0, 0, 1]), np.outer([-1, 0, 0, 1], [1, 0, 0, 0])
_COHERENCE, _KEEP = np.diag([0, 1, 1, 0]), np.eye(4)

# With the probability p, it applies the Pauli word in its digits.
PAULI_ERROR = GateInfo("PauliError", Kind.CHANNEL, strengths=("p",))
_CHANNELS = [
    _channel("BitFlip", _KEEP, p=_mixture(_X) - _KEEP),
    _channel("PhaseFlip", _KEEP, p=_mixture(_Z) - _KEEP),
    _channel("DepolarizingChannel", _KEEP, p=_mixture(_X, _Y, _Z) - _KEEP),
    PAULI_ERROR,
    _channel("AmplitudeDamping", _STAY, down=_DOWN, coherence=_COHERENCE),
    _channel("PhaseDamping", _STAY, coherence=_COHERENCE),
    _channel("GeneralizedAmplitudeDamping", _STAY, down=_DOWN, up=_UP, coherence=_COHERENCE),
    _channel("ThermalRelaxationError", _STAY, down=_DOWN, up=_UP, coherence=_COHERENCE),
    _channel("ResetError", _KEEP, down=_DOWN - _COHERENCE, up=_UP - _COHERENCE),
    GateInfo("QubitDensityMatrix", Kind.CHANNEL),
]

# These hand a PennyLane device an operator that the table lacks, and no simulator runs them. The
# angle of the first is the operator's number. A row for each of its traced parameters follows: an
# angle on which results depend with so many harmonics, or a number that has no shift rule.
DEVICE_OPERATOR = GateInfo("DeviceOperator", Kind.PAULI)
DEVICE_ANGLES = {
    count: GateInfo(f"DeviceAngle{count}", Kind.ROTATION, np.zeros((1, 1), complex), spectrum)
    for count, spectrum in {1: (-0.5, 0.5), 2: (-1, 0, 1), 4: (-2, -1, 0, 1, 2)}.items()
}
DEVICE_NUMBER = GateInfo("DeviceParameter", Kind.DIAGONAL, np.ones((1, 1), complex))

# Each solves psi' = -i H(s) psi for s from 0 to 1, where H is a sum of Pauli words. Row j of its
# reals has each word's coefficient of the Chebyshev polynomial T_j(2 s - 1). Only a simulator with
# the feature EVOLUTION runs them, so the frontend gives any other a matrix.
EVOLUTION = GateInfo("Evolution", Kind.EVOLUTION, polynomials=1)
PULSE = GateInfo("ParametrizedEvolution", Kind.EVOLUTION, polynomials=12)

# Only simulators that declare `EXCITATIONS` get these. Others get PennyLane's decompositions.
EXCITATIONS = {
    name: GateInfo(name, kind, spectrum=(-0.5, 0, 0.5))
    for name, kind in {
        "FermionicSingleExcitation": Kind.EXCITATION,
        "FermionicDoubleExcitation": Kind.EXCITATION,
        "Excitation": Kind.EXCITATION,
        "Hopping": Kind.HOPPING,
    }.items()
}

GATES = {row.name: row for row in _ROWS}
CHANNELS = {row.name: row for row in _CHANNELS}
CARRIERS = {row.name: row for row in (DEVICE_OPERATOR, *DEVICE_ANGLES.values(), DEVICE_NUMBER)}
ALL_ROWS = GATES | CARRIERS | CHANNELS | {row.name: row for row in (EVOLUTION, PULSE)}
ALL_ROWS |= EXCITATIONS
GATE_IDS = {name: number for number, name in enumerate(ALL_ROWS)}

# Starts every instruction table, so that a runtime refuses one that numbers its gates otherwise.
TABLE_STAMP = zlib.crc32(" ".join(ALL_ROWS).encode()) >> 1
