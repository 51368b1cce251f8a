"""Tests of proportional hazards and of proportional odds, for one column's effect at a time."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import Curvature
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import ROUGH, fit_linear
from fewterms._model.likelihoods.classes import Binomial
from fewterms._model.likelihoods.likelihood import contrasts
from fewterms._model.observations import Observations


def proportionality(model: FittedModel, data: Observations, sources: Ints) -> dict[int, float]:
    """For each column of the table that the formula reads, the p-value of a constant ratio."""
    test = {"cox": _of_hazards, "ordinal": _of_odds}.get(model.likelihood.name)
    if test is None or model.groups is not None or data.row_groups is not None:
        return {}
    (eta, slopes), found = model.form.linearised(data.X, model.likelihood), {}
    slopes = contrasts(slopes, data.weights)
    slopes = slopes @ Curvature.of_least_squares(slopes, data.relative_weights).root
    for source in np.unique(sources[model.tree.used_columns]).tolist():
        effect = eta - model.linear(np.where(sources == source, data.median_row, data.X))[0]
        if np.isfinite(effect).all() and np.ptp(effect) > 0:
            found[source] = test(eta, slopes, (effect - effect.mean()) / effect.std(), data)
    return found


def _of_hazards(eta: Floats, slopes: Floats, effect: Floats, data: Observations) -> float:
    """Grambsch and Therneau's score test of a trend in Kaplan-Meier time, as R's cox.zph has it."""
    sets = data.risk_sets
    columns = np.c_[effect, slopes]
    hazards = data.weights * np.exp(eta - eta.max())
    plain = replace(data, strata=None).risk_sets
    events, at_risk = (
        np.bincount(plain.places, each) for each in (data.weights * sets.events, data.weights)
    )
    times = 1 - np.r_[1, 1, np.cumprod(1 - events / plain.running(at_risk, -1))[1:-1]]
    times = (times - times @ events / events.sum())[plain.times.searchsorted(sets.times)]
    totals, trend = sets.sums(hazards), times[sets.step_places]
    means = np.array([sets.sums(hazards * each) for each in columns.T]).T / totals[:, None]

    def information(factors: Floats) -> Floats:
        steps = sets.step_weights * factors
        return (columns.T * hazards * sets.lived_through(steps / totals)) @ columns - (
            means.T * steps
        ) @ means

    score = (data.weights * sets.events * times[sets.places]) @ effect - (
        sets.step_weights * trend
    ) @ means[:, 0]
    if not np.isfinite(crossed := information(trend)[0, 1:]).all():
        return np.nan
    left = (
        information(trend**2)[0, 0]
        - crossed @ np.linalg.pinv(information(trend**0)[1:, 1:]) @ crossed
    )
    return float(chdtrc(1, score**2 / left)) if left > 0 else np.nan


def _of_odds(eta: Floats, slopes: Floats, effect: Floats, data: Observations) -> float:
    """Brant's: the effect's slope in a logistic regression at each cut, and whether they differ."""
    rest = eta - eta.mean() - effect * (effect @ eta) / len(eta)
    columns = np.c_[np.ones(len(eta)), effect, rest[:, None][:, : int(rest.std() > 1e-9)]]
    values, influences, chances = [], [], []
    for cut in np.unique(data.y)[:-1]:
        rows = replace(data, y=1.0 * (data.y > cut))
        best = fit_linear(columns, rows, Binomial(), ROUGH)
        root = best.covariance_root(rows)
        values.append(best.parameters[1])
        influences.append(columns @ root @ root[1])
        chances.append(Binomial().mean(best.eta))
    p, moves, cuts = np.array(chances), np.array(influences), np.arange(len(values))
    joint = p[np.maximum.outer(cuts, cuts)] - p[:, None] * p
    gaps = np.diff(np.eye(len(values)), axis=0)
    covariance = gaps @ ((moves[:, None] * moves * joint) @ data.weights) @ gaps.T
    return (
        float(chdtrc(len(gaps), gaps @ values @ np.linalg.pinv(covariance) @ gaps @ values))
        if len(gaps)
        else np.nan
    )
