"""Writes as numbers the traced wires that depend on no argument, so that a light cone sees them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from ketjit._staging.nodes import Table
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.programs.tree import Item

_FEWEST_WIRES = 14  # A smaller state has little to gain.


def with_known_wires(
    table: Table, banks: Sequence[jax.Array | np.ndarray], device: Device
) -> Table:
    """A gate whose wires are missing or repeated stays as it is, for the runtime to refuse."""
    if device.wires < _FEWEST_WIRES or device.labels:
        return table

    def known(wire: Integer) -> Integer:
        if not isinstance(wire, Ref) or wire.stride:
            return wire
        bank = banks[wire.bank - 1]
        return int(bank[wire.offset]) if isinstance(bank, np.ndarray) else wire

    def changed(item: Item) -> Item:
        if not isinstance(item, Gate):
            return item
        given = item.wires + item.controls
        found = tuple(map(known, given))
        exist = all(isinstance(wire, int) and 0 <= wire < device.wires for wire in found)
        if found == given or not exist or len(set(found)) < len(found):
            return item
        return item.replace(wires=found[: len(item.wires)], controls=found[len(item.wires) :])

    return dataclasses.replace(table, items=tuple(map(changed, table.items)))
