"""Candidates that break the user's constraints are mended where they can be, not just dropped."""

from dataclasses import replace

import numpy as np

from fewterms._expression.building import applied, column, number, substituted
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT, NUMBER
from fewterms._model.constraints.demands import Demands, cut_off
from fewterms._model.constraints.mending import nudged
from fewterms._model.fitting import QUICK, polish
from fewterms._model.form import Form, FormOnRows
from fewterms._search.front.judging.additive import AdditiveModel
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.criteria.evidence import log_evidence
from fewterms._search.front.judging.terms import weighted_sum
from fewterms._search.front.problem import Problem

_MOST_SUMS = 5  # Each takes a proof, and the less probable add little to the average.


def mended(judged: Assessment) -> Assessment:
    """With other constants, or cut off at the target's range: whichever is the more probable."""
    problem, demands = judged.problem, judged.settings.demands
    if demands is None or not judged.is_sound or judged.is_eligible:
        return judged
    X, box, likelihood = problem.data.X, problem.bounded[0].box, problem.likelihood
    precisions = problem.data.weights * problem.precisions(judged.eta[: len(X)])
    forms = [nudged(judged.form, likelihood, X, precisions, demands.constraints(box))]
    if demands.limits(box) and not judged.proposal.origin.is_given:
        form = judged.form if judged.proposal.is_shrunken else _refitted_within(judged, demands)
        monotone = nudged(form, likelihood, X, precisions, demands.monotone(box))
        forms.append(monotone and _cut_off(monotone, judged, demands))
    # The cut is the user's, so it costs no evidence.
    proposal = judged.proposal._replace(code_length=judged.code_length)
    options = (replace(judged, proposal=proposal._replace(form=f)) for f in forms if f)
    return max((each for each in options if each.is_eligible), key=log_evidence, default=judged)


def _refitted_within(judged: Assessment, demands: Demands) -> Form:
    """With the constants that are best once it is cut off."""
    form, data, likelihood = judged.form, judged.problem.data, judged.problem.likelihood
    tree = cut_off(form.mean_tree(likelihood), demands.floor, demands.ceiling)
    fitted, _ = polish(replace(form, tree=tree, is_mean=True), data, likelihood, QUICK)
    return form.with_parameters(fitted.parameters)


def _cut_off(form: Form, judged: Assessment, demands: Demands) -> Form | None:
    mean, box = form.mean_tree(judged.problem.likelihood), judged.problem.bounded[0].box
    broken = {each.direction: each.value for each in demands.limits(box) if each.violation(mean)}
    if not {"max" if side > 0 else "min" for side in broken} <= set(judged.settings.operators):
        return None
    tree = cut_off(mean, broken.get(1, -np.inf), broken.get(-1, np.inf))
    return replace(form, tree=tree, is_mean=True)


def obedient_sums(
    models: list[AdditiveModel], problem: Problem, demands: Demands | None
) -> list[AdditiveModel]:
    """Made monotone, and cut off as the average will be. The evidence follows the change of fit."""
    if demands is None:
        return models
    kept: list[AdditiveModel] = []
    likelihood, rows = problem.likelihood, len(problem.anchor)
    points, constraints = problem.domain.points, demands.monotone(problem.bounded[0].box)
    for model in sorted(models, key=lambda each: -each.evidences.max()):
        if len(kept) == _MOST_SUMS and constraints:
            break
        precisions = problem.precisions(model.eta[:rows])[problem.domain.nearest_rows]
        form = nudged(
            _with_free_slopes(model, problem), likelihood, points, precisions, constraints
        )
        if form is None:
            continue
        eta = (
            FormOnRows(form, points, likelihood).at()[0].clip(*demands.predictor_range(likelihood))
        )
        before, after = (problem.gain(problem.loss(each[:rows])) for each in (model.eta, eta))
        intercept, slopes = form.parameters[0], form.parameters[1:]
        evidences = model.evidences + after - before
        kept.append(AdditiveModel(model.terms, slopes, intercept, eta, evidences))
    return kept


def _with_free_slopes(model: AdditiveModel, problem: Problem) -> Form:
    """In the user's units. Its parameters are the intercept and the slopes."""
    terms = [
        term._replace(nodes=[(NUMBER if code == CONSTANT else code, v) for code, v in term.nodes])
        for term in model.terms
    ]
    scaling = zip(problem.columns.origins.tolist(), problem.columns.scales.tolist(), strict=True)
    standard: list[Tree] = [
        applied("mul", applied("sub", column(at), number(origin)), number(1 / scale))
        for at, (origin, scale) in enumerate(scaling)
    ]
    return Form(substituted(weighted_sum(terms, model.slopes, model.intercept), standard))
