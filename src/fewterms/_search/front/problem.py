"""One search's data: in the user's units, and as least squares in standard ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewterms._arrays import Bools, Floats, Ints
from fewterms._kernels.front.fitting import EXACT_LOSS
from fewterms._model.constraints.bounded import Bounded
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._search.front.domain import is_two_valued, looks_logarithmic, widened_boxes
from fewterms._search.front.scaling import Scaling, coarsen, column_scaling, target_scaling

_PROBES = 256
_JITTER = 0.3
_LIFT = 0.1
# Times the largest target. Generous, since intervals overstate a range.
_REACH = 1e4


@dataclass(frozen=True)
class Problem:
    """`data` holds the columns that are searched, out of `n_columns` in all.

    Breeding knows only least squares, so it fits `working`, which stands in for the likelihood.
    """

    data: Observations
    likelihood: Likelihood
    working: Observations
    columns: Scaling
    target: Scaling  # of the working response
    boxes: Floats  # [inner or outer, end, column], in standard units
    n_columns: int
    seed: int

    @classmethod
    def of(
        cls, data: Observations, likelihood: Likelihood, eta: Floats, n_columns: int, seed: int
    ) -> Self:
        """The stand-in is exact near the predictor `eta`."""
        columns, working = column_scaling(data.X), likelihood.breeding_rows(eta, data)
        boxes = widened_boxes(coarsen(columns.standard(data.X)), columns.origins != 0)
        target = target_scaling(working.y, working.relative_weights)
        tolerance = max(np.sqrt(EXACT_LOSS) * float(target.scales), working.resolution)
        data, working = (replace(each, tolerance=tolerance) for each in (data, working))
        return cls(data, likelihood, working, columns, target, boxes, n_columns, seed)

    def subsample(self, most: int) -> Self:
        """At most this many random rows, with the scaling and the boxes of all."""
        if len(self.data.y) <= most:
            return self
        data, working = (each.sample(most, self.seed) for each in (self.data, self.working))
        return replace(self, data=data, working=working)

    @cached_property
    def standard(self) -> Observations:
        rows = self.working
        return Observations(
            X=coarsen(self.columns.standard(rows.X)),
            y=coarsen(self.target.standard(rows.y)),
            weights=rows.weights,
            sigma=None if rows.sigma is None else coarsen(rows.sigma / rows.sigma.min()),
            tolerance=rows.resolution / self.scale,
        )

    @cached_property
    def order(self) -> Ints:
        """The columns in an order that depends on their contents, not on their places."""
        return np.lexsort(coarsen(self.columns.standard(self.data.X[:_PROBES])))

    @cached_property
    def is_indicator(self) -> Bools:
        return np.all((self.data.X == 0) | (self.data.X == 1), axis=0)

    @property
    def scale(self) -> float:
        """The working response's standard deviation."""
        return float(self.target.scales)

    @property
    def most_constants(self) -> int:
        return max(1, min(int(self.data.count), len(self.data.y)) // 2)

    @cached_property
    def null_loss(self) -> float:
        eta = np.full(len(self.data.y), self.likelihood.constant(self.data))
        return self.likelihood.fitted_to(eta, self.data).loss(eta, self.data)

    @cached_property
    def largest_value(self) -> float:
        """In standard units: a predictor that may pass this has blown up."""
        return _REACH * max(1.0, float(np.abs(self.standard.y).max()))

    @cached_property
    def bounded(self) -> list[Bounded]:
        """For formulas in the user's units: on the inner box, and on the outer."""
        y = self.data.y
        target = target_scaling(y, self.data.relative_weights)
        reach = _REACH * max(float(target.scales), np.abs(y - target.origins).max())
        return [
            Bounded(self.columns.users(box), float(target.origins), reach) for box in self.boxes
        ]

    @cached_property
    def rows_and_points(self) -> Floats:
        return np.vstack([self.data.X, self.nearby_points, self.typical_points])

    @cached_property
    def typical_points(self) -> Floats:
        """Random points whose columns are independent, each spread like the data's."""
        X = np.sort(self.subsample(16 * _PROBES).data.X, axis=0)
        draws = np.random.default_rng([self.seed, 1]).random((_PROBES, X.shape[1]))
        places, parts = np.divmod((len(X) - 1) * draws[:, np.argsort(self.order)], 1)
        below, above = (np.take_along_axis(X, places.astype(int) + k, axis=0) for k in (0, 1))
        return np.where(is_two_valued(X), below, below + parts * (above - below))

    @cached_property
    def nearby_points(self) -> Floats:
        """Where new rows may fall: each is a row, moved a little towards or away from others."""
        rng, X = np.random.default_rng([self.seed, 2]), self.data.X
        base, first, second = X[rng.choice(len(X), (3, _PROBES), p=self.working.relative_weights)]
        moved = np.clip(base + _JITTER * (first - second), *self.columns.users(self.boxes[0]))
        # A long-tailed column's next value may well be several times its largest.
        some = self.subsample(16 * _PROBES).data.X
        lift = np.where(X.min(axis=0) == 0, _LIFT * some.mean(axis=0), 0.0)  # zero has no logarithm
        is_long_tailed = looks_logarithmic(coarsen((some + lift) / self.columns.scales))
        is_long_tailed &= (self.columns.origins == 0) & ((X.min(axis=0) >= 0) | (X.max(axis=0) < 0))
        scaled = (base + lift) * ((first + lift) / (second + lift)) ** _JITTER - lift
        moved = np.where(is_long_tailed, np.where(lift > 0, scaled.clip(0), scaled), moved)
        return np.where(is_two_valued(X), base, moved)
