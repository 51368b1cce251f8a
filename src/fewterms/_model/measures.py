"""Discrimination and calibration: the AUC or Harrell's C, and whether predicted risks come true."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, logit, ndtri

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.fitting import fit_linear
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations

_MOST_ROWS = 3000  # of a fold, where every pair has to be looked at
_LEVEL = 0.95

_FEWEST_POOLS, _MOST_POOLS = 2, 10
_TAIL = 0.025
# With a larger standard error, as under separation, the slope says nothing.
_VAGUEST_SLOPE = 5.0
_ROUNDING = 1e-9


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
    if y.ndim == 1 and censored is None and len(np.unique(y)) == 2:  # DeLong's, class by class
        units = np.arange(len(y)) if groups is None else groups
        for rows in (np.flatnonzero(y == each) for each in np.unique(y)):
            size = len(np.unique(units[rows]))
            influences[rows] *= np.sqrt(size / max(size - 1, 1))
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


def calibration_slope(
    eta: Floats, fold_of: Ints, data: Observations, likelihood: Likelihood
) -> float | None:
    """The factor on the predictors that fits the rows best: below 1 if they are too extreme.

    Each fold's are centred, since the folds' models differ. `eta` and `data.y` may have a column
    for each class against the rest.
    """
    table = pd.DataFrame(eta)
    centred = (table - table.groupby(fold_of).transform("mean")).to_numpy()
    if not _ROUNDING < np.abs(centred).max() < np.inf:
        return None
    others = np.tile(np.eye(centred.shape[1])[:, 1:], (len(eta), 1))
    columns = np.c_[np.ones(centred.size), centred.ravel(), others]
    data = replace(data, X=columns, y=data.y.ravel(), weights=np.ones(centred.size))
    best = fit_linear(columns, data, likelihood)
    is_known = 0 < np.linalg.norm(best.covariance_root(data)[1]) < _VAGUEST_SLOPE
    return float(best.parameters[1]) if is_known else None


def pools(risks: Floats, most: int = _MOST_POOLS) -> list[Ints]:
    """Rows of like risk, from the lowest."""
    count = int(np.clip(np.sqrt(len(risks)) / 2, _FEWEST_POOLS, most))
    places = np.searchsorted(np.unique(np.quantile(risks, np.arange(1, count) / count)), risks)
    return [np.flatnonzero(places == place) for place in np.unique(places)]


def pooled_shares(risks: Floats, events: Floats) -> pd.DataFrame:
    """For each pool: the mean risk, and the share of events with its exact 95% interval."""
    return pd.DataFrame([_pool(risks[at], events[at].mean(), len(at)) for at in pools(risks)])


def pooled_survival(risks: Floats, times: Floats, censored: Ints, horizon: float) -> pd.DataFrame:
    """The same for an event by the horizon, where rows may have left before it."""
    rows = []
    for at in pools(risks):
        steps, survival, variances = kaplan_meier(times[at], censored[at])
        last = np.searchsorted(steps, horizon, side="right") - 1
        share, variance = 1 - survival[last], variances[last]
        # As many uncensored rows would leave the share as uncertain.
        count = share * (1 - share) / variance if variance > 0 else len(at)
        rows.append(_pool(risks[at], share, count))
    return pd.DataFrame(rows)


def kaplan_meier(times: Floats, censored: Ints) -> tuple[Floats, Floats, Floats]:
    """From time 0: the times of the steps, the survival after each, and Greenwood's variance."""
    steps, events = np.unique(times[censored == 0], return_counts=True)
    at_risk = len(times) - np.searchsorted(np.sort(times), steps)
    survival = np.cumprod(1 - events / at_risk)
    variances = survival**2 * np.cumsum(events / at_risk / np.maximum(at_risk - events, 1))
    return np.r_[0.0, steps], np.r_[1.0, survival], np.r_[0.0, variances]


def _pool(risks: Floats, share: float, count: float) -> dict[str, float]:
    yes, no = share * count, (1 - share) * count
    return {
        "predicted": float(risks.mean()),
        "observed": float(share),
        "lower": float(betaincinv(yes, no + 1, _TAIL)) if yes else 0.0,
        "upper": float(betaincinv(yes + 1, no, 1 - _TAIL)) if no else 1.0,
    }
