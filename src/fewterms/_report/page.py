"""An account as one HTML page that needs no script and no other file."""

import base64
import io
import warnings
from collections.abc import Callable
from pathlib import Path

import matplotlib.style
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from fewterms import __version__
from fewterms._export import mathml
from fewterms._expression.tokens import printable
from fewterms._formula import Expression
from fewterms._report.fit_plots import plot_curves, plot_effect, plot_fit, plot_residuals
from fewterms._report.model_plots import (
    plot_calibration,
    plot_coefficients,
    plot_importances,
    plot_survival,
    plot_tradeoff,
)
from fewterms._summary.content import (
    MOST_ROWS_OF_A_PAGE,
    Account,
    Equation,
    Figures,
    Plot,
    Section,
    filled_columns,
)
from fewterms._summary.held_out import HELD_OUT
from fewterms._summary.reporters.curves import small_multiples_size

_PLOTS: dict[str, Callable[..., object]] = {
    plot.__name__: plot
    for plot in (
        plot_calibration,
        plot_coefficients,
        plot_curves,
        plot_effect,
        plot_fit,
        plot_importances,
        plot_residuals,
        plot_survival,
        plot_tradeoff,
    )
}
_STYLE = {
    "svg.fonttype": "none",  # The browser has fonts for every script that a name may be in.
    "pdf.fonttype": 42,
    "svg.hashsalt": "fewterms",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a94a0",
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-3, 6),
    "font.size": 9,
}


def as_html(account: Account, source: str, command: str) -> str:
    """`source` names the table, and `command` repeats the run."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        columns=filled_columns, picture=_picture, printable=printable, typeset=_typeset
    )
    return environment.get_template("report.html").render(
        account=account,
        sections=sorted(account.sections, key=_place),
        source=source,
        command=command,
        version=__version__,
        max_rows=MOST_ROWS_OF_A_PAGE,
    )


def _place(section: Section) -> tuple[bool, ...]:
    """Pictures come first, and among them those of the answer."""
    return section.is_detail, not section.plots, bool(section.plots) and section.title == HELD_OUT


def _typeset(value: Equation | Expression | Figures | str) -> str:
    if isinstance(value, Equation):
        return Markup(mathml.element(value.right._named, value.left))
    if isinstance(value, Expression):
        return Markup(mathml.element(value._named))
    return value.typeset if isinstance(value, Figures) else value


def save_figure(account: Account, path: str, level: float, kind: str) -> None:
    """The fit, in the format that the name ends in. Text stays text in PDF and SVG."""
    plots = [
        plot for section in account.sections if section.title == "Fit" for plot in section.plots
    ]
    if not (plots := plots or [plot for section in account.sections for plot in section.plots]):
        raise ValueError("--figure draws curves in one column, and this formula has more.")
    plot = plots[0]
    if plot.function == plot_curves.__name__:  # A page has them in parts.
        labels = np.concatenate([each.arguments["labels"] for each in plots])
        height, width = small_multiples_size(len(labels))
        plot = Plot(plot.function, {**plot.arguments, "labels": labels}, "", height, width)
    if plot.function in (plot_fit.__name__, plot_curves.__name__):
        plot = plot._replace(arguments={**plot.arguments, "level": level, "kind": kind})
    Path(path).write_bytes(drawn(plot, Path(path).suffix[1:].lower()))


def _picture(plot: Plot) -> str:
    """An address that holds the plot itself, as SVG."""
    return "data:image/svg+xml;base64," + base64.b64encode(drawn(plot, "svg")).decode()


def drawn(plot: Plot, format: str) -> bytes:
    picture = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(plot.width, plot.height), layout="constrained")
        _PLOTS[plot.function](**plot.arguments, ax=figure.add_subplot())
        figure.savefig(
            picture, format=format, dpi=300, metadata={"Date": None} if format == "svg" else None
        )
    return picture.getvalue()
