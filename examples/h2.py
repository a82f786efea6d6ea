"""Finds the ground state of the hydrogen molecule by gradient descent on a circuit."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import ketjit

BOND = 1.3228  # bohr


def main(steps: int = 40) -> float:
    molecule = qml.qchem.Molecule(["H", "H"], np.array([[0, 0, 0], [0, 0, BOND]]))
    hamiltonian, qubits = qml.qchem.molecular_hamiltonian(molecule)

    @qml.qnode(qml.device("default.qubit", wires=qubits))
    def energy(params: dict[str, jax.Array]) -> Any:
        qml.BasisState(qml.qchem.hf_state(2, qubits), wires=range(qubits))
        qml.DoubleExcitation(params["double"], wires=[0, 1, 2, 3])

        @ketjit.for_loop(0, 2, 1)
        def singles(spin: jax.Array) -> None:
            qml.SingleExcitation(params["singles"][spin], wires=[spin, spin + 2])

        singles()
        return qml.expval(hamiltonian)

    value_and_grad = ketjit.qjit(ketjit.value_and_grad(energy))
    params = {"double": jnp.zeros(()), "singles": jnp.array([0.3, -0.2])}

    print(f"H2 in STO-3G, {BOND} bohr apart, on {ketjit.runtime.instruction_set()} kernels")
    for step in range(steps + 1):
        value, gradient = value_and_grad(params)
        params = jax.tree.map(lambda p, g: p - 0.8 * g, params, gradient)
        if step < 5 or step % 10 == 0:
            print(f"step {step:3}  energy {value:.6f} Ha")

    exact = np.linalg.eigvalsh(qml.matrix(hamiltonian))[0]
    print(f"ground state  {value:.6f} Ha (exact diagonalisation: {exact:.6f} Ha)")
    return float(value)


if __name__ == "__main__":
    main()
