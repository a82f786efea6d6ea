"""A three-qubit repetition code, corrected by feedback from mid-circuit measurements."""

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


def main(
    rounds: int = 3, shots: int = 10_000, picture: str = "repetition_code.png"
) -> dict[str, np.ndarray]:
    @qml.qnode(qml.device("default.qubit", wires=4))
    def failure(chance: jax.Array) -> Any:
        """The logical error rate, when each data qubit flips with this chance in each round."""

        def disturb(wire: int) -> None:
            """A random flip, which a measurement of the spare qubit decides."""
            qml.RY(2 * jnp.arcsin(jnp.sqrt(chance)), 3)
            ketjit.cond(ketjit.measure(3, reset=True))(qml.X)(wire)

        def parity(a: int, b: int) -> jax.Array:
            qml.CNOT([a, 3])
            qml.CNOT([b, 3])
            return ketjit.measure(3, reset=True)

        @ketjit.for_loop(0, rounds, 1)
        def protect(_: jax.Array) -> None:
            for wire in range(3):
                disturb(wire)
            left, right = parity(0, 1), parity(1, 2)

            @ketjit.cond(left | right)
            def correct() -> None:
                qml.X(jnp.where(left & right, 1, jnp.where(left, 0, 2)))

            correct()

        protect()
        return qml.expval(qml.Projector([1], wires=0))

    chances = np.linspace(0.01, 0.3, 15)
    # Without shots, the result is the exact average over every sequence of outcomes.
    exact = np.asarray(ketjit.qjit(ketjit.vmap(failure))(chances))
    sampled = np.asarray(ketjit.qjit(ketjit.vmap(qml.set_shots(failure, shots)), seed=0)(chances))
    bare = (1 - (1 - 2 * chances) ** rounds) / 2
    print(
        f"With {chances[0]:.0%} flips in each of {rounds} rounds, a bare qubit fails {bare[0]:.2%}"
    )
    print(f"of the time, and the code {exact[0]:.2%}.")

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.plot(chances, bare, "--", color="gray", label="one bare qubit")
    axes.plot(chances, exact, color="black", label="the code, exact")
    axes.plot(chances, sampled, "o", label=f"the code, {shots:,} shots")
    axes.set(xlabel="chance of a flip in each round", ylabel=f"error after {rounds} rounds")
    axes.legend()
    figure.savefig(picture)
    print(f"Wrote {picture}.")
    return {"chances": chances, "exact": exact, "sampled": sampled}


if __name__ == "__main__":
    main()
