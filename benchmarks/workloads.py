"""The circuits of the benchmark, written once for all contenders.

This file also runs in the peers' environments, so it does not import ketjit.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import networkx as nx
import numpy as np
import pennylane as qml

LIH_TERMS = Path(__file__).resolve().parents[1] / "build" / "bench" / "lih.json"


@dataclass(frozen=True)
class Language:
    """How one contender writes control flow. Without `for_loop`, loops are unrolled."""

    for_loop: Callable | None = None
    measure: Callable = qml.measure
    when: Callable = lambda bit, body: qml.cond(bit, body)()

    def repeat(self, count: int, body: Callable) -> None:
        if self.for_loop is None:
            for i in range(count):
                body(i)
        else:

            @self.for_loop(0, count, 1)
            def loop(i: Any) -> None:
                body(i)

            loop()

    def over(self, rows: Sequence[Sequence[int]], body: Callable) -> None:
        """Calls `body(i, wires)` for each row of a table of wires."""
        table = rows if self.for_loop is None else jnp.array(rows)
        self.repeat(len(rows), lambda i: body(i, list(table[i])))


@dataclass(frozen=True)
class Workload:
    """A circuit of `parameters`, and a loss of its result. With `inputs`, it runs for each row."""

    wires: int
    parameters: np.ndarray
    circuit: Callable
    loss: Callable = lambda result: result
    inputs: np.ndarray | None = None
    shots: int | None = None
    noisy: bool = False


def angles(*shape: int, seed: int = 1) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-np.pi, np.pi, shape)


def heisenberg(wires: int) -> Any:
    terms = [p(i) @ p(i + 1) for i in range(wires - 1) for p in (qml.X, qml.Y, qml.Z)]
    return qml.Hamiltonian(np.ones(len(terms)), terms)


def rotations(lang: Language, wires: int, weights: Any, layer: Any) -> None:
    def rotate(i: Any) -> None:
        qml.RY(weights[layer, i, 0], i)
        qml.RZ(weights[layer, i, 1], i)

    lang.repeat(wires, rotate)


def ring_ansatz(lang: Language, wires: int, weights: Any) -> None:
    def layer(k: Any) -> None:
        rotations(lang, wires, weights, k)
        lang.repeat(wires, lambda i: qml.CNOT([i, (i + 1) % wires]))

    lang.repeat(len(weights), layer)


def chain(lang: Language, wires: int, layers: int = 5) -> Workload:
    """A Heisenberg chain's energy, after layers of rotations and a ring of CNOTs."""
    hamiltonian = heisenberg(wires)

    def circuit(weights: Any) -> Any:
        ring_ansatz(lang, wires, weights)
        return qml.expval(hamiltonian)

    return Workload(wires, angles(layers, wires, 2), circuit)


def distribution(lang: Language, wires: int, layers: int) -> Workload:
    """The squared distance of all the probabilities from a target."""
    target = np.random.default_rng(2).dirichlet(np.ones(2**wires))

    def circuit(weights: Any) -> Any:
        ring_ansatz(lang, wires, weights)
        return qml.probs(range(wires))

    def loss(probabilities: Any) -> Any:
        return 2**wires * jnp.sum((probabilities - target) ** 2)

    return Workload(wires, angles(layers, wires, 2), circuit, loss)


def qaoa(lang: Language, wires: int, depth: int = 4) -> Workload:
    edges = sorted(nx.random_regular_graph(3, wires, seed=3).edges)
    cost = qml.Hamiltonian([0.5] * len(edges), [qml.Z(a) @ qml.Z(b) for a, b in edges])

    def circuit(weights: Any) -> Any:
        def layer(k: Any) -> None:
            lang.over(edges, lambda _, edge: qml.IsingZZ(weights[k, 0], edge))
            lang.repeat(wires, lambda i: qml.RX(weights[k, 1], i))

        lang.repeat(wires, qml.Hadamard)
        lang.repeat(depth, layer)
        return qml.expval(cost)

    return Workload(wires, angles(depth, 2) / 3, circuit)


def lih_hamiltonian() -> Any:
    """The Hartree-Fock step takes seconds, so the contenders share its terms through a file."""
    if not LIH_TERMS.exists():
        molecule = qml.qchem.Molecule(["Li", "H"], np.array([[0, 0, 0], [0, 0, 3.015]]))
        terms = qml.qchem.molecular_hamiltonian(molecule)[0].pauli_rep.items()
        LIH_TERMS.parent.mkdir(parents=True, exist_ok=True)
        LIH_TERMS.write_text(json.dumps([[list(w.items()), float(c.real)] for w, c in terms]))
    words, coefficients = zip(*json.loads(LIH_TERMS.read_text()))
    operators = [qml.pauli.PauliWord(dict(word)).operation(wire_order=[0]) for word in words]
    return qml.Hamiltonian(coefficients, operators)


def lih(lang: Language, excitations: int | None = None) -> Workload:
    hamiltonian = lih_hamiltonian()
    singles, doubles = (rows[:excitations] for rows in qml.qchem.excitations(4, 12))

    def circuit(weights: Any) -> Any:
        qml.BasisState(qml.qchem.hf_state(4, 12), range(12))
        lang.over(doubles, lambda i, wires: qml.DoubleExcitation(weights[i], wires))
        lang.over(singles, lambda i, wires: qml.SingleExcitation(weights[len(doubles) + i], wires))
        return qml.expval(hamiltonian)

    return Workload(12, angles(len(singles) + len(doubles)) / 10, circuit)


def classifier(lang: Language, wires: int, inputs: int, layers: int = 3) -> Workload:
    features = angles(inputs, wires, seed=4)

    def circuit(weights: Any, x: Any) -> Any:
        def layer(k: Any) -> None:
            def rotate(i: Any) -> None:
                qml.RZ(weights[k, i, 0], i)
                qml.RY(weights[k, i, 1], i)
                qml.RZ(weights[k, i, 2], i)

            lang.repeat(wires, rotate)
            lang.repeat(wires, lambda i: qml.CNOT([i, (i + 1 + k % (wires - 1)) % wires]))

        lang.repeat(wires, lambda i: qml.RX(x[..., i], i))
        lang.repeat(layers, layer)
        return qml.expval(qml.Z(0))

    def loss(predictions: Any) -> Any:
        return jnp.mean((predictions - np.sign(features[:, 0] * features[:, 1])) ** 2)

    return Workload(wires, angles(layers, wires, 3), circuit, loss, features)


def layered(lang: Language, wires: int, layers: int) -> Workload:
    """Layers of rotations and a line of CZs. Every gate is in the observable's light cone."""
    magnetization = qml.Hamiltonian(np.ones(wires), [qml.Z(i) for i in range(wires)])

    def circuit(weights: Any) -> Any:
        def layer(k: Any) -> None:
            rotations(lang, wires, weights, k)
            lang.repeat(wires - 1, lambda i: qml.CZ([i, i + 1]))

        lang.repeat(layers, layer)
        return qml.expval(magnetization)

    return Workload(wires, angles(layers, wires, 2), circuit)


def repetition(lang: Language, shots: int, rounds: int = 3) -> Workload:
    """Four data qubits drift, and three ancillas find and correct a flip after each drift."""

    def circuit(drift: Any) -> Any:
        def correct(k: Any) -> None:
            lang.repeat(4, lambda i: qml.RX(drift[k, i], i))
            for i in range(3):
                qml.CNOT([i, 4 + i])
                qml.CNOT([i + 1, 4 + i])
            a, b, c = (lang.measure(4 + i, reset=True) for i in range(3))
            lang.when((a == 1) & (b == 0), flip(0))
            lang.when((a == 1) & (b == 1), flip(1))
            lang.when((b == 1) & (c == 1), flip(2))
            lang.when((b == 0) & (c == 1), flip(3))

        qml.RY(0.6, 0)
        lang.repeat(3, lambda i: qml.CNOT([i, i + 1]))
        lang.repeat(rounds, correct)
        return qml.expval(qml.Z(0))

    def flip(wire: int) -> Callable:
        def apply() -> None:
            qml.X(wire)

        return apply

    return Workload(7, 0.5 + angles(rounds, 4) / 20, circuit, shots=shots)


def plain_loop(lang: Language, gates: int, wires: int = 8) -> Workload:
    """Random gates from a Python loop, with no period that a compiler could roll up."""
    rng = np.random.default_rng(5)
    program = [(rng.integers(4), rng.permutation(wires)[:2].tolist()) for _ in range(gates)]
    hamiltonian = heisenberg(wires)

    def circuit(weights: Any) -> Any:
        for i, (kind, pair) in enumerate(program):
            if kind == 3:
                qml.CNOT(pair)
            else:
                (qml.RX, qml.RY, qml.RZ)[kind](weights[i], pair[0])
        return qml.expval(hamiltonian)

    return Workload(wires, angles(gates), circuit)


def noisy(lang: Language, wires: int, layers: int = 2) -> Workload:
    magnetization = qml.Hamiltonian(np.ones(wires), [qml.Z(i) for i in range(wires)])

    def circuit(weights: Any) -> Any:
        def layer(k: Any) -> None:
            def rotate(i: Any) -> None:
                qml.RY(weights[k, i], i)
                qml.DepolarizingChannel(0.01, i)

            def entangle(i: Any) -> None:
                qml.CNOT([i, i + 1])
                qml.AmplitudeDamping(0.02, i + 1)

            lang.repeat(wires, rotate)
            lang.repeat(wires - 1, entangle)

        lang.repeat(layers, layer)
        return qml.expval(magnetization)

    return Workload(wires, angles(layers, wires), circuit, noisy=True)


def brickwork(lang: Language, wires: int, window: int | None = None) -> Workload:
    """A local observable after two layers, each of even and then odd bricks.

    `window` keeps only so many wires around it, which lets any simulator check the answer.
    """
    size = window or wires
    first = (wires - size) // 2

    def circuit(weights: Any) -> Any:
        for k in range(4):

            def brick(i: Any, k: int = k) -> None:
                wire = 2 * i + k % 2
                qml.RY(weights[k, first + wire], wire)
                qml.RX(weights[k, first + wire + 1], wire + 1)
                qml.CNOT([wire, wire + 1])

            lang.repeat((size - k % 2) // 2, brick)
        return qml.expval(qml.Z(size // 2))

    return Workload(size, angles(4, wires), circuit)
