"""Finding the few curves and products that are worth a place in the search.

There are too many to hold. So a greedy path is followed through straight and shaped terms alike,
and a shape is kept if at some step it comes near to being the best move.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._kernels.selection.model import Criterion
from fewterms._model.fitting import ROUGH, Optimum, fit_linear
from fewterms._model.observations import Observations
from fewterms._model.separation import weak_ridge
from fewterms._selection.chains import Runner
from fewterms._selection.design import Design, row_information
from fewterms._selection.problem import EFFECT_VARIANCE, entry_cost
from fewterms._terms.shapes import PRODUCT, REDUNDANT, Shape, bent_parts, curves_of, standardise

_STRAIGHT, _CURVED, _PAIRS = 20, 12, 20
# All pairs of this many columns are tried, and each column of the model with every other.
_MOST_PAIRED = 600
_FAR = 2.5  # standard deviations; the tail of a skewed column would hide a bend in its bulk

_MOST_STEPS = 30
_STEPS_WITHOUT_GAIN = 2  # Two terms may pay together, though neither does alone.
_NEAR = 2 * np.log(100)  # odds of 1 to 100
_MOST_SHAPES = 60
# A shape too faint for this many rows is not worth reading more of them for.
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 20_000, 1_000_000, 1_000
# A square or a product makes far-out rows, and one of many will meet a wild target by chance.
_KEPT_WITHOUT_ONE_ROW = 1 / 3
_SAMPLING_STREAM = 2


class Residuals:
    """What a fit leaves. `scores` and `weights` are `[predictor, row]`, in units of the noise."""

    def __init__(self, fit: Optimum, data: Observations, basis: Floats) -> None:
        """`basis` has the model's columns, by rows."""
        quadratic, unit = fit.likelihood.expand(fit.eta, data), row_information(fit, data)
        self.scores = quadratic.scores.reshape(-1, len(data.y)) / np.sqrt(unit)
        self.weights = quadratic.weights.reshape(-1, len(data.y)) / unit
        self._quadratic = quadratic
        self._data, self._basis, self._likelihood = data, basis, fit.likelihood
        self._coefficients = fit.likelihood.contrasts(data).shape[1]

    def rough_gains(self, products: Floats, variances: Floats) -> Floats:
        """From `columns @ scores.T` and `columns**2 @ weights.T`, as if the model were empty."""
        return np.sum(products**2 / np.maximum(variances, REDUNDANT * self._data.count), axis=-1)

    def evidence(self, columns: Floats) -> tuple[Floats, Floats]:
        """Twice the log Bayes factor of each standardised column; and without its best row."""
        gains, spared, occam = np.zeros((3, len(columns)))
        share, ridge = self._coefficients / len(self.scores), 1 / EFFECT_VARIANCE
        count = len(self.scores)
        apart = (
            self._quadratic.decorrelated(np.tile(each, count).T).T
            for each in (self._basis, columns)
        )
        bases, candidates = (np.split(each, count, axis=1) for each in apart)
        for scores, weights, basis, whitened in zip(
            self.scores, self.weights, bases, candidates, strict=True
        ):
            inverse = np.linalg.pinv((basis * weights) @ basis.T, hermitian=True)
            shifts = (whitened * weights) @ basis.T @ inverse
            pulls = (columns - shifts @ self._basis) * scores
            squares = (whitened - shifts @ basis) ** 2 * weights
            pull, information = pulls.sum(axis=1), squares.sum(axis=1) + ridge
            gains += share * pull**2 / information
            occam += share * np.log(information / ridge)
            one = self._data.one_observation
            best = np.arange(len(columns)), (pulls * one * np.sign(pull)[:, None]).argmax(axis=1)
            pull, information = (pull - (pulls * one)[best]), information - (squares * one)[best]
            spared += share * pull**2 / information
        return self._deviance(gains) - occam, self._deviance(spared) - occam

    def _deviance(self, gains: Floats) -> Floats:
        return self._likelihood.deviance_of(gains, max(self._data.count - len(self._basis), 1))


class Picks(NamedTuple):
    straight: list[int]
    curved: list[int]
    pairs: list[tuple[int, int]]


class Shortlist:
    def __init__(self, X: Floats, weights: Floats, terms: Ints) -> None:
        """`terms` has each column's term in the design, where 0 is in every model."""
        self.columns = X.T.copy()
        self.centres, self.units = standardise(self.columns, weights)
        self._forced, shares = terms == 0, weights / weights.sum()
        self._singles = self.columns.astype(np.float32)
        self._squares = self._singles**2
        # Any simple curve shows in a straight line or in the part of a parabola that is not one.
        self._varies = self._squares @ shares > 0.5
        bows = np.minimum(self.columns**2, _FAR**2)
        bows -= (bows @ shares)[:, None] + ((bows * self.columns) @ shares)[:, None] * self.columns
        self._can_curve = self._varies & (np.einsum("ji,ji,i->j", bows, bows, shares) > REDUNDANT)
        self._bows = (bows * self._can_curve[:, None]).astype(np.float32)
        self._bow_squares = self._bows**2

    def pick(self, residuals: Residuals, held: list[int]) -> Picks:
        """`held` are the columns that the model reads."""
        scores, weights = (
            each.astype(np.float32) for each in (residuals.scores, residuals.weights)
        )
        straight = residuals.rough_gains(self._singles @ scores.T, self._squares @ weights.T)
        bowed = residuals.rough_gains(self._bows @ scores.T, self._bow_squares @ weights.T)
        # A factor of a product widens the scatter at both of its ends.
        scatter = np.sum(scores**2, axis=0)
        widening = (self._bows @ (scatter - scatter.mean())).clip(min=0) ** 2
        widening /= np.maximum(self._bow_squares.sum(axis=1) * scatter.var(), 1e-30)
        curved = _best(np.where(self._can_curve, straight + bowed, -1), _CURVED)
        paired = _best(np.where(self._varies, straight + bowed + widening, -1), _MOST_PAIRED)
        pairs = self._best_pairs(paired, paired, residuals)
        known = np.union1d(held, _best(np.where(self._forced & self._varies, bowed, -1), _CURVED))
        inside = known.astype(np.int64)
        pairs += self._best_pairs(inside, np.flatnonzero(self._varies), residuals)
        pairs += self._best_pairs(inside, inside, residuals)
        lines = _best(np.where(self._varies & ~self._forced, straight, -1), _STRAIGHT)
        return Picks(
            list(dict.fromkeys([*lines.tolist(), *held])),
            list(dict.fromkeys([*curved.tolist(), *inside.tolist()])),
            list(dict.fromkeys(pairs)),
        )

    def _best_pairs(self, left: Ints, right: Ints, residuals: Residuals) -> list[tuple[int, int]]:
        """Each pair has the earlier column first."""
        gains = np.zeros((len(left), len(right)), np.float32)
        for scores, weights in zip(residuals.scores, residuals.weights, strict=True):
            pulls = (self._singles[left] * scores.astype(np.float32)) @ self._singles[right].T
            sizes = (self._squares[left] * weights.astype(np.float32)) @ self._squares[right].T
            sizes += 1
            gains += np.divide(np.square(pulls, out=pulls), sizes, out=pulls)
        gains[left[:, None] == right] = -1
        # The best of each row, against a sort of them all. A pair can turn up from both sides.
        rows = _best(gains.max(axis=1, initial=-1), _PAIRS)
        at, partners = np.divmod(_best(gains[rows].ravel(), _PAIRS), max(len(right), 1))
        pairs = np.sort(np.c_[left[rows[at]], right[partners]], axis=1)
        return [(first, second) for first, second in pairs.tolist()]


def _best(gains: np.ndarray, count: int) -> Ints:
    """The places of the largest gains that are not negative, the largest first."""
    top = np.argpartition(-gains, count)[:count] if len(gains) > count else np.arange(len(gains))
    top = top[np.argsort(-gains[top], kind="stable")]
    return top[gains[top] >= 0]


class ScreenedShapes(NamedTuple):
    shapes: list[Shape]
    terms: Ints  # of the design: the shapes' owners, and the straight terms that did well


def input_terms(design: Design) -> Ints:
    """For each raw column, its term in the design: 0 if it is forced, or constant."""
    assert design.raw is not None
    terms = np.zeros(design.raw.labels.max() + 1, dtype=np.int64)
    terms[design.labels] = np.arange(1, len(design.widths))
    return terms[design.raw.labels]


def screen_shapes(design: Design, criterion: Criterion, runner: Runner) -> ScreenedShapes:
    path = _Path(design, criterion, runner)
    nearness: dict[Shape | int, float] = {}
    fruitless = 0
    for _ in range(min(_MOST_STEPS, max(int(design.observations) // 4, 1))):
        moves, values, worths = path.moves()
        best = int(worths.astype(np.float32).argmax())
        if worths[best] == -np.inf:
            break
        margins = worths - max(worths[best], 0)
        for at in np.flatnonzero(margins > -path.reach):
            nearness[moves[at]] = max(margins[at], nearness.get(moves[at], -np.inf))
        fruitless += worths[best] <= 0
        if fruitless == _STEPS_WITHOUT_GAIN:
            break
        path.take(moves[best], values[best])
    ranked = sorted(nearness, key=lambda move: -round(nearness[move], 6))
    shapes = [move for move in ranked if isinstance(move, Shape)][:_MOST_SHAPES]
    inputs = [move for move in ranked if isinstance(move, int)]
    inputs += [column for shape in shapes for column in shape.inputs]
    return ScreenedShapes(shapes, np.unique(path.terms[inputs]))


class _Path:
    """A model that grows by one column, or one shape, at a time."""

    def __init__(self, design: Design, criterion: Criterion, runner: Runner) -> None:
        assert design.raw is not None
        X, rows = design.raw.X, _sample(design, runner)
        self.terms, self._criterion = input_terms(design), criterion
        self._X, self._data = X[rows], design.data.with_columns(np.arange(design.starts[1]))
        self._data = self._data.take(rows)
        if self._data.row_groups is not None:
            numbers = np.unique(self._data.row_groups, return_inverse=True)[1]
            self._data = replace(self._data, row_groups=numbers)
        # The search sees all the rows, so a sample need only pass on what pays within it.
        self.reach = _NEAR if len(self._X) == len(X) else 1e-9
        self._shortlist = Shortlist(self._X, self._data.weights, self.terms)
        self._curves = cache(lambda at: curves_of(at, self._X[:, at], self._data.weights))
        self._likelihood, self._basis = design.likelihood, self._data.X.T
        self._held: list[Shape | int] = []
        self._inputs: set[int] = set()
        self._fit = fit_linear(self._basis.T, self._data, self._likelihood, ROUGH)

    def moves(self) -> tuple[list[Shape | int], Floats, Floats]:
        """Some raw columns and shapes, their values, and twice the log odds of adding each."""
        residuals = Residuals(self._fit, self._data, self._basis)
        picks = self._shortlist.pick(residuals, sorted(self._inputs))
        centres = self._shortlist.centres.tolist()
        shapes = [curve for column in picks.curved for curve in self._curves(column)]
        shapes += [Shape(PRODUCT, (x, z), (centres[x], centres[z])) for x, z in picks.pairs]
        shaped = bent_parts(shapes, self._X, self._data.weights, self._shortlist.units)
        values = np.vstack([self._shortlist.columns[picks.straight], shaped])
        moves: list[Shape | int] = [*picks.straight, *shapes]
        evidence, without_one = residuals.evidence(values)
        costs = self._costs(moves)
        is_sound = (without_one > costs) | (without_one > _KEPT_WITHOUT_ONE_ROW * evidence)
        is_sound &= evidence > 0
        is_sound[: len(picks.straight)] = True
        return moves, values, np.where(is_sound, evidence - costs, -np.inf)

    def take(self, move: Shape | int, values: Floats) -> None:
        self._held.append(move)
        self._inputs.update(_inputs(move))
        self._basis = np.vstack([self._basis, values])
        self._fit = self._refitted()

    def _refitted(self) -> Optimum:
        likelihood, ridge = self._fit.likelihood.within_groups, self._criterion.ridge
        prior = weak_ridge(len(self._basis), self._data, likelihood, ridge * EFFECT_VARIANCE)
        return fit_linear(self._basis.T, self._data, likelihood, ROUGH, prior, self._fit.parameters)

    def _costs(self, moves: list[Shape | int]) -> Floats:
        """What the prior charges for each: for its new owners, and for its shape."""
        ends = self.terms[np.array([(each[0], each[-1]) for each in map(_inputs, moves)], np.int64)]
        ends = ends.reshape(-1, 2)
        owners = np.union1d(self.terms[list(self._inputs)], 0)
        is_new = ~np.isin(ends, owners)
        is_new[:, 1] &= ends[:, 0] != ends[:, 1]
        entries = np.cumsum([0, *(entry_cost(self._criterion, len(owners) + n) for n in (-1, 0))])
        own = [np.inf if move in self._held else _own_cost(move) for move in moves]
        return entries[is_new.sum(axis=1)] + own


def _own_cost(move: Shape | int) -> float:
    return move.cost if isinstance(move, Shape) else 0.0


def _inputs(move: Shape | int) -> tuple[int, ...]:
    return move.inputs if isinstance(move, Shape) else (move,)


def _sample(design: Design, runner: Runner) -> Ints | slice:
    most = int(np.clip(_MOST_CELLS // len(design.columns), _LEAST_ROWS, _MOST_ROWS))
    if len(design.y) <= most:
        return slice(None)
    random = np.random.default_rng(runner.stream(0, _SAMPLING_STREAM))
    return np.sort(random.choice(len(design.y), most, replace=False))
