"""A form with its constants fitted. Its errors and bands need no training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, number
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.average import Average
from fewterms._model.curvature import standard_errors
from fewterms._model.form import Form
from fewterms._model.groups.layout import GroupSummary, Spread
from fewterms._model.likelihoods import Likelihood
from fewterms._model.mixed import RandomIntercept
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS, Profile, t_quantiles
from fewterms._model.robust import Scatter
from fewterms._model.separation import Separation


@dataclass(frozen=True, eq=False)
class FittedModel:
    form: Form
    likelihood: Likelihood
    covariance_root: Floats  # [parameter, k]: times its transpose, the parameters' covariance
    freedom: float  # the observations, less the independent parameters
    profile: Profile | None = None
    groups: GroupSummary | None = None
    units: tuple[str, ...] | None = None  # of each parameter, if the columns have units
    freedoms: Floats | None = None  # of each parameter's error, if that is not `freedom`
    between: float = 0.0  # the variance of the groups' random intercepts
    scatter: Scatter | None = None  # if the noise's variance differs between rows
    allows_for: str = ""  # what the errors allow for, as `Sandwich.kind` names it
    is_plain_to_see: bool = False  # found, though its p-value may not show that; not saved
    separation: Separation | None = None
    p_value: float = np.nan  # of the test against the constant

    def quantiles(self, level: Floats | float) -> Floats:
        """`[parameter, ...]`: how many standard errors each one's interval extends to each side."""
        freedoms = self.freedoms
        if freedoms is None:
            freedoms = np.full(len(self.covariance_root), self._usual_freedom)
        return t_quantiles(freedoms, level)

    def quantile(self, level: float, gradient: Floats | None = None) -> float:
        """The same for a combination of the parameters, or for one to which all add alike."""
        return float(t_quantiles(np.array(self.freedom_of(gradient)), level))

    def freedom_of(self, gradient: Floats | None) -> float:
        if self.freedoms is None or not len(self.freedoms):
            return self._usual_freedom
        parts = np.ones(len(self.freedoms)) if gradient is None else gradient * self.standard_errors
        shares = (parts / np.abs(parts).max(initial=1e-300)) ** 2 + 1e-300
        return float(1 / np.average(1 / self.freedoms, weights=shares))

    @property
    def _usual_freedom(self) -> float:
        is_estimated = self.likelihood.has_scale or self.likelihood.overdispersion > 1
        return self.freedom if is_estimated else np.inf

    def parameter_intervals(self, level: float) -> Floats:
        """`[lower or upper, parameter]`."""
        errors, size = self.standard_errors, self.quantiles(level)
        reaches = np.array([errors, errors]) * size
        if self.profile is not None:
            reaches = self.profile.reaches_at(size, self.quantiles(LEVELS), errors)
        return (self.form.parameters + reaches * [[-1], [1]]).clip(*self.form.limits)

    @property
    def flat_directions(self) -> Floats:
        none = np.zeros((len(self.covariance_root), 0))
        return none if self.profile is None else self.profile.flat_directions

    @property
    def effects(self) -> int:
        """Its independent parameters, less one for the level that the constant has too."""
        return self.covariance_root.shape[1] - self.likelihood.has_intercept

    @property
    def spreads(self) -> tuple[Spread, ...]:
        return () if self.groups is None else self.groups.spreads

    @property
    def tree(self) -> Tree:
        """The formula that is printed, and that predicts."""
        return self.form.mean_tree(self.likelihood)

    @cached_property
    def standard_errors(self) -> Floats:
        errors = standard_errors(self.covariance_root)
        errors.flags.writeable = False
        return errors

    def predict(self, X: Floats) -> Floats:
        return numpy_values(self.tree, X)

    def linear(self, X: Floats) -> tuple[Floats, Floats]:
        """Each row's predictor, and its moves `[row, k]` with k independent standard errors."""
        eta, slopes = self.form.linearised(X, self.likelihood)
        if not self.spreads:
            return eta, slopes @ self.covariance_root
        # Only a new group's rows depend on a mean, and such a group lies somewhere around it.
        places = [self.form.parameter_names.index(each.constant) for each in self.spreads]
        sizes = np.where(
            [each.is_relative for each in self.spreads], self.form.parameters[places], 1
        )
        new = slopes[:, places] * sizes * [each.deviation for each in self.spreads]
        return eta, np.column_stack([slopes @ self.covariance_root, new])

    def predictor(self, X: Floats) -> tuple[Floats, Floats]:
        """Each row's predictor, and its variance from doubt about the parameters."""
        eta, directions = self.linear(X)
        return eta, np.sum(directions**2, axis=1)

    @np.errstate(over="ignore")  # A band may have no end.
    def interval(
        self,
        X: Floats,
        level: float,
        sigma: Floats | None,
        exposure: Floats | None = None,
        average: Average | None = None,
        repeats: float = 1.0,
    ) -> tuple[Floats, Floats]:
        """For the mean of so many new rows or, if they are infinite, for the curve itself.

        With the `average` of rival formulas, the band allows for doubt about the form.
        """
        eta, variance = self.predictor(X)
        likelihood = self.likelihood
        if self.freedoms is not None:
            variance *= (
                self.quantile(level) / t_quantiles(np.array(self._usual_freedom), level)
            ) ** 2
        if average is not None:
            variance = variance + average.disagreement(X, eta, self.tree.used_columns)
        eta = eta if exposure is None else eta + np.log(exposure)
        if repeats == np.inf:
            half = t_quantiles(np.array(self._usual_freedom), level) * np.sqrt(variance)
            return likelihood.mean(eta - half), likelihood.mean(eta + half)
        if likelihood.predicts_target:
            variance += self.between
        likelihood = likelihood if repeats == 1 else likelihood.scattered(np.array(1 / repeats))
        if self.scatter is not None:
            likelihood = likelihood.scattered(self.scatter.variances(X, likelihood.mean(eta)))
        return likelihood.interval(eta, variance, level, self.freedom, sigma)

    @np.errstate(all="ignore")
    def survival(
        self, X: Floats, times: Floats, errors: float, strata: Sequence[str] | None = None
    ) -> Floats:
        """`[row, time]`, with the log cumulative hazard raised by so many standard errors."""
        return self.likelihood.survival_at(*self.linear(X), times, errors, strata)

    def offsets(self, eta: Floats, data: Observations) -> Floats | float:
        """The random intercepts of the rows that it was fitted to."""
        if not self.between or data.row_groups is None:
            return 0.0
        return RandomIntercept(self.likelihood, self.between).offsets(eta, data)

    def class_trees(self, *, short: bool = False) -> list[Tree]:
        """The probability of each class, if there are classes."""
        predictor = self.form.predictor_tree(self.likelihood)
        trees = self.likelihood.class_trees(predictor, short=short)
        if self.likelihood.is_binary:
            trees[1] = self.tree
            if self.tree.size == 1:  # A bare share reads better than the logistic of its logit.
                trees[0] = applied("sub", number(1.0), self.tree)
        return trees

    def with_parameters(self, parameters: Floats) -> Self:
        return replace(self, form=self.form.with_parameters(parameters))

    def with_columns(self, columns: Ints) -> Self:
        """The model that reads column `columns[j]` where this one reads column j."""
        form = self.form.with_tree(self.form.tree.with_columns(columns))
        groups = self.groups and self.groups.with_columns(columns)
        scatter, separation = self.scatter, self.separation
        if scatter is not None and scatter.column >= 0:
            scatter = scatter._replace(column=int(columns[scatter.column]))
        if separation is not None:
            separation = separation._replace(
                columns=tuple(columns[list(separation.columns)].tolist())
            )
        return replace(self, form=form, groups=groups, scatter=scatter, separation=separation)
