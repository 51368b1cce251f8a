"""The lasso of any likelihood on a sample of the rows, by reweighted least squares."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._model.curvature import row_chunks
from fewterms._model.fitting import Optimum, fit_linear
from fewterms._selection.design import REDUNDANT, Design
from fewterms._selection.lasso_path import lasso_path_end
from fewterms._selection.resampling import reweighted

# The end of a path of fixed size can jump between rounds, so more rounds would not settle it.
_ROUNDS_TO_A_SIZE = 3
_ROUNDS_TO_A_PENALTY = 12
# Newton's error is about the square of its last change to the predictor.
_SETTLED = 0.03


class _LeastSquares(NamedTuple):
    """The likelihood near one predictor, with term 0 projected out of the other columns."""

    free: Floats  # columns by rows, times the root of each row's weight
    target: Floats
    fixed_alone: Floats  # term 0's coefficients without the others
    fixed_shift: Floats  # what a unit of each other coefficient takes from them


class Lasso:
    """Minimises the mean negative log-likelihood + penalty * sum(|coefficient| / leniency).

    Term 0 is not penalised. Coefficients are for all the design's columns, and `leniency` for
    those after term 0. Where the size of the noise is fitted, it counts as 1.
    """

    def __init__(self, design: Design, weights: Floats, leniency: Floats | float = 1.0) -> None:
        self._data = reweighted(design.data, weights)
        self._columns, self._fixed = self._data.X.T, design.starts[1]
        self._likelihood, self._is_least_squares = design.likelihood, design.is_least_squares
        self._terms = np.repeat(np.arange(len(design.widths)), design.widths)[self._fixed :]
        self._leniency = np.broadcast_to(leniency, self._terms.shape)

    @property
    def has_target(self) -> bool:
        """Whether the sample has anything to explain. If not, nothing else may be asked."""
        y, censored = self._data.y, self._data.censored
        return bool(y.min() < y.max()) and (censored is None or not censored.all())

    @property
    def largest_penalty(self) -> float:
        """That at which the first column enters."""
        return float(np.abs(self._first.free @ self._first.target).max())

    @property
    def chance_penalty(self) -> float:
        """The standard deviation of that at which a column of noise would enter first."""
        free, target = self._first[:2]
        return float(np.sqrt(np.mean(_squares(free)) * (target @ target) / self._data.count))

    def score_statistics(self) -> Floats:
        """For each term, about the fall in deviance from adding it alone to term 0."""
        free, target = self._first[:2]
        explained = (free @ target) ** 2 / np.maximum(_squares(free) * (target @ target), 1e-300)
        return np.bincount(self._terms, self._data.count * explained).astype(np.float64)

    def fit(
        self, penalty: float, most_terms: int | None = None, near: Floats | None = None
    ) -> Floats:
        """The coefficients. `near` are those of a similar fit, which saves rounds."""
        limit = len(self._terms) if most_terms is None else most_terms
        if self._is_least_squares:
            return self._solve(self._first, penalty, limit)
        start = self._start
        linear = start.eta if near is None else near @ self._columns
        for _ in range(_ROUNDS_TO_A_PENALTY if most_terms is None else _ROUNDS_TO_A_SIZE):
            problem = self._first if linear is start.eta else self._least_squares(linear)
            coefficients = self._solve(problem, penalty, limit)
            change = coefficients @ self._columns - linear
            if np.abs(change).max() < _SETTLED:
                break
            steps = (linear + change / 2**halvings for halvings in range(30))
            sound = (at for at in steps if start.likelihood.loss(at, self._data) <= start.loss)
            linear = next(sound, linear)
        return coefficients

    def held_terms(self, coefficients: Floats) -> Ints:
        return np.unique(self._terms[coefficients[self._fixed :] != 0])

    @cached_property
    def _start(self) -> Optimum:
        return fit_linear(self._columns[: self._fixed].T, self._data, self._likelihood)

    @cached_property
    def _first(self) -> _LeastSquares:
        return self._least_squares(self._data.y if self._is_least_squares else self._start.eta)

    def _least_squares(self, linear: Floats) -> _LeastSquares:
        working = self._likelihood.working(linear, self._data)
        root = np.sqrt(working.relative_weights)
        fixed, free = np.split(self._columns * root, [self._fixed])
        axes, sizes, basis = np.linalg.svd(fixed, full_matrices=False)
        kept = sizes**2 > REDUNDANT
        basis, to_fixed = basis[kept], (axes[:, kept] / sizes[kept]).T
        overlap, along = free @ basis.T, basis @ (root * working.y)
        for chunk in row_chunks(len(root), len(free)):
            free[:, chunk] -= overlap @ basis[:, chunk]
        # A rare level may be constant on these rows, and what is left of it is rounding error.
        free[_squares(free) < REDUNDANT] = 0
        # Relative weights have lost the size of the curvature, against which the penalty counts.
        size = 1.0
        if working.sigma is not None and not self._likelihood.has_scale:
            size = np.sqrt(np.average(working.sigma**-2, weights=working.weights))
        free *= size * self._leniency[:, None]
        target = size * (root * working.y - along @ basis)
        return _LeastSquares(free, target, along @ to_fixed, overlap @ to_fixed)

    def _solve(self, problem: _LeastSquares, penalty: float, most_terms: int) -> Floats:
        free = lasso_path_end(problem.free, problem.target, self._terms, most_terms, penalty)
        free *= self._leniency
        return np.r_[problem.fixed_alone - free @ problem.fixed_shift, free]


def _squares(columns: Floats) -> Floats:
    return np.einsum("ji,ji->j", columns, columns)
