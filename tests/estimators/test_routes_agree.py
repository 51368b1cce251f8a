"""One question gets one answer, whichever route proposes the form."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fewterms import EnsembleSelector, FormulaRegressor, SymbolicClassifier, SymbolicRegressor

ROWS, SUM = 160, "b*x + c*z"
FORMS = {
    **dict.fromkeys(("auto", "gaussian", "student", "combined"), f"a + {SUM}"),
    **dict.fromkeys(("lognormal", "poisson", "negative_binomial"), f"exp(a + {SUM})"),
    **dict.fromkeys(("cox", "ordinal"), f"exp({SUM})"),
    "binomial": f"1/(1 + exp(-(a + {SUM})))",
}
COUNTS = ("poisson", "negative_binomial")
CASES = [(family, extra) for family in FORMS for extra in ("", "row_groups", "sample_weight")]
CASES += [(family, "exposure") for family in COUNTS] + [("gaussian", "sigma")]


def table(family, extra):
    rng, groups = np.random.default_rng(3), np.arange(ROWS) // 8
    X = pd.DataFrame(rng.normal(size=(ROWS, 2)), columns=["x", "z"])
    eta = 1 + 0.8 * X.x - 0.6 * X.z + (extra == "row_groups") * rng.normal(0, 0.7, 20)[groups]
    sizes = rng.uniform(0.5, 2, ROWS)
    rates = np.exp(eta) * (sizes if extra == "exposure" else 1) * rng.gamma(4, 1 / 4, ROWS)
    y = {
        "lognormal": rng.lognormal(eta, 0.5),
        "combined": rng.normal(eta + 5, 0.2 + 0.1 * (eta + 5)),
        "binomial": 1 * (rng.random(ROWS) < expit(eta - 1)),
        "cox": rng.exponential(np.exp(-eta)),
        "ordinal": np.digitize(rng.logistic(eta), [0, 2]),
        **dict.fromkeys(COUNTS, rng.poisson(rates)),
    }.get(family, rng.normal(eta))
    given = {"row_groups": groups, "sample_weight": 1 + groups % 2}
    return X, y, {extra: given.get(extra, sizes)} if extra else {}


@pytest.mark.parametrize(("family", "extra"), CASES)
def test_slopes_and_their_errors(family, extra):
    X, y, given = table(family, extra)
    own = FormulaRegressor(FORMS[family], family=family, random_state=0).fit(X, y, **given)
    expected = own.constants_.loc[["b", "c"], ["value", "standard_error"]]

    selector = EnsembleSelector(family=family, always_include=["x", "z"], effects="linear")
    terms = selector.set_params(n_estimators=2).fit(X, y, **given).model_.coefficients
    np.testing.assert_allclose(
        terms.loc[["x", "z"], ["coefficient", "standard_error"]], expected, 0.02
    )

    brief = {"guesses": [FORMS[family]], "population_size": 40, "generations": 1, "random_state": 0}
    if family in ("binomial", "ordinal"):
        search = SymbolicClassifier(ordered=family == "ordinal", **brief)
    else:
        search = SymbolicRegressor(family=family, **brief)
    guessed = search.fit(X, y, **given).guess_constants_[FORMS[family]]
    np.testing.assert_allclose(guessed.loc[["b", "c"], list(expected)], expected, 0.02)


def test_a_found_slope_in_subjects_whose_slopes_differ():
    rng, subjects, days = np.random.default_rng(0), np.arange(180) // 10, np.arange(180) % 10
    y = rng.normal(rng.normal(250, 25, 18)[subjects] + rng.normal(10, 6, 18)[subjects] * days, 25)
    slopes = np.polyfit(np.arange(10), y.reshape(18, 10).T, 1)[0]
    for model in (FormulaRegressor("line"), EnsembleSelector(), SymbolicRegressor(generations=10)):
        model.set_params(random_state=0).fit(pd.DataFrame({"day": days}), y, row_groups=subjects)
        value, error, *_ = model.constants_.sort_values("value").iloc[0]
        assert (value, error) == pytest.approx((slopes.mean(), slopes.std(ddof=1) / 18**0.5), 0.01)
