"""Rules for a gate with controls that its row of the table does not have."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ketjit_mlir.gates import GATES
from ketjit_mlir.hardware import borrowed
from ketjit_mlir.hardware.steps import (
    Rule,
    Shape,
    Step,
    conjugated,
    controlled,
    inverse,
    step,
    to_z,
)

_MOST_GRAY_CONTROLS = 8
_PHASES = {"PauliZ": np.pi, "S": np.pi / 2, "T": np.pi / 4}
# Gates before which one gate is another. They need no controls, since they are undone afterwards.
_DISGUISES: dict[str, tuple[Rule, Step]] = {
    "RX": (to_z(1, 0), step("RZ", 0, slope=1)),
    "RY": (to_z(2, 0), step("RZ", 0, slope=1)),
    "PauliX": (to_z(1, 0), step("PauliZ", 0)),
    "PauliY": (to_z(2, 0), step("PauliZ", 0)),
    "SX": (to_z(1, 0), step("S", 0)),
    "Hadamard": ((step("RY", 0, offset=-np.pi / 4),), step("PauliZ", 0)),
    "SWAP": ((step("CNOT", 1, 0),), step("CNOT", 0, 1)),
}


def controlled_rules(shape: Shape, rules_for: Callable[[Shape], Sequence[Rule]]) -> Iterator[Rule]:
    name, count = shape.name, shape.controls
    controls = range(count)

    def moved(one: Step) -> Step:
        return one._replace(wires=tuple(count + wire for wire in one.wires))

    def under(one: Step) -> Step:
        return controlled(moved(one), controls)

    if shape.inverted:
        yield from map(inverse, rules_for(shape._replace(inverted=False)))
    elif name == "Identity":
        yield ()
    elif name == "GlobalPhase":
        yield (controlled(step("PhaseShift", count - 1, slope=-1), controls[:-1]),)
    elif name == "PhaseShift":
        yield under(step("RZ", 0, slope=1)), under(step("GlobalPhase", slope=-0.5))
    elif name == "RZ":
        yield from _rotations(count)
    elif name in _PHASES:
        yield (under(step("PhaseShift", 0, offset=_PHASES[name])),)
    elif name in _DISGUISES:
        before, middle = _DISGUISES[name]
        yield conjugated(list(map(moved, before)), under(middle))
    elif not GATES[name].has_angle:
        yield from (tuple(map(under, rule)) for rule in rules_for(shape._replace(controls=0)))
    else:
        # A rotation by 0 does nothing, so the constant parts of its rule need no controls.
        for rule in rules_for(shape._replace(controls=0)):
            found: list[Step] = []
            for one in rule:
                found += [moved(one._replace(slope=0.0))] if one.offset or not one.slope else ()
                found += [under(one._replace(offset=0.0))] if one.slope else ()
            yield tuple(found)


def _rotations(count: int) -> Iterator[Rule]:
    """RZ on the wire after so many controls."""
    if count <= _MOST_GRAY_CONTROLS:
        # The wire takes each parity of the controls in turn, in the order of a Gray code.
        found = []
        for k in range(1, 2**count + 1):
            changed = min((k & -k).bit_length(), count)
            found.append(step("RZ", count, slope=(1 if k % 2 else -1) / 2**count))
            found.append(step("CNOT", count - changed, count))
        yield tuple(found)
    if count > 4:
        # Each half of the controls flips the wire, and borrows the other half for that.
        first, second = list(range(count // 2)), list(range(count // 2, count))
        forth, back = (step("RZ", count, slope=slope) for slope in (0.25, -0.25))
        flips = borrowed.flip(first, count, second), borrowed.flip(second, count, first)
        yield (forth, *flips[0], back, *flips[1]) * 2
