"""The VC dimension of a tree's linearisation: the linear model whose features are its Jacobian."""

from collections.abc import Sequence

import numpy as np

from fewterms._capacity.design import (
    MOST_PARAMETERS,
    POOL_POINTS,
    ExperimentDesign,
    Reading,
    random_pool,
    random_values,
)
from fewterms._capacity.function_class import weighted_size
from fewterms._common.arrays import Codes, Floats
from fewterms._expression.evaluation import empty_plan
from fewterms._kernels.capacity.draws import RATIOS
from fewterms._kernels.capacity.linear import Workspace, measure_features
from fewterms._kernels.capacity.shapes import PARAMETERS, ShapeScratch, measure_shapes
from fewterms._kernels.lanes import LANES
from fewterms._kernels.rows import aligned_empty, aligned_zeros


def linearised_dimension(jacobian: Floats, seed: int) -> float:
    """Measure h from `jacobian[point, constant]`, whose points are random and in random order.

    Points where it is not finite are left out. The units of the constants do not matter.
    """
    reading = read_linear_model(
        jacobian[np.isfinite(jacobian).all(axis=1)].T, ExperimentDesign(seed)
    )
    return reading.dimension if reading else 0.0


def read_linear_model(features: Floats, design: ExperimentDesign) -> Reading | None:
    """The reading of finite `features[feature, point]`, or None if they are all zero."""
    count, points = features.shape
    if not features.size:
        return None
    rows = aligned_zeros(count, -(-points // LANES) * LANES)
    rows[:, :points] = features
    bench = _bench(count, rows.shape[1], design)
    h = measure_features(rows, points, design.draws, bench)
    return Reading(h, bench.sizes, bench.deviations, bench.repeats, bench.means) if h else None


def linearised_dimensions(
    shapes: Sequence[Codes], parameters: str, design: ExperimentDesign
) -> Floats:
    """What `measure` reads for each shape with these parameters, without the GIL in between."""
    sizes = [len(shape) for shape in shapes]
    room = 1 << max(sizes).bit_length()  # rounded up, so that the random numbers are reused
    nodes = weighted_size(max(sizes))
    work = ShapeScratch(
        np.empty(nodes, dtype=np.int32),
        np.zeros(nodes),
        np.empty(nodes, dtype=np.int32),
        empty_plan(nodes),
        *aligned_empty(2, nodes, POOL_POINTS),
    )
    dimensions = np.empty(len(shapes))
    measure_shapes(
        np.concatenate(shapes),
        np.cumsum(sizes),
        PARAMETERS.index(parameters),
        random_pool(design.seed, room),
        random_values(design.seed, room + 2),
        design.draws,
        work,
        _bench(max(sizes) + 2, POOL_POINTS, design),
        dimensions,
    )
    return dimensions


def _bench(features: int, width: int, design: ExperimentDesign) -> Workspace:
    """Room for the worst case is mostly untouched, so it is not cleared."""
    rank = min(features, MOST_PARAMETERS)
    reach = 2 * int(RATIOS[-1]) * rank + 2 * width + LANES
    return Workspace(
        aligned_empty(rank + 3, reach),
        np.empty((width + 1, rank * (rank + 1) // 2)),
        np.empty((rank, rank)),
        np.empty((rank, rank)),
        aligned_empty(4, reach),
        np.empty(len(RATIOS), dtype=np.int64),
        np.empty((len(RATIOS), design.repeats)),
        np.empty(len(RATIOS), dtype=np.int64),
        np.empty(len(RATIOS)),
    )
