"""The examples, at a small size."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ketjit_runtime


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    monkeypatch.chdir(tmp_path)
    return importlib.import_module


def is_picture(name):
    return Path(name).read_bytes().startswith(b"\x89PNG")


def test_the_demo_finds_the_ground_state_of_h2(example, capsys):
    assert example("h2").main() == pytest.approx(-1.136189, abs=1e-6)
    assert ketjit_runtime.instruction_set() in capsys.readouterr().out


def test_the_dissociation_curve_is_exact(example):
    curves = example("dissociation").main(points=3)
    assert_allclose(curves["trained"], curves["exact"], atol=1e-9)
    assert np.all(curves["hartree_fock"] > curves["exact"] + 1e-3)
    assert is_picture("dissociation.png")


def test_uccsd_goes_from_hartree_fock_to_the_full_ci_of_pyscf(example):
    energies = example("nitrogen").main(("Li", "H"), 3.0)
    assert energies["start"] == pytest.approx(energies["hartree_fock"], abs=1e-8)
    assert 0 < energies["trained"] - energies["exact"] < 2e-5


def test_qaoa_finds_the_best_cut(example):
    cuts = example("qaoa").main(nodes=6, depth=2, steps=60)
    assert cuts["best"] == cuts["optimum"]
    assert cuts["expected"] > 0.85 * cuts["optimum"]
    assert cuts["mean"] == pytest.approx(cuts["expected"], abs=0.15)
    assert is_picture("qaoa.png")


def test_a_circuit_trains_for_a_noisy_line_and_is_exported(example):
    energies = example("noisy_line").main(qubits=3, layers=1, steps=60)
    assert energies["exact"] + 0.02 < energies["noisy"] < 0.9 * energies["exact"]
    assert energies["ideal"] == pytest.approx(energies["exact"], abs=1e-2)
    assert "cz q[" in Path("noisy_line.qasm").read_text()
    assert "base_profile" in Path("noisy_line.ll").read_text()


def test_the_kicked_magnetisation_starts_as_its_closed_form(example, capsys):
    curves, kicks = example("kicked_ising").main(steps=3, points=5), np.linspace(0, np.pi / 2, 5)
    # A spin's three neighbours turn it by a phase each, and their mean is imaginary.
    assert_allclose(curves[:2], [np.cos(kicks), np.cos(kicks) ** 2], atol=1e-12)
    assert "has 7 of 127 qubits" in capsys.readouterr().out and is_picture("kicked_ising.png")


def test_the_classifier_learns(example):
    assert example("classifier").main(steps=200) > 0.9
    assert is_picture("classifier.png")


def test_the_repetition_code_fails_only_on_two_flips(example):
    rates = example("repetition_code").main(rounds=2, shots=4000)
    p = rates["chances"]
    each_round = 3 * p**2 * (1 - p) + p**3
    assert_allclose(rates["exact"], 2 * each_round * (1 - each_round), atol=1e-12)
    assert_allclose(rates["sampled"], rates["exact"], atol=0.03)
    assert is_picture("repetition_code.png")


def test_larger_surface_codes_win_only_below_the_threshold(example):
    rates = example("surface_code").main((3, 5), strengths=(0.0015, 0.01), shots=30_000)
    assert rates[5][0] < rates[3][0] / 1.5 and rates[5][1] > rates[3][1]
    assert is_picture("surface_code.png")


def test_upgrad_lowers_both_losses_where_the_mean_raises_one(example):
    paths = example("two_losses").main(steps=100)
    assert np.all(paths["UPGrad"][-1] < paths["UPGrad"][0] - 0.1)
    assert paths["Mean"][-1, 1] > paths["Mean"][0, 1] + 0.1
    assert is_picture("two_losses.png")


def test_two_processes_get_the_gradient_of_one(example):
    shared, alone = example("two_processes").main(wires=3, inputs=6)
    assert np.abs(alone).max() > 0.01
    assert_allclose(shared, [alone, alone], atol=1e-13)


def test_an_example_says_how_to_install_what_it_lacks(example, monkeypatch):
    monkeypatch.delitem(sys.modules, "qaoa", raising=False)
    monkeypatch.setitem(sys.modules, "optax", None)
    with pytest.raises(ImportError, match=r'pip install "ketjit\[examples\]"'):
        example("qaoa")
