"""Exact evolution against SciPy, pulses against `default.qubit`, and templates that repeat."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np
from figures import Figure, ratio
from setups import Case, Program, Setup

if TYPE_CHECKING:
    from results import Results

PEERS = {"scipy": ["scipy"]}
_KETJIT, _DEFAULT = Setup("ketjit"), Setup("default.qubit", method="backprop")
_PULSE_TIME = 2.0
_TASKS = {"value": "value only", "gradient": "value and gradient"}
_STEPS = {"few": 100, "many": 1_000_000}
_TEMPLATES = {"trotter": "`TrotterProduct`", "approx": "`ApproxTimeEvolution`", "power": "`pow`"}

_case = functools.partial(Case, suite="dynamics")
# fmt: off
CASES = (
    _case("evolve20", "exact evolution, 20 spins, value only", "evolution", {"wires": 20},
          {"wires": 6}, (_KETJIT, Setup("scipy")), task="value", warm=True, limit=90),
    _case("evolve20-gradient", "the same, with the gradient of every coupling", "evolution",
          {"wires": 20}, {"wires": 6}, (_KETJIT,), warm=True),
    # The tolerance is that of the peer's solver. The figures compare both with a finer one.
    *(_case(f"pulse{wires}-{task}", f"a pulse on {wires} qubits, {words}", "pulse",
            {"wires": wires}, {"wires": 3}, (_KETJIT, _DEFAULT), task=task, tolerance=1e-4,
            limit=60)
      for wires in (8, 14) for task, words in _TASKS.items()),
    *(_case(f"{name}-{word}", f"{title}, {steps:,} steps, compiling only", "template",
            {"name": name, "steps": steps}, {}, (_KETJIT,), task="value", warm=True, once=True)
      for name, title in _TEMPLATES.items() for word, steps in _STEPS.items()),
    _case("modexp", "`ModExp` for N = 15", "modular", {"exponent": 4}, {"exponent": 1},
          (_KETJIT,), task="value"),
)
# fmt: on
SPEEDUPS = (
    ("evolve20", "run", 5),
    *((f"pulse{wires}-{task}", "run", 2) for wires in (8, 14) for task in _TASKS),
)


def figures(results: Results) -> list[Figure]:
    least, state = results.least, 16 * 2**20
    # fmt: off
    return [
        Figure("states held for an exact evolution, 20 spins", least("evolve20", "memory") / state,
               at_most=8),
        Figure("the same for its gradient", least("evolve20-gradient", "memory") / state,
               at_most=8),
        Figure("time of that gradient, in values",
               ratio(least("evolve20-gradient", "run"), least("evolve20", "run"))),
        *(Figure(f"error of a pulse's {what} on {wires} qubits, over that of `default.qubit`",
                 ratio(least(f"pulse{wires}-gradient", f"{what} error"),
                       results.best_peer(f"pulse{wires}-gradient", f"{what} error")), at_most=1)
          for wires in (8, 14) for what in ("value", "slope")),
        *(Figure(f"compile time of {title} with a million steps, over that with 100",
                 ratio(least(f"{name}-many", "first"), least(f"{name}-few", "first")), at_most=1.5)
          for name, title in _TEMPLATES.items()),
        Figure("seconds to compile `ModExp` for N = 15", least("modexp", "compile"), at_most=2),
    ]
    # fmt: on


def prepare(case: Case, setup: Setup, size: dict[str, Any]) -> Program:
    if setup.contender == "scipy":
        return _evolution_in_scipy(**size)
    workloads = {"evolution": _evolution, "pulse": _pulse}
    if case.workload in workloads:
        return workloads[case.workload](case, setup, **size)
    return {"template": _template, "modular": _modular}[case.workload](**size)


def _compiled(case: Case, setup: Setup, wires: int, circuit: Callable) -> Callable:
    import jax
    import pennylane as qml

    device = qml.device("default.qubit", wires=wires)
    qnode = qml.QNode(circuit, device, diff_method=setup.method or "best")
    function = jax.value_and_grad(qnode) if case.task == "gradient" else qnode
    if setup.contender == "default.qubit":
        return jax.jit(function)
    import ketjit

    return ketjit.qjit(function)


def _chain(wires: int) -> tuple[np.ndarray, np.ndarray]:
    """The angles of a product state, and the couplings of a Heisenberg chain."""
    rng = np.random.default_rng(0)
    return rng.uniform(0, np.pi, wires), rng.uniform(0.8, 1.2, wires - 1)


def _bonds(wires: int) -> list[Any]:
    import pennylane as qml

    paulis = qml.X, qml.Y, qml.Z
    return [qml.sum(*(p(k) @ p(k + 1) for p in paulis)) for k in range(wires - 1)]


def _evolution(case: Case, setup: Setup, wires: int) -> Program:
    import pennylane as qml

    angles, couplings = _chain(wires)

    def circuit(couplings: Any) -> Any:
        qml.AngleEmbedding(angles, range(wires), "Y")
        qml.evolve(qml.dot(couplings, _bonds(wires)), 1.0)
        return qml.expval(qml.Z(wires // 2))

    return Program(functools.partial(_compiled(case, setup, wires, circuit), couplings))


def _signs(wires: int, wire: int) -> np.ndarray:
    """The diagonal of Z."""
    return 1.0 - 2 * (np.arange(2**wires) >> (wires - 1 - wire) & 1)


def _evolution_in_scipy(wires: int) -> Program:
    """Its sparse matrix and its first state are made beforehand."""
    import scipy.sparse
    from scipy.sparse.linalg import expm_multiply

    angles, couplings = _chain(wires)
    state = functools.reduce(np.kron, np.transpose([np.cos(angles / 2), np.sin(angles / 2)]))
    bond = np.array([[1, 0, 0, 0], [0, -1, 2, 0], [0, 2, -1, 0], [0, 0, 0, 1]])
    eye, kron = scipy.sparse.eye_array, functools.partial(scipy.sparse.kron, format="csr")
    terms = (
        kron(kron(eye(2**k), coupling * bond), eye(2 ** (wires - 2 - k)))
        for k, coupling in enumerate(couplings)
    )
    exponent, signs = -1j * sum(terms), _signs(wires, wires // 2)
    return Program(lambda: [signs @ abs(expm_multiply(exponent, state + 0j)) ** 2])


def _pulse(case: Case, setup: Setup, wires: int) -> Program:
    """An Ising chain, with a wave of its own amplitude and frequency on each qubit."""
    import jax.numpy as jnp
    import pennylane as qml

    drift = qml.sum(*(0.5 * qml.Z(k) @ qml.Z(k + 1) for k in range(wires - 1)))
    controls = list(map(qml.X, range(wires)))
    hamiltonian = drift + qml.dot([lambda p, t: p[0] * jnp.sin(p[1] * t)] * wires, controls)
    waves = np.random.default_rng(0).uniform(0.5, 2, (wires, 2))

    def circuit(waves: Any) -> Any:
        qml.evolve(hamiltonian)(list(waves), _PULSE_TIME)
        return qml.expval(qml.Z(wires // 2))

    call = functools.partial(_compiled(case, setup, wires, circuit), jnp.asarray(waves))

    def errors() -> dict[str, float]:
        value, gradient = call()
        matrices = [op.sparse_matrix(range(wires)) for op in (drift, *controls)]
        exact, slope = _solve_finely(matrices, waves, _signs(wires, wires // 2))
        found = {"value error": value - exact, "slope error": gradient[:, 0].sum() - slope}
        return {key: float(abs(error)) for key, error in found.items()}

    def patched() -> Any:
        with _sparse_matrices() if wires > 10 else contextlib.nullcontext():
            return call()

    timed = patched if setup.contender == "default.qubit" else call
    return Program(timed, errors if case.task == "gradient" else dict)


def _sparse_matrices() -> contextlib.AbstractContextManager:
    """`default.qubit` makes each sparse matrix from a dense one, which on 14 qubits is 4 GiB.

    This spares it that while it compiles. The program that it runs is the same.
    """
    from jax.experimental.sparse import BCSR
    from pennylane.pulse.parametrized_hamiltonian_pytree import ParametrizedHamiltonianPytree

    def build(H: Any, *, dense: bool, wire_order: Any) -> Any:
        ops = H.H_fixed(), *H.ops_parametrized
        fixed, *rest = (BCSR.from_scipy_sparse(op.sparse_matrix(wire_order).real) for op in ops)
        return ParametrizedHamiltonianPytree(fixed, tuple(rest), H.coeffs_parametrized, None)

    return mock.patch.object(ParametrizedHamiltonianPytree, "from_hamiltonian", build)


def _solve_finely(matrices: list[Any], waves: np.ndarray, signs: np.ndarray) -> tuple[float, float]:
    """The value, and its slope as all the amplitudes grow together."""
    from scipy.integrate import solve_ivp

    drift, *controls = matrices

    def velocity(time: float, flat: np.ndarray) -> np.ndarray:
        both = flat.reshape(-1, 2)
        change = drift @ both
        for control, (amplitude, frequency) in zip(controls, waves):
            driven = np.sin(frequency * time) * (control @ both)
            change += amplitude * driven
            change[:, 1] += driven[:, 0]
        return -1j * change.ravel()

    start, window = np.eye(1, 2 * len(signs), dtype=complex)[0], (0, _PULSE_TIME)
    solution = solve_ivp(velocity, window, start, "DOP853", window[1:], rtol=1e-12, atol=1e-14)
    state, tangent = solution.y.reshape(-1, 2).T
    return signs @ abs(state) ** 2, 2 * np.vdot(state, signs * tangent).real


def _template(name: str, steps: int) -> Program:
    import jax
    import pennylane as qml

    import ketjit

    wires = 12
    hamiltonian = qml.sum(*_bonds(wires)).simplify()
    templates = {
        "trotter": lambda t: qml.TrotterProduct(hamiltonian, t, steps, order=2),
        "approx": lambda t: qml.ApproxTimeEvolution(hamiltonian, t, steps),
        "power": lambda t: qml.pow(qml.ApproxTimeEvolution(hamiltonian, t, 1), steps),
    }

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(time: Any) -> Any:
        templates[name](time)
        return qml.expval(qml.Z(0))

    return Program(lambda: jax.jit(ketjit.qjit(circuit)).lower(0.5).compile(), summary=lambda _: [])


def _modular(exponent: int) -> Program:
    import pennylane as qml

    import ketjit

    register, work = range(exponent, exponent + 4), range(exponent + 4, exponent + 10)

    @qml.qnode(qml.device("default.qubit", wires=exponent + 10))
    def circuit() -> Any:
        for wire in range(exponent):
            qml.Hadamard(wire)
        qml.X(register[-1])
        qml.ModExp(range(exponent), register, 7, 15, work)
        return qml.probs(register)

    compiled = functools.cache(lambda: ketjit.qjit(lambda: circuit()))
    return Program(lambda: compiled()())
