"""The rows that are validated, and the fit to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.limits import check_table_size
from fewterms._estimators.base import FormulaEstimator
from fewterms._estimators.checks.inputs import with_strata
from fewterms._estimators.fitted import used_columns
from fewterms._model.observations import Observations
from fewterms._model.residuals import discounted

FEWEST_UNITS = 3  # Rows, or groups of rows, that a model can be fitted on.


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
    sigma_x: pd.DataFrame | None = None  # the error bars of some of its columns
    strata: NDArray[Any] | None = None  # each row's label

    def take(self, rows: Ints | Bools) -> "Sample":
        names = ("y", "sigma", "groups", "exposure", "censored", "strata")
        taken = {name: vars(self)[name][rows] for name in names if vars(self)[name] is not None}
        errors = None if self.sigma_x is None else self.sigma_x.iloc[rows]
        return replace(self, X=self.X.iloc[rows], sigma_x=errors, **taken)

    def by_trial(self, successes: Floats, trials: Floats) -> "Sample":
        """With a row of 1 or 0 for each trial."""
        counts = np.c_[successes, trials - successes].round().astype(np.int64).ravel()
        check_table_size(int(counts.sum()), self.X.shape[1])
        places = np.arange(len(counts)).repeat(counts)
        return replace(self.take(places // 2), y=np.where(places % 2, 0.0, 1.0))

    def observations(self, X: Floats) -> Observations:
        return with_strata(
            Observations(X, self.y, np.ones(len(X)), self.sigma, self.exposure, self.censored),
            self.strata,
        )

    @property
    def target(self) -> NDArray[Any]:
        """As an estimator gets it."""
        return np.take(self.classes, self.y.astype(int)) if self.classes else self.y

    @property
    def extras(self) -> dict[str, Any]:
        """What `fit` is told about each value of the target, by the argument's name."""
        given = {
            "sigma": self.sigma,
            "exposure": self.exposure,
            "censored": self.censored,
            "strata": self.strata,
        }
        return {name: values for name, values in given.items() if values is not None}

    @cached_property
    def scored(self) -> Observations:
        """Without their columns, and with their groups."""
        return replace(self.observations(np.empty((len(self.y), 0))), row_groups=self.groups)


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
    model: FormulaEstimator
    sample: Sample

    @classmethod
    def of(cls, estimator: FormulaEstimator, sample: Sample) -> Self:
        """A copy of the estimator is fitted."""
        # A Categorical tells an ordinal model the order of the classes.
        y = (
            pd.Categorical(sample.target, sample.classes, ordered=True)
            if sample.classes
            else sample.y
        )
        return cls(clone(estimator).fit(sample.X, y, **_fit_arguments(estimator, sample)), sample)

    @cached_property
    def shown(self) -> Sample:
        """For plots: the rows that are whole in the formula's columns. No other column is blank."""
        if self.model._label_columns:
            return self.sample
        X = self.sample.X
        is_whole = X[used_columns(self.model)].notna().all(axis=1).to_numpy(np.bool_)
        filled = replace(self.sample, X=X.fillna(typical_values(X, X.columns[X.isna().any()])))
        return filled.take(is_whole) if FEWEST_UNITS <= is_whole.sum() < len(X) else filled


def _fit_arguments(estimator: FormulaEstimator, sample: Sample) -> dict[str, Any]:
    arguments = sample.extras
    if sample.sigma_x is not None:
        arguments["sigma_x"] = sample.sigma_x.to_dict("list")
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
