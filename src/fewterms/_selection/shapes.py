"""The simple ways in which a column can act, besides along a straight line."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.parsing import parse
from fewterms._expression.tree import Node, Tree, fold
from fewterms._kernels.trees.operators import CODES, NUMBER, VARIABLE
from fewterms._selection.design import REDUNDANT, standardise


class ShapeKind(NamedTuple):
    formula: str  # in the columns x and z, and the knots a and b
    word: str
    odds: float  # before the data are seen, of each such term against its absence


# A curve is about a fifth as likely as a straight line, and each way of bending has a like share.
SQUARE = ShapeKind("(x - a)^2", "curve", 0.04)
RISE = ShapeKind("max(x - a, 0)", "bend", 0.005)
FALL = ShapeKind("min(x - a, 0)", "bend", 0.005)
STEP = ShapeKind("min(max(x, a), b)", "S shape", 0.015)
# The floor lies below the training rows, so that the formula has a value for any new one.
LOGARITHM = ShapeKind("log(max(x, a))", "logarithm", 0.06)
ROOT = ShapeKind("sqrt(max(x, a))", "square root", 0.03)
PRODUCT = ShapeKind("(x - a)*(z - b)", "product", 0.02)

_ARGUMENTS = ("x", "z", "a", "b")
# Over a smaller ratio of greatest to least value, a power is as good as straight.
_WIDE_RATIO = 4.0


class Shape(NamedTuple):
    kind: ShapeKind
    inputs: tuple[int, ...]  # encoded columns
    knots: tuple[float, ...]  # in those columns' units

    @property
    def cost(self) -> float:
        return -2 * math.log(self.kind.odds)

    @property
    def tree(self) -> Tree:
        """Its knots are fixed numbers, and a shift by zero is left out."""
        template = _parsed(self.kind.formula)
        leaves = [(VARIABLE + at, 0.0) for at in (self.inputs[0], self.inputs[-1])]
        leaves += [(NUMBER, knot) for knot in self.knots]
        nodes: list[Node] = []
        for code, value in zip(template.codes.tolist(), template.values.tolist(), strict=True):
            if code == CODES["sub"] and nodes[-1][1] <= 0:
                shift = nodes.pop()[1]
                nodes += [(NUMBER, -shift), (CODES["add"], 0.0)] if shift else []
            else:
                nodes.append(leaves[code - VARIABLE] if code >= VARIABLE else (code, value))
        return Tree.of(nodes)

    def readable(self, X: Floats) -> Self:
        """With round knots. A column of two values is counted from the lower."""
        if self.kind in (LOGARITHM, ROOT):
            return self._replace(knots=(float(f"{self.knots[0]:.1g}"),))
        columns = (X[:, self.inputs[0]], X[:, self.inputs[-1]])
        gap = self.knots[1] - self.knots[0] if self.kind is STEP else np.inf
        pairs = zip(self.knots, columns, strict=False)
        return self._replace(knots=tuple(_round(knot, x, gap) for knot, x in pairs))


def curves_of(column: int, x: Floats, weights: Floats) -> list[Shape]:
    """Mirror images have the same curves, but for the powers of a column that is never negative."""
    order = np.argsort(x)
    x, shares = x[order], weights[order].cumsum() / weights.sum()
    low, high = float(x[0]), float(x[-1])
    if not np.any((low < x) & (x < high)):
        return []
    levels = np.array([0.25, 0.5, 0.75])
    below, above = (x[shares.searchsorted(levels + nudge)] for nudge in (-1e-9, 1e-9))
    quartiles = (below / 2 + above / 2).tolist()
    knots = [knot for knot in dict.fromkeys(quartiles) if low < knot < high]
    found = [(SQUARE, (float(x @ np.diff(shares, prepend=0)),))]
    found += [(kind, (knot,)) for knot in knots for kind in (RISE, FALL)]
    steps = [(quartiles[0], quartiles[2])] if quartiles[0] < quartiles[2] else []
    powers = [(LOGARITHM, (low / 2,))] * (low > 0) + [(ROOT, (0.0,))]
    found += powers if 0 <= low < high / _WIDE_RATIO else []
    curves = [Shape(kind, (column,), knots) for kind, knots in found]
    return curves + [Shape(STEP, (column,), ends) for ends in steps]


def shape_values(shapes: Sequence[Shape], X: Floats, units: Floats | None = None) -> Floats:
    """Shapes by rows. Each column is first divided by its unit, which guards against overflow."""
    values = np.empty((len(shapes), len(X)))
    for kind in {shape.kind for shape in shapes}:
        places = [place for place, shape in enumerate(shapes) if shape.kind is kind]
        inputs: Ints = np.array([(shapes[at].inputs[0], shapes[at].inputs[-1]) for at in places])
        knots = np.array([(shapes[at].knots[0], shapes[at].knots[-1]) for at in places])
        sizes = np.ones(knots.shape) if units is None else units[inputs]
        columns = [X.T[inputs[:, side]] / sizes[:, [side]] for side in range(2)]
        values[places] = _evaluate(kind, [*columns, *(knots / sizes).T[:, :, None]])
    return values


def bent_parts(shapes: Sequence[Shape], X: Floats, weights: Floats, units: Floats) -> Floats:
    """Shapes by rows, standardised, less what straight lines in their own columns explain.

    So a shape is never a rival of its straight term, and shows a U wherever its bottom lies.
    """
    values, shares = shape_values(shapes, X, units), weights / weights.sum()
    if not shapes:
        return values
    first, second = (X.T[[shape.inputs[side] for shape in shapes]] for side in (0, -1))
    for each in (values, first, second):
        standardise(each, weights)
    for target, line in ((second, first), (values, first), (values, second)):
        sizes = np.maximum(line**2 @ shares, REDUNDANT)
        target -= ((target * line) @ shares / sizes)[:, None] * line
    sizes = values**2 @ shares
    return values * np.where(sizes > REDUNDANT, np.maximum(sizes, REDUNDANT) ** -0.5, 0)[:, None]


def _evaluate(kind: ShapeKind, arguments: list[Floats]) -> Floats:
    tree = _parsed(kind.formula)

    def leaf(node: int) -> Floats:
        code = tree.codes[node]
        return arguments[code - VARIABLE] if code >= VARIABLE else tree.values[node]

    with np.errstate(all="ignore"):
        return fold(tree, leaf, lambda operator, values: operator.value(*values))


@cache
def _parsed(formula: str) -> Tree:
    return parse(formula, _ARGUMENTS).tree


def _round(knot: float, x: Floats, gap: float) -> float:
    """To a digit that resolves a tenth of the knot's room on either side."""
    low, high = float(x.min()), float(x.max())
    if not np.any((low < x) & (x < high)):
        return low
    room = min(each for each in (knot - low, high - knot, gap) if each > 0)
    return round(knot, -math.floor(math.log10(room / 10))) + 0.0
