"""Variational chemistry against TenCirChem, the metric against Qulacs, and MindQuantum's chains."""

from __future__ import annotations

import collections
import functools
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from figures import Figure, ratio
from setups import Case, Program, Setup

if TYPE_CHECKING:
    from results import Results

PEERS = {
    "tencirchem": ["tencirchem-ng", "pyscf"],
    "qulacs": ["qulacs"],
    "mindquantum": ["mindquantum"],
}
MOLECULES = {
    "H2": ("H 0 0 0; H 0 0 0.74", "6-31g"),
    "N2": ("N 0 0 0; N 0 0 1.098", "sto-3g"),
    "H2O": ("O 0 0 0.117; H 0 0.757 -0.469; H 0 -0.757 -0.469", "6-31g"),
}
LOOPS, UNROLLED = Setup("ketjit", loops=True), Setup("ketjit")
CIVECTOR = Setup("tencirchem", variant="civector")

_case = functools.partial(Case, suite="chemistry")
# fmt: off
CASES = (
    _case("n2", "UCCSD of N2, 20 qubits", "uccsd", {"molecule": "N2"}, {"molecule": "H2"},
          (UNROLLED, CIVECTOR)),
    _case("h2o", "UCCSD of H2O in 6-31G, 26 qubits", "uccsd", {"molecule": "H2O"},
          {"molecule": "H2"}, (UNROLLED,)),
    # Its faster engine keeps tables for every excitation, which would take over 20 GB here.
    _case("h2o-tencirchem", "the same, in one call of TenCirChem", "uccsd", {"molecule": "H2O"},
          {"molecule": "H2"}, (Setup("tencirchem", variant="civector-large"),), limit=45,
          once=True, same_as="h2o"),
    _case("metric", "metric tensor, 14 qubits, 140 parameters", "metric",
          {"wires": 14, "layers": 5}, {"wires": 4, "layers": 2},
          (LOOPS, UNROLLED, Setup("qulacs"))),
    *(_case(f"chain{wires}-mindquantum", f"Heisenberg chain, {wires} qubits, against MindQuantum",
            "chain", {"wires": wires, "layers": 5}, {"wires": 4, "layers": 2},
            (LOOPS, UNROLLED, Setup("mindquantum"), Setup("mindquantum", threads=1)))
      for wires in (12, 20)),
)
# fmt: on
SPEEDUPS = (
    ("n2", "run", 10),
    ("metric", "run", 8),
    ("chain12-mindquantum", "run", 10),
    ("chain20-mindquantum", "run", 10),
)


def figures(results: Results) -> list[Figure]:
    # A call that is stopped takes at least as long as its limit.
    water = np.fmin(*(results.best_peer("h2o-tencirchem", key) for key in ("first", "timeout")))
    return [
        Figure("seconds to compile UCCSD of N2", results.least("n2", "compile"), at_most=2),
        Figure(
            "least speed on UCCSD of H2O in 6-31G over TenCirChem",
            ratio(water, results.least("h2o", "run")),
            at_least=5,
        ),
        Figure("GB for UCCSD of H2O in 6-31G", results.least("h2o", "memory") / 1e9, at_most=2),
        Figure("seconds to compile the metric", results.least("metric", "compile"), at_most=1),
    ]


def prepare(case: Case, setup: Setup, size: dict[str, Any]) -> Program:
    programs = {
        ("uccsd", "ketjit"): _ketjit_uccsd,
        ("uccsd", "tencirchem"): functools.partial(_tencirchem_uccsd, setup.variant),
        ("metric", "ketjit"): functools.partial(_ketjit_chain, setup.loops, True),
        ("metric", "qulacs"): _qulacs_metric,
        ("chain", "ketjit"): functools.partial(_ketjit_chain, setup.loops, False),
        ("chain", "mindquantum"): _mindquantum_chain,
    }
    return programs[case.workload, setup.contender](**size)


def integrals(molecule: str) -> tuple[float, np.ndarray, np.ndarray, int]:
    """The constant, the one- and two-electron integrals, and the electrons. Symmetry and a rule
    for the signs give every process the same orbitals."""
    from pyscf import ao2mo, gto

    atoms, basis = MOLECULES[molecule]
    field = gto.M(atom=atoms, basis=basis, symmetry=True, verbose=0).RHF().run(conv_tol=1e-13)
    orbitals = field.mo_coeff[:, np.lexsort((field.mo_coeff.orbsym, field.mo_energy.round(7)))]
    orbitals = np.asarray(orbitals * np.sign(np.cos(np.arange(len(orbitals))) @ orbitals))
    two = ao2mo.restore(1, ao2mo.kernel(field.mol, orbitals), len(orbitals))
    return field.energy_nuc(), orbitals.T @ field.get_hcore() @ orbitals, two, field.mol.nelectron


def excitations(electrons: int, wires: int) -> tuple[list[tuple[int, ...]], list[tuple[int, ...]]]:
    """All that keep the spin, in PennyLane's order. Even wires have one spin."""

    def of(rank: int) -> list[tuple[int, ...]]:
        holes = itertools.combinations(range(electrons), rank)
        pairs = itertools.product(holes, itertools.combinations(range(electrons, wires), rank))
        return [a + b for a, b in pairs if sum(w % 2 for w in a) == sum(w % 2 for w in b)]

    return of(1), of(2)


def _angles(*shape: int, scale: float = np.pi) -> np.ndarray:
    return np.random.default_rng(0).uniform(-scale, scale, shape)


def jordan_wigner(constant: float, one: np.ndarray, two: np.ndarray) -> Any:
    """The Hamiltonian. PennyLane's own mapping would take longer than all the measurements."""
    import pennylane as qml

    # A word X^x Z^z is kept as the masks (x, z). A ladder is X_w Z_<w (1 +- Z_w) / 2.
    totals: dict[tuple[int, int], float] = collections.defaultdict(float, {(0, 0): constant})

    def add(weights: np.ndarray, *ladders: tuple[np.ndarray, int]) -> None:
        for choice in itertools.product((0, 1), repeat=len(ladders)):
            x, z, signs = 0, np.zeros(len(weights), int), weights
            for (wire, sense), has_z in zip(ladders, choice):
                signs = signs * (1 - 2 * (z >> wire & 1)) * sense**has_z / 2
                x, z = x ^ 1 << wire, z ^ (1 << wire + has_z) - 1
            for key, value in zip(zip(np.ravel(x).tolist(), z.tolist()), signs.tolist()):
                totals[key] += value

    p, q = np.nonzero(abs(one) > 1e-12)
    for a in (0, 1):
        add(one[p, q], (2 * p + a, 1), (2 * q + a, -1))
    p, q, r, s = np.nonzero(abs(two) > 1e-12)
    for a, b in itertools.product((0, 1), repeat=2):
        ladders = (2 * p + a, 1), (2 * r + b, 1), (2 * s + b, -1), (2 * q + a, -1)
        add(two[p, q, r, s] / 2, *ladders)

    def word(x: int, z: int) -> Any:
        letters = ("IXZY"[(x >> w & 1) + 2 * (z >> w & 1)] for w in range(2 * len(one)))
        return qml.pauli.PauliWord(dict(enumerate(letters)))

    terms = {word(x, z): (c * (-1j) ** (x & z).bit_count()).real for (x, z), c in totals.items()}
    return qml.pauli.PauliSentence({w: c for w, c in terms.items() if abs(c) > 1e-12}).operation()


def _ketjit_uccsd(molecule: str) -> Program:
    import jax.numpy as jnp
    import pennylane as qml

    import ketjit

    constant, one, two, electrons = integrals(molecule)
    hamiltonian, wires = jordan_wigner(constant, one, two), 2 * len(one)
    singles, doubles = excitations(electrons, wires)
    s_wires, d_wires = qml.qchem.excitations_to_wires([*map(list, singles)], [*map(list, doubles)])

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def energy(weights: Any) -> Any:
        qml.UCCSD(weights, range(wires), s_wires, d_wires, qml.qchem.hf_state(electrons, wires))
        return qml.expval(hamiltonian)

    weights = jnp.asarray(_angles(len(singles) + len(doubles), scale=0.1))
    return Program(functools.partial(ketjit.qjit(ketjit.value_and_grad(energy)), weights))


def _tencirchem_uccsd(engine: str | None, molecule: str) -> Program:
    from tencirchem import UCC

    constant, one, two, electrons = integrals(molecule)
    singles, doubles = excitations(electrons, 2 * len(one))
    skipped = dict.fromkeys(["run_hf", "run_mp2", "run_ccsd", "run_fci"], False)
    options = {"engine": engine, "init_method": "zeros", "mo_coeff": np.eye(len(one))}
    ansatz = UCC.from_integral(one, two, electrons, constant, **options, **skipped)
    # It numbers the orbitals of one spin and then the other's, and its angles are half as large.
    ansatz.ex_ops = [
        tuple(wire // 2 + len(one) * (wire % 2) for wire in reversed(wires))
        for wires in doubles + singles
    ]
    ansatz.param_ids = list(range(len(ansatz.ex_ops)))
    weights = np.roll(_angles(len(ansatz.ex_ops), scale=0.1), -len(singles)) / 2
    return Program(
        lambda: ansatz.energy_and_grad(weights),
        summary=lambda answer: [answer[0], np.roll(answer[1], len(singles)) / 2],
    )


def _ketjit_chain(loops: bool, is_metric: bool, wires: int, layers: int) -> Program:
    import jax.numpy as jnp
    import pennylane as qml
    import workloads
    from contenders import compiler_language

    import ketjit

    circuit = workloads.chain(compiler_language(ketjit, loops), wires, layers).circuit
    qnode = qml.QNode(circuit, qml.device("default.qubit", wires=wires))
    compiled = ketjit.qjit((ketjit.metric_tensor if is_metric else ketjit.value_and_grad)(qnode))
    return Program(functools.partial(compiled, jnp.asarray(_angles(layers, wires, 2))))


def _qulacs_metric(wires: int, layers: int) -> Program:
    """All the tangent states, and then one product of matrices."""
    import qulacs
    from qulacs import gate

    def metric(weights: np.ndarray) -> list[np.ndarray]:
        state, tangents = qulacs.QuantumState(wires), []

        def apply(op: Any) -> None:
            for one in (state, *tangents):
                op.update_quantum_state(one)

        for layer in weights:
            for wire, angles in enumerate(layer):
                for turn, axis, angle in zip((gate.RotY, gate.RotZ), (gate.Y, gate.Z), angles):
                    apply(turn(wire, angle))
                    tangents.append(state.copy())
                    axis(wire).update_quantum_state(tangents[-1])
            for wire in range(wires):
                apply(gate.CNOT(wire, (wire + 1) % wires))
        rows = np.array([tangent.get_vector() for tangent in tangents])
        means, reals = (rows @ state.get_vector().conj()).real, rows.view(float)
        return [(reals @ reals.T - np.outer(means, means)) / 4]

    return Program(functools.partial(metric, _angles(layers, wires, 2)))


def _mindquantum_chain(wires: int, layers: int) -> Program:
    from mindquantum.core.circuit import Circuit
    from mindquantum.core.operators import Hamiltonian, QubitOperator
    from mindquantum.simulator import Simulator

    circuit, energy = Circuit(), QubitOperator()
    for layer in range(layers):
        for wire in range(wires):
            circuit.ry(f"y{layer}_{wire}", wire).rz(f"z{layer}_{wire}", wire)
        for wire in range(wires):
            circuit.x((wire + 1) % wires, wire)
    for wire, letter in itertools.product(range(wires - 1), "XYZ"):
        energy += QubitOperator(f"{letter}{wire} {letter}{wire + 1}")
    both = Simulator("mqvector", wires).get_expectation_with_grad(Hamiltonian(energy), circuit)
    weights = _angles(layers, wires, 2).ravel()
    return Program(lambda: both(weights), summary=lambda answer: [x.real for x in answer])
