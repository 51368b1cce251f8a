"""The list that the user sees: the best candidates in their final form, the winner first."""

import numpy as np

from fewterms._arrays import Floats
from fewterms._expression.evaluation import evaluate
from fewterms._expression.simplify import expand
from fewterms._model.candidate import Candidate
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import THOROUGH, Effort, polish
from fewterms._model.form import Form
from fewterms._model.rounding import rounded
from fewterms._search.front.judging.assessment import Assessment, assess
from fewterms._search.front.judging.criteria import structural_risk
from fewterms._search.front.judging.finishing import Judge
from fewterms._search.front.judging.snapping import round_values, snap, unit_free_values
from fewterms._search.front.problem import Problem

_LISTED = 10
_TIED_STANDARD_ERRORS = 2.0
_TIED_NATS = 2.0
_FOR_OTHERS = Effort(10, 1e-8)
_EXACT_DIGITS = 1e-13


def rank(assessments: list[Assessment], judge: Judge) -> list[Candidate]:
    problem, assessments = judge.problem, list(assessments)
    listed = _listed(assessments, _scores(assessments, judge))
    for place in listed:
        effort = THOROUGH if place == listed[0] else _FOR_OTHERS
        assessments[place] = _finalised(assessments[place], judge, effort)
    scores = _scores(assessments, judge)
    bounds = structural_risk.bounds(assessments, problem.data.count) * problem.scale
    listed.sort(key=lambda place: scores[place].round(6))
    winners = _squared_misses(assessments[listed[0]].form, problem)
    candidates = []
    for place in listed:
        judged = assessments[place]
        is_tied = scores[place] - scores[listed[0]] < _TIED_NATS or (
            judged.is_eligible
            and _fit_alike(_squared_misses(judged.form, problem), winners, problem)
        )
        candidate = Candidate.of(
            FittedModel.at(judged.form, problem.data, problem.likelihood),
            problem.data,
            problem.typical_points,
            origin=judged.proposal.origin.name,
            guess=judged.proposal.guess,
            objection=judged.objection,
            h=judged.h,
            bound=float(bounds[place]),
            score=float(scores[place]),
            tied=bool(is_tied),
        )
        candidates.append(candidate)
    return candidates


def _scores(assessments: list[Assessment], judge: Judge) -> Floats:
    scores = judge.criterion(assessments, judge.problem.data.count)
    return np.where([each.is_eligible for each in assessments], scores, np.inf)


def _listed(assessments: list[Assessment], scores: Floats) -> list[int]:
    """The best few, the trade-off between size and error, and all that the search did not breed."""
    order = np.argsort(scores.round(6), kind="stable").tolist()
    kept, least = set(order[:_LISTED]), np.inf
    for at in sorted(order, key=lambda at: (assessments[at].form.tree.size, assessments[at].loss)):
        if assessments[at].loss < least or not assessments[at].proposal.origin.is_bred:
            kept.add(at)
        least = min(least, assessments[at].loss)
    return [place for place in order if place in kept]


def _squared_misses(form: Form, problem: Problem) -> Floats:
    predictions = evaluate(form.mean_tree(problem.likelihood), problem.data.X)
    return (problem.likelihood.misses(predictions, problem.data.y) / problem.scale) ** 2


def _fit_alike(squares: Floats, winners: Floats, problem: Problem) -> bool:
    """A paired test: whether the two losses differ by less than the rows' own scatter explains."""
    weights = problem.data.relative_weights
    gaps = weights * (squares - winners)
    spread = np.sqrt(np.var(gaps) * len(gaps) ** 2 / problem.data.count)
    # One row that carries the whole gap would pass that test, however large the gap.
    limit = min(_TIED_STANDARD_ERRORS * spread, weights @ squares, weights @ winners)
    return bool(abs(gaps.sum()) <= limit + problem.standard.resolution**2)


def _finalised(judged: Assessment, judge: Judge, effort: Effort) -> Assessment:
    """Converged, with round coefficients snapped."""
    if judged.proposal.origin.is_given:
        return judged
    form = _final_form(judged.form, judge, effort)
    if np.array_equal(form.tree.values, judged.form.tree.values):
        return judged
    h = judged.h if np.array_equal(form.tree.codes, judged.form.tree.codes) else None
    final = assess(judged.proposal._replace(form=form), judge.problem, judge.settings, h)
    return final if final.is_eligible and form.tree.size <= judged.form.tree.size else judged


def _final_form(form: Form, judge: Judge, effort: Effort) -> Form:
    data, likelihood, operators = (
        judge.problem.data,
        judge.problem.likelihood,
        judge.settings.operators,
    )

    def is_exact(form: Form) -> bool:
        predictions = evaluate(form.mean_tree(likelihood), data.X)
        return data.mean_squared_error(predictions) <= data.resolution**2

    form, _ = polish(form, data, likelihood, effort)
    if was_exact := is_exact(form):
        # 3*(T - 290) + 870 is 3*T. With noise, the origin keeps the constants short and apart.
        flat = form.with_tree(expand(form.tree, operators))
        plain = snap(flat, data, likelihood, unit_free_values, operators)
        if plain.tree.size < form.tree.size and is_exact(plain):
            form = plain
    snapped = snap(form, data, likelihood, round_values, operators)
    if snapped is not form:
        form, _ = polish(snapped, data, likelihood, effort)
    if was_exact:
        form = rounded(form, data.X, likelihood, _EXACT_DIGITS * judge.problem.scale)
    return form
