"""The terms that additive formulas are made of, in standard units."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, OPERATORS, VARIABLE
from fewterms._search.front.domain import Domain, is_two_valued
from fewterms._search.front.scaling import coarsen

# Where a column may bend, as quantiles: a sixth of the rows lie between two.
_KNOTS = np.arange(1, 6) / 6


class Summand(NamedTuple):
    nodes: list[Node]
    values: Floats  # at the domain's points


def number(value: float) -> Summand:
    return Summand([(CONSTANT, value)], np.array(value))


def applied(name: str, *arguments: Summand) -> Summand:
    nodes = [node for each in arguments for node in each.nodes]
    values = OPERATORS[CODES[name]].value(*(each.values for each in arguments))
    return Summand([*nodes, (CODES[name], 0.0)], values)


def weighted_sum(terms: Sequence[Summand], slopes: Floats, intercept: float) -> Tree:
    parts = (
        [(CONSTANT, slope), *term.nodes, (CODES["mul"], 0.0), (CODES["add"], 0.0)]
        for term, slope in zip(terms, slopes.tolist(), strict=True)
    )
    return Tree.of(reduce(list.__iadd__, parts, [(CONSTANT, intercept)]))


class Dictionary:
    """Each column on its own scale, or as its root or logarithm, and its bends and products."""

    def __init__(self, domain: Domain, operators: set[str]) -> None:
        points = coarsen(domain.columns.standard(domain.points))[:, domain.order]
        self.rows, self.operators = len(domain.X), operators
        self.is_continuous = ~is_two_valued(domain.X)[domain.order]
        plain = [
            Summand([(VARIABLE + column, 0.0)], values)
            for column, values in zip(domain.order.tolist(), points.T.copy(), strict=True)
        ]
        lows = domain.boxes[0, 0, domain.order]
        self.scales = [plain]
        for name, allowed in (("sqrt", lows >= 0), ("log", lows > 0)):
            if name in operators and (changed := allowed & self.is_continuous).any():
                pairs = zip(plain, changed, strict=True)
                self.scales.append([applied(name, x) if does else x for x, does in pairs])

    def centred(self, term: Summand) -> Summand:
        return applied("add", term, number(-term.values[: self.rows].mean()))

    def knots(self, term: Summand) -> list[Summand]:
        values = np.sort(term.values[: self.rows])
        knots = np.unique(values[(_KNOTS * self.rows).astype(np.int64)])
        return [number(knot) for knot in knots.tolist() if values[0] < knot < values[-1]]

    def printable(self, columns: Sequence[int]) -> list[Summand]:
        """The short terms of these columns, and every column by itself."""
        plain, operators = self.scales[0], self.operators
        terms = list(plain)
        for place, column in enumerate(columns):
            x = plain[column]
            terms += [scale[column] for scale in self.scales[1:] if scale[column] is not x]
            if self.is_continuous[column]:
                terms += [applied("square", x)] * ("square" in operators)
                sides = [name for name in ("max", "min") if name in operators]
                terms += [applied(name, x, knot) for knot in self.knots(x) for name in sides]
            if "mul" in operators:
                terms += [applied("mul", plain[other], x) for other in columns[:place]]
        return terms
