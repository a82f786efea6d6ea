"""A rule for a gate: other gates on its wires, whose angles are linear in its own."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ketjit_mlir.gates import GATES, PAULI_MATRICES, Kind

_CONTROLLED = {
    ("PauliX", 1): "CNOT",
    ("PauliX", 2): "Toffoli",
    ("PauliY", 1): "CY",
    ("PauliZ", 1): "CZ",
    ("PauliZ", 2): "CCZ",
    ("Hadamard", 1): "CH",
    ("SWAP", 1): "CSWAP",
    ("RX", 1): "CRX",
    ("RY", 1): "CRY",
    ("RZ", 1): "CRZ",
    ("PhaseShift", 1): "ControlledPhaseShift",
}
_BASES = {name: base for base, name in _CONTROLLED.items()}
HAVE_INVERSES = {
    name for name, info in GATES.items() if info.kind is Kind.FIXED and not info.is_own_inverse
}


class Shape(NamedTuple):
    """A gate without its wires and its angle. Only a fixed gate is ever `inverted`."""

    name: str
    size: int  # Without the controls.
    letters: tuple[int, ...] = ()
    inverted: bool = False
    controls: int = 0

    @property
    def width(self) -> int:
        return self.size + self.controls

    @property
    def label(self) -> str:
        """PennyLane's name."""
        name = f"Adjoint({self.name})" if self.inverted else self.name
        return f"C({name})" if self.controls else name

    def controlled(self, more: int) -> Shape:
        """By its row of the table, if it has one."""
        name, own = _BASES.get(self.name, (self.name, 0))
        controls = own + self.controls + more
        if (name, controls) in _CONTROLLED:
            return Shape(_CONTROLLED[name, controls], self.width + more)
        return self._replace(name=name, size=self.size - own, controls=controls)


class Step(NamedTuple):
    """Its angle is `slope` times that of the gate that it helps to make, plus `offset`."""

    shape: Shape
    wires: tuple[int, ...]  # The controls come first.
    slope: float = 0.0
    offset: float = 0.0


Rule = tuple[Step, ...]


def step(name: str, *wires: int, slope: float = 0.0, offset: float = 0.0) -> Step:
    letters = (3,) * len(wires) if name == "MultiRZ" else ()
    return Step(Shape(name, len(wires), letters), wires, slope, offset)


def pauli_step(letters: Sequence[int], wires: Iterable[int], slope: float) -> Step:
    return Step(Shape("PauliRot", len(letters), tuple(letters)), tuple(wires), slope)


def inverse(steps: Sequence[Step]) -> Rule:
    return tuple(
        Step(x.shape._replace(inverted=not x.shape.inverted), x.wires)
        if x.shape.name in HAVE_INVERSES
        else Step(x.shape, x.wires, -x.slope, -x.offset)
        for x in reversed(steps)
    )


def conjugated(before: Sequence[Step], *middle: Step) -> Rule:
    return (*before, *middle, *inverse(before))


def controlled(one: Step, controls: Sequence[int]) -> Step:
    return one._replace(shape=one.shape.controlled(len(controls)), wires=(*controls, *one.wires))


def placed(steps: Iterable[Step], wires: Sequence[int]) -> Rule:
    return tuple(x._replace(wires=tuple(wires[k] for k in x.wires)) for x in steps)


def to_z(letter: int, wire: int) -> Rule:
    """After these gates, Z is what the Pauli letter was before."""
    return {1: (step("Hadamard", wire),), 2: (step("SX", wire),)}.get(letter, ())


@functools.lru_cache(maxsize=512)
def pauli_matrix(letters: tuple[int, ...]) -> np.ndarray:
    return functools.reduce(np.kron, (PAULI_MATRICES[k] for k in letters), np.eye(1))


@functools.lru_cache(maxsize=1024)
def _spectrum(name: str, letters: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    generator = GATES[name].matrix
    values, vectors = np.linalg.eigh(-pauli_matrix(letters) / 2 if generator is None else generator)
    return values, vectors


def matrix_of(shape: Shape, angle: float = 0.0) -> np.ndarray:
    info = GATES[shape.name]
    if info.has_angle:
        values, vectors = _spectrum(shape.name, shape.letters)
        matrix = (vectors * np.exp(1j * angle * values)) @ vectors.conj().T
    else:
        assert info.matrix is not None
        matrix = info.matrix.conj().T if shape.inverted else info.matrix
    if not shape.controls:
        return matrix
    whole = np.eye(2**shape.width, dtype=complex)
    whole[-len(matrix) :, -len(matrix) :] = matrix
    return whole


def product(
    steps: Iterable[Step], width: int, angle: float = 0.0, states: np.ndarray | None = None
) -> np.ndarray:
    """The matrix of a rule at this angle, or what it makes of the columns of `states`."""
    total = np.eye(2**width, dtype=complex) if states is None else states
    axes = (*[2] * width, -1)
    for shape, wires, slope, offset in steps:
        order = [*wires, *(k for k in range(width + 1) if k not in wires)]
        moved = total.reshape(axes).transpose(order)
        turned = matrix_of(shape, slope * angle + offset) @ moved.reshape(2 ** len(wires), -1)
        total = turned.reshape(moved.shape).transpose(np.argsort(order))
    return total.reshape(2**width, -1)


def phase_between(found: np.ndarray, wanted: np.ndarray) -> float:
    """The angle of the `GlobalPhase` that brings one matrix nearest to the other."""
    return float(np.angle(np.vdot(wanted, found)))


def euler_angles(matrix: np.ndarray) -> tuple[float, float, float]:
    """Those of RZ, RY and RZ, in the order of time. The first is 0 where it is free."""
    (a, b), (c, d) = matrix.tolist()
    root = complex(a * d - b * c) ** 0.5
    total, difference = 2 * np.angle([d / root, c / root]).astype(float)
    if min(abs(a), abs(c)) < 1e-14:
        return (0.0, 0.0, float(total)) if abs(c) < abs(a) else (0.0, np.pi, float(difference))
    middle = 2 * np.arctan2(abs(c), abs(a))
    return float(total - difference) / 2, float(middle), float(total + difference) / 2


def one_wire_steps(matrix: np.ndarray, wire: int) -> Rule:
    """With the matrix's phase."""
    names = "RZ", "RY", "RZ"
    steps = [step(name, 0, offset=x) for name, x in zip(names, euler_angles(matrix)) if x]
    phase = step("GlobalPhase", offset=phase_between(product(steps, 1), matrix))
    return (*placed(steps, [wire]), phase)
