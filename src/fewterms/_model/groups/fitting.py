"""Fitting constants that differ between groups: each by itself, or pooled.

The groups' own constants are eliminated block by block, so `minimise` sees only the shared ones
and the cost is linear in the groups. Pooled constants are normal around their mean, which is a
penalty. Their spreads are those of the linearised model by restricted likelihood, as in Lindstrom
and Bates's method.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._kernels.trees.operators import VARIABLE
from fewterms._model.curvature import Curvature, Quadratic, weighted_gram
from fewterms._model.fitting import FINAL, Effort, Optimum, minimise
from fewterms._model.groups.elimination import GroupedQuadratic
from fewterms._model.groups.layout import GroupedForm
from fewterms._model.likelihoods.likelihood import Likelihood, Wrapper
from fewterms._model.mixed import with_groups
from fewterms._model.observations import Observations

_ROUND = Effort(8, 1e-7, is_precise=True)
_REFIT = Effort(30, 1e-7)
_MOST_ROUNDS, _SPREAD_UPDATES = 40, 6
_SETTLED = 0.002  # the change in the noise's logarithm, or in a spread's degrees of freedom
_RANGE = 1e4  # to either side of the first spread
_BLOCKS = Effort(30, 1e-9)
# For a fit that is only compared.
_ROUGH_ROUND = Effort(3, 1e-4)
_ROUGH_BLOCKS = Effort(4, 1e-3)
_ROUGH_ROUNDS = 3
_ROUGHLY_SETTLED = 0.2
_LEAST_DAMPING, _LARGEST_DAMPING = 1e-5, 1e6
_ABSORBED = 1e-10  # of a shared constant's slopes: with less left, the groups' own make up for it


@dataclass(frozen=True, eq=False)
class _PenalisedQuadratic(Quadratic):
    within: Quadratic

    def information(self, slopes: Floats) -> Floats:
        rows = len(self.within.weights)
        penalty = weighted_gram(slopes[rows:], self.weights[rows:])
        return self.within.information(slopes[:rows]) + penalty


@dataclass(frozen=True, eq=False)
class Penalised(Wrapper):
    """For a predictor that is followed by coordinates, each with a normal prior around zero."""

    precisions: Floats

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        return replace(self, family=self.family.fitted_to(eta[: len(data.y)], data))

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return self.family.deviances(eta[: len(data.y)], data)

    def loss(self, eta: Floats, data: Observations) -> float:
        rows, coordinates = np.split(eta, [len(data.y)])
        total = self.family.loss(rows, data) + (self.precisions * coordinates) @ coordinates / 2
        return float(total) if np.isfinite(total) else np.inf

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        rows, coordinates = np.split(eta, [len(data.y)])
        within = self.family.expand(rows, data)
        scores = np.r_[within.scores, -self.precisions * coordinates]
        return _PenalisedQuadratic(scores, np.r_[within.weights, self.precisions], within)


class Coordinates:
    """A grouped form on some rows. A coordinate is a value or, if pooled, a distance from a mean.

    The means come last. Those in `local[group, constant]` belong to the column with most groups.
    """

    def __init__(self, grouped: GroupedForm, data: Observations, likelihood: Likelihood) -> None:
        form, used, X = grouped.form, grouped.form.tree.used_columns, data.X
        # Each constant is read as a column, so the tree stays small.
        tree = form.predictor_tree(likelihood).with_columns(
            np.searchsorted(used, np.arange(X.shape[1]))
        )
        self._nodes, self._X = tree.constant_nodes, X[:, used]
        tree.codes[self._nodes] = VARIABLE + len(used) + form.owners
        self._tree, self.grouped, names = tree, grouped, form.parameter_names
        members = {
            each.column: each.members(X)
            for each in {g.column: g for g in grouped.by.values()}.values()
        }
        self.held = np.empty((len(X), len(names)), dtype=np.int64)  # [row, constant]
        for number, (name, places) in enumerate(grouped.places.items()):
            self.held[:, number] = places[
                members[grouped.by[name].column] if name in grouped.by else 0
            ]
        self.pooled = [name for name in names if name in grouped.pooled]
        count = len(grouped.origins)
        self.centres = dict(zip(self.pooled, range(count, count + len(self.pooled)), strict=True))
        self.size = count + len(self.pooled)
        self._centre_of = np.array([self.centres.get(name, -1) for name in names], np.int64)[
            grouped.origins
        ]
        self.is_logged = np.isin(names, list(grouped.logged))[grouped.origins]
        self.limits = np.full((2, self.size), [[-np.inf], [np.inf]])
        self.limits[:, np.flatnonzero(self._centre_of < 0)] = grouped.limits[:, self._centre_of < 0]
        largest = max(grouped.by.values(), key=lambda each: len(each.labels), default=None)
        own = [
            n
            for n in names
            if largest and n in grouped.by and grouped.by[n].column == largest.column
        ]
        own = [] if likelihood.couples_rows else own
        self.own = np.array([names.index(name) for name in own], np.int64)
        self.members = members[grouped.by[own[0]].column] if own else np.zeros(len(X), np.int64)
        self.local = np.array(
            [grouped.places[name] for name in own] or np.zeros((0, 1)), np.int64
        ).T
        self.shared = np.setdiff1d(np.arange(self.size), self.local)

    def of(self, values: Floats) -> Floats:
        scaled = np.where(self.is_logged, np.log(np.abs(values)), values)
        means = [scaled[self.grouped.places[name]].mean() for name in self.pooled]
        return np.r_[scaled - np.r_[scaled, means, 0.0][self._centre_of], means]

    def totals(self, coordinates: Floats) -> Floats:
        """Each value's own coordinate plus its mean's; or the same of their moves."""
        padded = np.concatenate([coordinates, np.zeros_like(coordinates[:1])])
        return coordinates[: len(self._centre_of)] + padded[self._centre_of]

    def values(self, coordinates: Floats) -> Floats:
        totals = self.totals(coordinates)
        values = np.where(self.is_logged, np.exp(totals), totals) if self.grouped.logged else totals
        return values.clip(*self.grouped.limits) if self.grouped.form.bounds else values

    def at(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Each row's predictor, and its slopes `[row, constant]` by its own group's coordinates."""
        values = self.values(coordinates)[self.held]
        form = self.grouped.form
        eta, by_node = form.linearisation(
            self._tree, np.hstack([self._X, values]), self._nodes
        ).at()
        slopes = form.by_parameter(by_node)
        return eta, np.where(self.is_logged[self.held[0]], slopes * values, slopes)

    def by_shared(self, slopes: Floats) -> Floats:
        """`[row, shared coordinate]`."""
        places = np.full(self.size + 1, len(self.shared))
        places[self.shared] = np.arange(len(self.shared))
        spread = np.zeros((len(slopes), len(self.shared) + 1))
        for reached in (self.held, self._centre_of[self.held]):
            np.put_along_axis(spread, places[reached], slopes, axis=1)
        return spread[:, :-1]

    def precisions(self, spreads: Mapping[str, float]) -> Floats:
        precisions = np.zeros(self.size)
        for name in self.pooled:
            precisions[self.grouped.places[name]] = 1 / np.square(spreads[name])
        return precisions


class Settled(NamedTuple):
    """With each group's own constants at their best."""

    coordinates: Floats
    eta: Floats
    slopes: Floats  # [row, constant]
    losses: Floats  # of each group, but for a constant
    quadratic: GroupedQuadratic


class Eliminated:
    """The predictor of the shared coordinates, and then all coordinates as `Penalised` has it."""

    def __init__(
        self,
        rows: Coordinates,
        data: Observations,
        likelihood: Penalised,
        start: Floats,
        effort: Effort = _BLOCKS,
    ) -> None:
        """`effort` is that for the groups' own constants, with its gain for each group."""
        self._effort = effort
        self.rows, self.data, self.likelihood = rows, data, likelihood
        # The best so far, from which each group's next search starts.
        self._loss, self._anchor = np.inf, start
        self._tilt = np.zeros((rows.size, len(rows.shared)))
        self._tilt[rows.shared] = np.eye(len(rows.shared))

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        rows, start = self.rows, self._anchor.copy()
        start[rows.shared] = parameters
        if not rows.local.size:
            eta, slopes = rows.at(start)
            return np.r_[eta, start], np.vstack([rows.by_shared(slopes), self._tilt])
        moved = self._tilt[rows.local] @ (parameters - self._anchor[rows.shared])
        ahead = start.copy()
        ahead[rows.local] = (start[rows.local] + moved).clip(*rows.limits[:, rows.local])
        found = self.settled(ahead)
        found = found if np.isfinite(found.losses).all() else self.settled(start)
        whole, tilt = rows.by_shared(found.slopes), self._tilt.copy()
        tilt[rows.local] = -(shifts := np.nan_to_num(found.quadratic.shifts(whole)))
        left = found.quadratic.remainder(whole, shifts)
        left *= np.abs(left).max(axis=0) > _ABSORBED * np.abs(whole).max(axis=0)
        eta = np.r_[found.eta, found.coordinates]
        if (loss := self.likelihood.loss(eta, self.data)) < self._loss:
            self._loss, self._anchor, self._tilt = loss, found.coordinates, tilt
        return eta, np.vstack([left, tilt])

    def minimised(self, effort: Effort) -> Optimum:
        shared, holds = self.rows.shared, self.likelihood.has_intercept
        limits = self.rows.limits[:, shared] if self.rows.grouped.form.bounds else None
        return minimise(
            self,
            self._anchor[shared],
            self.data,
            self.likelihood,
            effort,
            limits=limits,
            holds_likelihood=holds,
        )

    def settled(
        self,
        start: Floats,
        limits: Floats | None = None,
        is_live: Bools | bool = True,
        gain: float | None = None,
    ) -> Settled:
        """Levenberg and Marquardt's method in all groups, within `[end, group, constant]`."""
        rows, local = self.rows, self.rows.local
        limits = rows.limits[:, local] if limits is None else limits
        gain = gain or self._effort.gain
        coordinates, damping = start.copy(), np.zeros(len(local))
        eta, slopes = rows.at(coordinates)
        losses = self._losses(eta, coordinates)
        for steps_left in range(self._effort.steps, -1, -1):
            quadratic = self.expanded(coordinates, eta, slopes, limits)
            is_live = is_live & (np.sum(quadratic.pulls * quadratic.steps(), axis=1) > gain)
            if not (steps_left and np.any(is_live := is_live & (damping < _LARGEST_DAMPING))):
                break
            trial = coordinates.copy()
            trial[local] = (trial[local] + np.nan_to_num(quadratic.steps(damping))).clip(*limits)
            tried = rows.at(trial)
            gains = losses - (own := self._losses(tried[0], trial))
            is_better = is_live & (gains > 0)
            moved, better = is_better[rows.members], local[is_better]
            eta, slopes = np.where(moved, tried[0], eta), np.where(moved[:, None], tried[1], slopes)
            coordinates[better], losses = trial[better], np.where(is_better, own, losses)
            damping = np.where(is_better, damping / 10, np.maximum(30 * damping, _LEAST_DAMPING))
            is_live = is_live & ~(is_better & (gains < gain))
        return Settled(coordinates, eta, slopes, losses, quadratic)

    def expanded(
        self, coordinates: Floats, eta: Floats, slopes: Floats, limits: Floats | None = None
    ) -> GroupedQuadratic:
        """Without the constants that press against these limits."""
        rows, within = self.rows, self.likelihood.family.expand(eta, self.data)
        effects, precisions = coordinates[rows.local], self.likelihood.precisions[rows.local[0]]
        quadratic = GroupedQuadratic.of(
            within, rows.members, slopes[:, rows.own], precisions, effects
        )
        if limits is None or not np.any(effects == limits):
            return quadratic
        is_free = np.where(quadratic.pulls > 0, effects < limits[1], effects > limits[0])
        return replace(quadratic, local=quadratic.local * is_free[rows.members])

    def _losses(self, eta: Floats, coordinates: Floats) -> Floats:
        local, data = self.rows.local, self.data
        own = np.bincount(
            self.rows.members, data.weights * self.likelihood.deviances(eta, data), len(local)
        )
        losses = (own + np.sum((self.likelihood.precisions * coordinates**2)[local], axis=1)) / 2
        return np.where(np.isfinite(losses), losses, np.inf)


class Linearised(NamedTuple):
    """A fit to second order, for spreads other than its own too."""

    rows: Coordinates
    quadratic: GroupedQuadratic
    slopes: Floats  # [row, shared coordinate]
    coordinates: Floats

    def solved(self, precisions: Floats) -> tuple[Floats, Floats]:
        """The most probable coordinates, and the part of each that the rows determine."""
        rows, coordinates = self.rows, self.coordinates.copy()
        quadratic = replace(self.quadratic, precisions=precisions[rows.local[0]])
        shifts, own = quadratic.shifts(self.slopes), precisions[rows.shared]
        root = Curvature.of(self.slopes, quadratic, own).root
        pull = quadratic.scores @ self.slopes - own * coordinates[rows.shared]
        move = root @ ((pull - np.einsum("ge,gep->p", quadratic.pulls, shifts)) @ root)
        coordinates[rows.shared] += move
        coordinates[rows.local] += quadratic.steps() - shifts @ move
        variances = np.empty(rows.size)
        variances[rows.shared] = np.sum(root**2, axis=1)
        variances[rows.local] = np.sum(quadratic.roots() ** 2, axis=2) + np.sum(
            (shifts @ root) ** 2, axis=2
        )
        determined = 1 - precisions * variances
        lacking = len(rows.shared) - root.shape[1] + np.count_nonzero(quadratic.flat.any(axis=1))
        determined[np.flatnonzero(precisions == 0)[:lacking]] = 0.0  # Only their sum is used.
        return coordinates, determined


@dataclass(frozen=True, eq=False)
class GroupFit:
    predictor: Eliminated
    optimum: Optimum  # of the shared coordinates
    spreads: dict[str, float]  # of the constants that are pooled
    rank: float  # the effective number of parameters

    @property
    def grouped(self) -> GroupedForm:
        return self.predictor.rows.grouped

    @property
    def data(self) -> Observations:
        return self.predictor.data

    @property
    def likelihood(self) -> Likelihood:
        return cast(Penalised, self.optimum.likelihood).family

    @property
    def eta(self) -> Floats:
        return self.optimum.eta[: len(self.data.y)]

    @property
    def coordinates(self) -> Floats:
        return self.optimum.eta[len(self.data.y) :]

    @cached_property
    def values(self) -> Floats:
        """The grouped form's parameters."""
        return self.predictor.rows.values(self.coordinates)

    @property
    def count(self) -> int:
        """The parameters that `loss` was minimised over: a pooled constant has two."""
        places = self.grouped.places.items()
        return sum(2 if name in self.spreads else len(at) for name, at in places)

    @property
    def effects(self) -> int:
        """Its coefficients but for the level, which a ratio may have or lack at no cost."""
        is_plain = self.likelihood.has_intercept or self.optimum.loss == np.inf
        idle = 1 if is_plain else self.optimum.curvature(self.data).flat.shape[1]
        return self.count - len(self.spreads) - idle

    @cached_property
    def linearised(self) -> Linearised:
        rows, coordinates = self.predictor.rows, self.coordinates
        slopes = rows.at(coordinates)[1]
        at_fit = Eliminated(rows, self.data, cast(Penalised, self.optimum.likelihood), coordinates)
        quadratic = at_fit.expanded(coordinates, self.eta, slopes)
        return Linearised(rows, quadratic, rows.by_shared(slopes), coordinates)

    @cached_property
    def loss(self) -> float:
        """Minus the log-likelihood, with the pooled groups' constants integrated out (Laplace)."""
        if self.optimum.loss == np.inf:
            return np.inf
        if not self.spreads:
            return self.likelihood.fitted_to(self.eta, self.data).loss(self.eta, self.data)
        rows, quadratic, slopes, _ = self.linearised
        precisions = self.predictor.likelihood.precisions[rows.shared]
        is_pooled, scales = quadratic.precisions > 0, np.sqrt(quadratic.precisions)
        blocks = (quadratic.blocks / scales / scales[:, None])[:, is_pooled][:, :, is_pooled]
        others = quadratic.information(
            slopes[:, precisions > 0] / np.sqrt(precisions[precisions > 0])
        )
        occam = (
            np.linalg.slogdet(blocks)[1].sum() + np.linalg.slogdet(np.eye(len(others)) + others)[1]
        )
        return float(np.nan_to_num(self.optimum.loss + occam / 2, nan=np.inf))

    def variation(self, name: str) -> float:
        """How much a constant's differences move the predictor."""
        rows, number = self.predictor.rows, self.grouped.form.parameter_names.index(name)
        own = rows.totals(self.coordinates)[rows.held[:, number]]
        return float(np.sum((rows.at(self.coordinates)[1][:, number] * (own - own.mean())) ** 2))

    def refitted(self, grouped: GroupedForm, values: Floats) -> "GroupFit":
        """Another form, with the noise and the spreads held."""
        rows = Coordinates(grouped, self.data, self.likelihood)
        fit = _fit_at(rows, self.data, self.likelihood, self.spreads, rows.of(values), _REFIT)
        return replace(
            fit, rank=float(fit.linearised.solved(rows.precisions(self.spreads))[1].sum())
        )


@np.errstate(all="ignore")
def fit_grouped(
    grouped: GroupedForm,
    data: Observations,
    likelihood: Likelihood,
    start: Floats | None = None,
    rounds: int = _MOST_ROUNDS,
    *,
    is_rough: bool = False,
) -> GroupFit:
    """From the values `start`, or else with every group at the form's own parameters."""
    if data.row_groups is not None and any(
        g.is_same_as(data.row_groups, data.X) for g in grouped.by.values()
    ):
        data = replace(data, row_groups=None)  # The constants already tell these groups apart.
    likelihood = with_groups(likelihood, data).allowing_for(len(grouped.origins), data)
    rows = Coordinates(grouped, data, likelihood)
    coordinates = rows.of(grouped.form.parameters[grouped.origins] if start is None else start)
    eta, slopes = rows.at(coordinates)
    likelihood = likelihood.fitted_to(eta, data)
    if likelihood.loss(eta, data) == np.inf:
        penalised = Penalised(likelihood, np.zeros(rows.size))
        nowhere = Optimum(
            coordinates[rows.shared], penalised, np.r_[eta, coordinates], slopes, np.inf
        )
        return GroupFit(Eliminated(rows, data, penalised, coordinates), nowhere, {}, 0.0)
    first = spreads = _first_spreads(rows, coordinates, slopes, likelihood.expand(eta, data), data)
    before = np.zeros(len(spreads))
    effort = _ROUGH_ROUND if is_rough else _ROUND
    for _ in range(_ROUGH_ROUNDS if is_rough else rounds):
        fit = _fit_at(rows, data, likelihood, spreads, coordinates, effort if spreads else FINAL)
        coordinates, (spreads, freedoms, rank) = fit.coordinates, _updated(fit, first)
        likelihood = fit.likelihood.restricted(fit.eta, fit.linearised.slopes, rank, data)
        old, new = (
            each.expand(fit.eta, data).weights.sum() for each in (fit.likelihood, likelihood)
        )
        changes, before = np.r_[np.log(new / old), freedoms - before], freedoms
        if not np.abs(changes).max() > (_ROUGHLY_SETTLED if is_rough else _SETTLED):
            break
    return replace(_fit_at(rows, data, likelihood, spreads, coordinates, effort), rank=rank)


def _fit_at(
    rows: Coordinates,
    data: Observations,
    likelihood: Likelihood,
    spreads: Mapping[str, float],
    start: Floats,
    effort: Effort,
) -> GroupFit:
    blocks = _ROUGH_BLOCKS if effort is _ROUGH_ROUND else _BLOCKS
    predictor = Eliminated(
        rows, data, Penalised(likelihood, rows.precisions(spreads)), start, blocks
    )
    return GroupFit(
        predictor, predictor.minimised(effort), {n: spreads[n] for n in rows.pooled}, 0.0
    )


def _first_spreads(
    rows: Coordinates, coordinates: Floats, slopes: Floats, quadratic: Quadratic, data: Observations
) -> dict[str, float]:
    """Wide enough to account for all the scatter, or for the start's own."""
    names, spreads = rows.grouped.form.parameter_names, {}
    for name in rows.pooled:
        information = quadratic.weights @ slopes[:, names.index(name)] ** 2 / data.count
        alone = information**-0.5 if 0 < information < np.inf else 1.0
        alone = min(alone, 1.0) if name in rows.grouped.logged else alone
        spreads[name] = float(max(alone, coordinates[rows.grouped.places[name]].std()))
    return spreads


def _updated(fit: GroupFit, first: Mapping[str, float]) -> tuple[dict[str, float], Floats, float]:
    """Better spreads by MacKay's iteration, the freedom that each uses, and that of the fit."""
    rows, spreads = fit.predictor.rows, dict(fit.spreads)
    places = [rows.grouped.places[name] for name in spreads]
    for _ in range(_SPREAD_UPDATES if spreads else 1):
        moved, determined = fit.linearised.solved(rows.precisions(spreads))
        freedoms = np.array([determined[at].sum() for at in places]).clip(1e-12)
        for name, at, freedom in zip(list(spreads), places, freedoms, strict=True):
            spread = np.fmin(np.sqrt(moved[at] @ moved[at] / freedom), _RANGE * first[name])
            spreads[name] = float(max(spread, min(first[name] / _RANGE, spreads[name])))
    return spreads, freedoms, float(np.nan_to_num(determined.sum()))
