"""A tree's order of nonlinearity: roughly, the degree of a polynomial that could stand in for it.

Sums take the larger order of their arguments and products add them. A function multiplies its
argument's order by the degree of its own Chebyshev approximation over that argument's range.
"""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._kernels.generational.variation import Population
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.rows import dot, row_map
from fewterms._kernels.trees.interpreter import LEFT_NODE, arguments, arity, forward, plan_tree
from fewterms._kernels.trees.operators import CODES, VARIABLE

SAMPLES = 32  # and so the degree that stands for "no good approximation"
_ACCURACY = 1e-6  # relative to the function's root mean square
_ADD, _SUB, _MUL, _PDIV = (CODES[name] for name in ("add", "sub", "mul", "pdiv"))

_stretch = row_map(lambda unit, low, high: low + (high - low) * (unit + 1.0) * 0.5)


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
