"""Cross-validation of a whole search or selection."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._estimators.fitted import formula_of, outputs_of, stopped, used_columns
from fewterms._formula import Expression
from fewterms._model.likelihoods import Cox, Likelihood
from fewterms._model.repeats import FEWEST_DISTINCT_ROWS
from fewterms._running.progress import progress_bar
from fewterms._validation.baselines import linear_predictions, mean_predictions
from fewterms._validation.procedure import Fitted, fit_around_blanks
from fewterms._validation.sample import FEWEST_UNITS, Sample, typical_values
from fewterms._validation.scores import HeldOut, Validation, score


def cross_validate(
    estimator: Any,
    sample: Sample,
    *,
    folds: int,
    seed: int,
    likelihood: Likelihood,
    whole: Fitted | None = None,
    is_wild: Bools | None = None,
    verbose: bool = False,
) -> Validation:
    """Folds go to joblib's active backend. Without one they run in turn, each on its threads.

    `whole` is the fit to all rows. Wild rows are not scored, and the baselines are spared them.
    """
    grouped = _with_repeats_grouped(sample, folds)
    tests = split(grouped, folds, seed, binary=likelihood.is_binary)
    is_wild = np.zeros(len(sample.y), np.bool_) if is_wild is None else is_wild
    predict = partial(_predict_held_out, estimator, sample, tests, likelihood, is_wild)
    tasks = (delayed(predict)(fold) for fold in range(len(tests)))
    results = []
    with progress_bar("Validating", len(tests), shown=verbose) as advance:
        for result in Parallel(batch_size=1, return_as="generator")(tasks):
            results.append(result)
            advance(f"fold {len(results)} of {len(tests)}")
    alternatives = {}
    for name in results[0].alternatives:
        own = [fold._replace(model=fold.alternatives[name], risks=None) for fold in results]
        alternatives[name] = score(grouped, own, likelihood)
    validation = replace(
        score(grouped, results, likelihood),
        alternatives=alternatives,
        repeats_kept_together=grouped is not sample,
        wild_rows=np.flatnonzero(is_wild).tolist(),
    )
    if whole is None:
        return validation
    seen = _evaluate(outputs_of(whole.model), whole.sample.X, sample.classes)
    values = np.full((len(sample.y), *seen.shape[1:]), np.nan)
    values[whole.kept] = seen
    refits = [fold._replace(model=values[fold.rows], risks=None) for fold in results]
    return replace(validation, training_error=score(grouped, refits, likelihood).error)


def _with_repeats_grouped(sample: Sample, folds: int) -> Sample:
    """Rows with the same inputs as groups, since a formula could learn one from the others.

    Where there are only a few settings, or one has most of the rows, to hold one out would be to
    extrapolate.
    """
    if sample.groups is not None:
        return sample
    groups = pd.factorize(pd.util.hash_pandas_object(sample.X, index=False))[0]
    sizes = np.bincount(groups)
    if len(sizes) < max(FEWEST_DISTINCT_ROWS, folds) or not 1 < sizes.max() <= len(groups) / 2:
        return sample
    return replace(sample, groups=groups)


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
    estimator: Any,
    sample: Sample,
    tests: list[Ints],
    likelihood: Likelihood,
    is_wild: Bools,
    fold: int,
) -> HeldOut:
    others = np.setdiff1d(np.arange(len(sample.y)), tests[fold])
    rows, train = tests[fold][~is_wild[tests[fold]]], sample.take(others[~is_wild[others]])
    # A fold is one task: on a cluster's worker it must not send out tasks of its own.
    with parallel_config(backend="threading"), warnings.catch_warnings(action="ignore"):
        fitted = fit_around_blanks(estimator, sample.take(others))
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
