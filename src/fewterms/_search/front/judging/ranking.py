"""The list that the user sees: the best candidates in their final form, the winner first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.rewriting import without_logarithms
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form
from fewterms._model.observations import Observations
from fewterms._model.odds import TIED
from fewterms._search.front.judging.additive import settled_models
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.criteria import CRITERIA, evidence, structural_risk
from fewterms._search.front.judging.final_form import finalised
from fewterms._search.front.judging.finishing import Judge
from fewterms._search.front.judging.floors import floored
from fewterms._search.front.judging.obedience import obedient_sums
from fewterms._search.front.judging.posterior import Posterior
from fewterms._search.front.judging.projection import projections
from fewterms._search.front.judging.terms import Dictionary
from fewterms._search.front.problem import Problem
from fewterms._search.front.proposal import AVERAGE_ORIGIN, Proposal
from fewterms._search.front.scaling import UNSCALED

_LISTED = 10
_TIED_STANDARD_ERRORS = 2.0


class Ranking(NamedTuple):
    candidates: list[Candidate]
    average: Average


def rank(formulas: list[Assessment], judge: Judge, data: Observations, *, shrink: bool) -> Ranking:
    """`formulas` begin with the constant. `data` has every row at its full weight."""
    problem, dictionary = judge.problem, judge.dictionary if shrink else None
    criterion = CRITERIA[judge.settings.criterion]
    scores = _eligible_only(formulas, criterion(formulas, problem.data.count))
    for place in (listed := _listed(formulas, scores)):
        formulas[place] = finalised(formulas[place], judge, is_leading=place == listed[0])
    members = [each for each in formulas if each.is_eligible]
    additive = settled_models(problem, dictionary, evidence.TEMPERATURE) if dictionary else []
    demands = judge.settings.demands
    posterior = Posterior(problem, members, obedient_sums(additive, problem, demands))
    if criterion is evidence.scores:
        formulas = [formulas[place] for place in listed]
        formulas += _projected(posterior, judge, dictionary) if dictionary else []
        scores = _eligible_only(formulas, np.array([posterior.score(each) for each in formulas]))
        if (best := int(scores.round(6).argmin())) and formulas[best].proposal.origin.is_bred:
            formulas[best] = finalised(before := formulas[best], judge, is_leading=True)
            members = [formulas[best] if each is before else each for each in members]
    else:
        scores = _eligible_only(formulas, criterion(formulas, problem.data.count))
    listed = _listed(formulas, scores)
    formulas, scores = [formulas[place] for place in listed], scores[listed]
    ties = _ties(formulas, scores, problem)
    # A guess that ties with the winner is the winner: it was made before the data were seen.
    guess = next((at for at, each in enumerate(formulas) if each.proposal.guess and ties[at]), 0)
    scores[guess] = scores[0]
    factors = structural_risk.bound_factors(formulas, problem.data.count)
    weights = dict(zip(members, posterior.weights.tolist(), strict=False))
    candidates = [
        Candidate.of(
            FittedModel.at(formulas[at].form, data, problem.likelihood),
            data,
            problem.domain.typical_points,
            origin=formulas[at].proposal.origin.name,
            guess=formulas[at].proposal.guess,
            objection=formulas[at].objection,
            is_shrunken=formulas[at].proposal.is_shrunken,
            has_pole=formulas[at].has_pole,
            h=formulas[at].h,
            bound=np.nan,
            score=float(scores[at]),
            weight=weights.get(formulas[at], 0.0),
            tied=ties[at],
        ).bounded_by(factors[at])
        for at in sorted(range(len(formulas)), key=lambda at: at != guess)
    ]
    average = posterior.average()
    return Ranking(
        candidates, demands.confined(average, problem.likelihood) if demands else average
    )


def _projected(posterior: Posterior, judge: Judge, dictionary: Dictionary) -> list[Assessment]:
    """Sums that follow the average, for as long as each further term pays for itself."""
    likelihood, eta, found = judge.problem.likelihood, posterior.eta, []
    weights = judge.problem.data.weights[judge.problem.domain.nearest_rows] * posterior.precisions
    targets = [(eta, weights, False)]
    if likelihood.breeds_means:
        means = likelihood.mean(eta)
        targets.append((means, weights * (np.nanmin(means) / means) ** 2, True))
    for target, point_weights, is_mean in targets:
        scores = [np.inf, np.inf]
        for tree in projections(dictionary, target, point_weights):
            form = Form(judge.in_users_units(tree, UNSCALED), is_mean=is_mean)
            form = posterior.reference.nearest(form) if posterior.reference else form
            form = _with_powers(form, judge) if likelihood.breeds_means else form
            if "max" in judge.settings.operators and likelihood.has_scale:
                form = form.with_tree(floored(form.tree, judge.problem.domain))
            for each in judge.admitted([Proposal(form, AVERAGE_ORIGIN, is_shrunken=True)]):
                scores.append(posterior.score(each))
                found += [each] * (scores[-1] < min(scores[:-1]))
            if min(scores[-2:]) > min(scores):
                break
    return found


def _with_powers(form: Form, judge: Judge) -> Form:
    """exp(a*log(x) + b) as c*x**a, where that is no longer."""
    tree = form.mean_tree(judge.problem.likelihood)
    if "pow" not in judge.settings.operators:
        return form
    powers = without_logarithms(tree, judge.settings.operators)
    return Form(powers, is_mean=True) if powers.size < tree.size else form


def _eligible_only(formulas: Sequence[Assessment], scores: Floats) -> Floats:
    return np.where([each.is_eligible for each in formulas], scores, np.inf)


def _listed(formulas: Sequence[Assessment], scores: Floats) -> list[int]:
    """The best few, the trade-off between size and error, and all that the search did not breed."""
    order = np.argsort(scores.round(6), kind="stable").tolist()
    kept, least = set(order[:_LISTED]), np.inf
    for at in sorted(order, key=lambda at: (formulas[at].form.tree.size, formulas[at].loss)):
        if formulas[at].loss < least or not formulas[at].proposal.origin.is_bred:
            kept.add(at)
        least = min(least, formulas[at].loss)
    return [place for place in order if place in kept]


def _ties(formulas: Sequence[Assessment], scores: Floats, problem: Problem) -> list[bool]:
    """Whether the data cannot tell each from the first. Nothing ties with "nothing found"."""
    if formulas[0].is_constant:
        return [each is formulas[0] for each in formulas]
    winners = _deviances(formulas[0], formulas[0])
    return [
        bool(score - scores[0] < TIED and not each.is_constant)
        or (each.is_eligible and _fit_alike(_deviances(each, formulas[0]), winners, problem))
        for each, score in zip(formulas, scores, strict=True)
    ]


def _deviances(formula: Assessment, winner: Assessment) -> Floats:
    data, rows = winner.problem.data, len(winner.problem.anchor)
    return winner.problem.likelihood.fitted_to(winner.eta[:rows], data).deviances(
        formula.eta[:rows], data
    )


def _fit_alike(deviances: Floats, winners: Floats, problem: Problem) -> bool:
    """A paired test: whether the two losses differ by less than the rows' own scatter explains."""
    weights = problem.data.weights / problem.data.count
    gaps = weights * (deviances - winners)
    spread = np.sqrt(np.var(gaps) * len(gaps) ** 2 / problem.data.count)
    # One row that carries the whole gap would pass that test, however large the gap.
    limit = min(_TIED_STANDARD_ERRORS * spread, weights @ deviances, weights @ winners)
    return bool(abs(gaps.sum()) <= limit + 1 / problem.data.count)
