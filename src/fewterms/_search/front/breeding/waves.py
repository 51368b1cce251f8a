"""Sines at a periodogram's peaks: fitting finds a frequency only from very near it."""

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.parsing import parse
from fewterms._expression.tree import Tree
from fewterms._model.observations import Observations
from fewterms._search.front.breeding.seeds import skeleton_of

_FREQUENCIES_A_CYCLE = 4
_MOST_COLUMNS = 6
_FEWEST_VALUES = 8
_FALSE_ALARMS = 0.05


def wave_skeletons(rows: Observations) -> list[Tree]:
    """For each column whose peak noise would hardly give: the wave alone, and on a line."""
    peaks = [
        (*peak, column)
        for column in range(rows.X.shape[1])
        if (peak := _peak(rows.X[:, column], rows.y, rows.relative_weights))
    ]
    return [
        skeleton_of(parse(wave + rest, ["x"]).tree.with_columns(np.array([column])))
        for _, frequency, phase, column in sorted(peaks, reverse=True)[:_MOST_COLUMNS]
        for wave in (f"sin({frequency}*x)", f"cos({frequency}*x)", f"sin({frequency}*x + {phase})")
        for rest in ("", " + 1", " + x + 1")
    ]


def _peak(x: Floats, y: Floats, weights: Floats) -> tuple[float, float, float] | None:
    """The share that a sine explains of what a line leaves, with its frequency and phase."""
    if (values := len(np.unique(x))) < _FEWEST_VALUES:
        return None
    x_centred, y = x - weights @ x, y - weights @ y
    y = y - x_centred * (weights @ (x_centred * y)) / (weights @ x_centred**2)
    # From one cycle across the rows, to one for every two of them.
    cycles = np.arange(1, (values - 1) / 2, 1 / _FREQUENCIES_A_CYCLE)
    frequencies = 2 * np.pi * cycles / np.ptp(x)
    angles = np.outer(frequencies, x).astype(np.float32)
    sums = np.cos(angles) @ (weights * y) + 1j * (np.sin(angles) @ (weights * y))
    best = int(np.abs(sums).argmax())
    share = min(2 * abs(sums[best]) ** 2 / max(weights @ y**2, 1e-300), 1.0)
    if values / 2 * (1 - share) ** ((len(x) - 4) / 2) > _FALSE_ALARMS:
        return None
    return round(share, 4), float(frequencies[best]), round(np.pi / 2 - np.angle(sums[best]), 3)
