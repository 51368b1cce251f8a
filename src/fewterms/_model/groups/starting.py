"""Starts for groups that lie too far apart for one curve to lead to them all."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from fewterms._common.arrays import Bools, Floats
from fewterms._expression.values import numpy_values
from fewterms._model.curvature import group_sums
from fewterms._model.form import linear_parameters
from fewterms._model.groups.fitting import Coordinates, GroupFit, fit_grouped
from fewterms._model.groups.layout import GroupedForm, Grouping
from fewterms._model.likelihoods import Gaussian, Likelihood
from fewterms._model.observations import Observations
from fewterms._model.projection import Mirrors, Projection
from fewterms._model.starts import draw_starts, solve

_SCOUTS = 4  # groups that are fitted alone
_DRAWS, _FOLLOWED, _STEPS = 48, 4, 8
_SAMPLED_ROWS = 256
_BATCH = 12
_MOST_MIRRORS, _START_ROUNDS = 3, 4
_CLEARLY_BETTER, _SAME = 2.0, 0.01  # nats
_RUN_OFF = 1e8  # times the median of the groups
_SIGN_COST = 1.5  # of the error
_FALSE_ALARM = 0.01  # that some group seems to be stuck when none is


@np.errstate(all="ignore")
def fit_groups(
    grouped: GroupedForm,
    data: Observations,
    likelihood: Likelihood,
    seed: int,
    pool: bool | str = "auto",
    start: Floats | None = None,
) -> GroupFit:
    """The form gives the mean, and holds the constants that fit all rows together.

    With `pool="auto"`, only groups that are too small to stand alone are pooled.
    """

    def is_pooled(grouping: Grouping) -> bool:
        own = sum(each.column == grouping.column for each in grouped.by.values())
        return _are_too_small(grouping, own, data, likelihood) if pool == "auto" else bool(pool)

    wanted, likelihood = grouped.pooling(is_pooled), likelihood.widened()
    if grouped.form.is_linear(likelihood):
        return fit_grouped(wanted, data, likelihood, start)
    # Pooling keeps a group with little to say from running off before the others have settled.
    best = _best_start(grouped.pooling(), data, likelihood, seed, start)
    places = grouped.places
    logged = {
        n
        for n in wanted.pooled
        if wanted.is_scale(n, likelihood) and best.values[places[n]].min() > 0
    }
    best = fit_grouped(replace(wanted, logged=frozenset(logged)), data, likelihood, best.values)
    if likelihood.has_intercept and wanted.pooled != grouped.pooling().pooled:
        best = _better(best, _Groups(grouped, data, seed).rescued(best.values))
    return _reined_in(_better(best, _made_positive(best), _SAME))


def _reined_in(fit: GroupFit) -> GroupFit:
    """A constant that has run off stops where it no longer matters, and its profile can return."""
    values = fit.values.copy()
    for places in fit.grouped.places.values():
        farthest = _RUN_OFF * np.median(np.abs(values[places])) or np.inf
        values[places] = values[places].clip(-farthest, farthest)
    if fit.spreads or np.array_equal(values, fit.values):
        return fit
    eta = np.r_[fit.predictor.rows.at(values)[0], values]
    held = replace(fit, optimum=fit.optimum._replace(eta=eta))
    return held if held.loss < fit.loss + _SAME else fit


def _are_too_small(
    grouping: Grouping, constants: int, data: Observations, likelihood: Likelihood
) -> bool:
    """Whether most groups could hardly test their own constants, or some could not fix them."""
    members, count = grouping.members(data.X), len(grouping.labels)
    sizes = group_sums(members, likelihood.telling_rows(data).T, count).min(axis=1)
    return bool(np.median(sizes) <= constants + 1 or not sizes.all())


def _best_start(
    grouped: GroupedForm,
    data: Observations,
    likelihood: Likelihood,
    seed: int,
    start: Floats | None,
) -> GroupFit:
    best = fit_grouped(grouped, data, likelihood, start, _START_ROUNDS)
    for mirror in _mirrored_starts(grouped, data.sample(_SAMPLED_ROWS, seed)):
        best = _better(best, mirror, -_CLEARLY_BETTER, _START_ROUNDS)
    groups = _Groups(grouped, data, seed)
    if likelihood.has_intercept:  # Otherwise the formula is no curve through the target.
        best = _better(best, groups.rescued(best.values), 0.0, _START_ROUNDS)
        best = _better(best, groups.scouted(best.values, likelihood), 0.0, _START_ROUNDS)
    return _better(best, _made_positive(best), np.inf, _START_ROUNDS)


def _better(best: GroupFit, start: Floats | None, allowance: float = 0.0, *rounds: int) -> GroupFit:
    """The fit from this start, if its loss is less than `allowance` above the best one's."""
    if start is None:
        return best
    trial = fit_grouped(best.grouped, best.data, best.likelihood, start, *rounds)
    return trial if trial.loss < best.loss + allowance else best


def _mirrored_starts(grouped: GroupedForm, rows: Observations) -> list[Floats]:
    """Mirrors of the common curve that trade a shared constant for one that varies."""
    form = grouped.form
    varies = np.array([name in grouped.by for name in form.parameter_names])
    return [
        mirror[grouped.origins]
        for mirror in Mirrors(form, rows).of(form.parameters)
        if len(set(varies[~np.isclose(mirror, form.parameters, atol=0)])) == 2
    ][:_MOST_MIRRORS]


def _made_positive(fit: GroupFit) -> Floats | None:
    """Without the signs that change no prediction, as a width's, if there are any."""
    grouped, values = replace(fit.grouped, pooled=frozenset(), logged=frozenset()), fit.values
    rows = Coordinates(grouped, fit.data, fit.likelihood)
    for number in np.unique(grouped.origins[values < 0]):
        flipped = np.where(grouped.origins == number, np.abs(values), values)
        if np.array_equal(rows.at(flipped)[0], rows.at(values)[0]):
            values = flipped
    return None if values is fit.values else values


class _Groups:
    """The groups of the column that has most, each fitted alone by least squares."""

    def __init__(self, grouped: GroupedForm, data: Observations, seed: int) -> None:
        grouping = max(grouped.by.values(), key=lambda each: len(each.labels))
        self._grouped, self._seed, self._rng = grouped, seed, np.random.default_rng(seed)
        names, members = grouped.form.parameter_names, grouping.members(data.X)
        self._varies: Bools = np.array(
            [name in grouped.by and grouped.by[name].column == grouping.column for name in names]
        )
        self._rows = {
            group: data.rates.take(members == group).sample(_SAMPLED_ROWS, seed)
            for group in np.unique(members).tolist()
        }

    def rescued(self, parameters: Floats) -> Floats | None:
        """With new constants for the groups that they fit far better, if there are any."""
        means, count = self._grouped.means(parameters), int(self._varies.sum())
        if linear_parameters(self._grouped.form)[self._varies].all():
            return None
        errors = {g: self._error(g, self._of(parameters, g)) for g in self._sized(count)}
        worst = sorted(errors, key=lambda group: -errors[group] / self._rows[group].count)
        start = parameters.copy()
        found: dict[int, tuple[Floats, float]] = {}
        # The worst first, for as long as that turns up any.
        for first in range(0, len(worst), _BATCH):
            batch = worst[first : first + _BATCH]
            found |= {g: self._alone(g, self._of(parameters, g), means) for g in batch}
            left = sum(self._rows[group].count - count for group in found)
            noise = sum(error for _, error in found.values()) / max(left, 1)
            chance = noise * chdtri(count, _FALSE_ALARM / len(worst))
            stuck = [group for group in batch if errors[group] - found[group][1] > chance]
            for group in stuck:
                start[self._places(group)] = found[group][0][self._varies]
            if not stuck:
                break
        return None if np.array_equal(start, parameters) else start

    def scouted(self, parameters: Floats, likelihood: Likelihood) -> Floats | None:
        """From shared constants that one group suggests, if they suit the others far better."""
        form = self._grouped.form
        scouts = self._sized(len(self._varies))[:_SCOUTS]
        if self._varies.all() or not scouts:
            return None
        present = sum(self._error(group, self._of(parameters, group)) for group in scouts)
        alone = [solve(form, self._rows[g], Gaussian(), self._seed).form for g in scouts]
        totals = [
            sum(self._alone(group, each.parameters, each.parameters)[1] for group in scouts)
            for each in alone
        ]
        if not min(totals) < present / 2:
            return None
        shared = alone[int(np.argmin(totals))].parameters
        start = shared[self._grouped.origins]
        rescued = self.rescued(start)
        return start if rescued is None else rescued

    def _sized(self, constants: int) -> list[int]:
        """The groups with more rows than that, the largest first."""
        sizes = {group: len(rows.y) for group, rows in self._rows.items()}
        return sorted((g for g in sizes if sizes[g] > constants), key=lambda g: -sizes[g])

    def _places(self, group: int) -> list[int]:
        places = zip(self._grouped.places.values(), self._varies, strict=True)
        return [each[group] for each, varies in places if varies]

    def _of(self, parameters: Floats, group: int) -> Floats:
        own = self._grouped.means(parameters)
        own[self._varies] = parameters[self._places(group)]
        return own

    def _error(self, group: int, own: Floats) -> float:
        rows = self._rows[group]
        values = numpy_values(self._grouped.form.with_parameters(own).tree, rows.X)
        return rows.count * rows.mean_squared_error(values)

    def _alone(self, group: int, own: Floats, shared: Floats) -> tuple[Floats, float]:
        """The group's best constants beside the shared ones, and its sum of squares."""
        rows, names = self._rows[group], self._grouped.form.parameter_names
        held = {
            n: v for n, v, varies in zip(names, shared, self._varies, strict=True) if not varies
        }
        form = self._grouped.form.holding(held)
        unknown = np.full(len(form.parameters), np.nan)
        projection = Projection(form, rows)
        drawn = draw_starts(form, projection.stack, np.zeros(_DRAWS, np.int64), unknown, self._rng)
        starts = np.vstack([own[self._varies], drawn])
        trials = projection.improved(projection.solved(starts).best(_FOLLOWED), _STEPS)
        # Mirrored constants would not pool with the others', so the plainest wins a tie.
        signs = np.sum(trials.parameters * shared[self._varies] < 0, axis=1)
        best = shared.copy()
        best[self._varies] = trials.parameters[np.argmin(trials.errors * _SIGN_COST**signs)]
        return best, self._error(group, best)
