"""The machine that a circuit is compiled for: the attribute `quantum.target` of its function."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import rustworkx as rx
from jaxlib.mlir import ir

from ketjit_mlir.contract import MOST_WIRES
from ketjit_mlir.dialects.attributes import read_fields, write_fields
from ketjit_mlir.dialects.base import require
from ketjit_mlir.gates import GATES

TARGET = "quantum.target"
FINEST_PRECISION = 1e-14  # Below it, the rounding of an angle is the larger error.

# Gates that the table lacks, and the rows on one wire that are a case of each.
STAND_INS = {
    "U1": ("PhaseShift",),
    "U3": ("PhaseShift", "RX", "RY", "QubitUnitary"),
    "Rot": ("RZ", "RY", "QubitUnitary"),
}


@dataclass(frozen=True)
class Machine:
    """A *qubit* is a node of the coupling graph, and -1 stands for none."""

    gates: tuple[str, ...]
    coupling: tuple[tuple[int, ...], ...] = ()
    precision: float = 1e-6
    as_written: bool = False  # Each gate is compiled by itself, and no two are joined.
    lenient: bool = False  # A gate that cannot be made exactly stays, for its device to deal with.
    homes: tuple[int, ...] = ()  # The qubit with the label of each wire, if not 0, 1, ...
    # Once it is routed: the qubit that each wire of the register stands for, and the one on which
    # each of the user's wires ends.
    qubits: tuple[int, ...] = ()
    ends: tuple[int, ...] = ()

    @functools.cached_property
    def nodes(self) -> list[int]:
        return sorted({qubit for pair in self.coupling for qubit in pair})

    def spelling(self, name: str, wires: int) -> str | None:
        """The native gate that a gate of this name is, if any."""
        if self.coupling and (wires > 2 or name == "StatePrep"):  # A SWAP may come before it.
            return None
        if name in self.gates:
            return name
        cases = (x for x, rows in STAND_INS.items() if x in self.gates and name in rows)
        return next(cases, None) if wires == 1 else None

    def qubit(self, wire: int) -> int:
        return self.qubits[wire] if self.qubits else wire

    def verify(self, wires: int) -> None:
        require(all(0 <= k < MOST_WIRES for k in self.nodes), f"needs qubits below {MOST_WIRES}")
        valid = all(len(set(pair)) == len(pair) == 2 for pair in self.coupling)
        require(valid, "needs pairs of two different qubits as its coupling")
        require(len(parts_of(self.coupling)) < 2, "has a coupling graph that is not connected")
        valid = FINEST_PRECISION <= self.precision < 1
        require(valid, f"needs a precision from {FINEST_PRECISION:g} to below 1")
        known = {-1, *self.nodes}
        for qubits in filter(None, (self.homes, self.qubits, self.ends)):
            used = [qubit for qubit in qubits if qubit >= 0]
            valid = len(qubits) >= wires and known >= set(qubits) and len(set(used)) == len(used)
            require(valid, "needs a qubit of its own, or -1, for each wire")


def is_usable(name: str) -> bool:
    """Whether the passes know a gate of this name."""
    return name in STAND_INS or name.removeprefix("Adjoint(").removesuffix(")") in GATES


def parts_of(coupling: tuple[tuple[int, ...], ...]) -> list[set[int]]:
    """The qubits of each connected part."""
    graph = rx.PyGraph()
    graph.extend_from_edge_list([(a, b) for a, b in coupling])
    return [part for part in rx.connected_components(graph) if len(part) > 1]


def machine_of(circuit: ir.Operation) -> Machine | None:
    if TARGET not in circuit.attributes:
        return None
    attribute = circuit.attributes[TARGET]
    require(isinstance(attribute, ir.DictAttr), f"needs a dictionary as '{TARGET}'")
    return read_fields(Machine, [(named.name, named.attr) for named in attribute])


def set_machine(circuit: ir.Operation, machine: Machine) -> None:
    circuit.attributes[TARGET] = ir.DictAttr.get(write_fields(machine))
