from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from fewterms._kernels.selection import chain
from fewterms._kernels.selection.factor import solve
from fewterms._kernels.selection.stepwise import Pool, Stepping, _tries, grow_member
from fewterms._selection import posterior as anchoring
from fewterms._selection.chains import FOCUSED, Runner, grow_members
from fewterms._selection.design import screen
from fewterms._selection.posterior import inclusion_probabilities, posterior_votes
from fewterms._selection.problem import aic, first_problem, log_posterior
from tests.selection.tables import FAMILIES, ORACLES, design_of, oracle, simulate

every_family = pytest.mark.parametrize("family", FAMILIES)


def subsets(count):
    return np.array(list(product([False, True], repeat=count)))


def oracle_aic(family, X, y):
    return oracle(family, X, y).aic


@every_family
def test_members_have_the_aic_of_statsmodels_with_weights_groups_and_forced_columns(family):
    X, y = simulate(family, columns=8, effects=(0.5, 0, -0.4, 0.2))
    weights, terms = 1 + np.arange(len(y)) % 3, np.array([0, 1, 2, 2, 3, 4, 5, 6])
    design = design_of(family, X, y, weights * 1.0, terms, forced=[6])
    members = grow_members(first_problem(design), aic(design), FOCUSED, 20, Runner(0))
    X, y = X.repeat(weights, axis=0), y.repeat(weights)
    baseline = oracle_aic(family, X[:, [7]], y)
    assert len(np.unique(members.held, axis=0)) > 2
    for held, criterion in zip(members.held, members.criterion, strict=True):
        columns = np.isin(terms, [6, *design.labels[held[1:]]])
        assert criterion == pytest.approx(oracle_aic(family, X[:, columns], y) - baseline, abs=1e-3)


@every_family
def test_the_kernels_coefficients_are_those_of_statsmodels(family):
    design = design_of(family, *simulate(family))
    model, terms = first_problem(design).workspace(), len(design.widths)
    pool = Pool(np.zeros(terms, np.int64), np.zeros(terms), np.zeros(terms, np.int64))
    grow_member(model, aic(design), FOCUSED, pool, Runner(0).stream(0))
    coefficients = np.zeros(model.factor.size[0])
    solve(model.factor, coefficients)
    assert len(coefficients) > 1
    columns = design.columns[model.factor.columns[1 : len(coefficients)]]
    assert coefficients == pytest.approx(oracle(family, columns.T, design.y).params, abs=1e-3)


@every_family
@pytest.mark.parametrize("seed", range(3))
def test_the_best_member_is_the_exhaustive_best_subset(family, seed):
    X, y = simulate(family, rows=60, effects=(0.6, -0.5, 0, 0.3), seed=seed)
    design = design_of(family, X, y)
    members = grow_members(first_problem(design), aic(design), FOCUSED, 50, Runner(seed))
    found = design.labels[members.held[members.criterion.argmin(), 1:]]
    best = min(subsets(6), key=lambda columns: oracle_aic(family, X[:, columns], y))
    assert sorted(found) == np.flatnonzero(best).tolist()


def log_evidence(design, held, ridge):
    """Exact for the Gaussian family, and Laplace's approximation for the others."""
    columns = design.columns[np.r_[True, held]]
    penalty = np.diag(np.r_[0, np.full(held.sum(), ridge)])
    beta, family = np.zeros(len(columns)), ORACLES[design.likelihood.name]
    for _ in range(1 if design.is_least_squares else 8):
        mean = family.fitted(beta @ columns)
        variance = family.variance(mean)
        information = (columns * variance) @ columns.T + penalty
        beta += np.linalg.solve(information, columns @ (design.y - mean) - penalty @ beta)
    loss = family.deviance(design.y, family.fitted(beta @ columns)) + beta @ penalty @ beta
    if design.is_least_squares:
        loss = (len(design.y) - 1) * np.log(loss)
    return -(loss + np.linalg.slogdet(information)[1] - held.sum() * np.log(ridge)) / 2


@every_family
def test_importances_are_the_posterior_probabilities_found_by_enumeration(family):
    X, y = simulate(family, rows=50, columns=5, effects=(0.35, 0, -0.25), seed=1)
    design = design_of(family, X, y)
    criterion, models = log_posterior(design, 5), subsets(5)
    grid = np.linspace(-7, 7, 21)
    log_prior = -2 * np.log(np.cosh(grid / (2 * chain._RIDGE_SPREAD)))
    evidence = [
        [log_evidence(design, held, criterion.ridge * np.exp(shift)) for shift in grid]
        for held in models
    ]
    logs = logsumexp(evidence + log_prior, axis=1) - criterion.size_cost[models.sum(axis=1)] / 2
    posterior = np.exp(logs - logsumexp(logs))
    votes = posterior_votes(design, 40, 1.0, Runner(0))
    assert (np.abs(posterior @ models - 0.5) < 0.4).any()
    assert votes.importances == pytest.approx(posterior @ models, abs=0.025)
    assert votes.nothing == pytest.approx(posterior[0], abs=0.025)


@every_family
def test_read_only_arrays_from_a_worker_need_no_second_compilation(family):
    design = design_of(family, *simulate(family))
    problem, criterion = first_problem(design), aic(design)
    for array in (problem.starts, problem.gram, criterion.size_cost, design.columns, design.y):
        array.flags.writeable = False
    grow_members(problem, criterion, FOCUSED, 1, Runner(0))
    assert len(grow_member.signatures) == 1


@pytest.mark.parametrize(("count", "size", "tries"), [(8, 1, 2), (20, 3, 10), (100, 50, 50)])
def test_the_number_of_groups_tried_is_the_published_one_up_to_a_cap(count, size, tries):
    assert _tries(count, size, Stepping(kappa=3.0, max_tries=50, shortlist=count)) == tries


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_long_table_is_searched_without_its_rows_to_the_same_result(family, monkeypatch):
    design = design_of(family, *simulate(family, rows=1500, effects=(0.6, 0, -0.3, 0.09)))
    exact = posterior_votes(design, 12, 0.25, Runner(0))
    monkeypatch.setattr(anchoring, "MAX_REFITTED_ROWS", 100)
    assert len(anchoring.search_problem(design, aic(design), Runner(0)).rows.y) == 0
    anchored = posterior_votes(design, 12, 0.25, Runner(0))
    assert anchored.importances == pytest.approx(exact.importances, abs=0.1)


def test_screening_keeps_a_column_that_matters_only_beside_another():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 1000))
    X[:, 0] += X[:, 1]
    design = design_of("gaussian", X, X[:, 0] - X[:, 1] + rng.normal(0, 0.3, 80))
    assert 1 not in screen(design, 20).labels
    assert {0, 1} <= set(screen(design, 20, steps=5).labels)


def test_inclusion_probabilities_of_a_plain_matrix_leave_it_as_it_was():
    X, y = simulate(columns=300, effects=(2, 0, -2))
    X[:, 7] = 4
    before = X.copy(), y.copy()
    probabilities = inclusion_probabilities(X, y, np.ones(len(y)), 0)
    assert np.flatnonzero(probabilities > 0.9).tolist() == [0, 2]
    assert probabilities[7] == 0
    assert np.array_equal(X, before[0]) and np.array_equal(y, before[1])
