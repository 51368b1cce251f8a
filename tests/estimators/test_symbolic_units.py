import numpy as np
import pandas as pd
import pytest

import fewterms
from fewterms import SymbolicRegressor


def uniform(names, rows, seed=0):
    values = np.random.default_rng(seed).uniform(1, 4, (rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


def noisy(y, share):
    return y * np.random.default_rng(1).normal(1, share, len(y))


def fit(X, y, units, target, **settings):
    settings |= {"units": units, "target_units": target}
    return SymbolicRegressor(random_state=0, generations=20, **settings).fit(X, y)


def test_units_find_a_product_of_five_columns_in_eight_noisy_rows():
    X = uniform(["p", "r", "mu", "L", "rho"], 8)
    y = noisy(X.p * X.r**2 / (8 * X.mu * X.L), 0.05)
    units = {"p": "Pa", "r": "m", "mu": "Pa*s", "L": "m", "rho": "kg/m^3"}
    model = fit(X, y, units, "m/s")
    (factor,) = model.constants_["value"]
    assert model.formula_ == f"{factor}*p*r**2/(mu*L)"
    assert factor == pytest.approx(1 / 8, rel=0.06)
    assert model.constants_["unit"].tolist() == ["1"]


def test_a_wave_in_a_dimensionless_group_is_found():
    X = uniform("Eth", 100) / 2
    y = np.sin(2 * np.pi * X.E * X.t / X.h) ** 2
    model, fresh = fit(X, y, ["J", "s", "J*s"], "1"), uniform("Eth", 50, seed=1) / 2
    expected = np.sin(2 * np.pi * fresh.E * fresh.t / fresh.h) ** 2
    np.testing.assert_allclose(model.predict(fresh), expected, atol=1e-9)


def test_a_constant_carries_the_unit_that_the_columns_lack(tmp_path):
    X = uniform(["length", "mass"], 30)
    model = fit(X, noisy(2.006 * np.sqrt(X.length), 0.005), {"length": "m", "mass": "kg"}, "s")
    assert model.expression_.variables == ("length",)
    assert model.constants_["unit"].tolist() == ["s/m^0.5"]
    fewterms.save(model, tmp_path / "model.json")
    loaded = fewterms.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.constants_, model.constants_)
    assert (loaded.units, loaded.target_units) == (model.units, "s")


@pytest.mark.parametrize("noise", [0, 0.001])
def test_a_round_constant_with_a_unit_is_still_listed(noise):
    X = uniform("x", 30)
    model = fit(X, noisy(2 * X.x, noise), ["m"], "N")
    assert model.constants_["unit"].tolist() == ["N/m"]


def test_a_sum_of_unlike_units_is_pointed_out():
    X = uniform("xt", 30)
    model = fit(X, X.x + X.t, ["m", "s"], "m", guesses=["x + t"])
    assert "For the units to balance, t has an unwritten factor of 1, in m/s." in model.notes_


def test_units_make_no_law_of_noise():
    for seed in range(4):
        X, y = uniform("abc", 15, seed), np.random.default_rng([seed, 1]).normal(5, 1, 15)
        assert not fit(X, y, ["m", "s", "m"], "m/s").found_


def test_counts_and_labels_take_units():
    X = uniform("ab", 80).assign(site=["north", "south"] * 40)
    y = np.random.default_rng(0).poisson(20 * X.a / X.b)
    model = fit(X, y, {"a": "m", "b": "m"}, "1/h", family="poisson")
    assert model.expression_.variables[:2] == ("a", "b")
    assert set(model.constants_["unit"]) == {"1"}
    assert model.notes_[-1].endswith("the whole formula has an unwritten factor of 1, in 1/h.")


def test_a_template_and_groups_get_their_constants_units():
    X = uniform("t", 40).assign(lot=["a", "b"] * 20)
    y = noisy((5 + 3 * (X.lot == "b")) * np.exp(-0.5 * X.t), 0.01)
    by_lot = fit(X, y, {"t": "h"}, "mg", by="lot")
    assert set(by_lot.constants_["unit"]) == {"mg", "1/h"}
    X = uniform("tm", 40)
    y = noisy(X.m**2 * np.exp(-0.5 * X.t), 0.01)
    filled = fit(X, y, {"t": "h"}, "mg", template="f(m)*exp(-k*t)")
    assert filled.constants_.loc["k", "unit"] == "1/h"


@pytest.mark.parametrize(
    ("units", "target", "message"),
    [
        ({"x": "blorps"}, "m", "units gives 'x' the unit 'blorps', which holds the unknown unit"),
        ({"x": "m"}, "kg + m", r"target_units gives the target the unit 'kg \+ m'"),
        ({"z": "m"}, "m", "units names 'z', which is not a column"),
        ({"site": "m"}, "m", "holds labels"),
        (["m"], "m", "units has 1 entries, but X has 2 columns"),
        ("m", "m", "units must be a dict"),
        ({"x": 2.5}, "m", "must be written as text"),
        ({"x": "m"}, None, "units needs target_units"),
        (None, "m", "target_units needs units"),
    ],
)
def test_bad_units_get_a_clear_error(units, target, message):
    X = uniform("x", 10).assign(site=["north", "south"] * 5)
    with pytest.raises(ValueError, match=message):
        fit(X, X.x, units, target)
