"""From proposed trees to assessed forms in the user's units, repaired to obey constraints."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewterms._expression.simplify import expand, simplify
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT
from fewterms._model.constraints.shape import ShapeConstraints, cut_off, repair
from fewterms._model.fitting import QUICK, Effort, minimise, polish
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Gaussian
from fewterms._model.origins import measured_from
from fewterms._model.separation import spread_prior
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.criteria import CRITERIA
from fewterms._posterior.domain import Scaling, coarsen, to_users_scales
from fewterms._posterior.prior import skeleton_operators, without_aliases
from fewterms._posterior.problem import (
    CONSTANT_ORIGIN,
    SEARCH_ORIGIN,
    Origin,
    Problem,
    Proposal,
    SearchSettings,
)
from fewterms._posterior.snapping import snap, unit_free_values
from fewterms._running.progress import Clock
from fewterms._terms.dictionary import Dictionary

_FINISHED_IN_A_HURRY = 5
_SNAPPED = 4
_SAME_LOSS = 3e-4


@dataclass(frozen=True)
class Scorer:
    problem: Problem
    settings: SearchSettings

    @cached_property
    def dictionary(self) -> Dictionary | None:
        """The terms of sums at the domain's points, if there can be any."""
        operators, domain = skeleton_operators(self.settings.operators), self.problem.domain
        if "add" not in operators or not self.problem.n_columns:
            return None
        points = coarsen(domain.columns.standard(domain.points))
        return Dictionary(points, len(domain.X), domain.order, operators)

    def bred(self, trees: Sequence[Tree], clock: Clock, *, tidy: bool = True) -> list[Assessment]:
        """The search's trees, each once, best first."""
        found: list[Assessment] = []
        sources: list[Tree] = []
        with clock.interruptible():
            for tree in trees:
                if len(found) >= _FINISHED_IN_A_HURRY and clock.must_stop():
                    break
                polished = self._polished(tree)
                for assessment in self.converted(polished, SEARCH_ORIGIN):
                    sources.append(polished)
                    found.append(assessment)
            for place in self.order(found)[: _SNAPPED * tidy]:
                tidied = self._tidied(sources[place])
                if tidied is not sources[place]:
                    found[place] = (self.converted(tidied, SEARCH_ORIGIN) or [found[place]])[0]
        found = distinct(found)
        return [found[place] for place in self.order(found)]

    def joined(self, bred: list[Assessment], trees: Sequence[Tree]) -> list[Assessment]:
        """With more predictors, which are in the user's units; each once, best first."""
        positive = np.flatnonzero(self.problem.bounded[0].box[0] >= 0).tolist()
        simple = (simplify(tree, self.settings.operators, positive) for tree in trees)
        forms = (Form.bred(tree, self.problem.likelihood) for tree in simple)
        proposals = (Proposal(each, SEARCH_ORIGIN) for each in forms if len(each.tree.used_columns))
        found = distinct(bred + self.admitted(map(self.refitted, proposals)))
        return [found[place] for place in self.order(found)]

    def constant(self) -> Assessment:
        mean = self.problem.likelihood.mean(self.problem.null_predictor[:1])[0]
        return self.assess(
            Proposal(Form(Tree.of([(CONSTANT, mean)]), is_mean=True), CONSTANT_ORIGIN)
        )

    def assess(self, proposal: Proposal) -> Assessment:
        return Assessment(proposal, self.problem, self.settings)

    def admitted(self, proposals: Iterable[Proposal]) -> list[Assessment]:
        """Those that are given or may win. A high power can overflow in the user's units."""
        finite = (self.assess(p) for p in proposals if np.isfinite(p.form.tree.values).all())
        return [
            each
            for each in map(repaired, finite)
            if each.proposal.origin.is_given or (each.is_eligible and each.code_length < np.inf)
        ]

    def refitted(self, proposal: Proposal, effort: Effort = QUICK) -> Proposal:
        """Where the noise has no fitted scale, nothing but a prior stops constants running away."""
        form, data, likelihood = proposal.form, self.problem.data, self.problem.likelihood
        is_free = proposal.origin.is_given
        prior = None if is_free else spread_prior(likelihood, self.problem.null_information)
        rows = FormOnRows(form, data.X, likelihood)
        limits = form.limits if form.bounds else None
        best = minimise(rows, form.parameters, data, likelihood, effort, prior, limits=limits)
        return proposal._replace(
            form=form.with_parameters(best.parameters), is_shrunken=prior is not None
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
        apart = measured_from(scaled, columns.origins)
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

    def converted(self, tree: Tree, origin: Origin) -> list[Assessment]:
        """From standard units and least squares to the user's units and the likelihood."""
        likelihood, tree = self.problem.likelihood, self.in_users_units(tree, self.problem.target)
        proposal = Proposal(Form.bred(tree, likelihood), origin)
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


def repaired(scored: Assessment) -> Assessment:
    """With other constants, or cut off at the target's range: whichever is the more probable."""
    problem, shape = scored.problem, scored.settings.shape
    if shape is None or not scored.is_sound or scored.is_eligible:
        return scored
    X, box, likelihood = problem.data.X, problem.bounded[0].box, problem.likelihood
    precisions = problem.data.weights * problem.precisions(scored.eta[: len(X)])
    forms = [repair(scored.form, likelihood, X, precisions, shape.constraints(box))]
    if shape.limits(box) and not scored.proposal.origin.is_given:
        form = scored.form if scored.proposal.is_shrunken else _refitted_within(scored, shape)
        monotone = repair(form, likelihood, X, precisions, shape.monotone(box))
        forms.append(monotone and _cut_off(monotone, scored, shape))
    # The cut is the user's, so it costs no evidence.
    proposal = scored.proposal._replace(code_length=scored.code_length)
    options = (replace(scored, proposal=proposal._replace(form=f)) for f in forms if f)
    return max(
        (each for each in options if each.is_eligible),
        key=lambda each: each.log_evidence,
        default=scored,
    )


def _refitted_within(scored: Assessment, shape: ShapeConstraints) -> Form:
    """With the constants that are best once it is cut off."""
    form, data, likelihood = scored.form, scored.problem.data, scored.problem.likelihood
    tree = cut_off(form.mean_tree(likelihood), shape.floor, shape.ceiling)
    fitted, _ = polish(replace(form, tree=tree, is_mean=True), data, likelihood, QUICK)
    return form.with_parameters(fitted.parameters)


def _cut_off(form: Form, scored: Assessment, shape: ShapeConstraints) -> Form | None:
    mean, box = form.mean_tree(scored.problem.likelihood), scored.problem.bounded[0].box
    broken = {each.direction: each.value for each in shape.limits(box) if each.violation(mean)}
    if not {"max" if side > 0 else "min" for side in broken} <= set(scored.settings.operators):
        return None
    tree = cut_off(mean, broken.get(1, -np.inf), broken.get(-1, np.inf))
    return replace(form, tree=tree, is_mean=True)
