"""Of the ways to write one formula, the one that a person would choose.

`simplify` has a single normal form. Here a few identities are tried in either direction, and the
easiest to read is kept.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from itertools import combinations, product

import numpy as np

from fewterms._expression import algebra
from fewterms._expression.algebra import MINUS_ONE, ONE, Call, Factor, Scalar, Sum, Term
from fewterms._expression.simplify import as_sum, written
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT, NUMBER

# In nodes: what a reader pays for a fitted constant, for the x + 2/x of y/(x + 2/x), for brackets
# within a sum, and for a minus in front.
_CONSTANT, _NESTED_FRACTION, _BRACKETS, _LEADING_MINUS = 2, 4, 2, 0.5
_SAME = 1e-9
# Steps that gain nothing: a common denominator pays only once the numerator has been tidied.
_DETOURS = 5
# sin(u + k*pi/2), for k from 0 to 3.
_QUARTER_TURNS = (("sin", ONE), ("cos", ONE), ("sin", MINUS_ONE), ("cos", MINUS_ONE))


def conventional(tree: Tree, operators: Collection[str], positive: Collection[int] = ()) -> Tree:
    """The same function where the `positive` columns are so, with no more free constants."""
    rules, most = _Rules(operators, positive), len(tree.constant_nodes)

    def burden(total: Sum) -> float:
        formula = written(total, operators)
        constants = len(formula.constant_nodes)
        nodes = formula.size + _CONSTANT * constants + _awkwardness(total)
        return nodes if constants <= most else math.inf

    best = as_sum(tree, positive)
    burdens, waiting, detours = {best: burden(best)}, [best], 0
    while waiting and detours <= _DETOURS:
        waiting.remove(current := min(waiting, key=burdens.__getitem__))
        best, detours = (current, 0) if burdens[current] < burdens[best] else (best, detours + 1)
        for each in rules.variants(current):
            if each not in burdens:
                burdens[each] = burden(each)
                waiting.append(each)
    codes, values = written(best, operators, plus_first=True)
    if (has_cancelled := (codes == CONSTANT) & (values == 0)).any():
        return conventional(
            Tree(np.where(has_cancelled, NUMBER, codes), values), operators, positive
        )
    return Tree(codes, values)


def _awkwardness(total: Sum) -> float:
    nodes = _LEADING_MINUS * all(term.coefficient.value < 0 for term in total.terms)
    for factor in (factor for term in total.terms for factor in term.factors):
        if isinstance(base := factor.base, Call):
            nodes += sum(map(_awkwardness, base.arguments))
        elif isinstance(base, Sum):
            nodes += _awkwardness(base) + _BRACKETS * (len(total.terms) > 1)
            nodes += _NESTED_FRACTION * (factor.exponent.value < 0 and _has_odd_fraction(base))
    return nodes


def _has_odd_fraction(total: Sum) -> bool:
    """People do write 1 - v/c: a ratio beside a plain number."""
    signs = [{each.exponent.value > 0 for each in term.factors} for term in total.terms]
    return {False} in signs or ({False, True} in signs and set() not in signs)


def _product(coefficient: Scalar, factors: Iterable[Factor]) -> Sum:
    return algebra.multiply(algebra.constant(coefficient), Sum((Term(ONE, tuple(factors)),)))


def _raised(factors: Iterable[Factor], exponent: Scalar) -> tuple[Factor, ...]:
    return tuple(Factor(each.base, each.exponent * exponent) for each in factors)


def _divided(terms: Iterable[Term], factors: tuple[Factor, ...], sign: Scalar = ONE) -> Sum:
    inverse = _raised(factors, MINUS_ONE)
    return algebra.add(*(_product(t.coefficient * sign, t.factors + inverse) for t in terms))


def _exponents(term: Term) -> dict[int | Call | Sum, float]:
    return {each.base: each.exponent.value for each in term.factors if not each.exponent.free}


class _Rules:
    def __init__(self, operators: Collection[str], positive: Collection[int]) -> None:
        self._operators, self._positive = operators, positive

    def variants(self, total: Sum) -> Iterator[Sum]:
        """With one identity applied, at any depth."""
        if len(total.terms) > 1:
            yield from _factored(total)
            yield from _squares(total)
            yield _over_one_denominator(total)
        for place, term in enumerate(total.terms):
            rest = Sum(total.terms[:place] + total.terms[place + 1 :])
            yield from (algebra.add(rest, each) for each in self._of_term(term))

    def _of_term(self, term: Term) -> Iterator[Sum]:
        for place, factor in enumerate(term.factors):
            rest = _product(term.coefficient, term.factors[:place] + term.factors[place + 1 :])
            for parts in self._of_factor(factor):
                yield reduce(algebra.multiply, parts, rest)
        if any(isinstance(each.base, Sum) and each.exponent == ONE for each in term.factors):
            yield algebra.distribute(Sum((term,)))
        yield from _merged_sums(term)

    def _of_factor(self, factor: Factor) -> Iterator[list[Sum]]:
        """Each variant is a product."""
        base, exponent = factor.base, factor.exponent
        if isinstance(base, Call):
            first, *others = base.arguments
            calls = [algebra.call(base.name, each, *others) for each in self.variants(first)]
            calls += self._turned(base) + _without_logarithms(base)
            yield from ([algebra.power(each, exponent)] for each in calls)
        elif isinstance(base, Sum):
            yield from ([algebra.power(each, exponent)] for each in self.variants(base))
            for part in _parts(base):
                if exponent.is_whole or all(each.base in self._positive for each in part):
                    inner = algebra.power(_divided(base.terms, part), exponent)
                    yield [inner, _product(ONE, _raised(part, exponent))]
            for each in base.terms:
                size, is_free = abs(each.coefficient.value), each.coefficient.free
                if size and (is_free or size != 1):
                    outside = algebra.power(algebra.constant(Scalar(size, is_free)), exponent)
                    yield [algebra.power(_with_plain_term(base, each), exponent), outside]
            if exponent.is_whole and abs(exponent.value) == 2:
                yield [algebra.power(_multiplied_out(base, base), exponent * Scalar(0.5))]
            if exponent.is_whole:
                sign = algebra.constant(MINUS_ONE if exponent.value % 2 else ONE)
                yield [algebra.power(_divided(base.terms, (), MINUS_ONE), exponent), sign]

    def _turned(self, call: Call) -> list[Sum]:
        """Without a phase that is a whole number of quarter turns."""
        *varying, phase = call.arguments[0].terms
        turns = phase.coefficient.value / (math.pi / 2)
        if call.name not in ("sin", "cos") or phase.factors or not math.isfinite(turns):
            return []
        name, sign = _QUARTER_TURNS[(round(turns) + (call.name == "cos")) % 4]
        if abs(turns - round(turns)) > _SAME or name not in self._operators:
            return []
        return [algebra.multiply(algebra.constant(sign), algebra.call(name, Sum(tuple(varying))))]


def _without_logarithms(call: Call) -> list[Sum]:
    """exp(u + k*log(v)) as v**k*exp(u)."""
    terms, variants = call.arguments[0].terms, []
    for term in terms if call.name == "exp" else ():
        match term.factors:
            case (Factor(Call("log", (inner,)), exponent),) if exponent == ONE:
                rest = algebra.add(Sum(tuple(each for each in terms if each is not term)))
                power = algebra.power(inner, term.coefficient)
                variants.append(algebra.multiply(power, algebra.call("exp", rest)))
    return variants


def _with_plain_term(total: Sum, plain: Term) -> Sum:
    """Divided by the size of this term's coefficient."""
    size, is_free = abs(plain.coefficient.value), plain.coefficient.free

    def divided(term: Term) -> Term:
        value, was_free = term.coefficient
        return Term(Scalar(value / size, (was_free or is_free) and term is not plain), term.factors)

    return Sum(tuple(map(divided, total.terms)))


def _multiplied_out(left: Sum, right: Sum) -> Sum:
    pairs = product(left.terms, right.terms)
    return algebra.add(
        *(_product(a.coefficient * b.coefficient, a.factors + b.factors) for a, b in pairs)
    )


def _merged_sums(term: Term) -> Iterator[Sum]:
    """(a - b)*(a + b) as a**2 - b**2, under any power."""
    for first, second in combinations(term.factors, 2):
        a, b = first.base, second.base
        if isinstance(a, Sum) and isinstance(b, Sum) and first.exponent == second.exponent:
            rest = _product(term.coefficient, (f for f in term.factors if f not in (first, second)))
            yield algebra.multiply(rest, algebra.power(_multiplied_out(a, b), first.exponent))


def _over_one_denominator(total: Sum) -> Sum:
    below = tuple(each for each in _lowest_powers(total) if each.exponent.value < 0)
    return algebra.multiply(algebra.distribute(_divided(total.terms, below)), _product(ONE, below))


def _lowest_powers(total: Sum) -> tuple[Factor, ...]:
    """Dividing by them leaves no fraction and no common factor."""
    rows = [_exponents(term) for term in total.terms]
    least = {base: min(row.get(base, 0.0) for row in rows) for each in rows for base in each}
    return tuple(Factor(base, Scalar(exponent)) for base, exponent in least.items() if exponent)


def _parts(total: Sum) -> list[tuple[Factor, ...]]:
    """What a sum may be divided by: its lowest powers, or any term."""
    terms = (tuple(Factor(b, Scalar(k)) for b, k in _exponents(t).items()) for t in total.terms)
    return [part for part in (_lowest_powers(total), *terms) if part]


def _factored(total: Sum) -> Iterator[Sum]:
    """a*b + a*c + d as a*(b + c) + d."""
    rows = [_exponents(term) for term in total.terms]
    groups = (
        tuple(at for at, row in enumerate(rows) if row.get(base, 0.0) * exponent > 0)
        for each in rows
        for base, exponent in each.items()
    )
    for group in (each for each in dict.fromkeys(groups) if len(each) > 1):
        powers = {base: [rows[at].get(base, 0.0) for at in group] for base in rows[group[0]]}
        shared = ((b, min(ks, key=abs)) for b, ks in powers.items() if min(ks) * max(ks) > 0)
        common = tuple(Factor(base, Scalar(exponent)) for base, exponent in shared)
        terms = [total.terms[at] for at in group]
        rest = Sum(tuple(term for at, term in enumerate(total.terms) if at not in group))
        lead = terms[0].coefficient
        scale = lead if lead.value and not any(t.coefficient.free for t in terms) else ONE
        inner = _divided(terms, common, Scalar(1 / scale.value))
        yield algebra.add(rest, algebra.multiply(_product(scale, common), inner))


def _squares(total: Sum) -> Iterator[Sum]:
    """a**2 - 2*a*b + b**2 as (a - b)**2."""
    by_factors = {term.factors: term for term in total.terms}
    for first, second in combinations(total.terms, 2):
        a, b = first.coefficient, second.coefficient
        root, other = (_raised(each.factors, Scalar(0.5)) for each in (first, second))
        ratio = _product(ONE, other + _raised(root, MINUS_ONE)).terms[0].factors
        if not all(each.exponent.is_whole for each in ratio) or a.value * b.value <= 0:
            continue
        cross = by_factors.get(_product(ONE, root + other).terms[0].factors)
        if cross is None:
            continue
        slope = Scalar(cross.coefficient.value / (2 * a.value), a.free or b.free)
        if math.isclose(slope.value**2, b.value / a.value, rel_tol=_SAME):
            side = algebra.add(algebra.constant(ONE), _product(slope, ratio))
            lowest = _lowest_powers(side)
            square = algebra.power(_divided(side.terms, lowest), Scalar(2.0))
            outside = _product(a, first.factors + _raised(lowest, Scalar(2.0)))
            rest = Sum(tuple(each for each in total.terms if each not in (first, second, cross)))
            yield algebra.add(rest, algebra.multiply(outside, square))
