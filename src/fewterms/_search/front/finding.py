"""The recommended method from end to end: steer, breed and judge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._expression.tree import Tree
from fewterms._model.fitting import THOROUGH
from fewterms._model.form import Form
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.starts import fit_from_scratch
from fewterms._progress import Clock
from fewterms._search.front.breeding.archipelago import search
from fewterms._search.front.constrained import obeying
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
from fewterms._search.front.scaling import from_origins, to_users_scales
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
    contest = FamilyContest(data, likelihoods, Domain.of(data.X, seed), varying, settings)
    is_settled = not varying or (len(likelihoods) == 1 and likelihoods[0].is_least_squares(data))
    # A second pilot asks whether wild rows are a feature after all, which takes a whole search.
    shares = [0.0 if is_settled else _PILOT, 1.0]
    pilots = [
        _pilot(
            each, chances, [_fitted_guess(g, places, each) for g in guesses], settings, clock, share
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
    trees = search(problem, chances, known, settings, clock) if varying else []
    bred = _few(problem, settings).bred(trees, clock)
    best = [each.proposal for each in bred[:_CONTENDING_FORMULAS]]
    if best and is_exact(best[0].form, problem):
        problem = contest.plainest(problem, best[0].form)
    elif not _is_same(final := contest.winner(best + guesses), problem):
        problem = final
    if demands is not None:
        settings = settings._replace(demands=demands.with_columns(columns))
        bred = obeying(bred, _few(problem, settings), chances, clock)
    ranking = _ranked(bred, guesses, Judge(problem, settings), data)
    candidates = [each.with_columns(columns) for each in ranking.candidates]
    return Ranking(candidates, ranking.average.with_columns(columns))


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
    return _Pilot(problem, guesses, found, [_in_users_units(each, problem) for each in trees])


def _in_users_units(tree: Tree, problem: Problem) -> Tree:
    return from_origins(to_users_scales(tree, problem.columns, problem.target), problem.columns)


def _few(problem: Problem, settings: SearchSettings) -> Judge:
    return Judge(problem.subsample(JUDGED_ROWS), settings)


def _known(problem: Problem, settings: SearchSettings, formulas: Sequence[Proposal]) -> list[Tree]:
    """What breeding starts from: these formulas, and forward selection's additive ones."""
    likelihood, few = problem.likelihood, _few(problem, settings)
    as_bred = Form.mean_tree if likelihood.breeds_means else Form.predictor_tree
    trees = [as_bred(each.form, likelihood) for each in formulas]
    rows = few.problem.standard
    sums = projections(few.dictionary, rows.y, rows.relative_weights) if few.dictionary else ()
    return trees + [_in_users_units(tree, problem) for tree in sums]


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


def _fitted_guess(guess: Proposal, places: Ints, problem: Problem) -> Proposal:
    form = guess.form.with_tree(guess.form.tree.with_columns(places))
    form, loss = fit_from_scratch(form, problem.data, problem.likelihood, problem.seed)
    if loss == np.inf:
        raise ValueError(
            f"The guess {guess.guess!r} is undefined or overflows on some rows, whatever its "
            "constants. Look for a logarithm, root or division of a column that reaches zero."
        )
    return guess._replace(form=form)
