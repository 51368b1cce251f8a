"""The largest inputs that fewterms takes. Anything past them is refused before it is allocated."""

MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000
MAX_CLASSES = 30
MAX_FORMULA_CHARACTERS = 100_000
MAX_FORMULA_NESTING = 200


def check_table_size(rows: int, columns: int) -> None:
    """Raise ValueError if a table of this shape is past the limits."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(f"The table has {count:,} {what}; the limit is {limit:,}.")
