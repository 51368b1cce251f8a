"""argparse, with flags in sections and errors that are raised."""

import argparse
from collections.abc import Collection
from functools import partial
from typing import Any, NoReturn

REPEATED: dict[str, Any] = {"action": "append", "default": []}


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
