"""Profile likelihood: how far each constant can move, with the others refitted at every step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.curvature import standard_errors
from fewterms._model.fitting import Effort, Optimum, Predictor, Prior, minimise
from fewterms._model.form import Form
from fewterms._model.observations import Observations
from fewterms._model.projection import Projection

LEVELS = np.array([0.9, 0.95, 0.99])
MOST_TRACED = 40  # parameters; the work grows with the fourth power of their number
_REFIT_STEPS, _PROJECTED_STEPS, _REFIT_DEVIANCE = 40, 12, 1e-3
_MOST_REFITS = 24  # for one level
_NEAR_ENOUGH = 0.01  # of the signed root of the deviance
_FARTHEST_STRIDE, _LONGEST_FALL, _LAST_DIGITS = 4.0, 1e-3, 1e-13
_ENDLESS = 200.0  # times a constant and its error: so far out, only rounding would end a path
_LEVELLED_OFF = 0.02  # a stride that gains less than this share of what is lacking
_LOOSE, _MOST_LOOSE = 0.3, 3  # a standard error as a share of its constant; such constants
_VAGUE, _LOST = 3.0, 30.0  # the same share
_DECADES = 10.0 ** np.arange(-12, 1)
_RUN_OFF = 0.01  # of the curve's range: a constant that moves it by less has run off
_IN_SIGHT = 2.0  # nats

# Given `[path, parameter]` starts, the paths to follow, and the heights that would end them: each
# one's height, which is the root of its deviance from the optimum, and its parameters.
HeldFit = Callable[[Floats, Bools, Floats], tuple[Floats, Floats]]


class Tracing(IntEnum):
    """When a fit's intervals follow its profile likelihood, and not its standard errors."""

    NEVER = 0
    IF_SEPARATED = 1
    ALWAYS = 2

    @property
    def allowed(self) -> "Tracing":
        return min(self, _MOST_TRACING.get())


_MOST_TRACING = ContextVar("most_tracing", default=Tracing.ALWAYS)


@contextmanager
def without_profiles() -> Iterator[None]:
    """For fits that only predict, as a fold's do. Profiles can cost far more than the fit."""
    token = _MOST_TRACING.set(Tracing.NEVER)
    try:
        yield
    finally:
        _MOST_TRACING.reset(token)


class Profile(NamedTuple):
    reaches: Floats  # [parameter, down or up, level]: how far each interval extends
    flat_directions: Floats  # [parameter, k]: moves that change no prediction

    def reaches_at(self, size: Floats, sizes: Floats, errors: Floats) -> Floats:
        """`[down or up, parameter]` for each one's quantile, given `sizes[parameter, level]`."""
        if (is_traced := (size[:, None] == sizes).all(axis=0)).any():
            return self.reaches[:, :, is_traced.argmax()].T
        knots = np.c_[np.zeros(len(size)), sizes]
        below = (np.sum(knots <= size[:, None], axis=1) - 1).clip(max=len(LEVELS) - 1)
        each = np.arange(len(size))
        low, high = knots[each, below], knots[each, below + 1]
        share = ((size - low) / (high - low)).clip(max=1)
        # In standard errors' worth: a parabola's at zero, and straight between the levels.
        slopes = np.dstack([np.c_[errors, errors], self.reaches / sizes[:, None]])
        lower, upper = slopes[each, :, below].T, slopes[each, :, below + 1].T
        parts = (
            np.where(share < 1, lower, 0.0) * (1 - share),
            np.where(share > 0, upper, 0.0) * share,
        )
        return size * (parts[0] + parts[1])


class Paths(NamedTuple):
    """Each leads away from an optimum, with one parameter moved and then held."""

    starts: Floats  # [path, parameter]
    numbers: Ints  # of the parameter that each moves
    headings: Floats  # [path, parameter]: to second order, where a unit of its move leads
    errors: Floats  # that parameter's standard error, for a first step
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
    zeros = np.where(signs * origins < 0, np.abs(origins), np.inf)  # how far off zero lies
    reach = np.minimum(rooms, _ENDLESS * np.maximum(paths.errors, np.abs(origins)))
    while (is_live := (levels < targets.shape[1]) & (near < reach) & (stalls <= 2)).any():
        target = targets[each, np.minimum(levels, targets.shape[1] - 1)]
        lacking, is_open = target - low, np.isinf(far)
        ahead = np.fmin(
            near + lacking * stride,
            np.where(near > 0, np.maximum(_FARTHEST_STRIDE * near, paths.errors), np.inf),
        )
        # Past zero there may be a mirror image of the fit, so no step leaps over it.
        ahead = np.where(near < zeros, np.minimum(ahead, zeros), ahead)
        between = near + np.clip(lacking / (high - low), 0.3, 0.95) * (far - near)
        # From a constant that has run off, the way back toward zero may be level for many decades.
        left = zeros - near
        least = np.maximum(zeros - far, _LONGEST_FALL**2 * left)
        is_falling = (far <= zeros) & (left > 10 * least) & (low < target / 2) & (tries > 1)
        between = np.where(is_falling, zeros - np.sqrt(left * least), between)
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
        has_stalled = (
            is_stale
            & ~is_there
            & np.isinf(far)
            & (near != zeros)
            & (gain < _LEVELLED_OFF * lacking)
        )
        stalls = np.where(is_live, has_stalled * (stalls + 1), stalls)
        tries = tries + (is_live & ~is_retried)
        is_cliff = far - near < _NEAR_ENOUGH * np.minimum(near, np.abs(origins + signs * near))
        is_cliff = (is_cliff & is_retried) | (is_past & np.isinf(high) & (near == zeros))
        is_done = is_there | (is_live & ((tries >= _MOST_REFITS) | is_cliff))
        nudged = near + (target - low) * np.minimum(stride, 2 * near / target)
        ends = np.select([is_there, np.isinf(far)], [np.minimum(nudged, rooms), rooms], near)
        reaches[each[is_done], levels[is_done]] = ends[is_done]
        # A wall that is too high for one level stops the next ones too.
        goes_on = is_done & (is_there | (high < targets[:, -1]) | np.isinf(far))
        levels += is_done
        tries[goes_on], far[goes_on] = 0, np.inf
    # Nearer to zero than this, a limit is lost in the rounding of its distance.
    is_lost = np.abs(reaches / zeros[:, None] - 1) < _LAST_DIGITS
    return np.where(is_lost, zeros[:, None], reaches)


class Peak(NamedTuple):
    """An optimum whose likelihood is calibrated, with the parameters that are to be profiled."""

    predictor: Predictor
    best: Optimum
    root: Floats  # of the parameters' covariance
    limits: Floats
    data: Observations
    prior: Prior | None
    numbers: Ints


class _Minimised:
    """Refits the paths one by one. Each belongs to one of the `peaks`, and holds one parameter."""

    def __init__(self, peaks: Sequence[Peak], owners: Ints, moved: Ints) -> None:
        self._peaks, self._owners, self._moved = peaks, owners, moved
        self._least = [self._fit(each, each.best.parameters, each.limits, 0).loss for each in peaks]

    def refitted(self, starts: Floats, paths: Ints, steps: int) -> tuple[Floats, Floats]:
        """The parameters, and their deviances from the peaks."""
        found, deviances = starts.copy(), np.empty(len(starts))
        for at, (owner, held) in enumerate(
            zip(self._owners[paths], self._moved[paths], strict=True)
        ):
            within = self._peaks[owner].limits.copy()
            within[:, held] = starts[at, held]
            fit = self._fit(self._peaks[owner], starts[at], within, steps)
            found[at], deviances[at] = fit.parameters, 2 * (fit.loss - self._least[owner])
        return found, deviances

    def influences(self, parameters: Floats, paths: Ints) -> Floats:
        """As `Projection.influences`, but infinite for a parameter that only scales a term."""
        found = []
        for own, owner in zip(parameters, self._owners[paths], strict=True):
            (eta, slopes), best = self._peaks[owner].predictor.at(own), self._peaks[owner].best
            shares = np.abs(own * slopes).max(axis=0) / np.ptp(eta)
            found.append(np.where((slopes == best.slopes).all(axis=0), np.inf, shares))
        return np.array(found)

    def _fit(self, peak: Peak, start: Floats, within: Floats, steps: int) -> Optimum:
        predictor, best, _, _, data, prior, _ = peak
        effort = Effort(steps, _REFIT_DEVIANCE / data.count, is_precise=True)
        holds = best.likelihood.has_intercept  # A baseline has to follow.
        return minimise(
            predictor,
            start,
            data,
            best.likelihood,
            effort,
            prior,
            limits=within,
            holds_likelihood=holds,
        )


class _Projected:
    """The same for least squares, where all the paths are refitted at once."""

    def __init__(self, peaks: Sequence[Peak], owners: Ints, moved: Ints, form: Form) -> None:
        tables = [each.best.likelihood.working(each.best.eta, each.data) for each in peaks]
        form = replace(form, tree=form.predictor_tree(peaks[0].best.likelihood))
        self._projection = Projection(form, *tables, solves=np.isinf(form.limits).sum(axis=0) == 2)
        self._owners, self._held = owners, moved[:, None] == np.arange(form.count)
        precisions = [
            each.best.likelihood.expand(each.best.eta, each.data).weights.sum() for each in peaks
        ]
        self._units = (precisions / np.sum(self._projection.stack.roots**2, axis=1))[owners]
        optima = np.array([each.best.parameters for each in peaks])
        at_rest = self._projection.solved(
            optima, np.arange(len(peaks)), np.ones(optima.shape, bool)
        )
        self._least = at_rest.errors[owners]

    def refitted(self, starts: Floats, paths: Ints, steps: int) -> tuple[Floats, Floats]:
        held, units = self._held[paths], self._units[paths]
        trials = self._projection.solved(starts, self._owners[paths], held)
        steps = min(steps, _PROJECTED_STEPS)
        trials = self._projection.improved(trials, steps, held, _REFIT_DEVIANCE / units)
        return trials.parameters, (trials.errors - self._least[paths]) * units

    def influences(self, parameters: Floats, paths: Ints) -> Floats:
        found = self._projection.influences(parameters, self._owners[paths])
        return np.where(self._projection.is_linear, np.inf, found)


def profile(peaks: Sequence[Peak], targets: Floats, form: Form | None = None) -> Floats:
    """`[parameter, down or up, level]`: the reaches of the peaks' `numbers`, one after another.

    `form` is that of all the peaks, if they have one.
    """
    owners = np.arange(len(peaks)).repeat([2 * len(each.numbers) for each in peaks])
    moved = np.concatenate([each.numbers for each in peaks]).repeat(2)
    each, sides = np.arange(len(moved)), np.arange(len(moved)) % 2
    optima = np.array([peak.best.parameters for peak in peaks])[owners]
    errors = np.array([standard_errors(peak.root) for peak in peaks])[owners]
    is_moved, own_errors = moved[:, None] == np.arange(optima.shape[1]), errors[each, moved]
    covariances = [(p.root / standard_errors(p.root)[:, None])[p.numbers] @ p.root.T for p in peaks]
    headings = np.concatenate(covariances).repeat(2, axis=0) / own_errors[:, None]
    # A parabola says nothing of where a constant goes that is so much in doubt.
    headings *= (errors < _VAGUE * np.abs(optima)) | is_moved
    is_loose = (~(errors < _LOOSE * np.abs(optima)) | (errors == 0)) & ~is_moved
    fitter: _Minimised | _Projected
    if form is not None and all(map(_is_least_squares, peaks)):
        fitter = _Projected(peaks, owners, moved, form)
    else:
        fitter = _Minimised(peaks, owners, moved)

    def refit(starts: Floats, is_live: Bools, ends: Floats) -> tuple[Floats, Floats]:
        found, deviances, paths = starts.copy(), np.full(len(starts), np.inf), each[is_live]
        found[paths], deviances[paths] = fitter.refitted(starts[paths], paths, _REFIT_STEPS)
        is_past = ((1 - _NEAR_ENOUGH) * ends) ** 2 < np.where(deviances < np.inf, deviances, 0)
        is_off = is_loose & is_past[:, None] & (np.abs(found) >= np.abs(optima))
        if len(paths := each[is_off.any(axis=1)]):
            is_off[paths] &= fitter.influences(found[paths], paths) < _RUN_OFF
            _rescue(
                fitter, found, deviances, optima, is_off & (is_off.cumsum(axis=1) <= _MOST_LOOSE)
            )
        return np.sqrt(np.maximum(deviances, 0.0)), found

    rooms = np.abs(peaks[0].limits[sides, moved] - optima[each, moved])
    # One constant may be near zero by chance. Of several, the errors say nothing of a first step.
    is_lost = errors > _LOST * np.abs(optima)
    is_lost = is_lost[each, moved] & (is_lost.sum(axis=1) > 1) & (optima[each, moved] != 0)
    strides = np.where(
        is_lost, np.abs(optima[each, moved]) / (3 * targets.repeat(2, axis=0)[:, 0]), own_errors
    )
    paths = Paths(optima, moved, headings * (2 * sides[:, None] - 1), strides, rooms)
    return trace(refit, paths, targets.repeat(2, axis=0)).reshape(-1, 2, targets.shape[1])


def _is_least_squares(peak: Peak) -> bool:
    return peak.best.likelihood.has_fixed_weights(peak.data) and peak.prior is None


def _rescue(
    fitter: _Minimised | _Projected, found: Floats, deviances: Floats, optima: Floats, is_off: Bools
) -> None:
    """A constant that has run off has no slope to come back by, on either side of infinity."""
    paths, numbers = (each.repeat(2) for each in np.nonzero(is_off))
    if not len(paths):
        return
    cases, farthest = np.arange(len(paths)), np.abs(optima[paths, numbers]) / np.median(_DECADES)
    values = found[paths, numbers].clip(-farthest, farthest) * (-1) ** cases
    starts = found[paths, None].repeat(len(_DECADES), axis=1)
    starts[cases, :, numbers] = values[:, None] * _DECADES
    seen = fitter.refitted(np.concatenate(starts), paths.repeat(len(_DECADES)), 0)[1]
    is_in_sight = seen.reshape(len(paths), -1) < deviances[paths, None] + 2 * _IN_SIGHT
    cases = cases[is_in_sight.any(axis=1)]
    nearest = starts[cases, is_in_sight[cases].argmax(axis=1)]
    again = fitter.refitted(nearest, paths[cases], _REFIT_STEPS)
    for path, parameters, deviance in zip(paths[cases], *again, strict=True):
        if deviance < deviances[path]:
            found[path], deviances[path] = parameters, deviance


def t_quantiles(freedoms: Floats, level: Floats | float) -> Floats:
    """`[freedom, level]`: the half widths of central intervals."""
    return np.asarray(
        stdtrit(freedoms.reshape(freedoms.shape + (1,) * np.ndim(level)), (1 + level) / 2)
    )
