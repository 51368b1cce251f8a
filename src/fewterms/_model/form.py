"""A formula whose constants are still to be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.evaluation import Linearisation
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_slopes
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations

_ALL_DIGITS = 17

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Form:
    """The tree's constant nodes hold the parameters. Nodes with one name hold one parameter.

    The tree gives the likelihood's predictor or, if `is_mean`, the mean itself, as a user's does.
    """

    tree: Tree
    names: tuple[str, ...] | None = None
    is_mean: bool = False
    bounds: Mapping[str, tuple[float, float]] | None = None  # by name; others are free

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.names or ()))

    @property
    def limits(self) -> Floats:
        """`[lower or upper, parameter]`."""
        limits = np.full((2, self.ties.shape[1]), [[-np.inf], [np.inf]])
        for number, name in enumerate(self.parameter_names):
            limits[:, number] = (self.bounds or {}).get(name, limits[:, number])
        return limits

    @cached_property
    def owners(self) -> Ints:
        """For each constant node, the number of its parameter."""
        if self.names is None:
            return np.arange(len(self.tree.constant_nodes))
        numbers = {name: number for number, name in enumerate(dict.fromkeys(self.names))}
        return np.array([numbers[name] for name in self.names], dtype=np.int64)

    @cached_property
    def ties(self) -> Floats:
        """`[constant node, parameter]`: 1 where that node holds that parameter."""
        return np.eye(self.owners.max(initial=-1) + 1)[self.owners]

    @property
    def parameters(self) -> Floats:
        parameters = np.empty(self.ties.shape[1])
        parameters[self.owners] = self.tree.values[self.tree.constant_nodes]
        return parameters

    def with_parameters(self, parameters: Floats) -> Self:
        return self.with_tree(self.tree.with_constants(parameters[self.owners]))

    def holding(self, values: Mapping[str, float]) -> Self:
        """With the parameters of these names as plain numbers."""
        codes, numbers, names = self.tree.codes.copy(), self.tree.values.copy(), self.names or ()
        for node, name in zip(self.tree.constant_nodes, names, strict=True):
            if name in values:
                codes[node], numbers[node] = NUMBER, values[name]
        free = tuple(name for name in names if name not in values)
        return replace(self, tree=Tree(codes, numbers), names=free)

    def with_tree(self, tree: Tree) -> Self:
        return replace(self, tree=tree)

    def mean_tree(self, likelihood: Likelihood) -> Tree:
        """The formula that is printed. Its constant nodes are the form's, in their order."""
        return self.tree if self.is_mean else likelihood.mean_tree(self.tree)

    def predictor_tree(self, likelihood: Likelihood) -> Tree:
        return likelihood.predictor_tree(self.tree) if self.is_mean else self.tree

    def bred_tree(self, likelihood: Likelihood) -> Tree:
        """The tree that stands for the search's working response."""
        if likelihood.breeds_means:
            return self.mean_tree(likelihood)
        return self.predictor_tree(likelihood)

    def linearised(self, X: Floats, likelihood: Likelihood) -> tuple[Floats, Floats]:
        """As `FormOnRows.at`, but only once, and so without the kernels."""
        tree = self.predictor_tree(likelihood)
        values, slopes = numpy_slopes(tree, X, tree.constant_nodes)
        return values, self.by_parameter(slopes)

    def by_parameter(self, slopes: Floats) -> Floats:
        """From derivatives `[row, constant node]`."""
        # A root has no slope at zero; such a row tells nothing about the parameter.
        slopes = np.where(np.isfinite(slopes), slopes, 0.0)
        return slopes if self.names is None else slopes @ self.ties


class FormOnRows:
    """A form's predictor on a table, for one set of parameters after another."""

    def __init__(self, form: Form, X: Floats, likelihood: Likelihood) -> None:
        self._form = form
        self._tree = Linearisation(form.predictor_tree(likelihood), X)

    def at(self, parameters: Floats | None = None) -> tuple[Floats, Floats]:
        """The values, and their derivatives `[row, parameter]`."""
        form = self._form
        values, slopes = self._tree.at(None if parameters is None else parameters[form.owners])
        return values, form.by_parameter(slopes)


def rounded(
    form: Form, X: Floats, likelihood: Likelihood, tolerances: Floats | float, least_digits: int = 1
) -> Form:
    """To first order, no row's predictor moves by more than its tolerance."""
    slopes = FormOnRows(form, X, likelihood).at()[1].T / tolerances
    steps = 1 / (len(slopes) * np.abs(slopes).max(axis=1, initial=1e-300))
    shortest = (
        next(
            short
            for digits in range(least_digits, _ALL_DIGITS + 1)
            if abs((short := float(f"{value:.{digits}g}")) - value) <= step or digits == _ALL_DIGITS
        )
        for value, step in zip(form.parameters, steps, strict=True)
    )
    return form.with_parameters(np.fromiter(shortest, float))


def reference_row(data: Observations) -> Floats:
    """Each column's median. It is a value that occurs, so a category keeps to one level."""
    return np.quantile(data.X, 0.5, axis=0, weights=data.weights, method="inverted_cdf")


def anchored(
    form: Form, root: Floats, data: Observations, likelihood: Likelihood
) -> tuple[Form, Floats]:
    """The form and the root of its covariance, with a predictor of exactly 0 at the reference."""
    points = np.vstack([reference_row(data), data.X])
    rows = FormOnRows(form, points, likelihood)
    eta, slopes = rows.at()
    rounding = _ROUNDING * np.abs(eta).max()
    if not np.isfinite(eta).all():
        return form, root
    for place in np.flatnonzero((slopes == slopes[0]).all(axis=0) & (slopes[0] != 0)):
        parameters = form.parameters
        parameters[place] -= eta[0] / slopes[0, place]
        moved, moved_slopes = rows.at(parameters)
        if abs(moved[0]) <= rounding:
            root = root.copy()
            root[place] -= moved_slopes[0] @ root / slopes[0, place]
            form = form.with_parameters(parameters)
            is_idle = abs(parameters[place] * slopes[0, place]) <= rounding
            return _without(form, root, int(place)) if is_idle else (form, root)
    if abs(eta[0]) <= rounding or form.names is not None:
        return form, root
    nodes = [*zip(*form.tree, strict=True), (CONSTANT, -eta[0]), (CODES["add"], 0.0)]
    return form.with_tree(Tree.of(nodes)), np.vstack([root, -slopes[0] @ root])


def _without(form: Form, root: Floats, place: int) -> tuple[Form, Floats]:
    """Without a parameter that adds zero, if it stands in a sum."""
    tree = form.tree
    if form.names is not None or tree.size == 1:
        return form, root
    node = int(tree.constant_nodes[place])
    parent = node + 1 + int(np.argmax(tree.heights[node + 1 :] <= tree.heights[node]))
    if tree.codes[parent] not in (CODES["add"], CODES["sub"]):
        return form, root
    codes, dropped = tree.codes.copy(), [node, parent]
    if codes[parent] == CODES["sub"] and parent > node + 1:
        codes[parent], dropped = CODES["neg"], [node]
    shorter = Tree(np.delete(codes, dropped), np.delete(tree.values, dropped))
    return replace(form, tree=shorter), np.delete(root, place, axis=0)
