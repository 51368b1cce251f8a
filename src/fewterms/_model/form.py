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
from fewterms._kernels.trees.operators import NUMBER
from fewterms._model.likelihoods import Likelihood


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
