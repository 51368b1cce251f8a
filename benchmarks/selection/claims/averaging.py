"""The averaged model: whether its intervals cover, and how well it predicts real tables."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, kl_div, xlogy
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from benchmarks.problems.real_tables import RealTable, listed_tables
from benchmarks.selection.claims.study import Case, Record, Study, generator
from benchmarks.selection.designs import autoregressive
from fewterms import EnsembleSelector
from fewterms._common.arrays import Floats

# The family, rows, columns, correlation, and the range of five effects in standard errors.
_DESIGNS = {
    "weak effects": ("gaussian", 100, 20, 0.5, (1, 4)),
    "strong effects": ("gaussian", 100, 20, 0.5, (4, 10)),
    "AR(0.8)": ("gaussian", 60, 20, 0.8, (2, 8)),
    "100 x 300": ("gaussian", 100, 300, 0.5, (2, 8)),
    "binomial": ("binomial", 200, 20, 0.5, (2, 6)),
    "cox": ("cox", 150, 20, 0.5, (2, 6)),
}
_FAMILIES = {
    "number": "gaussian",
    "binary": "binomial",
    "count": "poisson",
    "classes": "multinomial",
}
_WORST = 10.0  # times the training mean's loss
_FOLDS, _PENALTIES = 5, 15


def _cover(design: str, seed: int) -> list[Record]:
    (family, n, p, r, sizes), rng = _DESIGNS[design], generator(design, seed)
    X, beta = autoregressive(rng, n, p, r), np.zeros(p)
    beta[rng.choice(p, 5, replace=False)] = rng.uniform(*sizes, 5) * rng.choice([-1, 1], 5)
    beta *= (2 if family == "binomial" else 1) / np.sqrt(n)
    eta = X @ beta
    y = {
        "gaussian": rng.normal(eta),
        "binomial": rng.binomial(1, expit(eta)),
        "cox": rng.exponential(np.exp(-eta)),
    }[family]
    selector = EnsembleSelector(family=family, random_state=seed).fit(X, y)
    names = [f"x{at}" for at in selector.get_support(indices=True)]
    true, records = beta[selector.support_], []
    for method, model in (("averaged", selector.averaged_model_), ("refitted", selector.model_)):
        lower, upper = model.coefficients.loc[names, ["lower", "upper"]].to_numpy().T
        covered = int(np.sum((lower <= true) & (true <= upper)))
        records.append({"method": method, "covered": covered, "intervals": len(names)})
    return records


def _coverage_cases() -> Iterator[Case]:
    return (Case(design, "Ensemble", 80, partial(_cover, design)) for design in _DESIGNS)


def _coverage_tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    sums = runs.groupby(["design", "method"], sort=False)[["covered", "intervals"]].sum().unstack()
    table = (sums["covered"] / sums["intervals"]).map("{:.3f}".format)
    table["intervals"] = sums["intervals"]["averaged"]
    return {"Coverage of 95% intervals, over the selected columns": table}


def _lasso(kind: str, X: Floats, y: Floats, new: Floats) -> Floats:
    scaler = StandardScaler().fit(X)
    X, new = scaler.transform(X), scaler.transform(new)
    if kind == "number":
        return LassoCV(cv=_FOLDS).fit(X, y).predict(new)
    if kind == "count":
        return _poisson_lasso(X, y, new)
    model = LogisticRegressionCV(
        Cs=np.geomspace(0.01, 50, _PENALTIES),
        cv=_FOLDS,
        l1_ratios=[1.0],
        solver="saga",
        tol=1e-3,
        scoring="neg_log_loss",
        use_legacy_attributes=False,
        random_state=0,
    )
    return model.fit(X, y).predict_proba(new)


def _poisson_lasso(X: Floats, y: Floats, new: Floats) -> Floats:
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    def predict(penalty: float, rows: np.ndarray, at: Floats) -> Floats:
        parts = datafits.Poisson(), penalties.L1(penalty), solvers.ProxNewton(fit_intercept=True)
        fit = GeneralizedLinearEstimator(*parts).fit(X[rows], y[rows])
        return np.exp(at @ fit.coef_ + fit.intercept_)

    def deviance(penalty: float) -> float:
        folds = KFold(_FOLDS).split(X)
        return sum(kl_div(y[test], predict(penalty, train, X[test])).sum() for train, test in folds)

    grid = np.abs((y - y.mean()) @ X).max() / len(y) * np.geomspace(1, 0.003, _PENALTIES)
    return predict(min(grid, key=deviance), np.arange(len(y)), new)


def _loss(kind: str, y: Floats, predictions: Floats) -> float:
    if kind == "number":
        return float(np.sqrt(np.mean((y - predictions) ** 2)))
    if kind == "count":
        return float(kl_div(y, predictions).mean())
    return float(-xlogy(1, predictions[np.arange(len(y)), y].clip(1e-15)).mean())


def _hold_out(table: RealTable, method: str, seed: int) -> list[Record]:
    X, new, *targets = (part.to_numpy() for part in table.split(seed))
    kind, values = table.kind, np.concatenate(targets)[:, 0]
    has_classes = kind in ("binary", "classes")
    values = np.unique(values, return_inverse=True)[1] if has_classes else values.astype(float)
    y, truth = np.split(values, [len(X)])
    mean = np.tile(np.bincount(y) / len(y), (len(new), 1)) if has_classes else y.mean()
    if method == "lasso":
        with warnings.catch_warnings(action="ignore"):
            predictions = {method: _lasso(kind, X, y, new)}
    else:
        selector = EnsembleSelector(family=_FAMILIES[kind], random_state=seed).fit(X, y)
        models = {"averaged": selector.averaged_model_, "refitted": selector.model_}
        predictions = {
            name: model.predict_proba(new) if has_classes else model.predict(new)
            for name, model in models.items()
        }
    losses = {name: _loss(kind, truth, each) for name, each in predictions.items()}
    null = _loss(kind, truth, mean)
    return [
        {"method": name, "kind": kind, "loss": float(np.fmin(loss / null, _WORST))}
        for name, loss in losses.items()
    ]


def _real_cases() -> Iterator[Case]:
    for table in (table for kind in _FAMILIES for table in listed_tables(kind)):
        for method in ("Ensemble", "lasso"):
            yield Case(table.name, method, 4, partial(_hold_out, table, method))


def _real_tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    logs = runs.assign(loss=np.log(runs["loss"])).pivot_table("loss", ["kind", "design"], "method")
    table = np.exp(logs.groupby("kind").mean()).map("{:.3f}".format)
    gaps = (logs["averaged"] - logs["lasso"]).groupby("kind")
    ratios = np.exp(gaps.mean()).map("{:.3f}".format) + gaps.sem().map(" ± {:.3f}".format)
    table = table.assign(**{"averaged over lasso": ratios, "tables": gaps.size()})
    return {"Held-out loss over the training mean's": table.reindex(list(_FAMILIES))}


COVERAGE = Study(_coverage_cases, _coverage_tables)
REAL_TABLES = Study(_real_cases, _real_tables)
