"""What a formula would lose on new rows, if a reference model were the truth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._model.fitting import QUICK, Optimum, minimise
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations


class Divergence(NamedTuple):
    """At some points: `points.weights` are their shares, and `eta` is the reference there.

    To `minimise` it is a prior, which tilts the likelihood's loss so that it is least at `eta`.
    For a canonical link the targets then cancel, and the Kullback-Leibler divergence is left.
    """

    points: Observations
    likelihood: Likelihood
    eta: Floats
    scores: Floats
    weights: Floats  # what an observation at each point would tell of its predictor
    precisions: None = None

    @classmethod
    def of(
        cls,
        eta: Floats,
        doubts: Floats,
        points: Observations,
        nearest: Ints,
        data: Observations,
        likelihood: Likelihood,
    ) -> "Divergence":
        """The points begin with the rows of `data`, and each is like its `nearest` row.

        A gap counts for less where the reference has more variance, in `doubts`.
        """
        seen = eta[: len(data.y)]
        fitted = likelihood.fitted_to(seen, data)
        family = fitted.within_groups
        if not likelihood.has_scale:
            quadratic = family.expand(eta, points)
            return cls(points, family, eta, quadratic.scores, quadratic.weights / points.weights)
        # A new row is no wilder for lying near a wild one.
        quadratic = family.expand(seen, replace(data, y=family.mean(seen), censored=None))
        # Under heavy tails a row tells less than its weight in least squares says.
        efficiency = quadratic.information(np.ones((len(seen), 1))).item() / quadratic.weights.sum()
        weights = (efficiency * quadratic.weights / data.weights)[nearest]
        if likelihood.has_relative_errors:  # A user still minds a large miss: half of each loss.
            squares = likelihood.mean(eta) ** 2
            weights *= (
                1 + squares.clip(0, squares[: len(seen)].max()) / squares[: len(seen)].mean()
            ) / 2
        return cls(points, family, eta, 0 * eta, 1 / (1 / weights + doubts))

    def loss(self, fit: Optimum, data: Observations) -> float:
        return float(self.scores @ (fit.eta - self.eta))

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        return self.scores @ fit.slopes

    def nats(self, eta: Floats) -> float:
        """For each new row."""
        if self.likelihood.has_scale:
            # Relative errors understate a prediction that is many times too large.
            gaps = (
                np.maximum(np.abs(eta - self.eta), np.expm1(eta - self.eta))
                if self.likelihood.has_relative_errors
                else eta - self.eta
            )
            excess = self.points.weights @ (self.weights * gaps**2) / 2
        else:
            own, least = (self.likelihood.loss(each, self.points) for each in (eta, self.eta))
            excess = own - least + self.scores @ (eta - self.eta)
        return max(float(excess), 0.0) / self.points.count if np.isfinite(excess) else np.inf

    def nearest(self, form: Form) -> Form:
        """A form that was fitted by these weights, with the constants that lose least."""
        if self.likelihood.has_scale:
            return form
        rows = FormOnRows(form, self.points.X, self.likelihood)
        fit = minimise(
            rows, form.parameters, self.points, self.likelihood, QUICK, self, holds_likelihood=True
        )
        return form.with_parameters(fit.parameters)
