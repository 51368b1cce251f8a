"""Proving a bound on a box, by halving the parts where intervals are too loose."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints

# Given the corners `[box, column]`, a lower bound in each box. Of a point, it is the value.
Bound = Callable[[Floats, Floats], Floats]

_MOST_HALVINGS = 50  # as many as a float has bits
_MOST_BOXES = 512


class Doubt(NamedTuple):
    point: Floats
    is_refuted: bool  # there; otherwise the proof gave out near it


@np.errstate(all="ignore")
def doubt(bound: Bound, box: Floats, columns: Ints, slack: Bound | None = None) -> Doubt | None:
    """None if it is proved to be at least zero. In each box, it may fall short by `slack`."""
    lows, highs = box[:1], box[1:]
    for _ in range(_MOST_HALVINGS):
        least = _defined(bound(lows, highs))
        is_open = ~(least >= -(slack(lows, highs) if slack else 0.0))
        if not is_open.any():
            return None
        lows, highs, least = lows[is_open], highs[is_open], least[is_open]
        middles = (lows + highs) / 2
        values = bound(middles, middles) + (slack(box[:1], box[1:]) if slack else 0.0)
        if (values < 0).any():
            return Doubt(middles[np.nanargmin(values)], is_refuted=True)
        if len(lows) > _MOST_BOXES or not len(columns):
            break
        is_cut = _cuts(bound, lows, highs, least, columns, box[1] - box[0])
        lows = np.vstack([lows, np.where(is_cut, middles, lows)])
        highs = np.vstack([np.where(is_cut, middles, highs), highs])
    return Doubt(middles[least.argmin()], is_refuted=False)


def _cuts(
    bound: Bound, lows: Floats, highs: Floats, least: Floats, columns: Ints, widths: Floats
) -> np.ndarray:
    """`[box, column]`: the one whose width costs the bound most, or else the widest."""
    choices = np.arange(lows.shape[1]) == columns[:, None]
    if len(columns) == 1:
        return choices
    ends = (np.where(choices[:, None], (lows + highs) / 2, end) for end in (lows, highs))
    narrowed = bound(*(each.reshape(-1, lows.shape[1]) for each in ends))
    gains = np.nan_to_num(_defined(narrowed).reshape(len(columns), -1) - least)
    shares = np.nan_to_num((highs - lows) / widths)[:, columns].T
    return choices[np.lexsort((shares, gains), axis=0)[-1]]


def _defined(bounds: Floats) -> Floats:
    return np.where(np.isnan(bounds), -np.inf, bounds)
