"""The rows that are validated, and the fit to a table with blanks, groups or censored values.

Dropping every row that has a blank can cost most of a wide table, and filling blanks in would put
invented numbers into the model. So blanks are filled only to find out which columns matter. Rows
with a blank in one of those are then dropped, and the fit is repeated.
"""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._diagnostics.formulas import near_duplicates
from fewterms._estimators.fitted import stopped, used_columns
from fewterms._model.observations import Observations
from fewterms._model.residuals import discounted

FEWEST_UNITS = 3  # Rows, or groups of rows, that a model can be fitted on.

_MOST_PASSES = 3
_AFFORDABLE_LOSS = 0.1  # Up to this share of the rows, dropping them all is simpler.
_GREATEST_LOSS = 0.5


@dataclass(frozen=True)
class Sample:
    """`X` may have blanks. A yes/no target is 1 or 0, and `groups` count from 0.

    Three or more classes count from 0 too, and `classes` holds their labels.
    """

    X: pd.DataFrame
    y: Floats
    sigma: Floats | None = None
    groups: Ints | None = None
    exposure: Floats | None = None
    censored: Ints | None = None
    classes: tuple[Any, ...] = ()

    def take(self, rows: Ints | Bools) -> "Sample":
        names = ("y", "sigma", "groups", "exposure", "censored")
        taken = {name: vars(self)[name][rows] for name in names if vars(self)[name] is not None}
        return replace(self, X=self.X.iloc[rows], **taken)

    def observations(self, X: Floats, y: Floats | None = None) -> Observations:
        y = self.y if y is None else y
        return Observations(X, y, np.ones(len(y)), self.sigma, self.exposure, self.censored)

    @property
    def target(self) -> NDArray[Any]:
        """As an estimator gets it."""
        return np.take(self.classes, self.y.astype(int)) if self.classes else self.y

    @property
    def extras(self) -> dict[str, Any]:
        """What `fit` is told about each value of the target, by the argument's name."""
        given = {"sigma": self.sigma, "exposure": self.exposure, "censored": self.censored}
        return {name: values for name, values in given.items() if values is not None}

    @property
    def sides(self) -> Ints:
        return np.zeros(len(self.y), np.int64) if self.censored is None else self.censored

    @property
    def horizon(self) -> float:
        """For times to an event: a round time by which about half of the events had happened."""
        median = float(np.median(self.y[self.sides == 0]))
        return min(float(f"{median:.2g}"), float(self.y.max()))

    @property
    def precision(self) -> Floats:
        """How much each row's squared error counts, with a mean of 1."""
        if self.sigma is None:
            return np.ones(len(self.y))
        weights = (self.sigma.min() / self.sigma) ** 2
        return weights / weights.mean()


def typical_values(X: pd.DataFrame, names: pd.Index) -> dict[str, object]:
    """The named columns' medians, or commonest labels: what stands in for a blank."""
    typical: dict[str, object] = {}
    for name in names:
        known = X[name].dropna()
        if X[name].dtype.kind == "f":
            typical[name] = known.median() if len(known) else 0.0
        else:
            typical[name] = known.mode().iloc[0] if len(known) else ""
    return typical


@dataclass(frozen=True)
class Fitted:
    model: Any
    kept: Bools  # The rows of the given sample that the model was fitted on.
    sample: Sample  # Those rows, as the model saw them.
    filled: dict[str, int]  # How many blanks were filled in each column.
    dropped_for: tuple[str, ...]  # The columns whose blanks cost the other rows.


def fit_around_blanks(estimator: Any, sample: Sample) -> Fitted:
    """Fit a copy of the estimator. The passes share its time limit."""
    blank = sample.X.isna()
    if blank.any(axis=1).mean() <= _AFFORDABLE_LOSS:
        return _fit(estimator, sample, tuple(blank.columns[blank.any()]))
    if seconds := estimator.get_params().get("max_time"):
        estimator = clone(estimator).set_params(max_time=seconds / _MOST_PASSES)
    fitted = _fit(estimator, sample, ())
    for _ in range(_MOST_PASSES - 1):
        # A spare sensor that kept its filled-in values would lose to the one that was picked first.
        used = used_columns(fitted.model)
        contenders = dict.fromkeys([*used, *_duplicates(sample.X, used)])
        tainted = [name for name in contenders if name in fitted.filled]
        drop_for = (*fitted.dropped_for, *tainted)
        too_costly = blank[list(drop_for)].any(axis=1).mean() > _GREATEST_LOSS
        if not tainted or too_costly or stopped(fitted.model) == "interrupt":
            break
        fitted = _fit(estimator, sample, drop_for)
    return fitted


def _duplicates(X: pd.DataFrame, names: list[str]) -> list[str]:
    numbers = X.select_dtypes("number")
    alike = near_duplicates(
        numbers.to_numpy(np.float64), np.flatnonzero(numbers.columns.isin(names))
    )
    return numbers.columns[list(chain(*alike.values()))].tolist()


def _fit(estimator: Any, sample: Sample, drop_for: tuple[str, ...]) -> Fitted:
    kept = sample.X[list(drop_for)].notna().all(axis=1).to_numpy(np.bool_)
    sample = sample if kept.all() else sample.take(kept)
    blanks: pd.Series = sample.X.isna().sum()
    blanks = blanks[blanks > 0]
    if len(blanks):
        sample = replace(sample, X=sample.X.fillna(typical_values(sample.X, blanks.index)))
    # A Categorical tells an ordinal model the order of the classes.
    y = pd.Categorical(sample.target, sample.classes, ordered=True) if sample.classes else sample.y
    model = clone(estimator).fit(sample.X, y, **_fit_arguments(estimator, sample))
    return Fitted(model, kept, sample, blanks.to_dict(), drop_for)


def _fit_arguments(estimator: Any, sample: Sample) -> dict[str, Any]:
    arguments = sample.extras
    if sample.groups is None:
        return arguments
    groups, ones = pd.factorize(sample.groups)[0], np.ones(len(sample.y))
    if (count := groups.max() + 1) < FEWEST_UNITS:
        raise ValueError(f"--groups needs at least {FEWEST_UNITS} groups, and has {count}.")
    if has_fit_parameter(estimator, "row_groups"):
        arguments["row_groups"] = groups
    elif has_fit_parameter(estimator, "sample_weight"):
        # Five near-copies of a row are not five times the evidence.
        arguments["sample_weight"] = discounted(ones, groups, sample.y)
    return arguments
