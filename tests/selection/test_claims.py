"""What a selector says about its own selection."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from fewterms import EnsembleSelector, PST2ESelector
from fewterms._kernels.selection import chain
from fewterms._selection.problem import log_posterior
from fewterms._selection.thresholds import within_fdr
from tests.selection.tables import design_of, named, selected, simulate
from tests.selection.test_engine import log_evidence, subsets


def fit(X, y, **parameters):
    return EnsembleSelector(random_state=0, **parameters).fit(X, y)


@pytest.mark.parametrize(("rate", "count"), [(0.001, 1), (0.06, 2), (0.2, 3), (0.9, 4)])
def test_a_rate_selects_from_the_top_while_the_expected_false_share_allows(rate, count):
    probabilities = np.array([0.01, 1.0, 0.6, 0.9, 0.3])
    chosen = within_fdr(probabilities, np.ones(5), rate)
    assert np.flatnonzero(chosen).tolist() == sorted([1, 3, 2, 4][:count])


def test_the_expected_false_selections_are_stated_and_keep_to_the_rate():
    X, y = simulate(columns=20, effects=(1, 0, 0.3, 0, 0.25, 0, 0.2, 0, 0.2))
    strict, loose = (fit(X, y, fdr=rate) for rate in (0.01, 0.3))
    assert strict.support_.sum() < loose.support_.sum()
    assert loose.expected_false_ == pytest.approx(
        sum(1 - loose.feature_importances_[loose.support_])
    )
    assert 0 < loose.expected_false_ <= 0.3 * loose.support_.sum()
    assert loose.notes_[0].startswith(f"Expected false selections: {loose.expected_false_:.2g} of")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"fdr": 0}, "fdr must be"),
        ({"fdr": 0.1, "threshold": 0.5}, "fdr or threshold, not both"),
        ({"effects": "curved"}, "effects must be one of"),
        ({"refit": "mean"}, "refit must be one of"),
    ],
)
def test_bad_settings_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(*simulate(), **parameters)


def test_the_averaged_model_is_the_posterior_found_by_enumeration():
    X, y = simulate(rows=50, columns=3, effects=(0.5, 0, -0.25), seed=1)
    design = design_of("gaussian", X, y)
    criterion, grid = log_posterior(design, 3), np.linspace(-7, 7, 21)
    logs, means, scales = [], [], []
    for held in subsets(3):
        for shift in grid:
            ridge, columns = criterion.ridge * np.exp(shift), design.columns[1:][held]
            inverse = np.linalg.inv(columns @ columns.T + ridge * np.eye(held.sum()))
            mean, scale = np.zeros(3), np.full(3, 1e-12)
            mean[held] = inverse @ columns @ design.y
            left = design.y @ design.y - mean[held] @ columns @ design.y
            scale[held] = np.sqrt(inverse.diagonal() * left / 49)
            prior = -2 * np.log(np.cosh(shift / (2 * chain._RIDGE_SPREAD)))
            logs.append(
                log_evidence(design, held, ridge) + prior - criterion.size_cost[sum(held)] / 2
            )
            means.append(mean)
            scales.append(scale)
    weights, units = softmax(logs), y.std() / X.std(axis=0)[design.labels]
    model = fit(X, y, effects="linear", n_estimators=64, keep=1.0, threshold=0.01).averaged_model_
    table = model.coefficients.iloc[1 + design.labels]
    assert table["coefficient"].to_numpy() == pytest.approx(weights @ means * units, abs=0.01)
    for end, tail in (("lower", 0.025), ("upper", 0.975)):
        ends = table[end].to_numpy() / units
        below, above = (weights @ stats.t.cdf(ends + e, 49, means, scales) for e in (-1e-6, 1e-6))
        assert (below < tail + 0.012).all() and (above > tail - 0.012).all()
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=1e-6)


def test_the_averaged_model_of_a_category_and_a_forced_column_is_in_the_users_units():
    X, y = simulate(rows=600)
    X = named(X * 50 + 7).assign(site=list("abc") * 200)
    selector = fit(X, 1e4 * (y + 2 * (X["site"] == "b")), always_include=["c0"])
    ordinary, averaged = selector.model_.coefficients, selector.averaged_model_.coefficients
    ordinary = ordinary.drop(index="c1")  # It is there only as a confounder of c0.
    gaps = averaged.loc[ordinary.index, ["coefficient", "lower", "upper"]] - ordinary
    assert (gaps.abs().max(axis=1) < 0.8 * ordinary["standard_error"]).all()


def test_a_signal_that_many_columns_share_is_not_called_chance():
    rng = np.random.default_rng(0)
    source = rng.normal(size=30)
    X, y = (
        named(source[:, None] + 0.4 * rng.normal(size=(30, 400))),
        source + rng.normal(0, 0.7, 30),
    )
    selector = fit(X, y)
    assert selector.null_probability_ < 0.01 and selector.feature_importances_.max() < 0.5
    assert "strong and shared" in selector.notes_[0]
    assert selected(selector)[0] in selector.notes_[0]
    strict = fit(X, y, fdr=0.1)
    assert not strict.support_.any() and "strong and shared" in strict.notes_[0]


def test_pst2e_says_when_its_members_hold_every_column():
    selector = PST2ESelector(n_estimators=20, keep=1.0, random_state=0)
    selector.fit(*simulate(columns=2, effects=(3, 3)))
    assert selector.feature_importances_.tolist() == [1, 1]
    assert "strong and shared" in selector.notes_[0] and "chance" not in selector.notes_[0]


def test_near_duplicates_that_both_matter_are_not_called_interchangeable():
    X, y = simulate(effects=())
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    assert not any(
        "Interchangeable" in note for note in fit(X, y + 30 * (X[:, 1] - X[:, 0])).notes_
    )
