"""What `fit` and `select` share: fit the estimator, validate it, and hand over the result."""

import os
import re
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

from sklearn.base import clone

from fewterms._cli.answers import answer
from fewterms._cli.console import check_outputs, match_data_encoding, print_data, print_json
from fewterms._cli.model_file import ROLES, export_formula, save_model
from fewterms._cli.outcome import Outcome
from fewterms._cli.parser import UsageError
from fewterms._common.files import write_atomically
from fewterms._estimators.answers import with_names
from fewterms._estimators.base import FormulaEstimator
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.fitted import stopped
from fewterms._estimators.formula_regressor import FormulaRegressor
from fewterms._running.cluster import cluster
from fewterms._summary.account import build_account, validate
from fewterms._summary.content import Account
from fewterms._summary.held_out import Analysis
from fewterms._summary.reporters.curves import curve_table
from fewterms._summary.writers import as_text
from fewterms._tables.delimited import format_table
from fewterms._tables.layout import distinct_names
from fewterms._tables.reading import STANDARD_INPUT
from fewterms._validation.folds import DEFAULT_FOLDS
from fewterms._validation.procedure import Fitted

_FOUND_ON_ALL_ROWS = (
    "The held-out error is that of the chosen formula, whose constants were fitted again in each "
    "fold. Its form was found on all rows, so new rows may do a little worse."
)
_EXCLUSIONS = [("folds", "no_validate"), ("columns", "formula"), ("columns", "template")]
_EXCLUSIONS += [("details", "json")]
_EXCLUSIONS += [(name, "each") for name in ("folds", "export", "standards", "groups")]
_SHARE_TO_DELIVER, _LEAST_SHARE_TO_FIT = 0.1, 0.4  # of --time
_FEWEST_ROWS_TO_VALIDATE = 6
_MOST_ROWS_TO_VALIDATE = 2_000
_MOST_CELLS_TO_VALIDATE = 500_000


def analyse(estimator: FormulaEstimator, outcome: Outcome, arguments: Namespace) -> Analysis:
    first = _with_setting(estimator, verbose=int(_shows_progress(arguments)))
    with warnings.catch_warnings(record=True) as caught, cluster(arguments.scheduler):
        if first.get_params().get("max_time"):
            left = _seconds_left(arguments) - _SHARE_TO_DELIVER * arguments.max_time
            first.set_params(max_time=max(left, _LEAST_SHARE_TO_FIT * arguments.max_time))
        start = time.monotonic()
        fitted = Fitted.of(first, outcome.sample)
    analysis = Analysis(
        outcome.dataset, outcome.name, fitted, interrupted=stopped(fitted.model) == "interrupt"
    )
    analysis.has_standards = arguments.standards
    said = dict.fromkeys(str(warning.message) for warning in caught)
    analysis.warnings = [text for text in said if text not in fitted.model.notes_]
    analysis.not_validated = _why_not_validate(analysis, arguments, time.monotonic() - start)
    answer(analysis, arguments)
    if not analysis.not_validated:
        _validate(analysis, estimator, arguments)
    return analysis


def check_run(arguments: Namespace) -> None:
    """Before any work: the files to write, and flags that another would leave idle."""
    check_outputs(
        [arguments.save, arguments.report, arguments.figure, arguments.curve_table],
        [arguments.table],
    )
    for name, needed in (("each", "formula"), ("curve_table", "each"), ("band", "figure")):
        if vars(arguments)[name] and not vars(arguments)[needed]:
            raise UsageError(f"{arguments.flags[name]} needs {arguments.flags[needed]}.")
    if arguments.figure and Path(arguments.figure).suffix.lower() not in (".pdf", ".svg", ".png"):
        raise UsageError("--figure needs a name that ends in .pdf, .svg or .png.")
    for name, other in _EXCLUSIONS:
        if vars(arguments)[name] and vars(arguments).get(other):
            raise UsageError(
                f"{arguments.flags[name]} does not apply with {arguments.flags[other]}."
            )


def _with_setting(estimator: FormulaEstimator, **setting: int) -> Any:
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
    if arguments.each:
        return "Each curve has a status instead."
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


def _validate(analysis: Analysis, estimator: FormulaEstimator, arguments: Namespace) -> None:
    if (
        isinstance(model := analysis.fitted.model, CandidateEstimator)
        and arguments.choose
        and model._index
    ):
        estimator = _as_chosen(model, estimator)
        if not model._chosen.guess:
            analysis.warnings.append(_FOUND_ON_ALL_ROWS)
    if arguments.scheduler:  # A worker runs as many folds at once as it has threads.
        estimator = _with_setting(estimator, n_jobs=1)
    try:
        with cluster(arguments.scheduler):
            validate(
                analysis,
                estimator,
                arguments.folds,
                arguments.seed,
                verbose=_shows_progress(arguments),
            )
    except (ValueError, OSError) as error:
        analysis.not_validated = str(error)


def _as_chosen(model: CandidateEstimator, estimator: FormulaEstimator) -> FormulaEstimator:
    """What fits the chosen formula alone."""
    chosen = model._chosen
    if isinstance(estimator, FormulaRegressor):
        names = set(chosen.model.form.parameter_names)
        steering = {
            key: {
                k: v
                for k, v in (vars(estimator)[key] or {}).items()
                if k in names or re.search(rf"\b{re.escape(k)}\b", chosen.guess)
            }
            for key in ("bounds", "start")
        }
        return clone(estimator).set_params(formula=chosen.guess, **steering)
    form = chosen.model.form if chosen.model.groups is None else chosen.model.groups.form
    start = dict(zip(form.parameter_names, form.parameters.tolist(), strict=True))
    text = re.sub(r"`(\w+\[[^`]*\])`", r"\1", str(with_names(model, chosen)))
    return FormulaRegressor(text, family=model.family_, start=start, random_state=0)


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
        (
            arguments.save,
            partial(
                save_model,
                model,
                target=analysis.target,
                legend=legend,
                roles=_roles(analysis, arguments),
            ),
        ),
        (arguments.curve_table, partial(_write_curves, analysis)),
        (arguments.figure, partial(_write_figure, account, arguments)),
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
    print(as_text(account, details=arguments.details), flush=True)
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


def _write_curves(analysis: Analysis, path: str) -> None:
    table = curve_table(analysis)
    header = distinct_names([str(table.index.name), *table.columns])
    rows = (["" if cell != cell else str(cell) for cell in row] for row in table.itertuples())
    write_atomically(
        path, format_table([header, *rows], "\t" if path.lower().endswith(".tsv") else ",")
    )


def _write_figure(account: Account, arguments: Namespace, path: str) -> None:
    from fewterms._report.page import save_figure

    save_figure(account, path, arguments.level, arguments.band or "prediction")


def _roles(analysis: Analysis, arguments: Namespace) -> dict[str, str]:
    """What `evaluate` needs to read a new cohort's outcome in the same way."""
    given = {name: vars(arguments)[name] for name in ROLES} | {"target": analysis.dataset.target}
    return {name: value for name, value in given.items() if value}
