"""Counts the gates of one call."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ketjit._capture.queue import plain_pennylane
from ketjit._devices.operators import to_operator
from ketjit._exports.watching import Watcher
from ketjit_runtime.circuits import Gate
from ketjit_runtime.devices import Role


@dataclass(frozen=True, eq=False)
class Resources(Mapping[str, Any]):
    """What one call needs. It is also a mapping from the names of its fields."""

    gates: dict[str, int]  # Over all the circuits that the call runs.
    depth: int  # This and the others are those of the largest circuit.
    wires: int
    state_bytes: int

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(dataclasses.fields(self))


def count_resources(jit: Callable[..., Any], args: Any, kwargs: Any) -> Resources:
    gates: collections.Counter[str] = collections.Counter()
    depth = wires = state_bytes = 0
    for execution in Watcher(Role.SEES_ZEROS).watch(jit, args, kwargs):
        (branch,), device = execution.branches, execution.settings.device
        count = len(branch.readouts[0].wires)
        gates.update(map(_name, branch.gates))
        depth, wires = max(depth, _depth(branch.gates)), max(wires, count)
        state_bytes = max(state_bytes, (8 if device.single else 16) << count * (1 + device.mixed))
    return Resources(dict(gates), depth, wires, state_bytes)


def _name(gate: Gate) -> str:
    if not (gate.inverted or gate.controls):
        return gate.name
    count = len(gate.wires)
    shape = gate._replace(
        wires=tuple(range(count)),
        controls=tuple(range(count, count + len(gate.controls))),
        parameters=(1.0,) * len(gate.parameters),
    )
    return _modified_name(shape)


@functools.lru_cache(maxsize=256)
def _modified_name(gate: Gate) -> str:
    with plain_pennylane():
        return str(to_operator(gate, range(len(gate.wires + gate.controls))).name)


def _depth(gates: Iterable[Gate]) -> int:
    levels: dict[int, int] = {}
    for gate in gates:
        wires = gate.wires + gate.controls
        level = 1 + max((levels.get(wire, 0) for wire in wires), default=0)
        levels.update(dict.fromkeys(wires, level))
    return max(levels.values(), default=0)
