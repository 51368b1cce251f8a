"""The least change of a formula's constants after which it obeys the constraints.

Points where it does not are penalised, more of them in each round: a cutting-plane method. For
the most likely constants, this is the constrained fit to second order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.constraints.monotone import Monotone
from fewterms._model.constraints.target_range import Limit
from fewterms._model.curvature import Curvature
from fewterms._model.fitting import Effort, minimise
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Gaussian, Likelihood
from fewterms._model.observations import Observations

_PROBES, _MOST_CUT = 256, 64
_ROUNDING = 1e-7  # of the largest margin
_AT_A_FACE = 0.15  # the chance, for each column and side: a formula mostly fails at an edge
_ROUNDS = 4
_EFFORT = Effort(10, 1e-4)
# A point is pushed past its limit by this share of its violation, so that the proof has room. The
# penalty is stiff enough for the rows to win back far less than that.
_OVERSHOOT, _STIFFNESS = 0.02, 1e4


class _Margins:
    """By how much a formula obeys a constraint at some points."""

    def __init__(self, constraint: Monotone | Limit, mean: Form, points: Floats) -> None:
        probes, self._constraint = constraint.probes(points), constraint
        self._rows, self._sides = FormOnRows(mean, np.vstack(list(probes)), Gaussian()), len(probes)

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        sides = (np.array(np.split(each, self._sides)) for each in self._rows.at(parameters))
        return self._constraint.margins(*sides)


class _Cut(NamedTuple):
    margins: _Margins
    aims: Floats
    roots: Floats  # of their weights


class _Penalised(NamedTuple):
    """Weighted misses: of the predictor as it was, and of each cut's aims."""

    rows: FormOnRows
    eta: Floats
    roots: Floats
    cuts: list[_Cut]

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        eta, slopes = self.rows.at(parameters)
        parts = [(eta - self.eta, slopes, self.roots)]
        for probed, aims, roots in self.cuts:
            margins, slopes = probed.at(parameters)
            parts.append((margins - aims, slopes, roots * (margins < aims)))
        misses, slopes, roots = map(np.concatenate, zip(*parts, strict=True))
        return misses * roots, slopes * roots[:, None]


@np.errstate(all="ignore")
def nudged(
    form: Form,
    likelihood: Likelihood,
    X: Floats,
    precisions: Floats,
    constraints: Sequence[Monotone | Limit],
) -> Form | None:
    """None if no such constants were found. `precisions` price a change at each row of X."""
    rows, mean = FormOnRows(form, X, likelihood), Form(form.mean_tree(likelihood), form.names)
    eta, slopes = rows.at()
    root = Curvature.of_least_squares(slopes, precisions).root
    penalised, parameters = _Penalised(rows, eta, np.sqrt(precisions), []), form.parameters
    for is_last in [False] * _ROUNDS + [True]:
        current = mean.with_parameters(parameters)
        cuts = [cut for each in constraints if (cut := _cut(each, _spread(each), current, root))]
        if not cuts:
            doubts = [(each, found) for each in constraints if (found := each.doubt(current.tree))]
            if not doubts:
                return form.with_parameters(parameters)
            cuts = [
                cut for each, at in doubts if (cut := _cut(each, at.point[None], current, root))
            ]
        if is_last or not cuts:
            break
        penalised.cuts.extend(cuts)
        zeros = np.zeros(len(X) + sum(len(each.aims) for each in penalised.cuts))
        aims = Observations(zeros[:, None], zeros, zeros + 1)
        parameters = minimise(
            penalised,
            parameters,
            aims,
            Gaussian(),
            _EFFORT,
            limits=form.limits if form.bounds else None,
            holds_likelihood=True,
        ).parameters
    return None


def _spread(constraint: Monotone | Limit) -> Floats:
    low, high = constraint.box
    draws = np.random.default_rng(0).random((_PROBES, len(low)))
    return low + (high - low) * ((draws - _AT_A_FACE) / (1 - 2 * _AT_A_FACE)).clip(0, 1)


def _cut(constraint: Monotone | Limit, points: Floats, mean: Form, root: Floats) -> _Cut | None:
    """At the points that are the most standard errors on the wrong side, if any is."""
    margins, slopes = _Margins(constraint, mean, points).at(mean.parameters)
    errors = np.linalg.norm(slopes @ root, axis=1)
    wrong = np.flatnonzero((margins < -_ROUNDING * np.abs(margins).max()) & (errors > 0))
    kept = wrong[np.argsort((margins / errors)[wrong])[:_MOST_CUT]]
    if not len(kept):
        return None
    probed = _Margins(constraint, mean, points[kept])
    return _Cut(probed, -_OVERSHOOT * margins[kept], np.sqrt(_STIFFNESS) / errors[kept])
