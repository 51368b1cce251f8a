"""Recognising a categorical column's level in another language."""

import re
from collections.abc import Mapping

from fewterms._columns.encoding import Encoding
from fewterms._expression.named import Input, Spellings

_BOOLEANS = {"True": ["true", "TRUE", "1", "1.0"], "False": ["false", "FALSE", "0", "0.0"]}


def spellings(source: Input) -> list[str]:
    """What a cell at this level may give when it is turned into text."""
    level = str(source.level)
    typed = [f"{level}.0"] if re.fullmatch(r"-?[0-9]+", level) else _BOOLEANS.get(level, [])
    others = (other for other in typed if other not in source.column.levels)
    return list(dict.fromkeys([level, *source.spellings, *others]))


def level_number(source: Input) -> float | None:
    """The level's value, if all levels are numbers: as text, 0.5 may come out as 0.50 or 0,5."""
    try:
        values = {level: float(level) for level in source.column.seen_levels}
    except ValueError:
        return None
    are_plain = all(
        abs(value) < 2**53 and repr(value).removesuffix(".0") == level
        for level, value in values.items()
    )
    return values[str(source.level)] if are_plain else None


def check_spellings(given: Spellings, encoding: Encoding) -> None:
    """Columns and levels that the formula does not know are of no concern to it."""
    if not isinstance(given, Mapping) or not all(map(_lists_texts, given.values())):
        raise TypeError('spellings must be like {"site": {"south": ("South", "SOUTH")}}.')
    for column in encoding.columns:
        meanings = {level: level for level in column.levels}
        for level in column.levels:
            for other in given.get(column.name, {}).get(level, ()):
                if meanings.setdefault(other, level) != level:
                    raise ValueError(
                        f"In {column.name!r}, {other!r} cannot stand for both "
                        f"{meanings[other]!r} and {level!r}."
                    )


def _lists_texts(levels: object) -> bool:
    return isinstance(levels, Mapping) and all(
        isinstance(others, list | tuple | set) and all(isinstance(text, str) for text in others)
        for others in levels.values()
    )
