"""The steady-state loop of one island: vary, skip what was seen, fit, prove bounded, archive."""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints, Words
from fewterms._kernels.breeding.fitting import EXACT_LOSS, RowBlock, Scratch, fit_constants
from fewterms._kernels.breeding.skeleton import (
    Grammar,
    Skeleton,
    WrittenTree,
    assign_roles,
    expand,
    measure,
    misplaces_indicator,
    structure_key,
    vary,
)
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.random import below, uniform
from fewterms._kernels.trees.interpreter import enclose, plan_tree
from fewterms._kernels.trees.operators import VARIABLE

# Interval arithmetic overstates the range of a tree that reads a column twice; slices tighten it.
SLICES = 16

# Losses this close belong to one function written in two ways.
_SAME_LOSS = 2e-4

# Parents are drawn from sizes up to this far past the best-scoring one.
_LOOK_AHEAD = 10

# A tree with inner constants has local minima, so it is fitted again from other starts.
_MOST_VISITS = 3
_REVISIT_CHANCE = 0.1
_SECOND_CHANGE_CHANCE = 0.25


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


class Scoring(NamedTuple):
    """score = evidence * log(loss) + per_nat * code length + per_constant * constants.

    A tree that needs a column to keep its sign pays `per_edge` too.
    """

    evidence: float
    per_nat: float
    per_constant: float
    per_edge: float
    most_constants: int


class Seeds(NamedTuple):
    """Skeletons to try before any is bred."""

    codes: Codes
    weights: Floats
    lengths: Ints


class Brood(NamedTuple):
    parent: Skeleton
    donor: Skeleton
    child: Skeleton
    tree: WrittenTree


@routine
def _visits(seen: Ints, key: int) -> int:
    """Count a visit and return the earlier ones. The table has a fixed size, and forgets."""
    slot = (key >> 4) % len(seen)
    if seen[slot, 0] != key:
        seen[slot, 0], seen[slot, 1] = key, 0
    seen[slot, 1] += 1
    return seen[slot, 1] - 1


@routine
def _breed(archive: Archive, brood: Brood, grammar: Grammar, stream: Words) -> int:
    parent, donor, child, _ = brood
    length = draw_parent(archive, parent, stream)
    donor_length = draw_parent(archive, donor, stream)
    while True:
        length = vary(parent, length, donor, donor_length, child, grammar, stream)
        if length > archive.codes.shape[2] or uniform(stream) > _SECOND_CHANGE_CHANCE:
            return length
        for node in range(length):
            parent.codes[node], parent.weights[node] = child.codes[node], child.weights[node]
        plan_tree(parent.codes, length, parent.plan, True)


@kernel
def evolve(
    archive: Archive,
    seen: Ints,
    stream: Words,
    seeds: Seeds,
    children: int,
    grammar: Grammar,
    scoring: Scoring,
    sample: RowBlock,
    boxes: tuple[Box, Box],
    brood: Brood,
    scratch: Scratch,
) -> None:
    """Try the seeds, then this many children. The archive or the seeds must hold the constant."""
    child, tree = brood.child, brood.tree
    for index in range(len(seeds.lengths) + children):
        is_seed = index < len(seeds.lengths)
        if is_seed:
            length = seeds.lengths[index]
            for node in range(length):
                child.codes[node] = seeds.codes[index, node]
                child.weights[node] = seeds.weights[index, node]
        else:
            length = _breed(archive, brood, grammar, stream)
        if length > archive.codes.shape[2] or not assign_roles(child, length):
            continue
        if misplaces_indicator(child, length, grammar.is_indicator):
            continue
        size, constants, code_length = measure(child, length, grammar.costs)
        if size >= len(archive.scores) or constants > scoring.most_constants:
            continue
        key = structure_key(child, length)
        visits = _visits(seen, key + 16 * size)
        nodes, linear, count = expand(child, length, tree)
        is_fresh = is_seed or visits == 0
        if not is_fresh and (
            count == linear or (visits >= _MOST_VISITS and uniform(stream) > _REVISIT_CHANCE)
        ):
            continue
        penalty = scoring.per_nat * code_length + scoring.per_constant * constants
        useful_loss = math.exp((archive.scores[size, -1] - penalty) / scoring.evidence)
        if not (penalty < np.inf and useful_loss > EXACT_LOSS):
            continue
        loss = fit_constants(tree, nodes, linear, count, useful_loss, sample, scratch)
        if not (loss < useful_loss and stays_bounded(tree, nodes, boxes[0])):
            continue
        loss = max(loss, EXACT_LOSS)
        score = scoring.evidence * math.log(loss) + penalty
        if not stays_bounded(tree, nodes, boxes[1]):
            score += scoring.per_edge
        if score < archive.scores[size, -1]:
            for k in range(count):
                child.weights[tree.owners[k]] = tree.values[tree.free[k]]
            admit(archive, child, length, size, key, loss, score)
