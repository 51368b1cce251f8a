"""Cross-validation of a whole search or selection, beside the mean and a linear model."""

import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from fewterms._columns.encoding import learn_encoding
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._estimators.answers import GivesAnswers
from fewterms._estimators.base import FormulaEstimator
from fewterms._estimators.fitted import FittedFormula, outputs_of, stopped, used_columns
from fewterms._model.held_out import (
    HeldOut,
    Validation,
    linear_predictions,
    mean_predictions,
    score,
)
from fewterms._model.likelihoods import Likelihood
from fewterms._model.profiles import without_profiles
from fewterms._model.residuals import FEWEST_DISTINCT_ROWS, is_designed
from fewterms._running.progress import progress_bar
from fewterms._validation.procedure import FEWEST_UNITS, Fitted, Sample, typical_values

DEFAULT_FOLDS = 5

# With so few rows, a designed experiment needs all but one of them to fix its surface.
_MOST_ROWS_LEFT_OUT_SINGLY = 40


def _standardised(train: Sample, test: Sample) -> tuple[Floats, Floats]:
    """Both samples as numbers, filled in and scaled by the training rows alone."""
    has_blanks = train.X.isna().any() | test.X.isna().any()
    typical = typical_values(train.X, train.X.columns[has_blanks])
    frames = [sample.X.fillna(typical) for sample in (train, test)]
    encoding = learn_encoding(frames[0], list(train.X.columns))
    seen, held_out = map(encoding.encode, frames)
    centre, span = seen.mean(axis=0), np.ptp(seen, axis=0)
    span[span == 0] = 1.0
    scale = span * ((seen - centre) / span).std(axis=0)  # In two steps, against overflow.
    scale[scale == 0] = np.inf
    return (seen - centre) / scale, (held_out - centre) / scale


def cross_validate(
    estimator: FormulaEstimator,
    sample: Sample,
    *,
    folds: int | None,
    seed: int,
    likelihood: Likelihood,
    whole: Fitted | None = None,
    is_outlier: Bools | None = None,
    verbose: bool = False,
) -> Validation:
    """Folds go to joblib's active backend. Without one they run in turn, each on its threads.

    `whole` is the fit to all rows. Every row is scored, but the baselines are fitted without
    the wild ones, which would make them too easy to beat.
    """
    is_designed_table = _is_small_design(sample)
    grouped = sample if is_designed_table else _with_repeats_grouped(sample, folds or DEFAULT_FOLDS)
    folds = folds or (len(sample.y) if is_designed_table else DEFAULT_FOLDS)
    tests = split(grouped, folds, seed, binary=likelihood.class_count == 2)
    is_outlier = np.zeros(len(sample.y), np.bool_) if is_outlier is None else is_outlier
    predict = partial(_predict_held_out, estimator, sample, tests, likelihood, is_outlier)
    tasks = (delayed(predict)(fold) for fold in range(len(tests)))
    results = []
    with progress_bar("Validating", len(tests), shown=verbose) as advance:
        for result in Parallel(batch_size=1, return_as="generator")(tasks):
            results.append(result)
            advance(f"fold {len(results)} of {len(tests)}")
    scored = partial(score, grouped.scored, likelihood=likelihood, classes=sample.classes)
    alternatives = {}
    for name in results[0].alternatives:
        own = [fold._replace(model=fold.alternatives[name], risks=None) for fold in results]
        alternatives[name] = scored(own, has_outliers=bool(is_outlier.any()))
    validation = replace(
        scored(results, has_outliers=bool(is_outlier.any())),
        alternatives=alternatives,
        repeats_kept_together=grouped is not sample,
        **_stability(results),
    )
    if whole is None:
        return validation
    values = predictions_of(whole.model, sample)
    refits = [fold._replace(model=values[fold.rows], risks=None) for fold in results]
    return replace(validation, training_error=scored(refits).error)


def _is_small_design(sample: Sample) -> bool:
    if sample.groups is not None or sample.classes or len(sample.y) > _MOST_ROWS_LEFT_OUT_SINGLY:
        return False
    return is_designed(sample.X.apply(lambda column: pd.factorize(column)[0]).to_numpy(np.float64))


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
    elif sample.strata is not None:  # So that every fold's model knows every one.
        strata = pd.factorize(sample.strata)[0]
        if np.bincount(strata).min() < 2:
            raise ValueError("One stratum has only one row.")
    elif np.bincount(sample.scored.sides == 0, minlength=2).min() >= folds:
        strata = sample.scored.sides == 0
    if sample.groups is None:
        splitter = KFold if strata is None else StratifiedKFold
    else:
        splitter = GroupKFold if strata is None else StratifiedGroupKFold
    with warnings.catch_warnings(action="ignore"):  # A small stratum cannot be in every fold.
        splits = splitter(folds, shuffle=True, random_state=seed).split(
            units, strata, sample.groups
        )
        tests = [test for _, test in splits if len(test)]
    if any(len(np.unique(np.delete(units, test))) < FEWEST_UNITS for test in tests):
        what = "rows" if sample.groups is None else "groups"
        raise ValueError(f"A fold would leave fewer than {FEWEST_UNITS} {what} to fit on.")
    return tests


def _predict_held_out(
    estimator: FormulaEstimator,
    sample: Sample,
    tests: list[Ints],
    likelihood: Likelihood,
    is_outlier: Bools,
    fold: int,
) -> HeldOut:
    others, rows = np.setdiff1d(np.arange(len(sample.y)), tests[fold]), tests[fold]
    train, test = sample.take(others[~is_outlier[others]]), sample.take(rows)
    # A fold is one task: on a cluster's worker it must not send out tasks of its own.
    with parallel_config(backend="threading"), warnings.catch_warnings(action="ignore"):
        with without_profiles():
            model = Fitted.of(estimator, sample.take(others)).model
        if stopped(model) == "interrupt":
            raise KeyboardInterrupt
        if len(np.unique(sample.y[others])) < len(sample.classes):
            raise ValueError("A fold would leave no row of one class to fit on.")
        everywhere, risks = predictions_of(model, sample), None
        held_out = everywhere[rows]
        if isinstance(model, GivesAnswers) and (end := model._likelihood.follow_up):
            times = [min(sample.scored.horizon, end)]
            risks = 1 - model.predict_survival(test.X, times, strata=test.strata)[:, 0]
            # A relative hazard has a factor of its own in each fold, which is no movement.
            everywhere = np.log(everywhere) - np.nanmedian(np.log(everywhere))
        alternatives = {
            name: predictions_of(each, test) for name, each in model._alternatives.items()
        }
        seen, unseen = _standardised(train, test)
        linear = linear_predictions(data := train.observations(seen), unseen, likelihood)
        mean, used = mean_predictions(data, len(rows), likelihood), tuple(used_columns(model))
        return HeldOut(rows, held_out, linear, mean, risks, alternatives, used, everywhere)


def predictions_of(model: FittedFormula, sample: Sample) -> Floats:
    """`[row]`, or `[row, class]` in the order of the sample's classes."""
    values = dict(zip(outputs_of(model), model._values(sample.X), strict=True))
    return (
        np.column_stack([values[label] for label in sample.classes])
        if sample.classes
        else values[None]
    )


def _stability(folds: list[HeldOut]) -> dict[str, Any]:
    """How often each column was used, and how far a row's prediction moves between the folds."""
    counts = Counter(name for fold in folds for name in fold.columns)
    values = np.array([fold.everywhere for fold in folds])
    values = values[:, np.isfinite(values).reshape(len(folds), len(values[0]), -1).all(axis=(0, 2))]
    values = values / np.abs(values).max(initial=1e-300)
    spread = np.sqrt(values.mean(axis=0).var(axis=0).mean()) if values.size else 0.0
    moves = float(np.sqrt(values.var(axis=0, ddof=1).mean()) / spread) if spread > 1e-12 else None
    return {"column_counts": dict(counts.most_common()), "prediction_spread": moves}
