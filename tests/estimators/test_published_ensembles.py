"""PGA, PBoostGA, BoLasso, the random lasso and bagged stepwise search."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from fewterms import (
    BaggedStepwiseSelector,
    BolassoSelector,
    PBoostGASelector,
    PGASelector,
    PST2ESelector,
    RandomLassoSelector,
    StabilitySelector,
)
from fewterms._model.likelihoods import LIKELIHOODS
from tests.estimators import test_selectors as shared
from tests.selection.tables import FAMILIES, named, oracle, selected, simulate

KINDS = [
    PGASelector,
    PBoostGASelector,
    BolassoSelector,
    RandomLassoSelector,
    BaggedStepwiseSelector,
]


@pytest.fixture(params=KINDS)
def selector(request):
    return request.param(n_estimators=12, random_state=0)


test_timestamps = shared.test_timestamps_are_not_taken_for_a_constant
test_nothing_varies = shared.test_with_nothing_that_varies_the_model_is_the_mean
test_forced_category = shared.test_a_forced_category_keeps_all_its_levels_and_is_marked
test_max_features = shared.test_max_features_counts_forced_columns_and_keeps_the_best
test_weight_zero = shared.test_rows_of_weight_zero_are_as_good_as_absent


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_degenerate_tables(selector, seed):
    shared.test_tiny_and_degenerate_tables_give_finite_results(selector, seed)


@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learns_checks_pass(selector):
    excused = {"check_sample_weight_equivalence_on_dense_data": "The members are random."}
    selector.set_params(n_estimators=2, family="gaussian")
    check_estimator(selector, expected_failed_checks=excused, on_skip=None)


@pytest.mark.parametrize("family", FAMILIES)
def test_strong_effects_are_selected_in_any_order_and_units(selector, family):
    X, y = simulate(family, 150, 8, (1, 0, 0, -1))
    selector.set_params(family=family, n_estimators=40 if isinstance(selector, PGASelector) else 12)
    importances = selector.fit(X, y).feature_importances_
    assert sorted(selector.ranking_[[0, 3]]) == [1, 2]
    assert selector.support_[[0, 3]].all()
    selector.fit((X + 5)[:, ::-1] * np.logspace(-9, 9, 8), y)
    assert selector.feature_importances_[::-1] == pytest.approx(importances)


@pytest.mark.parametrize("family", sorted(LIKELIHOODS.keys() - {*FAMILIES}))
@pytest.mark.parametrize("kind", [*KINDS, StabilitySelector])
def test_other_likelihoods(kind, family):
    X, y = simulate(rows=80, columns=5, effects=(0, 1.5))
    y = np.digitize(y, [-1, 1]) if LIKELIHOODS[family].has_classes else np.ceil(3 * np.exp(y / 2))
    selector = kind(family=family, n_estimators=4, random_state=0).fit(X, y)
    assert selector.ranking_[1] == 1
    assert selector.feature_importances_[1] > 0.8


def test_what_only_lengthens_the_exposure_or_the_follow_up_is_not_preferred(selector):
    X, _ = simulate(rows=200, columns=5, effects=())
    rng, span, rate = np.random.default_rng(0), np.exp(X[:, 4]), np.exp(0.7 * X[:, 1])
    selector.set_params(family="poisson").fit(X, rng.poisson(span * rate), exposure=span)
    assert selector.feature_importances_[1] > selector.feature_importances_[4] + 0.1
    times = rng.exponential(1 / rate)
    selector.set_params(family="cox").fit(X, np.minimum(times, span), censored=times > span)
    assert selector.feature_importances_[1] > selector.feature_importances_[4] + 0.1


@pytest.mark.parametrize("kind", [*KINDS, PST2ESelector])
def test_weights_give_what_repeated_rows_give(kind):
    X, y = simulate(rows=40, columns=6, effects=(1, 0.3, 0, 0.2))
    counts = np.random.default_rng(0).integers(1, 9, 40)
    tables = (X, y, counts), (X.repeat(counts, axis=0), y.repeat(counts)), (X, y)
    weighted, repeated, plain = (
        kind(n_estimators=100, random_state=0).fit(*table).feature_importances_ for table in tables
    )
    assert np.abs(weighted - repeated).mean() < 0.06 < np.abs(plain - repeated).mean()


def test_a_class_with_one_row_may_be_missing_from_a_sample(selector):
    X, y = simulate(rows=40, columns=4, effects=(3,))
    labels = np.where(y > 0, "b", "d")
    labels[:2] = "c", "e"
    assert selector.set_params(n_estimators=4).fit(X, labels).ranking_[0] == 1


def test_a_wide_table_with_a_group(selector):
    X, y = simulate(rows=40, columns=60, effects=(3,))
    selector.set_params(groups=[["c0", "c50"]]).fit(named(X), y)
    assert selector.ranking_[[0, 50]].tolist() == [1, 1]
    assert {"c0", "c50"} <= set(selected(selector))


def test_workers_never_change_the_result(selector):
    X, y = simulate("binomial", rows=60)
    subjects = np.arange(60) % 20
    expected = selector.fit(X, y, row_groups=subjects).members_
    assert selector.set_params(n_jobs=3).fit(X, y, row_groups=subjects).members_.equals(expected)


@pytest.mark.parametrize(("key", "sign"), [("error", -1), ("size", 1)])
def test_pruning_keeps_the_leanest_of_the_same_members(selector, key, sign):
    X, y = simulate(rows=50, columns=12)
    whole = selector.fit(X, y).members_
    members = selector.set_params(keep=0.25, prune_by=key).fit(X, y).members_
    assert whole["kept"].all() and members["kept"].sum() == 3
    assert members["selected"].equals(whole["selected"])
    order = sign * members[key]
    assert order[members["kept"]].max() <= order[~members["kept"]].min() + 1e-6
    if not isinstance(selector, PGASelector):
        kept = members["selected"][members["kept"]]
        shares = [np.mean([f"x{j}" in held for held in kept]) for j in range(12)]
        assert selector.feature_importances_ == pytest.approx(shares)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_members_error_and_criterion_are_those_of_its_refit(family):
    X, y = simulate(family)
    selector = BolassoSelector(family=family, n_estimators=1, random_state=0)
    member = selector.fit(named(X), y).members_.iloc[0]
    fit, null = oracle(family, named(X)[list(member["selected"])], y), oracle(family, X[:, :0], y)
    assert member["error"] == pytest.approx(fit.deviance / null.deviance)
    true = oracle(family, X[:, [0, 2]], y)
    dispersion = true.pearson_chi2 / true.df_resid if family == "poisson" else 1  # clearly above 1
    quasi_aic = 2 * (null.llf - fit.llf) / dispersion + 2 * len(member["selected"])
    assert member["criterion"] == pytest.approx(quasi_aic, rel=1e-6 if dispersion == 1 else 1e-2)


def test_bolasso_drops_what_single_lassos_let_in():
    selector = BolassoSelector(n_estimators=50, threshold=1.0, random_state=0).fit(*simulate())
    assert np.flatnonzero(selector.support_).tolist() == [0, 2]
    assert selector.members_["size"].mean() > 3


def test_the_random_lasso_finds_correlated_effects_in_subsets_of_the_columns():
    X, y = simulate(columns=20, effects=())
    X[:, :4] = X[:, [0]] + 0.2 * np.random.default_rng(1).normal(size=(120, 4))
    selector = RandomLassoSelector(n_estimators=40, subset_size=3, random_state=0)
    assert selector.fit(X, y + X[:, :4].sum(axis=1)).support_[:4].all()
    assert selector.members_["size"].max() == 3


def test_boosting_starts_as_pga_and_then_reweighs_the_rows():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 12))
    y = rng.normal(X[:, 0] - X[:, 1])
    plain = PGASelector(n_estimators=20, random_state=0).fit(X, y)
    once, boosted = (
        PBoostGASelector(n_estimators=20, rounds=rounds, random_state=0).fit(X, y)
        for rounds in (1, 5)
    )
    assert once.feature_importances_ == pytest.approx(plain.feature_importances_)
    is_same = boosted.members_["selected"] == plain.members_["selected"]
    assert is_same[::5].all() and not is_same.all()
    assert set(np.argsort(-boosted.feature_importances_)[:2]) == {0, 1}


@pytest.mark.parametrize("seed", range(8))
def test_boosting_selects_the_true_columns_and_ranks_them_first(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 12))
    selector = PBoostGASelector(n_estimators=20, random_state=0).fit(
        X, rng.normal(X[:, 0] - X[:, 1])
    )
    assert selector.support_[:2].all() and set(selector.ranking_[:2]) == {1, 2}


def test_pga_finds_nothing_without_a_clear_gap():
    X, y = simulate(columns=20, effects=(), seed=1)
    selector = PGASelector(n_estimators=10, generations=2, random_state=0)
    assert not selector.fit(X, y).support_.any()
    assert selector.generations_ == 2
    assert selector.set_params(threshold="mean").fit(X, y).support_.any()


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        (PGASelector, {"generations": 10**6}),
        (RandomLassoSelector, {"subset_size": 0}),
        (BolassoSelector, {"keep": 0}),
        (BaggedStepwiseSelector, {"prune_by": "luck"}),
    ],
)
def test_a_bad_setting_is_named(kind, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        kind(**setting).fit(*simulate())
