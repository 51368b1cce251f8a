"""Independent, well-scaled features that make the same classifiers as the given ones."""

import math

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._kernels.jit import routine
from fewterms._kernels.lanes import LANES
from fewterms._kernels.rows import assign, dot, row_map, row_sum

# A feature is new if this share of its length lies outside the span of the earlier ones.
_NOVELTY = 1e-7
_TINY, _HUGE = 1e-300, 1e100

_scale = row_map(lambda row, factor: row * factor)
_add_multiple = row_map(lambda total, row, factor: row.times_plus(factor, total))
_inverse_root = row_map(lambda squares: 1.0 / np.sqrt(squares + _TINY))
_rescale = row_map(lambda row, unit: np.maximum(np.minimum(row / unit, _HUGE), -_HUGE))
_count_within = row_sum(lambda row, limit: np.where(abs(row) <= limit, 1.0, 0.0))


@routine
def _typical_magnitude(row: Floats) -> float:
    """Of a few entries, the one nearest the median of those that are not zero."""
    middle = (len(row) + _count_within((row, 0.0))) / 2
    typical, nearest = 1.0, math.inf
    for point in range(len(row)):
        if row[point] != 0.0:
            distance = abs(_count_within((row, abs(row[point]))) - middle)
            if distance < nearest:
                typical, nearest = abs(row[point]), distance
            if nearest <= len(row) / 16 or point >= 16:
                break
    return typical


@routine
def _level_points(features: Floats, count: int, lengths: Floats) -> None:
    """Give each point's features length 1.

    No classifier changes its answer, but a few points near a pole no longer rule the fit.
    """
    assign((lengths,), (0.0,))
    for k in range(count):
        _add_multiple((lengths,), (lengths, features[k], features[k]))
    _inverse_root((lengths,), (lengths,))
    for k in range(count):
        _scale((features[k],), (features[k], lengths))


@routine
def reduce_to_basis(features: Floats, points: int, most: int, lengths: Floats) -> int:
    """Rewrite the first rows of `features[feature, point]` as a basis; return their number."""
    width = -(-points // LANES) * LANES
    for k in range(len(features)):
        _rescale((features[k],), (features[k], _typical_magnitude(features[k, :width])))
    _level_points(features, len(features), lengths)
    rank = 0
    for k in range(len(features)):
        row = features[k]
        before = after = dot((row, row))
        for _ in range(2):  # the second pass removes the first one's rounding errors
            for earlier in range(rank):
                _add_multiple((row,), (row, features[earlier], -dot((row, features[earlier]))))
            after = dot((row, row))
            if after <= _NOVELTY**2 * before or after > 1e-4 * before:
                break
        if after > _NOVELTY**2 * before and rank < most:
            _scale((features[rank],), (row, 1.0 / math.sqrt(after)))
            rank += 1
    _level_points(features, rank, lengths)
    return rank
