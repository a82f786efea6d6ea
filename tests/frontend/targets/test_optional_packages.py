"""What a user is told to install."""

import sys
import tomllib
from pathlib import Path

import pennylane as qml
import pytest

import ketjit
from ketjit_mlir.optional import EXTRAS
from support import qnode
from support.targets import CLIFFORD_T, compiled

circuit = qnode(1)(lambda: [qml.RZ(0.123, 0), qml.probs()][1])


def hide(package, monkeypatch):
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)


def test_each_extra_installs_its_package():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    for package, extra in EXTRAS.items():
        assert any(x.startswith(package) for x in project["optional-dependencies"][extra])


def test_qir_names_its_extra(monkeypatch):
    hide("pyqir", monkeypatch)
    with pytest.raises(ImportError, match=r'to_qir needs pyqir.*pip install "ketjit\[qir\]"$'):
        ketjit.qjit(circuit).to_qir()


def test_a_fine_precision_names_its_extra_and_its_line(monkeypatch):
    hide("pygridsynth", monkeypatch)
    message = r'packages.py:\d+: .* needs pygridsynth.*pip install "ketjit\[gridsynth\]"'
    with pytest.raises(ketjit.CompileError, match=message):
        compiled(circuit, CLIFFORD_T, precision=1e-9)()
