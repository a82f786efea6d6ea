"""Brings two gates together across the gates that commute with the later one."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np

from ketjit_mlir.dialects.attributes import Integer, Ref, is_computed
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


def commuting_axes(gate: Gate) -> list[tuple[Integer, frozenset[int]]]:
    """For each wire of the gate, the Pauli letters on it with which the gate commutes."""
    info = gate.info
    if info.matrix is not None:
        axes = _table_axes(gate.name)
    elif info.kind is Kind.PAULI:
        axes = [
            (frozenset({d}) if d else _ALL) if isinstance(d, int) else _NONE for d in gate.digits
        ]
    else:
        axes = [_Z if info.is_diagonal else _NONE] * len(gate.wires)
    return [*zip(gate.wires, axes), *((control, _Z) for control in gate.controls)]


def _commute(first: Gate, second: Gate) -> bool:
    """True if both are block diagonal in one basis on every wire that they may share."""
    return all(
        a_axes & b_axes
        for a, a_axes in commuting_axes(first)
        for b, b_axes in commuting_axes(second)
        if a == b or is_computed(a) or is_computed(b)
    )


@functools.cache
def _symmetries(name: str) -> list[tuple[int, ...]]:
    """The orders of a gate's wires in which it is the same gate."""
    matrix, count = GATES[name].matrix, GATES[name].wires
    assert matrix is not None and count is not None
    tensor = matrix.reshape([2] * 2 * count)
    return [
        order
        for order in itertools.permutations(range(count))
        if np.array_equal(tensor, tensor.transpose([*order, *(count + k for k in order)]))
    ]


def _place(gate: Gate) -> Hashable:
    """Equal for gates that differ at most in their parameters and in being inverted."""
    wires: Hashable = gate.wires
    if gate.info.matrix is not None:
        wires = frozenset(tuple(gate.wires[k] for k in order) for order in _symmetries(gate.name))
    elif gate.digits:
        wires = frozenset(zip(gate.wires, gate.digits))
    return gate.name, wires, frozenset(zip(gate.controls, gate.control_values))


def combine(gates: list[Gate], join: Callable[[Gate, Gate], list[Gate] | None]) -> list[Gate]:
    """Offers `join` each two gates of one name and place that can be made neighbours.

    It returns what replaces them, at most one gate of that name and place, or None to leave them.
    """
    computed = any(is_computed(w) for gate in gates for w in gate.wires + gate.controls)
    kept: dict[int, Gate] = {}
    # The kept gates on each wire. A computed wire may be any wire, so all then share one list.
    histories: dict[Integer, list[int]] = defaultdict(list)
    places = list(map(_place, gates))
    for index, gate in enumerate(gates):
        lanes = [histories[w] for w in ([0] if computed else gate.wires + gate.controls or [-1])]
        recent = lanes[0][-_REACH:]
        partner = next((i for i in reversed(recent) if places[i] == places[index]), None)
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


def signed_terms(gate: Gate) -> list[tuple[float, Ref]]:
    """The parts of the angle of a rotation, with its inversion in their scales."""
    return [(-sign if gate.inverted else sign, ref) for sign, ref in gate.terms]
