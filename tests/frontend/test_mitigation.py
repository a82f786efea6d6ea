"""Zero-noise extrapolation, against PennyLane's folding and closed forms."""

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import mitigate_with_zne, qjit
from support import assert_same, qnode

FACTORS = [1, 3, 5]
NOISE = qml.NoiseModel(
    {qml.noise.op_in([qml.RX, qml.RY]): qml.noise.partial_wires(qml.AmplitudeDamping, 0.05)}
)


def each_result(fn, folding):
    return mitigate_with_zne(fn, scale_factors=FACTORS, extrapolate=lambda _, y: y, folding=folding)


def body(x):
    ketjit.for_loop(0, 2, 1)(lambda i: qml.RX(x * (i + 1), i))()
    qml.CNOT([0, 1])
    qml.RY(x, 1)
    return qml.expval(qml.Z(1)), qml.probs([0])


@pytest.mark.parametrize("on_the_device", [False, True])
def test_global_folds_draw_pennylanes_noise(on_the_device):
    plain = qnode(2, "default.mixed")(body)
    noisy = qml.QNode(body, qml.add_noise(plain.device, NOISE))
    noisy = noisy if on_the_device else qml.add_noise(plain, NOISE)
    rows = [qml.add_noise(qml.noise.fold_global(plain, k), NOISE)(0.6) for k in FACTORS]
    assert_same(qjit(each_result(noisy, "global"))(0.6), tuple(map(np.array, zip(*rows))))


@pytest.mark.parametrize("folding", ["global", "local-all"])
@pytest.mark.parametrize("explicit", [False, True])
def test_several_qnodes_with_loops_and_a_derivative(folding, explicit):
    @qnode(1, "default.mixed")
    def circuit(x, n):
        @ketjit.for_loop(0, n, 1)
        def loop(i):
            qml.RX(x, 0)
            if explicit:
                qml.DepolarizingChannel(0.03, 0)

        loop()
        return qml.expval(qml.Z(0))

    noisy = circuit if explicit else qml.noise.insert(circuit, qml.DepolarizingChannel, 0.03)
    inner = qjit(noisy)

    @mitigate_with_zne(scale_factors=FACTORS, folding=folding)
    def total(x, n):
        return noisy(x, n) + inner(2 * x, 1)

    def left(n):
        return np.polyfit(FACTORS, 0.96 ** (n * np.array(FACTORS)), 2)[-1]

    value = left(3) * np.cos(1.2) + left(1) * np.cos(0.8)
    slope = -3 * left(3) * np.sin(1.2) - 2 * left(1) * np.sin(0.8)
    assert_same(qjit(ketjit.value_and_grad(total))(0.4, 3), (value, slope))


@pytest.mark.parametrize("folding", ["global", "local-all"])
def test_loops_stay_loops_and_no_pass_undoes_a_fold(folding):
    @qnode(2)
    def circuit(x, n):
        qml.H(1)
        last = ketjit.for_loop(0, n, 1)(lambda i, a: [qml.RX(a, i % 2), a / 2][1])(x)
        ketjit.for_loop(0, 1000, 1)(lambda i: qml.CRY(last, [0, 1]))()
        ketjit.cond(x > 0)(qml.RY)(x, 0)
        return qml.expval(qml.Z(0) @ qml.Z(1))

    compiled = qjit(each_result(circuit, folding))
    assert_same(compiled(0.3, 4), np.full(3, qjit(circuit)(0.3, 4)))
    assert compiled.mlir.count('"quantum.gate"') < 100
    assert sum(compiled.resources(0.3, 4).gates.values()) == sum(FACTORS) * 1006


def test_an_extrapolation_of_ones_own_and_a_call_outside_qjit():
    circuit = qnode(1, "default.mixed")(
        lambda: [qml.X(0), qml.BitFlip(0.1, 0), qml.expval(qml.Z(0))][2]
    )
    mitigated = mitigate_with_zne(
        circuit,
        scale_factors=jnp.array([1, 3]),
        extrapolate=qml.noise.poly_extrapolate,
        extrapolate_kwargs={"order": 1},
    )
    assert_same(mitigated(), -(3 * 0.8 - 0.8**3) / 2)


def test_only_local_folds_pass_a_measurement():
    @qnode(1, "default.mixed")
    def circuit():
        qml.X(0), qml.BitFlip(0.1, 0)
        return qml.expval(ketjit.measure(0))

    assert_same(qjit(each_result(circuit, "local-all"))(), (1 + 0.8 ** np.array(FACTORS)) / 2)
    with pytest.raises(ketjit.CompileError, match=r"test_mitigation.py:\d+: .*local-all"):
        qjit(each_result(circuit, "global"))()


@pytest.mark.parametrize("factors", [[1, 2], [-1, 1], [1.5], [], [3, 3]])
def test_bad_scale_factors(factors):
    with pytest.raises(ValueError, match="scale factors"):
        mitigate_with_zne(scale_factors=factors)


def test_autograd_differentiates_a_mitigated_function():
    circuit = qnode(1)(lambda x: [qml.RX(x, 0), qml.expval(qml.Z(0))][1])
    mitigated = mitigate_with_zne(circuit, scale_factors=[1, 3])
    assert_same(qml.grad(mitigated)(qml.numpy.array(0.3)), -np.sin(0.3))
