"""Formulas as sums of products of powers, kept in lowest terms as they are built.

Every rule keeps the formula's value wherever it was defined, and none adds a free constant.
The records are named tuples, which are built and hashed several times faster than dataclasses.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fewterms._kernels.trees.operators import CODES, OPERATORS

# A larger constant stays inside exp(), where it cannot overflow.
_LARGEST_EXPONENT = 50.0


class Scalar(NamedTuple):
    """A number. Whatever is computed from a free constant is free too."""

    value: float
    free: bool = False

    def __add__(self, other: "Scalar") -> "Scalar":  # type: ignore[override]
        return Scalar(self.value + other.value, self.free or other.free)

    def __mul__(self, other: "Scalar") -> "Scalar":  # type: ignore[override]
        return Scalar(self.value * other.value, self.free or other.free)

    @property
    def is_whole(self) -> bool:
        return not self.free and self.value.is_integer()


ZERO, ONE, MINUS_ONE = Scalar(0.0), Scalar(1.0), Scalar(-1.0)

# f(-x) / f(x)
_PARITIES = dict.fromkeys(("sin", "tanh", "atan", "asin", "erf"), MINUS_ONE) | {"cos": ONE}


class Call(NamedTuple):
    name: str
    arguments: tuple["Sum", ...]


class Factor(NamedTuple):
    base: "int | Call | Sum"  # an int is a column
    exponent: Scalar = ONE


class Term(NamedTuple):
    coefficient: Scalar
    factors: tuple[Factor, ...] = ()


class Sum(NamedTuple):
    terms: tuple[Term, ...]

    @property
    def scalar(self) -> Scalar | None:
        """The value, if no column is involved."""
        return None if self.terms[0].factors else self.terms[0].coefficient


def constant(scalar: Scalar) -> Sum:
    return Sum((Term(scalar),))


def atom(base: int | Call | Sum, exponent: Scalar = ONE) -> Sum:
    return Sum((Term(ONE, (Factor(base, exponent),)),))


def add(*sums: Sum) -> Sum:
    totals: dict[tuple[Factor, ...], Scalar] = {}
    for term in (term for each in sums for term in each.terms):
        for part in _split_logarithm(term):
            totals[part.factors] = totals.get(part.factors, ZERO) + part.coefficient
    terms = [Term(total, factors) for factors, total in totals.items() if total != ZERO]
    if len(terms) > 1:
        terms.sort(key=_term_order)
    return Sum(tuple(terms)) if terms else constant(ZERO)


def multiply(left: Sum, right: Sum) -> Sum:
    terms = _as_term(left), _as_term(right)
    return _product(
        terms[0].coefficient * terms[1].coefficient, terms[0].factors + terms[1].factors
    )


def power(base: Sum, exponent: Scalar) -> Sum:
    term = _as_term(base, keep_sign=not exponent.is_whole)
    if exponent.is_whole or (term.coefficient.value > 0 and _has_no_hidden_sign(term)):
        scale, factors = term.coefficient, term.factors
    else:
        scale = Scalar(abs(term.coefficient.value), term.coefficient.free)
        sign = Scalar(math.copysign(1.0, term.coefficient.value))
        factors = (Factor(Sum((Term(sign, term.factors),))),)
    raised = (Factor(factor.base, factor.exponent * exponent) for factor in factors)
    return _product(ONE if scale == ONE else _computed("pow", scale, exponent), raised)


def call(name: str, *arguments: Sum) -> Sum:
    scalars = [each.scalar for each in arguments if each.scalar is not None]
    if len(scalars) == len(arguments):
        return constant(_computed(name, *scalars))
    if name in ("max", "min") and arguments[0] == arguments[1]:
        return arguments[0]
    *varying, last = arguments[0].terms
    if name in ("max", "min") and (limit := arguments[1].scalar) is not None and limit.free:
        return _clipped(name, arguments[0], limit)
    if name == "exp" and not last.factors and abs(last.coefficient.value) < _LARGEST_EXPONENT:
        return multiply(call(name, Sum((last,))), call(name, Sum(tuple(varying))))
    if name in _PARITIES and arguments[0].terms[0].coefficient.value < 0:
        mirrored = call(name, _scaled(arguments[0], MINUS_ONE))
        return _scaled(mirrored, _PARITIES[name])
    if name in ("sin", "cos") and not last.factors and last.coefficient.free:
        phase = Scalar((last.coefficient.value + math.pi) % math.tau - math.pi, free=True)
        return atom(Call(name, (Sum((*varying, Term(phase))),)))
    if name == "abs":
        term = _as_term(arguments[0])
        inside = _product(ONE, term.factors)
        return _product(_computed(name, term.coefficient), [Factor(Call(name, (inside,)))])
    return atom(Call(name, arguments))


def _clipped(name: str, total: Sum, limit: Scalar) -> Sum:
    """max(a*x + b, c) as a*max(x, d) + b, which shows where it bends."""
    *varying, last = total.terms
    if not last.factors:
        inner = _clipped(name, Sum(tuple(varying)), limit + last.coefficient * MINUS_ONE)
        return add(inner, Sum((last,)))
    term = _as_term(total)
    if (scale := term.coefficient).value == 0:
        return atom(Call(name, (total, constant(limit))))
    name = name if scale.value > 0 else {"max": "min", "min": "max"}[name]
    bend = constant(Scalar(limit.value / scale.value, free=True))
    return _product(scale, [Factor(Call(name, (_product(ONE, term.factors), bend)))])


def distribute(total: Sum) -> Sum:
    """`x*(a + b)` as `x*a + x*b`. Unlike the other rules, this one may add free constants."""
    parts = []
    for term in total.terms:
        for place, factor in enumerate(term.factors):
            if isinstance(factor.base, Sum) and factor.exponent == ONE:
                others = term.factors[:place] + term.factors[place + 1 :]
                parts += [
                    distribute(_product(term.coefficient * each.coefficient, others + each.factors))
                    for each in factor.base.terms
                ]
                break
        else:
            parts.append(Sum((term,)))
    return add(*parts)


def _computed(name: str, *arguments: Scalar) -> Scalar:
    with np.errstate(all="ignore"):
        value = OPERATORS[CODES[name]].value(*(np.float64(each.value) for each in arguments))
    return Scalar(float(value), any(each.free for each in arguments))


def _has_no_hidden_sign(term: Term) -> bool:
    """Whether a root can be taken of the factor itself: sqrt(x**2) is not x."""
    return len(term.factors) <= 1 and all(each.exponent.value % 2 for each in term.factors)


def _scaled(total: Sum, scale: Scalar) -> Sum:
    return add(*(Sum((Term(term.coefficient * scale, term.factors),)) for term in total.terms))


def _as_term(total: Sum, keep_sign: bool = False) -> Term:
    """A sum as one factor. If all its weights are free, one of them is moved outside."""
    if len(total.terms) == 1:
        return total.terms[0]
    # The 1 goes where people put it: x + b, but 1 + b*exp(x).
    pivot = min(total.terms, key=lambda term: any(isinstance(f.base, Call) for f in term.factors))
    if not all(term.coefficient.free for term in total.terms) or pivot.coefficient.value == 0:
        return Term(ONE, (Factor(total),))
    scale = abs(pivot.coefficient.value) if keep_sign else pivot.coefficient.value
    terms = (
        Term(Scalar(term.coefficient.value / scale, term is not pivot), term.factors)
        for term in total.terms
    )
    return Term(Scalar(scale, True), (Factor(Sum(tuple(terms))),))


def _product(coefficient: Scalar, factors: Iterable[Factor]) -> Sum:
    if coefficient == ZERO:
        return constant(ZERO)
    exponents: dict[int | Call | Sum, Scalar] = {}
    in_exp = []
    for factor in factors:
        match factor.base:
            case Call("exp", (argument,)) if _absorbs(argument, factor.exponent):
                in_exp.append(_scaled(argument, factor.exponent))
            case base:
                exponents[base] = exponents.get(base, ZERO) + factor.exponent
    if in_exp and (argument := add(*in_exp)) != constant(ZERO):
        merged = Call("exp", (argument,))
        exponents[merged] = exponents.get(merged, ZERO) + ONE
    kept = [Factor(*each) for each in exponents.items() if each[1] != ZERO]
    if len(kept) > 1:  # A key walks the whole factor.
        kept.sort(key=_order)
    match kept:
        case [Factor(Sum() as inner, exponent)] if exponent == ONE and _absorbs(inner, coefficient):
            return _scaled(inner, coefficient)
    return Sum((Term(coefficient, tuple(kept)),))


def _absorbs(total: Sum, scale: Scalar) -> bool:
    """Whether multiplying every term by the scale leaves no more free constants than before."""
    return not scale.free or sum(not term.coefficient.free for term in total.terms) <= 1


def _split_logarithm(term: Term) -> list[Term]:
    """a*log(b*x) is a*log(x) + c."""
    match term.factors:
        case (Factor(Call("log", (Sum((inner,)),)), exponent),) if (
            exponent == ONE and inner.coefficient.free and inner.coefficient.value > 0
        ):
            bare = Call("log", (_product(ONE, inner.factors),))
            shift = term.coefficient * _computed("log", inner.coefficient)
            return [Term(term.coefficient, (Factor(bare),)), Term(shift)]
    return [term]


def _order(factor: Factor) -> tuple[object, ...]:
    """Columns in their order, then sums, then functions; the values of constants do not count."""
    base, exponent = factor.base, factor.exponent
    place = math.inf if exponent.free else -exponent.value
    if isinstance(base, int):
        return 0, base, place
    if isinstance(base, Sum):
        return 1, [_term_order(term) for term in base.terms], place
    return 2, base.name, [_term_order(t) for each in base.arguments for t in each.terms], place


def _term_order(term: Term) -> tuple[object, ...]:
    return not term.factors, [_order(factor) for factor in term.factors]
