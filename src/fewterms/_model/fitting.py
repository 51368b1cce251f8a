"""The one fitter above the kernels: Fisher scoring, damped as Levenberg and Marquardt do."""

from typing import NamedTuple, Protocol

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.curvature import Curvature, Quadratic
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood
from fewterms._model.mixed import with_groups
from fewterms._model.observations import Observations

# On the scale of the parameters' correlation matrix.
_FIRST_DAMPING, _LEAST_RAISED_DAMPING, _LARGEST_DAMPING = 1e-12, 1e-9, 1e6

# The cube root of a float's precision, which is best for a central difference.
_STEP = 6e-6


class Effort(NamedTuple):
    """Fitting ends when a step promises to lower the deviance by less than `gain` a row."""

    steps: int
    gain: float
    is_precise: bool = False  # see `Curvature.of`


FINAL = Effort(200, 1e-13, is_precise=True)
THOROUGH = Effort(200, 1e-13)
# Enough to compare models and to expand the likelihood, though not to print a coefficient.
ROUGH = Effort(30, 1e-5)
QUICK = Effort(12, 1e-4)
NO_STEPS = Effort(0, 0.0)


class Predictor(Protocol):
    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each row's predictor, and its derivatives `[row, parameter]`."""


class Linear(NamedTuple):
    columns: Floats  # [row, parameter]
    offset: Floats | float = 0.0

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        return self.columns @ parameters + self.offset, self.columns


class Optimum(NamedTuple):
    parameters: Floats
    likelihood: Likelihood  # with its own parameters fitted
    eta: Floats
    slopes: Floats
    loss: float  # the negative log-likelihood, and the prior's part; infinite if undefined

    def curvature(self, data: Observations, prior: "Prior | None" = None) -> Curvature:
        quadratic = self.likelihood.expand(self.eta, data)
        precisions = prior.precisions if prior else None
        return Curvature.of(self.slopes, quadratic, precisions, is_precise=True)

    def covariance_root(self, data: Observations) -> Floats:
        return Curvature.of(self.slopes, self.likelihood.expand(self.eta, data)).root


class Prior(Protocol):
    @property
    def precisions(self) -> Floats | None:
        """Its curvature in each parameter, if that is worth adding to the likelihood's."""

    def loss(self, fit: Optimum, data: Observations) -> float:
        """Its negative logarithm."""

    def gradient(self, fit: Optimum, data: Observations) -> Floats: ...


@np.errstate(all="ignore")
def minimise(
    predictor: Predictor,
    start: Floats,
    data: Observations,
    likelihood: Likelihood,
    effort: Effort = THOROUGH,
    prior: Prior | None = None,
    *,
    limits: Floats | None = None,
    holds_likelihood: bool = False,
) -> Optimum:
    """The most probable parameters near `start`, within `limits[lower or upper, parameter]`.

    With `holds_likelihood`, the likelihood's own parameters stay as they are.
    """
    likelihood = likelihood if holds_likelihood else likelihood.allowing_for(len(start), data)

    def at(parameters: Floats) -> Optimum:
        if limits is not None:
            parameters = parameters.clip(*limits)
        eta, slopes = predictor.at(parameters)
        fitted = likelihood if holds_likelihood else likelihood.fitted_to(eta, data)
        fit = Optimum(parameters, fitted, eta, slopes, fitted.loss(eta, data))
        if prior is None or fit.loss == np.inf:
            return fit
        return fit._replace(loss=fit.loss + prior.loss(fit, data))

    best, damping = at(start), 0.0 if effort.is_precise else _FIRST_DAMPING
    for _ in range(effort.steps if best.loss < np.inf else 0):
        quadratic = best.likelihood.expand(best.eta, data)
        pull = np.zeros(len(start)) if prior is None else prior.gradient(best, data)
        precisions = prior.precisions if prior else None
        axes, eigenvalues = _free_curvature(best, quadratic, pull, precisions, limits, effort)
        gradient = quadratic.scores @ (best.slopes @ axes) - pull @ axes
        if not gradient @ (gradient / eigenvalues) > effort.gain * data.count:
            break
        while damping < _LARGEST_DAMPING:
            trial = at(best.parameters + axes @ (gradient / (eigenvalues + damping)))
            if trial.loss < best.loss:
                best, damping, likelihood = trial, damping / 10, trial.likelihood
                break
            damping = max(30 * damping, _LEAST_RAISED_DAMPING)
        else:
            break
    return best


def _free_curvature(
    fit: Optimum,
    quadratic: Quadratic,
    pull: Floats,
    precisions: Floats | None,
    limits: Floats | None,
    effort: Effort,
) -> tuple[Floats, Floats]:
    """The axes and the eigenvalues, without the parameters that press against a limit."""
    if limits is None:
        return Curvature.of(fit.slopes, quadratic, precisions, is_precise=effort.is_precise)[:2]
    ascent = quadratic.scores @ fit.slopes - pull
    is_free = np.where(ascent > 0, fit.parameters < limits[1], fit.parameters > limits[0])
    precisions = None if precisions is None else precisions[is_free]
    free = Curvature.of(fit.slopes[:, is_free], quadratic, precisions, is_precise=effort.is_precise)
    axes = np.zeros((len(is_free), len(free.eigenvalues)))
    axes[is_free] = free.axes
    return axes, free.eigenvalues


def polish(
    form: Form, data: Observations, likelihood: Likelihood, effort: Effort = THOROUGH
) -> tuple[Form, float]:
    """The form with the most likely parameters near its own, and their loss."""
    predictor, limits = FormOnRows(form, data.X, likelihood), form.limits if form.bounds else None
    best = minimise(predictor, form.parameters, data, likelihood, effort, limits=limits)
    return form.with_parameters(best.parameters), best.loss


def stacked(columns: Floats, contrasts: Floats) -> Floats:
    """The slopes of every predictor of every row, one predictor after another."""
    if contrasts.size == 1:
        return columns
    slopes = np.einsum("ij,pc->pijc", columns, contrasts)
    return slopes.reshape(len(contrasts) * len(columns), -1)


def fit_linear(
    columns: Floats,
    data: Observations,
    likelihood: Likelihood,
    effort: Effort = THOROUGH,
    prior: Prior | None = None,
    start: Floats | None = None,
) -> Optimum:
    """A linear model in `columns[row, column]`, the first all ones, with its noise calibrated.

    `start` has the first few coefficients of a similar fit.
    """
    slopes = stacked(columns, likelihood.contrasts(data))
    start = np.array([likelihood.constant(data)]) if start is None else start
    start = np.r_[start, np.zeros(slopes.shape[1] - len(start))]
    fit = minimise(Linear(slopes), start, data, with_groups(likelihood, data), effort, prior)
    return calibrated(fit, Linear(slopes), columns.shape[1], data, effort, prior)


def calibrated(
    fit: Optimum,
    predictor: Predictor,
    rank: int,
    data: Observations,
    effort: Effort,
    prior: Prior | None = None,
    limits: Floats | None = None,
) -> Optimum:
    """With the noise as errors and bands need it, once `rank` parameters have been fitted.

    The loss stays the least one, so that fits can be compared.
    """
    likelihood = fit.likelihood.restricted(fit.eta, fit.slopes, rank, data)
    if not likelihood.between:
        return fit._replace(likelihood=likelihood)
    # The variance between groups decides how the rows are weighed.
    again = minimise(
        predictor,
        fit.parameters,
        data,
        likelihood,
        effort,
        prior,
        limits=limits,
        holds_likelihood=True,
    )
    return again._replace(loss=fit.loss)


class NormalPrior(NamedTuple):
    """Around zero: a ridge. A precision of 0 leaves a parameter free."""

    precisions: Floats

    def loss(self, fit: Optimum, data: Observations) -> float:
        return float(self.precisions @ fit.parameters**2 / 2)

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        return self.precisions * fit.parameters


class JeffreysPrior(NamedTuple):
    """The root of the information's determinant: Firth's penalty, for a linear predictor."""

    basis: Floats  # of the parameters, in which the information is well conditioned
    precisions: None = None

    def loss(self, fit: Optimum, data: Observations) -> float:
        information = fit.likelihood.expand(fit.eta, data).information(fit.slopes @ self.basis)
        return float(-np.linalg.slogdet(information)[1] / 2)

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        below, here, above = (fit.likelihood.expand(fit.eta + k * _STEP, data) for k in (-1, 0, 1))
        slopes = fit.slopes @ self.basis
        variances = np.sum((slopes @ Curvature.of(slopes, here).root) ** 2, axis=1)
        return (variances * (below.weights - above.weights) / (4 * _STEP)) @ fit.slopes


class SpreadPrior(NamedTuple):
    """A heavy-tailed prior on how far the predictor varies: Zellner's, with its scale unknown.

    It hardly moves what the data determine, and keeps the rest finite under separation.
    """

    information: float  # of one observation about its predictor
    precisions: None = None

    def loss(self, fit: Optimum, data: Observations) -> float:
        spread = data.relative_weights @ self._deviations(fit, data) ** 2
        return float((1 + len(fit.parameters)) / 2 * np.log1p(self.information * spread))

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        deviations = self._deviations(fit, data)
        weighted = data.relative_weights * deviations
        strength = (1 + len(fit.parameters)) / (1 / self.information + weighted @ deviations)
        return strength * weighted @ fit.slopes

    def _deviations(self, fit: Optimum, data: Observations) -> Floats:
        return fit.eta - data.relative_weights @ fit.eta
