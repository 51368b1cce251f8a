"""From proposed trees to assessed forms in the user's units: snapped, converged and repaired."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewterms._expression.simplify import expand, simplify
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER
from fewterms._model.constraints.shape import ShapeConstraints, cut_off, repair
from fewterms._model.curvature import Curvature, standard_errors
from fewterms._model.fitting import QUICK, THOROUGH, Effort, minimise, polish
from fewterms._model.form import Form, FormOnRows, rounded
from fewterms._model.likelihoods import Gaussian, Likelihood
from fewterms._model.observations import Observations
from fewterms._model.separation import spread_prior
from fewterms._model.starts import measured_from
from fewterms._posterior.assessment import CRITERIA, Assessment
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
from fewterms._running.progress import Clock
from fewterms._terms.dictionary import Dictionary

# Given the tree, a constant's node and its standard error: the values to try, simplest first.
Proposer = Callable[[Tree, int, float], Iterator[float]]

_MOST_STANDARD_ERRORS = 2.0
_MOST_TRIES = 2

# The largest standard error at which a fraction with each denominator is still a finding. A
# coefficient is round only in some units, so a chance match has to be rare.
_EXPONENT_ERRORS = {1: 0.5, 2: 0.2, 3: 0.02, 4: 0.01}
_COEFFICIENT_ERRORS = {1: 0.01, 2: 0.002, 3: 0.0005, 4: 0.0005}
_LARGEST_COEFFICIENT = 100

_FOR_OTHERS = Effort(10, 1e-8)
_EXACT_DIGITS = 1e-13
# Shrinkage that costs less log-likelihood than one standard error's move is not worth a caveat.
_NEGLIGIBLE_SHRINKAGE = 0.5

_FINISHED_IN_A_HURRY = 5
_SNAPPED = 4
_SAME_LOSS = 3e-4


def _fractions(value: float, error: float, limits: dict[int, float]) -> Iterator[float]:
    return (round(value * below) / below for below, limit in limits.items() if error <= limit)


def unit_free_values(tree: Tree, node: int, error: float) -> Iterator[float]:
    """Zero, and simple exponents: these mean the same in any units."""
    if node + 1 < tree.size and tree.codes[node + 1] == CODES["pow"]:
        yield from _fractions(tree.values[node], error, _EXPONENT_ERRORS)
    elif tree.size > 1:
        yield 0.0


def round_values(tree: Tree, node: int, error: float) -> Iterator[float]:
    if abs(tree.values[node]) <= _LARGEST_COEFFICIENT:
        yield from filter(None, _fractions(tree.values[node], error, _COEFFICIENT_ERRORS))


def snap(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    propose: Proposer,
    operators: tuple[str, ...],
) -> Form:
    """The polished form, with one constant after another fixed and the others refitted."""
    tree = form.tree
    eta, slopes = FormOnRows(form, data.X, likelihood).at()
    likelihood = likelihood.fitted_to(eta, data)
    freedom = max(data.count - slopes.shape[1], 1.0)
    root = Curvature.of(slopes, likelihood.expand(eta, data)).root
    errors = standard_errors(root) * np.sqrt(data.count / freedom)
    options = [
        (abs(value - tree.values[node]) / error, node, value)
        for node, error in zip(tree.constant_nodes.tolist(), errors, strict=True)
        for value in propose(tree, node, error)
        if abs(value - tree.values[node]) < _MOST_STANDARD_ERRORS * error
    ]
    simplest = {node: (distance, node, value) for distance, node, value in reversed(options)}
    # The likelihood ratio at which a t test would object.
    allowance = data.count / 2 * np.log1p(_MOST_STANDARD_ERRORS**2 / freedom)
    for _, node, value in sorted(simplest.values())[:_MOST_TRIES]:
        fixed = Tree(tree.codes.copy(), tree.values.copy())
        fixed.codes[node], fixed.values[node] = NUMBER, value
        snapped, loss = polish(form.with_tree(simplify(fixed, operators)), data, likelihood, QUICK)
        has_fewer = len(snapped.tree.constant_nodes) < len(tree.constant_nodes)
        if has_fewer and loss <= likelihood.loss(eta, data) + allowance:
            return snap(snapped, data, likelihood, propose, operators)
    return form


def finalised(scored: Assessment, *, is_leading: bool) -> Assessment:
    """A given formula stays as it was written."""
    origin = scored.proposal.origin
    if origin.is_given or origin.is_final:
        return scored
    form, problem, operators = scored.form, scored.problem, scored.settings.operators
    if is_leading:
        form = snap(form, problem.data, problem.likelihood, unit_free_values, operators)
    form = _final_form(form, scored, THOROUGH if is_leading else _FOR_OTHERS)
    if (
        np.array_equal(form.tree.values, scored.form.tree.values)
        and not scored.proposal.is_shrunken
    ):
        return scored
    final = replace(scored, proposal=scored.proposal._replace(form=form, is_shrunken=False))
    if scored.proposal.is_shrunken:
        # Under separation a constant runs off for next to no gain.
        moves = (final.eta - scored.eta)[: len(problem.anchor)] ** 2 * problem.null_information
        if not max(final.gain - scored.gain, moves.max()) < _NEGLIGIBLE_SHRINKAGE:
            return scored
    return final if final.is_eligible and form.tree.size <= scored.form.tree.size else scored


def is_exact(form: Form, problem: Problem) -> bool:
    data, likelihood = problem.data, problem.likelihood
    if not likelihood.admits_exact_laws(data):
        return False
    predictions = numpy_values(form.mean_tree(likelihood), data.X)
    return problem.working.mean_square(data.y - predictions) <= data.resolution**2


def _round_values(form: Form, scored: Assessment) -> Proposer:
    """A constant that is known to carry a unit stays a constant, so that the unit is printed."""
    if (units := scored.settings.units) is None:
        return round_values

    def propose(tree: Tree, node: int, error: float) -> Iterator[float]:
        formula = form.with_tree(tree).mean_tree(scored.problem.likelihood)
        if formula.constant_nodes[tree.constant_nodes == node][0] not in units.carriers(formula):
            yield from round_values(tree, node, error)

    return propose


def _final_form(form: Form, scored: Assessment, effort: Effort) -> Form:
    problem, operators = scored.problem, scored.settings.operators
    data, likelihood = problem.data, problem.likelihood
    form, _ = polish(form, data, likelihood, effort)
    if was_exact := is_exact(form, problem):
        # 3*(T - 290) + 870 is 3*T. With noise, the origin keeps the constants short and apart.
        flat = form.with_tree(expand(form.tree, operators))
        plain = snap(flat, data, likelihood, unit_free_values, operators)
        if plain.tree.size < form.tree.size and is_exact(plain, problem):
            form = plain
    snapped = snap(form, data, likelihood, _round_values(form, scored), operators)
    if snapped is not form:
        form, _ = polish(snapped, data, likelihood, effort)
    return exact_digits(form, problem) if was_exact else form


def exact_digits(form: Form, problem: Problem) -> Form:
    """An exact fit without the digits that are only rounding: 2, not 2.0000000000000013."""
    tolerance = _EXACT_DIGITS * problem.null_information**-0.5
    return rounded(form, form.linearised(problem.data.X, problem.likelihood)[1], tolerance)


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
            if each.proposal.origin.is_given or each.is_eligible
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
