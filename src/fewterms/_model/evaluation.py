"""How predictions hold on a new cohort: error, discrimination, calibration and net benefit."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.wording import first_few
from fewterms._model.curvature import standard_errors
from fewterms._model.fitting import ROUGH, Linear, calibrated, minimise
from fewterms._model.likelihoods.classes import Binomial
from fewterms._model.likelihoods.cox import Cox
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.measures import concordance, kaplan_meier, pooled_shares, pooled_survival
from fewterms._model.observations import Observations

_Z = ndtri(0.975)
_THRESHOLDS = np.arange(1, 20) / 20
_SMALLEST = 1e-15  # of a probability, so that one wrong certainty has a finite loss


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
