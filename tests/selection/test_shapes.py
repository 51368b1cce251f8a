import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

from fewterms import EnsembleSelector
from fewterms._expression.values import numpy_values
from fewterms._kernels.selection import chain
from fewterms._selection import posterior
from fewterms._selection.chains import Runner
from fewterms._selection.design import RawColumns
from fewterms._terms.shapes import PRODUCT, Shape, curves_of, shape_values
from tests.selection.tables import design_of, named, selected
from tests.selection.test_engine import log_evidence, subsets


def fit(X, y, **parameters):
    return EnsembleSelector(random_state=0, **parameters).fit(X, y)


def table(rows=150, columns=8, seed=0):
    rng = np.random.default_rng(seed)
    return named(rng.normal(size=(rows, columns))), rng.normal(size=rows)


def test_a_line_a_u_and_a_product_are_found_named_and_modelled():
    (X, noise), new = table(columns=15), table(columns=15, seed=1)[0]
    law = "c0 + c1**2 + c2 * c3"
    selector = fit(X, X.eval(law) + noise)
    assert selected(selector) == ["c0", "c1", "c2", "c3"]
    assert selector.shapes_[:5].tolist() == [
        *("linear", "U", "product with c3", "product with c2", "")
    ]
    for model in (selector.model_, selector.averaged_model_):
        assert np.std(model.predict(new) - new.eval(law)) < 0.35
    assert selected(fit(X, X.eval(law) + noise, effects="linear")) == ["c0"]


@pytest.mark.parametrize(
    ("law", "word"),
    [
        (lambda x: -((np.log(x) - 0.3) ** 2), "inverted U"),
        (lambda x: 2 * np.log(x), "logarithm"),
        (lambda x: 3 * np.maximum(x - np.median(x), 0), "bend"),
        (lambda x: 2 * x, "linear"),
    ],
)
def test_the_curve_of_a_skewed_column_is_named(law, word):
    X, noise = table(rows=300)
    X = np.exp(0.8 * X)
    selector = fit(X, law(X["c0"]) + 0.2 * noise)
    assert (selected(selector), selector.shapes_[0]) == (["c0"], word)
    assert np.isfinite(selector.model_.predict(X.assign(c0=-1.0))).all()


def test_a_pure_product_is_found_among_more_columns_than_rows():
    X, noise = table(rows=100, columns=400)
    assert selected(fit(X, 2 * X["c17"] * X["c305"] + noise)) == ["c17", "c305"]


def test_a_product_is_found_in_a_table_too_long_to_prospect_whole():
    X, noise = table(rows=25_000, columns=4)
    assert selected(fit(X, 0.2 * X["c1"] * X["c2"] + noise)) == ["c1", "c2"]


def test_a_level_can_modify_an_effect_and_a_forced_column_can_curve():
    X, noise = table()
    X["arm"] = ["drug", "none", "sham"] * 50
    y = X["c0"] ** 2 + 3 * (X["arm"] == "sham") * X["c1"] + 0.5 * noise
    selector = fit(X, y, always_include=["c0"])
    shapes = pd.Series(selector.shapes_, X.columns)[selector.support_]
    assert shapes.to_dict() == {"c0": "U", "c1": "product with arm", "arm": "product with c1"}


def test_one_wild_row_makes_no_product():
    X, y = table(rows=100)
    X.iloc[0, [2, 5]], y[0] = 2.7, 7.0
    shaped, straight = fit(X, y), fit(X, y, effects="linear")
    assert set(shaped.shapes_) <= {"", "linear"}
    assert (shaped.feature_importances_ < straight.feature_importances_ + 0.05).all()


def test_units_signs_and_order_change_no_importance():
    X, noise = table(rows=80)
    X, y = X.to_numpy(), (np.abs(X["c0"]) + 0.8 * X["c1"] * X["c2"] + 0.7 * noise).to_numpy()
    scales = np.array([1e200, -1e-200, 3, -1, 1e5, 1, -7, 1e-9])
    plain, changed = fit(X, y), fit(((X + 100) * scales)[:, ::-1], y)
    assert len(set(plain.shapes_)) > 2
    assert changed.feature_importances_[::-1] == pytest.approx(plain.feature_importances_, abs=1e-6)
    assert np.isfinite(changed.averaged_model_.predict(((X + 100) * scales)[:, ::-1])).all()


def test_every_shapes_formula_gives_its_values():
    X = np.exp(table()[0].to_numpy())
    shapes = [*curves_of(1, X[:, 1], np.ones(len(X))), Shape(PRODUCT, (0, 2), (-0.5, 0.0))]
    assert len({shape.kind for shape in shapes}) == 7
    for shape, values in zip(shapes, shape_values(shapes, X), strict=True):
        assert numpy_values(shape.tree, X) == pytest.approx(values)


def test_importances_with_shapes_are_those_found_by_enumeration():
    X, noise = table(rows=50, columns=3, seed=4)
    y = (0.35 * X["c0"] ** 2 + 0.5 * X["c1"] * X["c2"] + noise).to_numpy()
    design = design_of("gaussian", X.to_numpy(), y)
    design = design._replace(raw=RawColumns(X.to_numpy(), np.arange(3)))
    whole, criterion, shapes, owners = posterior._search_space(design, Runner(0))
    assert 2 <= len(shapes) <= 8
    models, grid = subsets(3 + len(shapes)), np.linspace(-7, 7, 11)
    owned = np.array([np.isin([1, 2, 3], owners.terms[1:][held]) for held in models])
    evidence = [
        [log_evidence(whole, held, criterion.ridge * np.exp(shift)) for shift in grid]
        for held in models
    ]
    logs = logsumexp(evidence - 2 * np.log(np.cosh(grid / (2 * chain._RIDGE_SPREAD))), axis=1)
    logs -= (criterion.size_cost[owned.sum(axis=1)] + models @ owners.costs[1:]) / 2
    exact = np.exp(logs - logsumexp(logs))
    votes = posterior.posterior_votes(design, 40, 1.0, Runner(0))
    assert (np.abs(exact @ owned - 0.5) < 0.4).any()
    assert votes.importances == pytest.approx(exact @ owned, abs=0.03)
    assert votes.nothing == pytest.approx(exact[0], abs=0.03)


def test_the_averaged_model_does_not_claim_to_know_where_the_bottom_of_a_u_lies():
    X, noise = table(rows=400, columns=3)
    X["c0"] = np.resize(np.linspace(-2, 2, 40), 400)
    noise -= np.polyval(np.polyfit(X["c0"], noise, 1), X["c0"])
    selector = fit(X, X["c0"] ** 2 + noise)
    models = selector.averaged_model_, selector.model_
    averaged, ordinary = (model.coefficients.loc["c0", "standard_error"] for model in models)
    assert averaged == pytest.approx(ordinary, rel=0.2)
