"""An account as plain text. No character of a user's text acts on the terminal."""

import io
import shutil
import sys
import textwrap
from collections.abc import Iterable

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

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
    columns = filled_columns(frame)
    heads = (Column(Text(c.title), justify="right" if c.is_numeric else "left") for c in columns)
    table = Table(*heads, box=None, pad_edge=False)
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*(Text(str(cell)) for cell in row))  # Rich would read a str as markup.
    text = io.StringIO()
    Console(file=text, width=sys.maxsize, force_terminal=False, force_jupyter=False).print(table)
    return text.getvalue().splitlines()
