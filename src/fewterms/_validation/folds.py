"""Cross-validation of a whole search or selection."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from fewterms._arrays import Floats, Ints
from fewterms._estimators.fitted import formula_of, outputs_of, stopped, used_columns
from fewterms._formula import Expression
from fewterms._model.likelihoods import Cox, Likelihood
from fewterms._progress import progress_bar
from fewterms._validation.baselines import linear_predictions, mean_predictions
from fewterms._validation.procedure import fit_around_blanks
from fewterms._validation.sample import FEWEST_UNITS, Sample, typical_values
from fewterms._validation.scores import HeldOut, Validation, score


def cross_validate(
    estimator: Any,
    sample: Sample,
    *,
    folds: int,
    seed: int,
    likelihood: Likelihood,
    verbose: bool = False,
) -> Validation:
    """Folds go to joblib's active backend. Without one they run in turn, each on its threads."""
    tests = split(sample, folds, seed, binary=likelihood.is_binary)
    predict = partial(_predict_held_out, estimator, sample, tests, likelihood)
    tasks = (delayed(predict)(fold) for fold in range(len(tests)))
    results = []
    with progress_bar("Validating", len(tests), shown=verbose) as advance:
        for result in Parallel(batch_size=1, return_as="generator")(tasks):
            results.append(result)
            advance(f"fold {len(results)} of {len(tests)}")
    alternatives = {}
    for name in results[0].alternatives:
        own = [fold._replace(model=fold.alternatives[name], risks=None) for fold in results]
        alternatives[name] = score(sample, own, likelihood)
    return replace(score(sample, results, likelihood), alternatives=alternatives)


def split(sample: Sample, folds: int, seed: int, *, binary: bool) -> list[Ints]:
    """Each fold's held-out rows. Groups stay whole, and classes or events are spread evenly."""
    units = np.arange(len(sample.y)) if sample.groups is None else sample.groups
    folds, strata = min(folds, len(np.unique(units))), None
    if binary or sample.classes:
        strata = sample.y.astype(int)
        folds = min(folds, int(np.bincount(strata, minlength=2).min()))
        if folds < 2:
            raise ValueError("One class has only one row.")
    elif np.bincount(sample.sides == 0, minlength=2).min() >= folds:
        strata = sample.sides == 0
    if sample.groups is None:
        splitter = KFold if strata is None else StratifiedKFold
    else:
        splitter = GroupKFold if strata is None else StratifiedGroupKFold
    splits = splitter(folds, shuffle=True, random_state=seed).split(units, strata, sample.groups)
    tests = [test for _, test in splits if len(test)]
    if any(len(np.unique(np.delete(units, test))) < FEWEST_UNITS for test in tests):
        what = "rows" if sample.groups is None else "groups"
        raise ValueError(f"A fold would leave fewer than {FEWEST_UNITS} {what} to fit on.")
    return tests


def _predict_held_out(
    estimator: Any, sample: Sample, tests: list[Ints], likelihood: Likelihood, fold: int
) -> HeldOut:
    rows = tests[fold]
    train = sample.take(np.setdiff1d(np.arange(len(sample.y)), rows))
    # A fold is one task: on a cluster's worker it must not send out tasks of its own.
    with parallel_config(backend="threading"), warnings.catch_warnings(action="ignore"):
        fitted = fit_around_blanks(estimator, train)
        model = fitted.model
        if stopped(model) == "interrupt":
            raise KeyboardInterrupt
        if len(np.unique(fitted.sample.y)) < len(sample.classes):
            raise ValueError("A fold would leave no row of one class to fit on.")
        rows = rows[sample.X.iloc[rows][used_columns(model)].notna().all(axis=1).to_numpy(bool)]
        mean = mean_predictions(train, len(rows), likelihood)
        if not len(rows):
            return HeldOut(rows, mean, mean, mean, None, dict.fromkeys(model._alternatives, mean))
        test = sample.take(rows)
        linear = linear_predictions(train, test, likelihood)
        values, risks = _evaluate(outputs_of(model), test.X, sample.classes), None
        if isinstance(likelihood, Cox):
            seen = np.log(formula_of(model).evaluate(fitted.sample.X))
            cox = likelihood.calibrated(seen, fitted.sample.observations(seen[:, None]), 1.0)
            risks = 1 - cox.survival(np.log(values), np.array([sample.horizon]))[:, 0]
        # An alternative may read more columns, and must be scored on the same rows.
        filled = test.X.fillna(typical_values(train.X, test.X.columns[test.X.isna().any()]))
        others = model._alternatives.items()
        alternatives = {name: _evaluate(each, filled, sample.classes) for name, each in others}
        return HeldOut(rows, values, linear, mean, risks, alternatives)


def _evaluate(outputs: dict[Any, Expression], X: pd.DataFrame, classes: tuple[Any, ...]) -> Floats:
    if not classes:
        return outputs[None].evaluate(X)
    return np.column_stack([outputs[label].evaluate(X) for label in classes])
