"""The list that the user sees: the best candidates in their final form, the winner first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.rewriting import without_logarithms
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.trees.operators import CODES, NUMBER, VARIABLE
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate
from fewterms._model.evidence import TIED
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form
from fewterms._model.observations import Observations
from fewterms._posterior.additive import settled_models
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.criteria import CRITERIA, TEMPERATURE, bound_factors, by_evidence
from fewterms._posterior.domain import UNSCALED, Domain
from fewterms._posterior.posterior import Posterior
from fewterms._posterior.problem import AVERAGE_ORIGIN, Problem, Proposal
from fewterms._posterior.scorer import Scorer, constrained_sums
from fewterms._posterior.snapping import finalised
from fewterms._terms.dictionary import Dictionary

_LISTED = 10
_TIED_STANDARD_ERRORS = 2.0


class Ranking(NamedTuple):
    candidates: list[Candidate]
    average: Average


def rank(
    formulas: list[Assessment], scorer: Scorer, data: Observations, *, shrink: bool
) -> Ranking:
    """`formulas` begin with the constant. `data` has every row at its full weight."""
    problem, dictionary = scorer.problem, scorer.dictionary if shrink else None
    criterion = CRITERIA[scorer.settings.criterion]
    scores = _eligible_only(formulas, criterion(formulas, problem.data.count))
    for place in (listed := _listed(formulas, scores)):
        formulas[place] = finalised(formulas[place], is_leading=place == listed[0])
    members = [each for each in formulas if each.is_eligible]
    additive = settled_models(problem, dictionary, TEMPERATURE) if dictionary else []
    shape = scorer.settings.shape
    posterior = Posterior(problem, members, constrained_sums(additive, problem, shape))
    if criterion is by_evidence:
        formulas = [formulas[place] for place in listed]
        formulas += _projected(posterior, scorer, dictionary) if dictionary else []
        scores = _eligible_only(formulas, np.array([posterior.score(each) for each in formulas]))
        if (best := int(scores.round(6).argmin())) and formulas[best].proposal.origin.is_bred:
            formulas[best] = finalised(before := formulas[best], is_leading=True)
            members = [formulas[best] if each is before else each for each in members]
    else:
        scores = _eligible_only(formulas, criterion(formulas, problem.data.count))
    listed = _listed(formulas, scores)
    formulas, scores = [formulas[place] for place in listed], scores[listed]
    ties = _ties(formulas, scores, problem)
    # A guess that ties with the winner is the winner: it was made before the data were seen.
    guess = next((at for at, each in enumerate(formulas) if each.proposal.guess and ties[at]), 0)
    scores[guess] = scores[0]
    factors = bound_factors(formulas, problem.data.count)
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
    return Ranking(candidates, shape.confined(average, problem.likelihood) if shape else average)


def _projected(posterior: Posterior, scorer: Scorer, dictionary: Dictionary) -> list[Assessment]:
    """Sums that follow the average, for as long as each further term pays for itself."""
    likelihood, eta, found = scorer.problem.likelihood, posterior.eta, []
    weights = scorer.problem.data.weights[scorer.problem.domain.nearest_rows] * posterior.precisions
    targets = [(eta, weights, False)]
    if likelihood.breeds_means:
        means = likelihood.mean(eta)
        targets.append((means, weights * (np.nanmin(means) / means) ** 2, True))
    for target, point_weights, is_mean in targets:
        scores = [np.inf, np.inf]
        for tree in dictionary.projections(target, point_weights):
            form = Form(scorer.in_users_units(tree, UNSCALED), is_mean=is_mean)
            form = posterior.reference.nearest(form) if posterior.reference else form
            form = _with_powers(form, scorer) if likelihood.breeds_means else form
            if "max" in scorer.settings.operators and likelihood.has_scale:
                form = form.with_tree(floored(form.tree, scorer.problem.domain))
            for each in scorer.admitted([Proposal(form, AVERAGE_ORIGIN, is_shrunken=True)]):
                scores.append(posterior.score(each))
                found += [each] * (scores[-1] < min(scores[:-1]))
            if min(scores[-2:]) > min(scores):
                break
    return found


def _with_powers(form: Form, scorer: Scorer) -> Form:
    """exp(a*log(x) + b) as c*x**a, where that is no longer."""
    tree = form.mean_tree(scorer.problem.likelihood)
    if "pow" not in scorer.settings.operators:
        return form
    powers = without_logarithms(tree, scorer.settings.operators)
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


def floored(tree: Tree, domain: Domain) -> Tree:
    """With max(x, a) for such an x under a logarithm or a negative power. No row lies below a."""
    codes, values = tree.codes.tolist(), tree.values.tolist()
    nodes: list[Node] = []
    for at, code in enumerate(codes):
        nodes.append((code, values[at]))
        if code < VARIABLE or not domain.is_near_zero[code - VARIABLE]:
            continue
        is_inverse = codes[at + 2 : at + 3] == [CODES["pow"]] and values[at + 1] < 0
        if is_inverse or codes[at + 1 : at + 2] == [CODES["log"]]:
            least = domain.X[:, code - VARIABLE].min()
            digit = 10 ** np.floor(np.log10(least))
            nodes += [(NUMBER, float(f"{least // digit * digit:.1g}")), (CODES["max"], 0.0)]
    return Tree.of(nodes)
