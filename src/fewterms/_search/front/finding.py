"""The recommended method from end to end: steer, breed and judge."""

from collections.abc import Sequence

import numpy as np

from fewterms._arrays import Ints
from fewterms._expression.evaluation import evaluate
from fewterms._model.candidate import Candidate
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.starts import fit_from_scratch
from fewterms._progress import Clock
from fewterms._search.front.breeding.archipelago import search
from fewterms._search.front.judging.criteria import Criterion
from fewterms._search.front.judging.finishing import Judge
from fewterms._search.front.judging.ranking import rank
from fewterms._search.front.problem import Problem
from fewterms._search.front.proposal import Proposal
from fewterms._search.front.settings import SearchSettings
from fewterms._search.front.steering import Selector, steer

# Short searches, as shares of the main one, that move the least-squares stand-in to a good model.
_PILOTS = (0.05, 0.15)
_PILOTS_FINALISTS = 8


@np.errstate(all="ignore")
def find_formulas(
    data: Observations,
    likelihood: Likelihood,
    guesses: Sequence[Proposal],
    settings: SearchSettings,
    criterion: Criterion,
    select: Selector,
    seed: int,
    clock: Clock,
) -> list[Candidate]:
    """The winner first."""
    eta = np.full(len(data.y), likelihood.constant(data))
    required = [column for guess in guesses for column in guess.form.tree.used_columns]
    columns, chances = steer(likelihood.working(eta, data), np.array(required, np.int64), select)
    varying = int(np.count_nonzero(np.ptp(data.X, axis=0)))
    places = np.searchsorted(columns, np.arange(data.X.shape[1]))
    problem = Problem.of(data.with_columns(columns), likelihood, eta, varying, seed)
    guesses = [_fitted_guess(guess, places, problem) for guess in guesses]
    known = [guess.form.predictor_tree(likelihood) for guess in guesses]
    for share in _PILOTS if varying and not likelihood.is_least_squares(data) else ():
        children = max(1, int(share * settings.children))
        brief = settings._replace(children=children, restarts=1, verbose=False)
        trees = search(problem, chances, known, brief, clock)[:_PILOTS_FINALISTS]
        found = Judge(problem, settings, criterion).finish(trees, [], clock)
        known += [each.form.predictor_tree(likelihood) for each in found]
        best = found[int(criterion(found, data.count).argmin())].form
        eta = evaluate(best.predictor_tree(likelihood), problem.data.X)
        problem = Problem.of(problem.data, likelihood, eta, varying, seed)
    trees = search(problem, chances, known, settings, clock) if varying else []
    judge = Judge(problem, settings, criterion)
    return [each.with_columns(columns) for each in rank(judge.finish(trees, guesses, clock), judge)]


def _fitted_guess(guess: Proposal, places: Ints, problem: Problem) -> Proposal:
    form = guess.form.with_tree(guess.form.tree.with_columns(places))
    form, loss = fit_from_scratch(form, problem.data, problem.likelihood, problem.seed)
    if loss == np.inf:
        raise ValueError(
            f"The guess {guess.guess!r} is undefined or overflows on some rows, whatever its "
            "constants. Look for a logarithm, root or division of a column that reaches zero."
        )
    return guess._replace(form=form)
