"""Profile likelihood: how far each constant can move, with the others refitted at every step."""

from collections.abc import Callable
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.curvature import standard_errors
from fewterms._model.fitting import Effort, Optimum, Predictor, Prior, minimise
from fewterms._model.observations import Observations

LEVELS = np.array([0.9, 0.95, 0.99])
MOST_TRACED = 40  # parameters; the work grows with the fourth power of their number
_REFIT_STEPS, _REFIT_DEVIANCE = 40, 1e-3
_MOST_REFITS = 24  # for one level
_NEAR_ENOUGH = 0.01  # of the signed root of the deviance
_FARTHEST_STRIDE = 4.0
_LEVELLED_OFF = 0.02  # a stride that gains less than this share of what is lacking
_LOOSE, _MOST_LOOSE = 0.3, 3  # a standard error as a share of its constant; such constants
_VAGUE = 3.0  # the same share
_DECADES = 10.0 ** np.arange(-12, 1)
_IN_SIGHT = 2.0  # nats

# Given `[path, parameter]` starts, the paths to follow, and the heights that would end them: each
# one's height, which is the root of its deviance from the optimum, and its parameters.
HeldFit = Callable[[Floats, Bools, Floats], tuple[Floats, Floats]]


class Profile(NamedTuple):
    reaches: Floats  # [parameter, down or up, level]: how far each interval extends
    flat_directions: Floats  # [parameter, k]: moves that change no prediction

    def reaches_at(self, size: Floats, sizes: Floats, errors: Floats) -> Floats:
        """`[down or up, parameter]` for each one's quantile, given `sizes[parameter, level]`."""
        reaches = np.empty((2, len(errors)))
        for number, (own, error) in enumerate(zip(self.reaches, errors, strict=True)):
            scaled = np.c_[[error * size[number]] * 2, own * (size[number] / sizes[number])]
            shares = [np.interp(size[number], [0, *sizes[number]], each) for each in _UNITS]
            is_used = np.array(shares) > 0
            reaches[:, number] = scaled[:, is_used] @ np.compress(is_used, shares)
        return reaches


_UNITS = np.eye(1 + len(LEVELS))


class Paths(NamedTuple):
    """Each leads away from an optimum, with one parameter moved and then held."""

    starts: Floats  # [path, parameter]
    numbers: Ints  # of the parameter that each moves
    headings: Floats  # [path, parameter]: to second order, where a unit of its move leads
    errors: Floats  # that parameter's standard error
    rooms: Floats  # how far its limit is


def trace(refit: HeldFit, paths: Paths, targets: Floats) -> Floats:
    """`[path, level]`: the distance at which each path reaches the heights `targets[path, level]`.

    All paths are followed at once. One that levels off first reaches as far as its limit.
    """
    each, rooms = np.arange(len(targets)), paths.rooms
    origins, signs = paths.starts[each, paths.numbers], np.sign(paths.headings[each, paths.numbers])
    inside, heading, stride = paths.starts.copy(), paths.headings.copy(), paths.errors.copy()
    near, low = np.zeros((2, len(each)))  # the last point inside: its distance and its height
    far, high = np.full((2, len(each)), np.inf)  # and the nearest one outside
    levels, tries, stalls = np.zeros((3, len(each)), np.int64)
    reaches = np.repeat(rooms[:, None], targets.shape[1], axis=1)
    is_stale = np.zeros(len(each), bool)
    while (is_live := (levels < targets.shape[1]) & (near < rooms) & (stalls <= 2)).any():
        target = targets[each, np.minimum(levels, targets.shape[1] - 1)]
        lacking, is_open = target - low, np.isinf(far)
        ahead = np.fmin(
            near + lacking * stride, np.where(near > 0, _FARTHEST_STRIDE * near, np.inf)
        )
        between = near + np.clip(lacking / (high - low), 0.3, 0.95) * (far - near)
        # If the profile does not lead up to the point outside, that refit may have been stuck.
        is_retried = ~is_open & is_stale & (lacking * stride > 2 * (far - near))
        distance = np.select([is_open, is_retried], [np.minimum(ahead, rooms), far], between)
        distance, far = np.where(is_live, distance, near), np.where(is_retried, np.inf, far)
        starts = inside + heading * (distance - near)[:, None]
        starts[each, paths.numbers] = origins + signs * distance
        heights, found = refit(starts, is_live, target)
        if (is_lost := is_live & ~(heights < np.inf)).any():
            starts[is_lost] = inside[is_lost]
            starts[each, paths.numbers] = origins + signs * distance
            again = refit(starts, is_lost, target)
            heights[is_lost], found[is_lost] = again[0][is_lost], again[1][is_lost]

        is_stale = is_live & (heights <= target * (1 + _NEAR_ENOUGH))
        is_past, step, gain = is_live & ~is_stale, distance - near, heights - low
        far[is_past], high[is_past] = distance[is_past], np.fmin(heights, np.inf)[is_past]
        heading[is_stale] = ((found - inside) / np.where(step, step, np.inf)[:, None])[is_stale]
        stride[is_stale] = np.where(gain > 0, step / gain, np.inf)[is_stale]
        inside[is_stale] = found[is_stale]
        near[is_stale] = distance[is_stale]
        low[is_stale] = heights[is_stale]
        is_there = is_stale & (heights > target * (1 - _NEAR_ENOUGH))
        has_stalled = is_stale & ~is_there & np.isinf(far) & (gain < _LEVELLED_OFF * lacking)
        stalls, tries = np.where(is_live, has_stalled * (stalls + 1), stalls), tries + is_live
        is_done = is_there | (is_live & (tries >= _MOST_REFITS))
        nudged = near + (target - low) * np.minimum(stride, 2 * near / target)
        ends = np.select([is_there, np.isinf(far)], [np.minimum(nudged, rooms), rooms], near)
        reaches[each[is_done], levels[is_done]] = ends[is_done]
        levels, tries = levels + is_done, np.where(is_done, 0, tries)
        far[is_done] = np.inf
    return reaches


def profile(
    predictor: Predictor,
    best: Optimum,
    root: Floats,
    limits: Floats,
    data: Observations,
    prior: Prior | None,
    numbers: Ints,
    targets: Floats,
) -> Floats:
    """`[parameter, down or up, level]`: the reaches of the parameters with these `numbers`.

    The likelihood of `best` is calibrated, and `root` is that of the parameters' covariance there.
    """
    likelihood, errors = best.likelihood, standard_errors(root)
    is_loose = ~(errors < _LOOSE * np.abs(best.parameters)) | (errors == 0)

    def refitted(start: Floats, within: Floats, steps: int = _REFIT_STEPS) -> Optimum:
        effort = Effort(steps, _REFIT_DEVIANCE / data.count, is_precise=True)
        holds = likelihood.has_intercept  # A baseline has to follow.
        return minimise(
            predictor, start, data, likelihood, effort, prior, limits=within, holds_likelihood=holds
        )

    def rescued(fit: Optimum, within: Floats) -> Optimum:
        """A constant that has run off has no slope to come back by, on either side of infinity."""
        is_far = np.abs(fit.parameters * fit.slopes).max(axis=0) < 1e-2 * np.ptp(fit.eta)
        is_off = is_loose & is_far & (np.abs(fit.parameters) >= np.abs(best.parameters))
        is_off &= (within[0] < within[1]) & (fit.slopes != best.slopes).any(axis=0)
        for number, sign in product(np.flatnonzero(is_off)[:_MOST_LOOSE], (1, -1)):
            starts = np.tile(fit.parameters, (len(_DECADES), 1))
            farthest = abs(best.parameters[number]) / np.median(_DECADES)
            starts[:, number] = sign * _DECADES * fit.parameters[number].clip(-farthest, farthest)
            in_sight = (s for s in starts if refitted(s, within, 0).loss < fit.loss + _IN_SIGHT)
            for start in islice(in_sight, 1):
                fit = min(fit, refitted(start, within), key=lambda each: each.loss)
        return fit

    def refit(starts: Floats, is_live: Bools, ends: Floats) -> tuple[Floats, Floats]:
        losses, found = np.full(len(starts), np.inf), starts.copy()
        for path in np.flatnonzero(is_live):
            within = limits.copy()
            within[:, moved[path]] = starts[path, moved[path]]
            fit = refitted(starts[path], within)
            if (1 - _NEAR_ENOUGH) ** 2 < 2 * (fit.loss - least) / ends[path] ** 2 < np.inf:
                fit = rescued(fit, within)
            losses[path], found[path] = fit.loss, fit.parameters
        return np.sqrt(2 * np.maximum(losses - least, 0.0)), found

    least = refitted(best.parameters, limits, 0).loss
    moved, sides = numbers.repeat(2), np.tile([0, 1], len(numbers))
    headings = (root[moved] / errors[moved, None]) @ root.T / errors[moved, None]
    # A parabola says nothing of where a constant goes that is so much in doubt.
    headings *= (errors < _VAGUE * np.abs(best.parameters)) | (
        moved[:, None] == np.arange(len(errors))
    )
    paths = Paths(
        np.tile(best.parameters, (len(moved), 1)),
        moved,
        headings * (2 * sides[:, None] - 1),
        errors[moved],
        np.abs(limits[sides, moved] - best.parameters[moved]),
    )
    return trace(refit, paths, targets.repeat(2, axis=0)).reshape(-1, 2, targets.shape[1])


def t_quantiles(freedoms: Floats, level: Floats | float) -> Floats:
    """`[freedom, level]`: the half widths of central intervals."""
    return np.asarray(
        stdtrit(freedoms.reshape(freedoms.shape + (1,) * np.ndim(level)), (1 + level) / 2)
    )
