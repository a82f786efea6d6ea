"""Trains a circuit for a noisy line of qubits, and exports it as OpenQASM and as QIR.

It seeks the ground state of an Ising ring. The machine lacks the ring's last link, so the compiler
adds SWAPs, and the training feels their noise too. The export to QIR needs `pyqir`.
"""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pennylane as qml

import ketjit

try:
    import optax
except ImportError as error:
    raise ImportError('This example needs: pip install "ketjit[examples]"') from error


def main(qubits: int = 4, layers: int = 2, steps: int = 150) -> dict[str, float]:
    wires = range(qubits)
    ring = [(wire, (wire + 1) % qubits) for wire in wires]
    hamiltonian = -qml.sum(*(qml.Z(a) @ qml.Z(b) for a, b in ring), *map(qml.X, wires))

    target = ketjit.Target(["RZ", "SX", "PauliX", "CZ"], coupling=itertools.pairwise(wires))
    noise = qml.NoiseModel(
        {
            qml.noise.op_eq(qml.CZ): qml.noise.partial_wires(qml.DepolarizingChannel, 0.002),
            qml.noise.op_eq(qml.SX): qml.noise.partial_wires(qml.AmplitudeDamping, 0.0005),
        }
    )

    def ansatz(angles: jax.Array) -> None:
        for wire in wires:
            qml.Hadamard(wire)

        @ketjit.for_loop(0, layers, 1)
        def layer(i: jax.Array) -> None:
            for pair in ring:
                qml.IsingZZ(angles[i, 0], pair)
            for wire in wires:
                qml.RX(angles[i, 1], wire)

        layer()

    @qml.qnode(qml.device("default.mixed", wires=qubits))
    def energy(angles: jax.Array) -> Any:
        ansatz(angles)
        return qml.expval(hamiltonian)

    # The circuit is compiled for the machine once, and not at each step.
    step = ketjit.qjit(ketjit.value_and_grad(qml.add_noise(energy, noise)), target=target)
    optimiser = optax.adam(0.05)
    angles = np.tile([-0.3, -0.6], (layers, 1))
    state = optimiser.init(angles)
    for count in range(steps + 1):
        noisy, gradient = step(angles)
        updates, state = optimiser.update(gradient, state)
        angles = optax.apply_updates(angles, updates)
        if count % 30 == 0:
            print(f"step {count:3}  energy on the noisy machine {noisy:.4f}")

    ideal = ketjit.qjit(energy)(angles)
    exact = np.linalg.eigvalsh(qml.matrix(hamiltonian))[0]
    print(f"without noise {ideal:.4f} (exact diagonalisation: {exact:.4f})\n")

    @ketjit.qjit(target=target)
    @qml.qnode(qml.device("default.qubit", wires=qubits), shots=1000)
    def trained(angles: jax.Array) -> Any:
        ansatz(angles)
        return qml.sample()

    print(trained.resources(angles))
    Path("noisy_line.qasm").write_text(trained.to_openqasm(angles))
    Path("noisy_line.ll").write_text(trained.to_qir(angles))
    print("\nwrote noisy_line.qasm and noisy_line.ll")
    return {"noisy": float(noisy), "ideal": float(ideal), "exact": float(exact)}


if __name__ == "__main__":
    main()
