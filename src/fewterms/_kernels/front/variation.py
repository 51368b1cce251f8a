"""Making a new skeleton from old ones. Every change replaces one subtree.

New weights are often near zero, so that the child starts where its parent is and fitting can only
improve on it.
"""

import math
from typing import NamedTuple

from fewterms._common.arrays import Bools, Codes, Floats, Words
from fewterms._kernels.front.skeleton import ADD, DIV, MUL, POW, Skeleton, takes_constant
from fewterms._kernels.jit import routine
from fewterms._kernels.random import below, uniform
from fewterms._kernels.trees.interpreter import LEFT_NODE, START, arity
from fewterms._kernels.trees.operators import CODES, CONSTANT

_SIN, _COS = CODES["sin"], CODES["cos"]

# The most nodes that a change adds, besides a subtree of the donor.
MOST_NEW_NODES = 24


class Grammar(NamedTuple):
    """What new nodes are drawn from. A code is listed as often as it should be drawn."""

    variables: Codes
    functions: Codes  # of one argument, and those that take a constant; may be empty
    joins: Codes  # add, mul and div; may be empty
    costs: Floats  # nats for each code up to VARIABLE; infinite for an operator not allowed
    is_indicator: Bools  # of each column: whether it holds only 0 and 1


@routine
def _put(child: Skeleton, at: int, code: int, weight: float) -> int:
    child.codes[at], child.weights[at] = code, weight
    return at + 1


@routine
def _copy(child: Skeleton, at: int, source: Skeleton, start: int, stop: int) -> int:
    for node in range(start, stop):
        at = _put(child, at, source.codes[node], source.weights[node])
    return at


@routine
def _pick(codes: Codes, stream: Words) -> int:
    return int(codes[below(stream, len(codes))]) if len(codes) else MUL


@routine
def _random_weight(stream: Words) -> float:
    size = math.exp(4.5 * uniform(stream) - 3.0)
    return size if uniform(stream) < 0.6 else -size


@routine
def _put_function(child: Skeleton, at: int, grammar: Grammar, stream: Words) -> int:
    """Apply a random function or power to the subtree that ends at `at`."""
    if not len(grammar.functions):
        return at
    code = _pick(grammar.functions, stream)
    if code == POW:
        at = _put(child, at, CONSTANT, 3.0 * uniform(stream) - 1.0)
    elif takes_constant(code):
        at = _put(child, at, CONSTANT, 2.4 * uniform(stream) - 0.8)
    elif code in (_SIN, _COS):
        child.weights[at - 1] = math.exp(3.2 * uniform(stream) - 0.4)
    elif uniform(stream) < 0.7:
        child.weights[at - 1] = _random_weight(stream)
    return _put(child, at, code, 1.0)


@routine
def _put_term(child: Skeleton, at: int, grammar: Grammar, stream: Words) -> int:
    """A random product of up to three factors, such as `x`, `x + 1`, `exp(x)` or `(x + z)**2`."""
    for factor in range(3):
        at = _put(child, at, _pick(grammar.variables, stream), 1.0)
        draw = uniform(stream)
        if draw < 0.25:
            child.weights[at - 1] = _random_weight(stream)
            other = CONSTANT if draw < 0.19 else _pick(grammar.variables, stream)
            at = _put(child, _put(child, at, other, 1.0), ADD, 1.0)
        if uniform(stream) < 0.4:
            at = _put_function(child, at, grammar, stream)
        if factor > 0:
            at = _put(child, at, MUL if uniform(stream) < 0.6 else DIV, 1.0)
        if uniform(stream) < 0.7:
            break
    return at


@routine
def _put_material(
    child: Skeleton, at: int, donor: Skeleton, donor_length: int, grammar: Grammar, stream: Words
) -> int:
    """A new subtree: a random term, or a part of the donor."""
    if uniform(stream) < 0.6:
        return _put_term(child, at, grammar, stream)
    end = below(stream, donor_length)
    return _copy(child, at, donor, donor.plan[end, START], end + 1)


@routine
def vary(
    parent: Skeleton,
    length: int,
    donor: Skeleton,
    donor_length: int,
    child: Skeleton,
    grammar: Grammar,
    stream: Words,
) -> int:
    """Write a changed copy of the planned parent into `child`, and return its length."""
    node = length - 1 if uniform(stream) < 0.15 else below(stream, length)
    start, code, weight = parent.plan[node, START], int(parent.codes[node]), parent.weights[node]
    left = parent.plan[node, LEFT_NODE]
    at = _copy(child, 0, parent, 0, start)
    draw = uniform(stream)
    if draw < 0.36:  # join the subtree with a new one
        join = _pick(grammar.joins, stream)
        new_goes_first = join == DIV and uniform(stream) < 0.2
        if not new_goes_first:
            at = _copy(child, at, parent, start, node + 1)
            child.weights[at - 1] = 1.0
        at = _put_material(child, at, donor, donor_length, grammar, stream)
        child.weights[at - 1] = 0.3 * _random_weight(stream) if join == ADD else 1.0
        if new_goes_first:
            at = _copy(child, at, parent, start, node + 1)
        at = _put(child, at, join, weight)
    elif draw < 0.45:  # add a constant
        at = _copy(child, at, parent, start, node + 1)
        at = _put(child, _put(child, at, CONSTANT, weight * _random_weight(stream)), ADD, 1.0)
    elif draw < 0.55:  # apply a function
        at = _put_function(child, _copy(child, at, parent, start, node + 1), grammar, stream)
        child.weights[at - 1] = weight
    elif draw < 0.58:  # take the reciprocal
        at = _copy(child, _put(child, at, CONSTANT, 1.0), parent, start, node + 1)
        at = _put(child, at, DIV, weight)
    elif draw < 0.75:  # replace it
        at = _put_material(child, at, donor, donor_length, grammar, stream)
        child.weights[at - 1] = weight
    elif arity(code) == 0:  # change a leaf
        at = _put(child, at, _pick(grammar.variables, stream), weight)
    elif draw < 0.92:  # keep one argument only
        kept = left if takes_constant(code) or uniform(stream) < 0.5 else node - 1
        at = _copy(child, at, parent, parent.plan[kept, START], kept + 1)
        child.weights[at - 1] *= weight
    elif arity(code) == 1 or takes_constant(code):  # change the function
        at = _put_function(child, _copy(child, at, parent, start, left + 1), grammar, stream)
        child.weights[at - 1] = weight
    else:  # change the join
        at = _put(
            child, _copy(child, at, parent, start, node), _pick(grammar.joins, stream), weight
        )
    return _copy(child, at, parent, node + 1, length)
