"""An additive model as a table of points that can be added up by hand."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewterms._common.arrays import Floats
from fewterms._summary.content import Section
from fewterms._summary.effects import Effects
from fewterms._summary.numbers import Figures, figures, round_grid

_MOST_POINTS = 100  # that one column can give, as on a nomogram
_STEPS_OF_A_COLUMN, _STEPS_OF_THE_TOTAL = 8, 20
_LARGEST_MISS = 0.015  # of a column's points, in reading between two lines
_MOST_ADDED_LINES, _MOST_PROBES = 12, 500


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
