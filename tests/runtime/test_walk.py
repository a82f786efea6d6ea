"""Mid-circuit measurements, shots and postselection."""

import numpy as np
import pytest
from scipy import stats

from runtime.tables import ADJOINT, SHIFT, Session, execute


def test_an_impossible_outcome_is_never_followed():
    seen = []

    def program(c):
        for _ in range(3):
            c.gate("RX", [0], np.pi / 3)
        seen.append(c.measure(0))
        c.mean(1.0)

    for options in ({}, {"single": 1}, {"mixed": 1}, {"mixed": 1, "single": 1}):
        assert Session(1, **options).run(program)[0] == pytest.approx(1)
    assert seen == [1] * 4


@pytest.mark.parametrize("options", [{}, {"single": 1}, {"mixed": 1}])
def test_repeat_until_success_ends_with_its_gradient(options):
    def program(c):
        tries = 0
        while tries == 0 or not c.measure(0, reset=True):
            c.gate("RY", [0], 0)
            tries += 1
        c.mean(float(tries))

    session = Session(1, [2.6], (), [[1.0]], **options)
    (tries,) = session.run(program)
    tolerance = 1e-5 if "single" in options else 1e-12
    assert tries == pytest.approx(np.sin(1.3) ** -2, rel=tolerance)
    assert session.gradients[0] == pytest.approx(-np.cos(1.3) / np.sin(1.3) ** 3, rel=tolerance)


def postselected(c, shots=0):
    """Wire 0 is 1 with the probability 1/2 at first, and 0.1 once wire 1 is postselected."""
    c.gate("Hadamard", [0])
    bit = c.measure(0)
    c.gate("RY", [1], 2 * np.arcsin(np.sqrt(0.001 if bit else 0.009)))
    c.measure(1, postselect=1)
    c.mean(1.0)
    c.probabilities([0])
    if shots:
        c.samples([1, 0], shots)
        c.value_samples(float(bit), shots)


def test_postselection_leaves_its_probability():
    total, probabilities = Session(2).run(postselected)
    np.testing.assert_allclose([*total, *probabilities], [0.005, 0.0045, 0.0005])


def test_postselected_samples_fill_all_rows_from_accepted_shots():
    shots = 20_000
    total, frequencies, rows, bits = Session(2, shots=shots).run(lambda c: postselected(c, shots))
    rows = rows.reshape(shots, 2)
    assert total == pytest.approx(0.005, rel=0.03)
    assert rows[:, 0].all()
    np.testing.assert_array_equal(rows[:, 1], bits)
    assert bits.mean() == pytest.approx(0.1, abs=0.01)
    assert frequencies[1] / total == pytest.approx(bits.mean(), rel=1e-12)
    assert abs(np.corrcoef(bits[1:], bits[:-1])[0, 1]) < 0.03


def test_one_branch_is_normalised_and_respects_later_postselection():
    found = [Session(2, one_branch=1, key=key).run(postselected) for key in range(100)]
    np.testing.assert_allclose([total for total, _ in found], 1)
    ones = np.array([probabilities[1] for _, probabilities in found])
    np.testing.assert_allclose(ones, ones.round(), atol=1e-12)
    assert 2 <= ones.sum() <= 20


@pytest.mark.parametrize("options", [{}, {"shots": 5}, {"one_branch": 1}])
@pytest.mark.parametrize("after_a_split", [False, True])
def test_impossible_postselection_is_an_error(options, after_a_split):
    def program(c):
        c.gate("Hadamard" if after_a_split else "PauliX", [0])
        c.measure(0)
        assert c.measure(1, postselect=1) == 0
        c.mean(1.0)

    with pytest.raises(Exception, match=r"train.py:31: Postselection is impossible: the outcome 1"):
        Session(2, **options).run(program)


@pytest.mark.parametrize("options", [{"method": ADJOINT}, {"method": SHIFT, "shots": 10}])
def test_nan_gives_nan_and_ends_a_loop(options):
    def program(c):
        c.gate("RX", [0], 0)
        while not c.measure(0):
            c.gate("RX", [0], 0)
        c.probabilities([0])

    session = Session(1, [np.nan], (), [[1.0, 2.0]], **options)
    assert np.isnan(session.run(program)[0]).any()
    assert np.isnan(session.gradients).all()


@pytest.mark.parametrize("shots", [7, 40, 3000])
def test_shots_split_binomially(shots):
    def program(c):
        c.gate("RY", [0], 1.0)
        c.mean(float(c.measure(0)))

    ones = [Session(1, shots=shots, key=key).run(program)[0][0] * shots for key in range(250)]
    ones, law = np.round(ones), stats.binom(shots, np.sin(0.5) ** 2)
    uniform = law.cdf(ones - 1) + np.random.default_rng(0).random(len(ones)) * law.pmf(ones)
    assert stats.kstest(uniform, "uniform").pvalue > 1e-3


def test_readouts_in_the_computational_basis_share_their_shots():
    def program(c):
        c.gate("RY", [0], 0.8)
        c.gate("RX", [2], 1.9)
        c.gate("CNOT", [0, 1])
        c.samples([2, 0, 1], 4000)
        c.probabilities([2, 1])
        c.expectation((2.0, {0: "Z", 2: "Z"}), (0.5, {}))
        c.expectation((1.0, {0: "X", 1: "X"}), (3.0, {2: "Y"}), (1.0, {0: "Y", 1: "Y"}))

    (rows, frequencies, diagonal, other), _, _ = execute(program, 3, shots=4000)
    two, zero, one = rows.reshape(-1, 3).astype(int).T
    np.testing.assert_array_equal(zero, one)
    np.testing.assert_allclose(frequencies, np.bincount(2 * two + one) / 4000)
    assert diagonal == pytest.approx(2 * np.mean((-1) ** (zero + two)) + 0.5)
    assert other == pytest.approx(-3 * np.sin(1.9), abs=0.1)
    assert abs(np.corrcoef(zero[1:], zero[:-1])[0, 1]) < 0.06


def test_keys_decide_the_samples_and_rows_of_a_batch_differ():
    def program(c):
        c.gate("Hadamard", [0])
        c.samples([0], 64)

    first, again, other = (execute(program, 1, shots=64, key=k, rows=2)[0][0] for k in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert len({row.tobytes() for row in (*first, *other)}) == 4


@pytest.mark.parametrize("shots", [300, 10**12])
def test_frequencies_have_the_errors_of_their_shots(shots):
    angles = np.array([0.7, 1.5, 2.2])

    def program(c):
        for wire in range(3):
            c.gate("RY", [wire], wire)
        c.probabilities([0, 1, 2])

    (frequencies,), _, _ = execute(program, 3, angles, shots=shots, rows=400)
    exact = np.einsum("i,j,k", *np.stack([np.cos(angles / 2), np.sin(angles / 2)], 1) ** 2).ravel()
    squares = shots * ((frequencies - exact) ** 2 / exact).sum(1)
    assert stats.kstest(squares, stats.chi2(7).cdf).pvalue > 1e-3
