"""Writes a circuit as OpenQASM 3."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ketjit._base.errors import CompileError, located
from ketjit._capture.queue import plain_pennylane
from ketjit._devices.decomposition import Decomposer
from ketjit._devices.operators import to_operator
from ketjit._exports.factoring import Block, Branch, If, join
from ketjit._exports.watching import Read, Recorded, Seen, inspect_call
from ketjit_mlir.export.counting import Counter
from ketjit_mlir.export.unrolling import MOST_STATEMENTS, Choice, Measurement, Statement, unroll
from ketjit_mlir.gates import ALL_ROWS, NORM_TOLERANCE, Kind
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
    return inspect_call(jit, args, kwargs, Role.SEES_ALL, _only_text)


def _only_text(runs: list[Seen]) -> str:
    with plain_pennylane():
        texts = {text for run in runs for text in _Writer(run).texts()}
    if len(texts) != 1:
        raise CompileError(
            f"OpenQASM holds one circuit, but this call runs {len(texts)} different ones. Compile "
            "one QNode by itself, without a batch, and with measurements that share a basis."
        )
    return texts.pop()


class _Writer:
    def __init__(self, run: Seen) -> None:
        self._run = run
        self._wires = range(run.device.wires)
        self._decompose = Decomposer(
            {wire: wire for wire in self._wires},
            lambda gate: gate.name in _STANDARD,
            _STANDARD,
            lambda op: self._refusal(op.name),
        )
        self._statements = functools.cache(lambda gate: tuple(self._gate(Gate(*gate))))

    def texts(self) -> Iterator[str]:
        if isinstance(self._run, Recorded):
            branches = list(map(self._branch, self._run.branches))
            bits = max(len(branch.outcomes) for branch in branches)
            yield self._text(join(branches), bits, max(branch.results for branch in branches))
        elif isinstance(self._run, Read):
            counter = Counter(self._run.program)
            for banks in self._run.batch():
                if (count := counter.tape(banks).counts.total()) > MOST_STATEMENTS:
                    raise self._refusal(f"{count:,} gates. The limit is {MOST_STATEMENTS:,}")
                found = unroll(self._run.program, banks)
                ending = _final_measurements(found.results)
                yield self._text((*self._block(found.statements), *ending), found.bits, len(ending))

    def _text(self, block: Block, bits: int, results: int) -> str:
        lines = ["OPENQASM 3.0;", 'include "stdgates.inc";']
        labels = list(self._run.labels)
        if labels != list(range(len(labels))):
            lines += [f"// q[{k}] is wire {json.dumps(str(x))}" for k, x in enumerate(labels)]
        lines.append(f"qubit[{len(self._wires)}] q;")
        lines += [f"bit[{size}] {name};" for name, size in (("m", bits), ("c", results)) if size]
        return "\n".join([*lines, *_lines(block), ""])

    def _refusal(self, what: str) -> CompileError:
        return CompileError(located(f"OpenQASM cannot express {what}.", self._run.site))

    def _block(self, statements: Iterable[Statement]) -> Block:
        block: list[str | If] = []
        for item in statements:
            if isinstance(item, Choice):
                block.append(If(item.condition, self._block(item.one), self._block(item.zero)))
            elif isinstance(item, Measurement):
                block += self._measurement(item)
            else:
                block += self._statements(item)
        return tuple(block)

    def _measurement(self, measurement: Measurement) -> list[str]:
        bit, wire, reset, postselect = measurement
        if postselect >= 0:
            raise self._refusal("postselection")
        return [f"m[{bit}] = measure q[{wire}];", *[f"reset q[{wire}];"] * reset]

    def _branch(self, circuit: Circuit) -> Branch:
        outcomes: list[int] = []
        stretches: list[list[str]] = [[]]
        for gate in circuit.gates:
            if gate.name != "MidMeasure":
                stretches[-1] += self._statements(gate)
                continue
            (wire,), (outcome, reset, postselect) = gate.wires, gate.letters
            stretches[-1] += self._measurement(
                Measurement(len(outcomes), wire, bool(reset), postselect)
            )
            outcomes.append(outcome)
            stretches.append([])
        ending = _final_measurements(w for readout in circuit.readouts[1:] for w in readout.wires)
        stretches[-1] += ending
        return Branch(tuple(outcomes), list(map(tuple, stretches)), len(ending))

    def _check(self, gate: Gate) -> None:
        kind = ALL_ROWS[gate.name].kind
        if kind is Kind.CHANNEL:
            raise self._refusal(f"a noise channel, such as this {gate.name}")
        if not np.isfinite(gate.parameters).all():
            raise self._refusal(f"{gate.name} with a parameter that is not finite")
        if kind is Kind.PREPARE and abs(np.linalg.norm(gate.parameters) - 1) > NORM_TOLERANCE:
            raise self._refusal("a StatePrep whose norm is not 1")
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


def _final_measurements(wires: Iterable[int]) -> list[str]:
    return [f"c[{k}] = measure q[{wire}];" for k, wire in enumerate(dict.fromkeys(wires))]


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
        yield f"if ({'' if item.one else '!'}{item.condition}) {{"
        yield from (f"  {line}" for line in _lines(item.one or item.zero))
        if item.one and item.zero:
            yield "} else {"
            yield from (f"  {line}" for line in _lines(item.zero))
        yield "}"
