"""The lasso of any likelihood, along its exact path, with a cross-validated penalty."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import row_chunks
from fewterms._model.fitting import ROUGH, fit_linear, stacked
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._published.ensembles.voting import Resampler, has_target, resampled
from fewterms._selection.design import Design
from fewterms._terms.shapes import REDUNDANT

_TINY = 1e-9

# The end of a path of fixed size can jump between rounds, so more rounds would not settle it.
_ROUNDS_TO_A_SIZE = 3
_ROUNDS_TO_A_PENALTY = 12
# Newton's error is about the square of its last change to the predictor.
_SETTLED = 0.03
# As a share of the largest, so that a row's working response stays finite.
_LEAST_PRECISION = 1e-9

_FOLDS = 5
# As shares of the penalty at which the first column enters.
_PENALTIES = np.geomspace(1, 1e-3, 25)
# Small penalties cost the most, so the descent ends after this many that are no better.
_PATIENCE = 4


class LassoPath:
    """`columns` is columns by rows. Between knots the coefficients are linear in the penalty."""

    def __init__(self, columns: Floats, y: Floats, terms: Ints) -> None:
        self._columns, self._terms = columns, terms
        self._correlation, self._coefficients = columns @ y, np.zeros(len(columns))
        self.penalty = self._largest = float(np.abs(self._correlation).max())
        # Single precision makes copies of a column tie, so that the first one always wins.
        shares = np.abs(self._correlation / max(self.penalty, 1e-300)).astype(np.float32)
        first = int(shares.argmax())
        self._gram_rows = {first: columns @ columns[first]}

    def descend(self, penalty: float, most_terms: int) -> Floats:
        """Go on to this penalty, or until one term too many would enter. Gives the coefficients."""
        for _ in range(10 * self._columns.shape[1]):
            if self.penalty - penalty <= _TINY * self._largest:
                break
            if not self._step(penalty, most_terms):
                break
        return self._coefficients.copy()

    def _step(self, penalty: float, most_terms: int) -> bool:
        """To the next knot, if the penalty is beyond it. Returns whether the path may go on."""
        correlation, coefficients, level = self._correlation, self._coefficients, self.penalty
        active, gram = np.array(list(self._gram_rows)), np.array(list(self._gram_rows.values()))
        direction = np.linalg.solve(gram[:, active], np.sign(correlation[active]))
        slope = direction @ gram
        to_enter = np.minimum(
            _distance(level - correlation, 1 - slope), _distance(level + correlation, 1 + slope)
        )
        to_enter[active] = np.inf
        held = coefficients[active]
        to_leave = _distance(np.abs(held), -np.sign(held) * direction, 0)
        entering, leaving = int((to_enter / level).astype(np.float32).argmin()), to_leave.argmin()
        step = min(to_enter[entering], to_leave[leaving], level - penalty)
        coefficients[active] += step * direction
        correlation -= step * slope
        self.penalty -= step
        if self.penalty - penalty <= _TINY * self._largest:
            return False
        if step == to_leave[leaving]:
            coefficients[active[leaving]] = 0
            del self._gram_rows[active[leaving]]
        elif len({*self._terms[active].tolist(), self._terms[entering]}) > most_terms:
            return False
        else:
            self._gram_rows[entering] = self._columns @ self._columns[entering]
        return True


def _distance(gap: Floats, speed: Floats, least_speed: float = 1e-7) -> Floats:
    """How long each gap takes to close. A copy of an active column never closes its gap."""
    return np.divide(gap, speed, out=np.full(len(gap), np.inf), where=speed > least_speed)


class _LeastSquares(NamedTuple):
    """The likelihood near one predictor, with term 0 projected out of the other columns."""

    free: Floats  # columns by rows, times the root of each row's weight
    target: Floats
    fixed_alone: Floats  # term 0's coefficients without the others
    fixed_shift: Floats  # what a unit of each other coefficient takes from them


def predictor_count(design: Design) -> int:
    """Of a row: one for each of several unordered classes, and otherwise one."""
    return len(design.likelihood.contrasts(design.data))


class Lasso:
    """Minimises the mean negative log-likelihood + penalty * sum(|coefficient| / leniency).

    Term 0 is not penalised. Coefficients are `[column, predictor]`, and `leniency` is for the
    columns after term 0. Where the size of the noise is fitted, it counts as 1.
    """

    def __init__(self, design: Design, leniency: Floats | float = 1.0) -> None:
        self._design, self._data = design, design.data
        self._each = each = predictor_count(design)
        self._columns = stacked(design.columns.T, np.eye(each)).T
        self._fixed = design.starts[1] * each
        terms = np.repeat(np.arange(1, len(design.widths)), design.widths[1:])
        self._terms = terms.repeat(each)
        self._leniency = np.broadcast_to(leniency, terms.shape).repeat(each)

    @property
    def largest_penalty(self) -> float:
        """That at which the first column enters."""
        return float(np.abs(self._first.free @ self._first.target).max())

    @property
    def chance_penalty(self) -> float:
        """The standard deviation of that at which a column of noise would enter first."""
        free, target = self._first.free, self._first.target
        variance = np.mean(_squares(free)) * (target @ target) / self._each
        return float(np.sqrt(variance / self._data.count))

    def score_statistics(self) -> Floats:
        """For each term, about the fall in deviance from adding it alone to term 0."""
        free, target = self._first.free, self._first.target
        explained = (free @ target) ** 2 / np.maximum(_squares(free) * (target @ target), 1e-300)
        return np.bincount(self._terms, self._data.count * explained).astype(np.float64)

    def fit(self, penalty: float, most_terms: int | None = None) -> Floats:
        """The coefficients at this penalty, or just before one term too many enters."""
        rounds = _ROUNDS_TO_A_PENALTY if most_terms is None else _ROUNDS_TO_A_SIZE
        return next(self.path([penalty], rounds, most_terms))

    def path(
        self, penalties: Iterable[float], rounds: int, most_terms: int | None = None
    ) -> Iterator[Floats]:
        """The coefficients at falling penalties, each reweighted at most `rounds` times."""
        problem, linear = self._first, self._start
        path = LassoPath(problem.free, problem.target, self._terms)
        is_exact, is_stale = self._design.is_least_squares, False
        for penalty in penalties:
            for _ in range(rounds):
                if is_stale:
                    problem = self._least_squares(linear)
                    path = LassoPath(problem.free, problem.target, self._terms)
                free = path.descend(penalty, most_terms or len(self._terms)) * self._leniency
                coefficients = np.r_[problem.fixed_alone - free @ problem.fixed_shift, free]
                change = coefficients @ self._columns - linear
                if not (is_stale := not is_exact and bool(np.abs(change).max() > _SETTLED)):
                    break
                linear = self._sound_step(linear, change)
            yield coefficients.reshape(-1, self._each)

    def held_terms(self, coefficients: Floats) -> Ints:
        return np.unique(self._terms[coefficients.ravel()[self._fixed :] != 0])

    @cached_property
    def _start(self) -> Floats:
        """The predictor of term 0 alone. Least squares can start anywhere."""
        design = self._design
        if design.is_least_squares:
            return np.zeros(len(design.y))
        fixed = design.columns[: design.starts[1]].T
        return fit_linear(fixed, self._data, design.likelihood, ROUGH).eta

    @cached_property
    def _first(self) -> _LeastSquares:
        return self._least_squares(self._start)

    def _working(self, linear: Floats) -> tuple[Floats, Floats]:
        """The response and the weights whose least squares agree with the likelihood here."""
        likelihood, data = self._design.likelihood, self._data
        if self._design.is_least_squares:
            return data.y, data.relative_weights
        quadratic = likelihood.fitted_to(linear, data).expand(linear, data)
        counts = np.tile(data.weights, self._each)
        # Classes share their probability, so steps that are taken for each alone would overshoot.
        precisions = quadratic.weights / counts * self._each / max(self._each - 1, 1)
        weights = counts * np.maximum(precisions, _LEAST_PRECISION * precisions.max() + 1e-300)
        return linear + quadratic.scores / weights, likelihood.in_units_of_noise(
            weights, data
        ) / data.count

    def _least_squares(self, linear: Floats) -> _LeastSquares:
        y, weights = self._working(linear)
        root, size = np.sqrt(weights / weights.sum()), np.sqrt(weights.sum())
        fixed, free = np.split(self._columns * root, [self._fixed])
        axes, sizes, basis = np.linalg.svd(fixed, full_matrices=False)
        kept = sizes**2 > REDUNDANT
        basis, to_fixed = basis[kept], (axes[:, kept] / sizes[kept]).T
        overlap, along = free @ basis.T, basis @ (root * y)
        for chunk in row_chunks(len(root), len(free)):
            free[:, chunk] -= overlap @ basis[:, chunk]
        # A rare level may be constant on these rows, and what is left of it is rounding error.
        free[_squares(free) < REDUNDANT] = 0
        free *= size * self._leniency[:, None]
        target = size * (root * y - along @ basis)
        return _LeastSquares(free, target, along @ to_fixed, overlap @ to_fixed)

    def _sound_step(self, linear: Floats, change: Floats) -> Floats:
        """As much of the change as fits no worse than term 0 alone."""
        steps = (linear + change / 2**halvings for halvings in range(30))
        return next((at for at in steps if self._loss(at) <= self._start_loss), linear)

    @cached_property
    def _start_loss(self) -> float:
        return self._loss(self._start)

    @np.errstate(all="ignore")
    def _loss(self, linear: Floats) -> float:
        return self._design.likelihood.fitted_to(linear, self._data).loss(linear, self._data)


def _squares(columns: Floats) -> Floats:
    return np.einsum("ji,ji->j", columns, columns)


def cross_validated_penalty(
    design: Design,
    resampler: Resampler,
    random: Generator,
    leniency: Floats | float = 1.0,
    *,
    above_chance: bool = False,
) -> float:
    """The one with the least loss of all the held-out predictions together.

    With `above_chance` it is no less than the typical pull of a column of noise.
    """
    penalties = Lasso(design, leniency).largest_penalty * _PENALTIES
    folds = resampler.split(_FOLDS, random)
    trainings = [resampled(design, np.delete(folds, k, axis=0).sum(axis=0)) for k in range(_FOLDS)]
    usable = [
        k
        for k, rest in enumerate(trainings)
        if folds[k].any() and has_target(rest) and predictor_count(rest) == predictor_count(design)
    ]
    if len(usable) < 2:
        return float(penalties[0])
    # Neighbouring penalties give similar fits, so one Newton step follows the path closely.
    paths = [Lasso(trainings[k], leniency).path(penalties, rounds=1) for k in usable]
    fold_of, rows = np.nonzero(folds[usable])
    held_out = replace(design.data.take(rows), weights=folds[usable][fold_of, rows])
    losses: list[float] = []
    for penalty, *fits in zip(penalties, *paths, strict=True):
        eta = (np.swapaxes(fits, 1, 2) @ design.columns)[fold_of, :, rows].T.ravel()
        with np.errstate(all="ignore"):
            likelihood = design.likelihood.fitted_to(eta, held_out)
            if above_chance and losses and penalty < _chance_pull(likelihood, eta, held_out):
                break
            losses.append(round(likelihood.loss(eta, held_out), 6))
        if len(losses) - np.argmin(losses) > _PATIENCE:
            break
    return float(penalties[np.argmin(losses)])


def _chance_pull(likelihood: Likelihood, eta: Floats, data: Observations) -> float:
    """The standard deviation of the loss's slope in such a column: noise / sqrt(n), for example."""
    quadratic = likelihood.expand(eta, data)
    squares = quadratic.scores.reshape(-1, len(data.y)) ** 2 / data.weights
    total = (
        data.count
        * quadratic.weights.sum()
        / likelihood.in_units_of_noise(quadratic.weights, data).sum()
    )
    return float(np.sqrt(squares.sum(axis=1).mean()) / total)
