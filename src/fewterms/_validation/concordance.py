"""How often a model puts two held-out rows in the right order: the AUC, or Harrell's C."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from fewterms._common.arrays import Bools, Floats, Ints

_MOST_ROWS = 3000  # of a fold, where every pair has to be looked at
_LEVEL = 0.95


class Concordance(NamedTuple):
    value: float
    standard_error: float
    lower: float
    upper: float


def concordance(
    y: Floats,
    predictions: Floats,
    fold_of: Ints,
    censored: Ints | None = None,
    groups: Ints | None = None,
) -> Concordance | None:
    """Among the pairs whose order is known, and that one model scored.

    Pooling the folds would compare different models, and put a constant one below 0.5. Either
    array may have a column for each class against the rest. The error is the jackknife's.
    """
    right, pairs = np.zeros((2, len(y)))
    for fold in np.unique(fold_of):
        rows = np.flatnonzero(fold_of == fold)
        for outcome, scores in zip(
            *(np.atleast_2d(v[rows].T) for v in (y, predictions)), strict=True
        ):
            if censored is None and len(np.unique(outcome)) <= 2:
                some, counts = rows, _pairs_of_classes(outcome == outcome.max(), scores)
            else:
                kept = slice(None, None, -(-len(rows) // _MOST_ROWS))
                sides = np.zeros(len(rows), np.int64) if censored is None else censored[rows]
                some, counts = rows[kept], _pairs(outcome[kept], sides[kept], scores[kept])
            right[some] += counts[0]
            pairs[some] += counts[1]
    if not pairs.any():
        return None
    value = float(right.sum() / pairs.sum())
    influences = 2 * (right - value * pairs) / pairs.sum()
    error = float(np.linalg.norm(influences if groups is None else np.bincount(groups, influences)))
    if 0 < value < 1:
        half = ndtri((1 + _LEVEL) / 2) * error / (value * (1 - value))
        return Concordance(value, error, *expit(logit(value) + np.r_[-half, half]).tolist())
    # No error can be measured, so the bound is the exact one for pairs that share no row.
    reach = float(((1 - _LEVEL) / 2) ** (2 * pairs @ pairs / pairs.sum() ** 2))
    return Concordance(value, error, *((reach, 1.0) if value else (0.0, 1 - reach)))


def _pairs_of_classes(is_yes: Bools, scores: Floats) -> Floats:
    """For each row: its pairs that are in the right order, with a tie as half, and all of them."""
    counts = np.zeros((2, len(scores)))
    for own, signed in ((is_yes, scores), (~is_yes, -scores)):
        others = np.sort(signed[~own])
        below = (np.searchsorted(others, signed[own], side) for side in ("left", "right"))
        counts[0, own], counts[1, own] = sum(below) / 2, len(others)
    return counts


def _pairs(y: Floats, sides: Ints, scores: Floats) -> Floats:
    """The same for any outcome. A limit is strict: it outlasts an exact value that equals it."""
    below = (y[:, None] < y) | ((y[:, None] == y) & (sides[:, None] < sides))
    below &= (sides[:, None] <= 0) & (sides >= 0)
    known, ordered, tied = (
        (each := below & condition).sum(axis=0) + each.sum(axis=1)
        for condition in (True, scores[:, None] < scores, scores[:, None] == scores)
    )
    return np.array([ordered + tied / 2, known])
