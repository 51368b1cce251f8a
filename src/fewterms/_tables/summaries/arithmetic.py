"""Whether a row's numbers are a statistic of other rows, and how easily that happens by chance."""

import warnings
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._tables.columns import TypedColumn, cell_texts
from fewterms._tables.spelling import last_digit
from fewterms._tables.table import Table

SUM, MEAN = "sum", "mean"
# A row of data can easily equal these, so they prove nothing on their own.
ORDER_STATISTICS = ("minimum", "lower quartile", "median", "upper quartile", "maximum")
# One of many statistics agrees by chance more easily than one of the few that people mostly use.
_RIVALS = {SUM: 2, MEAN: 2, "SD": 4, "count": 4}
_SAMPLE_ROWS = 50
_RELATIVE_TOLERANCE = 1e-4


class Statistic(NamedTuple):
    name: str
    values: Floats
    rounding: Floats  # How far the rounding of the data may have moved each value.


class Match(NamedTuple):
    statistic: str
    chance: float  # That a row of data agrees as closely.
    cells: int
    is_complete: bool  # Whether every number in the row agrees.


class Arithmetic:
    def __init__(self, table: Table, columns: list[TypedColumn]) -> None:
        numeric = [c for c in columns if c.kind == "numbers" and (~c.blank).sum() > 2]
        self.values = np.array([c.values for c in numeric]).reshape(-1, len(table.rows)).T
        self._texts = [cell_texts(table.columns[column.name]) for column in numeric]
        self._sorted = [np.sort(c.values[~c.blank]) for c in numeric]
        levels = np.array([len(np.unique(values)) for values in self._sorted])
        # The mean of a few planned levels is itself a likely level: the centre of a design.
        self._planned = np.where(levels < 0.75 * len(table.rows), 1.0 / levels**2, 0.0)
        self._middle = np.array([np.median(values) for values in self._sorted])
        self._spread = np.array([np.abs(v - np.median(v)).mean() for v in self._sorted])
        steps = np.array([self._steps(row) for row in range(min(len(table.rows), _SAMPLE_ROWS))])
        # Whole numbers are counts or settings. Others may be rounded from what was summed.
        typical = np.sort(steps, axis=0)[len(steps) // 2]
        self._data_step = np.where(typical < 1, typical, 0.0)

    def _steps(self, row: int) -> Floats:
        cells = zip(self._texts, np.nan_to_num(self.values[row]).tolist(), strict=True)
        return np.array([last_digit(texts[row], value) for texts, value in cells])

    def statistics(self, rows: Ints) -> list[Statistic]:
        values = self.values[rows]
        n = (~np.isnan(values)).sum(axis=0).astype(np.float64)
        total = np.nansum(values, axis=0)
        mean = total / n
        with warnings.catch_warnings(action="ignore"):  # Of columns that are blank in these rows.
            quantile = np.nanquantile if np.isnan(values).any() else np.quantile
            quantiles = quantile(values, np.linspace(0, 1, 5), axis=0)
        # The sum of n rounding errors stays within 3.5 standard deviations of a step / sqrt(12).
        step, error = self._data_step, self._data_step / np.sqrt(n)
        found = [Statistic(SUM, total, n * error), Statistic(MEAN, mean, error)]
        found += [
            Statistic("count", np.where(n > 2, n, np.nan), 0 * n),
            Statistic("range", quantiles[4] - quantiles[0], step),
        ]
        found += map(Statistic, ORDER_STATISTICS, quantiles, [step / 2] * 5)
        for degrees in (n - 1, n):
            sd = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / degrees)
            factors = {"SD": 1.0, "SEM": n**-0.5, "CV": 1 / abs(mean), "CV%": 100 / abs(mean)}
            found += [Statistic(name, sd * f, error * f) for name, f in factors.items()]
            found.append(Statistic("variance", sd**2, 2 * sd * error))
        return found

    def match(self, row: int, statistics: list[Statistic]) -> Match | None:
        """The statistic that agrees with all numbers in a row, or as a sum with most of them."""
        cells, precision = self.values[row], self._steps(row) / 2
        by_name = {statistic.name: statistic.values for statistic in statistics}
        # The rows of a group share their dose, say, and each of their summaries repeats it.
        is_key = (by_name["range"] == 0) & (cells == by_name["minimum"])
        telling = ~np.isnan(cells) & ~is_key
        if not telling.any():
            return None
        values, rounding = np.array([(s.values, s.rounding) for s in statistics]).swapaxes(0, 1)
        tolerance = precision + rounding + _RELATIVE_TOLERANCE * np.abs(cells)
        agrees = (np.abs(values - cells) <= tolerance) & telling
        is_within = (cells >= by_name["minimum"]) & (cells <= by_name["maximum"])
        matches = []
        for statistic, agreeing, width in zip(statistics, agrees, tolerance, strict=True):
            is_complete = bool((agreeing == telling).all())
            # A row of totals often has a mean or a ratio where a sum makes no sense.
            if is_complete or (statistic.name == SUM and 2 * agreeing.sum() >= telling.sum()):
                # Rows may be sorted, and then lie nearer to each other than to the rest.
                nearby = np.where(is_within, 2 * width / by_name["range"], 0)
                chances = np.fmin(np.fmax(self._chances(cells, width), nearby), 1)
                rivals = _RIVALS.get(statistic.name, len(statistics))
                chance = min(float(chances[agreeing].prod()) * rivals, 1.0)
                matches.append(Match(statistic.name, chance, int(agreeing.sum()), is_complete))
        return min(matches, key=_rank, default=None)

    def _chances(self, cells: Floats, tolerance: Floats) -> Floats:
        """For each column, how often a cell of data lies this near to a given number."""
        nearby = [
            (np.diff(np.searchsorted(values, [cell - width, cell + width]))[0] - 1) / len(values)
            for values, cell, width in zip(self._sorted, cells, tolerance, strict=True)
        ]
        smooth = tolerance / np.maximum(self._spread, np.abs(cells - self._middle))
        return np.max([nearby, smooth, self._planned], axis=0)

    def continues_series(self, row: int, rows: Ints) -> bool:
        """Whether a row that equals the sums could be the next of a series, as 8 after 1, 1, 2, 4.

        If the columns are in proportion, a sum in one of them is a sum in all.
        """
        values, cells = np.nan_to_num(self.values[rows]), self.values[row]
        filled = ~np.isnan(cells) & (cells != 0)
        shares = values[:, filled] / cells[filled]
        return not filled.any() or bool(
            shares.max() > 1 / 3 and np.ptp(shares, axis=1).max() < 0.05
        )

    def first_running_sum(self, start: int) -> int | None:
        """The first row that equals, in every column, the sum of the rows from `start` to it."""
        values = np.nan_to_num(self.values[start:])
        above = values.cumsum(axis=0) - values
        rounding = self._data_step * np.sqrt(np.arange(len(values)))[:, None]
        equal = (np.abs(above - values) <= rounding + _RELATIVE_TOLERANCE * np.abs(values)).all(1)
        found = np.flatnonzero(equal[3:] & values[3:].any(axis=1))
        return start + 3 + int(found[0]) if len(found) else None


def _rank(match: Match) -> tuple[bool, bool, float]:
    return not match.is_complete, match.statistic in ORDER_STATISTICS, match.chance
