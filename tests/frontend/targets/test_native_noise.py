"""Noise on native gates, against PennyLane's own run of the exported circuit."""

import functools

import jax
import numpy as np
import pennylane as qml
import pytest
import qiskit.qasm3

import ketjit
from support import assert_same, differences, qnode, scramble
from support.targets import compiled, line

_GATES = {"rz": qml.RZ, "sx": qml.SX, "x": qml.X, "cz": qml.CZ}
noise = qml.noise


@qnode(3, "default.mixed")
def circuit(x):
    scramble(range(3))

    def layer(i):
        qml.CRY(x * (i + 1), [0, 2])
        qml.CNOT([1, 2])
        qml.CNOT([0, 1])

    ketjit.adjoint(ketjit.for_loop(0, 2, 1)(layer))()
    return qml.probs([2, 0, 1])


_COUPLING = line([3, 2, 4, 1])


@functools.cache
def _exported():
    return qiskit.qasm3.loads(compiled(circuit, coupling=_COUPLING).to_openqasm(0.6))


def on_the_machine(model):
    exported = _exported()

    @qnode(exported.num_qubits, "default.mixed")
    def replay():
        measured = []
        for item in exported.data:
            wires = [exported.find_bit(qubit).index for qubit in item.qubits]
            if item.name == "measure":
                measured += wires
            else:
                _GATES[item.name](*item.params, wires=wires)
        return qml.probs(measured)

    return qml.add_noise(replay, model)()


def _by_qubit(op, **_):
    for wire in op.wires:
        qml.AmplitudeDamping(0.01 * (wire + 1), wire)


def _over_rotation(op, **_):
    qml.RX(0.05 * op.parameters[0] + 0.01, op.wires)


@pytest.mark.parametrize(
    "model",
    [
        qml.NoiseModel({noise.op_eq("CZ"): noise.partial_wires(qml.DepolarizingChannel, 0.02)}),
        qml.NoiseModel({noise.op_in(["CZ", "SX"]) & noise.wires_in([2, 3]): _by_qubit}),
        qml.NoiseModel({noise.op_eq("RZ"): _over_rotation}),
        qml.NoiseModel({}, {noise.meas_eq(qml.probs): _by_qubit}),
    ],
)
def test_the_simulated_circuit_is_the_exported_one_with_its_noise(model):
    expected = on_the_machine(model)
    assert abs(expected - circuit(0.6)).max() > 1e-3
    assert_same(compiled(qml.add_noise(circuit, model), coupling=_COUPLING)(0.6), expected)


@pytest.mark.parametrize(("name", "place"), [("U3", 0), ("Rot", 1)])
def test_noise_sees_each_angle_of_a_general_gate(name, place):
    @qnode(1, "default.mixed")
    def tilted(x):
        qml.RY(x, 0)
        qml.RY(0.2, 0)
        return qml.expval(qml.Z(0))

    further = {noise.op_eq(name): lambda op, **_: qml.RY(op.parameters[place] / 2, op.wires)}
    fn = compiled(qml.add_noise(tilted, qml.NoiseModel(further)), [name], passes=[])
    assert_same(fn(0.4), np.cos(0.9))


def test_strengths_and_angles_have_derivatives():
    def cost(x, p):
        model = qml.NoiseModel({noise.op_eq("CZ"): noise.partial_wires(qml.PhaseDamping, p)})
        return qml.add_noise(circuit, model)(x)[1]

    value, slopes = compiled(cost, coupling=line(3)), jax.grad(cost, (0, 1))
    expected = [
        differences(f)[0] for f in (lambda t: value(0.6 + t, 0.1), lambda t: value(0.6, 0.1 + t))
    ]
    assert_same(list(compiled(slopes, coupling=line(3))(0.6, 0.1)), expected, 1e-8)


@pytest.mark.parametrize("wires", [[0, 1, 2], [1]])
def test_noise_follows_computed_wires(wires):
    def chain(loop):
        @qnode(3, "default.mixed")
        def inner(x):
            qml.RX(x, 0)
            loop(lambda i: qml.CZ([i, i + 1]) and qml.SX(i + 1))
            return qml.probs()

        return qml.add_noise(inner, model)

    model = qml.NoiseModel(
        {noise.op_eq("SX") & noise.wires_in(wires): noise.partial_wires(qml.AmplitudeDamping, 0.3)}
    )
    found = compiled(
        chain(lambda body: ketjit.for_loop(0, 2, 1)(body)()), ["RX", "SX", "CZ"], passes=[]
    )
    assert_same(found(0.4), chain(lambda body: [body(0), body(1)])(0.4))


def test_measurements_draw_noise_in_a_circuit_that_needs_classical_code():
    @qnode(2, "default.mixed")
    def feedback(x):
        qml.RY(x * ketjit.measure(0), 1)
        qml.RY(x * ketjit.measure(0), 1)
        return qml.expval(qml.Z(1))

    model = qml.NoiseModel({noise.op_eq(qml.measure(0)): noise.partial_wires(qml.BitFlip, 0.25)})
    assert_same(compiled(qml.add_noise(feedback, model))(1.0), 0.75 + 0.25 * np.cos(1.0))


def test_folds_multiply_the_noise_of_native_gates():
    @qnode(2, "default.mixed")
    def bell():
        qml.Hadamard(0)
        qml.CNOT([0, 1])
        return qml.expval(qml.X(0) @ qml.X(1))

    model = qml.NoiseModel({noise.op_eq("CZ"): lambda op, **_: qml.PhaseFlip(0.05, 0)})
    each = ketjit.mitigate_with_zne(
        qml.add_noise(bell, model), scale_factors=[1, 3], extrapolate=lambda _, results: results
    )
    fn = compiled(each, coupling=line(2))
    assert np.allclose(fn()[0], 0.9)
    assert fn.resources().gates["PhaseFlip"] == 4


def test_noise_that_cannot_land_is_named():
    flip = noise.partial_wires(qml.BitFlip, 0.1)
    with pytest.warns(UserWarning, match="noise for CRX, which is no gate of the target"):
        compiled(qml.add_noise(circuit, qml.NoiseModel({noise.op_eq("CRX"): flip})))(0.6)
    is_large = qml.BooleanFn(lambda op: op.name == "RZ" and op.parameters[0] > 1)
    noisy = qml.add_noise(circuit, qml.NoiseModel({is_large: flip}))
    with pytest.raises(ketjit.CompileError, match="noise of RZ depends on its traced"):
        compiled(noisy)(0.6)
