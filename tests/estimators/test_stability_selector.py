import numpy as np
import pytest

from fewterms import StabilitySelector
from fewterms._selection import stability
from tests.selection.tables import simulate


def test_false_selections_stay_under_the_stated_bound():
    selector = StabilitySelector(n_estimators=20, member_size=4, threshold=0.75, random_state=0)
    tables = [simulate(columns=64, effects=(2,), seed=seed) for seed in range(10)]
    false = [selector.fit(X, y).support_[1:].sum() for X, y in tables]
    assert selector.expected_false_ == 4**2 / (0.5 * 64)
    assert np.mean(false) <= selector.expected_false_
    assert set(selector.members_["size"]) == {4}


def test_pairs_of_members_split_the_rows_and_keep_each_subject_whole(monkeypatch):
    halves = []

    def record(design, rows, most_terms):
        halves.append(rows)
        return np.array([1])

    monkeypatch.setattr(stability, "lasso_terms", record)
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
