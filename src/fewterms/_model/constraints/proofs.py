"""Proving the sign of a formula's value or slope on a box, by interval arithmetic and bisection.

It runs from the root down, and equal subtrees are one node. So the slope of u/(k + u) is
du * (1/(k + u) - u/(k + u)**2), whose sign shows even where du is zero or infinite.

As it stands, a saturating curve's proof would need ever more boxes, the flatter it becomes.
"""

from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.algebra import MINUS_ONE, ONE, Call, Factor, Scalar, Sum, Term
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.trees.operators import (
    CODES,
    COMPARISONS,
    OPERATORS,
    PROTECTED_FORMS,
    VARIABLE,
    Operator,
    Span,
)

# Given the corners `[box, column]`, a lower bound in each box. Of a point, it is the value.
Bound = Callable[[Floats, Floats], Floats]

_MOST_HALVINGS = 50  # as many as a float has bits
_MOST_BOXES = 512

_ONE = Span(np.float64(1), np.float64(1))
_SUMS = {CODES["add"]: [_ONE, _ONE], CODES["sub"]: [_ONE, Span(-_ONE.low, -_ONE.low)]}


class Doubt(NamedTuple):
    point: Floats
    is_refuted: bool  # there; otherwise the proof gave out near it


@np.errstate(all="ignore")
def doubt(bound: Bound, box: Floats, columns: Ints, slack: Bound | None = None) -> Doubt | None:
    """None if it is proved to be at least zero. In each box, it may fall short by `slack`."""
    lows, highs = box[:1], box[1:]
    for _ in range(_MOST_HALVINGS):
        least = _defined(bound(lows, highs))
        is_open = ~(least >= -(slack(lows, highs) if slack else 0.0))
        if not is_open.any():
            return None
        lows, highs, least = lows[is_open], highs[is_open], least[is_open]
        middles = (lows + highs) / 2
        values = bound(middles, middles) + (slack(box[:1], box[1:]) if slack else 0.0)
        if (values < 0).any():
            return Doubt(middles[np.nanargmin(values)], is_refuted=True)
        if len(lows) > _MOST_BOXES or not len(columns):
            break
        is_cut = _cuts(bound, lows, highs, least, columns, box[1] - box[0])
        lows = np.vstack([lows, np.where(is_cut, middles, lows)])
        highs = np.vstack([np.where(is_cut, middles, highs), highs])
    return Doubt(middles[least.argmin()], is_refuted=False)


def _cuts(
    bound: Bound, lows: Floats, highs: Floats, least: Floats, columns: Ints, widths: Floats
) -> np.ndarray:
    """`[box, column]`: the one whose width costs the bound most, or else the widest."""
    choices = np.arange(lows.shape[1]) == columns[:, None]
    if len(columns) == 1:
        return choices
    ends = (np.where(choices[:, None], (lows + highs) / 2, end) for end in (lows, highs))
    narrowed = bound(*(each.reshape(-1, lows.shape[1]) for each in ends))
    gains = np.nan_to_num(_defined(narrowed).reshape(len(columns), -1) - least)
    shares = np.nan_to_num((highs - lows) / widths)[:, columns].T
    return choices[np.lexsort((shares, gains), axis=0)[-1]]


def _defined(bounds: Floats) -> Floats:
    return np.where(np.isnan(bounds), -np.inf, bounds)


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
    if sign := COMPARISONS.get(operator.name):
        jump = np.where(value.low == value.high, 0.0, np.inf)
        return [Span(0.0, jump), Span(-jump, 0.0)][:: 1 if ">" in sign else -1]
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


def with_single_reads(formula: Tree) -> Tree:
    return as_tree(_sum(as_sum(formula))) if CODES["div"] in formula.codes else formula


def _sum(total: Sum) -> Sum:
    return Sum(
        tuple(_term(each.coefficient, list(map(_factor, each.factors))) for each in total.terms)
    )


def _factor(factor: Factor) -> Factor:
    base = factor.base
    if isinstance(base, Call):
        return Factor(Call(base.name, tuple(map(_sum, base.arguments))), factor.exponent)
    return Factor(_sum(base), factor.exponent) if isinstance(base, Sum) else factor


def _term(coefficient: Scalar, factors: list[Factor]) -> Term:
    for below in factors:
        terms = below.base.terms if isinstance(below.base, Sum) else ()
        for shared in terms if below.exponent == MINUS_ONE else ():
            others = tuple(each for each in terms if each is not shared)
            is_above = shared.factors and set(shared.factors) <= set(factors)
            if is_above and others and shared.coefficient.value:
                share = Sum((Term(ONE), Term(MINUS_ONE, (Factor(Sum(others)), below))))
                rest = [each for each in factors if each not in (below, *shared.factors)]
                scale = Scalar(coefficient.value / shared.coefficient.value)
                return _term(scale, [*rest, Factor(share)])
    return Term(coefficient, tuple(factors))
