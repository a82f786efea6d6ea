"""Trains a circuit on two losses that conflict, and compares the paths of `Mean` and `UPGrad`.

The mean of the gradients follows the steeper loss and lets the other rise. UPGrad lowers both.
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
from ketjit.multiobjective import Mean, UPGrad, value_and_aggregated_grad

WIRES = 3


@qml.qnode(qml.device("default.qubit", wires=WIRES))
def losses(angles: jax.Array) -> Any:
    """An Ising chain's coupling and its transverse field, which have no ground state in common."""
    for layer in angles:
        for wire in range(WIRES):
            qml.RY(layer[wire], wire)
        for wire in range(WIRES - 1):
            qml.CNOT([wire, wire + 1])
    coupling = qml.sum(*(-3 * qml.Z(i) @ qml.Z(i + 1) for i in range(WIRES - 1)))
    field = qml.sum(*(-qml.X(i) for i in range(WIRES)))
    return qml.expval(coupling), qml.expval(field)


def main(steps: int = 200, picture: str = "two_losses.png") -> dict[str, np.ndarray]:
    @ketjit.qjit
    def train(aggregator: Any, angles: jax.Array) -> jax.Array:
        def step(angles: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
            values, update = value_and_aggregated_grad(losses, aggregator)(angles)
            return angles - 0.02 * update, jnp.stack(values)

        return jax.lax.scan(step, angles, length=steps)[1]

    start = jnp.array([[1.2, 0.6, 2.0], [0.9, 0.5, -0.4]])
    paths = {type(a).__name__: np.asarray(train(a, start)) for a in (Mean(), UPGrad())}

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for name, path in paths.items():
        print(f"{name:6} takes the losses from {path[0].round(3)} to {path[-1].round(3)}.")
        axes.plot(*path.T, marker="o", markevery=[-1], label=name)
    first = paths["Mean"][0]
    axes.plot(*first, "ks", label="start")
    axes.axhline(first[1], color="gray", linestyle=":")
    axes.set(xlabel="coupling loss", ylabel="field loss", title="Two losses that conflict")
    axes.legend()
    figure.savefig(picture)
    print(f"Wrote {picture}.")
    return paths


if __name__ == "__main__":
    main()
