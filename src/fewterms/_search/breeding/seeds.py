"""Skeletons that a search starts from: lines, power laws, common curves, waves and guesses."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.algebra import Call, Factor, Sum, Term
from fewterms._expression.parsing import parse
from fewterms._expression.simplify import NAMED_POWERS, as_sum
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.breeding.skeleton import ADD, DIV, MUL, POW
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE
from fewterms._model.observations import Observations
from fewterms._terms.shapes import forward_selection

CONSTANT_SKELETON = Tree.of([(CONSTANT, 1.0)])

_MOST_TERMS = 12

_MOST_COLUMNS = 3
_BINS = 5
_REMEMBERED_SHAPES = 128  # The main search asks for most of the pilot's again.

_FREQUENCIES_A_CYCLE = 4
_MOST_WAVE_COLUMNS = 6
_FEWEST_VALUES = 8
_FALSE_ALARMS = 0.05


def _path(X: Floats, y: Floats, weights: Floats, most: int) -> list[int]:
    return list(islice(forward_selection(X, y, weights), min(most, _MOST_TERMS)))


def _least_squares(X: Floats, y: Floats, weights: Floats) -> Floats:
    """The intercept, then the slopes."""
    roots = np.sqrt(weights)
    return np.linalg.lstsq(np.column_stack([roots, X * roots[:, None]]), y * roots)[0]


def linear_skeletons(rows: Observations, most_terms: int) -> list[Tree]:
    """The path of forward selection, fitted."""
    order = _path(rows.X, rows.y, rows.relative_weights, most_terms)
    skeletons = []
    for count in range(1, len(order) + 1):
        intercept, *slopes = _least_squares(rows.X[:, order[:count]], rows.y, rows.relative_weights)
        nodes = [(CONSTANT, intercept)]
        for column, slope in zip(order, slopes, strict=False):
            nodes += [(VARIABLE + column, slope), (ADD, 1.0)]
        skeletons.append(Tree.of(nodes))
    return skeletons


def power_law_skeletons(rows: Observations, most_factors: int) -> list[Tree]:
    """The same path on the logarithms, where they exist."""
    positive = np.flatnonzero(rows.X.min(axis=0) > 0)
    kept = rows.y * np.sign(rows.relative_weights @ rows.y) > 0
    if kept.mean() < 0.8:
        return []
    X, y = np.log(rows.X[kept][:, positive]), np.log(np.abs(rows.y[kept]))
    weights = rows.relative_weights[kept] * np.abs(rows.y[kept])
    weights /= weights.sum()
    order = _path(X, y, weights, most_factors)
    skeletons = []
    for count in range(1, len(order) + 1):
        exponents = _least_squares(X[:, order[:count]], y, weights)[1:]
        factors = [
            [(VARIABLE + int(positive[column]), 1.0), (CONSTANT, exponent), (POW, 1.0)]
            for column, exponent in zip(order, exponents, strict=False)
        ]
        skeletons.append(Tree.of(_joined(factors, MUL)))
    return skeletons


def skeleton_of(tree: Tree) -> Tree:
    """The skeleton that holds a formula. The search ignores one that it could not have bred."""
    return Tree.of(_sum(as_sum(tree)))


def _joined(parts: list[list[Node]], code: int) -> list[Node]:
    return parts[0] + [node for part in parts[1:] for node in (*part, (code, 1.0))]


def _sum(total: Sum) -> list[Node]:
    return _joined([_term(term) for term in total.terms], ADD)


def _term(term: Term) -> list[Node]:
    above = [_factor(each) for each in term.factors if each.exponent.value >= 0]
    below = [_factor(each) for each in term.factors if each.exponent.value < 0]
    nodes = _joined([_joined(above or [[(CONSTANT, 1.0)]], MUL), *below], DIV)
    return [*nodes[:-1], (nodes[-1][0], term.coefficient.value)]


def _factor(factor: Factor) -> list[Node]:
    """The base to the exponent's magnitude."""
    base, exponent = factor.base, abs(factor.exponent.value)
    if isinstance(base, Call):
        nodes = [*(node for each in base.arguments for node in _sum(each)), (CODES[base.name], 1.0)]
    else:
        nodes = _sum(base) if isinstance(base, Sum) else [(VARIABLE + base, 1.0)]
    named = [(CODES[name], 1.0) for name, power in NAMED_POWERS.items() if power == exponent]
    return nodes if exponent == 1 else nodes + (named or [(CONSTANT, exponent), (POW, 1.0)])


def shape_skeletons(rows: Observations) -> list[Tree]:
    """Peaks, steps, saturations and decays, on the columns that explain most by themselves."""
    return [
        _skeleton(shape + offset).with_columns(np.array([column]))
        for column in strongest_columns(rows)[:_MOST_COLUMNS]
        for shape in _shapes(rows.X[:, column], rows.y)
        for offset in ("", " + 1")
    ]


def strongest_columns(rows: Observations) -> list[int]:
    """Those with enough values to show a shape, by how much each explains alone."""
    strengths = np.round([_binned_strength(column, rows.y) for column in rows.X.T], 9)
    order = np.argsort(-strengths, kind="stable").tolist()
    return [column for column in order if len(np.unique(rows.X[:, column])) > _BINS]


@lru_cache(_REMEMBERED_SHAPES)
def _skeleton(shape: str) -> Tree:
    return skeleton_of(parse(shape, ["x"])[0])


def _binned_strength(x: Floats, y: Floats) -> float:
    bins = np.array_split((y - y.mean())[np.argsort(x, kind="stable")], _BINS)
    return sum(each.sum() ** 2 / len(each) for each in bins if len(each))


def _shapes(x: Floats, y: Floats) -> Iterator[str]:
    width, middle = np.ptp(x), np.median(x)
    extreme = x[np.abs(y - np.median(y)).argmax()]
    halfway = x[np.abs(y - (y.min() + y.max()) / 2).argmin()]
    for spread in (width / 10, width / 4):
        yield f"exp(-((x - {extreme})/{spread})**2)"
    yield f"1/(1 + ((x - {extreme})/{width / 10})**2)"
    for slope in (8 / width, -8 / width):
        yield f"1/(1 + exp({slope}*x - {slope * halfway}))"
    yield f"exp({-3 / width}*x)"
    if x.min() > 0:
        yield f"exp({-3 * middle**2 / width}/x)"
        yield f"x/(x + {middle})"


def wave_skeletons(rows: Observations) -> list[Tree]:
    """For each column whose peak noise would hardly give: the wave alone, and on a line."""
    peaks = [
        (*peak, column)
        for column in range(rows.X.shape[1])
        if (peak := _peak(rows.X[:, column], rows.y, rows.relative_weights))
    ]
    return [
        skeleton_of(parse(wave + rest, ["x"]).tree.with_columns(np.array([column])))
        for _, frequency, phase, column in sorted(peaks, reverse=True)[:_MOST_WAVE_COLUMNS]
        for wave in (f"sin({frequency}*x)", f"cos({frequency}*x)", f"sin({frequency}*x + {phase})")
        for rest in ("", " + 1", " + x + 1")
    ]


def _peak(x: Floats, y: Floats, weights: Floats) -> tuple[float, float, float] | None:
    """The share that a sine explains of what a line leaves, with its frequency and phase."""
    if (values := len(np.unique(x))) < _FEWEST_VALUES:
        return None
    x_centred, y = x - weights @ x, y - weights @ y
    y = y - x_centred * (weights @ (x_centred * y)) / (weights @ x_centred**2)
    # From one cycle across the rows, to one for every two of them.
    cycles = np.arange(1, (values - 1) / 2, 1 / _FREQUENCIES_A_CYCLE)
    frequencies = 2 * np.pi * cycles / np.ptp(x)
    angles = np.outer(frequencies, x).astype(np.float32)
    sums = np.cos(angles) @ (weights * y) + 1j * (np.sin(angles) @ (weights * y))
    best = int(np.abs(sums).argmax())
    share = min(2 * abs(sums[best]) ** 2 / max(weights @ y**2, 1e-300), 1.0)
    if values / 2 * (1 - share) ** ((len(x) - 4) / 2) > _FALSE_ALARMS:
        return None
    return round(share, 4), float(frequencies[best]), round(np.pi / 2 - np.angle(sums[best]), 3)
