"""Writes a circuit as OpenQASM 3."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ketjit._devices.decomposition import Decomposer
from ketjit._devices.operators import euler_form, to_operator
from ketjit._devices.substitutes import substitute_for
from ketjit._exports.definitions import Definitions
from ketjit._exports.listings import Writer, write
from ketjit._exports.watching import Seen
from ketjit_mlir.errors import IRError
from ketjit_mlir.export.flat import BARRIER, FlatGate
from ketjit_mlir.export.unrolling import Choice, Measurement, Statement, Unrolled, Values
from ketjit_runtime.circuits import Gate

_STANDARD = {
    "Identity": "id",
    "PauliX": "x",
    "PauliY": "y",
    "PauliZ": "z",
    "Hadamard": "h",
    "S": "s",
    "T": "t",
    "SX": "sx",
    "CNOT": "cx",
    "CY": "cy",
    "CZ": "cz",
    "CH": "ch",
    "SWAP": "swap",
    "CSWAP": "cswap",
    "Toffoli": "ccx",
    "GlobalPhase": "gphase",
    "RX": "rx",
    "RY": "ry",
    "RZ": "rz",
    "PhaseShift": "p",
    "CRX": "crx",
    "CRY": "cry",
    "CRZ": "crz",
    "ControlledPhaseShift": "cp",
}
_INVERSES = {"s": "sdg", "t": "tdg", "sx": "inv @ sx"}
_ROTATIONS, _CONTROLLED_ROTATIONS = ("RX", "RY", "RZ"), ("CRX", "CRY", "CRZ")


def to_openqasm(jit: Callable[..., Any], args: Any, kwargs: Any) -> str:
    return write(_Writer, jit, args, kwargs)


class _Writer(Writer):
    language = "OpenQASM"

    def __init__(self, run: Seen) -> None:
        super().__init__(run)
        self._wires = range(run.device.wires)
        self._machine = run.machine if run.machine and not run.machine.lenient else None
        self._decompose = Decomposer(
            {wire: wire for wire in self._wires},
            lambda gate: gate.name in _STANDARD,
            _STANDARD,
            self.refusal,
        )

    def text(self, listing: Unrolled) -> str:
        self._definitions = Definitions(_STANDARD)
        self._statements = functools.cache(lambda gate: tuple(self._gate(Gate(*gate))))
        read = (wire for x in listing.readouts if not isinstance(x, Values) for wire in x)
        ending = [
            f"c[{k}] = measure {self._names([w])};" for k, w in enumerate(dict.fromkeys(read))
        ]
        body = list(self._lines(listing.statements))
        lines = ["OPENQASM 3.0;", 'include "stdgates.inc";', *self._definitions.lines]
        lines += [*self._comments(), f"qubit[{self.qubits}] q;"]
        lines += [f"bit[{n}] {name};" for name, n in (("m", listing.bits), ("c", len(ending))) if n]
        return "\n".join([*lines, *body, *ending, ""])

    def _comments(self) -> list[str]:
        labels = [json.dumps(str(label)) for label in self.run.labels]
        if self._machine and self._machine.ends:
            ends = zip(labels, self._machine.ends)
            return [f"// wire {label} ends on q[{qubit}]" for label, qubit in ends if qubit >= 0]
        if list(self.run.labels) == list(range(len(labels))):
            return []
        return [f"// q[{k}] is wire {label}" for k, label in enumerate(labels)]

    def _names(self, wires: Iterable[int]) -> str:
        return ", ".join(f"q[{self.qubit(wire)}]" for wire in wires)

    def _lines(self, statements: Iterable[Statement]) -> Iterator[str]:
        for item in statements:
            if isinstance(item, Choice):
                yield from self._choice(item)
            elif isinstance(item, Measurement):
                self.check(item)
                yield f"m[{item.bit}] = measure {self._names([item.wire])};"
                yield from [f"reset {self._names([item.wire])};"] * item.reset
            elif item.name == BARRIER:
                yield f"barrier {self._names(item.wires) or 'q'};"
            else:
                yield from self._statements(item)

    def _choice(self, item: Choice) -> Iterator[str]:
        one, zero = (["  " + line for line in self._lines(x)] for x in (item.one, item.zero))
        test = f"m[{item.test}]" if isinstance(item.test, int) else f"({item.test.text} != 0)"
        if one or zero:
            yield f"if ({'' if one else '!'}{test}) {{"
            yield from [*one, "} else {", *zero] if one and zero else one or zero
            yield "}"

    def _gate(self, gate: Gate) -> Iterator[str]:
        self.check(gate)
        shape = FlatGate(*gate).shape
        native = self._machine and self._machine.spelling(shape.label, len(gate.wires))
        if self._machine and gate.name == "GlobalPhase" and not native:
            return
        if native in ("Rot", "U3"):
            angles = euler_form(
                "U3", shape, list(gate.entries) if len(gate.parameters) > 1 else gate.parameters
            )
            yield f"u3({', '.join(map(repr, angles))}) {self._names(gate.wires)};"
        elif gate.name in _STANDARD:
            yield from self._standard(gate)
        elif native:
            yield f"{self._definitions.call(shape, gate.parameters)} {self._names(gate.wires)};"
        else:
            # The language has controls, so they stay outside the decomposition.
            bare = gate._replace(controls=(), control_values=())
            for part in self._decompose(to_operator(bare, self._wires)):
                controls, values = (a + b for a, b in zip(gate[-2:], part[-2:]))
                yield from self._standard(part._replace(controls=controls, control_values=values))

    def _standard(self, gate: Gate) -> Iterator[str]:
        """A reader may reduce an angle modulo 2 pi, which turns the sign of a rotation. Under a
        control that shows, so such an angle is written reduced, and the sign by itself."""
        has_own_control = gate.name in _CONTROLLED_ROTATIONS
        if not (has_own_control or (gate.controls and gate.name in _ROTATIONS)):
            yield self._statement(gate)
            return
        turns, angle = divmod(gate.parameters[0], 2 * math.pi)
        turns, angle = (turns, angle) if angle < 2 * math.pi else (turns + 1, 0.0)
        signs = []
        if turns % 2 and has_own_control:
            signs = self._sign(gate)
        elif turns % 2:
            signs = [gate._replace(name="GlobalPhase", wires=(), parameters=(-math.pi,))]
        if turns % 2 and not signs:
            yield from [self._statement(gate._replace(parameters=(angle / 2 + math.pi,)))] * 2
        else:
            yield self._statement(gate._replace(parameters=(angle,)))
            yield from (line for sign in signs for line in self._gate(sign))

    def _sign(self, gate: Gate) -> list[Gate]:
        """Z on the gate's own control, or nothing if the target cannot make it."""
        plain = gate._replace(name="PauliZ", wires=gate.wires[:1], parameters=())
        if not self._machine:
            return [plain]
        try:
            return substitute_for(plain, self._machine)
        except IRError:
            return []

    def _statement(self, gate: Gate) -> str:
        name, wires = _STANDARD[gate.name], gate.controls + gate.wires
        angles, values = gate.parameters, gate.control_values
        before = ""
        if name == "gphase":
            angles = (-angles[0],)
            if values:
                # Importers take no controlled gphase. It is a phase on the last control.
                rest = gate._replace(controls=gate.controls[:-1], control_values=values[:-1])
                before = "" if values[-1] else self._statement(rest) + " "
                name, angles, values = "p", angles if values[-1] else gate.parameters, values[:-1]
        name = _INVERSES.get(name, name) if gate.inverted else name
        modifiers = "".join("ctrl @ " if value else "negctrl @ " for value in values)
        call = name + "".join(f"({angle!r})" for angle in angles)
        return before + f"{modifiers}{call} {self._names(wires)}".rstrip() + ";"
