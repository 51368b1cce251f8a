"""argparse, with flags in sections and errors that are raised; and the types of flags' values."""

import argparse
import math
import re
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NoReturn

REPEATED: dict[str, Any] = {"action": "append", "default": []}

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_OPERATOR_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "^": "pow", "**": "pow"}
_DECIMAL_NAMES = {"point": ".", ".": ".", "comma": ",", ",": ","}


class UsageError(Exception):
    """The command was not typed as it has to be."""


class Parser(argparse.ArgumentParser):
    """The flags in `common` lead the help, whichever section they are added to."""

    def __init__(self, common: Collection[str] = (), **options: Any) -> None:
        self.flags: dict[str, str] = {}  # By the name of the setting or argument.
        formatter = partial(argparse.RawDescriptionHelpFormatter, max_help_position=30)
        super().__init__(**options, formatter_class=formatter, allow_abbrev=False, add_help=False)
        self._common = common
        self._first = self.add_argument_group("common flags" if common else "options")
        self._first.add_argument("-h", "--help", action="help", help="show this help")

    def error(self, message: str) -> NoReturn:
        if message.endswith("expected one argument"):
            message += " (write --flag=VALUE if the value starts with a minus)"
        raise UsageError(f"{message}. See '{self.prog} --help'.")

    def section(self, title: str) -> Any:
        """A function that adds a flag under this heading of the help."""
        group = self.add_argument_group(title)

        def add(flags: str, metavar: str | None, help: str, **options: Any) -> None:
            shape: dict[str, Any] = {"metavar": metavar} if metavar else {"action": "store_true"}
            home = self._first if flags.split()[0] in self._common else group
            action = home.add_argument(*flags.split(), help=help, **shape, **options)
            self.flags[action.dest] = action.option_strings[0]

        return add


def whole_number(lowest: int, highest: int = 2**31 - 1) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,10}", text) or not lowest <= int(text) <= highest:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest:,}")
        return int(text)

    return convert


def jobs(text: str) -> int:
    return -1 if text in ("-1", "all") else whole_number(1, 4096)(text)


def share(text: str) -> float:
    value = number(text[:-1]) / 100 if text.endswith("%") else number(text)
    if not 0 < value < 1:
        raise ArgumentTypeError(f"{text!r} is not a share such as 0.9 or 90%")
    return value


def seconds(text: str) -> float:
    digits = text.rstrip("sminh")
    duration = number(digits) * _SECONDS_IN.get(text[len(digits) :], math.nan)
    if not 0 < duration < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a time such as 30, 30s or 5m")
    return duration


def times(text: str) -> list[float]:
    listed = [number(part) for part in text.split(",")]
    if not all(0 <= time < math.inf for time in listed):
        raise ArgumentTypeError(f"{text!r} is not a list of times such as 12,24,60")
    return listed


def row_ranges(text: str) -> list[range]:
    spans = []
    for part in text.replace(" ", "").split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:[-–:]([0-9]{0,9}))?", part)
        if match:
            first, last = match[1], match[1] if match[2] is None else match[2]
            spans.append(range(int(first), int(last) + 1 if last else sys.maxsize))
        if not match or not spans[-1]:
            raise ArgumentTypeError(f"{part!r} is not a row or a range, such as 7, 2-20 or 25-")
    return spans


def separator(text: str) -> str:
    character = _SEPARATOR_NAMES.get(text, text)
    if len(character) != 1 or character in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one character, nor tab or space")
    return character


def decimal_mark(text: str) -> str:
    if text not in _DECIMAL_NAMES:
        raise ArgumentTypeError(f"{text!r} is neither point nor comma")
    return _DECIMAL_NAMES[text]


def operators(text: str) -> list[str]:
    return [_OPERATOR_SIGNS.get(name, name) for name in text.replace(",", " ").split()]


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
