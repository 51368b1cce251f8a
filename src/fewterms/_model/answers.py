"""What a fitted model can be asked: derived quantities, inverses, optima and where to measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_bounds, numpy_slopes, numpy_values
from fewterms._kernels.trees.operators import VARIABLE
from fewterms._model.fitted import FittedModel

_SLICES = 128
_FAR = 1e12  # standard errors: where an open interval is taken to end
_CANCELLED = 1e-4

_GRID = 256
_DECADES = 12  # that the grid reaches toward each end of the range, where a dose curve may live
_HALVINGS = 48
_ROUNDING = 1e-12  # of the curve's size

_STEP = 1e-4  # of a column's scale, for differences
_QUANTIFIED = 3
_FINEST_SCALE = 1e-6  # of its range


class Estimate(NamedTuple):
    value: float
    standard_error: float
    lower: float
    upper: float


@np.errstate(all="ignore")
def derived(model: FittedModel, quantity: Tree, level: float) -> Estimate:
    """The quantity reads the model's parameters as its columns.

    In one constant, its interval is the image of that constant's. In several it is by the delta
    method, on the log scale if the quantity keeps its sign over all their intervals.
    """
    parameters, reads = model.form.parameters, np.flatnonzero(quantity.codes >= VARIABLE)
    value = float(numpy_values(quantity, parameters[None])[0])
    slopes = numpy_slopes(quantity, parameters[None], reads)[1][0]
    gradient = np.bincount(quantity.codes[reads] - VARIABLE, slopes, len(parameters))
    error = float(np.hypot.reduce(gradient @ model.covariance_root, initial=0.0))
    flat, ends = model.flat_directions, model.parameter_intervals(level)
    if np.any(np.abs(gradient @ flat) > _CANCELLED * (np.abs(gradient) @ np.abs(flat))):
        error = np.inf
    if len(quantity.used_columns) == 1:
        (number,) = quantity.used_columns
        reach = _FAR * max(model.standard_errors[number], abs(parameters[number]))
        reached = [_image(quantity, parameters, number, end, reach) for end in ends[:, number]]
        return Estimate(
            value, error, float(np.min(np.r_[*reached])), float(np.max(np.r_[*reached]))
        )
    half = model.quantile(level, np.asarray(gradient, float)) * error
    least, most = numpy_bounds(quantity, ends[:1], ends[1:])
    if least[0] > 0 or most[0] < 0:
        lower, upper = sorted((value * np.exp(np.array([-half, half]) / value)).tolist())
        return Estimate(value, error, lower, upper)
    return Estimate(value, error, value - half, value + half)


def _image(quantity: Tree, parameters: Floats, number: int, end: float, reach: float) -> Floats:
    """The values on the way from the estimate to one end. A pole ends them with infinity."""
    points, start = np.tile(parameters, (_SLICES + 1, 1)), parameters[number]
    if np.isfinite(end):
        points[:, number] = np.linspace(start, end, _SLICES + 1)
    else:
        points[1:, number] += np.sign(end) * np.geomspace(reach / _FAR / _SLICES, reach, _SLICES)
    corners = np.sort([points[:-1], points[1:]], axis=0)
    is_finite = np.isfinite(numpy_bounds(quantity, corners[0], corners[1])).all(axis=0)
    values = numpy_values(quantity, points)
    if not is_finite.all():
        last = int(is_finite.argmin())
        before = numpy_values(quantity, points[[last]] - (points[last + 1] - points[last]) / 2)
        return np.append(values[: last + 1], np.copysign(np.inf, values[last] - before))
    if np.isinf(end):
        points[-1, number] = end
        limit = numpy_values(quantity, points[-1:])
        values = np.append(values, limit[~np.isnan(limit)])
    return values


@dataclass(frozen=True, eq=False)
class Curve:
    """The model along one column, between two values, with the other columns as in `row`."""

    model: FittedModel
    row: Floats
    column: int
    low: float
    high: float
    exposure: float = 1.0

    def at(self, x: Floats) -> Floats:
        return self.exposure * self.model.predict(self._rows(x))

    @cached_property
    def grid(self) -> Floats:
        width = self.high - self.low
        near = width * np.geomspace(10.0**-_DECADES, 1, _GRID)[:-1]
        return np.unique(np.r_[np.linspace(self.low, self.high, 4 * _GRID), self.low + near])

    @cached_property
    def values(self) -> Floats:
        return self.at(self.grid)

    @cached_property
    def direction(self) -> float:
        """1 if it first rises, -1 if it first falls, and 0 if it is flat."""
        return float(np.sign(self._steps[np.abs(self._steps).astype(bool).argmax()]))

    @property
    def turn(self) -> float | None:
        """Where it first turns back or is undefined, if it does."""
        wrong = np.flatnonzero(~(self._steps * self.direction >= 0))
        return float(self.grid[wrong[0]]) if len(wrong) else None

    def solve(self, signals: Floats) -> Floats:
        """NaN for a signal that the curve does not reach. The curve must not turn."""
        rising, targets = self.direction * self.values, self.direction * signals
        above = np.searchsorted(np.maximum.accumulate(rising), targets).clip(1, len(rising) - 1)
        found = _bisect(
            lambda x: self.direction * self.at(x) < targets, self.grid[above - 1], self.grid[above]
        )
        slack = _ROUNDING * np.abs(rising).max()
        is_reached = (rising[0] - slack <= targets) & (targets <= rising[-1] + slack)
        return np.where(is_reached, found, np.nan)

    def ends(
        self,
        signals: Floats,
        values: Floats,
        level: float,
        sigma: float | None,
        repeats: float = 1.0,
    ) -> list[Floats]:
        """Around each value, the stretch whose prediction band holds the signal (Fieller).

        It may pass the range by as much again. One that is still open there is infinite.
        """

        def holds(x: Floats, signals: Floats) -> Bools:
            bars = None if sigma is None else np.full(len(x), sigma)
            lower, upper = self.model.interval(
                self._rows(x), level, bars, np.full(len(x), self.exposure), repeats=repeats
            )
            return (lower <= signals) & (signals <= upper)

        beyond = np.linspace(0, self.high - self.low, _GRID)
        grid = np.unique(np.r_[self.low - beyond, self.grid, self.high + beyond])
        is_held, ends = holds(grid, signals[:, None]), []
        for side in (-1, 1):
            outward = grid[::side]
            is_past = ~is_held[:, ::side] & (side * outward > side * values[:, None])
            first = is_past.argmax(axis=1)
            inner = side * np.maximum(side * outward[first - 1], side * values)
            end = _bisect(lambda x: holds(x, signals), inner, outward[first])
            # Where the curve itself ends at zero, as a power does, so does the interval.
            end[np.abs(end) < 2.0**-_HALVINGS * (self.high - self.low)] = 0.0
            ends.append(np.where(is_past.any(axis=1), end, side * np.inf))
        return ends

    @cached_property
    def _steps(self) -> Floats:
        steps = np.diff(self.values)
        return np.where(np.abs(steps) < _ROUNDING * np.nanmax(np.abs(self.values)), 0.0, steps)

    def _rows(self, x: Floats) -> Floats:
        rows = np.tile(self.row, (len(x), 1))
        rows[:, self.column] = x
        return rows


def _bisect(holds: Callable[[Floats], Bools], inside: Floats, outside: Floats) -> Floats:
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        is_inside = holds(middle)
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return inside


class DetectionLimits(NamedTuple):
    decision: float  # a blank reads above this with the probability alpha
    detection: float  # and a sample of this much reads below that as rarely
    quantification: float  # where the two-sided interval is a third of the value to each side


def detection_limits(curve: Curve, alpha: float) -> DetectionLimits:
    """The curve begins at zero."""
    blank = curve.values[:1]
    ends = curve.model.interval(curve._rows(curve.grid[:1]), 1 - 2 * alpha, None)
    critical = ends[int(curve.direction > 0)] - blank
    decision, detection = curve.solve(blank + critical * [1, 2]).tolist()

    def is_vague(x: Floats) -> Bools:
        half = np.ptp(curve.model.interval(curve._rows(x), 1 - alpha, None), axis=0) / 2
        return ~(_QUANTIFIED * half < np.abs(curve.at(x * (1 + _STEP)) - curve.at(x)) / _STEP)

    first = int(is_vague(curve.grid).argmin())
    found = _bisect(is_vague, curve.grid[[first - 1]], curve.grid[[first]])[0] if first else np.nan
    return DetectionLimits(decision, detection, float(found))


class Extreme(NamedTuple):
    is_maximum: bool
    point: Floats  # a whole row
    value: float
    inside: Ints  # the columns in which it is a turning point; the others are at an end
    reaches: Floats  # how far the interval of its place in each of those extends to either side


@np.errstate(all="ignore")
def inner_extremes(
    model: FittedModel, points: Floats, columns: Ints, box: Floats, level: float
) -> list[Extreme]:
    """Over these columns of `box[end, column]`, from the best of `points`.

    A peak counts only if it stands above both ends of a column by more than the fit's own doubt.
    """
    found = []
    for sign in (1.0, -1.0):
        point, scales = _climbed(model, sign, points, columns, box)
        inside = [at for at in columns.tolist() if _stands_out(model, sign, point, at, box, level)]
        if inside:
            errors = _errors(model, point, np.array(inside), _STEP * scales[inside])
            value = float(model.predict(point[None])[0])
            found.append(
                Extreme(sign > 0, point, value, np.array(inside), model.quantile(level) * errors)
            )
    return found


def _climbed(
    model: FittedModel, sign: float, points: Floats, columns: Ints, box: Floats
) -> tuple[Floats, Floats]:
    from scipy.optimize import minimize

    heights = sign * model.predict(points)
    heights[~np.isfinite(heights)] = np.nan
    start, size = points[np.nanargmax(heights)], np.nanstd(heights) or 1.0
    # A dose's optimum may lie decades below the top of its range.
    widths = box[1] - box[0]
    scales = np.where(start > box[0], np.maximum(start - box[0], _FINEST_SCALE * widths), widths)

    def at(moves: Floats) -> Floats:
        rows = np.tile(start, (len(moves), 1))
        rows[:, columns] += moves * scales[columns]
        return rows.clip(*box)

    def depth(move: Floats) -> tuple[float, Floats]:
        steps = _STEP * np.eye(len(columns))
        depths = -sign * model.predict(at(move + np.vstack([0 * move, steps, -steps]))) / size
        above, below = np.split(depths[1:], 2)
        return depths[0], (above - below) / (2 * _STEP)

    limits = ((box - start) / scales).T[columns]
    best = minimize(depth, np.zeros(len(columns)), jac=True, bounds=limits, method="L-BFGS-B")
    return at(best.x[None])[0], scales


def _stands_out(
    model: FittedModel, sign: float, point: Floats, column: int, box: Floats, level: float
) -> bool:
    rows = np.tile(point, (3, 1))
    rows[1:, column] = box[:, column]
    eta, moves = _linear(model, rows)
    doubts = model.quantile(level) * np.linalg.norm(moves[0] - moves[1:], axis=1)
    return bool(np.all(sign * (eta[0] - eta[1:]) > doubts))


def _errors(model: FittedModel, point: Floats, inside: Ints, steps: Floats) -> Floats:
    """By the delta method: the slope stays zero as the constants move."""
    count, moves = len(inside), np.eye(len(point))[inside] * steps[:, None]
    pairs = (moves[:, None] + moves, moves[:, None] - moves)
    corners = [point + sign * each.reshape(-1, len(point)) for each in pairs for sign in (1, -1)]
    a, b, c, d = (_linear(model, rows)[0].reshape(count, count) for rows in corners)
    tilts = (_linear(model, point + moves)[1] - _linear(model, point - moves)[1]) / 2
    shifts = np.linalg.pinv(np.nan_to_num((a + b - c - d) / 4)) @ tilts
    return steps * np.linalg.norm(shifts, axis=1)


def _linear(model: FittedModel, rows: Floats) -> tuple[Floats, Floats]:
    """Of the groups' mean, without the spread between them."""
    eta, moves = model.linear(rows)
    return eta, moves[:, : model.covariance_root.shape[1]]


class Proposed(NamedTuple):
    point: Floats
    predictions: Floats  # of each formula
    scatter: float  # half the width of their bands there


@np.errstate(all="ignore")
def most_telling(models: Sequence[FittedModel], points: Floats, level: float) -> Proposed:
    """Where they disagree most, against the noise and their own doubt (Buzzi-Ferraris)."""
    predictions = np.array([model.predict(points) for model in models])
    widths = np.array([np.ptp(model.interval(points, level, None), axis=0) for model in models])
    scatter = np.sqrt(np.mean(widths**2, axis=0)) / 2
    merits = predictions.std(axis=0) / scatter
    best = int(np.where(np.isfinite(merits), merits, -1).argmax())
    return Proposed(points[best], predictions[:, best], float(scatter[best]))
