"""The noise models of a QNode that has a target. They follow the compiled gates.

While tracing, a model is asked about each native gate on each of its qubits, and the circuit
declares the answers, whose strengths may be traced. Where the noise depends on a gate's angle, the
pass asks again about the gates that it meets.
"""

from __future__ import annotations

import copy
import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pennylane as qml

from ketjit._base.errors import CompileError, located, warn
from ketjit._base.jaxpr_tools import NEEDS_A_VALUE, is_traced
from ketjit._capture.builder import Builder, Marker
from ketjit._capture.queue import Entry, plain_pennylane
from ketjit._capture.target import CaptureTarget, NeedsUnrolling
from ketjit._devices.operators import native_operator
from ketjit._devices.target import machine_for, qubits_of
from ketjit._operators.markers import Group
from ketjit._operators.operators import add_operators
from ketjit._qnode.transform_calls import on_gates
from ketjit._staging.nodes import Form, Node, nodes_behind
from ketjit_mlir.dialects.attributes import Ref
from ketjit_mlir.dialects.noise import Noise, NoisePoint
from ketjit_mlir.dialects.quantum import Gate, Instruction
from ketjit_mlir.gates import GATES
from ketjit_mlir.hardware.machine import STAND_INS
from ketjit_mlir.hardware.steps import HAVE_INVERSES, Shape
from ketjit_mlir.passes.attach_noise import MEASUREMENT, RESET, AttachNoise, Occasion

_MOST_PAIRS = 2_000  # That are asked about while tracing.
_FEW_WIRES = 6  # On so few, all pairs are asked about.
_PROBES = 0.25, 0.5, 1.5
_LINEAR = {"add", "sub", "neg", "mul", "div", "convert_element_type"}


@dataclass(eq=False)
class _AnyAngle(Node):
    """Gives the angle of the gate that a model is asked about."""


class ReadoutPoint(Marker):
    """Holds the place of the noise that a model has for a measurement."""

    def __init__(self, name: str, measurement: Any, model: Any) -> None:
        def emit(builder: Builder) -> None:
            wires = builder.wires(measurement.wires, "a measurement")
            builder.add(NoisePoint(name, wires, site=builder.site))

        super().__init__(name, measurement.wires, emit)
        self._measurement, self._model = measurement, model

    def noise_on(self, labels: Sequence[Hashable]) -> list[Any]:
        moved = self._measurement.map_wires(dict(zip(self._measurement.wires, labels)))
        script = qml.tape.QuantumScript([], [moved if labels else self._measurement])
        return list(qml.add_noise.tape_transform(script, self._model)[0][0].operations)


class NativeNoise:
    """`bounds` are the transforms `qml.add_noise` and `qml.noise.insert`, with their arguments."""

    def __init__(self, bounds: Sequence[Any], capture: CaptureTarget, site: str) -> None:
        self._bounds, self._site = bounds, site
        self._machine = machine_for(capture.options.target, capture.indices, False)
        self._capture = copy.copy(capture)
        self._capture.indices = dict(qubits_of(capture.options.target) or capture.indices)
        self._labels = {qubit: label for label, qubit in self._capture.indices.items()}

    def declare(self, builder: Builder, ops: Sequence[Any]) -> AttachNoise:
        """Adds the declarations to the start of a circuit of these operators."""
        builder.site, is_computed = self._site, builder.target.computes_wires
        collector, asked = _Collector(self._capture, builder), list[Any]()
        (angle,) = _AnyAngle().bind([], [jax.typeof(0.0).update(weak_type=False)])
        pairs, are_all = self._pairs(ops, is_computed)
        for name, shape in self._native_shapes():
            places = pairs if shape.size == 2 else [(k,) for k in self._labels] * (shape.size == 1)
            is_rotation = shape.name in GATES and GATES[shape.name].has_angle
            answers: list[Sequence[Noise] | None] = []
            for qubits in places:
                occasion = Occasion(name, shape, qubits, (angle,) * is_rotation, self._site)
                asked.append(self._any_operator(occasion))
                answers.append(self._unless_by_angle(occasion, asked[-1], collector))
            general = {None if x is None else _on_any_wires(x) for x in answers}
            if len(general) == 1 and None not in general and (are_all or shape.size == 1):
                answers = list(general)
            elif is_computed:
                problem = f"the noise model needs to know the wires of {name}, but one is traced."
                raise NeedsUnrolling(located(problem, self._site))
            for rule in itertools.chain.from_iterable(filter(None, answers)):
                builder.add(rule)
        self._warn_of_lost_noise(ops, asked)
        self._points = {op.name: op for op in ops if isinstance(op, ReadoutPoint)}
        return AttachNoise(self._ask)

    def _native_shapes(self) -> Iterator[tuple[str, Shape]]:
        """A size of 0 stands for a gate that has too many forms to ask about beforehand."""
        yield from ((name, Shape(name, 1)) for name in (MEASUREMENT, RESET))
        for name in self._machine.gates:
            base = name.removeprefix("Adjoint(").removesuffix(")")
            if name in STAND_INS:
                yield name, Shape(STAND_INS[name][0], 1)
            elif base in (GATES if base == name else HAVE_INVERSES) and GATES[base].wires != 0:
                size = GATES[base].wires or 0
                yield name, Shape(base, size * (size < 3), inverted=base != name)

    def _pairs(self, ops: Sequence[Any], is_computed: bool) -> tuple[list[tuple[int, ...]], bool]:
        """Those on which a gate may act, and whether none was left out."""
        if coupling := self._machine.coupling:
            return list(dict.fromkeys([*coupling, *(pair[::-1] for pair in coupling)])), True
        wants_all = is_computed or len(self._labels) <= _FEW_WIRES
        indices = self._capture.indices
        groups = [list(indices)] if wants_all else _wires_together(ops)
        found: dict[tuple[int, ...], None] = {}
        for pair in (x for group in groups for x in itertools.permutations(group, 2)):
            if len(found) >= _MOST_PAIRS:
                return list(found), False
            found[tuple(indices[label] for label in pair)] = None
        return list(found), wants_all

    def _operator(self, occasion: Occasion) -> Any:
        wires = [self._labels[qubit] for qubit in occasion.qubits]
        if occasion.name in (MEASUREMENT, RESET):
            return qml.ops.MidMeasure(qml.wires.Wires(wires), reset=occasion.name == RESET)
        return native_operator(occasion.name, occasion.shape, occasion.parameters or (), wires)

    def _any_operator(self, occasion: Occasion) -> Any:
        """With no parameter known, since one case of `U3` or `Rot` does not stand for the rest."""
        op = self._operator(occasion)
        if occasion.name not in STAND_INS:
            return op
        return type(op)(*(occasion.parameters or ()) * op.num_params, wires=op.wires)

    def _around(self, op: Any) -> list[tuple[bool, Any]]:
        """The noise, and whether each part comes before the operator."""
        ops = [op]
        for bound in self._bounds:
            ops = [new for old in ops for new in _with_noise(bound, old)]
        place = next(k for k, found in enumerate(ops) if found is op)
        return [(k < place, found) for k, found in enumerate(ops) if k != place]

    def _unless_by_angle(
        self, occasion: Occasion, op: Any, collector: _Collector
    ) -> list[Noise] | None:
        try:
            found = self._around(op)
        except NEEDS_A_VALUE:
            return None
        traced = [x for _, noise in found for x in noise.data if is_traced(x)]
        if traced and any(isinstance(node, _AnyAngle) for node in nodes_behind(*traced)):
            return None
        return collector.rules(occasion, found)

    def _ask(self, occasion: Occasion) -> tuple[list[Noise], list[float]]:
        with plain_pennylane():
            try:
                if occasion.parameters is None:
                    return self._for_any_angle(occasion)
                collector = _Collector(self._capture, None)
                if point := self._points.get(occasion.name):
                    ops = point.noise_on([self._labels[qubit] for qubit in occasion.qubits])
                    found = collector.rules(occasion, [(False, op) for op in ops])
                else:
                    found = collector.rules(occasion, self._around(self._operator(occasion)))
            except jax.errors.UnexpectedTracerError:
                raise _too_late(occasion.site) from None
        return found, collector.values

    def _for_any_angle(self, occasion: Occasion) -> tuple[list[Noise], list[float]]:
        """Only an angle of the noise can follow a traced angle, and only along a line."""
        refusal = CompileError(
            located(
                f"the noise of {occasion.name} depends on its traced parameters. After compiling "
                "for a target, only a rotation by a multiple of the angle can do that.",
                occasion.site,
            )
        )
        if not GATES[occasion.shape.name].has_angle:
            raise refusal

        def numbers(angle: Any) -> list[Any]:
            op = self._operator(occasion._replace(parameters=(angle,)))
            return [x for _, noise in self._around(op) for x in noise.data if is_traced(x)]

        try:
            jaxpr = jax.make_jaxpr(numbers)(0.0)
        except NEEDS_A_VALUE:
            raise refusal from None
        if any(eqn.primitive.name not in _LINEAR for eqn in jaxpr.eqns):
            raise refusal
        answers = [self._ask(occasion._replace(parameters=(angle,))) for angle in _PROBES]
        found, values = list[Noise](), list[float]()
        for rules in zip(*(rules for rules, _ in answers), strict=True):
            gate, places = rules[0].gate, list[Ref]()
            size, slope = gate.info.reals(len(gate.wires)), 0.0
            for refs in zip(*(rule.params for rule in rules)):
                a, b, c = (np.array(x[r.offset :][:size]) for r, (_, x) in zip(refs, answers))
                slopes = (b - a) / (_PROBES[1] - _PROBES[0]) * gate.info.has_angle
                if not np.allclose(
                    [b, c], a + np.outer(np.subtract(_PROBES[1:], _PROBES[0]), slopes), 0, 1e-14
                ):
                    raise refusal
                places.append(Ref(0, len(values)))
                values += (a - slopes * _PROBES[0]).tolist()
                slope = float(-slopes[0] if gate.inverted else slopes[0])
            found.append(dataclasses.replace(rules[0], params=tuple(places), slope=slope))
        return found, values

    def _warn_of_lost_noise(self, written: Sequence[Any], native: Sequence[Any]) -> None:
        others = {op.name: op for op in _leaves(written) if op.name not in self._machine.gates}
        for test in (test for bound in self._bounds for test in _conditions(bound)):
            lost = [name for name, op in others.items() if _holds(test, op)]
            if lost and not any(_holds(test, op) for op in native):
                message = f"the noise model has noise for {lost[0]}, which is no gate of the target"
                warn(
                    f"{message}, so that noise is not applied. Attach it to native gates.",
                    self._site,
                )


def _with_noise(bound: Any, op: Any) -> list[Any]:
    """PennyLane would decompose an adjoint first, but this one is native."""
    if bound.tape_transform is qml.add_noise.tape_transform:
        script = qml.tape.QuantumScript([op])
        (tape,), _ = bound.tape_transform(script, gate_noise_of(bound), level="top")
        return [op if isinstance(x, type(op)) and x == op else x for x in tape.operations]
    base = op.base if isinstance(op, qml.ops.Adjoint) else op
    return [op if x is base else x for x in on_gates(bound, [base])]


def model_of(bound: Any) -> Any:
    """That of `qml.add_noise`, or None for another transform."""
    if bound.tape_transform is not qml.add_noise.tape_transform:
        return None
    return bound.args[0] if bound.args else bound.kwargs["noise_model"]


def gate_noise_of(bound: Any) -> Any:
    return qml.NoiseModel(model_of(bound).model_map, **model_of(bound).metadata)


def _conditions(bound: Any) -> list[Callable[[Any], object]]:
    if model := model_of(bound):
        return list(model.model_map)
    return [lambda op: len(_with_noise(bound, op)) > 1 and op.name in GATES]


def _holds(test: Callable[[Any], object], op: Any) -> bool:
    try:
        return not any(map(is_traced, op.wires)) and bool(test(op))
    except NEEDS_A_VALUE:
        return True


def _leaves(ops: Iterable[Any]) -> Iterator[Any]:
    for op in ops:
        yield from _leaves(op.inner) if isinstance(op, Marker) else [op]


def _wires_together(ops: Iterable[Any]) -> Iterator[list[Hashable]]:
    for op in ops:
        is_body = isinstance(op, Marker) and not isinstance(op, Group)
        yield from _wires_together(op.inner) if is_body else [list(op.wires)]


def _on_any_wires(rules: Sequence[Noise]) -> tuple[Noise, ...] | None:
    if any(qubit not in rule.on for rule in rules for qubit in rule.qubits):
        return None
    return tuple(
        dataclasses.replace(x, on=(), qubits=tuple(map(x.on.index, x.qubits))) for x in rules
    )


def _too_late(site: str) -> CompileError:
    message = (
        "this noise has a traced strength, but depends on more than the name and the qubits of a "
        "native gate on one or two wires. Make the strength a constant."
    )
    return CompileError(located(message, site))


class _Collector(Builder):
    """Turns operators into declarations. Their numbers go to `outer`, or else into `values`."""

    def __init__(self, capture: CaptureTarget, outer: Builder | None) -> None:
        super().__init__(capture)
        self.values: list[float] = []
        self._outer, self._gates = outer, list[Gate]()
        self._places: dict[Hashable, tuple[Any, Ref]] = {}  # It keeps tracers, and so their ids.

    def rules(self, occasion: Occasion, ops: Iterable[tuple[bool, Any]]) -> list[Noise]:
        found = []
        for before, op in ops:
            add_operators(self, [Entry(op, occasion.site)])
            found += [Noise.made_of(x, occasion.name, occasion.qubits, before) for x in self._gates]
            self._gates.clear()
        return found

    def add(self, item: Instruction) -> None:
        if not isinstance(item, Gate):
            raise self.error("the noise of a target can hold only gates and channels.")
        self._gates.append(item)

    def _input(self, value: Any, form: Form) -> Ref:
        if self._outer is None:
            raise _too_late(self.site)
        if (key := (id(value), form)) not in self._places:
            self._places[key] = value, self._outer._input(value, form)
        return self._places[key][1]

    def _constant(self, values: np.ndarray) -> Ref:
        if (key := values.tobytes()) not in self._places:
            own = Ref(0, len(self.values))
            self._places[key] = None, self._outer._constant(values) if self._outer else own
            self.values += values.tolist()
        return self._places[key][1]
