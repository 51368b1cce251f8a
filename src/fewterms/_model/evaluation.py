"""How predictions hold on new rows: error, discrimination, calibration and net benefit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, logit, ndtri

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.wording import first_few
from fewterms._model.curvature import standard_errors
from fewterms._model.fitting import ROUGH, Linear, calibrated, fit_linear, minimise
from fewterms._model.likelihoods.classes import Binomial
from fewterms._model.likelihoods.cox import Cox
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.observations import Observations

_MOST_ROWS = 3000  # of a fold, where every pair has to be looked at
_LEVEL = 0.95

_FEWEST_POOLS, _MOST_POOLS = 2, 10
_TAIL = 0.025
# With a larger standard error, as under separation, the slope says nothing.
_VAGUEST_SLOPE = 5.0
_ROUNDING = 1e-9

_Z = ndtri(0.975)
_THRESHOLDS = np.arange(1, 20) / 20
_SMALLEST = 1e-15  # of a probability, so that one wrong certainty has a finite loss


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


def cohort_scores(
    likelihood: Likelihood, predictions: Floats, data: Observations
) -> dict[str, Any]:
    """`predictions` are the formula's values, or `[row, class]`."""
    if likelihood.is_binary and np.any(data.weights != 1):  # Each trial is a row.
        counts = np.rint(np.c_[1 - data.y, data.y] * data.weights[:, None]).astype(np.int64).ravel()
        y = np.tile([0.0, 1.0], len(data.y)).repeat(counts)
        predictions = predictions.repeat(2, axis=0).repeat(counts, axis=0)
        data = Observations(np.empty((len(y), 0)), y, np.ones(len(y)))
    if predictions.ndim > 1:
        found = _of_classes(likelihood, predictions, data)
    elif likelihood.is_binary:
        found = _of_risks(predictions, data)
    elif isinstance(likelihood, Cox):
        found = _of_hazards(likelihood, predictions, data)
    else:
        found = _of_numbers(likelihood, predictions, data)
    lacking = [
        name
        for name, value in found.items()
        if isinstance(value, float) and np.isnan(value) and not name.endswith(("_lower", "_upper"))
    ]
    why = (
        "the cohort has only one outcome"
        if not np.ptp(data.y)
        else "the predictions or the events are too alike"
    )
    return found | {"notes": [f"No {first_few(lacking)}: {why}."] if lacking else []}


def _of_numbers(likelihood: Likelihood, predictions: Floats, data: Observations) -> dict[str, Any]:
    error, spread = _mean(likelihood.residuals(predictions, data) ** 2)
    found = _with_ends(
        "rmse", *np.sqrt(np.clip([error, error - _Z * spread, error + _Z * spread], 0, None))
    )
    found["r_squared" if likelihood.has_scale else "deviance_explained"] = likelihood.score(
        predictions, data
    )
    if likelihood.has_scale:
        return found | _calibration(predictions, data, Gaussian())
    return found | _calibration(np.log(predictions), data, likelihood.widened())


def _of_risks(risks: Floats, data: Observations) -> dict[str, Any]:
    risks = risks.clip(_SMALLEST, 1 - _SMALLEST)
    found = _ranked("auc", data.y, risks) | _averaged("brier_score", (risks - data.y) ** 2)
    found |= _averaged("log_loss", -np.log(np.where(data.y, risks, 1 - risks)))
    found |= _calibration(np.log(risks / (1 - risks)), data, Binomial())
    return found | {
        "calibration": pooled_shares(risks, data.y),
        "decision_curve": _decision_curve(risks, lambda rows: data.y[rows].mean()),
    }


def _of_classes(likelihood: Likelihood, chances: Floats, data: Observations) -> dict[str, Any]:
    members = np.eye(chances.shape[1])[data.y.astype(np.int64)]
    found = (
        _ranked("concordance", data.y, chances @ np.arange(chances.shape[1]))
        if likelihood.is_ordered
        else _ranked("auc", members, chances)
    )
    found |= _averaged("brier_score", np.sum((chances - members) ** 2, axis=1))
    found |= _averaged("log_loss", -np.log(np.sum(chances * members, axis=1).clip(_SMALLEST)))
    risks = chances.ravel().clip(_SMALLEST, 1 - _SMALLEST)  # Each class against the rest.
    rows = Observations(np.empty((len(risks), 0)), members.ravel(), np.ones(len(risks)))
    slope = _calibration(np.log(risks / (1 - risks)), rows, Binomial())["calibration_slope"]
    return found | {
        "calibration_slope": slope,
        "calibration": pooled_shares(risks, members.ravel()),
    }


def _of_hazards(cox: Cox, hazards: Floats, data: Observations) -> dict[str, Any]:
    """The intercept is the log of the events over those expected (Crowson and others, 2016)."""
    eta, sides = np.log(hazards), data.sides
    found = _ranked("concordance", data.y, -hazards, sides, data.strata) | _calibration(
        eta, data, Cox()
    )
    names = None if data.strata is None else np.take(data.stratum_names, data.strata).tolist()
    times, expected = data.y.copy(), 0.0
    for own, rows in cox.by_stratum(names, len(eta)):
        times[rows] = np.minimum(times[rows], own.longest_time)
        expected += float(hazards[rows] @ np.exp(own.log_hazards(times[rows])))
    events = np.sum((sides == 0) & (data.y == times))
    found |= _around(
        "calibration_intercept",
        np.log(events / expected) if events else np.nan,
        np.float64(events) ** -0.5,
    )
    if not events:
        return found
    horizon = min(float(f"{np.median(times[sides == 0]):.2g}"), cox.longest_time)
    risks = 1 - cox.survival_at(eta, eta[:, None], np.array([horizon]), 0.0, names)[:, 0]

    def share(rows: Bools) -> float:
        steps, survival, _ = kaplan_meier(data.y[rows], sides[rows])
        return float(1 - survival[np.searchsorted(steps, horizon, side="right") - 1])

    return found | {
        "calibration_time": horizon,
        "calibration": pooled_survival(risks, data.y, sides, horizon),
        "decision_curve": _decision_curve(risks, share),
    }


def _calibration(eta: Floats, data: Observations, likelihood: Likelihood) -> dict[str, Any]:
    """The slope on the predictor; and the intercept at a slope of 1, which is the mean miss."""
    found, ones = dict[str, Any](), np.ones((len(eta), 1))
    for name, rows in (
        ("slope", Linear(np.c_[ones, eta - eta.mean()])),
        ("intercept", Linear(ones, eta)),
    ):
        value = error = np.nan
        if np.ptp(data.y) and np.any(data.is_exact) and (name == "intercept" or np.ptp(eta)):
            best = minimise(rows, np.zeros(rows.columns.shape[1]), data, likelihood)
            best = calibrated(best, rows, len(best.parameters), data, ROUGH)
            value, error = best.parameters[-1], standard_errors(best.covariance_root(data))[-1]
        found |= _around(f"calibration_{name}", value, error)
    return found


def _decision_curve(risks: Floats, share: Callable[[Bools], float]) -> pd.DataFrame:
    """Vickers and Elkin's net benefit of treating rows from each risk up, and of treating all."""

    def benefit(rows: Bools, threshold: float) -> float:
        return (
            float(rows.mean() * (share(rows) - threshold) / (1 - threshold)) if rows.any() else 0.0
        )

    rows = [
        (each, benefit(risks >= each, each), benefit(risks >= 0, each))
        for each in _THRESHOLDS.tolist()
    ]
    return pd.DataFrame(rows, columns=["threshold", "net_benefit", "treat_all"])


def _ranked(
    name: str, y: Floats, scores: Floats, censored: Ints | None = None, strata: Ints | None = None
) -> dict[str, Any]:
    found = concordance(
        y, scores, np.zeros(len(y), np.int64) if strata is None else strata, censored
    )
    return _with_ends(name, *((found.value, found.lower, found.upper) if found else [np.nan] * 3))


def _mean(losses: Floats) -> tuple[float, float]:
    return float(losses.mean()), float(losses.std() / np.sqrt(max(len(losses) - 1, 1)))


def _averaged(name: str, losses: Floats) -> dict[str, Any]:
    return _around(name, *_mean(losses))


def _around(name: str, value: float, error: float) -> dict[str, Any]:
    return _with_ends(name, value, value - _Z * error, value + _Z * error)


def _with_ends(name: str, value: float, lower: float, upper: float) -> dict[str, Any]:
    return {name: float(value), f"{name}_lower": float(lower), f"{name}_upper": float(upper)}
