"""Breeding on a smaller table that holds the same law, such as one of dimensionless groups.

By Buckingham's theorem, a law whose constants are plain numbers is a product of the columns times
a function of their dimensionless groups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, islice
from math import lcm
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, column, number, power_product, substituted
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.starts import measured_from
from fewterms._model.units import Units, rank
from fewterms._posterior.domain import Domain, Scaling, to_users_scales
from fewterms._posterior.problem import Problem, SearchSettings
from fewterms._running.progress import Clock
from fewterms._search.breeding.islands import search

_MOST_BASES, _MOST_VIEWS = 200, 3
_LARGEST_DENOMINATOR = 12
# Of a whole search, for the plainest views in turn.
_SHARES, _FINALISTS = (0.5, 0.25), 8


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


def dimensionless_views(units: Units | None, problem: Problem) -> list[View]:
    """The plainest few. If the target is the exponential of what is bred, there is no factor."""
    if units is None or not rank(units.exponents[:-1]):
        return []
    if not (units := units.of_bred(problem.likelihood)).can_make_target:
        return []
    order, rows = problem.order, problem.working
    exponents = units.with_columns(order).exponents
    # A product needs temperatures from absolute zero.
    bases = [
        applied("add", column(at), number(zero)) if (zero := units.columns[at].zero) else column(at)
        for at in order.tolist()
    ]
    options: dict[bytes, tuple[float, View]] = {}
    for factor, groups in _solutions(exponents[:-1], exponents[-1]):
        view = View(power_product(bases, factor), tuple(power_product(bases, g) for g in groups))
        key = np.vstack([factor, np.unique(np.abs(groups), axis=0)]).tobytes()
        if key not in options and (len(groups) or factor.any()) and view.rows(rows):
            options[key] = round(_burden(factor, groups) + _misfit(view, problem), 6), view
    return [view for _, view in sorted(options.values(), key=lambda each: each[0])[:_MOST_VIEWS]]


def bred_in_views(
    views: Sequence[View], problem: Problem, settings: SearchSettings, clock: Clock
) -> list[Tree]:
    """Predictors in the user's units."""
    trees: list[Tree] = []
    for view, share in zip(views, _SHARES, strict=False):
        if (rows := view.rows(problem.working)) and not clock.must_stop(sum(_SHARES) / 2):
            children = int(share * settings.children) + 1
            brief = settings._replace(children=children, restarts=1, verbose=False)
            found = breed(rows, [], brief, problem.seed, clock, has_box=True)
            trees += map(view.formula, found[:_FINALISTS])
    return trees


def _solutions(columns: Floats, target: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Exponents of the factor and of the groups, for each set of columns that spans the rest."""
    size, count = rank(columns), len(columns)
    sets = map(list, combinations(np.flatnonzero(columns.any(axis=1)).tolist(), size))
    for basis in islice(sets, _MOST_BASES):
        if rank(columns[basis]) < size:
            continue
        solved = np.zeros((count + 1, count))
        solved[:, basis] = np.linalg.lstsq(columns[basis].T, np.vstack([columns, target]).T)[0].T
        groups = np.delete(np.eye(count) - solved[:-1], basis, axis=0)
        whole = [[*map(_fraction, group)] for group in groups.tolist()]
        whole = [[each * lcm(*(k.denominator for k in group)) for each in group] for group in whole]
        factor = [*map(_fraction, solved[-1].tolist())]
        yield np.array(factor, float), np.array(whole, float).reshape(-1, count)


def _fraction(value: float) -> Fraction:
    return Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)


def _burden(factor: Floats, groups: Floats) -> float:
    """In factors to be written; a root counts twice."""
    return float(np.abs(groups).sum() + (np.abs(factor).sum() + 2 * (factor % 1).sum()) / 2)


def _misfit(view: View, problem: Problem) -> float:
    """The share of the target's spread in logarithms that the factor leaves, at most 2."""
    rows = problem.working
    sizes = np.log(np.abs([rows.y, rows.y / numpy_values(view.factor, rows.X)]))
    before, after = np.diff(np.quantile(np.nan_to_num(sizes), [0.25, 0.75], axis=1), axis=0)[0]
    return float(np.nan_to_num(after / before, nan=2.0).clip(0, 2))
