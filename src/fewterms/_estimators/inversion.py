"""Reading a fitted curve backward: unknowns from their signals, and the standards' recovery."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fewterms._common.arrays import Floats
from fewterms._common.settings import SettingError, must_be
from fewterms._common.wording import first_few
from fewterms._estimators.checks.inputs import check_row_values
from fewterms._expression.named import NamedTree, read_inputs
from fewterms._model.answers import Curve
from fewterms._model.fitted import FittedModel


class Inverted(NamedTuple):
    table: pd.DataFrame  # value, lower and upper
    reasons: NDArray[Any]  # why a row has no value, or ""


@dataclass(frozen=True)
class Inversion:
    """One column of a model, to be solved for between two ends. The arrays have a row a signal."""

    model: FittedModel
    name: str
    place: int
    ends: tuple[float, float]
    level: float
    rows: Floats  # encoded, with the other columns' values
    sigma: Floats | None = None
    exposure: Floats | None = None

    def curve(self, row: Floats, exposure: float = 1.0) -> Curve:
        """It is checked to be monotone."""
        curve, name = Curve(self.model, row, self.place, *self.ends, exposure), self.name
        if not np.isfinite(curve.values).all():
            where = curve.grid[np.isfinite(curve.values).argmin()]
            template = (
                "The curve is undefined at {} = {:.4g}. Keep to one side of that with {within}."
            )
            raise SettingError(template, name, where)
        if not curve.direction:
            raise ValueError(f"The curve is flat in {name}, so a signal says nothing about it.")
        if curve.turn is not None:
            raise SettingError(
                "The curve is not monotone: it turns near {} = {:.4g}, so one signal may stand for "
                "two values. Keep to one side of that with {within}.",
                name,
                curve.turn,
            )
        return curve

    @np.errstate(all="ignore")
    def of_signals(self, signals: Floats, repeats: Floats | float = 1.0) -> Inverted:
        """Each signal is the mean of so many `repeats`."""
        extras = (
            repeats,
            0.0 if self.sigma is None else self.sigma,
            1.0 if self.exposure is None else self.exposure,
        )
        cases = np.column_stack(
            [self.rows, *(np.broadcast_to(each, len(signals)) for each in extras)]
        )
        distinct, kinds, counts = np.unique(cases, axis=0, return_inverse=True, return_counts=True)
        results, reasons = np.full((3, len(signals)), np.nan), np.full(len(signals), "", object)
        for case, members in zip(
            distinct, np.split(np.argsort(kinds, kind="stable"), counts.cumsum()), strict=False
        ):
            curve, (count, sigma) = self.curve(case[:-3], case[-1]), case[-3:-1]
            values = curve.solve(signals[members])
            found = members[~np.isnan(values)]
            missed = members[np.isnan(values)]
            values = values[~np.isnan(values)]
            results[:, found] = (
                values,
                *curve.ends(signals[found], values, self.level, sigma or None, count),
            )
            reasons[missed] = (
                f"the signal is outside the curve's range, {curve.values.min():.4g} to "
                f"{curve.values.max():.4g} for {self.name} from {curve.low:.4g} to {curve.high:.4g}"
            )
        return Inverted(pd.DataFrame(results.T, columns=["value", "lower", "upper"]), reasons)

    def of_samples(
        self, signals: Floats, samples: ArrayLike | None, dilution: ArrayLike | None
    ) -> Inverted:
        """A row for each label in `samples` or, without any, for each signal."""
        if self.exposure is not None and samples is not None:
            raise SettingError(
                "Add up a sample's counts and its {exposure}, and give no {samples}."
            )
        singles, reasons = self.of_signals(signals)
        factors = check_row_values(1.0 if dilution is None else dilution, len(signals), "dilution")
        for row in np.flatnonzero(factors <= 0)[:1]:
            raise SettingError(
                "{dilution} must be above zero, but is {:g} in row {}.", factors[row], row
            )
        if samples is None:
            return Inverted(singles.mul(factors, axis=0), reasons)
        if np.shape(samples) != (len(signals),) or pd.isna(labels := np.asarray(samples)).any():
            raise SettingError(
                "{samples} needs a label for each of the {:,} signals.", len(signals)
            )
        replicates = pd.Series(signals).groupby([labels, factors])
        counts = replicates.transform("size")
        means, reasons = self.of_signals(replicates.transform("mean").to_numpy(), counts.to_numpy())
        # A sample's dilutions are weighed by how well each one is read.
        means = means.mul(factors, axis=0)
        weights = (means["upper"] - means["lower"]).clip(1e-100, 1e100) ** -2 / counts
        weights /= weights.groupby(labels).transform("sum")
        value = (weights * means["value"]).groupby(labels, sort=False).sum(min_count=1)
        gaps = means[["lower", "upper"]].sub(means["value"], axis=0) ** 2
        reaches = gaps.mul(weights**2 * counts, axis=0).groupby(labels, sort=False).sum() ** 0.5
        each = (singles["value"] * factors).groupby(labels, sort=False)
        table = {
            "value": value,
            "lower": value - reaches["lower"],
            "upper": value + reaches["upper"],
            "n": each.size(),
            "cv": each.std() / each.mean(),
        }
        return Inverted(
            pd.DataFrame(table), pd.Series(reasons).groupby(labels, sort=False).min().to_numpy()
        )

    @np.errstate(all="ignore")
    def recovery(self, signals: Floats, nominal: Floats) -> pd.DataFrame:
        """The highest and the lowest standard read beyond the range half of the time."""
        low, high = self.ends
        wider = replace(self, ends=(max(2 * low - high, min(low, 0.0)), 2 * high - low))
        try:
            found = wider.of_signals(signals).table["value"]
        except SettingError:
            found = self.of_signals(signals).table["value"]
        each = found.groupby(nominal)
        table = pd.DataFrame({"n": each.size(), "read": each.count(), "value": each.mean()})
        table["recovery"], table["cv"] = table["value"] / table.index, each.std() / table["value"]
        table.loc[table.index == 0, ["recovery", "cv"]] = np.nan
        return table.rename_axis(self.name)


def unknown_column(formula: NamedTree, column: str | None, given: Collection[str]) -> str:
    """The one to solve for: `column`, or else the one that is not `given`."""
    numeric = [source.name for source in formula.inputs.values() if source.level is None]
    if not numeric:
        raise ValueError("The formula uses no column of numbers, so it cannot be inverted.")
    lacking = [name for name in numeric if name not in given or len(numeric) == 1]
    if column is None and len(lacking) != 1:
        raise SettingError(
            "The formula uses {}. Name the one to solve for with {column}, and give the "
            "values of the others.",
            first_few(numeric),
        )
    if column is not None and column not in numeric:
        raise must_be("column", f"one of the formula's columns, {first_few(numeric)}", column)
    return column or lacking[0]


def other_columns(formula: NamedTree, X: Any, unknown: str, count: int) -> Floats:
    """Encoded, with zeros in the unknown column and in those that the formula does not use."""
    rows = np.zeros((count, len(formula.encoding.names)))
    others = {source.column.name for source in formula.inputs.values()} - {unknown}
    if lacking := sorted(others - set(given_names(X))):
        raise ValueError(f"To solve for {unknown}, X must give {first_few(lacking)}.")
    if others:
        given = read_inputs(formula, {name: X[name] for name in others} | {unknown: 0.0})
        if len(given) not in (1, count):
            raise ValueError(f"y has {count:,} values, but X has {len(given):,} rows.")
        for row in np.flatnonzero(~np.isfinite(given).all(axis=1))[:1]:
            raise ValueError(f"X has a missing or infinite value in row {row}.")
        rows[:, list(formula.inputs)] = given
    return rows


def given_names(X: Any) -> tuple[str, ...]:
    if not isinstance(X, pd.DataFrame | Mapping | None):
        raise TypeError("X must be a DataFrame or a dict, so that its columns have names.")
    return () if X is None else tuple(X)


def check_signals(y: ArrayLike) -> Floats:
    if np.ndim(y) > 1:
        raise ValueError(f"y must be one signal or a list of them, not of shape {np.shape(y)}.")
    return check_row_values(y, np.size(y), "y")


def check_ends(within: Any) -> tuple[float, float]:
    ends = check_row_values(within, np.size(within), "within")
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise must_be("within", "a lower and a higher end", within)
    return ends[0], ends[1]
