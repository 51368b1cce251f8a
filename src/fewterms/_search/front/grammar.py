"""How likely each kind of node is before any data are seen.

The chances draw new nodes in the search. They also define a prefix code, and by Kraft's inequality
at most exp(L) structures have a code length of L nats or less: so a structure's code length counts
the structures that were as easy to choose, and grows with the operators and the columns.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Codes, Floats
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.front.variation import Grammar
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, OPERATORS, VARIABLE, Operator
from fewterms._model.starts import WAVES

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
_WAVE_NATS = 3.0

_DRAWS = 4096

# Charged to a formula that fails just across zero, where a column comes close to it.
EDGE_NATS = 3.0

_FIXED_EXPONENT_NATS = 1.0
_USUAL_EXPONENT = 3.0
_LARGE_EXPONENT_NATS = 5.0  # for each factor of e past that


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
