"""Counts the gates of one call."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ketjit._capture.queue import plain_pennylane
from ketjit._devices.operators import to_operator
from ketjit._exports.watching import Read, Recorded, Seen, inspect_call
from ketjit_mlir.choice import ASSESSORS
from ketjit_mlir.export.counting import Counter
from ketjit_mlir.export.flat import FlatGate
from ketjit_mlir.export.tapes import Tape
from ketjit_mlir.gates import EXCITATIONS, GATES
from ketjit_mlir.hardware.machine import Machine
from ketjit_runtime.circuits import Gate
from ketjit_runtime.devices import Role

_KEYS = "gates", "depth", "wires", "state_bytes"


@dataclass(frozen=True, eq=False)
class Resources(Mapping[str, Any]):
    """What one call needs. It is also a mapping from the names of its first four fields."""

    gates: dict[str, int]  # Over all the circuits that the call runs.
    depth: int  # This and the others are those of the largest circuit.
    wires: int
    state_bytes: int
    simulator: str = ""
    reason: str = ""
    two_qubit_gates: int = 0  # Those on two wires or more, over all the circuits.
    two_qubit_depth: int = 0  # The depth of those alone.

    def __str__(self) -> str:
        counts = sorted(self.gates.items(), key=lambda item: (-item[1], item[0]))
        totals = {
            "gates": sum(self.gates.values()),
            "two-qubit gates": self.two_qubit_gates,
            "depth": self.depth,
            "two-qubit depth": self.two_qubit_depth,
            "wires": self.wires,
        }
        parts = [[(name, f"{n:,}") for name, n in rows] for rows in (counts, totals.items())]
        parts[1] += [("state", _size(self.state_bytes)), ("simulator", self.simulator or "none")]
        parts.insert(0, [("gate", "count")])
        left, right = (max(len(row[k]) for rows in parts for row in rows) for k in (0, 1))
        blocks = [
            "\n".join(f"{a:<{left}}  {b:>{right}}" for a, b in rows) for rows in parts if rows
        ]
        return f"\n{'-' * left}  {'-' * right}\n".join(blocks)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)


def _size(count: int) -> str:
    units = "B", "KiB", "MiB", "GiB", "TiB", "PiB"
    power = max(count.bit_length() - 1, 0)
    if power >= 10 * len(units):
        return f"2^{power} B"
    return f"{count / 1024 ** (power // 10):.4g} {units[power // 10]}"


def count_resources(jit: Callable[..., Any], args: Any, kwargs: Any) -> Resources:
    return inspect_call(jit, args, kwargs, Role.SEES_ZEROS, _count)


def _count(runs: list[Seen]) -> Resources:
    if not runs:
        return Resources({}, 0, 0, 0, "", "The call runs no circuit.")
    gates: collections.Counter[str] = collections.Counter()
    tapes = collections.Counter(_tapes(runs))
    for (tape, machine), times in tapes.items():
        for gate, count in tape.counts.items():
            if name := _native_name(gate, machine):
                gates[name] += times * count
    entangling = [(tape.only(_entangles), times) for (tape, _), times in tapes.items()]
    largest = max(runs, key=_state_bytes)
    return Resources(
        dict(gates),
        max((tape.depth() for tape, _ in tapes), default=0),
        max(run.device.widest for run in runs),
        _state_bytes(largest),
        largest.device.simulator,
        largest.device.reason,
        sum(times * tape.counts.total() for tape, times in entangling),
        max((tape.depth() for tape, _ in entangling), default=0),
    )


def _entangles(gate: FlatGate) -> bool:
    is_gate = gate.name in EXCITATIONS or (gate.name in GATES and gate.name != "QubitChannel")
    return is_gate and len(gate.wires + gate.controls) > 1


def _state_bytes(run: Seen) -> int:
    return ASSESSORS[run.device.simulator].state_bytes(run.device)


def _tapes(runs: Iterable[Seen]) -> Iterator[tuple[Tape, Machine | None]]:
    """Runs of one program with the same integers share a tape."""
    counter = functools.cache(Counter)
    known: dict[Hashable, Tape] = {}
    for run in runs:
        if isinstance(run, Recorded):
            yield Tape(tuple(FlatGate(*gate) for gate in run.branches[0].gates)), run.machine
            continue
        assert isinstance(run, Read)
        for banks in run.batch():
            key = run.program, *(bank.tobytes() for bank in banks if bank.dtype.kind == "i")
            if key not in known:
                known[key] = counter(run.program).tape(banks)
            yield known[key], run.machine


def _native_name(gate: FlatGate, machine: Machine | None) -> str | None:
    """None for the phase that a state needs, which no machine runs."""
    name = _name(gate)
    if machine is None:
        return name
    return machine.spelling(name, len(gate.wires)) or (None if name == "GlobalPhase" else name)


def _name(gate: FlatGate) -> str:
    if not (gate.inverted or gate.controls):
        return gate.name
    if gate.name not in GATES:
        name = f"Adjoint({gate.name})" if gate.inverted else gate.name
        return f"C({name})" if gate.controls else name
    count = len(gate.wires)
    shape = Gate(*gate)._replace(
        wires=tuple(range(count)),
        controls=tuple(range(count, count + len(gate.controls))),
        parameters=(),
    )
    return _modified_name(shape)


@functools.lru_cache(maxsize=256)
def _modified_name(gate: Gate) -> str:
    if gate.name in EXCITATIONS:
        return f"C({gate.name})"
    gate = gate._replace(parameters=(1.0,) * GATES[gate.name].reals(len(gate.wires)))
    with plain_pennylane():
        return str(to_operator(gate, range(len(gate.wires + gate.controls))).name)
