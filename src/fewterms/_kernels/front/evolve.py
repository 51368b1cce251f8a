"""The steady-state loop of one island: vary, skip what was seen, fit, check and archive."""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints, Words
from fewterms._kernels.front.archive import Archive, admit, draw_parent
from fewterms._kernels.front.bounds import Box, stays_bounded
from fewterms._kernels.front.fitting import EXACT_LOSS, RowBlock, Scratch, fit_constants
from fewterms._kernels.front.skeleton import (
    Skeleton,
    WrittenTree,
    assign_roles,
    expand,
    measure,
    misplaces_indicator,
    structure_key,
)
from fewterms._kernels.front.variation import Grammar, vary
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.random import uniform
from fewterms._kernels.trees.interpreter import plan_tree

# A tree with inner constants has local minima, so it is fitted again from other starts.
_MOST_VISITS = 3
_REVISIT_CHANCE = 0.1
_SECOND_CHANGE_CHANCE = 0.25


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
