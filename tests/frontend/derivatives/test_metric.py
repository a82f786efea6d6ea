"""The metric tensor, against differences of uncompiled states and against PennyLane's own."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from jax.flatten_util import ravel_pytree

import ketjit
from ketjit import qjit
from ketjit._staging import metric
from support import assert_same, qnode, uneven
from support.random_programs import RandomProgram, seeds


def by_differences(state, x, step=1e-5):
    flat, unravel = ravel_pytree(x)
    at = lambda shift: np.asarray(state(jax.tree.map(np.asarray, unravel(flat + shift))))  # noqa: E731
    slopes = np.array([at(move) - at(-move) for move in step * np.eye(len(flat))]) / (2 * step)
    overlaps = slopes @ at(0).conj()
    return (slopes @ slopes.conj().T - np.outer(overlaps, overlaps.conj())).real


def pair(ansatz, wires, **options):
    energy = qnode(wires, **options)(lambda *a: (ansatz(*a), qml.expval(qml.Z(0)))[1])
    return energy, qnode(wires)(lambda *a: (ansatz(*a), qml.state())[1])


def natively(fn, *args, **options):
    compiled = qjit(fn, **options)
    result = compiled(*args)
    assert "@ketjit_metric" in compiled.mlir_opt
    return result


def layers(x):
    @ketjit.for_loop(0, len(x), 1)
    def layer(k):
        for wire in range(3):
            qml.Rot(*x[k, wire], wire)
        qml.CRX(0.4, [0, 1])
        qml.CNOT([1, 2])

    layer()


@pytest.mark.parametrize("seed", seeds(3))
def test_random_programs(seed):
    program = RandomProgram(700 + seed, measurements=False, control_flow=seed % 3 > 0, length=7)
    found = qjit(ketjit.metric_tensor(program.compiled("energy")))(program.x, program.n)
    assert_same(found, by_differences(program.reference("state"), program.x), 1e-7)


def test_it_has_the_structure_of_a_hessian_for_any_gates():
    def ansatz(tree, fixed, angle):
        qml.StatePrep(tree["state"] / jnp.linalg.norm(tree["state"]), [0, 1])
        qml.QubitUnitary(qml.Rot.compute_matrix(angle, fixed, tree["pair"][0]), 2)
        qml.ctrl(qml.GlobalPhase(tree["pair"][1]), 0)
        qml.DoubleExcitationPlus(angle**2, range(4))

    energy, state = pair(ansatz, 4, diff_method="parameter-shift", shots=10)
    tree = {"state": uneven(4), "pair": uneven(2, seed=1)}
    found = natively(ketjit.metric_tensor(energy, argnums=(2, 0)), tree, 0.3, 0.8)
    expected = by_differences(lambda x: state(x[1], 0.3, x[0]), (0.8, tree))
    assert_same(found[0][0], expected[0, 0], 1e-8)
    assert_same(found[1]["pair"][1]["state"], expected[1:3, 3:], 1e-8)
    assert_same(found[1]["state"][0], expected[3:, 0], 1e-8)


@pytest.mark.parametrize(("precision", "budget"), [("double", 0), ("single", metric.BUDGET)])
def test_any_budget_and_precision_in_a_batch(precision, budget, monkeypatch):
    monkeypatch.setattr(metric, "BUDGET", budget)
    (energy, state), xs = pair(layers, 3), np.stack([uneven(6, 3, 3), np.zeros((6, 3, 3))])
    found = natively(jax.vmap(ketjit.metric_tensor(energy)), xs, precision=precision)
    expected = np.array([by_differences(qjit(state), x) for x in xs])
    assert_same(found.reshape(2, 54, 54), expected, 1e-5 if budget else 1e-8)


def test_more_arguments_than_gates_and_a_derivative():
    def ansatz(x):
        qml.RY(x[:3].sum(), 0)
        qml.CRX(x[3] * x[4], [0, 1])

    (energy, state), x = pair(ansatz, 2), uneven(5)
    tensor = ketjit.metric_tensor(energy)
    assert_same(natively(tensor, x), by_differences(state, x), 1e-8)
    closed_form = lambda x: x[4] ** 2 * jnp.sin(x[:3].sum() / 2) ** 2 / 4  # noqa: E731
    assert_same(qjit(jax.grad(lambda x: tensor(x)[3, 3]))(x), jax.grad(closed_form)(x))


@pytest.mark.parametrize("is_complex", [False, True])
def test_in_a_sector(is_complex):
    def ansatz(x):
        qml.GateFabric(x[:2], range(8), init_state=qml.qchem.hf_state(4, 8))
        qml.IsingXY(x[2, 0, 0], [3, 4]) if is_complex else None

    (energy, state), x = pair(ansatz, 8), uneven(3, 3, 2)
    found = natively(ketjit.metric_tensor(energy), x, simulator="subspace")
    assert_same(found.reshape(18, 18), by_differences(qjit(state), x), 1e-8)


def test_postselection_normalises_the_state():
    def ansatz(x):
        qml.RY(x[0], 0)
        qml.CRY(x[1], [0, 1])
        qml.measure(1, postselect=0)

    (energy, state), x = pair(ansatz, 2), uneven(2)
    assert_same(qjit(ketjit.metric_tensor(energy))(x), by_differences(qjit(state), x), 1e-8)


def test_so_does_a_matrix_that_is_not_unitary():
    def ansatz(x):
        qml.RY(x[0], 0)
        qml.exp(qml.Z(0), x[1])
        qml.RZ(x[1], 0)
        qml.exp(qml.X(0), 0.5)

    (energy, state), x = pair(ansatz, 1), uneven(2)
    expected = by_differences(lambda x: (psi := state(x)) / np.linalg.norm(psi), x)
    tensor = ketjit.metric_tensor(energy)
    both = lambda x: (tensor(x), jax.jvp(tensor, [x], [x])[0])  # noqa: E731
    assert_same(natively(both, x), (expected, expected), 1e-8)


def shallow(x):
    for wire in range(3):
        qml.RY(0.3 + wire, wire)
    qml.CNOT([0, 1])
    qml.Rot(x[0], 2 * x[1], 0.3, 0)
    qml.RX(x[2], 1)
    qml.CNOT([1, 2])
    qml.RY(x[0] * x[3], 2)
    qml.IsingXX(x[3], [0, 1])


@pytest.mark.parametrize(
    "options",
    [{}, {"approx": "diag"}, {"approx": "block-diag"}, {"approx": "block-diag", "hybrid": False}],
    ids=str,
)
def test_the_transform_of_pennylane_needs_no_spare_wire(options):
    x = uneven(4)
    expected = qml.metric_tensor(pair(shallow, 4)[0], **options)(qml.numpy.array(x))
    assert_same(natively(qml.metric_tensor(pair(shallow, 3)[0], **options), x), np.array(expected))


@pytest.mark.parametrize("name", ["default.qubit", "lightning.qubit", "default.mixed"])
def test_the_fisher_information_and_the_optimiser_use_it(name):
    (energy, state), x = pair(shallow, 3, name=name), uneven(4)
    tensor, optimizer = by_differences(state, x), qml.QNGOptimizerQJIT(0.1, approx=None, lam=0.2)

    def all_three(x):
        stepped, _ = optimizer.step(energy, x, optimizer.init(x))
        return (
            qml.gradients.quantum_fisher(energy)(x),
            qml.adjoint_metric_tensor(energy)(x),
            stepped,
        )

    step = 0.1 * np.linalg.solve(tensor + 0.2 * np.eye(4), qjit(jax.grad(energy))(x))
    assert_same(natively(all_three, x), (4 * tensor, tensor, x - step), 1e-8)


def projected_generators(x):
    qml.RY(x[0], 0)
    qml.RX(x[1], 1)
    qml.CNOT([0, 1])
    qml.PhaseShift(x[2], 1)
    qml.RX(x[3], 0)
    qml.CRY(2 * x[4], [0, 1])
    qml.ControlledPhaseShift(x[1], [1, 0])
    return qml.expval(qml.Z(1))


@pytest.mark.parametrize(
    ("transform", "options"),
    [
        (qml.metric_tensor, {}),
        (qml.metric_tensor, {"approx": "block-diag"}),
        (qml.metric_tensor, {"argnum": [2, 4], "hybrid": False}),
        (qml.gradients.quantum_fisher, {"approx": "diag"}),
    ],
)
def test_a_measured_metric_is_that_of_the_state(transform, options):
    x, device = uneven(5), qml.device("default.qubit", wires=3, seed=0)
    exact = qjit(transform(qml.QNode(projected_generators, device), **options))(x)
    sampled = qjit(transform(qml.QNode(projected_generators, device, shots=10**6), **options))(x)
    assert_same(sampled, exact, atol=0.004 * np.abs(exact).max() / 0.25)
    assert np.abs(sampled - exact).max() > 1e-9


def test_what_has_no_metric_is_refused():
    noisy = pair(lambda x: (qml.RX(x, 0), qml.BitFlip(0.1, 0)), 1, name="default.mixed")[0]
    measured = pair(lambda x: (qml.RX(x, 0), qml.measure(0)), 1)[0]
    for circuit, x, message in [
        (noisy, 0.3, "BitFlip|channel"),
        (measured, 0.3, "one random branch"),
        (pair(lambda x: qml.RX(x, 0), 1)[0], np.ones(2), "has a batch"),
        (pair(lambda x: qml.RX(x, 0), 1, name="default.tensor")[0], 0.3, "'mps' .* metric tensor"),
        (measured, 0.3j, "argument 0 is complex"),
    ]:
        with pytest.raises(ketjit.CompileError, match=message):
            qjit(ketjit.metric_tensor(circuit))(x)
    with pytest.raises(TypeError, match="expected a QNode"):
        ketjit.metric_tensor(np.sin)
