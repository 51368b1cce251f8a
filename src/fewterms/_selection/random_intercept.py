"""A normal intercept for each group of rows, around any family.

Its variance is estimated as Schall (1991) does, which for normal noise gives REML.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import Curvature, Quadratic
from fewterms._model.fitting import Effort, Linear, Optimum, Prior, minimise
from fewterms._model.likelihoods import Likelihood
from fewterms._model.likelihoods.likelihood import contrasts
from fewterms._model.observations import Observations

_MOST_ROUNDS = 60
_STEPS_IN_A_ROUND = 2
_MOST_NEWTON_STEPS = 30
_LONGEST_STEP = 2.0  # of a predictor inside a link
_SETTLED = 1e-8  # a fall in deviance for each group
# The variance between groups, as a multiple of that of a typical group's mean.
_LEAST_RATIO, _GREATEST_RATIO = 1e-4, 1e8


@dataclass(frozen=True, eq=False)
class GroupedQuadratic(Quadratic):
    """What is left of the rows' information once each group's intercept has taken its part."""

    within: Quadratic
    groups: Ints  # of each predictor
    variance: float
    has_intercept: bool

    @property
    def totals(self) -> Floats:
        return np.asarray(np.bincount(self.groups, self.weights), np.float64)

    def shrunk_means(self, slopes: Floats) -> Floats:
        """`[group, parameter]`: how far a group's intercept gives way to each parameter."""
        if not self.has_intercept:
            slopes = self._centred(slopes)
        sums = np.array([np.bincount(self.groups, self.weights * slope) for slope in slopes.T])
        return (sums / (self.totals + 1 / self.variance)).T

    def information(self, slopes: Floats) -> Floats:
        means = self.shrunk_means(slopes)
        within = self.within.information(slopes - means[self.groups])
        return within + (means.T / self.variance) @ means

    def _centred(self, slopes: Floats) -> Floats:
        return contrasts(slopes, self.weights / (1 + self.variance * self.totals)[self.groups])


@dataclass(frozen=True, eq=False)
class RandomIntercept(Likelihood):
    """The family's likelihood at `eta + offsets[groups]`, less the offsets' normal penalty."""

    family: Likelihood
    groups: Ints  # of each predictor
    variance: float
    offsets: Floats

    def constant(self, data: Observations) -> float:
        return self.family.constant(data)

    def contrasts(self, data: Observations) -> Floats:
        return self.family.contrasts(data)

    def shifted(self, eta: Floats) -> Floats:
        return eta + self.offsets[self.groups]

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return self.family.deviances(self.shifted(eta), data)

    def loss(self, eta: Floats, data: Observations) -> float:
        penalty = float(self.offsets @ (self.offsets / self.variance)) / 2
        return self.family.loss(self.shifted(eta), data) + penalty

    def expand(self, eta: Floats, data: Observations) -> GroupedQuadratic:
        within = self.family.expand(self.shifted(eta), data)
        grouping = self.groups, self.variance, self.family.has_intercept
        return GroupedQuadratic(within.scores, within.weights, within, *grouping)

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        """With the offsets at their most probable. The variances stay."""
        fitted, longest = self, np.inf if self.family.has_scale else _LONGEST_STEP
        for _ in range(_MOST_NEWTON_STEPS):
            if not self.family.has_intercept:  # The baseline takes the offsets' mean.
                fitted = replace(fitted, offsets=fitted.offsets - fitted.offsets.mean())
                fitted = replace(fitted, family=self.family.fitted_to(fitted.shifted(eta), data))
            quadratic = fitted.expand(eta, data)
            pull = np.bincount(self.groups, quadratic.scores) - fitted.offsets / self.variance
            step = (pull / (quadratic.totals + 1 / self.variance)).clip(-longest, longest)
            fitted = replace(fitted, offsets=fitted.offsets + step)
            if not step @ pull > _SETTLED * len(step):
                break
        return fitted

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        """For a row of a new group."""
        return self.family.interval(eta, variance + self.variance, level, freedom, sigma)


def fit_mixed(
    slopes: Floats,
    start: Floats,
    data: Observations,
    family: Likelihood,
    effort: Effort,
    prior: Prior | None,
) -> Optimum:
    """Fit the coefficients and the variances in turn. The loss has the offsets integrated out."""
    assert data.row_groups is not None
    count, predictors = data.row_groups.max() + 1, len(slopes) // len(data.y)
    groups = np.concatenate([data.row_groups + count * each for each in range(predictors)])
    family = family.fitted_to(slopes @ start, data)
    variance = data.count / max(family.expand(slopes @ start, data).weights.sum(), 1e-300)
    likelihood = RandomIntercept(family, groups, variance, np.zeros(count * predictors))
    briefly, before = effort._replace(steps=_STEPS_IN_A_ROUND), np.inf
    for _ in range(_MOST_ROUNDS):
        fit = minimise(Linear(slopes), start, data, likelihood, briefly, prior)
        start, likelihood = fit.parameters, _reestimated(fit, data)
        loss = _marginal_loss(fit, data)
        if not abs(loss - before) > effort.gain**0.5 * 10:
            break
        before = loss
    fit = minimise(Linear(slopes), start, data, likelihood, effort, prior)
    return fit._replace(loss=_marginal_loss(fit, data))


def freedoms(fit: Optimum, data: Observations, combinations: Floats) -> Floats:
    """Satterthwaite's, for each combination of parameters: few, if it compares groups."""
    quadratic = _expanded(fit, data)
    root = Curvature.of(fit.slopes, quadratic).root
    between, within = _freedoms(fit, quadratic, root, data)
    moves = combinations / np.abs(combinations).max(axis=1, keepdims=True, initial=1e-300) @ root
    variances = np.maximum(np.sum(moves**2, axis=1), 1e-300)
    pulls = quadratic.shrunk_means(fit.slopes) @ root @ moves.T
    shares = (np.sum(pulls**2, axis=0) / quadratic.variance / variances).clip(0, 1)
    return 1 / (shares**2 / max(between, 1) + (1 - shares) ** 2 / max(within, 1))


def decorrelated(columns: Floats, weights: Floats, groups: Ints, variance: float) -> Floats:
    """Columns by rows whose weighted squares are their information beside random intercepts."""
    totals = np.maximum(np.bincount(groups, weights), 1e-300)
    means = np.array([np.bincount(groups, weights * column) for column in columns]) / totals
    return columns - (means * (1 - (1 + variance * totals) ** -0.5))[:, groups]


def _expanded(fit: Optimum, data: Observations) -> GroupedQuadratic:
    assert isinstance(fit.likelihood, RandomIntercept)
    return fit.likelihood.expand(fit.eta, data)


def _marginal_loss(fit: Optimum, data: Observations) -> float:
    """By Laplace's approximation."""
    quadratic = _expanded(fit, data)
    return fit.loss + float(np.log1p(quadratic.variance * quadratic.totals).sum()) / 2


def _freedoms(
    fit: Optimum, quadratic: GroupedQuadratic, root: Floats, data: Observations
) -> tuple[float, float]:
    """Those that the offsets use, and those that are left within groups."""
    ratios = quadratic.variance * quadratic.totals
    taken = np.sum((quadratic.shrunk_means(fit.slopes) @ root) ** 2) / quadratic.variance
    between = max(float(np.sum(ratios / (1 + ratios)) - taken), 1e-9)
    return between, max(data.count - root.shape[1] - between, 1e-9)


def _reestimated(fit: Optimum, data: Observations) -> RandomIntercept:
    assert isinstance(fit.likelihood, RandomIntercept)
    old, quadratic = fit.likelihood, _expanded(fit, data)
    between, within = _freedoms(fit, quadratic, Curvature.of(fit.slopes, quadratic).root, data)
    variance = float(old.offsets @ old.offsets) / between
    family = old.family.calibrated(old.shifted(fit.eta), data, within)
    typical = family.expand(old.shifted(fit.eta), data).weights.sum() / len(old.offsets)
    if not 0 < variance * typical < _GREATEST_RATIO:  # A group's rows repeat one another.
        family, typical = old.family, quadratic.totals.mean()
    variance = max(variance, _LEAST_RATIO / max(typical, 1e-300))
    return replace(old, family=family, variance=variance)
