"""A file's rows as one array of text, before anything is known about their layout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewterms._common.arrays import Bools, Ints
from fewterms._common.limits import check_table_size

# Holds short strings in 16 bytes each, a quarter of what Python's own take.
TEXT = np.dtypes.StringDType()
Texts = NDArray[Any]
NumberedRow = tuple[int, Sequence[str]]

_CELLS_IN_A_BLOCK = 200_000
_MOST_PADDED_TEXTS = 10_000


@dataclass
class Grid:
    cells: Texts  # Stripped, without the empty rows, and padded to one width.
    rows: Ints
    fields: Ints  # How many cells each row had before padding.
    empty_rows: Ints
    separator: str | None = None
    stored_as_number: Bools | None = None
    padded: frozenset[str] = frozenset()  # Texts that had spaces around them, as they were written.
    hidden_rows: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def build_grid(numbered_rows: Iterable[NumberedRow], separator: str | None = None) -> Grid:
    """Collect rows in blocks, so that a table past the limits is refused on the way."""
    blocks: list[Texts] = []
    pending: list[Sequence[str]] = []
    rows: list[int] = []
    fields: list[int] = []
    empty: list[int] = []
    padded: set[str] = set()
    width = 0
    for number, row in numbered_rows:
        if not any(map(str.strip, row)):
            empty.append(number)
            check_table_size(len(empty), 1)
            continue
        rows.append(number)
        fields.append(len(row))
        pending.append(row)
        width = max(width, len(row))
        if len(pending) * width >= _CELLS_IN_A_BLOCK:
            check_table_size(len(rows), width)
            blocks.append(_block(pending, width, padded))
            pending = []
    if not rows:
        raise ValueError("The table is empty.")
    check_table_size(len(rows), width)
    blocks.append(_block(pending, width, padded))
    cells = _stack(blocks, len(rows), width)
    grid = Grid(cells, np.array(rows), np.array(fields), np.array(empty, np.int64), separator)
    grid.padded = frozenset(() if separator == " " else padded)
    return grid


def stripped(cells: Texts, padded: set[str]) -> Texts:
    """The cells without the spaces around them. Labels that had any are added to `padded`."""
    bare = np.strings.strip(cells)
    if len(padded) < _MOST_PADDED_TEXTS:
        padded.update(t for t in set(cells[bare != cells].tolist()) if any(map(str.isalpha, t)))
    return bare


def _block(rows: list[Sequence[str]], width: int, padded: set[str]) -> Texts:
    full = [[*row, *[""] * (width - len(row))] for row in rows]
    return stripped(np.array(full, dtype=TEXT).reshape(len(rows), width), padded)


def _stack(blocks: list[Texts], height: int, width: int) -> Texts:
    """Empties the list as it goes, so that a large table is never held twice."""
    cells = np.zeros((height, width), dtype=TEXT)
    while blocks:
        block = blocks.pop()
        cells[height - len(block) : height, : block.shape[1]] = block
        height -= len(block)
    return cells
