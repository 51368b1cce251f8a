"""Plain text for the terminal. No character of a user's text acts on it."""

import sys
from collections.abc import Mapping
from typing import Any

from fewterms._expression.tokens import printable
from fewterms._summary.as_json import as_json


def warn(message: str) -> None:
    print(f"fewterms: {printable(message)}", file=sys.stderr)


def print_json(record: Mapping[str, Any]) -> None:
    print(as_json(record), flush=True)


def print_data(text: str) -> None:
    """Print code or a table: as UTF-8 to a file or a pipe, and harmlessly to a terminal."""
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        print("\n".join(map(printable, text.rstrip("\n").split("\n"))))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def match_data_encoding() -> None:
    """Call this before text that `print_data` will follow, so that a file has one encoding."""
    if not sys.stdout.isatty() and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
