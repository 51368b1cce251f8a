"""Rejecting trees that may be undefined or unbounded on the data's widened box."""

from typing import NamedTuple

from fewterms._common.arrays import Floats
from fewterms._kernels.front.skeleton import WrittenTree
from fewterms._kernels.jit import routine
from fewterms._kernels.trees.intervals import enclose
from fewterms._kernels.trees.operators import VARIABLE

# Interval arithmetic overstates the range of a tree that reads a column twice; slices tighten it.
SLICES = 16


class Box(NamedTuple):
    ends: Floats  # [end, column, slice]; between calls, every slice is the whole box
    scratch: Floats
    largest_value: float


@routine
def _most_read_column(tree: WrittenTree, size: int) -> int:
    column, most = 0, 0
    for node in range(size):
        if tree.codes[node] >= VARIABLE:
            reads = 0
            for other in range(node, size):
                reads += tree.codes[other] == tree.codes[node]
            if reads > most:
                column, most = tree.codes[node] - VARIABLE, reads
    return column


@routine
def stays_bounded(tree: WrittenTree, size: int, box: Box) -> bool:
    column = _most_read_column(tree, size)
    starts, stops = box.ends[0, column], box.ends[1, column]
    low, high = starts[0], stops[0]
    for k in range(1, SLICES):
        starts[k] = stops[k - 1] = low + (high - low) * k / SLICES
    lows, highs = enclose(tree.codes, tree.values, size, tree.plan, box.ends, box.scratch)
    bounded = True
    for k in range(SLICES):
        bounded &= abs(lows[k]) + abs(highs[k]) < box.largest_value
    for k in range(SLICES):
        starts[k], stops[k] = low, high
    return bounded
