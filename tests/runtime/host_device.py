"""A small device in NumPy, which takes what ketjit_device.h promises and nothing else."""

import functools

import numpy as np

from ketjit_mlir.gates import GATES, PAULI_MATRICES
from ketjit_runtime.circuits import Kind
from ketjit_runtime.devices import Registration


def _apply(matrix, axes, tensor):
    order = [*axes, *(axis for axis in range(tensor.ndim) if axis not in axes)]
    size = 2 ** len(axes)
    moved = matrix.reshape(size, size) @ tensor.transpose(order).reshape(size, -1)
    return moved.reshape(tensor.shape).transpose(np.argsort(order))


def _word(letters):
    return functools.reduce(np.kron, PAULI_MATRICES[list(letters)], np.eye(1))


@functools.lru_cache(1024)
def _matrix(gate):
    matrix = GATES[gate.name].matrix
    if gate.name == "PauliRot":
        matrix = -_word(gate.letters) / 2
    if gate.name == "QubitUnitary":
        matrix = gate.entries.reshape(2 ** len(gate.wires), -1)
    elif gate.parameters:
        values, vectors = np.linalg.eigh(matrix)
        matrix = vectors * np.exp(1j * gate.parameters[0] * values) @ vectors.conj().T
    matrix = matrix.conj().T if gate.inverted else matrix
    for value in reversed(gate.control_values):
        on, off = np.diag([1 - value, value]), np.diag([value, 1 - value])
        matrix = np.kron(on, matrix) + np.kron(off, np.eye(len(matrix)))
    return matrix


def _reduced(rho, wires):
    count = rho.ndim // 2
    columns = [count + wire if wire in wires else wire for wire in range(count)]
    kept = [*wires, *(count + wire for wire in wires)]
    return np.einsum(rho, [*range(count), *columns], kept).reshape(2 ** len(wires), -1)


def _run(circuit):
    users = [*circuit.gates, *circuit.readouts, *(t for r in circuit.readouts for t in r.terms)]
    count = 1 + max(w for user in users for w in (0, *user.wires, *getattr(user, "controls", ())))
    state = np.eye(2**count, 1, dtype=complex).reshape((2,) * count)
    is_noisy = any(gate.name == "QubitChannel" for gate in circuit.gates)
    state = np.multiply.outer(state, state) if is_noisy else state
    for gate in circuit.gates:
        rows = [*gate.controls, *gate.wires]
        columns = [count + wire for wire in rows]
        if gate.name == "QubitChannel":
            state = _apply(gate.entries, rows + columns, state)
        else:
            state = _apply(_matrix(gate), rows, state)
            state = _apply(_matrix(gate).conj(), columns, state) if is_noisy else state
    rho = state if is_noisy else np.multiply.outer(state, state.conj())
    for kind, wires, terms, result in circuit.readouts:
        reduced = _reduced(rho, wires)
        if kind is Kind.EXPECTATION:
            parts = [c * np.trace(_word(letters) @ _reduced(rho, on)) for c, on, letters in terms]
            result[:] = np.sum(parts).real
        elif kind is Kind.PROBABILITIES:
            result[:] = reduced.diagonal().real
        elif kind is Kind.SAMPLES:
            chances = abs(reduced.diagonal()) / abs(reduced.diagonal()).sum()
            drawn = np.random.default_rng(circuit.seed).choice(
                len(chances), circuit.shots, p=chances
            )
            result[:] = (drawn[:, None] >> np.arange(len(wires))[::-1] & 1).ravel()
        else:
            result[:] = (reduced if kind is Kind.DENSITY else state).ravel().view(float)


@functools.cache
def host_device():
    return Registration("host", lambda circuits: list(map(_run, circuits)), has_any_wires=True)
