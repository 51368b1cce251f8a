"""What SymbolicRegressor and SymbolicClassifier share: the search, from checked rows on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from fewterms._estimators import notes
from fewterms._estimators.base import ShowsFormula
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.checks.inputs import draw_seed
from fewterms._estimators.checks.settings import search_settings, with_units
from fewterms._estimators.fit_notes import RowNames, reviewed
from fewterms._estimators.outcome_notes import on_outcome
from fewterms._estimators.own_fits import with_profiles
from fewterms._estimators.request import Request
from fewterms._formula import Expression
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import discounted, intraclass_correlation
from fewterms._running.progress import Clock


class SymbolicSearch(CandidateEstimator, ShowsFormula):
    criterion: str
    max_time: float | None
    guesses: Sequence[str | Expression] | None
    random_state: int | np.random.RandomState | np.random.Generator | None

    def _start(self) -> Clock:
        """Check the search's settings, before any row is read."""
        search_settings(self.get_params())
        return Clock(self.max_time)

    def _search(
        self,
        data: Observations,
        likelihoods: Sequence[Likelihood],
        clock: Clock,
        row_names: RowNames | None = None,
        comparisons: int = 1,
    ) -> Self:
        """Set every fitted attribute but `encoding_`, which must be there."""
        if data.count < 2:
            raise ValueError(
                f"sample_weight counts rows, but adds up to only {data.count:.3g}. Scale it to "
                "the number of rows, or pass error bars as sigma."
            )
        request = Request.of(self.get_params(), self.encoding_, data, likelihoods)
        request = request._replace(settings=request.settings._replace(comparisons=comparisons))
        rows = data
        if data.row_groups is not None and not request.has_constants_for(data):
            # Five near-copies of a row are not five times the evidence.
            likeness = intraclass_correlation(data.y, data.weights, data.row_groups)
            data = replace(data, weights=discounted(data.weights, data.row_groups, likeness))
        found, self._average = request.ranking(data, draw_seed(self.random_state), clock)
        found = with_profiles(found, data)
        alike = notes.stand_ins(data.X, self.encoding_, [each.model.tree for each in found])
        self.stopped_ = clock.stopped
        self.data_min_, self.data_max_ = data.X.min(axis=0), data.X.max(axis=0)
        found = [
            replace(each, notes=(*each.notes, *on_outcome(each.model, rows, self.encoding_), *said))
            for each, said in zip(found, alike, strict=True)
        ]
        found = reviewed(found, rows, self.encoding_, row_names)
        self._keep([with_units(each, request.units, self.encoding_) for each in found])
        return self.choose(0)
