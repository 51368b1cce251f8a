"""What a formula loses against a reference model, where the loss is far from a square.

Between two risks near 0 a wide gap in log odds costs nothing, and across one half it costs much.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.fitting import QUICK, Optimum, minimise
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._search.front.problem import Problem


class ReferenceLoss(NamedTuple):
    """The likelihood's loss at the domain's points, tilted so that it is least at `eta`.

    For a canonical link the targets then cancel, and the Kullback-Leibler divergence is left.
    To `minimise`, the tilt is a prior.
    """

    points: Observations
    likelihood: Likelihood
    eta: Floats
    scores: Floats
    precisions: None = None

    @classmethod
    def of(cls, problem: Problem, eta: Floats) -> Self:
        likelihood = problem.likelihood.fitted_to(eta[: len(problem.anchor)], problem.data)
        points = problem.data.take(problem.domain.nearest_rows)
        points = replace(points, X=problem.domain.points)
        return cls(points, likelihood, eta, likelihood.expand(eta, points).scores)

    def loss(self, fit: Optimum, data: Observations) -> float:
        return float(self.scores @ (fit.eta - self.eta))

    def gradient(self, fit: Optimum, data: Observations) -> Floats:
        return self.scores @ fit.slopes

    def divergence(self, eta: Floats) -> float:
        """In nats a row."""
        own, least = (self.likelihood.loss(each, self.points) for each in (eta, self.eta))
        excess = (own - least + float(self.scores @ (eta - self.eta))) / self.points.count
        return max(excess, 0.0) if np.isfinite(excess) else np.inf

    def nearest(self, form: Form) -> Form:
        """With the constants that lose least."""
        rows = FormOnRows(form, self.points.X, self.likelihood)
        fit = minimise(
            rows, form.parameters, self.points, self.likelihood, QUICK, self, holds_likelihood=True
        )
        return form.with_parameters(fit.parameters)
