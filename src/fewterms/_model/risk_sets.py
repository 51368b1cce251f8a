"""Who is still at risk when each event happens."""

from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats, Ints

# A tie that weights make larger than this, and than its rows, is taken in coarser steps.
_FINEST_TIE = 1000


class RiskSets(NamedTuple):
    """Efron's rule: a tie of d events is d steps, each with another 1/d of the tie gone."""

    times: Floats  # of the events, each once and rising
    places: Ints  # for each row, how many of those times it lived to see
    events: Floats  # for each row, 1 or 0
    step_places: Ints
    step_gone: Floats
    step_weights: Floats

    @classmethod
    def of(cls, y: Floats, is_event: Floats, weights: Floats) -> Self:
        times = np.unique(y[is_event > 0])
        places = np.searchsorted(times, y, side="right")
        totals, rows = (np.bincount(places, each)[1:] for each in (weights * is_event, is_event))
        steps = np.rint(totals).clip(1, np.maximum(rows, _FINEST_TIE)).astype(np.int64)
        ties = np.repeat(np.arange(len(times)), steps)
        gone = (np.arange(len(ties)) - (steps.cumsum() - steps)[ties]) / steps[ties]
        return cls(times, places, is_event, ties + 1, gone, (totals / steps)[ties])

    def sums(self, values: Floats) -> Floats:
        """For each step, the total of the rows' values among those at risk."""
        later = np.bincount(self.places, values)[::-1].cumsum()[::-1]
        tied = np.bincount(self.places, values * self.events)
        return later[self.step_places] - self.step_gone * tied[self.step_places]

    def by_time(self, values: Floats) -> Floats:
        """The total of the steps' values at each time, after a 0 for the start."""
        return np.asarray(np.bincount(self.step_places, values, len(self.times) + 1), np.float64)

    def lived_through(self, values: Floats) -> Floats:
        """For each row, the total of the steps' values while it was at risk."""
        missed = self.by_time(values * self.step_gone)[self.places]
        return self.by_time(values).cumsum()[self.places] - self.events * missed
