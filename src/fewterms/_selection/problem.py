"""What the kernels search, a Gram matrix and perhaps the rows, and what they minimise there."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, log_softmax, logit

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._kernels.lanes import LANES
from fewterms._kernels.rows import aligned_zeros
from fewterms._kernels.selection.factor import CUMULANTS, Cholesky, Expansion, Ownership, Rows
from fewterms._kernels.selection.model import Criterion, Model
from fewterms._model.curvature import weighted_gram
from fewterms._model.fitting import Optimum, stacked
from fewterms._selection.design import Design, fit_null, row_information

# The prior's median for (a standardised coefficient / the noise) squared.
EFFECT_VARIANCE = 0.5
_PRIOR_OF_NOTHING = 0.4

MAX_MODEL_COLUMNS = 500
_NO_ROWS = Rows(0, np.empty((0, 0)), np.empty(0), np.empty(0), 0.0, 0.0, np.empty((0, 0)))
# Cox's likelihood does not depend on the intercept. Rounding leaves less than this share.
_NO_INFORMATION = 1e-9


def aic(design: Design) -> Criterion:
    return Criterion(
        design.likelihood.noise_rows(design.observations), 0.0, 2.0, np.zeros(len(design.widths))
    )


def log_posterior(design: Design, candidates: int) -> Criterion:
    """Normal priors on the coefficients, and a prior on size that charges for every candidate.

    `candidates` counts the terms that were screened out too: they were tried.
    """
    size_cost = -2 * _log_model_prior(candidates)[: len(design.widths)]
    # The intercept is integrated out, which takes one row from the noise.
    noise_rows = design.likelihood.noise_rows(design.observations - 1)
    information = 1.0  # A problem whose noise is fitted is scaled to this.
    if not noise_rows:
        information = row_information(fit_null(design.data, design.likelihood), design.data)
    return Criterion(noise_rows, information / EFFECT_VARIANCE, 0.0, size_cost)


def entry_cost(criterion: Criterion, size: int) -> float:
    """What the prior on size charges for one more term."""
    size = min(size, len(criterion.size_cost) - 2)
    return float(criterion.size_cost[size + 1] - criterion.size_cost[size])


def _log_model_prior(candidates: int) -> Floats:
    """For one model of each size. Sizes are geometric, and larger in a wider table."""
    sizes = np.arange(1, candidates + 1)
    log_sizes = log_softmax(-sizes / (1 + np.log(candidates) / 2))
    # Past half of the terms there are fewer subsets again, which must not make a term cheaper.
    capped = np.minimum(sizes, candidates // 2)
    log_subsets = gammaln(candidates + 1) - gammaln(capped + 1) - gammaln(candidates - capped + 1)
    return np.r_[logit(_PRIOR_OF_NOTHING), log_sizes - log_subsets]


class Owners(NamedTuple):
    """For each term: the terms that own it, of which 0 is none, and its own cost."""

    terms: Ints  # [term, 2]
    costs: Floats


class GramProblem(NamedTuple):
    """Small enough to send to a worker, however long the table."""

    starts: Ints
    gram: Floats
    total: float  # the loss of the quadratic when all coefficients are zero
    rows: Rows
    max_columns: int
    owners: Owners | None = None
    intercept: float = 0.0  # of the predictor at which the coefficients are zero

    def workspace(self) -> Model:
        """A model of one task's own, holding term 0. Arrays from a worker may be read-only."""
        rows = self.rows._replace(
            columns=writable(self.rows.columns),
            y=writable(self.rows.y),
            weights=writable(self.rows.weights),
            scratch=np.empty((2, len(self.rows.y))),
        )
        return Model(
            starts=self.starts.copy(),
            gram=self.gram.copy() if len(rows.y) else writable(self.gram),
            rows=rows,
            factor=self._factor(),
            expansion=self._expansion(),
            kept_factor=self._factor(),
            kept_expansion=self._expansion(),
            held=np.arange(len(self.starts) - 1) == 0,
            scratch=np.zeros((2, self.max_columns)),
            ownership=self._ownership(),
        )

    def _ownership(self) -> Ownership:
        widths = np.diff(self.starts)
        seen = np.zeros(len(widths), dtype=bool)
        if self.owners is None:
            return Ownership(np.zeros((0, 2), np.int64), np.zeros(0), seen)
        terms, costs = self.owners
        return Ownership(terms.repeat(widths, axis=0), (costs / widths).repeat(widths), seen)

    def _factor(self) -> Cholesky:
        size = self.max_columns
        return Cholesky(
            np.zeros(1, np.int64), np.zeros(size, np.int64), np.empty((size, size)), np.zeros(size)
        )

    def _expansion(self) -> Expansion:
        """Any start will do for a refit; this one leads to the intercept alone."""
        weights = self.rows.weights
        return Expansion(np.array([self.total]), weights.copy(), weights * self.rows.null_intercept)


def writable(array: Floats) -> Floats:
    return np.require(array, requirements=["C", "W", "A", "E"])


def first_problem(design: Design) -> GramProblem:
    """Expanded at the intercept alone. It has the rows if the kernels can refit the likelihood."""
    y, weights, cumulant = design.y, design.weights, design.kernel
    if design.is_least_squares:
        gram = np.vstack([weighted_gram(design.columns.T, weights), design.columns @ (weights * y)])
        return _problem(design, design.starts, gram, float(weights @ y**2))
    if cumulant is None:
        nothing = np.arange(len(design.columns)) == 0
        return expanded_at(design, fit_null(design.data, design.likelihood), nothing)
    intercept = design.likelihood.constant(design.data)
    quadratic = design.likelihood.expand(np.full(len(y), intercept), design.data)
    response = quadratic.weights * intercept + quadratic.scores
    gram = np.vstack([quadratic.information(design.columns.T), design.columns @ response])
    loss = float(2 * weights @ (CUMULANTS[cumulant](intercept)[0] - y * intercept))
    total = intercept * np.sum(response + quadratic.scores) + loss
    columns, y, weights = map(_in_whole_vectors, (design.columns, y, weights))
    code = list(CUMULANTS).index(cumulant)
    rows = Rows(code, columns, y, weights, intercept, loss, _NO_ROWS.scratch)
    return _problem(design, design.starts, gram, total)._replace(rows=rows)


def _in_whole_vectors(values: Floats) -> Floats:
    *others, rows = values.shape
    padded = aligned_zeros(*others, rows + -rows % LANES)
    padded[..., :rows] = values
    return padded


def expanded_at(design: Design, fit: Optimum, fitted: Bools, gain: float = 0.0) -> GramProblem:
    """The true loss to second order, near a fit of the `fitted` columns.

    `gain` is the fit's fall in deviance from term 0 alone, which the quadratic must not lose.
    """
    data = design.data
    contrasts = design.likelihood.contrasts(data)
    each = contrasts.shape[1]
    slopes, quadratic = stacked(data.X, contrasts), fit.likelihood.expand(fit.eta, data)
    scores, left = quadratic.scores @ slopes, max(data.count - len(fit.parameters), 1)
    gram, left = design.likelihood.least_squares_view(quadratic, slopes, data, left)
    if not gram[0, 0] > _NO_INFORMATION * gram.diagonal().max():
        gram[0] = gram[:, 0] = scores[0] = 0
        gram[0, 0] = gram.diagonal().max() or 1.0
    anchor = np.zeros(len(gram))
    anchor[fitted.repeat(each)] = fit.parameters
    intercept, anchor[0] = anchor[0], 0.0  # A large one would cost the sums their digits.
    gram += _stiffening(gram, anchor, design.starts[1] * each, gain)
    response = gram @ anchor + scores
    total = float(anchor @ (response + scores))
    gram = np.vstack([gram, response])
    if design.likelihood.noise_rows(left):
        # As least squares, with the noise unknown.
        unit = row_information(fit, data)
        gram, total = gram / unit, (total + left) / unit
    return _problem(design, design.starts * each, gram, total)._replace(intercept=intercept)


def _stiffening(gram: Floats, anchor: Floats, fixed: int, gain: float) -> Floats | float:
    """Curvature along the fit's own predictor, where separation has flattened the likelihood.

    It depends on the predictor alone, so it favours no column over a near-duplicate.
    """
    direction = anchor.copy()
    direction[:fixed] -= np.linalg.lstsq(gram[:fixed, :fixed], gram[:fixed] @ anchor)[0]
    pull = gram @ direction
    wald = float(direction @ pull)
    return np.outer(pull, pull) * ((gain - wald) / wald**2) if is_flat(wald, gain) else 0.0


def is_flat(wald: float, gain: float) -> bool:
    """Whether Wald's statistic falls far short of the likelihood ratio."""
    return gain > 1.5 * wald + 1 > 1


def _problem(design: Design, starts: Ints, gram: Floats, total: float) -> GramProblem:
    # One degree of freedom is always left for the noise.
    freedom = (int(design.observations) - 1) * (starts[1] // design.starts[1])
    most = min(starts[-1], freedom, starts[1] + MAX_MODEL_COLUMNS)
    return GramProblem(starts, gram, float(total), _NO_ROWS, int(max(most, starts[1])))
