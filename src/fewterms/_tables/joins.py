"""Files that were joined repeat their header, perhaps with the columns in another order."""

from itertools import pairwise
from typing import NamedTuple

from fewterms._tables.grid import Grid
from fewterms._tables.headings import Heading
from fewterms._tables.names import fold
from fewterms._tables.spelling import is_word
from fewterms._tables.table import name_rows

_COLUMNS_SEARCHED = 2


class LaterHeaders(NamedTuple):
    """Positions in the grid."""

    repeats: list[int]
    others: list[int]  # These rows have some of the names, and may as well be data.


def _rows_with_titles(grid: Grid, heading: Heading) -> list[int]:
    """The positions below the header where one of the first columns holds a column's name."""
    titled = [position for position, title in enumerate(heading.cells) if is_word(title)]
    names = {heading.cells[position].lower() for position in titled}
    return sorted(
        {
            row
            for position in titled[:_COLUMNS_SEARCHED]
            for row, cell in enumerate(grid.cells[heading.end :, position].tolist(), heading.end)
            if cell.lower() in names
        }
    )


def align_joined_parts(grid: Grid, heading: Heading) -> LaterHeaders:
    """Put each part's columns in the header's order, in place."""
    titles = list(map(fold, heading.cells))
    candidates = _rows_with_titles(grid, heading)
    found = {row: list(map(fold, grid.cells[row, : len(titles)].tolist())) for row in candidates}
    headers = [
        row
        for row, names in found.items()
        if names == titles or (sorted(names) == sorted(titles) and len(set(names)) == len(names))
    ]
    reordered = []
    for row, end in pairwise([*headers, len(grid.cells)]):
        if found[row] != titles:
            order = [found[row].index(title) for title in titles]
            for array in (grid.cells, grid.stored_as_number):
                if array is not None:
                    array[row:end, : len(order)] = array[row:end, order]
            reordered.append(row)
    if reordered:
        grid.notes.append(
            f"{name_rows(grid.rows[reordered])}: the header in another order, so the rows below "
            "are matched by name."
        )
    return LaterHeaders(headers, sorted(set(candidates) - set(headers)))
