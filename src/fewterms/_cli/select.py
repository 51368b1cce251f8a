"""`fewterms select`."""

from argparse import Namespace

import numpy as np

from fewterms._cli.analysis import analyse, deliver
from fewterms._cli.outcome import Outcome, build_estimator, read_outcome
from fewterms._cli.paths import check_outputs
from fewterms._model.likelihoods import Binomial, selection_family
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._tables.dataset import Dataset
from fewterms._tables.names import find_names

_FEW_VALUES = 4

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
_SETTINGS += ["keep", "prune_by", "kappa", "member_size", "generations", "subset_size"]


def run(arguments: Namespace) -> None:
    check_outputs([arguments.save, arguments.report], [arguments.table])
    outcome = read_outcome(arguments)
    dataset, sample = outcome.dataset, outcome.sample
    selector = build_estimator(_METHODS[arguments.method], _SETTINGS, arguments)
    forced = _forced(dataset, arguments.always_include)
    selector.set_params(family=_family(outcome, arguments.family), always_include=forced)
    deliver(analyse(selector, dataset, sample, arguments, target=outcome.name), arguments)


def _family(outcome: Outcome, named: str | None) -> str:
    """It is settled here, so that every fold has the same one."""
    sample = outcome.sample
    if outcome.is_classes and not sample.classes:
        return Binomial.name
    if named and named != "auto":
        return named
    family = selection_family(sample.target, sample.extras)
    # Named, it would give the classical errors. Among so many values, no fold has only two.
    return "auto" if family == Gaussian.name and len(np.unique(sample.y)) > _FEW_VALUES else family


def _forced(dataset: Dataset, wanted: list[str]) -> list[str] | None:
    statuses = {column.name: column for column in dataset.columns}
    names = find_names(wanted, statuses)
    for name in names:
        if (column := statuses[name]).role != "input":
            raise ValueError(f"--always-include names {name!r}, which is {column.description}.")
    return names or None
