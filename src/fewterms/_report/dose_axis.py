"""A column's axis: logarithmic where its values are, with room for a zero control."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fewterms._common.arrays import Floats
from fewterms._report.axes import INK, scale_for, tick_plainly
from fewterms._summary.numbers import figures

_CURVE_POINTS = 300
_FEWEST_DILUTIONS, _LEAST_DECADES = 4, 1.0
_MOST_TICKS = 7
_GAP = 0.15  # between zero and the lowest dose, as a share of the doses' span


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
