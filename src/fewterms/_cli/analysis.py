"""What `fit` and `select` share: fit the estimator, then validate it if that is wanted."""

import sys
import time
import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fewterms._estimators.fitted import stopped
from fewterms._running.cluster import cluster
from fewterms._summary.analysis import Analysis
from fewterms._summary.reporters import reporter_for
from fewterms._tables.dataset import Dataset
from fewterms._validation.procedure import fit_around_blanks
from fewterms._validation.sample import Sample
from fewterms._validation.wild_rows import wild_rows

_DEFAULT_FOLDS = 5
_FEWEST_ROWS_TO_VALIDATE = 6
_MOST_ROWS_TO_VALIDATE = 2_000
_MOST_CELLS_TO_VALIDATE = 500_000


def analyse(
    estimator: Any, dataset: Dataset, sample: Sample, arguments: Namespace, *, target: str
) -> Analysis:
    first = _with_setting(estimator, verbose=int(_shows_progress(arguments)))
    with warnings.catch_warnings(record=True) as caught, cluster(arguments.scheduler):
        if first.get_params().get("max_time"):
            first.set_params(max_time=max(_seconds_left(arguments), arguments.max_time / 2))
        start = time.monotonic()
        fitted = fit_around_blanks(first, sample)
    analysis = Analysis(dataset, target, fitted, interrupted=stopped(fitted.model) == "interrupt")
    said = dict.fromkeys(str(warning.message) for warning in caught)
    analysis.warnings = [text for text in said if text not in fitted.model.notes_]
    analysis.not_validated = _why_not_validate(analysis, arguments, time.monotonic() - start)
    if not analysis.not_validated:
        _validate(analysis, estimator, sample, arguments)
    return analysis


def _with_setting(estimator: Any, **setting: int) -> Any:
    """A copy, with this setting if it has it."""
    copy = clone(estimator)
    return copy.set_params(**setting) if setting.keys() <= copy.get_params().keys() else copy


def _shows_progress(arguments: Namespace) -> bool:
    return sys.stderr.isatty() and not arguments.quiet


def _seconds_left(arguments: Namespace) -> float:
    """`--time` counts from the start of the command, so loading and reading use some of it."""
    return arguments.started + arguments.max_time - time.monotonic()


def _why_not_validate(analysis: Analysis, arguments: Namespace, fit_seconds: float) -> str:
    X = analysis.dataset.X
    if arguments.no_validate:
        return "--no-validate was given."
    if analysis.interrupted:
        return "The search was interrupted."
    if arguments.folds:
        return ""
    if len(X) < _FEWEST_ROWS_TO_VALIDATE:
        return "There are too few rows to hold any out."
    if len(X) > _MOST_ROWS_TO_VALIDATE or X.size > _MOST_CELLS_TO_VALIDATE:
        return "The table is large; --folds 5 asks for it."
    if arguments.max_time and fit_seconds * _DEFAULT_FOLDS > _seconds_left(arguments):
        return "It would not end within --time; --folds 5 asks for it all the same."
    return ""


def _validate(analysis: Analysis, estimator: Any, sample: Sample, arguments: Namespace) -> None:
    """Whatever goes wrong here, the finished fit is still reported."""
    if arguments.scheduler:  # A worker runs as many folds at once as it has threads.
        estimator = _with_setting(estimator, n_jobs=1)
    folds = arguments.folds or _DEFAULT_FOLDS
    reporter = reporter_for(analysis.fitted.model)
    likelihood, fitted_rows = reporter.likelihood(), np.flatnonzero(analysis.fitted.kept)
    try:
        from fewterms._validation.folds import cross_validate

        with cluster(arguments.scheduler):
            result = cross_validate(
                estimator,
                sample,
                folds=folds,
                seed=arguments.seed,
                likelihood=likelihood,
                whole=analysis.fitted,
                is_wild=wild_rows(sample, likelihood, fitted_rows[list(reporter.wild_rows())]),
                verbose=_shows_progress(arguments),
            )
        numbers = analysis.dataset.rows[result.wild_rows].tolist()  # As the file counts them.
        analysis.validation = replace(result, wild_rows=numbers)
    except KeyboardInterrupt:
        analysis.not_validated = "It was interrupted."
        analysis.interrupted = True
    except (ValueError, OSError) as error:
        analysis.not_validated = str(error)
