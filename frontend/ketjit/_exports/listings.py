"""The one circuit of a call as a list of statements, which a writer then puts into its language."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ketjit._base.errors import CompileError, located
from ketjit._capture.queue import plain_pennylane
from ketjit._exports.carriers import Carriers
from ketjit._exports.factoring import Branch, join, value_of
from ketjit._exports.watching import Read, Recorded, Seen, inspect_call
from ketjit_mlir.export.counting import Counter
from ketjit_mlir.export.flat import FlatGate
from ketjit_mlir.export.unrolling import (
    MOST_STATEMENTS,
    Measurement,
    Statement,
    Unrolled,
    Values,
    unroll,
)
from ketjit_mlir.gates import ALL_ROWS, NORM_TOLERANCE, Kind
from ketjit_mlir.hardware.matrices import is_unitary
from ketjit_runtime.circuits import Circuit, Gate
from ketjit_runtime.devices import Role


class Writer:
    """For one run of a QNode."""

    language: str
    needs_values = False  # Whether it writes the classical values that are read.

    def __init__(self, run: Seen) -> None:
        self.run = run

    def text(self, listing: Unrolled) -> str:
        raise NotImplementedError

    def refusal(self, what: str) -> CompileError:
        return CompileError(located(f"{self.language} cannot express {what}.", self.run.site))

    def qubit(self, wire: int) -> int:
        return self.run.machine.qubit(wire) if self.run.machine else wire

    @property
    def qubits(self) -> int:
        return 1 + max([0, *map(self.qubit, range(self.run.device.wires))])

    def check(self, item: Gate | Measurement) -> None:
        if isinstance(item, Measurement):
            if item.postselect >= 0:
                raise self.refusal("postselection")
            return
        kind = ALL_ROWS[item.name].kind
        if kind is Kind.CHANNEL:
            raise self.refusal(f"a noise channel, such as this {item.name}")
        if not np.isfinite(item.parameters).all():
            raise self.refusal(f"{item.name} with a parameter that is not finite")
        if kind is Kind.PREPARE and abs(np.linalg.norm(item.parameters) - 1) > NORM_TOLERANCE:
            raise self.refusal("a StatePrep whose norm is not 1")
        if kind in (Kind.MATRIX, Kind.DIAGONAL) and not is_unitary(item.entries, len(item.wires)):
            raise self.refusal(f"a {item.name} that is not unitary")

    def texts(self) -> Iterator[str]:
        if isinstance(self.run, Recorded):
            yield self.text(self._joined(self.run))
        elif isinstance(self.run, Read):
            counter = Counter(self.run.program)
            for banks in self.run.batch():
                if (count := counter.tape(banks).counts.total()) > MOST_STATEMENTS:
                    raise self.refusal(f"{count:,} gates. The limit is {MOST_STATEMENTS:,}")
                yield self.text(unroll(self.run.program, banks, self.needs_values))

    def _joined(self, run: Recorded) -> Unrolled:
        if run.carriers.has_missed_values:
            raise self.refusal("the classical values that this QNode measures")
        branches = [_branch(circuit, run.carriers) for circuit in run.branches]
        if len({branch.wires for branch in branches}) > 1:
            raise self.refusal("a measurement whose wires depend on earlier outcomes")
        found = Unrolled(list(join(branches)), max(len(branch.outcomes) for branch in branches))
        wires, start = iter(branches[0].wires), 0
        for form in run.carriers.readouts:
            if form is None:
                found.readouts.append(next(wires))
                continue
            places = range(start, start := start + form.size)
            if any(x.values[k] != round(x.values[k]) for x in branches for k in places):
                raise self.refusal("a measured value that is not an integer")
            found.readouts.append(Values([value_of(branches, k) for k in places], form.are_samples))
        return found


def _branch(circuit: Circuit, carriers: Carriers) -> Branch:
    outcomes: list[int] = []
    values: list[float] = []
    stretches: list[list[Statement]] = [[]]
    for gate in circuit.gates:
        if gate.name == "MidMeasure":
            (wire,), (outcome, reset, postselect) = gate.wires, gate.letters
            stretches[-1].append(Measurement(len(outcomes), wire, bool(reset), postselect))
            outcomes.append(outcome)
            stretches.append([])
        elif gate.name == carriers.VALUE:
            values += gate.parameters
        else:
            stretches[-1].append(carriers.barrier(gate) or FlatGate(*gate))
    wires = tuple(readout.wires for readout in circuit.readouts[1:])
    return Branch(tuple(outcomes), list(map(tuple, stretches)), wires, values)


def write(writer: type[Writer], jit: Callable[..., Any], args: Any, kwargs: Any) -> str:
    use = functools.partial(_only_text, writer)
    return inspect_call(jit, args, kwargs, Role.SEES_ALL, use, writer.needs_values)


def _only_text(writer: type[Writer], runs: Sequence[Seen]) -> str:
    with plain_pennylane():
        texts = {text for run in runs for text in writer(run).texts()}
    if len(texts) != 1:
        raise CompileError(
            f"{writer.language} holds one circuit, but this call runs {len(texts)} different ones. "
            "Compile one QNode by itself, without a batch, and with measurements that share a "
            "basis."
        )
    return texts.pop()
