import numpy as np
import pytest

from fewterms._selection.thresholds import (
    automatic_cut,
    gap_cut,
    mean_cut,
    pool_votes,
    within_budget,
)


def test_the_mean_and_the_gap_rule_cut_where_the_paper_says():
    importances = np.array([0.1, 1.0, 0.5, 0.0, 0.3])
    assert np.flatnonzero(importances >= mean_cut(importances)).tolist() == [1, 2]
    assert np.flatnonzero(importances >= gap_cut(importances)).tolist() == [1]


@pytest.mark.parametrize("cut", [mean_cut, gap_cut])
@pytest.mark.parametrize("importances", [[1.0], [0.1] * 7, [0.0, 0.0]])
def test_neither_rule_splits_equal_importances(cut, importances):
    assert max(importances) < cut(np.array(importances))


@pytest.mark.parametrize(
    ("probabilities", "nothing", "count"),
    [
        ([0.4, 0.1, 0.05], 0.55, 0),
        ([1, 1, 0.9, 0.6, 0.1], 0, 3),
        ([1, 1, 1, 0.7, 0.6, 0.1], 0, 5),
        ([0.9, 0.7, 0.6, 0.45, 0.1], 0, 4),
        ([0.1] * 30, 0.1, 0),
    ],
)
def test_the_automatic_rule(probabilities, nothing, count):
    probabilities = np.array(probabilities)
    assert (probabilities >= automatic_cut(probabilities, nothing, 100)).sum() == count


def test_a_group_that_is_over_the_budget_gives_way_to_the_next_column():
    kept = within_budget(np.ones(4, bool), np.array([3, 0, 1, 2]), np.array([3, 1, 1, 1]), 2)
    assert kept.tolist() == [False, True, False, True]


def test_rivals_pool_their_votes_but_partners_keep_theirs():
    sets = [np.array([0, 1]), np.array([2, 3])]
    assert pool_votes(np.array([0.5, 0.4, 1.0, 0.9]), sets) == pytest.approx([0.9, 0, 1, 0.9])
