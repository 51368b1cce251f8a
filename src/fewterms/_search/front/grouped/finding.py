"""The search with `by`, from end to end.

Breeding knows no groups, so it gets the rows as they would be if every group had the mean
constants. Its best forms are weighed with constants for each group, and the best of those takes
the groups' differences out of the rows for the next round.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._expression.building import number
from fewterms._expression.evaluation import evaluate
from fewterms._model.constraints import Constraint
from fewterms._model.constraints.size import MaxSize
from fewterms._model.form import Form
from fewterms._model.groups.layout import Grouping
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.odds import STRONG
from fewterms._model.starts import fit_from_scratch
from fewterms._search.front.domain import Domain
from fewterms._search.front.grouped.curves import curve_proposals
from fewterms._search.front.grouped.weighing import Scales, Weighed, named, writings
from fewterms._search.front.parts import PartSearch
from fewterms._search.front.problem import Problem
from fewterms._search.front.proposal import CONSTANT_ORIGIN, SEARCH_ORIGIN, Proposal

# Given rows without group differences, on the scale of the mean, and the best forms so far.
Proposer = Callable[[Observations, Likelihood, Sequence[Form], PartSearch], list[Proposal]]

_MOST_ROUNDS = 4
_PROGRESS = 1.0  # nats
_PRUNED, _KEPT = 4, 5
# The form is chosen on at most so many groups and rows, as a fit's cost is cubic in the groups.
_SAMPLED_GROUPS, _SAMPLED_ROWS = 24, 1024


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
    flat, demands = np.full(len(data.y), likelihood.constant(data)), parts.settings.demands
    domain = Domain.of(data.X, parts.seed)
    bounded = Problem.of(data, likelihood, flat, domain, data.X.shape[1]).bounded[0]
    wanted = demands.constraints(bounded.box) if demands else []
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
    found, demands = list(old), parts.settings.demands
    for each in sorted(screened, key=lambda each: each.promise)[: 3 * _PRUNED]:
        each = scales.pruned(each)
        found.append(scales.within(each, demands.floor, demands.ceiling) if demands else each)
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
