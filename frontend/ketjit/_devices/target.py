"""`Target`: the gates and the couplings of a machine."""

from __future__ import annotations

import difflib
import functools
import numbers
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import pennylane as qml

from ketjit_mlir.contract import MOST_WIRES
from ketjit_mlir.gates import GATES
from ketjit_mlir.hardware.machine import FINEST_PRECISION, STAND_INS, Machine, parts_of

_ALIASES = {"MidMeasureMP": "MidMeasure"}
# What other libraries call some gates, for the error that a wrong name gets.
_FOREIGN = {
    **{"cx": "CNOT", "ccx": "Toffoli", "p": "PhaseShift", "cp": "ControlledPhaseShift"},
    **{"rxx": "IsingXX", "ryy": "IsingYY", "rzz": "IsingZZ", "id": "Identity", "u": "U3"},
    **{"sdg": "Adjoint(S)", "tdg": "Adjoint(T)", "sxdg": "Adjoint(SX)", "h": "Hadamard"},
    **{letter.lower(): f"Pauli{letter}" for letter in "XYZ"},
}


@dataclass(frozen=True, init=False)
class Target:
    """A machine, for `qjit(target=...)`. Circuits are run, counted and exported in its gates.

    Args:
        gates: PennyLane's names of its gates, such as "RZ" or "Adjoint(T)", or their classes.
        coupling: the pairs of wires on which two-qubit gates may act, in either direction. By
            default they may act on any.
        precision: the error allowed for each rotation, where the set has no continuous gate.
    """

    gates: tuple[str, ...]
    coupling: tuple[tuple[Hashable, Hashable], ...] | None
    precision: float

    def __init__(
        self,
        gates: Iterable[str | type],
        coupling: Iterable[Sequence[Hashable]] | None = None,
        precision: float = 1e-6,
    ) -> None:
        if isinstance(gates, str) or not isinstance(gates, Iterable):
            raise TypeError(
                f"Target: gates takes a list, such as ['RZ', 'SX', 'CZ'], not {gates!r}."
            )
        names = tuple(sorted(set(map(_name_of, gates))))
        if not names:
            raise ValueError("Target: the gate set is empty, so it is not universal.")
        if not (isinstance(precision, numbers.Real) and FINEST_PRECISION <= float(precision) < 1):
            limits = f"from {FINEST_PRECISION:g} to below 1"
            raise ValueError(f"Target: the precision must be {limits}, not {precision!r}.")
        pairs = None if coupling is None else tuple(dict.fromkeys(map(_pair_of, coupling)))
        vars(self).update(gates=names, coupling=pairs, precision=float(precision))
        if pairs is not None:
            _require_connected(self)

    @functools.cached_property
    def _qubits(self) -> dict[Hashable, int]:
        labels = dict.fromkeys(label for pair in self.coupling or () for label in pair)
        own = [x for x in labels if isinstance(x, int) and 0 <= x < MOST_WIRES]
        return dict(zip(labels, own if len(own) == len(labels) else range(len(labels))))


def qubits_of(target: Target) -> dict[Hashable, int]:
    """The number of each label of the graph. Labels that can be numbers are."""
    return target._qubits


def machine_for(target: Target, labels: Iterable[Hashable], as_written: bool) -> Machine:
    """`labels` are those of the circuit's wires."""
    qubits = qubits_of(target)
    coupling = tuple((qubits[a], qubits[b]) for a, b in target.coupling or ())
    homes = tuple(qubits.get(label, -1) for label in [*labels] or [None]) if coupling else ()
    return Machine(target.gates, coupling, target.precision, as_written, homes=homes)


def _name_of(gate: object) -> str:
    if isinstance(gate, type) and issubclass(gate, qml.operation.Operator):
        return gate.__name__
    if not isinstance(gate, str):
        raise TypeError(f"Target: a gate is a name or a class of PennyLane's, not {gate!r}.")
    if modified := re.fullmatch(r"(Adjoint|C|Pow)\((.+)\)", gate):
        return f"{modified[1]}({_name_of(modified[2])})"
    name = _ALIASES.get(gate, gate)
    found = getattr(qml, name, None) or getattr(qml.ops, name, None)
    if isinstance(found, type) and issubclass(found, qml.operation.Operator):
        return found.__name__
    known = {name.lower(): name for name in (*GATES, *STAND_INS)} | _FOREIGN
    hints = difflib.get_close_matches(gate.lower(), known, 1, 0.75)
    hint = f"Did you mean {known[hints[0]]!r}?" if hints else "Use PennyLane's names."
    raise ValueError(f"Target: unknown gate name {gate!r}. {hint}")


def _pair_of(pair: Sequence[Hashable]) -> tuple[Hashable, Hashable]:
    listed = isinstance(pair, Iterable) and not isinstance(pair, str)
    labels = [x.item() if hasattr(x, "item") else x for x in pair] if listed else []
    if len(labels) != 2 or labels[0] == labels[1]:
        raise ValueError(f"Target: coupling takes pairs of two different wires, not {pair!r}.")
    return labels[0], labels[1]


def _require_connected(target: Target) -> None:
    labels = {qubit: label for label, qubit in qubits_of(target).items()}
    parts = parts_of(machine_for(target, (), False).coupling)
    if not parts:
        raise ValueError("Target: the coupling graph is too small: it has no pair of wires.")
    if len(parts) > 1:
        a, b = (labels[min(part)] for part in parts[:2])
        raise ValueError(
            f"Target: the coupling graph is not connected: no path leads from wire {a!r} to {b!r}."
        )
