"""Columns in standard form, and forward selection among them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats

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
