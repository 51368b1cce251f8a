"""A fit with constants for each group as a `FittedModel`: written out, with tests and intervals."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, fdtrc

from fewterms._common.arrays import Bools, Floats
from fewterms._model.curvature import Curvature, standard_errors
from fewterms._model.fitted import FittedModel
from fewterms._model.groups.fitting import Coordinates, GroupFit
from fewterms._model.groups.layout import GroupSummary, Spread
from fewterms._model.inference import (
    Solution,
    has_curved_profile,
    profile_targets,
    shapes_a_flat_curve,
    with_errors,
    with_reaches,
)
from fewterms._model.profiles import MOST_TRACED, Paths, Peak, Tracing, profile, trace
from fewterms._model.residuals import pearson_residuals
from fewterms._model.standards import SIGNIFICANT

_PROFILE_GAIN = 1e-4
_VAGUE = 10.0  # times the typical group's standard error: such a group says nothing of the mean


@np.errstate(all="ignore")
def grouped_model(fit: GroupFit, tracing: Tracing = Tracing.ALWAYS) -> FittedModel:
    grouped, rows, values = fit.grouped, fit.predictor.rows, fit.values
    curvature = fit.optimum.curvature(fit.data)
    tilt, blocks = fit.optimum.slopes[len(fit.eta) :], fit.linearised.quadratic
    # Each mean of separate groups has a column of its own, for the groups that were not seen.
    spare = np.zeros((rows.size, len(grouped.by)))
    moves = np.hstack([tilt @ curvature.root, _by_block(blocks.roots(), rows), spare])
    flat = np.hstack([tilt @ curvature.flat, _by_block(blocks.flat, rows)])
    chain = np.where(rows.is_logged, values, 1.0)[:, None]
    totals = rows.totals(moves)
    flat_totals = _cleaned(rows.totals(flat), np.abs(rows.totals(np.abs(flat))))
    slopes = rows.at(fit.coordinates)[1]
    directions = sum(
        own[:, None] * totals[held] for own, held in zip(slopes.T, rows.held.T, strict=True)
    )
    is_void = flat_totals.any(axis=1) | _lacks_shape(fit)
    means = {name: _mean(fit, name, moves, totals * chain, is_void) for name in grouped.by}
    for column, mean in enumerate(means.values(), start=1):
        mean.root[-column] = mean.unseen

    def with_means(own: NDArray[Any], of_mean: Callable[[_Mean], Any]) -> NDArray[Any]:
        return grouped.with_means(own, {name: of_mean(each) for name, each in means.items()})

    centres = grouped.means(values)
    for name, mean in means.items():
        centres[grouped.form.parameter_names.index(name)] = mean.value
    root = with_means(totals * chain, lambda mean: mean.root)
    is_mean = with_means(np.zeros(len(values), bool), lambda mean: True)
    written = grouped.written_out(values, centres)
    is_relative = with_means(rows.is_logged, lambda mean: mean.spread.is_relative)

    def reaches(targets: Floats) -> Floats:
        halves = standard_errors(root)[:, None] * targets
        found, sizes = halves[:, None].repeat(2, axis=1), written.parameters[:, None, None]
        relative = sizes * np.abs(np.expm1(np.c_[[-1, 1]] * halves[:, None] / sizes))
        found[is_relative] = relative[is_relative]
        own = found[~is_mean]
        if tracing.allowed is Tracing.ALWAYS:
            _trace_into(own, fit, curvature, standard_errors(totals), targets[~is_mean])
        own[is_void] = np.inf
        found[~is_mean] = own
        return found

    summary = GroupSummary(
        replace(grouped.form.with_parameters(centres), bounds=None),
        tuple(mean.spread for mean in means.values()),
    )
    mean_flat = {
        n: flat_totals[grouped.places[n]].all(axis=0) * flat_totals[grouped.places[n]].mean(axis=0)
        for n in means
    }
    solution = Solution(
        written,
        fit.likelihood,
        fit.eta,
        root,
        grouped.with_means(flat_totals * chain, mean_flat),
        np.asarray(directions),
        fit.rank,
        with_means(np.full(len(values), np.inf), lambda mean: mean.freedom),
        summary,
    )
    model = with_errors(solution, fit.data)
    return with_reaches(model, solution, reaches(profile_targets(model, solution)), fit.data)


class _Mean(NamedTuple):
    """Of one constant over all possible groups."""

    value: float
    root: Floats
    unseen: float  # the part of its error that comes from having seen only some groups
    freedom: float
    spread: Spread


def _mean(fit: GroupFit, name: str, moves: Floats, roots: Floats, is_void: Bools) -> _Mean:
    grouped, places = fit.grouped, fit.grouped.places[name]
    spread = Spread(name, grouped.by[name].column, 0.0, _p_value(fit, name), name in fit.spreads)
    if name in fit.spreads:
        centre, is_relative = fit.predictor.rows.centres[name], name in grouped.logged
        value = np.exp(fit.coordinates[centre]) if is_relative else fit.coordinates[centre]
        spread = spread._replace(deviation=fit.spreads[name], is_relative=is_relative)
        root = moves[centre] * (value if is_relative else 1.0)
        value = value.clip(*grouped.limits[:, places[0]])
        return _Mean(float(value), root, 0.0, len(places) - 1.0, spread)
    values, errors = fit.values[places], standard_errors(roots[places])
    is_scale = grouped.is_scale(name, fit.likelihood) and np.median(values) > 0
    sizes = errors / np.abs(values) if is_scale else errors
    is_known = ~is_void[places] & (sizes <= _VAGUE * np.median(sizes))
    is_known |= np.count_nonzero(is_known) < 2
    values, own, count = values[is_known], roots[places][is_known], np.count_nonzero(is_known)
    if is_relative := bool(is_scale and values.min() > 0):
        values, own = np.log(values), own / values[:, None]
    value, deviation = float(values.mean()), float(values.std(ddof=1))
    # The estimates' own errors are in their spread already.
    unseen = np.sqrt(max(deviation**2 - np.mean(standard_errors(own) ** 2), 0.0) / count)
    value, chain = (math.exp(value),) * 2 if is_relative else (value, 1.0)
    spread = spread._replace(deviation=deviation, is_relative=is_relative)
    return _Mean(value, chain * own.mean(axis=0), chain * unseen, count - 1.0, spread)


def _p_value(fit: GroupFit, name: str) -> float:
    """Of the test that one value serves all groups: the extra sum of squares, or deviance."""
    grouped, places, data = fit.grouped, fit.grouped.places[name], fit.data
    start = np.delete(fit.values, places[1:])
    start[places[0]] = np.median(fit.values[places])
    shared = fit.refitted(grouped.sharing(name), start)
    apart = fit.refitted(grouped.separating(name), fit.values) if name in fit.spreads else fit
    statistic, extra = max(2 * (shared.optimum.loss - apart.optimum.loss), 0.0), len(places) - 1
    if not (fit.likelihood.has_scale or fit.likelihood.overdispersion > 1):
        return float(chdtrc(extra, statistic))
    if not (left := data.count - apart.rank) > 0.5:
        return np.nan
    residuals = pearson_residuals(fit.likelihood.expand(apart.eta, data), data)
    return float(
        fdtrc(
            extra, left, statistic / extra / max(float(data.weights @ residuals**2) / left, 1e-12)
        )
    )


def _lacks_shape(fit: GroupFit) -> Bools:
    """The values that shape the curve of a group whose rows a constant fits about as well."""
    rows, data, likelihood = fit.predictor.rows, fit.data, fit.likelihood
    lacks, form = np.zeros(len(fit.values), bool), fit.grouped.form
    if fit.spreads or not rows.local.size:
        return lacks
    typical = np.array([np.median(fit.values[places]) for places in fit.grouped.places.values()])
    is_own = np.isin(np.arange(form.count), rows.own)
    shapes = shapes_a_flat_curve(form.with_parameters(typical), data, likelihood, is_own)[rows.own]
    if shapes.any():
        quadratic = likelihood.expand(fit.eta, data)
        totals, sums = (
            np.bincount(rows.members, quadratic.weights * each, len(rows.local))
            for each in (1.0, fit.eta)
        )
        deviations = fit.eta - (sums / totals)[rows.members]
        squares = np.bincount(rows.members, quadratic.weights * deviations**2, len(totals))
        effects = len(rows.own) - 1
        is_flat = ~(
            fdtrc(effects, max(data.count - fit.rank, 1.0), squares / effects) < SIGNIFICANT
        )
        lacks[rows.local[is_flat][:, shapes]] = True
    return lacks


def _trace_into(
    reaches: Floats, fit: GroupFit, curvature: Curvature, errors: Floats, targets: Floats
) -> None:
    """A pooled constant's prior keeps its profile near a parabola, so only others are traced."""
    rows, data, predictor = fit.predictor.rows, fit.data, fit.predictor
    if not has_curved_profile(
        fit.grouped.form.is_linear(fit.likelihood), fit.eta, fit.likelihood, data
    ):
        return
    is_free = predictor.likelihood.precisions == 0
    is_free[len(errors) :] = False
    is_known = (standard_errors(curvature.root) > 0) & ~curvature.flat.any(axis=1)
    numbers = np.flatnonzero(is_free[rows.shared] & is_known)
    if len(numbers) and len(rows.shared) <= MOST_TRACED:
        limits, places = rows.limits[:, rows.shared], rows.shared[numbers]
        peak = Peak(predictor, fit.optimum, curvature.root, limits, data, None, numbers)
        reaches[places] = profile([peak], targets[places])
    for number, side in product(np.flatnonzero(is_free[rows.local[0]]).tolist(), (0, 1)):
        places = rows.local[:, number]
        reaches[places, side] = _group_reaches(fit, number, side, errors[places], targets[places])


def _group_reaches(
    fit: GroupFit, number: int, side: int, errors: Floats, targets: Floats
) -> Floats:
    """Of one constant in all groups at once. Doubt about shared constants raises the targets."""
    predictor, local = fit.predictor, fit.predictor.rows.local
    best = predictor.settled(fit.coordinates, is_live=False)
    limits = predictor.rows.limits[:, local]
    roots = fit.linearised.quadratic.roots()
    alone = np.linalg.norm(roots[:, number], axis=1)
    headings = np.nan_to_num((roots @ roots[:, number, :, None])[:, :, 0] / alone[:, None] ** 2)
    headings[:, number] = 1.0

    def refit(starts: Floats, is_live: Bools, ends: Floats) -> tuple[Floats, Floats]:
        start, within = fit.coordinates.copy(), limits.copy()
        starts = starts.copy()
        starts[is_logged, number] = np.exp(starts[is_logged, number])
        within[:, :, number] = starts[:, number]
        start[local[is_live]] = starts.clip(*within)[is_live]
        found = predictor.settled(start, within, is_live, _PROFILE_GAIN)
        reached = found.coordinates[local]
        reached[is_logged, number] = np.log(reached[is_logged, number])
        return np.sqrt(2 * np.maximum(found.losses - best.losses, 0.0)), reached

    starts, is_known = fit.coordinates[local], (alone > 0) & (alone < np.inf)
    rooms = np.where(is_known, np.abs(limits[side, :, number] - starts[:, number]), 0.0)
    factors, values = np.where(is_known, errors / alone, 1.0), starts[:, number].copy()
    # One that has run off comes back by decades.
    is_logged = (side == 0) & (alone > values) & (values > _VAGUE * np.median(np.abs(values)))
    starts[is_logged, number] = np.log(values[is_logged])
    alone[is_logged] = factors[is_logged] = 1
    headings[is_logged] = np.arange(headings.shape[1]) == number
    paths = Paths(starts, np.full(len(local), number), (2 * side - 1) * headings, alone, rooms)
    reaches = trace(refit, paths, targets * factors[:, None])
    reaches[is_logged] = -values[is_logged, None] * np.expm1(-reaches[is_logged])
    return np.where(is_known[:, None], reaches, np.inf)


def _by_block(roots: Floats, rows: Coordinates) -> Floats:
    """`[coordinate, k]` from `[group, constant, k]`, without columns of zeros."""
    groups, columns = np.nonzero(roots.any(axis=1))
    whole = np.zeros((rows.size, len(groups)))
    whole[rows.local[groups], np.arange(len(groups))[:, None]] = roots[groups, :, columns]
    return whole


def _cleaned(sums: Floats, sizes: Floats) -> Floats:
    """Without what is only the rounding of parts that cancel."""
    return np.where(np.abs(sums) > 1e-6 * sizes, sums, 0.0)
