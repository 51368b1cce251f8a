"""Checking the values of settings, with errors that know which settings they name."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from string import Formatter
from typing import Any


class SettingError(ValueError):
    """In `template`, {name} is a setting, and {}, {!r} or {:,} takes the next of `values`.

    A user's text goes in `values`, where braces mean nothing:
    `SettingError("{always_include} names {!r}, which is no column.", name)`.
    """

    def __init__(self, template: str, *values: object) -> None:
        formatter, unused = Formatter(), iter(values)
        self._pieces: list[tuple[str, str]] = []  # Some text, and the setting that follows it.
        for text, setting, spec, conversion in formatter.parse(template):
            if setting == "":
                text += format(formatter.convert_field(next(unused), conversion), spec or "")
            self._pieces.append((text, setting or ""))
        super().__init__(self.renamed({}))

    def renamed(self, names: Mapping[str, str]) -> str:
        """The message with other names for its settings, such as their flags."""
        return "".join(text + names.get(setting, setting) for text, setting in self._pieces)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ("{}", str(self)), self.__dict__


def must_be(name: str, what: str, value: object) -> SettingError:
    return SettingError("{" + name + "} must be {}, not {!r}.", what, value)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise must_be(name, f"one of {', '.join(map(repr, choices))}", value)


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"from {least:,} to {most:,}" if most < math.inf else f"of at least {least:,}"
        raise must_be(name, f"a whole number {span}", value)


def check_number(name: str, value: object, *, above: float, most: float = math.inf) -> None:
    if not isinstance(value, Real) or not above < float(value) <= most:
        limit = f" and at most {most:,}" if most < math.inf else ""
        raise must_be(name, f"a number above {above}{limit}", value)


def check_level(level: float) -> None:
    check_number("level", level, above=0, most=0.999999)
