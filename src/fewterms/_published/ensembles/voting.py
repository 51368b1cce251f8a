"""What the published ensembles share: samples of the rows, ballots, and pruning."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.random import Generator

from fewterms._common.arrays import Floats, Ints
from fewterms._model.fitting import Effort, Optimum, fit_linear
from fewterms._selection.chains import Runner, Votes, first_share
from fewterms._selection.design import Design, screen
from fewterms._selection.problem import aic

# With more repeats than this, dealing each at random makes parts as good as equal.
_MOST_SHUFFLED_REPEATS = 100_000

T = TypeVar("T")

PRUNING_KEYS = ("error", "size")
# The cost of fitting a large share of the columns grows as their cube.
_MAX_SEARCHED_COLUMNS = 200
_ENOUGH_TO_RANK = Effort(30, 1e-9)


def row_copies(weights: Floats) -> Ints:
    """How many observations each row stands for. They share its weight equally."""
    return np.maximum(weights.round(), 1).astype(np.int64)


def resampled(design: Design, weights: Floats) -> Design:
    """The rows of a sample, with its weights. The columns keep the whole table's scale."""
    drawn = weights > 0
    data = replace(design.data, X=design.columns[:0].T, weights=weights).take(drawn)
    by_row = {name: value for name, value in vars(data).items() if name in design._fields}
    return design._replace(columns=design.columns.compress(drawn, axis=1), **by_row)


def has_target(sample: Design) -> bool:
    """Whether a sample still has anything to explain."""
    censored = sample.data.censored
    return bool((sample.y != sample.y[:1]).any()) and (censored is None or not censored.all())


class Resampler(NamedTuple):
    """A unit is drawn whole: a group of rows or, without groups, one copy of a row."""

    units: Ints  # of each row
    copies: Ints  # of each unit
    weights: Floats  # of one copy of each row

    @classmethod
    def of(cls, weights: Floats, row_groups: Ints) -> Self:
        """`row_groups` are numbered from 0 without gaps."""
        groups = row_groups.max() + 1
        if groups < len(weights):
            return cls(row_groups, np.ones(groups, np.int64), weights)
        copies = row_copies(weights)
        return cls(np.arange(len(weights)), copies, weights / copies)

    @property
    def size(self) -> int:
        return int(self.copies.sum())

    def bootstrap(self, random: Generator) -> Floats:
        return random.multinomial(self.size, self.copies / self.size)[self.units] * self.weights

    def split(self, parts: int, random: Generator) -> Floats:
        """`[part, row]`: disjoint samples of one size. The remainder is in none of them."""
        if self.size - len(self.copies) > _MOST_SHUFFLED_REPEATS:
            counts = random.multinomial(self.copies, np.full(parts, 1 / parts)).T
        else:
            dealt = random.permutation(self.size) // max(self.size // parts, 1)
            starts = self.copies.cumsum() - self.copies
            counts = np.add.reduceat(dealt == np.arange(parts)[:, None], starts, axis=1)
        return counts[:, self.units] * self.weights


class Ballot(NamedTuple):
    """One member's votes, each from 0 to 1, for terms after term 0."""

    terms: Ints
    votes: Floats

    @classmethod
    def of(cls, terms: Ints | Sequence[int]) -> Self:
        """A whole vote for each of these terms."""
        return cls(np.asarray(terms, dtype=np.int64), np.ones(len(terms)))

    @property
    def held(self) -> Ints:
        """The member's own model."""
        return self.terms[self.votes > 0.5]


def each_member(label: str, grow: Callable[[int], T], count: int, runner: Runner) -> list[T]:
    """`grow` takes a member's number, and draws only from the streams of that number."""
    return runner.map(label, partial(_grow_batch, grow), count)


def count_ballots(design: Design, ballots: list[Ballot], kept: Ints | None = None) -> Votes:
    """A term's importance is its mean vote among the kept members, by default all."""
    counted = ballots if kept is None else [ballots[member] for member in kept]
    totals = np.zeros(len(design.widths))
    for ballot in counted:
        totals[ballot.terms] += ballot.votes
    members = [design.labels[ballot.held - 1] for ballot in ballots]
    return Votes(design.labels, totals[1:] / len(counted), members, {})


def _grow_batch(grow: Callable[[int], T], numbers: range) -> list[T]:
    return [grow(number) for number in numbers]


class Ensemble(NamedTuple):
    design: Design  # with the terms that took part
    ballots: list[Ballot]


def screened(design: Design, distinct_share: float = 1.0) -> Design:
    """For a search on AIC, which fits the noise if it has as many columns as distinct rows.

    Only n / log n columns then take part. A member sees `distinct_share` of the rows.
    """
    rows = min(design.observations, len(design.y))
    is_wide = len(design.columns) >= distinct_share * rows
    capacity = int(rows / math.log(max(rows, 2))) if is_wide else _MAX_SEARCHED_COLUMNS
    return screen(design, min(capacity, _MAX_SEARCHED_COLUMNS))


def pruned_votes(ensemble: Ensemble, keep: float, prune_by: str) -> Votes:
    design, ballots = ensemble
    models = [tuple(ballot.held.tolist()) for ballot in ballots]
    baseline = refit_member(design, ())
    losses = {model: refit_member(design, model).loss for model in set(models)}
    misfits = 2 * (np.array([losses[model] for model in models]) - baseline.loss)
    widths = np.array([design.widths[ballot.held].sum() for ballot in ballots])
    widths *= design.likelihood.contrasts(design.data).shape[1]
    criteria = misfits + aic(design).column_cost * widths
    return prune(ensemble, criteria, misfits, keep, prune_by)


def prune(
    ensemble: Ensemble, criteria: Floats, misfits: Floats, keep: float, prune_by: str
) -> Votes:
    """The worst-fitting members go first: a member lets in too much, and they are the leanest."""
    design, ballots = ensemble
    widths = np.array([design.widths[ballot.held].sum() for ballot in ballots])
    kept = first_share(-misfits if prune_by == "error" else widths, keep)
    facts = {
        "criterion": criteria,
        "error": _unexplained(design, misfits),
        "kept": np.isin(np.arange(len(ballots)), kept),
    }
    return count_ballots(design, ballots, kept)._replace(member_facts=facts)


def refit_member(design: Design, terms: tuple[int, ...]) -> Optimum:
    """On all the rows and without a penalty, so that members of any kind can be compared."""
    columns = design.columns[design.columns_of(np.array([0, *terms]))].T
    return fit_linear(columns, design.data, design.likelihood, _ENOUGH_TO_RANK)


def _unexplained(design: Design, misfits: Floats) -> Floats:
    """Each member's deviance as a share of the deviance without any selected term."""
    if rows := design.likelihood.noise_rows(design.observations):
        return np.exp(misfits / rows)
    baseline = refit_member(design, ())
    likelihood = baseline.likelihood
    if design.row_groups is None:  # The misfits are at the design's dispersion, not the baseline's.
        likelihood = design.likelihood.fitted_to(baseline.eta, design.data)
    deviance = float(design.weights @ likelihood.deviances(baseline.eta, design.data))
    return np.maximum(1 + misfits / max(deviance, 1e-300), 0)
