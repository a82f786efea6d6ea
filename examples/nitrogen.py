"""The ground state of N2 by UCCSD, against PySCF's full CI. The compiler finds the sector."""

from __future__ import annotations

import time
from typing import Any

import jax
import numpy as np
import pennylane as qml
import scipy.optimize

import ketjit

try:
    from pyscf import fci, gto
except ImportError as error:
    raise ImportError('This example needs: pip install "ketjit[examples]"') from error


def main(symbols: tuple[str, str] = ("N", "N"), bond: float = 2.075) -> dict[str, float]:
    """The length of the bond is in bohr."""
    start, places = time.monotonic(), np.array([[0, 0, 0], [0, 0, bond]])
    molecule = qml.qchem.Molecule(list(symbols), places)
    hamiltonian, wires = qml.qchem.molecular_hamiltonian(molecule, method="pyscf")
    filled = qml.qchem.hf_state(molecule.n_electrons, wires)
    singles, doubles = qml.qchem.excitations(molecule.n_electrons, wires)
    s_wires, d_wires = qml.qchem.excitations_to_wires(singles, doubles)

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def energy(weights: jax.Array) -> Any:
        qml.UCCSD(weights, range(wires), s_wires, d_wires, filled)
        return qml.expval(hamiltonian)

    both, zeros = ketjit.qjit(ketjit.value_and_grad(energy)), np.zeros(len(singles) + len(doubles))
    print(f"{wires} qubits, {len(zeros)} excitations. {both.resources(zeros).reason}")
    found = scipy.optimize.minimize(both, zeros, jac=True, method="L-BFGS-B", tol=1e-12)

    field = gto.M(atom=list(zip(symbols, places)), basis="sto-3g", unit="bohr", verbose=0).RHF()
    exact = fci.FCI(field.run()).kernel()[0]
    print(f"Hartree-Fock {field.e_tot:.6f} Ha, UCCSD {found.fun:.6f} Ha, full CI {exact:.6f} Ha.")
    print(f"The error is {1e3 * (found.fun - exact):.2f} mHa, after {found.nfev} gradients.")
    print(f"It took {time.monotonic() - start:.0f} s in all.")
    start_energy = float(both(zeros)[0])
    return {
        "start": start_energy,
        "hartree_fock": field.e_tot,
        "trained": found.fun,
        "exact": exact,
    }


if __name__ == "__main__":
    main()
