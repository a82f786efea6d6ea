"""Surface codes under circuit noise, decoded with PyMatching, and their threshold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import ketjit

try:
    import pymatching
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError('This example needs: pip install "ketjit[examples]"') from error


@dataclass(frozen=True)
class Check:
    """A stabilizer. It meets one data qubit, or none, at each of the four ticks of a round."""

    letter: str
    ancilla: int
    data: tuple[int | None, ...]


def checks_of(distance: int) -> list[Check]:
    """Those of the rotated code. Its data qubits are numbered row by row, from 0."""
    checks: list[Check] = []
    for row, column in np.ndindex(distance + 1, distance + 1):
        letter = "XZ"[(row + column) % 2]
        if (column if letter == "X" else row) in (0, distance):
            continue
        # In this order, no error on an ancilla spreads along a logical operator.
        corners = [(i, j) if letter == "X" else (j, i) for i in (1, 0) for j in (1, 0)]
        places = [(row - i, column - j) for i, j in corners]
        data = [r * distance + c if {r, c} <= {*range(distance)} else None for r, c in places]
        checks.append(Check(letter, distance**2 + len(checks), tuple(data)))
    return checks


def ticks_of(checks: list[Check]) -> list[list[tuple[int, int]]]:
    """The CNOT gates of one round."""
    return [
        [
            (check.ancilla, wire) if check.letter == "X" else (wire, check.ancilla)
            for check in checks
            if (wire := check.data[tick]) is not None
        ]
        for tick in range(4)
    ]


def memory(distance: int, shots: int) -> Callable:
    """Keeps a logical 0 for as many rounds as the distance. Gives the syndromes and the data."""
    checks = checks_of(distance)
    turned = [check.ancilla for check in checks if check.letter == "X"]

    @qml.qnode(qml.device("default.clifford", wires=2 * distance**2 - 1), shots=shots)
    def circuit(p: jax.Array) -> Any:
        @ketjit.for_loop(0, distance, 1)
        def rounds(k: jax.Array, record: jax.Array) -> jax.Array:
            for wire in turned:
                qml.Hadamard(wire)
            for pair in (pair for tick in ticks_of(checks) for pair in tick):
                qml.CNOT(pair)
                for wire in pair:
                    qml.DepolarizingChannel(p, wire)
            for wire in turned:
                qml.Hadamard(wire)
            return record.at[k].set(jnp.stack([qml.measure(c.ancilla, reset=True) for c in checks]))

        record = rounds(jnp.zeros((distance, len(checks)), bool))
        return qml.sample(record, dtype=bool), qml.sample(wires=range(distance**2), dtype=bool)

    return circuit


class Decoder:
    """Matches the changes of the Z checks, on a graph with an edge for each place of a bit flip."""

    def __init__(self, distance: int) -> None:
        checks = checks_of(distance)
        self.distance, self.ticks = distance, ticks_of(checks)
        self.columns = [k for k, check in enumerate(checks) if check.letter == "Z"]
        self.supports = np.array([np.isin(range(distance**2), c.data) for c in checks])
        faults = [
            (step, tick, wire)
            for step in range(distance)
            for tick in range(4)
            for pair in self.ticks[tick]
            for wire in pair
        ]
        effects = np.column_stack(self.events(*self.effects_of(faults)))
        edges, counts = np.unique(effects[effects.any(axis=1)], axis=0, return_counts=True)
        chances = 0.005 * counts
        self.matching = pymatching.Matching.from_check_matrix(
            edges[:, :-1].T, weights=np.log((1 - chances) / chances), faults_matrix=edges[:, -1:].T
        )

    def effects_of(self, faults: list[tuple[int, int, int]]) -> tuple[np.ndarray, np.ndarray]:
        """The syndromes and the data that each bit flip changes, as if it were a shot."""
        data, (steps, ticks, wires) = self.distance**2, np.transpose(faults)
        flips, record = np.zeros((len(faults), 2 * data - 1), bool), []
        for step in range(self.distance):
            for tick, pairs in enumerate(self.ticks):
                controls, targets = np.transpose(pairs)
                flips[:, targets] ^= flips[:, controls]
                now = (steps == step) & (ticks == tick)
                flips[now, wires[now]] = True
            record.append(flips[:, data:].copy())
            flips[:, data:] = False
        return np.stack(record, axis=1), flips[:, :data]

    def events(self, syndromes: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the Z checks change, and the logical Z, which is the parity of the first row."""
        last = data.astype(np.uint8) @ self.supports.T % 2 == 1
        history = np.concatenate([syndromes, last[:, None]], axis=1)[..., self.columns]
        changes = np.diff(history, axis=1, prepend=False).reshape(len(data), -1)
        return changes.astype(np.uint8), data[:, : self.distance].sum(axis=1) % 2

    def failures(self, syndromes: jax.Array, data: jax.Array) -> np.ndarray:
        changes, logical = self.events(np.asarray(syndromes), np.asarray(data))
        return self.matching.decode_batch(changes)[:, 0] != logical


def failure_rate(distance: int, shots: int) -> Callable:
    circuit, decoder = memory(distance, shots), Decoder(distance)
    decode = ketjit.pure_callback(decoder.failures, jax.ShapeDtypeStruct((shots,), bool))
    return ketjit.qjit(lambda p: decode(*circuit(p)).mean(), seed=distance)


def main(
    distances: tuple[int, ...] = (3, 5, 7),
    strengths: tuple[float, ...] = (0.0015, 0.002, 0.003, 0.004, 0.005, 0.006, 0.008, 0.01),
    shots: int = 50_000,
    picture: str = "surface_code.png",
) -> dict[int, np.ndarray]:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    rates = {}
    for distance in distances:
        rate = failure_rate(distance, shots)  # It compiles once, for all strengths.
        rates[distance] = np.array([rate(p) for p in strengths])
        axes.loglog(strengths, rates[distance], "o-", label=f"distance {distance}")
        print(f"Distance {distance}:", *(f"{x:7.2%}" for x in rates[distance]))
    gain = rates[distances[0]] - rates[distances[-1]]
    if gain[0] > 0 > gain[-1]:
        k = np.argmax(gain < 0)
        threshold = np.interp(0, [gain[k], gain[k - 1]], [strengths[k], strengths[k - 1]])
        axes.axvline(threshold, linestyle="--", color="gray", label=f"threshold, {threshold:.2%}")
        print(f"Below a strength of {threshold:.2%}, a larger code fails less often.")
    axes.set(xlabel="depolarising strength after each CNOT", ylabel="logical error rate")
    axes.legend()
    figure.savefig(picture)
    print(f"Wrote {picture}.")
    return rates


if __name__ == "__main__":
    main()
