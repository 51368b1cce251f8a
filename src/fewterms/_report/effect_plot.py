"""One column's effect, with the others held still."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fewterms._common.settings import check_choice
from fewterms._estimators.checks.inputs import check_row_values
from fewterms._estimators.fitted import formula_of
from fewterms._report.axes import AS_TEXT, BLUE, given_or_new, label, rows_to_draw, shortened
from fewterms._report.dose_axis import scale_along
from fewterms._report.fit_plots import draw_rows
from fewterms._report.series import position, take, varied
from fewterms._summary.reporters import reporter_for

_MOST_NAMED_LEVELS = 30


def plot_effect(
    model: Any, X: ArrayLike, y: ArrayLike, column: str, *, ax: Axes | None = None
) -> Axes:
    """The formula along one column, with the others at their median or commonest label.

    Each dot is that curve plus a row's residual (a partial residual), so dots that bend away from
    the curve show an effect that the formula lacks.
    """
    reporter, columns = reporter_for(model), {each.name: each for each in model.encoding_.columns}
    check_choice("column", column, columns)
    ax = given_or_new(ax)
    table = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    rows = rows_to_draw(ax, len(table))
    observed, table = check_row_values(np.ravel(y), len(table), "y")[rows], take(table, rows)
    typical, at = _typical(model, table), position(model, table, column)
    values = pd.DataFrame(table).iloc[:, at].to_numpy()
    residuals = observed - reporter.predict(table)
    partial = reporter.predict(varied(typical, 0, at, values)) + residuals
    if columns[column].levels:
        places, levels = pd.factorize(values)
        heights, steps = reporter.predict(varied(typical, 0, at, levels)), np.arange(len(levels))
        ax.hlines(heights, steps - 0.35, steps + 0.35, color=BLUE, linewidth=2)
        draw_rows(ax, places + np.random.default_rng(0).uniform(-0.2, 0.2, len(places)), partial)
        names = list(map(shortened, levels))[: _MOST_NAMED_LEVELS + 1]
        shown = names * (len(names) <= _MOST_NAMED_LEVELS)
        turn = 90 if sum(map(len, shown)) > 45 else 0
        ax.set_xticks(steps[: len(shown)], shown, rotation=turn, **AS_TEXT)
    else:
        grid = scale_along(ax, values.astype(float))
        ax.plot(grid, reporter.predict(varied(typical, 0, at, grid)), color=BLUE)
        draw_rows(ax, values.astype(float), partial)
    label(ax, shortened(column), shortened(getattr(y, "name", None) or "observed"))
    return ax


def _typical(model: Any, table: Any) -> Any:
    """One row. A median is a value that occurs, so a 0/1 column stays 0 or 1."""
    typical, frame = take(table, np.zeros(1, dtype=np.int64)), pd.DataFrame(table)
    for column in {source.column for source in formula_of(model)._named.inputs.values()}:
        values = frame.iloc[:, at := position(model, table, column.name)]
        middle = values.mode() if column.levels else values.sort_values().iloc[len(values) // 2 :]
        typical = varied(typical, 0, at, middle.to_numpy()[:1])
    return typical
