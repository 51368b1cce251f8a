"""How well a formula fits when the noise may have outliers, or grow with the target.

Under normal noise alone, a term that explains one wild row looks like a discovery.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from fewterms._arrays import Floats

_MOST_LEVERAGE = 0.999
_FREEDOM = 4.0
_ITERATIONS = 8
_GROWTHS = (0.5, 1.0)  # the noise grows as this power of the fitted value
_OTHER_NOISE_NATS = 1.5
_MOST_WILD_ROWS = 3
_ROWS_A_WILD_ROW = 8
_WILD_ROW_NATS = 3.0
_PINNED = 0.005
_TINY = 1e-15


class Residuals(NamedTuple):
    """A least-squares fit to first order. Its rows are scaled by the roots of their shares."""

    values: Floats
    basis: Floats  # orthonormal; spans what a change of the constants can add
    weights: Floats

    @property
    def leftover(self) -> Floats:
        """1 - leverage. A row that is repeated has its leverage shared out among its copies."""
        leverages = (self.basis**2).sum(axis=1) / np.maximum(self.weights, 1.0)
        return 1 - np.minimum(leverages, _MOST_LEVERAGE)

    @property
    def unbiased(self) -> Floats:
        """Each row's part of the noise's variance. One that the fit must hit takes the average."""
        squares, leftover = self.values**2, self.leftover
        average = squares.sum() * self.weights / self.weights.sum()
        return np.where(leftover > 1 - _MOST_LEVERAGE, squares / leftover, average)

    def reweighted(self, factors: Floats) -> "Residuals":
        """After refitting with each row scaled by its factor."""
        basis, values = np.linalg.qr(self.basis * factors[:, None])[0], self.values * factors
        return self._replace(values=values - basis @ (values @ basis), basis=basis)


def noise_loss(residuals: Residuals, y: Floats, fitted: Floats) -> float:
    """The variance of the normal noise that is as likely as the best of the noise models."""
    count = residuals.weights.sum()
    shares, unbiased = residuals.weights / count, residuals.unbiased
    others = [_heavy_tailed(unbiased / shares, shares), *_without_wild_rows(residuals)]
    if y.min() > 0 or y.max() < 0:
        sizes = np.log(np.maximum(np.abs(fitted), np.abs(y).min() / 2))
        sizes -= shares @ sizes
        others += [residuals.reweighted(np.exp(-g * sizes)).unbiased.sum() for g in _GROWTHS]
    charged = np.array(others) * np.exp(2 * _OTHER_NOISE_NATS / count)
    loss = np.fmin.reduce(charged, initial=unbiased.sum())
    # A row that has a constant to itself is set aside as surely as a wild one, and pays the same.
    pinned = np.count_nonzero(residuals.leftover < _PINNED)
    return float(loss * np.exp(2 * pinned * _wild_row_nats(count, max(loss, _TINY)) / count))


def _wild_row_nats(count: float, loss: float, miss: Floats | float = 1.0) -> Floats:
    """To name a row, and to state a value that lies so far out."""
    return np.log(count) + _WILD_ROW_NATS + np.log1p(miss / loss) / 2


def _heavy_tailed(squares: Floats, shares: Floats) -> float:
    """Student's t, whose scale is found by expectation-maximisation."""
    spread = shares @ squares
    for _ in range(_ITERATIONS):
        spread = (_FREEDOM + 1) * shares @ (squares / (_FREEDOM + squares / spread))
    misfit = (_FREEDOM + 1) * shares @ np.log1p(squares / (_FREEDOM * spread))
    return _FREEDOM * spread * np.exp(misfit + 2 * betaln(_FREEDOM / 2, 0.5) - 1) / (2 * np.pi)


def _without_wild_rows(residuals: Residuals) -> Iterator[float]:
    """Refitted without one row after another, and charged for each."""
    weights, count = residuals.weights, residuals.weights.sum()
    kept, misses = np.ones(len(weights)), np.zeros(len(weights))
    for _ in range(min(_MOST_WILD_ROWS, len(weights) // _ROWS_A_WILD_ROW)):
        squares = residuals.unbiased * count / weights * kept
        wild = squares.argmax()
        if squares[wild] < 2 * _WILD_ROW_NATS * (weights @ squares) / count:
            return
        kept[wild], misses[wild] = 0.0, squares[wild]
        residuals = residuals.reweighted(kept)
        loss = residuals.unbiased.sum() * count / (weights @ kept)
        nats = _wild_row_nats(count, max(loss, _TINY), misses)
        yield loss * np.exp(2 * (weights * (1 - kept)) @ nats / count)
