"""What `fit` and `select` share: fit the estimator, validate it, and hand over the result."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from fewterms._cli.console import match_data_encoding, print_data, print_json
from fewterms._cli.model_file import export_formula, save_model
from fewterms._common.files import write_atomically
from fewterms._estimators.fitted import stopped
from fewterms._running.cluster import cluster
from fewterms._summary.account import build_account
from fewterms._summary.content import Account
from fewterms._summary.held_out import Analysis
from fewterms._summary.reporters import reporter_for
from fewterms._summary.writers import as_text
from fewterms._tables.dataset import Dataset
from fewterms._tables.reading import STANDARD_INPUT
from fewterms._validation.folds import DEFAULT_FOLDS, cross_validate
from fewterms._validation.procedure import Sample, fit_around_blanks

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
    if arguments.max_time and fit_seconds * DEFAULT_FOLDS > _seconds_left(arguments):
        return "It would not end within --time; --folds 5 asks for it all the same."
    return ""


def _validate(analysis: Analysis, estimator: Any, sample: Sample, arguments: Namespace) -> None:
    """Whatever goes wrong here, the finished fit is still reported."""
    if arguments.scheduler:  # A worker runs as many folds at once as it has threads.
        estimator = _with_setting(estimator, n_jobs=1)
    reporter = reporter_for(analysis.fitted.model)
    likelihood, fitted_rows = reporter.likelihood(), np.flatnonzero(analysis.fitted.kept)
    try:
        with cluster(arguments.scheduler):
            analysis.validation = cross_validate(
                estimator,
                sample,
                folds=arguments.folds,
                seed=arguments.seed,
                likelihood=likelihood,
                whole=analysis.fitted,
                is_wild=np.isin(np.arange(len(sample.y)), fitted_rows[list(reporter.wild_rows())]),
                verbose=_shows_progress(arguments),
            )
    except KeyboardInterrupt:
        analysis.not_validated = "It was interrupted."
        analysis.interrupted = True
    except (ValueError, OSError) as error:
        analysis.not_validated = str(error)


def deliver(analysis: Analysis, arguments: Namespace) -> None:
    """Neither a closed pipe nor a file that cannot be written costs the other outputs."""
    model, legend, exports = analysis.fitted.model, analysis.dataset.legend, {}
    export = partial(export_formula, model, legend=legend)
    for format in arguments.export:
        try:
            exports[format] = export(format)
        except ValueError as error:
            analysis.warnings.append(str(error))
    account = build_account(analysis, export)
    files = [
        (arguments.save, partial(save_model, model, target=analysis.target, legend=legend)),
        (arguments.report, partial(_write_report, account, arguments)),
    ]
    try:
        _print(account, exports, arguments)
    finally:
        failures = [failure for path, write in files if path and (failure := _rescue(path, write))]
        if failures:
            raise OSError(" ".join(failures))
    if analysis.interrupted:
        raise KeyboardInterrupt


def repeat_command(arguments: Namespace) -> str:
    words = ["fewterms", *arguments.words]
    if not any(word.partition("=")[0] == "--seed" for word in words):
        words.insert(2, f"--seed={arguments.seed}")
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _print(account: Account, exports: dict[str, str], arguments: Namespace) -> None:
    if arguments.json:
        run = {"method": arguments.method, "seed": arguments.seed, "exports": exports}
        print_json(account.record | run | {"command": repeat_command(arguments)})
        return
    if exports:
        match_data_encoding()
    print(as_text(account), flush=True)
    for name, text in exports.items():  # Not indented, so that it can be pasted.
        print(f"\nAs {name}:")
        print_data(text.rstrip("\n") + "\n")


def _rescue(path: str, write: Callable[[str], None]) -> str | None:
    """Write a file. If that fails, write it to a temporary folder, and say so."""
    try:
        write(path)
    except OSError as error:
        problem = f"Could not write {path}: {error.strerror or error}."
    else:
        return None
    try:
        spare = Path(tempfile.mkdtemp(prefix="fewterms-"), "result" + Path(path).suffix[:8])
        write(str(spare))
    except OSError:
        return problem
    return f"{problem} It is in {spare} instead."


def _write_report(account: Account, arguments: Namespace, path: str) -> None:
    from fewterms._report.page import as_html

    source = "standard input" if arguments.table == STANDARD_INPUT else Path(arguments.table).name
    write_atomically(path, as_html(account, source, repeat_command(arguments)))
