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
from fewterms._expression.building import applied, column, number, substituted
from fewterms._expression.tree import Tree
from fewterms._model.average import Average, winsorised_moments
from fewterms._model.constraints.bounds import Bounded
from fewterms._model.divergence import Divergence
from fewterms._model.fitting import QUICK, polish
from fewterms._model.form import Form
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.standards import (
    LAWS_ALLOWANCE,
    LAWS_PRECISION,
    NATS_A_NODE,
    SHARE_A_NODE,
    STRONG,
    TEMPERATURE,
    TRANSFORM_TEMPERATURE,
)
from fewterms._model.starts import measured_from
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.domain import Domain, Scaling
from fewterms._posterior.problem import (
    AVERAGE_ORIGIN,
    LINEAR_ORIGIN,
    SURFACE_ORIGIN,
    Problem,
    Proposal,
)
from fewterms._posterior.reference import Reference
from fewterms._posterior.scorer import Scorer
from fewterms._terms.dictionary import Dictionary, Sum
from fewterms._terms.shapes import LOGARITHM, RATIO

_LEAST_WEIGHT = 0.002  # of a member that is worth keeping

_PATIENCE = 3  # further terms that may fail to pay
_REFITTED = 8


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

        The lead must pay for its loss against the average near the rows: further out, the reference
        knows no better than a law. If anything is found, a straight line is the default shape, and
        pays only for its column. A designed experiment asks for its surface.
        """
        leads = {}
        for each in self.formulas[1:]:
            origin, is_single = each.proposal.origin, len(each.form.tree.used_columns) == 1
            lead = each.log_evidence - np.logaddexp(self._evidences[0], self._rival)
            lead -= (each.constants - 2) * self._precision  # A law has few, as a line has.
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


def projected(posterior: Posterior, scorer: Scorer, dictionary: Dictionary) -> list[Assessment]:
    """Sums grow for as long as further terms pay for themselves."""
    likelihood, divergence = scorer.problem.likelihood, posterior.divergence
    eta, weights = divergence.eta, divergence.points.weights * divergence.weights

    def admitted(form: Form) -> list[Assessment]:
        proposal = Proposal(divergence.nearest(form), AVERAGE_ORIGIN, is_shrunken=True)
        return [tame for each in scorer.admitted([proposal]) for tame in _capped(each, scorer)]

    found = []
    for target, point_weights, is_mean in likelihood.scales_of_sums(eta, weights):
        scores = [np.inf] * _PATIENCE
        for total in dictionary.sums(target, point_weights):
            scores.append(np.inf)
            for each in admitted(
                Form(_in_users_units(total, scorer.problem.columns), is_mean=is_mean)
            ):
                scores[-1] = posterior.score(each)
                found += [each] if scores[-1] < min(scores[:-1]) else []
            if min(scores[-_PATIENCE:]) > min(scores):
                break
    rows = Observations(divergence.points.X, eta, weights / weights.mean())
    bred = [
        each for each in posterior.formulas if each.proposal.origin.is_bred and not posterior.laws
    ]
    for each in sorted(bred, key=lambda each: -round(each.log_evidence, 6))[:_REFITTED]:
        form = each.form
        if not each.is_tame and "max" in scorer.settings.operators:
            form = form.with_tree(_floored(form.tree, scorer.problem.domain))
        nearest = polish(Form(form.predictor_tree(likelihood)), rows, Gaussian(), QUICK)[0]
        found += admitted(form.with_parameters(nearest.parameters))
    return found


def _in_users_units(total: Sum, columns: Scaling) -> Tree:
    """The same terms in the same order. A column that lies far from zero keeps its origin."""
    shapes, slopes, intercept = [], total.slopes.copy(), total.intercept
    for place, shape in enumerate(total.shapes):
        scales = columns.scales[list(shape.inputs)]
        shapes.append(shape._replace(knots=tuple((np.array(shape.knots) * scales).tolist())))
        if shape.kind is LOGARITHM:
            intercept -= slopes[place] * np.log(scales[0])
        elif shape.kind is RATIO:
            slopes[place] *= scales[1] / scales[0]
        else:
            slopes[place] /= np.prod(scales**shape.kind.degree)
    return measured_from(Sum(shapes, slopes, intercept).tree(), columns.origins)


def _floored(tree: Tree, domain: Domain) -> Tree:
    """With max(x, a) for each positive column that would make it undefined near zero."""
    parts = {}
    for at in tree.used_columns.tolist():
        box = np.array([domain.X.min(axis=0), domain.X.max(axis=0)])
        low, box[0, at] = box[0, at], domain.plausible_box[0, at]
        if low >= 0 and Bounded(box, 0.0, np.inf).violation(tree):
            parts[at] = applied("max", column(at), number(_halfway_to_zero(low)))
    return substituted(tree, parts)


def _halfway_to_zero(low: float) -> float:
    """To two digits: no row reaches a floor, so the rows cannot say how to round it later."""
    return float(f"{low / 2:.2g}")


def _capped(scored: Assessment, scorer: Scorer) -> list[Assessment]:
    """With each column that would make it run away held, from a little past the rows on."""
    if not scored.runaways or not {"min", "max"} <= set(scorer.settings.operators):
        return [scored]
    X = scorer.problem.domain.X
    parts = {at: column(at) for at, _ in scored.runaways}
    for at, end in scored.runaways:
        low, high = X[:, at].min(), X[:, at].max()
        step = 10 ** np.floor(np.log10((high - low) / 2))
        cap = np.ceil(high / step + 0.5) * step if end else np.floor(low / step - 0.5) * step
        cap = cap if end or low <= 0 else max(cap, _halfway_to_zero(low))
        parts[at] = applied("min" if end else "max", parts[at], number(float(f"{cap:.12g}")))
    form = scored.form.with_tree(substituted(scored.form.tree, parts))
    return scorer.admitted([scored.proposal._replace(form=form)])
