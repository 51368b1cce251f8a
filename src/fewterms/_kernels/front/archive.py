"""The best few skeletons of each size, in order of score."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints, Words
from fewterms._kernels.front.fitting import EXACT_LOSS
from fewterms._kernels.front.skeleton import Skeleton
from fewterms._kernels.jit import routine
from fewterms._kernels.random import below, uniform
from fewterms._kernels.trees.interpreter import plan_tree

# Losses this close belong to one function written in two ways.
_SAME_LOSS = 2e-4

# Parents are drawn from sizes up to this far past the best-scoring one.
_LOOK_AHEAD = 10


class Archive(NamedTuple):
    """Indexed by `[size, place]`. An empty place has an infinite score."""

    codes: Codes
    weights: Floats
    lengths: Ints
    keys: Ints
    losses: Floats
    scores: Floats


@routine
def draw_parent(archive: Archive, parent: Skeleton, stream: Words) -> int:
    """Copy a random member into `parent`, and return its length. The archive is never empty."""
    sizes, places = archive.scores.shape
    best = 0
    for size in range(sizes):
        if archive.scores[size, 0] < archive.scores[best, 0]:
            best = size
    while True:
        size = below(stream, min(sizes, best + _LOOK_AHEAD + 1))
        place = int(places * uniform(stream) ** 2)
        if archive.scores[size, place] < np.inf:
            break
    length = archive.lengths[size, place]
    for node in range(length):
        parent.codes[node] = archive.codes[size, place, node]
        parent.weights[node] = archive.weights[size, place, node]
    plan_tree(parent.codes, length, parent.plan, True)
    return length


@routine
def _move(archive: Archive, size: int, source: int, target: int) -> None:
    for node in range(archive.lengths[size, source]):
        archive.codes[size, target, node] = archive.codes[size, source, node]
        archive.weights[size, target, node] = archive.weights[size, source, node]
    archive.lengths[size, target] = archive.lengths[size, source]
    archive.keys[size, target] = archive.keys[size, source]
    archive.losses[size, target] = archive.losses[size, source]
    archive.scores[size, target] = archive.scores[size, source]


@routine
def _displaces_twins(archive: Archive, key: int, loss: float, score: float) -> bool:
    """Remove the members that are the same structure or function, unless one scores better."""
    sizes, places = archive.scores.shape
    for size in range(sizes):
        for place in range(places - 1, -1, -1):
            gap = abs(archive.losses[size, place] - loss)
            is_twin = archive.keys[size, place] == key or gap < _SAME_LOSS * loss + EXACT_LOSS
            if is_twin and archive.scores[size, place] < np.inf:
                if archive.scores[size, place] <= score:
                    return False
                for later in range(place + 1, places):
                    _move(archive, size, later, later - 1)
                archive.scores[size, places - 1] = np.inf
    return True


@routine
def admit(
    archive: Archive, child: Skeleton, length: int, size: int, key: int, loss: float, score: float
) -> None:
    """Add a child that scores better than the last member of its size."""
    if not _displaces_twins(archive, key, loss, score):
        return
    place = archive.scores.shape[1] - 1
    while place > 0 and archive.scores[size, place - 1] > score:
        _move(archive, size, place - 1, place)
        place -= 1
    for node in range(length):
        archive.codes[size, place, node] = child.codes[node]
        archive.weights[size, place, node] = child.weights[node]
    archive.lengths[size, place], archive.keys[size, place] = length, key
    archive.losses[size, place], archive.scores[size, place] = loss, score
