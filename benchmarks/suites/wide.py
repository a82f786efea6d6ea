"""Circuits on more qubits than a dense state holds: matrix product states and light cones."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from figures import Figure, ratio
from setups import Case, Program, Setup

if TYPE_CHECKING:
    from results import Results

KETJIT = (Setup("ketjit"),)
AER = (Setup("qiskit-aer"), Setup("qiskit-aer", threads=1))
PEERS = {"qiskit-aer": ["qiskit-aer"]}

# fmt: off
# A layer has the even and then the odd pairs, so most gates truncate, and no contender keeps much
# of the true state. So that case compares only time, and the exact one checks the answers.
MPS = Case("mps", "60 qubits, 10 brickwork layers, bond 32, energy", "brickwork",
           {"wires": 60, "layers": 10, "bond": 32, "halves": 2}, {"wires": 6, "layers": 3},
           (*KETJIT, *AER), suite="wide", task="value", tolerance=math.inf)
EXACT = replace(MPS, name="mps-exact", title="60 qubits, half as many CNOTs, no truncation",
                size=MPS.size | {"halves": 1}, tolerance=1e-6)
CASES = (
    MPS,
    EXACT,
    *(replace(case, name=f"{case.name}-gradient", title=f"{case.title}: gradient", setups=KETJIT,
              task="gradient") for case in (MPS, EXACT)),
    Case("cones-chain", "100 qubits, 4 brickwork layers, energy and gradient", "brickwork",
         {"wires": 100, "layers": 4}, {"wires": 16, "layers": 2}, KETJIT, suite="wide"),
    Case("cones-qaoa", "QAOA, 1,000 nodes of degree 3, depth 1", "qaoa", {"nodes": 1000},
         {"nodes": 20}, KETJIT, suite="wide", limit=60),
)
# fmt: on
SPEEDUPS = (("mps", "run", 5), ("mps-exact", "run", 1))


def figures(results: Results) -> list[Figure]:
    least = results.least
    found = []
    for case, how in (("mps", "truncated"), ("mps-exact", "exact")):
        cost = ratio(least(f"{case}-gradient", "run"), least(case, "run"))
        title = f"gradient of a matrix product state for 1,200 angles, {how}, in values"
        found.append(Figure(title, cost, at_most=10))
    for case, what in (("cones-chain", "a 100-qubit chain"), ("cones-qaoa", "QAOA on 1,000 nodes")):
        title = f"the energy and gradient of {what}"
        found.append(Figure(f"seconds to compile {title}", least(case, "compile"), at_most=10))
        found.append(Figure(f"milliseconds for {title}", 1e3 * least(case, "run")))
    return found


def _angles(wires: int, layers: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-np.pi, np.pi, (layers, wires, 2))


def _pairs(wires: int, layer: int, halves: int) -> Iterator[list[int]]:
    for first in (0, 1) if halves == 2 else (layer % 2,):
        yield from ([wire, wire + 1] for wire in range(first, wires - 1, 2))


def _aer(wires: int, layers: int, bond: int, halves: int = 1) -> Program:
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import SparsePauliOp
    from qiskit_aer import AerSimulator

    circuit = QuantumCircuit(wires)
    for layer, angles in enumerate(_angles(wires, layers)):
        for wire, (first, second) in enumerate(angles):
            circuit.ry(first, wire)
            circuit.rz(second, wire)
        for pair in _pairs(wires, layer, halves):
            circuit.cx(*pair)
    # Each pair by itself, since Aer contracts all the wires that an observable names.
    coupling = SparsePauliOp(["XX", "YY", "ZZ"])
    for wire in range(wires - 1):
        circuit.save_expectation_value(coupling, [wire, wire + 1], label=str(wire))
    simulator = AerSimulator(
        method="matrix_product_state",
        matrix_product_state_max_bond_dimension=bond,
        max_parallel_threads=int(os.environ["OMP_NUM_THREADS"]),
    )
    return Program(lambda: [sum(simulator.run(circuit, shots=1).result().data().values())])


def _brickwork(wires: int, layers: int, bond: int = 0, halves: int = 1) -> tuple[Any, np.ndarray]:
    import pennylane as qml

    import ketjit

    paulis = qml.X, qml.Y, qml.Z
    hamiltonian = qml.sum(*(p(wire) @ p(wire + 1) for wire in range(wires - 1) for p in paulis))
    name, options = ("default.tensor", {"max_bond_dim": bond}) if bond else ("default.qubit", {})

    @qml.qnode(qml.device(name, wires=wires, **options))
    def energy(angles: Any) -> Any:
        for layer in range(layers):
            for wire in range(wires):
                qml.RY(angles[layer, wire, 0], wire)
                qml.RZ(angles[layer, wire, 1], wire)
            for pair in _pairs(wires, layer, halves):
                qml.CNOT(pair)
        return qml.expval(hamiltonian), ketjit.discarded_weight()

    return lambda angles: energy(angles)[0], _angles(wires, layers)


def _qaoa(nodes: int) -> tuple[Any, np.ndarray]:
    import networkx
    import pennylane as qml

    cost, mixer = qml.qaoa.maxcut(networkx.random_regular_graph(3, nodes, seed=0))

    @qml.qnode(qml.device("default.qubit", wires=nodes))
    def energy(angles: Any) -> Any:
        for node in range(nodes):
            qml.Hadamard(node)
        qml.qaoa.cost_layer(angles[0], cost)
        qml.qaoa.mixer_layer(angles[1], mixer)
        return qml.expval(cost)

    return energy, np.array([0.6, -0.4])


def prepare(case: Case, setup: Setup, size: dict[str, Any]) -> Program:
    if setup.contender == "qiskit-aer":
        return _aer(**size)
    import jax.numpy as jnp

    import ketjit

    energy, angles = _qaoa(**size) if case.workload == "qaoa" else _brickwork(**size)
    compiled = ketjit.qjit(energy if case.task == "value" else ketjit.value_and_grad(energy))
    return Program(functools.partial(compiled, jnp.asarray(angles)))
