"""Fitting the groups' constants as draws from one normal distribution each.

The fit alternates, as Lindstrom and Bates's does, between the constants at given spreads and the
spreads of the linearised model, by restricted likelihood. A flat prior on each spread, with its
mode taken on the log scale, keeps it from zero (Chung and others).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import helmert
from scipy.special import chdtrc, fdtrc, stdtrit

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Curvature
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import THOROUGH, Effort, Optimum, minimise
from fewterms._model.groups.layout import (
    FEWEST_POOLED,
    GroupedForm,
    GroupsOnRows,
    GroupSummary,
    Spread,
)
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS, Profile, profile

_ROUND = Effort(8, 1e-6)
_MOST_ROUNDS, _SPREAD_UPDATES = 25, 4
_SETTLED = 0.01  # the change in a spread's logarithm, or in the deviance of a row
_WIDEST = 1e3  # times the first spread, for a constant that the rows say nothing about
_RIDGE = 1e-12


class PoolingPrior(NamedTuple):
    """Each group's constant is normal around the mean of all."""

    precisions: Floats  # a matrix

    @classmethod
    def of(cls, grouped: GroupedForm, spreads: Mapping[str, float]) -> Self:
        precisions = np.zeros((len(grouped.origins),) * 2)
        for name in spreads.keys() & grouped.by.keys():
            places = grouped.places[name]
            centring = np.eye(len(places)) - 1 / len(places)
            precisions[np.ix_(places, places)] = centring / np.square(spreads[name])
        return cls(precisions)

    def loss(self, fit: Optimum, data: Observations) -> float:
        return float(self._centred(fit) @ self.gradient(fit, data) / 2)

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        return self.precisions @ self._centred(fit)

    def _centred(self, fit: Optimum) -> Floats:
        """Less the first of each block, so that a large mean costs no digits."""
        return fit.parameters - fit.parameters[(self.precisions != 0).argmax(axis=1)]


@dataclass(frozen=True, eq=False)
class PooledFit:
    grouped: GroupedForm
    data: Observations
    optimum: Optimum
    spreads: dict[str, float]  # of the constants that are pooled
    freedom: float

    @property
    def count(self) -> int:
        """The parameters that `loss` was minimised over: a pooled constant has two."""
        return sum(
            2 if name in self.spreads else len(at) for name, at in self.grouped.places.items()
        )

    @property
    def loss(self) -> float:
        """Minus the log evidence, with the pooled groups' constants integrated out (Laplace).

        It compares with the loss of a form that has no groups, once `count` is charged for.
        """
        fit, data = self.optimum, self.data
        if not self.spreads or fit.loss == np.inf:
            return fit.likelihood.fitted_to(fit.eta, data).loss(fit.eta, data)
        contrasts = np.hstack(
            [
                fit.slopes[:, places] @ helmert(len(places)).T * self.spreads[name]
                for name, places in self.grouped.places.items()
                if name in self.spreads
            ]
        )
        information = fit.likelihood.expand(fit.eta, data).information(contrasts)
        return fit.loss + np.linalg.slogdet(np.eye(len(information)) + information)[1] / 2

    @np.errstate(all="ignore")
    def p_value(self, name: str) -> float:
        """Of the test that one value serves all groups: the extra sum of squares, or deviance."""
        fit, data, grouped = self.optimum, self.data, self.grouped
        shared, places = grouped.sharing(name), grouped.places[name]
        start = np.delete(fit.parameters, places[1:])
        start[places[0]] = np.median(fit.parameters[places])
        null = _minimised(shared, start, data, fit.likelihood, self.spreads, Effort(30, 1e-6))
        # Against it stands the fit with this constant free in each group, to first order.
        prior = PoolingPrior.of(grouped, {k: v for k, v in self.spreads.items() if k != name})
        quadratic = fit.likelihood.expand(fit.eta, data)
        root = Curvature.of(fit.slopes, quadratic, prior.precisions).root
        pull = (quadratic.scores @ fit.slopes - prior.gradient(fit, data)) @ root
        free_loss = fit.likelihood.loss(fit.eta, data) + prior.loss(fit, data) - pull @ pull / 2
        statistic, extra = max(float(2 * (null.loss - free_loss)), 0.0), len(places) - 1
        if not fit.likelihood.has_scale:
            return float(chdtrc(extra, statistic))
        left = data.count - root.shape[1] + np.sum(root * (prior.precisions @ root))
        misses = quadratic.scores / quadratic.weights - fit.slopes @ (root @ pull)
        noise = np.nansum(quadratic.weights * misses**2) / left
        return (
            float(fdtrc(extra, left, statistic / extra / max(noise, _RIDGE)))
            if left > 0.5
            else np.nan
        )

    def model(self, *, traces: bool = True) -> FittedModel:
        """Written out, with tests and intervals. These follow the profile only if it `traces`."""
        fit, data, grouped = self.optimum, self.data, self.grouped
        prior, likelihood = PoolingPrior.of(grouped, self.spreads), fit.likelihood
        rows = GroupsOnRows(grouped, data.X, likelihood)
        # A pooled constant's prior keeps its profile near a parabola.
        pooled = [grouped.places[name] for name in self.spreads]
        straight = np.concatenate([[], *pooled]) if traces else np.arange(len(fit.parameters))
        traced = profile(
            rows, fit.parameters, grouped.limits, data, likelihood, self.freedom, prior, straight
        )
        root = Curvature.of(fit.slopes, likelihood.expand(fit.eta, data), prior.precisions).root
        root = np.pad(root, [(0, 0), (0, len(grouped.by))])
        spreads, roots, reaches, flats = [], {}, {}, {}
        for number, (name, grouping) in enumerate(grouped.by.items(), start=1):
            places = grouped.places[name]
            deviation = self.spreads.get(name, float(np.std(fit.parameters[places], ddof=1)))
            spreads.append(
                Spread(name, grouping.column, deviation, self.p_value(name), name in self.spreads)
            )
            # The mean of all possible groups is less certain than the mean of these.
            roots[name] = root[places].mean(axis=0)
            roots[name][-number] = deviation / np.sqrt(len(places))
            sizes = stdtrit(len(places) - 1, (1 + LEVELS) / 2) * np.linalg.norm(roots[name])
            flats[name] = traced.flat_directions[places].mean(axis=0)
            reaches[name] = np.tile(sizes + (np.inf if flats[name].any() else 0.0), (2, 1))
        return FittedModel(
            grouped.written_out(fit.parameters),
            likelihood,
            grouped.with_means(root, roots),
            self.freedom,
            Profile(
                grouped.with_means(traced.reaches, reaches),
                grouped.with_means(traced.flat_directions, flats),
            ),
            GroupSummary(
                replace(grouped.form.with_parameters(grouped.means(fit.parameters)), bounds=None),
                tuple(spreads),
            ),
        )


@np.errstate(all="ignore")
def fit_pooled(
    grouped: GroupedForm,
    data: Observations,
    likelihood: Likelihood,
    start: Floats | None = None,
    rounds: int = _MOST_ROUNDS,
) -> PooledFit:
    """From `start`, or else with every group at the form's own parameters."""
    start = grouped.form.parameters[grouped.origins] if start is None else start
    rows = GroupsOnRows(grouped, data.X, likelihood)
    fit = minimise(rows, start, data, likelihood, Effort(0, 0.0))
    if fit.loss == np.inf:
        return PooledFit(grouped, data, fit, {}, 1.0)
    likelihood, spreads = fit.likelihood, _first_spreads(grouped, fit, data)
    widest = {name: _WIDEST * spread for name, spread in spreads.items()}
    for _ in range(rounds):
        fit = _minimised(grouped, fit.parameters, data, likelihood, spreads, _ROUND)
        before, (spreads, used) = spreads, _updated(grouped, fit, data, spreads, widest)
        freedom = max(data.count - used, 1.0)
        likelihood = likelihood.calibrated(fit.eta, data, freedom)
        old, new = (
            each.expand(fit.eta, data).weights.sum() for each in (fit.likelihood, likelihood)
        )
        changes = np.log([new / old, *(spreads[name] / before[name] for name in spreads)])
        if not np.abs(changes).max() > _SETTLED:
            break
    effort = _ROUND if spreads else THOROUGH
    fit = _minimised(grouped, fit.parameters, data, likelihood, spreads, effort)
    likelihood = likelihood.calibrated(fit.eta, data, freedom)
    fit = _minimised(grouped, fit.parameters, data, likelihood, spreads, Effort(0, 0.0))
    return PooledFit(grouped, data, fit, spreads, freedom)


def _minimised(
    grouped: GroupedForm,
    start: Floats,
    data: Observations,
    likelihood: Likelihood,
    spreads: Mapping[str, float],
    effort: Effort,
) -> Optimum:
    rows, prior = GroupsOnRows(grouped, data.X, likelihood), PoolingPrior.of(grouped, spreads)
    limits = grouped.limits if grouped.form.bounds else None
    return minimise(
        rows, start, data, likelihood, effort, prior, limits=limits, holds_likelihood=True
    )


def _first_spreads(grouped: GroupedForm, fit: Optimum, data: Observations) -> dict[str, float]:
    """Wide enough to account for all the scatter, or for the start's own."""
    weights, spreads = fit.likelihood.expand(fit.eta, data).weights, {}
    for name in grouped.by:
        places = grouped.places[name]
        information = weights @ fit.slopes[:, places].sum(axis=1) ** 2 / data.count
        if len(places) >= FEWEST_POOLED:
            alone = information**-0.5 if 0 < information < np.inf else 1.0
            spreads[name] = float(max(alone, fit.parameters[places].std()))
    return spreads


def _updated(
    grouped: GroupedForm,
    fit: Optimum,
    data: Observations,
    spreads: dict[str, float],
    widest: Mapping[str, float],
) -> tuple[dict[str, float], float]:
    """Better spreads by MacKay's iteration, and the effective number of parameters."""
    quadratic, spreads = fit.likelihood.expand(fit.eta, data), dict(spreads)
    information, ascent = quadratic.information(fit.slopes), quadratic.scores @ fit.slopes
    for _ in range(_SPREAD_UPDATES if spreads else 1):
        prior = PoolingPrior.of(grouped, spreads)
        total = information + prior.precisions
        norms = np.sqrt(np.where(total.diagonal() > 0, total.diagonal(), 1.0))
        scales = np.outer(norms, norms)
        covariance = np.linalg.inv(total / scales + _RIDGE * np.eye(len(norms))) / scales
        moved = fit.parameters + covariance @ (ascent - prior.gradient(fit, data))
        moved = moved.clip(*grouped.limits)
        from_prior = np.sum(covariance * prior.precisions, axis=1)
        for name, spread in spreads.items():
            places = grouped.places[name]
            determined = max(len(places) - 1 - from_prior[places].sum(), _RIDGE)
            variance = (len(places) * moved[places].var() + np.square(spread)) / determined
            spreads[name] = float(np.fmin(np.sqrt(variance), widest[name]))
    return spreads, float(np.sum(covariance * information))
