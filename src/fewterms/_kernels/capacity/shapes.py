"""Giving trees their parameters, and measuring many linearised trees in one call."""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._kernels.capacity.draws import FEWEST_POINTS, Draws
from fewterms._kernels.capacity.linear import Workspace, measure_features
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.rows import assign, row_map
from fewterms._kernels.trees.interpreter import backward, forward, plan_tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE

# Which parameters a tree is given: its own constants, or weights on its leaves or all its nodes.
PARAMETERS = ("constants", "leaves", "nodes")
_CONSTANTS, _LEAVES, _NODES = range(len(PARAMETERS))
_ADD, _MUL = CODES["add"], CODES["mul"]

_flag_undefined = row_map(lambda flags, row: flags + 0.0 * row)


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
