"""Short sums in which a column has one plain shape, and perhaps a product.

The sums are projection predictive selection (Piironen, Paasiniemi and Vehtari, 2020). They take on
a reference model's shrinkage, and its smooth values show which terms matter better than rows do.
Every shape has a value at any real number.
"""

from collections.abc import Iterator
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, joined, number
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT
from fewterms._terms.shapes import (
    ABOVE,
    BELOW,
    LOGARITHM,
    PRODUCT,
    RATIO,
    RECIPROCAL,
    REDUNDANT,
    ROOT,
    SQUARE,
    STEP,
    Shape,
    ShapeKind,
    forward_selection,
    is_two_valued,
    shape_values,
)

LINE = ShapeKind("x", "linear")
_KNOTS = np.arange(1, 10) / 10  # quantiles
_FLOORS = (0.0, 0.15, 0.3)  # likewise, under a logarithm or a divisor
_MOST_TERMS, _MOST_CURVED, _SWEEPS = 14, 10, 2
_RIDGE = 0.025
_CANCELS = 1e-4  # with less of its variance to itself, a term would only cancel others
_NODES_AROUND = 3  # a term's constant and its two operators


class Sum(NamedTuple):
    shapes: list[Shape]  # the largest effect first
    slopes: Floats
    intercept: float

    def tree(self) -> Tree:
        weighted = (
            applied("mul", number(slope, free=True), shape.written(CONSTANT))
            for slope, shape in zip(self.slopes.tolist(), self.shapes, strict=True)
        )
        return joined("add", [*weighted, number(self.intercept, free=True)])


class Dictionary:
    def __init__(self, points: Floats, rows: int, order: Ints, operators: set[str]) -> None:
        """The first `rows` of the points are the table's."""
        self._points, self._rows, self._order, self._operators = points, rows, order, operators

    def sums(self, target: Floats, weights: Floats) -> Iterator[Sum]:
        """Ever longer ones, fitted to `target` at the first of the points.

        After each addition, every term in turn gives way to the best that could take its place.
        """
        weights = np.where(np.isfinite(target), weights, 0.0)
        weights, target, points = (
            weights / weights.sum(),
            np.nan_to_num(target),
            self._points[: len(target)],
        )
        leading = islice(
            forward_selection(points[:, self._order], target, weights, ridge=_RIDGE), _MOST_CURVED
        )
        shapes = self._shapes(self._order[list(leading)].tolist())
        table = np.vstack([shape_values(shapes, points), target]).T
        centres, roots = weights @ table, np.sqrt(weights)
        table = (table - centres) * roots[:, None]
        norms = np.linalg.norm(table, axis=0).clip(1e-300)
        search = _Search(table / norms, shapes, len(self._order))
        for chosen in islice(search.sets(), _MOST_TERMS):
            effects = np.linalg.lstsq(search.table[:, chosen], search.table[:, -1])[0]
            order = np.array(chosen)[ranks := np.argsort(-np.abs(effects).round(9), kind="stable")]
            slopes = effects[ranks] / norms[order] * norms[-1]
            yield Sum([shapes[at] for at in order], slopes, centres[-1] - slopes @ centres[order])

    def _shapes(self, curved: list[int]) -> list[Shape]:
        X = self._points[: self._rows]
        shapes = [Shape(LINE, (at,), (0.0,)) for at in self._order.tolist()]
        is_flag = is_two_valued(X)
        for at in curved:
            shapes += [] if is_flag[at] else _curves(at, np.sort(X[:, at]))
        middles = np.where(is_flag, 0.0, np.median(X, axis=0)).tolist()
        for x, z in combinations(curved, 2):
            shapes += [
                Shape(PRODUCT, (x, z), ends)
                for ends in dict.fromkeys(product((0.0, middles[x]), (0.0, middles[z])))
            ]
        lows = X.min(axis=0)
        shapes += [
            Shape(RATIO, (x, z), (0.0, float(lows[z]) / 2))
            for x, z in permutations(curved, 2)
            if lows[z] > 0 and not is_flag[z]
        ]
        kinds = {
            kind
            for kind in {each.kind for each in shapes}
            if kind.operators <= self._operators | {"sub"}
        }
        return [each for each in shapes if each.kind in kinds]


def _curves(at: int, x: Floats) -> list[Shape]:
    """`x` is sorted."""
    knots = [
        knot
        for knot in np.unique(x[(_KNOTS * len(x)).astype(np.int64)]).tolist()
        if x[0] < knot < x[-1]
    ]
    found: list[tuple[ShapeKind, tuple[float, ...]]]
    found = [(kind, (knot,)) for knot in knots for kind in (ABOVE, BELOW, SQUARE)]
    found += [(SQUARE, (float(end),)) for end in (0.0, x[0], x[-1])]
    found += [(STEP, ends) for ends in combinations(knots[::2], 2)]
    if x[0] >= 0:
        floors = np.unique([x[0] / 2, *x[(np.array(_FLOORS) * len(x)).astype(np.int64)]]).tolist()
        found += [(ROOT, (0.0,))] + [
            (kind, (a,)) for a in floors if 0 < a < x[-1] for kind in (LOGARITHM, RECIPROCAL)
        ]
    return [Shape(kind, (at,), knots) for kind, knots in found]


class _Search:
    """Among terms of unit length, which the table's last column is fitted by."""

    def __init__(self, table: Floats, shapes: list[Shape], columns: int) -> None:
        self.table = table
        self._pulls = table[:, -1] @ table[:, :-1]
        self._rows = dict[int, Floats]()
        self._sizes = np.array([shape.size + _NODES_AROUND for shape in shapes], np.float64)
        # A column has one slot for its own shape, and one for a product.
        self._slots = np.array(
            [
                np.add((shape.inputs[0], shape.inputs[-1]), columns * (len(shape.inputs) > 1))
                for shape in shapes
            ]
        )
        self._lengths = np.sum(table[:, :-1] ** 2, axis=0)

    def sets(self) -> Iterator[list[int]]:
        chosen: list[int] = []
        while (gains := self._gains(chosen)).max() > REDUNDANT:
            rates = gains / self._sizes
            chosen.append(int((rates / rates.max()).round(6).argmax()))
            for _ in range(_SWEEPS):
                before = chosen.copy()
                for place in range(len(chosen)):
                    # A longer shape has to earn, for each node, half of what the last term did.
                    worths = self._gains(chosen[:place] + chosen[place + 1 :]) / rates.max()
                    worths = np.where(worths > 0, worths - self._sizes / 2, -np.inf)
                    chosen[place] = (
                        int(worths.round(6).argmax()) if worths.max() > -np.inf else chosen[place]
                    )
                if chosen == before:
                    break
            yield chosen.copy()

    def _gains(self, chosen: list[int]) -> Floats:
        """The share of the target that each term would add; none if it may not join these."""
        for at in set(chosen) - self._rows.keys():
            self._rows[at] = self.table[:, at] @ self.table[:, :-1]
        crossed = np.array([self._rows[at] for at in chosen]).reshape(len(chosen), len(self._sizes))
        solved = np.linalg.solve(crossed[:, chosen], crossed)
        left = self._lengths - np.sum(crossed * solved, axis=0)
        is_taken = np.zeros(self._slots.max() + 1, bool)
        is_taken[self._slots[chosen]] = True
        is_open = (left > _CANCELS) & ~is_taken[self._slots].any(axis=1)
        return np.where(
            is_open, (self._pulls - self._pulls[chosen] @ solved) ** 2 / left.clip(_CANCELS), 0.0
        )
