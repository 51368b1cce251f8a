import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, lars_path

from fewterms._selection.lasso import lasso_path_end, lasso_terms
from tests.selection.tables import design_of, simulate


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("most", [1, 5, 22])
def test_the_path_ends_where_scikit_learns_lets_in_one_column_too_many(seed, most):
    X, y = simulate(rows=30, columns=60, seed=seed)
    path = lars_path(X, y, method="lasso")[2].T
    between_knots = np.abs(path[:-1] + path[1:]) > 1e-12
    knot = np.flatnonzero(between_knots.sum(axis=1) > most)[0]
    assert lasso_path_end(X.T, y, np.arange(60), most) == pytest.approx(path[knot], abs=1e-8)


def test_the_logistic_lasso_holds_the_columns_that_scikit_learns_does():
    design = design_of("binomial", *simulate("binomial", 300, 12, (2, 0, -1, 0, 0, 0.7)))
    for strength in np.geomspace(0.01, 1, 40):
        model = LogisticRegression(C=strength, solver="liblinear", intercept_scaling=100)
        # scikit-learn 1.8 moved the choice of penalty to l1_ratio.
        model.set_params(**{"penalty": "l1"} if model.l1_ratio is None else {"l1_ratio": 1})
        held = 1 + np.flatnonzero(model.fit(design.columns[1:].T, design.y).coef_)
        if len(held) >= 3:
            break
    assert lasso_terms(design, np.arange(300), len(held)).tolist() == held.tolist()
