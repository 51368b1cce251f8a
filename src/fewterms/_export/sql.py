"""An expression in standard SQL over the table's own column names, for a SELECT list."""

import itertools
import math
from collections.abc import Sequence
from typing import ClassVar

from fewterms._columns.encoding import Column
from fewterms._export.infix import Binding, Dialect, Labels, Piece
from fewterms._expression.named import Input, NamedTree
from fewterms._kernels.trees.operators import PROTECTION_THRESHOLD

_ERF_REACH = 6  # Past it, exp(-t^2) and erfc(x) are lost in the rounding of 1.
# With these two, both errors of `on_erf` are below 1e-20.
_ERF_STEP = 1 / 3
_ERF_CROSSOVER = 2.5


def write_sql(formula: NamedTree, labels: Labels) -> str:
    return Sql(formula, labels).write()


def quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, 2 * mark) + mark


class Sql(Dialect):
    """A piece that is too deep or too long moves into a one-row table, which reads the last."""

    times, over = " * ", " / "
    functions: ClassVar = {"LOG": "LN", "POW": "POWER"}
    name_mark = '"'
    # How a column is read. Without the cast, integer columns would be divided as integers.
    as_number = "CAST({0} AS DOUBLE PRECISION)"
    as_text = "CAST({0} AS VARCHAR)"  # It compares letter for letter.
    is_text = as_days = ""
    tries_numbers = False  # Whether `as_number` gives NULL for a word.
    double = "{}"  # A number that has no operand beside it to give it a type.
    # SQLite's parser holds 100 unfinished symbols, and its expressions are at most 1,000 high.
    deepest, longest = 8, 5000

    def __init__(self, formula: NamedTree, labels: Labels) -> None:
        self.formula, self._labels = formula, labels
        self._steps: dict[str, str] = {}
        taken = {source.column.name.lower() for source in formula.inputs.values()}
        self._names = (n for n in map("fewterms_{}".format, itertools.count()) if n not in taken)

    def write(self) -> str:
        result = self.formula.visit(self).text
        tables, source, earlier = [], "", ""
        for name, text in self._steps.items():
            # DISTINCT keeps the planner from pasting the steps back into one another.
            tables.append(f"{name} AS (SELECT DISTINCT {earlier}{text} AS {name}{source})")
            source, earlier = f" FROM {name}", f"{name}.*, "
        if tables:
            result = "(WITH " + ",\n".join(tables) + f"\nSELECT {result}{source})"
        checks = " AND ".join(map(self._is_known, self._labels))
        return f"CASE WHEN {checks} THEN {result} END" if checks else result

    def apply(self, operator: str, operands: Sequence[Piece]) -> Piece:
        first, *others = map(self._shortened, operands)
        piece = self.operate(operator, [first, *others])
        is_chained = piece.text.startswith(first.text + " ")  # As a + b is in a + b + c.
        depths = [first.depth + (not is_chained), *(other.depth + 1 for other in others)]
        return piece._replace(depth=max(depths))

    def operate(self, operator: str, operands: Sequence[Piece]) -> Piece:
        return super().apply(operator, operands)

    def _shortened(self, piece: Piece) -> Piece:
        if piece.depth < self.deepest and len(piece.text) <= self.longest:
            return piece
        self._steps[name := next(self._names)] = piece.text
        return Piece(name, extremes=piece.extremes)

    def string(self, text: str) -> str:
        return quoted(text, "'")

    def variable(self, source: Input) -> Piece:
        if origin := source.column.origin:
            name = quoted(source.column.name, self.name_mark)
            if not self.as_days:
                raise ValueError(
                    f"Standard SQL cannot count the days in {name}. Use your database's own format."
                )
            return Piece(self.as_days.format(name, self.string(origin[:10])))
        if source.level is None:
            return Piece(self.as_number.format(quoted(source.column.name, self.name_mark)))
        one, zero = (self.double.format(self.number(value).text) for value in (1.0, 0.0))
        matches = self._matches(source.column, [source.level])
        return Piece(f"CASE WHEN {matches} THEN {one} ELSE {zero} END")

    def _text(self, column: Column) -> str:
        text = self.as_text.format(quoted(column.name, self.name_mark))
        return f"TRIM({text})" if self._labels[column].may_trim else text

    def _matches(self, column: Column, wanted: Sequence[str]) -> str:
        levels, name = self._labels[column], quoted(column.name, self.name_mark)
        spelt = levels.texts.__getitem__ if self.tries_numbers else levels.all_texts
        texts = (text for level in wanted for text in spelt(level))
        texts = (text.strip(" ") if levels.may_trim else text for text in texts)
        matches = f"{self._text(column)} IN ({', '.join(map(self.string, dict.fromkeys(texts)))})"
        values = [self.number(levels.values[each]).text for each in wanted if each in levels.values]
        if values and self.tries_numbers:
            return f"({matches} OR {self.as_number.format(name)} IN ({', '.join(values)}))"
        return matches

    def _is_known(self, column: Column) -> str:
        levels, check = self._labels[column], self._matches(column, column.seen_levels)
        if levels.allows_new:
            check = f"({check} OR {self._text(column)} <> '')"
        if levels.needs_text and not self.is_text:
            raise ValueError(
                f"As numbers, two labels of {column.name!r} are the same, and standard SQL cannot "
                "check that the column is text. Use your database's own format."
            )
        is_text = self.is_text.format(quoted(column.name, self.name_mark))
        return f"{is_text} AND {check}" if levels.needs_text else check

    def magnitude(self, value: float) -> Piece:
        return Piece(repr(value))

    def call(self, name: str, *arguments: Piece) -> Piece:
        return super().call(name.upper(), *arguments)

    def comparison(self, left: Piece, sign: str, right: Piece) -> Piece:
        one, zero = (self.double.format(self.number(value).text) for value in (1.0, 0.0))
        holds = super().comparison(left, sign, right).text
        return Piece(f"CASE WHEN {holds} THEN {one} WHEN NOT {holds} THEN {zero} END")

    def on_max(self, left: Piece, right: Piece) -> Piece:
        return self._chosen("MAX", left, ">=", "<", right)

    def on_min(self, left: Piece, right: Piece) -> Piece:
        return self._chosen("MIN", left, "<=", ">", right)

    def _chosen(self, name: str, left: Piece, wins: str, loses: str, right: Piece) -> Piece:
        if name in self.functions:  # Other engines' GREATEST and LEAST pass over a NULL.
            return self.call(name, left, right)
        a, b = left.text, right.text
        return Piece(f"CASE WHEN {a} {wins} {b} THEN {a} WHEN {a} {loses} {b} THEN {b} END")

    def on_psqrt(self, piece: Piece) -> Piece:
        return self.operate("sqrt", [self.operate("abs", [piece])])

    def on_pdiv(self, left: Piece, right: Piece) -> Piece:
        return self._protected(right, self.on_div(left, right), 1.0)

    def on_plog(self, piece: Piece) -> Piece:
        return self._protected(piece, Piece(f"LN(ABS({piece.text}))"), 0.0)

    def _protected(self, argument: Piece, usual: Piece, otherwise: float) -> Piece:
        # In this order a NULL argument gives NULL.
        is_near_zero = f"ABS({argument.text}) <= {PROTECTION_THRESHOLD!r}"
        fixed = self.number(otherwise).text
        return Piece(f"CASE WHEN {is_near_zero} THEN {fixed} ELSE {usual.text} END")

    def on_erf(self, piece: Piece) -> Piece:
        """Databases lack it. This is the trapezoid rule, with step h, on an integral over t > 0:

        erf(x)  = 2/pi * integral of exp(-t^2) * sin(2xt)/t,             error erfc(pi/h - x)
        erfc(x) = 2x/pi * exp(-x^2) * integral of exp(-t^2)/(t^2 + x^2), error 2*exp(-2*pi*x/h)
        """
        x = self.operand(piece, Binding.ATOM)

        def number(value: float) -> str:
            return self.magnitude(value).text

        scale = 2 / math.pi * _ERF_STEP
        points = [k * _ERF_STEP for k in range(1, round(_ERF_REACH / _ERF_STEP) + 1)]
        weights = {t: scale * math.exp(-t * t) for t in points}
        waves = (f"{number(w / t)} * SIN({number(2 * t)} * {x})" for t, w in weights.items())
        poles = (f"{number(w)} / ({x} + {number(t * t)} / {x})" for t, w in weights.items())
        central = " + ".join([f"{number(scale)} * {x}", *waves])
        tail = " + ".join([f"{number(scale / 2)} / {x}", *poles])
        return Piece(
            f"CASE WHEN ABS({x}) < {number(_ERF_CROSSOVER)} THEN {central} "
            f"WHEN ABS({x}) < {number(float(_ERF_REACH))} "
            f"THEN SIGN({x}) - EXP(-{x} * {x}) * ({tail}) ELSE SIGN({x}) END"
        )
