"""Plain text for the terminal. No character of a user's text acts on it."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

from fewterms._expression.tokens import printable

if TYPE_CHECKING:
    import pandas as pd

_INDENT = "  "
_WIDEST = 100


class Section(NamedTuple):
    """`lines` are printed as they are, so that they can be copied; `notes` are wrapped."""

    title: str
    notes: Sequence[str] = ()
    table: "pd.DataFrame | None" = None
    lines: Sequence[str] = ()


def warn(message: str) -> None:
    print(f"fewterms: {printable(message)}", file=sys.stderr)


def print_sections(sections: Iterable[Section]) -> None:
    blocks = [_block(s) for s in sections if s.notes or s.lines or s.table is not None]
    print("\n\n".join(blocks), flush=True)


def print_json(record: Mapping[str, Any]) -> None:
    print(json.dumps(_plain(record), indent=2, allow_nan=False), flush=True)


def print_lines(text: str) -> None:
    print("\n".join(map(printable, text.rstrip("\n").split("\n"))))


def print_data(text: str) -> None:
    """Print code or a table: as UTF-8 to a file or a pipe, and harmlessly to a terminal."""
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        print_lines(text)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def match_data_encoding() -> None:
    """Call this before text that `print_data` will follow, so that a file has one encoding."""
    if not sys.stdout.isatty() and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float, digits: int = 4) -> str:
    """To so many significant digits, but 32000 rather than 3.2e+04."""
    return f"{value:.0f}" if 10**digits - 1 <= abs(value) < 1e10 else f"{value:.{digits}g}"


def _block(section: Section) -> str:
    width = max(40, min(_WIDEST, shutil.get_terminal_size((_WIDEST, 0)).columns)) - len(_INDENT)
    body = list(map(printable, section.lines))
    if section.table is not None:
        body += _table_lines(section.table)
    for note in map(printable, section.notes):
        body += textwrap.wrap(
            note, width, subsequent_indent=_INDENT, break_long_words=False, break_on_hyphens=False
        )
    return "\n".join([printable(section.title), *((_INDENT + line).rstrip() for line in body)])


def _table_lines(table: "pd.DataFrame") -> list[str]:
    from rich.cells import cell_len

    columns = []
    for title, values in table.items():
        cells = [printable(str(title)), *map(_cell, values)]
        width = max(map(cell_len, cells))
        pads = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = (pads, cells) if values.dtype.kind in "fiu" else (cells, pads)
        columns.append(list(map(str.__add__, *pairs)))
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return figure(float(value))
    return printable(str(value))


def _plain(value: Any) -> Any:
    """What JSON can hold. It has no NaN and no infinity, so these become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
