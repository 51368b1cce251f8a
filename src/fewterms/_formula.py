"""The public face of a formula."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fewterms._columns.encoding import Column, Encoding
from fewterms._common.arrays import Floats
from fewterms._export import FORMATS, WRITERS
from fewterms._export.infix import read_labels
from fewterms._expression.named import NamedTree, canonical_form, read_inputs
from fewterms._expression.parsing import parse
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values

if TYPE_CHECKING:
    import sympy


class Expression:
    """An immutable formula over the columns of a table.

    Get one from `Expression.parse` or from a fitted estimator's `expression_`. `str` gives its text
    at full precision. Two expressions are equal if they take the same columns and differ only in
    the order and grouping of terms and factors, and in where their signs are written.
    """

    _named: NamedTree

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError('Make an Expression with Expression.parse("a*x + b", variables=["x"]).')

    @classmethod
    def parse(cls, text: str, variables: Iterable[str] | None = None) -> "Expression":
        """Read a formula such as `a*x/(b + x)`, or raise a ValueError that says what is wrong.

        `variables` names the table's columns, in order. Any other name is a free constant, which
        is 1 until it is fitted. Without `variables`, every name is a column. A name that is not
        a Python identifier goes between backticks.
        """
        tree, columns, names = parse(text, None if variables is None else _checked(variables))
        return cls._of(NamedTree(tree, _numeric(columns), names, free=True))

    @property
    def size(self) -> int:
        """The number of operators, variables and numbers. `**2`, `**3` and `exp(-` count as one."""
        return self._tree.size

    @property
    def columns(self) -> tuple[str, ...]:
        """All the inputs, used or not, in order. A category has one for each `column=level`."""
        return self._named.encoding.names

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that the formula uses, in their order."""
        return tuple(source.name for source in self._named.inputs.values())

    @property
    def constants(self) -> dict[str, float]:
        """The free or fitted constants, from left to right."""
        values = self._tree.values[self._tree.constant_nodes].tolist()
        return dict(zip(self._constant_names, values, strict=True))

    def evaluate(self, X: ArrayLike | Mapping[str, ArrayLike]) -> Floats:
        """The formula's value for each row: NaN or infinity where it is undefined.

        A data frame or a dict is read by name, and needs only the columns that are used. An array
        holds all of `columns`, in order.
        """
        places = np.searchsorted(self._tree.used_columns, np.arange(len(self.columns)))
        inputs = read_inputs(self._named, X)
        values = numpy_values(self._tree.with_columns(places), inputs)
        for column in inputs.T:  # A protected operator, or x**0, would make a number of a blank.
            values[np.isnan(column)] = np.nan
        return values

    def export(self, format: str, **options: Any) -> str:
        """The formula as "text", "latex", "python", "r", "c", "excel" or SQL.

        SQL is for "sqlite", "postgresql", "mysql" or "duckdb"; "sql" is the standard language.
        The option `spellings` lists other texts for a level: `{"site": {"south": ["South"]}}`.
        Any other label gives no number, or with `allow_new_levels=True` what `evaluate` gives.
        "excel" takes `cells`, a dict from each column's name to its cell, such as "B2".
        """
        if format not in FORMATS:
            raise ValueError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")
        spellings, allows_new = options.pop("spellings", {}), options.pop("allow_new_levels", False)
        labels = read_labels(self._named, spellings or {}, allows_new=allows_new)
        module = import_module(f"fewterms._export.{WRITERS[format]}")
        return getattr(module, f"write_{format}")(self._named, labels, **options)

    def to_sympy(self) -> "sympy.Expr":
        """The formula in SymPy, with a `Symbol` for each variable and each free constant."""
        from fewterms._export.symbolic import to_sympy

        return to_sympy(self._named)

    def __str__(self) -> str:
        return self.export("text")

    def __repr__(self) -> str:
        return f"<Expression {self}>"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.export('latex')}$"

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Expression) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("An Expression cannot be changed.")

    def __reduce__(self) -> tuple[object, ...]:
        return self._of, (self._named,)

    @classmethod
    def _from_tree(
        cls,
        tree: Tree,
        columns: Encoding | Sequence[str],
        constant_names: Sequence[str] | None = None,
    ) -> "Expression":
        """A fitted formula. There is a name for each CONSTANT node; shared constants repeat one."""
        encoding = columns if isinstance(columns, Encoding) else _numeric(columns)
        if constant_names is None:
            taken = {column.name for column in encoding.columns}
            fresh = (name for name in map("c{}".format, itertools.count()) if name not in taken)
            constant_names = [next(fresh) for _ in tree.constant_nodes]
        own = Tree(tree.codes.copy(), tree.values.copy())
        return cls._of(NamedTree(own, encoding, tuple(constant_names), free=False))

    @classmethod
    def _of(cls, named: NamedTree) -> "Expression":
        expression = object.__new__(cls)
        object.__setattr__(expression, "_named", named)
        return expression

    def _with_tree(self, tree: Tree, constant_names: Sequence[str] | None = None) -> "Expression":
        return self._from_tree(tree, self._named.encoding, constant_names)

    @property
    def _tree(self) -> Tree:
        return self._named.tree

    @property
    def _constant_names(self) -> tuple[str, ...]:
        return self._named.constant_names

    @cached_property
    def _key(self) -> tuple[str, tuple[str, ...]]:
        return canonical_form(self._named), self.columns


def _numeric(names: Sequence[str]) -> Encoding:
    return Encoding(tuple(Column(str(name)) for name in names))


def _checked(variables: Iterable[str]) -> list[str]:
    names = list(variables)
    if isinstance(variables, str) or not all(isinstance(name, str) for name in names):
        raise TypeError('variables must be a list of names, such as ["x", "t"].')
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"More than one variable is named {name!r}.")
    return names
