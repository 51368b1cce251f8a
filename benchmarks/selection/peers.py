"""The usual rivals, each at its usual settings. All return which columns they select."""

import math

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import (
    LassoCV,
    LassoLarsCV,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
)

from benchmarks.selection.designs import Problem
from fewterms._common.arrays import Bools, Floats

_FOLDS = 5
_PENALTIES = 40


def best_subset(problem: Problem) -> Bools:
    """abess at its defaults: every size up to its own limit, chosen by EBIC."""
    import abess

    estimator = {
        "gaussian": abess.LinearRegression,
        "binomial": abess.LogisticRegression,
        "poisson": abess.PoissonRegression,
    }[problem.family]
    return estimator().fit(problem.X, problem.y).coef_ != 0


def lasso(problem: Problem) -> Bools:
    return _cross_validated_lasso(problem) != 0


def adaptive_lasso(problem: Problem) -> Bools:
    """Penalties inversely proportional to a first estimate: unpenalised, or the lasso's if wide."""
    X, y, _, family = problem
    if _is_wide(problem):
        first = _cross_validated_lasso(problem)
    else:
        plain = LinearRegression() if family == "gaussian" else LogisticRegression(C=np.inf)
        first = plain.fit(X, y).coef_.ravel()
    selected = first != 0
    if selected.any():
        rescaled = problem._replace(X=(X * np.abs(first))[:, selected])
        if family == "gaussian":
            # Rescaled columns spread the penalties widely, which the exact path follows at no cost.
            second = LassoLarsCV(cv=_FOLDS).fit(rescaled.X, y).coef_
        else:
            second = _cross_validated_lasso(rescaled)
        selected[selected.copy()] = second != 0
    return selected


def stepwise_aic(problem: Problem) -> Bools:
    return _stepwise(problem, 2)


def stepwise_bic(problem: Problem) -> Bools:
    return _stepwise(problem, math.log(len(problem.y)))


def _cross_validated_lasso(problem: Problem) -> Floats:
    if problem.family == "gaussian":
        span = 0.01 if _is_wide(problem) else 0.001
        return LassoCV(cv=_FOLDS, alphas=_PENALTIES, eps=span).fit(problem.X, problem.y).coef_
    model = LogisticRegressionCV(
        Cs=np.geomspace(0.005, 50, _PENALTIES),
        cv=_FOLDS,
        l1_ratios=[1.0],
        solver="liblinear",
        scoring="neg_log_loss",
        use_legacy_attributes=False,
        random_state=0,
    )
    return model.fit(problem.X, problem.y).coef_.ravel()


def _is_wide(problem: Problem) -> bool:
    return problem.X.shape[1] > len(problem.y) // 2


def _stepwise(problem: Problem, penalty: float) -> Bools:
    """From the intercept, make the best single addition or removal. At most n / 2 columns."""
    changes = _linear_changes if problem.family == "gaussian" else _logistic_changes
    held = np.zeros(problem.X.shape[1], dtype=bool)
    while True:
        rise = changes(problem, held) + np.where(held, -penalty, penalty)
        if held.sum() >= len(problem.y) // 2:
            rise[~held] = np.inf
        if rise.min() > -1e-6:
            return held
        held[rise.argmin()] ^= True


def _linear_changes(problem: Problem, held: Bools) -> Floats:
    """The change in -2 log-likelihood from adding or removing each column."""
    X, y = problem.X - problem.X.mean(axis=0), problem.y - problem.y.mean()
    inverse = np.linalg.inv(X[:, held].T @ X[:, held])
    coefficients = inverse @ (y @ X[:, held])
    residual = y - X[:, held] @ coefficients
    outside = X[:, ~held] - X[:, held] @ (inverse @ (X[:, held].T @ X[:, ~held]))
    change = np.empty(len(held))
    change[held] = coefficients**2 / inverse.diagonal()
    change[~held] = -((residual @ outside) ** 2) / (outside**2).sum(axis=0)
    return len(y) * np.log1p(change / (residual @ residual))


def _logistic_changes(problem: Problem, held: Bools) -> Floats:
    def deviance(columns: Bools) -> float:
        design = np.c_[np.ones(len(problem.y)), problem.X[:, columns]]
        return sm.GLM(problem.y, design, sm.families.Binomial()).fit().deviance

    flips = np.eye(len(held), dtype=bool)
    return np.array([deviance(held ^ flip) for flip in flips]) - deviance(held)
