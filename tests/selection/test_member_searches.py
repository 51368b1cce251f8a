"""How one member is grown, against plain references."""

import numpy as np
import pytest
from sklearn.linear_model import LassoCV

from fewterms._published.ensembles.lasso import cross_validated_penalty
from fewterms._published.ensembles.searches import Evolution, stepwise_terms
from fewterms._published.ensembles.voting import Resampler
from fewterms._selection.chains import Runner
from tests.selection.tables import FAMILIES, design_of, oracle, simulate


@pytest.mark.parametrize("family", FAMILIES)
def test_no_single_step_improves_on_the_stepwise_search(family):
    X, y = simulate(family, columns=8)
    design = design_of(family, X, y)
    held = np.isin(np.arange(8), design.labels[stepwise_terms(design, 0) - 1])
    neighbours = [oracle(family, X[:, held ^ flip], y).aic for flip in np.eye(8, dtype=bool)]
    assert oracle(family, X[:, held], y).aic < min(neighbours)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_individuals_are_scored_by_gcv(family):
    X, y = simulate(family, rows=60)
    design = design_of(family, X, y)
    evolution = Evolution.of(design, Runner(0))
    population = next(evolution.generations(np.random.default_rng(0)))
    fits = np.array([oracle(family, X[:, design.labels[on[1:]]], y).deviance for on in population])
    misfits = 60 * np.log(fits) if family == "gaussian" else fits
    expected = misfits - 60 * np.log((1 - population.sum(axis=1) / 60) ** 2)
    scores = evolution.scores(evolution.problem.workspace(), population)
    assert scores - scores[0] == pytest.approx(expected - expected[0], abs=0.01)


def test_an_individual_with_as_many_columns_as_rows_cannot_win():
    evolution = Evolution.of(design_of("gaussian", *simulate(rows=5, columns=8)), Runner(0))
    scores = evolution.scores(evolution.problem.workspace(), np.tri(9, dtype=bool))
    assert np.isfinite(scores).tolist() == [True] * 4 + [False] * 5


@pytest.mark.parametrize("seed", range(3))
def test_the_penalty_is_scikit_learns_on_the_same_folds(seed):
    design = design_of("gaussian", *simulate(rows=60, columns=20, seed=seed))
    resampler = Resampler.of(design.weights, np.arange(60))
    folds = resampler.split(5, np.random.default_rng(seed))
    splits = [(np.flatnonzero(fold == 0), np.flatnonzero(fold)) for fold in folds]
    expected = LassoCV(alphas=25, cv=splits, tol=1e-7).fit(design.columns[1:].T, design.y).alpha_
    found = cross_validated_penalty(design, resampler, np.random.default_rng(seed))
    assert found == pytest.approx(expected)


def test_a_penalty_above_chance_is_about_the_noise_over_the_root_of_the_rows():
    design = design_of("gaussian", *simulate(rows=400, effects=(1,) * 6))
    resampler, noise = Resampler.of(design.weights, np.arange(400)), 1 / np.sqrt(1 + 5 * 1.5**2 + 1)
    free, floored = (
        cross_validated_penalty(design, resampler, np.random.default_rng(0), above_chance=floor)
        for floor in (False, True)
    )
    assert free < noise / 40
    assert 0.9 < floored / (noise / 20) < 1.5
