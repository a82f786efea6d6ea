"""Targets for the tests, and a reader that checks what was compiled for one."""

import itertools
import re

import ketjit

SUPERCONDUCTING = ["RZ", "SX", "X", "CZ"]
IONS = ["RX", "RY", "IsingXX"]
CLIFFORD_T = ["Hadamard", "S", "T", "CNOT"]


def line(qubits):
    return list(itertools.pairwise(range(qubits) if isinstance(qubits, int) else qubits))


def compiled(fn, gates=SUPERCONDUCTING, coupling=None, precision=1e-6, **options):
    return ketjit.qjit(fn, target=ketjit.Target(gates, coupling, precision), **options)


def statements(text):
    """The name and the qubits of each, with those of both sides of an if, but no definitions."""
    size, body = re.search(r"^qubit\[(\d+)\] q;$(.*)", text, re.M | re.S).groups()
    found = re.findall(r"(\w+)(?:\(.*\))? (q(?:\[.*\])?);", body)
    return [(x, tuple(map(int, re.findall(r"\d+", on) or range(int(size))))) for x, on in found]


def assert_fits(text, names, coupling):
    found = [x for x in statements(text) if x[0] not in ("measure", "reset", "barrier")]
    assert found and {name for name, _ in found} <= set(names)
    pairs = {frozenset(qubits) for _, qubits in found if len(qubits) > 1}
    assert pairs <= set(map(frozenset, coupling))
