"""Columns that act only together, as the target's slopes or its smoothness along a monomial show.

If doubling one column does what halving another does, the law holds only their product. The slopes
are a guess's, so the view is a guess too, and costs no more than a search that finds nothing.
Smoothness assumes nothing of the curve, so it sees a wave that no formula has come near.
"""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, monomial, number, power_product
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._search.breeding.views import View
from fewterms._search.exact.pursuit import monomial_values, short_exponents, upright

_STEP = 1e-5
_RELATIVE_POWERS = (1, -1, 2, -2)
# An elasticity that varies by a tenth of this is as doubtful as a match that is a tenth off.
_USUAL_SPREAD = 0.2

_GLANCED_AT, _SCANNED = 400, 1500
_CLIMBS, _CLIMBERS = 2, 6
_KNOTS = np.array([-1.0, 0.0, 1.0])  # in standard deviations
_RIDGE = 1e-9
_REWEIGHTINGS = 3
# In pure noise the test's statistic is normal, and the best of 400 monomials reaches about 3.
_STANDARD_ERRORS, _NEIGHBOURS = 5.5, 3
# Long tables show faint patterns that are of no use.
_LEAST_CORRELATION = 0.3


class _Group(NamedTuple):
    tree: Tree
    values: Floats
    elasticities: Floats  # d log|y| / d log|group|, in each row


class _Reduction(NamedTuple):
    """One group goes, but for a power of it in the factor; another may take it in."""

    mismatch: float
    gone: int
    exponent: float
    changed: dict[int, _Group]


def symmetric_view(approximation: Tree, X: Floats, tolerance: float) -> View:
    factor, columns = View.whole(X.shape[1])
    groups = {
        at: _Group(tree, X[:, at], _elasticities(approximation, X, at))
        for at, tree in enumerate(columns)
    }
    while len(groups) > 1:
        fitting = [each for each in _reductions(groups) if each.mismatch < tolerance]
        if not fitting:
            break
        best = min(fitting, key=lambda each: each.mismatch)
        factor = applied(
            "mul", factor, power_product([groups.pop(best.gone).tree], [best.exponent])
        )
        groups |= best.changed
    return View(factor, tuple(group.tree for group in groups.values()))


def _elasticities(tree: Tree, X: Floats, at: int) -> Floats:
    stretch = _STEP * (np.arange(X.shape[1]) == at)
    above, below = (numpy_values(tree, X * (1 + sign * stretch)) for sign in (1, -1))
    return np.nan_to_num((above - below) / (above + below) / _STEP)


def _typical(values: Floats) -> float:
    """Above the median, since over decades a term may show in few of the rows."""
    return float(np.sort(np.abs(values))[int(0.8 * len(values))])


def _power(elasticities: Floats) -> tuple[float, float]:
    """The nearest multiple of a half, and how far off it is."""
    exponent = round(2 * float(np.median(elasticities))) / 2
    return exponent, _typical(elasticities - exponent)


def _reductions(groups: dict[int, _Group]) -> Iterator[_Reduction]:
    for at, group in groups.items():
        exponent, miss = _power(group.elasticities)
        yield _Reduction(miss / _USUAL_SPREAD, at, exponent, {})
    for (at, kept), (other, gone) in permutations(groups.items(), 2):
        spread = _typical(gone.elasticities - np.median(gone.elasticities))
        for power in _RELATIVE_POWERS if spread else ():
            exponent, miss = _power(gone.elasticities - power * kept.elasticities)
            tree = applied("mul", kept.tree, applied("pow", gone.tree, number(power)))
            product = _Group(tree, kept.values * gone.values**power, kept.elasticities)
            # Of two ways to write one law, that with the plainer factor.
            yield _Reduction(miss / spread * (1 + abs(exponent)), other, exponent, {at: product})
        slopes, others = kept.elasticities / kept.values, gone.elasticities / gone.values
        for name, sign in (("add", 1), ("sub", -1)) if spread else ():
            values = kept.values + sign * gone.values
            total = _Group(applied(name, kept.tree, gone.tree), values, slopes * values)
            mismatch = _typical((others - sign * slopes) * gone.values) / spread
            yield _Reduction(mismatch, other, 0.0, {at: total})


def shows_structure(X: Floats, residuals: Floats) -> bool:
    """Whether, along some short monomial, a residual's rank follows from its neighbours'."""
    ranks = residuals.argsort().argsort() - (len(X) - 1) / 2
    lined_up = ranks[_orders(upright(short_exponents(X.shape[1], _GLANCED_AT, 3)), X)]
    lags = range(1, _NEIGHBOURS + 1)
    sums = np.sum([np.einsum("ij,ij->i", lined_up[:, k:], lined_up[:, :-k]) for k in lags], axis=0)
    correlation = sums.max() / (ranks @ ranks) / _NEIGHBOURS
    least = max(_STANDARD_ERRORS / np.sqrt(len(X) * _NEIGHBOURS), _LEAST_CORRELATION)
    return bool(correlation > least)


def ridge_view(X: Floats, y: Floats) -> View:
    """The likeliest `y = monomial * F(monomial)`."""
    direction = _climbed(lambda directions: _roughness(directions, X, y)[0], X.shape[1])[0]
    fitted = _roughness(direction[None], X, y)[1][0]
    # Any power of the group may move into the factor: take the plainest.
    shifts = [fitted[at] / direction[at] for at in np.flatnonzero(direction)]
    options = [np.round(2 * (fitted - shift * direction)) / 2 for shift in shifts]
    factor = min(options, key=lambda each: np.abs(each).sum() + (each % 1).sum())
    return View(monomial(factor), (monomial(direction),))


def bending_directions(X: Floats, y: Floats, given: Floats, count: int) -> Floats:
    """The monomials along which a spline explains most of `y`, beyond the basis `given`."""
    logarithms = np.log(np.abs(X))

    def misfits(directions: Floats) -> Floats:
        along = directions @ logarithms.T
        along = (along - along.mean(axis=1, keepdims=True)) / along.std(axis=1, keepdims=True)
        along = np.nan_to_num(along)[:, None]
        powers = [along**2, along**3, np.maximum(along - _KNOTS[:, None], 0) ** 3]
        splines = np.concatenate(powers, axis=1)
        splines -= splines @ given @ given.T
        gram, products = splines @ splines.transpose(0, 2, 1), (splines @ y)[..., None]
        solved = np.linalg.solve(gram + _RIDGE * np.eye(gram.shape[1]), products)
        return -(products * solved).sum(axis=(1, 2))

    return _climbed(misfits, X.shape[1])[:count]


def _climbed(misfits: Callable[[Floats], Floats], columns: int) -> Floats:
    """The short monomials and the neighbours of the best of them, best first."""
    directions = _primitive(short_exponents(columns, _SCANNED, 5))
    steps = np.vstack([np.zeros(columns), short_exponents(columns, _GLANCED_AT, 2)])
    for _ in range(_CLIMBS):
        leaders = directions[np.argsort(misfits(directions), kind="stable")[:_CLIMBERS]]
        directions = _primitive(np.unique((leaders[:, None] + steps).reshape(-1, columns), axis=0))
    return directions[np.argsort(misfits(directions), kind="stable")]


def _primitive(exponents: Floats) -> Floats:
    """Those that are no power of another."""
    return upright(exponents[np.gcd.reduce(exponents.astype(int), axis=1) == 1])


def _orders(directions: Floats, X: Floats) -> Ints:
    return monomial_values(directions, X).argsort(axis=1, kind="stable")


def _roughness(directions: Floats, X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """How far log|y| lies off the line between its neighbours, beyond a power law; and that law."""
    logarithms = np.log(np.abs(np.column_stack([X, y])))
    orders = _orders(directions, X)
    lined_up = logarithms[orders]
    gaps = np.diff(np.take_along_axis(directions @ logarithms[:, :-1].T, orders, axis=1), axis=1)
    shares = np.nan_to_num(gaps[:, :-1] / (gaps[:, :-1] + gaps[:, 1:])).clip(0, 1)[..., None]
    bends = lined_up[:, 1:-1] - (1 - shares) * lined_up[:, :-2] - shares * lined_up[:, 2:]
    weights = np.ones(bends.shape[:2])
    for _ in range(_REWEIGHTINGS):
        gram = (bends * weights[..., None]).transpose(0, 2, 1) @ bends
        ridge = 1e-9 * gram[:, :-1, :-1].max(axis=(1, 2), keepdims=True) + 1e-300
        exponents = np.linalg.solve(
            gram[:, :-1, :-1] + ridge * np.eye(X.shape[1]), gram[:, :-1, -1:]
        )
        squares = (bends[..., -1] - (bends[..., :-1] @ exponents)[..., 0]) ** 2 + 1e-30
        weights = 1 / (squares + np.median(squares, axis=1, keepdims=True))
    return np.log(squares).mean(axis=1), exponents[..., 0]
