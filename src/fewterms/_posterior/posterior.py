"""All the candidates as one distribution, and what each loses against its average.

Between two risks near 0 a wide gap in log odds costs nothing, and across one half it costs much.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import CODES, CONSTANT
from fewterms._model.average import Average, winsorised_moments
from fewterms._model.evidence import DECISIVE
from fewterms._model.fitting import QUICK, Optimum, minimise
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._posterior.additive import AdditiveModel
from fewterms._posterior.assessment import TEMPERATURE, Assessment
from fewterms._posterior.problem import Problem

_LEAST_WEIGHT = 0.002

# What a node of the printed formula must save. A shrunken term then gets in at about one standard
# error; at a lower price, idle columns do.
_NATS_A_NODE = 0.1
# Of a formula's loss against the average, which is itself only an estimate, this much counts
# against its evidence.
_SHARE_OF_LOSS = 0.5
# A faint signal may be worth only a few nats in all, and that price would throw most of it away.
# So a node costs at most this share of what the average knows.
_SHARE_A_NODE = 0.005
# A formula that barely beats nothing is the luckiest of many, and its constants are too large.
_MARGIN = np.log(10.0)
_BARELY = 1e-3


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
        likelihood = likelihood.within_groups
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


@dataclass(frozen=True)
class Posterior:
    """`formulas` are eligible, and begin with the constant."""

    problem: Problem
    formulas: Sequence[Assessment]
    additive: Sequence[AdditiveModel]

    @cached_property
    def log_odds_of_nothing(self) -> float:
        return float(self._evidences[0] - _log_sum([*self._evidences[1:], self._additive_evidence]))

    @cached_property
    def weights(self) -> Floats:
        """Of the formulas, and then of the additive models."""
        tempered = [_log_sum(each.evidences / TEMPERATURE) for each in self.additive]
        return member_weights(np.r_[self._evidences / TEMPERATURE, tempered])

    @cached_property
    def eta(self) -> Floats:
        """The average's predictor at the domain's points."""
        kept = self.weights > 0
        return winsorised_moments(self._members[kept], self.weights[kept], self._noise)[0]

    @cached_property
    def precisions(self) -> Floats:
        """What an observation at each of the domain's points would tell of its predictor."""
        if self.reference is not None:
            points = self.reference.points
            return self.reference.likelihood.expand(self.eta, points).weights / points.weights
        eta, data = self.eta[: len(self.problem.anchor)], self.problem.data
        fitted = self.problem.likelihood.fitted_to(eta, data)
        quadratic = fitted.within_groups.expand(eta + fitted.offsets(eta, data), data)
        # Under heavy tails a row tells less than its weight in least squares says.
        efficiency = quadratic.information(np.ones((len(eta), 1))).item() / quadratic.weights.sum()
        at_rows = efficiency * self.problem.precisions(eta)
        precisions = at_rows[self.problem.domain.nearest_rows]
        if not self.problem.likelihood.breeds_means:
            return precisions
        # Where errors are relative, a user still minds a large miss: half of each kind of loss.
        squares = self.problem.likelihood.mean(self.eta) ** 2
        seen = squares[: len(at_rows)]
        return precisions * (1 + squares.clip(0, seen.max()) / seen.mean()) / 2

    @cached_property
    def reference(self) -> ReferenceLoss | None:
        """None where the noise has a scale, and squared gaps serve."""
        has_scale = self.problem.likelihood.has_scale
        return None if has_scale else ReferenceLoss.of(self.problem, self.eta)

    def average(self) -> Average:
        likelihood, count, kept = self.problem.likelihood, len(self.formulas), self.weights > 0
        trees = [
            self.formulas[at].predictor
            if at < count
            else self.additive[at - count].predictor(self.problem)
            for at in np.flatnonzero(kept).tolist()
        ]
        if not likelihood.has_intercept:
            trees = [_zero_at(self.problem.data.median_row, tree) for tree in trees]
        return Average(tuple(trees), self.weights[kept], self._noise)

    def divergence(self, candidate: Assessment) -> float:
        """The nats that it would lose against the average, on as many new rows as there are."""
        if self.reference is not None:
            nats = self.reference.divergence(self._aligned(candidate.eta)) / self.problem.dispersion
            return float(
                self.problem.data.count / 2 * np.log1p(2 * min(nats, self.problem.data.count))
            )
        gaps, precisions = self._aligned(candidate.eta) - self.eta, self.precisions
        weights = self.problem.data.weights[self.problem.domain.nearest_rows]
        distance = np.nan_to_num(precisions * gaps**2, nan=self.problem.data.count)
        return float(self.problem.data.count / 2 * np.log1p(weights @ distance / weights.sum()))

    def score(self, candidate: Assessment) -> float:
        """Below zero for an established formula. Otherwise its loss, and a price for its size.

        A formula is established if it is the most probable of all, or unless the odds against it
        are decisive.
        """
        if candidate.is_constant and self.log_odds_of_nothing > 0:
            return -self.log_odds_of_nothing
        divergence = self.divergence(candidate)
        if candidate.proposal.origin.has_evidence and not candidate.is_constant:
            rivals = np.logaddexp(self._additive_evidence - DECISIVE, self._evidences[0])
            evidence, is_measured = candidate.log_evidence, self.reference is None
            deficit = float(rivals - evidence + divergence * (_SHARE_OF_LOSS if is_measured else 1))
            if is_measured and evidence >= max(self._evidences.max(), self._additive_evidence):
                deficit = min(deficit, -_BARELY)
            needs_margin = not is_measured and candidate.proposal.origin.is_bred
            if deficit < -_MARGIN * needs_margin and self.log_odds_of_nothing < 0:
                return deficit
        return divergence + self._price * candidate.form.mean_tree(self.problem.likelihood).size

    @cached_property
    def _price(self) -> float:
        """Of a node, in nats."""
        if self.reference is None:
            return _NATS_A_NODE
        return min(_NATS_A_NODE, _SHARE_A_NODE * self.divergence(self.formulas[0]))

    @cached_property
    def _evidences(self) -> Floats:
        return np.array([each.log_evidence for each in self.formulas])

    @cached_property
    def _additive_evidence(self) -> float:
        return _log_sum([_log_sum(each.evidences) for each in self.additive])

    @cached_property
    def _members(self) -> Floats:
        members: list[Assessment | AdditiveModel] = [*self.formulas, *self.additive]
        return np.array([self._aligned(each.eta) for each in members])

    @cached_property
    def _noise(self) -> float:
        best = self._members[self.weights.argmax(), : len(self.problem.anchor)]
        data = self.problem.data
        return float((data.weights @ self.problem.precisions(best) / data.count) ** -0.5)

    def _aligned(self, eta: Floats) -> Floats:
        """Where only differences between rows matter, the rows' mean is zero."""
        rows = len(self.problem.anchor)
        return eta if self.problem.likelihood.has_intercept else eta - eta[:rows].mean()


def member_weights(logs: Floats) -> Floats:
    """From their logarithms, without the members that are too light to be worth keeping."""
    weights = np.exp(logs - _log_sum(logs))
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def _log_sum(logs: Sequence[float] | Floats) -> float:
    return float(np.logaddexp.reduce(logs, initial=-np.inf))


def _zero_at(row: Floats, tree: Tree) -> Tree:
    there = float(numpy_values(tree, row[None])[0])
    return Tree.of([*zip(*tree, strict=True), (CONSTANT, there), (CODES["sub"], 0.0)])
