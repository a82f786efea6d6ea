"""Interprets the programs of tables.py with JAX, for the runtime to be compared with."""

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit_mlir.gates import CHANNELS
from runtime.tables import NeedsOutcomeError


class Reference:
    """Evolves a density matrix along given outcomes, with PennyLane's matrices."""

    def __init__(self, wires, x, outcomes):
        self.order, self.x, self.outcomes = list(range(wires)), x, list(outcomes)
        self.rho = jnp.zeros((2**wires, 2**wires), complex).at[0, 0].set(1)
        self.results = []

    def _real(self, value):
        return self.x[value] if isinstance(value, int) else value

    def _apply(self, matrix, wires):
        matrix = qml.math.expand_matrix(matrix, wires, self.order)
        self.rho = matrix @ self.rho @ matrix.conj().T

    def gate(self, name, wires, *terms, digits=(), controls=None, inverted=False):
        terms = [term if isinstance(term, tuple) else (1, term) for term in terms]
        if name in CHANNELS:
            return self._channel(name, wires, [self._real(value) for _, value in terms], digits)
        if name == "QubitUnitary":
            entries = self.x[terms[0][1] :][: 2 * 4 ** len(wires)]
            matrix = (entries[::2] + 1j * entries[1::2]).reshape(2 ** len(wires), -1)
        else:
            data = [sum(scale * self._real(value) for scale, value in terms)] if terms else []
            data += ["".join("IXYZ"[d] for d in digits)] if name == "PauliRot" else []
            matrix = getattr(qml, name)(*data, wires=wires).matrix()
            matrix = matrix if wires else matrix.reshape(-1)[:1, None]
        matrix = matrix.conj().T if inverted else matrix
        for wire, value in (controls or {}).items():
            on, off = np.diag([1 - value, value]), np.diag([value, 1 - value])
            matrix = jnp.kron(on, matrix) + np.kron(off, np.eye(len(matrix)))
            wires = [wire, *wires]
        self._apply(matrix, wires)

    def _channel(self, name, wires, strengths, digits):
        """Those that mix Kraus matrices, written without the square roots of their strengths."""
        x, y, z, down, up = "X", "Y", "Z", [[0, 1], [0, 0]], [[0, 0], [1, 0]]
        mixtures = {
            "BitFlip": [[x]],
            "PhaseFlip": [[z]],
            "DepolarizingChannel": [[x, y, z]],
            "PauliError": [["".join("IXYZ"[d] for d in digits)]],
            "ResetError": [[down, np.diag([1, 0])], [up, np.diag([0, 1])]],
        }[name]
        before, total = self.rho, (1 - sum(strengths)) * self.rho
        for strength, matrices in zip(strengths, mixtures, strict=True):
            for matrix in matrices:
                self.rho, share = before, strength
                if isinstance(matrix, str):
                    matrix = qml.pauli.PauliWord(dict(zip(wires, matrix))).to_mat(wires)
                    share /= len(matrices)
                self._apply(np.array(matrix), wires)
                total += share * self.rho
        self.rho = total

    def measure(self, wire, reset=False, postselect=-1):
        if postselect < 0 and not self.outcomes:
            raise NeedsOutcomeError
        bit = self.outcomes.pop(0) if postselect < 0 else postselect
        self._apply(np.outer(np.eye(2)[0 if reset else bit], np.eye(2)[bit]), [wire])
        return bit

    def expectation(self, *terms):
        total = 0
        for coefficient, word in terms:
            matrix = qml.pauli.PauliWord(word).to_mat(self.order)
            total += self._real(coefficient) * jnp.trace(matrix @ self.rho).real
        self.results.append(jnp.reshape(total, 1))

    def probabilities(self, wires):
        self.results.append(jnp.diag(qml.math.reduce_dm(self.rho, wires)).real)

    def density(self, wires):
        matrix = qml.math.reduce_dm(self.rho, wires)
        self.results.append(jnp.stack([matrix.real, matrix.imag], -1).ravel())

    def mean(self, value):
        self.results.append(jnp.reshape(self._real(value) * jnp.trace(self.rho).real, 1))


def reference(program, wires, x, outcomes=()):
    """The results, summed over every outcome whether or not it is possible."""
    branch = Reference(wires, x, outcomes)
    try:
        program(branch)
    except NeedsOutcomeError:
        zero, one = (reference(program, wires, x, (*outcomes, bit)) for bit in (0, 1))
        return [a + b for a, b in zip(zero, one)]
    return branch.results
