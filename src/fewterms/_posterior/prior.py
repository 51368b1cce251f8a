"""A formula's prior probability: how likely each kind of node is before any data are seen.

The chances draw new nodes in the search. They also define a prefix code, and by Kraft's inequality
at most exp(L) structures have a code length of L nats or less: so a structure's code length counts
the structures that were as easy to choose, and grows with the operators and the columns.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Codes, Floats
from fewterms._expression.tree import Node, Tree, fold
from fewterms._expression.values import leaf_values
from fewterms._kernels.breeding.skeleton import Grammar
from fewterms._kernels.trees.operators import (
    CODES,
    CONSTANT,
    NUMBER,
    OPERATORS,
    VARIABLE,
    WAVES,
    Operator,
)
from fewterms._model.residuals import FEWEST_DISTINCT_ROWS
from fewterms._model.standards import STRONG, TIED
from fewterms._model.units import Units, rank

# A constant with a dimension is a quantity that the table lacks: about 7 to 1 against, for each.
_NATS_A_CARRIER = TIED
# Even a product that the units dictate is a claim that the columns matter: 20 to 1 against.
_LEAST_NATS = STRONG

DEFAULT_OPERATORS = (
    *("add", "sub", "mul", "div"),
    *("square", "cube", "sqrt", "pow", "exp", "log", "sin", "cos", "max", "min"),
)

_JOIN_CHANCES = {"add": 0.17, "mul": 0.13, "div": 0.08}
_FUNCTION_CHANCES = {"square": 0.035, "pow": 0.03, "exp": 0.025, "sqrt": 0.02, "log": 0.02}
_OTHER_FUNCTION_CHANCE = 0.008
_VARIABLE_CHANCE = 0.4
_ONE_CHANCE = 0.18

# Every term and every argument has a weight of either sign, which makes these the same.
_ALIASES = {"sub": "add", "expneg": "exp", "neg": None}

# Few tables oscillate, yet a wave can pass for almost any bend.
_WAVE_NATS = STRONG

_DRAWS = 4096

# Charged to a formula that fails just across zero, where a column comes close to it.
EDGE_NATS = STRONG

_FIXED_EXPONENT_NATS = 1.0
_USUAL_EXPONENT = 3.0
_LARGE_EXPONENT_NATS = 5.0  # for each factor of e past that

# Part of one cycle is just a bend, which only very precise data can tell from other bends.
_BEND_NATS = STRONG
_ON_THE_GRID = 1e-6  # as a share of its step


def skeleton_operators(operators: tuple[str, ...]) -> set[str]:
    return {alias for name in operators if (alias := _ALIASES.get(name, name))}


def _listed_by_chance(codes: list[int], chances: Floats) -> Codes:
    if not codes:
        return np.zeros(0, dtype=np.int32)
    repeats = np.ceil(_DRAWS * np.round(chances / chances.sum(), 6)).astype(np.int64)
    return np.repeat(codes, repeats).astype(np.int32)


def _chances(operators: tuple[str, ...]) -> Floats:
    chances = np.zeros(VARIABLE + 1)
    for name in skeleton_operators(operators):
        chances[CODES[name]] = (_JOIN_CHANCES | _FUNCTION_CHANCES).get(name, _OTHER_FUNCTION_CHANCE)
    chances[[CONSTANT, VARIABLE]] = _ONE_CHANCE, _VARIABLE_CHANCE
    return chances / chances.sum()


@cache
def node_costs(operators: tuple[str, ...], n_columns: int) -> Floats:
    """Nats for each code up to VARIABLE; infinite for an operator that is not allowed."""
    with np.errstate(divide="ignore"):
        costs = -np.log(_chances(operators))
    costs[VARIABLE] += np.log(max(n_columns, 1))
    costs[[CODES[name] for name in WAVES]] += _WAVE_NATS
    costs[NUMBER] = costs[CONSTANT]
    return costs


def build_grammar(
    operators: tuple[str, ...], column_chances: Floats, n_columns: int, is_indicator: Bools
) -> Grammar:
    """`column_chances` steers the draws among the searched columns, out of `n_columns` in all."""
    allowed, chances = skeleton_operators(operators), _chances(operators)
    joins = [each.code for each in OPERATORS if each.name in allowed & _JOIN_CHANCES.keys()]
    functions = [each.code for each in OPERATORS if each.name in allowed - _JOIN_CHANCES.keys()]
    columns = list(range(VARIABLE, VARIABLE + len(column_chances)))
    return Grammar(
        variables=_listed_by_chance(columns, column_chances),
        # Rare functions are tried more often than their cost alone would suggest.
        functions=_listed_by_chance(functions, np.sqrt(chances[functions])),
        joins=_listed_by_chance(joins, chances[joins]),
        costs=node_costs(operators, n_columns),
        is_indicator=is_indicator,
    )


class _Coded(NamedTuple):
    nats: float
    code: int  # of the subtree's root
    value: float = 0.0


def code_length(tree: Tree, costs: Floats) -> float:
    """The nats that name an ordinary tree's structure. The constants that weigh terms are free."""
    # A formula may be written with an operator that the search did not have, as x*x*x*x is.
    costs = np.where(costs < np.inf, costs, -np.log(_OTHER_FUNCTION_CHANCE))

    def leaf(node: int) -> _Coded:
        code = min(int(tree.codes[node]), VARIABLE)
        return _Coded(costs[code], code, tree.values[node])

    def branch(operator: Operator, parts: list[_Coded]) -> _Coded:
        name, first, last = _ALIASES.get(operator.name, operator.name), parts[0], parts[-1]
        if name is None or (name == "mul" and first.code in (CONSTANT, NUMBER)):
            return last
        if name == "pow" and last.code in (CONSTANT, NUMBER):
            excess = np.log(max(abs(last.value) / _USUAL_EXPONENT, 1.0))
            nats = _LARGE_EXPONENT_NATS * excess + _FIXED_EXPONENT_NATS * (last.code == NUMBER)
            parts = [first, last._replace(nats=nats)]
        elif name in ("max", "min") and last.code in (CONSTANT, NUMBER):
            parts = [first]
        # a + b is b + a, so the formula has the chances of both.
        nats = costs[CODES[name]] - np.log(2) * (name in ("add", "mul"))
        return _Coded(nats + sum(part.nats for part in parts), operator.code)

    return float(fold(tree, leaf, branch).nats)


def wave_nats(tree: Tree, X: Floats) -> float:
    """The price of the tree's sines and cosines: infinite for one that the rows cannot show."""
    nats = 0.0

    def branch(operator: Operator, arguments: list[Floats]) -> Floats:
        nonlocal nats
        if operator.name in WAVES and len(phases := np.unique(arguments[0])) > 1:
            cycles = float(np.ptp(phases)) / (2 * np.pi)
            # Each further cycle is one more frequency that could have been picked.
            nats += np.log1p(cycles) + _BEND_NATS * (cycles < 1)
            # Through a handful of settings, some wave passes whatever their values.
            is_shown = len(phases) >= FEWEST_DISTINCT_ROWS and np.diff(phases).min() <= np.pi
            nats += 0.0 if is_shown else np.inf
        return operator.value(*arguments)

    if has_wave(tree):
        fold(tree, partial(leaf_values, tree, X), branch)
    return nats


def has_wave(tree: Tree) -> bool:
    return any(CODES[name] in tree.codes for name in WAVES)


def without_aliases(tree: Tree, X: Floats) -> Tree:
    """The same values on these rows, with each wave of one evenly spaced column at its slowest."""

    def branch(operator: Operator, parts: list[list[Node]]) -> list[Node]:
        nodes = [node for part in parts for node in part]
        if operator.name in WAVES and len(columns := Tree.of(nodes).used_columns) == 1:
            nodes = _slowest(Tree.of(nodes), X, int(columns[0])) or nodes
        return [*nodes, (operator.code, 0.0)]

    if not has_wave(tree):
        return tree
    return Tree.of(fold(tree, lambda node: [(tree.codes[node], tree.values[node])], branch))


def _slowest(phase: Tree, X: Floats, column: int) -> list[Node] | None:
    x, rows = np.unique(X[:, column], return_index=True)
    phases = fold(phase, partial(leaf_values, phase, X[rows]), lambda op, each: op.value(*each))
    step = np.diff(x).min(initial=np.inf)
    places, frequency = (x - x[0]) / step, (phases[-1] - phases[0]) / (x[-1] - x[0])
    is_even = np.abs(places - places.round()).max() < _ON_THE_GRID * len(x)
    is_straight = np.allclose(phases, phases[0] + frequency * (x - x[0]))
    if not (is_even and is_straight and abs(frequency) * step > np.pi):
        return None
    frequency -= round(frequency * step / (2 * np.pi)) * 2 * np.pi / step
    slope = [(CONSTANT, frequency), (VARIABLE + column, 0.0), (CODES["mul"], 0.0)]
    return [*slope, (CONSTANT, phases[0] - frequency * x[0]), (CODES["add"], 0.0)]


def carrier_nats(formula: Tree, units: Units | None) -> float:
    return 0.0 if units is None else _NATS_A_CARRIER * units.fewest_carriers(formula)


def priced(nats: float, formula: Tree, units: Units, costs: Floats) -> float:
    """A structure's code length, given the units. Each base dimension dictates one factor."""
    if extra := carrier_nats(formula, units):
        return nats + extra
    a_factor = costs[VARIABLE] + np.nan_to_num(costs[CODES["mul"]] - np.log(2), posinf=0.0)
    dictated = rank(units.exponents[formula.used_columns])
    return max(nats - dictated * a_factor, min(nats, _LEAST_NATS))
