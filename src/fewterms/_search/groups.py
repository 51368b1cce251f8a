"""The search with `by`: one form for all groups, and the evidence picks which constants differ.

Breeding knows no groups, so it gets the rows as they would be if every group had the mean
constants. Its best forms are assessed with constants for each group, and the best of those takes
the groups' differences out of the rows for the next round.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.limits import MAX_GROUP_CONSTANTS, MAX_ROWS_TIMES_GROUP_CONSTANTS
from fewterms._expression.algebra import ONE, Factor, Scalar, Sum, Term
from fewterms._expression.building import number
from fewterms._expression.own_formulas import CURVES, curve_in_column
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CONSTANT, OPERATORS
from fewterms._model.constraints.shape import cut_off
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form
from fewterms._model.groups.fitting import GroupFit, fit_grouped
from fewterms._model.groups.layout import GroupedForm, Grouping
from fewterms._model.groups.starting import fit_groups
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.profiles import Tracing
from fewterms._model.projection import Projection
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
    SearchSettings,
)
from fewterms._posterior.ranking import Ranking, rank
from fewterms._posterior.scorer import Scorer
from fewterms._search.breeding.seeds import strongest_columns
from fewterms._search.free import fitted_guess
from fewterms._search.parts import PartSearch

# Given rows without group differences, on the scale that is bred, and the best forms so far.
Proposer = Callable[[Observations, Likelihood, Sequence[Form], PartSearch], list[Proposal]]

_MOST_ROUNDS = 4
_PROGRESS = 1.0  # nats
_SCREENED, _PRUNED, _KEPT = 6, 3, 4
_ALONE_STEPS = 6
_SHARE_OF_TIME = 0.55  # for the rounds, since all the groups are fitted after them
_SAMPLED_GROUPS, _SAMPLED_ROWS = 24, 1024  # that the form is chosen on
_SAME = 0.01  # nats
_PRECISE = 1e-3  # of the target's variance: with less left, one group may show an exact law


@dataclass(frozen=True)
class GroupScorer:
    """Assesses proposals, whose forms give the mean and have names."""

    problem: Problem
    settings: SearchSettings
    grouping: Grouping

    def assess(
        self, proposal: Proposal, varying: Collection[str], like: GroupAssessment | None = None
    ) -> GroupAssessment:
        """`like` has the same constants and the same groups, and gives the start."""
        form = proposal.form.with_parameters((like.mean_form if like else proposal.form).parameters)
        grouped = GroupedForm(
            form, {n: self.grouping for n in form.parameter_names if n in varying}
        )
        grouped.check_size(len(self.problem.data.y))
        start = form.parameters[grouped.origins]
        for name in grouped.by.keys() & set(like.varying if like else ()):
            assert like is not None
            start[grouped.places[name]] = like.fit.values[like.fit.grouped.places[name]]
        found = fit_grouped(
            grouped.pooling(), self.problem.data, self.problem.likelihood, start, is_rough=True
        )
        return GroupAssessment(proposal, self.problem, self.settings, found)

    def screened(self, proposal: Proposal) -> GroupAssessment:
        """With every constant free to differ, as far as the limits on their number allow."""
        return self.assess(proposal, proposal.form.parameter_names[: self.most_varying(proposal)])

    def promise(self, proposal: Proposal, rows: Observations, groups: list[Observations]) -> float:
        """A quick stand-in for its score: by least squares on these rows, or on each group."""
        form = replace(proposal.form, tree=proposal.form.bred_tree(self.problem.likelihood))
        losses = []
        for tables in ([rows], groups):
            if (freedom := len(rows.y) - len(tables) * form.count) > len(rows.y) / 5:
                projection, numbers = Projection(form, *tables), np.arange(len(tables))
                starts = projection.solved(np.tile(form.parameters, (len(tables), 1)), numbers)
                squares = projection.improved(starts, _ALONE_STEPS).errors / np.sum(
                    projection.stack.roots**2, axis=1
                )
                weights = [
                    (each.weights / (1 if each.sigma is None else each.sigma**2)).sum()
                    for each in tables
                ]
                losses.append(len(rows.y) / 2 * np.log(squares @ weights / freedom + 1e-300))
        nats = (proposal.code_length or 0.0) + form.count * np.log(len(rows.y))
        return float(np.fmin(min(losses, default=np.inf) + nats, np.inf))

    def most_varying(self, proposal: Proposal) -> int:
        most = min(MAX_GROUP_CONSTANTS, MAX_ROWS_TIMES_GROUP_CONSTANTS // len(self.problem.data.y))
        return (most - proposal.form.count) // (len(self.grouping.labels) - 1)

    def pruned(self, best: GroupAssessment) -> GroupAssessment:
        """One constant after another is shared, the least varying first, if that is as probable."""
        for name in sorted(best.varying, key=best.fit.variation) if best.gain > -np.inf else ():
            shared = self.assess(best.proposal, set(best.varying) - {name}, best)
            if _score(shared) < _score(best) or (best.objection and not shared.objection):
                best = shared
        return best

    def within(self, found: GroupAssessment) -> GroupAssessment:
        """Cut off at the target's range, if that makes it eligible."""
        form, shape = found.form, self.settings.shape
        if (
            not (shape and found.objection)
            or found.proposal.guess
            or np.isinf([shape.floor, shape.ceiling]).all()
        ):
            return found
        cut = found.proposal._replace(
            form=form.with_tree(cut_off(form.tree, shape.floor, shape.ceiling))
        )
        return found if (new := self.assess(cut, found.varying, found)).objection else new

    def converged(self, rough: GroupAssessment, data: Observations) -> GroupAssessment:
        """With the groups pooled only as the user wants. Its evidence stays the pooled fit's."""
        if not rough.varying or rough.gain == -np.inf:
            return rough
        grouped = replace(rough.fit.grouped, form=rough.mean_form)
        likelihood = self.problem.likelihood
        pooled = replace(
            rough, fit=fit_grouped(grouped, self.problem.data, likelihood, rough.fit.values)
        )
        pooled = min(pooled, rough, key=lambda each: bool(each.objection))
        final = fit_groups(
            grouped, data, likelihood, self.problem.seed, self.settings.pool, pooled.fit.values
        )
        return _Final(pooled.proposal, self.problem, self.settings, pooled.fit, final)

    def with_family(self, likelihood: Likelihood) -> "GroupScorer":
        return replace(
            self, problem=Problem.flat(self.problem.data, likelihood, self.problem.domain)
        )

    def sampled(self) -> "GroupScorer":
        data, grouping, seed = self.problem.data, self.grouping, self.problem.seed
        members = grouping.members(data.X)
        drawn = np.sort(
            np.random.default_rng(seed).permutation(np.unique(members))[:_SAMPLED_GROUPS]
        )
        rows = data.take(np.isin(members, drawn)).sample(_SAMPLED_ROWS, seed)
        if len(rows.y) == len(members):
            return self
        some = Grouping(
            grouping.column, tuple(grouping.labels[at] for at in drawn), grouping.indicators[drawn]
        )
        problem = Problem.flat(
            rows, self.problem.likelihood, replace(self.problem.domain, X=rows.X)
        )
        return GroupScorer(problem, self.settings, some)


@dataclass(frozen=True, eq=False)
class _Final(GroupAssessment):
    """Judged as pooled, and reported as `reported`, if that obeys the constraints too."""

    reported: GroupFit

    @cached_property
    def _shown(self) -> GroupAssessment:
        own, pooled = (
            GroupAssessment(self.proposal, self.problem, self.settings, each)
            for each in (self.reported, self.fit)
        )
        return pooled if own.objection and not pooled.objection else own

    @property
    def predictor(self) -> Tree:
        return self._shown.predictor

    def fitted(self, data: Observations, tracing: Tracing) -> FittedModel:
        return self._shown.fitted(data, tracing)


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
        min(best, key=_score).fit.eta, whole.problem.likelihood, whole.problem.data
    )
    whole = replace(whole, problem=replace(whole.problem, dispersion=dispersion))
    best = sorted((replace(each, problem=whole.problem) for each in best), key=_score)
    plain = Scorer(whole.problem, parts.settings)
    least = min(
        [-plain.constant().log_evidence, *(_score(each) for each in best if each.is_eligible)]
    )
    # A found form that cannot win is listed only to show what the user's constraints cost.
    shown = [
        each
        for each in _distinct(best)
        if each.is_eligible
        or each.proposal.guess
        or (parts.settings.shape and _score(each) < least - DECISIVE)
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


def _score(found: Assessment) -> float:
    return float(np.nan_to_num(-found.log_evidence, nan=np.inf, posinf=np.inf))


def _cost(found: Assessment) -> float:
    """The score, on a scale that is the same for every family."""
    return _score(found) + found.problem.null_loss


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
    for each in sorted(screened, key=lambda each: _score(each) - each.spread_nats)[: 3 * _PRUNED]:
        found.append(scorer.within(scorer.pruned(each)))
        if sum(not each.objection for each in found[len(old) :]) >= (
            1 if parts.clock.must_stop(_SHARE_OF_TIME) else _PRUNED
        ):
            break
    first, *rest = sorted(found, key=_score)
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
    return winner, sorted((again(each, winner) for each in best), key=_score)


def _on_all_rows(found: GroupAssessment, whole: GroupScorer, *, widen: bool) -> GroupAssessment:
    """More groups may show a difference that the sample did not."""
    proposal = found.proposal._replace(form=found.mean_form)
    best = whole.assess(proposal, found.varying)
    for name in proposal.form.parameter_names if widen else ():
        if name not in best.varying and len(best.varying) < whole.most_varying(proposal):
            wider = whole.assess(proposal, {*best.varying, name}, best)
            best = wider if _score(wider) < _score(best) and not wider.objection else best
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
