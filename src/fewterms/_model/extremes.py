"""A formula's highest or lowest value, where that lies inside the data's range."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._model.fitted import FittedModel

_STEP = 1e-4  # of a column's scale, for differences
_FINEST_SCALE = 1e-6  # of its range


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
