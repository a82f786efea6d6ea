"""`for_loop(progress=True)` shows a bar, and computes what it does without one."""

import re
import time

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit


def weighted_sum(x, upper):
    @ketjit.for_loop(3, upper, 2, progress=True)
    def add(i, total, steps):
        return total + x * i, steps + 1

    return add(0, 0)


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("upper", [0, 12, 3000, 100_003])
def test_the_bar_ends_at_the_number_of_iterations(static, upper, capsys):
    compiled = ketjit.qjit(weighted_sum, static_argnums=[1] if static else None)
    indices = range(3, upper, 2)
    for _ in range(2):
        assert compiled(0.5, upper) == (0.5 * sum(indices), len(indices))
        shown = capsys.readouterr().err
        assert shown.count("\n") == 1
        assert (f" {len(indices)}/{len(indices)} " if indices else "0it") in shown


@pytest.mark.parametrize("static", [True, False])
def test_a_derivative_shows_one_bar(static, capsys):
    def loss(x, upper):
        return jnp.sin(weighted_sum(x, upper)[0])

    gradient = ketjit.qjit(ketjit.grad(loss), static_argnums=[1] if static else None)
    total = sum(range(3, 2001, 2))
    assert gradient(1e-6, 2001) == pytest.approx(total * np.cos(1e-6 * total))
    assert capsys.readouterr().err.count("\n") == 1


def test_a_slow_loop_reports_on_its_way(capsys):
    wait = ketjit.debug.callback(lambda i: time.sleep(0.3))
    ketjit.qjit(lambda: ketjit.for_loop(0, 4, 1, progress=True)(wait)())()
    assert re.search(" [123]/4 ", capsys.readouterr().err)


@pytest.mark.parametrize("static", [True, False])
def test_a_loop_of_gates_shows_one_whole_bar(static, capsys):
    @qml.qnode(qml.device("default.qubit", wires=1))
    def circuit(count):
        ketjit.for_loop(0, count, 1, progress=True)(lambda i: qml.RX(0.1, 0))()
        return qml.expval(qml.Z(0))

    assert ketjit.qjit(circuit, static_argnums=[0] * static)(7) == pytest.approx(np.cos(0.7))
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1 and " 7/7 " in shown.rpartition("\r")[2]


def test_a_plain_loop_shows_a_bar(capsys):
    assert weighted_sum(1, 8) == (15, 3)
    assert "3/3" in capsys.readouterr().err
