"""Proofs on a box by interval arithmetic: that a formula is finite, and the sign of its slope.

A slope is enclosed from the root down, with equal subtrees as one node. So that of u/(k + u) is
du * (1/(k + u) - u/(k + u)**2), whose sign shows even where du is zero or infinite.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.algebra import MINUS_ONE, ONE, Call, Factor, Scalar, Sum, Term
from fewterms._expression.building import subtrees
from fewterms._expression.evaluation import enclose
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree, fold
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import (
    CODES,
    COMPARISONS,
    OPERATORS,
    PROTECTED_FORMS,
    VARIABLE,
    Operator,
    Span,
)

# Intervals overstate the range of a formula that reads a column twice; slices tighten them.
_SLICES = 64

_GRID, _CLOSENESS = 1025, 1e-12

# Given the corners `[box, column]`, a lower bound in each box. Of a point, it is the value.
Bound = Callable[[Floats, Floats], Floats]

_MOST_HALVINGS = 50  # as many as a float has bits
_MOST_BOXES = 512

_ONE = Span(np.float64(1), np.float64(1))
_SUMS = {CODES["add"]: [_ONE, _ONE], CODES["sub"]: [_ONE, Span(-_ONE.low, -_ONE.low)]}


class Constraint(Protocol):
    def violation(self, formula: Tree) -> str:
        """What is wrong, to follow the word "it"; or nothing."""


def first_violation(constraints: Iterable[Constraint], formula: Tree) -> str:
    return next(filter(None, (each.violation(formula) for each in constraints)), "")


class MaxSize(NamedTuple):
    nodes: int

    def violation(self, formula: Tree) -> str:
        if formula.size <= self.nodes:
            return ""
        return f"has size {formula.size}, over the limit of {self.nodes}"


class Bounded(NamedTuple):
    box: Floats  # [end, column]
    centre: float
    reach: float

    def violation(self, formula: Tree) -> str:
        ends = np.array(enclose(formula, *slices(self.box, formula)))
        if np.all(np.abs(ends - self.centre) < self.reach):
            return ""
        return "may be undefined or blow up between or just outside the rows"


def slices(box: Floats, formula: Tree) -> tuple[Floats, Floats]:
    """The lower and upper corners `[slice, column]` of the box, cut along the most read column."""
    lows, highs = np.repeat(box[:, None], _SLICES, axis=1)
    reads = np.bincount(formula.codes[formula.codes >= VARIABLE] - VARIABLE)
    if len(reads):
        column = reads.argmax()
        cuts = np.linspace(box[0, column], box[1, column], _SLICES + 1)
        lows[:, column], highs[:, column] = cuts[:-1], cuts[1:]
    return lows, highs


class Pole(NamedTuple):
    part: Tree  # the formula is infinite where this is zero, or undefined beyond
    side: int  # the part's sign in every row, or 0 if the rows lie on both sides
    places: tuple[float, ...]  # its zeros, if it reads one column


@np.errstate(all="ignore")
def poles(formula: Tree, X: Floats, box: Floats) -> list[Pole]:
    """The divisors, and arguments of roots and logarithms, that may reach zero in the box."""
    found: dict[bytes, Pole] = {}
    for part in _guarded_parts(formula):
        lows, highs = enclose(part, *slices(box, part))
        if np.any((lows <= 0) & (highs >= 0)):
            signs = np.sign(numpy_values(part, X))
            side = int(signs.min() >= 0) - int(signs.max() <= 0)
            found[part.codes.tobytes() + part.values.tobytes()] = Pole(
                part, side, _zeros(part, box)
            )
    return list(found.values())


def _guarded_parts(formula: Tree) -> Iterator[Tree]:
    parts = subtrees(formula)
    for node, code in enumerate(formula.codes.tolist()):
        if code in (CODES["div"], CODES["log"], CODES["sqrt"]):
            yield from _factors(parts[node - 1])
        elif code == CODES["pow"]:
            exponent = parts[node - 1]
            if exponent.size > 1 or exponent.values[0] < 0 or exponent.values[0] % 1:
                yield from _factors(parts[node - 1 - exponent.size])


def _factors(tree: Tree) -> Iterator[Tree]:
    """The parts of a product whose zeros are its own."""
    parts, root = subtrees(tree), tree.codes[-1]
    if root in (CODES["mul"], CODES["div"], CODES["pow"]):
        yield from _factors(parts[-2 - parts[-2].size])
    if root in (CODES["mul"], CODES["square"], CODES["cube"], CODES["sqrt"], CODES["neg"]):
        yield from _factors(parts[-2])
    elif root not in (CODES["div"], CODES["pow"]) and len(tree.used_columns):
        yield tree


def _zeros(part: Tree, box: Floats) -> tuple[float, ...]:
    from scipy.optimize import bisect

    if len(part.used_columns) > 1:
        return ()
    alone = part.with_columns(np.zeros(box.shape[1], np.int64))
    low, high = box[:, part.used_columns[0]]
    grid = np.linspace(low, high, _GRID)
    values = numpy_values(alone, grid[:, None])
    crossings = np.flatnonzero(values[1:] * values[:-1] < 0)
    between = (
        bisect(
            lambda x: np.nan_to_num(numpy_values(alone, np.array([[x]]))[0]),
            *grid[at : at + 2],
            xtol=_CLOSENESS * (high - low),
        )
        for at in crossings
    )
    return tuple(sorted([*grid[values == 0].tolist(), *between]))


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
    """With u/(k + u) as 1 - k/(k + u), or its proof would need ever more boxes as it flattens."""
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
