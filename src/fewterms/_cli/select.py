"""`fewterms select`."""

from argparse import Namespace

import numpy as np

from fewterms._cli.analysis import analyse, check_run, deliver
from fewterms._cli.arguments import SELECTORS
from fewterms._cli.outcome import Outcome, build_estimator, forced_columns, read_outcome
from fewterms._model.likelihoods import Binomial, selection_family
from fewterms._model.likelihoods.measurements import Gaussian

_FEW_VALUES = 4

_SETTINGS = ["max_features", "threshold", "n_estimators", "effects", "fdr", "refit"]
_SETTINGS += ["keep", "prune_by", "kappa", "member_size", "generations", "subset_size", "rounds"]


def run(arguments: Namespace) -> None:
    check_run(arguments)
    outcome = read_outcome(arguments)
    dataset = outcome.dataset
    selector = build_estimator(SELECTORS[arguments.method], _SETTINGS, arguments)
    forced = forced_columns(dataset, arguments.always_include)
    selector.set_params(family=_family(outcome, arguments.family), always_include=forced)
    deliver(analyse(selector, outcome, arguments), arguments)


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
