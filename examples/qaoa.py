"""QAOA for MaxCut on a random 3-regular graph: trains the angles, then samples cuts."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pennylane as qml

import ketjit

try:
    import optax
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError('This example needs: pip install "ketjit[examples]"') from error


def main(
    nodes: int = 16, depth: int = 4, steps: int = 150, picture: str = "qaoa.png"
) -> dict[str, float]:
    edges = np.array(nx.random_regular_graph(3, nodes, seed=1).edges)
    device = qml.device("default.qubit", wires=nodes)

    def ansatz(angles: dict[str, jax.Array]) -> None:
        @ketjit.for_loop(0, depth, 1)
        def layers(k: jax.Array) -> None:
            for edge in edges.tolist():
                qml.IsingZZ(angles["cost"][k], wires=edge)
            for node in range(nodes):
                qml.RX(angles["mixer"][k], wires=node)

        for node in range(nodes):
            qml.Hadamard(node)
        layers()

    @qml.qnode(device)
    def agreement(angles: dict[str, jax.Array]) -> Any:
        """The number of edges that are not cut, less the number that are."""
        ansatz(angles)
        return qml.expval(qml.sum(*(qml.Z(a) @ qml.Z(b) for a, b in edges.tolist())))

    @qml.qnode(device, shots=2000)
    def sample(angles: dict[str, jax.Array]) -> Any:
        ansatz(angles)
        return qml.sample(wires=range(nodes))

    optimizer = optax.adam(0.02)

    @ketjit.qjit(seed=0)
    def solve(angles: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
        @ketjit.for_loop(0, steps, 1)
        def train(_: jax.Array, angles: Any, state: Any) -> tuple[Any, Any]:
            updates, state = optimizer.update(ketjit.grad(agreement)(angles), state)
            return optax.apply_updates(angles, updates), state

        angles, _ = train(angles, optimizer.init(angles))
        return (len(edges) - agreement(angles)) / 2, sample(angles)

    def cut_sizes(sides: Any) -> np.ndarray:
        return np.sum(np.asarray(sides[:, edges[:, 0]] != sides[:, edges[:, 1]]), axis=1)

    # The start imitates an anneal: the cost grows while the mixer fades.
    ramp = (jnp.arange(depth) + 0.5) / depth
    expected, samples = solve({"cost": 0.8 * ramp, "mixer": -0.8 * (1 - ramp)})
    found = cut_sizes(samples)
    every = cut_sizes(np.arange(2**nodes)[:, None] >> np.arange(nodes) & 1)
    print(f"The expected cut is {expected:.2f} of {len(edges)} edges.")
    print(f"The best sample cuts {found.max()}, and the best of all cuts {every.max()}.")

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    bins = np.arange(every.max() + 2) - 0.5
    axes.hist(every, bins, density=True, color="lightgray", label="random cuts")
    axes.hist(found, bins, density=True, rwidth=0.6, label=f"QAOA, depth {depth}")
    axes.set(xlabel="edges cut", ylabel="probability", title=f"MaxCut on {nodes} nodes")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()
    figure.savefig(picture)
    print(f"Wrote {picture}.")
    return {
        "expected": float(expected),
        "mean": found.mean(),
        "best": found.max(),
        "optimum": every.max(),
    }


if __name__ == "__main__":
    main()
