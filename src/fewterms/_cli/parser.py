"""argparse, with flags in sections and errors that are raised."""

import argparse
from typing import Any, NoReturn

REPEATED: dict[str, Any] = {"action": "append", "default": []}


class UsageError(Exception):
    """The command was not typed as it has to be."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        self.flags: list[str] = []
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**options, formatter_class=formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        if message.endswith("expected one argument"):
            message += " (write --flag=VALUE if the value starts with a minus)"
        raise UsageError(f"{message}. See '{self.prog} --help'.")

    def section(self, title: str) -> Any:
        """A function that adds a flag under this heading of the help."""
        group = self.add_argument_group(title)

        def add(flags: str, metavar: str | None, help: str, **options: Any) -> None:
            self.flags += flags.split()
            shape: dict[str, Any] = {"metavar": metavar} if metavar else {"action": "store_true"}
            group.add_argument(*flags.split(), help=help, **shape, **options)

        return add
