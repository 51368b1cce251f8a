"""Skeletons, trees whose constants are implied by their shape; and making new ones from old.

Every term of a sum and every argument of a function has a free weight, so a skeleton spans the
same formulas whatever the units of its columns. `x / (x + 1)` stands for `a*x / (b*x + c)`.
A CONSTANT leaf is the 1; as the right argument of `pow` it is a free exponent, and as that of
`max` or `min` a free threshold.

New weights are often near zero, so that the child starts where its parent is and fitting can only
improve on it.
"""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Codes, Floats, Ints, Words
from fewterms._kernels.jit import routine
from fewterms._kernels.random import below, scramble, uniform
from fewterms._kernels.trees.interpreter import LEFT_NODE, START, arity, plan_tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, VARIABLE

ADD, MUL, DIV, POW = CODES["add"], CODES["mul"], CODES["div"], CODES["pow"]
SQUARE, CUBE, SQRT, ABS = CODES["square"], CODES["cube"], CODES["sqrt"], CODES["abs"]
MAX, MIN = CODES["max"], CODES["min"]

# A node's role: no weight, a weight inside the formula, or one that the formula is linear in.
PLAIN, INNER, LINEAR = range(3)

_SIN, _COS = CODES["sin"], CODES["cos"]

# The most nodes that a change adds, besides a subtree of the donor.
MOST_NEW_NODES = 24


class Skeleton(NamedTuple):
    """Room for one skeleton. Its number of nodes is passed beside it."""

    codes: Codes
    weights: Floats
    plan: Ints
    roles: Ints
    keys: Ints  # [0]: each subtree's hash; [1]: the sum of the hashes of its terms


class WrittenTree(NamedTuple):
    """Room for a skeleton written out as an ordinary tree."""

    codes: Codes
    values: Floats
    plan: Ints
    free: Ints  # the nodes of the constants, those that the tree is linear in first
    owners: Ints  # the skeleton node that each of them weighs


@routine
def takes_constant(code: int) -> bool:
    """Whether it is bred as a function of its left argument, with a constant on the right."""
    return code in (POW, MAX, MIN)


@routine
def _role_of_arguments(code: int, role: int) -> int:
    if code == ADD:
        return max(role, INNER)
    passes_scale_on = arity(code) == 2 or code in (SQUARE, CUBE, SQRT, ABS)
    return PLAIN if passes_scale_on else INNER


@routine
def assign_roles(skeleton: Skeleton, length: int) -> bool:
    """Settle which nodes are weighted. False if a 1 or an exponent stands where it cannot."""
    codes, weights, plan, roles, _ = skeleton
    plan_tree(codes, length, plan, True)
    roles[length - 1] = LINEAR
    for node in range(length - 1, -1, -1):
        code = codes[node]
        if arity(code) > 0:
            left, right = plan[node, LEFT_NODE], node - 1
            left_is_one, right_is_one = codes[left] == CONSTANT, codes[right] == CONSTANT
            if left_is_one and (right_is_one or code not in (ADD, DIV)):
                return False
            if code not in (ADD, MAX, MIN) and right_is_one != (code == POW):
                return False
            roles[left] = roles[right] = _role_of_arguments(code, roles[node])
            if takes_constant(code):
                roles[right] = INNER
            if code == ADD:
                weights[left] *= weights[node]
                weights[right] *= weights[node]
        if code == ADD or roles[node] == PLAIN:
            weights[node] = 1.0
    return True


@routine
def misplaces_indicator(skeleton: Skeleton, length: int, is_indicator: Bools) -> bool:
    """Whether a 0/1 column stands inside a function, where it could only add or multiply anyway."""
    enclosed_from = length
    for node in range(length - 1, -1, -1):
        code = skeleton.codes[node]
        if code >= VARIABLE:
            if node >= enclosed_from and is_indicator[code - VARIABLE]:
                return True
        elif code < CONSTANT and code not in (ADD, MUL, DIV):
            enclosed_from = min(enclosed_from, skeleton.plan[node, START])
    return False


@routine
def _mixed(key: int) -> int:
    # Small enough to be tripled, and even enough to be halved, several times over.
    return int(np.int64(scramble(np.uint64(key) + np.uint64(1)) >> np.uint64(16))) * 16


@routine
def structure_key(skeleton: Skeleton, length: int) -> int:
    """A hash that ignores the order of terms and factors, and how powers are written."""
    codes, _, plan, _, keys = skeleton
    for node in range(length):
        code = codes[node]
        left, right = plan[node, LEFT_NODE], node - 1
        if code >= CONSTANT:
            key = 0 if code == CONSTANT else _mixed(code)
        elif code == ADD:
            keys[1, node] = keys[1, left] + keys[1, right]
            key = _mixed(keys[1, node])
        elif code in (MUL, SQUARE):
            key = keys[0, left] + keys[0, right]
        elif code == DIV:
            key = keys[0, left] - keys[0, right]
        elif code == CUBE:
            key = 3 * keys[0, left]
        elif code == SQRT:
            key = keys[0, left] >> 1
        else:
            key = _mixed(_mixed(keys[0, left]) + code + (keys[0, right] if right != left else 0))
        keys[0, node] = key
        if code != ADD:
            keys[1, node] = _mixed(key)
    return keys[0, length - 1]


@routine
def measure(skeleton: Skeleton, length: int, costs: Floats) -> tuple[int, int, float]:
    """The printed size, the number of independent constants, and the code length in nats."""
    size, constants, code_length = length, 0, 0.0
    for node in range(length):
        code, role = skeleton.codes[node], skeleton.roles[node]
        code_length += costs[min(code, VARIABLE)]
        if code == ADD and role == PLAIN:
            # The scale of this sum can be moved to the weight of the term that holds it.
            size, constants = size - 2, constants - 1
        elif code != ADD and role != PLAIN:
            size, constants = size + (0 if code == CONSTANT else 2), constants + 1
        if takes_constant(code):
            code_length -= costs[CONSTANT]
    return size, constants, code_length


@routine
def expand(skeleton: Skeleton, length: int, tree: WrittenTree) -> tuple[int, int, int]:
    """Write the weights out as constants. Returns the counts of nodes, linear and all constants."""
    linear = 0
    for node in range(length):
        linear += skeleton.roles[node] == LINEAR and skeleton.codes[node] != ADD
    size, next_linear, next_inner = 0, 0, linear
    for node in range(length):
        code, role = skeleton.codes[node], skeleton.roles[node]
        is_weighted = role != PLAIN and code != ADD
        if code != CONSTANT or not is_weighted:
            tree.codes[size], tree.values[size] = NUMBER if code == CONSTANT else code, 1.0
            size += 1
        if is_weighted:
            place = next_linear if role == LINEAR else next_inner
            next_linear += role == LINEAR
            next_inner += role == INNER
            tree.free[place], tree.owners[place] = size, node
            tree.codes[size], tree.values[size] = CONSTANT, skeleton.weights[node]
            size += 1
            if code != CONSTANT:
                tree.codes[size] = MUL
                size += 1
    plan_tree(tree.codes, size, tree.plan, True)
    return size, linear, next_inner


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
