"""Terms: columns in standard form, the simple shapes that they can act in, and their selection."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.parsing import parse
from fewterms._expression.tree import Node, Tree, fold
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, OPERATORS, VARIABLE
from fewterms._model.curvature import row_chunks
from fewterms._model.observations import Observations

# A column with less than this share of its variance to itself repeats the others of its term.
REDUNDANT = 1e-10


class Standardisation(NamedTuple):
    centre: Floats
    spread: Floats


def column_ranges(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value among the rows that count."""
    counts = True if weights.all() else weights[:, None] > 0
    return X.min(axis=0, where=counts, initial=np.inf), X.max(axis=0, where=counts, initial=-np.inf)


def varying_columns(X: Floats, weights: Floats) -> Bools:
    """Which columns differ by more than rounding error between the rows that count."""
    low, high = column_ranges(X, weights)
    return high / 2 - low / 2 > 2e-16 * np.maximum(np.abs(low), np.abs(high))


def standardise(columns: Floats, weights: Floats) -> Standardisation:
    """Give each of these columns by rows mean 0 and variance 1, in place and without overflow."""
    shares = weights / weights.sum()
    peak = np.maximum(columns.max(axis=1), -columns.min(axis=1))
    # A power of two divides exactly, which keeps the small differences between timestamps.
    peak = np.ldexp(0.5, np.frexp(peak)[1])
    columns /= peak[:, None]
    centre = np.zeros(len(columns))
    for _ in range(2):
        shift = columns @ shares
        columns -= shift[:, None]
        centre += shift
    spread = np.sqrt(np.einsum("ji,ji,i->j", columns, columns, shares))
    spread[spread == 0] = 1
    columns /= spread[:, None]
    return Standardisation(centre * peak, spread * peak)


def orthonormalise(block: Floats, weights: Floats) -> Bools:
    """Gram-Schmidt in place. Returns which columns add something to those before them."""
    shares = weights / weights.sum()
    independent = np.zeros(len(block), dtype=bool)
    for position, column in enumerate(block):
        column -= (block[:position] @ (shares * column)) @ block[:position]
        variance = shares @ column**2
        independent[position] = variance > REDUNDANT
        column *= variance**-0.5 if independent[position] else 0
    return independent


def forward_selection(
    columns: Floats, y: Floats, weights: Floats, *, costs: Floats | float = 1.0, ridge: float = 0.0
) -> Iterator[int]:
    """The `columns[row, column]` in the order in which they most improve a least-squares fit.

    A gain counts for each unit of `costs`. The `ridge`, a share of each column's variance, keeps a
    near-copy of a chosen column from coming next.
    """
    table, shares = np.column_stack([columns, y]), weights / weights.sum()
    table -= shares @ table
    table /= np.abs(table).max(axis=0, initial=1e-300)
    table *= np.sqrt(shares)[:, None]
    left = np.einsum("ij,ij->j", table, table)
    extra, least, pulls = ridge * left, REDUNDANT * left, table[:, -1] @ table
    left[:-1] += extra[:-1]
    factors = np.zeros((0, len(left)))  # of the Gram matrix, by Cholesky
    while ridge or pulls[-1] > least[-1]:
        is_open = (left > least)[:-1]
        gains = np.nan_to_num(pulls[:-1] ** 2 / np.where(is_open, left[:-1], np.inf) / costs)
        if not (is_open.any() if ridge else gains.any()):
            return
        # Rounded, so that the first of two copies of a column is taken on every machine.
        best = int(np.where(is_open, gains / gains.max(initial=1e-300), -1).round(6).argmax())
        yield best
        factor = (table[:, best] @ table - factors[:, best] @ factors) / np.sqrt(left[best])
        factors = np.vstack([factors, factor])
        left, pulls = left - factor**2, pulls - factor[-1] * factor
        left[best] = 0.0


def is_two_valued(X: Floats) -> Bools:
    return np.all((X.min(axis=0) == X) | (X.max(axis=0) == X), axis=0)


class ShapeKind(NamedTuple):
    formula: str  # in the columns x and z, and the knots a and b
    word: str
    degree: float = 1.0  # the power of each column's unit that it has
    odds: float = 0.0  # before the data are seen, of each such term against its absence

    @property
    def operators(self) -> set[str]:
        return {
            OPERATORS[code].name for code in _parsed(self.formula).codes if code < len(OPERATORS)
        }


# A curve is about a fifth as likely as a straight line, and each way of bending has a like share.
SQUARE = ShapeKind("(x - a)^2", "curve", 2.0, odds=0.04)
RISE = ShapeKind("max(x - a, 0)", "bend", odds=0.005)
FALL = ShapeKind("min(x - a, 0)", "bend", odds=0.005)
STEP = ShapeKind("min(max(x, a), b)", "S shape", odds=0.015)
# The floor lies below the training rows, so that the formula has a value for any new one.
LOGARITHM = ShapeKind("log(max(x, a))", "logarithm", odds=0.06)
ROOT = ShapeKind("sqrt(max(x, a))", "square root", 0.5, odds=0.03)
PRODUCT = ShapeKind("(x - a)*(z - b)", "product", odds=0.02)

# A bend without its constant part, which is shorter to print.
ABOVE, BELOW = ShapeKind("max(x, a)", "bend"), ShapeKind("min(x, a)", "bend")
RATIO = ShapeKind("x/max(z, b)", "ratio")
RECIPROCAL = ShapeKind("1/max(x, a)", "saturation", -1.0)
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
        return self.written(NUMBER)

    @property
    def size(self) -> int:
        formula = self.kind.formula
        return _parsed(formula).size - (2 * self.knots.count(0.0) if "-" in formula else 0)

    def written(self, knot_code: int) -> Tree:
        template = _parsed(self.kind.formula)
        leaves = [(VARIABLE + at, 0.0) for at in (self.inputs[0], self.inputs[-1])]
        leaves += [(knot_code if knot else NUMBER, knot) for knot in self.knots]
        nodes: list[Node] = []
        for code, value in zip(template.codes.tolist(), template.values.tolist(), strict=True):
            if code == CODES["sub"] and nodes[-1][1] <= 0:
                shift = nodes.pop()[1]
                nodes += [(knot_code, -shift), (CODES["add"], 0.0)] if shift else []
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
        values[places] = kind_values(kind, [*columns, *(knots / sizes).T[:, :, None]])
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


def kind_values(kind: ShapeKind, arguments: list[Floats]) -> Floats:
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


class Terms(NamedTuple):
    """Encoded columns as they are, and then shapes."""

    inputs: Ints
    shapes: list[Shape]

    @property
    def size(self) -> int:
        return len(self.inputs) + len(self.shapes)

    @property
    def first_inputs(self) -> Ints:
        return np.r_[self.inputs, [shape.inputs[0] for shape in self.shapes]].astype(np.int64)

    @property
    def trees(self) -> list[Tree]:
        straight = [Tree.of([(VARIABLE + column, 0.0)]) for column in self.inputs]
        return straight + [shape.tree for shape in self.shapes]

    def take(self, places: Ints) -> "Terms":
        """Straight terms come back in the table's order."""
        count = len(self.inputs)
        shapes = [self.shapes[place - count] for place in places[places >= count]]
        return Terms(np.sort(self.inputs[places[places < count]]), shapes)

    def values(self, X: Floats) -> Floats:
        """A row of ones, then the terms by rows."""
        values = np.ones((1 + self.size, len(X)))
        for chunk in row_chunks(*X.shape):
            values[1 : 1 + len(self.inputs), chunk] = X[chunk][:, self.inputs].T
            values[1 + len(self.inputs) :, chunk] = shape_values(self.shapes, X[chunk])
        return values

    def weighted_sum(self, coefficients: Floats) -> Tree:
        """The first coefficient is the intercept."""
        return weighted_sum(self.trees, coefficients[1:], coefficients[0])


def printable_shapes(shapes: list[Shape], data: Observations) -> list[Shape]:
    """With round knots, and without those whose values a float cannot hold."""
    rounded = list(dict.fromkeys(shape.readable(data.X) for shape in shapes))
    values = np.nan_to_num(shape_values(rounded, data.X), nan=np.inf, posinf=np.inf, neginf=np.inf)
    values[np.isinf(values).any(axis=1)] = 0
    varies = varying_columns(values.T, data.weights) & (np.ptp(values, axis=1) > 1e-305)
    return [shape for shape, is_kept in zip(rounded, varies, strict=True) if is_kept]


def weighted_sum(terms: Iterable[Tree], slopes: Floats, intercept: float) -> Tree:
    nodes: list[Node] = [(CONSTANT, intercept)]
    for slope, tree in zip(slopes.tolist(), terms, strict=True):
        nodes += [(CONSTANT, slope), *zip(tree.codes.tolist(), tree.values.tolist(), strict=True)]
        nodes += [(CODES["mul"], 0.0), (CODES["add"], 0.0)]
    return Tree.of(nodes)


def term_names(terms: Terms, encoding: Encoding) -> list[str]:
    shaped = (str(Expression._from_tree(shape.tree, encoding)) for shape in terms.shapes)
    return [*(encoding.names[column] for column in terms.inputs), *shaped]
