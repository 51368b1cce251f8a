"""A quick look at every column and pair of columns, for the few that deserve a closer one."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._selection.design import REDUNDANT, standardise
from fewterms._selection.gains import Residuals

_STRAIGHT, _CURVED, _PAIRS = 20, 12, 20
# All pairs of this many columns are tried, and each column of the model with every other.
_MOST_PAIRED = 600
_FAR = 2.5  # standard deviations; the tail of a skewed column would hide a bend in its bulk


class Picks(NamedTuple):
    straight: list[int]
    curved: list[int]
    pairs: list[tuple[int, int]]


class Shortlist:
    def __init__(self, X: Floats, weights: Floats, terms: Ints) -> None:
        """`terms` has each column's term in the design, where 0 is in every model."""
        self.columns = X.T.copy()
        self.centres, self.units = standardise(self.columns, weights)
        self._forced, shares = terms == 0, weights / weights.sum()
        self._singles = self.columns.astype(np.float32)
        self._squares = self._singles**2
        # Any simple curve shows in a straight line or in the part of a parabola that is not one.
        self._varies = self._squares @ shares > 0.5
        bows = np.minimum(self.columns**2, _FAR**2)
        bows -= (bows @ shares)[:, None] + ((bows * self.columns) @ shares)[:, None] * self.columns
        self._can_curve = self._varies & (np.einsum("ji,ji,i->j", bows, bows, shares) > REDUNDANT)
        self._bows = (bows * self._can_curve[:, None]).astype(np.float32)
        self._bow_squares = self._bows**2

    def pick(self, residuals: Residuals, held: list[int]) -> Picks:
        """`held` are the columns that the model reads."""
        scores, weights = (
            each.astype(np.float32) for each in (residuals.scores, residuals.weights)
        )
        straight = residuals.rough_gains(self._singles @ scores.T, self._squares @ weights.T)
        bowed = residuals.rough_gains(self._bows @ scores.T, self._bow_squares @ weights.T)
        # A factor of a product widens the scatter at both of its ends.
        scatter = np.sum(scores**2, axis=0)
        widening = (self._bows @ (scatter - scatter.mean())).clip(min=0) ** 2
        widening /= np.maximum(self._bow_squares.sum(axis=1) * scatter.var(), 1e-30)
        curved = _best(np.where(self._can_curve, straight + bowed, -1), _CURVED)
        paired = _best(np.where(self._varies, straight + bowed + widening, -1), _MOST_PAIRED)
        pairs = self._best_pairs(paired, paired, residuals)
        known = np.union1d(held, _best(np.where(self._forced & self._varies, bowed, -1), _CURVED))
        inside = known.astype(np.int64)
        pairs += self._best_pairs(inside, np.flatnonzero(self._varies), residuals)
        pairs += self._best_pairs(inside, inside, residuals)
        lines = _best(np.where(self._varies & ~self._forced, straight, -1), _STRAIGHT)
        return Picks(
            list(dict.fromkeys([*lines.tolist(), *held])),
            list(dict.fromkeys([*curved.tolist(), *inside.tolist()])),
            list(dict.fromkeys(pairs)),
        )

    def _best_pairs(self, left: Ints, right: Ints, residuals: Residuals) -> list[tuple[int, int]]:
        """Each pair has the earlier column first."""
        gains = np.zeros((len(left), len(right)), np.float32)
        for scores, weights in zip(residuals.scores, residuals.weights, strict=True):
            pulls = (self._singles[left] * scores.astype(np.float32)) @ self._singles[right].T
            sizes = (self._squares[left] * weights.astype(np.float32)) @ self._squares[right].T
            sizes += 1
            gains += np.divide(np.square(pulls, out=pulls), sizes, out=pulls)
        gains[left[:, None] == right] = -1
        # The best of each row, against a sort of them all. A pair can turn up from both sides.
        rows = _best(gains.max(axis=1, initial=-1), _PAIRS)
        at, partners = np.divmod(_best(gains[rows].ravel(), _PAIRS), max(len(right), 1))
        pairs = np.sort(np.c_[left[rows[at]], right[partners]], axis=1)
        return [(first, second) for first, second in pairs.tolist()]


def _best(gains: np.ndarray, count: int) -> Ints:
    """The places of the largest gains that are not negative, the largest first."""
    top = np.argpartition(-gains, count)[:count] if len(gains) > count else np.arange(len(gains))
    top = top[np.argsort(-gains[top], kind="stable")]
    return top[gains[top] >= 0]
