"""Splitting a formula's text into tokens, and writing a column's name as one token."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""
      (?P<number>   (?:[0-9]+\.?[0-9]*|\.[0-9]+) (?:[eE][-+]?[0-9]+)? )
    | (?P<function> {_NAME} ) \s* \(
    | (?P<name>     {_NAME} )
    | ` (?P<quoted> (?:[^`\\]|\\.)* ) `
    | (?P<symbol>   \*\*|[<>]=?|[-+*/^(),−×·÷≤≥] )
    | (?P<other>    \S )
    """,
    re.VERBOSE | re.DOTALL,
)
# For signs that are pasted from a paper.
_AS_TYPED = {"−": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">="}
_ESCAPE = re.compile(r"\\(?:u([0-9a-f]{4})|U(000[0-9a-f]{5}|0010[0-9a-f]{4})|([`\\]))")


class Token(NamedTuple):
    """`kind` is number, function (with its bracket), name, quoted, symbol, other or end."""

    kind: str
    text: str
    position: int


def tokenize(formula: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(formula):
        kind = str(match.lastgroup)
        text = _ESCAPE.sub(_unescape, match[kind]) if kind == "quoted" else match[kind]
        yield Token(kind, _AS_TYPED.get(text, text) if kind == "symbol" else text, match.start())
    yield Token("end", "", len(formula))


def is_plain_name(name: str) -> bool:
    """Whether the parser reads this, unquoted, as one name."""
    return re.fullmatch(_NAME, name) is not None


def quote(name: str) -> str:
    """The name as it is if Python would read it so too, and otherwise between backticks."""
    is_python = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    if is_python and is_plain_name(name) and not keyword.iskeyword(name):
        return name
    return "`" + printable(re.sub(r"[`\\]", r"\\\g<0>", name)) + "`"


def quote_columns(formula: str, columns: Iterable[str]) -> str:
    """The formula with backticks around each column's name that needs them and lacks them."""
    wordy = (name for name in columns if name in formula and any(map(str.isalpha, name)))
    names = sorted((name for name in wordy if not is_plain_name(name)), key=len, reverse=True)
    if not names:
        return formula
    bare = "|".join(map(re.escape, names))
    pattern = rf"`(?:[^`\\]|\\.)*`|(?<![\w.])({bare})(?![\w.])"
    return re.sub(pattern, lambda match: quote(match[1]) if match[1] else match[0], formula)


def printable(text: str) -> str:
    """The text with line breaks and other control characters written as escapes."""
    return "".join(c if c.isprintable() else _escape(ord(c)) for c in text)


def _escape(point: int) -> str:
    return f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"


def _unescape(match: re.Match[str]) -> str:
    return match[3] or chr(int(match[1] or match[2], 16))
