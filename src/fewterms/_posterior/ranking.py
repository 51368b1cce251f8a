"""The list that the user sees: the best candidates in their final form, the winner first."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, column, joined, number, substituted
from fewterms._expression.simplify import simplify
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate, typical_points
from fewterms._model.contrasts import confounders
from fewterms._model.evidence import is_found, passes_for_drift, stands_out
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import QUICK, THOROUGH
from fewterms._model.form import Form, linear_parameters, rounded, with_fixed_terms
from fewterms._model.inference import fit, fit_if_separated, refitted_linearly, unshrunken
from fewterms._model.observations import Observations
from fewterms._model.profiles import Tracing
from fewterms._model.residuals import for_evidence
from fewterms._model.standards import BEYOND_CHANCE, TIED
from fewterms._posterior.assessment import CRITERIA, Assessment, bound_factors, by_evidence
from fewterms._posterior.posterior import Posterior, projected
from fewterms._posterior.prior import has_wave
from fewterms._posterior.problem import FORMULA_ORIGIN, LINEAR_ORIGIN, Problem, Proposal
from fewterms._posterior.reference import references
from fewterms._posterior.scorer import Scorer, distinct, finalised

_LISTED, _FINISHED_ON_ALL_ROWS = 7, 8
_TIED_STANDARD_ERRORS = 2.0
_ROUNDING = 0.05  # of the noise


class Ranking(NamedTuple):
    candidates: list[Candidate]
    average: Average

    def with_columns(self, columns: Ints) -> "Ranking":
        return Ranking(
            [each.with_columns(columns) for each in self.candidates],
            self.average.with_columns(columns),
        )


def rank(
    formulas: list[Assessment],
    scorer: Scorer,
    data: Observations,
    *,
    shrink: bool = False,
    sources: Ints | None = None,
) -> Ranking:
    """The one ranking, whoever proposed the `formulas`. They begin with the constant.

    With `shrink`, the reference model and sums that follow it compete too. `data` has every row at
    its full weight, and `sources` the table's column for each of its own.
    """
    return _finished(_chosen(formulas, scorer, shrink=shrink), scorer, data, sources)


def rank_long(
    formulas: list[Assessment], few: Scorer, scorer: Scorer, data: Observations, *, hurry: bool
) -> Ranking:
    """For a long table. The `formulas` are assessed on a `few` of its rows, as the reference is.

    If those rows choose a sum that follows the reference, only its coefficients are fitted to all.
    Otherwise the best formulas compete again on all rows, which can tell closer laws apart.
    In a `hurry`, only the best two and the user's own go on.
    """
    choice = _chosen(formulas.copy(), few, shrink=True)
    problem, is_sum = scorer.problem, choice.listed[0].proposal.is_shrunken
    if hurry:
        places = [
            at for at, each in enumerate(choice.listed) if at < 2 or each.proposal.origin.is_given
        ]
        choice = choice._replace(
            listed=[choice.listed[at] for at in places], scores=choice.scores[places]
        )
        formulas = [formulas[0], *(e for e in choice.listed if e.proposal.origin.has_evidence)]

    def on_all_rows(each: Assessment) -> Proposal:
        if not each.proposal.is_shrunken:
            return scorer.refitted(each.proposal, THOROUGH if each.proposal.guess else QUICK)
        form = each.form.with_tree(with_fixed_terms(_short(each).tree))
        form = form.with_parameters(refitted_linearly(form, problem.data, problem.likelihood))
        return each.proposal._replace(form=form, is_shrunken=False, code_length=each.code_length)

    if is_sum:
        listed = [scorer.assess(on_all_rows(each)) for each in choice.listed]
        return _finished(choice._replace(listed=listed, weights={}), scorer, data, None)
    bred = [each for each in formulas if each.proposal.origin.is_bred][:_FINISHED_ON_ALL_ROWS]
    kept = [each for each in formulas[1:] if not each.proposal.origin.is_bred] + bred
    again = scorer.admitted(map(on_all_rows, kept))
    return rank(distinct([scorer.constant(), *again]), scorer, data)


class _Choice(NamedTuple):
    listed: list[Assessment]  # the best first
    scores: Floats
    weights: Mapping[Assessment, float]
    average: Average


def _chosen(formulas: list[Assessment], scorer: Scorer, *, shrink: bool) -> _Choice:
    problem, dictionary = scorer.problem, scorer.dictionary if shrink else None
    criterion = CRITERIA[scorer.settings.criterion]
    scores = _eligible_only(formulas, criterion(formulas, problem.data.count))
    for place in (listed := _listed(formulas, scores)):
        formulas[place] = finalised(formulas[place], is_leading=place == listed[0])
    members = [each for each in formulas if each.is_eligible]
    posterior = Posterior(problem, members, references(problem) if dictionary else [])
    if criterion is by_evidence and dictionary:
        formulas = [formulas[place] for place in listed] + projected(posterior, scorer, dictionary)
        scores = _eligible_only(formulas, np.array([posterior.score(each) for each in formulas]))
        if (best := int(scores.round(6).argmin())) and formulas[best].proposal.origin.is_bred:
            formulas[best] = finalised(formulas[best], is_leading=True)
    else:
        scores = _eligible_only(formulas, criterion(formulas, problem.data.count))
    listed = _listed(formulas, scores)
    weights = dict(zip(members, posterior.weights.tolist(), strict=False))
    return _Choice([formulas[at] for at in listed], scores[listed], weights, posterior.average())


def _finished(choice: _Choice, scorer: Scorer, data: Observations, sources: Ints | None) -> Ranking:
    (listed, scores, weights, average), problem, settings = choice, scorer.problem, scorer.settings
    if settings.forced:
        listed = [_with_forced(each, scorer) for each in listed]
    candidates = as_candidates(listed, scores, data, sources, weights)
    is_tested = CRITERIA[settings.criterion] is by_evidence
    if is_tested and not candidates[0].is_found and not candidates[0].guess:
        searched = problem.n_columns * settings.comparisons
        share = problem.data.count / for_evidence(data, problem.likelihood).count
        has_signal = not listed[0].is_constant and candidates[0].model.allows_for != "serial"
        candidates.sort(
            key=lambda each: (
                not (has_signal and each.is_found and each.model.p_value < BEYOND_CHANCE)
                or bool(each.objection),
                not _is_clear_line(each, searched, share),
                len(each.model.tree.used_columns) > 0,
            )
        )
        least = min(each.score for each in candidates)
        candidates[0] = replace(candidates[0], tied=True, score=least)
    if settings.shape is not None:
        average = settings.shape.confined(average, listed[0].predictor, problem.likelihood)
    return Ranking(candidates, average)


def _is_clear_line(each: Candidate, searched: int, share: float) -> bool:
    is_line = each.origin == LINEAR_ORIGIN.name and len(each.model.tree.used_columns) == 1
    return (
        is_line and not each.objection and stands_out(each.estimates or each.model, searched, share)
    )


class _Forced(Assessment):
    """It has passed its checks, and straight terms do not blow up."""

    _flaw = ""

    def fitted(self, data: Observations, tracing: Tracing) -> FittedModel:
        """Nothing shrinks its constants, so they may need the treatment for separation."""
        return fit_if_separated(self.form, data, self.problem.likelihood, tracing)


def _with_forced(scored: Assessment, scorer: Scorer) -> Assessment:
    """With each forced column in a straight term of its own, and nowhere else.

    It is then unshrunken, and adjusted for the columns that would confound a forced one.
    """
    if scored.proposal.guess or scored.objection:
        return scored
    problem, forced, operators = scorer.problem, scorer.settings.forced, scorer.settings.operators
    X, middle = problem.data.X, problem.data.median_row
    parts = {at: number(middle[at]) for at in forced}
    rest = scored.predictor
    if scored.proposal.is_shrunken:
        rest = with_fixed_terms(_short(scored).predictor_tree(problem.likelihood))
    if np.isin(rest.used_columns, forced).any():
        rest = simplify(substituted(rest, parts), operators)
    varying = [at for at in forced if np.ptp(X[:, at])]
    if not np.isfinite(numpy_values(rest, X)).all():
        rest = number(0.0, free=True)
    slopes = Form(rest).linearised(X, problem.likelihood)[1]
    if not np.any((np.ptp(slopes, axis=0) == 0) & (slopes[0] != 0)):
        rest = applied("add", rest, number(0.0, free=True))
    form = _with_lines(rest, varying, problem)
    model = fit(form, problem.data, problem.likelihood, is_final=True, tracing=Tracing.NEVER)
    own = form.linearised(X, problem.likelihood)[1]
    places = form.count + np.arange(-len(varying), 0)
    if len(added := confounders(model, own, places, problem.data, np.arange(X.shape[1]))):
        form = _with_lines(form.tree, added.tolist(), problem)
    proposal = scored.proposal._replace(
        form=form, is_shrunken=False, code_length=scored.code_length
    )
    return _Forced(proposal, problem, scorer.settings)


def _short(scored: Assessment) -> Form:
    """With few digits, before its bends become fixed numbers."""
    form, problem = scored.form, scored.problem
    slopes = form.linearised(problem.data.X, problem.likelihood)[1]
    return rounded(form, slopes, _ROUNDING * scored.loss**0.5 * problem.null_information**-0.5, 2)


def _with_lines(tree: Tree, columns: Sequence[int], problem: Problem) -> Form:
    terms = (applied("mul", number(0.0, free=True), column(at)) for at in columns)
    form = Form(joined("add", [tree, *terms]))
    form = form.with_parameters(np.where(linear_parameters(form), 0.0, form.parameters))
    return form.with_parameters(refitted_linearly(form, problem.data, problem.likelihood, THOROUGH))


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
        model = each.fitted(
            data, Tracing.ALWAYS if at == first or proposal.guess else Tracing.NEVER
        )
        candidate = Candidate.of(
            model,
            data,
            points,
            sources,
            origin=proposal.origin.name,
            is_found=_is_found(each, model),
            guess=proposal.guess,
            objection=each.objection,
            is_shrunken=proposal.is_shrunken,
            estimates=unshrunken(model, data, is_leading=at == first)
            if proposal.is_shrunken
            else None,
            has_pole=each.has_pole,
            h=each.h,
            score=float(scores[at]),
            weight=weights.get(each, 0.0),
            tied=ties[at],
        )
        candidates.append(candidate.bounded_by(factors[at]))
    return candidates


def _is_found(scored: Assessment, model: FittedModel) -> bool:
    problem, origin = scored.problem, scored.proposal.origin
    if not origin.is_given and has_wave(scored.form.tree):
        eta = scored.eta[: len(problem.anchor)]
        if passes_for_drift(eta, scored.log_evidence, problem.likelihood, problem.data):
            return False
    return is_found(model, 0 if origin is FORMULA_ORIGIN else problem.n_columns)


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
