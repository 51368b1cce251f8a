"""A form in which some parameters have a value for each group, and that form written out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._common.limits import check_group_sizes
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, VARIABLE
from fewterms._model.form import Form, linear_parameters
from fewterms._model.likelihoods import Likelihood

FEWEST_POOLED = 4  # Stein: pulling fewer groups toward their mean gains nothing.

_ADD, _SUB, _MUL = ((CODES[name], 0.0) for name in ("add", "sub", "mul"))
_NODES_A_GROUP = 6


class Grouping(NamedTuple):
    """A column of labels, each of which has an indicator in X."""

    column: str
    labels: tuple[str, ...]
    indicators: Ints

    @classmethod
    def of(cls, encoding: Encoding, name: str) -> Self:
        """The encoding was learnt with this column among its `groups`."""
        position = [column.name for column in encoding.columns].index(name)
        labels = encoding.columns[position].indicated_levels
        return cls(name, labels, np.flatnonzero(encoding.sources == position))

    def is_same_as(self, groups: Ints, X: Floats) -> bool:
        pairs = np.unique([self.members(X), groups], axis=1)
        return all(len(set(each)) == len(each) for each in pairs.tolist())

    def members(self, X: Floats) -> Ints:
        """The number of each training row's group."""
        numbers = np.zeros(X.shape[1])
        numbers[self.indicators] = np.arange(len(self.indicators))
        return (X @ numbers).astype(np.int64)


class Spread(NamedTuple):
    """How one constant differs between groups."""

    constant: str
    column: str
    deviation: float  # the standard deviation between groups
    p_value: float  # of the test that it is the same in all; NaN if there can be none
    is_pooled: bool
    is_relative: bool = False  # whether `deviation` is that of its logarithm


class GroupSummary(NamedTuple):
    """What a written-out form came from."""

    form: Form  # with each varying constant at the groups' mean
    spreads: tuple[Spread, ...]

    def with_columns(self, columns: Ints) -> "GroupSummary":
        return self._replace(form=self.form.with_tree(self.form.tree.with_columns(columns)))


@dataclass(frozen=True, eq=False)
class GroupedForm:
    """Its parameters are the form's, with each varying one replaced by those of its groups."""

    form: Form  # with names
    by: Mapping[str, Grouping]
    pooled: frozenset[str] = frozenset()  # those whose groups are draws from one distribution
    logged: frozenset[str] = frozenset()  # and of these, the ones that are normal as logarithms

    def check_size(self, rows: int) -> None:
        uses = [len(self.by[name].labels) for name in self.form.names or () if name in self.by]
        check_group_sizes(rows, len(self.origins), _NODES_A_GROUP * sum(uses))

    @cached_property
    def origins(self) -> Ints:
        """For each parameter, the number of the form's parameter that it stands for."""
        names = self.form.parameter_names
        counts = [len(self.by[name].labels) if name in self.by else 1 for name in names]
        return np.repeat(np.arange(len(names)), counts)

    @cached_property
    def places(self) -> dict[str, Ints]:
        names = enumerate(self.form.parameter_names)
        return {name: np.flatnonzero(self.origins == number) for number, name in names}

    @property
    def limits(self) -> Floats:
        return self.form.limits[:, self.origins]

    def means(self, parameters: Floats) -> Floats:
        return np.bincount(self.origins, parameters) / np.bincount(self.origins)

    def sharing(self, name: str) -> Self:
        by = {key: each for key, each in self.by.items() if key != name}
        return replace(self.separating(name), by=by)

    def separating(self, name: str) -> Self:
        return replace(self, pooled=self.pooled - {name}, logged=self.logged - {name})

    def pooling(self, wanted: Callable[[Grouping], bool] = bool) -> Self:
        """With the constants of these columns pooled, if they have enough groups."""
        is_wanted = {
            n: wanted(each) and len(each.labels) >= FEWEST_POOLED for n, each in self.by.items()
        }
        return replace(self, pooled=frozenset(filter(is_wanted.get, self.by)), logged=frozenset())

    def is_scale(self, name: str, likelihood: Likelihood) -> bool:
        """Whether a constant is a rate or a size, as an EC50 is, and no slope, level or centre."""
        form = replace(self.form, tree=self.form.predictor_tree(likelihood))
        number, codes = form.parameter_names.index(name), form.tree.codes
        if form.limits[0, number] >= 0:
            return True
        heights, nodes = form.tree.heights, form.tree.constant_nodes[form.owners == number]
        parents = [at + 1 + np.argmax(np.r_[heights[at + 1 :], 0] <= heights[at]) for at in nodes]
        is_centre = CODES["sub"] in np.r_[codes, 0][parents]
        return not (is_centre or linear_parameters(form)[number])

    def with_means(self, rows: Floats, means: Mapping[str, Floats]) -> Floats:
        """From a row for each parameter to one for each of the written-out form's."""
        names = [name for name in self.form.parameter_names if name in self.by]
        ends = [self.places[name][-1] + 1 for name in names]
        return np.insert(rows, ends, [means[name] for name in names], axis=0)

    def written_out(self, parameters: Floats, means: Floats) -> Form:
        """An ordinary form, in which `top` is `top[a]*A + top[b]*B + top*(1 - A - B)`.

        A and B are the indicators of the groups, so a new group gets `top`, their mean.
        """
        tree = self.form.with_parameters(means).tree
        own_names, bounds = iter(self.form.names or ()), dict(self.form.bounds or {})
        nodes: list[Node] = []
        names: list[str] = []
        for node in zip(tree.codes.tolist(), tree.values.tolist(), strict=True):
            name = next(own_names) if node[0] == CONSTANT else ""
            if name in self.by:
                members = [member_name(name, label) for label in self.by[name].labels]
                nodes += _chooser(parameters[self.places[name]], self.by[name].indicators, node)
                names += members
                bounds |= dict.fromkeys(members, bounds[name]) if name in bounds else {}
            else:
                nodes.append(node)
            names += [name] if name else []
        return Form(Tree.of(nodes), tuple(names), self.form.is_mean, bounds or None)


def member_name(constant: str, label: str) -> str:
    return f"{constant}[{label}]"


def _chooser(values: Floats, indicators: Sequence[int] | Ints, mean: Node) -> list[Node]:
    reads = [(VARIABLE + int(column), 0.0) for column in indicators]
    nodes: list[Node] = []
    for value, read in zip(values.tolist(), reads, strict=True):
        nodes += [(CONSTANT, value), read, _MUL] + [_ADD] * bool(nodes)
    rest = [node for read in reads for node in (read, _SUB)]
    return [*nodes, mean, (NUMBER, 1.0), *rest, _MUL, _ADD]
