"""Compiling for a machine, against Qiskit's `transpile`. Both get the same list of gates."""

from __future__ import annotations

import functools
import itertools
import math
import random
import statistics
import timeit
from collections.abc import Iterator
from typing import Any

from figures import Figure, ratio
from setups import Case, Program, Setup

PEERS = {"qiskit": ["qiskit>=2"]}
SPEEDUPS = ()
_LEVELS = {level: Setup("qiskit", variant=f"level {level}") for level in (1, 3)}
_LOOPS = Setup("ketjit", loops=True)
_SEEDS = 5  # Qiskit's count is the median of so many.

# fmt: off
CASES = (
    Case("routing", "four circuits on two coupling graphs", "routing", {"wires": 16, "orbitals": 8},
         {"wires": 6, "orbitals": 4}, (Setup("ketjit"), *_LEVELS.values()),
         suite="targets", task="program", once=True, limit=90),
    *(Case(f"target-loop{layers}", f"{layers:,} layers for a line of 8 qubits", "layers",
           {"wires": 8, "layers": layers}, {"wires": 3, "layers": 2}, (_LOOPS,), suite="targets")
      for layers in (5, 1000)),
)
# fmt: on

# Qiskit's name, the wires, and any angle.
Gate = tuple[str, tuple[int, ...], tuple[float, ...]]
_PENNYLANE = {
    **{"h": "Hadamard", "x": "PauliX", "rx": "RX", "rz": "RZ", "cx": "CNOT", "swap": "SWAP"},
    **{"cp": "ControlledPhaseShift", "rzz": "IsingZZ", "ccx": "Toffoli"},
}


def qft(wires: int) -> Iterator[Gate]:
    for k in range(wires):
        yield "h", (k,), ()
        yield from (("cp", (j, k), (math.pi / 2 ** (j - k),)) for j in range(k + 1, wires))
    yield from (("swap", (k, wires - 1 - k), ()) for k in range(wires // 2))


def qaoa(wires: int) -> Iterator[Gate]:
    """Three layers, on a random graph in which each node has three edges."""
    rng, edges = random.Random(1), set[tuple[int, ...]]()
    while len(edges) < 3 * wires // 2:
        ends = rng.sample(3 * list(range(wires)), 3 * wires)
        edges = {(min(x), max(x)) for x in zip(ends[::2], ends[1::2]) if x[0] != x[1]}
    yield from (("h", (k,), ()) for k in range(wires))
    for layer in range(1, 4):
        yield from (("rzz", edge, (0.3 * layer,)) for edge in sorted(edges))
        yield from (("rx", (k,), (0.7 / layer,)) for k in range(wires))


def uccsd(orbitals: int) -> Iterator[Gate]:
    """Half filled. Each Pauli word of each excitation that keeps the spin is a ladder of CNOTs."""
    full, empty = range(orbitals // 2), range(orbitals // 2, orbitals)
    yield from (("x", (k,), ()) for k in full)
    for rank in (2, 1):
        for old, new in itertools.product(
            *(itertools.combinations(x, rank) for x in (full, empty))
        ):
            if sum(k % 2 for k in old) != sum(k % 2 for k in new):
                continue
            ends = old + new
            chain = [k for a, b in zip(ends[::2], ends[1::2]) for k in range(a, b + 1)]
            ladder: list[Gate] = [("cx", pair, ()) for pair in itertools.pairwise(chain)]
            for ys in (x for x in itertools.product((0, 1), repeat=len(ends)) if sum(x) % 2):
                turns: list[list[Gate]] = [
                    [("rx", (k,), (angle,)) if y else ("h", (k,), ()) for k, y in zip(ends, ys)]
                    for angle in (math.pi / 2, -math.pi / 2)
                ]
                turn: Gate = "rz", (chain[-1],), (0.01 * sum(ends),)
                yield from (*turns[0], *ladder, turn, *reversed(ladder), *turns[1])


def adder(wires: int) -> Iterator[Gate]:
    """Cuccaro's, with one register after the other."""
    bits = wires // 2 - 1
    a, b = range(1, bits + 1), range(bits + 1, 2 * bits + 1)
    triples = list(zip([0, *a], b, a))
    yield from (("h", (k,), ()) for k in (*a, *b))
    for x, y, z in triples:
        yield from (("cx", (z, y), ()), ("cx", (z, x), ()), ("ccx", (x, y, z), ()))
    yield "cx", (bits, wires - 1), ()
    for x, y, z in reversed(triples):
        yield from (("ccx", (x, y, z), ()), ("cx", (z, x), ()), ("cx", (x, y), ()))


_CIRCUITS = {"QFT": qft, "QAOA": qaoa, "UCCSD": uccsd, "adder": adder}
_GRAPHS = "a line", "a heavy-hexagonal graph"


def _edges(graph: str, wires: int) -> list[tuple[int, int]]:
    import rustworkx

    if graph == _GRAPHS[0]:
        return list(itertools.pairwise(range(wires)))
    return list(rustworkx.generators.heavy_hex_graph(5).edge_list())


def _by_ketjit(gates: list[Gate], wires: int, edges: list[tuple[int, int]]) -> float:
    import pennylane as qml

    import ketjit

    @qml.qnode(qml.device("default.qubit", wires=wires), shots=1)
    def circuit() -> Any:
        for name, on, angles in gates:
            getattr(qml, _PENNYLANE[name])(*angles, wires=on)
        return qml.sample()

    target = ketjit.Target(["RZ", "SX", "PauliX", "CZ"], edges)
    return ketjit.qjit(circuit, target=target).resources().gates["CZ"]


def _by_qiskit(level: int, gates: list[Gate], wires: int, edges: list[tuple[int, int]]) -> float:
    import qiskit

    circuit = qiskit.QuantumCircuit(wires)
    for name, on, angles in gates:
        getattr(circuit, name)(*angles, *on)
    transpile = functools.partial(
        qiskit.transpile,
        circuit,
        basis_gates=["rz", "sx", "x", "cz"],
        coupling_map=[list(pair) for edge in edges for pair in (edge, edge[::-1])],
        optimization_level=level,
    )
    return statistics.median(transpile(seed_transpiler=k).count_ops()["cz"] for k in range(_SEEDS))


def _routing(setup: Setup, wires: int, orbitals: int) -> Program:
    levels = [level for level, own in _LEVELS.items() if own == setup]
    count = functools.partial(_by_qiskit, *levels) if levels else _by_ketjit
    counts: dict[str, float] = {}

    def compile_all() -> list[Any]:
        for (name, make), graph in itertools.product(_CIRCUITS.items(), _GRAPHS):
            size = orbitals if make is uccsd else wires
            counts[f"{name} on {graph}"] = count(list(make(size)), size, _edges(graph, size))
        return []

    return Program(compile_all, lambda: counts)


def _layers(wires: int, layers: int) -> Program:
    import jax
    import numpy as np
    import pennylane as qml

    import ketjit

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def energy(angles: Any) -> Any:
        @ketjit.for_loop(0, layers, 1)
        def layer(i: Any) -> None:
            for wire in range(wires):
                qml.RY(angles[i, wire, 0], wire)
                qml.IsingZZ(angles[i, wire, 1], [wire, (wire + 1) % wires])

        layer()
        return qml.expval(qml.Z(0) @ qml.Z(1))

    target = ketjit.Target(["RZ", "SX", "PauliX", "CZ"], _edges(_GRAPHS[0], wires))
    angles = np.random.default_rng(0).random((layers, wires, 2))

    def new_step() -> Any:
        return ketjit.qjit(ketjit.value_and_grad(energy), target=target)

    def compile_only() -> dict[str, float]:
        """The first call also has the simulator's plan, which grows with the gates that run."""
        compile_anew = lambda: jax.jit(new_step()).lower(angles).compile()  # noqa: E731
        return {"ahead_of_time": min(timeit.repeat(compile_anew, number=1, repeat=3))}

    return Program(functools.partial(new_step(), angles), compile_only)


def prepare(case: Case, setup: Setup, size: dict[str, Any]) -> Program:
    return _routing(setup, **size) if case.workload == "routing" else _layers(**size)


def figures(results: Any) -> list[Figure]:
    found = []
    for name, graph, level in itertools.product(_CIRCUITS, _GRAPHS, _LEVELS):
        key = f"{name} on {graph}"
        peer = results.least("routing", key, "qiskit", label=_LEVELS[level].label)
        title = f"two-qubit gates of {key}, over Qiskit's at level {level}"
        bound = 1.2 if level == 1 else math.inf
        share = ratio(results.least("routing", key), peer)
        found.append(Figure(title, share, at_most=bound, is_loss=share > 1))
    for key, when in {"ahead_of_time": "ahead of time", "compile": "in the first call"}.items():
        many, few = (results.least(f"target-loop{layers}", key) for layers in (1000, 5))
        title = f"time to compile 1,000 layers in a loop for a target {when}, over that of 5"
        found.append(Figure(title, ratio(many, few), at_most=1.5))
    return found
