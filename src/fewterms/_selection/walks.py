"""Markov chains over models, and what they learn."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg.lapack import dtrtrs

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._kernels.selection.chain import Walk, walk_on
from fewterms._kernels.selection.model import Criterion, Model
from fewterms._selection.design import Design
from fewterms._selection.problem import GramProblem, writable
from fewterms._selection.shapes import Shape
from fewterms._selection.tasks import Runner

_WALK_STREAMS, _DRAW_STREAMS = 1, 3
_WARM_UP_CALLS = 4
_COUNTED_CALLS = 16
# Over all the walks: enough to place the end of a 95% interval to a twentieth of a standard error.
_DRAWS = 3000


class Stop(NamedTuple):
    """A model at which a walk paused, with draws from the posterior of its coefficients."""

    held: Bools
    columns: Ints
    draws: Floats  # [column, draw]


class Visits(NamedTuple):
    """Means over the walks."""

    terms: Floats  # each term's probability; in place of term 0, the empty model's
    owners: Floats  # the probability of each term or of a shape that it owns
    coefficients: Floats
    stops: list[Stop]


class Walked(NamedTuple):
    design: Design  # its last terms are the shapes
    shapes: list[Shape]
    visits: Visits
    intercept: float  # to be added to the first coefficient

    @property
    def held_shapes(self) -> Bools:
        """`[stop, shape]`."""
        held = np.array([stop.held for stop in self.visits.stops])
        return held[:, held.shape[1] - len(self.shapes) :]


def walk_from(
    starts: Bools, problem: GramProblem, criterion: Criterion, runner: Runner, *, draws: bool
) -> Visits:
    """One walk from each of these models. Without `draws` there are no stops."""
    each = -(-_DRAWS // (len(starts) * _COUNTED_CALLS)) if draws else 0
    work = partial(_walk_batch, problem, criterion, starts, each, runner)
    terms, owners, coefficients, stops = zip(
        *runner.map("Walks", work, len(starts), batch=1), strict=True
    )
    return Visits(
        np.mean(terms, axis=0).clip(0, 1),
        np.mean(owners, axis=0).clip(0, 1),
        np.mean(coefficients, axis=0),
        [stop for walk in stops for stop in walk],
    )


def _walk_batch(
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
    walks = []
    for number in numbers:
        model = problem.workspace()
        model.held[:] = starts[number]
        sums = np.zeros(len(model.held)), np.zeros(len(model.held)), np.zeros(problem.starts[-1])
        walk = Walk(writable(problem.gram), np.zeros(1), *sums)
        stream, stops = runner.stream(number, _WALK_STREAMS), []
        random = np.random.default_rng(runner.stream(number, _DRAW_STREAMS))
        spare = problem.workspace() if draws and problem.owners else None
        for _ in range(_WARM_UP_CALLS):
            walk_on(model, criterion, walk, stream, sweeps_per_call)
        for each in sums:
            each[:] = 0
        for _ in range(_COUNTED_CALLS):
            walk_on(model, criterion, walk, stream, sweeps_per_call)
            if draws:
                drawn = model
                if spare and _holds_owners_too(spare, model.held, problem):
                    walk_on(drawn := spare, criterion, walk, stream, 0)
                stops.append(Stop(model.held.copy(), *_draw(drawn, criterion, draws, random)))
        terms, shaped, coefficients = (each / (_COUNTED_CALLS * sweeps_per_call) for each in sums)
        walks.append(Visits(terms, terms + shaped, coefficients, stops))
    return walks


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
