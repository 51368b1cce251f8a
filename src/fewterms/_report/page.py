"""An account as one HTML page that needs no script and no other file."""

import base64
import io
import warnings
from collections.abc import Callable

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from fewterms import __version__
from fewterms._export import mathml
from fewterms._expression.tokens import printable
from fewterms._formula import Expression
from fewterms._report.fit_plots import plot_effect, plot_fit, plot_residuals
from fewterms._report.model_plots import (
    plot_calibration,
    plot_coefficients,
    plot_importances,
    plot_survival,
    plot_tradeoff,
)
from fewterms._summary.content import Account, Equation, Figures, Plot, filled_columns

_MAX_ROWS = 2000
_PLOTS: dict[str, Callable[..., object]] = {
    plot.__name__: plot
    for plot in (
        plot_calibration,
        plot_coefficients,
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
        account=account, source=source, command=command, version=__version__, max_rows=_MAX_ROWS
    )


def _typeset(value: Equation | Expression | Figures | str) -> str:
    if isinstance(value, Equation):
        return Markup(mathml.element(value.right._named, value.left))
    if isinstance(value, Expression):
        return Markup(mathml.element(value._named))
    return value.typeset if isinstance(value, Figures) else value


def _picture(plot: Plot) -> str:
    """An address that holds the plot itself, as SVG."""
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.9, plot.height), layout="constrained")
        _PLOTS[plot.function](**plot.arguments, ax=figure.add_subplot())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
