"""`monotonic_cst`, `target_range`, and lines that bend."""

import re

import numpy as np
import pandas as pd
import pytest

from fewterms import SymbolicClassifier, SymbolicRegressor

QUICK = {"generations": 15, "random_state": 0}
RNG = np.random.default_rng(1)
X = pd.DataFrame({"x": RNG.uniform(0, 10, 60), "z": RNG.uniform(0, 10, 60)})
NOISE = RNG.normal(size=60)
GRID = pd.DataFrame(
    [(x, z) for z in np.linspace(0.5, 10, 7) for x in np.linspace(0.3, 10.5, 200)], columns=[*"xz"]
)


def curves(model):
    """Of the average and each candidate that could have won: `[formula, z, x]`."""
    eligible = model.candidates_[np.isfinite(model.candidates_["score"])]
    values = [model.predict_average(GRID), *(e.evaluate(GRID) for e in eligible["expression"])]
    return np.reshape(values, (-1, 7, 200))


def test_a_hump_that_must_rise_levels_off_and_the_user_is_told():
    truth = 10 * X.x - 0.65 * X.x**2 + X.z
    model = SymbolicRegressor(monotonic_cst={"x": 1}, **QUICK).fit(X, truth + NOISE)
    assert np.diff(curves(model)).min() > -1e-9
    assert np.std(model.predict(X) - truth) < 0.2 * truth.std()
    assert re.search("speak against .* falls with x", " ".join(model.notes_))


def test_rows_that_only_fall_give_nothing_that_rises():
    model = SymbolicRegressor(monotonic_cst=[1], **QUICK).fit(X[["x"]], NOISE - X.x)
    assert not model.found_
    assert "falls with x" in model.notes_[1]


def test_a_share_stays_in_its_range():
    truth = np.clip(20 * X.x - 4 * X.z - 20, 0, 100)
    model = SymbolicRegressor(target_range=(0, 100), **QUICK).fit(X, truth + 8 * NOISE)
    assert 0 <= curves(model).min() < curves(model).max() <= 100
    assert np.std(model.predict(X) - truth) < 4
    assert not any("speak against" in note for note in model.notes_)


def test_a_probability_obeys_too():
    is_high = (X.x - 4) ** 2 + 4 * NOISE > 8
    model = SymbolicClassifier(monotonic_cst={"x": 1}, **QUICK).fit(X[["x"]], is_high)
    assert model.found_
    assert np.diff(model.predict_proba(GRID[["x"]])[:, 1].reshape(7, 200)).min() > -1e-9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"xx": 1}}, "'xx', which is not a column. Did you mean 'x'"),
        ({"monotonic_cst": {"x": 2}}, "Give 1 to rise"),
        ({"monotonic_cst": {"x": 1, 0: -1}}, "both rise and fall"),
        ({"monotonic_cst": [1]}, "has 1 entries, but X has 3 columns"),
        ({"monotonic_cst": {"site": 1}}, "labels have no order"),
        ({"monotonic_cst": "x"}, "must be a dict"),
        ({"target_range": (5, 1)}, "leaves no room"),
        ({"target_range": (0, 1)}, "the target's mean is 5.*the rows contradict it"),
        ({"target_range": 3}, "two numbers"),
        ({"target_range": (0, 9), "family": "cox"}, "whose formula is a ratio"),
    ],
)
def test_bad_constraints_name_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        SymbolicRegressor(**settings).fit(X.assign(site=[*"abc"] * 20), X.x)


@pytest.mark.parametrize("slopes", [(0.5, 2.0, 3.5), (1.0, 0.0, -1.5)])
def test_two_bends_are_found(slopes):
    bends = np.array([2.7, 6.6])
    y = slopes[0] * X.x + np.maximum(X[["x"]].to_numpy() - bends, 0) @ np.diff(slopes)
    model = SymbolicRegressor(**QUICK).fit(X, y + 0.2 * NOISE)
    found = sorted(map(float, re.findall(r"m(?:ax|in)\(x, ([\d.]+)\)", model.formula_)))
    assert found == pytest.approx(bends, abs=0.3)
