"""From the search's trees to assessed forms in the user's units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewterms._expression.simplify import expand, simplify
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT
from fewterms._model.fitting import QUICK, polish
from fewterms._model.form import Form
from fewterms._model.likelihoods import Gaussian
from fewterms._progress import Clock
from fewterms._search.front.breeding.seeds import linear_skeletons
from fewterms._search.front.breeding.skeletons import written_out
from fewterms._search.front.grammar import skeleton_operators
from fewterms._search.front.judging.assessment import Assessment, assess
from fewterms._search.front.judging.criteria import Criterion
from fewterms._search.front.judging.snapping import snap, unit_free_values
from fewterms._search.front.problem import Problem
from fewterms._search.front.proposal import (
    CONSTANT_ORIGIN,
    LINEAR_ORIGIN,
    SEARCH_ORIGIN,
    Origin,
    Proposal,
)
from fewterms._search.front.scaling import from_origins, to_users_scales
from fewterms._search.front.settings import SearchSettings

_JUDGED_ROWS = 4096
_FINISHED_ON_ALL_ROWS = 8
_FINISHED_IN_A_HURRY = 5
_SNAPPED = 6
_SAME_LOSS = 3e-4


@dataclass(frozen=True)
class Judge:
    problem: Problem
    settings: SearchSettings
    criterion: Criterion

    def finish(
        self, trees: Sequence[Tree], guesses: Sequence[Proposal], clock: Clock
    ) -> list[Assessment]:
        """The constant, the best linear model, the guesses and the search's trees, each once."""
        few = replace(self, problem=self.problem.subsample(_JUDGED_ROWS))
        constant = few._assessed([few._constant()])
        linear = [each for tree in few._lines() for each in few._converted(tree, LINEAR_ORIGIN)]
        linear = [linear[place] for place in few._best(constant, linear, 1)]
        found = few._bred(trees, constant, clock)
        if few.problem is self.problem:
            return _distinct(constant + self._assessed(guesses) + linear + found)
        found = _distinct(found)
        kept = linear + [found[at] for at in few._best(constant, found, _FINISHED_ON_ALL_ROWS)]
        refitted = [self._refitted(each.proposal) for each in kept]
        return _distinct(self._assessed([self._constant(), *guesses, *refitted]))

    def _bred(
        self, trees: Sequence[Tree], constant: list[Assessment], clock: Clock
    ) -> list[Assessment]:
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
            for place in self._best(constant, found, _SNAPPED):
                tidy = self._tidied(sources[place])
                if tidy is not sources[place]:
                    found[place] = (self._converted(tidy, SEARCH_ORIGIN) or [found[place]])[0]
        return found

    def _assessed(self, proposals: Iterable[Proposal]) -> list[Assessment]:
        """Without those that overflow, as a high power can in the user's units."""
        finite = (each for each in proposals if np.isfinite(each.form.tree.values).all())
        assessed = (assess(each, self.problem, self.settings) for each in finite)
        return [each for each in assessed if each.is_eligible or each.proposal.origin.is_given]

    def _best(self, constant: list[Assessment], rivals: list[Assessment], count: int) -> list[int]:
        scores = self.criterion(constant + rivals, self.problem.data.count)[1:]
        return np.argsort(scores.round(6), kind="stable")[:count].tolist()

    def _constant(self) -> Proposal:
        likelihood = self.problem.likelihood
        mean = likelihood.mean(np.array([likelihood.constant(self.problem.data)]))[0]
        return Proposal(Form(Tree.of([(CONSTANT, mean)]), is_mean=True), CONSTANT_ORIGIN)

    def _lines(self) -> list[Tree]:
        if "add" not in skeleton_operators(self.settings.operators):
            return []
        order, terms = self.problem.order, max(1, self.problem.most_constants - 1)
        skeletons = linear_skeletons(self.problem.standard.with_columns(order), terms)
        return [written_out(each).with_columns(order) for each in skeletons]

    def _polished(self, tree: Tree) -> Tree:
        """In standard units, where the fit is well conditioned."""
        positive = np.flatnonzero(self.problem.boxes[0, 0] >= 0).tolist()
        simple = simplify(tree, self.settings.operators, positive)
        return polish(Form(simple), self.problem.standard, Gaussian(), QUICK)[0].tree

    def _tidied(self, tree: Tree) -> Tree:
        """With zeros and exponents snapped, and multiplied out if that is shorter."""
        operators = self.settings.operators
        tree = snap(Form(tree), self.problem.standard, Gaussian(), unit_free_values, operators).tree
        flat = expand(tree, operators)
        is_simpler = flat.size < tree.size and len(flat.constant_nodes) <= len(tree.constant_nodes)
        return flat if is_simpler else tree

    def _converted(self, tree: Tree, origin: Origin) -> list[Assessment]:
        """From standard units and least squares to the user's units and the likelihood."""
        columns, target = self.problem.columns, self.problem.target
        scaled = simplify(to_users_scales(tree, columns, target), self.settings.operators)
        proposal = Proposal(
            Form(from_origins(scaled, columns), is_mean=self.problem.likelihood.breeds_means),
            origin,
        )
        if not self.problem.likelihood.is_least_squares(self.problem.data):
            proposal = self._refitted(proposal)
        return self._assessed([proposal]) if len(scaled.used_columns) else []

    def _refitted(self, proposal: Proposal) -> Proposal:
        form, _ = polish(proposal.form, self.problem.data, self.problem.likelihood, QUICK)
        return proposal._replace(form=form)


def _distinct(assessments: list[Assessment]) -> list[Assessment]:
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
    if not first.is_eligible or abs(first.loss - second.loss) > _SAME_LOSS * first.loss:
        return False
    return bool(np.mean((first.nearby - second.nearby) ** 2) < 10 * _SAME_LOSS * first.loss)


def _bulk(assessment: Assessment) -> tuple[int, float]:
    return len(assessment.form.tree.constant_nodes), round(assessment.code_length, 6)
