"""A quantity that follows from the constants, such as a half-life, with its interval."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_bounds, numpy_slopes, numpy_values
from fewterms._kernels.trees.operators import VARIABLE
from fewterms._model.fitted import FittedModel

_SLICES = 128
_FAR = 1e12  # standard errors: where an open interval is taken to end
_CANCELLED = 1e-4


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
    half = float(model.quantile(level) * error)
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
