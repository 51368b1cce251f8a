"""The search with `by`: one form for all groups, and the evidence picks which constants differ.

Breeding knows no groups, so it gets the rows as they would be if every group had the mean
constants. Its best forms are assessed with constants for each group, and the best of those takes
the groups' differences out of the rows for the next round.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._expression.algebra import ONE, Factor, Scalar, Sum, Term
from fewterms._expression.building import number
from fewterms._expression.own_formulas import CURVES, curve_in_column
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CONSTANT, OPERATORS
from fewterms._model.form import Form
from fewterms._model.groups.layout import Grouping
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import drowning_rows, for_evidence, without_pasted_rows
from fewterms._model.robust import design_effect
from fewterms._model.standards import DECISIVE, STRONG
from fewterms._model.starts import solve_roughly
from fewterms._posterior.assessment import Assessment, GroupAssessment
from fewterms._posterior.domain import Domain
from fewterms._posterior.prior import carrier_nats, has_wave, skeleton_operators
from fewterms._posterior.problem import (
    CONSTANT_ORIGIN,
    GROUPED_ORIGIN,
    Problem,
    Proposal,
)
from fewterms._posterior.ranking import Ranking, rank
from fewterms._posterior.scorer import Scorer
from fewterms._search.breeding.seeds import strongest_columns
from fewterms._search.free import fitted_guess
from fewterms._search.group_scorer import GroupScorer, score_of
from fewterms._search.parts import PartSearch

# Given rows without group differences, on the scale that is bred, and the best forms so far.
Proposer = Callable[[Observations, Likelihood, Sequence[Form], PartSearch], list[Proposal]]

_MOST_ROUNDS = 4
_PROGRESS = 1.0  # nats
_SCREENED, _PRUNED, _KEPT = 6, 3, 4
_SHARE_OF_TIME = 0.55  # for the rounds, since all the groups are fitted after them
_SAME = 0.01  # nats
_PRECISE = 1e-3  # of the target's variance: with less left, one group may show an exact law


@np.errstate(all="ignore")
def find_by_group(
    data: Observations,
    likelihoods: Sequence[Likelihood],
    guesses: Sequence[Proposal],
    grouping: Grouping,
    encoding: Encoding,
    parts: PartSearch,
    propose: Proposer | None,
) -> Ranking:
    """Without `propose`, any form may be proposed."""
    with parts.clock.one_pass():
        domain = Domain.of(data.X, parts.seed)
    telling = without_pasted_rows(for_evidence(data, likelihoods[0]), likelihoods[0])
    problem = Problem.flat(telling, likelihoods[0], domain)
    whole = GroupScorer(problem, parts.settings, grouping)
    level = likelihoods[0].mean_tree(number(likelihoods[0].constant(data), free=True))
    flat = Proposal(named(level, encoding), CONSTANT_ORIGIN)
    given = [fitted_guess(guess, np.arange(data.X.shape[1]), problem) for guess in guesses]
    scorer, best = _rounds(whole.sampled(), flat, given, likelihoods, encoding, parts, propose)
    if len(scorer.problem.data.y) < len(data.y):
        whole = whole.with_family(scorer.problem.likelihood.within_groups)
        best = [
            _on_all_rows(
                each, whole, widen=each is best[0] and not parts.clock.must_stop(_SHARE_OF_TIME)
            )
            for place, each in enumerate(best)
            if not (
                any(e.is_eligible for e in best[:place]) and parts.clock.must_stop(_SHARE_OF_TIME)
            )
        ]
    else:
        whole = scorer
    best = [each for each in best if not each.proposal.guess and each.proposal is not flat]
    best += [*(whole.pruned(whole.screened(each)) for each in given), whole.screened(flat)]
    dispersion = design_effect(
        min(best, key=score_of).fit.eta, whole.problem.likelihood, whole.problem.data
    )
    whole = replace(whole, problem=replace(whole.problem, dispersion=dispersion))
    best = sorted((replace(each, problem=whole.problem) for each in best), key=score_of)
    plain = Scorer(whole.problem, parts.settings)
    least = min(
        [-plain.constant().log_evidence, *(score_of(each) for each in best if each.is_eligible)]
    )
    # A found form that cannot win is listed only to show what the user's constraints cost.
    shown = [
        each
        for each in _distinct(best)
        if each.is_eligible
        or each.proposal.guess
        or (parts.settings.shape and score_of(each) < least - DECISIVE)
    ]
    formulas: list[Assessment] = [
        plain.constant(),
        *(
            whole.converged(each, data)
            for place, each in enumerate(shown)
            if each.proposal.guess
            or not (
                each.is_constant
                or (
                    any(e.is_eligible for e in shown[:place])
                    and parts.clock.must_stop(_SHARE_OF_TIME)
                )
            )
        ),
    ]
    return rank(formulas, plain, data, sources=encoding.sources)


def _rounds(
    scorer: GroupScorer,
    flat: Proposal,
    given: list[Proposal],
    likelihoods: Sequence[Likelihood],
    encoding: Encoding,
    parts: PartSearch,
    propose: Proposer | None,
) -> tuple[GroupScorer, list[GroupAssessment]]:
    """The best few, and the scorer of the most probable family."""
    best, likelihood = [scorer.screened(flat)], likelihoods[0]
    if len(likelihoods) > 1 and drowning_rows(best[0].fit.eta, scorer.problem.data).any():
        scorer, best = _with_best_family(scorer, best, likelihoods)  # or a spike would fit them
        likelihood = scorer.problem.likelihood.within_groups
    proposals: list[Proposal] = []
    if propose is None:
        propose = _free_proposer(scorer.grouping, encoding)
        proposals += curve_proposals(scorer.problem.data, likelihood, encoding, parts)
    proposals += propose(_evened(scorer.assess(flat, ())), likelihood, [], parts)
    for count in range(1, _MOST_ROUNDS + 1):
        before, known = _cost(best[0]), [each.mean_form for each in best]
        if not parts.clock.must_stop(_SHARE_OF_TIME):
            proposals += propose(
                _evened(best[0]), scorer.problem.likelihood, known, parts.reseeded(count)
            )
        best = _best(best, proposals + given * (count == 1), scorer, parts)
        if (
            count == 1
            and scorer.problem.standard.resolution**2 < best[0].loss < _PRECISE
            and not parts.clock.must_stop(_SHARE_OF_TIME)
        ):
            best = _best(
                best,
                propose(_largest_group(best[0], scorer.grouping), likelihood, [], parts),
                scorer,
                parts,
            )
        scorer, best = _with_best_family(scorer, best, likelihoods)
        if not _cost(best[0]) < before - _PROGRESS or parts.clock.must_stop(_SHARE_OF_TIME):
            break
        proposals = []
    return scorer, best


def _cost(found: Assessment) -> float:
    """The score, on a scale that is the same for every family."""
    return score_of(found) + found.problem.null_loss


def _free_proposer(grouping: Grouping, encoding: Encoding) -> Proposer:
    columns = np.flatnonzero(encoding.sources != encoding.sources[grouping.indicators[0]])
    places = np.searchsorted(columns, np.arange(len(encoding.names)))

    def propose(
        rows: Observations, likelihood: Likelihood, known: Sequence[Form], parts: PartSearch
    ) -> list[Proposal]:
        seeds = [form.bred_tree(likelihood).with_columns(places) for form in known]
        units = parts.settings.units and parts.settings.units.of_bred(likelihood).with_columns(
            columns
        )
        return [
            Proposal(
                named(Form.bred(tree, likelihood).mean_tree(likelihood), encoding),
                GROUPED_ORIGIN,
                code_length=part.code_length,
            )
            for part in parts.best(rows.with_columns(columns), seeds, units)
            for tree in writings(part.tree.with_columns(columns), rows.X)
        ]

    return propose


def _evened(best: GroupAssessment) -> Observations:
    """The mean curve plus each row's miss of its own group's, on the scale that is bred."""
    likelihood, data, eta = best.problem.likelihood, best.problem.data, best.fit.eta
    common = numpy_values(best.mean_form.predictor_tree(likelihood), data.X)
    rows = replace(likelihood.breeding_rows(eta, data), row_groups=None)
    return likelihood.shifted(rows, common - eta) if np.isfinite(common).all() else rows


def _largest_group(best: GroupAssessment, grouping: Grouping) -> Observations:
    """Its rows need no evening, which spoils an exact law for as long as the form is wrong."""
    data, members = best.problem.data, grouping.members(best.problem.data.X)
    rows = replace(best.problem.likelihood.breeding_rows(best.fit.eta, data), row_groups=None)
    return rows.take(members == np.bincount(members).argmax())


def _best(
    old: list[GroupAssessment], proposals: list[Proposal], scorer: GroupScorer, parts: PartSearch
) -> list[GroupAssessment]:
    """The few most probable that are eligible, after the best of all if that is not."""
    rows = replace(
        scorer.problem.likelihood.breeding_rows(old[0].fit.eta, scorer.problem.data),
        row_groups=None,
    )
    members = scorer.grouping.members(rows.X)
    groups = [rows.take(members == each) for each in np.unique(members)]
    fresh = sorted(
        _unlike(proposals, old),
        key=lambda each: -np.inf if each.guess else round(scorer.promise(each, rows, groups), 6),
    )
    screened: list[GroupAssessment] = []
    for proposal in fresh[: 3 * _SCREENED]:
        if sum(not each.objection for each in screened) >= (
            1 if parts.clock.must_stop(_SHARE_OF_TIME) else _SCREENED
        ):
            break
        screened.append(scorer.screened(proposal))
    found = list(old)
    # The spreads that a form can do without should not count against its promise.
    for each in sorted(screened, key=lambda each: score_of(each) - each.spread_nats)[: 3 * _PRUNED]:
        found.append(scorer.within(scorer.pruned(each)))
        if sum(not each.objection for each in found[len(old) :]) >= (
            1 if parts.clock.must_stop(_SHARE_OF_TIME) else _PRUNED
        ):
            break
    first, *rest = sorted(found, key=score_of)
    return [first, *(each for each in rest if not each.objection)][:_KEPT]


def _unlike(proposals: list[Proposal], old: list[GroupAssessment]) -> Iterator[Proposal]:
    seen = {each.proposal.form.tree.codes.tobytes() for each in old}
    for proposal in proposals:
        if (key := proposal.form.tree.codes.tobytes()) not in seen:
            seen.add(key)
            yield proposal


def _distinct(found: Sequence[GroupAssessment]) -> list[GroupAssessment]:
    """A named curve and a bred form may be one function, written in two ways."""
    kept: list[GroupAssessment] = []
    for new in found:
        losses = (
            each.fit.loss for each in kept if each.fit.count == new.fit.count and each.is_eligible
        )
        if new.proposal.guess or not any(abs(loss - new.fit.loss) < _SAME for loss in losses):
            kept.append(new)
    return kept


def _with_best_family(
    scorer: GroupScorer, best: list[GroupAssessment], likelihoods: Sequence[Likelihood]
) -> tuple[GroupScorer, list[GroupAssessment]]:
    def again(each: GroupAssessment, rival: GroupScorer) -> GroupAssessment:
        return each if rival is scorer else rival.assess(each.proposal, each.varying, each)

    current = scorer.problem.likelihood.name
    rivals = [scorer if each.name == current else scorer.with_family(each) for each in likelihoods]
    costs = [_cost(again(best[0], each)) + STRONG * (each is not rivals[0]) for each in rivals]
    winner = rivals[int(np.argmin(costs))]
    return winner, sorted((again(each, winner) for each in best), key=score_of)


def _on_all_rows(found: GroupAssessment, whole: GroupScorer, *, widen: bool) -> GroupAssessment:
    """More groups may show a difference that the sample did not."""
    proposal = found.proposal._replace(form=found.mean_form)
    best = whole.assess(proposal, found.varying)
    for name in proposal.form.parameter_names if widen else ():
        if name not in best.varying and len(best.varying) < whole.most_varying(proposal):
            wider = whole.assess(proposal, {*best.varying, name}, best)
            best = wider if score_of(wider) < score_of(best) and not wider.objection else best
    return best


def curve_proposals(
    rows: Observations, likelihood: Likelihood, encoding: Encoding, parts: PartSearch
) -> Iterator[Proposal]:
    """In the column that explains most. Each pays for being picked from the list."""
    allowed = skeleton_operators(parts.settings.operators)
    columns = [] if likelihood.gives else strongest_columns(rows)  # A ratio has no plateaus.
    for column, curve in ((column, curve) for column in columns[:1] for curve in CURVES):
        tree, names = curve_in_column(curve, column)
        used = tuple(OPERATORS[code].name for code in tree.codes[tree.codes < CONSTANT])
        if (
            has_wave(tree)
            or not skeleton_operators(used) <= allowed
            or parts.clock.must_stop(_SHARE_OF_TIME)
        ):
            continue
        form, order = named(tree, encoding), list(dict.fromkeys(names))
        form = replace(form, names=tuple(form.parameter_names[order.index(n)] for n in names))
        if start := solve_roughly(form, rows, likelihood, parts.seed):
            nats = np.log(2 * len(CURVES) * len(columns)) + carrier_nats(
                form.tree, parts.settings.units
            )
            yield Proposal(start, GROUPED_ORIGIN, code_length=nats)


def writings(tree: Tree, X: Floats) -> Iterator[Tree]:
    """Ways to write one formula, so that its overall size or its level is one constant."""
    yield tree
    terms = as_sum(tree).terms
    if len(terms) > 1:
        sizes = [np.abs(numpy_values(as_tree(Sum((each,))), X)).mean() for each in terms]
        pivot = terms[int(np.argmax(sizes))]
        scale = pivot.coefficient.value
        inside = (
            Term(ONE if t is pivot else Scalar(t.coefficient.value / scale, True), t.factors)
            for t in terms
        )
        yield as_tree(Sum((Term(Scalar(scale, True), (Factor(Sum(tuple(inside))),)),)))
    if all(each.factors for each in terms):
        yield as_tree(Sum((*terms, Term(Scalar(0.0, True)))))


def named(tree: Tree, encoding: Encoding) -> Form:
    return Form(tree, Expression._from_tree(tree, encoding)._constant_names, is_mean=True)
