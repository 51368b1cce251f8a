"""The parallel genetic algorithm: many short evolutions of sets of terms, each stopped early."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import entr

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._kernels.selection.model import Criterion, Model
from fewterms._kernels.selection.scoring import fill_misfits
from fewterms._selection.anchoring import search_problem
from fewterms._selection.ballots import Ballot, each_member
from fewterms._selection.criteria import aic
from fewterms._selection.design import Design
from fewterms._selection.problem import GramProblem
from fewterms._selection.pruning import Ensemble, screened
from fewterms._selection.tasks import Runner

# The settings of the authors' program.
MAX_GENERATIONS = 200
_FIRST_SHARE = 0.35
_PILOTS = 5
_CONVERGED_ENTROPY = 0.05
_SIGNIFICANT_GAP = 0.8225
# A population of p, with a mutation rate of 1 / p, cannot settle if p is only a few.
_LEAST_POPULATION = 10
_PILOT_STREAMS = 1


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
    if generations is None:
        lengths = each_member("Pilots", partial(_pilot, evolution, runner), _PILOTS, runner)
        generations = max(1, round(sum(lengths) / _PILOTS / 2))
    grow = partial(_member, evolution, generations, runner)
    return Ensemble(design, each_member("Members", grow, count, runner)), generations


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


def _member(evolution: Evolution, generations: int, runner: Runner, number: int) -> Ballot:
    populations = evolution.generations(np.random.default_rng(runner.stream(number)))
    shares = next(islice(populations, generations - 1, None))[:, 1:].mean(axis=0)
    return Ballot(1 + np.arange(len(shares)), shares)
