"""The search with `by` and with `template`."""

import numpy as np
import pandas as pd
import pytest

import fewterms
from fewterms import SymbolicRegressor

SMALL = {"population_size": 300, "generations": 25, "random_state": 0}


def decays(spread, seed=0):
    rng = np.random.default_rng(seed)
    tops = 20 * rng.lognormal(0, spread, 6)
    X = pd.DataFrame({"t": rng.uniform(0, 8, 60), "unit": np.repeat(list("abcdef"), 10)})
    return X, rng.normal(np.repeat(tops, 10) * np.exp(-0.4 * X.t), 0.1), tops


@pytest.fixture(scope="module")
def grouped():
    X, y, tops = decays(0.4)
    return SymbolicRegressor(by="unit", **SMALL).fit(X, y), X, tops


def test_groups_share_one_form_and_only_the_right_constant_differs(grouped):
    model, _, tops = grouped
    [name] = model.groups_.index
    found = model.constants_["value"][[f"{name}[{label}]" for label in "abcdef"]]
    assert np.allclose(found, tops, rtol=0.05)
    assert model.groups_["p_value"][name] < 1e-6


def test_a_new_group_gets_the_mean(grouped):
    model, _, tops = grouped
    new = pd.DataFrame({"t": [1.0], "unit": ["new"]})
    with pytest.warns(UserWarning, match="mean of the groups"):
        assert model.predict(new)[0] == pytest.approx(tops.mean() * np.exp(-0.4), rel=0.03)


def test_a_grouped_model_is_saved_whole(grouped, tmp_path):
    model, X, _ = grouped
    fewterms.save(model, tmp_path / "model.json")
    loaded = fewterms.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert np.array_equal(loaded.predict_average(X), model.predict_average(X))
    assert loaded.groups_.equals(model.groups_) and loaded.by == "unit"


def test_groups_that_do_not_differ_get_one_curve():
    X, y, _ = decays(0.0)
    model = SymbolicRegressor(by="unit", **SMALL).fit(X, y)
    assert model.groups_.empty and any("one curve serves all" in note for note in model.notes_)


def test_a_template_is_filled_and_its_holes_are_printed():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.uniform(0.5, 5, (280, 3)), columns=["T", "s", "i"])
    y = 2 * X["T"] ** 2 * X.s / (X.s + 1 + 3 * X.i)
    model = SymbolicRegressor(template="f(T)*s/(s + g(i))", **SMALL).fit(X[:80], y[:80])
    assert np.allclose(model.predict(X[80:]), y[80:], rtol=1e-6)
    assert any("f(T) = 2*T**2" in note for note in model.notes_)


def test_one_hole_called_twice_is_one_function():
    X = pd.DataFrame(np.random.default_rng(2).uniform(1, 5, (60, 2)), columns=["a", "b"])
    y = np.random.default_rng(3).normal(X.a**2 - X.b**2, 0.3)
    model = SymbolicRegressor(template="f(a) - f(b)", **SMALL).fit(X, y)
    assert np.allclose(model.predict(X), -model.predict(X.assign(a=X.b, b=X.a)))
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"template": "a*t"}, "no unknown function"),
        ({"template": "sqr(t)"}, "Did you mean 'sqrt'"),
        ({"template": "f(g(t))"}, "inside another"),
        ({"template": "f(t) + f(t, t)"}, "argument"),
        ({"template": "f(log(t - 4))"}, "cannot hold"),
        ({"template": "-exp(f(t))"}, "cannot hold"),
        ({"template": "f(t) + g(t) + h(t) + p(t) + q(t)"}, "at most 4"),
        ({"template": "a[unit]*f(t)"}, "write no"),
        ({"by": "t"}, "no groups"),
        ({"by": "plate"}, "plate"),
        ({"by": "unit", "criterion": "bic"}, "evidence"),
    ],
)
def test_what_cannot_be_searched_is_refused_with_its_cause(settings, cause):
    X, y, _ = decays(0.4)
    with pytest.raises(ValueError, match=cause):
        SymbolicRegressor(**settings, **SMALL).fit(X, y)
