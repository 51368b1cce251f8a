import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, lars_path

from fewterms._published.ensembles.lasso import Lasso, LassoPath
from fewterms._published.ensembles.voting import resampled
from tests.selection.tables import FAMILIES, ORACLES, design_of, simulate


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("most", [1, 5, 22])
def test_the_path_ends_where_scikit_learns_lets_in_one_column_too_many(seed, most):
    X, y = simulate(rows=30, columns=60, seed=seed)
    path = lars_path(X, y, method="lasso")[2].T
    between_knots = np.abs(path[:-1] + path[1:]) > 1e-12
    knot = np.flatnonzero(between_knots.sum(axis=1) > most)[0]
    assert LassoPath(X.T, y, np.arange(60)).descend(0.0, most) == pytest.approx(
        path[knot], abs=1e-8
    )


def test_the_logistic_lasso_holds_the_columns_that_scikit_learns_does():
    design = design_of("binomial", *simulate("binomial", 300, 12, (2, 0, -1, 0, 0, 0.7)))
    for strength in np.geomspace(0.01, 1, 40):
        model = LogisticRegression(C=strength, solver="liblinear", intercept_scaling=100)
        # scikit-learn 1.8 moved the choice of penalty to l1_ratio.
        model.set_params(**{"penalty": "l1"} if model.l1_ratio is None else {"l1_ratio": 1})
        held = 1 + np.flatnonzero(model.fit(design.columns[1:].T, design.y).coef_)
        if len(held) >= 3:
            break
    lasso = Lasso(design)
    assert lasso.held_terms(lasso.fit(0.0, len(held))).tolist() == held.tolist()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("share", [1.01, 0.5, 0.05])
def test_a_penalised_fit_meets_the_conditions_for_an_optimum(family, share):
    rng = np.random.default_rng(0)
    design = design_of(family, *simulate(family, 150, 12), forced=[5])
    weights, leniency = rng.poisson(1, 150).astype(float), rng.uniform(0.5, 2, 11)
    lasso = Lasso(resampled(design, weights), leniency)
    penalty = share * lasso.largest_penalty
    [coefficients] = lasso.fit(penalty).T
    residuals = design.y - ORACLES[family].fitted(coefficients @ design.columns)
    slopes = design.columns @ (weights * residuals) / weights.sum() / penalty
    pull, held = slopes[2:] * leniency, coefficients[2:] != 0
    assert held.any() == (share < 1)
    assert slopes[:2] == pytest.approx(0, abs=0.005)
    assert pull[held] == pytest.approx(np.sign(coefficients[2:][held]), abs=0.005)
    assert (np.abs(pull[~held]) < 1).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_so_does_one_for_several_classes(classes):
    X, y = simulate(rows=200)
    y = np.argsort(np.argsort(y)) * classes // 200
    design = design_of("multinomial", X, 1.0 * y)
    lasso = Lasso(design)
    penalty = 0.2 * lasso.largest_penalty
    coefficients = lasso.fit(penalty)
    residuals = np.eye(classes)[y] - softmax(design.columns.T @ coefficients, axis=1)
    pull, held = design.columns[1:] @ residuals / 200 / penalty, coefficients[1:] != 0
    assert pull[held] == pytest.approx(np.sign(coefficients[1:][held]), abs=0.05)
    assert held.any() and (np.abs(pull[~held]) < 1.05).all()
