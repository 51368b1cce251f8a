"""`--choose` and `--derive`, for a model that was just fitted or was saved."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fewterms._cli.console import print_data, print_json
from fewterms._cli.parser import UsageError
from fewterms._common.files import write_atomically
from fewterms._common.settings import SettingError
from fewterms._estimators.answers import GivesAnswers
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.curves import FittedFormulas
from fewterms._estimators.fitted import FittedFormula
from fewterms._model.answers import Estimate
from fewterms._summary.constants import derived_quantities, named_quantity
from fewterms._tables.delimited import format_table
from fewterms._tables.names import find_name

if TYPE_CHECKING:  # It would import scikit-learn.
    from fewterms._summary.held_out import Analysis


def with_candidates(model: FittedFormula, flag: str) -> CandidateEstimator:
    if not isinstance(model, CandidateEstimator):
        raise UsageError(f"{flag} does not apply to a {type(model).__name__}.")
    return model


def with_answers(model: FittedFormula, flag: str) -> GivesAnswers:
    if not isinstance(model, GivesAnswers):
        raise UsageError(f"{flag} does not apply to a {type(model).__name__}.")
    return model


def check_answer_flags(estimator: FittedFormula, arguments: Namespace) -> None:
    """Before the fit, which may be long."""
    if arguments.start and not arguments.formula:
        raise UsageError("--start needs --formula.")
    if arguments.choose is not None or arguments.derive:
        with_candidates(estimator, "--derive" if arguments.derive else "--choose")


def choose(model: FittedFormula, row: int | None) -> None:
    if row is None:
        return
    if model._label_columns:
        raise UsageError("--choose is for rival formulas, and --each has one.")
    model = with_candidates(model, "--choose")
    try:
        model.choose(row)
    except SettingError:
        last = len(model.candidates_) - 1
        raise ValueError(f"--choose {row} is past the last candidate, which is {last}.") from None


def chosen(model: FittedFormula, arguments: Namespace) -> FittedFormula:
    """The candidate or the curve that the flags name, of a saved model."""
    if arguments.curve is not None:
        if not isinstance(model, FittedFormulas) or not model._label_columns:
            raise UsageError("--curve is for a model that was fitted with --each.")
        model = model.curve(arguments.curve)
    choose(model, arguments.choose)
    return model


def answer(analysis: "Analysis", arguments: Namespace) -> None:
    """A mistake in these flags is reported beside a search's result, which it must not cost."""
    model, analysis.level = analysis.fitted.model, arguments.level
    try:
        choose(model, arguments.choose)
        if model._label_columns:
            quantities = dict(map(named_quantity, arguments.derive))
            derive = with_answers(model, "--derive").derive
            analysis.derived_by_curve = {
                k: derive(v, arguments.level) for k, v in quantities.items()
            }
        elif arguments.derive:
            analysis.derived = derived_quantities(
                with_answers(model, "--derive"), arguments.derive, arguments.level
            )
    except ValueError as error:
        if arguments.formula:
            raise
        analysis.warnings.append(str(error))


def print_derived(model: FittedFormula, arguments: Namespace) -> None:
    if model._label_columns:
        raise UsageError("Name a curve with --curve, or give --derive to fit, with --table.")
    estimates = derived_quantities(
        with_answers(model, "--derive"), arguments.derive, arguments.level
    )
    rows = [[name, *map(repr, each)] for name, each in estimates.items()]
    text = format_table([["name", *Estimate._fields], *rows])
    if arguments.output:
        write_atomically(arguments.output, text)
    if arguments.json:
        derived = {name: each._asdict() for name, each in estimates.items()}
        print_json({"level": arguments.level, "derived": derived})
    elif not arguments.output:
        print_data(text)


def find_label(text: str, labels: Sequence[Any]) -> Any:
    written = {str(label): label for label in labels}
    return written[find_name(text, written, "label")]
