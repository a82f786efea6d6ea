"""Users' subclasses get their own methods, and nothing is told apart by its text."""

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from pennylane import measurements as mp

from ketjit import CompileError, grad, qjit
from support import assert_compiles_faithfully, assert_same, qnode, scramble


class Overshoot(qml.IsingXX):
    compute_matrix = staticmethod(lambda t: qml.IsingXX.compute_matrix(1.1 * t))


class WrongParts(qml.RX):
    compute_decomposition = staticmethod(lambda t, wires: [qml.RY(t, wires)])


class Both(qml.operation.Operation):
    num_params = 1
    compute_matrix = staticmethod(lambda t: qml.RX.compute_matrix(t))
    compute_decomposition = staticmethod(lambda t, wires: [qml.RX(2 * t, wires)])


class Word(qml.PauliRot):
    compute_matrix = staticmethod(lambda t, pauli_word: qml.IsingXY.compute_matrix(t))


class Transposed(qml.QubitUnitary):
    compute_matrix = staticmethod(lambda matrix: matrix.T)


class Leaky(qml.CRX):
    compute_matrix = staticmethod(lambda t: qml.CRY.compute_matrix(t))


class Renamed(qml.RY):
    pass


GATES = [
    lambda t: Overshoot(t, [0, 1]),
    lambda t: WrongParts(t, 0),
    lambda t: Both(t, 1),
    lambda t: Word(t, "XZ", [0, 1]),
    lambda t: Transposed(qml.RY.compute_matrix(t), 0),
    lambda t: Leaky(t, [1, 0]),
    lambda t: Renamed(t, 0),
    lambda t: qml.pow(Overshoot(t, [0, 1]), 3),
]


@pytest.mark.parametrize("make", GATES)
def test_a_gate_has_its_own_matrix(make):
    def circuit(t, apply=make):
        scramble(range(2))
        apply(t)
        return qml.state()

    def by_matrix(t):
        op = make(t)
        qml.QueuingManager.remove(op)
        qml.QubitUnitary(op.matrix(), op.wires)

    expected = qnode(2)(circuit)(0.7, by_matrix)
    assert_same(qjit(qnode(2)(circuit))(0.7), expected)
    assert_same(qjit(lambda: qnode(2)(circuit)(0.7))(), expected)


@pytest.mark.parametrize("builtin", [True, False])
@pytest.mark.parametrize("power", [lambda op: op, lambda op: qml.pow(op, 0.5) @ qml.I(2)])
def test_a_controlled_gate_keeps_its_matrix_on_a_traced_wire(power, builtin):
    def circuit(make):
        return qnode(3)(lambda t, w: (scramble(range(2)), power(make(t, [1, w])), qml.probs())[2])

    assert_same(qjit(circuit(Leaky), builtin_devices=builtin)(0.7, 0), circuit(qml.CRY)(0.7, 0))


def test_a_decomposition_that_fits_the_matrix_keeps_its_shift_rule():
    class Tilt(qml.operation.Operation):
        compute_matrix = staticmethod(lambda t: qml.PhaseShift.compute_matrix(t))
        compute_decomposition = staticmethod(lambda t, wires: [qml.RZ(t, wires)])

    circuit = qnode(1, shots=10**5)(lambda t: (qml.H(0), Tilt(t, 0), qml.expval(qml.X(0)))[2])
    assert_same(qjit(grad(circuit), seed=0)(0.7), -np.sin(0.7), 0.02)


def test_a_channel_and_a_preparation_have_their_own_methods():
    class Doubled(qml.BitFlip):
        compute_kraus_matrices = staticmethod(lambda p: qml.BitFlip.compute_kraus_matrices(2 * p))

    class Reversed(qml.StatePrep):
        def state_vector(self, wire_order=None):
            return super().state_vector(wire_order)[::-1]

    noisy = qnode(1, "default.mixed")(lambda p: (Doubled(p, 0), qml.probs())[1])
    assert_same(qjit(noisy)(0.1), np.array([0.8, 0.2]))
    assert_compiles_faithfully(
        qnode(1)(lambda x: (Reversed(x, 0), qml.state())[1]), np.array([0.6, 0.8])
    )


class Stretched(qml.PauliZ):
    compute_eigvals = staticmethod(lambda: np.array([2.0, -3.0]))


class Tilted(qml.PauliZ):
    compute_matrix = staticmethod(lambda: np.array([[1.0, 2], [2, 0]]))


@pytest.mark.parametrize(
    ("make", "matrix"), [(Stretched, np.diag([2.0, -3])), (Tilted, Tilted.compute_matrix())]
)
@pytest.mark.parametrize("shots", [None, 10**6])
def test_an_observable_has_its_own_methods(make, matrix, shots):
    def circuit(first):
        scramble(range(2))
        return qml.expval(first()), qml.var(first() @ qml.X(1)), qml.expval(first() + qml.Y(1))

    expected = qnode(2)(circuit)(lambda: qml.Hermitian(matrix, 0))
    found = qjit(lambda: qnode(2, shots=shots)(circuit)(lambda: make(0)), seed=0)()
    assert_same(found, expected, 0.03 if shots else 1e-10)


class Shifted(mp.ExpectationMP):
    def process_state(self, state, wire_order):
        return super().process_state(state, wire_order) + 5

    def process_samples(self, samples, wire_order, shot_range=None, bin_size=None):
        return super().process_samples(samples, wire_order) + 7


class FirstAmplitude(mp.StateMeasurement):
    def process_state(self, state, wire_order):
        return jnp.abs(state[0]) ** 2


def test_a_measurement_has_its_own_methods():
    def circuit(x):
        qml.RY(x, 0)
        return Shifted(qml.X(0)), qml.expval(qml.X(0))

    assert_compiles_faithfully(qnode(2)(circuit), 0.4)
    sampled = qjit(qnode(2, shots=10**4)(circuit), seed=0)(0.4)
    assert_same(sampled, (np.sin(0.4) + 7, np.sin(0.4)), 0.05)
    own = qnode(1)(lambda x: (qml.RY(x, 0), FirstAmplitude())[1])
    assert_same(qjit(grad(own))(0.4), -np.sin(0.4) / 2)


def test_a_measurement_that_cannot_be_honoured_is_refused():
    class InNumPy(mp.ProbabilityMP):
        def process_state(self, state, wire_order):
            return np.sort(np.abs(np.asarray(state)))

    for device, circuit, name in [
        ("default.qubit", lambda: InNumPy(wires=qml.wires.Wires(0)), "InNumPy"),
        ("default.qubit", lambda: (qml.H(0), qml.measure(0), Shifted(qml.Z(0)))[2], "Shifted"),
        ("default.mixed", lambda: Shifted(qml.Z(0)), "Shifted"),
    ]:
        with pytest.raises(CompileError, match=rf"test_own_classes.py:\d+: the measurement {name}"):
            qjit(qnode(1, device)(circuit))()


def hop(k):
    matrix = np.zeros((32, 32))
    matrix[10, k] = matrix[k, 10] = 1
    return qml.Hermitian(matrix, range(5))


@pytest.mark.parametrize("make", [hop, lambda k: hop(k) + 0.0 * qml.Z(0)])
def test_large_matrices_that_print_alike_are_told_apart(make):
    @qnode(5, shots=10_000)
    def circuit(x):
        qml.X(1), qml.X(3)
        qml.SingleExcitation(x, [2, 3])
        return qml.sample(make(12)), qml.sample(make(20))

    assert_same(np.mean(qjit(circuit, seed=0)(1.0), 1), np.array([np.sin(1), 0]), 0.05)


def test_equal_matrices_share_their_shots():
    matrix = np.array([[1.0, 2], [2, 0]])
    circuit = qnode(1, shots=50)(
        lambda: [qml.sample(qml.Hermitian(matrix.copy(), 0)) for _ in "ab"]
    )
    first, second = qjit(circuit, seed=0)()
    assert len(set(first.tolist())) == 2 and (first == second).all()


def test_print_options_change_no_noise():
    rates = qml.numpy.array([1e-4, 4e-4])

    @qnode(2, "default.mixed")
    def circuit():
        for wire in range(2):
            qml.BitFlip(rates[wire], wire)
        return qml.probs(0), qml.probs(1)

    with np.printoptions(precision=3, suppress=True):
        assert_same(np.array(qjit(circuit)())[:, 1], np.asarray(rates))


def test_a_wire_may_be_named_tracer():
    assert_compiles_faithfully(qnode(None)(lambda: (qml.X("Tracer"), qml.probs())[1]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: qml.X(0) @ qml.Y(0),
        lambda: (1 + 1j) * qml.Z(0),
        lambda: qml.H(0) @ qml.Z(0),
        lambda: qml.S(0),
        lambda: qml.Z(0) + 1j * qml.H(1),
    ],
)
@pytest.mark.parametrize("measure", [qml.expval, qml.var, qml.sample])
def test_an_observable_that_is_not_hermitian_is_refused(make, measure):
    circuit = qnode(2, shots=10 if measure is qml.sample else None)(lambda: measure(make()))
    with pytest.raises(CompileError, match=r"test_own_classes.py:\d+: .* is not Hermitian"):
        qjit(circuit)()


def test_a_hermitian_observable_may_have_parts_that_are_not():
    @qnode(2)
    def circuit(c):
        scramble(range(2))
        commutator = 1j * (qml.H(0) @ qml.Z(0)) - 1j * (qml.Z(0) @ qml.H(0))
        return qml.expval(commutator), qml.var(qml.X(0) @ qml.Y(0) * c)

    reference = qnode(2)(
        lambda: (scramble(range(2)), qml.expval(2**0.5 * qml.Y(0)), qml.var(qml.Z(0)))[1:]
    )
    compiled = qjit(circuit)
    assert_same(compiled(1j), reference())
    with pytest.raises(RuntimeError, match="is not Hermitian"):
        compiled(1 + 1j)


@pytest.mark.parametrize(
    ("circuit", "name"),
    [
        (lambda: (qml.TShift(0), qml.probs())[1], "TShift"),
        (lambda: (qml.adjoint(qml.TRX(0.3, 0)), qml.probs())[1], "TRX"),
        (lambda: (qml.QutritBasisState([1], 0), qml.probs())[1], "QutritBasisState"),
        (lambda: (qml.TritFlip(0.1, 0.1, 0.1, 0), qml.probs())[1], "TritFlip"),
        (lambda: qml.expval(qml.GellMann(0, 3)), "GellMann"),
        (lambda: (qml.Displacement(0.1, 0.0, 0), qml.probs())[1], "Displacement"),
    ],
)
def test_what_does_not_act_on_qubits_is_refused_by_name(circuit, name):
    with pytest.raises(
        CompileError, match=rf"test_own_classes.py:\d+: {name} does not act on qubits"
    ):
        qjit(qnode(1, "default.mixed")(circuit))()


class Saturating(qml.IsingXX):
    """It differs from its base only in a narrow range of angles."""

    @staticmethod
    def compute_matrix(t):
        return qml.IsingXX.compute_matrix(qml.math.where(abs(t - 1.5) < 1e-3, 0.0, t))


def test_a_matrix_that_differs_only_at_a_few_angles_is_used_or_named():
    circuit = qnode(2)(lambda t: (Saturating(t, [0, 1]), qml.expval(qml.Z(0)))[1])
    assert_same(qjit(circuit)(1.5), 1.0)
    sampled = qjit(qml.set_shots(circuit, 10**5), seed=0)
    assert_same(sampled(0.7), np.cos(0.7), 0.02)
    with pytest.raises(RuntimeError, match=r"test_own_classes.py:\d+: .* Saturating differ"):
        sampled(1.5)


@pytest.mark.parametrize(
    "transform", [qml.transforms.split_non_commuting, qml.transforms.split_to_single_terms]
)
def test_a_transform_keeps_large_matrices_apart(transform):
    first, second = np.eye(32), np.eye(32)
    second[16, 16] = 5

    @transform
    @qnode(5)
    def circuit():
        qml.X(0)
        a, b = qml.Hermitian(first, range(5)), qml.Hermitian(second, range(5))
        return qml.expval(a + b), qml.expval(a), qml.expval(b)

    assert_same(qjit(circuit)(), (6.0, 1.0, 5.0))


@pytest.mark.parametrize("last", [lambda: qml.X(1), lambda: qml.H(1)])
def test_rounding_in_one_term_leaves_a_sum_hermitian(last):
    circuit = qnode(2)(lambda c: (qml.RX(0.3, 0), qml.expval(100 * qml.Z(0) + c * last()))[1])
    assert_same(qjit(circuit)(1e-8j), 100 * np.cos(0.3))
    assert_same(qjit(lambda: circuit(1e-8j))(), 100 * np.cos(0.3))
    with pytest.raises(RuntimeError, match="not Hermitian"):
        qjit(circuit)(0.01j)


def test_only_differences_may_move_a_matrix_off_the_hermitian_ones():
    circuit = qnode(1)(lambda matrix: qml.var(qml.Hermitian(matrix, 0)))
    matrix = np.array([[1.0, 2], [2, 0]])
    with pytest.raises(RuntimeError, match="not Hermitian"):
        qjit(circuit)(matrix + np.array([[0, 5e-4], [0, 0]]))
    assert_same(qjit(grad(circuit, method="fd", h=1e-2))(matrix), np.array([[0, 2.0], [2, 0]]))
