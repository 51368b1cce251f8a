"""The simple terms that exact laws are made of, and sparse least squares among them.

Without noise, any set that includes the true columns leaves no residual, and then the rest drop out
at no cost. So the greedy steps need not be right one by one.
"""

from collections.abc import Collection, Iterable
from functools import cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from fewterms._common.arrays import Floats
from fewterms._expression.building import applied, column
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.breeding.fitting import EXACT_LOSS

# Of a target of length 1. Far below EXACT_LOSS, which many columns reach by approximation alone.
ROUNDING_LOSS = EXACT_LOSS * 1e-9

# Of a wave, or of exp(): beyond it the rows show no wave, and a square overflows.
LARGEST_ARGUMENT = 300

_DEPENDENT = 1e-12
# A column is picked from about exp(8) others.
_NATS_A_COLUMN = 8.0


def columns_of(X: Floats) -> list[Tree]:
    return [column(index) for index in range(X.shape[1])]


def differences(X: Floats) -> list[Tree]:
    """Squared, as distances have them."""
    return [applied("square", each) for each in paired("sub", X)]


def paired(name: str, X: Floats) -> list[Tree]:
    pairs = permutations if name == "div" else combinations
    return [applied(name, *pair) for pair in pairs(columns_of(X), 2)]


def waves(angles: Iterable[Tree], X: Floats, operators: Collection[str]) -> list[Tree]:
    slow = [each for each in angles if np.abs(numpy_values(each, X)).max() < LARGEST_ARGUMENT]
    return [applied(name, each) for name in ("cos", "sin") if name in operators for each in slow]


def curved_atoms(X: Floats, operators: Collection[str]) -> list[Tree]:
    """Waves of one column or two, and the logarithm and exponential of each."""
    angles = columns_of(X) + [each for name in ("sub", "mul", "div") for each in paired(name, X)]
    names = [name for name in ("log", "exp") if name in operators]
    return waves(angles, X, operators) + [applied(name, x) for name in names for x in columns_of(X)]


@cache
def short_exponents(columns: int, most: int, highest_degree: int) -> Floats:
    """Every row of the degrees that fit within `most` rows, lowest first. The first is degree 1."""
    steps = np.vstack([np.eye(columns), -np.eye(columns)])
    layers = [steps]
    for degree in range(2, highest_degree + 1):
        following = np.unique((layers[-1][:, None] + steps).reshape(-1, columns) + 0.0, axis=0)
        following = following[np.abs(following).sum(axis=1) == degree]
        if sum(map(len, layers)) + len(following) > most:
            break
        layers.append(following)
    return np.vstack(layers)


def upright(exponents: Floats) -> Floats:
    """One of each monomial and its reciprocal: that whose first exponent is positive."""
    first = np.take_along_axis(exponents, (exponents != 0).argmax(axis=1)[:, None], axis=1)
    return exponents[first[:, 0] > 0]


@np.errstate(all="ignore")
def monomial_values(exponents: Floats, X: Floats) -> Floats:
    """`[monomial, row]`. NaN for a root of a negative column, and infinite for 1/0."""
    logarithms = np.log(np.maximum(np.abs(X), np.finfo(float).tiny))
    values = np.exp(exponents @ logarithms.T)
    if (is_signed := (X < 0).any(axis=0)).any():
        signed = exponents[:, is_signed]
        values *= 1 - 2 * (signed @ (X[:, is_signed] < 0).T % 2)
        values[(signed % 1 != 0).any(axis=1)] = np.nan
    return values


def sizes(y: Floats) -> Floats:
    """What errors are relative to. A value near a change of sign is small only by chance."""
    magnitudes = np.abs(y)
    keeps_sign = y.min() > 0 or y.max() < 0
    return (
        magnitudes if keeps_sign else np.maximum(magnitudes, np.quantile(magnitudes[y != 0], 0.1))
    )


class Subset(NamedTuple):
    places: list[int]
    coefficients: Floats
    loss: float
    score: float  # in nats


def grown(dictionary: Floats, target: Floats, start: list[int], count: int) -> list[int]:
    """`start`, and up to `count` more by forward selection. `dictionary` is `[column, row]`."""
    most = min(len(start) + count, len(target) - 1)  # As many as there are rows fit anything.
    squares = np.einsum("ij,ij->i", dictionary, dictionary)
    left, basis = squares.copy(), np.zeros((most, len(target)))
    residuals, chosen = target.copy(), []
    for step in range(len(basis)):
        if step < len(start):
            place = start[step]
        elif residuals @ residuals < ROUNDING_LOSS:
            break
        else:
            is_new = left > _DEPENDENT * squares
            place = int(np.where(is_new, (dictionary @ residuals) ** 2 / left, 0.0).argmax())
        direction = dictionary[place]
        for _ in range(2):  # Gram-Schmidt needs a second pass to stay orthogonal.
            direction = direction - (basis @ direction) @ basis
        if direction @ direction > _DEPENDENT * squares[place]:
            basis[step] = direction / np.linalg.norm(direction)
            residuals -= (basis[step] @ residuals) * basis[step]
            left -= (dictionary @ basis[step]) ** 2
            chosen.append(place)
    return chosen


def shrinking(dictionary: Floats, target: Floats, places: list[int]) -> list[Subset]:
    """The path of backward elimination, from one column up to all of `places`."""
    places, path = list(places), []
    triangle: Floats = np.asarray(np.linalg.qr(np.vstack([dictionary[places], target]).T, "r"))
    while places:
        # Over very many decades, rounding can leave a column nothing of its own.
        if triangle.diagonal()[(idlest := int(np.abs(triangle.diagonal()[:-1]).argmin()))]:
            inverse = solve_triangular(triangle[:-1, :-1], np.eye(len(places)), check_finite=False)
            coefficients, loss = (
                inverse @ triangle[:-1, -1],
                max(triangle[-1, -1] ** 2, ROUNDING_LOSS),
            )
            score = len(target) / 2 * np.log(loss) + _NATS_A_COLUMN * len(places)
            path.append(Subset(list(places), coefficients, loss, score))
            idlest = int((coefficients**2 / np.einsum("ij,ij->i", inverse, inverse)).argmin())
        del places[idlest]
        triangle = np.asarray(np.linalg.qr(np.delete(triangle, idlest, axis=1), "r"))
    return path[::-1]


def usable(dictionary: Floats) -> Floats:
    """With zeros, which are never chosen, in place of columns that are undefined or overflow."""
    dictionary[~np.isfinite(np.einsum("ij,ij->i", dictionary, dictionary))] = 0.0
    return dictionary


def beyond(basis: Floats, dictionary: Floats) -> Floats:
    """What the orthonormal `basis[row, direction]` leaves of each column; 0 if only rounding."""
    left = dictionary - dictionary @ basis @ basis.T
    before, after = (np.einsum("ij,ij->i", each, each) for each in (dictionary, left))
    left[after < _DEPENDENT * before] = 0.0
    return left
