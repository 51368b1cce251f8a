"""What holds for all three selectors."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import estimator_checks

from fewterms import EnsembleSelector, PST2ESelector, StabilitySelector
from tests.selection.tables import FAMILIES, named, selected, simulate


@pytest.fixture(params=[EnsembleSelector, PST2ESelector, StabilitySelector])
def selector(request):
    return request.param(n_estimators=30, random_state=0)


@pytest.fixture
def sites():
    """A five-level text column with an effect and one rare level, among numbers."""
    X, y = simulate(effects=(1.5,))
    site = np.array(["north", "south", "east", "west"] * 30, dtype=object)
    site[:2], site[2:4] = "isle", "south"
    return named(X).assign(site=site), y + 3 * (site == "east")


@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learns_checks_pass(selector):
    selector.set_params(n_estimators=4)
    excused = {"check_sample_weight_equivalence_on_dense_data": "The members are random."}
    estimator_checks.check_estimator(selector, expected_failed_checks=excused, on_skip=None)


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_scikit_learns_checks_of_names_and_output_pass(selector, check):
    getattr(estimator_checks, check)(type(selector).__name__, selector.set_params(n_estimators=4))


@pytest.mark.parametrize("family", FAMILIES)
def test_strong_effects_rank_first_and_are_selected(selector, family):
    selector.set_params(family=family).fit(*simulate(family, 200, 10, (1, 0, 0, -1)))
    assert sorted(selector.ranking_[[0, 3]]) == [1, 2]
    assert selector.support_[[0, 3]].all()
    assert selector.support_.sum() <= 4


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(("columns", "seed"), [(8, 0), (8, 1), (200, 2)])
def test_rescaling_and_reordering_columns_changes_nothing(selector, family, columns, seed):
    X, y = simulate(family, rows=60, columns=columns, seed=seed)
    rng = np.random.default_rng(seed)
    order = rng.permutation(columns)
    scales = 10.0 ** rng.integers(-150, 150, columns) * rng.choice([-1, 1], columns)
    plain = selector.set_params(n_estimators=10).fit(X, y)
    importances, ranking, support = plain.feature_importances_, plain.ranking_, plain.support_
    selector.fit(((X + 100) * scales)[:, order], y if family == "binomial" else 3e-45 * (y - 7))
    assert selector.feature_importances_ == pytest.approx(importances[order], abs=1e-6)
    assert np.array_equal(selector.ranking_, ranking[order])
    assert np.array_equal(selector.support_, support[order])


def test_timestamps_are_not_taken_for_a_constant(selector):
    X, y = simulate(rows=40, effects=())
    X[:, 4] = 1.7e9 + np.arange(40)
    selector.fit(X, y + 2 * np.arange(40))
    assert selector.model_.coefficients.loc["x4", "coefficient"] == pytest.approx(2, abs=0.05)


def test_a_constant_column_is_skipped_and_a_nearly_constant_one_does_no_harm(selector):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 8))
    X[:, 6:], X[5, 7] = 0, 1
    selector.fit(X, X[:, 0] + rng.normal(size=60) > 0)
    assert np.flatnonzero(selector.constant_).tolist() == [6]
    assert (selector.ranking_[0], selector.ranking_[6]) == (1, 8)
    assert selector.support_[0] and not selector.support_[6]
    assert np.isfinite(selector.feature_importances_).all()
    assert np.isfinite(selector.model_.predict(X)).all()


@pytest.mark.parametrize("constant", ["X", "y"])
def test_with_nothing_that_varies_the_model_is_the_mean(selector, constant):
    X, y = simulate()
    X, y = (X * 0, y) if constant == "X" else (X, y * 0 + 7)
    assert not selector.fit(X, y).support_.any()
    assert selector.members_.empty
    assert selector.model_.predict(X) == pytest.approx(np.full(len(y), y.mean()))


def test_a_text_column_has_one_score_and_a_stated_reference(selector, sites):
    X, y = sites
    selector.set_output(transform="pandas").fit(X, y)
    assert selector.feature_importances_.shape == (7,)
    assert selector.transform(X)["site"].equals(X["site"])
    terms = selector.model_.coefficients.query("column == 'site'")
    assert terms.index.tolist() == ["site=east", "site=isle", "site=north", "site=west"]
    assert set(terms["reference"]) == {"south"}
    assert terms.loc["site=east", "coefficient"] == pytest.approx(3, abs=0.6)
    with pytest.warns(UserWarning, match="not seen in training"):
        unseen = selector.model_.predict(X.assign(site="moon"))
    assert np.array_equal(unseen, selector.model_.predict(X.assign(site="south")))


def test_a_forced_category_keeps_all_its_levels_and_is_marked(selector):
    X, y = simulate()
    X = named(X).assign(site=pd.Categorical(list("abcd") * 30))
    selector.set_params(always_include=["site"]).fit(X, y)
    assert X.columns[selector.forced_].tolist() == ["site"]
    assert {"c0", "c2", "site"} <= set(selected(selector))
    assert {"site=b", "site=c", "site=d"} <= set(selector.model_.coefficients.index)


def test_a_forced_column_is_adjusted_for(selector):
    X, y = simulate(effects=(3, 0, 0, 1))
    X[:, 1] = X[:, 0] + 0.5 * X[:, 1]
    assert selector.set_params(always_include=0).fit(X, y).feature_importances_[1] < 0.6
    assert selector.ranking_[[0, 3]].tolist() == [1, 2]


@pytest.mark.parametrize(
    "groups", [[["c0", "c5"]], {"pair": [0, 5]}, ["a", "b", "c", None, None, "a"]]
)
def test_a_group_is_selected_as_a_unit(selector, groups):
    X, y = simulate(effects=(2,))
    selector.set_params(groups=groups).fit(named(X), y)
    assert selector.support_[[0, 5]].all()
    assert selector.ranking_[[0, 5]].tolist() == [1, 1]
    assert selector.ranking_.max() == 5


def test_max_features_counts_forced_columns_and_keeps_the_best(selector):
    X, y = simulate(columns=20, effects=(3, 0, 0, 0.7))
    selector.set_params(max_features=2, always_include="c9").fit(named(X), y)
    assert selected(selector) == ["c0", "c9"]


@pytest.mark.parametrize("seed", range(3))
def test_near_duplicates_are_reported_and_one_of_them_is_selected(selector, seed):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=80)
    X = named(rng.normal(size=(80, 10))).assign(a=a, b=a, c=a + rng.normal(0, 0.05, 80))
    selector.fit(X, a + rng.normal(0, 0.3, 80))
    [alike] = selector.interchangeable_
    assert sorted(alike) == ["a", "b", "c"]
    assert alike[0] in selected(selector)


def test_rows_of_weight_zero_are_as_good_as_absent(selector):
    X, y = simulate()
    expected = selector.fit(X[20:], y[20:]).feature_importances_
    X[:20], y[:20] = 1e30, -1e30
    assert np.array_equal(selector.fit(X, y, np.arange(120) >= 20).feature_importances_, expected)


def test_awkward_names_stay_as_they_are_and_reordered_columns_are_not_misread(selector):
    X, y = simulate(columns=5)
    X = pd.DataFrame(X, columns=["flow rate", "flow_rate", "T (°C)", "2nd", "lambda"])
    assert {"flow rate", "T (°C)"} <= set(selected(selector.fit(X, y)))
    shuffled = X[X.columns[::-1]]
    assert np.array_equal(selector.model_.predict(shuffled), selector.model_.predict(X))
    with pytest.raises(ValueError, match="same order"):
        selector.transform(shuffled)


def test_a_blank_is_imputed_but_the_bare_formula_has_no_value_there(selector):
    X, y = simulate()
    selector.set_params(max_features=2).fit(named(X), y)
    X[3, 5] = X[4, 0] = np.nan
    assert np.flatnonzero(np.isnan(selector.model_.predict(named(X)))).tolist() == [4]
    assert np.isfinite(selector.fit(named(X), y).predict(named(X))).all()
    assert selector.get_support(indices=True).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("y", "family"),
    [
        (["no", "yes"], "binomial"),
        ([False, True], "binomial"),
        ([1.0, 2.0], "binomial"),
        ([0, 1, 2], "gaussian"),
    ],
)
def test_the_family_follows_from_the_target(y, family):
    X, _ = simulate(rows=12)
    model = EnsembleSelector().fit(X, pd.Series(y * (12 // len(y)), dtype="category")).model_
    assert model.family == family
    assert model.classes == (tuple(y) if family == "binomial" else ())


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        (
            {"family": "binomial"},
            {"y": list("abc") * 40},
            r"3 classes \('a', 'b', 'c'\), but only two",
        ),
        ({}, {"y": ["a"] * 120}, "only one class"),
        ({"family": "poisson"}, {}, "never negative, but y is -"),
        ({"family": "gaussian"}, {"y": ["a", "b"] * 60}, "y is text"),
        ({"family": "gamma"}, {}, "family must be one of 'auto', 'gaussian'"),
        ({"n_estimators": 0}, {}, "n_estimators must be a whole number"),
        ({"n_estimators": 10**9}, {}, "to 100,000"),
        ({"n_estimators": 2.5}, {}, "whole number"),
        ({"threshold": 1.5}, {}, "threshold must be"),
        ({"threshold": "median"}, {}, "threshold must be"),
        ({"always_include": ["C1"]}, {}, "'C1', which is not a column"),
        ({"always_include": [6]}, {}, "positions from 0 to 5"),
        ({"always_include": [0, 1], "max_features": 1}, {}, "keeps 2 columns"),
        ({"groups": [[0, 1], [1, 2]]}, {}, "'c1' is in more than one"),
        ({"groups": list(range(120))}, {}, "pass row_groups to fit"),
        ({}, {"sample_weight": np.full(120, 1 / 120)}, "a weight is a repeat count"),
        ({}, {"row_groups": [1, 2]}, "row_groups has shape"),
        ({}, {"row_groups": [1, 2] * 60}, "at least 3 groups"),
        ({}, {"row_groups": [1, 2, None] * 40}, "missing value in row 2"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(selector, parameters, arguments, message):
    X, y = simulate()
    with pytest.raises(ValueError, match=message):
        selector.set_params(**parameters).fit(named(X), **{"y": y} | arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_tiny_and_degenerate_tables_give_finite_results(selector, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([3, 4, 7, 20]), rng.choice([1, 2, 5, 30])
    X = rng.integers(0, rng.choice([2, 9]), (rows, columns)).astype(float)
    X[:, -1] = X[:, 0]
    family = list(FAMILIES)[seed % len(FAMILIES)]
    y = X[:, 0] * rng.integers(2) + rng.integers(0, 2, rows) * rng.integers(2)
    y = np.r_[0, 1, y[2:] > 0] if family == "binomial" else np.r_[1, y[1:]]
    selector.set_params(
        family=family,
        n_estimators=6,
        groups=rng.integers(0, columns, columns) if seed % 2 else None,
        always_include=np.flatnonzero(rng.random(columns) < rng.choice([0, 0.3])),
    ).fit(X, y, rng.choice([1, 2.5, 100], rows) if seed % 4 > 1 else None)
    assert ((selector.feature_importances_ >= 0) & (selector.feature_importances_ <= 1)).all()
    assert np.isfinite(selector.model_.predict(X)).all()
