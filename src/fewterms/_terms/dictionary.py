"""The terms that a sum may have on one table, and short sums that follow a reference model.

The sums are projection predictive selection (Piironen, Paasiniemi and Vehtari, 2020). They take on
the reference's shrinkage, and its smooth values show which terms matter better than the rows do.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, column, substituted
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, OPERATORS
from fewterms._terms.columns import forward_selection, is_two_valued
from fewterms._terms.shapes import (
    ABOVE,
    BELOW,
    PRODUCT,
    SQUARE,
    Shape,
    ShapeKind,
    kind_values,
    weighted_sum,
)

# Where a column may bend, as quantiles: a sixth of the rows lie between two.
_KNOTS = np.arange(1, 6) / 6
_MOST_TERMS = 12
_MOST_CURVED_COLUMNS = 10
_RIDGE = 0.025


class Summand(NamedTuple):
    """A column on some scale, or a shape of one or two such columns."""

    values: Floats  # at the dictionary's points
    bases: tuple[Tree, ...]
    shape: Shape | None = None

    @property
    def tree(self) -> Tree:
        if self.shape is None:
            return self.bases[0]
        return substituted(self.shape.written(CONSTANT), self.bases)

    @property
    def size(self) -> int:
        own = len(self.bases) if self.shape is None else self.shape.size
        return own + sum(base.size - 1 for base in self.bases)


def shaped(kind: ShapeKind, terms: Sequence[Summand], knots: Sequence[float]) -> Summand:
    """The shape of one of the dictionary's columns, or of two."""
    values = kind_values(kind, [terms[0].values, terms[-1].values, *np.array(knots, float)])
    shape = Shape(kind, tuple(range(len(terms))), tuple(knots))
    return Summand(values, tuple(term.tree for term in terms), shape)


class Dictionary:
    """Each column on its own scale, or as its root or logarithm, and its bends and products."""

    def __init__(
        self, points: Floats, rows: int, order: Ints, lows: Floats, operators: set[str]
    ) -> None:
        """The first `rows` of the points are the table's. No column goes below its `lows`."""
        self.rows, self.operators = rows, operators
        self.is_continuous = ~is_two_valued(points[:rows])[order]
        plain = [Summand(points[:, at].copy(), (column(at),)) for at in order.tolist()]
        self.scales = [plain]
        for name, allowed in (("sqrt", lows[order] >= 0), ("log", lows[order] > 0)):
            if name in operators and (changed := allowed & self.is_continuous).any():
                function = OPERATORS[CODES[name]].value
                self.scales.append(
                    [
                        Summand(function(x.values), (applied(name, x.tree),)) if does else x
                        for x, does in zip(plain, changed, strict=True)
                    ]
                )

    def mean(self, term: Summand) -> float:
        return float(term.values[: self.rows].mean())

    def knots(self, term: Summand) -> list[float]:
        values = np.sort(term.values[: self.rows])
        knots = np.unique(values[(_KNOTS * self.rows).astype(np.int64)])
        return [knot for knot in knots.tolist() if values[0] < knot < values[-1]]

    def printable(self, columns: Sequence[int]) -> list[Summand]:
        """The short terms of these columns, and every column by itself."""
        plain, operators = self.scales[0], self.operators
        bends = [kind for kind, name in ((ABOVE, "max"), (BELOW, "min")) if name in operators]
        terms = list(plain)
        for place, at in enumerate(columns):
            x = plain[at]
            terms += [scale[at] for scale in self.scales[1:] if scale[at] is not x]
            if self.is_continuous[at]:
                if "square" in operators:
                    terms.append(shaped(SQUARE, [x], [0.0]))
                terms += [shaped(kind, [x], [knot]) for knot in self.knots(x) for kind in bends]
            if "mul" in operators:
                terms += [shaped(PRODUCT, [plain[z], x], [0.0, 0.0]) for z in columns[:place]]
        return terms

    def projections(self, target: Floats, weights: Floats) -> Iterator[Tree]:
        """Ever longer sums, fitted to `target` at the first of the points."""
        weights = np.where(np.isfinite(target), weights, 0.0)
        weights, target, points = weights / weights.sum(), np.nan_to_num(target), len(target)
        lines = np.array([term.values[:points] for term in self.scales[0]]).T
        terms = self.printable(relevance_order(lines, target, weights)[:_MOST_CURVED_COLUMNS])
        values = np.array([term.values[:points] for term in terms]).T
        centres, roots, chosen = weights @ values, np.sqrt(weights), []
        # A term's constant and its two operators are printed too.
        sizes = np.array([term.size + 3.0 for term in terms])
        for best in islice(forward_selection(values, target, weights, costs=sizes), _MOST_TERMS):
            chosen.append(best)
            columns = (values[:, chosen] - centres[chosen]) * roots[:, None]
            slopes = np.linalg.lstsq(columns, (target - weights @ target) * roots)[0]
            intercept = weights @ target - slopes @ centres[chosen]
            yield weighted_sum([terms[at].tree for at in chosen], slopes, intercept)


def relevance_order(columns: Floats, y: Floats, weights: Floats) -> list[int]:
    """All the columns, as forward selection takes them. Constant ones come last."""
    order = forward_selection(columns, y, weights, ridge=_RIDGE)
    return list(dict.fromkeys([*order, *range(columns.shape[1])]))
