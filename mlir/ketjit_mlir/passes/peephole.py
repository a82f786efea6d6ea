"""Brings two gates together across the gates that commute with the later one."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np

from ketjit_mlir.commutation import axes_of
from ketjit_mlir.dialects.attributes import Integer, Ref, is_computed
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.gates import GATES

# How many gates back a partner is sought. It keeps the passes linear in the circuit's length.
_REACH = 24


def _commute(first: Gate, second: Gate) -> bool:
    """True if both are block diagonal in one basis on every wire that they may share."""
    return all(
        a_axes & b_axes
        for a, a_axes in axes_of(first)
        for b, b_axes in axes_of(second)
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
