"""Which of a formula's numbers must carry a unit for its units to balance.

For each subtree, from the leaves up: the cheapest way to have each unit that comes naturally, and
the cheapest way to have any unit at all.
"""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._common.units import PLAIN, Unit
from fewterms._expression.simplify import NAMED_POWERS
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import COMPARISONS, CONSTANT, OPERATORS, VARIABLE
from fewterms._model.fitted import FittedModel
from fewterms._model.likelihoods.likelihood import Likelihood

# A node and the unit that it is given. If it is no number, it is multiplied by 1 of that unit.
Carriers = tuple[tuple[int, Unit], ...]

# For a reader, any number of fitted constants should carry a unit before an unwritten factor does.
_FOR_NUMBER, _FOR_UNWRITTEN = 30.0, 1000.0


class Units(NamedTuple):
    columns: tuple[Unit, ...]
    target: Unit

    def with_columns(self, columns: Ints) -> "Units":
        return self._replace(columns=tuple(self.columns[column] for column in columns))

    def of_bred(self, likelihood: Likelihood) -> "Units":
        """What is bred inside a link is a plain number."""
        breeds_target = likelihood.has_scale or likelihood.breeds_means
        return self if breeds_target else self._replace(target=PLAIN)

    @property
    def exponents(self) -> Floats:
        """`[column and last the target, base dimension]`."""
        rows = [dict(each.dimension) for each in (*self.columns, self.target)]
        names = sorted({name for row in rows for name in row})
        return np.array([[row.get(name, 0.0) for name in names] for row in rows])

    @property
    def can_make_target(self) -> bool:
        """Whether some product of powers of the columns has the target's dimension."""
        return rank(self.exponents) == rank(self.exponents[:-1])

    def carriers(self, formula: Tree) -> dict[int, Unit]:
        """A constant that turns km into m is one of them."""
        way = _Reader(formula, self.columns, _FOR_NUMBER, _FOR_UNWRITTEN).root().to(self.target)
        return {node: unit for node, unit in way.carriers if unit != PLAIN}

    def of_parameters(self, model: FittedModel) -> tuple[str, ...]:
        formula, carriers = model.tree, self.carriers(model.tree)
        found: list[set[Unit]] = [set() for _ in range(model.form.count)]
        for owner, node in zip(model.form.owners.tolist(), formula.constant_nodes, strict=True):
            found[owner].add(carriers.get(node, PLAIN))
        return tuple(" or ".join(sorted(map(str, each))) for each in found)

    def fewest_carriers(self, formula: Tree) -> int:
        """How many constants with a dimension it needs, however it is written."""
        *columns, target = (Unit(each.dimension) for each in (*self.columns, self.target))
        return round(_Reader(formula, tuple(columns), 1.0, 1.0).root().to(target).cost)


def rank(exponents: Floats) -> int:
    return int(np.linalg.matrix_rank(exponents)) if exponents.size else 0


class _Way(NamedTuple):
    cost: float
    carriers: Carriers = ()

    def plus(self, other: "_Way") -> "_Way":
        return _Way(self.cost + other.cost, self.carriers + other.carriers)


class _Ways(NamedTuple):
    natural: dict[Unit, _Way]
    forced_cost: float
    forced: Callable[[Unit], Carriers]

    def to(self, unit: Unit) -> _Way:
        if unit in self.natural and self.natural[unit].cost <= self.forced_cost:
            return self.natural[unit]
        return _Way(self.forced_cost, self.forced(unit))

    @property
    def cheapest(self) -> tuple[Unit, _Way]:
        return min(self.natural.items(), key=lambda pair: pair[1].cost)


def _alike(a: _Ways, b: _Ways) -> _Ways:
    natural = {unit: a.to(unit).plus(b.to(unit)) for unit in a.natural | b.natural}
    return _Ways(natural, a.forced_cost + b.forced_cost, lambda u: a.forced(u) + b.forced(u))


def _raised(a: _Ways, exponent: float) -> _Ways:
    natural = {unit**exponent: way for unit, way in a.natural.items()}
    return _Ways(natural, a.forced_cost, lambda unit: a.forced(unit ** (1 / exponent)))


def _multiplied(a: _Ways, b: _Ways) -> _Ways:
    pairs = product(a.natural.items(), b.natural.items())
    ways = sorted(((u * v, x.plus(y)) for (u, x), (v, y) in pairs), key=lambda p: -p[1].cost)
    free, other = min((a, b), (b, a), key=lambda p: p[0].forced_cost + p[1].cheapest[1].cost)
    given, way = other.cheapest
    cost = free.forced_cost + way.cost
    return _Ways(dict(ways), cost, lambda unit: free.forced(unit / given) + way.carriers)


class _Reader(NamedTuple):
    tree: Tree
    columns: tuple[Unit, ...]
    number_cost: float  # a fitted constant costs 1
    unwritten_cost: float

    def root(self) -> _Ways:
        stack: list[_Ways] = []
        for node, code in enumerate(self.tree.codes.tolist()):
            if code >= CONSTANT:
                ways = self._leaf(node)
            else:
                arguments = [stack.pop() for _ in range(OPERATORS[code].arity)][::-1]
                ways = self._branch(node, arguments)
            stack.append(self._with_unwritten_factor(ways, node))
        return stack[0]

    def _leaf(self, node: int) -> _Ways:
        code = self.tree.codes[node]
        if code >= VARIABLE:
            return _Ways({self.columns[code - VARIABLE]: _Way(0.0)}, np.inf, lambda unit: ())
        if code != CONSTANT and self.tree.values[node] == 0:  # Zero is zero in any unit.
            return _Ways({PLAIN: _Way(0.0)}, 0.0, lambda unit: ())
        cost = 1.0 if code == CONSTANT else self.number_cost
        return _Ways({PLAIN: _Way(0.0)}, cost, lambda unit: ((node, unit),))

    def _branch(self, node: int, arguments: list[_Ways]) -> _Ways:
        first, last = arguments[0], arguments[-1]
        is_number = CONSTANT <= self.tree.codes[node - 1] < VARIABLE
        match OPERATORS[self.tree.codes[node]].name:
            case "add" | "sub" | "max" | "min":
                return _alike(first, last)
            case name if name in COMPARISONS:
                return _Ways({PLAIN: _alike(first, last).cheapest[1]}, np.inf, lambda unit: ())
            case "mul":
                return _multiplied(first, last)
            case "div":
                return _multiplied(first, _raised(last, -1))
            case "neg" | "abs":
                return first
            case "pow" if is_number and self.tree.values[node - 1]:
                return _raised(first, float(self.tree.values[node - 1]))
            case name if name in NAMED_POWERS:
                return _raised(first, NAMED_POWERS[name])
        way = first.to(PLAIN).plus(last.to(PLAIN)) if len(arguments) > 1 else first.to(PLAIN)
        return _Ways({PLAIN: way}, np.inf, lambda unit: ())

    def _with_unwritten_factor(self, ways: _Ways, node: int) -> _Ways:
        given, way = ways.cheapest
        if (cost := way.cost + self.unwritten_cost) <= ways.forced_cost:
            ways = _Ways(ways.natural, cost, lambda unit: (*way.carriers, (node, unit / given)))
        # Without this pruning, a product of sums would have very many.
        natural = {
            unit: each for unit, each in ways.natural.items() if each.cost < ways.forced_cost
        }
        return ways._replace(natural=natural or {given: way})
