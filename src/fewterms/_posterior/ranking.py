"""The list that the user sees: the best candidates in their final form, the winner first."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.rewriting import without_logarithms
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.trees.operators import CODES, NUMBER, VARIABLE
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate, typical_points
from fewterms._model.evidence import SIGNIFICANT, TIED
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form
from fewterms._model.observations import Observations
from fewterms._posterior.additive import settled_models
from fewterms._posterior.assessment import TEMPERATURE, Assessment
from fewterms._posterior.criteria import CRITERIA, bound_factors, by_evidence
from fewterms._posterior.domain import UNSCALED, Domain
from fewterms._posterior.posterior import Posterior
from fewterms._posterior.problem import AVERAGE_ORIGIN, FORMULA_ORIGIN, Problem, Proposal
from fewterms._posterior.scorer import Scorer, constrained_sums
from fewterms._posterior.snapping import finalised
from fewterms._terms.dictionary import Dictionary

_LISTED = 10
_TIED_STANDARD_ERRORS = 2.0


class Ranking(NamedTuple):
    candidates: list[Candidate]
    average: Average


def rank(
    formulas: list[Assessment],
    scorer: Scorer,
    data: Observations,
    *,
    shrink: bool = False,
    sources: Ints | None = None,
) -> Ranking:
    """The one ranking, whoever proposed the `formulas`. They begin with the constant.

    With `shrink`, shrunken sums compete too. `data` has every row at its full weight, and
    `sources` the table's column for each of its own.
    """
    problem, dictionary = scorer.problem, scorer.dictionary if shrink else None
    criterion, shape = CRITERIA[scorer.settings.criterion], scorer.settings.shape
    scores = _eligible_only(formulas, criterion(formulas, problem.data.count))
    for place in (listed := _listed(formulas, scores)):
        formulas[place] = finalised(formulas[place], is_leading=place == listed[0])
    members = [each for each in formulas if each.is_eligible]
    additive = settled_models(problem, dictionary, TEMPERATURE) if dictionary else []
    posterior = Posterior(problem, members, constrained_sums(additive, problem, shape))
    if criterion is by_evidence and dictionary:
        formulas = [formulas[place] for place in listed] + _projected(posterior, scorer, dictionary)
        scores = _eligible_only(formulas, np.array([posterior.score(each) for each in formulas]))
        if (best := int(scores.round(6).argmin())) and formulas[best].proposal.origin.is_bred:
            formulas[best] = finalised(before := formulas[best], is_leading=True)
            members = [formulas[best] if each is before else each for each in members]
    else:
        scores = _eligible_only(formulas, criterion(formulas, problem.data.count))
    listed = _listed(formulas, scores)
    weights = dict(zip(members, posterior.weights.tolist(), strict=False))
    candidates = as_candidates(
        [formulas[at] for at in listed], scores[listed], data, sources, weights
    )
    average = posterior.average()
    return Ranking(candidates, shape.confined(average, problem.likelihood) if shape else average)


def as_candidates(
    formulas: Sequence[Assessment],
    scores: Floats,
    data: Observations,
    sources: Ints | None,
    weights: Mapping[Assessment, float],
) -> list[Candidate]:
    """Fitted, with their ties. They come best first."""
    problem, scores = formulas[0].problem, scores.copy()
    ties, factors = _ties(formulas, scores, problem), bound_factors(formulas, problem.data.count)
    points = (
        problem.domain.typical_points
        if sources is None
        else typical_points(data, sources, problem.seed)
    )
    # A guess that ties with the winner is the winner: it was made before the data were seen.
    first = next((at for at, each in enumerate(formulas) if each.proposal.guess and ties[at]), 0)
    scores[first], candidates = scores[0], []
    for at in sorted(range(len(formulas)), key=lambda at: at != first):
        each, proposal = formulas[at], formulas[at].proposal
        # To profile all would double a search's cost.
        model = each.fitted(data, traces=at == first or bool(proposal.guess))
        candidate = Candidate.of(
            model,
            data,
            points,
            sources,
            origin=proposal.origin.name,
            is_found=is_found(model, was_searched=proposal.origin is not FORMULA_ORIGIN),
            guess=proposal.guess,
            objection=each.objection,
            is_shrunken=proposal.is_shrunken,
            has_pole=each.has_pole,
            h=each.h,
            score=float(scores[at]),
            weight=weights.get(each, 0.0),
            tied=ties[at],
        )
        candidates.append(candidate.bounded_by(factors[at]))
    return candidates


def is_found(model: FittedModel, *, was_searched: bool) -> bool:
    """The one verdict. What a search keeps has paid for the search, and beaten the constant's
    prior odds. A formula that was written down beforehand faces an ordinary test.
    """
    return len(model.tree.used_columns) > 0 and (was_searched or not model.p_value > SIGNIFICANT)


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
