import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from fewterms._capacity.experiments import MOST_REPEATS, read_dimension
from fewterms._kernels.capacity.curve import REPEATS, expected_deviation

SIZES = np.array([3, 6, 12, 24, 48, 96, 192])


def equation_4(ratio):
    a, b, k, logarithm = 0.16, 1.2, 0.14928, np.log(2 * np.maximum(ratio, 0.5)) + 1
    with np.errstate(invalid="ignore"):
        curve = a * logarithm / (ratio - k) * (np.sqrt(1 + b * (ratio - k) / logarithm) + 1)
    return np.where(ratio < 0.5, 1.0, curve)


def noisy_deviations(h, repeats):
    noise = np.random.default_rng(0).normal(0, 0.2, (len(SIZES), repeats))
    return equation_4(SIZES / h)[:, None] + noise / np.sqrt(SIZES)[:, None]


def test_the_curve_is_the_published_one_and_is_continuous():
    ratios = np.geomspace(0.1, 100, 50)
    assert [expected_deviation(ratio) for ratio in ratios] == pytest.approx(equation_4(ratios))
    assert expected_deviation(0.5) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("h", [0.3, 2, 6, 40])
def test_the_fit_is_the_least_squares_one(h):
    deviations = noisy_deviations(h, REPEATS)
    means = deviations.mean(axis=1)
    best = minimize_scalar(
        lambda h: np.sum((means - equation_4(SIZES / h)) ** 2), bounds=(0.01, 99)
    )
    reading = read_dimension(SIZES, deviations)
    assert reading.dimension == pytest.approx(best.x, rel=1e-3)
    assert reading.dimension == pytest.approx(h, rel=0.2)
    assert reading.means == pytest.approx(means)
    assert (reading.repeats == REPEATS).all()


def test_a_non_uniform_design_moves_repeats_to_where_they_fit_better():
    def misfit(reading):
        expected = equation_4(SIZES / reading.dimension)
        rows = zip(deviations, reading.repeats, expected, strict=True)
        return sum(np.sum((row[:count] - value) ** 2) for row, count, value in rows)

    deviations = noisy_deviations(6, MOST_REPEATS)
    moved = read_dimension(SIZES, deviations)
    assert moved.repeats.sum() == REPEATS * len(SIZES)
    assert moved.repeats[0] < REPEATS < moved.repeats[-1]
    assert misfit(moved) < misfit(read_dimension(SIZES, deviations[:, :REPEATS].copy()))
    assert moved.dimension == pytest.approx(6, rel=0.1)
