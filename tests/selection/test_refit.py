from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from fewterms import EnsembleSelector
from tests.selection.tables import FAMILIES, named, oracle, selected, simulate


def fit(X, y, sample_weight=None, **parameters):
    return EnsembleSelector(random_state=0, **parameters).fit(X, y, sample_weight)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_refitted_model_is_that_of_statsmodels(family):
    X, y = simulate(family, rows=200, effects=(1, 0, -1))
    X = X * [1e3, 1, 1e-2, 1, 1, 1] + 5
    weights = 1 + np.arange(len(y)) % 2
    selector = fit(named(X), y, weights, family=family)
    model, columns = selector.model_, X[:, selector.support_]
    expected = oracle(family, columns.repeat(weights, axis=0), y.repeat(weights))
    table = model.coefficients
    assert table.index.tolist() == ["(intercept)", *selected(selector)]
    assert {"c0", "c2"} <= set(table.index)
    assert table["coefficient"].to_numpy() == pytest.approx(expected.params, rel=1e-6)
    assert table["standard_error"].to_numpy() == pytest.approx(expected.bse, rel=1e-4)
    intervals = expected.model.fit(use_t=family == "gaussian").conf_int()
    # To allow for the selection, an interval may only grow, and only toward zero.
    own, is_far = table[["lower", "upper"]].to_numpy(), np.outer(expected.params, [-1, 1]) > 0
    assert own[is_far] == pytest.approx(intervals[is_far], rel=1e-3)
    assert (np.diff(own) > 0.999 * np.diff(intervals)).all()
    assert (np.diff(own) < 1.1 * np.diff(intervals)).all()
    assert model.predict(named(X)) == pytest.approx(expected.predict(np.c_[y * 0 + 1, columns]))
    assert model.separated == ()


def test_separation_is_named_and_gives_firths_odds_ratio():
    X = pd.DataFrame({"exposed": [1] * 10 + [0] * 40, "idle": np.arange(50) % 5})
    selector = fit(X, ["event"] * 20 + ["clear"] * 30)
    assert selected(selector) == ["exposed"]
    assert selector.model_.separated == ("exposed",)
    assert selector.model_.classes == ("clear", "event")
    row = selector.model_.coefficients.loc["exposed"]
    assert row["odds_ratio"] == pytest.approx(21 * 30.5 / 10.5, rel=1e-4)
    assert 1 < row["odds_ratio_lower"] < row["odds_ratio_upper"] < np.inf
    assert "Separation by 'exposed'" in selector.model_.notes[0]


def test_columns_that_separate_only_together_are_both_named():
    X, _ = simulate(rows=60)
    model = fit(named(X), X[:, 0] + X[:, 3] > 0).model_
    assert model.separated == ("c0", "c3")
    assert np.isfinite(model.coefficients[["coefficient", "lower", "upper"]]).all(axis=None)


def test_a_level_without_any_count_has_a_finite_rate_ratio():
    X = pd.DataFrame({"treated": [1] * 20 + [0] * 20})
    model = fit(X, [0] * 20 + [2, 3] * 10, family="poisson").model_
    assert model.separated == ("treated",)
    assert model.coefficients.loc["treated", "rate_ratio"] == pytest.approx(0.5 / 50.5, rel=1e-4)


def test_separation_is_found_in_a_long_table():
    X, y = simulate("binomial", rows=6000)
    X[:, 5] = np.arange(6000) < 40
    y[:40] = 1
    selector = fit(named(X), y)
    assert selected(selector) == ["c0", "c2", "c5"]
    assert selector.model_.separated == ("c5",)


def test_overdispersed_counts_get_a_note():
    for seed, factor in product(range(10), (1, 5)):
        X, y = simulate("poisson", seed=seed)
        selector = fit(X, factor * y, family="poisson", effects="linear")
        plain = oracle("poisson", X[:, selector.support_], factor * y)
        is_noted = "times as much as Poisson counts" in " ".join(selector.model_.notes)
        assert is_noted == (chi2.sf(plain.pearson_chi2, plain.df_resid) < 0.025)
        assert is_noted or factor == 1


def test_a_forced_copy_of_a_column_gets_a_note_and_no_term():
    X, y = simulate()
    model = fit(named(X).assign(copy=2 * X[:, 0]), y, always_include=["c0", "copy"]).model_
    assert model.coefficients.index.tolist() == ["(intercept)", "c0", "c1", "c2"]
    assert "adjusts for c1" in model.notes[0] and "'copy'" in model.notes[1]


def test_firths_interval_is_the_profiles():
    X = pd.DataFrame({"exposed": [1] * 6 + [0] * 40})
    model = fit(X, [1] * 24 + [0] * 22, always_include=["exposed"]).model_
    interval = model.coefficients.loc["exposed", ["odds_ratio_lower", "odds_ratio_upper"]]
    assert interval.tolist() == pytest.approx([1.68, 2113], rel=2e-3)


def test_near_separation_is_named_and_tamed():
    X, y = simulate("binomial", rows=150, effects=(5, -5, 5, -5, 5), seed=3)
    plain = oracle("binomial", X[:, :5], y)
    assert plain.converged and np.abs(plain.params).max() < 50
    model = fit(X[:, :5], y, effects="linear").model_
    assert model.notes[0].startswith("Near-separation by")
    assert (model.coefficients["coefficient"][1:].abs() < np.abs(plain.params[1:])).all()
