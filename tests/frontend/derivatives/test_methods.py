"""The manual's table of methods against measurements is true."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit

MEASUREMENTS = {
    "expval": lambda: qml.expval(qml.Z(1)),
    "var": lambda: qml.var(qml.Z(1)),
    "probs": lambda: qml.probs([1]),
    "state": qml.state,
    "density_matrix": lambda: qml.density_matrix([1]),
    "purity": lambda: qml.purity([1]),
    "vn_entropy": lambda: qml.vn_entropy([1]),
    "mutual_info": lambda: qml.mutual_info([0], [1]),
    "sample": lambda: qml.sample(qml.Z(1)),
    "counts": lambda: qml.counts(wires=[1]),
}


def table():
    page = (Path(__file__).parents[3] / "doc" / "derivatives.md").read_text(encoding="utf-8")
    lines = re.search(r"(?m)^\| measurement .*\n(\|.*\n)+", page)[0].splitlines()
    (_, *methods), _, *rows = ([cell.strip(" `") for cell in x.split("|")[1:-1]] for x in lines)
    return {name: dict(zip(methods, cells)) for name, *cells in rows}


def loss_of(name, method="best", shots=None):
    @qml.set_shots(shots=shots)
    @qml.qnode(qml.device("default.qubit", wires=2), diff_method=method)
    def circuit(x):
        qml.RY(x, 0)
        qml.CRY(2 * x, [0, 1])
        return MEASUREMENTS[name]()

    return lambda x: jnp.ravel(jax.tree.leaves(circuit(x))[-1])[-1].real * 1.0


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_a_row_of_the_table(name):
    row = table()[name]
    assert list(row) == ["adjoint", "parameter-shift", "finite-diff", "with shots"]
    for column, cell in row.items():
        sampled = column == "with shots"
        shots = 10**6 if sampled else 10 if name in ("sample", "counts") else None
        loss = loss_of(name, "best" if sampled else column, shots)
        gradient = ketjit.qjit(ketjit.grad(loss), seed=0)
        if cell == "error":
            with pytest.raises(ketjit.CompileError, match=r"shots|no derivative|does not hold"):
                gradient(0.9)
        else:
            assert cell == "yes"
            expected = (loss_of(name)(0.9 + 1e-6) - loss_of(name)(0.9 - 1e-6)) / 2e-6
            assert abs(expected) > 0.1
            np.testing.assert_allclose(gradient(0.9), expected, atol=0.02 if sampled else 1e-7)
