"""Losses and calibration slopes on test rows, computed without fewterms.

Predictions are probabilities `[row, class]`, expected counts, or relative hazards.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import kl_div, log_softmax, logsumexp

from benchmarks.problems.outcome_tables import Rows, Split
from fewterms._common.arrays import Floats

_SMALLEST = 1e-15


def null_predictions(split: Split) -> Floats:
    y, rows = split.train.y, len(split.test.y)
    if split.kind in ("binary", "classes"):
        return np.tile(np.bincount(y) / len(y), (rows, 1))
    return np.full(rows, y.mean())


def loss(split: Split, predictions: Floats) -> float:
    """Log-loss, Poisson deviance or the share of pairs misordered. Infinite if undefined."""
    test = split.test
    if not np.isfinite(predictions).all():
        return np.inf
    if split.kind == "count":
        return float(2 * kl_div(test.y, predictions.clip(_SMALLEST)).mean())
    if split.kind == "survival":
        outlived = (test.y[:, None] < test.y) | ((test.y[:, None] == test.y) & (test.events == 0))
        signs = np.sign(predictions[:, None] - predictions)[outlived & (test.events[:, None] == 1)]
        return float((1 - signs.mean()) / 2)
    return float(-np.log(predictions[np.arange(len(test.y)), test.y].clip(_SMALLEST)).mean())


def calibration_slope(split: Split, predictions: Floats) -> float | None:
    """The factor on the logarithms of the predictions that fits the test rows best."""
    if not np.isfinite(predictions).all() or not np.ptp(predictions, axis=0).max() > 1e-12:
        return None
    logs = np.log(predictions.clip(_SMALLEST))
    misfit = {"count": _counts, "survival": _times}.get(split.kind, _classes)
    start = np.r_[1.0, np.zeros(logs.shape[1] - 1 if logs.ndim == 2 else 0)]
    return float(minimize(misfit, start, (logs, split.test), method="L-BFGS-B").x[0])


def _classes(parameters: Floats, logs: Floats, rows: Rows) -> float:
    scores = log_softmax(parameters[0] * logs + np.r_[0, parameters[1:]], axis=1)
    return -scores[np.arange(len(rows.y)), rows.y].mean()


def _counts(parameters: Floats, logs: Floats, rows: Rows) -> float:
    return logsumexp(parameters[0] * logs) - parameters[0] * np.average(logs, weights=rows.y)


def _times(parameters: Floats, logs: Floats, rows: Rows) -> float:
    order = np.argsort(-rows.y)
    at_risk = np.logaddexp.accumulate(parameters[0] * logs[order])
    totals = at_risk[np.searchsorted(-rows.y[order], -rows.y, side="right") - 1]
    return np.average(totals - parameters[0] * logs, weights=rows.events)
