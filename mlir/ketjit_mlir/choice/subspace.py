"""Whether a circuit stays among the basis states that have fixed numbers of ones."""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.choice.charges import Transition, groups_of
from ketjit_mlir.choice.ladders import fused, transitions_of
from ketjit_mlir.choice.offers import Candidate, Obstacle, Offer
from ketjit_mlir.contract import MOST_SECTOR_MATRIX_WIRES, MOST_SECTOR_WIRES
from ketjit_mlir.dialects.attributes import Integer, is_computed
from ketjit_mlir.dialects.base import read
from ketjit_mlir.dialects.quantum import Bind, Check, Control, Gate, Measure
from ketjit_mlir.dialects.readouts import Expectation
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.gates import ALL_ROWS, PAULI_LETTERS, Kind, Ladder

# In updates of a dense amplitude: that of a real of the sector, and what any gate costs beside.
_COST_OF_A_REAL, _COST_OF_A_GATE = 2.7, 1100
_ZERO = 1e-15  # An entry of a matrix or a state that is no larger is a rounding error.
_DIAGONAL_LETTERS = {PAULI_LETTERS.index("I"), PAULI_LETTERS.index("Z")}


class _Leaves(Exception):
    def __init__(self, op: Gate | Measure, what: str = "") -> None:
        self.what = what or f"a gate that leaves the sector ({getattr(op, 'name', '')})"
        self.site = op.site


class Subspace:
    def assess(self, candidate: Candidate) -> Offer | Obstacle:
        device = candidate.device
        if device.wires > MOST_SECTOR_WIRES:
            return Obstacle(f"more than {MOST_SECTOR_WIRES} wires", "")
        survey = _Survey(device)
        try:
            survey.walk(circuits.body(candidate.circuit), nested=False)
            survey.check_readouts(circuits.readouts_of(candidate.circuit))
        except _Leaves as error:
            names = {op.name for op in candidate.ops if isinstance(op, Gate)}
            is_notable = survey.moves_ones or any(map(_is_made_to_conserve, names))
            return Obstacle(error.what, error.site, is_notable)
        groups = survey.groups()
        size, is_exact = survey.size(groups)
        reals = size << survey.is_complex
        count = f"{size:,}" if size < 10**15 else f"{size:.2e}"
        reason = (
            "Every gate keeps the numbers of ones in some groups of wires, so "
            f"{'' if is_exact else 'at most '}{count} amplitudes are needed."
        )
        hints = (2 * group + (w in survey.prepared) for w, group in enumerate(survey.hints(groups)))
        cost = math.log2(_COST_OF_A_REAL * reals + _COST_OF_A_GATE)
        return Offer(cost, reason, (min(8 * reals, 2**63 - 1), *hints))

    def state_bytes(self, device: Device) -> int:
        return device.options[0]


def keeps_a_sector(circuit: ir.Operation) -> bool:
    try:
        _Survey(circuits.device_of(circuit)).walk(circuits.body(circuit), nested=False)
    except _Leaves:
        return False
    return True


def needs_partners(gate: Gate) -> bool:
    """Whether it can keep a sector only together with other gates on its wires."""
    if gate.info.kind is Kind.PAULI:
        return not _DIAGONAL_LETTERS.issuperset(gate.digits)
    is_tabled = gate.info.kind in (Kind.FIXED, Kind.ROTATION)
    return is_tabled and not _is_flip(gate) and _table_steps(gate.name) is None


def _steps_of(rows: Iterable[int], columns: Iterable[int], wires: int) -> set[Transition] | None:
    """The transitions of these entries, by the positions of the wires, unless one loses ones."""

    def ones(bits: int) -> tuple[int, ...]:
        return tuple(k for k in range(wires) if bits >> wires - 1 - k & 1)

    found = set()
    for row, column in zip(map(int, rows), map(int, columns)):
        if row.bit_count() != column.bit_count():
            return None
        if row != column:
            found.add((ones(column & ~row), ones(row & ~column)))
    return found


@functools.cache
def _table_steps(name: str) -> set[Transition] | None:
    info = ALL_ROWS[name]
    assert info.matrix is not None and info.wires is not None
    rows, columns = np.nonzero(abs(info.matrix) > _ZERO)
    return _steps_of(rows, columns, info.wires)


@functools.cache
def _is_real(name: str) -> bool:
    info = ALL_ROWS[name]
    if info.matrix is None:
        return info.kind is Kind.EXCITATION
    return not (info.matrix.real if info.has_angle else info.matrix.imag).any()


def _is_made_to_conserve(name: str) -> bool:
    info = ALL_ROWS[name]
    return info.has_ladders or (info.kind is Kind.ROTATION and bool(_table_steps(name)))


def _is_flip(gate: Gate) -> bool:
    return gate.name in ("PauliX", "BasisState") and not gate.controls


class _Survey:
    """Follows a circuit. Wires may be flipped or prepared only until something else uses them."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._constants = np.zeros(0)
        self._transitions: set[Transition] = set()
        self._used: set[Integer] = set()
        self._ones: set[int] = set()
        self._unknown: set[int] = set()  # Only the run knows whether these are flipped.
        self._turned: dict[Integer, Gate] = {}  # By a Hadamard gate that only shots may follow.
        self._computes_wires = self._has_entries = self._prepares = False
        self.prepared: set[int] = set()
        self.is_complex = self.moves_ones = False

    def walk(self, block: ir.Block, nested: bool) -> None:
        chain = (op for op in circuits.chain(block) if op.name != Check.op_name)
        for are_gates, ops in itertools.groupby(chain, lambda op: op.name == Gate.op_name):
            if are_gates:
                gates = (gate for op in ops if isinstance(gate := read(op), Gate))
                for gate in fused(gates, self._constants):
                    self._add_gate(gate, nested)
            else:
                for op in ops:
                    self._add_other(op)

    def _add_other(self, op: ir.Operation) -> None:
        if op.name == Bind.op_name:
            self._constants = circuits.constants_of(op)
        elif op.name == Measure.op_name and isinstance(measure := read(op), Measure):
            if measure.reset:
                raise _Leaves(measure, "a reset")
            self._use([measure.wire])
        elif blocks := circuits.blocks(op):
            # A loop or an adjoint may apply any of its gates before any other.
            inner = [op, *(o for block in blocks for o in circuits.whole_chain(block))]
            items = [read(o) for o in inner if o.name not in circuits.CONTROL_FLOW]
            is_controlled = any(isinstance(item, Control) for item in items)
            for item in items:
                if isinstance(item, Gate) and (is_controlled or not _is_flip(item)):
                    self._use(item.wires + item.controls)
                elif isinstance(item, Control | Measure):
                    self._use(item.wires if isinstance(item, Control) else [item.wire])
            for block in blocks:
                self.walk(block, nested=True)

    def _use(self, wires: Sequence[Integer]) -> None:
        if turned := self._among(wires, self._turned):
            raise _Leaves(self._turned[turned[0]])
        self._used.update(wires)

    @staticmethod
    def _among(wires: Sequence[Integer], others: Iterable[Integer]) -> list[Integer]:
        """Those of the others that may be one of these wires."""
        any_wire = any(map(is_computed, wires))
        return [w for w in others if wires and (any_wire or is_computed(w) or w in wires)]

    def _add_gate(self, gate: Gate, nested: bool) -> None:
        if _is_flip(gate):
            return self._flip(gate, nested)
        if gate.name == "Hadamard" and self._device.shots and not (nested or gate.controls):
            self._use(gate.wires)
            self._turned[gate.wires[0]] = gate
            return None
        prepares = gate.info.kind is Kind.PREPARE
        steps = self._prepare(gate, nested) if prepares else self._steps(gate)
        if steps is None:
            raise _Leaves(gate)
        self._use(gate.wires + gate.controls)
        self.is_complex |= not _is_real(gate.name)
        self.moves_ones |= gate.info.has_ladders
        known = [wire for wire in gate.wires if isinstance(wire, int)]
        if len(known) < len(gate.wires):
            self._computes_wires |= bool(steps)
            return None
        for lowered, raised in steps:
            self._transitions.add(
                (tuple(known[k] for k in lowered), tuple(known[k] for k in raised))
            )
        return None

    def _flip(self, gate: Gate, nested: bool) -> None:
        pairs = [(w, d) for w, d in zip(gate.wires, gate.digits or (1,)) if d != 0]
        if self._among([wire for wire, _ in pairs], self._used):
            raise _Leaves(gate)
        for wire, digit in pairs:
            if not isinstance(wire, int):
                self._unknown.update(range(self._device.wires))
            elif nested or is_computed(digit):
                self._unknown.add(wire)
            else:
                self._ones ^= {wire}

    def _entries(self, gate: Gate) -> np.ndarray:
        (place,) = gate.params
        if place.bank or place.stride:
            raise _Leaves(gate, f"entries that may leave the sector ({gate.name})")
        self._has_entries = True
        return self._constants[place.offset :][: gate.info.reals(len(gate.wires))].view(complex)

    def _prepare(self, gate: Gate, nested: bool) -> set[Transition] | None:
        wires = [wire for wire in gate.wires if isinstance(wire, int)]
        if nested or self._prepares or len(wires) < len(gate.wires):
            return None
        if self._among(wires, self._used | self._ones | self._unknown):
            return None
        self._prepares = True
        states = np.flatnonzero(~(abs(self._entries(gate)) <= _ZERO))
        if not len(states):
            return None
        self.prepared = {w for k, w in enumerate(reversed(wires)) if states[0] >> k & 1}
        return _steps_of(states, itertools.repeat(states[0]), len(wires))

    def _steps(self, gate: Gate) -> set[Transition] | None:
        info, count = gate.info, len(gate.wires)
        if info.kind in (Kind.FIXED, Kind.ROTATION):
            return _table_steps(gate.name)
        if any(map(is_computed, gate.digits)):
            return None
        if info.kind is Kind.PAULI:
            return set() if _DIAGONAL_LETTERS.issuperset(gate.digits) else None
        if gate.proportions:
            self._has_entries = True
            return transitions_of(gate.words, gate.proportions)
        if info.has_ladders:
            lowered, raised = (
                tuple(k for k, digit in enumerate(gate.digits) if digit == ladder)
                for ladder in (Ladder.LOWER, Ladder.RAISE)
            )
            return {(lowered, raised)} if len(lowered) == len(raised) else None
        if info.kind is Kind.DIAGONAL and count <= 2 * MOST_SECTOR_MATRIX_WIRES:
            return set() if np.allclose(abs(self._entries(gate)), 1, 0, 1e-13) else None
        if info.kind is Kind.MATRIX and count <= MOST_SECTOR_MATRIX_WIRES:
            matrix = self._entries(gate).reshape(2**count, -1)
            # The adjoint sweep undoes it by its adjoint.
            if np.allclose(matrix @ matrix.conj().T, np.eye(2**count), 0, 1e-13):
                rows, columns = np.nonzero(abs(matrix) > _ZERO)
                return _steps_of(rows, columns, count)
        return None

    def check_readouts(self, readouts: Iterable[object]) -> None:
        """Shots of X and Y take Hadamard gates of their own."""
        for readout in readouts if self._turned else ():
            if isinstance(readout, Expectation):
                columns = zip(readout.wires, zip(*readout.words))
                self._use([wire for wire, letters in columns if set(letters) - set("IZ")])

    def groups(self) -> list[int]:
        if self._computes_wires:
            return [0] * self._device.wires
        return groups_of(self._transitions, max(self._device.wires, 1))[: self._device.wires]

    def hints(self, groups: list[int]) -> list[int]:
        """The runtime sees computed wires, and finds their groups itself. It sees no entries."""
        if self._computes_wires and not self._has_entries:
            return [wire % 2 for wire in range(len(groups))]
        return groups

    def size(self, groups: list[int]) -> tuple[int, bool]:
        """The most amplitudes that the sector can have, and whether it is sure to."""
        members = collections.defaultdict(set)
        for wire, group in enumerate(groups):
            members[group].add(wire)
        size = 1
        for wires in members.values():
            ones = len(wires & (self._ones | self.prepared) - self._unknown)
            nearest = min(max(ones, len(wires) // 2), ones + len(wires & self._unknown))
            size *= math.comb(len(wires), nearest)
        return size, not (self._unknown or self._computes_wires)
