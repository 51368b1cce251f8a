"""What each column does to the odds, rate or hazard: ratios, the baseline and a table of points."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from fewterms._columns.encoding import Column, Encoding
from fewterms._common.arrays import Floats
from fewterms._model.fitted import FittedModel
from fewterms._model.form import FormOnRows
from fewterms._model.likelihoods import Cox, Likelihood, Ordinal
from fewterms._summary.content import Figures, Section, figures, resolving, round_grid
from fewterms._validation.procedure import Sample

_MOST_ROWS = 2000
_ROUNDING = 1e-8  # as a share of the predictor's range
_CANCELLED = 1e-4  # as a share of a sum's parts
# One unit is a natural step for a column whose values span this much.
_NATURAL_SPANS = (1, 30)
_LOW_AND_HIGH = (0.1, 0.9)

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
            Section("Points", [how], columns, page_only=True),
            Section("What the total means", table=totals, page_only=True),
        ]


def points(effects: Effects, meanings: Callable[[Floats], dict[str, Floats]]) -> Points | None:
    """None unless the model is a sum over its columns. `meanings` reads predictors."""
    if not effects.used or not all(map(effects.is_separate, effects.used)):
        return None
    parts = {position: _grid(effects, position) for position in effects.used}
    shifts = {at: effects.at(at, values)[0] - effects.typical for at, (_, values) in parts.items()}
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
        values = _refined(grid, values, lambda x: effects.at(position, x[:, None])[0])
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
def on_outcome(
    model: FittedModel, encoding: Encoding, sample: Sample
) -> tuple[list[Section], dict[str, Any]]:
    """Sections, and the keys that they add to the record."""
    likelihood = model.likelihood
    if not likelihood.ratio:
        return [], {}
    effects = Effects.of(model, encoding, sample)
    rows, table = ratios(effects), points(effects, partial(_meanings, likelihood, sample))
    baseline = _baseline(likelihood, sample)
    sections = [ratio_section(likelihood.ratio.replace("_", " "), rows)] if rows else []
    record = {"ratios": rows, "points": table and table._asdict()}
    if baseline is not None:
        record["baseline"] = baseline.to_dict("records")
        sections.append(_baseline_section(baseline, is_survival=isinstance(likelihood, Cox)))
    return sections + (table.sections() if table else []), record


def _meanings(likelihood: Likelihood, sample: Sample, eta: Floats) -> dict[str, Floats]:
    if isinstance(likelihood, Ordinal):
        chances = zip(sample.classes, likelihood.probabilities(eta).T, strict=True)
        return {f"P({label})": each for label, each in chances}
    if isinstance(likelihood, Cox):
        survival = likelihood.survival(eta, np.array([sample.horizon]))[:, 0]
        return {likelihood.gives: np.exp(eta), f"survival at {sample.horizon:g}": survival}
    count = "expected count" if sample.exposure is None else "rate"
    return {"probability" if likelihood.is_binary else count: likelihood.mean(eta)}


def _baseline(likelihood: Likelihood, sample: Sample) -> pd.DataFrame | None:
    """Of a row for which the formula gives 1."""
    if isinstance(likelihood, Cox):
        times = round_grid(0, likelihood.longest_time, _TIMES)[1:]
        at_risk = (sample.y >= times[:, None]).sum(axis=1)
        survival = likelihood.survival(np.zeros(1), times)[0]
        return pd.DataFrame({"time": times, "survival": survival, "rows at risk": at_risk})
    if isinstance(likelihood, Ordinal):
        logs = np.array(likelihood.baseline)
        table = {"a class above": sample.classes[:-1], "odds": np.exp(logs)}
        return pd.DataFrame(table | {"probability": expit(logs)})
    return None


def _baseline_section(baseline: pd.DataFrame, *, is_survival: bool) -> Section:
    rule = "multiply these odds by the formula."
    if is_survival:
        baseline = baseline.assign(time=[Figures(f"{time:.6g}") for time in baseline["time"]])
        rule = "raise the survival to the power of the formula, or use 'fewterms predict --times'."
    sentence = f"For a row where the formula gives 1. For any other, {rule}"
    return Section("Baseline", [sentence], baseline)
