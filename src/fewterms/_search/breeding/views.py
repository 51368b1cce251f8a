"""Searching a smaller table that holds the same law: `y = factor * F(groups)`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Ints
from fewterms._expression.building import applied, column, number, substituted
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.origins import measured_from
from fewterms._posterior.domain import Domain, Scaling, to_users_scales
from fewterms._posterior.problem import Problem, SearchSettings
from fewterms._running.progress import Clock
from fewterms._search.breeding.islands import search


class View(NamedTuple):
    factor: Tree
    groups: tuple[Tree, ...]

    @classmethod
    def whole(cls, columns: int) -> Self:
        return cls(number(1.0), tuple(map(column, range(columns))))

    def rows(self, data: Observations) -> Observations | None:
        """With error bars that leave the loss as it was. None if a row is undefined."""
        factors = numpy_values(self.factor, data.X)
        X = (
            np.array([numpy_values(each, data.X) for each in self.groups])
            .reshape(-1, len(data.y))
            .T
        )
        y, sigma = data.y / factors, (1.0 if data.sigma is None else data.sigma) / np.abs(factors)
        if not np.isfinite(np.column_stack([X, y, factors]) ** 2).all():
            return None
        return Observations(X, y, data.weights, sigma)

    def reads_only(self, columns: Ints) -> bool:
        return all(
            np.isin(each.used_columns, columns).all() for each in (self.factor, *self.groups)
        )

    def with_columns(self, columns: Ints) -> "View":
        groups = tuple(each.with_columns(columns) for each in self.groups)
        return View(self.factor.with_columns(columns), groups)

    def formula(self, tree: Tree) -> Tree:
        """A formula in the groups, as one in the table's own columns."""
        return applied("mul", self.factor, substituted(tree, self.groups))


def breed(
    rows: Observations,
    known: Sequence[Tree],
    settings: SearchSettings,
    seed: int,
    clock: Clock,
    *,
    has_box: bool,
) -> list[Tree]:
    """Good trees in the units of `rows`, best first."""
    mean, columns = float(rows.relative_weights @ rows.y), rows.X.shape[1]
    if not np.ptp(rows.X, axis=0).any():
        return [number(mean, free=True)]
    problem = Problem.of(
        rows, Gaussian(), np.full(len(rows.y), mean), Domain.of(rows.X, seed), columns
    )
    if not has_box:
        problem = _without_box(problem)
    trees = search(problem, np.full(columns, 1 / columns), known, settings, clock, is_patient=True)
    return [in_users_units(tree, problem) for tree in trees]


def in_users_units(tree: Tree, problem: Problem) -> Tree:
    return measured_from(
        to_users_scales(tree, problem.columns, problem.target), problem.columns.origins
    )


def _without_box(problem: Problem) -> Problem:
    """The box shrinks to one row, and a typical value, rather than the largest, becomes 1."""
    X, (origins, scales) = problem.data.X, (problem.columns.origins, problem.columns.scales)
    typical = np.median(np.abs(X - origins), axis=0)
    columns = Scaling(origins, np.where(typical > 0, typical, scales))
    row = columns.standard(X[np.abs(problem.data.y).argmin()])
    return replace(problem, domain=Domain(X, columns, np.tile(row, (2, 2, 1)), problem.seed))
