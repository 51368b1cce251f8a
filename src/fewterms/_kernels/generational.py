"""Koza's ways of growing, crossing and mutating trees, and a tree's order of nonlinearity.

A tree's depth counts its levels, so a single leaf has depth 1.

Sums take the larger order of their arguments and products add them. A function multiplies its
argument's order by the degree of its own Chebyshev approximation over that argument's range.
"""

from typing import Any, NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints, Words
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.random import below, seed_stream, uniform
from fewterms._kernels.rows import dot, row_map
from fewterms._kernels.trees.interpreter import LEFT_NODE, arguments, arity, forward, plan_tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE

_INNER_NODE_SHARE = 0.9
_CONSTANT_STEPS = 1000  # a new constant is one of this many even steps across its range

SAMPLES = 32  # and so the degree that stands for "no good approximation"
_ACCURACY = 1e-6  # relative to the function's root mean square
_ADD, _SUB, _MUL, _PDIV = (CODES[name] for name in ("add", "sub", "mul", "pdiv"))

_stretch = row_map(lambda unit, low, high: low + (high - low) * (unit + 1.0) * 0.5)


class Population(NamedTuple):
    codes: Codes  # [tree, node]
    values: Floats
    sizes: Ints


class Primitives(NamedTuple):
    operators: Codes
    columns: int
    lowest_constant: float
    highest_constant: float


class Breeding(NamedTuple):
    elites: int
    tournament_size: int
    crossover_rate: float
    mutation_rate: float
    max_depth: int


@kernel
def grow_trees(
    primitives: Primitives,
    depths: Ints,
    full_depths: Ints,
    seed: int,
    stream: Words,
    levels: Ints,
    trees: Population,
) -> None:
    """Grow trees of at most `depths` levels, with no leaf above level `full_depths`."""
    operators, low = primitives.operators, primitives.lowest_constant
    span = primitives.highest_constant - low
    for tree in range(len(depths)):
        seed_stream(stream, seed, tree)
        codes, values = trees.codes[tree], trees.values[tree]
        size, waiting = 0, 1
        levels[0] = 1
        while waiting:
            waiting -= 1
            level = levels[waiting]
            first = len(operators) if level == depths[tree] else 0
            last = len(operators) + (primitives.columns + 1 if level >= full_depths[tree] else 0)
            choice = first + below(stream, last - first)
            values[size] = 0.0
            if choice < len(operators):
                codes[size] = operators[choice]
            elif choice == len(operators):
                codes[size] = CONSTANT
                steps = below(stream, _CONSTANT_STEPS + 1)
                values[size] = (low * _CONSTANT_STEPS + span * steps) / _CONSTANT_STEPS
            else:
                codes[size] = VARIABLE + choice - len(operators) - 1
            for _ in range(arity(codes[size])):
                levels[waiting] = level + 1
                waiting += 1
            size += 1
        # The nodes came in prefix order. Backwards, that is the mirror image in postfix order.
        for node in range(size // 2):
            codes[node], codes[size - 1 - node] = codes[size - 1 - node], codes[node]
            values[node], values[size - 1 - node] = values[size - 1 - node], values[node]
        trees.sizes[tree] = size


@routine
def _tournament(ranking: Ints, entrants: int, stream: Words) -> int:
    place = len(ranking)
    for _ in range(entrants):
        place = min(place, below(stream, len(ranking)))
    return ranking[place]


@routine
def _random_subtree(codes: Codes, size: int, stream: Words) -> tuple[int, int]:
    inner = size > 1 and uniform(stream) < _INNER_NODE_SHARE
    root = below(stream, size)
    while (codes[root] < CONSTANT) != inner:
        root = below(stream, size)
    start, missing = root, arity(codes[root])
    while missing:
        start -= 1
        missing += arity(codes[start]) - 1
    return start, root + 1


@routine
def _depth(codes: Codes, size: int, levels: Ints) -> int:
    height = 0
    for node in range(size):
        count = arity(codes[node])
        height += 1 - count
        below_node = max(levels[height - 1], levels[height + count - 2]) if count else 0
        levels[height - 1] = below_node + 1
    return levels[0]


@routine
def _append(
    children: Population, child: int, source: Population, tree: int, nodes: tuple[Any, Any]
) -> None:
    size = children.sizes[child]
    for node in range(nodes[0], nodes[1]):
        children.codes[child, size] = source.codes[tree, node]
        children.values[child, size] = source.values[tree, node]
        size += 1
    children.sizes[child] = size


@kernel
def breed_trees(
    parents: Population,
    ranking: Ints,
    shoots: Population,
    breeding: Breeding,
    seed: int,
    stream: Words,
    levels: Ints,
    children: Population,
) -> None:
    """Fill `children`, whose sizes are 0. A child that is too deep gives way to its parent.

    `ranking` lists the parents, best first. A mutated child takes its own tree of `shoots`.
    """
    first = np.int64(0)
    for child in range(len(ranking)):
        seed_stream(stream, seed, child)
        parent, choice = ranking[child], 1.0
        if child >= breeding.elites:
            parent, choice = _tournament(ranking, breeding.tournament_size, stream), uniform(stream)
        size = parents.sizes[parent]
        if choice < breeding.crossover_rate + breeding.mutation_rate and child >= breeding.elites:
            start, stop = _random_subtree(parents.codes[parent], size, stream)
            _append(children, child, parents, parent, (first, start))
            if choice < breeding.crossover_rate:
                donor = _tournament(ranking, breeding.tournament_size, stream)
                gift = _random_subtree(parents.codes[donor], parents.sizes[donor], stream)
                _append(children, child, parents, donor, gift)
            else:
                _append(children, child, shoots, child, (first, shoots.sizes[child]))
            _append(children, child, parents, parent, (stop, size))
            if _depth(children.codes[child], children.sizes[child], levels) <= breeding.max_depth:
                continue
            children.sizes[child] = 0
        _append(children, child, parents, parent, (first, size))


class Probe(NamedTuple):
    """A tree of one operator, run on the Chebyshev points of a range."""

    codes: Codes
    values: Floats
    plan: Ints
    block: Floats  # [2, point]: ones, and the argument
    scratch: Floats
    polynomials: Floats  # [degree, point]


@routine
def _degree(code: int, argument: Floats, probe: Probe) -> int:
    """Of a function, or of the reciprocal if the operator is division."""
    low = high = argument[0]
    for value in argument:
        low, high = min(low, value), max(high, value)
    _stretch((probe.block[1],), (probe.polynomials[1], low, high))
    probe.codes[2] = code
    skip = 2 - arity(code)
    codes = probe.codes[skip:]
    plan_tree(codes, len(codes), probe.plan, np.bool_(True))
    row = forward(codes, probe.values, len(codes), probe.plan, probe.block, probe.scratch)
    samples = probe.scratch[row]
    negligible = _ACCURACY * np.sqrt(dot((samples, samples)) * SAMPLES) / 2
    if not negligible < np.inf:
        return SAMPLES
    degree = SAMPLES - 1
    while degree > 0 and abs(dot((samples, probe.polynomials[degree]))) <= negligible:
        degree -= 1
    return degree


@kernel
def nonlinearity_orders(
    trees: Population,
    block: Floats,
    plan: Ints,
    scratch: Floats,
    probe: Probe,
    node_orders: Floats,
    orders: Floats,
) -> None:
    """Fill `orders[tree]`, taking each argument's range from the rows of `block`."""
    for tree in range(len(orders)):
        codes, size = trees.codes[tree], trees.sizes[tree]
        plan_tree(codes, size, plan, np.bool_(True))
        forward(codes, trees.values[tree], size, plan, block, scratch)
        for node in range(size):
            code = codes[node]
            if arity(code) == 0:
                node_orders[node] = 1.0 if code >= VARIABLE else 0.0
                continue
            left, right = node_orders[plan[node, LEFT_NODE]], node_orders[node - 1]
            if code in (_ADD, _SUB):
                order = max(left, right)
            elif code == _MUL:
                order = left + right
            elif code == _PDIV or arity(code) == 1:
                order = right * _degree(code, arguments(plan, node, block, scratch)[1], probe)
                order += left if code == _PDIV else 0.0
            else:
                order = (left + right) * SAMPLES
            node_orders[node] = order
        orders[tree] = node_orders[size - 1]
