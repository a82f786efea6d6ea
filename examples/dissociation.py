"""The dissociation curve of H2. One compiled program minimises the energy at every bond length."""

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


def hamiltonian_terms(bond: float) -> Any:
    molecule = qml.qchem.Molecule(["H", "H"], np.array([[0, 0, 0], [0, 0, bond]]))
    return qml.qchem.molecular_hamiltonian(molecule)[0].pauli_rep


def main(points: int = 20, picture: str = "dissociation.png") -> dict[str, np.ndarray]:
    bonds = np.geomspace(0.6, 5, points)
    sums = [hamiltonian_terms(bond) for bond in bonds]
    words = list(dict.fromkeys(word for terms in sums for word in terms))
    observables = [word.operation(wire_order=[0]) for word in words]
    table = jnp.array([[float(terms[word].real) for word in words] for terms in sums])

    # The coefficients are an argument, so a new geometry needs no new compilation.
    @qml.qnode(qml.device("default.qubit", wires=4))
    def energy(angle: jax.Array, coefficients: jax.Array) -> Any:
        qml.BasisState(np.array([1, 1, 0, 0]), wires=range(4))
        qml.DoubleExcitation(angle, wires=range(4))
        return qml.expval(qml.Hamiltonian(coefficients, observables))

    @ketjit.qjit
    @ketjit.vmap
    def curve(coefficients: jax.Array) -> tuple[jax.Array, jax.Array]:
        @ketjit.while_loop(lambda angle, slope: jnp.abs(slope) > 1e-7)
        def descend(angle: jax.Array, _: jax.Array) -> tuple[jax.Array, jax.Array]:
            slope = ketjit.grad(energy)(angle, coefficients)
            return angle - 0.8 * slope, slope

        best, _ = descend(0.0, 1.0)
        return energy(0.0, coefficients), energy(best, coefficients)

    hartree_fock, trained = map(np.asarray, curve(table))
    exact = np.array([np.linalg.eigvalsh(terms.to_mat(range(4)))[0] for terms in sums])
    lowest = trained.argmin()
    print(f"The lowest of {points} points is {trained[lowest]:.6f} Ha at {bonds[lowest]:.2f} bohr.")
    print(f"The largest error is {np.abs(trained - exact).max():.1e} Ha.")

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.plot(bonds, hartree_fock, "--", color="gray", label="Hartree-Fock")
    axes.plot(bonds, exact, color="black", label="exact")
    axes.plot(bonds, trained, "o", label="trained circuit")
    axes.set(xlabel="bond length (bohr)", ylabel="energy (Ha)", title="H2 in STO-3G")
    axes.legend()
    figure.savefig(picture)
    print(f"Wrote {picture}.")
    return {"hartree_fock": hartree_fock, "trained": trained, "exact": exact}


if __name__ == "__main__":
    main()
