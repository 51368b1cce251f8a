"""The recommended method from end to end: steer, breed and judge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.tree import Tree
from fewterms._model.fitting import THOROUGH
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.starts import fit_from_scratch
from fewterms._running.progress import Clock
from fewterms._search.front.breeding.archipelago import search
from fewterms._search.front.breeding.views import View, in_users_units
from fewterms._search.front.constrained import obeying
from fewterms._search.front.deepening.admission import with_law, with_pole
from fewterms._search.front.deepening.effort import deepen
from fewterms._search.front.dimensions import bred_in_views, dimensionless_views
from fewterms._search.front.domain import Domain
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.bends import with_bends
from fewterms._search.front.judging.families import JUDGED_ROWS, FamilyContest
from fewterms._search.front.judging.final_form import is_exact
from fewterms._search.front.judging.finishing import Judge, distinct
from fewterms._search.front.judging.projection import projections
from fewterms._search.front.judging.ranking import Ranking, rank
from fewterms._search.front.problem import Problem
from fewterms._search.front.proposal import Proposal
from fewterms._search.front.scaling import to_standard
from fewterms._search.front.settings import SearchSettings
from fewterms._search.front.steering import Selector, steer

# A short search, as a share of the main one, finds a model good enough to show the noise.
_PILOT = 0.1
_CONTENDING_FORMULAS = 3
_FINISHED_ON_ALL_ROWS = 8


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
    columns, chances = _steered(data, likelihoods[0], guesses, select)
    demands, settings = settings.demands, settings._replace(demands=None)
    varying = int(np.count_nonzero(np.ptp(data.X, axis=0)))
    places, data = np.searchsorted(columns, np.arange(data.X.shape[1])), data.with_columns(columns)
    settings = settings._replace(units=settings.units and settings.units.with_columns(columns))
    contest = FamilyContest(data, likelihoods, Domain.of(data.X, seed), varying, settings)
    is_settled = not varying or (len(likelihoods) == 1 and likelihoods[0].is_least_squares(data))
    # A second pilot asks whether wild rows are a feature after all, which takes a whole search.
    shares = [0.0 if is_settled else _PILOT, 1.0]
    pilots = [
        _pilot(
            each, chances, [fitted_guess(g, places, each) for g in guesses], settings, clock, share
        )
        for each, share in zip(contest.pilots(), shares, strict=False)
    ]
    problem = pilots[0].problem
    if not is_settled:
        problem = contest.winner([each for pilot in pilots for each in pilot.found + pilot.guesses])
    versions = zip(*(pilot.guesses for pilot in pilots), strict=True)
    guesses = [
        min(each, key=lambda g: -Judge(problem, settings).assess(g).gain) for each in versions
    ]
    known = _known(problem, settings, guesses) + [tree for p in pilots for tree in p.trees]
    views = dimensionless_views(settings.units, problem.subsample(JUDGED_ROWS)) if varying else []
    balanced = bred_in_views(views, problem.subsample(JUDGED_ROWS), settings, clock)
    trees = search(problem, chances, known + balanced, settings, clock) if varying else []
    harvest = _Harvest(trees, balanced, views)
    problem, bred = _finished(harvest, problem, contest, guesses, settings, clock)
    if demands is not None:
        settings = settings._replace(demands=demands.with_columns(columns))
        bred = obeying(bred, _few(problem, settings), chances, clock)
    ranking = _ranked(bred, guesses, Judge(problem, settings), data)
    candidates = [each.with_columns(columns) for each in ranking.candidates]
    return Ranking(candidates, ranking.average.with_columns(columns))


class _Harvest(NamedTuple):
    trees: list[Tree]  # in standard units, best first
    balanced: list[Tree]  # bred on the `views`, and in the user's units
    views: list[View]


def _finished(
    harvest: _Harvest,
    problem: Problem,
    contest: FamilyContest,
    guesses: list[Proposal],
    settings: SearchSettings,
    clock: Clock,
) -> tuple[Problem, list[Assessment]]:
    """The search's trees, after any further effort; and the problem that they are judged on."""
    trees = harvest.trees
    found = [in_users_units(tree, problem) for tree in trees]
    deepened = deepen(problem, found[0], harvest.views, settings, clock) if found else None
    if deepened and deepened.is_law:
        plain = contest.plain
        trees = [to_standard(tree, plain.columns, plain.target) for tree in found]
        return plain, with_law(deepened.tree, trees, _few(plain, settings), clock)
    judge = _few(problem, settings)
    if deepened:
        trees = [to_standard(deepened.tree, problem.columns, problem.target), *trees]
    bred = judge.bred(trees, clock)
    bred = judge.joined(bred, harvest.balanced) if harvest.balanced else bred
    bred = with_pole(deepened.tree, bred, judge) if deepened else bred
    best = [each.proposal for each in bred[:_CONTENDING_FORMULAS]]
    if best and is_exact(best[0].form, problem):
        return contest.plainest(problem, best[0].form), bred
    final = contest.winner(best + guesses)
    return (problem if _is_same(final, problem) else final), bred


def _steered(
    data: Observations, likelihood: Likelihood, guesses: Sequence[Proposal], select: Selector
) -> tuple[Ints, Floats]:
    working = likelihood.working(np.full(len(data.y), likelihood.constant(data)), data)
    required = [column for guess in guesses for column in guess.form.tree.used_columns]
    return steer(working, np.array(required, np.int64), select)


class _Pilot(NamedTuple):
    problem: Problem
    guesses: list[Proposal]
    found: list[Proposal]
    trees: list[Tree]  # the same, unsimplified, so that units leave no trace in the next search


def _pilot(
    problem: Problem,
    chances: Floats,
    guesses: list[Proposal],
    settings: SearchSettings,
    clock: Clock,
    share: float,
) -> _Pilot:
    if not share:
        return _Pilot(problem, guesses, [], [])
    children = max(1, int(share * settings.children))
    brief = settings._replace(children=children, restarts=1, verbose=False)
    trees = search(problem, chances, _known(problem, settings, guesses), brief, clock)
    trees = trees[:_CONTENDING_FORMULAS]
    found = [each.proposal for each in _few(problem, settings).bred(trees, clock, tidy=False)]
    return _Pilot(problem, guesses, found, [in_users_units(each, problem) for each in trees])


def _few(problem: Problem, settings: SearchSettings) -> Judge:
    return Judge(problem.subsample(JUDGED_ROWS), settings)


def _known(problem: Problem, settings: SearchSettings, formulas: Sequence[Proposal]) -> list[Tree]:
    """What breeding starts from: these formulas, and forward selection's additive ones."""
    likelihood, few = problem.likelihood, _few(problem, settings)
    trees = [each.form.bred_tree(likelihood) for each in formulas]
    rows = few.problem.standard
    sums = projections(few.dictionary, rows.y, rows.relative_weights) if few.dictionary else ()
    return trees + [in_users_units(tree, problem) for tree in sums]


def _is_same(new: Problem, old: Problem) -> bool:
    """Whether formulas would be judged alike, as they are where no anchor matters."""
    is_same = new.likelihood is old.likelihood and new.data.count == old.data.count
    return is_same and old.likelihood.has_fixed_weights(old.data)


def _ranked(
    bred: list[Assessment], guesses: list[Proposal], judge: Judge, data: Observations
) -> Ranking:
    """On a long table, only the best few are fitted to all rows, and need no shrinking."""
    is_long = len(data.y) > JUDGED_ROWS
    formulas = [judge.constant(), *judge.admitted(judge.refitted(g, THOROUGH) for g in guesses)]
    lines = with_bends(_few(judge.problem, judge.settings))
    for each in lines + (bred[:_FINISHED_ON_ALL_ROWS] if is_long else bred):
        is_current = each.problem is judge.problem
        formulas += [each] if is_current else judge.admitted([judge.refitted(each.proposal)])
    return rank(distinct(formulas), judge, data, shrink=not is_long)


def fitted_guess(guess: Proposal, places: Ints, problem: Problem) -> Proposal:
    form = guess.form.with_tree(guess.form.tree.with_columns(places))
    form, loss = fit_from_scratch(form, problem.data, problem.likelihood, problem.seed)
    if loss == np.inf:
        raise ValueError(
            f"The guess {guess.guess!r} is undefined or overflows on some rows, whatever its "
            "constants. Look for a logarithm, root or division of a column that reaches zero."
        )
    return guess._replace(form=form)
