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
from fewterms._model.fitting import Optimum
from fewterms._model.priors import NormalPrior
from fewterms._selection.criteria import EFFECT_VARIANCE, entry_cost
from fewterms._selection.design import Design
from fewterms._selection.gains import Residuals
from fewterms._selection.regression import ROUGH, fit_columns, within_groups
from fewterms._selection.shapes import PRODUCT, Shape, bent_parts, curves_of
from fewterms._selection.shortlist import Shortlist
from fewterms._selection.tasks import Runner

_MOST_STEPS = 30
_STEPS_WITHOUT_GAIN = 2  # Two terms may pay together, though neither does alone.
_NEAR = 2 * np.log(100)  # odds of 1 to 100
_MOST_SHAPES = 60
# A shape too faint for this many rows is not worth reading more of them for.
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 20_000, 1_000_000, 1_000
# A square or a product makes far-out rows, and one of many will meet a wild target by chance.
_KEPT_WITHOUT_ONE_ROW = 1 / 3
_SAMPLING_STREAM = 2


class Prospects(NamedTuple):
    shapes: list[Shape]
    terms: Ints  # of the design: the shapes' owners, and the straight terms that did well


def input_terms(design: Design) -> Ints:
    """For each raw column, its term in the design: 0 if it is forced, or constant."""
    assert design.raw is not None
    terms = np.zeros(design.raw.labels.max() + 1, dtype=np.int64)
    terms[design.labels] = np.arange(1, len(design.widths))
    return terms[design.raw.labels]


def find_prospects(design: Design, criterion: Criterion, runner: Runner) -> Prospects:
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
    return Prospects(shapes, np.unique(path.terms[inputs]))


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
        self._fit = fit_columns(self._basis.T, self._data, self._likelihood, ROUGH)

    def moves(self) -> tuple[list[Shape | int], Floats, Floats]:
        """Some raw columns and shapes, their values, and twice the log odds of adding each."""
        residuals = Residuals(self._fit, self._data, self._basis, self._likelihood.has_scale)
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
        prior, start = None, self._fit.parameters
        if not self._likelihood.has_scale:  # A ridge keeps the fit finite under separation.
            each = len(start) // (len(self._basis) - 1)
            ridge = self._criterion.ridge * EFFECT_VARIANCE
            prior = NormalPrior(np.r_[0, np.full(len(start) + each - 1, ridge)])
        likelihood = within_groups(self._fit.likelihood)
        return fit_columns(self._basis.T, self._data, likelihood, ROUGH, prior, start)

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
