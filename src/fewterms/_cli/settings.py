"""From the flags to an estimator."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np

import fewterms
from fewterms._cli.parser import UsageError
from fewterms._model.likelihoods import LIKELIHOODS, Likelihood
from fewterms._tables.dataset import Dataset


def named_likelihood(family: str | None, dataset: Dataset) -> Likelihood | None:
    """That of `--family`, if it names one. A value that it rules out gets the file's row number."""
    if family in (None, "auto"):
        return None
    if family not in LIKELIHOODS:
        known = "; ".join(f"{name} for {kind.describes}" for name, kind in LIKELIHOODS.items())
        raise UsageError(f"There is no --family {family!r}. Choose {known}.")
    likelihood, y = LIKELIHOODS[family](), dataset.y
    if not likelihood.has_classes:
        needs = f"--family {family} needs {likelihood.describes}, but {dataset.target!r}"
        if y.dtype == object:
            raise ValueError(f"{needs} holds labels.")
        for row in np.flatnonzero(~likelihood.admits(y))[:1]:
            raise ValueError(f"{needs} is {y[row]:g} in row {dataset.rows[row]}.")
    return likelihood


def build_estimator(kind: str, settings: Iterable[str], arguments: Namespace) -> Any:
    """Of the `settings` that have a flag, one that was not given keeps its default."""
    estimator = getattr(fewterms, kind)(random_state=arguments.seed, n_jobs=arguments.jobs)
    given = {name: value for name in settings if (value := vars(arguments)[name]) is not None}
    for name in sorted(given.keys() - estimator.get_params().keys()):
        raise UsageError(f"{arguments.flags[name]} does not apply to --method {arguments.method}.")
    return estimator.set_params(**given)
