"""From the search's trees to assessed forms in the user's units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewterms._expression.simplify import expand, simplify
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT
from fewterms._model.fitting import QUICK, Effort, minimise, polish
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Gaussian
from fewterms._model.priors import SpreadPrior
from fewterms._running.progress import Clock
from fewterms._search.front.breeding.seeds import linear_skeletons
from fewterms._search.front.breeding.skeletons import written_out
from fewterms._search.front.grammar import skeleton_operators
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.criteria import CRITERIA
from fewterms._search.front.judging.obedience import mended
from fewterms._search.front.judging.oscillation import without_aliases
from fewterms._search.front.judging.snapping import snap, unit_free_values
from fewterms._search.front.judging.terms import Dictionary
from fewterms._search.front.problem import Problem
from fewterms._search.front.proposal import (
    CONSTANT_ORIGIN,
    LINEAR_ORIGIN,
    SEARCH_ORIGIN,
    Origin,
    Proposal,
)
from fewterms._search.front.scaling import Scaling, from_origins, to_users_scales
from fewterms._search.front.settings import SearchSettings

_FINISHED_IN_A_HURRY = 5
_SNAPPED = 6
_SAME_LOSS = 3e-4


@dataclass(frozen=True)
class Judge:
    problem: Problem
    settings: SearchSettings

    @cached_property
    def dictionary(self) -> Dictionary | None:
        """The terms of additive formulas, if there can be any."""
        operators = skeleton_operators(self.settings.operators)
        has_sums = "add" in operators and self.problem.n_columns > 0
        return Dictionary(self.problem.domain, operators) if has_sums else None

    def bred(self, trees: Sequence[Tree], clock: Clock, *, tidy: bool = True) -> list[Assessment]:
        """The search's trees, each once, best first."""
        found: list[Assessment] = []
        sources: list[Tree] = []
        with clock.interruptible():
            for tree in trees:
                if len(found) >= _FINISHED_IN_A_HURRY and clock.must_stop():
                    break
                polished = self._polished(tree)
                for assessment in self._converted(polished, SEARCH_ORIGIN):
                    sources.append(polished)
                    found.append(assessment)
            for place in self.order(found)[: _SNAPPED * tidy]:
                tidied = self._tidied(sources[place])
                if tidied is not sources[place]:
                    found[place] = (self._converted(tidied, SEARCH_ORIGIN) or [found[place]])[0]
        found = distinct(found)
        return [found[place] for place in self.order(found)]

    def joined(self, bred: list[Assessment], trees: Sequence[Tree]) -> list[Assessment]:
        """With more predictors, which are in the user's units; each once, best first."""
        positive = np.flatnonzero(self.problem.bounded[0].box[0] >= 0).tolist()
        simple = (simplify(tree, self.settings.operators, positive) for tree in trees)
        forms = (Form(tree, is_mean=self.problem.likelihood.breeds_means) for tree in simple)
        proposals = (Proposal(each, SEARCH_ORIGIN) for each in forms if len(each.tree.used_columns))
        found = distinct(bred + self.admitted(map(self.refitted, proposals)))
        return [found[place] for place in self.order(found)]

    def constant(self) -> Assessment:
        mean = self.problem.likelihood.mean(self.problem.null_predictor[:1])[0]
        return self.assess(
            Proposal(Form(Tree.of([(CONSTANT, mean)]), is_mean=True), CONSTANT_ORIGIN)
        )

    def line(self) -> list[Assessment]:
        """The best of forward selection's linear models, if there is one."""
        if self.dictionary is None:
            return []
        order, terms = self.problem.order, max(1, self.problem.most_constants - 1)
        skeletons = linear_skeletons(self.problem.standard.with_columns(order), terms)
        trees = (written_out(each).with_columns(order) for each in skeletons)
        lines = [each for tree in trees for each in self._converted(tree, LINEAR_ORIGIN)]
        return [lines[place] for place in self.order(lines)[:1]]

    def assess(self, proposal: Proposal) -> Assessment:
        return Assessment(proposal, self.problem, self.settings)

    def admitted(self, proposals: Iterable[Proposal]) -> list[Assessment]:
        """Those that are given or may win. A high power can overflow in the user's units."""
        finite = (self.assess(p) for p in proposals if np.isfinite(p.form.tree.values).all())
        return [
            each
            for each in map(mended, finite)
            if each.proposal.origin.is_given or (each.is_eligible and each.code_length < np.inf)
        ]

    def refitted(self, proposal: Proposal, effort: Effort = QUICK) -> Proposal:
        """Where the noise has no fitted scale, nothing but a prior stops constants running away."""
        form, data, likelihood = proposal.form, self.problem.data, self.problem.likelihood
        is_free = likelihood.has_scale or proposal.origin.is_given
        prior = None if is_free else SpreadPrior(self.problem.null_information)
        rows = FormOnRows(form, data.X, likelihood)
        limits = form.limits if form.bounds else None
        best = minimise(rows, form.parameters, data, likelihood, effort, prior, limits=limits)
        return proposal._replace(
            form=form.with_parameters(best.parameters), is_shrunken=not is_free
        )

    def order(self, rivals: Sequence[Assessment]) -> list[int]:
        scores = CRITERIA[self.settings.criterion](rivals, self.problem.data.count)
        return np.argsort(scores.round(6), kind="stable").tolist()

    def in_users_units(self, tree: Tree, target: Scaling) -> Tree:
        columns, operators = self.problem.columns, self.settings.operators
        scaled = simplify(to_users_scales(tree, columns, target), operators)
        if not columns.origins[scaled.used_columns].any():
            return scaled
        # Simplified again, so that (x - 4855) - 5.2 is x - 4860.2.
        apart = from_origins(scaled, columns)
        return min(apart, simplify(apart, operators), key=lambda each: each.size)

    def _polished(self, tree: Tree) -> Tree:
        """In standard units, where the fit is well conditioned."""
        rows, positive = self.problem.standard, np.flatnonzero(self.problem.boxes[0, 0] >= 0)
        simple = simplify(without_aliases(tree, rows.X), self.settings.operators, positive.tolist())
        return polish(Form(simple), rows, Gaussian(), QUICK)[0].tree

    def _tidied(self, tree: Tree) -> Tree:
        """With zeros and exponents snapped, and multiplied out if that is shorter."""
        operators = self.settings.operators
        tree = snap(Form(tree), self.problem.standard, Gaussian(), unit_free_values, operators).tree
        flat = expand(tree, operators)
        is_simpler = flat.size < tree.size and len(flat.constant_nodes) <= len(tree.constant_nodes)
        return flat if is_simpler else tree

    def _converted(self, tree: Tree, origin: Origin) -> list[Assessment]:
        """From standard units and least squares to the user's units and the likelihood."""
        likelihood, tree = self.problem.likelihood, self.in_users_units(tree, self.problem.target)
        proposal = Proposal(Form(tree, is_mean=likelihood.breeds_means), origin)
        if not likelihood.is_least_squares(self.problem.data):
            proposal = self.refitted(proposal)
        return self.admitted([proposal]) if len(tree.used_columns) else []


def distinct(assessments: Iterable[Assessment]) -> list[Assessment]:
    """Of those that are one function, any that was not bred, or else the simplest."""
    kept: list[Assessment] = []
    for new in assessments:
        place = next((place for place, old in enumerate(kept) if _are_twins(old, new)), None)
        if place is None or not new.proposal.origin.is_bred:
            kept.append(new)
        elif _bulk(new) < _bulk(kept[place]):
            if kept[place].proposal.origin.is_bred:
                kept[place] = new
            elif new.constants < kept[place].constants:
                kept.append(new)
    return kept


def _are_twins(first: Assessment, second: Assessment) -> bool:
    if abs(first.loss - second.loss) > _SAME_LOSS * first.loss or not first.is_eligible:
        return False
    gap = np.mean((first.eta - second.eta) ** 2) * first.problem.null_information
    return bool(gap < 10 * _SAME_LOSS * first.loss)


def _bulk(assessment: Assessment) -> tuple[int, float]:
    return len(assessment.form.tree.constant_nodes), round(assessment.code_length, 6)
