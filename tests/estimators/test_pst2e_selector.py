import numpy as np
import pytest

from fewterms import PST2ESelector
from tests.selection.tables import FAMILIES, named, oracle, simulate

X, y = simulate(rows=60, columns=12)
FRAME = named(X)


def fit(**parameters):
    return PST2ESelector(random_state=0, **parameters).fit(FRAME, y)


def votes(selector):
    return np.array([FRAME.columns.isin(names) for names in selector.members_["selected"]])


def test_the_worst_fitting_half_votes_and_the_mean_rule_selects():
    selector = fit()
    error, kept = selector.members_["error"], selector.members_["kept"]
    assert (len(kept), kept.sum()) == (300, 150)
    assert error[kept].min() >= error[~kept].max() - 1e-6
    importances = votes(selector)[kept].mean(axis=0)
    assert selector.feature_importances_ == pytest.approx(importances)
    assert np.array_equal(selector.support_, importances > importances.mean())


def test_keeping_every_member_is_st2e_on_the_same_members():
    selector = fit(keep=1.0)
    assert selector.feature_importances_ == pytest.approx(votes(fit()).mean(axis=0))


def test_pruning_by_size_keeps_the_smallest_members():
    members = fit(prune_by="size", keep=0.3).members_
    size, kept = members["size"], members["kept"]
    assert size[kept].max() <= size[~kept].min() < size.max()


def test_the_gap_rule_selects_what_lies_above_the_largest_gap():
    selector = fit(threshold="gap")
    gaps = -np.diff(np.sort(selector.feature_importances_)[::-1])
    assert np.array_equal(selector.support_, selector.ranking_ <= 1 + gaps.argmax())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_members_error_is_its_share_of_the_null_deviance(family):
    X, y = simulate(family, columns=12)
    selector = PST2ESelector(family=family, n_estimators=5, random_state=0).fit(named(X), y)
    for held, error in zip(votes(selector), selector.members_["error"], strict=True):
        expected = oracle(family, X[:, held], y)
        assert error == pytest.approx(expected.deviance / expected.null_deviance, abs=1e-5)


def test_the_curves_show_members_weaken_as_kappa_grows():
    curves = PST2ESelector(random_state=0).kappa_curves(FRAME, y, [1, 20])
    assert curves.loc[1, "strength"] > curves.loc[20, "strength"]
    assert curves.loc[1, "diversity"] < curves.loc[20, "diversity"]
    selector = fit()
    assert selector.diversity_ == pytest.approx(votes(selector).var(axis=0, ddof=1).mean())


def test_a_wide_table_is_screened_to_n_over_log_n_columns():
    selector = PST2ESelector(random_state=0).fit(*simulate(rows=50, columns=400, effects=(3,)))
    assert selector.support_[0]
    assert len(set().union(*selector.members_["selected"])) <= 50 / np.log(50)


@pytest.mark.parametrize("bad", [{"kappa": 0}, {"kappa": np.nan}, {"keep": 2}, {"prune_by": "aic"}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        fit(**bad)
