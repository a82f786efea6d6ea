"""`qml.pulse`, against SciPy's solver between the jumps of each pulse."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from scipy.integrate import solve_ivp

import ketjit
from ketjit import qjit
from ketjit._dynamics import pieces
from support import assert_derivatives, assert_same, qnode, uneven, with_two_derivatives

DRIFT = qml.Z(0) @ qml.Z(1) + 0.7 * qml.X(1) @ qml.Y(2) + 0.3 * qml.Z(2)
CONTROLS = qml.X(0) + 0.5 * qml.I(0), qml.Y(1) + qml.Z(0) @ qml.X(2)
MATRICES = [qml.matrix(op, range(3)) for op in (DRIFT, *CONTROLS)]
OBSERVABLE = qml.Z(0) + qml.X(1) @ qml.Z(2) + qml.Y(0)


def solved(hamiltonian, times, state=None):
    """`hamiltonian(t, k)` is smooth between the times k and k + 1."""
    state = np.eye(len(hamiltonian(times[0], 0)), dtype=complex)[0] if state is None else state
    for k, window in enumerate(itertools.pairwise(times)):
        slope = lambda t, y, k=k: -1j * hamiltonian(t, k) @ y  # noqa: E731
        state = solve_ivp(slope, window, state, "DOP853", rtol=1e-13, atol=1e-14).y[:, -1]
    return state


def matrix(first, second):
    return MATRICES[0] + first * MATRICES[1] + second * MATRICES[2]


def pulse(first, second):
    return qml.evolve(DRIFT + first * CONTROLS[0] + second * CONTROLS[1])


def wave(p, t):
    return p[0] * jnp.sin(p[1] * t)


def test_jumps_kinks_a_narrow_peak_and_fast_waves():
    knots = np.array([0, 0.37, 1.9, 3])

    def rough(p, t):
        return jnp.interp(t, knots, p) + 9 * jnp.exp(-(((t - 2.4) / 0.004) ** 2)) + jnp.sin(90 * t)

    def circuit(bins, heights):
        pulse(qml.pulse.pwc(3.0), rough)([bins, heights], 3.0)
        return qml.state()

    bins, heights = 3 * uneven(7), uneven(4)
    times = np.unique([*np.linspace(0, 3, 8), *knots, 2.39, 2.41])

    def hamiltonian(t, k):
        peak = 9 * np.exp(-(((t - 2.4) / 0.004) ** 2))
        height = np.interp(t, knots, heights) + peak + np.sin(90 * t)
        return matrix(bins[int((times[k] + times[k + 1]) / 2 * 7 / 3)], height)

    expected = solved(hamiltonian, times)
    assert_same(qjit(qnode(3)(circuit))(bins, heights), expected, 5e-9)
    assert_same(qjit(qnode(3)(circuit), precision="single")(bins, heights), expected, 1e-4)


def test_nothing_is_too_short_to_be_noticed():
    """Each has the area 1, and lasts a millionth of the time or a bin. All are constants."""
    width, bins = 1e-5, np.eye(3000)[1234] * 3000
    shapes = [
        qml.pulse.rect(1 / width, [(3.001, 3.001 + width)]),
        lambda p, t: jnp.exp(-(((t - 4.321) / width) ** 2)) / (width * np.sqrt(np.pi)),
        lambda p, t: jnp.maximum(0, 1 - abs(t - 5.678) / width) / width,
        lambda p, t: 1 / jnp.cosh(jnp.clip((t - 7.7) / width, -99, 99)) / (width * np.pi),
        lambda p, t: jnp.interp(t, 6.1 + width * np.arange(3), np.array([0, 1 / width, 0])),
        lambda p, t: ((t + 1) % 3 < width) / (3 * width),
        lambda p, t: qml.pulse.pwc((0.5, 1.5))(jnp.asarray(bins), t),
    ]

    @qnode(len(shapes))
    def circuit():
        qml.evolve(qml.dot(shapes, list(map(qml.X, range(len(shapes))))))([0.0] * len(shapes), 10.0)
        return [qml.expval(qml.Z(wire)) for wire in range(len(shapes))]

    assert_same(qjit(circuit)(), [np.cos(2)] * len(shapes), 1e-7)


def test_two_derivatives_where_the_pulse_is_zero():
    """Nothing in its values tells of its jumps and waves. The end of its window moves too."""
    bins = uneven(3)

    @qnode(3)
    def circuit(x):
        qml.Hadamard(0)
        product = lambda p, t: p[0] * p[1] * jnp.cos(150 * t) + p[0] * jnp.sin(20 * t)  # noqa: E731
        pulse(qml.pulse.pwc(2.1), product)([x * bins, [x, 9 * x]], [0.2 + x, 1.7 - 2 * x])
        return qml.expval(OBSERVABLE)

    def reference(x):
        def hamiltonian(t, k):
            return matrix(x * bins[k], 9 * x * x * np.cos(150 * t) + x * np.sin(20 * t))

        start = np.eye(8, dtype=complex)[[0, 4]].sum(0) / np.sqrt(2)
        state = solved(hamiltonian, [0.2 + x, 0.7, 1.4, 1.7 - 2 * x], start)
        return np.vdot(state, qml.matrix(OBSERVABLE, range(3)) @ state).real

    assert_derivatives(with_two_derivatives(circuit)(0.0), reference, step=1e-3)


def test_a_controlled_inverse_in_a_batch():
    @qnode(4)
    def circuit(p):
        qml.Hadamard(3)
        op = pulse(wave, qml.pulse.constant)([p, 0.4], 1.5)
        qml.ctrl(qml.adjoint(op), 3)
        return qml.state()

    def expected(p):
        inverse = solved(lambda t, _: matrix(p[0] * np.sin(p[1] * t), 0.4), [1.5, 0])
        return np.stack([np.eye(8)[0], inverse], -1).ravel() / np.sqrt(2)

    points = 3 * uneven(2, 2)
    assert_same(qjit(jax.vmap(circuit))(points), np.array([*map(expected, points)]), 1e-8)


@pytest.mark.parametrize("complementary", [False, True])
def test_intermediate_times(complementary):
    times = np.array([0.1, 0.5, 1.2])

    @qjit
    @qnode(3)
    def circuit(p):
        pulse(wave, wave)([p, p[::-1]], times, True, complementary)
        return qml.state()

    def hamiltonian(t, _):
        return matrix(0.8 * np.sin(2 * t), 2 * np.sin(0.8 * t))

    windows = [[t, times[-1]] if complementary else [times[0], t] for t in times]
    expected = np.array([solved(hamiltonian, window) for window in windows])
    assert_same(circuit(np.array([0.8, 2.0])), expected, 1e-8)


def test_hardware_hamiltonians():
    atoms = qml.pulse.rydberg_interaction([[0, 0], [0, 9]], range(2))
    atoms += qml.pulse.rydberg_drive(wave, qml.pulse.constant, lambda p, t: p * t, range(2))
    transmons = qml.pulse.transmon_interaction([0.5, 0.6], [(0, 1)], 0.1, range(2))
    transmons += qml.pulse.transmon_drive(qml.pulse.constant, 0.3, 0.5, [0])

    @qnode(2)
    def circuit(x):
        qml.evolve(atoms)([x, 0.2, -0.5], 0.6, atol=1e-12, rtol=1e-12)
        qml.evolve(transmons)([x[0]], 2.0, atol=1e-12, rtol=1e-12)
        return qml.state()

    x = jnp.array([0.7, 1.3])
    assert_same(qjit(circuit)(x), jax.jit(circuit)(x), 1e-8)
    assert qjit(circuit).resources(x).gates == {"ParametrizedEvolution": 2}


def test_a_gradient_with_shots():
    def circuit(x):
        qml.evolve(qml.Z(0) + (lambda p, t: p * t) * qml.X(0))([x], 1.0)
        return qml.expval(qml.Z(0))

    ends = [
        solved(lambda t, _, x=x: np.array([[1, x * t], [x * t, -1]]), [0, 1])
        for x in (1.001, 0.999)
    ]
    expected = (abs(ends[0][0]) ** 2 - abs(ends[1][0]) ** 2) / 0.001
    assert_same(qjit(ketjit.grad(qnode(1, shots=10**10)(circuit)), seed=0)(1.0), expected, 1e-3)


def test_on_traced_wires():
    @qnode(3)
    def circuit(p, wires):
        (i,) = wires
        qml.evolve(qml.Z(i) @ qml.Z(i + 1) + wave * qml.X(i + 1))([p], 1.0)
        return qml.state()

    fixed, driven = (qml.matrix(op, range(3)) for op in (qml.Z(1) @ qml.Z(2), qml.X(2)))
    expected = solved(lambda t, _: fixed + 0.8 * np.sin(2 * t) * driven, [0, 1])
    assert_same(qjit(circuit)(np.array([0.8, 2.0]), np.array([1])), expected, 1e-8)


def test_noise_follows_the_whole_pulse_once():
    def circuit(x):
        qml.evolve((lambda p, t: p * t) * qml.X(0))([x], 1.0)
        return qml.expval(qml.Z(0))

    noisy = qml.noise.insert(qnode(1, "default.mixed")(circuit), qml.BitFlip, 0.1)
    assert_same(qjit(noisy)(0.8), 0.8 * np.cos(0.8))


def test_refusals_name_their_cause(monkeypatch):
    monkeypatch.setattr(pieces, "MOST_PIECES", 100)

    @qjit
    @qnode(3)
    def circuit(frequency, time):
        pulse(wave, wave)([[1.0, frequency]] * 2, time)
        return qml.probs(0)

    assert_same(circuit(1.0, 0.0), np.array([1.0, 0]))
    assert jnp.isnan(circuit(np.nan, 1.0)).all()
    with pytest.raises(RuntimeError, match=r"test_pulses.py:\d+: the times .* must not decrease"):
        circuit(1.0, -1.0)
    with pytest.raises(RuntimeError, match=r"test_pulses.py:\d+: .* Split its time"):
        circuit(1e4, 1.0)
