"""Operators and transforms whose formulas in PennyLane are singular at ordinary points."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import scipy.linalg
from jax.scipy.linalg import expm

import ketjit
from ketjit import CompileError, grad, qjit
from support import (
    assert_compiles_faithfully,
    assert_derivatives,
    assert_same,
    differences,
    qnode,
    scramble,
    uneven,
    with_two_derivatives,
)

MIXED = qml.X(0) @ qml.Y(1) + 0.7 * qml.Z(0) + 0.4 * qml.X(1)


def turn(t):
    numbers = jnp if isinstance(t, jax.Array) else np
    return numbers.array([[numbers.cos(t), -numbers.sin(t)], [numbers.sin(t), numbers.cos(t)]])


def scrambled(apply, wires=2, **options):
    @qnode(wires, **options)
    def circuit(t):
        scramble(range(wires))
        apply(t)
        return qml.expval(MIXED)

    return circuit


def check(circuit, *points, **options):
    compiled = with_two_derivatives(circuit, **options)
    for point in points:
        assert_derivatives(compiled(point), lambda t, point=point: circuit(point + t))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("built_in", [True, False])
def test_a_real_orbital_rotation(sign, built_in):
    lift = np.eye(3)[:, :2]

    def apply(t):
        matrix = lift @ turn(t) @ lift.T + np.diag([0, 0, sign])
        qml.BasisRotation([1, 0, 2], matrix[::-1])

    check(scrambled(apply, 3), 0.0, np.pi / 2, 0.7, builtin_devices=built_in)


def test_a_complex_orbital_rotation_at_the_identity():
    generator = uneven(3, 3) * np.exp(1j * uneven(3, 3, seed=1))
    generator = generator - generator.conj().T
    hops = [generator[q, p] * qml.FermiC(p) * qml.FermiA(q) for p in range(3) for q in range(3)]
    exponent = qml.jordan_wigner(sum(hops[1:], hops[0]), ps=True).to_mat(range(3))
    exact = scrambled(lambda t: qml.QubitUnitary(scipy.linalg.expm(t * exponent), range(3)), 3)
    circuit = scrambled(lambda t: qml.BasisRotation(range(3), expm(t * generator)), 3)
    assert_derivatives(with_two_derivatives(circuit)(0.0), exact)


def test_a_real_orbital_rotation_that_a_transform_decomposes():
    circuit = scrambled(lambda t: qml.BasisRotation([0, 1], turn(t)), name="default.mixed")
    noise = {qml.noise.op_eq(qml.SingleExcitation): lambda op, **_: qml.PhaseFlip(0.0, 0)}
    assert_compiles_faithfully(qml.add_noise(circuit, qml.NoiseModel(noise)), 0.4, atol=1e-7)


def test_noise_at_the_end_leaves_an_orbital_rotation_its_derivatives():
    circuit = scrambled(lambda t: qml.BasisRotation([0, 1], turn(t)), name="default.mixed")
    check(qml.noise.insert(circuit, qml.BitFlip, 0.1, position="end"), 0.0)


def embed(x):
    qml.AmplitudeEmbedding(x, range(3), pad_with=0.0)


DATA = [[0.1, -0.5, 0.3, 0.2, 0.4], [0.6, 0, 0, 0, -0.8], [1.0, 0, 0, 0, 0]]


@pytest.mark.parametrize("direction", [uneven(5) - 1, uneven(5) * np.exp(1j * np.arange(5))])
@pytest.mark.parametrize("traced_length", [False, True])
def test_amplitudes_with_zeros_in_a_loop(direction, traced_length):
    @qnode(3)
    def circuit(t, x, n):
        ketjit.for_loop(0, n if traced_length else 1, 1)(lambda i: embed(x + t * direction))()
        return qml.expval(MIXED + qml.X(2))

    compiled = with_two_derivatives(circuit)
    for x in map(np.array, DATA):
        assert_derivatives(compiled(0.0, x, 1), lambda t, x=x: circuit(t, x, 1))


def test_a_kernel_of_sparse_data():
    @qnode(3)
    def overlaps(x):
        embed(uneven(7))
        qml.adjoint(embed)(x)
        return qml.probs()

    kernel = qjit(grad(lambda x: overlaps(x)[0]))
    exact = jax.grad(lambda x: (x @ uneven(7)[:5]) ** 2 / (x @ x) / (uneven(7) @ uneven(7)))
    for x in map(np.array, DATA):
        assert_same(kernel(x), exact(x))
    others = qjit(grad(lambda x: overlaps(x)[1]))
    x, direction = np.array(DATA[0]), uneven(5)
    slope, _ = differences(lambda t: overlaps(x + t * direction)[1])
    assert_same(others(x) @ direction, slope, 1e-8)
    with pytest.raises(RuntimeError, match=r"test_formulas.py:\d+: StatePrep .* amplitude is zero"):
        others(np.array(DATA[1]))


@pytest.mark.parametrize(
    "pad",
    [
        lambda x: jnp.pad(x, (0, 3)),
        lambda x: jnp.zeros(8).at[:5].set(x),
        lambda x: 2 * jnp.zeros(8).at[np.array([0, 7, 2, -3, 4])].add(x),
        lambda x: jnp.append(x, x[2:]) * (np.arange(8) < 5),
    ],
)
def test_padding_of_the_users_own_never_counts_as_a_zero(pad):
    @qnode(3)
    def circuit(t, as_array=jnp.asarray):
        scramble(range(3))
        padded = as_array(pad(t + np.array(DATA[0])))
        qml.adjoint(qml.AmplitudeEmbedding)(padded, range(3), normalize=True)
        return qml.expval(MIXED)

    slope, _ = differences(lambda t: circuit(t, np.asarray))
    assert_same(qjit(grad(circuit))(0.0), slope, 1e-8)


def test_a_multiplexed_preparation_with_zeros():
    @qnode(2)
    def circuit(t, scrambles):
        ketjit.cond(scrambles)(scramble)(range(2))
        qml.MultiplexerStatePreparation(
            np.kron([0.6, 0.8j], [1, 0]) * turn(t)[0, 0] + np.eye(4)[1] * turn(t)[1, 0], [0, 1]
        )
        return qml.expval(MIXED)

    compiled = with_two_derivatives(circuit)
    for point, flag in [(0.0, False), (0.4, False), (0.4, True)]:
        assert_derivatives(compiled(point, flag), lambda t, x=point, f=flag: circuit(x + t, f))


def test_padding_has_a_gradient_with_shots():
    def circuit(x):
        qml.H(0)
        embed(x)
        return qml.expval(qml.Z(0) + qml.X(2))

    x, direction = np.array(DATA[0]), uneven(5)
    slope, _ = differences(lambda t: qnode()(circuit)(x + t * direction))
    sampled = qjit(grad(qnode(shots=10**6)(circuit)), seed=1)
    assert_same(sampled(x) @ direction, slope, 0.05)
    with pytest.raises(RuntimeError, match="amplitude is zero"):
        sampled(np.array(DATA[1]))


@pytest.mark.parametrize("dtype", [float, complex])
def test_zeros_cannot_be_normalised(dtype):
    with pytest.raises(RuntimeError, match="AmplitudeEmbedding cannot normalise"):
        qjit(qnode()(lambda x: (embed(x), qml.probs())[1]))(np.zeros(5, dtype))


@qnode(2)
def encoded(t, start, slope, bend):
    """The path of the matrix is data, so that all paths of one dtype share a compilation."""
    scramble(range(2))
    qml.BlockEncode(start + t * slope + t**2 * bend, [1, 0])
    return qml.expval(MIXED)


ENCODED_ORDERS, ENCODED_SLOPE = with_two_derivatives(encoded), qjit(grad(encoded))
ZEROS = np.zeros((2, 2))


def check_encoding(start, slope, bend=ZEROS):
    path = start, slope, bend
    assert_derivatives(ENCODED_ORDERS(0.0, *path), lambda t: encoded(t, *path))


def test_a_block_encoding_with_equal_singular_values():
    direction = uneven(2, 2) * np.exp(1j * uneven(2, 2, seed=1)) / 4
    check_encoding(0.5 * np.eye(2), direction)
    check_encoding(ZEROS, direction)


def test_a_block_encoding_with_a_singular_value_of_one():
    start = np.diag([0.3, 1])
    with pytest.raises(RuntimeError, match=r"test_formulas.py:\d+: BlockEncode has no derivative"):
        ENCODED_SLOPE(0.0, start, np.diag([0.0, -1]), ZEROS)
    check_encoding(start, np.diag([1.0, 0]))


def test_a_block_encoding_whose_divisor_has_a_kink():
    one, quarter = np.eye(2), np.array([[0.0, -1], [1, 0]])
    check_encoding(2 * one, one + 2 * quarter, quarter - one)  # (2 + t) * turn(t), to second order.
    check_encoding(uneven(2, 2), turn(0.3))
    tied = 2 * one, uneven(2, 2), ZEROS
    left, right = (differences(lambda t: encoded(t, *tied), side=side)[0] for side in (-1, 1))
    assert abs(left - right) > 0.01
    with pytest.raises(RuntimeError, match=r"test_formulas.py:\d+: BlockEncode .* has a kink"):
        ENCODED_SLOPE(0.0, *tied)


BASES = {
    "PhaseShift": lambda x: qml.PhaseShift(x, 0),
    "CRX": lambda x: qml.CRX(x, [1, 0]),
    "PauliRot": lambda x: qml.PauliRot(x, "XY", [0, 1]),
    "Controlled": lambda x: qml.ctrl(qml.U1(x, 0), 1, [0]),
    "Adjoint": lambda x: qml.adjoint(qml.RY(x, 0)),
    "Rot": lambda x: qml.Rot(x, 0.5 * x, -2 * x, 1),
    "Evolution": lambda x: qml.evolve(qml.X(0) @ qml.X(1) + 0.3 * qml.Z(0), x),
    "Pow": lambda x: qml.pow(qml.RZ(x, 0), 1.5),
    "Prod": lambda x: qml.RX(x, 0) @ qml.IsingZZ(x, [0, 1]),
}


@pytest.mark.parametrize("name", BASES)
def test_a_fractional_power_is_that_of_the_matrix(name):
    check(scrambled(lambda x: qml.pow(BASES[name](x), 0.3)), 0.0, 0.6, 4.0, -7.1)


def test_a_traced_exponent_of_a_traced_base():
    check(scrambled(lambda x: qml.pow(qml.Rot(x, 1.0, x, 0), x)), 0.0, 2.5)
    check(scrambled(lambda x: qml.pow(qml.PhaseShift(x, 0), x)), 0.0, 4.0)
    check(scrambled(lambda x: qml.pow(qml.SWAP([0, 1]), x)), 0.0, 0.5)


def test_a_traced_integer_power_has_no_cut():
    circuit = qnode(2)(
        lambda t, n: (scramble(range(2)), qml.pow(qml.PSWAP(t, [0, 1]), n), qml.expval(MIXED))[2]
    )
    compiled = with_two_derivatives(circuit)
    for n in (3, 0, -2):
        assert_derivatives(compiled(0.0, n), lambda t, n=n: circuit(t, n))


@pytest.mark.parametrize("outer", [lambda op: op, qml.adjoint, lambda op: qml.ctrl(op, 1)])
def test_a_power_of_a_power_keeps_its_shift_rule(outer):
    circuit = scrambled(lambda x: qml.pow(outer(qml.pow(qml.RX(x, 0), 2)), 0.5))
    slope = qjit(grad(circuit), builtin_devices=False)
    for x in (0.4, 4.0):
        assert_same(slope(x), differences(lambda t, x=x: circuit(x + t))[0], 1e-8)


@pytest.mark.parametrize(
    "make", [qml.RX, lambda x, w: qml.QubitUnitary(qml.RX.compute_matrix(x), w)]
)
def test_the_root_of_a_full_turn_is_unitary(make):
    root = lambda: qml.pow(make(2 * np.pi, 0), 0.5)  # noqa: E731
    once, twice = (
        qjit(qnode(1)(lambda n=n: ([root() for _ in range(n)], qml.state())[1]))() for n in (1, 2)
    )
    assert_same((np.linalg.norm(once), twice), (1.0, np.array([-1, 0])))


def test_a_root_keeps_its_shift_rule_and_has_no_derivative_on_its_cut():
    circuit = scrambled(lambda x: qml.pow(qml.PhaseShift(x, 0), 0.5), name="reference.qubit")
    exact = scrambled(lambda x: qml.pow(qml.PhaseShift(x, 0), 0.5))
    slope = qjit(grad(circuit))
    assert_same(slope(4.0), differences(lambda t: exact(4 + t))[0], 1e-8)
    assert_same(qjit(circuit)(np.pi), exact(np.pi))
    with pytest.raises(RuntimeError, match=r"test_formulas.py:\d+: the fractional power"):
        slope(np.pi)


def test_a_long_evolution_under_a_traced_hamiltonian():
    @qnode(1)
    def circuit(t, c):
        qml.evolve(qml.X(0) + c * qml.Z(0), t)
        return qml.expval(qml.Z(0))

    def exact(t, c):
        return 1 - 2 * jnp.sin(t * jnp.sqrt(1 + c**2)) ** 2 / (1 + c**2)

    both = qjit(lambda *x: [jax.value_and_grad(f, (0, 1))(*x) for f in (circuit, exact)])
    for time in (0.0, 1e3, 1e7):
        np.testing.assert_allclose(*map(jax.tree.leaves, both(time, 0.7)), 1e-6, 1e-7)


def fusable(t):
    qml.QubitUnitary(turn(t) + 0j, 0)
    qml.Rot(t, 2 * t, -t, 1), qml.Rot(0.0, t, t, 1)
    qml.RX(t, 0), qml.RY(t, 0)
    qml.QubitUnitary(qml.IsingXY.compute_matrix(t), [0, 1])


OPTIMISATIONS = [
    qml.transforms.merge_rotations,
    qml.transforms.single_qubit_fusion,
    qml.transforms.unitary_to_rot,
    qml.compile,
    partial(qml.compile, basis_set=["RZ", "RY", "CNOT", "GlobalPhase"]),
    partial(qml.decompose, gate_set={"RZ", "RY", "RX", "CNOT", "GlobalPhase"}),
]


@pytest.mark.parametrize("transform", OPTIMISATIONS)
def test_an_optimisation_keeps_the_derivatives(transform):
    plain = scrambled(fusable)
    compiled = with_two_derivatives(transform(plain))
    for point in (0.0, 0.4):
        assert_derivatives(compiled(point), lambda t, point=point: plain(point + t))


@pytest.mark.parametrize("transform", OPTIMISATIONS[:3])
def test_an_optimisation_that_noise_sees_is_right_or_named(transform):
    def apply(t):
        qml.QubitUnitary(qml.Rot.compute_matrix(t, 2 * t, -t), 0)
        qml.CZ([0, 1]), qml.Rot(t, t, 0.0, 1), qml.Rot(t, 2 * t, t, 1)

    noisy = qml.noise.insert(transform(scrambled(apply, name="default.mixed")), qml.BitFlip, 0.02)
    slope = qjit(grad(noisy))
    assert_same(slope(0.4), differences(lambda t: noisy(0.4 + t))[0], 1e-7)
    with pytest.raises(RuntimeError, match=r"test_formulas.py:\d+: the formula of the transform"):
        slope(0.0)


@pytest.mark.parametrize("x", [1.3e-10, 0.0])
@pytest.mark.parametrize("h", [None, 1e-7])
def test_differences_notice_a_step_that_dwarfs_the_parameter(x, h):
    circuit = qnode(1)(lambda s: (qml.RX(np.pi * 1e10 * s, 0), qml.expval(qml.Y(0)))[1])
    with pytest.raises(RuntimeError, match="step that is too coarse"):
        qjit(grad(circuit, method="fd", h=h))(x)


def test_differences_notice_small_units_a_lost_step_and_a_logarithm():
    with pytest.raises(RuntimeError, match="too coarse"):
        qjit(grad(lambda s: 1e-24 * jnp.sin(1e10 * s), method="fd"))(1e-10)
    with pytest.raises(RuntimeError, match="lost in rounding"):
        qjit(grad(jnp.sin, method="fd", h=1e-7))(1e12)
    entropy = qnode(1, "default.mixed")(lambda p: (qml.BitFlip(p, 0), qml.vn_entropy(0))[1])
    with pytest.raises(RuntimeError, match="too coarse"):
        qjit(grad(entropy, method="fd"))(0.0)
    with pytest.raises((RuntimeError, CompileError), match="step"):
        qjit(ketjit.hessian(lambda s: jnp.cos(1e8 * s), method="fd"))(0.3e-8)


def test_differences_widen_a_step_that_the_function_would_lose():
    @qnode(1)
    def circuit(x):
        qml.RX(0.5 + 1e-12 * x[0], 0), qml.RX(x[1] + 0.1, 0), qml.RX(1e-12 * x[2], 0)
        return qml.expval(qml.Z(0))

    x, expected = np.array([1.0, 0.2, 0.0]), -np.sin(0.8) * np.array([1e-12, 1])
    np.testing.assert_allclose(qjit(grad(circuit, method="fd"))(x)[:2], expected, 1e-6)
    along = qjit(lambda x: ketjit.jvp(circuit, [x], [np.eye(3)[0]], method="fd")[1])
    np.testing.assert_allclose(along(x), expected[0], 1e-6)
    nested = qjit(grad(qjit(circuit), method="fd"))
    np.testing.assert_allclose(nested(x)[:2], expected, 1e-6)


def test_differences_accept_flat_points_and_a_step_that_suits():
    assert_same(qjit(grad(lambda x: x**3, method="fd"))(0.0), 0.0, 1e-9)
    assert_same(qjit(grad(lambda x: jnp.cos(100 * x), method="fd"))(np.pi / 100), 0.0, 1e-6)
    assert_same(qjit(grad(jnp.sin, method="fd", h=0.5))(0.0), np.sin(0.5) / 0.5)
    found = qjit(grad(lambda s: jnp.sin(1e10 * s), method="fd", h=1e-13))
    np.testing.assert_allclose(found(1e-10), 1e10 * np.cos(1), 1e-6)


@pytest.mark.parametrize("method", ["finite-diff", "parameter-shift"])
def test_a_shift_is_not_lost_beside_a_large_angle(method):
    circuit = qnode(1, diff_method=method)(lambda x: (qml.RX(x, 0), qml.expval(qml.Z(0)))[1])
    assert_same(qjit(grad(circuit))(1e17), -np.sin(1e17), 1e-7)
