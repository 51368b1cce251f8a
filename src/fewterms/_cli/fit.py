"""`fewterms fit`."""

from argparse import Namespace
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from fewterms._cli.analysis import analyse, check_run, deliver
from fewterms._cli.answers import check_answer_flags
from fewterms._cli.outcome import Outcome, build_estimator, forced_columns, read_outcome
from fewterms._cli.own_formula import (
    check_constants,
    formula_estimator,
    resolve_names,
    resolve_units,
)
from fewterms._cli.parser import UsageError
from fewterms._model.likelihoods.classes import Binomial
from fewterms._model.likelihoods.ordinal import Ordinal

_METHODS = {"symbolic": "SymbolicRegressor", "gpsrm": "GPSRMRegressor"}
_SETTINGS = ["operators", "guesses", "max_size", "criterion", "fitness"]
_SETTINGS += ["population_size", "generations", "n_restarts", "max_time"]
_SETTINGS += ["bounds", "functions", "monotonic_cst", "target_range", "by", "template"]
_SETTINGS += ["units", "target_units", "pool", "weighting", "always_include"]


def run(arguments: Namespace) -> None:
    check_run(arguments)
    outcome = read_outcome(arguments)
    dataset, sample = outcome.dataset, outcome.sample
    resolve_names(arguments, dataset)
    arguments.always_include = forced_columns(dataset, arguments.always_include)
    dataset = resolve_units(arguments, dataset)
    if arguments.formula:
        estimator = formula_estimator(arguments, dataset, _formula_family(outcome, arguments))
    elif outcome.is_classes:
        estimator = _classifier(outcome, arguments)
    else:
        estimator = build_estimator(_METHODS[arguments.method], ["family", *_SETTINGS], arguments)
    check_answer_flags(estimator, arguments)
    for name in sample.extras:
        if not has_fit_parameter(estimator, name):
            flag = "--event" if name == "censored" else f"--{name}"
            what = "classes" if outcome.is_classes else f"--method {arguments.method}"
            raise UsageError(f"{flag} does not apply to {what}.")
    if arguments.guesses:
        check_constants("guess", arguments.guesses, arguments, dataset)
    if arguments.template:
        check_constants("template", [arguments.template], arguments, dataset)
    if sample.sigma_x is not None and not has_fit_parameter(estimator, "sigma_x"):
        raise UsageError("--sigma-x is for measurements, and not for --method gpsrm.")
    deliver(analyse(estimator, outcome._replace(dataset=dataset), arguments), arguments)


def _formula_family(outcome: Outcome, arguments: Namespace) -> str:
    if not outcome.is_classes:
        return arguments.family or "auto"
    if outcome.sample.classes and not outcome.is_ordered:
        raise UsageError(
            f"{outcome.dataset.target!r} holds classes without an order, which no one --formula "
            "gives. If they are grades, list them with --order."
        )
    return Ordinal.name if outcome.sample.classes else Binomial.name


def _classifier(outcome: Outcome, arguments: Namespace) -> Any:
    holds = f"{outcome.dataset.target!r} holds classes"
    if arguments.method != "symbolic":
        raise UsageError(f"{holds}, which --method {arguments.method} does not take.")
    has_splits = outcome.sample.classes and not outcome.is_ordered
    if has_splits and (arguments.derive or arguments.choose is not None):
        raise UsageError(f"{holds} with a formula for each split: --derive and --choose need one.")
    if arguments.units is not None:
        raise UsageError(f"{holds}, which have no units.")
    for name in ("target_range", "template"):
        if vars(arguments)[name]:
            raise UsageError(f"{holds}, which {arguments.flags[name]} does not take.")
    estimator = build_estimator("SymbolicClassifier", _SETTINGS, arguments)
    return estimator.set_params(ordered=outcome.is_ordered and list(outcome.sample.classes))
