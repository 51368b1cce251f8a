"""The search with `by`: one form for all groups, and the evidence picks which constants differ.

Breeding knows no groups, so it gets the rows as they would be if every group had the mean
constants. Its best forms are weighed with constants for each group, and the best of those takes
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
from fewterms._expression.evaluation import evaluate
from fewterms._expression.own_formulas import CURVES, curve_in_column
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CONSTANT, OPERATORS
from fewterms._model.constraints.bounds import Constraint, MaxSize, first_violation
from fewterms._model.constraints.shape import cut_off
from fewterms._model.evidence import STRONG, schwarz
from fewterms._model.form import Form
from fewterms._model.groups.layout import GroupedForm, Grouping
from fewterms._model.groups.pooling import PooledFit, fit_pooled
from fewterms._model.groups.starting import fit_groups
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.starts import fit_from_scratch
from fewterms._posterior.domain import Domain
from fewterms._posterior.prior import has_wave, skeleton_operators
from fewterms._posterior.problem import CONSTANT_ORIGIN, SEARCH_ORIGIN, Problem, Proposal
from fewterms._search.breeding.seeds import strongest_columns
from fewterms._search.parts import PartSearch

_ROUNDS = 4  # of pooling, for a fit that is only compared

# Given rows without group differences, on the scale of the mean, and the best forms so far.
Proposer = Callable[[Observations, Likelihood, Sequence[Form], PartSearch], list[Proposal]]

_MOST_ROUNDS = 4
_PROGRESS = 1.0  # nats
_PRUNED, _KEPT = 4, 5
# The form is chosen on at most so many groups and rows, as a fit's cost is cubic in the groups.
_SAMPLED_GROUPS, _SAMPLED_ROWS = 24, 1024


@dataclass(frozen=True, eq=False)
class Weighed:
    proposal: Proposal  # its form is the fit's
    fit: PooledFit
    constraints: Sequence[Constraint]

    @cached_property
    def score(self) -> float:
        """Minus the log of its prior probability times its evidence."""
        return self._score(self.fit.count)

    @cached_property
    def promise(self) -> float:
        """The score, if the spreads that it can do without cost nothing."""
        return self._score(self.fit.count - len(self.fit.spreads))

    @property
    def varying(self) -> tuple[str, ...]:
        return tuple(self.fit.grouped.by)

    @property
    def mean_form(self) -> Form:
        grouped = self.fit.grouped
        return grouped.form.with_parameters(grouped.means(self.fit.optimum.parameters))

    @cached_property
    def objection(self) -> str:
        """Every group's curve has to obey, and so has a new group's."""
        if self.score == np.inf:
            return "is undefined in some rows"
        grouped, places = self.fit.grouped, self.fit.grouped.places.values()
        own = self.fit.optimum.parameters[np.column_stack(np.broadcast_arrays(*places))]
        forms = (self.mean_form, *map(grouped.form.with_parameters, own))
        return next(filter(None, (first_violation(self.constraints, f.tree) for f in forms)), "")

    def _score(self, count: int) -> float:
        score = schwarz(self.fit.loss, count, self.fit.data.count)
        return float(np.nan_to_num(score, nan=np.inf)) + (self.proposal.code_length or 0.0)


@dataclass(frozen=True)
class Scales:
    """Weighs proposals, whose forms give the mean and have names."""

    data: Observations
    likelihood: Likelihood
    grouping: Grouping
    constraints: Sequence[Constraint]

    def weighed(
        self, proposal: Proposal, varying: Collection[str], like: Weighed | None = None
    ) -> Weighed:
        """`like` has the same constants and the same groups, and gives the start."""
        form, start = like.mean_form if like else proposal.form, None
        form = proposal.form.with_parameters(form.parameters)
        grouped = GroupedForm(
            form, {n: self.grouping for n in form.parameter_names if n in varying}
        )
        grouped.check_size(len(self.data.y))
        if like is not None:
            start = form.parameters[grouped.origins]
            for name in grouped.by.keys() & like.varying:
                start[grouped.places[name]] = like.fit.optimum.parameters[
                    like.fit.grouped.places[name]
                ]
        fit = fit_pooled(grouped, self.data, self.likelihood, start, _ROUNDS)
        return Weighed(proposal, fit, self.constraints)

    def screened(self, proposal: Proposal) -> Weighed:
        """With every constant free to differ, as far as the limits on their number allow."""
        return self.weighed(proposal, proposal.form.parameter_names[: self.most_varying(proposal)])

    def most_varying(self, proposal: Proposal) -> int:
        most = min(MAX_GROUP_CONSTANTS, MAX_ROWS_TIMES_GROUP_CONSTANTS // len(self.data.y))
        return (most - len(proposal.form.parameters)) // (len(self.grouping.labels) - 1)

    def pruned(self, best: Weighed) -> Weighed:
        """One constant after another is shared, the least varying first, if that is as probable."""
        for name in sorted(best.varying, key=lambda name: _variation(best.fit, name)):
            shared = self.weighed(best.proposal, set(best.varying) - {name}, best)
            if shared.score < best.score or (best.objection and not shared.objection):
                best = shared
        return best

    def converged(self, rough: Weighed, seed: int) -> Weighed:
        """Fitted to the end, and from other starts in case a group is stuck."""
        grouped, start = replace(rough.fit.grouped, form=rough.mean_form), rough.fit.optimum
        fits = [fit_pooled(grouped, self.data, self.likelihood, start.parameters)]
        fits += [fit_groups(grouped, self.data, self.likelihood, seed)] if grouped.by else []
        options = (replace(rough, fit=fit) for fit in fits)
        return min(options, key=lambda each: (bool(each.objection), each.score))

    def within(self, found: Weighed, floor: float, ceiling: float) -> Weighed:
        """Cut off at the target's range, if that makes it eligible."""
        form = found.proposal.form
        if not found.objection or found.proposal.guess or np.isinf([floor, ceiling]).all():
            return found
        cut = found.proposal._replace(form=form.with_tree(cut_off(form.tree, floor, ceiling)))
        return found if (new := self.weighed(cut, found.varying, found)).objection else new


def _variation(fit: PooledFit, name: str) -> float:
    places, optimum = fit.grouped.places[name], fit.optimum
    values = optimum.parameters[places]
    return float(np.sum((optimum.slopes[:, places] @ (values - values.mean())) ** 2))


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


def curve_proposals(
    rows: Observations, likelihood: Likelihood, encoding: Encoding, parts: PartSearch
) -> Iterator[Proposal]:
    """In the column that explains most. Each pays for being picked from the list."""
    allowed = skeleton_operators(parts.settings.operators)
    columns = strongest_columns(rows)
    for column, curve in ((column, curve) for column in columns[:1] for curve in CURVES):
        tree, names = curve_in_column(curve, column)
        used = tuple(OPERATORS[code].name for code in tree.codes[tree.codes < CONSTANT])
        if has_wave(tree) or not skeleton_operators(used) <= allowed or parts.clock.must_stop():
            continue
        form, order = named(tree, encoding), list(dict.fromkeys(names))
        form = replace(form, names=tuple(form.parameter_names[order.index(n)] for n in names))
        form, loss = fit_from_scratch(form, rows, likelihood, parts.seed)
        if loss < np.inf:
            yield Proposal(form, SEARCH_ORIGIN, code_length=np.log(2 * len(CURVES) * len(columns)))


@np.errstate(all="ignore")
def find_grouped(
    data: Observations,
    likelihoods: Sequence[Likelihood],
    guesses: Sequence[Proposal],
    grouping: Grouping,
    encoding: Encoding,
    parts: PartSearch,
    propose: Proposer | None,
) -> list[Weighed]:
    """Best first, whether eligible or not. The constant is among them.

    Without `propose`, any form may be proposed.
    """
    whole = Scales(data, likelihoods[0], grouping, _constraints(data, likelihoods[0], parts))
    scales = _sampled(whole, parts.seed)
    level = float(likelihoods[0].mean(np.array([likelihoods[0].constant(data)]))[0])
    flat = Proposal(named(number(level, free=True), encoding), CONSTANT_ORIGIN)
    given = [
        guess._replace(form=fit_from_scratch(guess.form, data, likelihoods[0], parts.seed)[0])
        for guess in guesses
    ]
    best = [scales.screened(flat)]
    proposals: list[Proposal] = []
    if propose is None:
        propose = _free_proposer(grouping, encoding)
        proposals += curve_proposals(scales.data, scales.likelihood, encoding, parts)
    proposals += propose(_evened(scales.weighed(flat, ()), scales), scales.likelihood, [], parts)
    for count in range(1, _MOST_ROUNDS + 1):
        before, known = best[0].score, [each.mean_form for each in best]
        if not parts.clock.must_stop():
            rows = _evened(best[0], scales)
            proposals += propose(rows, scales.likelihood, known, parts.reseeded(count))
        best = _best(best, proposals + given * (count == 1), scales, parts)
        scales, best = _with_best_family(scales, best, likelihoods)
        if not best[0].score < before - _PROGRESS or parts.clock.must_stop():
            break
        proposals = []
    whole = replace(whole, likelihood=scales.likelihood)
    if len(scales.data.y) < len(data.y):
        best = [_on_all_rows(each, whole, widen=each is best[0]) for each in best]
    best = [each for each in best if not each.proposal.guess and each.proposal is not flat]
    best += [whole.pruned(whole.screened(each)) for each in given]
    best += [whole.weighed(flat, ()), whole.screened(flat)]
    return sorted((whole.converged(each, parts.seed) for each in best), key=lambda e: e.score)


def _free_proposer(grouping: Grouping, encoding: Encoding) -> Proposer:
    columns = np.setdiff1d(np.arange(len(encoding.names)), grouping.indicators)
    places = np.searchsorted(columns, np.arange(len(encoding.names)))

    def propose(
        rows: Observations, likelihood: Likelihood, known: Sequence[Form], parts: PartSearch
    ) -> list[Proposal]:
        seeds = [form.bred_tree(likelihood).with_columns(places) for form in known]
        return [
            Proposal(named(tree, encoding), SEARCH_ORIGIN, code_length=part.code_length)
            for part in parts.best(rows.with_columns(columns), seeds)
            for written in writings(part.tree.with_columns(columns), rows.X)
            for tree in [Form(written, None, likelihood.breeds_means).mean_tree(likelihood)]
        ]

    return propose


def _constraints(data: Observations, likelihood: Likelihood, parts: PartSearch) -> list[Constraint]:
    flat, shape = np.full(len(data.y), likelihood.constant(data)), parts.settings.shape
    domain = Domain.of(data.X, parts.seed)
    bounded = Problem.of(data, likelihood, flat, domain, data.X.shape[1]).bounded[0]
    wanted = shape.constraints(bounded.box) if shape else []
    return [MaxSize(parts.settings.max_size), bounded, *wanted]


def _sampled(scales: Scales, seed: int) -> Scales:
    grouping, members = scales.grouping, scales.grouping.members(scales.data.X)
    drawn = np.sort(np.random.default_rng(seed).permutation(np.unique(members))[:_SAMPLED_GROUPS])
    rows = scales.data.take(np.isin(members, drawn)).sample(_SAMPLED_ROWS, seed)
    if len(rows.y) == len(members):
        return scales
    labels = tuple(grouping.labels[at] for at in drawn)
    some = grouping._replace(labels=labels, indicators=grouping.indicators[drawn])
    return replace(scales, data=rows, grouping=some)


def _evened(best: Weighed, scales: Scales) -> Observations:
    """The mean curve plus each row's miss of its own group's, on the scale that is bred."""
    likelihood, eta = scales.likelihood, best.fit.optimum.eta
    common = evaluate(best.mean_form.predictor_tree(likelihood), scales.data.X)
    common = common if np.isfinite(common).all() else eta
    rows = likelihood.breeding_rows(eta, scales.data)
    if not likelihood.breeds_means:
        return replace(rows, y=rows.y + common - eta)
    ratios = likelihood.mean(common) / likelihood.mean(eta)
    return replace(rows, y=rows.y * ratios, sigma=ratios * rows.precisions**-0.5)


def _best(
    old: list[Weighed], proposals: list[Proposal], scales: Scales, parts: PartSearch
) -> list[Weighed]:
    """The few most probable that are eligible, after the best of all if that is not."""
    screened: list[Weighed] = []
    for proposal in _unlike(proposals, old):
        if len(screened) >= _PRUNED and parts.clock.must_stop():
            break
        screened.append(scales.screened(proposal))
    found, shape = list(old), parts.settings.shape
    for each in sorted(screened, key=lambda each: each.promise)[: 3 * _PRUNED]:
        each = scales.pruned(each)
        found.append(scales.within(each, shape.floor, shape.ceiling) if shape else each)
        if sum(not each.objection for each in found[len(old) :]) == _PRUNED:
            break
    first, *rest = sorted(found, key=lambda each: each.score)
    return [first, *(each for each in rest if not each.objection)][:_KEPT]


def _unlike(proposals: list[Proposal], old: list[Weighed]) -> Iterator[Proposal]:
    seen = {each.proposal.form.tree.codes.tobytes() for each in old}
    for proposal in proposals:
        if (key := proposal.form.tree.codes.tobytes()) not in seen:
            seen.add(key)
            yield proposal


def _with_best_family(
    scales: Scales, best: list[Weighed], likelihoods: Sequence[Likelihood]
) -> tuple[Scales, list[Weighed]]:
    def again(each: Weighed, rival: Scales) -> Weighed:
        return rival.weighed(each.proposal, each.varying, each)

    rivals = [replace(scales, likelihood=each) for each in likelihoods]
    scores = [again(best[0], each).score + STRONG * (each is not rivals[0]) for each in rivals]
    winner = rivals[int(np.argmin(scores))]
    if winner.likelihood is scales.likelihood:
        return scales, best
    return winner, sorted((again(each, winner) for each in best), key=lambda each: each.score)


def _on_all_rows(found: Weighed, whole: Scales, *, widen: bool) -> Weighed:
    """More groups may show a difference that the sample did not."""
    proposal = found.proposal._replace(form=found.mean_form)
    best = whole.weighed(proposal, found.varying)
    for name in proposal.form.parameter_names if widen else ():
        if name not in best.varying and len(best.varying) < whole.most_varying(proposal):
            wider = whole.weighed(proposal, {*best.varying, name}, best)
            best = wider if wider.score < best.score and not wider.objection else best
    return best
