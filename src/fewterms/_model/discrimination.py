"""The measurement that would best tell rival formulas apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.fitted import FittedModel


class Proposed(NamedTuple):
    point: Floats
    predictions: Floats  # of each formula
    scatter: float  # half the width of their bands there


@np.errstate(all="ignore")
def most_telling(models: Sequence[FittedModel], points: Floats, level: float) -> Proposed:
    """Where they disagree most, against the noise and their own doubt (Buzzi-Ferraris)."""
    predictions = np.array([model.predict(points) for model in models])
    widths = np.array([np.ptp(model.interval(points, level, None), axis=0) for model in models])
    scatter = np.sqrt(np.mean(widths**2, axis=0)) / 2
    merits = predictions.std(axis=0) / scatter
    best = int(np.where(np.isfinite(merits), merits, -1).argmax())
    return Proposed(points[best], predictions[:, best], float(scatter[best]))
