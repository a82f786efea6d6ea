"""What was written for the first release still works."""

import functools
import importlib
import inspect
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pennylane as qml
import pytest
import scipy.linalg

import ketjit
from ketjit.passes import Gate, GatePass
from ketjit_mlir.gates import GATES
from support import assert_same, qnode, scramble

RECORDS = Path(__file__).parent / "first_release"
SAVED_IR = Path(__file__).parents[1] / "mlir" / "saved" / "version1.mlir"
PASSES = "drop-identities cancel-inverses merge-rotations light-cone gradient lower".split()


def assert_accepts_the_calls_of(new, old):
    """Each old parameter has its name, kind, default and place. Each other one is optional."""
    for place, was in enumerate(old.values()):
        if was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD):
            assert was.kind in [parameter.kind for parameter in new.values()]
            continue
        now = new[was.name]
        assert now.kind in (was.kind, now.POSITIONAL_OR_KEYWORD)
        assert was.default is was.empty or now.default == was.default
        assert was.kind is was.KEYWORD_ONLY or list(new).index(was.name) == place
    for added in (new[name] for name in new.keys() - old.keys()):
        variadic = added.kind in (added.VAR_POSITIONAL, added.VAR_KEYWORD)
        assert variadic or added.default is not added.empty


@pytest.mark.parametrize(
    "record", (RECORDS / "names.txt").read_text().splitlines(), ids=lambda r: r.partition("(")[0]
)
def test_a_name_and_its_signature(record):
    name, has_signature, parameters = record.partition("(")
    item = functools.reduce(getattr, name.split(".")[1:], ketjit)
    if has_signature:
        old = inspect.signature(eval(f"lambda {parameters[:-1]}: None")).parameters
        new = {k: p for k, p in inspect.signature(item).parameters.items() if k != "self"}
        assert_accepts_the_calls_of(new, old)


@pytest.mark.parametrize("name", ["debug", "multiobjective", "passes", "runtime"])
def test_a_module_can_be_imported(name):
    assert importlib.import_module(f"ketjit.{name}") is getattr(ketjit, name)


@pytest.mark.parametrize(
    "module", [ketjit, ketjit.debug, ketjit.multiobjective, ketjit.passes, ketjit.runtime]
)
def test_no_name_is_public_by_accident(module):
    assert {name for name in dir(module) if not name.startswith("_")} == set(module.__all__)


@ketjit.for_loop(0, 3, 1)
def doubled_thrice(i, x):
    return 2 * x


def test_a_decorated_loop_pickles_and_binds_as_a_function():
    class Counter(int):
        @ketjit.while_loop(lambda n: n < 10)
        def grown(self):
            return self + 4

    assert pickle.loads(pickle.dumps(doubled_thrice)) is doubled_thrice
    assert Counter(1).grown() == Counter.grown(1) == 13


def test_the_flags_of_ketjit_opt():
    flags = ["--locations", *(word for name in PASSES for word in ("--pass", name))]
    run = subprocess.run(
        ["ketjit-opt", "-", *flags], input=SAVED_IR.read_text(), capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert "loc(" in run.stdout and "custom_call" in run.stdout
    assert '"quantum.gate"' not in run.stdout


def test_the_environment_variables():
    script = "from ketjit.runtime import *; print(instruction_set(), thread_count())"
    env = {**os.environ, "KETJIT_ISA": "baseline", "KETJIT_THREADS": "3"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"baseline 3\n"


def test_the_device_header_keeps_its_names():
    def names(folder):
        code = re.sub(r"(?s)/\*.*?\*/", "", (folder / "ketjit_device.h").read_text())
        return set(re.findall(r"[A-Za-z_]\w*", code))

    assert names(RECORDS) <= names(Path(ketjit.NativeDevice.include_folder()))


@pytest.mark.parametrize("header", ["old", "new"])
def test_a_native_device_runs_as_it_was_built_and_built_again(header, tmp_path):
    source, library = tmp_path / "device.c", tmp_path / "device.so"
    source.write_text((RECORDS / "toy_device.c").read_text())
    folder = RECORDS if header == "old" else ketjit.NativeDevice.include_folder()
    subprocess.run(
        ["cc", "-std=c99", "-shared", "-fPIC", f"-I{folder}", source, "-o", library, "-lm"],
        check=True,
    )

    @qml.qnode(ketjit.NativeDevice(library, 2))
    def circuit(x):
        qml.RY(x, 0)
        qml.CNOT([0, 1])
        return qml.expval(qml.Z(1))

    assert_same(ketjit.qjit(jax.value_and_grad(circuit))(0.3), (np.cos(0.3), -np.sin(0.3)))


class TToPhaseShift(GatePass):
    """The pass of the first release's manual."""

    def rewrite(self, gates, constants):
        return [
            gate.replace(name="PhaseShift", params=(constants.add(np.pi / 4),))
            if gate.name == "T"
            else gate
            for gate in gates
        ]


class WithoutRX(GatePass):
    """Builds gates anew from each field. A constant angle is read, and a traced one is moved."""

    def rewrite(self, gates, constants):
        result = []
        for gate in gates:
            if gate.name != "RX":
                result.append(gate)
                continue
            angle = constants.angle(gate)
            params, signs, inverted = gate.params, gate.signs, gate.inverted
            if angle is not None:
                params, signs, inverted = (constants.add(angle),), (), False
            rest = gate.digits, inverted, gate.controls, gate.control_values
            hadamard = Gate("Hadamard", gate.wires)
            result += hadamard, Gate("RZ", gate.wires, params, signs, *rest), hadamard
        return result


class Negated(GatePass):
    """Writes an angle as the sum of `params` times `signs`, with the other sign, between flips."""

    def rewrite(self, gates, constants):
        result = []
        for gate in gates:
            if gate.name == "RX":
                signs = tuple(-sign for sign in gate.signs or [1] * len(gate.params))
                flip = Gate("PauliZ", gate.wires)
                result += flip, gate.replace(signs=signs), flip
            else:
                result.append(gate)
        return result


def test_the_pass_of_the_manual():
    @qnode(3)
    def circuit(x):
        qml.RX(x, wires=0)
        qml.CNOT([1, 0])
        qml.RX(2 * x, wires=0)
        qml.Hadamard(2)
        qml.T(0)
        return qml.expval(qml.Y(0))

    passes = [TToPhaseShift, "merge-rotations", "light-cone"]
    compiled = ketjit.qjit(circuit, passes=passes)
    assert compiled.resources(0.3).gates == {"RX": 1, "CNOT": 1, "PhaseShift": 1}
    expected = -np.sin(0.9) / np.sqrt(2), -3 * np.cos(0.9) / np.sqrt(2)
    assert_same(ketjit.qjit(jax.value_and_grad(circuit), passes=passes)(0.3), expected)


@pytest.mark.parametrize(
    ("passes", "gone"),
    [
        ([TToPhaseShift, WithoutRX], {"T", "RX"}),
        (["merge-rotations", WithoutRX], {"RX"}),
        (["merge-rotations", Negated, "merge-rotations"], set()),
    ],
)
def test_a_pass_keeps_values_and_derivatives_in_loops_branches_and_modifiers(passes, gone):
    @qnode(3)
    def circuit(x):
        scramble(range(3))
        qml.RX(x, 0), qml.adjoint(qml.RX)(0.25 * x, 0), qml.RX(0.4, 0)
        qml.CY([0, 1])
        qml.RX(0.3, 1), qml.adjoint(qml.RX)(1.1, 1)
        qml.adjoint(qml.T)(2)
        qml.ctrl(qml.RX, [0, 1], control_values=[0, 1])(-1.5 * x, 2)
        ketjit.for_loop(0, 3, 1)(lambda i: (qml.RX(x * (i + 1), i), qml.T(i), None)[-1])()
        ketjit.cond(x > 0)(lambda: (qml.RX(x * x, 1), None)[-1])()
        return qml.expval(qml.Y(0) @ qml.X(1) + qml.Y(2))

    assert not gone & set(ketjit.qjit(circuit, passes=passes).resources(0.7).gates)
    value, slope = ketjit.qjit(jax.value_and_grad(circuit), passes=passes)(0.7)
    assert_same(value, circuit(0.7))
    assert_same(slope, (circuit(0.7 + 1e-5) - circuit(0.7 - 1e-5)) / 2e-5, 1e-7)


class Rebuilt(GatePass):
    """Knows the gates and the fields of the first release, and no others."""

    def rewrite(self, gates, constants):
        assert {gate.name for gate in gates} <= GATES.keys()
        fields = "name wires params signs digits inverted controls control_values".split()
        return [Gate(*(getattr(gate, field) for field in fields)) for gate in gates]


def test_a_pass_meets_no_gate_or_field_that_came_later():
    chain = qml.sum(*(qml.X(k) @ qml.X(k + 1) + 0.7 * qml.Z(k) for k in range(5)))

    @qnode(6, "default.mixed")
    def circuit(x, evolve=qml.evolve):
        scramble(range(6))
        evolve(chain, x)
        qml.FermionicSingleExcitation(x, [0, 1, 2])
        evolve(0.3 * qml.X(0) @ qml.X(1) - 1.4 * qml.Y(0) @ qml.Y(1), x)
        qml.BitFlip(x, 0)
        return qml.expval(qml.Y(0) @ qml.X(1) + qml.Y(2))

    def as_matrix(hamiltonian, time):
        matrix = scipy.linalg.expm(-1j * time * qml.matrix(hamiltonian))
        qml.QueuingManager.remove(hamiltonian)
        qml.QubitUnitary(matrix, hamiltonian.wires)

    assert_same(ketjit.qjit(circuit, passes=[Rebuilt])(0.3), circuit(0.3, as_matrix))


def test_results_still_serve_as_jax_arrays():
    doubled = ketjit.qjit(lambda x: 2 * x)(qml.numpy.array([0.5, 1.5]))
    assert doubled.block_until_ready().at[0].set(7).tolist() == [7, 3]
    root = ketjit.pure_callback(np.sqrt, np.zeros(2))(jax.numpy.array([4.0, 9.0]))
    assert root.block_until_ready().at[0].set(7).tolist() == [7, 3]
