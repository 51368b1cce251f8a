"""`fewterms fit`."""

from argparse import Namespace

from sklearn.utils.validation import has_fit_parameter

import fewterms
from fewterms._cli.analysis import analyse
from fewterms._cli.inputs import load_dataset
from fewterms._cli.outputs import deliver
from fewterms._cli.parser import UsageError
from fewterms._cli.paths import check_outputs
from fewterms._cli.settings import build_estimator, named_likelihood
from fewterms._encoding import learn_encoding
from fewterms._tables.dataset import Dataset
from fewterms._tables.names import match_name
from fewterms._validation.sample import Sample

_METHODS = {"symbolic": "SymbolicRegressor", "gpsrm": "GPSRMRegressor"}
_SETTINGS = ["family", "operators", "guesses", "max_size", "criterion", "fitness"]
_SETTINGS += ["population_size", "generations", "n_restarts", "max_time"]


def run(arguments: Namespace) -> None:
    check_outputs([arguments.save, arguments.report], [arguments.table])
    dataset = load_dataset(arguments)
    target = dataset.target
    if dataset.y.dtype == object:
        raise ValueError(
            f"The target {target!r} has two classes, not numbers. 'fewterms select' gives a "
            "formula for their probability."
        )
    estimator = build_estimator(_METHODS[arguments.method], _SETTINGS, arguments)
    named_likelihood(arguments.family, dataset)
    if arguments.sigma and not has_fit_parameter(estimator, "sigma"):
        raise UsageError(f"--sigma does not apply to --method {arguments.method}.")
    if arguments.guesses:
        _check_guesses(arguments.guesses, dataset)
    sample = Sample(dataset.X, dataset.y, dataset.sigma, dataset.groups)
    deliver(analyse(estimator, dataset, sample, arguments, target=target), arguments)


def _check_guesses(guesses: list[str], dataset: Dataset) -> None:
    """A name that was meant as a column must not be fitted as a constant without a word."""
    variables = learn_encoding(dataset.X, list(dataset.X)).names
    statuses = {column.name: column for column in dataset.columns}
    for guess in guesses:
        for name in fewterms.Expression.parse(guess, variables).constants:
            # A constant k may well stand beside a column K.
            meant = match_name(name, statuses) if len(name) > 2 else name
            if column := statuses.get(meant or ""):
                raise ValueError(
                    f"In the guess {guess!r}, {name!r} would be fitted as a constant, but the "
                    f"column {column.name!r} is {column.description}. Spell an input as the table "
                    "does, or give the constant another name."
                )
