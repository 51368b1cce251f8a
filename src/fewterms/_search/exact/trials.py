"""Fitting, pruning and finishing a formula that may be exact, to the digits that the target has."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.building import number, spliced, subtrees
from fewterms._expression.rewriting import conventional
from fewterms._expression.simplify import simplify
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import CODES, CONSTANT, OPERATORS
from fewterms._model.curvature import Curvature
from fewterms._model.fitting import Effort, polish
from fewterms._model.form import Form, rounded
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations
from fewterms._posterior.assessment import greatest_leverage
from fewterms._posterior.prior import skeleton_operators
from fewterms._posterior.scorer import round_values, snap, unit_free_values
from fewterms._search.exact.pursuit import ROUNDING_LOSS, sizes

# With fewer digits, many formulas agree with a table to its last one. Instruments give fewer.
FEWEST_DIGITS = 6
_ALL_DIGITS = 14

_NATS_A_NODE, _NATS_A_CONSTANT = 2.0, 2.0
_EFFORT = Effort(30, 1e-3)
_CUTS_REFITTED = 4
SUMS = [CODES["add"], CODES["sub"]]
_JOINS = [*SUMS, CODES["max"], CODES["min"]]

# The columns may be rounded too, and a law passes their errors on, magnified.
_MAGNIFICATION = 3.0
_FULL_LEVERAGE = 1 - float(np.finfo(float).eps) ** 0.5  # Normal equations keep half the digits.


def significant_digits(values: Floats) -> int:
    listed = values.tolist()
    fitting = (k for k in range(1, _ALL_DIGITS) if all(float(f"{v:.{k}g}") == v for v in listed))
    return next(fitting, _ALL_DIGITS)


def last_places(values: Floats) -> Floats:
    """The unit of each value's last digit. 0 for whole or short numbers, which may be exact."""
    digits = significant_digits(values)
    if digits < FEWEST_DIGITS or np.array_equal(values, values.round()):
        return 0 * values
    if digits == _ALL_DIGITS:
        is_single = np.array_equal(values, values.astype(np.float32))
        return np.abs(values) * float(np.finfo(np.float32).eps) * is_single
    places = 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - digits)
    steps = values / places.max()
    has_fixed_decimals = np.allclose(steps, steps.round(), rtol=1e-14, atol=0)
    return np.maximum(places, has_fixed_decimals * places.max())


class Trial(NamedTuple):
    score: float  # in nats
    loss: float  # the mean squared relative error
    tree: Tree


class ExactScorer(NamedTuple):
    rows: Observations  # whose `sigma` is what errors are relative to
    operators: tuple[str, ...]
    floor: float  # the loss that rounding leaves

    @classmethod
    def of(cls, X: Floats, y: Floats, operators: tuple[str, ...]) -> Self:
        """Errors are relative, unless a fixed number of decimals makes small values coarse."""
        places = last_places(y)
        sigma = np.maximum(sizes(y), np.nan_to_num(places / places.max()) * np.abs(y).max())
        rows, rounding = Observations(X, y, np.ones(len(y)), sigma), _MAGNIFICATION * places / sigma
        floor = max(float(np.mean(rounding**2)), ROUNDING_LOSS)
        return cls(replace(rows, tolerance=rows.typical_sigma * floor**0.5), operators, floor)

    def residuals(self, tree: Tree) -> Floats:
        rows = self.rows
        return (rows.y - numpy_values(tree, rows.X)) / (1.0 if rows.sigma is None else rows.sigma)

    def loss(self, tree: Tree) -> float:
        loss = float(np.mean(self.residuals(tree) ** 2))
        return max(loss, self.floor) if np.isfinite(loss) else np.inf

    def is_exact(self, trial: Trial) -> bool:
        return trial.loss <= self.floor

    def is_checked(self, trial: Trial) -> bool:
        """Whether the other rows give each setting's value: some formula fits a few odd rows."""
        rows, tree = self.rows, trial.tree
        slopes = Form(tree).linearised(rows.X, Gaussian())[1]
        root = Curvature.of_least_squares(slopes, rows.precisions).root
        leverage = greatest_leverage(slopes, root, rows.precisions, rows.X[:, tree.used_columns])
        return leverage < _FULL_LEVERAGE

    def holds_on(self, tree: Tree, data: Observations) -> bool:
        """Whether it is exact on the whole table, whose rows may come nearer to a pole."""
        scales = np.maximum(sizes(data.y), self.rows.typical_sigma)
        errors = (data.y - numpy_values(tree, data.X)) / scales
        return bool(np.mean(errors**2) <= self.floor * (len(data.y) / len(self.rows.y)) ** 2)

    def fitted(self, tree: Tree) -> Trial:
        tree = simplify(tree, self.operators, self._positive)
        if self.floor < self.loss(tree) < np.inf and len(tree.constant_nodes):
            tree = polish(Form(tree), self.rows, Gaussian(), _EFFORT)[0].tree
        return self._trial(tree)

    def pruned(self, trial: Trial) -> Trial:
        """Breeding often holds the law in a husk of terms that fitting has made nearly idle."""
        while True:
            cuts = sorted(self._cuts(trial.tree), key=self.loss)[:_CUTS_REFITTED]
            refitted = map(self.fitted, cuts)
            better = next((each for each in refitted if each.score < trial.score - 1), None)
            if better is None:
                return trial
            trial = better

    def finished(self, trial: Trial) -> Trial:
        """An exact formula as a person would write it, with its round numbers fixed."""
        rows, tree = self.rows, trial.tree
        sharp = replace(rows, tolerance=0.0)
        for propose in (unit_free_values, round_values, round_values):
            form = polish(Form(tree), sharp, Gaussian(), _EFFORT)[0]
            tree = snap(form, rows, Gaussian(), propose, self.operators).tree
            tree = conventional(tree, self.operators, self._positive)
            trial = new if self.is_exact(new := self._trial(tree)) else trial
            tree = trial.tree
        form = polish(Form(tree), sharp, Gaussian(), _EFFORT)[0]
        short = rounded(
            form, form.linearised(rows.X, Gaussian())[1], sizes(rows.y) * self.floor**0.5 / 10
        )
        return new if self.is_exact(new := self._trial(short.tree)) else trial

    @property
    def _positive(self) -> list[int]:
        return np.flatnonzero(self.rows.X.min(axis=0) > 0).tolist()

    def _trial(self, tree: Tree) -> Trial:
        used = tuple(OPERATORS[code].name for code in set(tree.codes[tree.codes < CONSTANT]))
        is_allowed = skeleton_operators(used) <= skeleton_operators(self.operators)
        loss = self.loss(tree) if is_allowed else np.inf
        nats = _NATS_A_NODE * tree.size + _NATS_A_CONSTANT * len(tree.constant_nodes)
        return Trial(len(self.rows.y) / 2 * np.log(loss) + nats, loss, tree)

    def _cuts(self, tree: Tree) -> Iterator[Tree]:
        """With a term dropped, a part made constant, or an exponent rounded."""
        parts = subtrees(tree)
        for node, (code, part) in enumerate(zip(tree.codes.tolist(), parts, strict=True)):
            if code in _JOINS:
                right = parts[node - 1]
                yield spliced(tree, node, part.size, right)
                yield spliced(tree, node, part.size, parts[node - 1 - right.size])
            if code == CODES["pow"] and tree.codes[node - 1] == CONSTANT:
                yield spliced(tree, node - 1, 1, number(np.round(2 * tree.values[node - 1]) / 2))
            if code < CONSTANT and node + 1 < tree.size:
                typical = float(np.median(numpy_values(part, self.rows.X)))
                yield spliced(tree, node, part.size, number(typical, free=True))
