"""A table in standard form, free of units and of the columns' order; and its screening."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import row_chunks
from fewterms._model.fitting import ROUGH, Optimum, fit_linear
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import null_scores
from fewterms._terms.shapes import (
    REDUNDANT,
    Standardisation,
    orthonormalise,
    standardise,
    varying_columns,
)

_LEAST_CAPACITY, _MOST_CAPACITY = 125, 2000
_STEPS = 40


class RawColumns(NamedTuple):
    """The encoded table as the user gave it, from which curves and products are made."""

    X: Floats
    labels: Ints  # of each column, the caller's number for its term


class Design(NamedTuple):
    """Centred columns in terms. Term 0 is the intercept with the forced columns.

    Within a term the columns are uncorrelated. The other terms are sorted by falling correlation
    with the target.
    """

    columns: Floats  # columns by rows
    starts: Ints
    labels: Ints  # of each term after term 0, the caller's number for it
    y: Floats
    weights: Floats
    likelihood: Likelihood
    sigma: Floats | None = None
    exposure: Floats | None = None
    censored: Ints | None = None
    row_groups: Ints | None = None  # each has a random intercept
    strata: Ints | None = None
    raw: RawColumns | None = None  # if a column may act in other ways than along a straight line

    @property
    def observations(self) -> float:
        """A weight is a repeat count."""
        return float(self.weights.sum())

    @property
    def independent_rows(self) -> float:
        """The groups, or the observations; for a yes or no, those of the rarer class."""
        if self.row_groups is not None:
            return self.row_groups.max() + 1.0
        return self.likelihood.effective_rows(self.data)

    @property
    def data(self) -> Observations:
        extras = self.sigma, self.exposure, self.censored, self.row_groups, self.strata
        return Observations(self.columns.T, self.y, self.weights, *extras)

    @property
    def is_least_squares(self) -> bool:
        return self.data.is_plain and self.likelihood.is_least_squares(self.data)

    @property
    def kernel(self) -> str | None:
        return self.likelihood.kernel(self.data)

    @property
    def responses(self) -> Floats:
        """`[response, row]`, centred: a column that matters correlates with one of them.

        With groups they are the residuals both within the groups and among all rows.
        """
        if self.is_least_squares or self.kernel:
            return self.y[None, :] - np.average(self.y, weights=self.weights)
        data, shares = self.data, self.weights / self.observations
        views = [data] if self.row_groups is None else [data, replace(data, row_groups=None)]
        scores = np.vstack([null_scores(view, self.likelihood) for view in views])
        scores /= np.abs(scores).max(axis=1, keepdims=True, initial=1e-300)
        scores -= (scores @ shares)[:, None]
        return scores / np.sqrt(np.maximum(scores**2 @ shares, 1e-300))[:, None]

    @property
    def widths(self) -> Ints:
        return np.diff(self.starts)

    @property
    def is_searchable(self) -> bool:
        """Whether there is a term to choose, and anything for it to explain."""
        rates = self.y if self.exposure is None else self.y / self.exposure
        varies = rates.min() < rates.max() or self.censored is not None
        return len(self.labels) > 0 and self.observations >= 2 and varies

    def columns_of(self, terms: Ints) -> Ints:
        widths = self.widths[terms]
        return np.repeat(self.starts[terms] - widths.cumsum() + widths, widths) + np.arange(
            widths.sum()
        )

    def restricted_to(self, terms: Ints) -> "Design":
        """The design with only these terms, of which term 0 must be the first."""
        if len(terms) == len(self.widths):
            return self
        return self._replace(
            columns=self.columns[self.columns_of(terms)],
            starts=np.r_[0, self.widths[terms].cumsum()],
            labels=self.labels[terms[1:] - 1],
        )


def with_intercept(X: Floats, chosen: Ints, weights: Floats) -> tuple[Floats, Standardisation]:
    """A column of ones, then the chosen columns standardised, on the rows of positive weight."""
    rows = np.flatnonzero(weights)
    columns = np.ones((1 + len(chosen), len(rows)))
    for chunk in row_chunks(len(rows), X.shape[1]):
        columns[1:, chunk] = X[rows[chunk]][:, chosen].T
    return columns, standardise(columns[1:], weights[rows])


def build_design(
    X: Floats,
    y: Floats,
    weights: Floats,
    likelihood: Likelihood,
    terms: Ints,
    forced: Sequence[int] | Ints = (),
    **extras: Any,
) -> Design:
    """`terms` numbers each column's term, and `forced` lists terms. Constant columns go.

    `extras` are the design's other fields, for the rows of positive weight.
    """
    varying = np.flatnonzero(varying_columns(X, weights))
    keys = np.where(np.isin(terms, forced), -1, terms)[varying]
    order = np.argsort(keys, kind="stable")
    columns, _ = with_intercept(X, varying[order], weights)
    keys = np.r_[-1, keys[order]]
    y, weights = y[weights > 0], weights[weights > 0]
    if likelihood.is_least_squares(
        Observations(columns.T, y, weights, censored=extras.get("censored"))
    ):
        y *= varying_columns(y[:, None], weights)
        spread = standardise(y[None, :], weights).spread[0]
        extras |= {"sigma": extras["sigma"] / spread} if extras.get("sigma") is not None else {}

    independent = np.ones(len(keys), dtype=bool)
    labels, starts, widths = np.unique(keys, return_index=True, return_counts=True)
    for start, width in zip(starts[widths > 1], widths[widths > 1], strict=True):
        block = slice(start, start + width)
        independent[block] = orthonormalise(columns[block], weights)
    widths = np.add.reduceat(independent.astype(np.int64), starts)
    design = Design(columns, starts, labels, y, weights, likelihood, **extras)

    # Sorted by the data and not by position, terms meet the same random numbers in any order.
    squares = np.sum((columns @ (weights * design.responses).T) ** 2, axis=1)
    strength = np.add.reduceat(squares, starts)[1:] / widths[1:]
    rank = np.r_[0, 1 + np.argsort(-strength.astype(np.float32), kind="stable")]
    places = np.repeat(np.argsort(rank), np.diff(np.r_[starts, len(keys)]))
    order = np.argsort(np.where(independent, places, len(rank)), kind="stable")
    for chunk in row_chunks(len(y), len(columns)):
        columns[:, chunk] = columns[order, chunk]
    starts = np.r_[0, widths[rank].cumsum()]
    return design._replace(columns=columns[: starts[-1]], starts=starts, labels=labels[rank[1:]])


def fit_null(data: Observations, likelihood: Likelihood) -> Optimum:
    return fit_linear(np.ones((len(data.y), 1)), data, likelihood, ROUGH)


def row_information(fit: Optimum, data: Observations) -> float:
    """What one observation, taken alone, tells about its predictor: 1 / the noise's variance."""
    coefficients = fit.likelihood.contrasts(data).shape[1]
    weights = fit.likelihood.expand(fit.eta, data).weights
    within = max(float(weights.sum()) / data.count / coefficients, 1e-300)
    return within / (1 + within * fit.likelihood.between)


def screen(design: Design, capacity: int, steps: int = 0) -> Design:
    return design.restricted_to(promising_terms(design, capacity, steps))


def screen_for_posterior(design: Design, also: Sequence[int] | Ints = ()) -> Design:
    """Keep as many terms as a Markov chain can afford, and `also` these."""
    rows, each = len(design.y), design.likelihood.contrasts(design.data).shape[1]
    capacity = min(max(rows, len(design.labels) // 4, _LEAST_CAPACITY), _MOST_CAPACITY // each**2)
    terms = promising_terms(design, max(capacity, _STEPS), min(_STEPS, rows // 4))
    return design.restricted_to(np.union1d(terms, np.array(also, dtype=np.int64)))


def promising_terms(design: Design, capacity: int, steps: int) -> Ints:
    """Term 0, and those with `capacity` columns in all that correlate best with the target.

    Correlations are partial, given the forced columns. With `steps`, a term is also judged given
    each model on a forward path of that length, which finds those that matter only beside others.
    """
    widths = design.widths[1:]
    if widths.sum() <= capacity:
        return np.arange(len(design.widths))
    shares = design.weights / design.observations
    basis = design.columns[: design.starts[1]]
    responses = design.responses
    residuals = responses - (responses * shares) @ basis.T @ basis
    unexplained = 1 - ((design.columns @ (shares * basis).T) ** 2).sum(axis=1)
    best_rank = np.full(len(widths), np.inf)
    roots = np.sqrt(widths)
    for step in range(steps + 1):
        gains = np.sum((design.columns @ (shares * residuals).T) ** 2, axis=1)
        gains /= np.maximum(unexplained, REDUNDANT)
        gains[unexplained < REDUNDANT] = 0
        # Early steps count for more, because late ones mostly chase noise.
        ranks = _ranks(np.add.reduceat(gains, design.starts[1:-1]) / roots)
        best_rank = np.minimum(best_rank, (1 + ranks) * np.sqrt(1 + step))
        if step == steps or gains.max() <= REDUNDANT * np.sum(responses**2 @ shares):
            break
        direction = design.columns[gains.argmax()]
        direction = direction - (basis @ (shares * direction)) @ basis
        direction /= np.sqrt(shares @ direction**2)
        basis = np.vstack([basis, direction])
        residuals -= np.outer(residuals @ (shares * direction), direction)
        unexplained -= (design.columns @ (shares * direction)) ** 2
    order = np.argsort(best_rank, kind="stable")
    # A wide term counts as a few columns only, so that one of them cannot crowd out the rest.
    fitting = np.minimum(widths[order], 1 + capacity // 10).cumsum() <= capacity
    return np.r_[0, 1 + np.sort(order[fitting])]


def _ranks(strengths: Floats) -> Floats:
    """From 0 for the strongest. Rounding error does not break ties: their places do."""
    places = np.arange(len(strengths))
    # A positive float sorts as its bits do, and distinct keys allow a much faster sort.
    keys = places - (strengths.astype(np.float32).view(np.int32).astype(np.int64) << 32)
    ranks = np.empty(len(places))
    ranks[np.sort(keys) & 0xFFFFFFFF] = places
    return ranks
