"""The arguments of `fit`, checked against the family. Rows in messages count from 0."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._columns.frames import ordered_categories, plain_table
from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import SettingError
from fewterms._estimators.checks.inputs import TrainingData, check_row_values
from fewterms._model.likelihoods import LIKELIHOODS, Likelihood
from fewterms._model.observations import Observations
from fewterms._model.targets import read_target


class CheckedObservations(NamedTuple):
    data: Observations  # without the rows that count for nothing
    likelihood: Likelihood
    classes: tuple[Any, ...]  # the labels of 0, 1 and so on, if the likelihood has classes
    rows: Ints  # where each of its rows stood in the user's table


def check_observations(
    table: TrainingData,
    family: str,
    sigma: ArrayLike | None = None,
    row_groups: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    order: Sequence[Any] = (),
) -> CheckedObservations:
    """`table` comes from `check_training_data`. With "auto", `y` alone decides the family.

    `order` lists ordered classes from the lowest: see `stated_order`.
    """
    y, likelihood, classes = read_target(table.y, table.weights, family, order)
    check_taken(likelihood, sigma=sigma, exposure=exposure, censored=censored)
    data = Observations(
        table.X,
        y,
        table.weights,
        sigma=check_sigma(sigma, len(y)),
        exposure=check_exposure(exposure, len(y)),
        censored=_check_censored(censored, table.weights),
        row_groups=_check_row_groups(row_groups, len(y)),
    )
    counts = table.weights > 0
    if data.exposure is not None:
        for row in np.flatnonzero(counts & (data.exposure == 0) & (y > 0))[:1]:
            raise SettingError("{exposure} is 0 in row {}, whose count is {:g}.", row, y[row])
        counts &= data.exposure > 0
    data = data if counts.all() else data.take(counts)
    likelihood.check(data)
    return CheckedObservations(data, likelihood, classes, np.flatnonzero(counts))


def stated_order(y: object) -> list[Any]:
    """The categories of an ordered Categorical or an Enum, and otherwise nothing."""
    return ordered_categories(y)


def check_taken(likelihood: Likelihood, **arguments: object) -> None:
    for name, values in arguments.items():
        if values is not None and name not in likelihood.takes:
            takers = ", ".join(kind.name for kind in LIKELIHOODS.values() if name in kind.takes)
            template = "{" + name + "} does not apply to {family} {!r}. It is for: {}."
            raise SettingError(template, likelihood.name, takers)


def check_sigma(sigma: ArrayLike | None, rows: int) -> Floats | None:
    if sigma is None:
        return None
    bars = check_row_values(sigma, rows, "sigma")
    if bars.min() <= 0:
        raise ValueError(f"sigma must be positive, but is {bars.min():g} in row {bars.argmin()}.")
    return bars


def check_exposure(exposure: ArrayLike | None, rows: int) -> Floats | None:
    if exposure is None:
        return None
    sizes = check_row_values(exposure, rows, "exposure")
    if sizes.min() < 0:
        raise SettingError(
            "{exposure} is a time or a size, but is {:g} in row {}.", sizes.min(), sizes.argmin()
        )
    return sizes


def _check_censored(censored: ArrayLike | None, weights: Floats) -> Ints | None:
    """None if every value is exact."""
    if censored is None:
        return None
    sides = check_row_values(censored, len(weights), "censored")
    for row in np.flatnonzero(~np.isin(sides, (-1, 0, 1)))[:1]:
        raise ValueError(
            f"censored is {sides[row]:g} in row {row}. It must be 0 for an exact value, 1 if the "
            "true one is above it, and -1 if below."
        )
    return sides.astype(np.int64) if sides[weights > 0].any() else None


def _check_row_groups(row_groups: ArrayLike | None, rows: int) -> Ints | None:
    if row_groups is None:
        return None
    labels = np.asarray(plain_table(row_groups), dtype=object)
    labels = labels[:, 0] if labels.shape == (rows, 1) else labels
    if labels.shape != (rows,):
        raise ValueError(f"row_groups has shape {labels.shape}, but X has {rows:,} rows.")
    numbers = pd.factorize(labels)[0]
    if numbers.min() < 0:
        raise ValueError(f"row_groups has a missing value in row {numbers.argmin()}.")
    return numbers
