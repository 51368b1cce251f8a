"""What the plots share: colours, labels, and an axis for doses that include zero."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.tokens import printable
from fewterms._summary.content import figures

BLUE, ORANGE, GREY, INK = "#1f63b5", "#d9730d", "#9aa4b0", "#1c2530"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_MAX_POINTS = 1500
_MAX_LABEL = 36

_CURVE_POINTS = 300
_FEWEST_DILUTIONS, _LEAST_DECADES = 4, 1.0
_MOST_TICKS = 7
_GAP = 0.15  # between zero and the lowest dose, as a share of the doses' span


def given_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # Only now: it chooses a window system.

    return plt.subplots(layout="constrained")[1]


def shortened(name: object, most: int = _MAX_LABEL) -> str:
    text, half = printable(str(name)), most // 2
    return text if len(text) <= most else f"{text[:half]}…{text[1 - half :]}"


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


def scale_along(ax: Axes, values: Floats) -> Floats:
    """Scale the x axis for these values, and return places that are evenly spread along it."""
    low, high, doses = values.min(), values.max(), np.unique(values[values > 0])
    if low < 0 or not (scale_for(doses) == "log" or _are_dilutions(doses)):
        return np.linspace(low, high, _CURVE_POINTS)
    if low > 0:
        ax.set_xscale("log")
        tick_plainly(ax.xaxis, doses)
        return np.geomspace(low, high, _CURVE_POINTS)
    # The axis is linear from zero to just below the lowest dose, and a break says so.
    decades = np.log10(high / doses[0])
    edge = doses[0] / 10 ** (_GAP * decades / 2)
    ax.set_xscale("symlog", linthresh=edge, linscale=_GAP * decades / 2)
    ticks = [0.0, *_ticks(edge, high * doses[0] / edge)]
    ax.set_xticks(
        ticks, [figures(tick, 3, zeros=False).typeset.removeprefix("1 × ") for tick in ticks]
    )
    ax.set_xticks([], minor=True)
    ax.set_xlim(-edge / 2, high * 10 ** (0.04 * decades))
    mark: dict[str, Any] = {
        "marker": [(-1, -2), (1, 2)],
        "markersize": 7,
        "color": INK,
        "linestyle": "",
    }
    where: dict[str, Any] = {
        "transform": ax.get_xaxis_transform(),
        "clip_on": False,
        "scalex": False,
    }
    ax.plot([0.55 * edge, 0.7 * edge], [0, 0], **mark, **where, scaley=False)
    return np.r_[np.linspace(0, edge, 20, endpoint=False), np.geomspace(edge, high, _CURVE_POINTS)]


def _are_dilutions(doses: Floats) -> bool:
    """Whether each is about the same multiple of the one before, as 1, 2, 5, 10 are.

    One may be skipped. Sampling times such as 1, 2, 4, 6, 10 slow down, and are no dilutions.
    """
    steps = np.diff(np.log10(doses))
    is_long = len(doses) >= _FEWEST_DILUTIONS and steps.sum() >= _LEAST_DECADES
    return bool(is_long and max(steps.max() / 2.1, 0.7 * np.median(steps)) <= steps.min())


def _ticks(low: float, high: float) -> list[float]:
    powers = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 1)
    for multiples in ((1, 2, 5), (1, 3), (1,)):
        ticks = [m * 10.0**p for p in powers for m in multiples if low <= m * 10.0**p <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks[:: -(-len(ticks) // _MOST_TICKS) or 1]
