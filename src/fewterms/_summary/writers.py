"""An account as plain text. No character of a user's text acts on the terminal."""

import shutil
import textwrap
from collections.abc import Iterable

import numpy as np
import pandas as pd
from rich.cells import cell_len

from fewterms._expression.tokens import printable
from fewterms._summary.content import Account, Section, filled_columns

_INDENT = "  "
_ROUNDED = "The constants are rounded; --export text prints them in full."
_NARROWEST, _WIDEST = 40, 100


def as_text(account: Account, *, details: bool = False) -> str:
    """Sentences are wrapped. Formulas and tables are not, so that they can be copied."""
    right, equations = account.formula.right, (*account.other_formulas, account.formula)
    formulas = [printable(f"{each.left} = {each.right}") for each in equations]
    rounding = [_ROUNDED] if str(right) != account.record["formula"] else []
    first = _block(account.title, formulas, [*account.notes, *rounding])
    folded = [each for each in account.sections if each.is_detail and not details]
    text = sections_as_text(each for each in account.sections if details or not each.is_detail)
    titles = [each.title.lower() for each in folded if not each.page_only]
    more = [printable(f"--details adds: {', '.join(titles)}.")] if titles else []
    return "\n\n".join([first, text, *more])


def sections_as_text(sections: Iterable[Section]) -> str:
    blocks = []
    for section in sections:
        lines = [] if section.page_only or section.table is None else _table_lines(section.table)
        if lines or (section.sentences and not section.page_only):
            blocks.append(_block(section.title, lines, section.sentences))
    return "\n\n".join(blocks)


def _block(title: str, lines: list[str], sentences: Iterable[str]) -> str:
    screen = shutil.get_terminal_size((_WIDEST, 0)).columns
    wrapper = textwrap.TextWrapper(
        max(_NARROWEST, min(_WIDEST, screen)) - len(_INDENT),
        subsequent_indent=_INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )
    body = lines + [line for sentence in sentences for line in wrapper.wrap(printable(sentence))]
    return "\n".join([printable(title), *((_INDENT + line).rstrip() for line in body)])


def _table_lines(frame: pd.DataFrame) -> list[str]:
    columns = []
    for column in filled_columns(frame):
        cells = [column.title, *map(str, column.cells)]
        widths = np.array([*map(cell_len, cells)])  # A character may be two cells wide, or none.
        pairs = zip(cells, (" " * gap for gap in widths.max() - widths), strict=True)
        columns.append([gap + cell if column.is_numeric else cell + gap for cell, gap in pairs])
    return ["  ".join(row) for row in zip(*columns, strict=True)]
