"""Plots of a fitted formula."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from fewterms._arrays import Floats, Ints
from fewterms._estimators.fitted import formula_of
from fewterms._estimators.inputs import check_row_values
from fewterms._report.axes import (
    AS_TEXT,
    BLUE,
    GREY,
    INK,
    ORANGE,
    given_or_new,
    label,
    rows_to_draw,
    scale_for,
    shortened,
)
from fewterms._summary.reporters import reporter_for
from fewterms._summary.reporters.reporter import Reporter

_CURVE_POINTS = 300


class _Points(NamedTuple):
    """The rows to draw. `along` is the formula's only input if it has one, or else its value."""

    table: Any
    observed: Floats
    predicted: Floats
    sigma: Floats | None
    along: Floats
    along_name: str
    column: int | None


def plot_fit(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    level: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The data and the model's formula, with its prediction band where it has one.

    A formula of one column is drawn as a curve, and any other as observed against predicted.
    For two classes, rows of like probability are pooled.
    """
    reporter = reporter_for(model)
    ax = given_or_new(ax)
    points = _points(reporter, X, y, sigma, ax)
    if reporter.classes():
        _draw_calibration(ax, points)
        return ax
    ax.set_xscale(scale_for(points.along))
    table, along, errors = _line(points, log=ax.get_xscale() == "log")
    predicted = reporter.predict(table)
    ax.set_yscale(scale_for(np.concatenate([points.observed, predicted])))
    if reporter.has_band:
        lower, upper = model.predict_interval(table, level=level, sigma=errors)
        band = f"{100 * level:g}% prediction band"
        ax.fill_between(along, lower, upper, color=BLUE, alpha=0.16, linewidth=0, label=band)
    ax.plot(along, predicted, color=BLUE, label="formula")
    _dots(ax, points.along, points.observed, points.sigma)
    label(ax, points.along_name, shortened(getattr(y, "name", None) or "observed"))
    if points.column is not None:
        _draw_guesses(ax, reporter, table, along)
    for text in ax.legend(edgecolor="none").get_texts():
        text.update(AS_TEXT)
    return ax


def plot_residuals(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What the model's formula leaves unexplained; in error bars, if `sigma` is given."""
    reporter = reporter_for(model)
    ax = given_or_new(ax)
    points = _points(reporter, X, y, sigma, ax)
    residuals = points.observed - points.predicted
    ax.set_xscale(scale_for(points.along))
    ax.axhline(0, color=BLUE)
    _dots(ax, points.along, residuals if points.sigma is None else residuals / points.sigma)
    label(ax, points.along_name, "residual" if sigma is None else "residual / error bar")
    return ax


def _draw_guesses(ax: Axes, reporter: Reporter, table: Any, along: Floats) -> None:
    """The best guesses that were not chosen, of those that are curves on these axes."""
    drawn = set(formula_of(reporter.model).variables or reporter.model.encoding_.names)
    guesses = reporter.losing_guesses()
    curves = (text for text, guess in guesses.items() if set(guess.variables) <= drawn)
    for style, text in zip(("--", ":", "-."), curves, strict=False):
        ax.set_ylim(ax.get_ylim())  # A poor guess must not squeeze the data.
        name = shortened(f"guess: {text}")
        ax.plot(along, guesses[text].evaluate(table), style, color=ORANGE, label=name, zorder=1.5)


def _draw_calibration(ax: Axes, points: _Points) -> None:
    """Rows of like probability are pooled, and their share of events gets an exact interval."""
    pools = int(np.clip(np.sqrt(len(points.along)) / 2, 2, 10))
    edges = np.unique(np.quantile(points.predicted, np.arange(1, pools) / pools))
    rows = pd.DataFrame({"predicted": points.predicted, "event": points.observed})
    pooled = rows.groupby(np.searchsorted(edges, points.predicted))
    means, events, counts = pooled.mean(), pooled["event"].sum(), pooled.size()
    lower = np.nan_to_num(betaincinv(events, counts - events + 1, 0.025), nan=0)
    upper = np.nan_to_num(betaincinv(events + 1, counts - events, 0.975), nan=1)
    ax.plot([0, 1], [0, 1], color=BLUE, label="formula")
    ax.plot(points.predicted, points.observed, "|", color=GREY, label="rows")
    ax.vlines(means["predicted"], lower, upper, color=INK, linewidth=0.8)
    ax.plot(means["predicted"], means["event"], "o", color=INK, markersize=4, label="pooled rows")
    label(ax, "predicted probability", "observed share")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(0, 0.94))


def _as_numbers(y: ArrayLike, classes: tuple[Any, ...]) -> ArrayLike:
    """The target on the scale of the model's formula: two classes become 0 and 1."""
    if not classes:
        return np.ravel(y)
    labels = np.ravel(np.asarray(y, dtype=object))
    for row in np.flatnonzero(~pd.Index(labels).isin(classes))[:1]:
        raise ValueError(f"y is {labels[row]!r} in row {row}, but the classes are {classes}.")
    return (labels == classes[1]).astype(np.float64)


def _points(
    reporter: Reporter, X: ArrayLike, y: ArrayLike, sigma: ArrayLike | None, ax: Axes
) -> _Points:
    model = reporter.model
    table = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    rows = rows_to_draw(ax, len(table))
    observed = check_row_values(_as_numbers(y, reporter.classes()), len(table), "y")[rows]
    errors = None if sigma is None else check_row_values(sigma, len(table), "sigma")[rows]
    table = _take(table, rows)
    predicted = reporter.predict(table)
    column = _only_column(model)
    if column is not None:
        name, frame = model.encoding_.columns[column].name, pd.DataFrame(table)
        column = list(frame).index(name) if name in frame else column
        along = frame.iloc[:, column].to_numpy(float)
    elif formula_of(model).variables:
        along, name = predicted, "predicted"
    else:
        along, name = rows + 1.0, "row"
    return _Points(table, observed, predicted, errors, along, shortened(name), column)


def _only_column(model: Any) -> int | None:
    """The position of the one numeric column that the formula, or else the table, has."""
    columns = model.encoding_.columns
    used = [source.position for source in formula_of(model)._named.inputs.values()]
    positions = used or range(len(columns))
    return positions[0] if len(positions) == 1 and not columns[positions[0]].levels else None


def _line(points: _Points, *, log: bool) -> tuple[Any, Floats, Floats | None]:
    """The rows on which to draw the formula from left to right, their places and error bars."""
    order = np.argsort(points.along)
    along, sigma = points.along[order], None if points.sigma is None else points.sigma[order]
    if points.column is None:
        return _take(points.table, order), along, sigma
    grid = (np.geomspace if log else np.linspace)(along[0], along[-1], _CURVE_POINTS)
    table = _take(points.table, np.zeros(len(grid), dtype=np.int64))
    if isinstance(table, pd.DataFrame):
        table = table.copy()
        table.isetitem(points.column, grid)
    else:
        table = table.astype(np.result_type(table, grid))
        table[:, points.column] = grid
    return table, grid, None if sigma is None else np.interp(grid, along, sigma)


def _take(table: Any, rows: Ints) -> Any:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def _dots(ax: Axes, x: Floats, y: Floats, errors: Floats | None = None) -> None:
    size, alpha = (3.5, 0.85) if len(x) < 300 else (2.0, 0.5)
    ax.errorbar(x, y, errors, fmt="o", markersize=size, color=INK, alpha=alpha, elinewidth=0.7)
