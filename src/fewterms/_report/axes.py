"""What the plots share: colours, the axes to draw on, and labels that stay text."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.tokens import printable
from fewterms._summary.numbers import figures

BLUE, ORANGE, GREY, INK = "#1f63b5", "#d9730d", "#9aa4b0", "#1c2530"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_MAX_POINTS = 1500
_MAX_LABEL = 36


def given_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # Only now: it chooses a window system.

    return plt.subplots(layout="constrained")[1]


def shortened(name: object) -> str:
    text = printable(str(name))
    half = _MAX_LABEL // 2
    return text if len(text) <= _MAX_LABEL else f"{text[:half]}…{text[1 - half :]}"


def label(ax: Axes, x: str, y: str = "") -> None:
    ax.set_xlabel(x, **AS_TEXT)
    ax.set_ylabel(y, **AS_TEXT)


def name_rows(ax: Axes, names: list[str]) -> None:
    """Label the heights 0, 1, 2 and so on, from the top down."""
    ax.set_yticks(range(len(names)), [shortened(name) for name in names], **AS_TEXT)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def scale_for(values: Floats, decades: float = 2.5) -> str:
    """Logarithmic for positive values that span this many powers of ten."""
    values = values[np.isfinite(values)]
    if not len(values) or values.min() <= 0:
        return "linear"
    return "log" if np.ptp(np.log10(values)) >= decades else "linear"


def tick_plainly(axis: Axis, values: Floats) -> None:
    """Give a logarithmic axis over few powers of ten the ticks 1, 2, 5, 10 and so on."""
    if np.ptp(np.log10(values[np.isfinite(values)])) < 3:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(lambda value, _: figures(value, 3, zeros=False).typeset)
        axis.set_minor_formatter(NullFormatter())


def rows_to_draw(ax: Axes, count: int) -> Ints:
    """All the rows, or a fixed random sample of too many, which the title then admits."""
    if count <= _MAX_POINTS:
        return np.arange(count)
    ax.set_title(f"{_MAX_POINTS:,} of {count:,} rows", loc="right", fontsize="small")
    return np.sort(np.random.default_rng(0).choice(count, _MAX_POINTS, replace=False))
