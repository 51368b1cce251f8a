"""Columns and formulas in a saved model. They are checked whole before any kernel sees them."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from fewterms._columns.encoding import Column, Encoding
from fewterms._common.limits import MAX_COLUMNS, MAX_FORMULA_CHARACTERS
from fewterms._expression.tokens import is_plain_name
from fewterms._expression.tree import Node, Tree, check_tree
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, OPERATORS, VARIABLE
from fewterms._saving.kinds import (
    FINITE,
    TEXT,
    Codec,
    FileState,
    Integer,
    ListOf,
    refuse,
)

# A formula that can be written within the limit has no more nodes than this.
_MAX_NODES = MAX_FORMULA_CHARACTERS
# Levels and nodes repeat their column's name, so a small file could ask for gigabytes of text.
_MAX_CHARACTERS = 200_000_000
_MAX_CHARACTERS_OF_LEVELS = 20_000_000
_MAX_CHARACTERS_OF_FORMULA = 2_000_000


def _column(saved: dict[str, Any]) -> Column:
    try:
        is_whole = (
            not saved["origin"]
            or datetime.fromisoformat(saved["origin"]).strftime("%Y-%m-%dT00:00:00")
            == saved["origin"]
        )
    except ValueError:
        is_whole = False
    return Column(**saved) if is_whole else refuse("has an origin that is no date")


_COLUMN_LIST = ListOf(
    Codec(
        {"name": TEXT, "levels": ListOf(TEXT), "origin": TEXT},
        vars,
        _column,
    )
)
_CONSTANT = Codec({"constant": TEXT, "value": FINITE})
_VARIABLE = Codec({"input": Integer(below="inputs")})


class _Columns:
    """Reading them fixes the lengths "columns" and "inputs" for the rest of the file."""

    def write(self, value: Encoding) -> list[Any]:
        return _COLUMN_LIST.write(value.columns)

    def read(self, data: Any, context: FileState) -> Encoding:
        encoding = Encoding(_COLUMN_LIST.read(data, context))
        inputs = sum(len(column.indicated_levels) or 1 for column in encoding.columns)
        if not 0 < inputs <= MAX_COLUMNS:
            refuse(f"makes {inputs:,} inputs; a model has from 1 to {MAX_COLUMNS:,}")
        lengths = (len(column.name) * len(column.levels) for column in encoding.columns)
        _spell_out(lengths, _MAX_CHARACTERS_OF_LEVELS, context)
        for names in (encoding.names, [column.name for column in encoding.columns]):
            for name, count in Counter(names).most_common(1):
                if count > 1:
                    refuse(f"repeats the name {name[:60]!r}")
        context.encoding, context.input_names = encoding, encoding.names
        context.column_names = frozenset(column.name for column in encoding.columns)
        context.lengths.update(columns=len(encoding.columns), inputs=inputs)
        return encoding


class _ColumnName:
    def write(self, value: str) -> str:
        return value

    def read(self, data: Any, context: FileState) -> str:
        known = TEXT.read(data, context) in context.column_names
        return data if known else refuse("is not the name of a column")


class _SavedNode:
    """A node and its constant's name. Operators are saved by name: their codes may change."""

    def write(self, value: tuple[Node, str]) -> Any:
        (code, number), name = value
        if code >= VARIABLE:
            return {"input": code - VARIABLE}
        if code == CONSTANT:
            return {"constant": name, "value": number}
        return number if code == NUMBER else OPERATORS[code].name

    def read(self, data: Any, context: FileState) -> tuple[Node, str]:
        if isinstance(data, str):
            if data not in CODES:
                refuse(f"is the unknown operator {data[:60]!r}")
            return (CODES[data], 0.0), ""
        if not isinstance(data, dict):
            return (NUMBER, FINITE.read(data, context)), ""
        if "input" in data:
            return (VARIABLE + _VARIABLE.read(data, context)["input"], 0.0), ""
        constant = _CONSTANT.read(data, context)
        return (CONSTANT, constant["value"]), constant["constant"]


class _Formula:
    """A fitted formula over the model's inputs, as its nodes in postfix order."""

    def write(self, value: Expression) -> list[Any]:
        names = iter(value._constant_names)
        nodes = zip(value._tree.codes.tolist(), value._tree.values.tolist(), strict=True)
        return [
            _SavedNode().write((node, next(names) if node[0] == CONSTANT else "")) for node in nodes
        ]

    def read(self, data: Any, context: FileState) -> Expression:
        if not isinstance(data, list) or not 0 < len(data) <= _MAX_NODES:
            refuse(f"must be a list of 1 to {_MAX_NODES:,} nodes")
        nodes = ListOf(_SavedNode()).read(data, context)
        tree = Tree.of(node for node, _ in nodes)
        try:
            check_tree(tree, context.lengths["inputs"])
        except ValueError:
            refuse("has operators and arguments that do not add up to one formula")
        inputs = tree.codes[tree.codes >= VARIABLE] - VARIABLE
        lengths = (len(context.input_names[index]) for index in inputs.tolist())
        _spell_out(lengths, _MAX_CHARACTERS_OF_FORMULA, context)
        constants = [(name, value) for (code, value), name in nodes if code == CONSTANT]
        if not all(_is_constant_name(name) for name, _ in constants):
            refuse("has a constant whose name cannot be written in a formula")
        if len(set(constants)) > len(dict(constants)):
            refuse("gives one constant two values")
        return Expression._from_tree(tree, context.encoding, [name for name, _ in constants])


def _is_constant_name(name: str) -> bool:
    """A plain name, or one with a group's label, as in top[north]."""
    plain, bracket, label = name.partition("[")
    return is_plain_name(plain) and len(plain) <= 1000 and (not bracket or label.endswith("]"))


def _spell_out(lengths: Iterable[int], limit: int, context: FileState) -> None:
    characters = sum(lengths)
    context.characters += characters
    if characters > limit or context.characters > _MAX_CHARACTERS:
        refuse("would take absurdly many characters to spell out")


COLUMNS = _Columns()
COLUMN_NAME = _ColumnName()
FORMULA = _Formula()
