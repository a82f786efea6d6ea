"""Mid-circuit measurements, shots and postselection."""

import numpy as np
import pytest
from scipy import stats

from ketjit_mlir.simulators import Feature
from runtime.tables import ADJOINT, ON_ROUTES, SHIFT, Session, execute, on_simulators

PRECISIONS = pytest.mark.parametrize("single", [0, 1])


@PRECISIONS
@on_simulators()
def test_an_impossible_outcome_is_never_followed(simulator, single):
    seen = []

    def program(c):
        for _ in range(3):
            c.gate("RX", [0], np.pi / 3)
        seen.append(c.measure(0))
        c.mean(1.0)

    assert Session(1, simulator=simulator, single=single).run(program)[0] == pytest.approx(1)
    assert seen == [1]


@PRECISIONS
@on_simulators(Feature.ADJOINT_SWEEP)
def test_repeat_until_success_ends_with_its_gradient(simulator, single):
    def program(c):
        tries = 0
        while tries == 0 or not c.measure(0, reset=True):
            c.gate("RY", [0], 0)
            tries += 1
        c.mean(float(tries))

    session = Session(1, [2.6], (), [[1.0]], simulator=simulator, single=single)
    (tries,) = session.run(program)
    tolerance = 1e-5 if single else 1e-12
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


@ON_ROUTES
@on_simulators()
def test_postselection_leaves_its_probability(route, simulator):
    (total, probabilities), _ = route(postselected, 2, simulator=simulator)
    np.testing.assert_allclose([*total, *probabilities], [0.005, 0.0045, 0.0005])


@ON_ROUTES
@on_simulators(Feature.SNAPSHOTS)
def test_postselected_samples_fill_all_rows_from_accepted_shots(route, simulator):
    shots = 20_000
    results, _ = route(lambda c: postselected(c, shots), 2, simulator=simulator, shots=shots)
    total, frequencies, rows, bits = results
    rows = rows.reshape(shots, 2)
    assert total == pytest.approx(0.005, rel=0.03)
    assert rows[:, 0].all()
    np.testing.assert_array_equal(rows[:, 1], bits)
    assert bits.mean() == pytest.approx(0.1, abs=0.01)
    assert frequencies[1] / total == pytest.approx(bits.mean(), rel=1e-12)
    assert abs(np.corrcoef(bits[1:], bits[:-1])[0, 1]) < 0.03


@ON_ROUTES
@on_simulators()
def test_one_branch_is_normalised_and_respects_later_postselection(route, simulator):
    options = {"simulator": simulator, "one_branch": 1}
    found = [route(postselected, 2, key=key, **options)[0] for key in range(100)]
    np.testing.assert_allclose([total for total, _ in found], 1)
    ones = np.array([probabilities[1] for _, probabilities in found])
    np.testing.assert_allclose(ones, ones.round(), atol=1e-12)
    assert 2 <= ones.sum() <= 20


@pytest.mark.parametrize("options", [{}, {"shots": 5}, {"one_branch": 1}])
@pytest.mark.parametrize("after_a_split", [False, True])
@ON_ROUTES
@on_simulators(Feature.SNAPSHOTS)
def test_impossible_postselection_is_an_error(route, simulator, options, after_a_split):
    def program(c):
        c.gate("Hadamard" if after_a_split else "PauliX", [0])
        c.measure(0)
        assert c.measure(1, postselect=1) == 0 or not isinstance(c, Session)
        c.mean(1.0)

    with pytest.raises(Exception, match=r"train.py:31: Postselection is impossible: the outcome 1"):
        route(program, 2, simulator=simulator, **options)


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
@on_simulators()
def test_shots_split_binomially(simulator, shots):
    def program(c):
        c.gate("RY", [0], 1.0)
        c.integer_mean([c.measure(0)])

    (means,), _, _ = execute(program, 1, simulator=simulator, shots=shots, rows=250)
    ones, law = np.round(means.ravel() * shots), stats.binom(shots, np.sin(0.5) ** 2)
    uniform = law.cdf(ones - 1) + np.random.default_rng(0).random(len(ones)) * law.pmf(ones)
    assert stats.kstest(uniform, "uniform").pvalue > 1e-3


@on_simulators()
def test_readouts_in_the_computational_basis_share_their_shots(simulator):
    def program(c):
        c.gate("RY", [0], 0.8)
        c.gate("RX", [2], 1.9)
        c.gate("CNOT", [0, 1])
        c.samples([2, 0, 1], 4000)
        c.probabilities([2, 1])
        c.expectation((2.0, {0: "Z", 2: "Z"}), (0.5, {}))
        c.expectation((1.0, {0: "X", 1: "X"}), (3.0, {2: "Y"}), (1.0, {0: "Y", 1: "Y"}))

    (rows, frequencies, diagonal, other), _, _ = execute(
        program, 3, simulator=simulator, shots=4000
    )
    two, zero, one = rows.reshape(-1, 3).astype(int).T
    np.testing.assert_array_equal(zero, one)
    np.testing.assert_allclose(frequencies, np.bincount(2 * two + one) / 4000)
    assert diagonal == pytest.approx(2 * np.mean((-1) ** (zero + two)) + 0.5)
    assert other == pytest.approx(-3 * np.sin(1.9), abs=0.1)
    assert abs(np.corrcoef(zero[1:], zero[:-1])[0, 1]) < 0.06


@on_simulators()
def test_keys_decide_the_samples_and_rows_of_a_batch_differ(simulator):
    def program(c):
        c.gate("Hadamard", [0])
        c.samples([0], 64)

    options = {"simulator": simulator, "shots": 64, "rows": 2}
    first, again, other = (execute(program, 1, key=k, **options)[0][0] for k in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert len({row.tobytes() for row in (*first, *other)}) == 4


@pytest.mark.parametrize("shots", [300, 10**12])
@on_simulators(Feature.SNAPSHOTS)
def test_frequencies_have_the_errors_of_their_shots(simulator, shots):
    angles = np.array([0.7, 1.5, 2.2])

    def program(c):
        for wire in range(3):
            c.gate("RY", [wire], wire)
        c.probabilities([0, 1, 2])

    (frequencies,), _, _ = execute(program, 3, angles, simulator=simulator, shots=shots, rows=400)
    exact = np.einsum("i,j,k", *np.stack([np.cos(angles / 2), np.sin(angles / 2)], 1) ** 2).ravel()
    squares = shots * ((frequencies - exact) ** 2 / exact).sum(1)
    assert stats.kstest(squares, stats.chi2(7).cdf).pvalue > 1e-3
