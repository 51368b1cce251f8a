"""Simplifying a tree: reading it as a sum of products, and writing that out again."""

from collections.abc import Collection

from fewterms._expression import algebra
from fewterms._expression.algebra import MINUS_ONE, ONE, Call, Factor, Scalar, Sum, Term
from fewterms._expression.tree import Node, Tree, fold
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, VARIABLE, Operator

NAMED_POWERS = {"square": 2.0, "cube": 3.0, "sqrt": 0.5}


def simplify(
    tree: Tree, operators: Collection[str] = CODES, positive: Collection[int] = ()
) -> Tree:
    """The same formula with its constants merged, its powers written with these operators.

    The `positive` columns are taken to be so: for them, sqrt(x**2) is x.
    """
    return written(as_sum(tree, positive), operators)


def expand(tree: Tree, operators: Collection[str] = CODES) -> Tree:
    """Simplified, with the outermost products of sums multiplied out."""
    return written(algebra.distribute(as_sum(tree)), operators)


def written(total: Sum, operators: Collection[str], *, plus_first: bool = False) -> Tree:
    """With `plus_first`, 1 - 2*x and not -2*x + 1: the order then depends on the constants."""
    return Tree.of(_Writer(operators, plus_first).sum(total))


def as_tree(total: Sum) -> Tree:
    return written(total, CODES)


def as_sum(tree: Tree, positive: Collection[int] = ()) -> Sum:
    codes, values = tree.codes.tolist(), tree.values.tolist()

    def leaf(node: int) -> Sum:
        if (code := codes[node]) >= VARIABLE:
            return algebra.atom(code - VARIABLE)
        return algebra.constant(Scalar(values[node], code == CONSTANT))

    def branch(operator: Operator, arguments: list[Sum]) -> Sum:
        exponent = Scalar(0.5) if operator.name == "sqrt" else arguments[-1].scalar
        if operator.name in ("sqrt", "pow", "log") and (
            parts := _square_and_rest(arguments[0], positive)
        ):
            root, rest = parts
            if operator.name != "log" and exponent is not None:
                powers = algebra.power(root, exponent * Scalar(2.0)), algebra.power(rest, exponent)
                return powers[0] if rest.scalar else algebra.multiply(*powers)
            if operator.name == "log" and rest.scalar:
                return algebra.multiply(algebra.constant(Scalar(2.0)), branch(operator, [root]))
        return _combine(operator, arguments)

    return fold(tree, leaf, branch)


def _square_and_rest(total: Sum, positive: Collection[int]) -> tuple[Sum, Sum] | None:
    """Of a product with even powers of positive columns: their root, and the other factors."""
    term, *others = total.terms
    even = [each for each in term.factors if each.base in positive and each.exponent.value % 2 == 0]
    rest = tuple(each for each in term.factors if each not in even)
    if others or not even or len(rest) > 1 or term.coefficient.value <= 0:
        return None
    halved = tuple(Factor(each.base, each.exponent * Scalar(0.5)) for each in even)
    root = Term(Scalar(term.coefficient.value**0.5, term.coefficient.free), halved)
    return Sum((root,)), Sum((Term(ONE, rest),))


def _negated(total: Sum) -> Sum:
    return Sum(tuple(Term(term.coefficient * MINUS_ONE, term.factors) for term in total.terms))


def _combine(operator: Operator, arguments: list[Sum]) -> Sum:
    first, last = arguments[0], arguments[-1]
    match operator.name:
        case "add":
            return algebra.add(first, last)
        case "sub":
            return algebra.add(first, _negated(last))
        case "neg":
            return _negated(first)
        case "mul":
            return algebra.multiply(first, last)
        case "div":
            return algebra.multiply(first, algebra.power(last, MINUS_ONE))
        case "expneg":
            return algebra.call("exp", _negated(first))
        case "pow" if last.scalar is not None and first.scalar is None:
            return algebra.power(first, last.scalar)
        case name if name in NAMED_POWERS and first.scalar is None:
            return algebra.power(first, Scalar(NAMED_POWERS[name]))
    return algebra.call(operator.name, *arguments)


def _operator(name: str) -> list[Node]:
    return [(CODES[name], 0.0)]


def _number(scalar: Scalar) -> list[Node]:
    return [(CONSTANT if scalar.free else NUMBER, scalar.value)]


def _product(parts: list[list[Node]]) -> list[Node]:
    return parts[0] + [node for part in parts[1:] for node in part + _operator("mul")]


class _Writer:
    def __init__(self, operators: Collection[str], plus_first: bool) -> None:
        self._operators, self._plus_first = operators, plus_first

    def sum(self, total: Sum) -> list[Node]:
        first, *others = sorted(total.terms, key=self._comes_late)
        nodes = self._term(first)
        for term in others:
            if term.coefficient == MINUS_ONE:
                nodes += self._term(Term(ONE, term.factors)) + _operator("sub")
            else:
                nodes += self._term(term) + _operator("add")
        return nodes

    def _comes_late(self, term: Term) -> bool:
        return term.coefficient.value < 0 if self._plus_first else term.coefficient == MINUS_ONE

    def _term(self, term: Term) -> list[Node]:
        above, below = [], []
        for factor in term.factors:
            exponent = factor.exponent
            if exponent.value < 0 and not exponent.free and "div" in self._operators:
                below.append(self._factor(Factor(factor.base, exponent * MINUS_ONE)))
            else:
                above.append(self._factor(factor))
        if not above or term.coefficient not in (ONE, MINUS_ONE):
            above.insert(0, _number(term.coefficient))
        elif term.coefficient == MINUS_ONE:
            above[0] += _operator("neg")
        return _product(above) + (_product(below) + _operator("div") if below else [])

    def _factor(self, factor: Factor) -> list[Node]:
        base = factor.base
        if isinstance(base, int):
            nodes = [(VARIABLE + base, 0.0)]
        else:
            nodes = self.sum(base) if isinstance(base, Sum) else self._call(base)
        return self._power(nodes, factor.exponent)

    def _call(self, call: Call) -> list[Node]:
        if call.name == "exp":
            (argument,) = call.arguments
            is_negated = all(term.coefficient == MINUS_ONE for term in argument.terms)
            if is_negated or ("exp" not in self._operators and "expneg" in self._operators):
                call = Call("expneg", (_negated(argument),))
        return [node for each in call.arguments for node in self.sum(each)] + _operator(call.name)

    def _power(self, base: list[Node], exponent: Scalar) -> list[Node]:
        if exponent == ONE:
            return base
        named = {name: k for name, k in NAMED_POWERS.items() if name in self._operators}
        for name, k in named.items():
            if exponent == Scalar(k):
                return base + _operator(name)
        can_be_composed = (exponent * Scalar(16.0)).is_whole and 0 < exponent.value <= 32
        if "pow" in self._operators or not can_be_composed:
            return base + _number(exponent) + _operator("pow")
        if not exponent.is_whole:
            return self._power(base, exponent * Scalar(2.0)) + _operator("sqrt")
        for name, k in named.items():
            if k > 1 and exponent.value % k == 0:
                return self._power(base, Scalar(exponent.value / k)) + _operator(name)
        return self._power(base, exponent + MINUS_ONE) + base + _operator("mul")
