"""The core, against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fewterms import EnsembleSelector, Expression, SymbolicRegressor, load, save
from fewterms._model.form import Form
from fewterms._model.inference import fit
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._model.observations import Observations
from tests.selection.tables import FAMILIES, oracle, simulate


@pytest.mark.parametrize("family", FAMILIES)
def test_a_linear_form_has_the_constants_errors_and_likelihood_of_statsmodels(family):
    X, y = simulate(family, columns=3)
    weights = 1 + np.arange(len(y)) % 3
    data = Observations(X, y, weights * 1.0, is_classical=True)
    tree = Expression.parse("a + b*x + c*z + d*w", ["x", "z", "w"])._tree
    model = fit(Form(tree), data, LIKELIHOODS[family]())
    expected = oracle(family, X.repeat(weights, axis=0), y.repeat(weights))
    assert model.form.parameters == pytest.approx(expected.params, rel=1e-5, abs=1e-6)
    assert model.standard_errors == pytest.approx(expected.bse, rel=1e-5)
    eta = model.predictor(X)[0]
    assert -model.likelihood.fitted_to(eta, data).loss(eta, data) == pytest.approx(expected.llf)


def counts(seed, rows=150):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(0.5, 4, (rows, 3)), columns=["dose", "age", "idle"])
    mean = 3 * X["dose"] ** 2 * np.exp(-0.6 * X["age"])
    return X, rng.poisson(mean), mean


def test_counts_get_a_formula_a_band_and_a_file(tmp_path):
    X, y, _ = counts(0)
    model = SymbolicRegressor(family="poisson", generations=20, random_state=0).fit(X, y)
    assert (model.family_, model.expression_.variables) == ("poisson", ("dose", "age"))
    X, y, mean = counts(1, rows=2000)
    save(model, tmp_path / "model.json")
    lower, upper = load(tmp_path / "model.json").predict_interval(X)
    exact = stats.poisson.interval(0.9, mean)
    covered = [np.mean((low <= y) & (y <= high)) for low, high in ((lower, upper), exact)]
    assert covered[0] == pytest.approx(covered[1], abs=0.02)


def test_counts_are_predicted_within_twice_the_error_of_one_who_knows_the_form():
    """Over several tables, since in any one a wrong form may be the likelier by chance."""
    new, _, mean = counts(1, rows=2000)
    errors = []
    for seed in (0, 2, 3, 4, 5, 6):
        X, y, _ = counts(seed)
        model = SymbolicRegressor(family="poisson", generations=20, random_state=0).fit(X, y)
        level, power, rate = oracle("poisson", np.c_[np.log(X["dose"]), X["age"]], y).params
        told = np.exp(level + rate * new["age"]) * new["dose"] ** power
        errors.append([np.median(np.abs(each / mean - 1)) for each in (model.predict(new), told)])
    ours, oracles = np.mean(errors, axis=0)
    assert ours < min(0.1, 2 * oracles)


def test_a_guess_for_counts_gives_their_mean():
    X, y, _ = counts(0)
    guess = "a*dose**b*exp(c*age)"
    model = SymbolicRegressor(family="poisson", guesses=guess, generations=1).fit(X, y)
    expected = oracle("poisson", np.c_[np.log(X["dose"]), X["age"]], y)
    constants = model.guess_constants_[guess].loc[["b", "c"]]
    assert constants["value"].tolist() == pytest.approx(expected.params[1:], rel=1e-5)
    assert constants["standard_error"].tolist() == pytest.approx(expected.bse[1:], rel=1e-4)


def test_a_negative_count_is_named():
    with pytest.raises(ValueError, match=r"never negative, but y is -1\.0 in row 2"):
        SymbolicRegressor(family="poisson").fit(np.eye(4), [1, 2, -1, 3])


def noisy_ratio():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (30, 2))
    return X, 7.3 * X[:, 0] / X[:, 1] + rng.normal(0, 0.1, 30)


def test_a_formula_has_one_standard_error_whether_bred_or_guessed():
    bred = SymbolicRegressor(generations=10, random_state=0).fit(*noisy_ratio())
    guessed = SymbolicRegressor(generations=1, guesses="a*x0/x1").fit(*noisy_ratio())
    np.testing.assert_allclose(bred.constants_, guessed.guess_constants_["a*x0/x1"], rtol=1e-6)


def test_a_fitted_expression_is_refitted_as_a_guess(tmp_path):
    X, y = noisy_ratio()
    first = SymbolicRegressor(generations=10, random_state=0).fit(X, y).expression_
    second = SymbolicRegressor(generations=1, guesses=[first]).fit(X, 2 * y)
    [constants] = second.guess_constants_.values()
    assert constants.loc["c0", "value"] == pytest.approx(2 * first.constants["c0"])
    save(second, tmp_path / "model.json")
    assert load(tmp_path / "model.json").guesses == ["c0*x0/x1"]


def test_scores_are_those_of_the_listed_formulas():
    model = SymbolicRegressor(family="gaussian", criterion="aic", generations=10, random_state=0)
    model.fit(*noisy_ratio())
    best = model.candidates_[:3]
    constants = [len(each.constants) for each in best["expression"]]
    assert np.ptp(best["score"] - 30 * np.log(best["error"]) - constants) < 1e-9


def test_a_selectors_valid_range_leaves_out_rows_of_no_weight():
    X, y = simulate()
    X[0] = 100
    selector = EnsembleSelector(n_estimators=4).fit(X, y, np.arange(len(y)) > 0)
    np.testing.assert_array_equal(selector.data_max_, X[1:].max(axis=0))
