"""The methods of the outcomes benchmark. Each gives one or more named sets of test predictions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import SplineTransformer, StandardScaler

import fewterms
from benchmarks.outcome_scores import loss
from benchmarks.problems.outcome_tables import KINDS, Rows, Split
from fewterms._common.arrays import Floats

_PENALTIES = np.logspace(3, -3, 10)
_TREES = 200
_EBM_BAGS = 4


class Reading(NamedTuple):
    predictions: Floats
    facts: dict[str, Any] | None = None


class Method(NamedTuple):
    kinds: tuple[str, ...]
    fit: Callable[[Split, int], dict[str, Reading]]


def ours(split: Split, seed: int) -> dict[str, Reading]:
    (X, y, events), new = split.train, split.test.X
    if split.kind in ("binary", "classes"):
        model = fewterms.SymbolicClassifier(random_state=seed).fit(X, y)
        formula, average = model.predict_proba(new), model.predict_proba_average(new)
        parts = model.splits_
    else:
        is_count = split.kind == "count"
        family = "negative_binomial" if is_count else "cox"
        model = fewterms.SymbolicRegressor(family=family, random_state=seed)
        model.fit(X, y, censored=None if is_count else 1 - events)
        formula, average, parts = model.predict(new), model.predict_average(new), [model]
    facts = {
        "found": model.found_,
        "size": sum(part.expression_.size for part in parts),
        "formula": "; ".join(str(part.short_expression_) for part in parts),
    }
    return {"formula": Reading(formula, facts), "average": Reading(average)}


def select(split: Split, seed: int) -> dict[str, Reading]:
    family = "poisson" if split.kind == "count" else "binomial"
    selector = fewterms.EnsembleSelector(family=family, random_state=seed)
    values = selector.fit(split.train.X, split.train.y).model_.predict(split.test.X)
    return {"select": Reading(values if split.kind == "count" else np.c_[1 - values, values])}


def ridge(split: Split, seed: int) -> dict[str, Reading]:
    columns = StandardScaler().fit(split.train.X).transform
    return {"ridge": Reading(_tuned_ridge(split, columns, seed))}


def splines(split: Split, seed: int) -> dict[str, Reading]:
    X = split.train.X
    curved = np.array([len(np.unique(column)) > 2 for column in X.T])
    curved[0] |= not curved.any()  # A spline of two values is only a step.
    basis = SplineTransformer(n_knots=4).fit(X[:, curved])

    def columns(X: Floats) -> Floats:
        return np.c_[basis.transform(X[:, curved]), X[:, ~curved]]

    return {"splines": Reading(_tuned_ridge(split, columns, seed))}


def _tuned_ridge(split: Split, columns: Callable[[Floats], Floats], seed: int) -> Floats:
    """The penalty with the least loss in five folds."""
    X, y, is_count = columns(split.train.X), split.train.y, split.kind == "count"
    settings = {"solver": "newton-cholesky", "warm_start": True}

    def path(X: Floats, y: Floats, new: Floats, penalties: Floats) -> list[Floats]:
        if is_count:
            model, scale = PoissonRegressor(**settings), y.mean() / len(y)
            return [model.set_params(alpha=p * scale).fit(X, y).predict(new) for p in penalties]
        model = LogisticRegression(**settings)
        return [model.set_params(C=1 / p).fit(X, y).predict_proba(new) for p in penalties]

    losses = np.zeros(len(_PENALTIES))
    folds = (KFold if is_count else StratifiedKFold)(5, shuffle=True, random_state=seed)
    for seen, held in folds.split(X, y):
        inner = split._replace(test=Rows(X[held], y[held], np.ones(len(held))))
        losses += [loss(inner, each) for each in path(X[seen], y[seen], X[held], _PENALTIES)]
    return path(X, y, columns(split.test.X), _PENALTIES[[losses.argmin()]])[0]


def forest(split: Split, seed: int) -> dict[str, Reading]:
    (X, y, _), new = split.train, split.test.X
    if split.kind == "survival":
        from sksurv.ensemble import RandomSurvivalForest

        model = RandomSurvivalForest(
            _TREES, min_samples_leaf=15, low_memory=True, random_state=seed
        )
        return {"forest": Reading(model.fit(X, _times(split.train)).predict(new))}
    if split.kind == "count":
        model = RandomForestRegressor(
            _TREES, criterion="poisson", min_samples_leaf=5, max_features=0.5, random_state=seed
        )
        return {"forest": Reading(model.fit(X, y).predict(new))}
    model = RandomForestClassifier(_TREES, min_samples_leaf=3, random_state=seed)
    votes = _TREES * model.fit(X, y).predict_proba(new) + 0.5  # No class is ever ruled out.
    return {"forest": Reading(votes / votes.sum(axis=1, keepdims=True))}


def ebm(split: Split, seed: int) -> dict[str, Reading]:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    (X, y, _), new = split.train, split.test.X
    settings = {"outer_bags": _EBM_BAGS, "n_jobs": 1, "random_state": seed}
    settings["interactions"] = 0 if split.kind == "classes" else 3
    if split.kind == "count":
        model = ExplainableBoostingRegressor(objective="poisson_deviance", **settings)
        return {"ebm": Reading(model.fit(X, y).predict(new))}
    return {"ebm": Reading(ExplainableBoostingClassifier(**settings).fit(X, y).predict_proba(new))}


def cox(split: Split, seed: int) -> dict[str, Reading]:
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    columns = StandardScaler().fit(split.train.X).transform
    # The tiny penalty only keeps a level that no training row has from stopping the fit.
    model = CoxPHSurvivalAnalysis(1e-4, ties="efron")
    model.fit(columns(split.train.X), _times(split.train))
    return {"cox": Reading(np.exp(model.predict(columns(split.test.X))))}


def _times(rows: Rows) -> Any:
    return np.rec.fromarrays([rows.events > 0, rows.y])


_WITHOUT_TIMES = ("binary", "classes", "count")
METHODS = {
    "ours": Method(KINDS, ours),
    "select": Method(("binary", "count"), select),
    "ridge": Method(_WITHOUT_TIMES, ridge),
    "splines": Method(_WITHOUT_TIMES, splines),
    "forest": Method(KINDS, forest),
    "ebm": Method(_WITHOUT_TIMES, ebm),
    "cox": Method(("survival",), cox),
}
