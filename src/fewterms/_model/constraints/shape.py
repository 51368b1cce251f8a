"""Shape constraints: a formula that only rises, only falls or keeps to a range; and its repair.

A repair penalises the points where a formula breaks one, more of them in each round: a
cutting-plane method. For the most likely constants, this is the constrained fit to second order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, number
from fewterms._expression.evaluation import enclose
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.average import Average
from fewterms._model.constraints.bounds import Doubt, Slope, doubt, with_single_reads
from fewterms._model.curvature import Curvature
from fewterms._model.fitting import Effort, minimise
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Gaussian, Likelihood
from fewterms._model.observations import Observations

_ROUNDING = 1e-12  # of the formula's size: a smaller move the wrong way is none
_STEP = 1e-5  # of the column's range

_HAIR = 1e-14

_PROBES, _MOST_CUT = 256, 64
_MARGIN_ROUNDING = 1e-7  # of the largest margin
_AT_A_FACE = 0.15  # the chance, for each column and side: a formula mostly fails at an edge
_ROUNDS = 4
_EFFORT = Effort(10, 1e-4)
# A point is pushed past its limit by this share of its violation, so that the proof has room. The
# penalty is stiff enough for the rows to win back far less than that.
_OVERSHOOT, _STIFFNESS = 0.02, 1e4


class Monotone(NamedTuple):
    box: Floats  # [end, column]
    column: int
    direction: int  # 1 or -1
    name: str

    def violation(self, formula: Tree) -> str:
        if (found := self.doubt(formula)) is None:
            return ""
        right, wrong = ("rise", "fall")[:: self.direction]
        if not found.is_refuted:
            return f"cannot be proved to {right} with {self.name} everywhere"
        return f"{wrong}s with {self.name} near {found.point[self.column]:.3g}"

    def doubt(self, formula: Tree) -> Doubt | None:
        if self.column not in (formula := with_single_reads(formula)).used_columns:
            return None
        slope, middle = Slope(formula, self.column), self.box.mean(axis=0, keepdims=True)
        rounding = _ROUNDING * abs(numpy_values(formula, middle)[0])
        return doubt(
            lambda lows, highs: self.direction * slope.enclose(lows, highs)[self.direction < 0],
            self.box,
            slope.columns,
            lambda lows, highs: rounding / (highs - lows)[:, self.column],
        )

    def probes(self, points: Floats) -> Floats:
        """`[side, point, column]`: where to read a formula, for its `margins` at these points."""
        step = _STEP * self.direction * np.ptp(self.box, axis=0)
        step *= np.arange(len(step)) == self.column
        return np.array([points + step, points - step]).clip(*self.box)

    def margins(self, values: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The move in the right direction over a small step, and its slopes by the parameters."""
        return values[0] - values[1], slopes[0] - slopes[1]


class Limit(NamedTuple):
    box: Floats  # [end, column]
    value: float
    direction: int  # 1 for a floor, and -1 for a ceiling

    def violation(self, formula: Tree) -> str:
        if (found := self.doubt(formula)) is None:
            return ""
        right, wrong = ("above", "below")[:: self.direction]
        if found.is_refuted:
            return f"goes {wrong} {self.value:g}"
        return f"cannot be proved to stay {right} {self.value:g}"

    def doubt(self, formula: Tree) -> Doubt | None:
        trees = formula, with_single_reads(formula)

        def bound(lows: Floats, highs: Floats) -> Floats:
            ends = np.array([enclose(tree, lows, highs)[self.direction < 0] for tree in trees])
            return np.fmax(*self.direction * (ends - self.value))

        return doubt(bound, self.box, formula.used_columns)

    def probes(self, points: Floats) -> Floats:
        return points[None]

    def margins(self, values: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The distance inside the limit, and its slopes by the parameters."""
        return self.direction * (values[0] - self.value), self.direction * slopes[0]


class ShapeConstraints(NamedTuple):
    directions: tuple[int, ...]  # for each column: 1 to rise, -1 to fall, and 0 for either
    names: tuple[str, ...]  # of the columns
    floor: float = -np.inf
    ceiling: float = np.inf

    def monotone(self, box: Floats) -> list[Monotone]:
        return [
            Monotone(box, column, direction, self.names[column])
            for column, direction in enumerate(self.directions)
            if direction and box[0, column] < box[1, column]
        ]

    def limits(self, box: Floats) -> list[Limit]:
        ends = ((self.floor, 1), (self.ceiling, -1))
        return [Limit(box, value, direction) for value, direction in ends if np.isfinite(value)]

    def constraints(self, box: Floats) -> list[Monotone | Limit]:
        return [*self.monotone(box), *self.limits(box)]

    def with_columns(self, columns: Ints) -> "ShapeConstraints":
        """For a table that has only these."""
        directions = tuple(self.directions[column] for column in columns)
        return self._replace(directions=directions, names=tuple(self.names[c] for c in columns))

    def predictor_range(self, likelihood: Likelihood) -> tuple[float, float]:
        """A hair inside, so that the way back through the link does not round to outside."""
        low, high = (
            numpy_values(likelihood.predictor_tree(number(end)), np.zeros((1, 0)))[0]
            for end in (self.floor, self.ceiling)
        )
        return (
            low + _HAIR * abs(low) if np.isfinite(low) else -np.inf,
            high - _HAIR * abs(high) if np.isfinite(high) else np.inf,
        )

    def confined(self, average: Average, winner: Tree, likelihood: Likelihood) -> Average:
        """A winsorised mean lies between its members, and is monotone where they all are.

        The reference obeys nothing, so the winner, which follows it, takes its weight.
        """
        trees, weights, ends = average.predictors, average.weights, self.predictor_range(likelihood)
        if average.references:
            trees, weights = (
                (*trees, winner),
                np.r_[weights[: len(trees)], weights[len(trees) :].sum()],
            )
        return Average(tuple(cut_off(tree, *ends) for tree in trees), weights, average.reach)


def cut_off(formula: Tree, floor: float, ceiling: float) -> Tree:
    for name, end in (("max", floor), ("min", ceiling)):
        formula = applied(name, formula, number(end)) if np.isfinite(end) else formula
    return formula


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
def repair(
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
    wrong = np.flatnonzero((margins < -_MARGIN_ROUNDING * np.abs(margins).max()) & (errors > 0))
    kept = wrong[np.argsort((margins / errors)[wrong])[:_MOST_CUT]]
    if not len(kept):
        return None
    probed = _Margins(constraint, mean, points[kept])
    return _Cut(probed, -_OVERSHOOT * margins[kept], np.sqrt(_STIFFNESS) / errors[kept])
