"""Writes a circuit as OpenQASM 3."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ketjit._base.errors import CompileError, located
from ketjit._capture.queue import plain_pennylane
from ketjit._devices.decomposition import Decomposer
from ketjit._devices.operators import to_operator
from ketjit._exports.factoring import Block, Branch, join
from ketjit._exports.watching import Execution, Watcher
from ketjit_mlir.gates import GATES, Kind
from ketjit_mlir.passes.light_cone import LightCone
from ketjit_runtime.circuits import Circuit, Gate
from ketjit_runtime.devices import Role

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


def to_openqasm(jit: Callable[..., Any], args: Any, kwargs: Any) -> str:
    # The reader of a circuit may measure any wire, so no gate lies outside its light cone.
    executions = Watcher(Role.SEES_ALL, (LightCone,)).watch(jit, args, kwargs)
    with plain_pennylane():
        texts = {_Writer(execution).text() for execution in executions}
    if len(texts) != 1:
        raise CompileError(
            f"OpenQASM holds one circuit, but this call runs {len(texts)} different ones. Compile "
            "one QNode by itself, without a batch, and with measurements that share a basis."
        )
    return texts.pop()


class _Writer:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._wires = execution.branches[0].readouts[0].wires
        self._decompose = Decomposer(
            {wire: wire for wire in self._wires},
            lambda gate: gate.name in _STANDARD,
            _STANDARD,
            lambda op: self._refusal(op.name),
        )
        self._statements = functools.cache(lambda gate: tuple(self._gate(gate)))
        self._results = 0

    def text(self) -> str:
        branches = list(map(self._branch, self._execution.branches))
        lines = ["OPENQASM 3.0;", 'include "stdgates.inc";']
        labels = list(self._execution.labels)
        if labels != list(range(len(labels))):
            lines += [f"// q[{k}] is wire {json.dumps(str(x))}" for k, x in enumerate(labels)]
        lines.append(f"qubit[{len(self._wires)}] q;")
        sizes = {"m": max(len(branch.outcomes) for branch in branches), "c": self._results}
        lines += [f"bit[{size}] {name};" for name, size in sizes.items() if size]
        return "\n".join([*lines, *_lines(join(branches)), ""])

    def _refusal(self, what: str) -> CompileError:
        return CompileError(
            located(f"OpenQASM cannot express {what}.", self._execution.settings.site)
        )

    def _branch(self, circuit: Circuit) -> Branch:
        outcomes: list[int] = []
        stretches: list[list[str]] = [[]]
        for gate in circuit.gates:
            if gate.name != "MidMeasure":
                stretches[-1] += self._statements(gate)
                continue
            (wire,), (outcome, reset, postselect) = gate.wires, gate.letters
            if postselect >= 0:
                raise self._refusal("postselection")
            stretches[-1].append(f"m[{len(outcomes)}] = measure q[{wire}];")
            stretches[-1] += [f"reset q[{wire}];"] * reset
            outcomes.append(outcome)
            stretches.append([])
        measured = dict.fromkeys(wire for readout in circuit.readouts[1:] for wire in readout.wires)
        stretches[-1] += [f"c[{k}] = measure q[{wire}];" for k, wire in enumerate(measured)]
        self._results = max(self._results, len(measured))
        return Branch(tuple(outcomes), list(map(tuple, stretches)))

    def _check(self, gate: Gate) -> None:
        kind = GATES[gate.name].kind
        if kind is Kind.CHANNEL:
            raise self._refusal(
                f"a noise channel, such as this {to_operator(gate, self._wires).name}"
            )
        if not np.isfinite(gate.parameters).all():
            raise self._refusal(f"{gate.name} with a parameter that is not finite")
        if kind in (Kind.MATRIX, Kind.DIAGONAL):
            rows = gate.entries.reshape(2 ** len(gate.wires), -1)
            squares = rows @ rows.conj().T if kind is Kind.MATRIX else np.diagflat(abs(rows) ** 2)
            if not np.allclose(squares, np.eye(len(rows)), atol=1e-6):
                raise self._refusal(f"a {gate.name} that is not unitary")

    def _gate(self, gate: Gate) -> Iterator[str]:
        self._check(gate)
        if gate.name in _STANDARD:
            yield _statement(gate)
            return
        # The language has controls, so they stay outside the decomposition.
        bare = gate._replace(controls=(), control_values=())
        for part in self._decompose(to_operator(bare, self._wires)):
            yield _statement(
                part._replace(
                    controls=gate.controls + part.controls,
                    control_values=gate.control_values + part.control_values,
                )
            )


def _statement(gate: Gate) -> str:
    name, wires = _STANDARD[gate.name], gate.controls + gate.wires
    angles, values = gate.parameters, gate.control_values
    before = ""
    if name == "gphase":
        angles = (-angles[0],)
        if values:
            # Importers take no controlled gphase. It is a phase on the last control.
            rest = gate._replace(controls=gate.controls[:-1], control_values=values[:-1])
            before = "" if values[-1] else _statement(rest) + " "
            name, angles, values = "p", angles if values[-1] else gate.parameters, values[:-1]
    name = _INVERSES.get(name, name) if gate.inverted else name
    modifiers = "".join("ctrl @ " if value else "negctrl @ " for value in values)
    call = name + "".join(f"({angle!r})" for angle in angles)
    return before + f"{modifiers}{call} {', '.join(f'q[{wire}]' for wire in wires)}".rstrip() + ";"


def _lines(block: Block) -> Iterator[str]:
    for item in block:
        if isinstance(item, str):
            yield item
            continue
        yield f"if ({'' if item.one else '!'}m[{item.bit}]) {{"
        yield from (f"  {line}" for line in _lines(item.one or item.zero))
        if item.one and item.zero:
            yield "} else {"
            yield from (f"  {line}" for line in _lines(item.zero))
        yield "}"
