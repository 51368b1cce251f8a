"""`fewterms fit`."""

from argparse import Namespace

from sklearn.utils.validation import has_fit_parameter

from fewterms._cli.analysis import analyse
from fewterms._cli.answers import answered, check_answer_flags
from fewterms._cli.inputs import load_dataset
from fewterms._cli.outputs import deliver
from fewterms._cli.own_formula import check_constants, formula_estimator
from fewterms._cli.parser import UsageError
from fewterms._cli.paths import check_outputs
from fewterms._cli.settings import build_estimator, named_likelihood
from fewterms._validation.sample import Sample

_METHODS = {"symbolic": "SymbolicRegressor", "gpsrm": "GPSRMRegressor"}
_SETTINGS = ["family", "operators", "guesses", "max_size", "criterion", "fitness"]
_SETTINGS += ["population_size", "generations", "n_restarts", "max_time"]
_SETTINGS += ["bounds", "functions"]


def run(arguments: Namespace) -> None:
    check_outputs([arguments.save, arguments.report], [arguments.table])
    dataset = load_dataset(arguments)
    target = dataset.target
    if dataset.y.dtype == object:
        raise ValueError(
            f"The target {target!r} has two classes, not numbers. 'fewterms select' gives a "
            "formula for their probability."
        )
    if arguments.formula:
        estimator = formula_estimator(arguments, dataset)
    else:
        estimator = build_estimator(_METHODS[arguments.method], _SETTINGS, arguments)
    check_answer_flags(estimator, arguments)
    named_likelihood(arguments.family, dataset)
    if arguments.sigma and not has_fit_parameter(estimator, "sigma"):
        raise UsageError(f"--sigma does not apply to --method {arguments.method}.")
    if arguments.guesses:
        check_constants("guess", arguments.guesses, arguments, dataset)
    sample = Sample(dataset.X, dataset.y, dataset.sigma, dataset.groups)
    analysis = analyse(estimator, dataset, sample, arguments, target=target)
    deliver(answered(analysis, arguments), arguments)
