"""`fewterms select`."""

from argparse import Namespace

import numpy as np

from fewterms._arrays import Floats
from fewterms._cli.analysis import analyse
from fewterms._cli.inputs import load_dataset
from fewterms._cli.outputs import deliver
from fewterms._cli.parser import UsageError
from fewterms._cli.paths import check_outputs
from fewterms._cli.settings import build_estimator, named_likelihood
from fewterms._model.targets import usual_likelihood
from fewterms._tables.dataset import Dataset
from fewterms._tables.names import find_name, find_names
from fewterms._validation.sample import Sample

_METHODS = {
    "ensemble": "EnsembleSelector",
    "pst2e": "PST2ESelector",
    "stability": "StabilitySelector",
    "pga": "PGASelector",
    "bolasso": "BolassoSelector",
    "random-lasso": "RandomLassoSelector",
    "bagged-stepwise": "BaggedStepwiseSelector",
}
_SETTINGS = ["max_features", "threshold", "n_estimators", "effects", "fdr", "refit"]


def run(arguments: Namespace) -> None:
    check_outputs([arguments.save, arguments.report], [arguments.table])
    dataset = load_dataset(arguments)
    # The family is settled here, so that every fold has the same one.
    likelihood = named_likelihood(arguments.family, dataset) or usual_likelihood(dataset.y)
    y, target = dataset.y, dataset.target
    if likelihood.is_binary:
        y, target = _yes_or_no(dataset, likelihood.name, arguments.positive)
    elif arguments.positive:
        raise UsageError("--positive is for a target with two classes.")
    selector = build_estimator(_METHODS[arguments.method], _SETTINGS, arguments)
    forced = _forced(dataset, arguments.always_include)
    selector.set_params(family=likelihood.name, always_include=forced)
    sample = Sample(dataset.X, y, groups=dataset.groups)
    deliver(analyse(selector, dataset, sample, arguments, target=target), arguments)


def _yes_or_no(dataset: Dataset, family: str, positive: str | None) -> tuple[Floats, str]:
    """The target as 1 and 0, and a name for the probability of a 1."""
    classes = {str(value).removesuffix(".0"): value for value in np.unique(dataset.y).tolist()}
    if len(classes) != 2:
        raise ValueError(
            f"--family {family} needs two classes, but {dataset.target!r} has {len(classes):,}."
        )
    label = find_name(positive, classes, "label") if positive else list(classes)[1]
    return (dataset.y == classes[label]).astype(np.float64), f"P({dataset.target} = {label})"


def _forced(dataset: Dataset, wanted: list[str]) -> list[str] | None:
    statuses = {column.name: column for column in dataset.columns}
    names = find_names(wanted, statuses)
    for name in names:
        if (column := statuses[name]).role != "input":
            raise ValueError(f"--always-include names {name!r}, which is {column.description}.")
    return names or None
