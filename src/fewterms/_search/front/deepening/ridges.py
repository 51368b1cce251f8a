"""Finding the one monomial along which a target, or what a formula leaves of it, is smooth.

This assumes nothing of the curve, so it sees a wave or a spike that no formula has come near.
"""

from collections.abc import Callable

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import monomial
from fewterms._search.front.breeding.views import View
from fewterms._search.front.deepening.monomials import monomial_values, short_exponents, upright

_GLANCED_AT, _SCANNED = 400, 1500
_CLIMBS, _CLIMBERS = 2, 6
_KNOTS = np.array([-1.0, 0.0, 1.0])  # in standard deviations
_RIDGE = 1e-9
_REWEIGHTINGS = 3
# In pure noise the test's statistic is normal, and the best of 400 monomials reaches about 3.
_STANDARD_ERRORS, _NEIGHBOURS = 5.5, 3
# Long tables show faint patterns that are of no use.
_LEAST_CORRELATION = 0.3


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
