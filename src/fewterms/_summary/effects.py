"""What each column does to the odds, rate or hazard: ratios, the baseline and a table of points."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewterms._columns.encoding import Column, Encoding
from fewterms._common.arrays import Floats
from fewterms._estimators.answers import GivesAnswers
from fewterms._model.fitted import FittedModel
from fewterms._model.likelihoods import Likelihood
from fewterms._summary.content import Figures, Section, figures, resolving, round_grid
from fewterms._validation.procedure import Sample

_MOST_ROWS = 2000
_ROUNDING = 1e-8  # as a share of the predictor's range

_MOST_POINTS = 100  # that one column can give, as on a nomogram
_STEPS_OF_A_COLUMN, _STEPS_OF_THE_TOTAL = 8, 20
_LARGEST_MISS = 0.015  # of a column's points, in reading between two lines
_MOST_ADDED_LINES, _MOST_PROBES = 12, 500

_TIMES = 6


class Effects(NamedTuple):
    """Columns are numbered as in the user's table. Their values are `[value, encoded column]`."""

    model: FittedModel
    encoding: Encoding
    X: Floats
    reference: Floats

    @classmethod
    def of(cls, model: FittedModel, encoding: Encoding, sample: Sample) -> "Effects":
        data = sample.observations(encoding.encode(sample.X))
        return cls(model, encoding, data.X, data.median_row)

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

    def at(self, position: int, values: Floats) -> Floats:
        """The predictor of the reference row, with these values in one column."""
        return self.model.form.values(self._rows(position, values), self.model.likelihood)

    def is_separate(self, position: int) -> bool:
        """Whether the column's effect is the same whatever the others hold."""
        rows, own = self.X[:: -(-len(self.X) // _MOST_ROWS)], self.encoding.sources == position
        eta, without = (
            self.model.form.values(X, self.model.likelihood)
            for X in (rows, np.where(own, self.reference, rows))
        )
        alone = self.at(position, rows[:, own]) - self.typical
        return bool(np.abs(eta - without - alone).max() <= _ROUNDING * np.ptp(eta))

    def _rows(self, position: int, values: Floats) -> Floats:
        rows = np.tile(self.reference, (len(values), 1))
        rows[:, self.encoding.sources == position] = values
        return rows


def contrast_section(model: GivesAnswers, sample: Sample) -> tuple[Section, list[dict[str, Any]]]:
    """And its rows. A column is `alone` if its effect is the same whatever the others hold."""
    table, effects = model.contrasts_, Effects.of(model._estimates, model.encoding_, sample)
    name = (effects.model.likelihood.ratio or "difference").replace("_", " ")
    positions = {column.name: at for at, column in enumerate(model.encoding_.columns)}
    is_alone = {
        each: len(model._classes) > 2
        or len(effects.used) == 1
        or effects.is_separate(positions[each])
        for each in table["column"].unique()
    }
    rows = [
        {str(k): v for k, v in row.items()} | {"alone": is_alone[row["column"]]}
        for row in table.to_dict("records")
    ]

    def written(row: dict[str, Any], key: str) -> Figures:
        return resolving(row[key], min(row["upper"] - row["lower"], abs(row[key])), 3)

    cells = {
        name: [written(row, "value") for row in rows],
        "95% interval": [Figures(f"{written(r, 'lower')} to {written(r, 'upper')}") for r in rows],
        "p": [
            Figures("<0.0001" if p < 1e-4 else figures(p, 2, zeros=False).text)
            for p in table["p_value"]
        ],
    }
    sentences = ["The intervals assume that this is the right form."]
    if effects.model is not model._chosen.model:
        sentences.append("Unlike the formula's constants, these effects are not shrunken.")
    if joint := [each for each, alone in is_alone.items() if not alone]:
        sentences.append(
            f"The effects of {', '.join(joint)} depend on one another. Each is given with the "
            "other columns at their medians."
        )
    title = f"{name.capitalize()}s"
    return Section(
        title, sentences, table[["column", "change"]].assign(**cells)
    ) if rows else Section(title), rows


class Points(NamedTuple):
    columns: list[dict[str, Any]]  # `column`, `value` and `points`
    totals: list[dict[str, Any]]  # `points`, and what they mean

    def sections(self) -> list[Section]:
        columns, totals = pd.DataFrame(self.columns, dtype=object), pd.DataFrame(self.totals)
        columns["column"] = columns["column"].mask(columns["column"].duplicated(), "")
        columns["value"] = [
            v if isinstance(v, str) else Figures(f"{v:.10g}") for v in columns["value"]
        ]
        for name in totals.columns[1:]:
            totals[name] = [figures(value, 3) for value in totals[name]]
        how = (
            "Look up each column's value and add the points. For a value between two lines, take "
            "points between theirs. This is the formula, rounded to whole points."
        )
        return [
            Section("Points", [how], columns, page_only=True, is_detail=True),
            Section("What the total means", table=totals, page_only=True, is_detail=True),
        ]


def points(effects: Effects, meanings: Callable[[Floats], dict[str, Floats]]) -> Points | None:
    """None unless the model is a sum over its columns. `meanings` reads predictors."""
    if not effects.used or not all(map(effects.is_separate, effects.used)):
        return None
    parts = {position: _grid(effects, position) for position in effects.used}
    shifts = {at: effects.at(at, values) - effects.typical for at, (_, values) in parts.items()}
    unit = max(map(np.ptp, shifts.values())) / _MOST_POINTS
    if not 0 < unit < np.inf:
        return None
    columns = [
        {"column": effects.encoding.columns[at].name, "value": label, "points": round(shift / unit)}
        for at, (labels, _) in parts.items()
        for label, shift in zip(labels, (shifts[at] - shifts[at].min()).tolist(), strict=True)
    ]
    floor = effects.typical + sum(each.min() for each in shifts.values())
    most = sum(round(np.ptp(each) / unit) for each in shifts.values())
    totals = round_grid(0, most, _STEPS_OF_THE_TOTAL)
    table = pd.DataFrame({"points": totals.round().astype(int), **meanings(floor + unit * totals)})
    return Points(columns, table.to_dict("records"))


def _grid(effects: Effects, position: int) -> tuple[list[Any], Floats]:
    """The values to list, as they are written and as they are encoded."""
    column = effects.encoding.columns[position]
    if column.levels:
        return list(column.levels), effects.levels(column)
    values = np.unique(effects.values(position))
    if len(values) > _STEPS_OF_A_COLUMN + 1:
        grid = round_grid(values[0], values[-1], _STEPS_OF_A_COLUMN)
        values = _refined(grid, values, lambda x: effects.at(position, x[:, None]))
    return values.tolist(), values[:, None]


def _refined(grid: Floats, values: Floats, curve: Callable[[Floats], Floats]) -> Floats:
    """With more lines where the curve bends, until reading between two lines is close enough."""
    probes = values[:: -(-len(values) // _MOST_PROBES)]
    truth = curve(probes)
    for _ in range(_MOST_ADDED_LINES):
        misses = np.abs(np.interp(probes, grid, curve(grid)) - truth)
        if not misses.max() > _LARGEST_MISS * np.ptp(truth):
            break
        worst = probes[misses.argmax()]
        room = np.abs(grid - worst).min()
        grid = np.union1d(grid, round(worst, -math.floor(math.log10(room))))
    return grid


@np.errstate(all="ignore")
def on_outcome(estimator: GivesAnswers, sample: Sample) -> tuple[list[Section], dict[str, Any]]:
    """Sections, and the keys that they add to the record."""
    model, (section, rows) = estimator._chosen.model, contrast_section(estimator, sample)
    if not (likelihood := model.likelihood).ratio:
        return [replace(section, page_only=True)], {"contrasts": rows}
    effects = Effects.of(model, estimator.encoding_, sample)
    meanings = partial(
        likelihood.meanings,
        classes=sample.classes,
        horizon=sample.scored.horizon,
        is_rate=sample.exposure is not None,
    )
    table, sections = points(effects, meanings), [section]
    ratios = [row | {"ratio": row["value"]} for row in rows]
    record = {"contrasts": rows, "ratios": ratios, "points": table and table._asdict()}
    if (baseline := _baseline(likelihood, sample)) is not None:
        record["baseline"] = baseline.to_dict("records")
        sections.append(_baseline_section(baseline))
    return sections + (table.sections() if table else []), record


def _baseline(likelihood: Likelihood, sample: Sample) -> pd.DataFrame | None:
    """Of a row for which the formula gives 1."""
    times = round_grid(0, float(sample.y.max()), _TIMES)[1:]
    table = pd.DataFrame(likelihood.baseline_table(times, sample.classes))
    if "time" in table:
        table["rows at risk"] = (sample.y >= times[:, None]).sum(axis=1)
    return None if table.empty else table


def _baseline_section(baseline: pd.DataFrame) -> Section:
    rule = "multiply these odds by the formula."
    if "time" in baseline:
        baseline = baseline.assign(time=[Figures(f"{time:.6g}") for time in baseline["time"]])
        rule = "raise the survival to the power of the formula, or use 'fewterms predict --times'."
    sentence = f"For a row where the formula gives 1. For any other, {rule}"
    return Section("Baseline", [sentence], baseline, is_detail=True)
