"""Where the table is in a grid: the largest block of rows of one shape, under its header.

A row's shape is its number of fields, and which of them are words. Whatever stands above that
block's header, or below the block, is a preamble, a log or another table.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from fewterms._common.arrays import Bools, Ints
from fewterms._tables.names import fold, tidy
from fewterms._tables.spelling import is_date, is_number, is_quantity, is_word
from fewterms._tables.table import (
    BROKEN,
    NOT_NAMED,
    SECOND_TABLE,
    TEXT,
    Grid,
    RawColumn,
    ReadOptions,
    RowsLeftOut,
    Table,
    name_rows,
)

HEADER_SEARCH_ROWS = 200
_SAMPLE_CELLS = 20_000
_SAMPLE_COLUMNS = 30
_ROWS_SEARCHED_IN_PAIRS = 20
_FEWEST_ROWS = 3  # Of a block that is more than export details.
_MOST_UNIT_ROWS = 3
_NO_NAME = re.compile(r"(Unnamed: \d+|rownames)?")
_RULE = re.compile(r"[-=_:+| ]*[-=_]{3}[-=_:+| ]*")
_HEADER = "the header"
# These rows give no values, though the user may count them as rows of the table.
_NOT_DATA = (SECOND_TABLE, "below the table", "other headings", "a note", *BROKEN)


@dataclass(frozen=True)
class Heading:
    cells: list[str]  # The header's first row as it is written, which joined files repeat.
    titles: list[str]  # One for each column of the table. Fields beyond them do not belong to it.
    shared: list[str]  # The title that spans a column and its neighbours, if there is one.
    units: list[str]
    rows: range  # Its positions in the grid. Without a header, it is empty and ends at the data.


def find_table(grid: Grid, options: ReadOptions, expected: Collection[str]) -> Table:
    """Name the columns and keep the rows of data. The header is where the `expected` names are."""
    header, block = _largest_block(grid, options.header_row, expected)
    numeric = _numeric_columns(grid, block)
    if header is None:
        first = block[0] if len(block) and options.rows is None else 0
        blanks = [""] * int(np.bincount(grid.fields[block], minlength=1).argmax() or 1)
        heading = Heading(blanks, blanks, blanks, blanks, range(first, first))
        grid.notes.append("There is no header: the columns are named 'column 1', 'column 2', ...")
    else:
        heading = _read_heading(grid, header, numeric)
    body = _Body(grid, heading, numeric, options)
    reasons = body.reasons()
    shown = _NOT_DATA if options.keep_every_row else ()
    kept = np.flatnonzero((reasons == "") | np.isin(reasons, np.array(shown, TEXT)))
    if not len(kept):
        raise ValueError("The table has a header but no rows of data.")
    rows, empty = grid.rows[kept], grid.empty_rows
    numbers = {why: grid.rows[reasons == why] for why in dict.fromkeys(reasons[reasons != ""])}
    numbers |= {_HEADER: empty[:0], "empty": empty[(empty > rows[0]) & (empty < rows[-1])]}
    others = [RowsLeftOut(why, tuple(each.tolist())) for why, each in numbers.items() if len(each)]
    if len(hidden := rows[np.isin(rows, grid.hidden_rows)]):
        grid.notes.append(
            f"{name_rows(hidden)}: hidden in the sheet, but read. --rows names the rows to use."
        )
    return Table(
        columns=_columns(grid, kept, body.heading),
        rows=rows,
        options=options,
        rows_left_out=tuple(each for each in others if each.reason not in shown),
        notes=tuple(grid.notes),
        separator=grid.separator,
        not_data=tuple(each for each in others if each.reason in shown),
    )


def distinct_names(titles: Sequence[str]) -> list[str]:
    """Names for columns whose titles may be missing or repeated."""
    titles = [tidy(title) for title in titles]
    counts = Counter(titles)
    names = []
    for number, title in enumerate(titles, start=1):
        name = title
        if not title or counts[title] > 1:
            name = f"{title} (column {number})" if title else f"column {number}"
            while name in counts:
                name += "'"
        names.append(name)
    return names


def _is_label(cell: str) -> bool:
    """`2 kg` is a value, though in a header `1000 t` may be a unit."""
    return is_word(cell) and not is_quantity(cell)


def _largest_block(
    grid: Grid, given: int | None, expected: Collection[str]
) -> tuple[int | None, Ints]:
    """The positions of the header, if there is one, and of the first rows of data below it."""
    if given and given not in grid.rows:
        raise ValueError(f"--header-row is {given}, but that row is empty or past the end.")
    top = int(np.searchsorted(grid.rows, given or 0))
    near = slice(top, top + 2 * HEADER_SEARCH_ROWS)
    cells, fields, numbers = grid.cells[near], grid.fields[near], grid.rows[near]
    sample = cells[:, np.argsort((cells == "").sum(axis=0), kind="stable")[:_SAMPLE_COLUMNS]]
    words = np.vectorize(_is_label, [bool])(sample)
    values = np.vectorize(lambda cell: is_quantity(cell) or is_date(cell), [bool])(sample)
    # A workbook pads its rows, so they are also measured to their last cell that holds anything.
    reach = cells.shape[1] - (cells != "")[:, ::-1].argmax(axis=1)
    shapes = np.unique(np.column_stack([reach, words]), axis=0, return_inverse=True)[1].ravel()
    sizes = np.bincount(shapes, values.sum(axis=1) + (reach > 1))  # A line of text counts as 0.
    usual = np.flatnonzero(shapes == sizes.argmax())
    width, has_values = reach[usual[0]], values.any(axis=1)
    misplaced = words[:, values[usual].any(axis=0)].any(axis=1)  # A word where values belong.
    fits = (fields == fields[usual[0]]) & (reach >= min(width, 2)) & ~misplaced
    after_gap = np.isin(numbers - 1, grid.empty_rows)
    named = [0] if given else _rows_with_names(grid, expected, np.flatnonzero(fits))
    if named:
        heads = [row for row in named if misplaced[row]]
    else:
        is_wide = reach >= max(width - 1, min(width, 2))
        may_head = misplaced & is_wide & np.append(True, ~has_values[1:])
        if grid.separator == " ":  # Here any sentence has fields, and so has `User: Kim`.
            may_head &= (reach <= width) & ~np.strings.endswith(cells[:, 0], ":")
        for at, name in enumerate(distinct_names([""] * cells.shape[1])):
            may_head &= name not in expected or cells[:, at] == ""
        heads = np.flatnonzero(may_head[: min(usual[-1], HEADER_SEARCH_ROWS)]).tolist()
    if given == 0 or not (named or heads or not has_values[usual].any()):
        return None, np.flatnonzero(fits)
    # Above columns of labels, a header has the shape of the data.
    heads = heads or [max(named or range(len(cells)), key=lambda row: words[row].sum())]
    ends = {*heads, *np.flatnonzero(after_gap & ~has_values).tolist()}

    def block(head: int) -> list[int]:
        """New headings that follow data with no gap are a fault in the table, and not its end."""
        rows: list[int] = []
        for row in range(head + 1, len(cells)):
            if row in ends and rows and (after_gap[row] or fits[rows].sum() < _FEWEST_ROWS):
                break
            if has_values[row] and row not in ends:
                rows.append(row)
        return rows

    def merit(head: int) -> tuple[int, ...]:
        """Above one block, take the last lines that adjoin. Of those, units lie below the names."""
        rows, run = block(head), numbers[head] - heads.index(head)
        size = fits[rows].sum(), len(rows), -min(rows, default=0)
        return *size, run, words[head].sum(), head if named else -head

    best = sorted(map(fold, cells[max(heads, key=merit)]))
    header = next(head for head in heads if sorted(map(fold, cells[head])) == best)  # If repeated.
    if (other := heads[0]) != header and fits[other:header].sum() >= _FEWEST_ROWS:
        grid.notes.append(
            f"The table under row {numbers[header]} was read, as it is the larger. --header-row "
            f"{numbers[other]} reads the one above it."
        )
    return top + header, top + np.array(block(header), np.int64)


def _numeric_columns(grid: Grid, block: Ints) -> Ints:
    """The columns in which these rows hold mostly numbers."""
    count = max(5, min(30, _SAMPLE_CELLS // grid.cells.shape[1]))
    rows = grid.cells[block[:: len(block) // count or 1], :_SAMPLE_CELLS].tolist()
    balance = [sum(is_number(c) or -is_word(c) for c in cells) for cells in zip(*rows, strict=True)]
    return np.flatnonzero(np.array(balance) > 0)


def _rows_with_names(grid: Grid, expected: Collection[str], data: Ints) -> list[int]:
    """The rows near the top that hold the most of the expected names."""
    wanted = set(map(fold, expected))
    head = grid.cells[: max(10, min(HEADER_SEARCH_ROWS, 10 * _SAMPLE_CELLS // grid.cells.shape[1]))]
    found = [len(wanted.intersection(map(fold, row))) for row in head.tolist()]
    if max(found) < len(wanted):  # A name may be made of two rows.
        numeric = _numeric_columns(grid, data)
        for row in range(min(len(head), _ROWS_SEARCHED_IN_PAIRS)):
            titles = _read_heading(grid, row, numeric).titles
            found[row] = max(found[row], len(wanted.intersection(map(fold, titles))))
    return [row for row, count in enumerate(found) if count == max(found) > 0]


def _read_heading(grid: Grid, header: int, numeric: Ints) -> Heading:
    """The columns' titles, from a header of one row or of two."""
    cells = [""] * _has_row_names(grid, header) + grid.cells[header, : grid.fields[header]].tolist()
    positions = numeric[numeric < len(cells)].tolist()
    untitled = [position for position in positions if not cells[position]]
    shared = _spans(cells, untitled)
    heading = Heading(cells, cells, shared, [""] * len(cells), range(header, header + 1))
    if untitled and header + 2 < len(grid.cells):
        below = grid.cells[header + 1, : len(cells)].tolist()
        if _is_second_row(heading, below, positions):
            titles, units = [], []
            for top, span, lower in zip(cells, shared, below, strict=True):
                titles.append(f"{span} {lower}" if span else top or lower)
                units.append(_bare_unit(lower) if top and not span and lower != top else "")
            return replace(heading, titles=titles, units=units, rows=range(header, header + 2))
    # If the lower row was taken as the header, a column may have its name in the upper one.
    above, titles = grid.cells[header - 1].tolist(), list(cells)
    if grid.rows[header - 1] + 1 == grid.rows[header] and sum(map(is_word, above)) > 1:
        for position in untitled:
            first = grid.cells[header + 1 : header + 4, position].tolist()
            is_index = position == 0 and first in (["0", "1", "2"], ["1", "2", "3"])
            titles[position] = above[position] * (is_word(above[position]) and not is_index)
    unnamed = [position for position in untitled if not titles[position]]
    return replace(heading, titles=titles, shared=_spans(titles, unnamed))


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
    if spanned := [position for position in numeric if heading.shared[position]]:
        others = len(spanned) < len(numeric)  # Without any, 1, 2, 3 may as well be data.
        return all(is_word(below[p]) or (counted[p] and others) for p in spanned)
    fills_gaps = all(is_word(below[p]) for p in numeric if not heading.cells[p])
    return fills_gaps and any(below[p] in ("", heading.cells[p]) for p in numeric)


def _bare_unit(text: str) -> str:
    unit = tidy(text)
    unit = unit[1:-1] if unit[:1] + unit[-1:] in ("()", "[]") else unit
    return "" if unit == "-" else unit


class _Body:
    """Tells the rows of data below a header from units, notes, broken lines and what follows."""

    def __init__(self, grid: Grid, heading: Heading, numeric: Ints, options: ReadOptions) -> None:
        self._grid, self.heading, self._options = grid, heading, options
        self._width = len(heading.cells)
        self._cells = grid.cells[:, : self._width]
        self._numeric = numeric[numeric < self._width]
        self._reasons = np.zeros(len(grid.rows), TEXT)
        self._kept = np.ones(len(grid.rows), np.bool_)
        self._after_gap = np.isin(grid.rows - 1, grid.empty_rows)

    def reasons(self) -> np.ndarray:
        """For each row of the grid, why it is not data, or else ""."""
        rows, grid = self.heading.rows, self._grid
        self._leave_out(np.arange(rows.start), "above the header" if rows else "above the table")
        self._leave_out(list(rows), _HEADER)
        if rows:
            self._take_units()
        if self._kept.any():
            self._options.check_rows(grid.rows[self._kept])
            others = self._take_repeated_headers()
            notes = self._notes()
            others += self._take_what_follows(notes)
            self._leave_out(~self._options.names(grid.rows), NOT_NAMED)
            self._leave_out(notes, "a note")
            self._take_other_headings([row for row in others if not notes[row]])
            self._take_broken_rows()
        return self._reasons

    def _leave_out(self, rows: list[int] | Ints | Bools, reason: str) -> None:
        """A row keeps the first reason that it is given."""
        self._reasons[rows] = np.where(self._kept[rows], reason, self._reasons[rows])
        self._kept[rows] = False

    def _is_heading(self, row: int, fewest_words: int = 1) -> bool:
        """Whether a row has words where the numbers belong. "1" is the unit of a ratio."""
        cells = self._cells[row, self._numeric].tolist()
        words = sum(map(_is_label, cells))
        has_numbers = any(is_number(cell) and cell != "1" for cell in cells)
        return words >= fewest_words and words > cells.count("1") and not has_numbers

    def _is_rule(self, row: int) -> bool:
        return all(len(c) < 1000 and _RULE.fullmatch(c) for c in self._grid.cells[row] if c)

    def _is_note(self, row: int) -> bool:
        """A comment, or a line of words that stands alone at the left of the table."""
        cells = self._grid.cells[row].tolist()
        first, *others = filter(None, cells)
        if self._width == 1 or not is_word(first) or cells.index(first) > self._numeric[:1].sum():
            return False
        if first.startswith(("# ", "```")) and not any(map(is_number, others)):
            return True
        return self._grid.fields[row] == 1 or (not others and " " in first)

    def _notes(self) -> Bools:
        notes = (self._grid.cells != "").sum(axis=1) == 1
        notes = (notes | np.strings.startswith(self._cells[:, 0], "# ")) & (self._width > 1)
        rows = np.flatnonzero(notes).tolist()
        notes[rows] = [self._is_note(row) or self._is_rule(row) for row in rows]
        return notes

    def _take_units(self) -> None:
        """From the rows of words between the header and the numbers, which join the heading."""
        heading = self.heading
        for row in range(heading.rows.stop, len(self._cells) - 1)[:_MOST_UNIT_ROWS]:
            if self._is_rule(row):
                self._leave_out([row], "a ruled line")
            elif self._is_heading(row) and not self._is_note(row):
                self._leave_out([row], "units")
                found = zip(self._cells[row].tolist(), heading.cells, heading.units, strict=True)
                units = [_bare_unit(cell) * (cell != title) or unit for cell, title, unit in found]
                self.heading = replace(self.heading, units=units)
            else:
                break
            self.heading = replace(self.heading, rows=range(heading.rows.start, row + 1))

    def _take_repeated_headers(self) -> list[int]:
        """Joined files repeat the header, perhaps in another order. Gives the other headings."""
        cells, rows, titles = self._cells, self.heading.rows, self.heading.cells
        titled = [position for position, title in enumerate(titles) if is_word(title)]
        names, folded = {titles[at].lower() for at in titled}, list(map(fold, titles))
        found = {
            row: list(map(fold, cells[row].tolist()))
            for position in titled[:2]
            for row, cell in enumerate(cells[rows.stop :, position].tolist(), rows.stop)
            if cell.lower() in names
        }
        may_move = len(set(folded)) == len(folded)
        repeats = [
            row
            for row, own in sorted(found.items())
            if own == folded or (may_move and sorted(own) == sorted(folded))
        ]
        for row, end in pairwise([*repeats, len(cells)]):
            if found[row] != folded:
                order = [found[row].index(title) for title in folded]
                for array in (self._grid.cells, self._grid.stored):
                    array[row:end, : len(order)] = array[row:end, order]
        if moved := [row for row in repeats if found[row] != folded]:
            self._grid.notes.append(
                f"{name_rows(self._grid.rows[moved])}: the header in another order, so the rows "
                "below are matched by name."
            )
        others = [row for row in found.keys() - repeats if self._is_heading(row)]
        for row in others:  # A block of statistics may repeat the names of the numbers alone.
            agree = all(cells[row, at] in ("", titles[at]) for at in self._numeric)
            if agree and not self._after_gap[row]:
                repeats.append(row)
        rest = cells[rows.start + 1 : rows.stop].tolist()
        for row in repeats.copy():
            if rest and cells[row + 1 : row + len(rows)].tolist() == rest:
                repeats += range(row + 1, row + len(rows))
            elif row + 1 < len(cells) and self._is_heading(row + 1):
                others.append(row + 1)
        self._leave_out(repeats, "repeats the header")
        return [row for row in others if self._kept[row]]

    def _take_what_follows(self, notes: Bools) -> list[int]:
        """The table ends at new headings after a gap, or at text below which few rows fit it.

        With --rows nothing is taken, and such headings are given instead.
        """
        numbers, fits, is_label = np.zeros_like(notes), ~notes & self._kept, cache(_is_label)
        for position in self._numeric[:_SAMPLE_COLUMNS]:
            cells = self._cells[:, position]
            plain = (cells > "*") & (cells < ":")  # A sign or a digit is first: no need to parse.
            numbers |= plain
            fits[~plain] &= ~np.fromiter(map(is_label, cells[~plain].tolist()), np.bool_)
        fitting, rest = (rows[::-1].cumsum()[::-1] for rows in (fits, ~notes & self._kept))
        is_over = ~numbers & (self._after_gap | ~fits) & (2 * fitting < rest)
        may_end = self._kept & (is_over | self._after_gap) & (fitting < fitting[0])
        for row in np.flatnonzero(may_end)[:1000].tolist():
            is_heading = self._after_gap[row] and not notes[row] and self._is_heading(row, 2)
            if is_heading and self._options.rows is not None:
                return [row]
            if self._options.rows is None and (is_heading or is_over[row]):
                is_table = is_heading or 4 * numbers[row:].sum() > numbers[:row].sum()
                reason = SECOND_TABLE if is_table else "below the table"
                self._leave_out(np.arange(row, len(notes)), reason)
                break
        return []

    def _take_other_headings(self, rows: list[int]) -> None:
        """Below other names or units, a column may hold something else."""
        self._leave_out(rows, "other headings")
        numbers = self._grid.rows
        for row in sorted({row for row in rows if self._kept[row:].any()}):
            problem = f"Row {numbers[row]} has other headings than the table's"
            if self._options.rows is None:
                above = f"{numbers[self.heading.rows.start] + 1}-{numbers[row] - 1}"
                raise ValueError(f"{problem}. Name the rows to use, as in --rows {above}.")
            self._grid.notes.append(
                f"{problem}, but --rows names rows below it. --header-row {numbers[row]} reads "
                "them under their own."
            )

    def _take_broken_rows(self) -> None:
        """A field too many or too few shifts the values after it into the wrong columns."""
        grid, width = self._grid, self._width
        long = (grid.cells[:, width:] != "").any(axis=1) & self._kept
        if long.sum() > self._kept.sum() / 2:
            raise ValueError(
                f"Line {grid.rows[long][0]} has {grid.fields[long][0]} fields, but the header "
                f"has {width}. Put quotes around values that contain the separator, or set "
                "--separator or --header-row."
            )
        self._leave_out(long, BROKEN[0])
        named = max((at for at, title in enumerate(self.heading.cells, 1) if title), default=width)
        short = (grid.fields < named) & self._kept
        # Some programs omit the blanks at the end of a line. With spaces, any cell may be the gap.
        if grid.separator == " " or short.sum() < self._kept.sum() / 5:
            self._leave_out(short, BROKEN[1])


def _columns(grid: Grid, kept: Ints, heading: Heading) -> dict[str, RawColumn]:
    rows = slice(kept[0], kept[-1] + 1) if kept[-1] - kept[0] < len(kept) else kept
    columns = {}
    for at, name in enumerate(distinct_names(heading.titles)):
        cells, title = grid.cells[rows, at], heading.titles[at]
        if title or (cells != "").any():
            unnamed = bool(heading.rows and _NO_NAME.fullmatch(title))
            about = heading.units[at], unnamed, heading.shared[at]
            columns[name] = RawColumn(name, at, cells, grid.stored[rows, at], *about)
    return columns
