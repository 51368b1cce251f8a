"""Writing u/(k + u) as 1 - k/(k + u), which reads u once, so that its intervals are exact.

As it stands, a saturating curve's proof would need ever more boxes, the flatter it becomes.
"""

from fewterms._expression.algebra import MINUS_ONE, ONE, Call, Factor, Scalar, Sum, Term
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CODES


def with_single_reads(formula: Tree) -> Tree:
    return as_tree(_sum(as_sum(formula))) if CODES["div"] in formula.codes else formula


def _sum(total: Sum) -> Sum:
    return Sum(
        tuple(_term(each.coefficient, list(map(_factor, each.factors))) for each in total.terms)
    )


def _factor(factor: Factor) -> Factor:
    base = factor.base
    if isinstance(base, Call):
        return Factor(Call(base.name, tuple(map(_sum, base.arguments))), factor.exponent)
    return Factor(_sum(base), factor.exponent) if isinstance(base, Sum) else factor


def _term(coefficient: Scalar, factors: list[Factor]) -> Term:
    for below in factors:
        terms = below.base.terms if isinstance(below.base, Sum) else ()
        for shared in terms if below.exponent == MINUS_ONE else ():
            others = tuple(each for each in terms if each is not shared)
            is_above = shared.factors and set(shared.factors) <= set(factors)
            if is_above and others and shared.coefficient.value:
                share = Sum((Term(ONE), Term(MINUS_ONE, (Factor(Sum(others)), below))))
                rest = [each for each in factors if each not in (below, *shared.factors)]
                scale = Scalar(coefficient.value / shared.coefficient.value)
                return _term(scale, [*rest, Factor(share)])
    return Term(coefficient, tuple(factors))
