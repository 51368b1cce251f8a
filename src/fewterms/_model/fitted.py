"""A form with its constants fitted. Its errors and bands need no training rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.average import Average
from fewterms._model.curvature import Curvature, standard_errors
from fewterms._model.fitting import THOROUGH, Effort, polish
from fewterms._model.form import Form, FormOnRows, anchored
from fewterms._model.groups.layout import GroupSummary, Spread
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS, Profile, profile, quantile
from fewterms._model.residuals import (
    clustered_root,
    discounted,
    intraclass_correlation,
    pearson_residuals,
)


@dataclass(frozen=True, eq=False)
class FittedModel:
    form: Form
    likelihood: Likelihood
    covariance_root: Floats  # [parameter, k]: times its transpose, the parameters' covariance
    freedom: float  # the observations, less the independent parameters
    profile: Profile | None = None
    groups: GroupSummary | None = None
    units: tuple[str, ...] | None = None  # of each parameter, if the columns have units

    @classmethod
    def at(cls, form: Form, data: Observations, likelihood: Likelihood) -> Self:
        """The model with the form's parameters as they are."""
        eta, slopes = FormOnRows(form, data.X, likelihood).at()
        rank = len(Curvature.of_least_squares(slopes, data.relative_weights).eigenvalues)
        freedom = max(data.count - rank, 1.0)
        likelihood = likelihood.calibrated(eta, data, freedom)
        root = Curvature.of(slopes, likelihood.expand(eta, data)).root
        return cls(form, likelihood, root, freedom)

    def at_reference(self, data: Observations) -> Self:
        """Where only ratios matter: 1 at the reference row, with the baseline to match.

        A user's own formula keeps the reference that it was written with.
        """
        form, root = self.form, self.covariance_root
        if self.likelihood.has_intercept:
            return self
        if not form.is_mean:
            form, root = anchored(form, root, data, self.likelihood)
        model = replace(self, form=form, covariance_root=root)
        return replace(model, likelihood=self.likelihood.with_baseline(*model.linear(data.X), data))

    def profiled(self, data: Observations) -> Self:
        """With profile-likelihood intervals. Without, they follow from the standard errors."""
        form, likelihood = self.form, self.likelihood
        rows = FormOnRows(form, data.X, likelihood)
        found = profile(rows, form.parameters, form.limits, data, likelihood, self.freedom)
        return replace(self, profile=found)

    def among_groups(self, data: Observations) -> Self:
        """With errors that allow for `data.row_groups`. Every row there has its full weight."""
        groups = data.row_groups
        if groups is None or self.groups is not None or not self.likelihood.has_intercept:
            return self
        alone = type(self).at(self.form, data, self.likelihood)
        eta, slopes = FormOnRows(self.form, data.X, self.likelihood).at()
        quadratic, rank = alone.likelihood.expand(eta, data), data.count - alone.freedom
        likeness = intraclass_correlation(pearson_residuals(quadratic, data), data.weights, groups)
        freedom = max(float(discounted(data.weights, groups, likeness).sum()) - rank, 1.0)
        root = clustered_root(
            alone.covariance_root, slopes, quadratic.weights * data.weights, groups, likeness
        )
        if self.likelihood.has_scale:
            # The constants absorb more of errors that go together, so residuals understate them.
            absorbed = np.sum(quadratic.weights @ (slopes @ root) ** 2)
            root = root * np.sqrt(alone.freedom / max(data.count - absorbed, 1.0))
        traced = self.profile
        if traced is not None:
            factors = np.nan_to_num(standard_errors(root) / self.standard_errors, nan=1.0)
            levels = quantile(LEVELS, self.likelihood, freedom) / self.quantile(LEVELS)
            traced = traced._replace(reaches=traced.reaches * factors[:, None, None] * levels)
        return replace(alone, covariance_root=root, freedom=freedom, profile=traced)

    def quantile(self, level: Floats | float) -> Floats:
        return quantile(level, self.likelihood, self.freedom)

    def parameter_intervals(self, level: float) -> Floats:
        """`[lower or upper, parameter]`."""
        errors, size = self.standard_errors, float(self.quantile(level))
        reaches = np.array([errors, errors]) * size
        if self.profile is not None:
            reaches = self.profile.reaches_at(size, self.quantile(LEVELS), errors)
        return (self.form.parameters + reaches * [[-1], [1]]).clip(*self.form.limits)

    @property
    def flat_directions(self) -> Floats:
        none = np.zeros((len(self.covariance_root), 0))
        return none if self.profile is None else self.profile.flat_directions

    @property
    def spreads(self) -> tuple[Spread, ...]:
        return () if self.groups is None else self.groups.spreads

    @property
    def tree(self) -> Tree:
        """The formula that is printed, and that predicts."""
        return self.form.mean_tree(self.likelihood)

    @property
    def standard_errors(self) -> Floats:
        return standard_errors(self.covariance_root)

    def predict(self, X: Floats) -> Floats:
        return numpy_values(self.tree, X)

    def linear(self, X: Floats) -> tuple[Floats, Floats]:
        """Each row's predictor, and its moves `[row, k]` with k independent standard errors."""
        eta, slopes = self.form.linearised(X, self.likelihood)
        if not self.spreads:
            return eta, slopes @ self.covariance_root
        # Only a new group's rows depend on a mean, and such a group lies somewhere around it.
        names = self.form.parameter_names
        new = [slopes[:, names.index(each.constant)] * each.deviation for each in self.spreads]
        return eta, np.column_stack([slopes @ self.covariance_root, *new])

    def predictor(self, X: Floats) -> tuple[Floats, Floats]:
        """Each row's predictor, and its variance from doubt about the parameters."""
        eta, directions = self.linear(X)
        return eta, np.sum(directions**2, axis=1)

    def interval(
        self,
        X: Floats,
        level: float,
        sigma: Floats | None,
        exposure: Floats | None = None,
        average: Average | None = None,
    ) -> tuple[Floats, Floats]:
        """With the `average` of rival formulas, the band allows for doubt about the form."""
        eta, variance = self.predictor(X)
        if average is not None:
            variance = variance + average.disagreement(X, eta, self.tree.used_columns)
        eta = eta if exposure is None else eta + np.log(exposure)
        return self.likelihood.interval(eta, variance, level, self.freedom, sigma)

    def with_columns(self, columns: Ints) -> Self:
        """The model that reads column `columns[j]` where this one reads column j."""
        form = self.form.with_tree(self.form.tree.with_columns(columns))
        groups = self.groups and self.groups.with_columns(columns)
        return replace(self, form=form, groups=groups)


def fit(
    form: Form, data: Observations, likelihood: Likelihood, effort: Effort = THOROUGH
) -> FittedModel:
    """Fit the form from the parameters that it holds."""
    return FittedModel.at(polish(form, data, likelihood, effort)[0], data, likelihood).at_reference(
        data
    )
