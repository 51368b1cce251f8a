"""Rows that sum up others: totals, means, standard deviations.

No list of words knows them in every language, and no word proves that a row is one. So `marks`
finds the rows whose label sets them apart, `arithmetic` tests a row against the statistics of
other rows, and `search` weighs the two by the row's place.
"""

from itertools import islice

import numpy as np

from fewterms._tables.columns import ColumnReader, TypedColumn
from fewterms._tables.summaries.arithmetic import Arithmetic
from fewterms._tables.summaries.marks import Marks, find_marks
from fewterms._tables.summaries.search import LONGEST_BLOCK, Search
from fewterms._tables.table import Table, name_rows

_FEWEST_ROWS = 3
_COLUMNS_READ = 20
_ROWS_ALWAYS_SEARCHED = 20_000


def without_summaries(table: Table) -> Table:
    if len(table.rows) < _FEWEST_ROWS or not _is_worth_searching(table):
        return table
    columns = _columns(table)
    with np.errstate(all="ignore"):
        found = Search(Arithmetic(table, columns), _marks(table, columns)).run()
    summaries = found.computed | found.labelled
    if table.options.rows is not None or table.options.keep_every_row:
        if not summaries.any():
            return table
        why = "" if table.options.keep_every_row else ", since --rows names it"
        rows = name_rows(table.rows[summaries])
        return table.with_notes(f"{rows}: like a total or other summary, but kept{why}.")
    if found.doubtful.any():
        table = table.with_notes(
            f"{name_rows(table.rows[found.doubtful])}: kept as data, but may be a total or other "
            "summary. If so, name the rows to use with --rows."
        )
    if found.labelled.any():
        table = table.with_notes(
            f"{name_rows(table.rows[found.labelled])}: taken for a summary by label and place, "
            "though the numbers do not prove it. --rows names the rows to use."
        )
    return table.without(summaries, "a total or other summary")


def _is_worth_searching(table: Table) -> bool:
    """A long table is read twice only if a row at one of its ends stands out."""
    if len(table.rows) <= _ROWS_ALWAYS_SEARCHED:
        return True
    ends = np.ones(len(table.rows), dtype=np.bool_)
    ends[10 * LONGEST_BLOCK : -10 * LONGEST_BLOCK] = False
    sample = table.take(ends)
    marks = _marks(sample, _columns(sample))
    return bool((marks.apart | marks.incomplete)[[0, -1]].any())


def _marks(table: Table, columns: list[TypedColumn]) -> Marks:
    gaps = [rows.rows for rows in table.rows_left_out if rows.reason in ("empty", "a note")]
    return find_marks(columns, np.isin(table.rows - 1, [row for rows in gaps for row in rows]))


def _columns(table: Table) -> list[TypedColumn]:
    reader, columns = ColumnReader(table), []
    for raw in islice(table.columns.values(), _COLUMNS_READ):
        try:
            columns.append(reader.as_found(raw))
        except ValueError:  # An ambiguous column stops the reading only if it is used.
            continue
    return columns
