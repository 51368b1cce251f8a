"""A formula whose constants are still to be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.evaluation import Linearisation
from fewterms._expression.tree import Tree, fold
from fewterms._expression.values import NumpyLinearisation, numpy_slopes, numpy_values
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, Operator
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations

_ALL_DIGITS = 17
_MOST_ROWS_FOR_NUMPY = 4096
_REMEMBERED_STRUCTURES = 256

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

    @classmethod
    def bred(cls, tree: Tree, likelihood: Likelihood) -> Self:
        """Of a tree that stands for the search's working response."""
        return cls(tree, is_mean=likelihood.breeds_means)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.names or ()))

    @property
    def limits(self) -> Floats:
        """`[lower or upper, parameter]`."""
        limits = np.full((2, self.count), [[-np.inf], [np.inf]])
        if self.bounds:
            for number, name in enumerate(self.parameter_names):
                limits[:, number] = self.bounds.get(name, limits[:, number])
        return limits

    @cached_property
    def owners(self) -> Ints:
        """For each constant node, the number of its parameter."""
        if self.names is None:
            return np.arange(len(self.tree.constant_nodes))
        numbers = {name: number for number, name in enumerate(dict.fromkeys(self.names))}
        return np.array([numbers[name] for name in self.names], dtype=np.int64)

    @cached_property
    def count(self) -> int:
        """Of the parameters."""
        return int(self.owners.max(initial=-1)) + 1

    @cached_property
    def ties(self) -> Floats:
        """`[constant node, parameter]`: 1 where that node holds that parameter."""
        return np.eye(self.count)[self.owners]

    @property
    def parameters(self) -> Floats:
        parameters = np.empty(self.count)
        parameters[self.owners] = self.tree.values[self.tree.constant_nodes]
        return parameters

    def with_parameters(self, parameters: Floats) -> Self:
        form = self.with_tree(self.tree.with_constants(parameters[self.owners]))
        vars(form).update(owners=self.owners, count=self.count)
        return form

    def holding(self, values: Mapping[str, float]) -> Self:
        """With the parameters of these names as plain numbers."""
        codes, numbers, names = self.tree.codes.copy(), self.tree.values.copy(), self.names or ()
        for node, name in zip(self.tree.constant_nodes, names, strict=True):
            if name in values:
                codes[node], numbers[node] = NUMBER, values[name]
        free = tuple(name for name in names if name not in values)
        return replace(self, tree=Tree(codes, numbers), names=free)

    def with_tree(self, tree: Tree) -> Self:
        return type(self)(tree, self.names, self.is_mean, self.bounds)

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
        trees = likelihood.predictors(self.predictor_tree(likelihood))
        values, slopes = zip(*(numpy_slopes(t, X, t.constant_nodes) for t in trees), strict=True)
        by_node = slopes[0]
        if len(trees) > 1:
            from scipy.linalg import block_diag

            by_node = block_diag(*slopes)
        return np.concatenate(values), self.by_parameter(by_node)

    def values(self, X: Floats, likelihood: Likelihood) -> Floats:
        """The same without the derivatives."""
        trees = likelihood.predictors(self.predictor_tree(likelihood))
        return np.concatenate([numpy_values(each, X) for each in trees])

    def linearisation(
        self, tree: Tree, X: Floats, nodes: Ints | None = None
    ) -> Linearisation | NumpyLinearisation:
        """Of a tree of its own. A user's formula on a short table waits for no compiler."""
        is_light = self.names is not None and len(X) <= _MOST_ROWS_FOR_NUMPY
        return (NumpyLinearisation if is_light else Linearisation)(tree, X, nodes)

    def is_linear(self, likelihood: Likelihood) -> bool:
        """Whether its predictor is, in all the parameters at once."""
        return _is_linear(self.predictor_tree(likelihood).codes.astype(np.int32).tobytes())

    def by_parameter(self, slopes: Floats) -> Floats:
        """From derivatives `[row, constant node]`."""
        # A root has no slope at zero; such a row tells nothing about the parameter.
        slopes = slopes if np.isfinite(slopes).all() else np.nan_to_num(slopes, posinf=0, neginf=0)
        return slopes if self.count == len(self.owners) else slopes @ self.ties


def degree(operator: Operator, degrees: list[int]) -> int:
    """Of an operator's result as a polynomial, where 2 stands for anything beyond a line."""
    if operator.name in ("add", "sub", "neg"):
        return max(degrees)
    if operator.name == "mul" or (operator.name == "div" and not degrees[1]):
        return sum(degrees)
    return min(2 * max(degrees), 2)


@lru_cache(_REMEMBERED_STRUCTURES)
def _is_linear(structure: bytes) -> bool:
    tree = Tree(np.frombuffer(structure, np.int32), np.empty(0))
    return fold(tree, lambda node: int(tree.codes[node] == CONSTANT), degree) <= 1


def linear_parameters(form: Form) -> Bools:
    """Those in which the tree is jointly linear, taken greedily from the left."""
    return _linear_parameters(
        form.tree.codes.astype(np.int32).tobytes(), form.owners.tobytes()
    ).copy()


@lru_cache(_REMEMBERED_STRUCTURES)
def _linear_parameters(structure: bytes, numbers: bytes) -> Bools:
    tree = Tree(np.frombuffer(structure, np.int32), np.empty(0))
    held = np.frombuffer(numbers, np.int64)
    owners = dict(zip(tree.constant_nodes.tolist(), held.tolist(), strict=True))
    is_linear = np.ones(held.max(initial=-1) + 1, dtype=bool)

    def leaf(node: int) -> int:
        return int(node in owners and is_linear[owners[node]])

    if fold(tree, leaf, degree) > 1:
        is_linear[:] = False
        for parameter in range(len(is_linear)):
            is_linear[parameter] = True
            is_linear[parameter] = fold(tree, leaf, degree) <= 1
    return is_linear


def with_fixed_terms(tree: Tree) -> Tree:
    """With its terms' coefficients as its only constants: bends and the like become numbers."""
    codes = tree.codes.copy()
    codes[tree.constant_nodes[~linear_parameters(Form(tree))]] = NUMBER
    return Tree(codes, tree.values)


class FormOnRows:
    """A form's predictor on a table, for one set of parameters after another."""

    def __init__(self, form: Form, X: Floats, likelihood: Likelihood) -> None:
        self._form = form
        self._tree = form.linearisation(form.predictor_tree(likelihood), X)

    def at(self, parameters: Floats | None = None) -> tuple[Floats, Floats]:
        """The values, and their derivatives `[row, parameter]`."""
        form = self._form
        values, slopes = self._tree.at(None if parameters is None else parameters[form.owners])
        return values, form.by_parameter(slopes)


def rounded(form: Form, slopes: Floats, tolerances: Floats | float, least_digits: int = 1) -> Form:
    """To first order, no row's predictor moves by more than its tolerance."""
    slopes = slopes.T / tolerances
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


def anchored(
    form: Form, root: Floats, data: Observations, likelihood: Likelihood
) -> tuple[Form, Floats, Ints]:
    """The form and the root of its covariance, with a predictor of exactly 0 at the reference.

    Last, each parameter's number as it was, or -1 for the one that makes it 0.
    """
    points, sources = np.vstack([data.median_row, data.X]), np.arange(form.count)
    eta, slopes = form.linearised(points, likelihood)
    rounding = _ROUNDING * np.abs(eta).max()
    if not np.isfinite(eta).all():
        return form, root, sources
    for place in np.flatnonzero((slopes == slopes[0]).all(axis=0) & (slopes[0] != 0)):
        parameters = form.parameters
        parameters[place] -= eta[0] / slopes[0, place]
        moved, moved_slopes = form.with_parameters(parameters).linearised(points[:1], likelihood)
        if abs(moved[0]) <= rounding:
            root, sources[place] = root.copy(), -1
            root[place] -= moved_slopes[0] @ root / slopes[0, place]
            form = form.with_parameters(parameters)
            is_idle = abs(parameters[place] * slopes[0, place]) <= rounding
            if is_idle and (shorter := _without(form, int(place))):
                return shorter, np.delete(root, place, axis=0), np.delete(sources, place)
            return form, root, sources
    if abs(eta[0]) <= rounding or form.names is not None:
        return form, root, sources
    nodes = [*zip(*form.tree, strict=True), (CONSTANT, -eta[0]), (CODES["add"], 0.0)]
    return form.with_tree(Tree.of(nodes)), np.vstack([root, -slopes[0] @ root]), np.r_[sources, -1]


def _without(form: Form, place: int) -> Form | None:
    """Without a parameter that adds zero, if it stands in a sum."""
    tree = form.tree
    if form.names is not None or tree.size == 1:
        return None
    node = int(tree.constant_nodes[place])
    parent = node + 1 + int(np.argmax(tree.heights[node + 1 :] <= tree.heights[node]))
    if tree.codes[parent] not in (CODES["add"], CODES["sub"]):
        return None
    codes, dropped = tree.codes.copy(), [node, parent]
    if codes[parent] == CODES["sub"] and parent > node + 1:
        codes[parent], dropped = CODES["neg"], [node]
    shorter = Tree(np.delete(codes, dropped), np.delete(tree.values, dropped))
    return replace(form, tree=shorter)
