"""Stochastic stepwise members, Markov chains over models, and the votes that they report."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator
from scipy.linalg.lapack import dtrtrs

from fewterms._common.arrays import Bools, Floats, Ints, Words
from fewterms._kernels.selection.chain import Chain, advance
from fewterms._kernels.selection.model import Criterion, Model
from fewterms._kernels.selection.stepwise import Pool, Stepping, grow_member
from fewterms._running.progress import map_with_progress
from fewterms._selection.design import Design
from fewterms._selection.problem import GramProblem, writable
from fewterms._terms.shapes import Shape

T = TypeVar("T")

# Fixed, so that neither the number of workers nor the backend changes a result.
_BATCH = 10

# The published number of tries explodes: 5e9 for 100 columns at kappa = 3.
MAX_TRIES = 50
FOCUSED = Stepping(kappa=3.0, max_tries=MAX_TRIES, shortlist=20)
_STANDING_STILL = Stepping(kappa=1.0, max_tries=0, shortlist=1)

_CHAIN_STREAMS, _DRAW_STREAMS = 1, 3
_WARM_UP_CALLS = 4
_COUNTED_CALLS = 16
# Over all the chains: enough to place the end of a 95% interval to a twentieth of a standard error.
_DRAWS = 3000


class Runner(NamedTuple):
    seed: int
    n_jobs: int | None = None
    verbose: bool = False

    def stream(self, *keys: int) -> Words:
        """The random stream of the piece of work with these numbers."""
        digest = hashlib.blake2b(np.array([self.seed, *keys], "<u8").tobytes(), digest_size=8)
        return np.array([int.from_bytes(digest.digest())], np.uint64)

    def map(
        self, label: str, work: Callable[[range], list[T]], count: int, batch: int = _BATCH
    ) -> list[T]:
        """The results for 0 to count - 1. Bind data to `work`: Dask can lose large arguments."""
        batches = [range(start, min(start + batch, count)) for start in range(0, count, batch)]
        parts = map_with_progress(label, work, batches, self.n_jobs, shown=self.verbose)
        return [result for part in parts for result in part]


class Members(NamedTuple):
    held: Bools  # members by terms, term 0 included
    criterion: Floats  # less that of term 0 alone
    misfit: Floats  # likewise, without the penalties


def grow_members(
    problem: GramProblem, criterion: Criterion, stepping: Stepping, count: int, runner: Runner
) -> Members:
    work = partial(_grow_batch, problem, criterion, stepping, runner)
    held, scores = zip(*runner.map("Members", work, count), strict=True)
    [(_, baseline)] = _grow_batch(problem, criterion, _STANDING_STILL, runner, range(1))
    return Members(np.array(held), *(np.array(scores) - baseline).T)


def first_share(order: Floats | Ints, keep: float) -> Ints:
    """The members that come first by these keys. Rounding error does not break ties."""
    return np.argsort(order.round(6), kind="stable")[: max(1, round(keep * len(order)))]


def _grow_batch(
    problem: GramProblem, criterion: Criterion, stepping: Stepping, runner: Runner, numbers: range
) -> list[tuple[Bools, tuple[float, float]]]:
    model = problem.workspace()
    criterion = criterion._replace(size_cost=criterion.size_cost.copy())
    terms = len(model.held)
    pool = Pool(np.zeros(terms, np.int64), np.zeros(terms), np.zeros(terms, np.int64))
    grown = []
    for number in numbers:
        model.held[1:] = False
        scores = grow_member(model, criterion, stepping, pool, runner.stream(number))
        grown.append((model.held.copy(), scores))
    return grown


class Stop(NamedTuple):
    """A model at which a chain paused, with draws from the posterior of its coefficients."""

    held: Bools
    columns: Ints
    draws: Floats  # [column, draw]


class Visits(NamedTuple):
    """Means over the chains."""

    terms: Floats  # each term's probability; in place of term 0, the empty model's
    owners: Floats  # the probability of each term or of a shape that it owns
    coefficients: Floats
    stops: list[Stop]


class Sampled(NamedTuple):
    design: Design  # its last terms are the shapes
    shapes: list[Shape]
    visits: Visits
    intercept: float  # to be added to the first coefficient

    @property
    def held_shapes(self) -> Bools:
        """`[stop, shape]`."""
        held = np.array([stop.held for stop in self.visits.stops])
        return held[:, held.shape[1] - len(self.shapes) :]


def run_chains(
    starts: Bools, problem: GramProblem, criterion: Criterion, runner: Runner, *, draws: bool
) -> Visits:
    """One chain from each of these models. Without `draws` there are no stops."""
    each = -(-_DRAWS // (len(starts) * _COUNTED_CALLS)) if draws else 0
    work = partial(_chain_batch, problem, criterion, starts, each, runner)
    terms, owners, coefficients, stops = zip(
        *runner.map("Chains", work, len(starts), batch=1), strict=True
    )
    return Visits(
        np.mean(terms, axis=0).clip(0, 1),
        np.mean(owners, axis=0).clip(0, 1),
        np.mean(coefficients, axis=0),
        [stop for chain in stops for stop in chain],
    )


def _chain_batch(
    problem: GramProblem,
    criterion: Criterion,
    starts: Bools,
    draws: int,
    runner: Runner,
    numbers: range,
) -> list[Visits]:
    criterion = criterion._replace(size_cost=criterion.size_cost.copy())
    # Short calls let Ctrl-C through. Where sweeps are cheap, there are more of them.
    cost = len(problem.gram) + len(problem.rows.y)
    sweeps_per_call = int(np.clip(480 // cost, 3, 20))
    chains = []
    for number in numbers:
        model = problem.workspace()
        model.held[:] = starts[number]
        sums = np.zeros(len(model.held)), np.zeros(len(model.held)), np.zeros(problem.starts[-1])
        chain = Chain(writable(problem.gram), np.zeros(1), *sums)
        stream, stops = runner.stream(number, _CHAIN_STREAMS), []
        random = np.random.default_rng(runner.stream(number, _DRAW_STREAMS))
        spare = problem.workspace() if draws and problem.owners else None
        for _ in range(_WARM_UP_CALLS):
            advance(model, criterion, chain, stream, sweeps_per_call)
        for each in sums:
            each[:] = 0
        for _ in range(_COUNTED_CALLS):
            advance(model, criterion, chain, stream, sweeps_per_call)
            if draws:
                drawn = model
                if spare and _holds_owners_too(spare, model.held, problem):
                    advance(drawn := spare, criterion, chain, stream, 0)
                stops.append(Stop(model.held.copy(), *_draw(drawn, criterion, draws, random)))
        terms, shaped, coefficients = (each / (_COUNTED_CALLS * sweeps_per_call) for each in sums)
        chains.append(Visits(terms, terms + shaped, coefficients, stops))
    return chains


def _holds_owners_too(spare: Model, held: Bools, problem: GramProblem) -> bool:
    """Give it these terms and their shapes' straight terms. Returns whether any is new, and fits.

    Without its straight term, a U would claim to know exactly where its bottom lies.
    """
    assert problem.owners is not None
    spare.held[:] = held
    spare.held[problem.owners.terms[held]] = True
    fits = np.diff(problem.starts) @ spare.held <= problem.max_columns
    return bool(fits and (spare.held != held).any())


def _draw(model: Model, criterion: Criterion, draws: int, random: Generator) -> tuple[Ints, Floats]:
    """Given the model the coefficients are normal or, if the noise is fitted, Student's t."""
    (size,), columns, lower, projection = model.factor
    projection, noise = projection[:size], random.standard_normal((size, draws))
    if criterion.noise_rows > 0:
        left = max(model.expansion.total[0] - projection @ projection, 0.0)
        noise *= np.sqrt(left / random.chisquare(criterion.noise_rows, draws))
    solved = dtrtrs(lower[:size, :size], projection[:, None] + noise, lower=1, trans=1)[0]
    return columns[:size].copy(), solved


class Votes(NamedTuple):
    """Terms go by the caller's numbers. Those that were screened out are not listed."""

    labels: Ints
    importances: Floats
    members: list[Ints]
    member_facts: dict[str, np.ndarray]
    nothing: float = 0.0  # the probability that no term matters, where the method has one
    posterior: Sampled | None = None
