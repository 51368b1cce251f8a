"""The rows that a model is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fewterms._common.arrays import Bools, Floats, Ints

# A tie that weights make larger than this, and than its rows, is taken in coarser steps.
_FINEST_TIE = 1000

_BY_ROW = ("X", "y", "weights", "sigma", "exposure", "censored", "row_groups", "strata")

# For replicates, so that a stray tie in a long table costs no sorting and changes nothing.
CHECKED_ROWS = 4096

_ROUNDING = 8 * np.finfo(float).eps
# The reciprocal of its square has to fit in a float.
_SMALLEST_ERROR = 1e-150


class RiskSets(NamedTuple):
    """Efron's rule: a tie of d events is d steps, each with another 1/d of the tie gone."""

    times: Floats  # for each stratum in turn: minus infinity, and then its events' times, rising
    strata: list[slice]  # of those times
    places: Ints  # for each row, the last of those times that it lived to see
    events: Floats  # for each row, 1 or 0
    step_places: Ints
    step_gone: Floats
    step_weights: Floats

    @classmethod
    def of(cls, y: Floats, is_event: Floats, weights: Floats, strata: Ints | None = None) -> Self:
        strata = np.zeros(len(y), np.int64) if strata is None else strata
        times = np.empty(0)
        parts = []
        places = np.empty(len(y), np.int64)
        for is_own in strata == np.arange(strata.max() + 1)[:, None]:
            own = np.r_[-np.inf, np.unique(y[is_own & (is_event > 0)])]
            places[is_own] = len(times) - 1 + own.searchsorted(y[is_own], side="right")
            parts.append(slice(len(times), len(times) + len(own)))
            times = np.r_[times, own]
        totals, rows = (
            np.bincount(places, each, len(times)) for each in (weights * is_event, is_event)
        )
        steps = np.rint(totals).clip(1, np.maximum(rows, _FINEST_TIE)).astype(np.int64) * (rows > 0)
        ties = np.repeat(np.arange(len(times)), steps)
        gone = (np.arange(len(ties)) - (steps.cumsum() - steps)[ties]) / steps[ties]
        return cls(times, parts, places, is_event, ties, gone, totals[ties] / steps[ties])

    def sums(self, values: Floats) -> Floats:
        """For each step, the total of the rows' values among those at risk."""
        last, tied = (
            np.bincount(self.places, each, len(self.times))
            for each in (values, values * self.events)
        )
        return self.running(last, -1)[self.step_places] - self.step_gone * tied[self.step_places]

    def by_time(self, values: Floats) -> Floats:
        """The total of the steps' values at each time."""
        return np.asarray(np.bincount(self.step_places, values, len(self.times)), np.float64)

    def running(self, values: NDArray[Any], direction: int = 1) -> Floats:
        """Of values by time: their totals within each stratum, up to each time or from it on."""
        return np.concatenate(
            [values[each][::direction].cumsum()[::direction] for each in self.strata]
        )

    def lived_through(self, values: Floats) -> Floats:
        """For each row, the total of the steps' values while it was at risk."""
        missed = self.by_time(values * self.step_gone)[self.places]
        return self.running(self.by_time(values))[self.places] - self.events * missed


@dataclass(frozen=True, eq=False)
class Observations:
    """Weights count rows. Error bars, `sigma`, only share the loss out among them."""

    X: Floats
    y: Floats
    weights: Floats
    sigma: Floats | None = None
    exposure: Floats | None = None  # the time or size over which each count was taken
    censored: Ints | None = None  # 1 where the true value is above y, and -1 where it is below
    row_groups: Ints | None = None
    strata: Ints | None = None  # each has a baseline hazard of its own
    stratum_names: tuple[str, ...] = ()
    tolerance: float = 0.0  # a smaller error counts as none
    is_classical: bool = False  # the user vouches for independent rows of equal variance
    has_relative_sigma: bool = False  # it says how the noise varies, but not how large it is
    compares_groups: bool = False  # a group's rows are replicates, which show nothing within it

    @cached_property
    def count(self) -> float:
        """How many observations the rows stand for."""
        return float(self.weights.sum())

    @cached_property
    def precisions(self) -> Floats:
        """1 / sigma**2, scaled so that the average observation has 1."""
        if self.sigma is None:
            return np.ones(len(self.y))
        precisions = (self.sigma.min() / self.sigma) ** 2
        return precisions * (self.count / (self.weights @ precisions))

    @cached_property
    def relative_weights(self) -> Floats:
        """Each row's part in a mean squared error. They add up to 1."""
        return self.weights * self.precisions / self.count

    @cached_property
    def resolution(self) -> float:
        """An error below this is rounding."""
        sizes = np.abs(self.y) * np.sqrt(self.precisions)
        rounding = _ROUNDING * float(np.sort(sizes)[len(sizes) // 2] or sizes.max())
        return max(self.tolerance, rounding, _SMALLEST_ERROR)

    @cached_property
    def _first_copies(self) -> Ints:
        """For each row, the first that is the same in everything."""
        parts = (vars(self)[name] for name in _BY_ROW if name != "weights")
        kinds = _kinds(np.column_stack([each for each in parts if each is not None]))
        return np.unique(kinds, return_index=True)[1][kinds]

    @cached_property
    def settings(self) -> Ints:
        """One number for the rows that have the same inputs, among the first few thousand."""
        return _kinds(self.X[:CHECKED_ROWS])

    def without_copies(self) -> Self:
        """With one row, of their total weight, in place of each set of copies."""
        weights = np.bincount(self._first_copies, self.weights).astype(np.float64)
        firsts = np.unique(self._first_copies)
        return replace(self.take(firsts), weights=weights[firsts])

    @cached_property
    def one_observation(self) -> Floats:
        """As a multiple of each row. Copies of a row that count for less make one up together."""
        if self.weights.min() >= 1:
            return 1 / self.weights
        totals = np.bincount(self._first_copies, self.weights)[self._first_copies]
        return totals.clip(max=1) / self.weights

    @cached_property
    def typical_sigma(self) -> float:
        """The error bar of a row of average precision."""
        return 1.0 if self.sigma is None else float(self.sigma[0] * np.sqrt(self.precisions[0]))

    @cached_property
    def logarithms(self) -> Self:
        """With the logarithm of a positive target, and its errors as shares."""
        sigma = None if self.sigma is None else self.sigma / self.y
        tolerance = self.resolution / float(np.median(self.y))
        return replace(self, y=np.log(self.y), sigma=sigma, tolerance=tolerance)

    @cached_property
    def rates(self) -> Self:
        """With each count divided by its exposure, for least squares to start from."""
        return self if self.exposure is None else replace(self, y=self.y / self.exposure)

    @cached_property
    def is_exact(self) -> Floats | float:
        """1 for a row that is not censored, and 0 for one that is."""
        return 1.0 if self.censored is None else (self.censored == 0) * 1.0

    @property
    def sides(self) -> Ints:
        """`censored`, with zeros in place of None."""
        return np.zeros(len(self.y), np.int64) if self.censored is None else self.censored

    @property
    def horizon(self) -> float:
        """For times to an event: a round time by which about half of the events had happened."""
        median = float(np.median(self.y[self.sides == 0]))
        return min(float(f"{median:.2g}"), float(self.y.max()))

    @property
    def is_plain(self) -> bool:
        """Whether a row is a target and a weight, and no more."""
        extras = self.sigma, self.exposure, self.censored, self.row_groups, self.strata
        return all(each is None for each in extras)

    @cached_property
    def median_row(self) -> Floats:
        """Each value is one that occurs, so a category keeps to one level."""
        return self.quantiles(self.X, 0.5)

    def quantiles(self, X: Floats, levels: float | tuple[float, ...]) -> Floats:
        """Of columns with a value for each row. Equal weights need no sorting."""
        weights = self.weights if np.ptp(self.weights) else None
        return np.quantile(np.asfortranarray(X), levels, 0, weights=weights, method="inverted_cdf")

    @cached_property
    def risk_sets(self) -> RiskSets:
        """With `y` as the time to an event."""
        return RiskSets.of(self.y, self.is_exact * np.ones(len(self.y)), self.weights, self.strata)

    @cached_property
    def varies_within_groups(self) -> bool:
        if self.row_groups is None:
            return False
        last = np.empty(self.row_groups.max() + 1)
        last[self.row_groups] = self.y
        return bool(np.any(self.y != last[self.row_groups]))

    def mean_square(self, residuals: Floats) -> float:
        """Infinite where one is undefined."""
        with np.errstate(all="ignore"):
            error = float(self.relative_weights @ residuals**2)
        return error if error < np.inf else np.inf

    def mean_squared_error(self, predictions: Floats) -> float:
        """Infinite where a prediction is undefined."""
        return self.mean_square(self.y - predictions)

    def take(self, rows: Ints | Bools | slice) -> Self:
        given = (name for name in _BY_ROW if vars(self)[name] is not None)
        return replace(self, **{name: vars(self)[name][rows] for name in given})

    def repeated(self, times: int) -> Self:
        """All the rows so many times over, without their columns."""
        if times not in self._repeats:
            rows = np.tile(np.arange(len(self.y)), times)
            self._repeats[times] = replace(self, X=self.X[:, :0]).take(rows)
        return self._repeats[times]

    @cached_property
    def _repeats(self) -> dict[int, Self]:
        return {}

    def sample(self, most: int, seed: int) -> Self:
        """At most this many random rows."""
        if len(self.y) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self.y), most, False)))

    def with_columns(self, columns: Ints) -> Self:
        return replace(self, X=self.X[:, columns])


def _kinds(table: Floats) -> Ints:
    """One number for the rows that are the same, in the order in which they first appear."""
    numbers: dict[bytes, int] = {}
    rows = np.ascontiguousarray(table + 0.0)  # Minus zero has other bytes.
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows], np.int64)
