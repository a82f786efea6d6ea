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
from ketjit_mlir.gates import GATES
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

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)


def count_resources(jit: Callable[..., Any], args: Any, kwargs: Any) -> Resources:
    return inspect_call(jit, args, kwargs, Role.SEES_ZEROS, _count)


def _count(runs: list[Seen]) -> Resources:
    if not runs:
        return Resources({}, 0, 0, 0, "", "The call runs no circuit.")
    gates: collections.Counter[str] = collections.Counter()
    tapes = collections.Counter(_tapes(runs))
    for tape, times in tapes.items():
        for gate, count in tape.counts.items():
            gates[_name(gate)] += times * count
    largest = max(runs, key=_state_bytes)
    return Resources(
        dict(gates),
        max(map(Tape.depth, tapes), default=0),
        max(run.device.wires for run in runs),
        _state_bytes(largest),
        largest.device.simulator,
        largest.device.reason,
    )


def _state_bytes(run: Seen) -> int:
    return ASSESSORS[run.device.simulator].state_bytes(run.device)


def _tapes(runs: Iterable[Seen]) -> Iterator[Tape]:
    """Runs of one program with the same integers share a tape."""
    counter = functools.cache(Counter)
    known: dict[Hashable, Tape] = {}
    for run in runs:
        if isinstance(run, Recorded):
            yield Tape(tuple(FlatGate(*gate) for gate in run.branches[0].gates))
            continue
        assert isinstance(run, Read)
        for banks in run.batch():
            key = run.program, *(bank.tobytes() for bank in banks if bank.dtype.kind == "i")
            if key not in known:
                known[key] = counter(run.program).tape(banks)
            yield known[key]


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
    gate = gate._replace(parameters=(1.0,) * GATES[gate.name].reals(len(gate.wires)))
    with plain_pennylane():
        return str(to_operator(gate, range(len(gate.wires + gate.controls))).name)
