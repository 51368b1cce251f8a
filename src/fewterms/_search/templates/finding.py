"""The search with a template, from end to end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.settings import SettingError
from fewterms._model.candidate import Note, Weight
from fewterms._model.fitting import THOROUGH
from fewterms._model.form import Form
from fewterms._model.likelihoods import Gaussian, Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import for_evidence
from fewterms._model.standards import DECISIVE
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.domain import Domain
from fewterms._posterior.families import SCORED_ROWS, FamilyContest
from fewterms._posterior.problem import SEARCH_ORIGIN, Problem, Proposal
from fewterms._posterior.ranking import Ranking, rank
from fewterms._posterior.scorer import Scorer
from fewterms._posterior.snapping import exact_digits, is_exact
from fewterms._search.free import barred, fitted_guess
from fewterms._search.groups import Proposer
from fewterms._search.parts import PartSearch
from fewterms._search.screening import screen_columns
from fewterms._search.templates.filling import (
    Filled,
    Filling,
    Outline,
    fitted,
    from_scratch,
    identified,
    refilled,
    smooth_start,
    within_constraints,
)

_MOST_SWEEPS = 4
_PROGRESS = 1.0  # nats
_KEPT = 8


@np.errstate(all="ignore")
def fill_template(
    frame: Outline,
    data: Observations,
    likelihoods: Sequence[Likelihood],
    guesses: Sequence[Proposal],
    encoding: Encoding,
    parts: PartSearch,
) -> Ranking:
    """The candidates are the fillings, the guesses and the constant."""
    required = np.concatenate([frame.used_columns, *(g.form.tree.used_columns for g in guesses)])
    rows, data = data, for_evidence(data, likelihoods[0])
    flat = np.full(len(data.y), likelihoods[0].constant(data))
    columns, _ = screen_columns(likelihoods[0].working(flat, data), required, parts.select)
    places, data = np.searchsorted(columns, np.arange(frame.width)), data.with_columns(columns)
    parts = parts._replace(settings=parts.settings.with_columns(columns))
    problem, found = _fillings(frame.on_columns(columns), data, likelihoods, parts)
    scorer = Scorer(problem, parts.settings)
    found = [
        within_constraints(identified(fitted(each.filling, scorer, THOROUGH), scorer))
        for each in found
    ]
    exact = [_shortest(each, scorer) for each in found if is_exact(each.scored.form, problem)]
    found = exact or found
    _check_holds(frame, best := max(found, key=lambda each: each.standing))
    formulas = [
        scorer.constant(),
        *scorer.admitted(fitted_guess(g, places, problem) for g in guesses),
    ]
    formulas += [each.scored for each in found if each.scored.is_eligible]
    formulas += _outside(best, scorer, parts)
    ranking = rank(formulas, scorer, rows.with_columns(columns))
    fillings = {_key(each.scored.form): each.filling for each in found}
    names = np.array(encoding.names)
    candidates = []
    for each in ranking.candidates:
        if (filling := fillings.get(_key(each.model.form))) is not None:
            short = filling.with_parameters(each.short_parameters)
            text = f"In your template, {short.describe(names[columns].tolist())}."
            each = each.noted(Note("template", Weight.ANSWER, text))
        candidates.append(each.with_columns(columns))
    return Ranking(candidates, ranking.average.with_columns(columns))


def _key(form: Form) -> bytes:
    return form.tree.codes.tobytes() + form.tree.values.tobytes()


def template_proposer(frame: Outline) -> Proposer:
    """For a search with groups, whose rows are least squares on the scale that is bred."""

    def propose(
        rows: Observations, likelihood: Likelihood, known: Sequence[Form], parts: PartSearch
    ) -> list[Proposal]:
        bred = frame._replace(form=frame.form.with_tree(frame.form.bred_tree(likelihood)))
        free = parts._replace(settings=parts.settings._replace(shape=None))
        problem, found = _fillings(bred, rows, [Gaussian()], free, sweeps=1)
        proposals = []
        for filling, _ in (identified(each, Scorer(problem, free.settings)) for each in found):
            outer = frame.form.with_parameters(filling.frame.form.parameters)
            proposals.append(replace(filling, frame=frame._replace(form=outer)).proposal)
        return proposals

    return propose


def _fillings(
    frame: Outline,
    data: Observations,
    likelihoods: Sequence[Likelihood],
    parts: PartSearch,
    sweeps: int = _MOST_SWEEPS,
) -> tuple[Problem, list[Filled]]:
    """The best few, and the problem of the most probable likelihood."""
    with parts.clock.one_pass():
        domain, free = Domain.of(data.X, parts.seed), parts.settings._replace(shape=None)
    contest = FamilyContest(data, likelihoods, domain, data.X.shape[1], free)
    problem = contest.plain
    scorer = Scorer(problem.subsample(SCORED_ROWS), parts.settings)
    found = [from_scratch(Filling.with_constants(frame), scorer)]
    if found[0].evidence == -np.inf:
        _check_holds(frame, found[0])
    current, unfilled = smooth_start(found[0], scorer), set(frame.holes)
    for sweep in range(sweeps):
        before = -np.inf if unfilled else current.evidence
        for hole in frame.holes:
            options = refilled(current, hole, scorer, parts.reseeded(sweep))
            unfilled.discard(hole)
            found = found if unfilled else _best(found + options)
            current = max(options, key=lambda each: each.evidence) if unfilled else found[0]
        gain = current.evidence - before
        if is_exact(current.scored.form, problem):
            return contest.plainest(problem, current.scored.form), found
        problem = contest.winner([current.scored.proposal])
        scorer = Scorer(problem.subsample(SCORED_ROWS), parts.settings)
        current, *_ = found = _best([fitted(each.filling, scorer) for each in found])
        if not gain > _PROGRESS or parts.clock.must_stop():
            break
    return problem, found


def _best(options: list[Filled]) -> list[Filled]:
    """One of each structure. The eligible come first."""
    kinds: dict[bytes, Filled] = {}
    for each in sorted(options, key=lambda each: -each.evidence):
        kinds.setdefault(each.filling.form.tree.codes.tobytes(), each)
    ranked = list(kinds.values())
    ranked[: 2 * _KEPT] = map(within_constraints, ranked[: 2 * _KEPT])
    return sorted(ranked, key=lambda each: each.standing, reverse=True)[:_KEPT]


def _shortest(exact: Filled, scorer: Scorer) -> Filled:
    short = exact_digits(exact.scored.form, scorer.problem)
    filling = exact.filling.with_parameters(short.parameters)
    return Filled(filling, scorer.assess(filling.proposal))


def _check_holds(frame: Outline, best: Filled) -> None:
    why = best.scored.objection
    if not why and best.scored.gain < -DECISIVE:
        why = "fits the rows far worse than a constant"
    if why:
        template = "{template} {!r} cannot hold: with the best that was found for {}, it {}."
        raise SettingError(template, frame.text, " and ".join(frame.holes), why)


def _outside(best: Filled, scorer: Scorer, parts: PartSearch) -> list[Assessment]:
    """The best formula of a free search, if the rows decisively prefer it to the template."""
    problem = scorer.problem
    if parts.clock.must_stop() or is_exact(best.scored.form, problem):
        return []
    units = parts.settings.units and parts.settings.units.of_bred(problem.likelihood)
    proposals = (
        Proposal(Form.bred(part.tree, problem.likelihood), SEARCH_ORIGIN)
        for part in parts.best(problem.working, units=units)[:1]
    )
    return [
        scorer.assess(barred(rival, "is not of the template's form"))
        for rival in scorer.admitted(map(scorer.refitted, proposals))
        if rival.log_evidence > max(best.evidence, 0.0) + DECISIVE
    ]
