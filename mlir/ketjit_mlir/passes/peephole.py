"""Brings two gates together across the gates that commute with the later one."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.gates import GATES, PAULI_MATRICES, Kind

# How many gates back a partner is sought. It keeps the passes linear in the circuit's length.
_REACH = 24
_NONE, _Z, _ALL = frozenset[int](), frozenset({3}), frozenset({1, 2, 3})


@functools.cache
def _table_axes(name: str) -> list[frozenset[int]]:
    matrix, count = GATES[name].matrix, GATES[name].wires
    assert matrix is not None and count is not None

    def commutes(wire: int, letter: int) -> bool:
        rest = np.eye(2 ** (count - wire - 1))
        pauli = np.kron(np.kron(np.eye(2**wire), PAULI_MATRICES[letter]), rest)
        return np.allclose(pauli @ matrix, matrix @ pauli)

    return [frozenset(k for k in _ALL if commutes(wire, k)) for wire in range(count)]


def _axes(gate: Gate) -> list[tuple[Integer, frozenset[int]]]:
    """For each wire of the gate, the Pauli letters on it with which the gate commutes."""
    info = gate.info
    if info.matrix is not None:
        axes = _table_axes(gate.name)
    elif info.kind is Kind.PAULI:
        axes = [_NONE if isinstance(d, Ref) else frozenset({d}) if d else _ALL for d in gate.digits]
    else:
        axes = [_Z if info.is_diagonal else _NONE] * len(gate.wires)
    return [*zip(gate.wires, axes), *((control, _Z) for control in gate.controls)]


def _commute(first: Gate, second: Gate) -> bool:
    """True if both are block diagonal in one basis on every wire that they may share."""
    return all(
        a_axes & b_axes
        for a, a_axes in _axes(first)
        for b, b_axes in _axes(second)
        if a == b or isinstance(a, Ref) or isinstance(b, Ref)
    )


@functools.cache
def _is_symmetric(name: str) -> bool:
    """Whether the gate has two wires, whose order does not matter."""
    matrix, swap = GATES[name].matrix, np.ix_([0, 2, 1, 3], [0, 2, 1, 3])
    return matrix is not None and len(matrix) == 4 and np.allclose(matrix[swap], matrix)


def _same_place(a: Gate, b: Gate) -> bool:
    return (
        a.name == b.name
        and (a.wires == b.wires or (a.wires == b.wires[::-1] and _is_symmetric(a.name)))
        and (a.digits, a.controls, a.control_values) == (b.digits, b.controls, b.control_values)
    )


def combine(gates: list[Gate], join: Callable[[Gate, Gate], list[Gate] | None]) -> list[Gate]:
    """Offers `join` each two gates of one name and place that can be made neighbours.

    It returns what replaces them, at most one gate of that name and place, or None to leave them.
    """
    computed = any(isinstance(w, Ref) for gate in gates for w in gate.wires + gate.controls)
    kept: dict[int, Gate] = {}
    # The kept gates on each wire. A computed wire may be any wire, so all then share one list.
    histories: dict[Integer, list[int]] = defaultdict(list)
    for index, gate in enumerate(gates):
        lanes = [histories[w] for w in ([0] if computed else gate.wires + gate.controls or [-1])]
        recent = lanes[0][-_REACH:]
        partner = next((i for i in reversed(recent) if _same_place(kept[i], gate)), None)
        joined = None
        if partner is not None and all(
            _can_pass(gate, lane[-_REACH:], partner, kept) for lane in lanes
        ):
            joined = join(kept[partner], gate)
        if partner is None or joined is None:
            kept[index] = gate
            for lane in lanes:
                lane.append(index)
        elif joined:
            kept[partner] = joined[0]
        else:
            del kept[partner]
            for lane in lanes:
                del lane[lane.index(partner, max(len(lane) - _REACH, 0))]
    return list(kept.values())


def _can_pass(gate: Gate, recent: list[int], partner: int, kept: dict[int, Gate]) -> bool:
    for index in reversed(recent):
        if index == partner:
            return True
        if not _commute(kept[index], gate):
            return False
    return False


def signed_terms(gate: Gate) -> list[tuple[int, Ref]]:
    """The parts of the angle of a rotation, with its inversion in their signs."""
    return [(-sign if gate.inverted else sign, ref) for sign, ref in gate.terms]
