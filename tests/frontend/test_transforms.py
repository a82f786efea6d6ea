"""PennyLane's transforms on a QNode."""

from functools import partial

import jax
import jax.numpy as jnp
import pennylane as qml
import pytest

import ketjit
from ketjit import CompileError, qjit
from support import assert_compiles_faithfully, assert_same, qnode, uneven

X = jnp.array(uneven(3))


def looped(x, n=3):
    @ketjit.for_loop(0, n, 1)
    def loop(i):
        qml.RX(x[i], i)
        qml.CNOT([i, (i + 1) % 3])

    loop()
    qml.RY(x[0], 1)
    return qml.expval(x[1] * qml.X(1) + qml.Z(1) @ qml.Z(0)), qml.expval(qml.Y(2))


@qml.transform
def double_angles(tape):
    ops = [qml.RX(2 * op.data[0], op.wires) if op.name == "RX" else op for op in tape.operations]
    return [tape.copy(operations=ops)], lambda results: results[0]


@qml.transform
def with_and_without_a_flip(tape):
    flipped = tape.copy(operations=[qml.X(0), *tape.operations])
    return [tape, flipped], lambda results: tuple(a - b for a, b in zip(*results))


KEEP_THE_GATES = [
    qml.transforms.split_non_commuting,
    qml.transforms.split_to_single_terms,
    qml.transforms.cancel_inverses,
    qml.transforms.merge_rotations,
    qml.defer_measurements,
    partial(qml.transforms.decompose, gate_set={"RZ", "RY", "CNOT", "GlobalPhase"}),
    with_and_without_a_flip,
]
NOISE = qml.NoiseModel(
    {qml.noise.op_eq(qml.RX): qml.noise.partial_wires(qml.AmplitudeDamping, 0.2)}
)
ADD_NOISE = [
    partial(qml.add_noise, noise_model=NOISE),
    partial(qml.noise.insert, op=qml.BitFlip, op_args=0.1),
]


@pytest.mark.parametrize(
    "transform",
    [
        *KEEP_THE_GATES,
        *ADD_NOISE,
        double_angles,
        partial(qml.map_wires, wire_map={0: 2, 2: 0}),
        partial(
            qml.noise.mitigate_with_zne,
            scale_factors=[1, 3],
            folding=qml.noise.fold_global,
            extrapolate=qml.noise.richardson_extrapolate,
        ),
    ],
)
def test_transform_of_a_circuit_with_a_loop(transform):
    circuit = transform(qnode(3, "default.mixed")(looped))
    assert_compiles_faithfully(circuit, X)
    assert_compiles_faithfully(jax.jacrev(circuit), X)


@pytest.mark.parametrize("transform", KEEP_THE_GATES)
def test_transform_of_a_circuit_with_a_loop_of_unknown_length(transform):
    assert_compiles_faithfully(transform(qnode()(looped)), X, 2)


@pytest.mark.parametrize("transform", ADD_NOISE)
def test_noise_reaches_the_gates_of_a_branch(transform):
    @transform
    @qnode(2, "default.mixed")
    def circuit(x):
        qml.RX(x, 0)
        ketjit.cond(x > 0)(lambda: [qml.RX(x, 1), qml.CNOT([1, 0])])()
        return qml.probs()

    assert_compiles_faithfully(circuit, 0.7)


@pytest.mark.parametrize("transform", [double_angles, *ADD_NOISE])
def test_a_transform_that_would_miss_gates_is_refused(transform):
    with pytest.raises(CompileError, match="the transform"):
        qjit(transform(qnode(3, "default.mixed")(looped)))(X, 2)


def test_transform_of_a_function_inside_a_circuit():
    @qnode()
    def circuit(x):
        double_angles(ketjit.for_loop(0, 3, 1)(lambda i: qml.RX(x[i], i)))()
        return qml.probs()

    assert_compiles_faithfully(circuit, X)


def test_batch_params():
    @partial(qml.batch_params, all_operations=True)
    @qnode(1)
    def circuit(x):
        qml.RX(x, 0)
        return qml.expval(qml.Z(0))

    assert_same(qjit(circuit)(X), jnp.cos(X))


def test_transforms_that_differentiate():
    @qnode(3)
    def circuit(x):
        qml.RX(2 * x[0], 0)
        qml.CNOT([0, 1])
        qml.RY(x[1] * x[2], 1)
        return qml.expval(qml.Z(1))

    a, b = 2 * X[0], X[1] * X[2]
    shifted = qjit(qml.gradients.param_shift(circuit, hybrid=False))(X)
    assert_same(shifted, (-jnp.sin(a) * jnp.cos(b), -jnp.cos(a) * jnp.sin(b)))
    assert_same(qjit(qml.metric_tensor(circuit, hybrid=False))(X), jnp.eye(2) / 4)
    assert_same(qjit(qml.gradients.param_shift(circuit))(X), jax.grad(circuit)(X))


def fubini_study(circuit, x, *rest):
    state = qnode(3)(lambda x: (circuit(x, *rest), qml.state())[1])
    psi, slopes = state(x), jax.jacfwd(state)(x)
    overlaps = psi.conj() @ slopes
    return (slopes.conj().T @ slopes - jnp.outer(overlaps.conj(), overlaps)).real


def ansatz(x, feature):
    qml.RY(feature, 0)
    ketjit.for_loop(0, 2, 1)(lambda i: qml.RX(2 * x[i] * feature, i))()
    qml.CNOT([0, 1])
    qml.Rot(x[1] * x[2], 0.3, x[0], 1)


def test_the_metric_tensor_is_by_the_first_argument():
    circuit = qnode(3)(lambda x, feature: (ansatz(x, feature), qml.expval(qml.Z(1)))[1])
    expected = fubini_study(ansatz, X, 0.7)
    assert_same(qjit(qml.metric_tensor(circuit, aux_wire=2))(X, 0.7), expected)
    assert_same(qjit(lambda: qml.metric_tensor(circuit, aux_wire=2)(X, 0.7))(), expected)
    assert_same(qjit(qml.adjoint_metric_tensor(circuit))(X, 0.7), expected)
    by_both = qjit(qml.gradients.param_shift(circuit, argnums=[0, 1]))(X, 0.7)
    assert_same(by_both, jax.grad(circuit, (0, 1))(X, 0.7))


def test_natural_gradient_descent():
    @qnode(1)
    def energy(x):
        qml.RY(3 * x[0], 0)
        return qml.expval(qml.Z(0))

    optimizer, x = qml.QNGOptimizerQJIT(0.1), X[:1]
    stepped = qjit(lambda x: optimizer.step(energy, x, optimizer.init(x))[0])(x)
    assert_same(stepped, x + 0.1 * 3 * jnp.sin(3 * x) / (9 / 4))


@pytest.mark.parametrize("builtin", [True, False])
def test_the_transforms_of_a_device_see_the_gates_that_pennylane_shows_them(builtin):
    model = qml.NoiseModel({qml.noise.op_eq(qml.RX): qml.noise.partial_wires(qml.BitFlip, 0.1)})
    noisy = qml.add_noise(qml.device("default.mixed", wires=3), model)

    @qml.qnode(qml.noise.insert(noisy, qml.AmplitudeDamping, 0.05))
    def circuit(x):
        qml.AngleEmbedding(x, range(3))
        qml.Hadamard(0), qml.Hadamard(0)
        qml.Rot(*x, 1)
        return qml.expval(qml.Z(0) + qml.Z(1))

    assert_compiles_faithfully(jax.value_and_grad(circuit), X, builtin_devices=builtin)
