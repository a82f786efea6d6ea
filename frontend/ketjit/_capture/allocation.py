"""Finds a wire of the device for each one that `qml.allocate` asks for.

Which wires are spare is known only once the whole circuit is. So a first trace gives out hidden
wires, beyond those of the device, and a second one the spare ones. Where traced wires may be any
of the device's, the hidden ones stay.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pennylane as qml
from pennylane.wires import DynamicWire

from ketjit._base.errors import CompileError, located

_FIRST_HIDDEN = 1 << 30  # A label that no computed wire has by mistake.


@dataclass
class Ledger:
    """The state of the wires at one point of a circuit."""

    lent: dict[Hashable, bool] = field(default_factory=dict)  # Whether each comes back as |0>.
    dirty: set[Hashable] = field(default_factory=set)  # The free ones that may not be in |0>.
    recent: list[Hashable] = field(default_factory=list)  # The latest to come back is first.

    def lend(self, label: Hashable, any_state: bool, restored: bool) -> bool:
        """Tells whether the wire has to be reset first."""
        is_dirty = label in self.dirty
        self.dirty.discard(label)
        self.lent[label] = restored and not (is_dirty and any_state)
        return is_dirty and not any_state

    def take_back(self, label: Hashable) -> None:
        if not self.lent.pop(label):
            self.dirty.add(label)
        self.recent = list(dict.fromkeys([label, *self.recent]))


class Allocator:
    """Without `spare` wires, it makes hidden ones.

    A loop's body is built before the gates around it, so wires are chosen as requests are queued.
    Only those of a decomposition, which nothing queues, are chosen by the builder.
    """

    def __init__(self, spare: Sequence[Hashable] | None = None) -> None:
        self.is_hidden = spare is None
        self.wires = list(spare or ())
        self.labels: dict[DynamicWire, Hashable] = {}
        self.released: set[DynamicWire] = set()
        self._queued = Ledger()
        self._requests: list[qml.allocation.Allocate | qml.allocation.Deallocate] = []
        self.in_bodies: set[Hashable] = set()  # A body cannot tell what happened to them before.
        self.tapes: list[qml.tape.QuantumScript] = []

    def choose(self, ledger: Ledger, any_state: bool) -> Hashable | None:
        """As PennyLane does. It is None if all are in use."""
        free = [x for x in (*ledger.recent, *self.wires) if x not in ledger.lent]
        if not free and self.is_hidden:
            self.wires.append(_FIRST_HIDDEN + len(self.wires))
            return self.wires[-1]
        return min(free, key=lambda x: (x in ledger.dirty) != any_state, default=None)

    def note_queued(self, op: qml.allocation.Allocate | qml.allocation.Deallocate) -> None:
        """An operator is queued before it has its options, so it is served later."""
        self._requests.append(op)

    def lent(self) -> dict[Hashable, bool]:
        """The wires in use after all that has been queued."""
        for op in self._requests:
            self._serve(op)
        self._requests.clear()
        return dict(self._queued.lent)

    def _serve(self, op: qml.allocation.Allocate | qml.allocation.Deallocate) -> None:
        for wire in op.wires:
            if isinstance(op, qml.allocation.Deallocate):
                if wire not in self.released and self.labels.get(wire) in self._queued.lent:
                    self._queued.take_back(self.labels[wire])
                    self.released.add(wire)
            elif (label := self.choose(self._queued, op.state == "any")) is not None:
                self._queued.lend(label, op.state == "any", op.restored)
                self.labels[wire] = label
                self.released.discard(wire)

    def label_of(self, wire: DynamicWire, user: str, site: str) -> Hashable:
        if wire in self.released:
            raise CompileError(located(f"{user} acts on a wire that has been deallocated.", site))
        if wire not in self.labels:
            raise self.shortage(site)
        return self.labels[wire]

    def shortage(self, site: str) -> CompileError:
        message = (
            f"qml.allocate needs more than the {len(self.wires)} wires of the device that the "
            "circuit does not use. Give the device more wires, or name none."
        )
        return CompileError(located(message, site))

    def spare_wires(self, device_wires: Iterable[Hashable] | None) -> list[Hashable]:
        """Those for a second trace, given the tapes of this one."""
        used = {wire for tape in self.tapes for wire in tape.wires}
        if device_wires is not None:
            return [wire for wire in device_wires if wire not in used]
        first = max((wire for wire in used if isinstance(wire, int)), default=-1) + 1
        return list(range(first, first + len(self.wires)))

    def outline(self, tape: qml.tape.QuantumScript) -> qml.tape.QuantumScript:
        """A tape with the same wires in the same order, once they are all allocated."""

        def resolved(parts: Iterable[Any], more: Iterable[Hashable] = ()) -> list[Hashable]:
            wires = itertools.chain(*(part.wires for part in parts), more)
            found = (self.labels.get(w) if isinstance(w, DynamicWire) else w for w in wires)
            return [wire for wire in dict.fromkeys(found) if wire is not None]

        if not self.wires:
            return tape
        ops, read = resolved(tape.operations, self.wires), resolved(tape.measurements)
        return qml.tape.QuantumScript([qml.Identity(ops)], [qml.sample(wires=read or None)])
