"""Ensembles of searches on AIC: PST2E, bagged stepwise, and the genetic algorithms."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import entr

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._kernels.selection.model import Criterion, Model, fill_misfits
from fewterms._kernels.selection.stepwise import Stepping
from fewterms._published.ensembles.voting import (
    Ballot,
    Ensemble,
    Resampler,
    each_member,
    has_target,
    prune,
    refit_member,
    resampled,
    screened,
)
from fewterms._selection.chains import MAX_TRIES, Runner, Votes, grow_members
from fewterms._selection.design import Design
from fewterms._selection.posterior import search_problem
from fewterms._selection.problem import GramProblem, aic

# With a shortlist of one, the stochastic search adds or drops the best single term.
_GREEDY = Stepping(kappa=1.0, max_tries=1, shortlist=1)
_DISTINCT_IN_A_BOOTSTRAP = 1 - 1 / math.e

# The settings of the authors' program.
MAX_GENERATIONS = 200
_FIRST_SHARE = 0.35
_PILOTS = 5
_CONVERGED_ENTROPY = 0.05
_SIGNIFICANT_GAP = 0.8225
# A population of p, with a mutation rate of 1 / p, cannot settle if p is only a few.
_LEAST_POPULATION = 10
_PILOT_STREAMS = 1

# AdaBoost.RT's usual 1 or 2 would leave a handful of rows with all the weight after a few rounds.
_BOOSTING_POWER = 0.5
MAX_ROUNDS = 50


def pst2e_votes(
    design: Design, count: int, kappa: float, keep: float, prune_by: str, runner: Runner
) -> Votes:
    design = screened(design)
    criterion = aic(design)
    stepping = Stepping(float(kappa), MAX_TRIES, shortlist=len(design.labels))
    problem = search_problem(design, criterion, runner)
    members = grow_members(problem, criterion, stepping, count, runner)
    ensemble = Ensemble(design, [Ballot.of(np.flatnonzero(held)[1:]) for held in members.held])
    return prune(ensemble, members.criterion, members.misfit, keep, prune_by)


def diversity(votes: Votes) -> float:
    """The variance between members of the vote for a term, averaged over the terms."""
    count = len(votes.members)
    shares = np.bincount(np.concatenate(votes.members)) / count
    return float(shares @ (1 - shares) * count / max(count - 1, 1) / len(votes.labels))


def strength(votes: Votes) -> float:
    """How much better than the empty model's the members' AIC is, on average."""
    return float(-votes.member_facts["criterion"].mean())


def bagged_stepwise(design: Design, count: int, row_groups: Ints, runner: Runner) -> Ensemble:
    design = screened(design, _DISTINCT_IN_A_BOOTSTRAP)
    grow = partial(_stepwise_member, design, Resampler.of(design.weights, row_groups), runner)
    return Ensemble(design, each_member("Members", grow, count, runner))


def stepwise_terms(design: Design, seed: int) -> Ints:
    criterion, alone = aic(design), Runner(seed, n_jobs=1)
    member = grow_members(search_problem(design, criterion, alone), criterion, _GREEDY, 1, alone)
    return 1 + np.flatnonzero(member.held[0, 1:])


def _stepwise_member(design: Design, resampler: Resampler, runner: Runner, number: int) -> Ballot:
    sample = resampled(design, resampler.bootstrap(np.random.default_rng(runner.stream(number))))
    return Ballot.of(stepwise_terms(sample, runner.seed) if has_target(sample) else [])


class Evolution(NamedTuple):
    """Of populations `[individual, term]`, in which term 0 is always held."""

    problem: GramProblem
    criterion: Criterion
    observations: float  # times the coefficients that a column has

    @classmethod
    def of(cls, design: Design, runner: Runner) -> "Evolution":
        criterion = aic(design)
        each = design.likelihood.contrasts(design.data).shape[1]
        return cls(search_problem(design, criterion, runner), criterion, design.observations * each)

    def generations(self, random: Generator) -> Iterator[Bools]:
        """Each population that is bred: the better half of the one before, then their children."""
        model, terms = self.problem.workspace(), len(self.problem.starts) - 2
        half = (max(terms, _LEAST_POPULATION) + 1) // 2
        population = random.random((2 * half, 1 + terms)) < _FIRST_SHARE
        population[:, 0] = True
        # In the design's order the best terms are neighbours, which a crossover seldom parts.
        places = np.r_[0, random.permutation(terms)]
        scores = self.scores(model, population)
        while True:
            better = np.argsort(scores.round(6), kind="stable")[:half]
            children = _children(population[better], places, random)
            population = np.vstack([population[better], children])
            yield population
            scores = np.r_[scores[better], self.scores(model, children)]

    def scores(self, model: Model, population: Bools) -> Floats:
        """n log GCV, where GCV = RSS / (1 - k / n)**2. In other families, deviance is n log RSS."""
        columns = np.diff(self.problem.starts) @ population.T
        fits = (columns <= self.problem.max_columns) & (columns < self.observations)
        misfits, scores = np.empty(fits.sum()), np.full(len(population), np.inf)
        criterion = self.criterion._replace(size_cost=self.criterion.size_cost.copy())
        fill_misfits(model, criterion, population[fits], misfits)
        rows = self.observations
        scores[fits] = misfits - 2 * rows * np.log1p(-columns[fits] / rows)
        return scores


def pga(
    design: Design, count: int, generations: int | None, runner: Runner
) -> tuple[Ensemble, int]:
    """And the number of generations: by default, half of what a population takes to converge."""
    design = screened(design)
    evolution = Evolution.of(design, runner)
    generations = generations or _half_way(evolution, runner)
    grow = partial(_pga_member, evolution, generations, runner)
    return Ensemble(design, each_member("Members", grow, count, runner)), generations


def pboostga(
    design: Design, count: int, rounds: int, generations: int | None, runner: Runner
) -> tuple[Ensemble, int]:
    """As `pga`, but the members come in sequences, in which each reweighs the rows for the next."""
    design = screened(design)
    generations = generations or _half_way(Evolution.of(design, runner), runner)
    grow = partial(_boosted_members, design, rounds, generations, runner)
    sequences = each_member("Members", grow, -(-count // rounds), runner)
    return Ensemble(design, [each for own in sequences for each in own][:count]), generations


def _boosted_members(
    design: Design, rounds: int, generations: int, runner: Runner, number: int
) -> list[Ballot]:
    """After AdaBoost.RT: a row is wrong if its deviance is above the member's mean."""
    ballots, weights, alone = [], design.weights, Runner(runner.seed, n_jobs=1)
    for member in range(number * rounds, (number + 1) * rounds):
        weighted = design._replace(weights=weights)
        ballots.append(_pga_member(Evolution.of(weighted, alone), generations, runner, member))
        fitted = refit_member(weighted, tuple(ballots[-1].held.tolist()))
        deviances = fitted.likelihood.deviances(fitted.eta, weighted.data)
        is_wrong = deviances > np.average(deviances, weights=weights) * (1 + 1e-9)
        if error := np.average(is_wrong, weights=weights):
            weights = weights * np.where(is_wrong, 1.0, error**_BOOSTING_POWER)
            weights *= design.observations / weights.sum()
    return ballots


def _half_way(evolution: Evolution, runner: Runner) -> int:
    lengths = each_member("Pilots", partial(_pilot, evolution, runner), _PILOTS, runner)
    return max(1, round(sum(lengths) / _PILOTS / 2))


def has_clear_gap(importances: Floats, members: int) -> bool:
    """Whether the largest gap in the ranking is more than the members' own randomness explains."""
    return bool(np.diff(np.sort(importances)).max(initial=0) >= _SIGNIFICANT_GAP / members**0.5)


def _children(parents: Bools, places: Ints, random: Generator) -> Bools:
    """One-point crossover of two random parents, then mutation. `places` orders the genes."""
    count, genes = parents.shape
    mothers, fathers = parents[random.integers(count, size=(2, count))]
    cuts = random.integers(1, max(genes - 1, 2), (count, 1))
    children = np.where(places < cuts, mothers, fathers)
    children[:, 1:] ^= random.random((count, genes - 1)) < 1 / max(genes - 1, _LEAST_POPULATION)
    return children


def _pilot(evolution: Evolution, runner: Runner, number: int) -> int:
    """The generations until the survivors agree. Mutation never lets their children do so."""
    populations = evolution.generations(
        np.random.default_rng(runner.stream(number, _PILOT_STREAMS))
    )
    for generation, population in enumerate(islice(populations, MAX_GENERATIONS), start=1):
        shares = population[: len(population) // 2, 1:].mean(axis=0)
        if np.mean(entr(shares) + entr(1 - shares)) / np.log(2) < _CONVERGED_ENTROPY:
            return generation
    return MAX_GENERATIONS


def _pga_member(evolution: Evolution, generations: int, runner: Runner, number: int) -> Ballot:
    populations = evolution.generations(np.random.default_rng(runner.stream(number)))
    shares = next(islice(populations, generations - 1, None))[:, 1:].mean(axis=0)
    return Ballot(1 + np.arange(len(shares)), shares)
