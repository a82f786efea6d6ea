"""Splits a closed circuit into parts, each the cone of some of its terms and readouts.

The runtime runs one part after another, and adds up their results.
"""

from __future__ import annotations

import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.commutation import OF_DIGIT, Axes
from ketjit_mlir.cones.cone import Cone, renumbered
from ketjit_mlir.cones.steps import Steps, axes_of_readout, wires_of
from ketjit_mlir.dialects.attributes import Integer, is_computed
from ketjit_mlir.dialects.base import Op, read
from ketjit_mlir.dialects.quantum import Gate, Measure, Snapshot
from ketjit_mlir.dialects.readouts import Expectation, Readout
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.gates import PAULI_LETTERS, Kind
from ketjit_mlir.programs.reading import is_in_program, read_program
from ketjit_mlir.programs.tree import Item

# Costs are in updates of one amplitude.
_COST_OF_A_GATE, _COST_OF_A_RUN = 64, 8192
_FEWEST_BITS = 13  # A smaller state is not worth the search.
# Terms in different parts do not share their shots, which changes the variance of their sum. So
# shots are split only where one state is out of reach.
_FEWEST_BITS_WITH_SHOTS = 29
_MOST_VISITS = 300_000  # After these, the search ends if one state can do the job.
_MOST_BITS = 200  # It keeps costs finite.


class Share(NamedTuple):
    """A readout, or one word of an expectation value."""

    readout: int
    word: int | None = None


@dataclass
class Part:
    wires: set[int]
    entries: set[int]
    shares: list[Share] = field(default_factory=list)


class Splitter:
    """`steps` are all the ops of the circuit before its last readouts, whose ops are `ends`."""

    def __init__(self, steps: Steps, ends: Sequence[ir.Operation], device: Device) -> None:
        self._steps, self._ends, self._device = steps, ends, device
        self._readouts = [cast(Readout, read(op)) for op in ends]
        self._items = [entry.item for entry in steps.entries]
        is_noisy = any(isinstance(x, Gate) and x.info.kind is Kind.CHANNEL for x in self._items)
        self._bits = 2 if is_noisy else 1  # For each wire.

    def parts(self) -> list[Part]:
        """None, unless they are cheaper than one state."""
        device, bits = self._device, self._bits * self._device.wires
        is_random = device.shots or device.one_branch
        if bits < (_FEWEST_BITS_WITH_SHOTS if device.shots else _FEWEST_BITS) or any(
            isinstance(item, Snapshot) or (is_random and isinstance(item, Measure))
            for item in self._items
        ):
            return []
        observed = self._observed()
        if len(observed) < 2:
            return []
        cones, visits = [], 0
        # The widest come first, since one cone of all the wires ends the search.
        for axes in sorted(observed, key=len, reverse=True):
            cone = Cone(self._steps, axes)
            visits += cone.visits
            is_futile = visits > _MOST_VISITS and bits < _FEWEST_BITS_WITH_SHOTS
            if len(cone.axes) == device.wires or is_futile:
                return []
            cones.append(Part(set(cone.axes), cone.entries, observed[axes]))
        parts = self._merged(cones)
        total = sum(self._cost(len(part.wires), len(part.entries)) for part in parts)
        is_cheaper = 2 * total < self._cost(device.wires, len(self._items))
        return parts if is_cheaper or bits > _MOST_BITS else []

    def _cost(self, wires: int, gates: int) -> float:
        amplitudes = 2.0 ** min(self._bits * wires, _MOST_BITS)
        return _COST_OF_A_RUN + (gates + wires) * (_COST_OF_A_GATE + amplitudes)

    def _observed(self) -> dict[tuple[tuple[int, Axes], ...], list[Share]]:
        found: dict[tuple[tuple[int, Axes], ...], list[Share]] = defaultdict(list)
        # Row i of all samples belongs to one shot, so they stay together.
        sampled = tuple(pair for x in self._readouts if x.is_random for pair in axes_of_readout(x))
        for number, readout in enumerate(self._readouts):
            if isinstance(readout, Expectation) and readout.words:
                for index, word in enumerate(readout.words):
                    axes = (
                        (w, OF_DIGIT[PAULI_LETTERS.index(x)]) for w, x in _letters(readout, word)
                    )
                    found[tuple(axes)].append(Share(number, index))
            else:
                own = sampled if readout.is_random else tuple(axes_of_readout(readout))
                found[own].append(Share(number))
        return found

    def _merged(self, cones: list[Part]) -> list[Part]:
        """Each cone joins the part to whose cost it adds least, if that is less than its own."""
        parts: list[Part] = []
        on_wire: dict[int, list[int]] = defaultdict(list)
        for cone in sorted(cones, key=lambda cone: -len(cone.wires)):
            least, best = self._cost(len(cone.wires), len(cone.entries)), len(parts)
            near = {number for wire in cone.wires for number in on_wire[wire][-16:]}
            for number in sorted(near) or range(len(parts))[-1:]:
                wires, gates = len(parts[number].wires), len(parts[number].entries)
                more_wires = len(cone.wires - parts[number].wires)
                more_gates = len(cone.entries - parts[number].entries)
                added = self._cost(wires + more_wires, gates + more_gates) - self._cost(
                    wires, gates
                )
                if added < least:
                    least, best = added, number
            if best == len(parts):
                parts.append(Part(set(), set()))
            for wire in cone.wires - parts[best].wires:
                on_wire[wire].append(best)
            parts[best].wires |= cone.wires
            parts[best].entries |= cone.entries
            parts[best].shares += cone.shares
        return parts

    def programs(self, circuit: ir.Operation) -> Iterator[tuple[int, list[int], tuple[Item, ...]]]:
        """For each part: its number of wires, the readouts to which it adds, and its program."""
        entries = self._steps.entries
        ops = [
            op for view in circuits.body(circuit).operations if is_in_program(op := view.operation)
        ]
        places = {op: place for place, op in enumerate(ops)}
        numbers = {entry.op: number for number, entry in enumerate(entries)}
        ends = {op: number for number, op in enumerate(self._ends)}
        logic = [op for op in ops if op not in numbers and op not in ends]

        read_once = functools.cache(read)  # Every part may have a share of one long sum.

        def restricted(
            part: Part, wires: dict[Integer, int], words: dict[int, list[int]], op: ir.Operation
        ) -> Op | None:
            if op in numbers and numbers[op] not in part.entries:
                return None
            item = read_once(op)
            if op in ends and isinstance(item, Expectation):
                item = _with_words(item, words[ends[op]])
            return renumbered(item, wires)

        for part in self.parts():
            wires: dict[Integer, int] = {wire: k for k, wire in enumerate(sorted(part.wires))}
            words: dict[int, list[int]] = {}
            for readout, word in sorted(part.shares):
                words.setdefault(readout, []).extend([] if word is None else [word])

            outermost = (entries[k].op for k in part.entries if entries[k].parent is None)
            own = [*outermost, *logic, *(self._ends[k] for k in words)]
            read_op = functools.partial(restricted, part, wires, words)
            yield (
                len(wires) or 1,
                list(words),
                read_program(sorted(own, key=places.__getitem__), read_op),
            )


def _letters(readout: Expectation, word: str) -> Iterator[tuple[int, str]]:
    return ((cast(int, readout.wires[x.start()]), x[0]) for x in re.finditer("[XYZ]", word))


def _with_words(readout: Expectation, indices: list[int]) -> Expectation:
    terms = [dict(_letters(readout, readout.words[k])) for k in indices]
    wires = tuple(sorted(set().union(*terms)))
    words = tuple("".join(term.get(wire, "I") for wire in wires) for term in terms)
    coefficients = tuple(readout.coefficients[k] for k in indices)
    return dataclasses.replace(readout, wires=wires, words=words, coefficients=coefficients)


def splitter_of(circuit: ir.Operation) -> Splitter | None:
    """Unless the circuit is open, or has a computed wire."""
    items = (
        read(op)
        for op in circuits.whole_chain(circuits.body(circuit))
        if op.name not in circuits.CONTROL_FLOW
    )
    if not circuits.is_closed(circuit) or any(is_computed(w) for x in items for w in wires_of(x)):
        return None
    ops, ends = circuits.chain(circuits.body(circuit)), circuits.readouts_of(circuit)
    end = len(ops) - len(ends)
    return Splitter(Steps(ops[:end], ends, ops[0]), ops[end:], circuits.device_of(circuit))
