import numpy as np
import polars as pl
import pytest

from fewterms import EnsembleSelector
from tests.selection.tables import simulate


def fit(X, y, **arguments):
    return EnsembleSelector(random_state=0).fit(X, y, **arguments)


@pytest.mark.parametrize("columns", [1, 20, 300])
def test_noise_usually_gets_the_answer_that_nothing_matters(columns):
    fits = [fit(*simulate(columns=columns, effects=(), seed=seed)) for seed in range(12)]
    assert sum(selector.support_.any() for selector in fits) <= 2
    assert np.median([selector.null_probability_ for selector in fits]) > 0.7


def test_false_alarms_stay_rare_in_a_very_short_table():
    tables = [simulate(rows=8, columns=5, effects=(), seed=seed) for seed in range(60)]
    assert sum(fit(X, y).support_.any() for X, y in tables) <= 6


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_every_column_can_be_selected(columns):
    selector = fit(*simulate(columns=columns, effects=[1] * columns))
    assert selector.support_.all()
    assert selector.feature_importances_.min() > 0.99
    assert selector.null_probability_ < 0.01


def test_far_more_columns_than_rows():
    selector = fit(*simulate(rows=60, columns=3000, effects=(3, 0, 0, -2, 0, 0, 2)))
    assert selector.get_support(indices=True).tolist() == [0, 3, 6]


@pytest.mark.parametrize("columns", [8, 200])
def test_an_exact_relation_attracts_no_other_column(columns):
    X, _ = simulate(rows=40, columns=columns)
    assert fit(X, 2 * X[:, 1] - 1e-3 * X[:, 5]).get_support(indices=True).tolist() == [1, 5]


def test_near_duplicates_whose_difference_matters_are_both_selected():
    X, y = simulate(effects=())
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    assert fit(X, y + 30 * (X[:, 1] - X[:, 0])).get_support(indices=True).tolist() == [0, 1]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_weight_is_a_repeat_count(family):
    X, y = simulate(family, rows=40, effects=(1, 0, -0.5), seed=2)
    weights = 1 + np.arange(40) % 3
    repeated = fit(X.repeat(weights, axis=0), y.repeat(weights)).feature_importances_
    weighted = fit(X, y, sample_weight=weights).feature_importances_
    assert weighted == pytest.approx(repeated, abs=0.04)
    assert weighted != pytest.approx(fit(X, y).feature_importances_, abs=0.04)


def subjects(seed):
    rng = np.random.default_rng(seed)
    subject = np.arange(20).repeat(5)
    X = rng.normal(size=(20, 10))[subject] + rng.normal(0, 0.01, (100, 10))
    return X, rng.normal(size=20)[subject], subject


def test_repeated_rows_of_a_subject_are_not_taken_for_evidence():
    tables = [subjects(seed) for seed in range(20)]
    assert sum(fit(X, y).support_.any() for X, y, _ in tables) >= 16
    grouped = [fit(X, y, row_groups=rows) for X, y, rows in tables]
    assert sum(selector.support_.any() for selector in grouped) <= 3
    one_row_each = [fit(X[::5], y[::5]).null_probability_ for X, y, _ in tables]
    assert [each.null_probability_ for each in grouped] == pytest.approx(one_row_each, abs=0.1)


def test_an_effect_within_subjects_is_found_and_lets_no_other_in():
    X, y, subject = subjects(0)
    X[:, 3] = np.tile(np.arange(5), 20)
    assert fit(X, y + 5 * X[:, 3], row_groups=subject).get_support(indices=True).tolist() == [3]


def test_a_number_as_threshold_selects_the_probabilities_that_reach_it():
    X, y = simulate(effects=(1, 0, 0.2))
    for threshold in (0.01, 0.999):
        selector = EnsembleSelector(threshold=threshold, random_state=0).fit(X, y)
        assert np.array_equal(selector.support_, selector.feature_importances_ >= threshold)


def test_the_kept_members_are_those_with_the_best_criterion():
    members = EnsembleSelector(n_estimators=40, keep=0.5).fit(*simulate(columns=20)).members_
    kept = members["kept"]
    assert (len(members), kept.sum()) == (40, 20)
    assert members["criterion"][kept].max() <= members["criterion"][~kept].min() + 1e-6


def test_verbose_shows_progress_on_standard_error(capsys):
    EnsembleSelector(verbose=1).fit(*simulate())
    printed = capsys.readouterr()
    assert not printed.out
    assert "Members" in printed.err


def test_row_groups_may_be_a_frame_or_masked():
    (X, y), groups = simulate(), np.arange(120) // 4
    fits = [
        EnsembleSelector(random_state=0).fit(X, y, row_groups=each).feature_importances_
        for each in (groups, np.ma.array(groups), pl.DataFrame({"id": groups.astype(str)}))
    ]
    assert np.ptp(fits, axis=0).max() == 0
    with pytest.raises(ValueError, match="row_groups has a missing value in row 8"):
        EnsembleSelector().fit(X, y, row_groups=np.ma.masked_equal(groups, 2))
