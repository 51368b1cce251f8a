"""From the flags and the target's cells to the kind of outcome, and to an estimator."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fewterms
from fewterms._cli.answers import find_label
from fewterms._cli.inputs import load_dataset
from fewterms._cli.parser import UsageError
from fewterms._common.limits import MAX_CLASSES, check_table_size
from fewterms._common.wording import first_few
from fewterms._model.likelihoods import LIKELIHOODS, OF_NUMBERS, Binomial, Cox, Likelihood, Ordinal
from fewterms._tables.dataset import Dataset
from fewterms._tables.names import find_name, find_names
from fewterms._validation.procedure import Sample

_CLASS_FAMILIES = LIKELIHOODS.keys() - OF_NUMBERS
_MOST_CODES, _LEAST_ROWS_A_CODE = 10, 3


def named_likelihood(family: str | None, dataset: Dataset) -> Likelihood | None:
    """That of `--family`, if it names one. A value that it rules out gets the file's row number."""
    if family in (None, "auto"):
        return None
    if family not in LIKELIHOODS:
        known = "; ".join(f"{name} for {kind.describes}" for name, kind in LIKELIHOODS.items())
        raise UsageError(f"There is no --family {family!r}. Choose {known}.")
    likelihood, y = LIKELIHOODS[family](), dataset.y
    if family in OF_NUMBERS:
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


class Outcome(NamedTuple):
    dataset: Dataset
    sample: Sample
    name: str  # What the formula gives: "yield", "P(relapse = yes)" or "claims per years".
    is_classes: bool = False
    is_ordered: bool = False  # For three classes or more; `sample.classes` then rise.


def read_outcome(arguments: Namespace) -> Outcome:
    """`--event` and `--order` also settle `arguments.family`, unless it is given."""
    if arguments.family in (None, "auto") and arguments.method != "gpsrm":
        implied = Cox.name if arguments.event else Ordinal.name if arguments.order else None
        arguments.family = implied or arguments.family
    family, named = arguments.family, LIKELIHOODS.get(arguments.family)
    limits = "censored" in named.takes if named else not arguments.exposure
    dataset = load_dataset(arguments, limits=limits and arguments.method != "gpsrm", classes=True)
    if arguments.trials:
        return _successes(dataset, arguments)
    sample = _sample(dataset, arguments)
    is_open = family in (None, "auto")
    is_plain = is_open and not (sample.extras or arguments.formula or arguments.method == "gpsrm")
    has_two = is_plain and len(pd.unique(dataset.y)) == 2
    if family in _CLASS_FAMILIES or has_two or (is_open and dataset.y.dtype == object):
        return _classes(dataset, sample, arguments)
    named_likelihood(family, dataset)
    if arguments.positive or arguments.order:
        flag = "--positive" if arguments.positive else "--order"
        raise UsageError(f"{flag} is for a target that holds classes.")
    if arguments.event and named and "censored" not in named.takes:
        raise UsageError(f"--event does not apply to --family {family}.")
    if is_plain:
        dataset = replace(dataset, notes=(*_on_codes(dataset), *dataset.notes))
    per = [f" per {column.name}" for column in dataset.columns if column.role == "exposure"]
    return Outcome(dataset, sample, (named and named.gives) or dataset.target + "".join(per))


def _sample(dataset: Dataset, arguments: Namespace) -> Sample:
    X = dataset.X.set_axis(dataset.rows)  # Notes name a row by its index.
    errors = {
        find_name(k, X.columns): dataset.carried[v] for k, v in (arguments.sigma_x or {}).items()
    }
    extras = dataset.sigma, dataset.groups, dataset.exposure, dataset.censored
    return Sample(
        X,
        dataset.y,
        *extras,
        sigma_x=pd.DataFrame(errors) if errors else None,
        strata=dataset.strata,
    )


def _successes(dataset: Dataset, arguments: Namespace) -> Outcome:
    """Each trial becomes a row with a yes or a no."""
    if arguments.family not in (None, "auto", Binomial.name) or arguments.positive:
        raise UsageError("--trials is for a count of successes, in the binomial family.")
    yes, totals = dataset.y, dataset.carried[arguments.trials]
    if yes.dtype == object or np.any(np.r_[yes, totals] % 1):
        raise ValueError(f"With --trials, {dataset.target!r} and its totals must be whole numbers.")
    for at in np.flatnonzero((yes < 0) | (yes > totals))[:1]:
        raise ValueError(
            f"Row {dataset.rows[at]} has {yes[at]:g} successes in {totals[at]:g} trials."
        )
    check_table_size(int(totals.sum()), dataset.X.shape[1])
    counts = np.c_[yes, totals - yes].astype(np.int64).ravel()
    note = f"Each of the {counts.sum():,} trials in the {len(yes):,} rows is counted as a row."
    dataset = dataset.take(np.arange(len(yes)).repeat(2).repeat(counts))
    dataset = replace(
        dataset, y=np.tile([1.0, 0.0], len(yes)).repeat(counts), notes=(note, *dataset.notes)
    )
    return Outcome(dataset, _sample(dataset, arguments), f"P({dataset.target})", is_classes=True)


def _classes(dataset: Dataset, sample: Sample, arguments: Namespace) -> Outcome:
    target, is_ordered = dataset.target, arguments.family == Ordinal.name
    if (count := len(pd.unique(dataset.y))) > MAX_CLASSES:
        raise ValueError(
            f"The target {target!r} has {count:,} different labels, such as {dataset.y[0]!r}. It "
            f"must hold numbers, or at most {MAX_CLASSES} classes."
        )
    labels = [_plain(label) for label in np.unique(dataset.y).tolist()]
    if count == 1:
        raise ValueError(f"{target!r} has only one class, {labels[0]!r}: nothing to tell apart.")
    if count > 2 and (arguments.positive or arguments.family == Binomial.name):
        flag = "--positive" if arguments.positive else f"--family {Binomial.name}"
        raise ValueError(f"{flag} needs two classes, but {target!r} has {count}.")
    if arguments.order and not is_ordered:
        raise UsageError(f"--order does not apply to --family {arguments.family}.")
    if is_ordered:
        labels = _in_order(labels, arguments.order, target)
    if count == 2:
        yes = find_label(arguments.positive, labels) if arguments.positive else labels[1]
        arguments.positive = str(yes)
        sample = replace(sample, y=(dataset.y == yes).astype(np.float64))
        return Outcome(dataset, sample, f"P({target} = {yes})", is_classes=True)
    numbers = pd.Index(labels).get_indexer(pd.Index(dataset.y)).astype(np.float64)
    if not all(isinstance(label, str | int) for label in labels):
        labels = list(map(str, labels))  # Fractions are measurements to scikit-learn.
    sample = replace(sample, y=numbers, classes=tuple(labels))
    return Outcome(dataset, sample, target, is_classes=True, is_ordered=is_ordered)


def _plain(label: Any) -> Any:
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _in_order(labels: list[Any], wanted: list[str], target: str) -> list[Any]:
    written = {str(label): label for label in labels}
    if not wanted and not isinstance(labels[0], str):
        return labels
    names = find_names(wanted, written)
    if missing := [repr(name) for name in written if name not in names]:
        raise UsageError(
            f"List the classes of {target!r} from the lowest, with --order. It lacks "
            f"{first_few(missing)}."
        )
    return [written[name] for name in dict.fromkeys(names)]


def _on_codes(dataset: Dataset) -> list[str]:
    codes = np.unique(dataset.y)
    are_few = 2 < len(codes) <= min(_MOST_CODES, len(dataset.y) / _LEAST_ROWS_A_CODE)
    if not are_few or (codes % 1).any():
        return []
    return [
        f"{dataset.target!r} has only {len(codes)} whole-number values, and was fitted as a "
        "measurement. If they are codes for classes, use --family multinomial, or --family "
        "ordinal for grades; if they are counts, --family poisson."
    ]


def forced_columns(dataset: Dataset, wanted: list[str]) -> list[str] | None:
    statuses = {column.name: column for column in dataset.columns}
    names = find_names(wanted, statuses)
    for name in names:
        if (column := statuses[name]).role != "input":
            raise ValueError(f"--always-include names {name!r}, which is {column.description}.")
    return names or None
