"""A SymPy expression, built from objects, so that no name is ever read as code."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import add, mul, neg, sub
from typing import Any

import numpy as np
import sympy

from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import CODES, COMPARISONS, OPERATORS, PROTECTION_THRESHOLD

_LARGEST_EXACT_INTEGER = 10_000


def to_sympy(formula: NamedTree) -> sympy.Expr:
    try:
        return formula.visit(_SymPy())
    except RecursionError:
        raise ValueError("This formula is nested too deeply for SymPy.") from None


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if base.is_Number and exponent.is_Number:  # Exactly, 9**9**9**9 would never finish.
        with np.errstate(all="ignore"):
            return sympy.Float(np.power(float(base), float(exponent)))
    return base**exponent


class _Protected(sympy.Function):
    """A function of its own, because nested `Piecewise` terms take SymPy exponential time."""

    @classmethod
    def eval(cls, *arguments: sympy.Expr) -> sympy.Expr | None:
        return cls._cases(*arguments) if arguments[-1].is_comparable else None

    @classmethod
    def _cases(cls, *arguments: sympy.Expr) -> sympy.Expr:
        is_usual = sympy.Abs(arguments[-1]) > PROTECTION_THRESHOLD
        return sympy.Piecewise((cls._usual(*arguments), is_usual), (cls._near_zero, True))

    @classmethod
    def _imp_(cls, *arguments: Any) -> Any:
        """What `lambdify` calls."""
        with np.errstate(all="ignore"):
            return OPERATORS[CODES[cls.__name__]].value(*map(np.asarray, arguments))

    def _eval_rewrite_as_Piecewise(self, *arguments: sympy.Expr, **hints: Any) -> sympy.Expr:
        return self._cases(*arguments)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        real = [sympy.Dummy(real=True) for _ in self.args]
        slope = self._cases(*real).diff(real[argindex - 1])
        return slope.xreplace(dict(zip(real, self.args, strict=True)))


class pdiv(_Protected):
    _usual, _near_zero = staticmethod(lambda a, b: a / b), 1


class plog(_Protected):
    _usual, _near_zero = staticmethod(lambda a: sympy.log(sympy.Abs(a))), 0


# Any other operator is SymPy's function of the same name.
_RULES: dict[str, Callable[..., sympy.Expr]] = {
    "add": add,
    "sub": sub,
    "mul": mul,
    "div": lambda a, b: a * b**-1,
    "neg": neg,
    "abs": sympy.Abs,
    "pow": _power,
    "square": lambda a: a**2,
    "cube": lambda a: a**3,
    "expneg": lambda a: sympy.exp(-a),
    "pdiv": pdiv,
    "psqrt": lambda a: sympy.sqrt(sympy.Abs(a)),
    "plog": plog,
    "max": partial(sympy.Max, evaluate=False),  # Or it refuses what may not be real.
    "min": partial(sympy.Min, evaluate=False),
}


class _SymPy:
    def number(self, value: float) -> sympy.Expr:
        if value.is_integer() and abs(value) <= _LARGEST_EXACT_INTEGER:
            return sympy.Integer(int(value))
        return sympy.Float(value)

    def constant(self, name: str, value: float) -> sympy.Expr:
        return sympy.Symbol(name)

    def variable(self, source: Input) -> sympy.Expr:
        return sympy.Symbol(source.name)

    def apply(self, operator: str, operands: Sequence[sympy.Expr]) -> sympy.Expr:
        if sign := COMPARISONS.get(operator):
            gap = sub(*operands) if ">" in sign else -sub(*operands)
            return sympy.Heaviside(gap, int("=" in sign), evaluate=False)
        return (_RULES.get(operator) or getattr(sympy, operator))(*operands)
