"""Interval arithmetic on a formula's slope.

It runs from the root down, and equal subtrees are one node. So the slope of u/(k + u) is
du * (1/(k + u) - u/(k + u)**2), whose sign shows even where du is zero or infinite.
"""

from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.trees.operators import (
    CODES,
    OPERATORS,
    PROTECTED_FORMS,
    VARIABLE,
    Operator,
    Span,
)

_ONE = Span(np.float64(1), np.float64(1))
_SUMS = {CODES["add"]: [_ONE, _ONE], CODES["sub"]: [_ONE, Span(-_ONE.low, -_ONE.low)]}


class _Node(NamedTuple):
    code: int
    value: float = 0.0
    arguments: tuple[int, ...] = ()


class Slope:
    """By one of the columns that the formula uses."""

    def __init__(self, formula: Tree, column: int) -> None:
        places: dict[_Node, int] = {}

        def leaf(node: int) -> int:
            code = int(formula.codes[node])
            value = 0.0 if code >= VARIABLE else float(formula.values[node])
            return places.setdefault(_Node(code, value), len(places))

        def branch(operator: Operator, arguments: list[int]) -> int:
            return places.setdefault(_Node(operator.code, 0.0, tuple(arguments)), len(places))

        fold(formula, leaf, branch)
        self._nodes, self._leaf = list(places), places[_Node(VARIABLE + column)]
        self._moved = {self._leaf}
        for place, node in enumerate(self._nodes):
            if self._moved.intersection(node.arguments):
                self._moved.add(place)
        # The slope of a sum needs no values, so terms without the column are never worked out.
        self._needed = {
            at for at in self._moved - {self._leaf} if self._nodes[at].code not in _SUMS
        }
        for place in reversed(range(len(self._nodes))):
            self._needed.update(self._nodes[place].arguments if place in self._needed else ())
        codes = np.array([self._nodes[at].code for at in sorted(self._needed)], dtype=np.int64)
        self.columns = codes[codes >= VARIABLE] - VARIABLE  # that the slope may depend on

    @np.errstate(all="ignore")
    def enclose(self, lows: Floats, highs: Floats) -> Span:
        """In each box `[box, column]`, given that the formula is defined there."""
        values = [_ONE] * len(self._nodes)
        for place in sorted(self._needed):
            code, value, arguments = self._nodes[place]
            if arguments:
                values[place] = OPERATORS[code].interval(*(values[at] for at in arguments))
            elif code >= VARIABLE:
                values[place] = Span(lows[:, code - VARIABLE], highs[:, code - VARIABLE])
            else:
                values[place] = Span(np.float64(value), np.float64(value))
        slopes = {len(values) - 1: _ONE}
        for place in sorted(self._moved - {self._leaf}, reverse=True):
            code, _, arguments = self._nodes[place]
            local = _slopes(OPERATORS[code], [values[at] for at in arguments], values[place])
            for at, each in zip(arguments, local, strict=True):
                if at in self._moved:
                    part = _times(slopes[place], each)
                    slopes[at] = _rule("add", slopes[at], part) if at in slopes else part
        return Span(*(np.broadcast_to(end, len(lows)) for end in slopes[self._leaf]))


def _slopes(operator: Operator, arguments: list[Span], value: Span) -> list[Span]:
    first, last = arguments[0], arguments[-1]
    if operator.name in PROTECTED_FORMS.values():  # They jump.
        return [Span(np.nan, np.nan)] * operator.arity
    if operator.code in _SUMS:
        return _SUMS[operator.code]
    if operator.name == "mul":
        return [last, first]
    if operator.name == "sin":
        return [_rule("cos", first)]
    if operator.name == "cos":
        return [_rule("neg", _rule("sin", first))]
    if operator.name == "pow":
        lowered = _rule("pow", first, _rule("sub", last, _ONE))
        return [_times(last, lowered), _times(value, _rule("log", first))]
    # Any other slope is monotone in each argument, on either side of zero.
    ends = (
        [*each, np.minimum(np.maximum(0.0, each.low), each.high)][: 4 - operator.arity]
        for each in arguments
    )
    found = [operator.slopes(*corner, operator.value(*corner)) for corner in product(*ends)]
    return [_hull(each) for each in (zip(*found, strict=True) if operator.arity > 1 else [found])]


def _times(left: Span, right: Span) -> Span:
    """An end that is infinite is never reached, so zero times it is zero."""
    if left is _ONE or right is _ONE:
        return right if left is _ONE else left
    return _hull([np.where((a == 0) | (b == 0), 0.0, a * b) for a in left for b in right])


def _hull(values: list[Floats] | tuple[Floats, ...]) -> Span:
    return Span(reduce(np.minimum, values), reduce(np.maximum, values))


def _rule(name: str, *arguments: Span) -> Span:
    return OPERATORS[CODES[name]].interval(*arguments)
