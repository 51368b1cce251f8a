"""Settling how the rows scatter: the likelihood, and how much each row counts as evidence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._expression.values import numpy_values
from fewterms._model.form import Form
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import independent_share, pearson_residuals
from fewterms._model.robust import design_effect
from fewterms._model.standards import DECISIVE
from fewterms._posterior.domain import Domain
from fewterms._posterior.problem import Problem, Proposal, SearchSettings
from fewterms._posterior.reference import references
from fewterms._posterior.scorer import Scorer, is_exact

SCORED_ROWS = 4096


class _Standing(NamedTuple):
    evidence: float  # of the data under this likelihood, with any of the models
    problem: Problem  # anchored at its best model
    is_something: bool  # whether that model beats the constant


class FamilyContest:
    """Likelihoods that contend for one table. Each is anchored at the best model so far."""

    def __init__(
        self,
        data: Observations,
        likelihoods: Sequence[Likelihood],
        domain: Domain,
        n_columns: int,
        settings: SearchSettings,
    ) -> None:
        self._data, self._settings = data, settings
        flat = (Problem.flat(data, each, domain) for each in likelihoods)
        self._problems = [replace(each, n_columns=n_columns) for each in flat]
        self._lines: list[_Standing] = []

    def winner(self, proposals: Sequence[Proposal] = ()) -> Problem:
        """The problem of the likelihood under which a line, or one of these, is most probable."""
        self._lines = self._lines or [self._with_lines(each) for each in self._problems]
        standings = [self._with_formulas(each, proposals) for each in self._lines]
        evidences = np.nan_to_num([each.evidence for each in standings], nan=-np.inf)
        fitted = (
            each.problem.likelihood.fitted_to(each.problem.anchor, self._data)
            for each in standings[1:]
        )
        evidences[1:][[each.is_strained for each in fitted]] = -np.inf
        # The first is the plainest, and another changes what the formula means. Groups whose slopes
        # differ overstate the evidence for that as they do any other.
        plain = standings[0].problem
        evidences[0] += DECISIVE * design_effect(plain.anchor, plain.likelihood, plain.data)
        best = standings[int(evidences.round(6).argmax())]
        # Only a model that holds up among discounted rows may show that they are no near-copies.
        if proposals and not best.is_something:
            best = self._lines[standings.index(best)]
        return self._discounted(best.problem)

    def pilots(self) -> list[Problem]:
        """Where to breed first: a true peak looks like wild rows until some formula has it."""
        leader = self.winner()
        plain = [self._lines[0].problem] if leader.is_outlier.any() and len(self._lines) > 1 else []
        return [leader, *plain]

    @property
    def plain(self) -> Problem:
        return self._problems[0]

    def plainest(self, problem: Problem, exact: Form) -> Problem:
        """An exact fit has no noise to tell the likelihoods apart, so the first one serves."""
        return self.plain if is_exact(exact, self.plain) else problem

    def _with_lines(self, problem: Problem) -> _Standing:
        few, evidence = problem.subsample(SCORED_ROWS), 0.0
        for line in references(few, is_straight=True):
            evidence = float(np.logaddexp(line.log_evidence, 0.0))
            problem = problem.anchored(line.smooth.at(problem.data.X))
        return _Standing(evidence - few.null_loss, problem, is_something=False)

    def _with_formulas(self, lines: _Standing, proposals: Sequence[Proposal]) -> _Standing:
        scorer = Scorer(lines.problem.subsample(SCORED_ROWS), self._settings)
        refitted = scorer.admitted(scorer.refitted(each) for each in proposals)
        if not (eligible := [each for each in refitted if each.is_eligible]):
            return lines
        best = max(eligible, key=lambda each: each.log_evidence)
        evidence = best.log_evidence - scorer.problem.null_loss
        if not evidence > lines.evidence:
            return lines
        discounted = Scorer(self._discounted(lines.problem).subsample(SCORED_ROWS), self._settings)
        eta = numpy_values(best.form.predictor_tree(scorer.problem.likelihood), self._data.X)
        holds = discounted.assess(best.proposal).log_evidence > 0
        return _Standing(evidence, lines.problem.anchored(eta), holds)

    def _discounted(self, problem: Problem) -> Problem:
        """With rows that repeat one another counted once, and the design effect allowed for."""
        data, likelihood, anchor = problem.data, problem.likelihood, problem.anchor
        residuals = pearson_residuals(likelihood.fitted_to(anchor, data).expand(anchor, data), data)
        if (share := independent_share(data, residuals)) < 1:
            problem = replace(problem, data=replace(data, weights=share * data.weights)).anchored(
                anchor
            )
        dispersion = design_effect(anchor, likelihood, problem.data)
        return problem if dispersion == 1 else replace(problem, dispersion=dispersion)
