"""Measuring models that are linear in their parameters, and many linearised trees at once."""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._kernels.capacity.curve import FEWEST_POINTS, RATIOS, REPEATS, Draws, fit_dimension
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.lanes import LANES
from fewterms._kernels.linalg import cholesky, solve
from fewterms._kernels.rows import assign, dot, row_map, row_sum
from fewterms._kernels.trees.interpreter import backward, forward, plan_tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE

# A feature is new if this share of its length lies outside the span of the earlier ones.
_NOVELTY = 1e-7
_TINY, _HUGE = 1e-300, 1e100

_scale = row_map(lambda row, factor: row * factor)
_add_multiple = row_map(lambda total, row, factor: row.times_plus(factor, total))
_inverse_root = row_map(lambda squares: 1.0 / np.sqrt(squares + _TINY))
_rescale = row_map(lambda row, unit: np.maximum(np.minimum(row / unit, _HUGE), -_HUGE))
_count_within = row_sum(lambda row, limit: np.where(abs(row) <= limit, 1.0, 0.0))

_PIVOT_TOLERANCE = 1e-10

_add_four = row_map(
    lambda total, a, b, c, d, p, q, r, s: (
        a.times_plus(p, b.times_plus(q, total)) + c.times_plus(r, d * s)
    )
)
_agreement = row_sum(
    lambda fit, label: np.where(fit > 0.0, label, np.where(fit < 0.0, -label, 0.0))
)

# Which parameters a tree is given: its own constants, or weights on its leaves or all its nodes.
PARAMETERS = ("constants", "leaves", "nodes")
_CONSTANTS, _LEAVES, _NODES = range(len(PARAMETERS))
_ADD, _MUL = CODES["add"], CODES["mul"]

_flag_undefined = row_map(lambda flags, row: flags + 0.0 * row)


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


class Workspace(NamedTuple):
    """Room for the experiments, and their results."""

    basis: Floats  # [feature, point]: the pool over and over, as far as an experiment reaches
    sums: Floats  # [point, pair of features]
    gram: Floats
    factor: Floats
    rows: Floats  # [4, point]
    sizes: Ints
    deviations: Floats  # [size, repeat]
    repeats: Ints
    means: Floats


@routine
def _lay_out(features: Floats, rank: int, points: int, bench: Workspace) -> None:
    """Repeat the features along `basis`, with rows of zeros up to a multiple of four."""
    reach = points + 2 * bench.sizes[-1] + LANES
    for k in range(-(-rank // 4) * 4):
        for start in range(0, reach, points):
            lap = bench.basis[k, start : start + features.shape[1]]
            if k < rank:
                assign((lap,), (features[k],))
            else:
                assign((lap,), (0.0,))


@routine
def _running_products(basis: Floats, rank: int, points: int, sums: Floats) -> None:
    """`sums[p]` is the lower triangle of the first p points' Gram matrix, row after row."""
    for pair in range(rank * (rank + 1) // 2):
        sums[0, pair] = 0.0
    for point in range(points):
        pair = 0
        for a in range(rank):
            for b in range(a + 1):
                sums[point + 1, pair] = sums[point, pair] + basis[a, point] * basis[b, point]
                pair += 1


@routine
def _window_gram(rank: int, points: int, first: int, count: int, bench: Workspace) -> None:
    laps, last = divmod(first + count, points)
    whole, upper, lower = bench.sums[points], bench.sums[last], bench.sums[first]
    pair = 0
    for a in range(rank):
        for b in range(a + 1):
            bench.gram[a, b] = laps * whole[pair] + upper[pair] - lower[pair]
            pair += 1


@routine
def _experiment(rank: int, first: int, count: int, source: Floats, bench: Workspace) -> float:
    """The deviation on `count` points from `first` on, whose Gram matrix is on the bench."""
    basis, padded = bench.basis, -(-count // LANES) * LANES
    right, weights = bench.rows[0], bench.rows[1]
    labels, fit = bench.rows[2, :padded], bench.rows[3, :padded]
    assign((labels,), (source,))
    for spare in range(count, padded):
        labels[spare] = 0.0
    for k in range(rank):
        right[k] = dot((labels, basis[k, first:]))
    cholesky(bench.gram, bench.factor, rank, _PIVOT_TOLERANCE)
    solve(bench.factor, right, weights, rank)
    assign((fit,), (0.0,))
    for k in range(0, rank, 4):
        a, b = basis[k, first:], basis[k + 1, first:]
        c, d = basis[k + 2, first:], basis[k + 3, first:]
        p, q, r, s = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        _add_four((fit,), (fit, a, b, c, d, p, q, r, s))
    return _agreement((fit, labels)) / count


@kernel
def measure_features(features: Floats, points: int, draws: Draws, bench: Workspace) -> float:
    """The VC dimension of `features[feature, point]`, which are finite, and 0 past `points`.

    The features are overwritten. Their rank is the first guess at the dimension.
    """
    rank = reduce_to_basis(features, points, len(bench.gram), bench.rows[0, : features.shape[1]])
    if rank == 0:
        return 0.0
    for size in range(len(RATIOS)):
        bench.sizes[size], bench.repeats[size] = math.ceil(RATIOS[size] * rank), REPEATS
    _lay_out(features, rank, points, bench)
    _running_products(bench.basis, rank, points, bench.sums)
    assign((bench.rows[1],), (0.0,))
    for size in range(len(RATIOS)):
        count = 2 * bench.sizes[size]
        for repeat in range(bench.deviations.shape[1]):
            first = draws.first_point[size, repeat] % points
            labels = draws.labels[draws.first_label[size, repeat] :]
            _window_gram(rank, points, first, count, bench)
            bench.deviations[size, repeat] = _experiment(rank, first, count, labels, bench)
    return fit_dimension(bench.sizes, bench.deviations, bench.repeats, bench.means)


class ShapeScratch(NamedTuple):
    """Room for the largest tree with its weights."""

    codes: Codes
    values: Floats
    columns: Codes
    plan: Ints
    scratch: Floats  # [node, point]
    adjoints: Floats


@kernel
def add_weights(shape: Codes, parameters: int, codes: Codes) -> int:
    """Write the tree with its weights as constants, and a scale and an offset; return its size."""
    size = 0
    for code in shape:
        codes[size] = code
        size += 1
        if code >= VARIABLE if parameters == _LEAVES else parameters == _NODES and code != CONSTANT:
            codes[size], codes[size + 1] = CONSTANT, _MUL
            size += 2
    if parameters == _CONSTANTS:
        return size
    codes[size], codes[size + 1], codes[size + 2], codes[size + 3] = CONSTANT, _MUL, CONSTANT, _ADD
    return size + 4


@routine
def _set_leaves(size: int, constants: Floats, work: ShapeScratch) -> None:
    """Number the columns as they appear, and give the constants their random values."""
    inputs = used = 0
    for node in range(size):
        code = work.codes[node]
        if code == CONSTANT:
            work.values[node] = constants[used]
            used += 1
        elif code >= VARIABLE:
            work.columns[inputs], place = code, 0
            while work.columns[place] != code:
                place += 1
            work.codes[node], inputs = VARIABLE + place, max(inputs, place + 1)


@routine
def _jacobian(size: int, pool: Floats, work: ShapeScratch) -> tuple[int, int]:
    """Leave it in `adjoints[:parameters, :points]`, without the points where it is undefined."""
    plan_tree(work.codes, size, work.plan, np.bool_(True))
    flags = work.scratch[forward(work.codes, work.values, size, work.plan, pool, work.scratch)]
    slopes = work.adjoints
    assign((slopes[size - 1],), (1.0,))
    backward(work.codes, size, work.plan, pool, work.scratch, slopes)
    count = points = 0
    for node in range(size):
        if work.codes[node] == CONSTANT:
            assign((slopes[count],), (slopes[node],))
            _flag_undefined((flags,), (flags, slopes[count]))
            count += 1
    for point in range(len(flags)):
        defined = math.isfinite(flags[point])
        if points < point or not defined:
            for k in range(count):
                slope, slopes[k, point] = slopes[k, point], 0.0
                slopes[k, points] = slope if defined else 0.0
        points += defined
    return count, points


@kernel
def measure_shapes(
    shapes: Codes,
    ends: Ints,
    parameters: int,
    pool: Floats,
    constants: Floats,
    draws: Draws,
    work: ShapeScratch,
    bench: Workspace,
    dimensions: Floats,
) -> None:
    """The linearised dimensions of trees that lie end to end; infinite for an undefined one."""
    start = 0
    for tree in range(len(ends)):
        size = add_weights(shapes[start : ends[tree]], parameters, work.codes)
        start = ends[tree]
        _set_leaves(size, constants, work)
        count, points = _jacobian(size, pool, work)
        if count and points < FEWEST_POINTS:
            dimensions[tree] = math.inf
        else:
            dimensions[tree] = measure_features(work.adjoints[:count], points, draws, bench)
