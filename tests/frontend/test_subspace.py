"""The simulator of one sector, and whole fermionic excitations."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import scipy.linalg
import scipy.sparse
from jax.flatten_util import ravel_pytree

import ketjit
from ketjit import qjit
from support import assert_same, differences, qnode, scramble, uneven
from support.random_programs import seeds
from support.sector_programs import GATES, SectorProgram

WIRES = 12
FILLED = qml.qchem.hf_state(4, WIRES)
ENERGY = qml.dot(
    uneven(5),
    [
        qml.pauli.string_to_pauli_word(word)
        for word in ("Z", "IXZZZX", "XYIIYX", "IIYZZZXIIIIZ", "IX")
    ],
)


def assert_two_orders(circuit, x, *args):
    """Values are the dense simulator's. Each order of both modes is the slope of the one before."""

    def orders(x, *args):
        flat = lambda x: ravel_pytree(circuit(x, *args))[0]  # noqa: E731
        values = flat(x)
        score = lambda y: jnp.sum(jnp.cos(abs(1 + y) ** 2 + np.arange(len(y))))  # noqa: E731
        slope = lambda x: jax.jvp(flat, [x], [jnp.cos(x)])[1]  # noqa: E731
        backward = jax.jvp(jax.grad(lambda x: score(flat(x))), [x], [jnp.sin(x)])
        return values, score(values), *backward, *jax.jvp(slope, [x], [jnp.sin(x)])

    def change(k, direction):
        return differences(lambda h: compiled(x + h * direction, *args)[k], 5e-4)[0]

    compiled = qjit(orders, simulator="subspace")
    values, _, gradient, product, slope, curvature = compiled(x, *args)
    assert_same(values, ravel_pytree(qjit(circuit, simulator="statevector")(x, *args))[0])
    assert_same(gradient, np.array([change(1, unit) for unit in np.eye(len(x))]), 1e-9)
    assert_same(product, change(2, np.sin(x)), 1e-9)
    assert_same(slope, change(0, np.cos(x)), 1e-9)
    assert_same(curvature, change(4, np.sin(x)), 1e-9)


@pytest.mark.parametrize("seed", seeds(4))
def test_random_programs_equal_default_qubit(seed):
    program = SectorProgram(seed, wires=5 + seed % 2)
    compiled = qjit(program.compiled("state"), simulator="subspace")
    assert_same(compiled(program.x, program.n), program.reference("state")(program.x))


@pytest.mark.parametrize("seed", seeds(3))
def test_random_programs_have_two_derivatives(seed):
    program = SectorProgram(100 + seed, wires=[6, 13][seed % 2], control_flow=seed % 3 == 0)
    assert_two_orders(program.compiled(), program.x, program.n)


def every_gate(x, wires):
    for k, (count, make) in enumerate(GATES):
        chosen = [int(w) for w in np.random.default_rng(k).permutation(wires)[: count + 1]]
        apply = lambda make=make, k=k, own=chosen[1:]: make(x[k % 3], own)  # noqa: E731
        [apply, qml.adjoint(apply), qml.ctrl(apply, chosen[0], k % 2)][(k + 2) % 3]()


@pytest.mark.parametrize("method", ["adjoint", "parameter-shift"])
def test_every_gate_that_keeps_the_sector_runs_in_a_batch(method):
    @qnode(6, diff_method=method)
    def circuit(x):
        qml.StatePrep(np.array([0, 0.6, 0.8j, 0]), [4, 1])
        qml.BasisState(np.array([1, 1]), [0, 3])
        every_gate(x, 6)
        return qml.expval(qml.X(0) @ qml.Y(2) + qml.Z(5))

    xs = np.array([uneven(3), [0, 0, 0]])
    both = jax.vmap(jax.value_and_grad(circuit))
    values, gradients = qjit(both, simulator="subspace")(xs)
    assert_same(values, np.array([circuit(x) for x in xs]))
    assert_same(gradients, qjit(both, simulator="statevector")(xs)[1])


def test_density_matrices_sparse_observables_and_postselection_have_derivatives():
    matrix = scipy.sparse.csr_matrix(uneven(8, 8) + uneven(8, 8).T + 1j * np.triu(uneven(8, 8), 1))
    sparse = qml.SparseHamiltonian(matrix + matrix.conj().T, [4, 0, 2])

    @qnode(5)
    def circuit(x):
        qml.BasisState(np.array([1, 0, 1, 0, 0]), range(5))
        for k in range(7):
            qml.IsingXY(x[k % 3], [k % 5, (k + 1) % 5])
        qml.measure(3, postselect=0)
        qml.SingleExcitation(x[0], [0, 4])
        return qml.expval(sparse), qml.density_matrix([2, 0]), qml.state()

    assert_two_orders(circuit, uneven(3))


SINGLES, DOUBLES = qml.qchem.excitations(4, WIRES)
S_WIRES, D_WIRES = qml.qchem.excitations_to_wires(SINGLES, DOUBLES[::7])
RAISING = qml.FermiC(7) * qml.FermiC(4) * qml.FermiA(2) * qml.FermiA(1)
HOPPING = qml.FermiC(6) * qml.FermiA(0)


def exponentials(x):
    qml.BasisState(FILLED, range(WIRES))
    qml.exp(qml.jordan_wigner(RAISING - RAISING.adjoint()), x[0])
    qml.evolve(qml.jordan_wigner(HOPPING + HOPPING.adjoint()), x[1])
    qml.exp(qml.X(3) @ qml.X(5) + qml.Y(3) @ qml.Y(5), -0.5j * x[2])
    qml.exp(qml.jordan_wigner(RAISING + RAISING.adjoint()), 0.3j)


def chain(x):
    ketjit.for_loop(0, 2, 1)(lambda i: qml.X(3 * i))()

    @ketjit.for_loop(0, 2 * (WIRES - 1), 1)
    def bond(k):
        i = k % (WIRES - 1)
        qml.IsingXX(0.5 * x[k], [i, i + 1])
        qml.IsingYY(0.5 * x[k], [i, i + 1])

    bond()


def trotter(x):
    qml.BasisState(FILLED, range(WIRES))
    bonds = [gate(i) @ gate(i + 2) for i in range(WIRES - 2) for gate in (qml.X, qml.Y, qml.Z)]
    qml.TrotterProduct(qml.dot([0.7, 0.7, 0.2] * (WIRES - 2), bonds), x[0], n=2, order=2)


def rotated(x):
    qml.BasisState(np.arange(WIRES) < 2, range(WIRES))
    qml.BasisRotation(range(5), x)


def shaped(template, *sizes, **options):
    make = lambda x: template(x, range(WIRES), init_state=FILLED, **options)  # noqa: E731
    return make, template.shape(*sizes)


SPINS, ELECTRONS = 15**2, math.comb(WIRES, 4)
TEMPLATES = {
    "UCCSD": (
        lambda x: qml.UCCSD(x, range(WIRES), S_WIRES, D_WIRES, FILLED),
        [len(S_WIRES) + len(D_WIRES)],
        SPINS,
    ),
    "AllSinglesDoubles": (
        lambda x: qml.AllSinglesDoubles(x, range(WIRES), FILLED, SINGLES, DOUBLES[::7]),
        [len(S_WIRES) + len(D_WIRES)],
        SPINS,
    ),
    "kUpCCGSD": (*shaped(qml.kUpCCGSD, 1, WIRES, 0), SPINS),
    "GateFabric": (*shaped(qml.GateFabric, 2, WIRES, include_pi=True), SPINS),
    "ParticleConservingU1": (*shaped(qml.ParticleConservingU1, 2, WIRES), ELECTRONS),
    "ParticleConservingU2": (*shaped(qml.ParticleConservingU2, 2, WIRES), ELECTRONS),
    "BasisRotation": (rotated, [5, 5], 10),
    "exponentials": (exponentials, [3], 16),
    "chain": (chain, [2 * (WIRES - 1)], None),
    "Trotter": (trotter, [1], SPINS),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_templates_run_in_their_sector(name):
    ansatz, shape, size = TEMPLATES[name]
    circuit = qnode(WIRES)(lambda x: (ansatz(x), qml.state())[1])
    x, compiled = uneven(*shape), qjit(circuit, simulator=None if size else "subspace")
    x = scipy.linalg.expm(x - x.T) if ansatz is rotated else x
    assert_same(compiled(x), circuit(x))
    if size:
        resources = compiled.resources(x)
        assert resources.simulator == "subspace"
        assert f" {size} amplitudes" in resources.reason


def test_the_evolution_under_a_hubbard_model_stays_in_its_sector():
    hubbard = qml.spin.fermi_hubbard("chain", [WIRES // 2 - 1], 0.7, 1.3)
    spins = RAISING + 0.4 * qml.FermiC(6) * qml.FermiA(2)

    @qnode(WIRES)
    def circuit(x):
        qml.BasisState(FILLED, range(WIRES))
        qml.evolve(hubbard, x[0] * x[1])
        qml.SingleExcitation(x[2], [3, 11])
        qml.ctrl(qml.adjoint(qml.exp(x[1] * qml.jordan_wigner(spins - spins.adjoint()))), 11)
        return qml.expval(ENERGY), qml.probs([7, 11])

    assert_two_orders(circuit, uneven(3))
    assert qjit(circuit).resources(uneven(3)).simulator == "subspace"


def test_the_spins_are_found_in_any_order_of_the_wires():
    order = np.random.default_rng(0).permutation(WIRES).tolist()

    @qnode(order)
    def circuit(x):
        qml.AllSinglesDoubles(x, range(WIRES), FILLED, [], DOUBLES)
        return qml.expval(ENERGY)

    x, compiled = uneven(len(DOUBLES)), qjit(circuit)
    assert compiled.resources(x).state_bytes == 8 * SPINS
    assert_same(compiled(x), circuit(x))


def test_excitations_stay_whole_on_the_dense_simulators():
    @qnode(7)
    def circuit(x):
        scramble(range(7))
        qml.FermionicSingleExcitation(x[0], [5, 0, 6, 2])
        qml.adjoint(qml.FermionicDoubleExcitation(x[1], [6, 3, 0], [1, 5, 4]))
        qml.ctrl(qml.FermionicSingleExcitation(x[2], [1, 6, 4]), 3)
        return qml.expval(qml.X(0) @ qml.Y(1) + qml.X(4) @ qml.Y(6) + qml.Y(2) @ qml.Z(5))

    x = uneven(3)
    expected = circuit(x), qml.grad(circuit)(qml.numpy.array(x))
    for simulator in "statevector", "density":
        assert_same(qjit(jax.value_and_grad(circuit), simulator=simulator)(x), expected)
    gates = qjit(circuit).resources(x).gates
    assert gates["FermionicSingleExcitation"] == gates["C(FermionicSingleExcitation)"] == 1


def test_an_export_decomposes_excitations():
    circuit = qnode(3)(lambda x: (qml.FermionicSingleExcitation(x, range(3)), qml.probs())[1])
    assert qjit(circuit).to_openqasm(0.3).count("rz(") == 2


@pytest.mark.parametrize(
    ("leave", "name"),
    [
        (lambda t: qml.RX(t, 1), "RX"),
        (lambda t: qml.X(0), "PauliX"),
        (lambda t: (qml.IsingXX(t, [1, 5]), qml.IsingYY(2 * t, [1, 5])), "IsingXX"),
        (lambda t: qml.QubitUnitary(qml.RX.compute_matrix(t), 1), "QubitUnitary"),
        (lambda t: qml.measure(1, reset=True), "reset"),
    ],
)
def test_one_gate_that_leaves_the_sector_is_named(leave, name):
    @qnode(WIRES)
    def circuit(x):
        qml.AllSinglesDoubles(np.ones(len(SINGLES)), range(WIRES), FILLED, SINGLES, [])
        leave(x)
        return qml.expval(ENERGY + qml.Y(1)), qml.probs()

    resources = qjit(circuit).resources(0.0)
    assert resources.simulator == "statevector"
    assert name in resources.reason and "test_subspace.py" in resources.reason
    with pytest.raises(ketjit.CompileError, match=f"test_subspace.py.*'subspace'.*{name}"):
        qjit(circuit, simulator="subspace")(0.0)


@pytest.mark.parametrize("observable", [qml.Z(3), qml.Y(3) @ qml.Y(4)], ids=["CNOT", "IsingYY"])
def test_the_light_cone_keeps_the_gates_that_conserve_only_together(observable):
    @qnode(6)
    def circuit(x):
        qml.ParticleConservingU2(x, range(6), init_state=np.arange(6) % 3 == 0)
        if len(observable.wires) > 1:
            qml.IsingXX(0.4, [3, 4])
            qml.IsingYY(0.4, [3, 4])
        return qml.expval(observable)

    x = uneven(2, 11)
    assert_same(qjit(circuit, simulator="subspace")(x), circuit(x))


def test_a_small_circuit_stays_dense():
    circuit = qnode(4)(lambda x: (qml.X(0), qml.SingleExcitation(x, [0, 3]), qml.state())[2])
    assert qjit(circuit).resources(0.3).simulator == "statevector"


def test_shots_in_any_basis_follow_the_exact_results():
    def circuit(x):
        qml.BasisState(np.array([1, 0, 1, 0, 0, 1]), range(6))
        every_gate(x, 6)
        words = ["XX", "IYX", "XYZYX", "ZIIZ", "IIIIIX", "XYXYXY"]
        means = [qml.expval(qml.pauli.string_to_pauli_word(word)) for word in words]
        return means, qml.probs([5, 0, 2]), qml.probs(op=qml.X(1) @ qml.Y(4) @ qml.Z(0))

    sampled = qjit(qnode(6, shots=200_000)(circuit), simulator="subspace", seed=1)
    assert_same(sampled(uneven(3)), qnode(6)(circuit)(uneven(3)), 0.01)


def test_a_hundred_wires_with_two_particles_equal_free_fermions():
    wires, angles = 100, uneven(3, 99)

    @qnode(wires)
    def circuit(x, filled):
        qml.BasisState(filled, range(wires))
        for layer in x:
            for wire in range(wires - 1):
                qml.SingleExcitation(layer[wire], [wire, wire + 1])
        return [qml.expval(qml.Z(wire)) for wire in (0, 64, 70, 99)]

    orbitals = np.eye(wires)[:, [62, 69]]
    for layer in angles:
        for wire, angle in enumerate(layer):
            orbitals[wire : wire + 2] = (
                qml.RY.compute_matrix(-angle).real @ orbitals[wire : wire + 2]
            )
    found = qjit(circuit)(angles, np.isin(np.arange(wires), [62, 69]).astype(int))
    assert_same(np.array(found), 1 - 2 * (orbitals**2).sum(1)[[0, 64, 70, 99]])


def test_threads_and_blocks_give_the_dense_result():
    @qnode(20)
    def circuit(x):
        qml.BasisState(np.arange(20) % 2, range(20))
        for k in range(40):
            qml.IsingXY(x[k], [k % 20, (k + 1 + k // 20 * 8) % 20])
        return qml.expval(qml.X(0) @ qml.Y(19) + qml.prod(*map(qml.X, range(5, 11))) + qml.Z(3))

    fn, x = jax.value_and_grad(circuit), uneven(40)
    assert_same(qjit(fn, simulator="subspace")(x), qjit(fn, simulator="statevector")(x))


def test_a_sector_that_does_not_fit_is_refused_with_its_size():
    @qnode(48)
    def circuit(x):
        qml.BasisState(np.arange(48) % 2, range(48))
        for wire in range(47):
            qml.SingleExcitation(x, [wire, wire + 1])
        return qml.expval(qml.Z(47))

    with pytest.raises(Exception, match=f"sector of {math.comb(48, 24)} amplitudes needs"):
        qjit(circuit)(0.3)
