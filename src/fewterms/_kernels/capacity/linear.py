"""The measurement of a model that is linear in its parameters, trained by least squares."""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._kernels.capacity.basis import reduce_to_basis
from fewterms._kernels.capacity.curve import fit_dimension
from fewterms._kernels.capacity.draws import RATIOS, REPEATS, Draws
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.lanes import LANES
from fewterms._kernels.linalg import cholesky, solve
from fewterms._kernels.rows import assign, dot, row_map, row_sum

_PIVOT_TOLERANCE = 1e-10

_add_four = row_map(
    lambda total, a, b, c, d, p, q, r, s: (
        a.times_plus(p, b.times_plus(q, total)) + c.times_plus(r, d * s)
    )
)
_agreement = row_sum(
    lambda fit, label: np.where(fit > 0.0, label, np.where(fit < 0.0, -label, 0.0))
)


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
