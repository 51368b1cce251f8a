"""What units do for a search: smaller tables to breed on, and a price on a formula's structure.

By Buckingham's theorem, a law whose constants are plain numbers is a product of the columns times
a function of their dimensionless groups.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, islice
from math import lcm

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.building import applied, column, number, power_product
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.units import Units, rank
from fewterms._posterior.problem import Problem, SearchSettings
from fewterms._running.progress import Clock
from fewterms._search.breeding.views import View, breed

_MOST_BASES, _MOST_VIEWS = 200, 3
_LARGEST_DENOMINATOR = 12
# Of a whole search, for the plainest views in turn.
_SHARES, _FINALISTS = (0.5, 0.25), 8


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
