"""The one fitter above the kernels: Fisher scoring, damped as Levenberg and Marquardt do."""

from typing import NamedTuple, Protocol

import numpy as np

from fewterms._arrays import Floats
from fewterms._model.curvature import Curvature
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations

# On the scale of the parameters' correlation matrix.
_FIRST_DAMPING, _LEAST_RAISED_DAMPING, _LARGEST_DAMPING = 1e-12, 1e-9, 1e6


class Effort(NamedTuple):
    """Fitting ends when a step promises to lower the deviance by less than `gain` a row."""

    steps: int
    gain: float


THOROUGH = Effort(200, 1e-13)
QUICK = Effort(12, 1e-4)


class Predictor(Protocol):
    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each row's predictor, and its derivatives `[row, parameter]`."""


class Linear(NamedTuple):
    columns: Floats  # [row, parameter]

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        return self.columns @ parameters, self.columns


class Optimum(NamedTuple):
    parameters: Floats
    likelihood: Likelihood  # with its own parameters fitted
    eta: Floats
    slopes: Floats
    loss: float  # the negative log-likelihood, and the prior's part; infinite if undefined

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
) -> Optimum:
    """The most probable parameters near `start`."""

    def at(parameters: Floats) -> Optimum:
        eta, slopes = predictor.at(parameters)
        fitted = likelihood.fitted_to(eta, data)
        fit = Optimum(parameters, fitted, eta, slopes, fitted.loss(eta, data))
        if prior is None or fit.loss == np.inf:
            return fit
        return fit._replace(loss=fit.loss + prior.loss(fit, data))

    best, damping = at(start), _FIRST_DAMPING
    for _ in range(effort.steps if best.loss < np.inf else 0):
        quadratic = best.likelihood.expand(best.eta, data)
        axes, eigenvalues = Curvature.of(
            best.slopes, quadratic, prior.precisions if prior else None
        )
        gradient = quadratic.scores @ (best.slopes @ axes)
        if prior is not None:
            gradient -= prior.gradient(best, data) @ axes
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


def polish(
    form: Form, data: Observations, likelihood: Likelihood, effort: Effort = THOROUGH
) -> tuple[Form, float]:
    """The form with the most likely parameters near its own, and their loss."""
    best = minimise(FormOnRows(form, data.X, likelihood), form.parameters, data, likelihood, effort)
    return form.with_parameters(best.parameters), best.loss


def fit_linear(
    columns: Floats, data: Observations, likelihood: Likelihood, prior: Prior | None = None
) -> Optimum:
    """A generalised linear model in `columns[row, parameter]`, of which the first is all ones."""
    start = np.zeros(columns.shape[1])
    start[0] = likelihood.constant(data)
    return minimise(Linear(columns), start, data, likelihood, prior=prior)
