"""The compiled experiments beside the paper's steps, taken one at a time in NumPy."""

import numpy as np
import pytest
from scipy.optimize import linprog

from fewterms import Expression
from fewterms._capacity.dimension import _bench
from fewterms._capacity.experiments import (
    ExperimentDesign,
    FunctionClass,
    _first_values,
    gradient_descent,
)
from fewterms._kernels.capacity.linear import measure_features

DESIGN = ExperimentDesign(seed=3)


def experiment(size, repeat, n, pool_points):
    """Which points of the pool are drawn, and their 0/1 labels once the first half is flipped."""
    rows = np.arange(2 * n)
    labels = DESIGN.draws.labels[DESIGN.draws.first_label[size, repeat] + rows] > 0
    return (DESIGN.draws.first_point[size, repeat] + rows) % pool_points, labels * 1.0


def deviation(outputs, flipped_labels):
    """Equation 3, on the halves' own labels."""
    first, second = np.split(flipped_labels, 2)
    wrong = np.split((outputs > 0.5) != np.concatenate([1 - first, second]), 2)
    return wrong[0].mean() - wrong[1].mean()


def measured(features):
    """The bench, and the basis that the features were rewritten as."""
    points = features.shape[1]
    rows = np.pad(features, [(0, 0), (0, -points % 8)])
    bench = _bench(*rows.shape, DESIGN)
    measure_features(rows, points, DESIGN.draws, bench)
    return bench, rows[: bench.sizes[1], :points]


@pytest.mark.parametrize(("count", "points"), [(1, 256), (3, 256), (6, 101), (9, 20)])
def test_linear_experiments_are_least_squares_fits(count, points):
    bench, basis = measured(np.random.default_rng(count).uniform(-1, 1, (count, points)))
    assert bench.sizes.tolist() == [-(-count // 2), *(count * 2**k for k in range(6))]
    expected = np.empty((7, 20))
    for size, repeat in np.ndindex(7, 20):
        drawn, labels = experiment(size, repeat, bench.sizes[size], points)
        X = basis[:, drawn].T
        expected[size, repeat] = deviation(X @ np.linalg.lstsq(X, labels - 0.5)[0] + 0.5, labels)
    # With one feature the fit can be exactly 0, a tie that the kernel counts as half an error.
    assert np.mean(np.isclose(bench.deviations, expected)) >= (0.9 if count == 1 else 1)


def test_the_basis_makes_the_same_classifiers_whatever_the_scales():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-1, 1, (2, 100))
    plain = np.array([x, 1 / z, np.ones(100), x + 1 / z, 0 * x, x * z])
    _, basis = measured(plain * np.array([1e-90, 1e80, 1, 3, 1, 1e-9])[:, None])
    assert len(basis) == 4

    def is_separable(signs):
        return linprog(np.zeros(4), -(signs * basis).T, -np.ones(100), bounds=(None, None)).success

    assert all(is_separable(np.sign(rng.normal(size=6) @ plain)) for _ in range(3))
    assert not is_separable(np.sign(x * x - 0.3))


def adam(x, labels, values, rounds):
    """Trains a*tanh(b*x) + c on batches of four, and gives the best round's deviation."""
    batches, mean, square, best = max(-(-len(x) // 4), 12), 0.0, 0.0, -1.0
    for step in range(rounds * batches):
        rows = (4 * (step % batches) + np.arange(4)) % len(x)
        a, b, c = values
        inner = np.tanh(b * x[rows])
        slopes = np.array([inner, a * (1 - inner**2) * x[rows], np.ones(4)])
        gradient, memory = slopes @ (a * inner + c - labels[rows]), min(0.99, step / (step + 1))
        mean, square = 0.8 * mean + 0.2 * gradient, memory * square + (1 - memory) * gradient**2
        values = values - 0.2 * (1 - step / (rounds * batches)) ** 2 * mean / (square**0.5 + 1e-12)
        if (step + 1) % batches == 0:
            best = max(best, deviation(values[0] * np.tanh(values[1] * x) + values[2], labels))
    return best


def test_the_repeats_side_by_side_are_separate_runs_of_gradient_descent():
    family = FunctionClass.of(Expression.parse("a*tanh(b*x) + c", variables=["x"])._tree)
    pool, sizes = family.linearise(DESIGN.seed)[0][:, :50], np.array([1, 7, 33])
    expected = np.empty((3, 20))
    for size, repeat in np.ndindex(3, 20):
        drawn, labels = experiment(size, repeat, sizes[size], 50)
        expected[size, repeat] = adam(
            pool[0, drawn], labels, _first_values(3, DESIGN)[:, repeat], 2
        )
    assert gradient_descent(family, pool, sizes, DESIGN, rounds=2) == pytest.approx(expected)
