"""The columns' titles, from a header of one row or of two."""

from dataclasses import dataclass, field, replace

import numpy as np

from fewterms._common.arrays import Ints
from fewterms._tables.grid import Grid
from fewterms._tables.spelling import is_number, is_word


@dataclass(frozen=True)
class Heading:
    cells: list[str]  # The header's first row as it is written, which joined files repeat.
    titles: list[str]  # One for each column of the table. Fields beyond them do not belong to it.
    shared: list[str]  # The title that spans a column and its neighbours, if there is one.
    units: list[str]
    end: int  # The position in the grid of the first row below it.
    second_row: list[str] = field(default_factory=list)


def read_heading(grid: Grid, header: int | None, numeric: Ints) -> Heading:
    if header is None:
        blanks = [""] * int(np.bincount(grid.fields).argmax())
        return Heading(blanks, blanks, blanks, blanks, end=0)
    cells = grid.cells[header, : grid.fields[header]].tolist()
    if _has_row_names(grid, header):
        cells = ["", *cells]
    positions = numeric[numeric < len(cells)].tolist()
    untitled = [position for position in positions if not cells[position]]
    heading = Heading(cells, cells, _spans(cells, untitled), [""] * len(cells), end=header + 1)
    if not untitled:
        return heading
    if header + 2 < len(grid.cells):
        below = grid.cells[header + 1, : len(cells)].tolist()
        if _is_second_row(heading, below, positions):
            return _with_second_row(heading, below)
    return _completed_from_above(heading, grid, untitled) if header else heading


def _has_row_names(grid: Grid, header: int) -> bool:
    """R writes a name before each row, and no title above these names."""
    below, width = grid.cells[header + 1 :], grid.fields[header]
    if not len(below) or (grid.fields[header + 1 :] != width + 1).any():
        return False
    first = below[:, 0].tolist()
    counts_rows = first == [str(number) for number in range(1, len(first) + 1)]
    # With commas, the extra field could as well be the second half of a number such as 2,5.
    could_be_split = grid.separator == "," and is_number(first[0]) and not counts_rows
    return len(set(first)) == len(first) and any(below[:, width]) and not could_be_split


def _spans(cells: list[str], untitled: list[int]) -> list[str]:
    """A merged cell has its text at the left, and blanks above the other columns that it spans."""
    shared = [""] * len(cells)
    for position in untitled:
        if position and (title := cells[position - 1] or shared[position - 1]):
            shared[position - 1] = shared[position] = title
    return shared


def _is_second_row(heading: Heading, below: list[str], numeric: list[int]) -> bool:
    """Whether the next row names columns that the first does not, rather than giving units."""
    counted, expected = [], 0
    for cell, top, title in zip(below, heading.cells, heading.shared, strict=True):
        expected = 1 if top else expected + 1
        counted.append(bool(title) and cell == str(expected))
    if any(is_number(below[position]) and not counted[position] for position in numeric):
        return False
    spanned = [position for position in numeric if heading.shared[position]]
    if spanned:
        others = len(spanned) < len(numeric)  # Without any, 1, 2, 3 may as well be data.
        return all(is_word(below[p]) or (counted[p] and others) for p in spanned)
    fills_gaps = all(is_word(below[p]) for p in numeric if not heading.cells[p])
    return fills_gaps and any(below[p] in ("", heading.cells[p]) for p in numeric)


def _with_second_row(heading: Heading, below: list[str]) -> Heading:
    """Below a title of its own, a column's second row is its unit."""
    titles, units = [], []
    for top, shared, lower in zip(heading.cells, heading.shared, below, strict=True):
        titles.append(f"{shared} {lower}" if shared else top or lower)
        units.append(lower.strip("()[]") if top and not shared and lower != top else "")
    return replace(heading, titles=titles, units=units, end=heading.end + 1, second_row=below)


def _completed_from_above(heading: Heading, grid: Grid, untitled: list[int]) -> Heading:
    """If the lower row was taken as the header, a column may have its name in the upper one."""
    header = heading.end - 1
    above = grid.cells[header - 1].tolist()
    if grid.rows[header - 1] + 1 < grid.rows[header] or sum(map(is_word, above)) < 2:
        return heading
    titles = list(heading.titles)
    for position in untitled:
        first = grid.cells[heading.end : heading.end + 3, position].tolist()
        is_index = position == 0 and first in (["0", "1", "2"], ["1", "2", "3"])
        if is_word(above[position]) and not is_index:
            titles[position] = above[position]
    unnamed = [position for position in untitled if not titles[position]]
    return replace(heading, titles=titles, shared=_spans(titles, unnamed))
