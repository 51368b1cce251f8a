"""The formulas and the reference model as one distribution, and the one rule of choice.

Nothing is found unless something beats the constant's prior odds. A law is established if it beats
the reference, and is printed with its most likely constants. Otherwise the choice is the tame
formula that loses least against the average on new rows, at a price for each node.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.average import Average, winsorised_moments
from fewterms._model.divergence import Divergence
from fewterms._model.standards import (
    LAWS_ALLOWANCE,
    LAWS_PRECISION,
    NATS_A_NODE,
    SHARE_A_NODE,
    STRONG,
    TEMPERATURE,
    TIED,
    TRANSFORM_TEMPERATURE,
)
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.problem import LINEAR_ORIGIN, SURFACE_ORIGIN, Problem
from fewterms._posterior.reference import Reference

_LEAST_WEIGHT = 0.002  # of a member that is worth keeping


@dataclass(frozen=True)
class Posterior:
    """`formulas` are eligible, and begin with the constant."""

    problem: Problem
    formulas: Sequence[Assessment]
    references: Sequence[Reference]

    @cached_property
    def log_odds_of_nothing(self) -> float:
        return float(
            self._evidences[0] - _log_sum([*self._evidences[1:], self._reference_evidence])
        )

    @cached_property
    def laws(self) -> dict[Assessment, float]:
        """The established formulas, each with its lead over the constant and the reference.

        That lead must pay for what it would lose against the average near the rows. Further out, the
        reference knows no better than a law. If anything is found, a straight line is the default
        shape, and pays only for its column. A designed experiment asks for its surface.
        """
        leads = {}
        for each in self.formulas[1:]:
            origin, is_single = each.proposal.origin, len(each.form.tree.used_columns) == 1
            lead = each.log_evidence - np.logaddexp(self._evidences[0], self._rival)
            lead -= TIED * (each.constants - 2) * self._precision  # A law has few, as a line has.
            if origin is LINEAR_ORIGIN and is_single and self.log_odds_of_nothing < 0:
                lead += each.code_length - np.log(self.problem.n_columns)
            if lead > 0 and (origin is SURFACE_ORIGIN or lead > self.loss(each, is_near=True)):
                leads[each] = lead
        return leads

    @cached_property
    def weights(self) -> Floats:
        """Of the formulas, and then of the references. Beside a law they are not tempered."""
        return self._weights(self._rival, 1.0) if self.laws else self._tempered

    @cached_property
    def divergence(self) -> Divergence:
        """From the tempered average, at the domain's points."""
        problem, domain, weights = self.problem, self.problem.domain, self._tempered
        eta = winsorised_moments(self._members[weights > 0], weights[weights > 0], self._noise)[0]
        points = problem.data.take(domain.nearest_rows)
        shares = points.weights * domain.shares * len(domain.shares)
        doubts = np.zeros(len(eta))
        for weight, reference in zip(weights[len(self.formulas) :], self.references, strict=True):
            doubts += weight * reference.doubts
        points = replace(points, X=domain.points, weights=shares)
        return Divergence.of(
            eta, doubts, points, domain.nearest_rows, problem.data, problem.likelihood
        )

    def average(self) -> Average:
        is_formula, is_reference = np.split(self.weights > 0, [len(self.formulas)])
        trees = tuple(each.predictor for each in compress(self.formulas, is_formula))
        smooths = tuple(each.smooth for each in compress(self.references, is_reference))
        average = Average(trees, self.weights[self.weights > 0], self._noise, smooths)
        return average.aligned(self.problem.likelihood, self.problem.data)

    def loss(self, candidate: Assessment, *, is_near: bool = False) -> float:
        """The nats that it would lose against the average, on as many new rows as there are."""
        eta, near = self._aligned(candidate.eta), self.problem.domain.near
        eta = np.r_[eta[:near], self.divergence.eta[near:]] if is_near else eta
        nats = self.divergence.nats(eta) / self.problem.dispersion
        return float(self.problem.data.count / 2 * np.log1p(2 * nats))

    def score(self, candidate: Assessment) -> float:
        """The least wins: minus the lead of nothing or of a law; else a loss, with its price."""
        if candidate.is_constant and self.log_odds_of_nothing > 0:
            return -self.log_odds_of_nothing
        if candidate in self.laws:
            return -self.laws[candidate]
        size = candidate.form.mean_tree(self.problem.likelihood).size
        cost = self.loss(candidate) + min(NATS_A_NODE, SHARE_A_NODE * self._worth) * size
        return cost if candidate.is_tame or candidate.proposal.guess else cost + self._worth

    def _weights(self, reference: float, temperature: float) -> Floats:
        own = np.array([each.log_evidence for each in self.references]) / TRANSFORM_TEMPERATURE
        logs = np.r_[self._evidences / temperature, own - _log_sum(own) + reference / temperature]
        weights = np.exp(logs - _log_sum(logs))
        weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
        return weights / weights.sum()

    @cached_property
    def _tempered(self) -> Floats:
        """The reference stands for all that no listed formula does, and so has a lead."""
        return self._weights(self._reference_evidence + STRONG, TEMPERATURE)

    @cached_property
    def _reference_evidence(self) -> float:
        """Each faces the constant on its own transform of the target."""
        pairs = [(each.log_evidence, each.transform_evidence) for each in self.references]
        return -float(np.diff(np.logaddexp.reduce(pairs))[0]) if pairs else -np.inf

    @cached_property
    def _rival(self) -> float:
        return self._reference_evidence - LAWS_ALLOWANCE * self._precision

    @cached_property
    def _precision(self) -> float:
        """Near 1 if the best formula leaves little unexplained, as a law does, and else near 0."""
        return (1 - min(self.formulas[int(self._evidences.argmax())].loss, 1.0)) ** LAWS_PRECISION

    @cached_property
    def _worth(self) -> float:
        """Of all that the average knows."""
        return self.loss(self.formulas[0])

    @cached_property
    def _evidences(self) -> Floats:
        return np.array([each.log_evidence for each in self.formulas])

    @cached_property
    def _members(self) -> Floats:
        members: list[Assessment | Reference] = [*self.formulas, *self.references]
        return np.array([self._aligned(each.eta) for each in members])

    @cached_property
    def _noise(self) -> float:
        best = self._members[self._tempered.argmax(), : len(self.problem.anchor)]
        data = self.problem.data
        return float((data.weights @ self.problem.precisions(best) / data.count) ** -0.5)

    def _aligned(self, eta: Floats) -> Floats:
        return eta - self.problem.likelihood.idle_level(eta[: len(self.problem.anchor)].mean())


def _log_sum(logs: Sequence[float] | Floats) -> float:
    return float(np.logaddexp.reduce(logs, initial=-np.inf))
