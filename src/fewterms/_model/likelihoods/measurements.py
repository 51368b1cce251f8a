"""Measurements whose noise is normal, relative or heavy-tailed."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy.special import betaln, ndtri, stdtrit

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.likelihoods import censoring
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.standards import SIGNIFICANT

# With v degrees of freedom, up to 1 row in v + 1 may be arbitrarily wild.
_FREEDOMS = np.array([1.0, 2.0, 4.0, 8.0])
_MOST_SPENT = 0.98  # which leaves a t that is all but normal
_NEWTON_STEPS, _CONVERGED = 60, 1e-7
_LARGEST_MISS = 1e140  # in scales; its square has to fit in a float
_MEDIANS_EFFICIENCY = 0.37  # for the size of normal noise, as a share of the standard deviation's
_COMMONEST_SHARE = 0.2
_LOG_RATIOS = (-8.0, 12.0)  # of the proportional variance at the largest value, to the constant one
# With a larger share, a formula could explain the size of pure noise by a mean that is not there.
_LARGEST_SHARE = 0.3


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """y = eta + noise.

    A new row without an error bar has the variance `noise_floor**2 + (noise_share * eta)**2`.
    """

    name = "gaussian"
    describes = "numbers"
    takes: ClassVar[tuple[str, ...]] = ("sigma", "censored")
    has_scale = True

    scale: float = 1.0  # the standard deviation of a row of average precision
    sigma_factor: float = 1.0  # by how much error bars are widened to match the scatter
    noise_floor: float = 1.0
    noise_share: float = 0.0

    def is_least_squares(self, data: Observations) -> bool:
        return data.censored is None

    def as_normal(self, data: Observations) -> Likelihood | None:
        is_open = data.sigma is None and data.censored is None and not self.has_relative_errors
        return Gaussian() if is_open else None

    def constant(self, data: Observations) -> float:
        mean = float(data.y[0] + data.relative_weights @ (data.y - data.y[0]))
        return mean if data.censored is None else Gaussian().settled(mean, data)

    def extent(self, eta: Floats, data: Observations) -> tuple[float, float]:
        return float(data.y.min() / 2 + data.y.max() / 2), float(
            np.ptp(data.y) or np.abs(data.y).max() or 1.0
        )

    def telling_share(self, data: Observations) -> float:
        """Rows that tie at one value, as zeros do, are a class: they tell no more than the rest."""
        commonest = np.bincount(
            np.unique(data.y, return_inverse=True)[1], data.weights * data.is_exact
        ).max()
        return min(2 * (1 - commonest / data.count), 1.0) or 1.0

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        scale = max(math.sqrt(data.mean_squared_error(eta)), data.resolution)
        if data.censored is None or scale == np.inf:
            return type(self)(scale)
        start = np.array(
            [max(np.sqrt(data.mean_square(self.residuals(eta, data))), data.resolution)]
        )
        scales, _ = censoring.fitted_scales(censoring.normal_terms, start, eta, data, data.censored)
        return type(self)(float(scales[0]))

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        if data.censored is not None:
            misses = censoring.standard_misses(eta, data, self.scale)
            return 2 * censoring.normal_terms(misses, data.censored).losses
        return data.precisions * ((data.y - eta) / self.scale) ** 2

    def least_losses(self, data: Observations) -> Floats | float:
        bars = 0.0 if data.sigma is None else -np.log(data.precisions) / 2
        return data.is_exact * (bars + math.log(self.scale * math.sqrt(2 * math.pi)))

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        if data.censored is not None:
            return censoring.expand(censoring.normal_terms, self.scale, eta, data, data.censored)
        weights = data.relative_weights * (data.count / self.scale**2)
        return Quadratic(weights * (data.y - eta), weights)

    def working(self, eta: Floats, data: Observations) -> Observations:
        return data if data.censored is None else super().working(eta, data)

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        """Error bars are widened if the scatter exceeds them, and never narrowed."""
        rows = replace(data, tolerance=0.0)
        scale = self.fitted_to(eta, rows).scale * math.sqrt(data.count / freedom)
        if data.sigma is None:
            return type(self)(scale, noise_floor=scale)
        factor = max(0.0 if data.has_relative_sigma else 1.0, scale / data.typical_sigma)
        floor, share = noise_parts(eta, factor * data.sigma)
        return type(self)(
            factor * data.typical_sigma, 1.0 if data.has_relative_sigma else factor, floor, share
        )

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        trend = np.hypot(self.noise_floor, self.noise_share * eta)
        noise = trend if sigma is None else self.sigma_factor * sigma
        half = self.quantile((1 + level) / 2, freedom) * np.sqrt(noise**2 + variance)
        return eta - half, eta + half

    def quantile(self, probability: float, freedom: float) -> float:
        return float(stdtrit(freedom, probability))

    def scattered(self, variances: Floats) -> Self:
        parts = ("sigma_factor", "noise_floor", "noise_share")
        return replace(self, **{name: vars(self)[name] * np.sqrt(variances) for name in parts})

    def steady_weights(self, data: Observations) -> Floats | None:
        is_normal = self.has_fixed_weights(data)
        return self.expand(np.zeros(len(data.y)), data).weights if is_normal else None


def noise_parts(values: Floats, bars: Floats) -> list[float]:
    """The constant and the proportional part that best give the error bars."""
    from scipy.optimize import nnls

    parts = np.column_stack([1 / bars**2, (values / bars) ** 2])
    sizes = parts.max(axis=0, initial=1e-300)
    return np.sqrt(nnls(parts / sizes, np.ones(len(bars)))[0] / sizes).tolist()


@dataclass(frozen=True)
class Lognormal(Gaussian):
    """log y = eta + normal noise, so the formula, exp(eta), is the median."""

    name = "lognormal"
    describes = "numbers above zero"
    link = "log(mean)"
    inverse_link = "exp(eta)"
    breeds_means = has_relative_errors = True

    def is_least_squares(self, data: Observations) -> bool:
        return False

    def has_fixed_weights(self, data: Observations) -> bool:
        return data.censored is None

    def admits(self, y: Floats) -> Bools:
        return y > 0

    def suits(self, data: Observations) -> bool:
        """Error bars already say how the noise grows."""
        return data.sigma is None and bool(data.y.min() > 0)

    def constant(self, data: Observations) -> float:
        return super().constant(data.logarithms)

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        return super().fitted_to(eta, data.logarithms)

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return super().deviances(eta, data.logarithms)

    def least_losses(self, data: Observations) -> Floats | float:
        return super().least_losses(data.logarithms) + data.is_exact * data.logarithms.y

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        return super().expand(eta, data.logarithms)

    def working(self, eta: Floats, data: Observations) -> Observations:
        return Gaussian().working(eta, data.logarithms)

    def breeding_rows(self, eta: Floats, data: Observations) -> Observations:
        """(y - f) / sqrt(y*f) is log(y/f) to third order, and is zero for an exact law."""
        if data.censored is not None:
            logs = self.working(eta, data)
            data = replace(logs, y=np.exp(logs.y), sigma=logs.precisions**-0.5 * np.exp(logs.y))
        relative = 1.0 if data.sigma is None else data.sigma / data.y
        return replace(data, sigma=relative * np.sqrt(data.y) * np.exp(eta / 2))

    def scales_of_sums(self, eta: Floats, weights: Floats) -> list[tuple[Floats, Floats, bool]]:
        means = self.mean(eta)
        return [(eta, weights, False), (means, weights * (np.nanmin(means) / means) ** 2, True)]

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        fitted = Gaussian().calibrated(eta, data.logarithms, freedom)
        return type(self)(fitted.scale, fitted.sigma_factor, noise_floor=fitted.scale)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        relative = None if sigma is None else sigma / np.exp(eta)
        lower, upper = super().interval(eta, variance, level, freedom, relative)
        return np.exp(lower), np.exp(upper)

    def describe_noise(self) -> str:
        percent = float(f"{100 * self.scale:.2g}")
        return (
            f"The errors are relative, about {percent:g}% of the value (the lognormal "
            "family), and the formula gives the median."
        )


@dataclass(frozen=True)
class Combined(Gaussian):
    """y = eta + normal noise of variance `noise_floor**2 + (noise_share * eta)**2`."""

    name = "combined"
    describes = "numbers whose noise has a constant and a proportional part"
    takes = ()

    def is_least_squares(self, data: Observations) -> bool:
        return False

    def suits(self, data: Observations) -> bool:
        is_plain = data.sigma is None and data.censored is None and data.row_groups is None
        return is_plain and self.telling_share(data) == 1

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        """By Fisher scoring for the logarithm of the ratio of the two variances."""
        scale, size = super().fitted_to(eta, data).scale, np.abs(eta).max(initial=1e-300)
        if not (scale < np.inf and np.ptp(eta) > 0):
            return type(self)(scale, noise_floor=scale)
        squares = ((data.y - eta) / scale) ** 2 + (data.resolution / scale) ** 2
        levels = (eta / size) ** 2
        shares, log_ratio = data.relative_weights, 2.0
        for _ in range(_NEWTON_STEPS):
            variances = 1 + math.exp(log_ratio) * levels
            parts, excess = shares @ (1 / variances) - 1 / variances, shares * squares / variances
            step = np.clip(excess @ parts / excess.sum() / (shares @ parts**2 + 1e-12), -2, 2)
            log_ratio, before = float(np.clip(log_ratio + step, *_LOG_RATIOS)), log_ratio
            if abs(log_ratio - before) < _CONVERGED**0.5:
                break
        floor = scale * math.sqrt(shares @ (squares / (1 + math.exp(log_ratio) * levels)))
        share = min(floor * math.exp(log_ratio / 2) / size, _LARGEST_SHARE)
        return type(self)(scale, noise_floor=floor, noise_share=share)

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return ((data.y - eta) / self._deviations(eta)) ** 2 + 2 * np.log(
            self._deviations(eta) / self.scale
        )

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        deviations = self._deviations(eta)
        z, growth = (data.y - eta) / deviations, self.noise_share**2 * eta / deviations
        scores, weights = z + growth * (z**2 - 1), (1 + 2 * growth**2) / deviations
        return Quadratic(data.weights * scores / deviations, data.weights * weights / deviations)

    def working(self, eta: Floats, data: Observations) -> Observations:
        eta = eta if np.isfinite(eta).all() else np.full(len(eta), self.constant(data))
        return replace(data, sigma=self.fitted_to(eta, data)._deviations(eta))

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        fitted = self.fitted_to(eta, replace(data, tolerance=0.0))
        factor = math.sqrt(data.count / freedom)
        return type(self)(
            factor * fitted.scale, 1.0, factor * fitted.noise_floor, factor * fitted.noise_share
        )

    @property
    def for_paths(self) -> Likelihood:
        return Gaussian()

    @property
    def is_strained(self) -> bool:
        return self.noise_share == _LARGEST_SHARE

    def describe_noise(self) -> str:
        percent = float(f"{100 * self.noise_share:.2g}")
        return (
            f"The noise grows with the value (the combined family): about {percent:g}% of it, "
            f"beside a constant part of {self.noise_floor:.2g}."
        )

    def _deviations(self, eta: Floats) -> Floats:
        return np.hypot(self.noise_floor, self.noise_share * eta)


@dataclass(frozen=True, eq=False)
class _Reweighted(Quadratic):
    """The weights are those of least squares, which overstate what a t's rows tell."""

    efficiency: float

    def information(self, slopes: Floats) -> Floats:
        return self.efficiency * weighted_gram(slopes, self.weights)


@dataclass(frozen=True)
class Student(Gaussian):
    """y = eta + scale * t, with `tail_freedom` degrees of freedom."""

    name = "student"
    describes = "numbers, of which a few may be wild"

    tail_freedom: float = 4.0
    # Of the observations: those that the constants could pass through. It is not saved.
    spent_share: float = field(default=0.0, compare=False)

    def allowing_for(self, constants: int, data: Observations) -> Self:
        weights = np.sort(data.weights * data.is_exact)[::-1]
        share = min(weights[:constants].sum() / (weights.sum() or 1.0), _MOST_SPENT)
        return replace(self, spent_share=max(self.spent_share, float(share)))

    @property
    def _freedoms(self) -> Floats:
        """The likelihood has no maximum once the rows that are fitted exactly are v times the rest
        (Fernandez and Steel, 1999). So v stays above twice that ratio.
        """
        least = 2 * self.spent_share / (1 - self.spent_share)
        return _FREEDOMS[least < _FREEDOMS] if least < _FREEDOMS[-1] else np.array([least])

    def _with(self, scale: float, freedom: float) -> Self:
        return type(self)(scale, tail_freedom=float(freedom), spent_share=self.spent_share)

    def is_least_squares(self, data: Observations) -> bool:
        return False

    def suits(self, data: Observations) -> bool:
        """Where many rows share one value, as zeros do, all the others would look wild."""
        exact = data.y if data.censored is None else data.y[data.censored == 0]
        commonest = np.unique(exact, return_counts=True)[1].max()
        return bool(commonest <= max(1, _COMMONEST_SHARE * len(data.y)))

    def constant(self, data: Observations) -> float:
        median = _quantile(data.y, data.weights)
        return median if data.censored is None else self.settled(median, data)

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        misses, shares = _misses(eta, data), data.weights / data.count
        unit = max(_quantile(misses, data.weights), data.resolution)
        if not np.isfinite(misses).all():
            return self
        if data.censored is not None:
            return self._fitted_to_censored(eta, data, data.censored)
        squares, freedoms = np.minimum(misses / unit, _LARGEST_MISS) ** 2, self._freedoms
        v = freedoms[:, None]
        logs, least = np.zeros_like(v), 2 * math.log(data.resolution / unit)
        for _ in range(_NEWTON_STEPS):
            parts = squares / (squares + v * np.exp(logs))
            excess = parts @ shares - 1 / (freedoms + 1)
            step = (excess / np.maximum((parts - parts**2) @ shares, 1e-12)).clip(-2, 2)[:, None]
            logs, before = np.maximum(logs + step, least), logs
            if np.abs(logs - before).max() < _CONVERGED:
                break
        losses = (freedoms + 1) * (np.log1p(squares / (v * np.exp(logs))) @ shares) + logs[:, 0]
        best = int((losses / 2 + _log_normaliser(freedoms)).argmin())
        return self._with(unit * math.exp(logs[best, 0] / 2), freedoms[best])

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        if data.censored is not None:
            misses = censoring.standard_misses(eta, data, self.scale)
            return 2 * censoring.student_terms(self.tail_freedom, misses, data.censored).losses
        return (self.tail_freedom + 1) * np.log1p(self._squares(eta, data) / self.tail_freedom)

    def least_losses(self, data: Observations) -> Floats | float:
        normal = math.log(2 * math.pi) / 2
        return super().least_losses(data) + data.is_exact * (
            _log_normaliser(self.tail_freedom) - normal
        )

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        v = self.tail_freedom
        if data.censored is not None:
            noise = partial(censoring.student_terms, v)
            return censoring.expand(noise, self.scale, eta, data, data.censored)
        normal = super().expand(eta, data)
        weights = normal.weights * self.discounts(eta, data)
        return _Reweighted(weights * (data.y - eta), weights, (v + 1) / (v + 3))

    def discounts(self, eta: Floats, data: Observations) -> Floats:
        return (self.tail_freedom + 1) / (self.tail_freedom + self._squares(eta, data))

    def working(self, eta: Floats, data: Observations) -> Observations:
        return Likelihood.working(self, eta, data)

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        fitted = self.fitted_to(eta, replace(data, tolerance=0.0))
        scale = fitted.scale * math.sqrt(data.count / freedom)
        if data.sigma is None:
            return replace(fitted, scale=scale, noise_floor=scale)
        factor = scale / data.typical_sigma
        floor, share = noise_parts(eta, factor * data.sigma)
        return replace(
            fitted, scale=scale, sigma_factor=factor, noise_floor=floor, noise_share=share
        )

    def quantile(self, probability: float, freedom: float) -> float:
        """Doubt about the scale thickens the tails further."""
        return float(stdtrit(1 / (1 / self.tail_freedom + 1 / freedom), probability))

    def outliers(self, eta: Floats, data: Observations) -> Bools:
        misses = np.abs(self.residuals(eta, data)) * np.sqrt(data.precisions)
        # The smallest misses are the fit's own doing (Hill and Holland, 1977).
        median = _quantile(misses, data.weights, (1 + self.spent_share) / 2)
        deviation = max(self.scale, median / ndtri(0.75))
        freedom = max(_MEDIANS_EFFICIENCY * data.count * (1 - self.spent_share), 3.0)
        return misses > deviation * stdtrit(freedom, 1 - SIGNIFICANT / 2 / len(misses))

    def describe_noise(self) -> str:
        return "The errors have heavy tails (Student's t), so rows far from the formula count less."

    def _fitted_to_censored(self, eta: Floats, data: Observations, sides: Ints) -> Self:
        exact, freedoms = data.weights * data.is_exact, self._freedoms
        start = np.full(len(freedoms), max(_quantile(_misses(eta, data), exact), data.resolution))
        noise = partial(censoring.student_terms, freedoms[:, None])
        scales, losses = censoring.fitted_scales(noise, start, eta, data, sides)
        best = int((losses + exact.sum() * _log_normaliser(freedoms)).argmin())
        return self._with(float(scales[best]), freedoms[best])

    def _squares(self, eta: Floats, data: Observations) -> Floats:
        return np.minimum(_misses(eta, data) / self.scale, _LARGEST_MISS) ** 2


def _misses(eta: Floats, data: Observations) -> Floats:
    return np.abs(data.y - eta) * np.sqrt(data.precisions)


def _quantile(values: Floats, weights: Floats, level: float = 0.5) -> float:
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[totals.searchsorted(totals[-1] * level)]])


def _log_normaliser(freedom: Floats | float) -> Floats:
    return np.log(freedom) / 2 + betaln(freedom / 2, 0.5)
