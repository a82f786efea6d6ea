"""Puts the noise that a circuit declares next to each of its native gates and measurements."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jaxlib.mlir import ir

from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.noise import Noise, NoisePoint
from ketjit_mlir.dialects.quantum import Gate, Measure
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import GATES
from ketjit_mlir.hardware import angles
from ketjit_mlir.hardware.angles import Angle, shape_of
from ketjit_mlir.hardware.machine import Machine
from ketjit_mlir.hardware.plain import is_guard
from ketjit_mlir.hardware.segments import Runs, Segment, rewriting, segments_in, with_bodies
from ketjit_mlir.hardware.steps import Shape
from ketjit_mlir.passes.decompose import TargetPass
from ketjit_mlir.programs.tree import Assign, Item

MEASUREMENT, RESET = "MidMeasure", "Reset"


class Occasion(NamedTuple):
    """A native gate on known qubits. Its `parameters` are None if they are traced."""

    name: str
    shape: Shape
    qubits: tuple[int, ...]
    parameters: tuple[complex, ...] | None
    site: str


# The noise of a gate for which the circuit declares none, and the constants that it refers to.
Model = Callable[[Occasion], tuple[Sequence[Noise], Sequence[float]]]


@dataclass(frozen=True)
class AttachNoise(TargetPass):
    model: Model | None = None

    def compile(self, circuit: ir.Operation, machine: Machine) -> None:
        with rewriting(circuit) as parts:
            attacher = _Attacher(machine, self.model)
            for segment in segments_in(parts):
                segment.items = attacher.without_declarations(segment)
            Runs(attacher.around_gates).of(parts)
            for segment in segments_in(parts):
                segment.items = tuple(attacher.around_measurements(segment, segment.items))


class _Attacher:
    def __init__(self, machine: Machine, model: Model | None) -> None:
        self._machine, self._model = machine, model and functools.cache(model)
        self._declared: dict[tuple[str, tuple[int, ...]], list[tuple[Noise, Segment]]]
        self._declared = collections.defaultdict(list)
        self._wires = {qubit: wire for wire, qubit in enumerate(machine.qubits)}

    def without_declarations(self, segment: Segment) -> tuple[Item, ...]:
        for item in segment.items:
            if isinstance(item, Noise):
                self._declared[item.of, item.on].append((item, segment))
        return tuple(item for item in segment.items if not isinstance(item, Noise))

    def around_gates(self, gates: list[Gate], segment: Segment) -> list[Gate]:
        found = []
        for gate in gates:
            shape, before, after = shape_of(gate), list[Gate](), list[Gate]()
            name = self._machine.spelling(shape.label, shape.size)
            if name and gate.wires and gate.name in GATES and not is_guard(gate):
                before, after = self._noise(name, shape, gate, segment)
            found += [*before, gate, *after]
        return found

    def around_measurements(self, segment: Segment, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            op = item.op if isinstance(item, Assign) else item
            if isinstance(op, Measure):
                op, kept = (
                    NoisePoint(RESET if op.reset else MEASUREMENT, (op.wire,), site=op.site),
                    [item],
                )
            elif isinstance(op, NoisePoint):
                kept = []
            else:
                yield with_bodies(item, functools.partial(self.around_measurements, segment))
                continue
            stand_in = Gate("Identity", op.wires, site=op.site)
            before, after = self._noise(op.name, Shape(op.name, 1), stand_in, segment)
            yield from (*before, *kept, *after)

    def _noise(
        self, name: str, shape: Shape, gate: Gate, segment: Segment
    ) -> tuple[list[Gate], list[Gate]]:
        known = tuple(self._machine.qubit(wire) for wire in gate.wires if isinstance(wire, int))
        declared = self._declared.get((name, known)) or self._declared.get((name, ()))
        found = [(rule, x.pool.values, x is segment) for rule, x in declared or ()]
        angle = segment.pool.angle(gate)
        if not declared and self._model and len(known) == len(gate.wires):
            rules, values = self._model(
                Occasion(name, shape, known, _numbers(gate, segment), gate.site)
            )
            found = [(rule, list(values), False) for rule in rules]
        sides: tuple[list[Gate], list[Gate]] = [], []
        for rule, constants, is_here in found:
            if (wires := self._wires_of(rule, gate, bool(rule.on or not declared))) is None:
                continue
            noise, pool = rule.gate, segment.pool
            count, size = len(noise.wires), noise.info.reals(len(noise.wires))
            params = tuple(
                ref if is_here else pool.add(*_constants(ref, size, constants, rule.site))
                for ref in rule.params
            )
            noise = noise.replace(wires=wires[:count], controls=wires[count:], params=params)
            if rule.slope:
                noise = pool.with_angle(
                    noise, angles.total([pool.angle(noise), angle.times(rule.slope)])
                )
            sides[not rule.before].append(noise)
        return sides

    def _wires_of(self, rule: Noise, gate: Gate, names_qubits: bool) -> tuple[Integer, ...] | None:
        """None where no result can see it, since it is on qubits that the circuit does not use."""
        if not names_qubits:
            if max(rule.qubits, default=0) >= len(gate.wires):
                raise IRError(f"'{rule.op_name}' names a wire that {rule.of} lacks", rule.site)
            return tuple(gate.wires[k] for k in rule.qubits)
        if not self._wires:
            return rule.qubits
        wires = tuple(self._wires[qubit] for qubit in rule.qubits if qubit in self._wires)
        if 0 < len(wires) < len(rule.qubits):
            problem = f"the noise of {rule.of} links the circuit to a qubit that it does not use."
            raise IRError(problem, gate.site)
        return wires or None


def _numbers(gate: Gate, segment: Segment) -> tuple[complex, ...] | None:
    if gate.info.has_angle:
        angle: Angle = segment.pool.angle(gate)
        return None if angle.terms else (angle.constant,)
    entries = segment.pool.entries(gate) if gate.params else ()
    return None if entries is None else tuple(entries)


def _constants(ref: Ref, size: int, constants: Sequence[float], site: str) -> Sequence[float]:
    if ref.bank:
        raise IRError(
            "the noise model has traced strengths, which cannot follow the gates of a circuit that "
            "needs classical code while it runs, as a print or an angle that depends on an "
            "outcome does. Make the strengths constants.",
            site,
        )
    return constants[ref.offset : ref.offset + size]
