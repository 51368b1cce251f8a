"""Plots of a formula beside its rows: the fit, the residuals and each column's effect."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import check_choice
from fewterms._estimators.checks.inputs import check_row_values, named_frame
from fewterms._estimators.curves import FittedFormulas
from fewterms._estimators.fitted import FittedFormula, formula_of, used_columns
from fewterms._model.candidate import OK
from fewterms._model.evaluation import pooled_shares
from fewterms._report.axes import (
    AS_TEXT,
    BLUE,
    GREY,
    INK,
    ORANGE,
    given_or_new,
    label,
    rows_to_draw,
    scale_along,
    scale_for,
    shortened,
)
from fewterms._summary.reporters import reporter_for
from fewterms._summary.reporters.reporter import Reporter

_MOST_SETTINGS = 8  # of numeric columns, for each to count as a level
_FEWEST_ROWS_A_SETTING = 3

_MOST_BANDS, _MOST_NAMED, _MOST_CURVES = 3, 12, 36
_MOST_PANELS, _PANELS_ACROSS = 24, 6
_MARKS = {0: "o", 1: "^", -1: "v"}
_LONGEST_LEVEL = 18  # characters: a longer label, turned upright, would leave the plot no room
# A long legend would hide rows.
_BELOW: dict[str, Any] = {
    "loc": "upper left",
    "bbox_to_anchor": (0, -0.2),
    "fontsize": "small",
    "ncols": 2,
}
_BESIDE = _BELOW | {"bbox_to_anchor": (1, 1), "handlelength": 1, "ncols": 1}

_MOST_NAMED_LEVELS = 30


class Series(NamedTuple):
    name: str
    rows: Ints


class Curves(NamedTuple):
    """With no `column`, the formula cannot be drawn as curves."""

    column: int | None
    series: list[Series]


def find_curves(model: FittedFormula, table: Any) -> Curves:
    """Along the column of numbers with most values, if the formula's others take only a few."""
    columns, frame = model.encoding_.columns, pd.DataFrame(table)
    used = set(used_columns(model)) or {column.name for column in columns}
    places = {
        column: position(model, table, column.name) for column in columns if column.name in used
    }
    numeric = [column for column in places if not column.levels]
    if not numeric or (len(places) > 1 and not used_columns(model)):
        return Curves(None, [])
    along = max(numeric, key=lambda column: frame.iloc[:, places[column]].nunique())
    others = pd.DataFrame(
        {c.name: frame.iloc[:, at].to_numpy() for c, at in places.items() if c != along}
    )
    if others.empty:
        return Curves(places[along], [Series("formula", np.arange(len(frame)))])
    labels = [column.name for column in places if column.levels]
    count = len(others.drop_duplicates())
    # A subject's dose adds no curve to the subject's own.
    if labels and len(others[labels].drop_duplicates()) == count:
        others = others[labels]
    elif count > min(_MOST_SETTINGS, len(frame) // _FEWEST_ROWS_A_SETTING):
        return Curves(None, [])
    members = others.groupby(list(others), observed=True, sort=not labels).indices.values()
    return Curves(places[along], [Series(_name(others.iloc[rows[0]]), rows) for rows in members])


def position(model: FittedFormula, table: Any, name: str) -> int:
    if isinstance(table, pd.DataFrame) and name in table:
        return list(table).index(name)
    return [column.name for column in model.encoding_.columns].index(name)


def take(table: Any, rows: Ints) -> Any:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def varied(table: Any, row: int, column: int, values: Floats | np.ndarray) -> Any:
    """Copies of one row, with these values in one column."""
    rows = take(table, np.full(len(values), row))
    if isinstance(rows, pd.DataFrame):
        rows = rows.copy()
        rows.isetitem(column, values)
        return rows
    rows = rows.astype(np.result_type(rows, values))
    rows[:, column] = values
    return rows


def _name(setting: pd.Series) -> str:
    values = (f"{value:g}" if isinstance(value, float) else value for value in setting)
    return shortened(
        ", ".join(f"{name} = {value}" for name, value in zip(setting.index, values, strict=True))
    )


class _Points(NamedTuple):
    """The rows to draw. `along` is the column that its curves run along, or else its value."""

    table: Any
    observed: Floats
    predicted: Floats
    sigma: Floats | None
    along: Floats
    along_name: str
    column: int | None
    series: list[Series]
    sides: Floats  # as `censored`


class _Line(NamedTuple):
    """The rows on which to draw the formula from left to right, their places and error bars."""

    table: Any
    along: Floats
    sigma: Floats | None


def plot_fit(
    model: FittedFormula,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    level: float = 0.9,
    ax: Axes | None = None,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    kind: str = "prediction",
) -> Axes:
    """The data and the model's formula, with its prediction or confidence band where it has one.

    A formula of one column is drawn as a curve, and so is each group or level of its other
    columns, if they have few. Any other is drawn as observed against predicted.
    For two classes, rows of like probability are pooled. With an `exposure`, counts are drawn as
    rates, without a band. A censored value is a triangle that points to the true one.
    """
    reporter = reporter_for(model)
    ax = given_or_new(ax)
    points = _points(reporter, X, y, sigma, ax, exposure, censored)
    if reporter.classes():
        _draw_calibration(ax, points)
        return ax
    grid = _scale(ax, points)
    lines = [_line(points, each.rows, grid) for each in points.series[:_MOST_CURVES]]
    curves = [reporter.predict(line.table) for line in lines]
    ax.set_yscale(scale_for(np.concatenate([points.observed, *curves])))
    colours = _colours(len(points.series))
    for number, (line, curve) in enumerate(zip(lines, curves, strict=True)):
        if reporter.has_band and exposure is None and len(lines) <= _MOST_BANDS:
            lower, upper = reporter.model.predict_interval(line.table, level, line.sigma, kind=kind)
            band = f"{100 * level:g}% {kind} band" if len(lines) == 1 else None
            shade = {"color": colours[number], "alpha": 0.16, "linewidth": 0, "label": band}
            ax.fill_between(line.along, lower, upper, **shade)
        width = 1.5 if len(lines) <= _MOST_NAMED else 0.8
        name = points.series[number].name
        ax.plot(line.along, curve, color=colours[number], linewidth=width, label=name)
    _draw_series(ax, points, points.observed, points.sigma)
    label(ax, points.along_name, shortened(getattr(y, "name", None) or "observed"))
    is_one_curve = points.column is not None and len(lines) == 1
    has_rivals = is_one_curve and _draw_guesses(ax, reporter, lines[0].table, lines[0].along)
    if len(lines) < len(points.series):
        ax.set_title(f"{len(lines)} of {len(points.series):,} curves", loc="left", fontsize="small")
    if len(lines) <= _MOST_NAMED:
        place = _BESIDE if len(lines) > 1 else _BELOW if has_rivals else {}
        for text in ax.legend(edgecolor="none", **place).get_texts():
            text.update(AS_TEXT)
    return ax


def plot_curves(
    model: FittedFormulas,
    X: ArrayLike,
    y: ArrayLike,
    *,
    labels: Sequence[Any] | None = None,
    level: float = 0.9,
    kind: str = "confidence",
    exposure: ArrayLike | None = None,
    ax: Axes | None = None,
) -> list[Axes]:
    """The curves of `each` as small multiples, in the place of `ax`: by default, the first 24."""
    if (plate := model._plate) is None or len(used := plate.form.tree.used_columns) != 1:
        raise TypeError("This plot needs a model that was fitted with each, in one column.")
    labels = plate.labels[:_MOST_PANELS] if labels is None else labels
    rows, owners = model._read(X), plate.numbers(named_frame(X)[plate.column])
    observed = np.ravel(y) / check_row_values(
        1 if exposure is None else exposure, len(rows), "exposure"
    )
    x = rows[:, used[0]]
    is_shown = np.isin(owners, numbers := plate.numbers(labels)) & ~np.isnan(observed)
    is_shown &= ~np.isnan(x)
    if numbers.min() < 0:
        raise ValueError(f"No curve has {labels[int(numbers.argmin())]!r} as its {plate.column}.")
    ax, across = given_or_new(ax), min(len(labels), _PANELS_ACROSS)
    figure, cells = ax.figure, ax.get_subplotspec().subgridspec(-(-len(labels) // across), across)  # type: ignore[union-attr]
    ax.remove()
    panels = []
    ends = np.ptp(observed[is_shown]) * np.r_[-0.06, 0.06] + np.quantile(observed[is_shown], [0, 1])
    for place, (name, number) in enumerate(zip(labels, numbers.tolist(), strict=True)):
        panel, own = figure.add_subplot(cells[place]), is_shown & (owners == number)
        status, _, _, candidate = plate.curves[number]
        grid, colour = scale_along(panel, x[is_shown]), BLUE if status == OK else ORANGE
        draw_rows(panel, x[own], observed[own], among=len(x))
        if candidate is not None and own.any():
            grid = grid[(x[own].min() <= grid) & (grid <= x[own].max())][::3]
            line = varied(rows, int(own.argmax()), used[0], grid)
            panel.plot(grid, candidate.model.predict(line), color=colour, linewidth=1.2)
            if candidate.is_found:
                band = candidate.model.interval(
                    line, level, None, repeats=1 if kind == "prediction" else np.inf
                )
                panel.fill_between(grid, *band, color=colour, alpha=0.16, linewidth=0)
        title = shortened(name) + ("" if status == OK else f": {status}")
        panel.set_title(
            title, fontsize="small", color=INK if status == OK else ORANGE, y=1, **AS_TEXT
        )
        panel.set_ylim(*ends)
        is_outer: dict[str, Any] = {
            "labelleft": place % across == 0,
            "labelbottom": place + across >= len(labels),
        }
        panel.tick_params(which="both", labelsize="x-small", **is_outer)
        panel.minorticks_off()
        panels.append(panel)
    figure.supxlabel(axis_name(model, model.encoding_.names[used[0]]), fontsize="medium", **AS_TEXT)
    figure.supylabel(
        shortened(getattr(y, "name", None) or "observed"), fontsize="medium", **AS_TEXT
    )
    return panels


def axis_name(model: FittedFormula, name: str) -> str:
    origins = {column.name: column.date_of(0.0) for column in model._columns if column.origin}
    return shortened(name) + (f" (days since {origins[name]})" if name in origins else "")


def in_days(model: FittedFormula, X: ArrayLike) -> Any:
    """The table, with its dates as the formula reads them."""
    if not isinstance(X, pd.DataFrame):
        return np.asarray(X)
    dated = [column for column in model._columns if column.origin and column.name in X]
    return X.assign(**{each.name: Encoding((each,)).encode(X[[each.name]])[:, 0] for each in dated})


def plot_residuals(
    model: FittedFormula,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    ax: Axes | None = None,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
) -> Axes:
    """What the model's formula leaves unexplained; in error bars, if `sigma` is given."""
    reporter = reporter_for(model)
    ax = given_or_new(ax)
    points = _points(reporter, X, y, sigma, ax, exposure, censored)
    residuals = points.observed - points.predicted
    _scale(ax, points)
    ax.axhline(0, color=BLUE)
    _draw_series(ax, points, residuals if points.sigma is None else residuals / points.sigma)
    label(ax, points.along_name, "residual" if sigma is None else "residual / error bar")
    return ax


def _draw_guesses(ax: Axes, reporter: Reporter, table: Any, along: Floats) -> bool:
    """The best guesses that were not chosen, of those that are curves on these axes, if any."""
    drawn = set(formula_of(reporter.model).variables or reporter.model.encoding_.names)
    guesses = reporter.losing_guesses()
    curves = [text for text, guess in guesses.items() if set(guess.variables) <= drawn]
    for style, text in zip(("--", ":", "-."), curves, strict=False):
        ax.set_ylim(ax.get_ylim())  # A poor guess must not squeeze the data.
        name = shortened(f"{reporter.rival}: {text}")
        ax.plot(along, guesses[text].evaluate(table), style, color=ORANGE, label=name, zorder=1.5)
    return bool(curves)


def _draw_calibration(ax: Axes, points: _Points) -> None:
    """Rows of like probability are pooled, and their share of events gets an exact interval."""
    pools = pooled_shares(points.predicted, points.observed)
    ax.plot([0, 1], [0, 1], color=BLUE, label="formula")
    ax.plot(points.predicted, points.observed, "|", color=GREY, label="rows")
    ax.vlines(pools["predicted"], pools["lower"], pools["upper"], color=INK, linewidth=0.8)
    ax.plot(
        pools["predicted"], pools["observed"], "o", color=INK, markersize=4, label="pooled rows"
    )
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
    reporter: Reporter,
    X: ArrayLike,
    y: ArrayLike,
    sigma: ArrayLike | None,
    ax: Axes,
    exposure: ArrayLike | None,
    censored: ArrayLike | None,
) -> _Points:
    if reporter.model._label_columns:
        raise TypeError(
            "For the many curves of each, use plot_curves, or plot one model.curve(label)."
        )
    if reporter.likelihood.gives:
        raise TypeError(f"A {reporter.likelihood.gives} cannot be drawn beside the target.")
    model = reporter.model
    table = in_days(model, X)
    rows = rows_to_draw(ax, len(table))
    observed = check_row_values(_as_numbers(y, reporter.classes()), len(table), "y")[rows]
    errors = None if sigma is None else check_row_values(sigma, len(table), "sigma")[rows]
    observed /= check_row_values(1 if exposure is None else exposure, len(table), "exposure")[rows]
    sides = check_row_values(0 if censored is None else censored, len(table), "censored")[rows]
    table = take(table, rows)
    predicted = reporter.predict(table)
    column, series = find_curves(model, table)
    if column is not None:
        names = (each.name for each in model.encoding_.columns)
        name = next(name for name in names if position(model, table, name) == column)
        along = pd.DataFrame(table).iloc[:, column].to_numpy(float)
    elif formula_of(model).variables:
        along, name = predicted, "predicted"
    else:
        along, name = rows + 1.0, "row"
    series = series or [Series("formula", np.arange(len(rows)))]
    return _Points(
        table, observed, predicted, errors, along, axis_name(model, name), column, series, sides
    )


def _scale(ax: Axes, points: _Points) -> Floats | None:
    """Scale the x axis. Along a column, return the places at which to draw a curve."""
    if points.column is not None:
        return scale_along(ax, points.along)
    ax.set_xscale(scale_for(points.along))
    return None


def _line(points: _Points, rows: Ints, grid: Floats | None) -> _Line:
    """Over the stretch that these rows cover."""
    rows = rows[np.argsort(points.along[rows])]
    along, sigma = points.along[rows], None if points.sigma is None else points.sigma[rows]
    if grid is None or points.column is None:
        return _Line(take(points.table, rows), along, sigma)
    grid = np.concatenate([along[:1], grid[(along[0] < grid) & (grid < along[-1])], along[-1:]])
    table = varied(points.table, rows[0], points.column, grid)
    return _Line(table, grid, None if sigma is None else np.interp(grid, along, sigma))


def _colours(count: int) -> list[Any]:
    palette = [BLUE, ORANGE, *colormaps["tab10"](range(2, 10)), *colormaps["tab20b"]([0, 9])]
    return [palette[number % len(palette)] for number in range(count)]


def _draw_series(ax: Axes, points: _Points, heights: Floats, errors: Floats | None = None) -> None:
    coloured = points.series[:_MOST_CURVES]
    colours = _colours(len(coloured)) if len(coloured) > 1 else [INK]
    parts = [(each.rows, colour) for each, colour in zip(coloured, colours, strict=True)]
    if rest := points.series[_MOST_CURVES:]:
        parts.insert(0, (np.concatenate([each.rows for each in rest]), GREY))
    for rows, colour in parts:
        for side in np.unique(points.sides[rows]):
            own = rows[points.sides[rows] == side]
            bars = None if errors is None or side else errors[own]
            draw_rows(ax, points.along[own], heights[own], bars, colour, len(heights), _MARKS[side])


def draw_rows(
    ax: Axes,
    x: Floats,
    y: Floats,
    errors: Floats | None = None,
    colour: Any = INK,
    among: int = 0,
    mark: str = "o",
) -> None:
    """`among` is the number of rows in the whole plot, if these are only some."""
    size, alpha = (3.5, 0.85) if max(len(x), among) < 300 else (2.0, 0.5)
    ax.errorbar(x, y, errors, fmt=mark, markersize=size, color=colour, alpha=alpha, elinewidth=0.7)


def plot_effect(
    model: FittedFormula, X: ArrayLike, y: ArrayLike, column: str, *, ax: Axes | None = None
) -> Axes:
    """The formula along one column, with the others at their median or commonest label.

    Each dot is that curve plus a row's residual (a partial residual), so dots that bend away from
    the curve show an effect that the formula lacks.
    """
    reporter, columns = reporter_for(model), {each.name: each for each in model.encoding_.columns}
    check_choice("column", column, columns)
    ax = given_or_new(ax)
    table = in_days(model, X)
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
        names = [shortened(each, _LONGEST_LEVEL) for each in levels[: _MOST_NAMED_LEVELS + 1]]
        shown = names * (len(names) <= _MOST_NAMED_LEVELS)
        turn = 90 if sum(map(len, shown)) > 45 else 0
        ax.set_xticks(steps[: len(shown)], shown, rotation=turn, **AS_TEXT)
    else:
        grid = scale_along(ax, values.astype(float))
        ax.plot(grid, reporter.predict(varied(typical, 0, at, grid)), color=BLUE)
        draw_rows(ax, values.astype(float), partial)
    label(ax, axis_name(model, column), shortened(getattr(y, "name", None) or "observed"))
    return ax


def _typical(model: FittedFormula, table: Any) -> Any:
    """One row. A median is a value that occurs, so a 0/1 column stays 0 or 1."""
    typical, frame = take(table, np.zeros(1, dtype=np.int64)), pd.DataFrame(table)
    for column in {source.column for source in formula_of(model)._named.inputs.values()}:
        values = frame.iloc[:, at := position(model, table, column.name)]
        middle = values.mode() if column.levels else values.sort_values().iloc[len(values) // 2 :]
        typical = varied(typical, 0, at, middle.to_numpy()[:1])
    return typical
