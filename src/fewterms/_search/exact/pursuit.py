"""Sparse least squares in a large dictionary: take too many columns, then drop the idle ones.

Without noise, any set that includes the true columns leaves no residual, and then the rest drop out
at no cost. So the greedy steps need not be right one by one.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from fewterms._common.arrays import Floats
from fewterms._search.exact.atoms import ROUNDING_LOSS

_DEPENDENT = 1e-12
# A column is picked from about exp(8) others.
_NATS_A_COLUMN = 8.0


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
        inverse = solve_triangular(triangle[:-1, :-1], np.eye(len(places)), check_finite=False)
        coefficients, loss = inverse @ triangle[:-1, -1], max(triangle[-1, -1] ** 2, ROUNDING_LOSS)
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
