"""The effects of columns: their contrasts, their confounders, and whether they are proportional."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr

from fewterms._columns.encoding import Column, Encoding
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.candidate import Cohort
from fewterms._model.curvature import Curvature
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import ROUGH, fit_linear
from fewterms._model.likelihoods.classes import Binomial
from fewterms._model.likelihoods.likelihood import contrasts
from fewterms._model.mixed import RandomIntercept
from fewterms._model.observations import Observations
from fewterms._model.residuals import whitened_residuals

_LEVEL = 0.95
_ROUNDING = 1e-8  # as a share of the predictor's range
_CANCELLED = 1e-4  # as a share of a sum's parts
# One unit is a natural step for a column whose values span this much.
_NATURAL_SPANS = (1, 30)

# Maldonado and Greenland (1993): a test of confounding has to be this lenient.
_ASSOCIATED = 0.2
_NEGLIGIBLE_BIAS, _NEGLIGIBLE_VARIANCE = 1 / 3, 0.15  # in standard errors; as a share
_ONCE_BEGUN = 0.3  # of those
_ROWS_A_CONFOUNDER = 10
_NEAR_COPY = 0.95  # a correlation at which a column is the forced one under another name


class Contrast(NamedTuple):
    column: str
    change: str
    value: float  # a difference or, if the family has one, a ratio
    lower: float
    upper: float
    p_value: float


def natural_step(span: float) -> float:
    """1, or a power of ten that fits the span a few times."""
    is_natural = _NATURAL_SPANS[0] <= span < _NATURAL_SPANS[1] or not 0 < span < np.inf
    return 1.0 if is_natural else float(10 ** np.floor(np.log10(span / 3)))


def column_contrasts(
    model: FittedModel, encoding: Encoding, cohort: Cohort, classes: tuple[object, ...] = ()
) -> Iterator[Contrast]:
    """For classes without an order, each is compared with the first."""
    landmarks = np.zeros((len(cohort.landmarks), len(encoding.names)))
    landmarks[:, cohort.columns] = cohort.landmarks
    for position in np.unique(encoding.sources[model.tree.used_columns]).tolist():
        column, is_own = encoding.columns[position], encoding.sources == position

        def rows(values: Floats, is_own: Bools = is_own) -> Floats:
            table = np.tile(landmarks[2], (len(values), 1))
            table[:, is_own] = values
            return table

        if not (changes := _changes(model, column, landmarks[:, is_own][:, 0], rows)):
            continue
        together = model.form.linearised(rows(np.vstack([*changes.values()])), model.likelihood)
        etas, jacobians = (
            each.reshape(
                len(each) // (2 * len(changes)), len(changes), 2, *each.shape[1:]
            ).swapaxes(0, 1)
            for each in together
        )
        for change, eta, slopes in zip(changes, etas, jacobians, strict=True):
            if len(eta) > 1:
                eta, slopes = eta[1:] - eta[0], slopes[1:] - slopes[0]
            names = (
                [f"{change}, for {label}" for label in classes[1:]] if len(eta) > 1 else [change]
            )
            for name, ends, gradients in zip(names, eta, slopes, strict=True):
                if (figures := _figures(model, ends, gradients)) is not None:
                    yield Contrast(column.name, name, *figures)


@np.errstate(all="ignore")
def _figures(model: FittedModel, ends: Floats, gradients: Floats) -> list[float] | None:
    """None if the formula does not tell the two rows apart."""
    likelihood = model.likelihood
    if not likelihood.ratio and likelihood.has_relative_errors:
        ends = likelihood.mean(ends)
        gradients = gradients * ends[:, None]
    value, gradient = ends[1] - ends[0], gradients[1] - gradients[0]
    moved = np.flatnonzero(gradient)
    parts = gradient[moved, None] * model.flat_directions[moved]
    error = float(np.hypot.reduce(gradient[moved] @ model.covariance_root[moved], initial=0.0))
    if np.isnan(0 * value + error):  # As when a probability is exactly 0 or 1.
        return [np.nan] * 4
    if (np.abs(parts.sum(axis=0)) > _CANCELLED * np.abs(parts).sum(axis=0)).any():
        error = np.inf
    if not (value or error):
        return None
    limits = value + np.array([-1, 1]) * model.quantile(_LEVEL, gradient) * error
    if len(moved) == 1 and np.isclose(gradient[moved[0]] * model.form.parameters[moved[0]], value):
        limits = np.sort(gradient[moved] * model.parameter_intervals(_LEVEL)[:, moved[0]])
    figures = np.r_[value, limits]
    p_value = 2 * stdtr(model.freedom_of(gradient), -abs(value) / np.float64(error))
    return [*(np.exp(figures) if likelihood.ratio else figures).tolist(), float(p_value)]


@np.errstate(all="ignore")
def _changes(
    model: FittedModel, column: Column, landmarks: Floats, rows: Callable[[Floats], Floats]
) -> dict[str, Floats]:
    """Each in words, with the encoded values before and after it."""
    if column.levels:
        levels, (first, *others) = np.eye(len(column.levels))[:, 1:], column.levels
        return {f"{name} against {first}": levels[[0, k]] for k, name in enumerate(others, 1)}
    low, tenth, middle, ninth, high = landmarks.tolist()
    if np.isin(landmarks, (low, high)).all() and high - low == 1:
        return {f"{high:.10g} against {low:.10g}": np.c_[[low, high]]}
    eta = model.linear(rows(np.linspace(low, high, 50)[:, None]))[0].reshape(-1, 50)
    if model.likelihood.has_relative_errors:
        eta = model.likelihood.mean(eta[0])
    if np.abs(np.diff(eta, 2)).max() <= _ROUNDING * np.ptp(eta):
        step = natural_step(high - low)
        return {f"{step:g} more": np.c_[[low, low + step]]}
    ends = (low if tenth == middle else tenth, high if ninth == middle else ninth)
    return {
        f"{end:.10g} against {middle:.10g}": np.c_[[middle, end]] for end in ends if end != middle
    }


def confounders(
    model: FittedModel, own: Floats, forced: Ints, data: Observations, sources: Ints
) -> Ints:
    """The other encoded columns that the forced ones' estimates depend on.

    `own[row, term]` are the model's terms, among which the forced ones have the places `forced`.
    Those that go with a forced column are tried, as in double selection (Belloni, Chernozhukov and
    Hansen, 2014). Of these, as few are kept as give the estimates that all of them would.
    """
    others = np.setdiff1d(np.flatnonzero(np.ptp(data.X, axis=0)), model.form.tree.used_columns)
    if not (len(forced) and len(others)):
        return others[:0]
    likelihood = (
        RandomIntercept(model.likelihood, model.between) if model.between else model.likelihood
    )
    eta = model.form.values(data.X, model.likelihood)
    quadratic, each = likelihood.expand(eta, data), len(eta) // len(data.y)

    def whitened(columns: Floats) -> Floats:
        """Of several predictors, the last stands for all."""
        return quadratic.whitened(np.tile(columns, (each, 1)))[-len(data.y) :]

    rest = np.linalg.qr(whitened(np.delete(own, forced, axis=1))).Q
    treated, tried = (
        x - rest @ (rest.T @ x) for x in map(whitened, (own[:, forced], data.X[:, others]))
    )
    residuals = whitened_residuals(quadratic)[-len(data.y) :]
    treated, tried = (x / np.linalg.norm(x, axis=0).clip(1e-300) for x in (treated, tried))
    likeness = np.abs(treated.T @ tried).max(axis=0)
    room = int(likelihood.effective_rows(data) / _ROWS_A_CONFOUNDER)
    pool = np.argsort(-likeness.round(9), kind="stable")[:room]
    pool = pool[
        (likeness[pool] * data.count**0.5 > ndtri(1 - _ASSOCIATED / 2))
        & (likeness[pool] < _NEAR_COPY)
    ]

    def estimates(added: list[int]) -> tuple[Floats, Floats]:
        inverse = np.linalg.pinv(np.c_[treated, tried[:, added]])[: len(forced)]
        return inverse @ residuals, np.sum(inverse**2, axis=1)

    (full, variances), kept = estimates(pool.tolist()), list[int]()

    def gap(added: list[int]) -> float:
        own, spread = estimates(added)
        bias = np.abs(own - full) / variances**0.5 / _NEGLIGIBLE_BIAS
        return float(np.hypot(bias, (1 - spread / variances) / _NEGLIGIBLE_VARIANCE).max())

    # Once there is confounding, what is left of it would always lie on one side.
    while len(kept) < len(pool) and gap(kept) > (_ONCE_BEGUN if kept else 1):
        kept.append(min(set(pool.tolist()) - set(kept), key=lambda at: gap([*kept, at])))
    return others[np.isin(sources[others], sources[others[kept]])]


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
