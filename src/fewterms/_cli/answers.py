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
from fewterms._estimators.fitted import FittedFormula
from fewterms._model.answers import Estimate
from fewterms._summary.constants import derived_quantities
from fewterms._tables.names import find_name
from fewterms._tables.writing import format_table

if TYPE_CHECKING:  # It would import scikit-learn.
    from fewterms._summary.held_out import Analysis


def check_has_candidates(model: Any, flag: str) -> None:
    if not isinstance(model, CandidateEstimator):
        raise UsageError(f"{flag} does not apply to a {type(model).__name__}.")


def check_answers(model: FittedFormula, flag: str) -> None:
    if not isinstance(model, GivesAnswers):
        raise UsageError(f"{flag} does not apply to a {type(model).__name__}.")


def check_answer_flags(estimator: Any, arguments: Namespace) -> None:
    """Before the fit, which may be long."""
    if arguments.start and not arguments.formula:
        raise UsageError("--start needs --formula.")
    if arguments.choose is not None or arguments.derive:
        check_has_candidates(estimator, "--derive" if arguments.derive else "--choose")


def choose(model: Any, row: int | None) -> None:
    if row is None:
        return
    check_has_candidates(model, "--choose")
    try:
        model.choose(row)
    except SettingError:
        last = len(model.candidates_) - 1
        raise ValueError(f"--choose {row} is past the last candidate, which is {last}.") from None


def answered(analysis: "Analysis", arguments: Namespace) -> "Analysis":
    """A mistake in these flags is reported beside a search's result, which it must not cost."""
    model, analysis.level = analysis.fitted.model, arguments.level
    try:
        choose(model, arguments.choose)
        if arguments.choose and analysis.validation:
            analysis.warnings.append("The held-out error is for the best row, not for --choose.")
        analysis.derived = derived_quantities(model, arguments.derive, arguments.level)
    except ValueError as error:
        if arguments.formula:
            raise
        analysis.warnings.append(str(error))
    return analysis


def print_derived(model: Any, arguments: Namespace) -> None:
    check_answers(model, "--derive")
    estimates = derived_quantities(model, arguments.derive, arguments.level)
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
