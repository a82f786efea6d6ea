"""Plots the magnetisation of a kicked Ising model on 127 qubits against the angle of the kick.

The result is exact. After five steps one spin has seen only 19 qubits, and ketjit simulates those.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import ketjit

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError('This example needs: pip install "ketjit[examples]"') from error

ROWS, COLUMNS = 7, 15


def heavy_hexagons() -> tuple[list[tuple[int, int]], int]:
    """The edges, and a qubit with three neighbours in the middle. Bridges join the rows."""
    corners = (0, COLUMNS - 1), (ROWS - 1, 0)
    sites = [(r, c) for r in range(ROWS) for c in range(COLUMNS) if (r, c) not in corners]
    bridges = [(r + 0.5, c) for r in range(ROWS - 1) for c in range(2 * (r % 2), COLUMNS, 4)]
    wires = {place: wire for wire, place in enumerate(sorted([*sites, *bridges]))}
    pairs = [((r, c), (r, c + 1)) for r, c in sites if (r, c + 1) in wires]
    pairs += [((r, c), (r + side, c)) for r, c in bridges for side in (-0.5, 0.5)]
    return [(wires[a], wires[b]) for a, b in pairs], wires[3, 6]


def main(steps: int = 5, points: int = 25, picture: str = "kicked_ising.png") -> np.ndarray:
    edges, middle = heavy_hexagons()
    qubits = int(np.max(edges)) + 1

    @qml.qnode(qml.device("default.qubit", wires=qubits))
    def magnetisation(kick: jax.Array, steps: int) -> Any:
        for _ in range(steps):
            for qubit in range(qubits):
                qml.RX(kick, qubit)
            for edge in edges:
                qml.IsingZZ(-np.pi / 2, edge)
        return qml.expval(qml.Z(middle))

    sweep = ketjit.qjit(ketjit.vmap(magnetisation, in_axes=(0, None)), static_argnums=1)
    kicks = jnp.linspace(0, np.pi / 2, points)

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    curves = []
    for count in range(1, steps + 1):
        curves.append(sweep(kicks, count))
        wires = sweep.resources(kicks, count).wires
        print(f"After step {count}, the light cone has {wires} of {qubits} qubits.")
        axes.plot(kicks, curves[-1], label=f"step {count}")
    axes.set(xlabel="angle of the kick", ylabel=f"<Z> of qubit {middle}")
    axes.set_title(f"A kicked Ising model on {qubits} qubits")
    axes.legend()
    figure.savefig(picture)
    print(f"Wrote {picture}.")
    return np.array(curves)


if __name__ == "__main__":
    main()
