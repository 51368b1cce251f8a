"""The flags for a formula of the user's own, and for the answers that a formula gives."""

import math
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from fewterms._cli import values
from fewterms._cli.parser import REPEATED, Parser

_DIRECTIONS = {"+": 1, "1": 1, "+1": 1, "-": -1, "-1": -1, "0": 0}


def add_own_formula(parser: Parser) -> None:
    add = parser.section("your own formula (each flag can be repeated)")
    add(
        "--formula",
        "FORMULA",
        'fit this, with no search: "a*x/(b+x)" or "logistic4(dose)"',
        action="append",
    )
    add("--bounds", "NAME=LOW:HIGH", "limits, such as k=0: or top=100", type=_bound, action=_Named)
    add("--start", "NAME=VALUE", "a starting value", type=_start, action=_Named)
    add(
        "--function",
        "DEFINITION",
        'such as "sat(x,k) = x/(k+x)"',
        action="append",
        dest="functions",
    )
    add = parser.section("answers")
    add_derive(add)
    add_choose(add)


def add_partly_known(parser: Parser) -> None:
    add = parser.section("what you know of the formula")
    add("--by", "COLUMN", "one form for all its groups, with constants that may differ")
    add("--template", "FORMULA", 'with unknown functions to find: "f(T)*s/(s + g(i))"')
    add(
        "--monotonic",
        "COLUMN=SIGN",
        "it only rises with a column (dose=+), or only falls (age=-); repeatable",
        type=_direction,
        action=_Named,
        dest="monotonic_cst",
    )
    add("--target-range", "LOW:HIGH", "it stays within these, such as 0:100 or 0:", type=_range)
    add("--units", None, "use the units in the header, such as 'speed (m/s)'")
    add(
        "--unit",
        "COLUMN=UNIT",
        "a column's unit, if the header lacks it; repeatable",
        type=_unit,
        action=_Named,
        dest="column_units",
    )
    add("--target-units", "UNIT", "the target's unit, if the header lacks it")


def add_derive(add: Any) -> None:
    add("--derive", "FORMULA", 'a quantity with its interval, as "half_life=log(2)/k"', **REPEATED)
    add(
        "--level",
        "LEVEL",
        "of the constants' intervals (default: 0.9)",
        type=values.share,
        default=0.9,
    )


def add_choose(add: Any) -> None:
    add(
        "--choose",
        "N",
        "use this row of the candidates; the best is 0",
        type=values.whole_number(0),
    )


def add_inversion(parser: Parser) -> None:
    add = parser.section("reading the curve backward")
    add("--invert", None, "from each row's signal, find the value of the formula's column")
    add("--signal", "COLUMN", "where the signals are (default: the column named as the target)")
    add(
        "--solve-for",
        "COLUMN",
        "the column to find (default: the one that the table lacks)",
        dest="column",
    )
    add("--within", "LOW:HIGH", "where to look (default: the training range)", type=_span)


class _Named(Action):
    """Gathers NAME=... into a dict."""

    def __call__(
        self, parser: ArgumentParser, found: Namespace, pair: Any, flag: Any = None
    ) -> None:
        given, (name, value) = vars(found)[self.dest] or {}, pair
        if name in given:
            parser.error(f"{flag} names {name!r} twice")
        setattr(found, self.dest, given | {name: value})


def _bound(text: str) -> tuple[str, tuple[float | None, ...]]:
    name, _, ends = text.partition("=")
    lower, colon, upper = ends.partition(":")
    if not name.strip() or not ends.strip():
        raise ArgumentTypeError(f"{text!r} is not like k=0:10, k=0: or k=5")
    pair = (lower, upper if colon else lower)
    return name.strip(), tuple(_number(end) if end.strip() else None for end in pair)


def _start(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    if not name.strip() or not value.strip():
        raise ArgumentTypeError(f"{text!r} is not like k=0.1")
    return name.strip(), _number(value)


def _direction(text: str) -> tuple[str, int]:
    name, _, sign = (part.strip() for part in text.rpartition("="))
    if not name or sign not in _DIRECTIONS:
        raise ArgumentTypeError(f"{text!r} is not like dose=+ or age=-")
    return name, _DIRECTIONS[sign]


def _unit(text: str) -> tuple[str, str]:
    name, _, unit = (part.strip() for part in text.rpartition("="))
    if not name or not unit:
        raise ArgumentTypeError(f"{text!r} is not like speed=m/s")
    return name, unit


def _range(text: str) -> tuple[float | None, ...]:
    low, colon, high = text.partition(":")
    ends = tuple(values.number(end) if end.strip() else None for end in (low, high))
    if not colon or any(end != end for end in ends):
        raise ArgumentTypeError(f"{text!r} is not like 0:100, 0: or :100")
    return ends


def _span(text: str) -> tuple[float, float]:
    low, colon, high = text.partition(":")
    if not colon:
        raise ArgumentTypeError(f"{text!r} is not like 0:50")
    return _number(low), _number(high)


def _number(text: str) -> float:
    if math.isnan(number := values.number(text)):
        raise ArgumentTypeError(f"{text!r} is not a number; give the flag once for each constant")
    return number
