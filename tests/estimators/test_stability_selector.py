import numpy as np
import pytest

from fewterms import StabilitySelector
from fewterms._published.ensembles import lassos as stability
from fewterms._published.ensembles.voting import resampled
from tests.selection.tables import simulate


def test_false_selections_stay_under_the_stated_bound():
    selector = StabilitySelector(n_estimators=20, member_size=4, threshold=0.75, random_state=0)
    tables = [simulate(columns=64, effects=(2,), seed=seed) for seed in range(10)]
    false = [selector.fit(X, y).support_[1:].sum() for X, y in tables]
    assert selector.expected_false_ == 4**2 / (0.5 * 64)
    assert np.mean(false) <= selector.expected_false_
    assert set(selector.members_["size"]) == {4}


def test_the_bound_holds_among_near_duplicates():
    selector = StabilitySelector(n_estimators=20, threshold=0.9, random_state=0)
    false = []
    for rng in map(np.random.default_rng, range(10)):
        X = np.repeat(rng.normal(size=(100, 4)), 10, axis=1) + rng.normal(0, 0.176, (100, 40))
        false.append(selector.fit(X, rng.normal(size=100)).support_.sum())
    assert len(selector.interchangeable_) >= 4
    assert np.mean(false) <= selector.expected_false_ == pytest.approx(1.125)


def test_near_duplicates_that_split_the_votes_are_named_and_can_be_grouped():
    X, y = simulate(effects=(2,))
    X[:, :4] = X[:, [0]] + 0.05 * np.random.default_rng(1).normal(size=(120, 4))
    selector = StabilitySelector(n_estimators=20, member_size=1, threshold=0.95, random_state=0)
    assert not selector.fit(X, y).support_.any()
    assert "split the votes" in selector.notes_[-1]
    selector.set_params(groups=[[0, 1, 2, 3]]).fit(X, y)
    assert selector.support_.tolist() == [True] * 4 + [False] * 2
    assert "split the votes" not in " ".join(selector.notes_)


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ([0], {}),
        ([0], {"family": "binomial"}),
        ([0, 0], {}),
        ([0, 1], {"always_include": 1}),
        ([0, 1, 2], {"groups": [[0, 1, 2]]}),
        ([0, 1, 2], {"member_size": 3}),
    ],
)
def test_a_column_without_rivals_is_selected_only_if_it_has_an_effect(columns, settings):
    selector = StabilitySelector(n_estimators=10, random_state=0, **settings)

    def is_found(effect, seed):
        X, y = simulate(settings.get("family", "gaussian"), effects=(effect,), seed=seed)
        return selector.fit(X[:, columns], y).support_[0]

    assert sum(is_found(0, seed) for seed in range(12)) <= 2
    assert is_found(1.2, seed=0)


def test_without_a_limit_on_size_noise_does_not_follow_an_effect_in():
    selector = StabilitySelector(n_estimators=20, member_size=9, random_state=0).fit(*simulate())
    assert np.flatnonzero(selector.support_).tolist() == [0, 2]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_weights_give_what_repeated_rows_give(family):
    X, y = simulate(family, rows=14, columns=25)
    counts = np.random.default_rng(0).integers(1, 9, 14)
    selector = StabilitySelector(n_estimators=20, random_state=0)
    repeated = selector.fit(X.repeat(counts, axis=0), y.repeat(counts)).feature_importances_
    assert selector.fit(X, y, counts).feature_importances_ == pytest.approx(repeated)
    assert selector.member_size_ == 4  # Copies count for less, and a member may hold a quarter.


def test_pairs_of_members_split_the_rows_and_keep_each_subject_whole(monkeypatch):
    halves = []

    def record(design, weights):
        halves.append(np.flatnonzero(weights))
        return resampled(design, weights)

    monkeypatch.setattr(stability, "resampled", record)
    X, y = simulate()
    subject = np.arange(120) % 30
    StabilitySelector(n_estimators=4, random_state=0).fit(X, y, row_groups=subject)
    assert sorted(np.r_[halves[0], halves[1]]) == list(range(120))
    assert not np.array_equal(halves[0], halves[2])
    assert {len(set(subject[rows])) for rows in halves} == {15}


def test_the_bound_never_exceeds_the_number_of_columns():
    selector = StabilitySelector(random_state=0).fit(*simulate(columns=1, effects=()))
    assert selector.expected_false_ == 1


def test_a_threshold_at_which_the_bound_fails_is_refused():
    with pytest.raises(ValueError, match=r"above 0\.5"):
        StabilitySelector(threshold=0.5).fit(*simulate())
