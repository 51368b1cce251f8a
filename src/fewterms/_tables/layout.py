"""Where the table is in a grid: its header, its units, and the rows that are not data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from fewterms._common.arrays import Ints
from fewterms._tables.body import Body
from fewterms._tables.grid import Grid
from fewterms._tables.headings import Heading, read_heading
from fewterms._tables.joins import align_joined_parts
from fewterms._tables.names import fold, tidy
from fewterms._tables.spelling import is_number, is_quantity, is_word
from fewterms._tables.table import RawColumn, ReadOptions, RowsLeftOut, Table

HEADER_SEARCH_ROWS = 200
_SAMPLE_CELLS = 20_000
_SAMPLE_COLUMNS = 50
_ROWS_SEARCHED_IN_PAIRS = 20
_NO_NAME = re.compile(r"(Unnamed: \d+)?")


def find_table(grid: Grid, options: ReadOptions, expected: Collection[str]) -> Table:
    """Name the columns and keep the rows of data. The header is where the `expected` names are."""
    numeric = _numeric_columns(grid)
    header = _header(grid, options.header_row, expected, numeric)
    heading = read_heading(grid, header, numeric)
    later_headers = align_joined_parts(grid, heading)
    if later_headers.repeats:
        numeric = _numeric_columns(grid)
    body = Body(grid, heading, numeric, options)
    units = body.take_units() if header is not None else [""] * len(heading.titles)
    units = [unit or above for unit, above in zip(units, heading.units, strict=True)]
    kept = body.data_rows(later_headers)
    if not len(kept):
        raise ValueError("The table has a header but no rows of data.")
    left_out = body.left_out
    if header:
        left_out.insert(0, RowsLeftOut("above the header", tuple(grid.rows[:header].tolist())))
    notes = [*grid.notes, *body.notes]
    if header is None:
        notes.append("There is no header, so the columns are named 'column 1', 'column 2', ...")
    return Table(
        columns=_columns(grid, kept, heading, units, has_header=header is not None),
        rows=grid.rows[kept],
        options=options,
        rows_left_out=tuple(left_out),
        notes=tuple(notes),
        separator=grid.separator,
        not_data=tuple(body.not_data),
        padded=grid.padded,
    )


def distinct_names(titles: Sequence[str]) -> list[str]:
    """Names for columns whose titles may be missing or repeated."""
    titles = [tidy(title) for title in titles]
    counts = Counter(titles)
    taken = set(titles)
    names = []
    for number, title in enumerate(titles, start=1):
        name = title
        if not title or counts[title] > 1:
            name = f"{title} (column {number})" if title else f"column {number}"
            while name in taken:
                name += "'"
        names.append(name)
    return names


def _numeric_columns(grid: Grid) -> Ints:
    """The columns that hold mostly numbers, judged below any preamble."""
    height, width = grid.cells.shape
    count = min(height - height // 2, max(5, min(30, _SAMPLE_CELLS // width)))
    sample = grid.cells[np.linspace(height // 2, height - 1, count).astype(int), :_SAMPLE_CELLS]
    rows = [row for row in sample.tolist() if any(map(is_number, row))]  # Not repeated headers.
    balance = [sum(is_number(c) or -is_word(c) for c in cells) for cells in zip(*rows, strict=True)]
    return np.flatnonzero(np.array(balance) > 0)


def _header(grid: Grid, given: int | None, expected: Collection[str], numeric: Ints) -> int | None:
    if given is not None:
        if given and given not in grid.rows:
            raise ValueError(f"--header-row is {given}, but that row is empty or past the end.")
        return int(np.searchsorted(grid.rows, given)) if given else None
    head = grid.cells[:HEADER_SEARCH_ROWS]
    in_use = np.flatnonzero((head[len(head) // 2 :] != "").any(axis=0))
    rows = head[:, in_use[: _SAMPLE_CELLS // len(head)]].tolist()
    words = [sum(map(is_word, row)) for row in rows]
    has_values = [any(map(is_number, row)) for row in rows]
    named = _past_export_details(grid, _rows_with_names(grid, expected, numeric))
    candidates = named or range(_first_data_row(rows, words) + 1)
    most = max(words[row] for row in candidates)
    best = [row for row in candidates if words[row] == most]
    if not named:
        # Units lie directly below the names; export details end at an empty row.
        after_gap = [row for row in best if grid.rows[row] - 1 in grid.empty_rows]
        header = after_gap[-1] if after_gap else best[0]
        only_labels = has_values[header] and words[header] <= words[-1]
        return None if only_labels or not most else header
    # Of equals, the one nearest to the numbers; but a header may be repeated further down.
    numbers_start = next((row for row in range(best[0], len(rows)) if has_values[row]), 0)
    return max((row for row in best if row < numbers_start), default=best[0])


def _past_export_details(grid: Grid, named: list[int]) -> list[int]:
    """Export details may list the names too, but no row of data follows before the real header."""
    for index, (row, later) in enumerate(pairwise(named)):
        between, below = (
            [sum(map(is_quantity, cells)) for cells in grid.cells[rows, :_SAMPLE_COLUMNS].tolist()]
            for rows in (slice(row + 1, later), slice(later + 1, later + 10))
        )
        is_apart = grid.rows[later] > grid.rows[row] + 1
        if not is_apart or not below or max(between, default=0) >= np.median(below):
            return named[index:]
    return named[-1:]


def _rows_with_names(grid: Grid, expected: Collection[str], numeric: Ints) -> list[int]:
    """The rows near the top that hold the most of the expected names."""
    wanted = set(map(fold, expected))
    head = grid.cells[: max(10, min(HEADER_SEARCH_ROWS, 10 * _SAMPLE_CELLS // grid.cells.shape[1]))]
    found = [len(wanted.intersection(map(fold, row))) for row in head.tolist()]
    if max(found) < len(wanted):  # A name may be made of two rows.
        for row in range(min(len(head), _ROWS_SEARCHED_IN_PAIRS)):
            titles = read_heading(grid, row, numeric).titles
            found[row] = max(found[row], len(wanted.intersection(map(fold, titles))))
    most = max(found)
    return [row for row, count in enumerate(found) if count == most > 0]


def _first_data_row(rows: list[list[str]], words: list[int]) -> int:
    """The first row that is about as full as the last ones, with no more words than they have."""
    filled = [sum(map(bool, row)) for row in rows]
    lower = slice(len(rows) // 2, None)
    usual_filled, usual_words = np.median(filled[lower]), np.median(words[lower])
    return next(
        (
            row
            for row in range(len(rows))
            if filled[row] > 0.7 * usual_filled and words[row] <= usual_words
        ),
        len(rows) - 1,
    )


def _columns(
    grid: Grid, kept: Ints, heading: Heading, units: list[str], *, has_header: bool
) -> dict[str, RawColumn]:
    rows = slice(kept[0], kept[-1] + 1) if kept[-1] - kept[0] < len(kept) else kept
    columns, titles = {}, heading.titles
    for position, name in enumerate(distinct_names(titles)):
        cells = grid.cells[rows, position]
        if titles[position] or (cells != "").any():
            stored = (
                None if grid.stored_as_number is None else grid.stored_as_number[rows, position]
            )
            unnamed = has_header and _NO_NAME.fullmatch(titles[position]) is not None
            columns[name] = RawColumn(
                name, position, cells, stored, units[position], unnamed, heading.shared[position]
            )
    return columns
