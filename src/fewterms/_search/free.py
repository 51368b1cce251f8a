"""The free search from end to end: screen, breed, look for an exact law, and obey constraints.

Under constraints, its best formulas are repaired. If that costs much, a second search is bred on
the rows as they would be if the best formula were monotone.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, column, joined, number
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.constraints.shape import Monotone, ShapeConstraints
from fewterms._model.fitting import QUICK, THOROUGH, polish
from fewterms._model.form import Form
from fewterms._model.likelihoods import Likelihood
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.residuals import for_evidence
from fewterms._model.standards import DECISIVE, TIED
from fewterms._model.starts import solve
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.domain import Domain, to_standard
from fewterms._posterior.families import SCORED_ROWS, FamilyContest
from fewterms._posterior.problem import (
    SEARCH_ORIGIN,
    UNCONSTRAINED_ORIGIN,
    Problem,
    Proposal,
    SearchSettings,
)
from fewterms._posterior.ranking import Ranking, rank, rank_long
from fewterms._posterior.scorer import Scorer, distinct, is_exact
from fewterms._running.progress import Clock
from fewterms._search.breeding.islands import search, share_of_time
from fewterms._search.breeding.views import View, bred_in_views, dimensionless_views, in_users_units
from fewterms._search.exact.recovery import Recovered, recover, with_law, with_pole
from fewterms._search.lines import best_line, response_surfaces, with_bends
from fewterms._search.screening import Selector, screen_columns
from fewterms._terms.shapes import forward_selection

# A short search, as a share of the main one, finds a model good enough to show the noise.
_PILOT = 0.1
_CONTENDING_FORMULAS = 3

_TERMS_OF_A_LAW = 3

_MENDED = 12
_GRID = np.linspace(0, 1, 33)


@np.errstate(all="ignore")
def find_formulas(
    data: Observations,
    likelihoods: Sequence[Likelihood],
    guesses: Sequence[Proposal],
    settings: SearchSettings,
    select: Selector,
    seed: int,
    clock: Clock,
) -> Ranking:
    """The candidates under the most probable of the likelihoods, of which the first is plainest."""
    rows, data = data, for_evidence(data, likelihoods[0])
    columns, chances = _screened(data, likelihoods[0], guesses, settings.forced, select)
    shape, settings = settings.shape, settings._replace(shape=None)
    varying = int(np.count_nonzero(np.ptp(data.X, axis=0)))
    places, data = np.searchsorted(columns, np.arange(data.X.shape[1])), data.with_columns(columns)
    settings = settings._replace(
        units=settings.units and settings.units.with_columns(columns),
        forced=tuple(places[list(settings.forced)].tolist()),
    )
    with clock.one_pass():
        domain = Domain.of(data.X, seed)
    contest = FamilyContest(data, likelihoods, domain, varying, settings)
    if clock.must_stop() and not guesses and shape is None:  # There is time only for a line.
        scorer = Scorer(contest.plain, settings)
        found = rank([scorer.constant(), *best_line(scorer)], scorer, rows.with_columns(columns))
        return found.with_columns(columns)
    # Least squares needs no pilot: it has no anchor, and most often is the family in the end.
    leaders = contest.pilots()
    is_settled = not varying or (len(leaders) == 1 and leaders[0].likelihood.is_least_squares(data))
    # A second pilot asks whether wild rows are a feature after all, which takes a whole search.
    shares = [0.0 if is_settled else _PILOT, 1.0]
    pilots = [
        _pilot(
            each, chances, [fitted_guess(g, places, each) for g in guesses], settings, clock, share
        )
        for each, share in zip(leaders, shares, strict=False)
    ]
    problem = pilots[0].problem
    if not is_settled:
        problem = contest.winner([each for pilot in pilots for each in pilot.found + pilot.guesses])
    versions = zip(*(pilot.guesses for pilot in pilots), strict=True)
    guesses = [
        min(each, key=lambda g: -Scorer(problem, settings).assess(g).gain) for each in versions
    ]
    trees = [tree for each in pilots for tree in each.trees]
    for _ in range(1 + is_settled):
        searched = problem
        if (
            pilots[1:]
            and pilots[1].bred
            and _is_same(problem, pilots[1].problem)
            and _is_plain(settings)
        ):
            harvest = Harvest(pilots[1].bred, [], [])  # That was the whole search.
        elif trees and clock.must_stop(share_of_time(problem)):
            harvest = Harvest(
                [to_standard(t, problem.columns, problem.target) for t in trees], [], []
            )
        elif varying:
            known = _known(problem, settings, guesses) + trees
            harvest = harvested(problem, chances, known, settings, clock)
        else:
            harvest = Harvest([], [], [])
        problem, bred = _finished(harvest, problem, contest, guesses, settings, clock)
        if problem.likelihood.name == searched.likelihood.name or clock.must_stop():
            break
        trees = [in_users_units(each, searched) for each in harvest.trees[:_CONTENDING_FORMULAS]]
    if shape is not None:
        settings = settings._replace(shape=shape.with_columns(columns))
        bred = within_constraints(bred, _few(problem, settings), chances, clock)
    ranking = _ranked(bred, guesses, Scorer(problem, settings), rows.with_columns(columns), clock)
    return ranking.with_columns(columns)


class Harvest(NamedTuple):
    trees: list[Tree]  # in standard units, best first
    balanced: list[Tree]  # bred on the `views`, and in the user's units
    views: list[View]

    def recovered(
        self, problem: Problem, settings: SearchSettings, clock: Clock
    ) -> Recovered | None:
        """An exact law or a better formula, if further effort is called for and finds one."""
        if not self.trees:
            return None
        return recover(problem, in_users_units(self.trees[0], problem), self.views, settings, clock)

    def assessed(
        self, recovered: Recovered | None, problem: Problem, scorer: Scorer, clock: Clock
    ) -> list[Assessment]:
        """Best first. They were bred on `problem`."""
        if recovered and recovered.is_law:
            plain, found = scorer.problem, (in_users_units(tree, problem) for tree in self.trees)
            trees = [to_standard(tree, plain.columns, plain.target) for tree in found]
            return with_law(recovered.tree, trees, scorer, clock)
        better = [to_standard(recovered.tree, problem.columns, problem.target)] if recovered else []
        bred = scorer.bred(better + self.trees, clock)
        bred = scorer.joined(bred, self.balanced) if self.balanced else bred
        return with_pole(recovered.tree, bred, scorer) if recovered else bred


def harvested(
    problem: Problem, chances: Floats, known: list[Tree], settings: SearchSettings, clock: Clock
) -> Harvest:
    """Bred on the dimensionless groups, if there are units, and then on the columns."""
    few = problem.subsample(SCORED_ROWS)
    views = dimensionless_views(settings.units, few)
    balanced = bred_in_views(views, few, settings, clock)
    return Harvest(search(problem, chances, known + balanced, settings, clock), balanced, views)


def _finished(
    harvest: Harvest,
    problem: Problem,
    contest: FamilyContest,
    guesses: list[Proposal],
    settings: SearchSettings,
    clock: Clock,
) -> tuple[Problem, list[Assessment]]:
    """The search's trees, after any further effort; and the problem that they are scored on."""
    recovered = harvest.recovered(problem, settings, clock)
    if recovered and recovered.is_law:
        return contest.plain, harvest.assessed(
            recovered, problem, _few(contest.plain, settings), clock
        )
    bred = harvest.assessed(recovered, problem, _few(problem, settings), clock)
    best = [each.proposal for each in bred[:_CONTENDING_FORMULAS]]
    if best and is_exact(best[0].form, problem):
        return contest.plainest(problem, best[0].form), bred
    final = problem if clock.must_stop() else contest.winner(best + guesses)
    return (problem if _is_same(final, problem) else final), bred


def _screened(
    data: Observations,
    likelihood: Likelihood,
    guesses: Sequence[Proposal],
    forced: Sequence[int],
    select: Selector,
) -> tuple[Ints, Floats]:
    working = likelihood.working(np.full(len(data.y), likelihood.constant(data)), data)
    required = [column for guess in guesses for column in guess.form.tree.used_columns]
    return screen_columns(working, np.array([*required, *forced], np.int64), select)


class _Pilot(NamedTuple):
    problem: Problem
    guesses: list[Proposal]
    found: list[Proposal]
    trees: list[Tree]  # the same, unsimplified, so that units leave no trace in the next search
    bred: list[Tree]  # all of its finalists, in standard units


def _pilot(
    problem: Problem,
    chances: Floats,
    guesses: list[Proposal],
    settings: SearchSettings,
    clock: Clock,
    share: float,
) -> _Pilot:
    if not share or (share == 1 and clock.must_stop(share_of_time(problem))):
        return _Pilot(problem, guesses, [], [], [])
    children = max(1, int(share * settings.children))
    brief = settings._replace(children=children, restarts=1, verbose=False)
    bred = search(problem, chances, _known(problem, settings, guesses), brief, clock)
    trees = bred[:_CONTENDING_FORMULAS]
    found = [each.proposal for each in _few(problem, settings).bred(trees, clock, tidy=False)]
    return _Pilot(problem, guesses, found, [in_users_units(each, problem) for each in trees], bred)


def _is_plain(settings: SearchSettings) -> bool:
    return settings.units is None and settings.restarts == 1


def _few(problem: Problem, settings: SearchSettings) -> Scorer:
    return Scorer(problem.subsample(SCORED_ROWS), settings)


def _known(problem: Problem, settings: SearchSettings, formulas: Sequence[Proposal]) -> list[Tree]:
    """What breeding starts from: these formulas, and forward selection's additive ones."""
    likelihood, few = problem.likelihood, _few(problem, settings)
    trees = [each.form.bred_tree(likelihood) for each in formulas]
    rows = few.problem.standard
    sums = few.dictionary.sums(rows.y, rows.relative_weights) if few.dictionary else ()
    return trees + [in_users_units(each.tree(), problem) for each in sums]


def _is_same(new: Problem, old: Problem) -> bool:
    """Whether formulas would be scored alike, as they are where no anchor matters."""
    is_same = (
        new.likelihood.name == old.likelihood.name
        and new.dispersion == old.dispersion
        and new.data.count == old.data.count
    )
    return is_same and old.likelihood.has_fixed_weights(old.data)


def _ranked(
    bred: list[Assessment],
    guesses: list[Proposal],
    scorer: Scorer,
    data: Observations,
    clock: Clock,
) -> Ranking:
    few = _few(scorer.problem, scorer.settings)
    formulas = [few.constant(), *few.admitted(few.refitted(g, THOROUGH) for g in guesses)]
    plain = (
        best_line(few)
        if clock.must_stop()
        else with_bends(few) + response_surfaces(few) + _log_linear(few)
    )
    for each in plain + bred:
        is_current = each.problem is few.problem
        formulas += [each] if is_current else few.admitted([few.refitted(each.proposal)])
    if few.problem is scorer.problem:
        return rank(distinct(formulas), scorer, data, shrink=True)
    return rank_long(distinct(formulas), few, scorer, data, hurry=bool(clock.stopped))


def _log_linear(scorer: Scorer) -> list[Assessment]:
    """Sums of columns and their logarithms, which a rough working response hides from breeding."""
    problem, rows = scorer.problem, scorer.problem.standard
    is_allowed = {"add", "log"} <= set(scorer.settings.operators)
    if not (is_allowed and problem.n_columns) or problem.likelihood.is_least_squares(problem.data):
        return []
    order, found = problem.domain.order, []
    path = forward_selection(rows.X[:, order], rows.y, rows.relative_weights)
    options = [
        [column(at), applied("log", column(at))][: 1 + int(rows.X[:, at].min() > 0)]
        for at in order[list(islice(path, _TERMS_OF_A_LAW))].tolist()
    ]
    one = number(1.0, free=True)
    for count in range(1, len(options) + 1):
        sums = (
            Form(joined("add", [*(applied("mul", one, term) for term in terms), one]))
            for terms in product(*options[:count])
        )
        fits = (polish(each, rows, Gaussian(), QUICK) for each in sums)
        found += scorer.converted(min(fits, key=lambda each: each[1])[0].tree, SEARCH_ORIGIN)
    return found


def fitted_guess(guess: Proposal, places: Ints, problem: Problem) -> Proposal:
    form = guess.form.with_tree(guess.form.tree.with_columns(places))
    form, loss, _ = solve(form, problem.data, problem.likelihood.within_groups, problem.seed)
    if loss == np.inf:
        raise ValueError(
            f"The guess {guess.guess!r} is undefined or overflows on some rows, whatever its "
            "constants. Look for a logarithm, root or division of a column that reaches zero."
        )
    return guess._replace(form=form)


def within_constraints(
    bred: list[Assessment], scorer: Scorer, chances: Floats, clock: Clock
) -> list[Assessment]:
    """Best first. The best free formula leads, unable to win, if it is decisively better."""
    if not bred or (shape := scorer.settings.shape) is None:
        return bred
    is_current = bred[0].problem.likelihood.name == scorer.problem.likelihood.name
    proposals = [each.proposal if is_current else scorer.refitted(each.proposal) for each in bred]
    free = scorer.assess(proposals[0])
    found = scorer.admitted(proposals[:_MENDED])
    found += [each for each in map(scorer.assess, proposals[_MENDED:]) if each.is_eligible]
    if _cost(free, found) > TIED and not clock.must_stop():
        again = _bred_on_monotone_rows(free, found, shape, chances, clock)
        found += scorer.admitted([*again, *map(scorer.refitted, again)])
    found = distinct(found[place] for place in scorer.order(found)) if found else []
    if _cost(free, found) < DECISIVE:
        return found
    return [scorer.assess(barred(free, free.objection)), *found]


def barred(scored: Assessment, objection: str) -> Proposal:
    return scored.proposal._replace(
        origin=UNCONSTRAINED_ORIGIN, code_length=scored.code_length, objection=objection
    )


def _cost(free: Assessment, found: list[Assessment]) -> float:
    """The evidence that within_constraints loses. The constant always obeys."""
    return free.log_evidence - max([0.0, *(each.log_evidence for each in found)])


def _bred_on_monotone_rows(
    free: Assessment,
    found: list[Assessment],
    shape: ShapeConstraints,
    chances: Floats,
    clock: Clock,
) -> list[Proposal]:
    problem, settings = free.problem, free.settings._replace(shape=None)
    constraints = shape.monotone(problem.bounded[0].box)
    best, *known = (each.form.bred_tree(problem.likelihood) for each in (free, *found))
    changes = sum(_isotonic_changes(best, problem.data.X, each) for each in constraints)
    if not np.any(changes):
        return []
    moved = replace(problem, working=replace(problem.working, y=problem.working.y + changes))
    trees = search(moved, chances, known, settings, clock)
    return [each.proposal for each in Scorer(moved, settings).bred(trees[: 2 * _MENDED], clock)]


def _isotonic_changes(formula: Tree, X: Floats, constraint: Monotone) -> Floats:
    """At each row, from the formula to the nearest monotone curve along that row's line."""
    from scipy.optimize import isotonic_regression

    x, changes = X[:, constraint.column], np.zeros(len(X))
    grid, moved = np.quantile(x, _GRID), np.arange(X.shape[1]) == constraint.column
    curves = np.array([numpy_values(formula, np.where(moved, at, X)) for at in grid]).T
    for row, curve in enumerate(curves):
        nearest = isotonic_regression(curve, increasing=constraint.direction > 0).x
        changes[row] = np.interp(x[row], grid, nearest - curve)
    return changes
