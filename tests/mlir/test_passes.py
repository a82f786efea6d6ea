"""Runs each pass on its file in passes/, and checks the result with FileCheck."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit_mlir.cli import main
from ketjit_mlir.passes import PASSES
from support import assert_same, qnode


@pytest.mark.parametrize("name", PASSES)
def test_before_and_after(name, capfd):
    file = Path(__file__).parent / "passes" / f"{name.replace('-', '_')}.mlir"
    assert main([str(file), "--pass", name]) == 0
    command = [sys.executable, "-m", "filecheck", str(file)]
    checked = subprocess.run(command, input=capfd.readouterr().out, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_the_command_line_gives_any_circuit_a_target(capfd):
    file = Path(__file__).parent / "passes" / "route.mlir"
    target = ["--gates", "RX,RY,IsingXX", "--coupling", "4-7,7-5"]
    assert main([str(file), *target, "--pass", "route", "--pass", "decompose"]) == 0
    text = capfd.readouterr().out
    assert 'name = "IsingXX"' in text and "qubits = [7, " in text and '"CZ"' not in text


def test_equal_values_with_other_derivatives_do_not_cancel():
    @qnode(1)
    def circuit(x, zero):
        qml.RX(x, 0)
        qml.adjoint(qml.RX(jax.lax.stop_gradient(x), 0))
        qml.RX(zero, 0)
        return qml.expval(qml.Y(0))

    assert_same(ketjit.qjit(ketjit.grad(circuit, argnums=(0, 1)))(0.4, 0.0), (-1.0, -1.0))


def test_a_bad_computed_wire_of_a_removed_gate_is_still_an_error():
    @ketjit.qjit
    @qnode(2)
    def circuit(wire):
        qml.CNOT([wire, 1])
        qml.CNOT([wire, 1])
        return qml.expval(qml.Z(0))

    assert circuit(0) == 1
    for wire in (1, 2):
        with pytest.raises(Exception, match=r"test_passes.py:\d+: .*wire"):
            circuit(wire)


@pytest.mark.parametrize("looped", [False, True])
def test_a_local_observable_on_sixty_wires(looped):
    def brickwork(x, wires, middle):
        for layer in range(2):

            def brick(i, layer=layer):
                qml.RY(x[layer, i], i)
                qml.CNOT([i, i + 1])

            bounds = layer, wires - 1, 2
            ketjit.for_loop(*bounds)(brick)() if looped else [brick(i) for i in range(*bounds)]
        return qml.expval(qml.Z(middle))

    x = np.random.default_rng(0).uniform(size=(2, 60))
    value, slope = ketjit.qjit(jax.value_and_grad(lambda x: qnode(60)(brickwork)(x, 60, 30)))(x)
    small = jax.value_and_grad(lambda x: qnode(8)(brickwork)(x[:, 26:34], 8, 4))
    assert_same((value, slope), small(jax.numpy.array(x)))


def test_choosing_passes_for_a_function_or_for_a_qnode():
    @qnode(1)
    def circuit(x):
        for _ in range(2):
            qml.H(0)
        for _ in range(2):
            qml.RX(x, 0)
        return qml.expval(qml.Z(0))

    def gates(fn, passes):
        return ketjit.qjit(fn, passes=passes).resources(0.3).gates

    assert gates(circuit, None) == {"RX": 1}
    assert gates(circuit, []) == {"Hadamard": 2, "RX": 2}
    assert gates(circuit, ["merge-rotations"]) == {"Hadamard": 2, "RX": 1}
    assert gates(ketjit.passes.cancel_inverses(circuit), []) == {"RX": 2}
    with pytest.raises(ValueError, match="not a pass"):
        ketjit.qjit(circuit, passes=["lower"])


def test_a_faulty_pass_of_ones_own_is_caught():
    class Faulty(ketjit.passes.GatePass):
        def rewrite(self, gates, constants):
            return [gate.replace(name="CNOT") for gate in gates]

    circuit = qnode(1)(lambda: [qml.X(0), qml.state()][1])
    with pytest.raises(ketjit.CompileError, match="gives CNOT 1 wires"):
        ketjit.qjit(circuit, passes=[Faulty])()
