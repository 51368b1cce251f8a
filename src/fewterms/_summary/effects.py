"""What each column does to a formula's log odds, log rate or log hazard."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fewterms._columns.encoding import Column, Encoding
from fewterms._common.arrays import Floats
from fewterms._model.fitted import FittedModel
from fewterms._model.form import FormOnRows
from fewterms._model.reference import reference_row
from fewterms._summary.content import Section
from fewterms._summary.numbers import Figures, resolving
from fewterms._validation.sample import Sample

_MOST_ROWS = 2000
_ROUNDING = 1e-8  # as a share of the predictor's range
_CANCELLED = 1e-4  # as a share of a sum's parts
# One unit is a natural step for a column whose values span this much.
_NATURAL_SPANS = (1, 30)
_LOW_AND_HIGH = (0.1, 0.9)


class Effects(NamedTuple):
    """Columns are numbered as in the user's table. Their values are `[value, encoded column]`."""

    model: FittedModel
    encoding: Encoding
    X: Floats
    reference: Floats

    @classmethod
    def of(cls, model: FittedModel, encoding: Encoding, sample: Sample) -> "Effects":
        data = sample.observations(encoding.encode(sample.X))
        return cls(model, encoding, data.X, reference_row(data))

    @property
    def used(self) -> list[int]:
        return np.unique(self.encoding.sources[self.model.tree.used_columns]).tolist()

    @property
    def typical(self) -> float:
        """The reference row's predictor."""
        return float(self.model.linear(self.reference[None])[0][0])

    def values(self, position: int) -> Floats:
        return self.X[:, self.encoding.sources == position]

    def levels(self, column: Column) -> Floats:
        return np.eye(len(column.levels))[:, 1:]

    def at(self, position: int, values: Floats) -> tuple[Floats, Floats]:
        """`FittedModel.linear` of the reference row, with these values in one column."""
        return self.model.linear(self._rows(position, values))

    def is_arbitrary(self, position: int, pair: Floats) -> bool:
        """Whether constants that fit the rows just as well give this change another effect."""
        model = self.model
        slopes = FormOnRows(model.form, self._rows(position, pair), model.likelihood).at()[1]
        parts = (slopes[1] - slopes[0])[:, None] * model.flat_directions
        return bool((np.abs(parts.sum(axis=0)) > _CANCELLED * np.abs(parts).sum(axis=0)).any())

    def is_separate(self, position: int) -> bool:
        """Whether the column's effect is the same whatever the others hold."""
        rows, own = self.X[:: -(-len(self.X) // _MOST_ROWS)], self.encoding.sources == position
        eta, without = (
            self.model.linear(X)[0] for X in (rows, np.where(own, self.reference, rows))
        )
        alone = self.at(position, rows[:, own])[0] - self.typical
        return bool(np.abs(eta - without - alone).max() <= _ROUNDING * np.ptp(eta))

    def is_straight(self, position: int) -> bool:
        values = self.values(position)
        eta = self.at(position, np.linspace(values.min(), values.max(), 50)[:, None])[0]
        return bool(np.abs(np.diff(eta, 2)).max() <= _ROUNDING * np.ptp(eta))

    def _rows(self, position: int, values: Floats) -> Floats:
        rows = np.tile(self.reference, (len(values), 1))
        rows[:, self.encoding.sources == position] = values
        return rows


def ratios(effects: Effects) -> list[dict[str, Any]]:
    """For each column, the ratio for one or more readable changes, with its 95% interval."""
    found = []
    for position in effects.used:
        is_separate = effects.is_separate(position)
        for change, pair in _changes(effects, position).items():
            eta, directions = effects.at(position, pair)
            half = ndtri(0.975) * np.linalg.norm(directions[1] - directions[0])
            half = np.inf if effects.is_arbitrary(position, pair) else half
            ratio, lower, upper = np.exp(eta[1] - eta[0] + np.array([0, -half, half])).tolist()
            if ratio != 1 or half:  # The formula may not tell a level from the reference.
                name = effects.encoding.columns[position].name
                figures = {"ratio": ratio, "lower": lower, "upper": upper}
                found.append({"column": name, "change": change, **figures, "alone": is_separate})
    return found


def ratio_section(name: str, rows: list[dict[str, Any]]) -> Section:
    def written(row: dict[str, Any], key: str) -> Figures:
        return resolving(row[key], min(row["upper"] - row["lower"], row[key]), 3)

    table = {
        "column": [row["column"] for row in rows],
        "change": [row["change"] for row in rows],
        name: [written(row, "ratio") for row in rows],
        "95% interval": [Figures(f"{written(r, 'lower')} to {written(r, 'upper')}") for r in rows],
    }
    sentences = ["A ratio of 1 means no effect. The intervals assume that this is the right form."]
    if joint := dict.fromkeys(row["column"] for row in rows if not row["alone"]):
        sentences.append(
            f"The effects of {', '.join(joint)} depend on one another. Each is given with the "
            "other columns at their medians."
        )
    return Section(f"{name.capitalize()}s", sentences, pd.DataFrame(table))


def _changes(effects: Effects, position: int) -> dict[str, Floats]:
    """Each change in words, with the values before and after it."""
    column = effects.encoding.columns[position]
    if column.levels:
        levels, (first, *others) = effects.levels(column), column.levels
        return {f"{name} against {first}": levels[[0, k]] for k, name in enumerate(others, 1)}
    values = effects.values(position)[:, 0]
    low, high = values.min(), values.max()
    if len(np.unique(values)) == 2:
        return {f"{high:.10g} against {low:.10g}": np.c_[[low, high]]}
    if effects.is_straight(position):
        is_natural = _NATURAL_SPANS[0] <= high - low < _NATURAL_SPANS[1]
        step = 1.0 if is_natural else 10 ** np.floor(np.log10((high - low) / 3))
        return {f"{step:g} more": np.c_[[low, low + step]]}
    middle = np.quantile(values, 0.5, method="inverted_cdf")
    ends = np.quantile(values, _LOW_AND_HIGH, method="inverted_cdf")
    ends = np.where(ends == middle, [low, high], ends)
    return {
        f"{end:.10g} against {middle:.10g}": np.c_[[middle, end]] for end in ends if end != middle
    }
