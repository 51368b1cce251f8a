"""Products of small whole powers of the columns, as rows of exponents."""

from functools import cache

import numpy as np

from fewterms._common.arrays import Floats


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
