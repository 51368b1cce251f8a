"""Peers for curves and for false discovery rates. Each returns its readings by name."""

import warnings

import numpy as np
from scipy import stats
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold
from sklearn.preprocessing import SplineTransformer

from benchmarks.selection.designs import Problem
from fewterms._common.arrays import Bools, Floats

_KNOTS, _PENALTIES, _FOLDS = 4, 15, 5


def boruta(problem: Problem, seed: int) -> dict[str, Bools]:
    """With the shallow trees that its authors advise. Undecided columns are read both ways."""
    from boruta import BorutaPy

    kind = RandomForestClassifier if problem.family == "binomial" else RandomForestRegressor
    forest = kind(max_depth=5, max_features="sqrt")
    found = BorutaPy(forest, n_estimators="auto", max_iter=40, random_state=seed).fit(*problem[:2])
    return {"Boruta": found.support_, "Boruta, undecided too": found.support_ | found.support_weak_}


def spline_group_lasso(problem: Problem, seed: int) -> dict[str, Bools]:
    """Cubic splines, orthonormal within a column, by least squares and cross-validation."""
    from skglm import GroupLasso

    rows, columns = problem.X.shape
    splines = SplineTransformer(_KNOTS, knots="quantile", include_bias=False)
    blocks = np.split(splines.fit_transform(problem.X), columns, axis=1)
    X = np.hstack([np.linalg.qr(block - block.mean(axis=0))[0] for block in blocks]) * rows**0.5
    y, width = problem.y - problem.y.mean(), X.shape[1] // columns
    largest = np.linalg.norm((y @ X).reshape(columns, width), axis=1).max() / rows
    penalties = largest * np.geomspace(1, 0.03, _PENALTIES)

    def path(train: np.ndarray) -> list[tuple[Floats, float]]:
        model, seen = GroupLasso(width, warm_start=True, tol=1e-3), np.asfortranarray(X[train])
        fits = (model.set_params(alpha=penalty).fit(seen, y[train]) for penalty in penalties)
        return [(fit.coef_.copy(), fit.intercept_) for fit in fits]

    errors = np.array(
        [
            [np.mean((y[test] - X[test] @ slopes - shift) ** 2) for slopes, shift in path(train)]
            for train, test in KFold(_FOLDS, shuffle=True, random_state=seed).split(X)
        ]
    )
    means, whole = errors.mean(axis=0), path(np.arange(rows))
    within = means <= means.min() + stats.sem(errors[:, means.argmin()])
    picks = {"Spline lasso": means.argmin(), "Spline lasso, 1 SE": within.argmax()}
    return {name: whole[at][0].reshape(columns, width).any(axis=1) for name, at in picks.items()}


def benjamini_hochberg(problem: Problem, rate: float) -> Bools:
    """On the full regression's p-values or, if the table is too wide for it, on each column's."""
    X, y = problem.X - problem.X.mean(axis=0), problem.y - problem.y.mean()
    if X.shape[1] < len(y) - 1:
        inverse, freedom = np.linalg.inv(X.T @ X), len(y) - X.shape[1] - 1
        slopes = inverse @ (y @ X)
        t = slopes / np.sqrt(inverse.diagonal() * np.sum((y - X @ slopes) ** 2) / freedom)
        values = 2 * stats.t.sf(np.abs(t), freedom)
    else:
        values = stats.pearsonr(X, y[:, None], axis=0).pvalue
    return stats.false_discovery_control(values) <= rate


def knockoffs(problem: Problem, rates: tuple[float, ...], seed: int) -> list[Bools]:
    """knockpy's defaults: Gaussian model-X knockoffs, and the cross-validated lasso's statistic."""
    from knockpy import KnockoffFilter

    np.random.seed(seed)  # noqa: NPY002 It draws from the global generator.
    knockoff = KnockoffFilter(ksampler="gaussian", fstat="lasso")
    with warnings.catch_warnings(action="ignore"):
        knockoff.forward(X=problem.X, y=problem.y, fdr=rates[0])
    return [knockoff.make_selections(knockoff.W, rate) > 0 for rate in rates]
